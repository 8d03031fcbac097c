"""Single numbers, read exactly, and small helpers for arrays."""

import math
from decimal import Decimal
from fractions import Fraction
from numbers import Complex, Integral, Rational, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import SMALLEST

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a scipy.sparse.csr_array
Number: TypeAlias = int | float | Fraction


def fraction(value: Any) -> Fraction:
    """The exact value of an integer, a fraction or a float of any width."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(*value.as_integer_ratio())


def fractions(values: Array) -> Array:
    """The exact values of an array, as an object array of fractions."""
    return np.array([fraction(value) for value in values.flat], dtype=object).reshape(values.shape)


def exact_number(value: Any) -> Number:
    """A real number of any type as an int, a float or a fraction, unchanged. Else a TypeError."""
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Rational):
        return fraction(value)
    if isinstance(value, Complex) and not isinstance(value, Real):
        raise TypeError(f"{value} is complex")
    rounded = float(value)
    if value == rounded or not math.isfinite(rounded):
        return rounded
    if abs(rounded) < SMALLEST:  # before a decimal's exponent becomes that many digits
        raise LimitError(f"{value} is below the limit of {SMALLEST:g}; rescale it")
    if not hasattr(value, "as_integer_ratio"):
        raise TypeError(f"the exact value of a {type(value).__name__} is unknown; convert it to float")
    return fraction(value)


def parameter(name: str, value: Any, *, sign: str = "positive") -> Fraction:
    """A finite parameter, exactly. `sign` is "positive", "non-negative" or "any"."""
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise InputError(f"{name} must be a number, not {value!r}")
    try:
        number = exact_number(value)
    except TypeError as error:
        raise InputError(f"{name} must be a number: {error}") from None
    if isinstance(number, float) and not math.isfinite(number):
        raise InputError(f"{name} must be finite, not {value}")
    exact = Fraction(number)
    if (sign == "positive" and exact <= 0) or (sign == "non-negative" and exact < 0):
        raise InputError(f"{name} must be {sign}, not {value}")
    if exact and not SMALLEST <= abs(exact) <= 1e305:
        raise LimitError(f"{name} is outside the limit of 1e-305 to 1e305")
    return exact


def frozen(values: Array) -> Array:
    values.setflags(write=False)
    return values


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def squared_norms(X: Matrix) -> Array:
    """‖xₙ‖² for each row."""
    return X.multiply(X).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def fraction_text(value: Fraction) -> str:
    """`str(value)`, without Python's cap on the digits of an integer."""
    from flint import fmpq

    return str(fmpq(value.numerator, value.denominator))
