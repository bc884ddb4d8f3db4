"""Which column holds what, and the question that a row's cells make. Values stay as typed."""

import ast
import contextlib
import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from secondguess.errors import UserError
from secondguess.jobspec import Layout
from secondguess.records import Question

LONGEST_TEXT = 1_000_000  # characters

# Column names without case, spaces or punctuation. The first one that a file has is used, so a new
# name goes last.
_ID = ["id", "questionid", "qid"]
_QUESTION = ["question", "questions", "query", "prompt"]
_REFERENCE = ["reference", "goldenanswer", "goldanswer", "rightanswer", "correctanswer", "answer"]
_CONTEXT = ["context", "passage", "knowledge", "support"]
# A translation's or a summary's input and references may also be called:
_SOURCE = ["source", "dialogue", "document", "article", "text"]
_TARGET = ["translation", "summary", "highlight"]
_OTHER_QUESTION = ["input", "questiontext"]
_OTHER_REFERENCE = [
    *("target", "referenceanswer", "expectedanswer", "expectedoutput", "expected"),
    *("groundtruth", "gold", "solution"),
]

_YES = dict.fromkeys(["true", "yes", "y"], 1.0) | dict.fromkeys(["false", "no", "n"], 0.0)
_RIGHT = {"right": 1.0, "correct": 1.0, "wrong": 0.0, "incorrect": 0.0}
_BLANK = {"", "nan", "na", "n/a", "null", "none"}
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""

Cells = Sequence[tuple[str, Any]]  # each column's name and value


@lru_cache(maxsize=2**12)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


@lru_cache(maxsize=2**12)
def _stem(name: str) -> str:
    """`answers` and `answer 2` are columns of the kind `answer`."""
    return re.sub(r"s?\d*$", "", plain(name), count=1)


def _named(cells: Cells, wanted: str) -> list[Any]:
    """The values of a column that the study names, or else of its numbered columns."""
    for same in (str, plain):
        if found := [value for name, value in cells if same(name) == same(wanted)]:
            return found
    outer, dot, inner = wanted.partition(".")
    if dot:
        values = (item for value in _named(cells, outer) for item in _listed(value))
        nested = [_named([*item.items()], inner) for item in values if isinstance(item, dict)]
        return [value for found in nested for value in found]
    return _numbered(cells, plain(wanted).removesuffix("s"))


def _numbered(cells: Cells, stem: str | None) -> list[Any]:
    """In the order of their numbers, wherever the columns stand."""
    own = [
        (re.sub(r"^.*\D", "", plain(name)), value) for name, value in cells if _stem(name) == stem
    ]
    return [value for _, value in sorted(own, key=lambda cell: (len(cell[0]), cell[0]))]


class RowReader:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        more = layout.task != "qa"
        self._questions = _QUESTION + _SOURCE * more + _OTHER_QUESTION
        self._references = _REFERENCE + _TARGET * more + _OTHER_REFERENCE
        self._taken = {*map(plain, [*layout.taken, layout.columns.question or ""])}

    def likeness(self, names: Iterable[str]) -> int:
        """How much a row looks like the header: 0 if it names no column of questions."""
        cells, layout = [(name, name) for name in names], self.layout
        if not self._values(cells, layout.columns.question, self._questions):
            return 0
        others = self._reference_values(cells), self._values(cells, layout.columns.id, _ID)
        return 1 + sum(map(bool, [*others, layout.answers and _named(cells, layout.answers)]))

    def has_references(self, cells: Cells) -> bool:
        """Whether there is such a column, even an empty one."""
        return bool(self._reference_values(cells))

    def check_columns(self, place: str, names: Sequence[str], first: Cells) -> None:
        """`names` are those of all rows, since JSON may leave out an empty value."""
        layout, cells = self.layout, [*first, *((name, None) for name in names)]
        listed = f"Its columns are: {', '.join(filter(None, names))[:300]}."
        wanted = [
            *layout.columns.model_dump(exclude={"references"}).values(),
            *(layout.columns.references or []),
            *(layout.answers, *(layout.samples or []), layout.correct, layout.wrong),
        ]
        for name in filter(None, wanted):
            if not _named(cells, name):
                raise UserError(f"{place} has no column `{name}`. {listed} Correct the study.")
        if not self._values(cells, layout.columns.question, self._questions):
            raise UserError(
                f"{place} has no `question` column. {listed} Rename one, or name it in the "
                "dataset's `columns: {question: NAME}`."
            )

    def skips(self, place: str, cells: Cells) -> bool:
        name = self.layout.columns.skip
        return bool(name and _share(place, name, _single(place, name, _named(cells, name)), _YES))

    def question(self, place: str, cells: Cells, number: int) -> Question:
        """A row without an id gets its `number`."""
        layout, columns = self.layout, self.layout.columns

        def single(wanted: str | None, usual: Sequence[str] = ()) -> str | None:
            return _single(place, wanted or usual[0], self._values(cells, wanted, usual))

        text = single(columns.question, self._questions)
        if not text:
            raise UserError(f"{place}: there is no `question`. Add it, or remove the row.")
        if layout.task != "qa":  # dialogues and articles have lines
            text = text.replace("\r\n", "\n")
        context = single(columns.context, _CONTEXT) if layout.context else ""
        if context is None:
            raise UserError(
                f"{place}: there is no `context`. Add that column, or take `{{context}}` out of "
                "the prompt's template."
            )
        references = _texts(place, self._reference_values(cells), layout.separator)
        drawn = [value for name in layout.samples or [] for value in _named(cells, name)]
        quality = None
        if name := layout.correct or layout.wrong:
            words = _RIGHT if layout.correct else {word: 1 - x for word, x in _RIGHT.items()}
            quality = _share(place, name, single(name), _YES | words)
        return Question(
            id=single(columns.id, _ID) or f"{layout.id_prefix}{number}",
            text=text,
            references=references,
            context=context,
            answer=layout.answers and (single(layout.answers) or ""),
            samples=layout.samples and _texts(place, drawn),
            quality=1 - quality if layout.wrong and quality is not None else quality,
        )

    def _values(self, cells: Cells, wanted: str | None, usual: Sequence[str]) -> list[Any]:
        if wanted:
            return _named(cells, wanted)
        names = {plain(name) for name, _ in cells}
        chosen = next((name for name in usual if name in names), None)
        return [value for name, value in cells if plain(name) == chosen]

    def _reference_values(self, cells: Cells) -> list[Any]:
        if (wanted := self.layout.columns.references) is not None:
            return [value for name in wanted for value in _named(cells, name)]
        free = [(name, value) for name, value in cells if plain(name) not in self._taken]
        stems = {_stem(name) for name, _ in free}
        return _numbered(free, next((stem for stem in self._references if stem in stems), None))


def _single(place: str, name: str, values: list[Any]) -> str | None:
    if len(values) > 1:
        raise UserError(f"{place}: two columns are called `{name}`. Rename one.")
    return _text(place, values[0]) if values else None


def _share(place: str, name: str, text: str | None, words: dict[str, float]) -> float | None:
    said = (text or "").casefold()
    if said in _BLANK or said in words:
        return words.get(said)
    with contextlib.suppress(ValueError):
        if 0 <= (number := float(said.replace(",", "."))) <= 1:
            return number
    raise UserError(
        f"{place}: `{name}` is '{said[:60]}'. Write yes or no, true or false, or a number from 0 "
        "to 1, or leave it empty."
    )


def _listed(value: Any) -> list[Any]:
    """A list's items. A cell may hold a list of texts, as JSON, Python or NumPy writes it."""
    if isinstance(value, str) and re.match(r"""\s*\[\s*["']""", value):
        with contextlib.suppress(ValueError):
            return [*json.loads(value, parse_int=str, parse_float=str)]
        if re.fullmatch(rf"\s*\[\s*(?:{_STRING}[\s,]*)+\]\s*", value):
            with contextlib.suppress(ValueError, SyntaxError):
                return [*map(ast.literal_eval, re.findall(_STRING, value))]
    return value if isinstance(value, list) else [value]


def _texts(place: str, values: Iterable[Any], separator: str | None = None) -> list[str]:
    texts = [_text(place, item) for value in values for item in _listed(value)]
    if separator:
        texts = [part.strip() for text in texts for part in text.split(separator)]
    return [*filter(None, texts)]


def _text(place: str, value: Any) -> str:
    if isinstance(value, list | dict | bytes):
        raise UserError(
            f"{place}: expected a text, and found {str(value)[:60]}. Flatten it, or name the part "
            "in the dataset's `columns`, as in `references: answers.text`."
        )
    if isinstance(value, float):  # from a typed file, where 1989 may have become 1989.0
        value = None if math.isnan(value) else f"{value:.15g}"
    text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    if len(text) > LONGEST_TEXT:
        raise UserError(
            f"{place}: a text has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}. "
            "Shorten it."
        )
    if re.search("[\ud800-\udfff]", text):
        raise UserError(f"{place}: a \\u escape is half of a character. Complete or remove it.")
    return text.replace("\N{NO-BREAK SPACE}", " ").strip()  # pasted from a page, and unseen
