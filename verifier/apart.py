"""Whether two proved optima differ, which is what refutes a derivation."""

import math
from fractions import Fraction

from dualgap.verifier.rounding.arithmetic import round_down, round_up

Enclosure = tuple[float, float]

APART = Fraction(1, 10**8)  # relative; a problem's own data is rounded, so nearer optima show nothing
ROUNDING = 1e-14  # of the terms that make up an optimum: some tens of roundings in each constant


def side_of(first: Enclosure, second: Enclosure, below: float = 0, above: float = 0) -> int:
    """+1 if the second optimum is proved to be above the first, −1 if below it, and else 0.

    The intervals must be apart by more than APART of their largest end, plus the allowance on that side.
    """
    low, high, least, most = ends = [Fraction(end) for end in (*first, *second)]
    margin = APART * max(map(abs, ends))
    if least - high > margin + Fraction(above):
        return 1
    return -1 if low - most > margin + Fraction(below) else 0


def scaled_bounds(bounds: Enclosure, scale: float) -> Enclosure:
    """Around `scale` times the optimum. An infinite optimum has two equal ends."""
    if math.isinf(bounds[0]):
        return scale * bounds[0], scale * bounds[0]
    low, high = sorted(Fraction(scale) * Fraction(end) for end in bounds)
    return round_down(low), round_up(high)
