"""Find sentences, words and paraphrases as [start, end) spans of a text, in characters."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise

import pysbd
import regex

Span = list[int]

# Chinese and Japanese have no spaces, so each character is a word. So is each emoji.
_SINGLE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Extended_Pictographic}\p{Regional_Indicator}]"
_LETTER = rf"(?:(?!{_SINGLE})\w)"
_WORD = regex.compile(
    rf"(?={_SINGLE})\X"
    r"|(?:\p{Lu}\.){2,}"  # U.S.
    rf"|{_LETTER}+(?:(?:(?<=\d)[.,](?=\d)|['\N{{RIGHT SINGLE QUOTATION MARK}}-]){_LETTER}+)*"
)
_FUNCTION_WORDS = (
    "a about also an and any are as at be been being both but by can could did do does each for "
    "from had has have he her hers him his how i if in into is it its me my of on or our she so "
    "such than that the their them then there these they this those to us very was we were what "
    "when where which while who whom whose why will with would you your"
)
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())  # of English, without those that negate


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return [start + len(part) - len(part.lstrip()), start + len(part.rstrip())]


def sentences(text: str, language: str = "en") -> list[Span]:
    """Return the sentences' spans. Only pysbd's cuts are taken, since it may alter characters."""
    cuts, cursor = {0, len(text)}, 0
    for part in map(str.strip, pysbd.Segmenter(language=language).segment(text)):
        if (start := text.find(part, cursor)) >= 0:
            cuts.add(start)
            cursor = start + len(part)
    spans = (_trimmed(text, *edges) for edges in pairwise(sorted(cuts)))
    return [[start, end] for start, end in spans if start < end]


def words(text: str) -> list[Span]:
    return [[*found.span()] for found in _WORD.finditer(text)]


def overlapping(spans: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> list[int]:
    """Return the indices of the `spans` that share a character with a target."""
    return [
        index
        for index, (start, end) in enumerate(spans)
        if any(max(start, low) < min(end, high) for low, high in targets)
    ]


def _forms(text: str, spans: Sequence[Span]) -> list[str]:
    plain = (text[start:end].casefold() for start, end in spans)
    return [regex.sub("['\N{RIGHT SINGLE QUOTATION MARK}]s$", "", word) for word in plain]


def _matches(wanted: list[str], forms: list[str]) -> list[int]:
    """Match words in order where possible, so that a repeated one stays with its neighbours."""
    blocks = SequenceMatcher(None, wanted, forms, autojunk=False).get_matching_blocks()
    found = {block.b + i for block in blocks for i in range(block.size)}
    moved = {*wanted} - {forms[i] for i in found} - STOP_WORDS
    return sorted(found | {forms.index(word) for word in moved if word in forms})


def locate(claim: str, text: str, among: Sequence[Span], after: int = 0) -> list[Span]:
    """Return the spans of the words of `text` that express a claim, or none.

    A quotation is taken at its first place from `after` on. A paraphrase goes to the sentence
    `among` them that has most of its content words, if that is at least a third of them.
    """
    claim, known = claim.strip(), words(text)
    inside = {at for start, end in known for at in range(start + 1, end)}
    if not claim or not among:
        return []
    places = regex.finditer(regex.escape(claim), text, pos=among[0][0], endpos=among[-1][1])
    if quoted := [[*found.span()] for found in places if not inside & {*found.span()}]:
        return [min(quoted, key=lambda span: span[0] < after)]

    wanted = _forms(claim, words(claim))
    content = {*wanted} - STOP_WORDS
    parts = [[known[i] for i in overlapping(known, [sentence])] for sentence in among]

    def shared(part: list[Span]) -> int:
        return len(content & {*_forms(text, part)})

    best = max(parts, key=lambda part: (shared(part), part > [[after]]))
    if not content or 3 * shared(best) < len(content):
        return []
    spans: list[Span] = []
    chosen = _matches(wanted, _forms(text, best))
    for index in chosen:
        start = spans.pop()[0] if index - 1 in chosen else best[index][0]
        spans.append([start, best[index][1]])
    return spans


def pieces(text: str, *marks: Sequence[Sequence[int]]) -> list[tuple[str, list[bool]]]:
    """Cut the text where a mark starts or ends, and return each piece with its marks.

    Space between two spans of a mark is marked too.
    """
    covered = []
    for spans in marks:
        flags = [False] * len(text)
        for start, end in spans:
            flags[start:end] = [True] * (end - start)
        for gap in regex.finditer(r"(?<=\S) +(?=\S)", text):
            if flags[gap.start() - 1] and flags[gap.end()]:
                flags[gap.start() : gap.end()] = [True] * len(gap[0])
        covered.append(flags)
    runs = groupby(zip(text, *covered, strict=True), lambda entry: [*entry[1:]])
    return [("".join(entry[0] for entry in run), flags) for flags, run in runs]
