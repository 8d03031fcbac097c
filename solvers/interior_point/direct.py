"""The interior-point method with its crossover, on all the rows of a task."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.interior_point.central_path import interior_points
from dualgap.solvers.interior_point.crossover import cross_over
from dualgap.solvers.newton.linear_space import LinearSpace
from dualgap.solvers.newton.task import Best, Task

NAME = "interior point"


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


def _best_multiple(task: Task[LinearSpace], beta: Array) -> Array:
    combined = task.space.combine(beta)
    return beta * min(np.abs(beta).sum() / (combined @ combined), 1e100)


def solve_directly(
    task: Task[LinearSpace], best: Best, tol: float, shown: float | None = None
) -> Iterator[None]:
    """Improve `best`, and pause whenever it is worth verifying.

    A caller with a larger task gives the gap to be `shown` as progress.
    """
    yield from _follow(task, task, best, tol, shown)
    # Where the rows can be fitted exactly, a C that is never reached only costs digits.
    modest = 1e6 * np.abs(task.y).mean() / task.space.diagonal.mean()
    if not task.loss.hard and best.gap > tol and task.C.max() > 100 * modest > 0:
        yield from _follow(replace(task, C=np.minimum(task.C, modest)), task, best, tol, shown)


def _follow(
    guide: Task[LinearSpace], task: Task[LinearSpace], best: Best, tol: float, shown: float | None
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
