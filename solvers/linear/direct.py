"""The interior-point method with its crossover, on all the rows of a task."""

from collections.abc import Iterator

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.linear.crossover import cross_over
from dualgap.solvers.linear.interior import interior_points
from dualgap.solvers.smooth.features import Features
from dualgap.solvers.smooth.task import Best, Task

NAME = "interior point"


def solve_directly(task: Task[Features], best: Best, tol: float, floor: float = 0.0) -> Iterator[None]:
    """Improve `best`, and pause whenever it is worth verifying. `floor` is the least gap to report."""
    goal, attempt = tol / 10, 1e-4
    exact = Best(task)  # of the points with exact roles
    for point in interior_points(task):
        best.offer_primal(point.w, point.b, point.f)
        left = point.complementarity / best.primal
        if left < attempt or len(task.y) > 1000:
            best.offer_dual(task.feasible(point.beta))
        task.space.budget.progress(NAME, max(best.gap, floor))
        if best.primal == np.inf:
            if task.loss.hard and is_ray(task, best.beta):
                return
            continue
        if left < attempt:
            attempt = left / 10
            settled = cross_over(task, exact, point.w, point.b, *point.rounded(task.C), tol)
            best.absorb(exact, goal)
            if exact.gap <= goal and (settled or left < 1e-14):
                yield
                goal = exact.gap / 10
        if left < 1e-18:
            break
    best.absorb(exact, tol / 2)


def is_ray(task: Task[Features], beta: Array) -> bool:
    """Whether β weighs the two classes to one and the same point, as far as float64 can tell."""
    space = task.space
    drift = np.abs(space.combine(beta))
    if not beta.any() or np.linalg.norm(drift) > 1e-13 * (np.abs(beta) @ np.sqrt(space.diagonal)):
        return False
    return bool((drift <= 1e-13 * np.abs(beta).sum() * space.column_sizes).all())
