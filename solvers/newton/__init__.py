"""Newton's method for the smooth losses, with any kernel.

`steps` is the method. A step solves one of the `systems`, in one of the `spaces`: `linear_space` or
`kernel_space`. Those, and the `task` with its best points, also serve the interior-point and augmented
Lagrangian methods, whose steps are Newton's. It may import the top of solvers/, and never loads numba.
"""

from collections.abc import Iterator

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.newton.steps import minimise, sharpened
from dualgap.solvers.newton.task import Best, kernel_task, linear_task, proposals, starting_points


def candidates(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None = None, gram: Array | None = None
) -> Iterator[tuple[str, Candidate]]:
    """Ever better candidates for a problem with a smooth loss, each with the name of its method.

    `gram` is the problem's kernel matrix, for a caller that has it. The linear kernel has no use for it.
    """

    def steps() -> Iterator[tuple[str, Best]]:
        task = linear_task(problem, budget) if problem.is_linear else kernel_task(problem, budget, gram)
        best = Best(task)
        yield from minimise(task, best, tol, *starting_points(task, start))
        if not problem.is_linear:
            yield from sharpened(problem, task, best, tol)

    return proposals(problem, steps())
