"""The committed studies' figures, measured as they are drawn."""

from itertools import combinations

import pytest
import yaml
from builders import resolved
from conftest import ROOT
from matplotlib.text import Text

from secondguess.papers.aic_figures import figure3
from secondguess.pipeline.metadata import metadata_of
from secondguess.report import style
from secondguess.report.costs import cost, points
from secondguess.report.results import Results


@pytest.mark.parametrize("study", ["small", "scale"])
def test_the_numbers_beside_figure_3_stay_apart_and_on_the_page(study):
    metadata = metadata_of(resolved(yaml.safe_load((ROOT / f"config/{study}.yaml").read_text())))
    results = Results(metadata, {"correlations": str(ROOT / f"results/{study}/correlations.csv")})
    with style.styled():
        figure = figure3(results)
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == len(results.rows("correlations"))
    assert all(box.x1 <= figure.bbox.x1 for box in boxes)
    assert not any(a.padded(2).overlaps(b) for a, b in combinations(boxes, 2))


def test_the_cost_plot_marks_what_nothing_cheaper_beats_and_its_names_stay_apart():
    study = resolved(yaml.safe_load((ROOT / "config/small.yaml").read_text()))
    files = {name: str(ROOT / f"results/small/{name}.csv") for name in ("metrics", "costs")}
    results = Results(metadata_of(study), files)
    found = points(results, study.models[0].name)
    for _, row in found.iterrows():
        beaten = (found["cost"] <= row["cost"]) & (found["auroc"] > row["auroc"])
        assert row["front"] != beaten.any()
    with style.styled():
        figure = cost(results)
        figure.draw_without_rendering()
        boxes = [Text.get_window_extent(text) for text in figure.axes[0].texts]
    assert len(boxes) == len(study.detectors)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
