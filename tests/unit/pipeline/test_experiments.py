"""What `seeds`, `grid`, `baselines` and `sweeps` plan, and what they refuse."""

import json
from collections import Counter

import pytest

from secondguess.errors import UserError
from secondguess.pipeline.estimate import estimate
from secondguess.pipeline.metadata import metadata_of
from secondguess.pipeline.planner import plan_study

STUDY = {"name": "mine", "models": ["owner/model"], "datasets": ["demo"], "detectors": ["msp"]}
PLUGIN = """
from secondguess.detectors import detector

@detector(title="Mine")
def my_score(logprobs, layer=1, grid=2):
    return grid * logprobs[layer]
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)


def planned(**keys):
    return plan_study(STUDY | keys)


def further_jobs(**keys):
    """Count, by rule, the jobs that two more seeds add."""
    one, three = (planned(**keys, **more).jobs for more in ({}, {"seeds": [0, 1, 2]}))
    assert one.keys() <= three.keys()
    return Counter(job.rule for output, job in three.items() if output not in one)


def gridded(**entry):
    return {"detectors": [{"name": "aic"} | entry]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seeds": 3}, "list the seeds themselves"),
        ({"seeds": [1, 2, 1]}, "1 is listed twice"),
        ({"seeds": [1, 2], "seed": 0}, "`seeds` starts with 1. Remove `seed`"),
        ({"seeds": []}, "at least 1 item"),
        ({"baselines": ["mps"]}, "baselines: unknown detector 'mps'. Did you mean 'msp'"),
        ({"baselines": ["ccp"]}, "It must be among `detectors`"),
        ({"detectors": ["msp", {"name": "se", "limit": 5}], "baselines": "se"}, "only the first 5"),
        (gridded(grid=[4, 12]), "name options with their values"),
        (gridded(grid={"layer": "4, 12"}), r"For a list, write `\[4, 12\]`"),
        (gridded(grid={"layer": []}), "`layer` has no values"),
        (gridded(grid={"layer": [4, 4]}), "the value 4 twice"),
        (gridded(grid={"layer": [4]}, layer=3), "both in `grid` and beside it"),
        (gridded(grid={"limit": [4, 8]}), "`limit` is no option"),
        (gridded(grid={"layr": [4, 8]}), "unknown option 'layr'. Did you mean 'layer'"),
        (gridded(grid={"layer": [4, -1]}), "aic-layer=-1: layer: it should be greater"),
        (gridded(grid={"layer": range(300)}), "300 combinations"),
        ({"sweeps": {"layers": "all", "detectors": ["aic"]}}, "sweeps.detectors: unknown"),
    ],
)
def test_a_faulty_experiment_is_refused_with_its_remedy(keys, message):
    with pytest.raises(UserError, match=message):
        metadata_of(planned(**keys).study)


def test_what_no_seed_changes_is_planned_once(tmp_path):
    assert not further_jobs(detectors=["msp", "ccp", "attention-score"])
    assert not further_jobs(detectors=[{"name": "probe", "grid": {"layer": [1, 2]}}])
    assert further_jobs(detectors=["msp", "saplma"]) == {"train_variants": 2}
    row = {"question": "Who?", "gold": "Ada", "said": "Ada", "other": "Bob"}
    (tmp_path / "log.jsonl").write_text(json.dumps(row))
    stored = {"name": "log", "path": "owner/model", "answers": "said", "samples": ["other"]}
    datasets = [{"name": "log", "path": "log.jsonl", "columns": {"references": "gold"}}]
    assert not further_jobs(models=[stored], datasets=datasets, detectors=["se", "aic"])


def test_a_seed_shares_its_work_with_a_study_of_that_seed_and_the_estimate_knows_it():
    keys = {"detectors": ["aic", "attention-score"]}
    both, second = planned(seeds=[4, 7], **keys), planned(seed=7, **keys)
    assert both.study.seed == 4
    assert second.runs.keys() <= both.runs.keys()
    assert second.signals.keys() <= both.signals.keys()

    def tokens(plan):
        return estimate(plan, lambda _: True, has_gpu=False).tokens

    assert tokens(both) == pytest.approx(tokens(second) + tokens(planned(detectors=["aic"])))


def test_a_grid_is_a_detector_for_each_combination_and_survives_provenance():
    detectors = [
        {"name": "ppl-aic", "grid": {"Layer": [4, 12], "include_eos": [True, False]}},
        {"name": "deep", "method": "probe", "grid": {"layer": [20, 30]}},
        {"name": "my_score", "path": "mine.py", "grid": {"layer": [0, 1]}},
        {"name": "fine", "method": "my_score", "path": "mine.py", "grid": 5},
    ]
    plan = planned(detectors=detectors, baselines=["deep"], seeds=[1, 0])
    metadata = metadata_of(plan.study)
    found = {d.name: (d.title, d.options) for d in metadata.detectors}
    assert len(found) == 4 + 2 + 2 + 1
    assert found["ppl-aic-layer=12-include_eos=false"] == (
        "PPL-AIC (layer=12, include_eos=false)",
        {"layer": 12, "include_eos": False},
    )
    assert found["my_score-layer=0"] == ("Mine (layer=0)", {"layer": 0})
    assert found["fine"] == ("fine", {"grid": 5})
    assert metadata.baselines == ["deep-chosen"]
    again = plan_study(plan.study.as_config())
    assert (metadata_of(again.study).grids, again.jobs.keys()) == (metadata.grids, plan.jobs.keys())


def test_a_sweep_that_suits_no_detector_is_left_out_with_a_notice(caplog):
    detectors = ["msp", {"name": "my_score", "path": "mine.py"}]
    plan = planned(detectors=detectors, sweeps={"layers": [0, 1], "temperature": [1]})
    assert [(axis, point.detector) for axis, _, point in plan.sweeps] == [("layers", "my_score")]
    assert (metadata_of(plan.study).axes, len(plan.runs)) == (["layers"], 1)
    assert "`temperature` is left out" in caplog.text


def test_one_value_needs_no_brackets():
    one = {"samples": 3, "layers": 4, "temperature": 0.7, "top_k": 2}
    bare = planned(sweeps=one | {"thresholds": {"rouge": 0.3}}, packages="x>=3,<4", **gridded())
    listed = {axis: [value] for axis, value in one.items()} | {"thresholds": {"rouge": [0.3]}}
    assert bare.study == planned(sweeps=listed, packages=["x>=3,<4"], **gridded()).study


def test_a_chosen_variant_is_a_rival_in_any_spelling():
    study = planned(baselines="AIC_chosen", **gridded(grid={"layer": [1, 2]})).study
    assert metadata_of(study).baselines == ["aic-chosen"]


def test_a_list_reaches_a_users_option_that_is_called_grid():
    study = planned(detectors=[{"name": "my_score", "path": "mine.py", "grid": [1, 2]}]).study
    assert [d.options for d in study.detectors if d.path] == [{"grid": [1, 2]}]


def test_options_of_all_claim_detectors_get_a_warning(caplog):
    planned(claims={"detectors": [{"name": "all", "layer": 2}]})
    assert "`all` takes no options, so layer is ignored" in caplog.text
