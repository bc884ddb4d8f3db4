"""The study's AUROCs, which differences between them hold, and each model's ranking."""

import pandas as pd

from secondguess.evaluation.bootstrap import holm, mean, tied_with_best
from secondguess.evaluation.cells import Aurocs, Cell
from secondguess.outline import Outline

_COMPARISONS = (
    "model dataset label metric detector baseline difference low high p_value p_raw family"
)


def metrics_frame(found: list[Cell], aurocs: Aurocs) -> pd.DataFrame:
    by_key = {(cell.model, cell.dataset): cell for cell in found}
    rows = []
    for (model, dataset, label), estimates in aurocs.items():
        cell = by_key[model, dataset]
        tied = tied_with_best(list(estimates.values()))
        for (detector, estimate), is_tied in zip(estimates.items(), tied, strict=True):
            rows.append(
                {"model": model, "dataset": dataset, "detector": detector, "label": label}
                | {"metric": "auroc", **estimate.columns()}
                | {"n": len(cell.wrong), "n_wrong": int(cell.wrong[label].sum())}
                | {"n_undefined": int(cell.scores[detector].isna().sum())}
                | {"tied_with_best": is_tied}
            )
    return pd.DataFrame(rows)


def comparisons_frame(outline: Outline, aurocs: Aurocs) -> pd.DataFrame:
    """`p_value` has Holm's correction within a model, dataset, label, metric and family."""
    msp = outline.named("msp")
    coupling = [(d.name, d.base) for d in outline.detectors if d.base]
    against_msp = [(d.name, msp) for d in outline.detectors if msp and msp not in (d.name, d.base)]
    rows = []
    for place, estimates in aurocs.items():
        for family, pairs in (("coupling", coupling), ("msp", against_msp)):
            gaps = [estimates[detector] - estimates[baseline] for detector, baseline in pairs]
            adjusted = holm([gap.p_value for gap in gaps])
            for pair, gap, p in zip(pairs, gaps, adjusted, strict=True):
                rows.append(
                    (*place, "auroc", *pair, gap.value, *gap.interval, p, gap.p_value, family)
                )
    return pd.DataFrame(rows, columns=_COMPARISONS.split())


def ranking_frame(outline: Outline, aurocs: Aurocs) -> pd.DataFrame:
    """Each detector's mean AUROC over a model's datasets and labels, best first."""
    rows = []
    names = [detector.name for detector in outline.detectors]
    for model in outline.models:
        own = [estimates for place, estimates in aurocs.items() if place[0] == model]
        means = [mean(estimates[name] for estimates in own) for name in names]
        ranked = sorted(
            zip(names, means, tied_with_best(means), strict=True), key=lambda r: -r[1].value
        )
        for name, estimate, tied in ranked:
            rows.append(
                {"model": model, "detector": name, **estimate.columns(), "tied_with_best": tied}
            )
    return pd.DataFrame(rows)
