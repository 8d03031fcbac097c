"""The same problem, centred and scaled, with the map back."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import Array, Matrix, squared_norms
from dualgap.core.problem import Exact, Problem


@dataclass(frozen=True, eq=False)
class Conditioned:
    """`problem` has z′ = (z − centre)/length and y′ = (y − offset)/unit."""

    problem: Problem
    centre: Array | None = None
    length: float = 1.0
    offset: float = 0.0
    unit: float = 1.0

    @property
    def objective_scale(self) -> float:
        return (self.unit / self.length) ** 2

    def restore(self, candidate: Candidate) -> Candidate:
        def scaled(values: Array | None, factor: float) -> Array | None:
            return None if values is None else values * factor

        multiplier = self.unit / self.length**2
        w, b = scaled(candidate.w, self.unit / self.length), candidate.b
        if b is not None:
            b = b * self.unit + self.offset - (0 if w is None or self.centre is None else w @ self.centre)
        beta, coefficients, overlap = (
            scaled(part, multiplier) for part in (candidate.beta, candidate.coefficients, candidate.overlap)
        )
        return Candidate(beta, w, coefficients, b, overlap)


def conditioned(problem: Problem) -> Conditioned:
    X, y, kernel, centre, offset, unit = problem.X, problem.y, problem.kernel, None, 0.0, 1.0
    if problem.is_linear:
        if problem.free_b and not sparse.issparse(X):
            centre = X.mean(axis=0)
            X = X - centre
        # The typical column, not the largest: one huge column must not shrink the others to nothing.
        spreads = np.sqrt(squared_norms(X.T) / X.shape[0])
        length = _power_of_two(np.median(spreads[spreads > 0]) if spreads.any() else 1.0)
        X = X / length
    else:
        length = _power_of_two(np.sqrt(np.abs(problem.diagonal()).max()))
        kernel = kernel if length == 1 else Precomputed(problem.gram() / length**2)
    if problem.loss.two_sided:
        offset = float(np.median(y)) if problem.free_b else 0.0
        unit = _power_of_two(np.abs(y - offset).max())
        y = (y - offset) / unit
    C = problem.exact.C * Fraction(length) ** 2 / Fraction(unit) ** (2 - problem.loss.degree)
    if not 1e-200 < C < 1e200:
        return Conditioned(problem)
    settings = {**problem.exact.settings, "epsilon": problem.exact.epsilon / Fraction(unit)}
    exact = Exact(C, settings)
    return Conditioned(replace(problem, X=X, y=y, kernel=kernel, exact=exact), centre, length, offset, unit)


def without_empty_columns(X: Matrix) -> tuple[Matrix, Array]:
    """A CSR array on the columns that it uses, or on the first if it uses none; and those columns."""
    if X.shape[1] > X.nnz:
        columns, indices = np.unique(X.indices, return_inverse=True)
    else:  # counting is quicker than sorting
        is_used = np.bincount(X.indices, minlength=X.shape[1]) > 0
        columns = np.flatnonzero(is_used)
        indices = X.indices if is_used.all() else (np.cumsum(is_used) - 1)[X.indices]
    columns = columns if len(columns) else np.zeros(1, dtype=int)
    parts = X.data, indices.astype(X.indices.dtype, copy=False), X.indptr
    return sparse.csr_array(parts, shape=(X.shape[0], len(columns))), columns


def is_mostly_zeros(X: Matrix, share: float) -> bool:
    """Whether less than this share of the values are not 0. A dense array is judged by a sample of rows."""
    if sparse.issparse(X):
        return X.nnz < share * X.shape[0] * X.shape[1]
    sample = X[:: 1 + len(X) // 500]
    return np.count_nonzero(sample) < share * sample.size


def compressed(X: Matrix) -> Matrix:
    """X as a CSR array. SciPy goes through pairs of indices, which is slower."""
    if sparse.issparse(X):
        return X
    (N, d), places = X.shape, np.flatnonzero(X != 0)
    starts = np.searchsorted(places, d * np.arange(N + 1))
    return sparse.csr_array((X.ravel()[places], places % d, starts), shape=X.shape)


def centred_where_full(X: Matrix) -> Matrix:
    """A CSR array less the means of the columns that have no empty place, so it stays as sparse."""
    is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    if not is_full.any():
        return X
    centre = np.where(is_full, X.sum(axis=0) / X.shape[0], 0)
    return sparse.csr_array((X.data - centre[X.indices], X.indices, X.indptr), shape=X.shape)


def _power_of_two(size: float) -> float:
    """Scaling by it rounds nothing."""
    return float(2.0 ** np.round(np.log2(size))) if size > 1e-150 else 1.0
