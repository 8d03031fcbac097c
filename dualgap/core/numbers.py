"""Users' numbers: checked, converted to float64, and kept exactly where float64 would round them."""

import math
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dualgap.core.errors import InputError, LimitError

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a scipy.sparse.csr_array
Number: TypeAlias = int | float | Fraction

LARGEST = 1e153  # its square still fits float64


def fraction(value: Any) -> Fraction:
    """The exact value of an integer, a fraction or a float of any width."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(*value.as_integer_ratio())


def fractions(values: Array) -> Array:
    """The exact values of an array, as an object array of fractions."""
    return np.array([fraction(value) for value in values.flat], dtype=object).reshape(values.shape)


def parameter(name: str, value: Any, *, sign: str = "positive") -> Fraction:
    """A finite parameter, exactly. `sign` is "positive", "non-negative" or "any"."""
    if isinstance(value, Decimal):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    if not isinstance(value, Rational) and not math.isfinite(value):
        raise InputError(f"{name} must be finite, not {value}")
    exact = fraction(value)
    if (sign == "positive" and exact <= 0) or (sign == "non-negative" and exact < 0):
        raise InputError(f"{name} must be {sign}, not {value}")
    if exact and not 1e-305 <= abs(exact) <= 1e305:
        raise LimitError(f"{name} is outside the limit of 1e-305 to 1e305")
    return exact


def real_array(name: str, values: Any, largest: float = LARGEST) -> tuple[Array, Array | None]:
    """A read-only float64 copy, and the exact values too if that copy rounds any of them."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values; fill or drop them")
    try:
        given = np.asarray(values)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"its type is {given.dtype}")
        rounded = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None
    size = check_finite(name, rounded, largest)
    if size >= 2**53 and isinstance(values, list | tuple):
        given = np.array(values, dtype=object)  # numpy rounds a large integer that stands beside a float
    exact = None
    if given.dtype.kind == "O" or (given.dtype.kind in "iu" and size >= 2**53):
        pairs = zip(given.flat, rounded.flat, strict=True)
        exact = np.array([fraction(a if isinstance(a, Rational) else b) for a, b in pairs], dtype=object)
        exact = exact.reshape(given.shape)
        exact = None if np.array_equal(exact, rounded) else frozen(exact)
        if exact is not None and np.any((exact != 0) & (np.abs(rounded) < 1e-305)):
            raise LimitError(f"{name} holds a fraction below the limit of 1e-305; rescale it")
    return frozen(rounded), exact


def check_finite(name: str, values: Matrix, largest: float = LARGEST) -> float:
    """The largest magnitude in an array; NaN, infinity and values past the limit are refused by position."""
    entries = values.data if sparse.issparse(values) else values
    size = float(max(entries.max(initial=0), -entries.min(initial=0)))
    if size <= largest:
        return size
    first = int(np.flatnonzero(~(np.abs(entries) <= largest))[0])
    if sparse.issparse(values):
        position = [axis[first] for axis in values.tocoo().coords]
    else:
        position = list(np.unravel_index(first, values.shape))
    where, value = f"{name}[{', '.join(map(str, position))}]", entries.flat[first]
    if np.isfinite(value):
        raise LimitError(f"{where} is {value:g}, past the limit of {largest:g}; rescale it")
    raise InputError(f"{where} is {'NaN' if np.isnan(value) else 'infinite'}; fill it or drop the row")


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
