"""Private. The solvers for the linear kernel, and the choice among them."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.losses import Tube
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers import smooth
from dualgap.solvers.budget import Budget
from dualgap.solvers.linear import direct, proximal, screening
from dualgap.solvers.smooth.features import Features
from dualgap.solvers.smooth.newton import Iterate
from dualgap.solvers.smooth.systems import Halt
from dualgap.solvers.smooth.task import Best, Task, linear_task, proposals, starting_points


def candidates(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None = None
) -> Iterator[tuple[str, Candidate]]:
    """Ever better candidates for a convex model with the linear kernel, each with the name of its method."""
    if problem.loss.smooth:
        return smooth.candidates(problem, tol, budget, start)
    return proposals(problem, _steps(problem, tol, budget, start))


def _steps(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None
) -> Iterator[tuple[str, Best]]:
    task = linear_task(problem, budget)
    best, name = Best(task), direct.NAME
    with suppress(Halt):
        below, above = task.loss.kinks(task.y)
        if problem.free_b and below.max() <= above.min():  # some b alone costs nothing
            name = "closed form"
        else:
            for name, ready in _route(task, best, tol, *starting_points(task, start)):
                if ready:
                    yield name, best
    yield name, best


def _route(
    task: Task[Features], best: Best, tol: float, w: Array | None, beta: Array | None
) -> Iterator[tuple[str, bool]]:
    """The name of each method as it starts, and again, with True, when `best` is worth verifying."""
    space, N = task.space, len(task.y)
    point = Iterate(np.zeros(space.size), task.intercept, np.full(N, task.intercept), np.zeros(N))
    best.offer_primal(point.w, point.b, point.f)
    order = min(N, space.size)
    if order > space.direct_limit:
        from dualgap.solvers.linear import coordinate  # loads numba

        yield coordinate.NAME, False
        point = coordinate.ascend(
            task, best, tol / 2, point.beta if beta is None else task.feasible(beta), point.b
        )
        yield coordinate.NAME, best.gap <= tol / 2
        yield proximal.NAME, False
        for _ in proximal.solve_proximally(task, best, tol, point):
            yield proximal.NAME, True
        if not space.fits(order):
            return
        space.direct_limit = order
    yield direct.NAME, False
    if 4 * screening.working_size(task) <= N:
        pauses = screening.solve_screened(task, best, tol, point, False)
    else:
        pauses = direct.solve_directly(task, best, tol)
    for _ in pauses:
        yield direct.NAME, True
