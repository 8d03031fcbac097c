"""Bounds in decimal, so that no printed digit says more than was proved."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

Bound = Fraction | float | None  # None, or an infinity, where nothing is proved

FEWEST_DIGITS = 6  # where the bounds share fewer, the two of them tell more


def lower_text(bound: Bound, digits: int = 9) -> str:
    """A lower bound, rounded down."""
    return _text(bound, digits, ROUND_FLOOR)


def upper_text(bound: Bound, digits: int = 9) -> str:
    """An upper bound, rounded up."""
    return _text(bound, digits, ROUND_CEILING)


def proved_value(low: Bound, high: Bound, digits: int = 9) -> str:
    """What can follow "the optimum is": "1.40741", "between 1.4 and 1.5", "at least 1.4" or "unknown".

    Rounding is monotone, so where both bounds round to one number, so does everything between them.
    """
    for count in range(digits, min(digits, FEWEST_DIGITS) - 1, -1):
        shared = _text(low, count, ROUND_HALF_EVEN)
        if shared == _text(high, count, ROUND_HALF_EVEN) and not _is_open(low):
            return shared
    return proved_range(low, high, digits)


def proved_range(low: Bound, high: Bound, digits: int = 9) -> str:
    """The bounds themselves, rounded outward."""
    if _is_open(high):
        return "unknown" if _is_open(low) else f"at least {lower_text(low, digits)}"
    if _is_open(low):
        return f"at most {upper_text(high, digits)}"
    return f"between {lower_text(low, digits)} and {upper_text(high, digits)}"


def _is_open(bound: Bound) -> bool:
    return bound is None or (isinstance(bound, float) and not math.isfinite(bound))


def _text(value: Bound, digits: int, rounding: str) -> str:
    """Laid out as the format "g" lays out a float."""
    if value is None or _is_open(value):
        return str(value).lower()
    context = Context(prec=digits, rounding=rounding)
    rounded = context.normalize(context.divide(*map(Decimal, value.as_integer_ratio())))
    exponent = rounded.adjusted()
    if -4 <= exponent < digits:
        return f"{rounded:f}"
    return f"{context.scaleb(rounded, -exponent):f}e{exponent:+03d}"
