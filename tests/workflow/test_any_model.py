"""Models off the pooled path go through a whole study, with every detector that they can serve."""

import shutil

from architectures import build

from secondguess.storage import store


def test_a_hybrid_and_an_encoder_decoder_reach_their_scores(checkout, tiny_models, tmp_path):
    models = []
    for name in ("lfm2", "bart"):
        folder = shutil.copytree(tiny_models["lm"], tmp_path / name)
        build(name).save_pretrained(folder)
        models.append({"name": name, "path": str(folder), "dtype": "float32"})
    detectors = ["msp", "aic", "hidden-score", "p-true", "ccp"]
    study = {"models": models, "detectors": detectors, "shard_size": 8}
    checkout.run("results/mine/provenance.json", "results/mine/scores.parquet", **study)
    scores = checkout.frame("scores.parquet")
    assert scores["score"].notna().groupby([scores["model"], scores["detector"]]).mean().min() > 0.5
    ran = store.read_json(checkout.folder / "results/mine/provenance.json")["models"]
    assert [ran[name]["decoders"] for name in ("lfm2", "bart")] == [["cached"]] * 2
