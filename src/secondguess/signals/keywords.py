"""Find the keywords that the detector `focus` reads. This needs spaCy, an optional extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from secondguess.records import Answer, Generation, Keywords
from secondguess.signals.registry import signal

_PARTS_OF_SPEECH = {"NOUN", "PROPN", "NUM"}


def keywords(answer: Answer, tagged: Any) -> Keywords:
    marked = np.zeros(len(answer.text), dtype=bool)
    for word in tagged:
        marked[word.idx : word.idx + len(word)] = word.ent_type or word.pos_ in _PARTS_OF_SPEECH
    return Keywords(np.array([marked[start:end].any() for start, end in answer.spans], dtype=bool))


@signal("keywords", Keywords, "tagger", depends_on_seed=False)
def tag(generations: Sequence[Generation], tagger: Any) -> list[Keywords]:
    answers = [generation.greedy for generation in generations]
    return [*map(keywords, answers, tagger.pipe(answer.text for answer in answers))]
