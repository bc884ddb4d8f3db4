"""The registries say which tables and figures a study has, and are cheap to read."""

import re
import subprocess
import sys

import pytest
import yaml
from builders import resolved
from conftest import ROOT

from secondguess.pipeline.metadata import metadata_of
from secondguess.report.registry import figure_names, table_names


def metadata_for(study):
    return metadata_of(resolved(yaml.safe_load((ROOT / f"config/{study}.yaml").read_text())))


def modules_after(code):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize("study", ["small", "scale", "tutorial-small", "supervised"])
def test_the_contents_are_those_of_the_committed_paper(study):
    paper = (ROOT / f"paper_figures/{study}/paper.tex").read_text().replace("\\_", "_")
    assert table_names(metadata_for(study)) == re.findall(r"\{(\w+)\.tex\}", paper)
    assert figure_names(metadata_for(study)) == re.findall(r"\{(\w+)\.pdf\}", paper)


def test_a_study_without_labels_opens_with_its_thresholds():
    labelled = metadata_for("supervised")
    nothing = {"places": [], "datasets": {}, "tasks": {}, "transfers": []}
    metadata = labelled.model_copy(update=nothing | {"unlabelled": labelled.places})
    assert table_names(metadata) == ["unlabelled", "claim_metrics"]
    assert figure_names(metadata) == ["threshold"]


def test_reading_the_registries_imports_no_slow_library():
    modules = modules_after("from secondguess.report.registry import *\n[*TABLES, *FIGURES]")
    assert "secondguess.papers.aic_figures" in modules
    assert not modules & {"matplotlib", "scipy", "torch"}


def test_checking_a_paper_does_not_depend_on_rendering():
    modules = modules_after("from secondguess.papers.aic import findings, published")
    assert "secondguess.report" not in modules
