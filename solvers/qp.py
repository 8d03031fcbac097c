"""The normal form of the dual, which every method starts from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dualgap.core.losses import Loss
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.verifier.rounding.arithmetic import RATIONAL, terms_of


@dataclass(frozen=True, eq=False)
class DualQP:
    """max targetᵀβ − ε‖β‖₁ − ½βᵀ(K + diag(ridge))β  subject to  lower ≤ β ≤ upper, and Σβ = 0 if `balanced`.

    The loss's kinks are at target ∓ ε, its slopes give the box, and its curvature gives the ridge. K is a
    `Gram`. The numbers are floats or fractions. Of a dual that is no QP, only the constraints hold.

    The intercept b is the multiplier of Σβ = 0, and ε is that of a second equality, on ‖β‖₁. Both enter the
    optimality conditions through `slopes` alone.
    """

    target: Array
    epsilon: Any
    ridge: Array
    lower: Array
    upper: Array
    balanced: bool

    @classmethod
    def of_loss(cls, loss: Loss, target: Array, C: Array, balanced: bool) -> Self:
        return cls(target, loss.epsilon, loss.dual_curvature(C), *loss.domain(target, C), balanced)

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """In float64. Its b is the problem's less `offset(problem)`."""
        qp = cls.of_loss(problem.loss, problem.y, problem.costs, problem.free_b)
        return replace(qp, target=problem.y - offset(problem), epsilon=float(qp.epsilon))

    @classmethod
    def in_fractions(cls, problem: Problem) -> Self:
        """With the numbers as they were given. Its b is the problem's, or 0 where that is fixed."""
        terms = terms_of(problem, RATIONAL)
        target, ridge = terms.y - (problem.model.intercept or 0), terms.loss.dual_curvature(terms.C)
        return cls(target, terms.loss.epsilon, ridge, terms.low, terms.high, problem.free_b)

    @property
    def groups(self) -> Array:
        """For each row, the number of the sum that holds it; −1 for none."""
        return np.full(len(self.target), self.balanced - 1)

    def part(self, rows: Array) -> "DualQP":
        target, ridge, lower, upper = self.target[rows], self.ridge[rows], self.lower[rows], self.upper[rows]
        return DualQP(target, self.epsilon, ridge, lower, upper, self.balanced)

    def times(self, C: Any) -> "DualQP":
        """With every cost multiplied by C. A column of values gives one box a row."""
        return replace(self, ridge=self.ridge / C, lower=C * self.lower, upper=C * self.upper)

    def is_free(self, beta: Array) -> Array:
        return (self.lower < beta) & (beta < self.upper) & (beta != 0)

    def bound(self, beta: Array) -> Array:
        """The end of the box on each βₙ's side of 0."""
        return np.where(beta > 0, self.upper, self.lower)

    def piece(self, rows: Array, positive: Array) -> tuple[Array, Array]:
        """The ends between which the objective is smooth in these βₙ: ε‖β‖₁ has a kink at 0."""
        lower, upper = self.lower[rows], self.upper[rows]
        if not self.epsilon:
            return lower, upper
        return np.where(positive, 0, lower), np.where(positive, upper, 0)

    def slopes(self, beta: Array, residual: Array) -> tuple[Array, Array]:
        """The objective's slope to the right and to the left of each βₙ; ∓∞ where a bound is in the way.

        `residual` is target − (K + diag(ridge))β. At an optimum some b has right ≤ b ≤ left in every row.
        """
        right = left = residual
        if epsilon := self.epsilon:
            right = right - np.where(beta >= 0, epsilon, -epsilon)
            left = left - np.where(beta > 0, epsilon, -epsilon)
        return np.where(beta < self.upper, right, -np.inf), np.where(beta > self.lower, left, np.inf)

    def feasible(self, beta: Array) -> Array:
        """A feasible point near β. Where it can, it moves only the free rows, and each of them a little."""
        beta, excess = self._clipped(beta)
        if not excess:
            return beta
        clearance = np.minimum(np.abs(beta), np.minimum(beta - self.lower, self.upper - beta))
        if (total := clearance.sum()) > abs(excess):
            return beta - clearance * (excess / total)
        if beta.dtype != object and abs(excess) <= 1e-14 * np.abs(beta).sum():
            return beta
        heavier = beta > 0 if excess > 0 else beta < 0
        return np.where(heavier, beta * (-beta[~heavier].sum() / beta[heavier].sum()), beta)

    def feasible_in_few_moves(self, beta: Array) -> Array:
        """The same where each row that moves costs a row of K: the largest free ones go first, and far."""
        beta, excess = self._clipped(beta)
        if abs(excess) > 2.0**-50 * np.abs(beta).sum():
            heavy = np.flatnonzero(np.sign(beta) == np.sign(excess))
            heavy = heavy[np.lexsort((-np.abs(beta[heavy]), ~self.is_free(beta)[heavy]))]
            sizes = np.abs(beta[heavy])
            beta[heavy] -= np.sign(excess) * np.clip(abs(excess) - (np.cumsum(sizes) - sizes), 0, sizes)
        return beta

    def snapped(self, beta: Array, size: Any = None) -> Array:
        """β, exactly at a bound or at 0 where it is within a few ulps of `size`, or of the largest β."""
        end, size = self.bound(beta), np.abs(beta).max() if size is None else size
        end = np.where(np.abs(beta) < np.abs(end - beta), 0.0, end)
        return np.where(np.abs(beta - end) <= 2.0**-48 * size, end, beta)

    def _clipped(self, beta: Array) -> tuple[Array, Any]:
        """β inside its box, and by how much it then misses the equality."""
        beta = np.minimum(np.maximum(beta, self.lower), self.upper)
        return beta, beta.sum() if self.balanced else 0


def offset(problem: Problem) -> float:
    """What is taken off the targets: a fixed b, or else their median, which Σβ = 0 hides and costs digits."""
    if problem.model.intercept is not None:
        return problem.model.intercept
    middle = problem.n_samples // 2
    return np.partition(problem.y, middle)[middle] if problem.loss.two_sided else 0
