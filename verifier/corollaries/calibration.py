"""How far Platt's (A, B) for an exact optimum can be from the fitted pair, and the logits that follow."""

import math
from collections.abc import Sequence

import numpy as np

from dualgap.core.elementary import sigmoid
from dualgap.core.numbers import Array
from dualgap.core.report import Report
from dualgap.verifier.corollaries.certainty import (
    Bounds,
    largest_moves,
    outward,
    rounding_error,
    score_bounds,
)
from dualgap.verifier.rounding.probe import arithmetic_fault

SVD_ERROR = 1e-10  # relative to the largest singular value; far above LAPACK's


def fitted_score_bounds(svm: Report, folds: Sequence[tuple[Array, Report]]) -> Bounds:
    """Bounds on the exact scores that a sigmoid is fitted to: the SVM's, or each fold's on its own rows."""
    low, high = score_bounds(svm, fixed_b=True)  # B takes up any other b
    for held, report in folds:
        low[held], high[held] = np.array(score_bounds(report))[:, held]
    return low, high


def stays_separated(y: Array, bounds: Bounds) -> bool:
    """Whether any scores within the bounds put each +1 above each −1."""
    low, high = bounds
    return bool(low[y > 0].min() > high[y < 0].max())


def sigmoid_radius(A: float, B: float, scores: Array, bounds: Bounds, targets: Array, shares: Array) -> float:
    """A bound on the distance from (A, B) to the best pair for any scores within the bounds.

    While no logit moves by more than 1, each curvature keeps 1/e > ⅓ of its size. The loss is then strongly
    convex, and its minimiser is no farther away than the gradient's length over that convexity.
    """
    errors = largest_moves(scores, bounds)
    if arithmetic_fault() or not np.isfinite(errors).all():
        return math.inf
    logits, design = A * scores + B, np.column_stack([scores, np.ones(len(scores))])
    lengths = np.hypot(np.abs(scores) + errors, 1)
    rounding = (shares * lengths) @ rounding_error(2 * len(scores) + 80, 1, B, logits)
    gradient = np.linalg.norm((shares * (sigmoid(logits) - targets)) @ design) + rounding
    gradient += shares @ (errors * (1 + abs(A) * lengths / 4))  # |θ − t| ≤ 1 and θ′ ≤ ¼
    roots = np.sqrt(shares * sigmoid(logits) * sigmoid(-logits))
    largest, smallest = np.linalg.svd(roots[:, None] * design, compute_uv=False)
    smallest -= np.linalg.norm(roots * errors) + SVD_ERROR * largest
    radius = 3 * gradient / smallest**2 if smallest > 0 else math.inf
    return float(radius) if (abs(A) * errors + radius * lengths).max() <= 1 else math.inf


@np.errstate(invalid="ignore")
def logit_bounds(bounds: Bounds, A: Array, B: Array, radii: Array) -> Bounds:
    """Bounds on A*·score + B*, with a column for each sigmoid, whose (A*, B*) is within its radius."""
    ends, size = A * np.array(bounds) + B, np.abs(bounds).max(axis=0)
    shift = radii * np.hypot(size, 1)
    low, high = outward(ends.min(axis=0) - shift, ends.max(axis=0) + shift, A * size)
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
