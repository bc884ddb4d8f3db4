"""This module sets our numbers beside the paper's, where the study ran the same model."""

import pandas as pd

from secondguess.config.metadata import StudyMetadata

_CELL = ["model", "dataset", "detector", "label", "threshold"]


def _in_papers_terms(metadata: StudyMetadata, metrics: pd.DataFrame) -> pd.DataFrame:
    first = {metadata.named(d.method): d.method for d in metadata.ranked}
    ours = metrics.assign(
        model=metrics["model"].map(metadata.models),
        dataset=metrics["dataset"].map(metadata.datasets),
        detector=metrics["detector"].map(first),
        label=metrics["label"].map({label.name: label.method for label in metadata.labels}),
    )
    typed = ours.astype({**dict.fromkeys(_CELL[:4], str), "threshold": float})
    return typed.drop_duplicates(_CELL)[[*_CELL, "value", "low", "high"]]


def published_frame(
    metadata: StudyMetadata,
    table3: pd.DataFrame,
    table4: pd.DataFrame,
    metrics: pd.DataFrame,
    sweep_metrics: pd.DataFrame,
) -> pd.DataFrame:
    """Return every published value as a fraction, and ours in `value` if the study has one."""
    cuts = {label.name: label.threshold for label in metadata.labels}
    main = metrics.assign(threshold=metrics["label"].map(cuts)).query("metric == 'auroc'")
    swept = sweep_metrics[sweep_metrics["axis"] == "threshold"].rename(
        columns={"setting": "threshold"}
    )
    both = pd.concat(
        theirs.assign(table=number).merge(_in_papers_terms(metadata, ours), how="left", on=_CELL)
        for number, theirs, ours in ((3, table3, main), (4, table4, swept))
    )
    both = both.astype(dict.fromkeys(["value", "low", "high"], float))
    both["published"] = both["auroc_percent"] / 100
    both["difference"] = both["value"] - both["published"]
    inside = both["published"].between(both["low"], both["high"])
    both["in_interval"] = inside.astype("boolean").where(both["value"].notna())
    ours_columns = ["value", "low", "high", "difference", "in_interval"]
    return both[["table", *_CELL, "published", "doubt", *ours_columns]]
