"""Metrics of claims, and of trained detectors on other datasets. Resampling is by answer."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from secondguess.evaluation.bootstrap import Bootstrap, Estimate, mean
from secondguess.outline import DetectorOutline, Outline, TransferOutline

DOUBTED = 0.25  # the share of claims that is marked, where no labels say how many are wrong
_MEASURED = (
    "detector metric value low high base_rate n n_wrong n_answers msp gain gain_low gain_high"
)


def _measured(
    rows: pd.DataFrame, detectors: Sequence[DetectorOutline], metrics: Sequence[str], seed: int
) -> Iterator[dict[str, object]]:
    """`rows` are of one dataset, and labelled. Each detector meets `msp` on its own rows."""
    msp = next((d.name for d in detectors if d.method == "msp" and not d.limit), None)

    @cache
    def within(limit: int | None) -> tuple[pd.DataFrame, Bootstrap]:
        own = rows[rows["position"] < (limit or np.inf)]
        ids, members = np.unique(own["id"].to_numpy(str), return_inverse=True)
        return own, Bootstrap(len(ids), seed, rows["dataset"].iloc[0], members)

    @cache
    def estimate(name: str, metric: str, limit: int | None) -> Estimate:
        own, bootstrap = within(limit)
        score = own[f"score_{name}"].to_numpy(float)
        if metric == "prr":
            quality = own["quality"].to_numpy()
            best = bootstrap.rejection(quality, -quality).gain
            return bootstrap.rejection(quality, score).gain.share_of(best)
        measure = bootstrap.auroc if metric == "auroc" else bootstrap.pr_auc
        return measure(own["wrong"].to_numpy(bool), score)

    for metric in metrics:
        for d in detectors:
            if not (rows["position"] < (d.limit or np.inf)).any():
                continue
            own, ours = within(d.limit)[0], estimate(d.name, metric, d.limit)
            theirs = estimate(msp, metric, d.limit) if msp else mean([])
            gain = ours - theirs
            low, high = gain.interval if gain.testable else (np.nan, np.nan)
            yield (
                {"detector": d.name, "metric": metric, **ours.columns()}
                | {"base_rate": own["wrong"].mean(), "n": len(own), "n_wrong": own["wrong"].sum()}
                | {"n_answers": own["id"].nunique(), "msp": theirs.value, "gain": gain.value}
                | {"gain_low": low, "gain_high": high}
            )


def _of(frame: pd.DataFrame, model: str, dataset: str) -> pd.DataFrame:
    return frame[(frame["model"] == model) & (frame["dataset"] == dataset)]


def _usable(claims: pd.DataFrame) -> pd.DataFrame:
    return claims[(claims["tokens"] > 0) & claims["wrong"].notna()]


def claim_metrics_frame(outline: Outline, claims: pd.DataFrame) -> pd.DataFrame:
    rows = (
        {"model": place.model, "dataset": place.dataset} | row
        for place in outline.claim_places
        for own in [_usable(_of(claims, place.model, place.dataset))]
        for row in _measured(own, outline.claim_detectors, ("pr_auc", "auroc"), outline.seed)
    )
    return pd.DataFrame(rows, columns=["model", "dataset", *_MEASURED.split()])


def claim_thresholds_frame(
    outline: Outline, claims: pd.DataFrame, metrics: pd.DataFrame
) -> pd.DataFrame:
    """Each marks as many claims as are wrong. A place's best detector comes first."""
    rows = []
    for place in outline.claim_places:
        own = _of(claims, place.model, place.dataset)
        share = _usable(own)["wrong"].mean() if len(_usable(own)) else DOUBTED
        measured = _of(metrics, place.model, place.dataset).query("metric == 'pr_auc'")
        merit = measured.set_index("detector")["value"].dropna()
        for d in sorted(
            outline.claim_detectors, key=lambda d: (bool(d.limit), -merit.get(d.name, 0))
        ):
            cut = own[f"score_{d.name}"].astype(float).quantile(1 - share)
            rows.append((place.model, place.dataset, d.name, cut, share))
    return pd.DataFrame(rows, columns=["model", "dataset", "detector", "threshold", "share"])


def _answers(
    outline: Outline, files: dict[str, pd.DataFrame], model: str, dataset: str
) -> pd.DataFrame:
    """In the shape of claims.parquet, under the dataset's first label."""
    scores, labels = (_of(files[name], model, dataset) for name in ("scores", "labels"))
    wide = scores.pivot(index="id", columns="detector", values="score").add_prefix("score_")
    wide = wide.assign(
        position=scores["id"].drop_duplicates().pipe(pd.Index).get_indexer(wide.index)
    )
    return labels[labels["label"] == outline.labels_of(dataset)[0].name].join(wide, on="id")


def _tested(
    outline: Outline, files: dict[str, pd.DataFrame], one: TransferOutline, dataset: str
) -> pd.DataFrame:
    """In the training set itself, the scores are the cross-fitted ones."""
    keys = ["id", "claim"] if one.of_claims else ["id"]
    if one.of_claims:
        rows = _usable(_of(files["claims"], one.model, dataset))
    else:
        rows = _answers(outline, files, one.model, dataset)
    if dataset == one.train:
        return rows
    moved = _of(files["transfer"], one.model, dataset)
    moved = moved[(moved["train"] == one.train) & (moved["claim"].notna() == one.of_claims)]
    wide = moved.pivot(index=keys, columns="detector", values="score").add_prefix("score_")
    return rows.drop(columns=wide.columns).merge(wide.reset_index(), on=keys)


def transfer_metrics_frame(outline: Outline, files: dict[str, pd.DataFrame]) -> pd.DataFrame:
    rows = []
    for one in outline.transfers:
        metrics = ["pr_auc"] if one.of_claims else ["auroc", "prr"]
        for dataset in (one.train, *one.tests):
            own, level = _tested(outline, files, one, dataset), one.level
            place = {"level": level, "model": one.model, "train": one.train, "dataset": dataset}
            found = _measured(own, outline.transferred(one), metrics, outline.seed)
            rows += [place | row for row in found]
    frame = pd.DataFrame(rows, columns=["level", "model", "train", "dataset", *_MEASURED.split()])
    return frame.drop_duplicates(["level", "model", "train", "dataset", "detector", "metric"])
