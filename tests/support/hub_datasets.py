"""The built-in datasets in their layouts on the Hub, with as many rows, all of them made up."""

import random

import pandas as pd
import yaml

WORDS = "river stone north seven amber castle violet winter".split()
_random = random.Random(0)


def _text(count):
    return " ".join(_random.choices(WORDS, k=count))


def _flashrag(row):
    answers = [_text(1), _text(2), _text(3)]
    return {"id": f"test_{row}", "question": f"{_text(4)} {row}?", "golden_answers": answers}


def _halueval(row):
    answers = {"right_answer": _text(3), "hallucinated_answer": _text(4)}
    return {"knowledge": _text(9), "question": f"{_text(5)} {row}?", **answers}


def _sciq(row):
    wrong = {f"distractor{number}": _text(1) for number in (3, 1, 2)}
    return {"question": f"{_text(5)} {row}?", **wrong, "correct_answer": _text(2), "support": ""}


def _wmt(row):
    return {"translation": {"de": f"Größe {_text(6)} {row}.", "en": f"{_text(4)}."}}


def _summary(source, target):
    return lambda row: {source: f"{_text(20)}\r\n{_text(20)} {row}.", target: _text(4), "id": row}


def _parquet(folder, **splits):
    return {name: (f"{folder}/{name}-00000-of-00001.parquet", n) for name, n in splits.items()}


def _jsonl(folder, test):
    splits = {"train": 3, "dev": 3, "test": test}
    return {name: (f"{folder}/{name}.jsonl", count) for name, count in splits.items()}


# By repository and subset: what makes a row, and each split's file and rows.
LAYOUTS = {
    "RUC-NLPIR/FlashRAG_datasets": {
        "nq": (_flashrag, _jsonl("nq", 3610)),
        "triviaqa": (_flashrag, _jsonl("triviaqa", 11313)),
    },
    "pminervini/HaluEval": {"qa": (_halueval, _parquet("qa", data=10000))},
    "allenai/sciq": {"default": (_sciq, _parquet("data", train=3, validation=1000, test=3))},
    "wmt/wmt14": {"de-en": (_wmt, _parquet("de-en", train=3, validation=3, test=3003))},
    "wmt/wmt19": {"de-en": (_wmt, _parquet("de-en", train=3, validation=2998))},
    "EdinburghNLP/xsum": {
        "default": (_summary("document", "summary"), _parquet("data", train=3, test=11334))
    },
    "abisee/cnn_dailymail": {
        "3.0.0": (_summary("article", "highlights"), _parquet("3.0.0", train=3, test=11490))
    },
    "knkarthick/samsum": {
        "default": (
            _summary("dialogue", "summary"),
            {"train": ("train.csv", 3), "test": ("test.csv", 819)},
        )
    },
}


def write_datasets(folder):
    for name, subsets in LAYOUTS.items():
        repository, configs = folder / name, []
        for subset, (make_row, splits) in subsets.items():
            for file, count in splits.values():
                path, frame = repository / file, pd.DataFrame(map(make_row, range(count)))
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.suffix == ".parquet":
                    frame.to_parquet(path)
                elif path.suffix == ".csv":
                    frame.to_csv(path, index=False)
                else:
                    frame.to_json(path, orient="records", lines=True)
            files = [{"split": split, "path": file} for split, (file, _) in splits.items()]
            configs.append({"config_name": subset, "data_files": files})
        (repository / "README.md").write_text(f"---\n{yaml.dump({'configs': configs})}---\n")
