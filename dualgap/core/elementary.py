"""The logistic loss's functions, on floats of either width and on object arrays of fractions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.numbers import Array

BITS = 256
_flint_lock = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Ball arithmetic at `bits` bits. flint keeps one precision for the process, so threads take turns."""
    import flint

    with _flint_lock, flint.ctx.workprec(bits):
        yield


def ball(value: Any) -> Any:
    """A ball that holds an integer or a fraction."""
    import flint

    return flint.arb(flint.fmpq(value.numerator, value.denominator))


def midpoint(value: Any, floor: int = 8 * BITS) -> Fraction:
    """A ball's midpoint; 0 if that is below 2^−floor, where its fraction could fill the memory."""
    mantissa, exponent = map(int, value.mid().man_exp())
    if exponent + mantissa.bit_length() < -floor:
        return Fraction(0)
    return mantissa * Fraction(2) ** exponent


def _through_balls(function: Callable[[Any], Any], values: Array) -> Array:
    with precision(2 * BITS):
        return np.array([midpoint(function(ball(value))) for value in values], dtype=object)


def softplus(t: Array) -> Array:
    """ln(1 + eᵗ)."""
    if t.dtype == object:
        return np.maximum(t, 0) + _through_balls(lambda x: x.exp().log1p(), -np.minimum(np.abs(t), 8 * BITS))
    return np.maximum(t, 0) + np.log1p(np.exp(-np.abs(t)))


def sigmoid(t: Array) -> Array:
    """θ(t) = 1 / (1 + e⁻ᵗ)."""
    if t.dtype == object:
        return _through_balls(lambda x: 1 / (1 + x.exp()), -np.clip(t, -8 * BITS, 8 * BITS))
    small = np.exp(-np.abs(t))
    return np.where(t >= 0, 1, small) / (1 + small)


def entropy(p: Array) -> Array:
    """−p ln p − (1 − p) ln(1 − p) for p in [0, ½], where neither term cancels."""
    if p.dtype == object:
        return _through_balls(lambda x: x if x == 0 else -x * x.log() - (1 - x) * (-x).log1p(), p)
    return -p * np.log(np.where(p > 0, p, 1)) - (1 - p) * np.log1p(-p)
