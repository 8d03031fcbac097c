"""Multinomial logistic regression: one problem for all classes, whose w has a row for each."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from dualgap.auditing.fit import MULTINOMIAL, Part, TrainingData
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem, make_problem
from dualgap.verifier.corollaries.distance import Judged
from dualgap.verifier.corollaries.multinomial import against_rival

MOST_UNKNOWNS = 2000  # up to here the Hessian is factorised
BALANCING_STEPS = 2


def joint_part(
    data: TrainingData, W: Array, b: Array, C: Any, class_weights: Array | None, free_b: bool
) -> Part:
    weights = data.weights if class_weights is None else data.weights * class_weights[data.y]
    problem = make_problem("ridge", data.X, data.y, C=C, sample_weight=weights)  # any y will do for ridge
    model = MULTINOMIAL if free_b else replace(MULTINOMIAL, intercept=0)
    return Part(np.arange(len(data.y)), replace(problem, model=model), _point(W, b), "all classes")


def _point(W: Array, b: Any) -> Candidate:
    return Candidate(w=W, b=b)


def judge_jointly(part: Part, tol: float) -> Judged:
    problem, classes = part.problem, np.size(part.point.b)
    W, b = _optimum(problem, classes)
    wrong = _probabilities(problem, W, b) * (np.arange(classes) != problem.y[:, None])
    wrong /= np.maximum(1, wrong.sum(axis=1, keepdims=True) * (1 + 1e-13))  # rounding may leave more than 1
    return against_rival(problem, part.point, _point(W, b), wrong, tol)


def gradient(problem: Problem, W: Array, b: Any) -> Array:
    slopes = problem.costs[:, None] * (_probabilities(problem, W, b) - np.eye(len(W))[problem.y.astype(int)])
    return np.vstack([W.T + problem.X.T @ slopes, slopes.sum(axis=0) * problem.free_b])


def _probabilities(problem: Problem, W: Array, b: Any) -> Array:
    return special.softmax(problem.X @ W.T + b, axis=1)


def _optimum(problem: Problem, classes: int) -> tuple[Array, Any]:
    """scikit-learn's Newton methods propose it. The lower bound is sensitive to b, so that is refined."""
    from sklearn.linear_model import LogisticRegression

    solver = "newton-cholesky" if classes * problem.n_features <= MOST_UNKNOWNS else "newton-cg"
    model = LogisticRegression(solver=solver, tol=1e-13, max_iter=200, fit_intercept=problem.free_b)
    with warnings.catch_warnings(action="ignore"):  # that it has reached the limit of float64
        model.fit(problem.X.copy(), problem.y, problem.costs.copy())
    W, b = model.coef_, np.zeros(classes) + model.intercept_
    for _ in range(BALANCING_STEPS * problem.free_b):
        Q = _probabilities(problem, W, b)
        hessian = np.diag(problem.costs @ Q) - (problem.costs * Q.T) @ Q
        b = b - np.linalg.lstsq(hessian, gradient(problem, W, b)[-1], rcond=1e-9)[0]
    return W, b
