"""Each detector's AUROC against what it costs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from scipy.optimize import isotonic_regression

from secondguess.records import Floats
from secondguess.report.results import Results
from secondguess.report.style import BLUE, GREY, ORANGE, explain_empty, legend_above, panels


def points(results: Results, model: str) -> pd.DataFrame:
    """Means over the datasets and labels, best first. `front`: nothing as cheap is better."""
    metrics = results.rows("metrics", model=model, metric="auroc")
    names = [detector.name for detector in results.outline.ranked]
    costs = results.costs(model=model).sum(axis=1).groupby("detector").mean()
    found = pd.DataFrame({"auroc": 100 * metrics.groupby("detector")["value"].mean()})
    found = found.assign(cost=costs.clip(lower=1)).loc[names].dropna()
    found = found.sort_values(["auroc", "cost"], ascending=[False, True])
    return found.assign(front=found["cost"] < found["cost"].cummin().shift(fill_value=np.inf))


def _spread(heights: Floats, gap: float) -> Floats:
    """The nearest falling heights that are `gap` apart, so that no two names overlap."""
    steps = gap * np.arange(len(heights))
    spread: Floats = isotonic_regression(heights + steps, increasing=False).x - steps
    return spread


def cost(results: Results) -> Figure:
    outline = results.outline
    rows = max(len(outline.ranked), 20)
    figure, all_axes = panels(len(outline.models), 2, 0.6 + 0.115 * rows)
    for axes, model in zip(all_axes, outline.models, strict=True):
        found = points(results, model)
        axes.set(title=outline.short(model), xlabel="Passes per question", ylabel="Mean AUROC (%)")
        if found.empty:
            explain_empty(axes, "No AUROC")
            continue
        front = found[found["front"]][::-1]
        axes.plot(found["cost"], found["auroc"], "o", color=BLUE, label="A detector")
        axes.step(
            front["cost"],
            front["auroc"],
            "s-",
            where="post",
            color=ORANGE,
            label="The best for a budget",
        )
        gap = max(np.ptp(found["auroc"]), 5) / rows * 1.15
        heights = _spread(found["auroc"].to_numpy(), gap)
        for (name, row), height in zip(found.iterrows(), heights, strict=True):
            axes.annotate(
                outline.title(str(name)),
                (row["cost"], row["auroc"]),
                (1.04, height),
                textcoords=axes.get_yaxis_transform(),
                fontsize=6.5,
                va="center",
                weight="bold" if row["front"] else "normal",
                arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.3, "relpos": (0, 0.5)},
            )
        both = [*heights, *found["auroc"]]
        axes.set(xscale="log", ylim=(min(both) - gap, max(both) + gap))
        axes.set_xlim(found["cost"].min() / 1.6, found["cost"].max() * 1.6)
        low, high = axes.get_xlim()
        axes.set_xticks([t for p in range(6) for t in (10**p, 3 * 10**p) if low <= t <= high])
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.grid(visible=False)
    legend_above(figure, *all_axes)
    return figure
