"""One study of existing answers, whose systems each call for another verdict."""

import pytest
from conftest import Checkout
from pages import run_programs

from secondguess import Checker

# For each system, its first ten answers, its next ten and its last ten. The reference is "Lima".
SYSTEMS = {
    "shy": ("Lima", "Cusco", "I don't know."),
    "wordy": ("Lima", "It is surely the city of Cusco", "It is surely the town of Puno"),
    "mute": ("", "I have no idea.", "I don't know."),
    "lost": ("Quito", "Cusco", "Puno"),
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    helpers = dict.fromkeys(["lm", "nli", "similarity", "embedding"])
    checkout, rows = Checkout(tmp_path_factory.mktemp("verdicts"), helpers), []
    for number in range(30):
        row = {"question": f"What is capital number {number}?", "reference": "Lima"}
        for name, answers in SYSTEMS.items():
            answer = answers[number // 10]
            samples = ["Lima"] * 3 if answer == "Lima" else ["Tacna", "Ica", answer or "Piura"]
            row |= {name: answer, f"{name} drawn": samples}
        rows.append(row)
    checkout.write_questions(rows)
    checkout.study = {
        "name": "mine",
        "models": [{"name": name, "answers": name, "samples": f"{name} drawn"} for name in SYSTEMS],
        "datasets": ["faq.jsonl"],
        "detectors": ["length", "lexical-similarity"],
        "labels": ["contains"],
    }
    checkout.run()
    return checkout


def test_each_system_gets_its_verdict(finished):
    found = finished.frame("recommendations.csv").set_index("model")
    outcomes = {"shy": "recommended", "wordy": "length", "mute": "too few", "lost": "too few"}
    assert found["outcome"].to_dict() == outcomes
    assert found["detector"].dropna().to_dict() == {"shy": "lexical-similarity"}
    assert "calls 30 of 30 wrong" in found.loc["lost", "label_warning"]
    said = (finished.folder / "paper_figures/mine/verdict.txt").read_text()
    assert "wordy: Nothing beats length" in said
    assert "Nothing beats length" in (finished.folder / "results/mine/report.html").read_text()


def test_declined_answers_are_counted_and_left_out(finished):
    statuses = finished.frame("answers.parquet").groupby(["model", "status"]).size()
    assert statuses["shy"].to_dict() == {"answered": 20, "declined": 10}
    assert statuses["mute"].to_dict() == {"declined": 20, "empty": 10}
    metrics = finished.frame("metrics.csv").set_index(["model", "detector", "metric"])
    assert metrics.loc[("shy", "lexical-similarity", "auroc"), ["value", "n"]].tolist() == [1, 20]


def test_the_checker_follows_the_verdict(finished):
    study = finished.folder / "study.yaml"
    checker = Checker.from_study(study, model="shy")
    assert checker.detector == "lexical-similarity"
    assert checker.threshold == -1  # the lower of the score's two values
    result = checker.score("And Chile's?", "I don't know.", samples=["I don't know."] * 3)
    assert (result.status, result.abstain) == ("declined", True)
    for model in ("wordy", "mute"):
        with pytest.warns(UserWarning, match=f"recommends no detector for {model}"):
            Checker.from_study(study, model=model)


def test_the_pages_lines_deploy_the_verdict(finished, capsys):
    with pytest.warns(UserWarning, match="recommends no detector"):
        shy, *_ = run_programs(finished.folder)
    assert (shy["checker"].detector, shy["checker"].threshold) == ("lexical-similarity", -1)
    assert capsys.readouterr().out.startswith("I am not sure.\n")  # since the samples disagree
