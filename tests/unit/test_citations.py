"""CITATION.cff credits every detector that comes from a paper."""

import re

import yaml
from conftest import ROOT

from secondguess.detectors.registry import CLAIM_METHODS, METHODS, TRAINED


def test_each_source_of_a_detector_has_an_entry_that_names_the_detector():
    entries = yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["references"]
    credited = {
        (entry["authors"][0]["family-names"], entry["year"], name)
        for entry in entries
        for name in re.findall(r"[\w-]+", entry["notes"])
    }
    cited = {
        (author, int(year), name)
        for methods in (METHODS, TRAINED, CLAIM_METHODS)
        for name, method in methods.items()
        for author, year in re.findall(r"([A-Z][\w-]+) (?:et al\.|and \w+), (\d{4})", method.source)
    }
    assert len(cited) > 70
    assert cited - credited == set()
