"""The choice among the methods for the linear kernel."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers import augmented_lagrangian, newton
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.interior_point import central_path, screening
from dualgap.solvers.interior_point.crossover import cross_over
from dualgap.solvers.interior_point.sharpen import fit_residuals, sharpen
from dualgap.solvers.newton.task import Best, Iterate, LinearTask, linear_task, proposals, starting_points


def candidates(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None = None
) -> Iterator[tuple[str, Candidate]]:
    """Ever better candidates for a convex model with the linear kernel, each with the name of its method."""
    if problem.loss.smooth:
        return newton.candidates(problem, tol, budget, start)
    return proposals(problem, _steps(problem, tol, budget, start))


def _steps(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None
) -> Iterator[tuple[str, Best]]:
    task = linear_task(problem, budget)
    best, name = Best(task), central_path.NAME
    with suppress(Halt):
        below, above = task.loss.kinks(task.y)
        if problem.free_b and below.max() <= above.min():  # some b alone costs nothing
            name = "closed form"
        else:
            for name, ready in _route(task, best, tol, *starting_points(task, start)):
                if ready:
                    yield name, best
    yield name, best
    sharpen(problem, task, best)
    yield "refinement in fractions", best
    fit_residuals(problem, task, best, tol)
    yield "interior point on the residuals", best


def _warm_point(task: LinearTask, best: Best, w: Array, beta: Array) -> Iterate:
    """w and β, with the b that suits the rows that were free."""
    f, b = task.space.scores(w), task.intercept
    if task.space.free_b:
        rows = task.qp.is_free(beta) if task.qp.is_free(beta).any() else slice(None)
        b = float(np.median((task.y - np.sign(beta) * task.loss.epsilon - f)[rows]))
    best.offer_primal(w, b, f + b)
    best.offer_dual(beta)
    return Iterate(w, b, f + b, beta)


def _route(
    task: LinearTask, best: Best, tol: float, w: Array | None, beta: Array | None
) -> Iterator[tuple[str, bool]]:
    """The name of each method as it starts, and again, with True, when `best` is worth verifying."""
    space, N = task.space, len(task.y)
    point = task.origin()
    best.offer_primal(point.w, point.b, point.f)
    if w is not None:
        point = _warm_point(task, best, w, point.beta if beta is None else task.qp.feasible(beta))
    order = min(N, space.size)
    if not space.is_sparse and space.fits(order):
        space.direct_limit = max(space.direct_limit, order)
    if order > space.direct_limit:
        from dualgap.solvers import coordinate_descent  # loads numba

        yield coordinate_descent.NAME, False
        point = coordinate_descent.ascend(task, best, tol / 2, point.beta, point.b)
        yield coordinate_descent.NAME, best.gap <= tol / 2
        yield augmented_lagrangian.NAME, False
        for _ in augmented_lagrangian.solve_proximally(task, best, tol, point):
            yield augmented_lagrangian.NAME, True
        if not space.fits(order):
            return
        space.direct_limit = order
    elif point.beta.any() and np.count_nonzero(free := task.qp.is_free(point.beta)) <= 5 * order:
        exact = Best(task)
        if cross_over(task, exact, point.w, point.b, point.beta, free, tol) and exact.gap <= tol / 10:
            best.absorb(exact, tol)
            yield "active set from the warm start", True
    yield central_path.NAME, False
    if 3 * screening.working_size(task) <= N:
        pauses = screening.solve_screened(task, best, tol, point)
    else:
        pauses = central_path.solve_directly(task, best, tol)
    for _ in pauses:
        yield central_path.NAME, True
