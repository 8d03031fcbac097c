"""Numbers and arrays as JSON, to the last bit. Reading trusts nothing, and raises ValueError."""

import base64
import math
import re
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix, Number, fraction, fraction_text
from dualgap.io.data.table import compact


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(what)


def typed(value: Any, *kinds: type | None) -> Any:
    """The value, if it is of exactly one of these types."""
    require(any(value is None if kind is None else type(value) is kind for kind in kinds), "a wrong type")
    require(not isinstance(value, float) or math.isfinite(value), "a number that is not finite")
    return value


def texts(values: Any) -> tuple[str, ...]:
    return tuple(typed(value, str) for value in typed(values, list))


def number_to_json(value: Any) -> float | str:
    """A float where that is exact, else a fraction as text."""
    exact = fraction(value)
    return float(exact) if float(exact) == exact else fraction_text(exact)


def number_from_json(value: Any) -> Number:
    if not isinstance(value, str):
        return float(typed(value, float, int))
    from flint import fmpz  # Python's int() has a cap on digits

    parts = re.fullmatch(r"(-?[0-9]+)(?:/([1-9][0-9]*))?", value)
    if parts is None:
        raise ValueError("a malformed fraction")
    exact = Fraction(int(fmpz(parts[1])), int(fmpz(parts[2] or 1)))
    float(exact)  # raises OverflowError past float64's range
    return exact


def _packed(values: Array, kind: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype=kind).tobytes()).decode()


def _unpacked(text: Any, kind: str) -> Array:
    values = np.frombuffer(base64.b64decode(typed(text, str), validate=True), dtype=kind).astype(kind[1:])
    require(np.isfinite(values).all(), "a number that is not finite")
    return values


def places_to_json(places: Array) -> str:
    return _packed(places, "<i8")


def places_from_json(text: Any, size: int) -> Array:
    """Rising places in an array of this size."""
    places = _unpacked(text, "<i8")
    require(((places >= 0) & (places < size)).all() and (np.diff(places) > 0).all(), "places out of order")
    return places


def vector_to_json(values: Array) -> dict[str, Any]:
    """Only the values that are not 0, where those are few."""
    content: dict[str, Any] = {"size": len(values)}
    if 2 * len(places := np.flatnonzero(values)) < len(values):
        content["at"], values = places_to_json(places), values[places]
    if values.dtype != np.float64:
        return content | {"exact": [number_to_json(value) for value in values]}
    return content | {"float64": _packed(values, "<f8")}


def vector_from_json(content: Any, most: int, *, exact: bool = False) -> Array:
    """`most` is the largest size that makes sense; it is checked before any memory is taken."""
    size = typed(typed(content, dict)["size"], int)
    require(0 < size <= most, "an array of the wrong size")
    if exact and "exact" in content:
        values = np.array(
            [Fraction(number_from_json(x)) for x in typed(content["exact"], list)], dtype=object
        )
    else:
        values = _unpacked(content["float64"], "<f8")
    places = places_from_json(content["at"], size) if "at" in content else None
    require(len(values) == (size if places is None else len(places)), "an array of the wrong size")
    if places is None:
        return values
    whole = np.full(size, Fraction(0), dtype=object) if values.dtype == object else np.zeros(size)
    whole[places] = values
    return whole


def matrix_to_json(X: Matrix) -> dict[str, Any]:
    """Row after row; a sparse matrix gives each value's place in that order."""
    if not sparse.issparse(X):
        return {"rows": X.shape[0], "float64": _packed(X, "<f8")}
    entries = X.tocoo()
    entries.sum_duplicates()
    places = entries.row.astype(np.int64) * X.shape[1] + entries.col
    return {"rows": X.shape[0], "at": places_to_json(places), "float64": _packed(entries.data, "<f8")}


def matrix_from_json(content: Any, most_rows: int, width: int) -> Matrix:
    rows, values = typed(typed(content, dict)["rows"], int), _unpacked(content["float64"], "<f8")
    require(0 <= rows <= most_rows, "a matrix of the wrong size")
    if "at" not in content:
        return values.reshape(rows, width)
    places = places_from_json(content["at"], rows * width)
    return compact(sparse.csr_array((values, np.divmod(places, width)), shape=(rows, width)))
