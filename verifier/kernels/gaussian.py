"""K(x, x′) = exp(−γ‖x − x′‖²).

With z = √(2γ)·(x − centre) and h = ½‖z‖², the exponent is zᵀz′ − h − h′, which the BLAS can form. It cancels:
its error grows with h + h′ ≥ Σ|zᵢzᵢ′|. Where that is too much, the exponent comes from the differences.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix, dense, fraction, squared_norms
from dualgap.verifier.kernels.base import exact_features, rational, scaled_rows
from dualgap.verifier.kernels.exponential import (
    ACCURATE_EXP_ERROR,
    EXP_ERROR,
    MAX_EXPONENT_ERROR,
    NEGLIGIBLE,
    ExponentialValues,
    accurate_exp,
    decay,
)
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT, FLOAT32_U
from dualgap.verifier.rounding.double_double import added, double_double
from dualgap.verifier.rounding.error_free import by_column, entries, row_sums, two_sum, with_entries
from dualgap.verifier.rounding.pieces import check_time
from dualgap.verifier.rounding.probe import LIBRARY_ROUNDINGS, has_true_float32
from dualgap.verifier.rounding.products import (
    DOT_RUN,
    Dots,
    Rows,
    Sparsity,
    blocked_dots,
    longest_row,
    row_counts,
    side_by_side,
    split_rows,
    tail_share,
)
from dualgap.verifier.rounding.sums import FIRST_ORDER, Block, Blocks

MAX_SPLIT_VALUES = 2**23  # of X, for the finer blocks; past it double-double is the next step
# The errors past which differences are worth their time, in float64 and in double-double.
FLOAT_CANCELLATION, SPLIT_CANCELLATION = 1e5 * FLOAT.u, FLOAT.u / 16
MOSTLY_ZEROS = 1 / 6  # below this share of other entries the zeros are kept, since they round nothing
FEW_ENTRIES = 2**20  # of X, up to which all of z is kept at hand
WIDE_SPREAD = 10  # of a feature, in units of 1/√γ
ROUGH_EXPONENT = -60  # its exp is below ROUGH_FLOOR, and far above where float32 underflows


class GaussianValues(ExponentialValues):
    def float_blocks(self, columns: Array) -> Blocks:
        h, sparsity = self._halves
        # A term of zᵀz′ takes six roundings to convert or centre x, x′ and γ, and one to scale. A term of h
        # takes those seven, one to multiply and two for `row_sums`. Then h + h′ rounds, and so does the
        # exponent, which is at most 2(h + h′).
        error = (sparsity.depth + 7 + 10 + 3) * FLOAT.u * h + EXP_ERROR
        if self.problem.exact.X is None and not error.max() <= FLOAT_CANCELLATION:
            if not sparsity.is_sparse:
                return self._float_differences(columns)
            if (factored := self._in_two_factors(columns)) is not None:
                return factored
        if not error.max() < FIRST_ORDER:
            raise OverflowError
        scaled = self._centred(columns)
        scaled *= 2 * float(self.kernel.gamma)
        if sparsity.width + 2 <= 2 * DOT_RUN and len(h) > 1000 and not sparsity.is_sparse:
            # One product is quicker than two. Its roundings then fall on all of 2(h + h′).
            error = (2 * sparsity.widened(more=2).depth + 7 + 10) * FLOAT.u * h + EXP_ERROR
            exponent = _less_halves(scaled, self._centred, sparsity, h, columns)
        else:
            exponent = _dots_less_halves(scaled, self._centred, sparsity, h, columns)
        return Blocks(_exp_of_sum(exponent), error, columns)

    def rough_blocks(self, columns: Array) -> Blocks | None:
        (h, sparsity), root = self._halves, math.sqrt(2 * float(self.kernel.gamma))
        is_one_product = sparsity.width + 2 <= 2 * DOT_RUN and not sparsity.is_sparse
        depth = 2 * sparsity.widened(more=2).depth if is_one_product else sparsity.depth + 3
        # As above, but float32 is reached by two roundings for a term of zᵀz′, and by one for h. One more
        # covers all that is done in float64, and one beside those of exp covers underflow in the exponent.
        error = ((depth + 2 + 1 + 1) * h + (LIBRARY_ROUNDINGS + 1) / 2) * FLOAT32_U
        if self.problem.exact.X is not None or not error.max() < FIRST_ORDER / 2 or not has_true_float32():
            return None

        def scaled(rows: Array) -> Matrix:
            return (self._centred(rows) * root).astype(np.float32)

        form = _less_halves if is_one_product else _dots_less_halves
        exponent = form(scaled(columns), scaled, sparsity, h.astype(np.float32), columns)
        may_underflow = 4 * h.max() > -ROUGH_EXPONENT  # which would be slow

        def block(across: slice, rows: Array) -> Block:
            K = exponent(across, rows)
            np.exp(np.maximum(K, ROUGH_EXPONENT, out=K) if may_underflow else K, out=K)
            return Block(K, K)

        return Blocks(block, error, columns)

    def finer_blocks(self, columns: Array, rows: Array) -> Blocks | None:
        used = np.union1d(columns, rows)
        if self.problem.exact.X is not None or len(used) * self.X.shape[1] > MAX_SPLIT_VALUES:
            return None
        places, error = np.zeros(self.problem.n_samples, int), np.zeros(self.problem.n_samples)
        places[used] = np.arange(len(used))
        exact, small, h, split_error = self._split_exponent(dense(self.X[used]), None, places[columns])
        # Adding the two parts rounds the exponent, which is at most 2(h + h′), once.
        error[used], block = split_error + 2 * FLOAT.u * h + EXP_ERROR, _exp_of_sum(exact, small)
        finer = Blocks(lambda across, rows: block(across, places[rows]), error, columns)
        return finer if error.max() < FIRST_ORDER else None

    def double_double_blocks(self, columns: Array) -> Blocks:
        X, low = self.X, self.X_low
        # z's low part, of length λ, is off by 2uλ. Where the exponent is not negligible ‖z − z′‖ < 12, so it
        # moves by less than 24u(λ + λ′). Leaving the low parts out moves it by less than 1 if λ < 0.04.
        lengths = np.sqrt(2 * float(self.kernel.gamma) * squared_norms(X[:, :0] if low is None else low))
        error = 24 * FLOAT.u * lengths + ACCURATE_EXP_ERROR
        exact, small, _, split_error = self._split_exponent(X, low, columns)
        if not (split_error <= SPLIT_CANCELLATION or sparse.issparse(X)) and lengths.max() < 0.04:
            return self._double_double_differences(columns, error)
        error += split_error
        if not error.max() < MAX_EXPONENT_ERROR:
            raise OverflowError
        return Blocks(lambda *place: accurate_exp(exact(*place), small(*place)), error, columns)

    def exact(self, rows: Array, columns: Array) -> Any:
        from flint import arb, arb_mat

        A, B = exact_features(self.problem, rows), exact_features(self.problem, columns)
        gamma = rational(self.kernel.gamma)
        left, right = ([gamma * sum(x * x for x in row) for row in part.tolist()] for part in (A, B))
        values = [
            arb(product - h - h_other).exp()
            for h, row in zip(left, (A * B.transpose() * (2 * gamma)).tolist(), strict=True)
            for h_other, product in zip(right, row, strict=True)
        ]
        return arb_mat(len(rows), len(columns), values)

    @cached_property
    def _uncentred(self) -> tuple[Matrix, Array]:
        """Differences of rounded fractions could cancel, so those keep the centre 0."""
        return _with_centre(self.X) if self.problem.exact.X is None else (self.X, np.zeros(self.X.shape[1]))

    def _centred(self, rows: Array | slice) -> Matrix:
        X, centre = self._uncentred
        return with_entries(part := X[rows], entries(part) - by_column(part, centre))

    @cached_property
    def _halves(self) -> tuple[Array, Sparsity]:
        """h, and the sparsity of z. Both are found in pieces, so that z is never held whole."""
        X, gamma, h, counts = self.X, float(self.kernel.gamma), [], []
        step = 1 + 2**15 // (1 + longest_row(X))
        for top in range(0, X.shape[0], step):
            check_time()
            z = self._centred(slice(top, top + step))
            h.append(np.add(*row_sums(with_entries(z, entries(z) * gamma * entries(z)))))
            counts.append(row_counts(z))
        return np.concatenate(h), Sparsity.of(X, np.concatenate(counts))

    def _split_exponent(
        self, X: Matrix, low: Array | None, columns: Array
    ) -> tuple[Dots, Dots, Array, float]:
        """The exponent as an exact part and a small one; h; and each row's half of the error.

        All rows share the grid g of the longest, L. A head's h is a multiple of g²/2, and the heads' terms
        add up to at most 2L² ≤ 2⁵²·g²/2, so their part is exact.
        """
        X, centre = _with_centre(X)
        hi, rest = two_sum(entries(X), -by_column(X, centre))
        hi, low = (hi, rest) if low is None else two_sum(hi, rest + low)
        X = with_entries(X, hi)
        sparsity, (Z, low) = Sparsity.of(X), scaled_rows(X, low, 2 * fraction(self.kernel.gamma))
        longest = math.sqrt(squared_norms(Z).max()) + 2.0**-100  # so that no product of heads underflows
        head, tail = split_rows(Z, low, np.full(Z.shape[0], longest))
        h, h_tail = squared_norms(head) / 2, ((head + tail / 2) * tail).sum(axis=1)
        doubled = sparsity.widened(copies=2)
        exact = _less_halves(head[columns], head.__getitem__, sparsity, h, columns)
        left, right = side_by_side(head[columns], tail[columns]), side_by_side(tail, Z)
        # The small terms add up to τL² in the product, and as much again in the two h. They meet the
        # roundings of the product and of h's sum, four to form z and its tail, and one in `accurate_exp`.
        roundings = doubled.widened(more=2).depth + sparsity.most + 4 + 1
        error = roundings * FLOAT.u * tail_share(sparsity.most) * longest * longest
        return exact, _less_halves(left, right.__getitem__, doubled, h_tail, columns), h, error

    def _exponents(self, columns: Array, rows: Array) -> Array:
        """γ‖x − x′‖² from the differences: 2 roundings in a difference, d to square and sum, 3 for γ."""
        from scipy.spatial.distance import cdist

        return float(self.kernel.gamma) * cdist(self.X[columns], self.X[rows], "sqeuclidean")

    def _float_differences(self, columns: Array) -> Blocks:
        N, d = self.X.shape
        error = np.full(N, (d + 5) * FLOAT.u / 2 + EXP_ERROR)
        return Blocks(lambda across, rows: decay(self._exponents(columns[across], rows)), error, columns)

    def _in_two_factors(self, columns: Array) -> Blocks | None:
        """For sparse rows: the kernel of a few wide features, by differences, times that of the rest."""
        X = self.X
        spreads = (X.max(axis=0).toarray() - X.min(axis=0).toarray()).ravel()
        is_wide = spreads * math.sqrt(self.kernel.gamma) > WIDE_SPREAD
        if not 0 < is_wide.sum() <= min(DOT_RUN, len(is_wide) - 1):
            return None
        wide = GaussianValues(replace(self.problem, X=X[:, is_wide].toarray()))._float_differences(columns)
        rest = GaussianValues(replace(self.problem, X=X[:, ~is_wide])).float_blocks(columns)

        def block(across: slice, rows: Array) -> Block:
            first, second = wide.block(across, rows), rest.block(across, rows)
            return Block(first.values * second.values, first.envelope * second.envelope)

        return Blocks(block, wide.error + rest.error + FLOAT.u / 2, columns)

    def _double_double_differences(self, columns: Array, error: Array) -> Blocks:
        """Rows this far apart leave few pairs whose value is not negligible, and only those are refined."""
        X = added(self.X, 0 if self.X_low is None else self.X_low)
        gamma, d = double_double(fraction(self.kernel.gamma)), X.shape[1]

        def block(across: slice, rows: Array) -> Block:
            t = double_double(np.minimum(self._exponents(columns[across], rows), NEGLIGIBLE))
            near = np.nonzero(t.hi < NEGLIGIBLE)
            differences = (X[columns[across][near[0]], i] - X[rows[near[1]], i] for i in range(d))
            t[near] = gamma * sum(difference * difference for difference in differences)
            return accurate_exp(-t.hi, -t.lo)

        # The same d + 5 roundings and one in `accurate_exp`; and a square may underflow before γ scales it.
        rounding = (d + 6) * DOUBLE_DOUBLE.u * NEGLIGIBLE + d * float(gamma) * FLOAT.tiny
        if not rounding < FIRST_ORDER:
            raise OverflowError
        return Blocks(block, error + rounding, columns)


def _with_centre(X: Matrix) -> tuple[Matrix, Array]:
    """X, stored in full wherever the centre is not 0, and the centre.

    Any centre gives the same distances. Columns that are mostly 0 gain little, so they may stay so.
    """
    (N, d), mean = X.shape, X.mean(axis=0)
    if not sparse.issparse(X):
        filled = np.count_nonzero(X, axis=0) / N
        return X, np.where(filled > 0.5, mean, 0) if filled.mean() <= MOSTLY_ZEROS else mean
    is_full = np.bincount(X.indices, minlength=d) > N / 2
    if len(full := np.flatnonzero(is_full)):
        stored, zeros = X.tocoo(), np.zeros(N * len(full))
        places = (
            np.append(stored.row, np.arange(N).repeat(len(full))),
            np.append(stored.col, np.tile(full, N)),
        )
        X = sparse.csr_array((np.append(stored.data, zeros), places), shape=X.shape)
    return X, np.where(is_full, mean, 0)


def _less_halves(left: Matrix, right: Rows, sparsity: Sparsity, h: Array, columns: Array) -> Dots:
    """left·rightᵀ − h − h′ as one product. `left` holds only the rows that `columns` names."""
    ends = np.column_stack([np.ones_like(h), -h])

    def extended(rows: Array) -> Matrix:
        return side_by_side(right(rows), ends[rows])

    is_small = sparsity.is_sparse or len(h) * sparsity.width <= FEW_ENTRIES
    whole = extended(np.arange(len(h))) if is_small else extended
    return blocked_dots(side_by_side(left, ends[columns, ::-1]), whole, sparsity.widened(more=2))


def _dots_less_halves(left: Matrix, right: Rows, sparsity: Sparsity, h: Array, columns: Array) -> Dots:
    """The same in two steps, so that the product's roundings fall on its own terms alone."""
    dots = blocked_dots(left, right(np.arange(len(h))) if sparsity.is_sparse else right, sparsity)

    def exponent(across: slice, rows: Array) -> Array:
        product = dots(across, rows)
        product -= h[columns[across], None] + h[rows]
        return product

    return exponent


def _exp_of_sum(first: Dots, *others: Dots) -> Callable[[slice, Array], Block]:
    def block(across: slice, rows: Array) -> Block:
        K = first(across, rows)
        for dots in others:
            K += dots(across, rows)
        np.exp(K, out=K)
        return Block(K, K)

    return block
