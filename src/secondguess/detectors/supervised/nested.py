"""Score each fold by fits that leave out a second fold too, on which a variant is then tested."""

import numpy as np
import pyarrow as pa

from secondguess.config.specs import TrainingSpec
from secondguess.detectors.supervised.fitting import FEWEST, Estimator
from secondguess.detectors.supervised.stage import Rows, read_rows
from secondguess.evaluation.folds import FOLDS, nested_scores
from secondguess.records import Floats


def _nested(estimator: Estimator, rows: Rows) -> Floats:
    training = rows.training_set(examples := rows.examples(estimator))

    def score(left_out: tuple[int, int]) -> Floats:
        kept = training.take(~np.isin(training.questions % FOLDS, left_out))
        held = np.flatnonzero(np.isin(rows.questions % FOLDS, left_out)).tolist()
        if min(len({*kept.questions[kept.wrong == kind]}) for kind in (False, True)) < FEWEST:
            return np.full(len(held), np.nan)  # These questions then favour no variant.
        return estimator.predict(estimator.fit(kept), [examples[index] for index in held])

    return nested_scores(rows.questions % FOLDS, score)


def train_nested(spec: TrainingSpec) -> pa.Table:
    """Return `id`, `fold`, and for each detector and fold that was left out `NAME@FOLD`."""
    rows = read_rows(spec.source)
    columns: dict[str, object] = {"id": rows.ids, "fold": rows.questions % FOLDS}
    for name, detector in spec.detectors.items():
        found = _nested(Estimator(detector, spec.seed, spec.model.device), rows)
        columns |= {f"{name}@{fold}": scores for fold, scores in enumerate(found)}
    return pa.table(columns)
