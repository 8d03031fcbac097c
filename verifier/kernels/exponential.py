"""What the kernels exp(−γ·distance) share. An error of ε in the exponent is a relative error of ε in K."""

from collections import Counter
from decimal import Context
from fractions import Fraction
from functools import cache

import numpy as np

from dualgap.core.numbers import Array
from dualgap.verifier.kernels.base import KernelValues, given_rows
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.rounding.double_double import DoubleDouble, double_double
from dualgap.verifier.rounding.error_free import fast_two_sum
from dualgap.verifier.rounding.probe import LIBRARY_ROUNDINGS
from dualgap.verifier.rounding.sums import Block

STEPS, LAST = 4096, 32  # the table holds exp(−k/STEPS), down to exp(−LAST)
# Each row's half of the error of exp. In `accurate_exp`, terms no larger than 1/(2·STEPS) meet the roundings
# of expm1 and five more: two in r, its product with T's hi, the sum, and the product with T's lo, left out.
EXP_ERROR = LIBRARY_ROUNDINGS * FLOAT.u / 2
ACCURATE_EXP_ERROR = (LIBRARY_ROUNDINGS + 5) * FLOAT.u / (2 * STEPS) / 2
# Past the table the error is absolute: at most 13u·exp(−LAST), which this much more envelope covers.
_FLOOR = 2 * STEPS * float(np.exp(-LAST))
MAX_EXPONENT_ERROR = 1 / (4 * STEPS)  # of a row, so that no exponent comes out above 1/(2·STEPS)
NEGLIGIBLE = 70  # exp(−69) is below 2⁻⁹⁹, so past this an exponent needs no second look


class ExponentialValues(KernelValues):
    @property
    def max_length(self) -> float:
        return 1.0

    def cancels(self, rows: Array, beta: Array) -> bool:
        """The transforms of distinct points are linearly independent, so only equal rows can cancel."""
        totals: Counter[tuple[float, ...]] = Counter()
        for point, weight in zip(given_rows(self.problem, rows).tolist(), beta, strict=True):
            totals[tuple(point)] += weight
        return not any(totals.values())


def decay(t: Array) -> Block:
    """exp(−t), with an envelope that also covers a relative error in t."""
    t = np.minimum(t, 20_000)  # an infinite t would make the envelope NaN
    K = np.exp(-t)
    return Block(K, K * (1 + t))


@cache
def _table() -> tuple[Array, Array]:
    """Each entry is the product of two correctly rounded values, so it is within 2⁻¹⁰²."""
    context = Context(prec=40)

    def values(steps: range) -> DoubleDouble:
        return double_double(np.array([Fraction(context.exp(context.divide(-k, STEPS))) for k in steps]))

    table = values(range(0, STEPS * LAST + 1, 256))[:, None] * values(range(256))
    return table.hi.ravel(), table.lo.ravel()


def accurate_exp(large: Array, small: Array) -> Block:
    """exp(large + small) = T + T·expm1(r), with T = exp(−k/STEPS) from a table. It overwrites `large`.

    The exponent must be below 1/(2·STEPS). Forming r also rounds `small` once, which the caller counts.
    """
    k = np.rint((large + small) * -STEPS)
    np.clip(k, 0, STEPS * LAST, out=k)
    T, T_low = (part.take(k.astype(np.intp), mode="clip") for part in _table())
    large += k / STEPS
    large += small
    rest = np.expm1(large, out=large)
    rest *= T
    rest += T_low
    K, low = fast_two_sum(T, rest)
    return Block(K, K + _FLOOR, low)
