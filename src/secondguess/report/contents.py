"""The tables by name and the figures' captions, which the paper and the page share."""

from secondguess.report import tables
from secondguess.report.published import published
from secondguess.report.results import Results, label_rule
from secondguess.report.table import Table


def build_tables(results: Results, name: str) -> list[Table]:
    """`name` is one of `Outline.tables`."""
    return published(results) if name == "published" else [getattr(tables, name)(results)]


def figure_caption(results: Results, name: str) -> str:
    outline = results.outline
    model, dataset, label = outline.swept
    where = f"{results.place(model, dataset)}. {label_rule(outline.label(label))}."
    return {
        "auroc": "Each detector's AUROC with its 95% interval, by label. The line at 50 is chance.",
        "figure2": "Sensitivity (the AIC paper's Figure 2). Bands are 95% intervals of one point; "
        f"the claims table has the narrower paired ones. {where}",
        "figure3": "Correlation of AIC with one-dimensional uncertainties (the AIC paper's "
        "Figure 3), with 95% intervals.",
        "threshold": "The label-free threshold on the CDF and on the ROC curve of "
        f"{outline.title(outline.featured)}. {where}",
        "plane": "Uncertainty against AIC. Coupling raises the score of answers that lie low, "
        f"where the samples disagree. {where}",
    }[name]
