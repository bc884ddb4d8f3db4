"""This module computes a study's metrics, the paired tests and each model's ranking."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import pandas as pd

from secondguess.config.metadata import DetectorMetadata, StudyMetadata
from secondguess.evaluation.bootstrap import Estimate, holm, mean, tied_with_best
from secondguess.evaluation.pairs import LOWER_IS_BETTER, METRICS, ScoredPair

METRIC_COLUMNS = [
    *("model", "dataset", "detector", "label", "metric", "value", "low", "high"),
    *("n", "n_wrong", "n_undefined", "tied_with_best", "n_questions"),
]
MEAN_COLUMNS = ["detector", "value", "low", "high", "tied_with_best", "metric"]
COMPARISON_COLUMNS = [
    *("model", "dataset", "label", "metric", "detector", "baseline"),
    *("difference", "low", "high", "p_value", "p_raw", "family"),
]


def _summaries(
    metadata: StudyMetadata, metric: str, estimate_of: Callable[[str], Estimate]
) -> dict[str, dict[str, float]]:
    """Return each detector's value, its interval, and whether it is tied with the best."""
    estimates = {detector.name: estimate_of(detector.name) for detector in metadata.detectors}
    ranked = {d.name: estimates[d.name] for d in metadata.ranked}
    oriented = [-e if metric in LOWER_IS_BETTER else e for e in ranked.values()]
    tied = dict(zip(ranked, tied_with_best(oriented), strict=True))
    return {
        name: estimate.columns() | {"tied_with_best": tied.get(name, False)}
        for name, estimate in estimates.items()
    }


def counts(pair: ScoredPair, detector: str, label: str) -> dict[str, object]:
    return {
        "n": len(pair.wrong),
        "n_wrong": int(pair.wrong[label].sum()),
        "n_undefined": int(pair.scores[detector].isna().sum()),
        "n_questions": pair.question_count,
    }


def _metric_rows(
    metadata: StudyMetadata, metric: str, pair: ScoredPair, label: str
) -> Iterable[dict[str, object]]:
    summaries = _summaries(metadata, metric, lambda name: pair.estimate(metric, name, label))
    for name, columns in summaries.items():
        yield (
            {"model": pair.model, "dataset": pair.dataset, "detector": name, "label": label}
            | {"metric": metric, **columns}
            | counts(pair.scored_by(name), name, label)
        )


def metrics_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    return pd.DataFrame(
        row
        for metric, pair in product(METRICS, pairs)
        for label in pair.labels
        for row in _metric_rows(metadata, metric, pair, label)
    ).reindex(columns=METRIC_COLUMNS)


def families(
    metadata: StudyMetadata, detectors: Sequence[DetectorMetadata]
) -> list[tuple[str, list[tuple[str, str]]]]:
    """Return the pairs of a detector and its baseline that are corrected together, each once."""
    msp = metadata.named("msp")
    # Where a grid's chosen variant is not among the detectors, all of its variants stand for it.
    absent = {g.chosen.name: g.variants for g in metadata.grids if g.chosen not in detectors}
    named = [one for name in metadata.baselines for one in absent.get(name, [name])]
    rivals = ({msp: "msp"} if msp else {}) | {name: "baseline" for name in named if name != msp}
    return [
        ("coupling", [(d.name, d.base) for d in detectors if d.base]),
        ("line", [(d.name, d.trended) for d in detectors if d.trended]),
        *(
            (
                family,
                [(d.name, rival) for d in detectors if rival not in (d.name, d.base, d.trended)],
            )
            for rival, family in rivals.items()
        ),
    ]


def comparisons_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Run the paired tests, with Holm's correction by model, dataset, label, metric and family."""
    rows = []
    for metric, pair in product(METRICS, pairs):
        for label, (family, compared) in product(
            pair.labels, families(metadata, metadata.detectors)
        ):
            gaps = [
                pair.estimate(metric, detector, label)
                - pair.scored_by(detector).estimate(metric, baseline, label)
                for detector, baseline in compared
            ]
            key = (pair.model, pair.dataset, label, metric)
            adjusted = holm([gap.p_value for gap in gaps])
            for names, gap, p in zip(compared, gaps, adjusted, strict=True):
                rows.append((*key, *names, gap.value, *gap.interval, p, gap.p_value, family))
    return pd.DataFrame(rows, columns=COMPARISON_COLUMNS)


def _means(
    metadata: StudyMetadata, metric: str, groups: list[list[tuple[ScoredPair, str]]]
) -> list[dict[str, object]]:
    """Average each detector within each group of pairs and labels, and then over the groups."""

    def overall(name: str) -> Estimate:
        return mean(mean(c.estimate(metric, name, label) for c, label in group) for group in groups)

    summaries = _summaries(metadata, metric, overall)
    return [{"detector": name, **columns, "metric": metric} for name, columns in summaries.items()]


def ranking_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Return each detector's mean over a model's datasets and labels, best first."""
    ranked, frames = [detector.name for detector in metadata.ranked], []
    for model in metadata.models:
        subset = [(pair, label) for pair in pairs if pair.model == model for label in pair.labels]
        frame = pd.DataFrame(
            {"model": model} | row for row in _means(metadata, metadata.metric, [subset])
        )
        frame = frame[frame["detector"].isin(ranked)]
        frames.append(frame.sort_values("value", ascending=False, kind="stable"))
    ranking = pd.concat(frames or [pd.DataFrame(columns=["model", *MEAN_COLUMNS])])
    grids = {name: grid.name for grid in metadata.grids for name in grid.variants}
    return ranking.assign(variant_of=ranking["detector"].map(grids)) if grids else ranking


def task_metrics_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Average each task's datasets under their first labels. The task `mean` averages those."""
    groups: dict[tuple[str, str], list[tuple[ScoredPair, str]]] = {}
    for pair in pairs:
        task = metadata.tasks[pair.dataset]
        groups.setdefault((pair.model, task), []).append((pair, pair.labels[0]))
    wanted = {key: [group] for key, group in groups.items()} | {("", "mean"): [*groups.values()]}
    return pd.DataFrame(
        {"model": model, "task": task} | row
        for metric in METRICS
        for (model, task), subset in wanted.items()
        for row in (_means(metadata, metric, subset) if subset else [])
    ).reindex(columns=["model", "task", *MEAN_COLUMNS])
