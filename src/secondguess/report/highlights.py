"""The page shows a few answers with their most uncertain claims highlighted."""

from dataclasses import dataclass
from itertools import islice

from secondguess.config.metadata import ClaimPair
from secondguess.report.results import Results, dataset_title
from secondguess.text.segments import pieces

SHOWN = 3  # each dataset's first answers, and not its best cases


@dataclass(frozen=True)
class HighlightedAnswer:
    question: str
    pieces: list[tuple[str, bool, bool]]  # a text, whether it is flagged, and whether it is wrong
    unmatched: list[str]


@dataclass(frozen=True)
class Highlights:
    title: str
    about: str
    answers: list[HighlightedAnswer]


def highlights(results: Results, pair: ClaimPair) -> Highlights:
    metadata, where = results.metadata, {"model": pair.model, "dataset": pair.dataset}
    chosen, claims = results.row("claim_thresholds", **where), results.rows("claim_texts", **where)
    answers = []
    for _, rows in islice(claims.groupby("id", sort=False), SHOWN):
        flagged = rows[f"score_{chosen['detector']}"] > chosen["threshold"]
        marks = (
            [span for spans in rows["spans"][mask] for span in spans]
            for mask in (flagged, rows["wrong"].fillna(False))
        )
        cut = [(text, a, b) for text, (a, b) in pieces(rows["answer"].iloc[0], *marks)]
        answers.append(
            HighlightedAnswer(rows["question"].iloc[0], cut, [*rows["text"][rows["tokens"] == 0]])
        )
    title = next(d.title for d in metadata.claim_detectors if d.name == chosen["detector"])
    return Highlights(
        f"{dataset_title(pair.dataset)}, scored by {metadata.short(pair.model)}",
        f"Marked: the {chosen['share']:.0%} of all claims that {title} finds most uncertain. "
        f"{pair.note[0].upper()}{pair.note[1:]}",
        answers,
    )
