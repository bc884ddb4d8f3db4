"""How a study with a user's signals, labels and packages is planned."""

import sys
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from secondguess import Checker, UserError
from secondguess.labels.plugins import find_label
from secondguess.pipeline import plugins
from secondguess.pipeline.planner import plan_study
from secondguess.records import Question

HEAD = """from secondguess.detectors import detector
from secondguess.labels import label
from secondguess.signals import signal
"""
ABSENT = """
import no_such_package as heavy
from no_such_package.nn import Module

DEVICE = heavy.device("cuda" if heavy.cuda.is_available() else "cpu")


class Head(Module):
    pass


@signal
@heavy.no_grad()
def norms(answers: list[heavy.Tensor], words=2):
    return Head().to(DEVICE)(answers)


@detector(estimator=heavy.Forest(trees=3))
def mine(norms):
    return norms
"""
MINE = {"name": "mine", "path": "mine.py"}


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(code, **keys):
    Path("mine.py").write_text(HEAD + code)
    study = {"name": "x", "models": "a/b", "datasets": "demo", "labels": "rouge"}
    return plan_study(study | {"detectors": [MINE]} | keys)


def outputs(found, *rules):
    jobs = ((path, job) for path, job in found.jobs.items() if job.rule in rules)
    return {file for path, job in jobs for file in job.writes or [path]}


def test_a_file_is_planned_without_the_packages_that_only_its_jobs_have():
    found = plan(ABSENT, packages=["no-such-package==1"])
    assert len(found.signals) == len(outputs(found, "train_detectors")) == 1
    assert "no_such_package" not in sys.modules
    with pytest.raises(UserError, match="no-such-package is not installed"):
        plugins.check_installed(found.study)
    missing = "mine.py, line 5: ModuleNotFoundError.*`packages`"
    with pytest.raises(UserError, match=missing):
        plan(ABSENT)
    with pytest.raises(UserError, match=missing):
        Checker("a/b", detectors=[MINE])
    with pytest.raises(UserError, match="Move such lines into a function. mine.py, line 24"):
        plan(ABSENT + "float(DEVICE)\n", packages=["no-such-package"])


def test_a_module_whose_edits_go_unseen_gets_a_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "src").mkdir()
    for file in ("src/far_module.py", "near_module.py"):
        Path(file).write_text("K = 1")
    monkeypatch.syspath_prepend(tmp_path / "src")
    plan("import far_module, near_module, numpy, json\n@detector\ndef mine(answer): return 1")
    assert "mine.py imports far_module from another folder" in caplog.text


def test_models_and_plugins_share_an_environment_only_if_the_study_needs_one():
    usual = [str(ROOT / f"envs/{name}.yaml") for name in ("core", "model")]
    plain = "@detector\ndef mine(answer): return 1"
    assert plugins.environments(plan(plain).study, *usual, True) == (usual[1], usual[0])

    def names(study, has_models):
        [file] = {*plugins.environments(study, *usual, has_models)}
        lines = yaml.safe_load(Path(file).read_text())["dependencies"][-1]["pip"]
        return {line.partition("==")[0] for line in lines} & {"torch", "pandas", "extra"}

    further = plan(plain, packages=["extra==2"]).study
    assert names(further, True) == {"torch", "pandas", "extra"}
    assert names(further, False) == {"pandas", "extra"}
    assert "torch" in names(plan("@detector\ndef mine(answer):\n  import torch").study, False)


def test_only_a_signals_own_options_and_code_compute_it_again():
    code = (
        "@signal\ndef said(answers, words=2): return [words] * len(answers)\n"
        "@detector\ndef mine(said, weight=1): return said * weight\n"
    )
    first = plan(code).signals.keys()
    assert plan(code.replace("said * weight", "-said")).signals.keys() == first
    assert plan(code, detectors=[MINE | {"grid": {"weight": [1, 2]}}]).signals.keys() == first
    assert len(plan(code, detectors=[MINE | {"grid": {"words": [1, 3]}}]).signals) == 2
    assert plan(code.replace("[words]", "[-words]")).signals.keys().isdisjoint(first)
    with pytest.raises(UserError, match="needs a local model"):
        plan(code, models=[{"name": "served", "endpoint": "http://127.0.0.1:1/v1"}])


def test_another_column_changes_only_what_reads_rows():
    code = (
        "@signal\ndef said(rows): return [1] * len(rows)\n"
        "@detector\ndef mine(said, row): return 1\n"
        "@label\ndef mine_too(row): return 1\n"
    )
    keys = {"datasets": "a.csv", "labels": [{"name": "mine_too", "path": "mine.py"}]}
    Path("a.csv").write_text("question,level\nWhat?,1\n")
    plain, before = plan("", datasets="a.csv", detectors="msp"), plan(code, **keys)
    Path("a.csv").write_text("question,level\nWhat?,2\n")
    after = plan(code, **keys)
    assert outputs(plain, "sample_answers") == outputs(before, "sample_answers")
    assert outputs(after, "sample_answers") == outputs(before, "sample_answers")
    for rule in ("inspect_answers", "score_detector", "label_lexical"):
        assert outputs(before, rule)
        assert outputs(before, rule).isdisjoint(outputs(after, rule))


def test_a_label_that_reads_references_passes_over_a_dataset_without():
    Path("a.csv").write_text("question\nWhat?\n")
    code = "@label\ndef exact(answer, references): return 1\n@label\ndef short(answer): return 1\n"
    labels = [{"name": name, "path": "mine.py"} for name in ("exact", "short")]
    study = plan(code, detectors="msp", datasets=["demo", "a.csv"], labels=labels).study
    names = [[label.name for label in own.labels] for own in study.settings.values()]
    assert names == [["exact", "short"], ["short"]]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("True", 1),
        ("0", 0),
        ("np.float32(0.5)", 0.5),
        ("np.bool_(False)", 0),
        ("None", None),
        ("1 / 0", "ZeroDivisionError"),
        ("np.nan", "it returned NaN"),
        ("4", "it returned 4. Return True, False or a quality between 0 and 1"),
        ("np.ones(2)", r"it returned an array of shape \(2,\)"),
        ("'yes'", "it returned 'yes'"),
    ],
)
def test_a_labels_value_is_a_quality_or_else_refused(value, expected):
    Path("mine.py").write_text(f"{HEAD}import numpy as np\n@label\ndef mine():\n  return {value}")
    own, question = find_label("own:mine", "mine.py"), Question("q7", "What?", [])
    if isinstance(expected, str):
        with pytest.raises(UserError, match=f"question 'q7'. mine.py, line 7: {expected}"):
            own.quality(question, "a", "a")
    else:
        assert own.quality(question, "a", "a") == expected


def test_features_are_stored_apart_from_scores_and_for_any_estimator():
    def stored(decorator):
        head = "from sklearn.linear_model import LogisticRegression, Ridge\n"
        return {*plan(f"{head}{decorator}\ndef mine(hidden_states): return 1.0\n").signals}

    features = stored("@detector(estimator=Ridge())")
    assert features == stored("@detector(estimator=LogisticRegression())")
    assert features
    assert features.isdisjoint(stored("@detector"))


def test_a_function_may_not_import_a_name_that_another_files_folder_has():
    Path("other").mkdir()
    Path("other/theirs.py").write_text(HEAD + "@detector\ndef theirs(answer): return 1\n")
    Path("my_words.py").write_text("COUNT = 1")
    late = "@detector\ndef mine(answer):\n    import my_words\n    return my_words.COUNT\n"
    both = [MINE, {"name": "theirs", "path": "other/theirs.py"}]
    assert plan(late, detectors=both).jobs
    Path("other/my_words.py").write_text("COUNT = 2")
    with pytest.raises(UserError, match="`my_words` inside a function.*other. Rename"):
        plan(late, detectors=both)
    assert plan(
        "import my_words\n" + late.replace("    import my_words\n", ""), detectors=both
    ).jobs
