"""Read stored claims with their labels."""

from collections.abc import Iterator, Sequence

from secondguess.claims.requests import judged, read_replies
from secondguess.config.specs import Stored
from secondguess.records import Claims
from secondguess.storage import store


def labelled_claims(stored: Stored, verdicts: Sequence[store.File]) -> Iterator[tuple[str, Claims]]:
    """Yield each question's id and claims. `verdicts` are the judge's replies, if it was asked."""
    ids, replies = store.read_column(stored.shards, "id")[: stored.limit], read_replies(verdicts)
    for id_, claims in zip(ids, store.read_records(Claims, stored.claims), strict=False):
        yield id_, judged(id_, claims, replies)
