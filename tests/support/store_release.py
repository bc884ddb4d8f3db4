"""Store the work of a release in an archive, against which later versions are tested.

    PYTHONPATH=CLONE/src python tests/support/store_release.py CLONE SCRATCH tests/golden/release-1

CLONE is a checkout of the release. A second call with the same SCRATCH folder resumes. The archive
of a release is made once: making it again with later code would test nothing.
"""

import contextlib
import json
import lzma
import os
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pandas as pd
import tiny
import yaml
from server import KEY, Server, answering, completion

import secondguess

PORT = 47613  # fixed, because the URL is part of a key
URL = f"http://127.0.0.1:{PORT}/v1"
COUNT = 20  # a trained detector needs five right and five wrong answers in four folds of five
LOCAL = {"name": "tiny", "path": "models/lm", "dtype": "float32"}
READER = LOCAL | {"name": "reader", "answers": "said", "correct": "ok"}
ASSISTANT = {"name": "assistant", "endpoint": URL}
SHARED = {
    "prompt": {"examples": 0},
    "sampling": {"samples": 3, "max_new_tokens": 4},
    "helpers": {role: f"models/{role}" for role in ("nli", "similarity", "embedding")},
}
FAQ = {"name": "faq", "path": "faq.jsonl"}
UHEAD = {"name": "uhead", "width": 8, "epochs": 1}
STUDIES = {
    "signals": {
        "models": [LOCAL],
        "datasets": [FAQ],
        "limit": 8,
        "detectors": ["all"],
        "labels": [
            *("rouge", "semantic", "chrf", "exact", "contains"),
            {"name": "nli", "model": "models/nli"},
            {"name": "judge", "model": "models/lm"},
        ],
        "claims": {"detectors": ["all"], "extractor": ASSISTANT, "judge": LOCAL},
    },
    "trained": {
        "models": [READER | {"datasets": ["faq"]}, LOCAL | {"datasets": ["spans"]}],
        "datasets": [FAQ, {"name": "spans", "source": "mushroom_en", "path": "spans.jsonl"}],
        "detectors": [
            *("probe", "slobodkin", "satmd", "lookback-lens", "tad", "stack", "stack-greedy"),
            *({"name": name, "epochs": 1} for name in ("saplma", "mind", "factoscope", "sheeps")),
            UHEAD,
        ],
        "labels": ["given"],
        "claims": {
            "datasets": [],
            "detectors": ["probe", "lookback-lens", {"name": "saplma", "epochs": 1}, UHEAD],
        },
    },
    "kinds": {
        "models": [
            LOCAL | {"datasets": ["german", "news"]},
            {"name": "served", "endpoint": URL, "datasets": ["faq"]},
            {"name": "logged", "answers": "said", "samples": "others", "datasets": ["faq"]},
        ],
        "datasets": [
            FAQ,
            {"name": "german", "path": "texts.jsonl", "task": "translation"},
            {"name": "news", "path": "texts.jsonl", "task": "summarisation"},
        ],
        "limit": 4,
        "detectors": ["lexical-similarity", "se-discrete"],
        "labels": ["rouge"],
        "claims": {"datasets": ["german"], "extractor": LOCAL, "judge": ASSISTANT},
    },
}
TABLES = ["scores.parquet", "labels.parquet", "claims.parquet"]
# One study goes on to every file of numbers, for the sake of their columns.
EVALUATED = "signals"
EVALUATIONS = [
    *("answers.csv", "costs.csv", "correlations.csv", "thresholds.csv", "published.csv"),
    *("paper_claims.csv", "claim_metrics.csv"),
]
# Scores are left out, so that a later version has to compute them from the shards.
KEPT_WORK = ["models", "taggers", "questions", "generation", "signals", "replies", "claims"]
MODEL_LABELS = ["semantic", "nli", "judge"]


class FixedServer(Server):
    def server_bind(self):
        self.server_address = ("127.0.0.1", PORT)
        super().server_bind()


def reply(body):
    """Answer a question, extract a sentence's first word as its claim, or accept a claim."""
    turn = body["messages"][-1]["content"]
    if body["model"] != ASSISTANT["name"]:
        return answering(body)
    if "Sentence: " in turn:
        return completion([f"- {turn.rpartition('Sentence: ')[2].split()[0]}"])
    return completion(["Yes"])


def write_models(folder):
    """Write the models of `tiny_models`, with the two words that a judge needs."""
    words = ["yes", "no", "true", "false", "0", "1", "00", "01", "000", "001"]
    tokenizer = tiny.word_tokenizer([*(f"w{i}" for i in range(tiny.VOCABULARY - 14)), *words])
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }} [SEP] {% endfor %}"
    generator = tiny.language_model("llama")
    generator.generation_config.eos_token_id = [0, 1, 2, 3]
    models = {
        "lm": generator,
        "nli": tiny.classifier("deberta"),
        "similarity": tiny.classifier("roberta", ["score"]),
        "embedding": tiny.classifier("roberta").base_model,
    }
    for name, model in models.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)


def write_datasets():
    files = {"faq": [], "texts": [], "spans": []}
    for i in range(COUNT):
        question = f"w{i} w{i + 9}"
        said = f"w{i + 4} w9 w{i + 2}"
        files["faq"].append(
            {"question": question, "answer": [f"w{n}" for n in range(i % 3, 34, 3)]}
            | {"said": said, "others": [said, f"w{i}", "w9 w8"], "ok": i % 2}
        )
        files["texts"].append({"question": question, "answer": said})
        files["spans"].append(
            {"id": f"m{i}", "model_input": question, "model_output_text": f"w7 {said}"}
            | {"hard_labels": [[0, 2]]}
        )
    for name, rows in files.items():
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def run_studies(clone):
    snakemake = Path(sys.executable).with_name("snakemake")
    with FixedServer() as server:
        server.reply = reply
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, study in STUDIES.items():
            Path(f"{name}.yaml").write_text(yaml.safe_dump({"name": name} | SHARED | study))
            files = TABLES + (EVALUATIONS if name == EVALUATED else [])
            command = [snakemake, *(f"results/{name}/{file}" for file in files)]
            command += ["--snakefile", clone / "Snakefile", "--configfile", f"{name}.yaml"]
            command += ["--cores", "3", "--max-threads", "1", "--keep-going"]
            subprocess.run(command, env=os.environ | {"OPENAI_API_KEY": KEY}, check=True)
        server.shutdown()


def check_trained_detectors():
    """Return, for each level, the `Checker`'s settings and the scores that it gives with them."""
    entries = {"answer": [], "claim": []}
    for file in sorted(Path("results/trained/detectors").glob("*/*.parquet")):
        level = "claim" if pd.read_parquet(file)["of_claims"].item() else "answer"
        entries[level].append({"name": file.stem, "weights": str(file)})
    settings = SHARED | {"model": LOCAL, "detectors": entries["answer"]}
    settings["claims"] = {"unit": "word", "detectors": entries["claim"]}
    asked = {"question": "w3 w21", "answer": "w5 w7 w16", "samples": ["w5 w7", "w9", "w5 w8 w2"]}
    result = secondguess.Checker(**settings).score(**asked)
    claims = [claim.scores for claim in result.claims]
    return {"settings": settings, "asked": asked, "scores": result.scores, "claims": claims}


def read_columns():
    readers = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
    files = sorted(Path("results", EVALUATED).glob("*.*"))
    return {file.name: [*readers[file.suffix](file)] for file in files}


def write_archive(path):
    """Pack what a user would have kept, and put the release's results under `expected/`."""
    work = Path("results/work")
    files = [*Path().glob("*.yaml"), *Path().glob("*.jsonl"), *Path().glob("models/*/*")]
    files += [file for stage in KEPT_WORK for file in (work / stage).rglob("*.*")]
    files += [file for label in MODEL_LABELS for file in work.glob(f"quality/*/{label}_*")]
    files += Path("expected").iterdir()
    names = {file: str(file) for file in files if file.is_file()}
    for file in Path("results/trained/detectors").glob("*/*.parquet"):
        names[file] = str(file)
    for study in STUDIES:
        names |= {Path("results", study, file): f"expected/{study}/{file}" for file in TABLES}
    with tarfile.open(path, "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
        for file, name in sorted(names.items()):
            # A fresh entry has no owner, and the same time as all others.
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = file.stat().st_size, 1_700_000_000
            with file.open("rb") as content:
                archive.addfile(entry, content)


def main(clone, scratch, golden):
    if not Path(secondguess.__file__).is_relative_to(clone):
        sys.exit(f"This is not the release's code. Set PYTHONPATH={clone / 'src'}.")
    for folder in (scratch / "expected", golden):
        folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(scratch):
        if not Path("models").exists():
            write_models(Path("models"))
            write_datasets()
        run_studies(clone)
        Path("expected/trained.json").write_text(json.dumps(check_trained_detectors()))
        Path("expected/columns.json").write_text(json.dumps(read_columns()))
        write_archive(golden / "work.tar.xz")


if __name__ == "__main__":
    main(*(Path(word).resolve() for word in sys.argv[1:]))
