"""The paper's numbers, with ours beside them where the study ran the same model."""

import pandas as pd

from secondguess.outline import Outline

_CELL = ["model", "dataset", "detector", "label", "threshold"]


def _in_papers_terms(outline: Outline, metrics: pd.DataFrame) -> pd.DataFrame:
    first = {outline.named(d.method): d.method for d in outline.ranked}
    ours = metrics.assign(
        model=metrics["model"].map(outline.models),
        dataset=metrics["dataset"].map(outline.datasets),
        detector=metrics["detector"].map(first),
        label=metrics["label"].map({label.name: label.method for label in outline.labels}),
    )
    typed = ours.astype({**dict.fromkeys(_CELL[:4], str), "threshold": float})
    return typed.drop_duplicates(_CELL)[[*_CELL, "value", "low", "high"]]


def published_frame(
    outline: Outline,
    table3: pd.DataFrame,
    table4: pd.DataFrame,
    metrics: pd.DataFrame,
    sweep_metrics: pd.DataFrame,
) -> pd.DataFrame:
    """Every published cell as a fraction. `value` and what follows are empty unless we ran it."""
    cuts = {label.name: label.threshold for label in outline.labels}
    main = metrics.assign(threshold=metrics["label"].map(cuts)).query("metric == 'auroc'")
    swept = sweep_metrics[sweep_metrics["axis"] == "threshold"].rename(
        columns={"setting": "threshold"}
    )
    both = pd.concat(
        theirs.assign(table=number).merge(_in_papers_terms(outline, ours), how="left", on=_CELL)
        for number, theirs, ours in ((3, table3, main), (4, table4, swept))
    )
    both = both.astype(dict.fromkeys(["value", "low", "high"], float))
    both["published"] = both["auroc_percent"] / 100
    both["difference"] = both["value"] - both["published"]
    inside = both["published"].between(both["low"], both["high"])
    both["in_interval"] = inside.astype("boolean").where(both["value"].notna())
    ours_columns = ["value", "low", "high", "difference", "in_interval"]
    return both[["table", *_CELL, "published", "doubt", *ours_columns]]
