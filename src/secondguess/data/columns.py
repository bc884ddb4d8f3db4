"""Find which column holds what, and make a question of a row's cells. Values stay as typed."""

import ast
import contextlib
import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from secondguess.config.specs import Layout
from secondguess.errors import UserError
from secondguess.records import Question
from secondguess.tasks.registry import TASKS

LONGEST_TEXT = 1_000_000  # characters

# Column names without case, spaces or punctuation. The first one that a file has is used, so a new
# name goes last.
_ID = ["id", "questionid", "qid"]
_QUESTION = ["question", "questions", "query", "prompt"]
_REFERENCE = ["reference", "goldenanswer", "goldanswer", "rightanswer", "correctanswer", "answer"]
_CONTEXT = ["context", "passage", "knowledge", "support"]
_IMAGE = [
    *("decodedimage", "image", "img", "imagepath", "imgpath", "imagefile", "imagefilename"),
    *("imagename", "picture", "photo", "imageurl"),
]
# A translation's or a summary's input and references may also be called:
_SOURCE = ["source", "dialogue", "document", "article", "text"]
_TARGET = ["translation", "summary", "highlight"]
_OTHER_QUESTION = ["input", "questiontext"]
_OTHER_REFERENCE = [
    *("target", "referenceanswer", "expectedanswer", "expectedoutput", "expected"),
    *("groundtruth", "gold", "solution"),
]

_YES = dict.fromkeys(["true", "yes", "y"], 1.0) | dict.fromkeys(["false", "no", "n"], 0.0)
_RIGHT = _YES | {"right": 1.0, "correct": 1.0, "wrong": 0.0, "incorrect": 0.0}
_WRONG = _YES | {"right": 0.0, "correct": 0.0, "wrong": 1.0, "incorrect": 1.0}
_BLANK = {"", "nan", "na", "n/a", "null", "none"}
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_LIST_START = re.compile(r"""\s*\[\s*["']""")
_PUNCTUATION = re.compile(r"[\W_]")

Cells = Sequence[tuple[str, Any]]  # each column's name and value
_Column = tuple[int, str | None]  # its position, and the name of a nested value in it


def plain(name: str) -> str:
    return _PUNCTUATION.sub("", name.casefold()) or name.strip()


def _stem(name: str) -> str:
    """Return a column's kind, which is `answer` for both `answers` and `answer 2`."""
    return re.sub(r"s?\d*$", "", plain(name), count=1)


@lru_cache(maxsize=2**10)
def _named(names: tuple[str, ...], wanted: str) -> Sequence[_Column]:
    """Return the columns that the study calls `wanted`, or else its numbered columns."""
    for same in (str, plain):
        if found := [(i, None) for i, name in enumerate(names) if same(name) == same(wanted)]:
            return found
    outer, dot, inner = wanted.partition(".")
    if dot:
        return [(position, inner) for position, _ in _named(names, outer)]
    return _numbered(enumerate(names), plain(wanted).removesuffix("s"))


def _numbered(names: Iterable[tuple[int, str]], stem: str | None) -> list[_Column]:
    """Return the columns of one kind in the order of their numbers, wherever they stand."""
    numbers = {i: re.sub(r"^.*\D", "", plain(name)) for i, name in names if _stem(name) == stem}
    return [(i, None) for i in sorted(numbers, key=lambda i: (len(numbers[i]), numbers[i]))]


def _values(cells: Cells, columns: Iterable[_Column]) -> list[Any]:
    values = []
    for position, inner in columns:
        if inner is None:
            values.append(cells[position][1])
            continue
        for item in _listed(cells[position][1]):
            if isinstance(item, dict):
                values += _values([*item.items()], _named(tuple(item), inner))
    return values


class RowReader:
    """A row reader makes questions of rows, and looks up the columns once for each header."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._rewrites_input = TASKS[layout.task].rewrites_input
        self._roles = lru_cache(maxsize=2**10)(self._find_roles)

    def _find_roles(self, names: tuple[str, ...]) -> dict[str, Sequence[_Column]]:
        """Return the columns that hold each part of a question."""
        layout, columns = self.layout, self.layout.columns
        source, target = (_SOURCE, _TARGET) if self._rewrites_input else ([], [])
        keys = [plain(name) for name in names]

        def find(wanted: str | None, usual: Sequence[str] = ()) -> Sequence[_Column]:
            if wanted:
                return _named(names, wanted)
            chosen = next((key for key in usual if key in keys), None)
            return [(i, None) for i, key in enumerate(keys) if key == chosen]

        if columns.references is None:
            taken = {*map(plain, [*layout.taken, columns.question or ""])}
            free = [(i, name) for i, name in enumerate(names) if keys[i] not in taken]
            kinds = (_numbered(free, stem) for stem in _REFERENCE + target + _OTHER_REFERENCE)
            references = next(filter(None, kinds), [])
        else:
            references = [column for name in columns.references for column in find(name)]
        return {
            "id": find(columns.id, _ID),
            "question": find(columns.question, _QUESTION + source + _OTHER_QUESTION),
            "context": find(columns.context, _CONTEXT),
            "references": references,
            "answer": find(layout.answers),
            "samples": [column for name in layout.samples or [] for column in find(name)],
            "quality": find(layout.correct or layout.wrong),
            "skip": find(columns.skip),
        }

    def _read(self, cells: Cells, role: str) -> list[Any]:
        return _values(cells, self._roles(tuple(name for name, _ in cells))[role])

    def likeness(self, names: Iterable[str]) -> int:
        """Rate how much a row looks like the header, with 0 if it names no column of questions."""
        cells = [(name, name) for name in names]
        if not self._read(cells, "question"):
            return 0
        return 1 + sum(bool(self._read(cells, role)) for role in ("references", "id", "answer"))

    def has_references(self, cells: Cells) -> bool:
        """Tell whether there is a column of references, even an empty one."""
        return bool(self._read(cells, "references"))

    def check_columns(self, place: str, names: Sequence[str], first: Cells) -> None:
        """Refuse a missing column. `names` are all rows', since JSON may leave out empty values."""
        layout, cells = self.layout, [*first, *((name, None) for name in names)]
        listed = f"Its columns are: {', '.join(filter(None, names))[:300]}."
        wanted = [
            *layout.columns.model_dump(exclude={"references", "image"}).values(),
            layout.columns.image if isinstance(layout.columns.image, str) else None,
            *(layout.columns.references or []),
            *(layout.answers, *(layout.samples or []), layout.correct, layout.wrong),
        ]
        for name in filter(None, wanted):
            if not _values(cells, _named(tuple(key for key, _ in cells), name)):
                raise UserError(f"{place} has no column `{name}`. {listed} Correct the study.")
        if not self._read(cells, "question"):
            raise UserError(
                f"{place} has no `question` column. {listed} Rename one, or name it in the "
                "dataset's `columns: {question: NAME}`."
            )

    def image_columns(self, names: Iterable[str]) -> list[str]:
        """Return the kinds of column that may hold the images, the likeliest first."""
        if isinstance(named := self.layout.columns.image, str):
            return [named]
        stems = {*map(_stem, names)} if named is not False else set()
        return [stem for stem in _IMAGE if stem in stems]

    def images(self, cells: Cells, column: str) -> list[Any]:
        """Return a row's images, of which `image 1` and `image 2` or a list may hold several."""
        values = _values(cells, _named(tuple(name for name, _ in cells), column))
        return [item for value in values for item in _listed(value)]

    def skips(self, place: str, cells: Cells) -> bool:
        name = self.layout.columns.skip
        return bool(name and _share(place, name, self._read(cells, "skip"), _YES))

    def question(self, place: str, cells: Cells, number: int) -> Question:
        """Return a row's question. A row without an id gets its `number`."""
        layout, columns = self.layout, self.layout.columns
        roles = self._roles(tuple(name for name, _ in cells))

        def single(role: str, name: str | None) -> str | None:
            return _single(place, name or role, _values(cells, roles[role]))

        text = single("question", columns.question)
        if not text:
            raise UserError(f"{place}: there is no `question`. Add it, or remove the row.")
        if self._rewrites_input:  # dialogues and articles have lines
            text = text.replace("\r\n", "\n")
        context = single("context", columns.context) if layout.context else ""
        if context is None:
            raise UserError(
                f"{place}: there is no `context`. Add that column, or take `{{context}}` out of "
                "the prompt's template and `context` out of the dataset's `columns`."
            )
        references = _texts(place, _values(cells, roles["references"]), layout.separator)
        quality = None
        if name := layout.correct or layout.wrong:
            words = _RIGHT if layout.correct else _WRONG
            quality = _share(place, name, _values(cells, roles["quality"]), words)
        return Question(
            id=single("id", columns.id) or f"{layout.id_prefix}{number}",
            text=text,
            references=references,
            context=context,
            answer=layout.answers and (single("answer", layout.answers) or ""),
            samples=layout.samples and _texts(place, _values(cells, roles["samples"])),
            quality=1 - quality if layout.wrong and quality is not None else quality,
        )


def _single(place: str, name: str, values: list[Any]) -> str | None:
    if len(values) > 1:
        raise UserError(f"{place}: two columns are called `{name}`. Rename one.")
    return _text(place, values[0]) if values else None


def _share(place: str, name: str, values: list[Any], words: dict[str, float]) -> float | None:
    said = (_single(place, name, values) or "").casefold()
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
    """Return a cell's items. It may hold a list of texts, as JSON, Python or NumPy writes it."""
    if isinstance(value, str) and _LIST_START.match(value):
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
    if isinstance(value, (list, dict, bytes)):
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
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise UserError(f"{place}: a \\u escape is half of a character. Complete or remove it.")
    return text.replace("\N{NO-BREAK SPACE}", " ").strip()  # pasted from a page, and unseen
