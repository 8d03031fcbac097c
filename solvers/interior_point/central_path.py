"""Mehrotra's predictor-corrector method for the piecewise linear losses.

Each kink of a loss is a constraint s·f ≥ p − ξ with a sign s and a multiplier 0 ≤ α ≤ U, where U is C
times the slope beyond that kink. β is the sum of s·α over the kinks of a row. The method keeps the distances
α and U − α positive, and with them their partners s·f − p + ξ and ξ. It keeps w apart from Σ βₙxₙ, whose
digits cancel on unscaled data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.newton.linear_space import LinearSpace
from dualgap.solvers.newton.systems import NewtonStep, System
from dualgap.solvers.newton.task import Task

MAX_STEPS = 200
VAST = 1e14  # in units of the α that moves a score by 1 through the weakest column


class InteriorPoint(NamedTuple):
    """A point on the way. The arrays of pairs have the axes (bound, kink, row)."""

    w: Array
    b: float
    f: Array
    beta: Array
    complementarity: float
    signs: Array
    distance: Array  # α, and U − α
    trend: Array  # the relative change of `distance` in a step that aims straight at the optimum

    def rounded(self, task: Task[LinearSpace]) -> tuple[Array, Array]:
        """β with each multiplier at the bound that it is heading for, and the rows left free.

        Of a pair whose product falls to 0, the trend of one tends to −1 and the other's to 0, whatever
        their scales are (Tapia's indicator).
        """
        vanishing = (self.trend < -0.5) & (self.distance == self.distance.min(axis=0))
        alpha = np.where(vanishing[0], 0, np.where(vanishing[1], _caps(task), self.distance[0]))
        settled = vanishing.any(axis=0)
        beta = np.where(settled.any(axis=0), (self.signs * alpha).sum(axis=0), self.beta)
        return beta, ~settled.all(axis=0)


def _caps(task: Task[LinearSpace]) -> Array:
    """U for each kink and row."""
    qp = task.qp
    if task.loss.hard:  # it has none, and a row that heads for one shows inseparable data
        return task.C[None]
    return np.array([qp.upper, -qp.lower] if task.loss.two_sided else [qp.upper - qp.lower])


def interior_points(task: Task[LinearSpace]) -> Iterator[InteriorPoint]:
    """The iterates, until the numbers give out."""
    space, y = task.space, task.y
    signs = np.array([[1.0], [-1.0]]) if task.loss.two_sided else y[None]
    level = signs * y - task.loss.epsilon
    distance, partner = _first_pairs(task, level - signs * task.intercept)
    sense = np.array([[[1.0]], [[-1.0]]])  # how each distance moves with α
    w, b, f = np.zeros(space.size), task.intercept, np.full(len(y), task.intercept)

    def by_row(values: Array) -> Array:
        return values[0] if len(values) == 1 else values[0] + values[1]

    def direction(system: System, theta: Array, rhs: Array) -> tuple[NewtonStep, Array]:
        """Δα = θ(rhs − s·Δf), taken from Δβ because that difference cancels on the free rows."""
        step = system(w, beta, by_row(signs * theta * rhs))
        change = signs * step.beta
        if len(signs) == 2:
            change = theta / by_row(theta) * (change + theta[::-1] * by_row(rhs))
        return step, sense * change / distance

    beta = by_row(signs * distance[0])
    for _ in range(MAX_STEPS):
        space.budget.check()
        product = distance * partner
        total, theta = product.sum(), 1 / by_row(partner / distance)
        if not (0 < total < np.inf and theta.max() < np.inf):
            return
        system, shortfall = space.system(by_row(theta)), level - signs * f

        _, trend = direction(system, theta, shortfall)
        yield InteriorPoint(w, b, f, beta, total, signs, distance, trend)
        other = -1 - trend
        t = 1 / max(1, -trend.min(), -other.min())
        second_order = trend * other
        left = 1 - t + t * t * np.vdot(product, second_order) / total
        aim = max(left, 1e-3) ** 3 * total / product.size / product - min(1, 3 * t) * second_order

        step, trend = direction(system, theta, shortfall + by_row(sense * aim * partner))
        other = aim - 1 - trend
        t = 1 / max(1, -min(trend.min(), other.min()) / (1 - min(0.02, max(left, 1e-3))))
        distance, partner = distance * (1 + t * trend), partner * (1 + t * other)
        w, b, f, beta = w + t * step.w, b + t * step.b, f + t * step.f, beta + t * step.beta
        beta, tracked = by_row(signs * distance[0]), beta
        if len(signs) == 2:  # two large multipliers can hide the digits of a small difference
            blur = 2.0**-46 * by_row(distance[0])
            beta = np.clip(tracked, beta - blur, beta + blur)


def _first_pairs(task: Task[LinearSpace], shortfall: Array) -> tuple[Array, Array]:
    """The middle of each box, unless C is so large that it can hardly be reached.

    The hard margin is a hinge with a vast C here, so that inseparable data has an optimum to stop at.
    """
    scale, squares = np.abs(shortfall).mean(), task.space.column_squares
    largest = squares.max() or 1.0
    weakest = max(squares[squares > 0].min(initial=largest), 1e-12 * largest)
    vast = min(VAST * scale * len(task.y) / weakest, 1e290)
    caps = np.full(shortfall.shape, vast) if task.loss.hard else _caps(task)
    alpha = np.minimum(caps / 2, vast * (1e-12 if task.loss.hard else 1))
    distance = np.array([alpha, caps - alpha])
    return distance, (np.maximum([-shortfall, shortfall], 0) + scale) * (alpha / distance)
