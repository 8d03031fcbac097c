"""The proof that no boundary separates the data: a dual ray, checked in exact arithmetic."""

from collections import Counter

import numpy as np

from dualgap.core.kernels import Gaussian
from dualgap.core.numbers import Array, dense, fractions
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier.exact_scores import exact_features, exact_gram, rational_matrix


def certify_ray(problem: Problem, alpha: Array, tol: float = 1e-9) -> Report | None:
    """`infeasible` if α ≥ 0 is not 0, Σyα = 0 and Σyαz = 0, all exactly; else None.

    Any feasible w and b would give 0 = Σ αₙyₙ(wᵀzₙ + b) ≥ Σα > 0.
    """
    alpha = fractions(alpha)
    rows = np.flatnonzero(alpha != 0)
    if not (problem.loss.hard and len(rows) and (alpha >= 0).all() and problem.weights[rows].all()):
        return None
    beta = alpha[rows] * fractions(problem.y[rows])
    if beta.sum() != 0 or not _cancels(problem, rows, beta):
        return None
    return Report(
        problem=problem,
        verdict=Verdict.INFEASIBLE,
        reason=f"no boundary separates these {len(rows)} samples, so the dual is unbounded; use soft-svm",
        tol=tol,
        arithmetic="exact",
        ray=tuple(alpha / alpha.max()),
    )


def _cancels(problem: Problem, rows: Array, beta: Array) -> bool:
    """Whether Σ βₙzₙ is exactly 0."""
    if isinstance(problem.kernel, Gaussian):
        # Its transforms of distinct points are linearly independent, so only equal rows can cancel.
        points = dense(problem.X[rows]) if problem.exact.X is None else problem.exact.X[rows]
        totals: Counter[tuple[float, ...]] = Counter()
        for point, weight in zip(points.tolist(), beta, strict=True):
            totals[tuple(point)] += weight
        return not any(totals.values())
    # Against every row, so that the proof also holds for a supplied matrix that is barely indefinite.
    everyone = np.flatnonzero(problem.weights) if problem.kernel.name == "precomputed" else rows
    images = exact_features(problem, rows) if problem.is_linear else exact_gram(problem, rows, everyone)
    return not any((rational_matrix(beta[None]) * images).entries())
