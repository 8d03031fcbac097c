"""Any other kernel, where w is Σ wₙzₙ and K is held whole or made again tile by tile."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from dualgap.core.kernels import Precomputed
from dualgap.core.losses import Squared
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.newton.spaces import Space
from dualgap.solvers.newton.systems import Operator, System, check, low_rank_inverse

TILE = 512


class Gram(Space):
    """The kernel matrix of a problem, within the budget's memory."""

    def __init__(self, problem: Problem, budget: Budget, matrix: Array | None = None) -> None:
        self.problem, self.budget, self.free_b = problem, budget, problem.free_b
        self.size = N = problem.n_samples
        once = isinstance(problem.loss, Squared) and not problem.epsilon  # one factorisation is enough
        self.direct_limit = min(4000 if once else 1500, max(64, int((budget.memory / 16) ** 0.5)))
        if matrix is None and isinstance(problem.kernel, Precomputed):
            matrix = problem.kernel.matrix
        elif matrix is None and self.direct_limit >= N:
            matrix = problem.gram()
        self.matrix = matrix
        self.diagonal = problem.diagonal() if matrix is None else matrix.diagonal()
        self.parts = [slice(first, first + TILE) for first in range(0, N, TILE)]
        self.tiles: dict[tuple[int, int], Array] = {}
        # A product is dear where tiles must be made again, so the preconditioner then gets a larger share.
        held = matrix is not None or 0.8 * budget.memory >= 4 * N * (N + TILE)
        affordable = int((0.2 if held else 0.6) * budget.memory / (8 * N))
        self.rank = max(1, min(N // 3, 3000, affordable))
        self.enough = 8.0 if held else 0.2  # the trace of C·(K − LLᵀ) to leave, for each column of L
        self.room = budget.memory - 8 * N * self.rank

    def _tile(self, i: int, j: int) -> Array:
        tile = self.tiles.get((i, j))
        if tile is None:
            check(self.budget)
            tile = self.problem.gram(self.parts[i], self.parts[j])
            if tile.nbytes <= self.room:
                self.tiles[i, j], self.room = tile, self.room - tile.nbytes
        return tile

    def scores(self, w: Array) -> Array:
        scores = np.zeros(self.size)
        if not w.any():
            return scores
        if self.matrix is not None:
            return self.matrix @ w
        for i, rows in enumerate(self.parts):
            for j, columns in enumerate(self.parts[: i + 1]):
                tile = self._tile(i, j)
                scores[rows] += tile @ w[columns]
                if j < i:
                    scores[columns] += w[rows] @ tile
        return scores

    def combine(self, beta: Array) -> Array:
        return beta

    def inner(self, v: Array, w: Array, scores: Array | None = None) -> float:
        return v.dot(self.scores(w) if scores is None else scores)

    def system(self, h: Array) -> System:
        return self.row_system(h)

    def block(self, rows: Array) -> Array:
        if self.matrix is not None and len(rows) == self.size:
            return self.matrix.copy()
        return self._entries(rows, rows)

    def _entries(self, rows: Array, columns: Array) -> Array:
        if self.matrix is not None:
            return self.matrix[np.ix_(rows, columns)]
        entries = np.empty((len(rows), len(columns)))
        for first in range(0, len(rows), TILE):
            check(self.budget)
            entries[first : first + TILE] = self.problem.gram(rows[first : first + TILE], columns)
        return entries

    def product_cost(self, rows: int) -> float:
        return 30.0 * self.size**2

    def operators(self, rows: Array, h: Array) -> tuple[Operator, Operator]:
        def spread(v: Array) -> Array:
            full = np.zeros(self.size)
            full[rows] = v
            return full

        L, rest = self._low_rank
        divide = low_rank_inverse(L, rest, spread(h), self.budget)
        return lambda v: self.scores(spread(v))[rows], lambda v: divide(spread(v))[rows]

    @cached_property
    def _low_rank(self) -> tuple[Array, Array]:
        """K ≈ LLᵀ + diag(rest), by Cholesky's method with pivots drawn in proportion to the rest."""
        rng, every = np.random.default_rng(0), np.arange(self.size)
        L, rest, rank = np.empty((self.size, self.rank), order="F"), np.maximum(self.diagonal, 0), 0
        costs = self.problem.costs
        rounding = 1e-13 * (costs @ self.diagonal)
        while rank < self.rank and self.enough * rank + rounding < costs @ rest < np.inf:
            pivots = np.unique(rng.choice(self.size, min(128, self.rank - rank), p=rest / rest.sum()))
            columns = self._entries(every, pivots) - L[:, :rank] @ L[pivots, :rank].T
            factor, order, found, _ = lapack.dpstrf(columns[pivots], tol=1e-13 * self.diagonal[pivots].max())
            if not found:
                break
            new = np.linalg.solve(np.triu(factor[:found, :found]).T, columns[:, order[:found] - 1].T).T
            L[:, rank : rank + found] = new
            rest, rank = np.maximum(rest - np.einsum("ij,ij->i", new, new), 0), rank + found
        return L[:, :rank], rest + 1e-12 * self.diagonal
