"""The one way in for users' arrays, lists, frames and sparse matrices. No value changes on the way.

Each gives a float64 copy and, if that copy rounds any value, all the exact values as fractions too.
"""

from decimal import InvalidOperation
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import LARGEST, MAX_EXACT_VALUES, SMALLEST, check_shape
from dualgap.core.numbers import Array, Matrix, exact_number, fractions, frozen

WHOLE = 2**53  # float64 holds every integer up to this


def feature_matrix(X: Any) -> tuple[Matrix, Array | None]:
    """X as a float64 array or CSR array of its own, and its exact values if that rounds them.

    A sparse matrix whose values float64 rounds is made dense, as its exact values are.
    """
    if len(getattr(X, "shape", ())) == 2:
        check_shape(*X.shape)
    rounded, exact = _sparse_matrix(X) if sparse.issparse(X) else real_array("X", X)
    _check_matrix(rounded.shape)
    return rounded, exact


def real_array(name: str, values: Any, largest: float = LARGEST) -> tuple[Array, Array | None]:
    """A read-only float64 copy, and the exact values too if that copy rounds any of them."""
    try:
        given = as_array(name, values)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"its type is {given.dtype}")
        if given.dtype == object:
            given = np.asarray(np.frompyfunc(_cell, 1, 1)(given), dtype=object)
        with np.errstate(over="ignore", under="ignore"):
            rounded = np.array(given, dtype=np.float64, order="C")
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None
    check_finite(name, rounded, largest)
    if _fits_float64(given):
        return frozen(rounded), None
    if np.any((given != 0) & (np.abs(rounded) < SMALLEST)):
        raise LimitError(f"{name} holds a fraction below the limit of {SMALLEST:g}; rescale it")
    return frozen(rounded), frozen(fractions(given))


def as_array(name: str, values: Any) -> Array:
    """Numbers or labels as an array, of objects where numpy's common type would change one of them."""
    if any(map(np.ma.is_masked, values if isinstance(values, list | tuple) else [values])):
        raise InputError(f"{name} has masked values; fill or drop them")
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if sparse.issparse(values):
        return values.toarray()
    if columns := [as_array(name, column) for column in _columns(values)]:
        kinds = {column.dtype for column in columns}
        if not all(kind.kind in "biufOUS" for kind in kinds):
            raise InputError(
                f"{name} must hold real numbers, but has columns of {', '.join(map(str, kinds))}"
            )
        if len(kinds) > 1 and not all(each.dtype.kind in "biuf" and _fits_float64(each) for each in columns):
            columns = [column.astype(object) for column in columns]
        return np.column_stack(columns)
    if _is_past_numpy(values):
        return np.array(values.to_list(), dtype=object)
    given = np.asarray(values)
    # numpy rounds a large integer that stands beside a float, and spells a number that stands beside text.
    if given.dtype.kind in "US" or (given.dtype.kind == "f" and _size(given) >= WHOLE):
        cells = np.array(values.to_list() if hasattr(values, "to_list") else values, dtype=object)
        if not all(isinstance(cell, str | bytes | float) for cell in cells.flat) or (cells != given).any():
            return cells
    return given


def _columns(values: Any) -> list[Any]:
    """A frame's columns, since a frame's own conversion rounds them to one type; else none."""
    if hasattr(values, "get_columns"):  # polars
        return values.get_columns()
    if hasattr(values, "itercolumns"):  # Arrow
        return list(values.itercolumns())
    if hasattr(values, "iloc") and values.ndim == 2:  # pandas
        kinds = set(values.dtypes)
        is_plain = len(kinds) == 1 and isinstance(kinds.pop(), np.dtype)
        return [] if is_plain else [column for _, column in values.items()]
    return []


def _is_past_numpy(values: Any) -> bool:
    """Whether this is a polars column of 128-bit integers."""
    return str(getattr(values, "dtype", "")) in ("Int128", "UInt128")


def _cell(value: Any) -> Any:
    """One value of an object array, as one of Python's own numbers. A missing value is NaN."""
    if type(value) in (float, int):
        return value
    if isinstance(value, str):  # as in a file: an integer exactly, and a decimal as its float64
        return int(value) if value.strip().lstrip("+-").isdecimal() else float(value)
    return np.nan if is_missing(value) else exact_number(value)


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except (TypeError, InvalidOperation):  # pandas' NA has no truth value, and a signalling NaN raises
        return True


def _size(values: Array) -> float:
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def _fits_float64(values: Array) -> bool:
    """Whether float64 holds each of these numbers exactly."""
    if values.dtype.kind in "iu":
        if _size(values) < WHOLE:
            return True
        values = values.astype(object)  # Python compares an integer with a float exactly, and numpy does not
    if values.dtype != object and values.dtype.itemsize <= 8:
        return True
    with np.errstate(over="ignore", under="ignore"):
        return bool((values == values.astype(np.float64)).all())


def _check_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"X must have one row a sample and one column a feature, but its shape is {shape}; "
            "for a single feature, pass X.reshape(-1, 1)"
        )
    if 0 in shape:
        raise InputError(f"X is empty: its shape is {shape}")


def _sparse_matrix(given: Any) -> tuple[Matrix, Array | None]:
    _check_matrix(given.shape)
    if given.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, but its type is {given.dtype}")
    X = _without_repeats(given)
    with np.errstate(over="ignore", under="ignore"):
        rounded = X.astype(np.float64, copy=False)
    check_finite("X", rounded)
    if _fits_float64(X.data):
        return rounded, None
    if X.shape[0] * X.shape[1] > MAX_EXACT_VALUES:
        raise LimitError(
            f"X holds {X.dtype} values that float64 would round, and an exact sparse matrix is limited "
            f"to {MAX_EXACT_VALUES:,} cells; shift those values, or accept the rounding with X.astype(float)"
        )
    return real_array("X", X.toarray())


def _without_repeats(given: Any) -> Matrix:
    """A CSR copy. Repeated entries are added as `toarray` adds them: in their own type, in stored order."""
    X = sparse.csr_array(given, copy=True)
    X.sum_duplicates()
    if X.nnz == given.nnz or X.dtype.kind != "f":  # only floats depend on the order
        return X
    entries = given.tocoo()
    places = entries.row.astype(np.int64) * X.shape[1] + entries.col
    _, first, group = np.unique(places, return_index=True, return_inverse=True)
    sums = np.zeros(len(first), X.dtype)
    np.add.at(sums, group, entries.data)
    return sparse.csr_array((sums, (entries.row[first], entries.col[first])), shape=X.shape)


def check_finite(name: str, values: Matrix, largest: float = LARGEST) -> float:
    """The largest magnitude in an array; NaN, infinity and values past the limit are refused by position."""
    entries = values.data if sparse.issparse(values) else values
    size = _size(entries)
    if size <= largest:
        return size
    first = int(np.flatnonzero(~(np.abs(entries) <= largest))[0])
    if sparse.issparse(values):
        position = [axis[first] for axis in values.tocoo().coords]
    else:
        position = list(np.unravel_index(first, values.shape))
    where, value = f"{name}[{', '.join(map(str, position))}]" if position else name, entries.flat[first]
    if np.isfinite(value):
        raise LimitError(f"{where} is {value:g}, past the limit of {largest:g}; rescale it")
    advice = "fill it or drop the row" if name.isidentifier() and position else "give a finite number"
    raise InputError(f"{where} is {'NaN' if np.isnan(value) else 'infinite'}; {advice}")
