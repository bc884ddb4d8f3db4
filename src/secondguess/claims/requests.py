"""Write the requests to an extractor or a judge, and read their replies."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from secondguess.config.specs import ConsultSpec
from secondguess.records import Claims, Generation, Question
from secondguess.storage import store
from secondguess.storage.store import File
from secondguess.tasks.registry import TASKS
from secondguess.text.segments import sentences

_BULLET = re.compile(r"\s*(?:[-*\N{BULLET}]|\d+[.)])\s+")


def name_of(id_: str, number: int) -> str:
    """Return the id of the request about a question's sentence or claim."""
    return f"{id_} #{number}"


def _passage(spec: ConsultSpec, question: Question) -> str:
    if TASKS[spec.task].rewrites_input:  # A summary or translation is judged by its source.
        return question.text
    return question.context or "\n".join(question.references)


def requests(
    spec: ConsultSpec, question: Question, found: Generation, claims: Claims | None
) -> list[Question]:
    """Ask an extractor about each sentence, or, if `claims` are given, a judge about each claim."""
    if claims is None:
        parts = [found.greedy.text[slice(*s)] for s in sentences(found.greedy.text, spec.language)]
        asked = [*zip(parts, [question.text[-300:], *parts], strict=False)]
    else:
        topic = "" if TASKS[spec.task].rewrites_input else f"In reply to: {question.text}\n"
        asked = [
            (f"{c.statement}\n{topic}".strip(), _passage(spec, question)) for c in claims.found
        ]
    return [
        Question(name_of(found.id, n), text, [], context) for n, (text, context) in enumerate(asked)
    ]


def read_replies(paths: Iterable[File]) -> dict[str, str]:
    return replies_in(store.read_records(Generation, paths))


def replies_in(generations: Iterable[Generation]) -> dict[str, str]:
    """Return the replies by their ids. A list that was cut off loses its unfinished line."""
    texts = {}
    for found in generations:
        text = "" if found.status else found.greedy.text  # A refusal lists no claims.
        whole, _, _ = text.rpartition("\n")
        texts[found.id] = whole if found.greedy.truncated and whole else text
    return texts


def listed_claims(reply: str) -> list[str]:
    """Return a reply's distinct lines. If some have bullets, the others are dropped as chatter."""
    lines = [line for line in reply.splitlines() if line.strip()]
    items = [line[found.end() :] for line in lines if (found := _BULLET.match(line))] or lines
    return [*dict.fromkeys(filter(None, map(str.strip, items)))]


def judged(id_: str, claims: Claims, replies: Mapping[str, str]) -> Claims:
    """Add the judge's labels, if it was asked. Any reply but yes or no leaves one unknown."""

    def wrong(number: int) -> bool | None:
        said = re.match(r"\W*(yes|no)\b", replies[name_of(id_, number)].lower())
        return said[1] == "no" if said else None

    if not replies:
        return claims
    return Claims([replace(claim, wrong=wrong(n)) for n, claim in enumerate(claims.found)])
