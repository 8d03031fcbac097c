"""The regularised form that every model with a C shares."""

from collections.abc import Callable

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.formulation import Formulation


def regularised(
    problem: Problem, norm: cp.Expression, errors: cp.Expression, recover: Callable[[], Candidate]
) -> Formulation:
    """min (λ/N)·wᵀw + (1/N)·Σ errₙ. N/(2λ) times this is the C form at C = 1/(2λ)."""
    lam, N = problem.lam, problem.n_samples
    return Formulation(
        cp.Minimize(lam / N * norm + problem.weights @ errors / N), recover=recover, scale=N / (2 * lam)
    )
