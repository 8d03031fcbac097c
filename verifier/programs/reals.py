"""Real numbers: a rational where that is exact, else a ball around the value. Work inside `precision`."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq

from dualgap.core.numbers import Array
from dualgap.verifier.kernels.base import rational as rational

Real: TypeAlias = Any  # an fmpq or an arb
ZERO, ONE = fmpq(0), fmpq(1)
LARGEST_EXPONENT = 8192  # past 2^±8192 a ball's ends, as fractions, could fill the memory
LARGEST_EXACT_POWER = 64


class NotProved(Exception):
    """A condition that a bound needs could not be shown to hold."""


def require(condition: Any, otherwise: str) -> None:
    """A comparison of balls is true only if it holds for all their members, so state what must hold."""
    if not condition:
        raise NotProved(otherwise)


def rationals(values: Array) -> Array:
    """Finite floats, integers or fractions, exactly."""
    return vector(map(rational, values.ravel().tolist())).reshape(values.shape)


def vector(values: Iterable[Real]) -> Array:
    return np.fromiter(values, dtype=object)


def zeros(shape: int | tuple[int, ...]) -> Array:
    return np.full(shape, ZERO, dtype=object)


def as_fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def is_rational(value: Real) -> bool:
    return not isinstance(value, arb)


def upper(value: Real) -> fmpq:
    if is_rational(value):
        return value
    require(abs(value) < arb(2) ** LARGEST_EXPONENT, "a value is undefined or too large")
    return (value + arb(0, arb(2) ** -LARGEST_EXPONENT)).upper().fmpq()


def lower(value: Real) -> fmpq:
    return -upper(-value)


def between(low: Real, high: Real) -> Real:
    """A number that is known only to lie between two others."""
    return low if is_rational(low) and is_rational(high) and low == high else arb(low).union(arb(high))


def total(values: Iterable[Real]) -> Real:
    return sum(values, ZERO)


def dot(first: Iterable[Real], second: Iterable[Real]) -> Real:
    return total(a * b for a, b in zip(first, second, strict=True))


def exp(value: Real) -> Real:
    return ONE if value == 0 else arb(value).exp()


def log(value: Real) -> Real:
    require(value > 0, "the argument of a logarithm is not positive")
    return ZERO if value == 1 else arb(value).log()


def relative_entropy(x: Real, y: Real) -> Real:
    """x·ln(x/y), which is 0 at x = 0."""
    require(x >= 0 and y >= 0, "the argument of an entropy is negative")
    if x == 0:
        return ZERO
    require(y > 0, "a relative entropy is infinite")
    return x * log(x / y)


def power(base: Real, exponent: fmpq) -> Real:
    """For a base of at least 0. The result is rational wherever a short exponent leaves it so."""
    require(base > 0 or (base >= 0 and exponent > 0), "the base of a power is outside its domain")
    if base == 0 or base == 1:
        return ONE if base == 1 else ZERO
    if is_rational(base) and max(abs(exponent.p), exponent.q) <= LARGEST_EXACT_POWER:
        degree = int(exponent.q)
        root = fmpq(base.p.root(degree), base.q.root(degree))
        if root**degree == base:
            return root ** int(exponent.p)
    return arb(base) ** arb(exponent)


def sqrt(value: Real) -> Real:
    return power(value, fmpq(1, 2))
