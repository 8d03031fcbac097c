"""The regularised form that every model with a C shares."""

from collections.abc import Callable

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import named, sample_weights
from dualgap.formulations.formulation import Formulation


def regularised(
    problem: Problem, norm: cp.Expression, errors: cp.Expression, recover: Callable[[], Candidate]
) -> Formulation:
    """min (λ/N)·wᵀw + (1/N)·Σ errₙ. N/(2λ) times this is the C form at C = 1/(2λ)."""
    lam, N, s = named(problem.lam, "lambda"), named(problem.n_samples, "N"), sample_weights(problem.weights)
    return Formulation(
        cp.Minimize(lam / N * norm + s @ errors / N),
        recover=recover,
        scale=problem.n_samples / (2 * problem.lam),
    )
