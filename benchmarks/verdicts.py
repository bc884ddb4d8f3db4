"""How often the verdict is wrong, on simulated studies whose truth is known.

It writes benchmarks/verdicts.csv, in about 35 minutes on one core. The answers' statuses and
groups, the recommendation, the threshold and the training are the product's own code.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from secondguess.config.metadata import DetectorMetadata, LabelMetadata, StudyMetadata
from secondguess.config.specs import DetectorSpec
from secondguess.detectors.supervised.fitting import Estimator
from secondguess.detectors.supervised.training_set import TrainingSet
from secondguess.detectors.trained import Example
from secondguess.evaluation import auroc, bootstrap
from secondguess.evaluation.abstention import deployed
from secondguess.evaluation.folds import groups_of
from secondguess.evaluation.pairs import ScoredPair, line_up
from secondguess.evaluation.recommendation import recommend
from secondguess.records import Bools, Floats
from secondguess.storage import store
from secondguess.text.refusals import status_of

TARGET = 0.2
RESAMPLES = 400  # a fifth of a study's, which saves time and only adds noise
Trial = Callable[[np.random.Generator], bool]


@dataclass(frozen=True)
class Data:
    questions: int = 300
    repeats: int = 1  # each with the same scores and label
    empty: float = 0  # the share of answers that are empty, and so wrong and without a score


DATA = {"plain": Data(), "repeated": Data(60, repeats=10), "empty": Data(empty=0.1)}


def study(
    random: np.random.Generator,
    wrong: Bools,
    scores: Floats,  # (detectors, questions)
    data: Data = DATA["plain"],
    trained: bool = False,
) -> tuple[StudyMetadata, ScoredPair]:
    names = [f"d{number}" for number in range(len(scores))]
    metadata = StudyMetadata(
        name="simulated",
        seed=int(random.integers(2**31)),
        models={"m": "m"},
        datasets={"d": None},
        tasks={"d": "qa"},
        places=[("m", "d")],
        metric="auroc",
        errors=[TARGET, 0.5],
        confidence=0.95,
        left_out={},
        detectors=[DetectorMetadata(name=n, title=n, method=n, trained=trained) for n in names],
        labels=[LabelMetadata(name="given", method="given", threshold=0.5, datasets=["d"])],
        swept=("m", "d", "given"),
    )
    asked = np.repeat(np.arange(len(wrong)), data.repeats)
    empty, ids = random.random(len(asked)) < data.empty, [*map(str, range(len(asked)))]
    place = pd.DataFrame({"model": "m", "dataset": "d", "id": ids})
    labels = place.assign(
        label="given",
        wrong=wrong[asked] | empty,
        quality=1.0 - (wrong[asked] | empty),
        status=[status_of("" if is_empty else "Lima", ["Lima"]) for is_empty in empty],
        group=groups_of(ids, ((f"Question {number}?", "") for number in asked)),
    )
    long = place.take(np.tile(place.index, len(names))).assign(
        detector=pd.Index(names).repeat(len(ids)),
        score=np.where(empty, np.nan, scores[:, asked]).ravel(),
    )
    return metadata, next(line_up(metadata, long, labels))


def recommends_noise(random: np.random.Generator, detectors: int, data: Data) -> bool:
    wrong = random.random(data.questions) < 0.4
    metadata, pair = study(random, wrong, random.normal(size=(detectors, data.questions)), data)
    costs = {d.name: random.random() for d in metadata.detectors}
    return recommend(metadata, [pair], costs).detector is not None


def guarantee(
    random: np.random.Generator, detectors: int, data: Data, easy_error: float
) -> tuple[bool, bool]:
    """Return whether the deployed threshold has a guarantee, and whether that is false.

    Every detector tells the hard 30% of the questions, which are all wrong, from the easy ones.
    """
    hard = random.random(data.questions) < 0.3
    wrong = hard | (random.random(data.questions) < easy_error)
    scores = 4 * hard + random.normal(size=(detectors, data.questions))
    metadata, pair = study(random, wrong, scores, data)
    found = recommend(metadata, [pair], dict.fromkeys(pair.scores, 1))
    threshold = deployed(metadata, pair, str(found.detector or found.best), "given")
    if threshold.rule != "error":
        return False, False
    kept_hard, kept_easy = 0.3 * norm.cdf(threshold.value - 4), 0.7 * norm.cdf(threshold.value)
    return True, (kept_hard + easy_error * kept_easy) / (kept_hard + kept_easy) > threshold.target


def breaks_guarantee(random: np.random.Generator, detectors: int, data: Data) -> bool:
    """This is the worst case: no threshold is better than 20.5% wrong, and many come near."""
    return guarantee(random, detectors, data, easy_error=TARGET + 0.005)[1]


def gives_guarantee(random: np.random.Generator, detectors: int) -> bool:
    return guarantee(random, detectors, Data(1000), easy_error=0.08) == (True, False)


def finds_lead(random: np.random.Generator, detectors: int, cost: float) -> bool:
    """One detector has an AUROC of 80, and the others 75. Their errors correlate at 0.8."""
    wrong, shifts = random.random(1000) < 0.4, 2**0.5 * norm.ppf([0.8] + [0.75] * (detectors - 1))
    errors = 0.8**0.5 * random.normal(size=1000) + 0.2**0.5 * random.normal(size=(detectors, 1000))
    metadata, pair = study(random, wrong, np.outer(shifts, wrong) + errors)
    costs = dict.fromkeys(pair.scores, 1.0) | {"d0": cost}
    return recommend(metadata, [pair], costs).detector == "d0"


def interval_covers(random: np.random.Generator, method: str, width: int, shift: float) -> bool:
    """The truth is the AUROC, on new questions, of the detector trained on all 200."""

    def draw(count: int) -> tuple[list[Example], Bools]:
        wrong = random.random(count) < 0.4
        states = random.normal(size=(count, width)) + np.outer(wrong, np.full(width, shift))
        # A network reads a sequence of states, which here has one.
        shaped = states[:, None] if method == "saplma" else states
        return [*map(Example, shaped.astype(np.float32))], wrong

    (examples, wrong), estimator = draw(200), Estimator(DetectorSpec(method=method, options={}))
    training = TrainingSet(examples, wrong, 1.0 - wrong, np.arange(200))
    scores, truth = estimator.cross_fit(training, examples, training.questions), 0.5
    if shift:
        new, new_wrong = draw(4000)
        truth = auroc(new_wrong, estimator.predict(estimator.fit(training), new))
    pair = study(random, wrong, scores[None], trained=True)[1]
    low, high = pair.estimate("auroc", "d0", "given").interval
    return low <= truth <= high


def scenarios(counts: Sequence[int] = (1, 13, 60)) -> Iterator[tuple[str, str, int, Trial]]:
    """Yield what is measured, the case, the number of detectors, and a trial."""
    for trial, (case, data), count in product(
        (recommends_noise, breaks_guarantee), DATA.items(), counts
    ):
        yield trial.__name__, case, count, partial(trial, detectors=count, data=data)
    for count in counts:
        yield "gives_guarantee", "plain", count, partial(gives_guarantee, detectors=count)
    for (case, cost), count in product({"equal cost": 1, "dearer": 10}.items(), counts[1:]):
        yield "finds_lead", case, count, partial(finds_lead, detectors=count, cost=cost)
    for case, shift in {"noise": 0, "signal": 0.15}.items():
        for method in ("probe", "saplma"):
            trial = partial(interval_covers, method=method, width=64, shift=shift)
            yield "interval_covers", f"{method} on {case}", 1, trial


def rate(trial: Trial, trials: int) -> float:
    return float(np.mean([trial(np.random.default_rng(seed)) for seed in range(trials)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="fewer for power and coverage")
    options, rows = parser.parse_args(), []
    bootstrap.RESAMPLES = RESAMPLES
    fewer = {"gives_guarantee": 8, "finds_lead": 8, "interval_covers": 2}
    for measure, case, count, trial in scenarios():
        trials = options.trials // fewer.get(measure, 1)
        rows.append((measure, case, count, trials, rate(trial, trials)))
        print(*rows[-1], flush=True)
    frame = pd.DataFrame(rows, columns=["measure", "case", "detectors", "trials", "rate"])
    store.write_frame(Path(__file__).with_suffix(".csv"), frame)


if __name__ == "__main__":
    main()
