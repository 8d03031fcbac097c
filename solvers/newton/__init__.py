"""Private. Newton's method for the smooth losses, with any kernel."""

from collections.abc import Iterator

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.newton.gram import Gram
from dualgap.solvers.newton.sharpen import sharpened
from dualgap.solvers.newton.spaces import Space
from dualgap.solvers.newton.steps import minimise
from dualgap.solvers.newton.task import Best, Task, linear_task, make_task, proposals, starting_points


def candidates(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None = None, gram: Array | None = None
) -> Iterator[tuple[str, Candidate]]:
    """Ever better candidates for a problem with a smooth loss, each with the name of its method.

    `gram` is the problem's kernel matrix, for a caller that has it. The linear kernel has no use for it.
    """

    def steps() -> Iterator[tuple[str, Best]]:
        task: Task[Space]
        if problem.is_linear:
            task = linear_task(problem, budget)
        else:
            task = make_task(problem, Gram(problem, budget, gram))
        best = Best(task)
        yield from minimise(task, best, tol, *starting_points(task, start))
        if not problem.is_linear:
            yield from sharpened(problem, task, best, tol)

    return proposals(problem, steps())
