"""Write numbers in digits, and read their exact values."""

from fractions import Fraction

import regex

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12, "bn": 10**9, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_SCALE = "|".join(_SCALES)
_PARTS = {"half": 2, "halves": 2, "quarter": 4, "quarters": 4}

NUMBER = rf"""
    (?P<sign>(?<![\p{{Latin}}\d)%°'+-]|\d\ )-|(?<![\d)]\ ?)(?:−\ ?|(?i:\b(?:minus|negative)\ )))?
    (?P<currency>\p{{Sc}}\ ?(?P<sign>[-−])?)?
    (?:
        (?:(?P<whole>\d{{1,9}})\ )?(?<!\d/)(?!(?:1[5-9]|20)\d\d/\d\d)
        (?P<over>\d{{1,30}})/(?P<under>[1-9]\d{{0,30}})(?![/\d]|\.\d)
      | (?:
            (?P<digits>[1-9]\d{{0,2}}(?:(?:,\d\d)*(?:,\d{{3}}){{1,30}}|(?:[\ ']\d{{3}}){{1,30}}))
            (?!,?\d)(?:\.(?P<decimals>\d{{1,99}}))?
          | (?P<digits>[1-9]\d{{0,2}}(?:\.\d{{3}}){{1,30}}),(?P<decimals>\d{{1,99}})
          | (?P<digits>[1-9]\d{{0,2}}(?:\.\d{{3}}){{2,30}})
          | (?<!\d,)(?P<digits>\d{{1,3}}),(?P<decimals>\d\d?|(?<=\b0,)\d{{3,99}})(?!,\d)
          | (?P<digits>\d{{1,99}})(?:\.(?P<decimals>\d{{1,99}}))?
          | (?<![\w.])\.(?P<decimals>\d{{1,99}})
        )(?!\d)
        (?:(?:[eE]|\ ?[x×*]\ ?10\^)(?P<power>[-−+]?\d\d?)(?!\d))?
    )
    (?:[\ -]?(?P<scale>(?i:{_SCALE}))(?!\p{{Latin}}))*
"""

# text2num would read `hundreds` as 100, and `2 million` as two numbers.
_LEFT_ALONE = regex.compile(
    rf"(?i)(\b(?:{_SCALE})s\b|(?<=(?:\d|half|half a|\bpoint(?: \w+){{1,3}})[ -]?)(?:{_SCALE})\b)"
)
# It would also stop at these commas and hyphens.
_BREAKS = regex.compile(
    r"(?i)(?<=thousand|illion), (?=[a-z-]+ (?:hundred|thousand))"
    r"|(?<=\b(?:one|two|three|four|five|six|seven|eight|nine))-(?=thirds?\b|[a-z]+ths?\b)"
)
_SPOKEN_YEAR = regex.compile(r"\b(1[1-9]|20)[ -](\d\d)\b")
_FRACTION = regex.compile(
    r"""(?ix)\b(?:(?P<whole>\d+)\ and\ )?
    (?: (?P<over>\d+|a)[\ -](?P<under>half|halves|quarters?)\b(?![\ -]?(?:final|back))
      | (?P<over>\d+)[\ -](?P<under>\d+)(?:rd|th)s\b
      | (?P<over>1|a(?=\ \w+(?:\ of\b|\W*$)))[\ -](?P<under>\d+)(?:rd|th)\b
      | (?<=^\W*|\b(?:is|about)\ )(?P<under>half)(?=\ of\b|\ an?\b|\W*$)
    )(?:\ an?\b)?"""
)
_HAN = "〇零一二三四五六七八九十百千万萬亿億两兩"
_HAN_NUMBER = regex.compile(rf"[负負]?(?<![\d{_HAN}])[{_HAN}]{{1,30}}(?:[点點][{_HAN[:11]}]+)?")
_HAN_FRACTION = regex.compile(r"(百|\d+)分之([\d.]+)")


def _fraction(found: regex.Match[str]) -> str:
    over = found["over"] if (found["over"] or "").isdigit() else 1
    return f"{found['whole'] or ''} {over}/{_PARTS.get(found['under'].lower(), found['under'])}"


def _han_number(found: regex.Match[str]) -> str:
    from cn2an import cn2an

    try:
        return f" {cn2an(found[0], 'smart')} "
    except (ValueError, KeyError, IndexError):  # as in 百科, where it is no number
        return str(found[0])


def _han_fraction(found: regex.Match[str]) -> str:
    under, over = found.groups()
    return f"{over}%" if under == "百" else f"{over}/{under}"


def in_digits(text: str) -> str:
    """Replace English number words and Chinese or Japanese numerals."""
    from text_to_num import alpha2digit

    pieces = _LEFT_ALONE.split(_BREAKS.sub(" ", text))
    pieces[::2] = [alpha2digit(piece, "en", threshold=0) for piece in pieces[::2]]
    if (written := "".join(pieces)) != text:
        written = _SPOKEN_YEAR.sub(lambda m: m[0] if m[0] in text else m[1] + m[2], written)
    written = _FRACTION.sub(lambda found: _fraction(found).lstrip(), written)
    written = regex.sub(r"(?i)(?<!\d[ -]?)\bdozen\b", "12", written) if "ozen" in text else written
    if not written.isascii():
        written = (
            _HAN_NUMBER.sub(_han_number, written).replace(" 分之", "分之").replace("之 ", "之")
        )
        written = _HAN_FRACTION.sub(_han_fraction, written)
    return str(written)


def value_of(found: regex.Match[str]) -> Fraction:
    """Return the value of a match of `NUMBER`."""
    if found["under"]:
        value = int(found["whole"] or 0) + Fraction(int(found["over"]), int(found["under"]))
    else:
        digits = "".join(filter(str.isdigit, found["digits"] or "0"))
        value = Fraction(f"{digits}.{found['decimals'] or 0}")
        value *= Fraction(10) ** int((found["power"] or "0").replace("−", "-"))
    for scale in found.captures("scale")[:3]:
        value *= _SCALES[scale.lower()]
    return -value if found["sign"] else value
