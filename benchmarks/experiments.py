"""How often the intervals over seeds, and those of a chosen variant, hold the truth.

It writes benchmarks/experiments.csv, in about four minutes on one core. Scores are simulated, so
that the true AUROC is known. The intervals are the product's own code, or the rivals named here.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from secondguess.config.metadata import DetectorMetadata, GridMetadata
from secondguess.evaluation.bootstrap import Bootstrap, Estimate
from secondguess.evaluation.folds import FOLDS, nested_scores
from secondguess.evaluation.grids import ChosenVariant
from secondguess.evaluation.pairs import ScoredPair
from secondguess.evaluation.seeds import over_seeds
from secondguess.records import Bools, Floats
from secondguess.storage import store

QUESTIONS = 200
_LARGE = 50_000  # A study of this size has 200 resamples, which saves time and only adds noise.
# By what the seed changes: its share of each score's noise, and the spread of the detector's skill.
SEED_CASES = {"samples": (0.3, 0), "samples and skill": (0.3, 0.15), "skill": (0.02, 0.3)}
# By grid: each variant's skill, and the share of the noise that the variants have in common.
GRID_CASES = {
    "8 useless variants": ([0] * 8, 0),
    "8 equal variants": ([1] * 8, 0.8),
    "1 good and 7 useless": ([1.5] + [0] * 7, 0),
}
PROBES = "8 useless trained probes"
Trial = Callable[[np.random.Generator], dict[str, float]]


def _covers(interval: tuple[float, float], truth: float) -> float:
    return float(interval[0] <= truth <= interval[1])


def _bootstrap(random: np.random.Generator) -> Bootstrap:
    return Bootstrap(QUESTIONS, int(random.integers(2**31)), "simulated", _LARGE)


def seed_trial(random: np.random.Generator, case: str, seeds: int) -> dict[str, float]:
    """Compare a detector that depends on the seed with a related one that does not."""
    share, spread = SEED_CASES[case]
    wrong, common = random.random(QUESTIONS) < 0.5, random.normal(size=QUESTIONS)
    skills = 1 + spread * random.normal(size=(seeds, 1))
    noise = np.sqrt(0.7 - share) * random.normal(size=QUESTIONS) + np.sqrt(0.3) * common
    scores = skills * wrong + noise + np.sqrt(share) * random.normal(size=(seeds, QUESTIONS))
    truth = stats.norm.cdf(1 / np.sqrt(2 + spread**2)) - stats.norm.cdf(1 / np.sqrt(2))

    bootstrap = _bootstrap(random)
    rival = bootstrap.auroc(wrong, wrong + common)
    gaps = [bootstrap.auroc(wrong, score) - rival for score in scores]
    ours = over_seeds(gaps)
    # The obvious way draws the seeds anew in each resample of the questions.
    resampled = np.stack([gap.resampled for gap in gaps])
    drawn = np.take_along_axis(resampled, random.integers(seeds, size=resampled.shape), 0)
    margin = stats.t.ppf(0.975, seeds - 1) * ours.sd / np.sqrt(seeds)
    intervals = {
        "ours": ours.interval,
        "resample both": Estimate(ours.value, drawn.mean(0)).interval,
        "questions only": Estimate(ours.value, ours.resampled).interval,
        "seeds only": (ours.value - margin, ours.value + margin),
    }
    return {name: _covers(interval, truth) for name, interval in intervals.items()}


def grid_trial(random: np.random.Generator, case: str) -> dict[str, float]:
    """Measure the chosen variant, and the one that looks best, against the truly best."""
    skills, shared = GRID_CASES[case]
    wrong, common = random.random(QUESTIONS) < 0.5, random.normal(size=QUESTIONS)
    scores = {
        f"v{number}": 3**number  # Every variant has a scale of its own.
        * (
            skill * wrong
            + shared**0.5 * common
            + (1 - shared) ** 0.5 * random.normal(size=QUESTIONS)
        )
        for number, skill in enumerate(skills)
    }
    return _chosen_and_best(random, wrong, scores, stats.norm.cdf(max(skills) / np.sqrt(2)))


def probe_trial(random: np.random.Generator) -> dict[str, float]:
    """Do the same for ridge regressions, which are cross-fitted on features that are noise."""
    wrong, folds = random.random(QUESTIONS) < 0.5, np.arange(QUESTIONS) % FOLDS

    def score(features: Floats, left_out: tuple[int, ...]) -> Floats:
        held = np.isin(folds, left_out)
        x, y = features[~held] - features[~held].mean(0), wrong[~held] - wrong[~held].mean()
        return features[held] @ np.linalg.solve(x.T @ x + 100 * np.eye(x.shape[1]), x.T @ y)

    scores, frames = {}, []
    for name, features in zip("abcdefgh", random.normal(size=(8, QUESTIONS, 30)), strict=True):
        scores[name] = np.empty(QUESTIONS)
        for fold in range(FOLDS):
            scores[name][folds == fold] = score(features, (fold,))
        inner = pd.DataFrame(nested_scores(folds, partial(score, features)).T)
        frames.append(inner.add_prefix("without_").assign(detector=name, fold=folds))
    nested = pd.concat(frames).reset_index(names="id").assign(model="m", dataset="d")
    return _chosen_and_best(random, wrong, scores, 0.5, nested)


def _chosen_and_best(
    random: np.random.Generator,
    wrong: Bools,
    scores: dict[str, Floats],
    truth: float,
    nested: pd.DataFrame | None = None,
) -> dict[str, float]:
    trained = frozenset([] if nested is None else scores)
    labels, groups = pd.DataFrame({"l": wrong}), pd.Series(np.arange(QUESTIONS).astype(str))
    frames = pd.DataFrame(scores), 1.0 - labels, labels, groups
    pair = ScoredPair("m", "d", *frames, _bootstrap(random), trained)
    chosen = DetectorMetadata(name="chosen", title="", method="", trained=bool(trained))
    grid = GridMetadata(name="v", title="", variants=[*scores], chosen=chosen)
    honest = ChosenVariant(grid, pair, "l", "auroc", nested).estimate("auroc")
    best = max((pair.estimate("auroc", name, "l") for name in scores), key=lambda e: e.value)
    return {
        "chosen": _covers(honest.interval, truth),
        "best": _covers(best.interval, truth),
        "chosen bias": honest.value - truth,
        "best bias": best.value - truth,
    }


def rates(trial: Trial, trials: int) -> dict[str, float]:
    found = pd.DataFrame(trial(np.random.default_rng(seed)) for seed in range(trials))
    return {str(name): float(value) for name, value in found.mean().items()}


def scenarios() -> Iterator[tuple[str, int | None, Trial]]:
    for case in SEED_CASES:
        for seeds in (2, 3, 5):
            yield case, seeds, partial(seed_trial, case=case, seeds=seeds)
    for case in GRID_CASES:
        yield case, None, partial(grid_trial, case=case)
    yield PROBES, None, probe_trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials, rows = parser.parse_args().trials, []
    for case, seeds, trial in scenarios():
        found = rates(trial, trials)
        rows += [(case, seeds, trials, *entry) for entry in found.items()]
        print(case, seeds, found, flush=True)
    frame = pd.DataFrame(rows, columns=["case", "seeds", "trials", "measure", "value"])
    store.write_frame(Path(__file__).with_suffix(".csv"), frame)


if __name__ == "__main__":
    main()
