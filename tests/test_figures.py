"""The committed studies' figures, measured as they are drawn."""

from itertools import combinations

import pytest
import yaml
from conftest import ROOT

from secondguess.config import parse_study
from secondguess.planning.outlining import outline_of
from secondguess.report import style
from secondguess.report.figures import figure3
from secondguess.report.results import Results


@pytest.mark.parametrize("study", ["small", "scale"])
def test_the_numbers_beside_figure_3_stay_apart_and_on_the_page(study):
    outline = outline_of(parse_study(yaml.safe_load((ROOT / f"config/{study}.yaml").read_text())))
    results = Results(outline, {"correlations": str(ROOT / f"results/{study}/correlations.csv")})
    with style.styled():
        figure = figure3(results)
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == len(results.rows("correlations"))
    assert all(box.x1 <= figure.bbox.x1 for box in boxes)
    assert not any(a.padded(2).overlaps(b) for a, b in combinations(boxes, 2))
