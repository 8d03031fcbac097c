"""Numbers and arrays in a stored file, to the last bit. Reading trusts nothing, and raises ValueError."""

import re
import sys
from fractions import Fraction
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta, Struct
from scipy import sparse

from dualgap.core.numbers import Array, Matrix, Number, fraction, fraction_text
from dualgap.io.data.table import compact

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
StoredNumber = Finite | str  # a float where that is exact, else a fraction as text


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(what)


def stored_number(value: Any) -> StoredNumber:
    exact = fraction(value)
    return float(exact) if float(exact) == exact else fraction_text(exact)


def number_of(value: StoredNumber) -> Number:
    if not isinstance(value, str):
        return float(value)
    from flint import fmpz  # Python's int() has a cap on digits

    parts = re.fullmatch(r"(-?[0-9]+)(?:/([1-9][0-9]*))?", value)
    if parts is None:
        raise ValueError("a malformed fraction")
    exact = Fraction(int(fmpz(parts[1])), int(fmpz(parts[2] or 1)))
    float(exact)  # raises OverflowError past float64's range
    return exact


def stored_places(places: Array) -> bytes:
    return places.astype("<i8").tobytes()


def places_of(content: bytes, size: int) -> Array:
    """Rising places in an array of this size."""
    places = np.frombuffer(content, dtype="<i8").astype(np.int64)
    require(((places >= 0) & (places < size)).all() and (np.diff(places) > 0).all(), "places out of order")
    return places


def _floats_of(content: bytes) -> Array:
    values = np.frombuffer(content, dtype="<f8").astype(np.float64)
    require(np.isfinite(values).all(), "a number that is not finite")
    return values


class StoredVector(Struct, omit_defaults=True):
    """Floats or exact numbers. Where most are 0, only the others, which stand `at` these places."""

    size: int
    at: bytes | None = None
    float64: bytes | None = None
    exact: list[StoredNumber] | None = None

    @classmethod
    def of(cls, values: Array) -> Self:
        size, at = len(values), None
        if 2 * len(places := np.flatnonzero(values)) < size:
            at, values = stored_places(places), values[places]
        if values.dtype != np.float64:
            return cls(size, at, exact=[stored_number(value) for value in values])
        return cls(size, at, float64=values.astype("<f8").tobytes())

    def array(self, most: int, *, exact: bool = False) -> Array:
        """`most` is the largest size that makes sense; it is checked before any memory is taken."""
        require(0 < self.size <= most, "an array of the wrong size")
        if exact and self.exact is not None:
            values = np.array([Fraction(number_of(value)) for value in self.exact], dtype=object)
        else:
            values = _floats_of(self.float64 or b"")
        places = None if self.at is None else places_of(self.at, self.size)
        require(len(values) == (self.size if places is None else len(places)), "an array of the wrong size")
        if places is None:
            return values
        whole = np.full(self.size, Fraction(0)) if values.dtype == object else np.zeros(self.size)
        whole[places] = values
        return whole


class StoredMatrix(Struct, omit_defaults=True, kw_only=True):
    """Row after row. A sparse matrix has each value `at` its place in that order."""

    rows: int
    at: bytes | None = None
    float64: bytes

    @classmethod
    def of(cls, X: Matrix) -> Self:
        if not sparse.issparse(X):
            return cls(rows=X.shape[0], float64=X.astype("<f8").tobytes())
        entries = X.tocoo()
        entries.sum_duplicates()
        places = entries.row.astype(np.int64) * X.shape[1] + entries.col
        return cls(rows=X.shape[0], at=stored_places(places), float64=entries.data.astype("<f8").tobytes())

    def matrix(self, most_rows: int, width: int) -> Matrix:
        require(0 <= self.rows <= most_rows, "a matrix of the wrong size")
        values, shape = _floats_of(self.float64), (self.rows, width)
        if self.at is None:
            return values.reshape(shape)
        places = places_of(self.at, self.rows * width)
        return compact(sparse.csr_array((values, np.divmod(places, width)), shape=shape))
