"""The config's checks, and what the keys do and do not depend on."""

import pytest
import yaml
from conftest import ROOT

from secondguess.errors import UserError
from secondguess.pipeline.metadata import metadata_of
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.studyfile import check_study_file
from secondguess.storage.fingerprints import folder_fingerprint

STUDY = {"name": "mine", "models": ["owner/model"], "datasets": ["nq"], "limit": 600}


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("SECONDGUESS_DATA_DIR", raising=False)


def preset(name):
    return plan_study(yaml.safe_load((ROOT / f"config/{name}.yaml").read_text()))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"detecters": []}, "unknown key 'detecters'. Did you mean 'detectors'"),
        (
            {"sampling": {"temprature": 1}},
            "sampling: unknown key 'temprature'. Did you mean 'temperature'",
        ),
        ({"detectors": ["ppl_aic"]}, "Did you mean 'ppl-aic'"),
        (
            {"detectors": [{"name": "aic", "layr": 3}]},
            "unknown option 'layr'. Did you mean 'layer'",
        ),
        (
            {"detectors": [{"name": "ppl-aic", "state": "first"}]},
            "'last' or 'predicting', not 'first'",
        ),
        ({"detectors": ["aic", "aic"]}, "'aic' is listed 2 times.*`name` of its own"),
        ({"labels": ["rogue"]}, "Did you mean 'rouge'"),
        ({"labels": [{"name": "rouge", "threshold": 50}]}, r"labels\[1\].threshold: .* 1, not 50"),
        ({"datasets": ["trivia_qa"]}, "Did you mean 'triviaqa'"),
        ({"datasets": [{"name": "x", "path": "gone.csv"}]}, "Cannot read gone.csv: No such file"),
        ({"datasets": [{"name": "nq", "offset": 4000}]}, "no questions left"),
        ({"data_dir": "gone"}, "no folder gone"),
        ({"models": ["./gone"]}, "neither a folder nor a Hub id"),
        ({"models": []}, "models: .*at least 1"),
        ({"helpers": {"nli": "/gone"}}, "neither a folder nor a Hub id"),
        ({"sampling": {"temperature": 0}}, "sampling.temperature: .*greater than 0"),
        ({"sampling": {"samples": 1}}, "needs `sampling.samples` of at least 2"),
        ({"limit": -1}, "limit: .*greater than 0"),
        ({"name": "../x"}, "it names a folder"),
        ({"name": "work"}, "avoid 'work'"),
        ({"sweeps": {"dataset": "nqq"}}, "Did you mean 'nq'"),
    ],
)
def test_a_faulty_study_says_what_to_change(change, message):
    with pytest.raises(UserError, match=message) as caught:
        plan_study(STUDY | change)
    assert len(str(caught.value).splitlines()) <= 3


def test_a_study_as_people_type_it_equals_the_clean_one():
    typed = """
        Name: Mine
        models: {name: Owner/Model, dtype: Float32}
        DATASETS: NQ, TriviaQA
        sampling:
        detectors: [MSP, {name: PPL-AIC, State: predicting}, {name: Early, method: AIC, layer: 2}]
        labels: ROUGE
        sweeps: {dataset: TriviaQA, layers: All, thresholds: {ROUGE: [0.3]}}
    """
    clean = """
        name: Mine
        models: [{name: Owner/Model, dtype: float32}]
        datasets: [nq, triviaqa]
        detectors: [msp, {name: ppl-aic, state: predicting}, {name: Early, method: aic, layer: 2}]
        labels: [rouge]
        sweeps: {dataset: triviaqa, layers: all, thresholds: {rouge: [0.3]}}
    """
    study = plan_study(yaml.safe_load(typed)).study
    assert study == plan_study(yaml.safe_load(clean)).study
    assert (study.name, study.models[0].name, study.detectors[2].name) == (
        "Mine",
        "Owner/Model",
        "Early",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("limit: 5\nseed: 1\nLimit: 7", "line 3: `limit` is also set on line 1"),
        ("models:\n  - {name: a, gpus: 1, gpus: 2}", "line 2: `gpus` is also set on line 2"),
        ("name: 010", "reads 010 as the number 8. Put it in quotes"),
        ("models: [{name: a, revision: 1.10}]", "reads 1.10 as the number 1.1"),
    ],
)
def test_what_yaml_would_silently_change_is_refused(tmp_path, text, message):
    file = tmp_path / "study.yaml"
    file.write_text("name: 2024\nmodels: [{name: '007'}, {name: b}]\nsampling: {top_p: 0.50}")
    check_study_file(file)
    file.write_text(text)
    with pytest.raises(UserError, match=message):
        check_study_file(file)


def test_the_defaults_are_the_documented_ones():
    study = plan_study(STUDY).study
    assert (study.seed, study.prompt.examples, study.shard_size) == (0, 4, 250)
    assert list(study.sampling.model_dump().values()) == [9, 0.5, 5, 0.99, 1.2, 32, None, None]
    assert len(study.detectors) == 13
    assert [(label.name, label.cut) for label in study.labels] == [
        ("rouge", 0.5),
        ("semantic", 0.9),
    ]


def shards(**change):
    return plan_study(STUDY | change).answer_runs[0].shards


def test_shards_are_row_ranges_keyed_by_what_determines_them():
    assert [path.rpartition("/")[2] for path in shards()] == [
        "0-250.parquet",
        "250-500.parquet",
        "500-600.parquet",
    ]
    assert shards(limit=10_000)[-1].endswith("/3500-3610.parquet")
    assert shards(limit=1000)[:2] == shards()[:2]
    placed = {"name": "x", "path": "owner/model", "device": "cuda", "gpus": 2, "batch_size": 3}
    assert shards(name="other", models=[placed], detectors=["msp"], labels=["rouge"]) == shards()
    assert shards(sampling={"temperature": "0.5", "top_k": "5"}) == shards()  # as from --config
    for change in ({"seed": 1}, {"prompt": {"examples": 0}}, {"sampling": {"top_p": 1}}):
        assert shards(**change) != shards()
    for option in ({"dtype": "float32"}, {"revision": "v2"}):
        assert shards(models=[{"name": "owner/model"} | option]) != shards()


def test_only_temperature_and_top_k_sample_again():
    plan = preset("config")
    assert len(plan.runs) == 9 + 4 + 4
    [swept] = {run for axis, run, _ in plan.sweeps if axis in {"samples", "layers"}}
    assert plan.runs[swept].sampling.samples == 25
    assert metadata_of(plan.study).departures == []


def test_the_small_studies_share_their_generations():
    small, scale = (
        {shard for run in preset(name).answer_runs for shard in run.shards}
        for name in ("small", "scale")
    )
    assert small <= scale
    assert {shard.spec.signal for shard in preset("scale").signals.values()} == {"embeddings"}


def test_a_coupled_detector_is_compared_with_the_base_that_has_its_options():
    detectors = [
        {"name": "eos", "method": "ppl", "include_eos": True},
        "ppl",
        {"name": "ppl-aic", "layer": 3},
        {"name": "eos-aic", "method": "ppl-aic", "include_eos": True},
        "energy-aic",
    ]
    metadata = metadata_of(plan_study(STUDY | {"detectors": detectors}).study)
    assert [detector.base for detector in metadata.detectors] == [None, None, "ppl", "eos", None]


def test_a_folder_is_known_by_its_content(tmp_path):
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(bytes(2**25))
    before = folder_fingerprint(tmp_path)
    weights.touch()
    (tmp_path / "README.md").write_text("notes")
    assert folder_fingerprint(tmp_path) == before
    weights.write_bytes(bytes(2**24) + b"\1" * 2**17 + bytes(2**24 - 2**17))
    assert folder_fingerprint(tmp_path) != before
