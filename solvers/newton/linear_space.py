"""The linear kernel, where w is a vector of its own."""

from functools import cached_property

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix, dense, squared_norms
from dualgap.solvers.budget import Budget
from dualgap.solvers.conditioning import (
    centred_where_full,
    compressed,
    is_mostly_zeros,
    without_empty_columns,
)
from dualgap.solvers.newton.spaces import FeatureSpace
from dualgap.solvers.newton.systems import (
    BLOCK,
    NewtonStep,
    Operator,
    System,
    cholesky,
    conjugate_gradients,
    inverse,
    low_rank_inverse,
    normal_factor,
    normal_matrix,
)
from dualgap.solvers.threads import PIECE_WORK

HEAVY_COLUMNS = 512  # the most that a preconditioner treats exactly
SPARSE_ORDER = 1000  # the largest matrix that is factorised at once for sparse rows


def used_columns(X: Matrix, free_b: bool) -> tuple[Matrix, Array | slice]:
    """X without its empty columns, centred where b absorbs that, and the columns kept."""
    columns: Array | slice = slice(None)
    is_tall = X.size > 2 * BLOCK and X.shape[1] <= SPARSE_ORDER  # then only the products would differ
    if sparse.issparse(X) or (is_tall and is_mostly_zeros(X, 0.15)):
        X, columns = without_empty_columns(compressed(X))
        if X.shape[0] * X.shape[1] > max(BLOCK // 8, 2 * X.nnz):
            return centred_where_full(X) if free_b else X, columns
        X = X.toarray()
    if free_b:
        sample = X[:: max(1, len(X) // 64)]
        centre = np.sort(sample, axis=0)[len(sample) // 2]  # a median leaves a constant column exactly 0
        if X.size <= BLOCK or (np.abs(centre) > 10 * sample.std(axis=0)).any():
            X = X - centre
    return X, columns


class LinearSpace(FeatureSpace):
    """The rows of X, dense or sparse."""

    explicit = True

    def __init__(self, X: Matrix, free_b: bool, budget: Budget) -> None:
        self.X, self.Xt, self.free_b, self.budget = X, X.T, free_b, budget
        self.is_sparse, self.size = sparse.issparse(X), X.shape[1]
        self.entries = X.nnz if self.is_sparse else X.size
        self.direct_limit = min(
            SPARSE_ORDER if self.is_sparse else 3000, max(64, int((budget.memory / 16) ** 0.5))
        )

    @cached_property
    def diagonal(self) -> Array:  # type: ignore[override]
        return squared_norms(self.X)

    @cached_property
    def column_squares(self) -> Array:
        return _squared(self.X).sum(axis=0) if self.is_sparse else squared_norms(self.Xt)

    @cached_property
    def _gram(self) -> Array:
        return _row_products(self.X, self.budget)

    def scores(self, w: Array) -> Array:
        return self.X @ w

    def combine(self, beta: Array) -> Array:
        return self.Xt @ beta

    def inner(self, v: Array, w: Array, scores: Array | None = None) -> float:
        return v.dot(w)

    def block(self, rows: Array) -> Array:
        if self.X.shape[0] <= min(self.size, self.direct_limit):
            return self._gram[np.ix_(rows, rows)]
        return _row_products(self.X[rows], self.budget)

    def product_cost(self, rows: int) -> float:
        return (250 if self.is_sparse else 60) * (self.entries * rows / self.X.shape[0] + rows + self.size)

    def system(self, h: Array) -> System:
        if self.size > 200 and np.count_nonzero(h) < self.size:
            return self.row_system(h)
        total = h.sum() if self.free_b else 0.0
        centre = self._combine_few(h) / total if total else 0.0  # eliminates Δb
        if self.size > self.direct_limit:
            divide = self._iterative_columns(h, centre)
        else:
            divide = inverse(normal_factor(self.X, h, centre, self.budget))

        def step(w: Array, beta: Array, q: Array) -> NewtonStep:
            moved = beta + q
            excess = moved.sum()
            dw = divide(self.Xt @ moved - w - excess * centre)
            db = excess / total - centre @ dw if total else 0.0
            df = self.X @ dw + db
            return NewtonStep(dw, db, df, q - h * df)

        return step

    def operators(self, rows: Array, h: Array) -> tuple[Operator, Operator]:
        X = self._rows(rows)
        Xt, squares = X.T, _squared(X)
        heavy = self._heavy_columns(squares.T @ (h / (1 + h * self.diagonal[rows])), rows, h)
        light = np.ones(self.size)
        light[heavy] = 0
        # A row with no light column would otherwise have a weight that swamps Woodbury's identity.
        rest = np.maximum(squares @ light, 1e-4 * self.diagonal[rows])
        return lambda v: X @ (Xt @ v), low_rank_inverse(X[:, heavy], rest, h, self.budget)

    def _heavy_columns(self, weights: Array, rows: Array, h: Array) -> Array:
        """The columns that stand far above the rest, as frequent words do. They make the large eigenvalues.

        Each one that is taken makes the preconditioner dearer, and saves steps of conjugate gradients.
        """
        most = min(HEAVY_COLUMNS, len(weights) // 4, len(rows) // 4)
        if not most or not weights.any():
            return np.zeros(0, dtype=int)
        heavy = np.argpartition(weights, -most)[-most:]
        heavy = heavy[np.argsort(-weights[heavy])]
        steps = 2 * np.sqrt((1 + weights[heavy]) * (1 + np.mean(h * self.diagonal[rows])))
        costs = steps * self.product_cost(len(rows)) + len(rows) * np.arange(most) * (300 + np.arange(most))
        heavy = heavy[: 1 + costs.argmin()]
        return np.sort(heavy[weights[heavy] > 5 * np.median(weights[weights > 0])])

    def _combine_few(self, beta: Array) -> Array:
        if self.entries < BLOCK or len(rows := np.flatnonzero(beta)) > len(beta) / 5:
            return self.combine(beta)
        return beta[rows] @ self.X[rows]

    def _rows(self, rows: Array) -> Matrix:
        return self.X if len(rows) == self.X.shape[0] else self.X[rows]

    def _iterative_columns(self, every_h: Array, centre: Array | float) -> Operator:
        rows = np.flatnonzero(every_h)
        X, h = self._rows(rows), every_h[rows]
        Xt, limit = X.T, self.iteration_limit(self.size, len(rows))
        diagonal = 1 + np.maximum(_squared(X).T @ h - h.sum() * centre**2, 0)
        heavy = self._heavy_columns(diagonal, rows, h)
        if len(heavy):
            part = centre[heavy] if isinstance(centre, np.ndarray) else 0.0
            matrix = normal_matrix(X[:, heavy], h, part, self.budget)
            exact = inverse(cholesky(matrix.copy, self.budget))

        def precondition(v: Array) -> Array:
            z = v / diagonal
            if len(heavy):
                z[heavy] = exact(v[heavy])
            return z

        def apply(v: Array) -> Array:
            weighted = h * (X @ v - np.sum(centre * v))
            return v + Xt @ weighted - centre * weighted.sum()

        def divide(rhs: Array) -> Array:
            goal = self.accuracy * (rhs @ (rhs / diagonal)) / 10
            dw, _, done = conjugate_gradients(
                apply, precondition, rhs, lambda r, _: r @ (r / diagonal) <= goal, limit, self.budget
            )
            if done or not self.fits(self.size):
                return dw
            self.direct_limit = self.size
            return inverse(normal_factor(self.X, every_h, centre, self.budget))(rhs)

        return divide


def _row_products(X: Matrix, budget: Budget) -> Array:
    """XXᵀ, in strips of one triangle that each take a fraction of a second."""
    N = X.shape[0]
    products, height = np.empty((N, N)), max(32, int(PIECE_WORK / (1 + X.size)))
    for top in range(0, N, height):
        if top:
            budget.check()
        strip = dense(X[top : top + height] @ X[top:].T)
        products[top:, top : top + height], products[top : top + height, top:] = strip.T, strip
    return products


def _squared(X: Matrix) -> Matrix:
    return sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape) if sparse.issparse(X) else X**2
