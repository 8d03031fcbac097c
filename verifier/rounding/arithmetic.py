"""The three arithmetics that one proof can be run in, and a problem's numbers in each."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.kernels import Gaussian
from dualgap.core.losses import Loss
from dualgap.core.numbers import Array, fraction, fractions
from dualgap.core.problem import Problem

U64 = Fraction(1, 2**53)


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
    """Each operation has a relative error of at most `u`, or underflows by less than `tiny`."""

    name: str
    dtype: Any
    u: Any
    tiny: Any

    @property
    def is_exact(self) -> bool:
        return self.dtype is object

    def array(self, values: Array) -> Array:
        """Floats unchanged, and fractions to within 2u."""
        if self.is_exact:
            return fractions(values)
        rounded = values.astype(np.float64, copy=False) if values.dtype == object else values
        if values.dtype != object or self.dtype is np.float64:
            return rounded.astype(self.dtype, copy=False)
        return rounded.astype(self.dtype) + (values - fractions(rounded)).astype(np.float64)

    def number(self, value: Any) -> Any:
        return self.array(np.array([value], dtype=object if isinstance(value, Fraction) else None))[0]

    def total(self, values: Array) -> Interval:
        """The sum, whatever cancels in it. Raises OverflowError if it is not finite."""
        if self.is_exact:
            exact = sum(values, Fraction(0))
            return Interval(exact, exact)
        head = values.astype(np.float64, copy=False)
        size = float(np.abs(head).sum())
        if not math.isfinite(size):
            raise OverflowError
        if self.dtype is np.float64:
            rounded = Fraction(math.fsum(head.tolist()))
            return Interval(rounded, rounded).widened(abs(rounded) * U64)
        rounded = Fraction(math.fsum(head.tolist() + (values - head).astype(np.float64).tolist()))
        # Two float64 hold 106 bits of a long double, unless they underflow.
        lost = Fraction(size) / 2**100 + Fraction(int(np.count_nonzero(values)), 2**1073)
        return Interval(rounded, rounded).widened(abs(rounded) * U64 + lost)


FLOAT = Arithmetic("float64", np.float64, 2.0**-53, 2.0**-1022)
_long = np.finfo(np.longdouble)
# Only IEEE formats qualify: x87's 64-bit significand, and binary128, which is held to the same u.
EXTENDED = (
    Arithmetic("long double", np.longdouble, np.longdouble(2) ** -64, _long.tiny)
    if _long.nmant in (63, 112)
    else None
)
RATIONAL = Arithmetic("exact", object, Fraction(0), Fraction(0))
BALL = Arithmetic("ball arithmetic", object, Fraction(1, 2**256), Fraction(1, 2**2040))


def exact_arithmetic(problem: Problem) -> Arithmetic:
    irrational = isinstance(problem.kernel, Gaussian) or not problem.loss.quadratic_dual
    return BALL if irrational else RATIONAL


@dataclass(frozen=True)
class Terms:
    """The targets, costs, loss and domain of β in one arithmetic. y and ε are within 2u, C within 6u."""

    arithmetic: Arithmetic
    y: Array
    C: Array
    loss: Loss
    low: Array
    high: Array
    kept: Array  # rows of weight 0 are left out of every sum


def terms_of(problem: Problem, arithmetic: Arithmetic) -> Terms:
    given, kept = problem.exact, problem.weights > 0
    y = arithmetic.array(problem.y if given.y is None else given.y)
    weights = arithmetic.array(problem.weights if given.weights is None else given.weights)
    C = weights * arithmetic.number(given.C)
    loss = type(problem.loss)(arithmetic.number(given.epsilon))
    low, high = (np.where(kept, end.astype(arithmetic.dtype), 0) for end in loss.domain(y, C))
    if arithmetic.is_exact:  # a float 0.0 would turn every sum that it meets into a float
        low, high = (np.where(end == 0, np.array(Fraction(0)), end) for end in (low, high))
    return Terms(arithmetic, y, C, loss, low, high, kept)


def round_up(value: Fraction) -> float:
    rounded = float(value)
    return rounded if fraction(rounded) >= value else math.nextafter(rounded, math.inf)


def round_down(value: Fraction) -> float:
    return 0.0 - round_up(-value)
