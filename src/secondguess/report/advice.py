"""The page recommends a detector, gives warnings and shows confident mistakes."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from secondguess.report.results import (
    CHANCE,
    METRICS,
    Results,
    dataset_title,
    interval,
    label_title,
    percent,
)

FEW = 20  # right or wrong answers, below which a bootstrap interval is too narrow
MISTAKES_SHOWN = 5


@dataclass(frozen=True)
class Advice:
    model: str
    headline: str
    details: list[str]


def _cost(costs: pd.Series) -> str:
    helpers = costs["helper_inputs"]
    reading = f"{helpers:.0f} helper-model inputs" if helpers else "no helper model"
    passes = ", a further pass of the model" if costs["model_passes"] else ""
    return f"{costs['decoded_tokens']:.0f} decoded tokens{passes} and {reading}"


def recommend(results: Results, model: str) -> Advice:
    metadata, name = results.metadata, results.metadata.short(model)
    ranked = results.rows("ranking", model=model)
    best = ranked.iloc[0]
    if pd.isna(best["value"]):
        reason = "No dataset has five right and five wrong answers."
        remedy = "Add questions, or change their difficulty."
        return Advice(name, "No detector can be recommended yet.", [reason, remedy])

    title = metadata.title(best["detector"])
    costs = results.costs(model=model).groupby("detector").mean()
    tied = list(ranked[ranked["tied_with_best"]]["detector"])
    details = [
        f"{title} has the highest mean {METRICS[metadata.metric]}, {percent(best['value'])} "
        f"(95% interval {interval(best)})."
    ]
    if len(tied) > 1:
        others = ", ".join(map(metadata.title, tied[1:]))
        details.append(f"Too few questions to separate it from {others}.")
    elif len(ranked) > 1:
        details.append("It beats every other detector in a paired test.")
    details.append(f"Per question it costs {_cost(costs.loc[best['detector']])}.")
    cheapest = min(tied, key=lambda detector: tuple(costs.loc[detector]))
    if cheapest != best["detector"]:
        value = percent(results.row("ranking", model=model, detector=cheapest)["value"])
        details.append(
            f"The cheapest of those is {metadata.title(cheapest)} "
            f"({value}): {_cost(costs.loc[cheapest])}."
        )
    if best["low"] > CHANCE[metadata.metric]:
        return Advice(name, f"Use {title}.", details)
    return Advice(name, "No detector clearly beats chance.", details)


def _about_answers(results: Results, model: str, dataset: str) -> Iterator[str]:
    stats = results.rows("answer_stats", model=model, dataset=dataset)
    cut, samples, empty = stats[["truncated", "truncated_samples", "empty_samples"]].sum()
    if cut or samples:
        yield f"{cut} of {len(stats)} answers and {samples} samples were cut off at max_new_tokens."
    if empty:
        yield f"{empty} empty samples were left out of the scores."


def _about_scores(results: Results, model: str, dataset: str) -> Iterator[str]:
    title = results.metadata.title
    scores = results.rows("scores", model=model, dataset=dataset)
    wide = scores.pivot(index="id", columns="detector", values="score")
    undefined = scores["score"].isna().groupby(scores["detector"]).sum()
    wide = wide[sorted(detector.name for detector in results.metadata.ranked)]
    if undefined.any():
        counts = ", ".join(f"{title(str(name))} {n}" for name, n in undefined.items() if n)
        yield (
            "Undefined scores (an empty answer, too few samples, or a reply whose probabilities "
            f"are missing or incomplete) rank as most uncertain: {counts}."
        )
    rankings: dict[bytes, list[str]] = {}
    for name, ranks in wide.rank(na_option="bottom").items():
        rankings.setdefault(ranks.to_numpy().tobytes(), []).append(title(str(name)))
    for identical in rankings.values():
        if len(identical) > 1:
            yield f"{', '.join(identical)} rank the answers identically, so they count as one."


def _about_labels(results: Results, model: str, dataset: str) -> Iterator[str]:
    metadata, leaders = results.metadata, {}
    ranked = [detector.name for detector in metadata.ranked]
    for label in metadata.labels_of(dataset):
        rows = results.rows("metrics", model=model, dataset=dataset, label=label.name)
        rows = rows[(rows["metric"] == metadata.metric) & rows["detector"].isin(ranked)]
        count, wrong = rows[["n", "n_wrong"]].iloc[0]
        under = f"By {label_title(label.name)}"
        asked = len(results.rows("answer_stats", model=model, dataset=dataset))
        if label.method == "given" and count < asked:
            yield f"{asked - count} of {asked} answers have no given label, and are in no metric."
        if wrong in (0, count):
            yield f"{under}, {wrong} wrong of {count}: AUROC needs both right and wrong answers."
        if rows["value"].isna().all():
            continue
        if 0 < min(wrong, count - wrong) < FEW:
            yield f"{under}, {wrong} wrong of {count}: intervals are too narrow with so few."
        if below := list(rows[rows["high"] < CHANCE[metadata.metric]]["detector"]):
            yield (
                f"{under}, worse than chance (signs are never flipped): "
                f"{', '.join(map(metadata.title, below))}."
            )
        if metadata.named("length") in set(rows[rows["tied_with_best"]]["detector"]):
            yield f"{under}, answer length alone is tied with the best detector."
        leader = rows.sort_values("value").iloc[-1]["detector"]
        leaders[label_title(label.name)] = metadata.title(leader)
    if len(set(leaders.values())) > 1:
        each = ", ".join(f"{leader} by {label}" for label, leader in leaders.items())
        yield f"The label changes which detector leads: {each}."


def warnings(results: Results) -> dict[str, list[str]]:
    by_subject = {
        results.pair_title(model, dataset): [
            warning
            for about in (_about_labels, _about_scores, _about_answers)
            for warning in about(results, model, dataset)
        ]
        for model, dataset in (*results.metadata.places, *results.metadata.unlabelled)
    }
    reasons: dict[str, list[str]] = {}
    for name, why in results.metadata.left_out.items():
        reasons.setdefault(why, []).append(name)
    by_subject["Left out of `all`"] = [
        f"{', '.join(names)}: {why}" for why, names in reasons.items()
    ]
    return {subject: listed for subject, listed in by_subject.items() if listed}


def _with_scores(results: Results, model: str, detector: str) -> pd.DataFrame:
    scores = results.rows("scores", model=model, detector=detector).dropna(subset="score")
    return results.rows("answers", model=model).merge(scores, on=["model", "dataset", "id"])


def _listed(rows: pd.DataFrame) -> list[pd.Series]:
    return [row for _, row in rows.assign(dataset=rows["dataset"].map(dataset_title)).iterrows()]


def most_uncertain(results: Results, model: str, dataset: str) -> list[pd.Series]:
    rows = _with_scores(results, model, results.metadata.featured)
    return _listed(rows[rows["dataset"] == dataset].nlargest(MISTAKES_SHOWN, "score"))


def confident_mistakes(results: Results, model: str) -> tuple[str, list[pd.Series]]:
    """Return the best detector's title and its lowest-scored answers that every label rejects."""
    detector = results.row("ranking", model=model)["detector"]
    wrong = results.rows("labels", model=model).groupby(["dataset", "id"])["wrong"].all()
    rows = _with_scores(results, model, detector).merge(wrong[wrong].reset_index())
    return results.metadata.title(detector), _listed(rows.nsmallest(MISTAKES_SHOWN, "score"))
