"""Scores and labels for new rows."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.arrays import as_array, feature_matrix
from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.problem import Problem

ROUNDING_EFFECT = 1e-4  # on a score, whose margin is 1
BLURRED, LOST = 1e-5, 1e-2  # the rounding of a sum over 1 + |score|, at which it is warned of and refused


def expansion(
    kernel: Kernel | None, X: Matrix, vectors: Matrix, coefficients: Matrix, b: Array | float
) -> Array:
    """K(X, vectors) @ coefficients + b, in blocks of rows. Without a kernel, X holds its values."""
    step, blocks, blur = max(256, 2**21 // max(1, coefficients.shape[0])), [], 0.0
    sizes = abs(coefficients)
    mass = sizes.sum(axis=0).max()
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, X.shape[0], step):
            rows = X[start : start + step]
            K = dense(rows) if kernel is None else kernel(rows, vectors)
            blocks.append(K @ coefficients + b)
            largest = 1 if kernel is not None and kernel.stationary else np.abs(K).max()
            if 2.0**-53 * largest * mass > BLURRED:
                blur = max(blur, 2.0**-53 * (np.abs(K) @ sizes / (1 + np.abs(blocks[-1]))).max())
    scores = np.concatenate(blocks)
    if not np.isfinite(scores).all():
        cause = "the scores overflow" if kernel is None else f"the {kernel} overflows"
        raise InputError(f"{cause} on these rows; they are far larger than the training rows")
    if blur > BLURRED:
        message = (
            f"the terms of these scores cancel, so rounding in float64 can move them by about {blur:.1g} of "
            "their size; centre and scale the features, or lower C, and fit again"
        )
        if blur > LOST:
            raise InputError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return scores


def faithful_scores(score: Callable[[Matrix], Array], X: Matrix, exact: Array | None) -> Array:
    """`score(X)`, for rows from `feature_matrix`. Predictions are made in float64, so where that rounds the
    rows they are also rounded the other way, and refused if the scores show it."""
    scores = score(X)
    if exact is not None:
        other = np.where(exact == X, X, np.nextafter(X, np.where(exact > X, np.inf, -np.inf)))
        if not np.allclose(score(other), scores, rtol=ROUNDING_EFFECT, atol=ROUNDING_EFFECT):
            raise InputError(
                "float64 cannot hold these rows' values, and rounding them changes the scores; "
                "subtract a common offset from the large columns, for training and for predicting"
            )
    return scores


def new_rows(problem: Problem, X: Any) -> Matrix:
    """Rows to predict for, checked, in float64."""
    return _checked_rows(problem, X)[0]


def _checked_rows(problem: Problem, X: Any) -> tuple[Matrix, Array | None]:
    X, exact = feature_matrix(X)
    width = problem.n_samples if problem.takes_gram else problem.n_features
    if X.shape[1] != width:
        wanted = f"K(new rows, the {width} training rows)" if problem.takes_gram else f"{width} features"
        raise InputError(f"X has {X.shape[1]} columns, but the model needs {wanted}")
    return X, exact


def decision_function(
    problem: Problem, w: Array | None, coefficients: Array | None, b: Array | float | None, X: Any
) -> Array:
    """Several models may come as columns, with one b each; their scores are then columns too."""
    if b is None or (w is None and coefficients is None):
        raise InputError("this report holds no model to predict with")

    def score(rows: Matrix) -> Array:
        if coefficients is None:
            return rows @ w + b
        if problem.takes_gram:
            return expansion(None, rows, None, coefficients, b)
        used = np.flatnonzero(coefficients.reshape(len(coefficients), -1).any(axis=1))
        if not len(used):
            return np.full((rows.shape[0], *np.shape(b)), b)
        return faithful_scores(
            lambda vectors: expansion(problem.kernel, rows, vectors, coefficients[used], b),
            problem.X[used],
            None if problem.exact.X is None else problem.exact.X[used],
        )

    return faithful_scores(score, *_checked_rows(problem, X))


def predictions(problem: Problem, scores: Array) -> Array:
    if problem.model.task == "regression":
        return scores
    return as_array("y", problem.classes or (-1, 1))[(scores > 0).astype(int)]
