"""Which methods suit a problem."""

from collections.abc import Callable, Iterator
from functools import partial

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers import linear, newton
from dualgap.solvers.budget import Budget
from dualgap.solvers.cold_start import in_numpy

Method = Callable[[Problem, float, Budget, Candidate | None], Iterator[tuple[str, Candidate]]]


def methods_for(problem: Problem, gram: Array | None = None) -> list[Method]:
    """The methods that suit a problem, best first."""
    loss = problem.loss
    by_decomposition, by_newton = partial(_decomposition, gram=gram), partial(newton.candidates, gram=gram)
    if problem.is_linear:
        return [linear.candidates] if loss.smooth else [linear.candidates, by_decomposition]
    if not loss.smooth:
        return [by_decomposition]
    has_sparse_beta = loss.quadratic_dual and not loss.two_sided  # which Newton's method cannot use
    return [by_decomposition, by_newton] if has_sparse_beta else [by_newton]


def _decomposition(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None, gram: Array | None
) -> Iterator[tuple[str, Candidate]]:
    if start is None and (found := in_numpy(problem, budget)) is not None:
        yield "decomposition", found
        start = found
    from dualgap.solvers.decomposition import candidates  # loads numba

    yield from candidates(problem, tol, budget, start, gram)
