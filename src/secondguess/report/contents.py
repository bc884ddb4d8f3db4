"""The tables by name and the figures' captions, which the paper and the page share."""

from secondguess.report import by_task, claim_tables, tables, trust
from secondguess.report.published import published
from secondguess.report.results import Results, label_rule, label_title
from secondguess.report.table import Table

_BUILDERS = {
    builder.__name__: builder
    for builder in (
        *(tables.table3, tables.prr, tables.ranking, tables.gains, tables.table4),
        *(tables.thresholds, tables.unlabelled, tables.claims, published),
        *(by_task.tutorial, by_task.tutorial_published, by_task.other_metrics),
        *(claim_tables.claim_metrics, claim_tables.transfer, claim_tables.transfer_published),
        *(trust.labellers, trust.lengths, trust.calibration, trust.selective),
    )
}


def build_tables(results: Results, name: str) -> list[Table]:
    """`name` is one of `Outline.tables`."""
    return _BUILDERS[name](results)


def figure_caption(results: Results, name: str) -> str:
    outline = results.outline
    model, dataset, label = outline.swept
    if not label:
        return (
            f"The label-free threshold on the CDF of {outline.title(outline.featured)}. "
            f"{results.place(model, dataset)}."
        )
    where = f"{results.place(model, dataset)}. {label_rule(outline.label(label))}."
    return {
        "auroc": "Each detector's AUROC with its 95% interval, by label. The line at 50 is chance.",
        "prr": "Each detector's PRR with its 95% interval, by label. The line at 0 is chance.",
        "cost": "AUROC against cost, as means over the datasets and labels. A pass is a decoded "
        "token, a further reading by the model, or a helper model's input. Labels are not counted.",
        "risk": "Risk against coverage for each model's best detector and MSP, with 95% intervals.",
        "reliability": "Reliability of the best detector's confidence under each normaliser, "
        f"fitted on other questions. {results.place(model, dataset)}, "
        f"{label_title(outline.labels_of(dataset)[0].name)} labels. A dot's area is its share of "
        "the answers.",
        "figure2": "Sensitivity (the AIC paper's Figure 2). Bands are 95% intervals of one point; "
        f"the claims table has the narrower paired ones. {where}",
        "figure3": "Correlation of AIC with one-dimensional uncertainties (the AIC paper's "
        "Figure 3), with 95% intervals.",
        "threshold": "The label-free threshold on the CDF and on the ROC curve of "
        f"{outline.title(outline.featured)}. {where}",
        "plane": "Uncertainty against AIC. Coupling raises the score of answers that lie low, "
        f"where the samples disagree. {where}",
    }[name]
