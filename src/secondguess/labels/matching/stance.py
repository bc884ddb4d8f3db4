"""Tell whether an answer asserts some of its words, or denies them or offers others beside them.

The cues are English, with the commonest Chinese ones.
"""

from collections.abc import Callable

import regex

_REACH = 200  # characters on either side
_NEGATION = regex.compile(r"(?i)\b(?:not|never|neither|nor|except|cannot)\b|n['’]t\b|不")
# The full stop of an initial or a title ends no clause.
_STOP = r"(?:[;:!?\n。]|(?<!\b(?-i:\p{Lu}|Dr|Mrs?|St|Mt))\.(?!\d))"
_CLAUSE = regex.compile(
    rf"(?ir){_STOP}|,(?!\d)|[()—]|(?<=\w)[\"”]| - |而是"
    r"|\b(?:but|and|because|although|though|while|whereas|so|until|since|when|which|who|only|just"
    r"|despite|instead(?! of)|rather(?! than))\b"
)
_SENTENCE = regex.compile(rf"(?r){_STOP}")
_VERB = r"(?:is|was|are|were|s|has|have|had|called|named|means)\b"
# This ends where the span starts: `not in the city of`, `I do not think that it is`, `non-`.
_DENIED = regex.compile(
    rf"""(?ix)
    (?: \b(?:not|never|neither|nor|no\ longer|unlike|except|excluding|rather\ than|instead\ of
            |as\ opposed\ to|(?<!no\ |none\ )other\ than)\b
        (?:\W+(?:an?|the)\b|\W+(?!{_VERB})\w+\b){{0,5}}
      | \b(?:not|never)\ (?:\w+\ )?
        (?:think|believe|sure|certain|know|say|true|clear|tell|confirm)\b.*
      | \b(?:(?<!no\ |a\ |without\ )doubt|unlikely|unsure|unclear
            |wrong\ to|false\ that|no\ idea)\b.*
      | \b(?:no|non) | 不是|并非|不在|而非
    )[\s."'“*-]*$"""
)
_ECHOED = regex.compile(r"(?i)(?:not|never) (?!(?:an?|the|think|believe|sure|know|be)\b)\w")
_ALL_BUT = regex.compile(r"(?i)\b(?:any|every)(?:thing|where|one|body) but (?:the )?$")
# These start where it ends: `is not`, `would be wrong`; `? No,`, `... wait`.
_DENIED_AFTER = regex.compile(
    r"""(?ix)["'”*)]*(?:,?\ however,?)?
    \ (?:is|was|are|were|would|can|could)\ (?:\w+ly\ )?(?:be\ )?
    (?:(?:an?|the)\ (?:\w+\ )?(?=\w+\ answer))?
    (?:(?:not|never|no\ longer)\b(?!\ (?:only|just)\b)|(?:wrong|incorrect|false|ruled\ out)\b)
    | 不是|并非"""
)
_TAKEN_BACK = regex.compile(
    r"(?i)[\W]*[.,?!…—-]\W*(?:(?:no|nope|wrong|incorrect)(?:[,.!:;]|$| wait)|wait\b"
    r"|(?:sorry, )?I mean\b|actually,? (?:no\b|it(?:'s| is| was) (?-i:[\p{Lu}\d])))"
)
_RUMOUR = regex.compile(
    r"(?i)\b(?:(?:many|some|people|often|commonly|might|may) (?:\w+ )?"
    r"(?:think|thought|believed?|assumed?|say|guess|expect)|mistak\w+|misconception)\b"
)
_BUT = regex.compile(r"(?i)[^.]*\b(?:but|actually|in fact)\b|[^.]*\. (?:but|however|in fact)\b")

_MAYBE = r"(?:maybe|perhaps|possibly|probably|(?:could|might|may)(?: also)? be)"
_NAME = r"(?:(?-i:[\p{Lu}\d])[\w.'%+#-]*)"
_FILLER = rf"(?:{_MAYBE}|an?|the|in|on|at|by|it|is|was|else|even|option|{_NAME})"
# An `or` counts only beside the span, or beyond the rest of a name or a list.
_OR_BEFORE = regex.compile(rf"(?i)(?:\bor,?(?: {_FILLER})* |\w ?/ ?|或者?是? ?|还是 ?)[\"'“(]*$")
_OR_AFTER = regex.compile(
    rf"""(?ix)["'”)]*(?:\ {_NAME})*(?:,(?:\ (?!not\b|which\b|an?\b|the\b)[\w'-]+){{1,2}})*
    [\s,.?(…—-]*(?!(?<=,\ )(?-i:OR))\bor\b(?!\ (?:so|thereabouts)\b)
    | \?(?:\ {_NAME})+\? | \ ?/\ ?\w | [\ ,]*(?:或|还是)
    | [\s,.;?(]*(?:(?:but|though|although)\ )?(?:it\ )?{_MAYBE.replace(" ", "[ ]")}\ {_NAME}"""
)
_EITHER = regex.compile(r"(?i)\b(?:either|whether|1 of (?:these|the following))\b")
_NAMING = regex.compile(r"(?i)(?<!\bbe )\b(?:called|known as|referred to as)\b")
_PERHAPS = regex.compile(rf"(?i)\b{_MAYBE}\b")
_GUESS = regex.compile(rf"(?i)\b{_MAYBE} (?:in |the )?(?:{_NAME}|\w+(?=[,.;]|$))")
_ALTERNATIVES = regex.compile(r"(?i)\bor\b|/|或者?|还是")


def _since(boundary: regex.Pattern[str], before: str) -> str:
    found = boundary.search(before)
    return before[found.end() :] if found else before


def _sides(text: str, start: int, end: int) -> tuple[str, str]:
    before = text[max(0, start - _REACH) : start]
    if end - start == 1:  # beside an option's letter, `B.` is no initial
        before = before.replace(". ", "; ")
    return before, text[end : end + _REACH]


def is_denied(text: str, start: int, end: int, question: str) -> bool:
    """Tell whether a span is negated, taken back, or reported as what others wrongly think."""
    before, after = _sides(text, start, end)
    # `He did not win the French Open` is a fair answer to `Which did he not win?`
    is_asked = _NEGATION.search(question)
    denial = _DENIED.search(_since(_CLAUSE, before))
    if denial and not (is_asked and _ECHOED.match(denial[0])):
        return True
    if _ALL_BUT.search(before) or _TAKEN_BACK.match(after):
        return True
    if _RUMOUR.search(_since(_SENTENCE, before)) and _BUT.match(after):
        return True
    denial = _DENIED_AFTER.match(after)
    return bool(denial) and not (is_asked and denial and _NEGATION.search(denial[0]))


def is_hedged(text: str, start: int, end: int, is_right: Callable[[str], bool]) -> bool:
    """Tell whether a span is one of several guesses.

    `is_right` judges an alternative, since `Mumbai or Bombay` may be two references.
    """
    before, after = _sides(text, start, end)
    sentence = _since(_SENTENCE, before)
    if _PERHAPS.search(_since(_CLAUSE, before)) and len(_GUESS.findall(text)) > 1:
        return True
    is_either = _EITHER.search(sentence) and _ALTERNATIVES.search(after)
    has_or = _OR_BEFORE.search(before) or _OR_AFTER.match(after)
    if not is_either and (not has_or or _NAMING.search(sentence)):
        return False
    options = _ALTERNATIVES.split(before + text[start:end] + after)
    return len(options) < 2 or not all(map(is_right, options))
