"""Scores and labels for new rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.arrays import as_array, feature_matrix
from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem

ROUNDING_EFFECT = 1e-4  # on a score, whose margin is 1


def expansion(kernel: Kernel, X: Matrix, vectors: Matrix, coefficients: Array) -> Array:
    """K(X, vectors) @ coefficients, in blocks of rows."""
    step = max(256, 2**21 // max(1, vectors.shape[0]))
    with np.errstate(over="ignore", invalid="ignore"):
        blocks = [kernel(X[n : n + step], vectors) @ coefficients for n in range(0, X.shape[0], step)]
    scores = np.concatenate(blocks)
    if not np.isfinite(scores).all():
        raise InputError(f"the {kernel} overflows on these rows; they are far larger than the training rows")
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
    problem: Problem, w: Array | None, coefficients: Array | None, b: float | None, X: Any
) -> Array:
    if b is None or (w is None and coefficients is None):
        raise InputError("this report holds no model to predict with")

    def score(rows: Matrix) -> Array:
        if coefficients is None or problem.takes_gram:
            return rows @ (coefficients if problem.takes_gram else w) + b
        used = np.flatnonzero(coefficients)
        if not len(used):
            return np.full(rows.shape[0], b)
        return faithful_scores(
            lambda vectors: expansion(problem.kernel, rows, vectors, coefficients[used]) + b,
            problem.X[used],
            None if problem.exact.X is None else problem.exact.X[used],
        )

    return faithful_scores(score, *_checked_rows(problem, X))


def predictions(problem: Problem, scores: Array) -> Array:
    if problem.model.task == "regression":
        return scores
    return as_array("y", problem.classes or (-1, 1))[(scores > 0).astype(int)]
