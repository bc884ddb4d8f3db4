"""The spellings that stand for one word. Units are never converted."""

from itertools import pairwise


def _spellings(table: str) -> dict[str, str]:
    """Map each word of a group to the group's first."""
    groups = [group.split() for group in table.split(",")]
    return {word: group[0] for group in groups for word in group}


CURRENCIES = _spellings(
    "dollar dollars $ usd, euro euros € eur, sterling £ gbp, yen ¥ jpy, rupee rupees ₹ inr"
)
UNITS = CURRENCIES | _spellings(
    """percent % pct, degree degrees ° deg, celsius centigrade, fahrenheit, kelvin kelvins,
    kilometre kilometres kilometer kilometers km kms, metre metres meter meters,
    centimetre centimetres centimeter centimeters cm, millimetre millimetres millimeter millimeters,
    nanometre nanometres nanometer nanometers, mile miles, yard yards yd yds, foot feet ft,
    inch inches, kilogram kilograms kilogramme kilogrammes kilo kilos kg kgs, gram grams grammes,
    milligram milligrams, pound pounds lb lbs, ounce ounces, tonne tonnes, ton tons,
    litre litres liter liters, millilitre millilitres milliliter milliliters, gallon gallons,
    year years yr yrs, month months, week weeks, day days, hour hours hr hrs, minute minutes mins,
    seconds secs, millisecond milliseconds, hertz hz, kilohertz khz, megahertz mhz, gigahertz ghz,
    volt volts, watt watts, kilowatt kilowatts kw, megawatt megawatts,
    joule joules, calorie calories, cent cents,
    kilobyte kilobytes, megabyte megabytes, gigabyte gigabytes, terabyte terabytes, acre acres,
    hectare hectares"""
)
# These are units only after a number. Case counts only for those that have a capital here.
SHORT_UNITS = _spellings(
    """metre m, millimetre mm, nanometre nm, mile mi, gram g, milligram mg, ounce oz, litre l,
    millilitre ml, hour h, minute min, seconds s sec, millisecond ms, volt v, watt w, joule j,
    celsius c, fahrenheit f, kelvin k, kilobyte kb, megabyte mb, gigabyte gb, terabyte tb,
    hectare ha, milliwatt mW, megawatt mw, megabit Mb, gigabit Gb, bc bce, ad ce, am, pm"""
)
SUBDIVISIONS = {
    *pairwise(["year", "month", "day", "hour", "minute", "seconds"]),
    *[("foot", "inch"), ("pound", "ounce"), ("metre", "centimetre"), ("dollar", "cent")],
}
WORDS = _spellings(
    """and &, st saint street, mt mount, dr doctor, mr mister, jr junior jnr, sr senior snr,
    prof professor, vs versus, ave avenue, ltd limited, inc incorporated, corp corporation"""
)
COMPARISONS = {
    "≤": "<=|=<|at most|no more than|not more than",
    "≥": ">=|at least|no less than|no fewer than|not less than",
    "<": "less than|fewer than|smaller than|lower than|under|below",
    ">": "more than|greater than|larger than|higher than|over|above",
    "≠": "!=",
}
