"""What the report says in words: the recommendation, the warnings and the confident mistakes."""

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

FEW = 20  # right or wrong answers, below which a bootstrap interval runs narrow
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


def advice(results: Results, model: str) -> Advice:
    outline, name = results.outline, results.outline.short(model)
    ranked = results.rows("ranking", model=model)
    best = ranked.iloc[0]
    if pd.isna(best["value"]):
        reason = (
            "No dataset has five right and five wrong answers. "
            "Add questions, or change their difficulty."
        )
        return Advice(name, "No detector can be recommended yet.", [reason])

    title = outline.title(best["detector"])
    costs = results.costs(model=model).groupby("detector").mean()
    tied = list(ranked[ranked["tied_with_best"]]["detector"])
    details = [
        f"{title} has the highest mean {METRICS[outline.metric]}, {percent(best['value'])} "
        f"(95% interval {interval(best)})."
    ]
    if len(tied) > 1:
        others = ", ".join(map(outline.title, tied[1:]))
        details.append(f"These questions cannot tell it from {others}.")
    elif len(ranked) > 1:
        details.append("It beats every other detector in a paired test.")
    details.append(f"Per question it costs {_cost(costs.loc[best['detector']])}.")
    cheapest = min(tied, key=lambda detector: tuple(costs.loc[detector]))
    if cheapest != best["detector"]:
        value = percent(results.row("ranking", model=model, detector=cheapest)["value"])
        details.append(
            f"The cheapest of those is {outline.title(cheapest)} "
            f"({value}): {_cost(costs.loc[cheapest])}."
        )
    beats_chance = best["low"] > CHANCE[outline.metric]
    return Advice(
        name, f"Use {title}." if beats_chance else "No detector clearly beats chance.", details
    )


def _about_answers(results: Results, model: str, dataset: str) -> Iterator[str]:
    facts = results.rows("answer_stats", model=model, dataset=dataset)
    cut, cut_samples, empty = (
        facts[c].sum() for c in ("truncated", "truncated_samples", "empty_samples")
    )
    if cut or cut_samples:
        yield (
            f"{cut} of {len(facts)} answers and {cut_samples} "
            "samples were cut off at max_new_tokens."
        )
    if empty:
        yield f"{empty} empty samples were left out of the scores."


def _about_scores(results: Results, model: str, dataset: str) -> Iterator[str]:
    title = results.outline.title
    scores = results.rows("scores", model=model, dataset=dataset)
    wide = scores.pivot(index="id", columns="detector", values="score")
    undefined = scores["score"].isna().groupby(scores["detector"]).sum()
    wide = wide[sorted(detector.name for detector in results.outline.ranked)]
    if undefined.any():
        counts = ", ".join(
            f"{title(str(name))} {n}" for name, n in undefined[undefined > 0].items()
        )
        yield (
            "Undefined scores (an empty answer, too few samples, or a reply whose probabilities "
            f"are missing or incomplete) rank as most uncertain: {counts}."
        )
    rankings: dict[bytes, list[str]] = {}
    for name, ranks in wide.rank(na_option="bottom").items():
        rankings.setdefault(ranks.to_numpy().tobytes(), []).append(title(str(name)))
    for twins in rankings.values():
        if len(twins) > 1:
            yield f"{', '.join(twins)} rank the answers identically, so they are one result."


def _about_labels(results: Results, model: str, dataset: str) -> Iterator[str]:
    outline, leaders = results.outline, {}
    for label in outline.labels_of(dataset):
        rows = results.rows(
            "metrics", model=model, dataset=dataset, label=label.name, metric=outline.metric
        )
        rows = rows[rows["detector"].isin([detector.name for detector in outline.ranked])]
        count, wrong, under = (
            rows["n"].iloc[0],
            rows["n_wrong"].iloc[0],
            f"By {label_title(label.name)}",
        )
        asked = len(results.rows("answer_stats", model=model, dataset=dataset))
        if label.method == "given" and count < asked:
            yield f"{asked - count} of {asked} answers have no given label, and are in no metric."
        if wrong in (0, count):
            yield f"{under}, {wrong} wrong of {count}: AUROC needs both right and wrong answers."
        if rows["value"].isna().all():
            continue
        if 0 < min(wrong, count - wrong) < FEW:
            yield (
                f"{under}, {wrong} wrong of {count}: with so few of one kind, intervals run narrow."
            )
        if below := list(rows[rows["high"] < CHANCE[outline.metric]]["detector"]):
            yield (
                f"{under}, worse than chance (signs are never flipped): "
                f"{', '.join(map(outline.title, below))}."
            )
        if outline.named("length") in set(rows[rows["tied_with_best"]]["detector"]):
            yield f"{under}, the answer's length alone cannot be told from the best detector."
        leaders[label_title(label.name)] = outline.title(
            rows.sort_values("value").iloc[-1]["detector"]
        )
    if len(set(leaders.values())) > 1:
        each = ", ".join(f"{leader} by {label}" for label, leader in leaders.items())
        yield f"The label changes which detector leads: {each}."


def warnings(results: Results) -> dict[str, list[str]]:
    found = {
        results.place(model, dataset): [
            warning
            for about in (_about_labels, _about_scores, _about_answers)
            for warning in about(results, model, dataset)
        ]
        for model, dataset in (*results.outline.places, *results.outline.unlabelled)
    }
    reasons: dict[str, list[str]] = {}
    for name, why in results.outline.left_out.items():
        reasons.setdefault(why, []).append(name)
    found["Left out of `all`"] = [f"{', '.join(names)}: {why}" for why, names in reasons.items()]
    return {place: listed for place, listed in found.items() if listed}


def _with_scores(results: Results, model: str, detector: str) -> pd.DataFrame:
    scores = results.rows("scores", model=model, detector=detector).dropna(subset="score")
    return results.rows("answers", model=model).merge(scores, on=["model", "dataset", "id"])


def _listed(rows: pd.DataFrame) -> list[pd.Series]:
    return [row for _, row in rows.assign(dataset=rows["dataset"].map(dataset_title)).iterrows()]


def most_doubted(results: Results, model: str, dataset: str) -> list[pd.Series]:
    rows = _with_scores(results, model, results.outline.featured)
    return _listed(rows[rows["dataset"] == dataset].nlargest(MISTAKES_SHOWN, "score"))


def confident_mistakes(results: Results, model: str) -> tuple[str, list[pd.Series]]:
    """The answers that every label calls wrong and the model's best detector doubts least."""
    detector = results.row("ranking", model=model)["detector"]
    wrong = results.rows("labels", model=model).groupby(["dataset", "id"])["wrong"].all()
    rows = _with_scores(results, model, detector).merge(wrong[wrong].reset_index())
    return results.outline.title(detector), _listed(rows.nsmallest(MISTAKES_SHOWN, "score"))
