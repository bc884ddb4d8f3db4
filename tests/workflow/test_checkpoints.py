"""A study compares a model with its adapters, from folders and from a stand-in Hub."""

import json
import shutil

import pytest
from checkpoints import load, save_adapter
from conftest import QUESTIONS, Checkout
from hub_server import serving
from test_doctor import doctor, weights_in

from secondguess import Checker, UserError
from secondguess.storage import store


@pytest.fixture(scope="module")
def hub(tmp_path_factory, tiny_models):
    folder = tmp_path_factory.mktemp("adapters")
    save_adapter(load(tiny_models["lm"]), folder / "models/lab/lora", seed=1)
    awq = shutil.copytree(tiny_models["lm"], folder / "models/lab/awq")
    config = json.loads((awq / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "awq", "bits": 4}
    (awq / "config.json").write_text(json.dumps(config))
    with serving(folder, folder / "cache") as server:
        yield server


def test_the_doctor_checks_adapters_and_packages_without_weights(checkout, hub, tiny_models):
    base, sent = tiny_models["lm"], len(weights_in(hub))
    entries = [{"name": name, "path": base, "adapter": f"lab/{name}"} for name in ("lora", "typo")]
    checkout.study |= {"models": [*entries, "lab/lora", "lab/awq"], "detectors": ["msp"]}
    output = doctor(checkout, env=hub.env, fails=True)
    assert f"ok        {base} + lab/lora: LlamaForCausalLM can be run" in output
    assert f"PROBLEM   {base} + lab/typo: 'lab/typo' is neither a folder nor" in output
    assert f'write: {{"name": "lora", "path": "{base}", "adapter": "lab/lora"}}' in output
    assert "lab/awq is quantised with awq, and needs gptqmodel" in output
    assert len(weights_in(hub)) == sent


def test_each_adapter_has_its_own_answers_and_calibration(tmp_path, hub, tiny_models):
    checkout, base = Checkout(tmp_path / "study", tiny_models), tiny_models["lm"]
    [plain] = checkout.study["models"]
    # Provenance keeps only the last part of these paths, which is the same.
    folders = {name: tmp_path / name / "final" for name in ("first", "second")}
    for seed, folder in enumerate(folders.values()):
        save_adapter(load(base), folder, seed=seed)
    adapters = {"hub": "lab/lora"} | {name: str(folder) for name, folder in folders.items()}
    models = [plain, *(plain | {"name": name, "adapter": a} for name, a in adapters.items())]
    checkout.study |= {"models": models, "detectors": ["msp"], "limit": 4}
    targets = [f"results/mine/{name}" for name in ("provenance.json", "models.csv")]
    targets += [f"results/mine/{name}.parquet" for name in ("scores", "labels")]
    checkout.run(*targets, env=hub.env)

    scores = checkout.frame("scores.parquet").groupby("model")["score"].agg(tuple)
    assert scores["hub"] == scores["second"]  # their weights are the same
    assert len({*scores}) == 3
    provenance = store.read_json(checkout.folder / targets[0])
    counts = {name: len(found["revisions"]) for name, found in provenance["models"].items()}
    assert counts == {"lm": 1, "lm + lab/lora": 1, "lm + final": 2}
    assert str(tmp_path) not in json.dumps(provenance)

    def deployed(name):
        return Checker.from_study(checkout.folder / "study.yaml", model=name, detector="msp")

    for name in folders:
        [result] = deployed(name).ask(QUESTIONS[0]["question"])
        assert result.scores["msp"] == pytest.approx(scores[name][0], abs=1e-4)
    save_adapter(load(base), folders["first"], seed=9)
    with pytest.raises(UserError, match=r"first/final has changed since the study ran"):
        deployed("first")
    assert checkout.planned(*targets, env=hub.env)["sample_answers"] == 1

    # A study from before there were adapters does not name the key at all.
    del provenance["config"]["models"][2]["adapter"]
    store.write_json(checkout.folder / targets[0], provenance)
    with pytest.raises(UserError, match=r"has changed since it ran \(model.adapter\)"):
        deployed("first")
