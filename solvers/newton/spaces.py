"""Where w lives, and how a step is solved for there. This file has the part that every kernel shares."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from dualgap.core.losses import Loss
from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.newton.systems import (
    NewtonStep,
    Operator,
    System,
    cholesky,
    conjugate_gradients,
    inverse,
)

# Solves (I + √H K √H) z + √h Δb = rhs with √hᵀz = total, and returns z and Δb. The last argument is
# the duality gap of the step's quadratic model at z = 0, from which an iterative solver tells when to stop.
RowSolver = Callable[[Array, float, float], tuple[Array, float]]


def is_parabola(loss: Loss) -> bool:
    """Whether Newton's quadratic model of the loss is exact."""
    return loss.degree == 2 and loss.two_sided and not loss.epsilon


class FeatureSpace(Protocol):
    """The feature space of a problem, seen through products with its rows."""

    budget: Budget
    free_b: bool
    diagonal: Array  # Kₙₙ
    size: int  # the length of w
    explicit: bool  # whether w is a vector of features; else it holds the coefficients of the rows
    accuracy: float = 1e-2  # the share of a step's gain that conjugate gradients may leave
    direct_limit: int  # the largest matrix that is factorised

    def scores(self, w: Array) -> Array:
        """wᵀzₙ for each row."""

    def combine(self, beta: Array) -> Array:
        """Σ βₙzₙ."""

    def inner(self, v: Array, w: Array, scores: Array | None = None) -> float:
        """vᵀw. The `scores` of w, if they are at hand, may save a product."""

    def system(self, h: Array) -> System:
        """The step for these curvatures."""
        return self.row_system(h)

    def block(self, rows: Array) -> Array:
        """A new copy of K on these rows and columns."""

    def operators(self, rows: Array, h: Array) -> tuple[Operator, Operator]:
        """The product with K on these rows, and an approximate inverse of I + √H K √H."""

    def product_cost(self, rows: int) -> float:
        """The time of one product with K on that many rows, in matrix-product flops."""

    def fits(self, order: int) -> bool:
        """Whether the memory allows a factorisation of this order."""
        return 16 * order**2 <= self.budget.memory

    def iteration_limit(self, order: int, rows: int) -> int:
        """Conjugate gradients may take as long as the factorisation that they stand in for."""
        return int(np.clip(order**3 / 2 / self.product_cost(rows), 30, 2000)) if self.fits(order) else 2000

    def row_system(self, h: Array) -> System:
        """The step through Δβ, on the rows that have curvature."""
        rows = np.flatnonzero(h)
        root = np.sqrt(h[rows])
        flat = h * self.diagonal <= 1e-8  # dividing q by √h would magnify its rounding here
        solve = self._iterative(rows, root) if len(rows) > self.direct_limit else self._direct(rows, root)

        def step(w: Array, beta: Array, q: Array) -> NewtonStep:
            change = np.where(flat, q, 0)
            drift = self.combine(beta + change) - w
            shift = self.scores(drift)
            scaled = (q - change)[rows] / root
            gap = (self.inner(drift, drift, shift) + scaled @ scaled) / 2
            z, db = solve(scaled - root * shift[rows], -(beta + change).sum(), gap)
            change[rows] += root * z
            dw = drift + self.combine(np.where(flat, change - q, change))
            return NewtonStep(dw, db, self.scores(dw) + db, change)

        return step

    def _direct(self, rows: Array, root: Array) -> RowSolver:
        if not len(rows):
            return lambda rhs, total, gap: (rhs, 0.0)

        def build() -> Array:
            matrix = self.block(rows)
            matrix *= root
            matrix *= root[:, None]
            np.fill_diagonal(matrix, matrix.diagonal() + 1)
            return matrix if matrix.flags.c_contiguous else matrix.T

        divide = inverse(cholesky(build, self.budget))
        across = divide(root)

        def solve(rhs: Array, total: float, gap: float) -> tuple[Array, float]:
            z = divide(rhs)
            db = (root @ z - total) / (root @ across) if self.free_b else 0.0
            return z - db * across, db

        return solve

    def _iterative(self, rows: Array, root: Array) -> RowSolver:
        product, precondition = self.operators(rows, root**2)
        normal, limit = root if self.free_b else None, self.iteration_limit(len(rows), len(rows))

        def apply(z: Array) -> Array:
            return z + root * product(root * z)

        def solve(rhs: Array, total: float, gap: float) -> tuple[Array, float]:
            first = np.zeros(len(rows))
            if self.free_b and total:
                first = precondition(root)
                first *= total / (root @ first)
                image = apply(first)
                gap, rhs = gap + float(first @ (image / 2 - rhs)), rhs - image

            # ½‖residual‖² is the duality gap of the step's own quadratic model, and gap − fall bounds
            # what that model can gain.
            def enough(residual: Array, fall: float) -> bool:
                return bool(residual @ residual / 2 <= self.accuracy * max(gap - fall, 1e-14 * gap))

            z, db, done = conjugate_gradients(apply, precondition, rhs, enough, limit, self.budget, normal)
            if not done and self.fits(len(rows)):
                self.direct_limit = len(rows)
                z, db = self._direct(rows, root)(rhs, 0.0, gap)
            return first + z, db

        return solve
