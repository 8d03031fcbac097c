"""The arithmetics that one proof can be run in, and a problem's numbers in each."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.losses import Loss
from dualgap.core.numbers import Array, fraction, fractions
from dualgap.core.problem import Problem
from dualgap.verifier.rounding.double_double import SMALLEST, DoubleDouble, double_double
from dualgap.verifier.rounding.error_free import rounded_sum


@dataclass(frozen=True)
class Interval:
    """A real number that is known to lie between two fractions."""

    low: Fraction
    high: Fraction

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __mul__(self, factor: Fraction | int) -> "Interval":
        return Interval(*sorted((self.low * factor, self.high * factor)))

    def widened(self, radius: Fraction) -> "Interval":
        return Interval(self.low - radius, self.high + radius)

    @property
    def size(self) -> Fraction:
        return max(-self.low, self.high)


@dataclass(frozen=True)
class Arithmetic:
    """Each of +, −, × and ÷ has a relative error of at most `u`, or underflows by less than `tiny`."""

    name: str
    kind: type  # of its numbers
    u: Any
    tiny: Any

    @property
    def is_exact(self) -> bool:
        return self.kind is Fraction

    def array(self, values: Array) -> Any:
        """Floats unchanged, and fractions to within 2u: a conversion counts as two roundings."""
        if self.is_exact:
            return fractions(values)
        return double_double(values) if self.kind is DoubleDouble else values.astype(np.float64, copy=False)

    def number(self, value: Any) -> Any:
        return self.array(np.array([value], dtype=object if isinstance(value, Fraction) else None))[0]

    def total(self, values: Any) -> Interval:
        """The sum, whatever cancels in it. Raises OverflowError if it is not finite."""
        if self.is_exact:
            exact = sum(values, Fraction(0))
            return Interval(exact, exact)
        terms = np.concatenate([values.hi, values.lo]) if isinstance(values, DoubleDouble) else values
        if not math.isfinite(np.abs(terms).sum()):
            raise OverflowError
        top, bottom = rounded_sum(terms).as_integer_ratio()
        return Interval(*(Fraction((top << 53) + side * abs(top), bottom << 53) for side in (-1, 1)))


FLOAT = Arithmetic("float64", float, 2.0**-53, 2.0**-1022)
FLOAT32_U = 2.0**-24  # float32 gives scores only, and no objective
DOUBLE_DOUBLE = Arithmetic("double-double", DoubleDouble, 2.0**-100, 2.0**-1022)  # ÷ is the worst: 17·2⁻¹⁰⁶
RATIONAL = Arithmetic("exact", Fraction, Fraction(0), Fraction(0))
BALL = Arithmetic("ball arithmetic", Fraction, Fraction(1, 2**256), Fraction(1, 2**2040))


@dataclass(frozen=True)
class Terms:
    """The targets, costs, loss and domain of β in one arithmetic.

    y and the loss's numbers are within 2u. C is a product of two conversions, so within 5u, and an end of the
    domain is C times a slope, so within 8u.
    """

    arithmetic: Arithmetic
    y: Array
    C: Array
    loss: Loss
    low: Array
    high: Array
    kept: Array  # rows of weight 0 are left out of every sum

    @property
    def loss_u(self) -> Fraction:
        """The unit roundoff of a loss or a gain. In double-double, exp and log have only that of float64."""
        has_float_functions = self.arithmetic is DOUBLE_DOUBLE and not is_rational(self.loss)
        return fraction(FLOAT.u if has_float_functions else self.arithmetic.u)


def is_rational(loss: Loss) -> bool:
    """Whether the loss and its gain take only +, −, × and ÷."""
    return loss.quadratic_dual


def terms_of(problem: Problem, arithmetic: Arithmetic) -> Terms:
    given, kept = problem.exact, problem.weights > 0
    y = arithmetic.array(problem.y if given.y is None else given.y)
    weights = arithmetic.array(problem.weights if given.weights is None else given.weights)
    C, loss = weights * arithmetic.number(given.C), problem.loss_in(arithmetic.number)
    # An end that underflows may have been rounded far outward, and a smaller domain is always safe.
    least = SMALLEST if arithmetic is DOUBLE_DOUBLE else 0 if arithmetic.is_exact else FLOAT.tiny
    low, high = (np.where(kept & (np.abs(end) >= least), end, 0) for end in loss.domain(y, C))
    if arithmetic.is_exact:  # a float 0.0 would turn every sum that it meets into a float
        low, high = (np.where(end == 0, np.array(Fraction(0)), end) for end in (low, high))
    elif arithmetic is DOUBLE_DOUBLE and C[kept].min() < SMALLEST:
        raise OverflowError
    return Terms(arithmetic, y, C, loss, low, high, kept)


def round_up(value: Fraction) -> float:
    rounded = float(value)
    above = rounded, math.nextafter(rounded, math.inf), FLOAT.tiny  # the last, if subnormals are flushed to 0
    return next(bound for bound in above if bound == math.inf or fraction(bound) >= value)


def round_down(value: Fraction) -> float:
    return 0.0 - round_up(-value)


def in_float64(low: Fraction, high: Fraction) -> tuple[Fraction, Fraction]:
    """The narrowest interval around this one whose ends are floats."""
    return Fraction(round_down(low)), Fraction(round_up(high))
