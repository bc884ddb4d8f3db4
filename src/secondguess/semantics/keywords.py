"""Focus's keywords, by spaCy, which is an optional extra."""

import time
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from secondguess.errors import UserError, first_line
from secondguess.records import Answer, Generation, Keywords, Origin
from secondguess.shards import fill_signal
from secondguess.store import File

_PARTS_OF_SPEECH = {"NOUN", "PROPN", "NUM"}


def load_tagger(source: str) -> Any:
    try:
        import spacy

        return spacy.load(source, exclude=["parser", "lemmatizer"])
    except (ImportError, OSError) as error:
        raise UserError(
            f"`focus` needs spaCy and its pipeline {source}: {first_line(error)}\nRun `pip "
            "install spacy && python -m spacy download en_core_web_sm` (in a checkout, `make "
            "tagger`), name another pipeline in `helpers.tagger`, or leave `focus` out."
        ) from None


def revision_of(tagger: Any) -> str:
    return str(tagger.meta["version"])


def keywords(answer: Answer, tagged: Any) -> Keywords:
    marked = np.zeros(len(answer.text), dtype=bool)
    for word in tagged:
        marked[word.idx : word.idx + len(word)] = word.ent_type or word.pos_ in _PARTS_OF_SPEECH
    return Keywords(np.array([marked[start:end].any() for start, end in answer.spans], dtype=bool))


def tag(tagger: Any, generations: Sequence[Generation]) -> list[Keywords]:
    answers = [generation.greedy for generation in generations]
    return [*map(keywords, answers, tagger.pipe(answer.text for answer in answers))]


def keyword_shard(path: File, generations: Sequence[Generation], source: str) -> None:
    tagger = load_tagger(source)
    revision = revision_of(tagger)

    def compute(new: list[Generation]) -> tuple[list[Keywords], Origin]:
        started = time.perf_counter()
        found = tag(tagger, new)
        seconds = (time.perf_counter() - started) / len(found)
        return found, Origin(revision, "float32", "", f"spacy {version('spacy')}", seconds, 1)

    fill_signal(path, generations, revision, compute)
