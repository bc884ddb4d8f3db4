"""Score stored generations."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from secondguess.config.specs import DetectorSpec, ScoringSpec, Stored
from secondguess.detectors.catalog import scorer_of
from secondguess.detectors.line import Line, fit_line
from secondguess.detectors.registry import Fit
from secondguess.detectors.repeats import are_among, fold_names
from secondguess.evaluation.folds import FOLDS, asked_text, folds_of
from secondguess.records import Floats, Generation, Ints, Signal
from secondguess.signals.registry import SIGNALS
from secondguess.storage import store
from secondguess.storage.shards import read_generations, read_signal, with_cells, with_claims
from secondguess.tasks.extraction import with_final_answers

Item = tuple[Generation, Mapping[str, Signal]]


def read_items(stored: Stored, samples: int, signals: Collection[str]) -> Iterator[Item]:
    """Yield each generation and its signals, with one shard in memory at a time."""
    done = 0
    for number, shard in enumerate(stored.shards):
        left = None if stored.limit is None else stored.limit - done
        generations = [*read_generations([shard], samples)][:left]
        done += len(generations)
        claimed = with_claims(generations, stored.claims[number]) if stored.claims else generations
        found = {
            name: read_signal(
                SIGNALS[name].record,
                stored.signals[name][number],
                claimed if SIGNALS[name].level == "claim" else generations,
            )
            for name in signals
        }
        if stored.questions:
            claimed = with_cells(claimed, stored.questions[number])
        for row, read in enumerate(claimed):
            generation = with_final_answers(read, stored.extraction)
            yield generation, {name: records[row] for name, records in found.items()}


def _features(fit: Fit, stored: Stored, samples: int) -> list[tuple[str, Any]]:
    """Return each question with its feature. An empty answer has none."""
    return [
        (asked_text(g.question, g.image), fit.feature(g, **signals) if g.greedy.text else None)
        for g, signals in read_items(stored, samples, fit.signals)
    ]


def _trained(fit: Fit, runs: Sequence[Stored], samples: int, spared: Collection[str] = ()) -> Any:
    def usable(found: list[tuple[str, Any]]) -> list[Any]:
        repeated = are_among((asked for asked, _ in found), spared)
        return [
            f for (_, f), skip in zip(found, repeated, strict=True) if f is not None and not skip
        ]

    return fit.train([usable(_features(fit, stored, samples)) for stored in runs])


def _folds(stored: Stored) -> Ints:
    tables = (store.read_table(shard, ["question", "context", "image"]) for shard in stored.shards)
    rows = (row for table in tables for row in table.to_pylist())
    asked = [(asked_text(r["question"], r.get("image", "")), r.get("context", "")) for r in rows]
    return folds_of(fold_names(asked[: stored.limit]))


def learn(spec: ScoringSpec, detector: DetectorSpec) -> tuple[dict[str, Any], Line | None]:
    """Return what a detector learns from all of a run's questions, for scoring new ones."""
    scorer, given, line = scorer_of(detector), {}, None
    if fit := scorer.method.fit:
        given["fitted"] = _trained(fit, [spec.stored], spec.samples)
        given["background"] = _trained(fit, detector.background, spec.samples)
    if scorer.detrended:
        _, lengths, _, [scores] = _raw_scores(spec.model_copy(update={"detectors": {"": detector}}))
        line = fit_line(lengths, scores)
    return given, line


def _fitted(spec: ScoringSpec) -> Callable[[DetectorSpec], list[dict[str, Any]]]:
    """Return a function that fits a detector for each fold, without that fold's questions."""

    @cache
    def cross_fit(fit: Fit) -> tuple[set[str], list[Any]]:
        found = _features(fit, spec.stored, spec.samples)
        questions, folds = [question for question, _ in found], _folds(spec.stored)
        usable = [(k, f) for k, (_, f) in zip(folds, found, strict=True) if f is not None]
        trained = [fit.train([[f for k, f in usable if k != fold]]) for fold in range(FOLDS)]
        return {*questions}, trained

    def fitted(detector: DetectorSpec) -> list[dict[str, Any]]:
        fit = scorer_of(detector).method.fit
        if fit is None:
            return [{}] * FOLDS
        scored, trained = cross_fit(fit)
        background = _trained(fit, detector.background, spec.samples, scored)
        return [{"fitted": one, "background": background} for one in trained]

    return fitted


def _detrended(scores: Floats, lengths: Floats, folds: Ints) -> Floats:
    residuals = np.empty_like(scores)
    for held in (folds == fold for fold in range(FOLDS)):
        line = fit_line(lengths[~held], scores[~held])
        residuals[held] = line.residual(lengths[held], scores[held])
    return residuals.round(10)  # what a line fits exactly must tie


def _with_inputs(spec: ScoringSpec) -> Iterator[tuple[Generation, int, list[dict[str, Any]]]]:
    """Yield each generation and its fold, with what each detector gets beside it."""
    stored, learnt = spec.stored, [*map(_fitted(spec), spec.detectors.values())]
    folds = _folds(stored)
    items = read_items(stored, spec.samples, stored.signals)
    for (generation, signals), fold in zip(items, folds, strict=True):
        yield generation, fold, [{**signals, **by_fold[fold]} for by_fold in learnt]


def claim_scores(found: Any, generation: Generation) -> list[float]:
    """Return a claim detector's output as one rounded score for each claim, or NaN for None."""
    return [*map(rounded, np.full(len(generation.claims), np.nan if found is None else found))]


def _score_claims(spec: ScoringSpec) -> pa.Table:
    calls = {name: scorer_of(d).method.prepare(d.options) for name, d in spec.detectors.items()}
    columns: dict[str, list[Any]] = {name: [] for name in ("id", *calls)}
    for generation, _, given in _with_inputs(spec):
        columns["id"] += [generation.id] * len(generation.claims)
        for (name, call), inputs in zip(calls.items(), given, strict=True):
            columns[name] += claim_scores(call(generation, inputs), generation)
    return pa.table(columns)


def _raw_scores(spec: ScoringSpec) -> tuple[list[str], Floats, Ints, Floats]:
    """Return the ids, lengths and folds, and the scores before LINE as (detectors, questions)."""
    bound = [scorer_of(detector).bind(detector.options) for detector in spec.detectors.values()]
    ids, lengths, folds, rows = [], [], [], []
    for generation, fold, given in _with_inputs(spec):
        ids.append(generation.id)
        lengths.append(len(generation.greedy.tokens))
        folds.append(fold)
        rows.append([score(generation, g) for score, g in zip(bound, given, strict=True)])
    return ids, np.array(lengths, dtype=np.float64), np.array(folds), np.array(rows).T


def score_stored(spec: ScoringSpec) -> pa.Table:
    """Return an id and a column for each detector, with a row for each answer or matched claim."""
    if spec.stored.claims:
        return _score_claims(spec)
    ids, lengths, folds, raw = _raw_scores(spec)
    columns: dict[str, Any] = {"id": ids}
    for (name, detector), scores in zip(spec.detectors.items(), raw, strict=True):
        if scorer_of(detector).detrended:
            scores = _detrended(scores, lengths, folds)
        columns[name] = [*map(rounded, scores.tolist())]
    return pa.table(columns)


def rounded(score: float) -> float:
    """Round to 12 digits, so that scores equal in exact arithmetic tie on every machine."""
    return float(f"{score:.12g}")
