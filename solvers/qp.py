"""The QP that is solved, and the point that has been reached in it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem


@dataclass
class QP:
    """max targetᵀβ − ε‖β‖₁ − ½βᵀ(K + diag(ridge))β  subject to  lower ≤ β ≤ upper, and Σβ = 0 if `balanced`.

    It may be a part of a larger QP whose other variables are held: `rows` says which, in rising order.
    """

    rows: Array
    target: Array
    ridge: Array
    lower: Array
    upper: Array
    beta: Array
    residual: Array  # target − (K + diag(ridge))β
    epsilon: float
    balanced: bool

    def part(self, chosen: Array) -> "QP":
        """A copy of some variables."""
        arrays = (self.rows, self.target, self.ridge, self.lower, self.upper, self.beta, self.residual)
        rows, target, ridge, lower, upper, beta, residual = (values[chosen] for values in arrays)
        return QP(rows, target, ridge, lower, upper, beta, residual, self.epsilon, self.balanced)

    def slopes(self) -> tuple[Array, Array]:
        """The objective's slope to the right and to the left of each βₙ; ∓∞ where a bound is in the way.

        At an optimum there is an intercept b with right ≤ b ≤ left in every row.
        """
        beta, right, left, epsilon = self.beta, self.residual, self.residual, self.epsilon
        if epsilon:
            right = right - np.where(beta >= 0, epsilon, -epsilon)
            left = left - np.where(beta > 0, epsilon, -epsilon)
        return np.where(beta < self.upper, right, -np.inf), np.where(beta > self.lower, left, np.inf)

    def standing(self) -> "Standing":
        right, left = self.slopes()
        top, bottom = float(right.max()), float(left.min())
        if not self.balanced:
            return Standing(right, left, 0.0, max(top, -bottom, 0.0))
        if not math.isfinite(top - bottom):  # no pair can move
            return Standing(right, left, next((end for end in (top, bottom) if math.isfinite(end)), 0.0), 0.0)
        return Standing(right, left, (top + bottom) / 2, max(top - bottom, 0.0))

    def free(self) -> Array:
        return (self.lower < self.beta) & (self.beta < self.upper) & (self.beta != 0)

    def objective(self) -> float:
        """The dual value; it means something for the whole QP only."""
        return float(np.sum(self.beta * (self.target + self.residual) / 2 - self.epsilon * np.abs(self.beta)))

    def snapped(self) -> Array:
        """β, with values that rounding has left a few ulps from a bound or from 0 put there exactly."""
        beta, near = self.beta, 2.0**-48 * np.abs(self.beta).max()
        end = np.where(beta > 0, self.upper, self.lower)
        end = np.where(np.abs(beta) < np.abs(end - beta), 0.0, end)
        return np.where(np.abs(beta - end) <= near, end, beta)

    def from_zero(self) -> "QP":
        return replace(self, beta=np.zeros(len(self.rows)), residual=self.target.copy())

    def make_feasible(self) -> None:
        """Move β into its box and onto Σβ = 0, leaving bounded rows alone if possible. Residuals go stale."""
        beta = self.beta = np.clip(self.beta, self.lower, self.upper)
        excess = float(beta.sum()) if self.balanced else 0.0
        if abs(excess) > 2.0**-50 * np.abs(beta).sum():
            heavy = np.flatnonzero(np.sign(beta) == np.sign(excess))
            heavy = heavy[np.lexsort((-np.abs(beta[heavy]), ~self.free()[heavy]))]
            sizes = np.abs(beta[heavy])
            beta[heavy] -= np.sign(excess) * np.clip(abs(excess) - (np.cumsum(sizes) - sizes), 0, sizes)


@dataclass(frozen=True)
class Standing:
    """How far a point is from the optimality conditions."""

    right: Array
    left: Array
    b: float
    violation: float  # the worst one, in the units of the scores

    def pressure(self) -> Array:
        """How much each variable wants to move. It is negative for one that rests at a bound or at 0."""
        return np.maximum(self.right - self.b, self.b - self.left)


def dual_qp(problem: Problem) -> QP:
    """The dual of a problem, at β = 0."""
    loss, y, N = problem.loss, problem.y, problem.n_samples
    lower, upper = (np.asarray(end, dtype=float) for end in loss.domain(y, problem.costs))
    if not problem.free_b:
        target = y - problem.model.intercept
    else:  # Σβ = 0 hides a shift of the targets, and a large one would cost digits
        target = y - np.median(y) if problem.model.task == "regression" else y.copy()
    ridge = 0.5 / problem.costs if loss.squared else np.zeros(N)
    epsilon = float(loss.epsilon)
    return QP(np.arange(N), target, ridge, lower, upper, np.zeros(N), target.copy(), epsilon, problem.free_b)
