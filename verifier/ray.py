"""The proof that no boundary separates the data: a dual ray, checked in exact arithmetic."""

import numpy as np

from dualgap.core.numbers import Array, fractions
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier.kernels import values_of


def certify_ray(problem: Problem, alpha: Array, tol: float = 1e-9) -> Report | None:
    """`infeasible` if α ≥ 0 is not 0, Σyα = 0 and Σyαz = 0, all exactly; else None.

    Any feasible w and b would give 0 = Σ αₙyₙ(wᵀzₙ + b) ≥ Σα > 0.
    """
    alpha = fractions(alpha)
    rows = np.flatnonzero(alpha != 0)
    if not (problem.loss.hard and len(rows) and (alpha >= 0).all() and problem.weights[rows].all()):
        return None
    beta = alpha[rows] * fractions(problem.y[rows])
    if beta.sum() != 0 or not values_of(problem).cancels(rows, beta):
        return None
    return Report(
        problem=problem,
        verdict=Verdict.INFEASIBLE,
        reason=f"no boundary separates these {len(rows)} samples, so the dual is unbounded; use soft-svm",
        tol=tol,
        arithmetic="exact",
        ray=tuple(alpha / alpha.max()),
    )
