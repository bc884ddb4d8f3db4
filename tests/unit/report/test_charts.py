import numpy as np

from secondguess.report.charts import histogram


def test_a_bar_that_holds_the_threshold_is_split():
    scores = np.array([0, 1.51, 1.52, 3, np.nan])
    found = histogram(scores, scores > 1.51)
    bars = [(whole, kept) for whole, kept in zip(found.heights, found.kept, strict=True) if whole]
    assert bars == [(50, 50), (100, 50), (50, 0)]
