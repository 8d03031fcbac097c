"""Mehrotra's predictor-corrector method for the piecewise linear losses, ending in a crossover.

Each kink of a loss is a constraint s·f ≥ p − ξ with a sign s and a multiplier 0 ≤ α ≤ U, where U is C
times the slope beyond that kink. β is the sum of s·α over the kinks of a row. The method keeps the distances
α and U − α positive, and with them their partners s·f − p + ξ and ξ. It keeps w apart from Σ βₙxₙ, whose
digits cancel on unscaled data.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.interior_point.crossover import cross_over
from dualgap.solvers.newton.systems import NewtonStep, System
from dualgap.solvers.newton.task import Best, LinearTask

MAX_STEPS = 200
VAST = 1e14  # in units of the α that moves a score by 1 through the weakest column
NAME = "interior point"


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

    def rounded(self, task: LinearTask) -> tuple[Array, Array]:
        """β with each multiplier at the bound that it is heading for, and the rows left free.

        Of a pair whose product falls to 0, the trend of one tends to −1 and the other's to 0, whatever
        their scales are (Tapia's indicator).
        """
        vanishing = (self.trend < -0.5) & (self.distance == self.distance.min(axis=0))
        alpha = np.where(vanishing[0], 0, np.where(vanishing[1], _caps(task), self.distance[0]))
        settled = vanishing.any(axis=0)
        beta = np.where(settled.any(axis=0), (self.signs * alpha).sum(axis=0), self.beta)
        return beta, ~settled.all(axis=0)


def _caps(task: LinearTask) -> Array:
    """U for each kink and row."""
    qp = task.qp
    if task.loss.hard:  # it has none, and a row that heads for one shows inseparable data
        return task.C[None]
    return np.array([qp.upper, -qp.lower] if task.loss.two_sided else [qp.upper - qp.lower])


def interior_points(task: LinearTask) -> Iterator[InteriorPoint]:
    """The iterates, until the numbers give out."""
    space, y = task.space, task.y
    signs = np.array([[1.0], [-1.0]]) if task.loss.two_sided else y[None]
    level = signs * y - task.loss.epsilon
    distance, partner = _first_pairs(task, level - signs * task.intercept)
    sense = np.array([[[1.0]], [[-1.0]]])  # how each distance moves with α
    w, b, f, *_ = task.origin()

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


def _first_pairs(task: LinearTask, shortfall: Array) -> tuple[Array, Array]:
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


class _Stall:
    """Tells when more steps are of no use."""

    def __init__(self) -> None:
        self.complementarity, self.size, self.dual = np.inf, 0.0, 0.0
        self.idle = self.dual_idle = 0

    def __call__(self, complementarity: float, size: float, best: Best) -> bool:
        self.idle, self.dual_idle = self.idle + 1, self.dual_idle + 1
        if size > 1.1 * self.size or complementarity < 0.9 * self.complementarity:
            self.complementarity, self.size, self.idle = complementarity, max(self.size, size), 0
        if best.dual >= 1.2 * self.dual:
            self.dual, self.dual_idle = best.dual, 0
        if best.primal < np.inf:
            return self.idle == 15
        # Nothing separates the classes yet. If nothing can, the dual grows until C or rounding stops it.
        return self.idle == 15 or self.dual_idle == 8


def _best_multiple(task: LinearTask, beta: Array) -> Array:
    combined = task.space.combine(beta)
    return beta * min(np.abs(beta).sum() / (combined @ combined), 1e100)


def solve_directly(task: LinearTask, best: Best, tol: float, shown: float | None = None) -> Iterator[None]:
    """Improve `best`, and pause whenever it is worth verifying.

    A caller with a larger task gives the gap to be `shown` as progress.
    """
    yield from _follow(task, task, best, tol, shown)
    # Where the rows can be fitted exactly, a C that is never reached only costs digits.
    modest = 1e6 * np.abs(task.y).mean() / task.space.diagonal.mean()
    if not task.loss.hard and best.gap > tol and task.C.max() > 100 * modest > 0:
        yield from _follow(replace(task, C=np.minimum(task.C, modest)), task, best, tol, shown)


def _follow(
    guide: LinearTask, task: LinearTask, best: Best, tol: float, shown: float | None
) -> Iterator[None]:
    """Follow the central path of the guide, and cross over to the task as its end comes near."""
    goal, attempt, stalled = tol / 10, 1e-4, _Stall()
    exact = Best(task)  # of the points with exact roles
    largest_target = np.abs(task.y - task.intercept).max()
    for point in interior_points(guide):
        best.offer_primal(point.w, point.b, point.f)
        size = np.abs(point.beta).sum()
        left = point.complementarity / min(best.primal, size * largest_target)
        if task.loss.hard:
            best.offer_dual(_best_multiple(task, task.qp.feasible(point.beta)))
        elif left < 1e-2 or task.space.entries > 10_000:
            best.offer_dual(task.qp.feasible(point.beta))
        task.space.budget.progress(NAME, best.gap if shown is None else shown)
        if best.primal < np.inf and left < attempt:
            attempt = left / 10
            settled = cross_over(task, exact, point.w, point.b, *point.rounded(task), tol)
            best.absorb(exact, goal)
            if exact.gap <= goal and (settled or left < 1e-14):
                yield
                goal = exact.gap / 10
        if left < 1e-18 or stalled(point.complementarity, size, best):
            break
    best.absorb(exact, tol / 2)
