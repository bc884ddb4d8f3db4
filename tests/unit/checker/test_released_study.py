"""A study that the first release finished can still be deployed.

The archive holds what commit 7cf03cb wrote for 300 made-up answers, with two lexical detectors.
The expected values are those that its own `Checker.from_study` gave.
"""

import tarfile

import pytest
from conftest import ROOT

from secondguess import Checker


def test_it_keeps_its_detector_threshold_and_confidence(tmp_path):
    with tarfile.open(ROOT / "tests/golden/release-1/finished.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with pytest.warns(UserWarning, match="An earlier release ran it"):
        checker = Checker.from_study(tmp_path / "study.yaml")
    assert (checker.detector, checker.threshold, checker.error) == ("consistency-lexical", 0.6, 0.2)
    result = checker.score("q?", "a b", samples=["a b", "c"])
    assert (result.confidence, result.abstain) == (pytest.approx(5 / 12), False)
