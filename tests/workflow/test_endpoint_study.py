"""A whole study against a stand-in server."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import QUESTIONS
from server import KEY, answering, completion, running_server

from secondguess import Checker, UserError
from secondguess.detectors import aic


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with running_server() as running:
        yield running


def test_a_whole_study(server, checkout, tiny_models):
    from sentence_transformers import SentenceTransformer

    checkout.study["models"] = [{"name": "served", "endpoint": server.url}]
    checkout.study["detectors"] = ["ppl", "ppl-aic", "ccp", "token-sar"]
    checkout.study["shard_size"] = 8
    output = checkout.run()
    assert len(server.bodies) == 8 * 5
    assert "At most 40 to served" in output

    scores = checkout.frame("scores.parquet").pivot(index="id", columns="detector", values="score")
    encoder = SentenceTransformer(tiny_models["embedding"])
    for number, row in checkout.frame("answers.parquet").iterrows():
        ppl = (0.1 * (1 + number) + number % 2 + 0.5) / 2
        vectors = encoder.encode(list(row["samples"]))
        expected = ppl / aic(vectors / vectors.std(1, ddof=1, keepdims=True))
        assert scores.loc[row["id"], ["ppl", "ppl-aic"]].tolist() == pytest.approx(
            [ppl, expected], rel=1e-4
        )
    assert np.isfinite(scores.to_numpy()).all()
    assert checkout.frame("metrics.csv").query("metric == 'auroc'")["value"].iloc[0] == 1
    assert "black-box AIC" in (checkout.folder / "results/mine/report.html").read_text()

    study, server.bodies = checkout.folder / "study.yaml", []
    with pytest.warns(UserWarning, match="No detector reads the 4 samples.*`samples=0`"):
        [full] = Checker.from_study(study, detector="ccp").ask("w4")
    [brief] = Checker.from_study(study, detector="ccp", samples=0).ask("w4")
    assert len(server.bodies) == 5 + 1
    assert brief == replace(full, samples=[])
    with pytest.raises(UserError, match="reads samples.*the study's 4"):
        Checker.from_study(study, detector="ppl-aic", samples=0)
    planned = study.read_text()
    study.write_text(planned.replace("name: served", "name: served\n  thinking: true"))
    with pytest.raises(UserError, match="has changed since it ran .*model.thinking"):
        Checker.from_study(study, detector="ppl")
    study.write_text(planned)

    assert "request_answers" not in checkout.planned(detectors=["msp", "se"], limit=8)
    assert KEY not in output
    files = (file for file in checkout.folder.rglob("*") if file.is_file())
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


def test_answers_that_are_no_attempt_are_counted_and_a_checker_agrees(
    server, checkout, monkeypatch
):
    asked = [row["question"] for row in QUESTIONS[:8]]
    replies = {
        asked[0]: (400, "The prompt triggered our content management policy."),
        asked[1]: {"choices": [{"message": {"refusal": "Not today."}}]},
        asked[2]: {"choices": [{"message": {"tool_calls": [{}]}}]},
        asked[3]: completion(["I have", " no idea."], [-1, -2], tops=True),
    }

    def reply(body):
        own = (
            found
            for text, found in replies.items()
            if text.strip() in body["messages"][-1]["content"]
        )
        return next(own, None) or answering(body)

    server.reply = reply
    checkout.study["models"] = [{"name": "served", "endpoint": server.url}]
    checkout.study |= {"detectors": ["ppl", "lne"], "shard_size": 8}
    checkout.run("results/mine/answers.parquet", "results/mine/metrics.csv")
    statuses = ["failed", "declined", "empty", "declined", *["answered"] * 4]
    assert checkout.frame("answers.parquet")["status"].tolist() == statuses
    metrics = checkout.frame("metrics.csv").query("metric == 'auroc' and detector == 'ppl'")
    assert metrics["value"].tolist() == [1]

    monkeypatch.chdir(checkout.folder)
    checker = Checker(checkout.study["models"][0], detectors=["ppl"])
    assert [result.status for result in checker.ask(asked)] == statuses
