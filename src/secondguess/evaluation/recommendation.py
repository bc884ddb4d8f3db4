"""Recommend the cheapest detector that cannot be told from the best, if it beats chance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation import chance
from secondguess.evaluation.abstention import deployed
from secondguess.evaluation.bootstrap import (
    LEVEL,
    UNDEFINED,
    Estimate,
    level_of_ties,
    mean,
    tied_with_best,
)
from secondguess.evaluation.grids import ChosenVariant
from secondguess.evaluation.pairs import ScoredPair
from secondguess.evaluation.selective import in_full
from secondguess.labels.registry import LABELLERS
from secondguess.tasks.registry import TASKS

POWER = 0.8  # with which more questions should separate two detectors
# A label looks unsuited if it calls this share wrong, or if references are this much longer.
NEARLY_ALL, FAR_LONGER, LONG_REFERENCE = 0.95, 3, 10
_REASONS = {
    "recommended": "It is the cheapest that beats chance and cannot be told from the best.",
    "length": "Nothing beats length: no detector is clearly better than counting the answer's "
    "tokens.",
    "chance": "No detector clearly beats chance.",
    "too few": "No dataset has five right and five wrong answers to distinct questions.",
}
_COLUMNS = (
    "model detector value low high threshold reason outcome metric dataset p_value best "
    "beats_length rival more_questions label_warning"
)


@dataclass(frozen=True)
class Recommendation:
    outcome: str  # one of `_REASONS`
    detector: str | None = None
    estimate: Estimate = UNDEFINED
    p_value: float = math.nan  # against chance: the detector's, or else the lowest
    best: str | None = None
    beats_length: bool | None = None  # whether the best does; None if the study lacks `length`
    rival: str | None = None  # that cannot be told from the best
    more_questions: float = math.nan  # that would tell them apart, if their gap is real


def questions_to_separate(gap: Estimate, questions: int, detectors: int) -> float:
    """Return how many more questions it takes, to two digits. The error falls with their root."""
    if gap.value < 1e-9:
        return math.inf
    needed = sum(map(NormalDist().inv_cdf, (1 - level_of_ties(detectors), POWER)))
    return float(f"{math.ceil(questions * ((needed * gap.error / gap.value) ** 2 - 1)):.2g}")


def recommend(
    metadata: StudyMetadata, pairs: Sequence[ScoredPair], costs: Mapping[str, float]
) -> Recommendation:
    """Decide for one model, from its pairs and each detector's cost."""
    metric, names = metadata.metric, [detector.name for detector in metadata.ranked]
    cells = [
        (pair, [label for label in pair.labels if pair.estimate(metric, names[0], label).testable])
        for pair in pairs
    ]
    cells = [(pair, labels) for pair, labels in cells if labels]
    if not cells:
        return Recommendation("too few")
    estimates = {
        name: mean(pair.estimate(metric, name, label) for pair, own in cells for label in own)
        for name in names
    }
    p_values = dict(zip(names, chance.p_values(metadata, cells).tolist(), strict=True))
    is_tied = dict(zip(names, tied_with_best([*estimates.values()]), strict=True))
    best, *others = tied = sorted(filter(is_tied.get, names), key=lambda n: -estimates[n].value)
    # This is the level at which a 95% interval would lie above chance, as it must too.
    sound = [
        name
        for name in tied
        if p_values[name] <= LEVEL / 2 and estimates[name].interval[0] > chance.CHANCE[metric]
    ]
    if not sound:
        return Recommendation("chance", p_value=min(p_values.values()), best=best)

    length = metadata.named("length")
    # Among equally cheap ones, the first has the highest value.
    chosen = min(sound, key=lambda name: (name != length, round(costs[name], 6)))
    rival, more = chosen if chosen != best else next(iter(others), None), math.nan
    if rival:
        questions = sum(pair.question_count for pair, _ in cells)
        more = questions_to_separate(estimates[best] - estimates[rival], questions, len(names))
    rest = (p_values[chosen], best, length not in tied if length else None, rival, more)
    if chosen == length:
        return Recommendation("length", None, UNDEFINED, *rest)
    return Recommendation("recommended", chosen, estimates[chosen], *rest)


def label_warnings(
    metadata: StudyMetadata, pair: ScoredPair, answer_stats: pd.DataFrame
) -> Iterator[str]:
    """Say which automatic labels look unsuited to a pair's answers, and why."""
    own = answer_stats[
        (answer_stats["model"] == pair.model) & (answer_stats["dataset"] == pair.dataset)
    ]
    words = own[own["id"].isin(pair.wrong.index)].reindex(
        columns=["answer_words", "reference_words"]
    )
    said, expected = words.median()
    automatic = [
        name for name in pair.labels if not LABELLERS[metadata.label(name).method].reads_column
    ]
    # Few translations or summaries reach a label's threshold, and PRR does not ask them to.
    is_graded = metadata.metric == "prr" and TASKS[metadata.tasks[pair.dataset]].rewrites_input
    for name in automatic:
        start = f"The label {name} looks unsuited to the answers of {pair.dataset}"
        count, wrong = len(pair.wrong), int(pair.wrong[name].sum())
        if expected >= max(FAR_LONGER * said, LONG_REFERENCE):
            yield f"{start}: references have about {expected:.0f} words, and answers {said:.0f}."
        elif not is_graded and count >= 10 and wrong >= NEARLY_ALL * count:
            yield f"{start}: it calls {wrong} of {count} wrong."


def variant_warning(
    metadata: StudyMetadata,
    pairs: Sequence[ScoredPair],
    name: str | None,
    nested: pd.DataFrame | None,
) -> str:
    """Say that a grid's variant looks better than it is, and give the figure that does not."""
    grid = next((grid for grid in metadata.grids if name in grid.variants), None)
    if grid is None or len(grid.variants) < 2:
        return ""
    metric = metadata.metric
    first = None if nested is None else nested[nested["seed"] == metadata.seed]
    chosen = (
        ChosenVariant(grid, pair, label, metric, first) for pair in pairs for label in pair.labels
    )
    honest = mean(variant.estimate(metric) for variant in chosen)
    low, high = (100 * end for end in honest.interval)
    return (
        f"{metadata.title(str(name))} is one of {len(grid.variants)} variants, and was picked on "
        f"these questions, so its {metric.upper()} is optimistic. A variant that is chosen on "
        f"other questions gets {100 * honest.value:.1f} [{low:.1f}, {min(high, 100):.1f}]."
    )


def recommendations_frame(
    metadata: StudyMetadata,
    pairs: Sequence[ScoredPair],
    costs: pd.DataFrame,
    answer_stats: pd.DataFrame,
    nested: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return a row for each model. Its threshold is for the first of its labelled datasets."""
    rows = []
    for model in metadata.models:
        own = [pair for pair in pairs if pair.model == model]
        passes = costs[costs["model"] == model].set_index("detector").select_dtypes("number")
        cost = passes.sum(axis=1).groupby("detector").mean()
        found = recommend(metadata, own, {str(name): value for name, value in cost.items()})
        threshold, reason = math.nan, [_REASONS[found.outcome]]
        if found.detector:
            threshold = deployed(metadata, own[0], found.detector, own[0].labels[0]).value
            if found.beats_length is False:
                reason.append("But nothing clearly beats length.")
        if picked := variant_warning(metadata, own, found.detector, nested):
            reason.append(picked)
        warnings = [text for pair in own for text in label_warnings(metadata, pair, answer_stats)]
        rows.append(
            {"model": model, **vars(found), **found.estimate.columns()}
            | {"threshold": in_full(threshold), "reason": " ".join([*reason, *warnings])}
            | {"metric": metadata.metric, "dataset": own[0].dataset}
            | {"label_warning": " ".join(warnings), "variant_warning": picked}
        )
    further = ["variant_warning"] if metadata.grids else []
    return pd.DataFrame(rows, columns=[*_COLUMNS.split(), *further])
