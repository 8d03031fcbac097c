"""Which methods suit a problem, and where they start from."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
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


def starting_point(problem: Problem, earlier: Report | None) -> Candidate | None:
    """An earlier answer, on the rows of positive weight. Multipliers that C holds down grow with it."""
    if earlier is None or earlier.beta is None:
        return None
    kept, old = problem.weights > 0, earlier.problem
    beta, before, now = earlier.beta[kept], old.costs[kept], problem.costs[kept]
    if not problem.loss.smooth and not problem.loss.hard:
        low, high = problem.loss.domain(problem.y[kept], before)
        if (((beta == low) | (beta == high)) & (beta != 0)).any():
            beta = np.divide(beta, before, out=np.zeros(len(beta)), where=before > 0) * now
    w = earlier.w if old.n_features == problem.n_features else None
    coefficients = None if earlier.coefficients is None else earlier.coefficients[kept]
    return Candidate(beta=beta, w=w, coefficients=coefficients, b=earlier.b)
