"""Error-free transformations: a sum or a product of floats, as its rounded value plus what that leaves out.

They need float64 with rounding to nearest and gradual underflow, which `probe` checks.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix

Pair = tuple[Any, Any]
FEW_TERMS = 1000


def two_sum(a: Any, b: Any) -> Pair:
    """fl(a + b) and its error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def fast_two_sum(a: Any, b: Any) -> Pair:
    """The same where |a| ≥ |b|, or a is 0 (Dekker)."""
    total = a + b
    return total, b - (total - a)


def halved(a: Any) -> Pair:
    """Two floats of 26 bits each whose sum is a (Veltkamp). Above 2⁹⁹⁶ they are NaN."""
    scaled = a * (2.0**27 + 1)
    head = scaled - (scaled - a)
    return head, a - head


def two_product(a: Any, b: Any) -> Pair:
    """fl(a·b) and its error (Dekker), which is itself off by a few 2⁻¹⁰⁷⁴ where it underflows."""
    product, (a1, a2), (b1, b2) = a * b, halved(a), halved(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def power_above(size: Any) -> Any:
    """The power of two in (size, 2·size]; 1 for a size of 0."""
    return np.ldexp(1.0, np.frexp(size)[1])


def on_grid(values: Array, grid: Any) -> Array:
    """The nearest multiples of `grid`, a power of two above 2⁻⁵¹|values|. Subtracting them is exact."""
    shift = 1.5 * 2.0**52 * grid  # the floats around it are spaced by the grid
    head = values + shift
    head -= shift
    return head


def entries(A: Matrix) -> Array:
    """The stored entries, so that dense and sparse matrices can share entrywise code."""
    return A.data if sparse.issparse(A) else A


def with_entries(A: Matrix, values: Array) -> Matrix:
    return type(A)((values, A.indices, A.indptr), shape=A.shape) if sparse.issparse(A) else values


def by_row(A: Matrix, values: Array) -> Array:
    """One value a row, laid out like `entries(A)`. A is dense, CSR or CSC."""
    if not sparse.issparse(A):
        return values[:, None]
    return values.repeat(np.diff(A.indptr)) if A.format == "csr" else values[A.indices]


def by_column(A: Matrix, values: Array) -> Array:
    """One value a column, likewise. A is dense or CSR."""
    return values[A.indices] if sparse.issparse(A) else values


def rounded_sum(terms: Array) -> float:
    """The exact sum, rounded once. Of many terms, heads that add up exactly go first, as in `row_sums`."""
    heads: list[float] = []
    while len(terms) > FEW_TERMS and 2.0**-900 < (size := np.abs(terms).sum()) < 2.0**900:
        head = on_grid(terms, power_above(size) * 2.0**-51)
        heads.append(head.sum())
        terms = (terms - head)[terms != head]
    return math.fsum(heads + terms.tolist())


def row_sums(A: Matrix) -> Pair:
    """Each row's sum in two parts, which for n terms are together within 8n²u²·Σ|terms| of it.

    Let σ be the power of two above Σ|terms|. On a grid of 4uσ the heads add up exactly, in any order. Each
    tail is at most 2uσ ≤ 4u·Σ|terms|, and their sum is off by γₙ of n times that (Rump, Ogita and Oishi).
    """
    grid = np.maximum(power_above(abs(A).sum(axis=1)) * 2.0**-51, 2.0**-1022)
    head = on_grid(entries(A), by_row(A, grid))
    return with_entries(A, head).sum(axis=1), with_entries(A, entries(A) - head).sum(axis=1)
