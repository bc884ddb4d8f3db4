"""Find which column holds what, and make a question of a row's cells."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

from secondguess.config.specs import Layout
from secondguess.data import cells as cell
from secondguess.data.choices import Options, options_of
from secondguess.data.columns import (
    Cells,
    Column,
    header_of,
    is_filled,
    named,
    numbered,
    plain,
    stem,
    values_in,
    values_of,
)
from secondguess.data.layouts import KEYS, PLAIN, KnownLayout, layout_of, usual_names
from secondguess.data.logs import logged_tokens, messages_in, unknown_tokens
from secondguess.errors import UserError
from secondguess.records import GivenScore, Question
from secondguess.tasks.registry import TASKS
from secondguess.text.conversations import Conversation, read_conversation

RESULT = re.compile(r"(?:\A|\s)####\s*(-?\$?[\d.,/]*\d)\s*\Z")  # ends a solution of GSM8K
# These types of promptfoo's assertions state the answer. Others are rubrics, code or denials.
_STATING = re.compile(r"equals|i?contains(-any)?|starts-with|similar|factuality")
_ASSERTION = re.compile(
    r"((?:not-)?(?:i?contains|is|llm|model|answer|context|starts)(?:-[a-z-]+)?|(?:not-)?(?:equals"
    r"|similar|regex|javascript|python|fn|eval|grade|factuality|levenshtein|rouge-n|bleu|latency"
    r"|cost|perplexity|webhook|classifier|moderation|g-eval|file))(?:\([\d.]+\))?(?::(.*))?",
    re.DOTALL,
)

Source = tuple[str, Sequence[Column]]  # a name, and the columns that it stands for


class RowReader:
    """A row reader makes questions of rows, and looks up the columns once for each header."""

    def __init__(self, layout: Layout, known: KnownLayout = PLAIN) -> None:
        self.layout, self.known = layout, known
        self._task = TASKS[layout.task]
        self._sources = lru_cache(maxsize=2**10)(self._find_sources)
        self._labels_seen: set[str] = set()

    def reference_candidates(self, names: tuple[str, ...]) -> list[Source]:
        """Return the columns with a usual name for references, the likeliest first."""
        layout, columns = self.layout, self.layout.columns
        taken = {*map(plain, [*layout.taken, columns.question or "", *(columns.choices or [])])}
        free = [(i, name) for i, name in enumerate(names) if plain(name) not in taken]
        usual = usual_names("references", self._task.rewrites_input)
        usual += KEYS.split("|") if self._task.has_choices else []
        kinds = (numbered(free, stem(name)) for name in usual)
        return [(names[found[0][0]], found) for found in kinds if found]

    def _find_sources(self, names: tuple[str, ...]) -> dict[str, list[Source]]:
        """Return where each part of a question may be. The first with a value counts."""
        layout, columns = self.layout, self.layout.columns
        keys, taken = [plain(name) for name in names], {*map(plain, layout.taken)}

        def source(wanted: Sequence[str]) -> Source:
            return "+".join(wanted), [column for name in wanted for column in named(names, name)]

        def find(role: str, wanted: str | None) -> list[Source]:
            if wanted:
                return [source([wanted])]
            own = [name for name in self.known.columns.get(role, "").split("|") if name]
            own = [name for name in own if role != "references" or plain(name) not in taken]
            found = [one for name in own if (one := source(name.split("+")))[1]]
            # A text to rewrite stands alone, whatever instructions or messages lie beside it.
            if found and not (role == "question" and self._task.rewrites_input):
                return found
            if role == "references":
                return self.reference_candidates(names)[:1]
            usual = map(plain, usual_names(role, self._task.rewrites_input))
            chosen = next((key for key in usual if key in keys), None)
            same: list[Column] = [(i, None) for i, key in enumerate(keys) if key == chosen]
            return [(names[same[0][0]], same)] if same else found

        given = columns.references
        return {
            "id": find("id", columns.id),
            "question": find("question", columns.question or columns.messages),
            "context": find("context", columns.context),
            "references": find("references", None) if given is None else [source(given)],
        }

    def read(self, cells: Cells, role: str) -> tuple[str, list[Any]]:
        """Return the name and the values of a row's `id`, `question`, `context` or `references`."""
        return _first_filled(cells, self._sources(header_of(cells))[role])

    def likeness(self, header: Iterable[str]) -> int:
        """Rate how much a row looks like the header, with 0 if it names no column of questions."""
        names = tuple(header)
        sources, known = self._sources(names), layout_of(names)
        has = {role: any(columns for _, columns in own) for role, own in sources.items()}
        is_named = self.layout.columns.question or self.layout.columns.messages
        is_known = not is_named and ("question" in known.columns or known.nests)
        if not has["question"] and not is_known:
            return 0
        has_answers = bool(self.layout.answers and named(names, self.layout.answers))
        return 1 + has["references"] + has["id"] + has_answers

    def image_columns(self, names: Iterable[str]) -> list[str]:
        """Return the kinds of column that may hold the images, the likeliest first."""
        if isinstance(chosen := self.layout.columns.image, str):
            return [chosen]
        stems = {*map(stem, names)} if chosen is not False else set()
        return [kind for kind in map(plain, usual_names("image")) if kind in stems]

    def images(self, cells: Cells, column: str) -> list[Any]:
        """Return a row's images, of which `image 1` and `image 2` or a list may hold several."""
        return [item for value in values_of(cells, column) for item in cell.listed(value)]

    def skips(self, place: str, cells: Cells) -> bool:
        name = self.layout.columns.skip
        return bool(name and cell.share(place, name, _value(place, cells, name), cell.YES))

    def options(self, place: str, cells: Cells) -> Options:
        names = self.layout.columns.choices or []
        own = [(name, value) for name in names for value in values_of(cells, name) or [None]]
        return options_of(place, own, self.layout.separator)

    def references(self, place: str, values: list[Any]) -> list[str]:
        separator = self.layout.separator
        if self.known is PLAIN and not separator and all(map(cell.is_simple, values)):
            return [*filter(None, map(str.strip, values))]
        if self.layout.columns.references is None:
            separator = separator or self.known.separator
            if self.known.has_assertions:
                values = [stated for value in values for stated in _stated(value)]
        found = cell.texts(place, [_reply(place, value) for value in values], separator)
        if self._task.rewrites_input:
            return found
        return [end[1] if "####" in one and (end := RESULT.search(one)) else one for one in found]

    def conversation(self, place: str, cells: Cells, name: str, asked: list[Any]) -> Conversation:
        """Return the question with what came before it. `asked` has the values of column `name`."""
        columns = self.layout.columns
        if len(asked) == 1 and (messages := messages_in(asked[0])):
            return read_conversation(messages, place)
        if columns.messages and not columns.question:
            _refuse_other_lists(place, name, asked)
        if "+" in name and not columns.question:
            text = self.known.joiner.join(filter(None, (cell.text(place, one) for one in asked)))
        else:
            text = cell.text(place, cell.only_value(place, name, asked))
        if not (text := text or self.known.unasked):
            raise UserError(f"{place}: there is no `question`. Add it, or remove the row.")
        if self._task.rewrites_input:  # dialogues and articles have lines
            text = text.replace("\r\n", "\n")
        if columns.messages and columns.question not in (None, columns.messages):
            return _after(place, columns.messages, values_of(cells, columns.messages), text)
        return Conversation([], text, None, [])

    def passages(self, place: str, values: list[Any], talk: Conversation) -> list[str]:
        if bar := self.known.passage_separator:  # One with a space beside it may be a table's.
            between = rf"(?<=\S){re.escape(bar)}(?=\S)"
            values = [
                re.split(between, one) if isinstance(one := cell.parsed(value), str) else value
                for value in values
            ]
        return cell.passages(place, values) or talk.passages

    def question(self, place: str, cells: Cells, number: int) -> Question:
        """Return a row's question, without its options. A row without an id gets its `number`."""
        layout, sources = self.layout, self._sources(header_of(cells))
        name, asked = _first_filled(cells, sources["question"])
        is_plain = not (layout.context or layout.columns.messages) and len(asked) == 1
        if is_plain and cell.is_simple(asked[0]) and (text := asked[0].strip()):
            history, context = [], ""
        else:
            talk = self.conversation(place, cells, name, asked)
            text, history, context = talk.question, talk.history, ""
            if layout.context:
                values = _first_filled(cells, sources["context"])[1]
                context = "\n\n".join(self.passages(place, values, talk))
        own_id = cell.text(place, cell.only_value(place, *_first_filled(cells, sources["id"])))
        return Question(
            id=own_id or f"{layout.id_prefix}{number}",
            text=text,
            references=self.references(place, _first_filled(cells, sources["references"])[1]),
            context=context,
            history=history,
            scores=[
                GivenScore(name, cell.score(place, name, _value(place, cells, name)))
                for name in layout.scores
            ],
            row=self.row(cells) if layout.row else "",
            **(self._given(place, cells, layout.answers) if layout.answers else {}),
        )

    def row(self, cells: Cells) -> str:
        """Return a row as plugins get it. A column that is read only in part counts as another."""
        layout, header = self.layout, header_of(cells)
        roles = ["id", "question", "references", *(["context"] if layout.context else [])]
        read = [one for role in roles for _, own in self._sources(header)[role] for one in own]
        names = [layout.columns.messages, layout.logprobs, *layout.taken]
        names += (layout.columns.choices or []) if self._task.has_choices else []
        read += [one for name in filter(None, names) for one in named(header, name)]
        return row_text(cells, {header[position] for position, inner in read if inner is None})

    def _given(self, place: str, cells: Cells, column: str) -> dict[str, Any]:
        """Return the fields of a question that belong to its existing answer."""
        layout, written = self.layout, written_answer(place, cells, column)
        given: dict[str, Any] = {"answer": cell.text(place, written)}
        if layout.samples:
            values = [value for name in layout.samples for value in values_of(cells, name)]
            given["samples"] = cell.texts(place, values)
        if layout.logprobs:
            values = values_of(cells, layout.logprobs)
            stored = values[0] if len(values) == 1 else values  # Each token may be a value.
            tokens = logged_tokens(stored, place, given["answer"])
            given["logprobs"] = tokens or unknown_tokens(given["answer"])
        if name := layout.correct or layout.wrong:
            values = values_of(cells, name)
            if len(values) == 1 and cell.is_spans(spans := cell.parsed(values[0])):
                whole = written if isinstance(written, str) else given["answer"]
                claims = cell.wrong_claims(place, name, spans, whole)
                return given | {"quality": float(not spans), "claims": claims}
            given["quality"] = self._quality(place, name, cell.only_value(place, name, values))
        return given

    def _quality(self, place: str, name: str, value: Any) -> float | None:
        if self.layout.wrong:
            wrong = cell.share(place, name, value, cell.WRONG)
            return None if wrong is None else 1 - wrong
        quality = cell.share(place, name, value, cell.RIGHT)
        if quality == 0:
            self._labels_seen.add(cell.text(place, value).removesuffix(".0"))
            if {"0", "-1"} <= self._labels_seen:
                raise UserError(
                    f"{place}: `{name}` has both 0 and -1, and either may mean a wrong answer. "
                    "Empty the cells of the answers that nobody has judged."
                )
        return quality


def row_text(cells: Cells, read: Collection[str]) -> str:
    """Return what `plugins.rows.Row` is made from: the other columns, and those that are `read`."""
    sides = ({name: v for name, v in cells if (name in read) == side} for side in (False, True))
    return json.dumps([*map(cell.typed, sides)])


def _first_filled(cells: Cells, sources: Sequence[Source]) -> tuple[str, list[Any]]:
    name, values = "", []
    for name, columns in sources:
        values = values_in(cells, columns)
        if len(sources) == 1 or any(is_filled(value) and value != [] for value in values):
            return name, values
    return name, values


def _value(place: str, cells: Cells, name: str) -> Any:
    return cell.only_value(place, name, values_of(cells, name))


def _reply(place: str, value: Any) -> Any:
    """Of a conversation, return the assistant's last turn. Return any other value as it is."""
    if not (messages := messages_in([value] if isinstance(value, dict) else value)):
        return value
    # The column may hold nothing but the reply.
    return read_conversation([{"role": "user", "content": "?"}, *messages], place).answer


def written_answer(place: str, cells: Cells, name: str) -> Any:
    """Return an existing answer, with the space around it that its spans count."""
    values = values_of(cells, name)
    if len(values) == 1 and cell.is_simple(values[0]):
        return values[0]
    values = [_reply(place, value) for value in values]
    if len(values) == 1 and len(items := cell.listed(values[0])) == 1:
        values = items
    return cell.only_value(place, name, values)


def _refuse_other_lists(place: str, name: str, values: list[Any]) -> None:
    for value in values:
        if isinstance(value, list | dict) and value:
            read_conversation(value, place)  # It says what a message lacks.
        if isinstance(value, str) and re.match(r"\s*\[\s*\{", value):
            raise UserError(
                f"{place}: `{name}` starts like a list of messages, and is none. It may have been "
                "cut off. Correct it, or remove the row."
            )


def _after(place: str, name: str, earlier: list[Any], question: str) -> Conversation:
    """Return a conversation that goes on with `question`, unless it has come to that already."""
    messages = [message for value in earlier for message in messages_in(value) or []]
    if not messages and any(is_filled(one) and cell.parsed(one) != [] for one in earlier):
        raise UserError(f"{place}: `{name}` holds no messages. Give each a `role` and a `content`.")
    whole = read_conversation([*messages, {"role": "user", "content": question}], place)
    is_repeated = whole.question != question or any(t.role == "user" for t in whole.history)
    if is_repeated and (own := read_conversation(messages, place)).question == question:
        return own
    return whole


def _stated(value: Any) -> list[Any]:
    """Return the answers that promptfoo's assertions state."""
    value = cell.parsed(value) if isinstance(value, str) and "type" in value else value
    if isinstance(value, list):
        return [stated for item in value for stated in _stated(item)]
    if isinstance(value, dict):
        return [value.get("value")] if _STATING.fullmatch(str(value.get("type"))) else []
    if not (found := _ASSERTION.fullmatch(str(value).strip())):
        return [value]
    if not _STATING.fullmatch(found[1]):
        return []
    return (found[2] or "").split(",") if found[1].endswith("-any") else [found[2]]
