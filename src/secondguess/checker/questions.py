"""Check what a caller asks, and turn it into a question."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from secondguess.config.specs import GenerationSpec
from secondguess.data.logs import logged_tokens
from secondguess.data.rows import row_text
from secondguess.errors import UserError, unknown
from secondguess.records import LETTERS, GivenScore, LoggedToken, Question
from secondguess.tasks.registry import TASKS
from secondguess.text.conversations import read_conversation

_KEYS = (
    *("question", "id", "context", "image", "answer", "samples", "references"),
    *("choices", "messages", "logprobs", "scores", "row"),
)
Entry = str | Mapping[str, Any]


def _image(value: Any, place: str) -> str:
    if value is None or (isinstance(value, str) and not value):
        return ""
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{place}: `image` is the path of a file. Save the image, and give that.")
    if not os.path.isfile(path := Path(value).expanduser()):  # noqa: PTH113
        raise UserError(f"{place}: there is no file {str(value)[:200]}. Give an image's path.")
    return str(path.resolve())


def _texts(value: Any, name: str, place: str) -> list[str]:
    items = (
        [*value] if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [0]
    )
    if not all(isinstance(item, str) for item in items):
        raise UserError(f"{place}: `{name}` is a list of texts.")
    return [*map(str, items)]


def _from_messages(given: dict[str, Any], place: str, spec: GenerationSpec) -> dict[str, Any]:
    """Return the keys that a conversation stands for."""
    if given.get("question") is not None:
        raise UserError(f"{place}: the last user turn is the question. Remove `question`.")
    found = read_conversation(given["messages"], place)
    passages = found.passages if found.passages and spec.wording.has_context else None
    read = {"question": found.question, "answer": found.answer, "context": passages}
    return read | {"history": found.history} | {k: v for k, v in given.items() if v is not None}


def _context(value: Any, place: str, spec: GenerationSpec) -> str:
    if spec.wording.has_context != (value is not None):
        raise UserError(
            f"{place}: a `context` and a `{{context}}` in the prompt's template go together, and "
            'the task "grounded" has that. Give both or neither.'
        )
    passages = [value or ""] if isinstance(value, str | None) else _texts(value, "context", place)
    return "\n\n".join(filter(None, map(str.strip, passages)))


def _choices(value: Any, place: str, spec: GenerationSpec) -> list[str]:
    if TASKS[spec.wording.task].has_choices != (value is not None):
        raise UserError(
            f'{place}: `choices` and the task "multiple-choice" go together. Give both or neither.'
        )
    choices = [] if value is None else [one.strip() for one in _texts(value, "choices", place)]
    if value is not None and not 2 <= len(choices) <= len(LETTERS):
        raise UserError(f"{place} has {len(choices)} `choices`. Give from 2 to {len(LETTERS)}.")
    return choices


def _scores(value: Any, place: str) -> list[GivenScore]:
    try:
        return [GivenScore(name, float(score)) for name, score in dict(value or {}).items()]
    except (TypeError, ValueError):
        raise UserError(f"{place}: `scores` maps the names of columns to numbers.") from None


def _row(value: Any, place: str) -> str:
    if value is None:
        return ""
    if not hasattr(value, "items"):
        raise UserError(f"{place}: `row` maps the names of columns to their values.")
    return row_text([*value.items()], ())


def _logprobs(
    value: Any, answer: str | None, place: str, spec: GenerationSpec
) -> list[LoggedToken]:
    if value is not None and spec.model.backend != "file":
        raise UserError(
            f"{place}: a checker with a model reads no stored `logprobs`. Remove them, or use "
            "`Checker(None)`."
        )
    if value is None and answer and spec.model.backend == "file" and spec.needs:
        raise UserError(
            f"{place} needs its `logprobs`. Give them, or detectors that read only text."
        )
    value = value.tolist() if hasattr(value, "tolist") else value
    value = [*value] if isinstance(value, tuple) else value
    return [] if value is None else logged_tokens(value, place, answer or "")


def question_from(entry: Entry, number: int, spec: GenerationSpec, needs_answer: bool) -> Question:
    """`number` is the entry's place in its list."""
    given: dict[str, Any] = dict(entry) if isinstance(entry, Mapping) else {"question": entry}
    place = f"Question {number}"
    for name in given.keys() - _KEYS:
        raise UserError(f"{place}: {unknown('key', name, _KEYS)}")
    if is_conversation(entry):
        given = _from_messages(given, place, spec)
    text, answer, samples = map(given.get, ("question", "answer", "samples"))
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"{place} is {text!r}. Give a text.")
    if not isinstance(answer, str | None):
        raise UserError(f"{place}: `answer` is a text.")
    if answer is None and (samples is not None or needs_answer):
        raise UserError(f"{place} needs its `answer`. Use `checker.score(question, answer)`.")
    if answer is not None and spec.model.endpoint and spec.needs:
        raise UserError(
            f"{place}: an endpoint gives no log-probabilities for an answer that you supply. "
            f"Use a local model, or only these: {', '.join(spec.fallbacks[0])}."
        )
    return Question(
        id=str(given.get("id", number)),
        text=text.strip(),
        references=[],
        answer=answer,
        samples=None if samples is None else _texts(samples, "samples", place),
        context=_context(given.get("context"), place, spec),
        image=_image(given.get("image"), place),
        choices=_choices(given.get("choices"), place, spec),
        history=given.get("history", []),
        logprobs=_logprobs(given.get("logprobs"), answer, place, spec),
        scores=_scores(given.get("scores"), place),
        row=_row(given.get("row"), place),
    )


def is_conversation(entry: Entry) -> bool:
    return isinstance(entry, Mapping) and entry.get("messages") is not None


def entries_of(questions: Entry | Iterable[Entry]) -> list[Entry]:
    """A bare list of messages is one conversation."""
    entries = [questions] if isinstance(questions, str | Mapping) else [*questions]
    if entries and all(isinstance(entry, Mapping) and "role" in entry for entry in entries):
        return [{"messages": entries}]
    return entries
