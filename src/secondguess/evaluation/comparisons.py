"""This module computes a study's metrics, the paired tests and each model's ranking."""

from collections.abc import Callable, Iterable
from itertools import product

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import Estimate, holm, mean, tied_with_best
from secondguess.evaluation.pairs import LOWER_IS_BETTER, METRICS, ScoredPair

_METRICS = (
    "model dataset detector label metric value low high n n_wrong n_undefined tied_with_best "
    "n_questions"
)
_MEANS = ["detector", "value", "low", "high", "tied_with_best", "metric"]
_COMPARISONS = (
    "model dataset label metric detector baseline difference low high p_value p_raw family"
)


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


def _metric_rows(
    metadata: StudyMetadata, metric: str, pair: ScoredPair, label: str
) -> Iterable[dict[str, object]]:
    summaries = _summaries(metadata, metric, lambda name: pair.estimate(metric, name, label))
    for name, columns in summaries.items():
        subset, tied = pair.scored_by(name), columns.pop("tied_with_best")
        yield (
            {"model": pair.model, "dataset": pair.dataset, "detector": name, "label": label}
            | {"metric": metric, **columns}
            | {"n": len(subset.wrong), "n_wrong": int(subset.wrong[label].sum())}
            | {"n_undefined": int(subset.scores[name].isna().sum()), "tied_with_best": tied}
            | {"n_questions": subset.question_count}
        )


def metrics_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    return pd.DataFrame(
        row
        for metric, pair in product(METRICS, pairs)
        for label in pair.labels
        for row in _metric_rows(metadata, metric, pair, label)
    ).reindex(columns=_METRICS.split())


def _families(metadata: StudyMetadata) -> dict[str, list[tuple[str, str]]]:
    msp = metadata.named("msp")
    return {
        "coupling": [(d.name, d.base) for d in metadata.detectors if d.base],
        "line": [(d.name, d.trended) for d in metadata.detectors if d.trended],
        "msp": [
            (d.name, msp)
            for d in metadata.detectors
            if msp and msp not in (d.name, d.base, d.trended)
        ],
    }


def comparisons_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Run the paired tests, with Holm's correction by model, dataset, label, metric and family."""
    rows = []
    for metric, pair in product(METRICS, pairs):
        for label, (family, compared) in product(pair.labels, _families(metadata).items()):
            gaps = [
                pair.estimate(metric, detector, label)
                - pair.scored_by(detector).estimate(metric, baseline, label)
                for detector, baseline in compared
            ]
            key = (pair.model, pair.dataset, label, metric)
            adjusted = holm([gap.p_value for gap in gaps])
            for names, gap, p in zip(compared, gaps, adjusted, strict=True):
                rows.append((*key, *names, gap.value, *gap.interval, p, gap.p_value, family))
    return pd.DataFrame(rows, columns=_COMPARISONS.split())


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
    return pd.concat(frames or [pd.DataFrame(columns=["model", *_MEANS])])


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
    ).reindex(columns=["model", "task", *_MEANS])
