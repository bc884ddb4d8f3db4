"""An answer's claims, as `Checker` returns them."""

import math
from dataclasses import dataclass

import numpy as np

from secondguess.checker.engine import Scored
from secondguess.evaluation.claims import DOUBTED


@dataclass(frozen=True)
class Claim:
    text: str
    spans: list[tuple[int, int]]  # each [start, end) in the answer; none if it was not found there
    scores: dict[str, float]  # higher means more likely wrong; NaN for a claim without spans
    doubtful: bool


def marked(scored: Scored, threshold: float | None) -> list[Claim] | None:
    """The first detector decides. Without a `threshold`, the most uncertain quarter is marked."""
    if scored.claims is None:
        return None
    first = np.array(next(iter(scored.claim_scores.values())))
    if threshold is None:
        ranked = np.sort(first[np.isfinite(first)])
        cut = ranked[-math.ceil(DOUBTED * len(ranked))] if len(ranked) else np.inf
        threshold = np.nextafter(cut, -np.inf)
    rows, claims = iter(range(len(first))), []
    for claim in scored.claims.found:
        row = next(rows) if claim.tokens else None
        scores = {n: math.nan if row is None else s[row] for n, s in scored.claim_scores.items()}
        spans = [(start, end) for start, end in claim.spans if claim.tokens]
        claims.append(
            Claim(claim.text, spans, scores, bool(row is not None and first[row] > threshold))
        )
    return claims
