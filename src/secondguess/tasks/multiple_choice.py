"""Multiple choice: the prompt, and how to tell which option an answer picks."""

import re
from collections.abc import Sequence
from dataclasses import replace

from secondguess.records import LETTERS, with_options
from secondguess.tasks.prompts import Example, PromptTemplate
from secondguess.tasks.registry import TASKS, WITHOUT_PENALTY, Task


def _example(question: str, options: str, letter: str) -> Example:
    return Example(with_options(question, options.split(", ")), letter)


# Each letter is right once, so that the examples favour none.
MULTIPLE_CHOICE = PromptTemplate(
    "multiple-choice",
    "Choose the right option. Give only its letter.",
    "Question: {question}",
    "\nAnswer:",
    (
        _example("Which of these is a reed instrument?", "Cello, Harp, Oboe, Tuba", "C"),
        _example("Which river flows through Budapest?", "Danube, Elbe, Rhine, Volga", "A"),
        _example("How many sides has a hexagon?", "Three, Four, Five, Six", "D"),
        _example("What is a baby kangaroo called?", "Calf, Joey, Kid, Pup", "B"),
    ),
)

_OPENING = r"(?:[\s*_`\"'(\[{$]|\\[(\[]|\\(?:boxed|text\w*|math\w+)\{){0,20}+"
_BEFORE_LETTER = rf"{_OPENING}(?:(?:option|choice|letter)\b{_OPENING})?"
# A capital is a letter unless it starts a phrase, as in "A planet" and "I think".
_CAPITAL = r"(?:[B-HJ-Z]|[AI](?! ++(?!is\b|because\b|and\b|or\b)\w))(?![\w'\u2019]|[-/.]\w)"
_LETTER = rf"(?-i:({_CAPITAL}|[a-z](?=[).*}}\"]*+(?:\Z|\n)|\))))"
_STATED = re.compile(
    r"(?:\\boxed\{|####|<answer>|\bI(?: would|'d| will)? (?:choose|pick|select|go with)"
    r"|(?<!wrong )(?<!incorrect )(?<!second best )(?<!next best )(?<!another )(?<!tempting )"
    r"\b(?:answer|option|choice)\b(?: to (?:this|the|your) question)?[\"*]{0,3} ?"
    r"(?:(?:is|(?:would|should|must) be)\b"
    r"(?: (?:most )?(?:likely|probably|therefore))? ?:?|[:=\n])"
    rf"){_BEFORE_LETTER}{_LETTER}|\b{_LETTER}[)*]{{0,3}} is (?:the )?(?:right|correct|best)\b",
    re.IGNORECASE,
)
_FIRST = re.compile(
    rf"{_BEFORE_LETTER}{_LETTER}(?=[*_`\"']*+(?:[.):,\]}}$\n]|\s*+\Z| [-\u2013\u2014(]))",
    re.IGNORECASE,
)
_LISTED = re.compile(r"^[ *(-]{0,4}[A-Z][.):]", re.MULTILINE)
_LAST_LINE = re.compile(rf"\n{_OPENING}{_LETTER}\W*+\Z")
_ALONE = re.compile(r"\W*+([a-zA-Z])\W*+")
_ANOTHER = re.compile(
    rf"[*)\]]* ?(?:,|/|&|,? ?\b(?:or|and)\b){_OPENING}{_CAPITAL}(?! (?!and |or )\w)"
)
_DENIAL = re.compile(r"\b(?:not|no|neither|nor|never|except|cannot)\b|n['\u2019]t\b", re.IGNORECASE)


def letter_at(text: str, options: int) -> int | None:
    """Return where a text first names the letter that it picks of so many options, if it picks one.

    >>> letter_at("A is wrong, so the answer is (C).", 4), letter_at("A planet", 4)
    (30, None)
    """
    is_list = len(_LISTED.findall(text)) > 1  # of the options, which the answer goes through
    first = _ALONE.fullmatch(text) or (None if is_list else _FIRST.match(text))
    matches = filter(None, [*[*_STATED.finditer(text)][::-1], first, _LAST_LINE.search(text)])
    places = [found.start(found.lastindex or 0) for found in matches]
    places = [place for place in places if text[place].upper() in LETTERS[:options]]
    if not places or _ANOTHER.match(text, places[0] + 1):
        return None
    return min(place for place in places if text[place] == text[places[0]])


def _named_option(said: str, options: dict[str, str]) -> str:
    """Return the only option that a text quotes, unless the text also denies something."""
    named = []
    for spelt in sorted(options, key=len, reverse=True):  # "New York" is not also "York".
        said, count = re.subn(rf"(?<![\w-])(?<!\d[.,/]){re.escape(spelt)}(?!\w|[.,/]\d)", " ", said)
        named += [options[spelt]] if count else []
    return named[0] if len(named) == 1 and not _DENIAL.search(said) else ""


def picked_option(text: str, choices: Sequence[str]) -> str:
    """Return the text of the option that an answer picks, by its letter or else by its words."""
    case_counts = len({*map(str.casefold, choices)}) < len({*choices})  # as in AA, Aa and aa

    def plain(words: str) -> str:
        return " ".join((words if case_counts else words.casefold()).split()).strip(' .*"')

    options = {plain(option): option for option in choices if plain(option)}
    if plain(text) in options and not _ALONE.fullmatch(text):  # such as "Both A and B"
        return options[plain(text)]
    if (place := letter_at(text, len(choices))) is None:
        return _named_option(plain(text), options)
    if len(rest := plain(text[place:])) > 1 and rest in options:  # such as "C. elegans"
        return options[rest]
    return choices[LETTERS.index(text[place].upper())]


TASKS.add(
    "multiple-choice",
    Task(
        "Choice",
        MULTIPLE_CHOICE,
        max_new_tokens=16,
        metric="auroc",
        labels=("choice",),
        typical_tokens=(90, 2, 0.6),
        aliases=("multiple_choice", "multiple choice"),
        final_answer=picked_option,
        has_choices=True,
        sampling=WITHOUT_PENALTY,
        detectors=(
            *("length", "msp", "option-largest", "option-margin", "option-entropy"),
            *("option-agreement", "option-shuffled", "vote-share"),
        ),
        plain=replace(MULTIPLE_CHOICE, instruction=""),  # "A:" would look like an option.
    ),
)
