"""A whole study against a stand-in server."""

import numpy as np
import pytest
from server import KEY, running_server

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

    assert "request_answers" not in checkout.planned(detectors=["msp", "se"], limit=8)
    assert KEY not in output
    files = (file for file in checkout.folder.rglob("*") if file.is_file())
    assert not [file for file in files if KEY.encode() in file.read_bytes()]
