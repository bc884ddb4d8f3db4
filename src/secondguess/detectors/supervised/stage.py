"""Train a study's detectors on one model's answers to one dataset, and test them on others."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from secondguess.claims.reading import labelled_claims
from secondguess.config.specs import Labelled, TrainingSpec
from secondguess.detectors.catalog import WEIGHTS, file_of
from secondguess.detectors.repeats import are_among, fold_names
from secondguess.detectors.stage import Item, read_items
from secondguess.detectors.supervised.fitting import Estimator, is_usable, load
from secondguess.detectors.supervised.training_set import TrainingSet
from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.evaluation.folds import asked_text, numbered
from secondguess.records import Floats, Ints
from secondguess.storage import store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rows:
    """A labelled dataset has a row for each answer, or for each matched claim."""

    items: list[Item]
    ids: list[str]
    texts: list[str]  # of the questions
    contexts: list[str]
    quality: Floats  # NaN without a label
    threshold: float

    @cached_property
    def questions(self) -> Ints:
        return numbered(fold_names([*zip(self.texts, self.contexts, strict=True)]))

    def examples(self, estimator: Estimator) -> list[Example | None]:
        return [example for item in self.items for example in estimator.examples(*item)]

    def training_set(self, examples: list[Example | None]) -> TrainingSet:
        known = np.array([*map(is_usable, examples)], dtype=bool) & np.isfinite(self.quality)
        kept = [e for e, keep in zip(examples, known, strict=True) if e and keep]
        quality = self.quality[known]
        return TrainingSet(kept, quality < self.threshold, quality, self.questions[known])


def read_rows(source: Labelled) -> Rows:
    items = [*read_items(source.stored, source.samples, source.stored.signals)]
    qualities: Mapping[str, list[float]] = {}
    if source.stored.claims:
        qualities = {
            id_: [np.nan if c.wrong is None else 1 - c.wrong for c in claims.matched]
            for id_, claims in labelled_claims(source.stored, source.judged)
        }
    elif source.quality:
        labels = store.read_table(source.quality).to_pylist()
        qualities = {row["id"]: [row["quality"]] for row in labels}
    rows = [(g, quality) for g, _ in items for quality in qualities.get(g.id, [np.nan])]
    ids, texts = [g.id for g, _ in rows], [asked_text(g.question, g.image) for g, _ in rows]
    contexts, quality = [g.context for g, _ in rows], np.array([q for _, q in rows], np.float64)
    return Rows(items, ids, texts, contexts, quality, source.threshold)


def _transfer(
    test: Labelled, seen: set[str], fits: Mapping[str, tuple[Estimator, Weights]]
) -> list[dict[str, object]]:
    """Score another dataset, without the questions that the training set has too."""
    rows = read_rows(test)
    is_seen = are_among(rows.texts, seen)
    scores = {
        name: estimator.predict(w, rows.examples(estimator))
        for name, (estimator, w) in fits.items()
    }
    return [
        {"dataset": test.dataset, "id": id_, "detector": name, "score": found[row]}
        for name, found in scores.items()
        for row, id_ in enumerate(rows.ids)
        if not is_seen[row]
    ]


def train(spec: TrainingSpec, revision: str, folder: Path) -> tuple[pa.Table, pa.Table]:
    """Save the detectors in `folder`. Return their cross-fitted and their transfer scores."""
    source, rows, device = spec.source, read_rows(spec.source), spec.model.device
    model = " + ".join(Path(p.source).name if p.fingerprint else p.source for p in spec.model.parts)
    columns: dict[str, object] = {"id": rows.ids}
    fits = {}
    folder.mkdir(parents=True, exist_ok=True)
    for name, detector in spec.detectors.items():
        started = time.perf_counter()
        if path := detector.options.get(WEIGHTS):
            estimator, weights = load(Path(path).expanduser(), detector, model, revision, device)
            columns[name] = estimator.predict(weights, rows.examples(estimator))
            continue
        estimator = Estimator(detector, spec.seed, device)
        training = rows.training_set(examples := rows.examples(estimator))
        try:
            columns[name] = estimator.cross_fit(training, examples, rows.questions)
        except UserError as error:
            raise UserError(
                f"{name} on {source.dataset}, by {source.label} labels: {error}"
            ) from None
        fits[name] = estimator, estimator.fit(training)
        origin = {"dataset": source.dataset, "label": source.label, "revision": revision}
        estimator.save(folder / file_of(name), fits[name][1], model=model, **origin)
        log.info("Trained %s on %s in %.0f s.", name, source.dataset, time.perf_counter() - started)
    tested = [row for test in spec.tests for row in _transfer(test, {*rows.texts}, fits)]
    return pa.table(columns), pa.Table.from_pylist(tested)
