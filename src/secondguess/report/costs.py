"""This figure plots each detector's AUROC against its cost."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from secondguess.records import Floats
from secondguess.report.registry import (
    figure,
)
from secondguess.report.results import Results
from secondguess.report.style import BLUE, GREY, ORANGE, explain_empty, legend_above, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def points(results: Results, model: str) -> pd.DataFrame:
    """Return mean AUROC and cost, best first. `front` is true if nothing as cheap is better."""
    metrics = results.rows("metrics", model=model, metric="auroc")
    names = [detector.name for detector in results.metadata.ranked]
    costs = results.costs(model=model).sum(axis=1).groupby("detector").mean()
    means = pd.DataFrame({"auroc": 100 * metrics.groupby("detector")["value"].mean()})
    means = means.assign(cost=costs.clip(lower=1)).loc[names].dropna()
    means = means.sort_values(["auroc", "cost"], ascending=[False, True])
    return means.assign(front=means["cost"] < means["cost"].cummin().shift(fill_value=np.inf))


def _spread(heights: Floats, gap: float) -> Floats:
    """Return the nearest falling heights that are `gap` apart, so that no two names overlap."""
    from scipy.optimize import isotonic_regression

    steps = gap * np.arange(len(heights))
    spread: Floats = isotonic_regression(heights + steps, increasing=False).x - steps
    return spread


@figure(
    "AUROC against cost, as means over the datasets and labels. A pass is a decoded token, a "
    "further reading by the model, or a helper model's input. Labels are not counted.",
    position=30,
)
def cost(results: Results) -> "Figure":
    from matplotlib.ticker import NullFormatter, ScalarFormatter

    metadata = results.metadata
    rows = max(len(metadata.ranked), 20)
    figure, all_axes = panels(len(metadata.models), 2, 0.6 + 0.115 * rows)
    for axes, model in zip(all_axes, metadata.models, strict=True):
        means = points(results, model)
        axes.set(title=metadata.short(model), xlabel="Passes per question", ylabel="Mean AUROC (%)")
        if means.empty:
            explain_empty(axes, "No AUROC")
            continue
        x, y = means[means["front"]][::-1][["cost", "auroc"]].to_numpy().T
        axes.plot(means["cost"], means["auroc"], "o", color=BLUE, label="A detector")
        axes.step(x, y, "s-", where="post", color=ORANGE, label="The best for a budget")
        gap = max(np.ptp(means["auroc"]), 5) / rows * 1.15
        heights = _spread(means["auroc"].to_numpy(), gap)
        for (name, row), height in zip(means.iterrows(), heights, strict=True):
            axes.annotate(
                metadata.title(str(name)),
                (row["cost"], row["auroc"]),
                (1.04, height),
                textcoords=axes.get_yaxis_transform(),
                fontsize=6.5,
                va="center",
                weight="bold" if row["front"] else "normal",
                arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.3, "relpos": (0, 0.5)},
            )
        both = [*heights, *means["auroc"]]
        axes.set(xscale="log", ylim=(min(both) - gap, max(both) + gap))
        axes.set_xlim(means["cost"].min() / 1.6, means["cost"].max() * 1.6)
        low, high = axes.get_xlim()
        axes.set_xticks([t for p in range(6) for t in (10**p, 3 * 10**p) if low <= t <= high])
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.grid(visible=False)
    legend_above(figure, *all_axes)
    return figure
