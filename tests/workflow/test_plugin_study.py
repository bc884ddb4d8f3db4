"""A study with a user's signal, detectors, estimator and label, as it is edited and run again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import Checkout

from secondguess import Checker, UserError

CODE = """import numpy as np
from sklearn.linear_model import LogisticRegression

from secondguess.detectors import detector
from secondguess.labels import label
from secondguess.signals import signal


def note(name, *ids):
    with open("calls.txt", "a") as file:
        file.writelines(f"{name} {id_}\\n" for id_ in ids)


@signal
def again(answers, ask, teacher_force):
    note("again", *(answer.id for answer in answers))
    replies = ask([answer.follow_up("w7") for answer in answers], max_new_tokens=2)
    return [reading.hidden_states.sum(0)[:, 0] for reading in teacher_force(replies)]


@signal
def costs(rows, answers):
    note("costs", *(answer.id for answer in answers))
    return [1 / row["size"] for row in rows]


@detector
def second(again, costs, layer=1):
    return again[layer] + costs


@detector
def norm(hidden_states, id, layer=1):
    note(f"norm{layer}", id)
    return np.linalg.norm(hidden_states[-1, layer])


@detector
def gappy(id, row):
    return np.nan if id == "q2" else row["size"]


@detector(estimator=LogisticRegression())
def learnt(hidden_states, row):
    return [row["good"], hidden_states[0, 2, 0]]


@label
def marked(row):
    return row["good"]
"""
ROWS = [
    {"id": f"q{i}", "question": f"w{i} w{i + 9}", "good": i % 2 == 0, "size": i + 1}
    for i in range(24)
]
SCORES = "results/mine/scores.parquet"


def entries(*names, **options):
    return [{"name": name, "path": "mine.py", **options} for name in names]


def calls(checkout):
    """Return the calls that were noted since the last look, as the ids by function."""
    file, found = checkout.folder / "calls.txt", {}
    for name, id_ in map(str.split, file.read_text().splitlines() if file.exists() else []):
        found.setdefault(name, []).append(id_)
    file.unlink(missing_ok=True)
    return found


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_models):
    checkout = Checkout(tmp_path_factory.mktemp("plugins"), tiny_models)
    checkout.write_questions(ROWS)
    (checkout.folder / "mine.py").write_text(CODE)
    own = entries("second", "gappy", "learnt") + entries("norm", grid={"layer": [1, 2]})
    checkout.study |= {"limit": 24, "shard_size": 24, "detectors": ["msp", "lne", *own]}
    checkout.study |= {"labels": entries("marked"), "seeds": [0, 1], "sampling": {"samples": 2}}
    checkout.study["sampling"] |= {"max_new_tokens": 3}
    checkout.output, checkout.calls = checkout.run(), calls(checkout)
    return checkout


@pytest.fixture
def edited(finished, tmp_path, tiny_models):
    shutil.copytree(finished.folder, tmp_path, dirs_exist_ok=True)
    checkout = Checkout(tmp_path, tiny_models)
    checkout.write_questions(ROWS)
    untrained = [d for d in finished.study["detectors"] if d not in entries("learnt")]
    checkout.study = finished.study | {"detectors": untrained, "seeds": None}
    return checkout


def scores_of(checkout):
    return checkout.frame("scores.parquet").pivot(index="id", columns="detector", values="score")


def test_each_function_ran_once_for_both_seeds_and_the_estimator_learnt_the_label(finished):
    answered = finished.frame("answers.parquet").query("answer != ''")["id"].tolist()
    assert finished.calls == dict.fromkeys(["again", "costs", "norm1", "norm2"], answered)
    assert "returned NaN for question 'q2'. mine.py, line 40" in finished.output
    labels = finished.frame("labels.parquet").set_index("id")
    assert labels["wrong"].to_dict() == {row["id"]: not row["good"] for row in ROWS}
    aurocs = finished.frame("metrics.csv").query("metric == 'auroc'").set_index("detector")
    assert aurocs["value"]["learnt"] > 0.9


def test_a_checker_gives_the_studys_scores_until_its_label_is_edited(finished, edited, monkeypatch):
    monkeypatch.chdir(edited.folder)
    asked = [{"id": row["id"], "question": row["question"], "row": row} for row in ROWS]
    expected = scores_of(finished).loc[[row["id"] for row in ROWS]]
    for name in ("second", "norm-layer=2"):
        results = Checker.from_study("study.yaml", detector=name).ask(asked)
        np.testing.assert_allclose([r.scores[name] for r in results], expected[name], atol=1e-3)
    results = Checker.from_study("study.yaml", detector="learnt").ask(asked)
    assert (
        np.corrcoef([r.scores["learnt"] for r in results if r.answer], expected["learnt"].dropna())[
            0, 1
        ]
        > 0.9
    )
    Path("mine.py").write_text(CODE.replace('return row["good"]', 'return not row["good"]'))
    with pytest.raises(UserError, match=r"changed since it ran \(mine.py\)"):
        Checker.from_study("study.yaml", detector="msp")


def test_an_edit_a_fault_and_another_column_repeat_no_finished_work(finished, edited):
    (edited.folder / "mine.py").write_text(CODE.replace("[layer] + costs", "[layer] + costs + 1"))
    assert edited.planned(SCORES).keys() == {"score_detector", "collect_scores"}
    answered = finished.calls["costs"]

    def with_sizes(bad):
        return [row | {"size": bad if row["id"] == answered[5] else 99} for row in ROWS]

    edited.write_questions(with_sizes(0))
    output = edited.run(SCORES, fails=True)
    assert f"question '{answered[5]}'. mine.py, line 24: ZeroDivisionError" in output
    assert "sample_answers" not in output
    assert calls(edited).keys() == {"costs"}
    edited.write_questions(with_sizes(1))
    edited.run(SCORES)
    assert calls(edited) == {"costs": answered[5:]}
    after, before = scores_of(edited).loc[answered[0]], scores_of(finished).loc[answered[0]]
    assert after["gappy"] == 99
    assert after["second"] == pytest.approx(before["second"] - 1 / before["gappy"] + 1 / 99 + 1)
