"""Check what a caller asks, and turn it into a question."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from secondguess.config.specs import GenerationSpec
from secondguess.errors import UserError, unknown
from secondguess.records import Question

_KEYS = ("question", "id", "context", "image", "answer", "samples", "references")


def _image(value: Any, place: str) -> str:
    if value is None or (isinstance(value, str) and not value):
        return ""
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{place}: `image` is the path of a file. Save the image, and give that.")
    if not os.path.isfile(path := Path(value).expanduser()):  # noqa: PTH113
        raise UserError(f"{place}: there is no file {str(value)[:200]}. Give an image's path.")
    return str(path.resolve())


def question_from(
    entry: str | Mapping[str, Any], number: int, spec: GenerationSpec, needs_answer: bool
) -> Question:
    """`number` is the entry's place in its list."""
    given = dict(entry) if isinstance(entry, Mapping) else {"question": entry}
    place = f"Question {number}"
    for name in given.keys() - _KEYS:
        raise UserError(f"{place}: {unknown('key', name, _KEYS)}")
    text, answer, samples, context = map(given.get, ("question", "answer", "samples", "context"))
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"{place} is {text!r}. Give a text.")
    texts = [answer or "", context or "", *(() if samples is None else samples)]
    if isinstance(samples, str) or not all(isinstance(item, str) for item in texts):
        raise UserError(f"{place}: `answer` and `context` are texts, and `samples` a list of them.")
    if answer is None and (samples is not None or needs_answer):
        raise UserError(f"{place} needs its `answer`. Use `checker.score(question, answer)`.")
    if answer is not None and spec.model.endpoint and spec.needs:
        raise UserError(
            f"{place}: an endpoint gives no log-probabilities for an answer that you supply. "
            f"Use a local model, or only these: {', '.join(spec.fallbacks[0])}."
        )
    if spec.wording.has_context != (context is not None):
        raise UserError(
            f"{place}: a `context` and a `{{context}}` in the prompt's template go together. "
            "Give both or neither."
        )
    return Question(
        id=str(given.get("id", number)),
        text=text.strip(),
        references=[],
        context=(context or "").strip(),
        answer=answer,
        samples=None if samples is None else [*samples],
        image=_image(given.get("image"), place),
    )
