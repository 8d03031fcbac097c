"""Mehrotra's predictor-corrector method for the piecewise linear losses.

Each kink of a loss is a constraint s·f ≥ p − ξ with a sign s and a multiplier 0 ≤ α ≤ C, and β is the
sum of s·α over the kinks of a row. The method keeps α and C − α positive, and with them their partners
s·f − p + ξ and ξ. It keeps w apart from Σ βₙxₙ, whose digits cancel on unscaled data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dualgap.core.losses import Tube
from dualgap.core.numbers import Array
from dualgap.solvers.smooth.features import Features
from dualgap.solvers.smooth.systems import Step, System, check
from dualgap.solvers.smooth.task import Task

MAX_STEPS = 200


class Interior(NamedTuple):
    """A point on the way. The arrays of pairs have the axes (bound, kink, row)."""

    w: Array
    b: float
    f: Array
    beta: Array
    complementarity: float
    signs: Array
    room: Array  # α, and C − α
    trend: Array  # the relative change of `room` in a step that aims straight at the optimum

    def rounded(self, C: Array) -> tuple[Array, Array]:
        """β with each multiplier at the bound that it is heading for, and the rows left free.

        Of a pair whose product falls to 0, the trend of one tends to −1 and the other's to 0, whatever
        their scales are (Tapia's indicator).
        """
        vanishing = (self.trend < -0.5) & (self.room == self.room.min(axis=0))
        alpha = np.where(vanishing[0], 0, self.room[0])
        if len(vanishing) == 2:
            alpha = np.where(vanishing[1], C, alpha)
        return (self.signs * alpha).sum(axis=0), ~vanishing.any(axis=0).all(axis=0)


def interior_points(task: Task[Features]) -> Iterator[Interior]:
    """The iterates, until the numbers give out."""
    space, y = task.space, task.y
    signs = np.array([[1.0], [-1.0]]) if isinstance(task.loss, Tube) else y[None]
    level = signs * y - task.loss.epsilon
    room, partner = _first_pairs(task, level - signs * task.intercept)
    sense = np.array([1.0, -1.0])[: len(room), None, None]  # how each room moves with α
    w, b, f = np.zeros(space.size), task.intercept, np.full(len(y), task.intercept)

    def by_row(values: Array) -> Array:
        return values[0] if len(values) == 1 else values[0] + values[1]

    def direction(system: System, theta: Array, wish: Array) -> tuple[Step, Array]:
        step = system(w, beta, by_row(signs * theta * wish))
        return step, sense * (theta * (wish - signs * step.f)) / room

    for _ in range(MAX_STEPS):
        check(space.budget)
        product, beta = room * partner, by_row(signs * room[0])
        total, theta = product.sum(), 1 / by_row(partner / room)
        if not (0 < total < np.inf and theta.max() < np.inf):
            return
        system, shortfall = space.system(by_row(theta)), level - signs * f

        _, trend = direction(system, theta, shortfall)
        yield Interior(w, b, f, beta, total, signs, room, trend)
        other = -1 - trend
        t = 1 / max(1, -trend.min(), -other.min())
        second_order = trend * other
        left = 1 - t + t * t * np.vdot(product, second_order) / total
        aim = max(left, 1e-3) ** 3 * total / product.size / product - min(1, 3 * t) * second_order

        step, trend = direction(system, theta, shortfall + by_row(sense * aim * partner))
        other = aim - 1 - trend
        t = 1 / max(1, -min(trend.min(), other.min()) / (1 - min(0.02, max(left, 1e-3))))
        room, partner = room * (1 + t * trend), partner * (1 + t * other)
        w, b, f = w + t * step.w, b + t * step.b, f + t * step.f


def _first_pairs(task: Task[Features], shortfall: Array) -> tuple[Array, Array]:
    if task.loss.hard:
        room = np.full((1, *shortfall.shape), 1 / (task.space.diagonal.mean() or 1))
        return room, np.ones_like(room)
    room = np.broadcast_to(task.C / 2, (2, *shortfall.shape))
    return room, np.maximum([-shortfall, shortfall], 0) + np.abs(shortfall).mean()
