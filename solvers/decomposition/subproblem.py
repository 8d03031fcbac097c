"""Some rows of the dual QP, and the point that has been reached in them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Halt
from dualgap.solvers.qp import DualQP


@dataclass
class Subproblem:
    """`qp` is the dual on these `rows` of the problem, while the other multipliers are held."""

    qp: DualQP
    rows: Array
    beta: Array
    residual: Array  # target − (K + diag(ridge))β, with all the multipliers

    @classmethod
    def at_zero(cls, qp: DualQP) -> "Subproblem":
        """All the rows, at β = 0."""
        return cls(qp, np.arange(len(qp.target)), np.zeros(len(qp.target)), qp.target.copy())

    def part(self, chosen: Array) -> "Subproblem":
        """A copy of some variables."""
        return Subproblem(self.qp.part(chosen), self.rows[chosen], self.beta[chosen], self.residual[chosen])

    @contextmanager
    def working_on(self, chosen: Array) -> Iterator["Subproblem"]:
        """A `part` whose β is kept if the solve is halted. The residuals are of no use after that."""
        part = self.part(chosen)
        try:
            yield part
        except Halt:
            self.beta[chosen] = part.beta
            raise

    def set_residual(self, products: Array) -> None:
        """From Kβ on these rows."""
        self.residual = self.qp.target - self.qp.ridge * self.beta - products

    def arrays(self) -> tuple[Array, Array, Array, Array, float, bool]:
        """As the compiled loops take it."""
        return self.beta, self.residual, self.qp.lower, self.qp.upper, self.qp.epsilon, self.qp.balanced

    def free(self) -> Array:
        return self.qp.is_free(self.beta)

    def objective(self) -> float:
        """The dual value; it means something on all the rows only."""
        beta, qp = self.beta, self.qp
        return float(np.sum(beta * (qp.target + self.residual) / 2 - qp.epsilon * np.abs(beta)))

    def optimality(self) -> "Optimality":
        right, left = self.qp.slopes(self.beta, self.residual)
        top, bottom = float(right.max()), float(left.min())
        if not self.qp.balanced:
            return Optimality(right, left, 0.0, max(top, -bottom, 0.0))
        if not math.isfinite(top - bottom):  # no pair can move
            b = next((end for end in (top, bottom) if math.isfinite(end)), 0.0)
            return Optimality(right, left, b, 0.0)
        return Optimality(right, left, (top + bottom) / 2, max(top - bottom, 0.0))


@dataclass(frozen=True)
class Optimality:
    """How far a point is from the optimality conditions, right ≤ b ≤ left."""

    right: Array
    left: Array
    b: float
    violation: float  # the worst one, in the units of the scores

    def violations(self) -> Array:
        """Each row's own. It is negative for one that rests at a bound or at 0."""
        return np.maximum(self.right - self.b, self.b - self.left)
