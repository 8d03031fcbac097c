"""Matrix products by the BLAS: plain ones in short runs, and split ones with about 20 more bits.

Splitting is that of Ozaki, Ogita, Oishi and Rump. Each factor is a head, on a grid so coarse that the heads'
product is exact in any order of summation, plus a tail. Only products with a tail round, and they are small.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix, dense
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.rounding.double_double import SMALLEST, DoubleDouble, added, double_double
from dualgap.verifier.rounding.error_free import by_row, entries, on_grid, power_above, with_entries

BLOCK_ROWS, BLOCK_COLUMNS = 64, 1024
SUM_RUN, DOT_RUN = 32, 64  # the longest runs of support vectors and of features that the BLAS may add up
FEW_VALUES = 1 / 12  # the share of entries other than 0 below which skipping the zeros beats the BLAS
WIDEST_STRIP = 4096  # features up to which a strip of sparse rows is quicker when dense

Dots = Callable[[slice, Array], Array]
Rows = Callable[[Array], Matrix]


def longest_row(X: Matrix) -> int:
    """The most entries that a row stores."""
    return int(np.diff(X.tocsr().indptr).max()) if sparse.issparse(X) else X.shape[1]


def row_counts(X: Matrix) -> Array:
    """For each row, at least the number of its entries other than 0."""
    return np.diff(X.indptr) if sparse.issparse(X) else np.count_nonzero(X, axis=1)


@dataclass(frozen=True)
class Sparsity:
    """The entries other than 0 in the rows of a matrix. Adding a 0 rounds nothing, so only they count."""

    most: int
    mean: float
    width: int
    is_sparse: bool

    @classmethod
    def of(cls, X: Matrix, counts: Array | None = None) -> "Sparsity":
        counts = row_counts(X) if counts is None else counts
        return cls(int(counts.max()), float(counts.mean()), X.shape[1], sparse.issparse(X))

    def widened(self, copies: int = 1, more: int = 0) -> "Sparsity":
        """That of some copies of the matrix side by side, with `more` full columns."""
        most, mean, width = copies * self.most + more, copies * self.mean + more, copies * self.width + more
        return replace(self, most=most, mean=mean, width=width)

    @property
    def skips_zeros(self) -> bool:
        """Whether to skip a dense matrix's zeros. What is left of each row is then a single run."""
        return self.most <= DOT_RUN and self.mean <= FEW_VALUES * self.width

    @property
    def depth(self) -> int:
        """The roundings behind one term of `blocked_dots`: those of its run, and one for each other run."""
        return self.most if self.is_sparse else min(self.most, DOT_RUN + self.width // DOT_RUN)


def blocked_dots(A: Matrix, B: Matrix | Rows, sparsity: Sparsity) -> Dots:
    """Blocks of A·Bᵀ, each within γ(depth)·|A|·|B|ᵀ. The `sparsity` is A's, whose rows fill whole runs.

    B may be a function that gives its rows. Each product is cut so small that the BLAS leaves it on the
    calling thread.
    """
    rows_of = B if callable(B) else B.__getitem__
    if sparsity.is_sparse or sparsity.skips_zeros:
        return _sparse_dots(A, rows_of, sparsity)
    d, columns_of = A.shape[1], _remembering(lambda rows: _aligned_copy(rows_of(rows).T))
    step = 2 * DOT_RUN if sparsity.most <= DOT_RUN else DOT_RUN  # few entries make a single run anyway
    parts = {start: np.ascontiguousarray(A[:, start : start + step]) for start in range(0, d, step)}

    def dots(across: slice, rows: Array) -> Array:
        right, height = columns_of(rows), SUM_RUN if min(d, step) * len(rows) <= 2**13 else SUM_RUN // 2
        runs = (
            part[across].reshape(-1, height, part.shape[1]) @ right[start : start + step]
            for start, part in parts.items()
        )
        product = next(runs)
        for run in runs:
            product += run
        return product.reshape(-1, len(rows))

    return dots


def _sparse_dots(A: Matrix, rows_of: Rows, sparsity: Sparsity) -> Dots:
    lefts = range(0, A.shape[0], BLOCK_COLUMNS)
    packed = {left: sparse.csr_array(A[left : left + BLOCK_COLUMNS]) for left in lefts}
    stays_sparse = sparsity.is_sparse and (sparsity.width > WIDEST_STRIP or sparsity.mean > DOT_RUN)
    if stays_sparse:
        packed, right = {left: part.T.tocsr() for left, part in packed.items()}, _remembering(rows_of)
    else:
        right = _remembering(lambda rows: np.ascontiguousarray(dense(rows_of(rows)).T))

    def dots(across: slice, rows: Array) -> Array:
        part = packed[across.start]
        whole = (right(rows) @ part).toarray(order="F").T if stays_sparse else part @ right(rows)
        return whole[: across.stop - across.start]

    return dots


def _remembering(function: Rows) -> Rows:
    """A strip of rows meets every block of columns, so each thread keeps what it made of its last strip."""
    last = threading.local()

    def remembered(rows: Array) -> Matrix:
        if getattr(last, "rows", None) is not rows:
            last.result, last.rows = function(rows), rows
        return last.result

    return remembered


def _aligned_copy(A: Array) -> Array:
    """Rows that start on a cache line are read nearly twice as fast."""
    buffer = np.empty(A.size + 16, A.dtype)
    copy = buffer[-buffer.ctypes.data % 64 // A.itemsize :][: A.size].reshape(A.shape)
    copy[:] = A
    return copy


def side_by_side(first: Matrix, *others: Matrix) -> Matrix:
    """Matrices and columns, as one matrix of the first one's kind."""
    parts = [first, *(part[:, None] if part.ndim == 1 else part for part in others)]
    return sparse.hstack(parts, format="csr") if sparse.issparse(first) else np.hstack(parts)


def split_rows(Z: Matrix, low: Any, lengths: Array) -> tuple[Matrix, Matrix]:
    """Z + low as a head and a tail, for products of rows with rows. `lengths` are at least the rows' 2-norms.

    A row's grid g is 2⁻²⁵ of the power of two above its length ℓ, so g ≤ 2⁻²⁴ℓ. By Cauchy–Schwarz, two heads
    have Σ|products| ≤ 2⁵¹·gg′, which is exact. A tail of k entries is no longer than ½g√k: see `tail_share`.
    """
    head = on_grid(entries(Z), by_row(Z, power_above(lengths) * 2.0**-25))
    return with_entries(Z, head), with_entries(Z, (entries(Z) - head) + low)


def tail_share(k: int) -> float:
    """τ, with Σ|head·tail′| + Σ|tail·z′| ≤ τ·ℓℓ′ to first order, for the `split_rows` of k entries."""
    return 2.0**-24 * math.sqrt(k)


class SplitProduct(NamedTuple):
    """V·A is `exact` + `rest`, but for the roundings of terms whose sizes add up to at most `tails`."""

    exact: Array
    rest: Array
    tails: Array


class SplitVectors:
    """The rows of V, split for products V·A with at most k terms in an entry.

    Powers of two are moved out of V's rows, and from its columns into A, until each column's largest entry is
    between ½ and 1. The error is then relative to |V|·|A|, however badly either is scaled. Without
    `by_columns` that pass over A is saved, and the error is relative to a row's largest entry instead.
    """

    def __init__(self, V: DoubleDouble, k: int, by_columns: bool = True) -> None:
        self.k, self.by_columns, self.bits = k, by_columns, (50 - k.bit_length()) // 2
        is_used, exponents, floor = V.hi != 0, np.frexp(V.hi)[1], -1000
        rows = exponents.max(axis=1, where=is_used, initial=floor, keepdims=True)
        columns = (exponents - rows).max(axis=0, where=is_used, initial=floor if by_columns else 0)
        self.row_scales = np.ldexp(1.0, rows) * is_used.any(axis=1, keepdims=True)
        self.column_scales = np.ldexp(1.0, columns) * (is_used.any(axis=0) | (not by_columns))
        scaled, low = (np.ldexp(part, -(rows + columns)) for part in (V.hi, V.lo))
        self.head = on_grid(scaled, 2.0**-self.bits)
        self.tail = (scaled - self.head) + low

    def times(self, A: Matrix, envelope: Matrix, low: Array | None = None) -> SplitProduct:
        """V·(A + low), where |low| ≤ u|A| ≤ u·envelope. A term of `rest` meets at most k + 4 roundings.

        Let s bound the 1-norm of a scaled column of A. Its head, on a grid g in (s, 2s]·2^(bits − 51), has a
        1-norm of at most 2s, so the heads' products add up to less than 2⁵³ units of g·2^−bits.
        """
        scales, norms = by_row(A, self.column_scales), self.column_scales @ envelope + SMALLEST
        scaled = entries(A) * scales if self.by_columns else entries(A)
        part = on_grid(scaled, by_row(A.T, power_above(norms) * 2.0 ** (self.bits - 51)).T)
        exact, rest = self.head @ with_entries(A, part), self.tail @ with_entries(A, scaled)
        np.subtract(scaled, part, out=part)  # from A's head to its tail
        if low is not None:
            part += low * scales
        rest += self.head @ with_entries(A, part)
        # V's tail, of at most 2^−bits / 2, meets s; its head, of at most 1, meets k tails of at most g / 2.
        share = 2.0**-self.bits + self.k * 2.0 ** (self.bits - 51)
        return SplitProduct(*(self.row_scales * part for part in (exact, rest, share * norms)))


def dot_with_error(
    A: Matrix, sizes: Matrix, low: Array | None, v: DoubleDouble
) -> tuple[DoubleDouble, Array]:
    """(A + low)·v, and to first order a bound on its error. `sizes` is |A|."""
    used = int(np.count_nonzero(v.hi))
    k = min(used, longest_row(A))
    exact, rest, tails = SplitVectors(v[None], k).times(A.T, sizes.T, None if low is None else low.T)
    return added(exact[0], rest[0]), (k + 4) * FLOAT.u * tails[0] + FLOAT.tiny * bool(used)


def accurate_dot(A: Matrix, v: Array) -> DoubleDouble:
    """A·v with about 20 bits more than float64 gives, for a dense, CSR or CSC matrix."""
    return dot_with_error(A, abs(A), None, double_double(v))[0]
