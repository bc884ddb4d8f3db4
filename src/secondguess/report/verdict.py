"""Put the recommendation into plain words, for the page and for the terminal."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from secondguess.records import Bools, Floats
from secondguess.report.results import (
    METRICS,
    NO_REFERENCES,
    Results,
    dataset_title,
    guessing,
    label_title,
    percent,
)

FEW = 20  # right or wrong answers, below which a bootstrap interval is too narrow
_NOTABLE = 0.1  # the share of answers that are cut off or unscored, from which it is a caveat
_OUT_OF_REACH = 10**6  # questions
_MEANINGS = {
    "auroc": "It doubts a wrong answer more than a right one {value}% of the time (AUROC; {range}"
    "guessing gives 50).",
    "prr": "Withholding by it gains {value}% of the quality that a perfect choice would (PRR; "
    "{range}guessing gives 0).",
}


@dataclass(frozen=True)
class Offer:
    """This is what abstaining at the deployed threshold buys on one dataset."""

    dataset: str
    sentence: str
    promise: str
    threshold: float  # NaN if there is none
    keeps_equal: bool  # whether a score that equals the threshold is kept

    def keeps(self, score: Floats) -> Bools:
        from secondguess.evaluation.abstention import Threshold  # Planning lacks its scipy.

        return Threshold(self.threshold, "knee" if self.keeps_equal else "error").keeps(score)


@dataclass(frozen=True)
class Verdict:
    model: str
    name: str
    headline: str
    details: list[str]
    caveats: list[str]
    detector: str  # the recommended one, or else the one that `Checker.from_study` takes
    is_recommended: bool
    offers: list[Offer]


def _cost(results: Results, model: str, detector: str) -> str:
    costs = results.costs(model=model, detector=detector).mean()
    parts = [f"{costs['decoded_tokens']:.0f} generated tokens"]
    if costs["model_passes"]:
        parts.append("a further pass of the model")
    if costs["helper_inputs"]:
        parts.append(f"{costs['helper_inputs']:.0f} readings by a helper model")
    return " and ".join(parts)


def _score(results: Results, model: str, detector: str) -> str:
    row, metadata = results.row("ranking", model=model, detector=detector), results.metadata
    return f"{metadata.title(detector)} ({METRICS[metadata.metric]} {percent(row['value'])})"


def _more_questions(results: Results, row: pd.Series) -> Iterator[str]:
    if pd.isna(row["rival"]):
        return
    both = " and ".join(map(results.metadata.title, row[["best", "rival"]]))
    if row["more_questions"] > _OUT_OF_REACH:
        yield f"{both} are so close that more questions would hardly separate them."
    else:
        more = f"{row['more_questions']:,.0f}"
        yield f"About {more} more questions would separate {both}, if their gap is real."


def _recommended(results: Results, row: pd.Series) -> tuple[str, list[str]]:
    metadata, model, detector = results.metadata, row["model"], row["detector"]
    headline = f"Use {metadata.title(detector)}."
    if str(row["beats_length"]) == "False":
        headline = f"Use {metadata.title(detector)}, though nothing clearly beats length yet."
    interval = f"95% interval {percent(row['low'])} to {percent(row['high'])}; "
    if row["low"] == row["high"]:  # No resample of a perfect order is worse, but new data may be.
        interval = ""
    details = [_MEANINGS[metadata.metric].format(value=percent(row["value"]), range=interval)]
    if detector != row["best"]:
        details.append(
            f"{_score(results, model, row['best'])} is ahead by too little to count, and costs "
            f"more: {_cost(results, model, row['best'])} a question, against "
            f"{_cost(results, model, detector)}."
        )
    elif pd.notna(row["rival"]):
        rival = _score(results, model, row["rival"])
        details.append(f"It has the highest value, though {rival} is too close to rule out.")
    elif len(metadata.ranked) > 1:
        details.append("It beats every other detector in a paired test.")
    return headline, [*details, *_more_questions(results, row)]


def _not_recommended(results: Results, row: pd.Series) -> tuple[str, list[str]]:
    model = row["model"]
    if row["outcome"] == "too few":
        reason = "No dataset has five right and five wrong answers to distinct questions."
        return "No detector can be recommended yet.", [
            reason,
            "Add questions, or change their difficulty.",
        ]
    best, count = _score(results, model, row["best"]), len(results.metadata.ranked)
    if row["outcome"] == "chance":
        among = f" the best of {count} detectors" if count > 1 else " a detector"
        return "No detector clearly beats chance.", [
            f"{best} leads, but luck alone could give{among} as much.",
            "Add questions, or try other detectors.",
        ]
    length = str(results.metadata.named("length"))
    details = [
        f"Wrong answers here tend to be longer, and {_score(results, model, length)} sees that "
        "without knowing anything of the truth."
    ]
    if row["best"] != length:
        details.append(f"{best} is ahead by too little to count.")
    details.append("Check that the label does not punish long answers.")
    return "Nothing beats length, so no detector is recommended.", [
        *details,
        *_more_questions(results, row),
    ]


def _promise(results: Results, row: pd.Series) -> str:
    metadata, target = results.metadata, f"{100 * row['target']:g}%"
    if row["rule"] == "error":
        return (
            f"With {100 * metadata.confidence:g}% confidence, at most {target} of the kept answers "
            "are wrong on new questions like these."
        )
    if row["rule"] != "knee":
        return f"It was chosen for a {row['rule']} of {target} here, and guarantees nothing."
    start = "This threshold uses no labels and guarantees nothing"
    if pd.isna(row["label"]):
        return f"{start}."
    if metadata.goal:
        return f"{start}: none reaches a {metadata.goal[0]} of {100 * metadata.goal[1]:g}%."
    place = {name: row[name] for name in ("model", "dataset", "detector", "label")}
    missed = results.rows("selective", **place, outcome="not met")["target"]
    why = "no target in `selective.error` is clearly below today's error rate"
    if len(missed):
        why = f"these questions cannot vouch for at most {100 * missed.max():g}% wrong"
    return f"{start}: {why}. To choose another, set `selective.coverage` or `selective.recall`."


def _offer(results: Results, model: str, dataset: str, detector: str) -> Offer:
    rows = results.rows("abstention", model=model, dataset=dataset, detector=detector)
    if rows.empty or pd.isna((row := rows.iloc[0])["threshold"]):
        sentence = "There are too few distinct scores to set a threshold."
        return Offer(dataset, sentence, "", math.nan, keeps_equal=True)
    stats, coverage = results.rows("answer_stats", model=model, dataset=dataset), row["coverage"]
    skipped = results.metadata.unanswered == "skip" and len(_unanswered(stats))
    sentence = (
        f"Answer {coverage:.0%} of the questions{' that the model attempts' if skipped else ''}"
    )
    if pd.notna(row["error"]):
        kept, before = f"{row['error']:.0%}", f"{row['share_wrong']:.0%}"
        is_lower = kept != before and row["error"] < row["share_wrong"]
        sentence += f", and {kept} of those are wrong, {'down from' if is_lower else 'against'} "
        sentence += before if is_lower else f"{before} of all"
    promise = _promise(results, row)
    return Offer(dataset, f"{sentence}.", promise, row["threshold"], row["rule"] == "knee")


def _unanswered(stats: pd.DataFrame) -> pd.Series:
    """Return the status of each answer that is no attempt. An older file tells of none."""
    status = stats.get("status", pd.Series(dtype=str))
    return status[status != "answered"]


def _caveats(results: Results, model: str, dataset: str, detector: str) -> Iterator[str]:
    metadata, stats = results.metadata, results.rows("answer_stats", model=model, dataset=dataset)
    if len(unanswered := _unanswered(stats)):
        kinds = ", ".join(f"{n} {status}" for status, n in unanswered.value_counts().items())
        fate = "are left out of the metrics" if metadata.unanswered == "skip" else "count as wrong"
        yield f"{len(unanswered)} of {len(stats)} answers are no attempt ({kinds}), and {fate}."
    if (cut := stats["truncated"].sum()) >= _NOTABLE * len(stats):
        yield f"{cut} of {len(stats)} answers were cut off. Raise `sampling.max_new_tokens`."
    if (lacking := stats.get("has_final", pd.Series()).eq(False).sum()) >= _NOTABLE * len(stats):
        yield (
            f"In {lacking} of {len(stats)} answers no final answer was found, so no reference "
            "matches them. See answers.csv, and change the prompt or the dataset's `extract`."
        )
    place = {"model": model, "dataset": dataset, "detector": detector, "metric": metadata.metric}
    rows = results.rows("metrics", **place)
    if rows.empty or not (count := rows["n"].iloc[0]):
        return
    if (distinct := rows["n_questions"].iloc[0]) < count:
        yield f"The {count} answers are to {distinct} distinct questions. Repeats add little."
    if (undefined := rows["n_undefined"].iloc[0]) >= _NOTABLE * count:
        yield f"{metadata.title(detector)} cannot score {undefined} answers, and withholds them."
    for _, row in rows.iterrows():
        under = f"By {label_title(row['label'])}"
        if metadata.metric == "auroc" and min(row["n_wrong"], count - row["n_wrong"]) < FEW:
            yield (
                f"{under}, {row['n_wrong']} of {count} are wrong. A firm result takes {FEW} right "
                f"and {FEW} wrong answers."
            )
        elif row["high"] < guessing(metadata.metric):
            yield f"{under}, {metadata.title(detector)} is worse than guessing."


def _verdict(results: Results, model: str, datasets: Sequence[str]) -> Verdict:
    metadata, detector, is_recommended = results.metadata, results.chosen(model), False
    headline, details = (
        "The answers have scores, but the detectors cannot be ranked.",
        [NO_REFERENCES],
    )
    caveats = []
    if model in metadata.models:
        row = results.row("recommendations", model=model)
        is_recommended = pd.notna(row["detector"])
        headline, details = (_recommended if is_recommended else _not_recommended)(results, row)
        if pd.notna(row["label_warning"]):
            headline += " But a label looks unsuited to these answers."
            advice = "Read a few answers, to see whether the label or the model is at fault."
            caveats.append(f"{row['label_warning']} {advice}")
        if pd.notna(row.get("variant_warning")):
            caveats.append(row["variant_warning"])
        if len(metadata.seeds) > 1:
            details.append(
                "This verdict and its thresholds are the first seed's. The main tables cover "
                f"all {len(metadata.seeds)}."
            )
    stats = results.rows("answer_stats", model=model)
    if metadata.unanswered == "skip" and len(_unanswered(stats)) == len(stats):
        headline = "No detector can be recommended yet."
        details = [
            "The model attempted no question, so there is nothing to score.",
            "Read its replies in answers.csv, and check the prompt and `refusals`.",
        ]
    caveats += [
        f"{dataset_title(dataset)}: {caveat}" if len(datasets) > 1 else caveat
        for dataset in datasets
        for caveat in _caveats(results, model, dataset, detector)
    ]
    offers = [_offer(results, model, dataset, detector) for dataset in datasets]
    name = metadata.short(model)
    return Verdict(model, name, headline, details, caveats, detector, is_recommended, offers)


def verdicts(results: Results) -> list[Verdict]:
    """Return a verdict for each model whose answers were scored as wholes."""
    datasets: dict[str, list[str]] = {}
    for model, dataset in (*results.metadata.places, *results.metadata.unlabelled):
        datasets.setdefault(model, []).append(dataset)
    return [_verdict(results, model, own) for model, own in datasets.items()]


def as_text(found: Sequence[Verdict]) -> str:
    """Write a paragraph a line, with an empty line between models."""
    blocks = []
    for verdict in found:
        lines = [f"{verdict.name}: {verdict.headline}", " ".join(verdict.details)]
        for offer in verdict.offers if verdict.is_recommended else []:
            where = f"{dataset_title(offer.dataset)}: " if len(verdict.offers) > 1 else ""
            cut = "" if math.isnan(offer.threshold) else f"The threshold is {offer.threshold:.4g}."
            lines.append(" ".join(filter(None, [where + offer.sentence, cut, offer.promise])))
        lines += [f"Note: {caveat}" for caveat in verdict.caveats]
        blocks.append("".join(f"{line}\n" for line in lines))
    return "\n".join(blocks)
