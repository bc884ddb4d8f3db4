"""A quick form of benchmarks/verdicts.py. Its few trials catch a gross fault, and no small one."""

from runpy import run_path

import pytest
from conftest import ROOT

SIMULATION = run_path(str(ROOT / "benchmarks/verdicts.py"))
# The trials, and the lowest and the highest rate that pass.
LIMITS = {
    "recommends_noise": (20, 0, 0.1),
    "breaks_guarantee": (20, 0, 0.05),
    "gives_guarantee": (5, 0.8, 1),
    "finds_lead": (5, 0.8, 1),
    "interval_covers": (80, 0.88, 1),  # Eighty trials have a standard error of three points.
}
CASES = [
    pytest.param(measure, count, trial, id=f"{measure}-{case}-{count}")
    for measure, case, count, trial in SIMULATION["scenarios"]()
    if (count != 60 or (measure, case) == ("recommends_noise", "repeated")) and "saplma" not in case
]


@pytest.mark.parametrize(("measure", "count", "trial"), CASES)
def test_the_verdict_is_rarely_wrong(monkeypatch, measure, count, trial):
    monkeypatch.setattr("secondguess.evaluation.bootstrap.RESAMPLES", SIMULATION["RESAMPLES"])
    trials, lowest, highest = LIMITS[measure]
    assert lowest <= SIMULATION["rate"](trial, trials) <= highest
