"""`Checker`, and a study with a user's detector, existing answers and a file without references."""

import csv
import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from conftest import QUESTIONS, Checkout
from pages import run_programs

from secondguess import Checker, UserError
from secondguess.backends.texts import Reply, Token, assemble
from secondguess.cli.parser import main
from secondguess.config.specs import ModelSpec, SignalSpec
from secondguess.detectors.catalog import find
from secondguess.detectors.inputs import INPUTS
from secondguess.detectors.plugins import detector
from secondguess.evaluation import auroc
from secondguess.models.toolkit import Toolkit
from secondguess.pipeline.compatibility import served_at
from secondguess.records import Capability, Question
from secondguess.signals.registry import SIGNALS
from secondguess.signals.stage import prepare_signal

OWN = """from secondguess.detectors import detector

@detector(title="Worst & last")
def worst(logprobs, samples):
    return -logprobs.min() * len(set(samples))
"""
DETECTORS = ["msp", "ppl-aic", "se", "rauq", "mahalanobis", "msp-line"]
DETECTORS += [{"name": "worst", "path": "own.py"}]
# The given answers are right if they are short, so that `msp` tells them apart.
GIVEN = [
    {"question": f"w{i % 30} w{i // 30}", "said": "w7 " * (1 + 4 * (i % 2)) + f"w{i % 37}"}
    | {"ok": None if i < 2 else i % 2 == 0}
    for i in range(120)
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_models):
    checkout = Checkout(tmp_path_factory.mktemp("checked"), tiny_models)
    (checkout.folder / "own.py").write_text(OWN)
    (checkout.folder / "given.json").write_text(json.dumps(GIVEN))
    checkout.write_questions({"id": q["id"], "question": f"={q['question']}"} for q in QUESTIONS)
    [tiny] = checkout.study["models"]
    bot = {"name": "bot", "answers": "said", "correct": "ok", "datasets": "given"}
    checkout.study |= {"models": [tiny | {"datasets": "faq"}, tiny | bot], "detectors": DETECTORS}
    checkout.study |= {"datasets": ["faq.jsonl", "given.json"], "limit": None, "shard_size": 200}
    checkout.study |= {"labels": None, "selective": {"error": [0.3, 0.5]}, "refusals": "w1, w2"}
    threads = (f"{rule}_answers=1" for rule in ("sample", "compare", "inspect"))
    checkout.output = checkout.run("--set-threads", *threads)
    return checkout


def settings(study):
    return {name: study[name] for name in ("prompt", "sampling", "helpers")}


def stored(finished, model):
    scores = finished.frame("scores.parquet").query("model == @model")
    return scores.pivot(index="id", columns="detector", values="score")


def assert_equal_to_the_study(results, finished, model):
    answers = finished.frame("answers.parquet").query("model == @model").set_index("id")
    scores = stored(finished, model)
    for result in results:
        assert result.answer == answers.loc[result.id, "answer"]
        assert result.samples == list(answers.loc[result.id, "samples"])
        expected = scores.loc[result.id, [*result.scores]].to_dict()
        assert result.scores == pytest.approx(expected, abs=1e-4, rel=1e-4, nan_ok=True)


def test_a_name_or_a_loaded_model_gives_the_workflows_scores(finished, tiny_models, monkeypatch):
    monkeypatch.chdir(finished.folder)
    options = settings(finished.study) | {"detectors": [*DETECTORS[:4], DETECTORS[-1]]}
    asked = [{"id": q["id"], "question": f"={q['question']}"} for q in QUESTIONS]
    by_name = Checker({"name": tiny_models["lm"], "dtype": "float32"}, **options)
    assert_equal_to_the_study(by_name.ask(asked[::-1]), finished, "tiny")

    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_models["lm"]).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_models["lm"])
    for layer in model.model.layers:
        layer.mlp = torch.nn.Sequential(layer.mlp, torch.nn.Dropout(0.5))
    before = str(model), model.config._attn_implementation
    checker = Checker(model, tokenizer, **options)
    assert_equal_to_the_study(checker.ask(asked), finished, "tiny")
    assert (str(model), model.config._attn_implementation) == before
    assert all(module.training for module in model.modules())

    supplied = [{"question": row["question"], "answer": row["said"]} for row in GIVEN[:9]]
    assert_equal_to_the_study(checker.ask(supplied), finished, "bot")
    assert_equal_to_the_study(
        [checker.score(GIVEN[0]["question"], GIVEN[0]["said"])], finished, "bot"
    )


def test_given_labels_make_the_table_without_the_unlabelled_rows(finished):
    rows = finished.frame("metrics.csv").query("metric == 'auroc'").set_index("detector")
    assert {*map(tuple, rows[["model", "label", "n", "n_wrong"]].to_numpy())} == {
        ("bot", "given", 118, 59)
    }
    scores = stored(finished, "bot").loc[[*map(str, range(2, 120))]]
    assert rows.loc["worst", "value"] == pytest.approx(
        auroc(np.arange(2, 120) % 2, scores["worst"])
    )
    page = (finished.folder / "results/mine/report.html").read_text()
    assert "2 of 120 answers have no given label" in page
    assert "read the answers of bot under this study" in page


@pytest.mark.filterwarnings("ignore:.*recommends no detector")
def test_the_pages_lines_deploy_its_detector_at_its_threshold(finished):
    programs = run_programs(finished.folder)
    thresholds = finished.frame("abstention.csv").set_index(["model", "detector"])["threshold"]
    for model, program in zip(("bot", "tiny"), programs, strict=True):
        checker = program["checker"]
        assert checker.threshold == pytest.approx(thresholds[model, checker.detector])
    assert programs[0]["result"].answer == "Its answer"
    # The bot's detector is msp, and the other's is ppl-aic.
    assert [len(program["result"].samples) for program in programs] == [0, 4]


def test_a_users_detector_is_in_every_table_and_paired_test(finished):
    assert finished.frame("comparisons.csv").query("detector == 'worst'")["p_value"].notna().all()
    assert len(finished.frame("comparisons.csv").query("detector == 'worst'")) == 6
    for name in ("table3", "prr", "ranking", "other_metrics", "lengths", "unlabelled"):
        assert r"Worst \& last" in (finished.folder / f"paper_figures/mine/{name}.tex").read_text()


def test_a_dataset_without_references_gets_scores_a_threshold_and_the_reason(finished):
    row = finished.frame("thresholds.csv").query("dataset == 'faq' and detector == 'msp'").iloc[0]
    assert row["coverage"] == pytest.approx(
        (stored(finished, "tiny")["msp"] <= row["threshold"] + 1e-8).mean()
    )
    assert "There is no AUROC, since these questions have no" in " ".join(finished.output.split())


def test_the_spreadsheet_has_every_answer_and_no_formula(finished):
    with (finished.folder / "results/mine/answers.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 132
    assert rows[0]["question"] == "'=w0 w9"
    assert [row["wrong_given"] for row in rows[12:16]] == ["", "", "False", "True"]
    assert float(rows[-1]["score_msp"]) == pytest.approx(stored(finished, "bot").loc["119", "msp"])


def test_from_a_study_it_is_calibrated_and_abstains_at_the_studys_threshold(finished):
    checker = Checker.from_study(finished.folder / "study.yaml", model="bot")
    row = finished.frame("recommendations.csv").iloc[0]
    assert (checker.detector, checker.threshold) == ("msp", pytest.approx(row["threshold"]))
    assert (row["detector"], checker.error) == ("msp", 0.3)
    results = checker.ask({"question": r["question"], "answer": r["said"]} for r in GIVEN[2:])
    found = pd.DataFrame(
        {"msp": r.scores["msp"], "p": r.confidence, "no": r.abstain} for r in results
    )
    assert found.sort_values("msp")["p"].is_monotonic_decreasing
    assert found["p"][::2].mean() > 0.9 > 0.1 > found["p"][1::2].mean()
    assert (found["no"] == (found["msp"] >= checker.threshold)).all()
    assert 0.3 < found["no"].mean() < 0.7
    with pytest.raises(UserError, match="needs its `answer`"):  # it is calibrated for the bot's
        checker.ask("w1")
    empty = checker.score("w1", "")
    assert (math.isnan(empty.scores["msp"]), empty.abstain, empty.confidence) == (True, True, 0)
    declined = checker.score("w1", "W1 w2.")
    assert (empty.status, declined.status, declined.abstain) == ("empty", "declined", True)


def test_a_threshold_by_coverage_recall_or_precision(finished):
    study, scores = finished.folder / "study.yaml", stored(finished, "bot")["msp"]
    scores, wrong = scores[[*map(str, range(2, 120))]], np.arange(2, 120) % 2 == 1
    kept = {
        rule: scores < Checker.from_study(study, model="bot", **{rule: 0.8}).threshold
        for rule in ("coverage", "recall", "precision")
    }
    measured = kept["coverage"].mean(), 1 - kept["recall"][wrong].mean()
    assert all(0.8 <= share < 0.83 for share in (*measured, wrong[~kept["precision"]].mean()))
    with pytest.raises(UserError, match="cannot follow error and recall"):
        Checker.from_study(study, model="bot", error=0.3, recall=0.8)


def test_from_a_study_fitted_detectors_learn_from_its_answers(finished):
    study, asked = finished.folder / "study.yaml", [{"question": "w3 w9", "answer": "w7 w7 w2"}]
    [plain], [line], [far] = (
        Checker.from_study(study, model="bot", detector=name).ask(asked)
        for name in ("msp", "msp-line", "mahalanobis")
    )
    scores = stored(finished, "bot").loc[[*map(str, range(120))]]
    slope, intercept = np.polyfit(2 + 4 * (np.arange(120) % 2), scores["msp"], 1)
    expected = (plain.scores["msp"] - intercept - 3 * slope) / np.ptp(scores["msp"])
    assert line.scores["msp-line"] == pytest.approx(expected, abs=1e-6)
    assert far.scores["mahalanobis"] > 0


def test_from_a_study_without_references_it_has_only_the_label_free_threshold(finished, capsys):
    assert (
        main(
            [
                "ask",
                "w1 w2",
                "--study",
                str(finished.folder / "study.yaml"),
                "--model",
                "tiny",
                "--json",
            ]
        )
        == 0
    )
    printed = capsys.readouterr()
    assert "Warning: study.yaml recommends no detector for tiny" in printed.err
    found = json.loads(printed.out)
    cut = finished.frame("thresholds.csv").query("model == 'tiny' and detector == 'ppl-aic'")
    assert found["confidence"] is None
    assert found["abstain"] == (found["scores"]["ppl-aic"] > cut["threshold"].item())


def test_a_study_that_cannot_vouch_for_the_checker_is_refused(finished, tmp_path):
    study = finished.folder / "study.yaml"
    with pytest.raises(UserError, match="several models. Choose with `model`: tiny, bot"):
        Checker.from_study(study)
    with pytest.raises(UserError, match="no threshold of msp guarantees an error rate of 0.01"):
        Checker.from_study(study, model="bot", detector="msp", error=0.01)
    shutil.copytree(finished.folder / "results/mine", tmp_path / "results/mine")
    shutil.copy(finished.folder / "own.py", tmp_path)
    (tmp_path / "s.yaml").write_text(study.read_text().replace("examples: 0", "examples: 1"))
    with pytest.raises(UserError, match="s.yaml has changed since it ran"):
        Checker.from_study(tmp_path / "s.yaml", model="bot")
    trained = finished.study["models"][0]["path"]
    (shutil.copytree(trained, tmp_path / "lm") / "trainer_state.json").write_text("{}")
    (tmp_path / "s.yaml").write_text(study.read_text().replace(trained, str(tmp_path / "lm")))
    with pytest.raises(UserError, match="lm has changed since the study ran"):
        Checker.from_study(tmp_path / "s.yaml", model="bot")


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("own.py", "return -", "return ", "own.py"),
        ("given.json", '"ok": true', '"ok": false', "the questions of given"),
        (
            "study.yaml",
            "- given.json",
            "- {name: given.json, sampling: {max_new_tokens: 3}}",
            "max",
        ),
        (
            "study.yaml",
            "labels: null",
            "labels: [{name: given, threshold: 0.9}, rouge]",
            "label.th",
        ),
        ("study.yaml", "refusals: w1, w2", "refusals: w3", "refusals"),
        ("study.yaml", "labels: null", "unanswered: wrong", "unanswered"),
    ],
)
def test_a_calibration_is_refused_once_what_it_rests_on_changes(
    finished, tmp_path, file, old, new, named
):
    shutil.copytree(finished.folder / "results/mine", tmp_path / "results/mine")
    for name in {"own.py", "study.yaml", file}:  # A deployment may leave the questions behind.
        shutil.copy(finished.folder / name, tmp_path)
    Checker.from_study(tmp_path / "study.yaml", model="bot", detector="worst")
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(UserError, match=f"has changed since it ran .*{named}"):
        Checker.from_study(tmp_path / "study.yaml", model="bot", detector="worst")


@pytest.fixture(scope="module")
def options(tiny_models):
    helpers = {role: tiny_models[role] for role in ("nli", "similarity", "embedding")}
    return {"helpers": helpers | {"dtype": "float32"}, "prompt": {"examples": 0}}


def test_every_input_of_a_users_detector_has_its_documented_shape(tiny_models, options):
    seen, code = {}, {}
    exec(f"def everything({', '.join(INPUTS)}): seen.update(locals())", {"seen": seen}, code)
    checker = Checker(tiny_models["lm"], detectors=[detector(code["everything"])], **options)
    checker.score("w1", "w2 w3", samples=["w4", "", "w2 w3", "w4"])
    assert {name: value.shape for name, value in seen.items() if hasattr(value, "shape")} == {
        **{"logprobs": (2,), "top_logprobs": (2, 10), "entropies": (2,), "clusters": (3,)},
        **{"entailment": (3, 3, 3), "similarity": (3, 3), "cosines": (3, 3)},
        **{"state_products": (5, 3, 3), "self_attention": (2, 4, 4), "hidden_states": (2, 5, 32)},
    }
    assert seen["sample_logprobs"][1] == pytest.approx(seen["logprobs"])
    assert seen["cosines"][0, 2] == pytest.approx(1)


@pytest.mark.parametrize("level", [Capability.TEXT, Capability.LOGPROBS, Capability.TOP_LOGPROBS])
def test_a_detector_gives_the_same_score_from_only_what_it_says_it_needs(
    tiny_models, options, level
):
    names = [name for name in served_at(level) if not find(name).coupled]
    # A server lists ten likeliest tokens. The steps below have nine, beside an unlikely given one.
    names = [name for name in names if name != "deepconf"]
    engine = Checker(tiny_models["lm"], detectors=names, **options)._engine
    question = Question("0", "w1", [], answer="w2 w3", samples=["w4 w5 w6", "w2 w3", "w7"])
    [scored] = engine.run([question])
    full, expected = scored.generation, scored.scores

    def piece(token):
        return " " + engine._answerer.tokenizer.decode([token], skip_special_tokens=True)

    def reply(answer):
        logprobs = answer.logprobs if level else [math.nan] * len(answer.tokens)
        tokens = [*map(Token, map(piece, answer.tokens), logprobs)]
        if answer is full.greedy and level == Capability.TOP_LOGPROBS:
            tops = zip(full.steps.top_tokens[:, 1:], full.steps.top_logprobs[:, 1:], strict=True)
            rivals = [[*zip(map(piece, ids), values, strict=True)] for ids, values in tops]
            tokens = [replace(t, rivals=own) for t, own in zip(tokens, rivals, strict=False)]
        return Reply(tokens, access=level)

    def without_tokenizer(signal):
        helper = engine._helpers[SIGNALS[signal].role]
        served = ModelSpec(source="served", backend="endpoint")
        spec = SignalSpec(signal=signal, helper=helper.spec, generator=served, samples=3)
        return prepare_signal(spec, helper, Toolkit(served, ""))

    bare = assemble(question, [reply(full.answers[i]) for i in (0, *full.samples)])
    for name in names:
        given = {
            signal: without_tokenizer(signal)([bare, bare])[1] for signal in find(name).signals
        }
        assert find(name).bind({})(bare, given) == pytest.approx(expected[name], abs=1e-4), name


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ([""], "Question 0 is ''"),
        (["w1", None], "Question 1 is None"),
        ([{"questoin": "w1"}], "Did you mean 'question'"),
        ([{"question": "w1", "answer": "w1", "samples": "w2"}], "`samples` is a list"),
        ([{"question": "w1", "context": "w2"}], "go together"),
        (["w1 " * 3000], "Question '0' makes a prompt of .* context of 2048"),
    ],
)
def test_a_faulty_question(tiny_models, asked, message):
    with pytest.raises(UserError, match=message):
        Checker(tiny_models["lm"]).ask(asked)


def test_what_must_be_fitted_needs_a_study(tiny_models):
    with pytest.raises(UserError, match="msp-line learns from.*`Checker.from_study`"):
        Checker(tiny_models["lm"], detectors=["msp-line"])


def test_a_models_own_code_runs_only_if_the_study_says_so(tiny_models, tmp_path):
    folder = shutil.copytree(tiny_models["lm"], tmp_path / "own")
    (folder / "own.py").write_text(
        f"import transformers as tf\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "class Config(tf.LlamaConfig):\n    model_type = 'own'\n"
        "class Model(tf.LlamaForCausalLM):\n    config_class = Config\n"
    )
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own", "auto_map": own}))
    with pytest.raises(UserError, match="set `trust_remote_code: true`"):
        Checker(folder)
    assert not (tmp_path / "ran").exists()
    [result] = Checker({"name": str(folder), "trust_remote_code": True}).ask("w1")
    assert (tmp_path / "ran").exists()
    assert result.answer == Checker(tiny_models["lm"]).ask("w1")[0].answer
