"""Stored claims, with their labels."""

from collections.abc import Iterator, Sequence

from secondguess import store
from secondguess.claims.consulting import judged, read_replies
from secondguess.jobspec import Stored
from secondguess.records import Claims


def labelled_claims(stored: Stored, verdicts: Sequence[store.File]) -> Iterator[tuple[str, Claims]]:
    """By question id. `verdicts` are the judge's replies, unless the claims bring their labels."""
    ids, replies = store.read_column(stored.shards, "id")[: stored.limit], read_replies(verdicts)
    for id_, claims in zip(ids, store.read_records(Claims, stored.claims), strict=False):
        yield id_, judged(id_, claims, replies)
