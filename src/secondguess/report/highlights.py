"""Answers with their doubtful claims marked."""

from dataclasses import dataclass

from secondguess.claims.text import pieces
from secondguess.outline import ClaimPlace
from secondguess.report.results import Results, dataset_title

SHOWN = 3  # each dataset's first answers, and not its best cases


@dataclass(frozen=True)
class Marked:
    question: str
    pieces: list[tuple[str, bool, bool]]  # a text, whether it is doubted, and whether it is wrong
    unmatched: list[str]


@dataclass(frozen=True)
class Highlights:
    title: str
    about: str
    answers: list[Marked]


def highlights(results: Results, place: ClaimPlace) -> Highlights:
    outline, where = results.outline, {"model": place.model, "dataset": place.dataset}
    rule, claims = results.row("claim_thresholds", **where), results.rows("claim_texts", **where)
    answers = []
    for _, rows in claims[claims["id"].isin(claims["id"].unique()[:SHOWN])].groupby(
        "id", sort=False
    ):
        doubted = rows[f"score_{rule['detector']}"] > rule["threshold"]
        marks = (
            [span for spans in rows["spans"][chosen] for span in spans]
            for chosen in (doubted, rows["wrong"].fillna(False))
        )
        cut = [(text, a, b) for text, (a, b) in pieces(rows["answer"].iloc[0], *marks)]
        answers.append(Marked(rows["question"].iloc[0], cut, [*rows["text"][rows["tokens"] == 0]]))
    title = next(d.title for d in outline.claim_detectors if d.name == rule["detector"])
    return Highlights(
        f"{dataset_title(place.dataset)}, scored by {outline.short(place.model)}",
        f"Marked: the {rule['share']:.0%} of all claims that {title} doubts most. "
        f"{place.note[0].upper()}{place.note[1:]}",
        answers,
    )
