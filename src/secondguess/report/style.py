"""All plots share this style: Okabe and Ito's colour-blind palette, and markers for print."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from secondguess.report.fonts import make_legible
from secondguess.storage import store

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
SERIES: list[dict[str, Any]] = [
    {"color": BLUE, "marker": "o", "linestyle": "-"},
    {"color": ORANGE, "marker": "s", "linestyle": "--"},
    {"color": GREEN, "marker": "^", "linestyle": ":"},
    {"color": "#CC79A7", "marker": "D", "linestyle": "-."},
    {"color": "#E69F00", "marker": "v", "linestyle": "-"},
    {"color": "#56B4E9", "marker": "P", "linestyle": "--"},
    {"color": "#000000", "marker": "X", "linestyle": ":"},
]
WIDTH = 6.5  # inches: a page's text

_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a name with two dollar signs is still a name
}


def styled() -> AbstractContextManager[None]:
    from matplotlib import rc_context

    return rc_context(_STYLE)


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    columns = min(count, columns)
    rows = -(-count // columns)
    width = WIDTH if count > 1 else 0.7 * WIDTH
    figure = Figure(figsize=(width, rows * height + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend_above(figure: "Figure", *all_axes: "Axes") -> None:
    """Put a legend above the figure, with one entry for each name."""
    entries = {
        name: handle
        for axes in all_axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=5)


def explain_empty(axes: "Axes", reason: str) -> None:
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", color=GREY)


def save(figure: "Figure", pdf: str, png: str) -> None:
    make_legible(figure)
    with store.replacing(pdf) as partial:
        figure.savefig(partial, format="pdf", metadata={"CreationDate": None})
    with store.replacing(png) as partial:
        figure.savefig(partial, format="png", dpi=170)
