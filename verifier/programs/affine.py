"""Vectors of affine functions with exact coefficients, as sparse matrices. Column 0 is the constant 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq
from scipy import sparse

from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array
from dualgap.verifier.programs.reals import is_rational, rational, rationals, vector, zeros

MAX_COLUMNS = 4_000_000
MAX_COEFFICIENTS = 30_000_000
FEW = 100  # coefficients, from which on it pays to multiply over one denominator
MANY = 20_000  # coefficients, from which on it pays to keep them as floats
CHUNK = 2**17  # coefficients that are turned into integers at a time


@dataclass(frozen=True, eq=False)
class Affine:
    """Entry i is the sum of values[k]·z[columns[k]] over the k with rows[k] = i. `rows` never decreases.

    `values` holds no zero, and is float64 where that is exact, else rationals. In a large matrix one position
    may stand more than once, since adding its floats would round; `merged` has each once.
    """

    size: int
    rows: Array
    columns: Array
    values: Array

    @staticmethod
    def of(size: int, rows: Array, columns: Array, values: Array) -> "Affine":
        """From coefficients in any order."""
        kept = np.flatnonzero(values != 0)
        keys = rows[kept].astype(np.int64) * (MAX_COLUMNS + 1) + columns[kept]
        order = np.argsort(keys, kind="stable")
        kept, repeats = kept[order], np.count_nonzero(np.diff(keys[order]) == 0)
        result = Affine(size, rows[kept].astype(np.int64), columns[kept].astype(np.int64), values[kept])
        return result.merged() if repeats and (len(kept) < MANY or 4 * repeats > len(kept)) else result

    @staticmethod
    def unknowns(columns: Array) -> "Affine":
        """Entry i is z[columns[i]], or 0 where that is negative."""
        rows = np.flatnonzero(columns >= 0)
        return Affine(len(columns), rows, columns[rows], np.ones(len(rows)))

    @staticmethod
    def constant(values: Array) -> "Affine":
        rows = np.flatnonzero(values != 0)
        return Affine(len(values), rows, np.zeros_like(rows), values[rows])

    @staticmethod
    def sum(parts: Sequence["Affine"]) -> "Affine":
        return Affine.of(parts[0].size, *_joined(parts, [0] * len(parts)))

    @staticmethod
    def stack(parts: Sequence["Affine"]) -> "Affine":
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0] + [part.size for part in parts])
        return Affine(int(starts[-1]), *_joined(parts, starts[:-1].tolist()))

    @property
    def is_constant(self) -> bool:
        return not self.columns.any()

    def merged(self) -> "Affine":
        is_new = (np.diff(self.rows, prepend=-1) != 0) | (np.diff(self.columns, prepend=-1) != 0)
        if is_new.all():
            return self
        firsts = np.flatnonzero(is_new)
        sums = np.add.reduceat(_exact(self.values), firsts)
        kept = sums != 0
        return Affine(self.size, self.rows[firsts[kept]], self.columns[firsts[kept]], sums[kept])

    def combined(self, size: int, targets: Array, sources: Array, weights: Array | None = None) -> "Affine":
        """Each k adds weights[k] times entry sources[k] of this vector to entry targets[k] of the result."""
        starts = np.searchsorted(self.rows, sources)
        counts = np.searchsorted(self.rows, sources, side="right") - starts
        check_coefficients(int(counts.sum()))
        owners = np.repeat(np.arange(len(sources)), counts)
        places = np.arange(len(owners)) + (starts + counts - np.cumsum(counts))[owners]
        values = self.values[places] if weights is None else _products(weights[owners], self.values[places])
        return Affine.of(size, targets[owners], self.columns[places], values)

    def composed(self, inner: "Affine") -> "Affine":
        """This map of the vector `inner`, whose entry 0 stands for the constant."""
        return inner.combined(self.size, self.rows, self.columns, self.values)

    def transposed(self, width: int) -> "Affine":
        return Affine.of(width, self.columns, self.rows, self.values)

    def __getitem__(self, positions: Any) -> "Affine":
        sources = np.arange(self.size)[positions].ravel()
        return self.combined(len(sources), np.arange(len(sources)), sources)

    def __neg__(self) -> "Affine":
        return Affine(self.size, self.rows, self.columns, -self.values)

    def __add__(self, other: "Affine") -> "Affine":
        size = max(self.size, other.size)
        return Affine.sum([self.repeated(size), other.repeated(size)])

    def __sub__(self, other: "Affine") -> "Affine":
        return self + -other

    def __mul__(self, factor: Any) -> "Affine":
        return Affine.of(self.size, self.rows, self.columns, _exact(self.values) * rational(factor))

    def repeated(self, size: int) -> "Affine":
        """A single entry `size` times over, as numpy would broadcast it."""
        return self if self.size == size else self[np.zeros(size, int)]

    def total(self) -> "Affine":
        return Affine.of(1, np.zeros_like(self.rows), self.columns, self.values)

    def at(self, z: Array) -> Array:
        """The entries at a vector of rationals and balls."""
        sums = zeros(self.size)
        _accumulate(sums, self.rows, self.values, z, self.columns)
        return sums

    def add_adjoint(self, slopes: Array, sums: Array) -> None:
        """Add the coefficients of the function slopesᵀ·self to `sums`."""
        _accumulate(sums, self.columns, self.values, slopes, self.rows)

    def rounded(self, width: int) -> sparse.csr_array:
        """In float64, for solvers."""
        return sparse.csr_array((self.values.astype(float), (self.rows, self.columns)), (self.size, width))


def check_coefficients(count: int) -> None:
    if count > MAX_COEFFICIENTS:
        raise LimitError(
            f"an expression of {count:,} entries or coefficients is past the limit of {MAX_COEFFICIENTS:,}"
        )


def _exact(values: Array) -> Array:
    return values if values.dtype == object else rationals(values)


def _joined(parts: Sequence[Affine], starts: Sequence[int]) -> tuple[Array, Array, Array]:
    check_coefficients(sum(len(part.values) for part in parts))
    in_floats = all(part.values.dtype != object for part in parts)
    return (
        np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=True)]),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.values if in_floats else _exact(part.values) for part in parts]),
    )


def _products(first: Array, second: Array) -> Array:
    """Entry by entry. A product with ±1 cannot round, so it stays a float."""
    if object not in (first.dtype, second.dtype) and ((np.abs(first) == 1) | (np.abs(second) == 1)).all():
        return first * second
    return _exact(first) * _exact(second)


def _accumulate(sums: Array, targets: Array, values: Array, z: Array, sources: Array) -> None:
    """sums[targets] += values·z[sources], exactly but for the balls in z."""
    if len(values) < FEW or (scaled := _over_one_denominator(z, sources)) is None:
        np.add.at(sums, targets, _exact(values) * z[sources])
        return
    numerators, denominator, is_ball = scaled
    for start in range(0, len(values), CHUNK):
        part = slice(start, start + CHUNK)
        factors, unit = _without_floats(values[part])
        reached, places = np.unique(targets[part], return_inverse=True)
        totals = np.zeros(len(reached), dtype=object)
        np.add.at(totals, places, factors * numerators[sources[part]])
        sums[reached] += totals * (unit / denominator)
    rest = is_ball[sources]
    np.add.at(sums, targets[rest], _exact(values[rest]) * z[sources[rest]])


def _without_floats(values: Array) -> tuple[Array, fmpq]:
    """The values as multiples of a unit: integers, since a float is (2⁵³·mantissa)·2^(exponent − 53)."""
    if values.dtype == object:
        return values, fmpq(1)
    mantissas, exponents = np.frexp(values)
    least = int(exponents.min())
    return np.ldexp(mantissas, 53).astype(np.int64).astype(object) << (exponents - least), fmpq(2) ** (
        least - 53
    )


def _over_one_denominator(z: Array, sources: Array) -> tuple[Array, int, Array] | None:
    """Numerators (0 for a ball), their denominator, and which are balls; None if it would be very long."""
    used = np.unique(sources)
    is_ball, numerators = np.zeros(len(z), bool), np.zeros(len(z), dtype=object)
    is_ball[used] = [not is_rational(value) for value in z[used]]
    used = used[~is_ball[used]]
    denominators = {int(value.denominator) for value in z[used]}
    common, longest = 1, 4 * max(denominators, default=1).bit_length() + 1000
    for denominator in denominators:
        if (common := math.lcm(common, denominator)).bit_length() > longest:
            return None
    numerators[used] = vector(int(value.numerator) * (common // int(value.denominator)) for value in z[used])
    return numerators, common, is_ball
