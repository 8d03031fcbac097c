"""Any kernel but the linear one, where w is Σ wₙzₙ."""

from functools import cached_property

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.gram import SIDE, Gram
from dualgap.solvers.newton.spaces import FeatureSpace, is_parabola
from dualgap.solvers.newton.systems import Operator, low_rank_inverse
from dualgap.solvers.threads import Team


class KernelSpace(FeatureSpace):
    """It shares the budget's memory between the values of K and a preconditioner."""

    explicit = False

    def __init__(self, problem: Problem, budget: Budget, matrix: Array | None = None) -> None:
        self.costs, self.budget, self.free_b = problem.costs, budget, problem.free_b
        self.size = N = problem.n_samples
        most = 4000 if is_parabola(problem.loss) else 1500  # a parabola needs only one factorisation
        self.direct_limit = min(most, max(64, int((budget.memory / 16) ** 0.5)))
        matrix, team = problem.kernel.stored if matrix is None else matrix, Team(budget)
        if matrix is None and self.direct_limit >= N:
            matrix = Gram(problem, team=team).entries(np.arange(N), np.arange(N))
        # A product is dear where K must be computed again, so the preconditioner then gets a larger share.
        held = matrix is not None or 0.8 * budget.memory >= 4 * N * (N + SIDE)
        affordable = int((0.2 if held else 0.6) * budget.memory / (8 * N))
        self.rank = max(1, min(N // 3, 3000, affordable))
        self.enough = 8.0 if held else 0.2  # the trace of C·(K − LLᵀ) to leave, for each column of L
        self.gram = Gram(problem, matrix, budget.memory - 8 * N * self.rank, team=team)
        self.diagonal = self.gram.diagonal

    def scores(self, w: Array) -> Array:
        return self.gram.product(w) if w.any() else np.zeros(self.size)

    def combine(self, beta: Array) -> Array:
        return beta

    def inner(self, v: Array, w: Array, scores: Array | None = None) -> float:
        return v.dot(self.scores(w) if scores is None else scores)

    def block(self, rows: Array) -> Array:
        return self.gram.entries(rows, rows)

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
        """K ≈ LLᵀ + diag(rest)."""
        rounding = 1e-13 * (self.costs @ self.diagonal)
        for L, rest in self.gram.factors(self.rank, 1e-13 * np.median(self.diagonal)):
            if not self.enough * L.shape[1] + rounding < self.costs @ rest < np.inf:
                break
        return L, rest + 1e-12 * self.diagonal
