"""Scores and labels for new rows."""

from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem, feature_matrix


def expansion(kernel: Kernel, X: Matrix, vectors: Matrix, coefficients: Array) -> Array:
    """K(X, vectors) @ coefficients, in blocks of rows."""
    step = max(256, 2**21 // max(1, vectors.shape[0]))
    with np.errstate(over="ignore", invalid="ignore"):
        blocks = [kernel(X[n : n + step], vectors) @ coefficients for n in range(0, X.shape[0], step)]
    scores = np.concatenate(blocks)
    if not np.isfinite(scores).all():
        raise InputError(f"the {kernel} overflows on these rows; they are far larger than the training rows")
    return scores


def new_rows(problem: Problem, X: Any) -> Matrix:
    """Rows to predict for, checked, in float64."""
    X, _ = feature_matrix(X)
    width = problem.n_samples if problem.takes_gram else problem.n_features
    if X.shape[1] != width:
        wanted = f"K(new rows, the {width} training rows)" if problem.takes_gram else f"{width} features"
        raise InputError(f"X has {X.shape[1]} columns, but the model needs {wanted}")
    return X


def decision_function(
    problem: Problem, w: Array | None, coefficients: Array | None, b: float | None, X: Any
) -> Array:
    if b is None or (w is None and coefficients is None):
        raise InputError("this report holds no model to predict with")
    X, from_matrix = new_rows(problem, X), problem.takes_gram
    if coefficients is None or from_matrix:
        return X @ (coefficients if from_matrix else w) + b
    used = np.flatnonzero(coefficients)
    if not len(used):
        return np.full(X.shape[0], b)
    return expansion(problem.kernel, X, problem.X[used], coefficients[used]) + b


def predictions(problem: Problem, scores: Array) -> Array:
    if problem.model.task == "regression":
        return scores
    return np.array(problem.classes or (-1, 1))[(scores > 0).astype(int)]
