"""Whether an answer that was typed with few digits is the optimal one, rounded."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

MOST_DIGITS = 12  # a number with more was computed, not typed
FEWEST_DIGITS = 2  # 1 or 0.5 is meant as it stands


def rounding_note(parts: Iterable[tuple[Any, Any]]) -> str | None:
    """A note for a rejected answer, if each part (as given, as optimal) is right to the digits typed.

    Zeros at the end are lost in a float, so a part counts as typed like its longest entry.
    """
    pairs = [[np.asarray(side, dtype=float).ravel() for side in part] for part in parts]
    if not pairs or not all(np.isfinite(side).all() for pair in pairs for side in pair):
        return None
    counts = [_digits_and_decimals(given) for given, _ in pairs]
    most = max(counts)
    if not FEWEST_DIGITS <= most[0] <= MOST_DIGITS:
        return None
    is_rounded = False
    for (given, optimal), count in zip(pairs, counts, strict=True):
        digits, decimals = count if count[0] >= FEWEST_DIGITS else most
        leading = np.floor(np.log10(np.abs(given), where=given != 0, out=np.full(given.shape, -400.0)))
        unit = 10.0 ** np.maximum(-decimals, leading + 1 - digits)
        error = np.abs(given - optimal)
        is_cut = (error < 0.999 * unit) & (np.abs(given) < np.abs(optimal))  # 0.666 for 2/3
        if not ((error <= 0.501 * unit) | is_cut).all():
            return None
        is_rounded |= bool((error > 1e-6 * unit).any())
    if not is_rounded:
        return None
    return (
        "this answer is right to the digits typed: it is the optimal one that was found, rounded; "
        "give more digits or fractions, or raise tol"
    )


def _digits_and_decimals(values: Any) -> tuple[int, int]:
    """The most significant digits of any entry, and the most places after the point."""
    digits = decimals = 0
    for value in np.unique(values).tolist():
        _, own, exponent = Decimal(repr(value).removesuffix(".0")).as_tuple()
        digits, decimals = max(digits, len(own)), max(decimals, -int(exponent))
        if digits > MOST_DIGITS:
            break
    return digits, decimals
