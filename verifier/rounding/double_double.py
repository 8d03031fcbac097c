"""Arrays of numbers hi + lo, each the unevaluated sum of two float64, on which the losses' own code runs.

With u = 2⁻⁵³, a sum is within 3u² and a product within 7u² (Joldes, Muller and Popescu, "Tight and rigorous
error bounds for basic building blocks of double-word arithmetic"). exp and log are only as good as float64's.
Whatever is not listed here raises TypeError, so nothing falls back to float64 unnoticed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from dualgap.core.numbers import Array, fraction, fractions
from dualgap.verifier.rounding.error_free import fast_two_sum, row_sums, two_product, two_sum

SMALLEST = 2.0**-900  # below this, the lo of a number could lose digits to underflow


class DoubleDouble(NDArrayOperatorsMixin):
    """It is stored as hi + i·lo with hi = fl(hi + lo), because numpy then orders and selects it rightly."""

    dtype = np.dtype([("hi", np.float64), ("lo", np.float64)])

    def __init__(self, pairs: Any) -> None:
        self.pairs = np.asarray(pairs, np.complex128)

    @property
    def hi(self) -> Array:
        return self.pairs.real

    @property
    def lo(self) -> Array:
        return self.pairs.imag

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pairs.shape

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> "DoubleDouble":
        return DoubleDouble(self.pairs[index])

    def __setitem__(self, index: Any, values: Any) -> None:
        self.pairs[index] = double_double(values).pairs

    def __bool__(self) -> bool:
        return bool(self.pairs)

    def __float__(self) -> float:
        return float(self.hi)

    def as_integer_ratio(self) -> tuple[int, int]:
        return (fraction(float(self.hi)) + fraction(float(self.lo))).as_integer_ratio()

    def astype(self, dtype: Any) -> Array:
        """Rounded to float64, which must be asked for by name."""
        if dtype is None or np.dtype(dtype) != np.float64:
            raise TypeError("a double-double array converts only to float64")
        return self.hi.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.astype(dtype)

    def max(self, **options: Any) -> "DoubleDouble":
        return DoubleDouble(self.pairs.max(**options))

    def min(self, **options: Any) -> "DoubleDouble":
        return DoubleDouble(self.pairs.min(**options))

    def sum(self) -> "DoubleDouble":
        """As good as `row_sums`. Bounds use `Arithmetic.total` instead."""
        head, tail = row_sums(self.hi.reshape(1, -1))
        return added(head[0], tail[0] + self.lo.sum())

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        operands = [double_double(operand) for operand in inputs]
        if ufunc in _COMPARISONS:
            return ufunc(*(operand.pairs for operand in operands))
        if ufunc in (np.maximum, np.minimum, np.negative):
            return DoubleDouble(ufunc(*(operand.pairs for operand in operands)))
        return _OPERATIONS[ufunc](*operands) if ufunc in _OPERATIONS else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*arguments, **options) if function in _FUNCTIONS else NotImplemented


def double_double(values: Any) -> DoubleDouble:
    """Floats exactly, and integers and fractions to within u². OverflowError for one below SMALLEST."""
    if isinstance(values, DoubleDouble):
        return values
    values = np.asarray(values)
    hi = values.astype(np.float64)
    if values.dtype.kind == "f" or (values.dtype != object and (np.abs(hi) < 2**53).all()):
        return DoubleDouble(hi)
    if ((values != 0) & (np.abs(hi) < SMALLEST)).any():
        raise OverflowError
    return added(hi, np.asarray(fractions(values) - fractions(hi), np.float64))


def added(hi: Any, lo: Any) -> DoubleDouble:
    """The exact sum of two floats."""
    return _joined(*two_sum(hi, lo), hi)


def _joined(hi: Any, lo: Any, plain: Any) -> DoubleDouble:
    """Where the `plain` float64 result is infinite it stands, since an open box has infinite ends."""
    pairs = np.empty(np.shape(hi), np.complex128)
    pairs.real, pairs.imag = hi, lo
    np.copyto(pairs, plain, where=np.isinf(plain))
    return DoubleDouble(pairs)


def _add(x: DoubleDouble, y: DoubleDouble) -> DoubleDouble:
    (plain, error), (low, low_error) = two_sum(x.hi, y.hi), two_sum(x.lo, y.lo)
    hi, lo = fast_two_sum(plain, error + low)
    return _joined(*fast_two_sum(hi, lo + low_error), plain)


def _multiply(x: DoubleDouble, y: DoubleDouble) -> DoubleDouble:
    plain, error = two_product(x.hi, y.hi)
    return _joined(*fast_two_sum(plain, error + (x.hi * y.lo + x.lo * y.hi)), plain)


def _divide(x: DoubleDouble, y: DoubleDouble) -> DoubleDouble:
    """The remainder of the float64 quotient is at most 3u of x, and is known to 7u². Dividing it costs 3u
    of itself, so the quotient is within 17u². Both are scaled first, or a small y would magnify underflow."""
    shift = -np.frexp(y.hi)[1]
    x, y = (added(np.ldexp(part.hi, shift), np.ldexp(part.lo, shift)) for part in (x, y))
    plain = x.hi / y.hi
    return _joined(*fast_two_sum(plain, (x - y * plain).hi / y.hi), plain)


def _power(x: DoubleDouble, exponent: DoubleDouble) -> DoubleDouble:
    return x * x if exponent == 2 else NotImplemented


def _exp(x: DoubleDouble) -> DoubleDouble:
    plain = np.exp(x.hi)
    return added(plain, plain * x.lo)


_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_OPERATIONS: dict[Any, Callable[..., DoubleDouble]] = {
    np.add: _add,
    np.subtract: lambda x, y: _add(x, -y),
    np.multiply: _multiply,
    np.divide: _divide,
    np.power: _power,
    np.matmul: lambda x, y: (x * y).sum() if len(x.shape) == len(y.shape) == 1 else NotImplemented,
    np.absolute: lambda x: DoubleDouble(np.where(x.hi < 0, -x.pairs, x.pairs)),
    np.exp: _exp,
    np.log: lambda x: added(np.log(x.hi), x.lo / x.hi),
    np.log1p: lambda x: added(np.log1p(x.hi), x.lo / (1 + x.hi)),
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: lambda mask, x, y: DoubleDouble(np.where(mask, double_double(x).pairs, double_double(y).pairs)),
    np.concatenate: lambda parts: DoubleDouble(np.concatenate([double_double(part).pairs for part in parts])),
    np.sort: lambda x: DoubleDouble(np.sort(x.pairs)),
    np.argsort: lambda x: np.argsort(x.pairs),
    np.ptp: lambda x: x.max() - x.min(),
    np.shape: lambda x: x.shape,
}
