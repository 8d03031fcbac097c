"""The two forms of `LinearSVC` that are none of dualgap's models. They are proved as any cvxpy problem is."""

from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.api.verifying import verify
from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem
from dualgap.core.report import Verdict
from dualgap.estimators.parameters import Effort
from dualgap.fitted.pairs import Labels
from dualgap.fitted.predictor import rounded


def l1_svm(problem: Problem, effort: Effort) -> tuple[Any, Array]:
    """min ‖w‖₁ + C Σ max(0, 1 − yₙwᵀxₙ)², on the problem's data."""
    problem, w = problem.weighted_rows(), cp.Variable(problem.n_features, name="w")
    losses = cp.square(cp.pos(1 - cp.multiply(problem.y, problem.X @ w)))
    return _solved(cp.norm1(w) + problem.C * (problem.weights @ losses), w, effort)


def crammer_singer(X: Matrix, labels: Labels, weights: Array, C: float, effort: Effort) -> tuple[Any, Array]:
    """min ½ Σ‖wₘ‖² + C Σₙ maxₘ ([m ≠ yₙ] + wₘᵀxₙ − w_yₙᵀxₙ), with a row of W for each class m."""
    kept, W = weights > 0, cp.Variable((len(labels.classes), X.shape[1]), name="W")
    scores, is_own = rounded(X[kept]) @ W.T, np.eye(len(labels.classes))[labels.codes[kept]]
    losses = cp.max(1 - is_own + scores, axis=1) - cp.sum(cp.multiply(is_own, scores), axis=1)
    return _solved(cp.sum_squares(W) / 2 + C * (rounded(weights[kept]) @ losses), W, effort)


def _solved(objective: Any, variable: Any, effort: Effort) -> tuple[Any, Array]:
    program = cp.Problem(cp.Minimize(objective))
    report = verify(program, tol=effort.tightest_gap)
    if report.verdict != Verdict.OPTIMAL and effort.tightest_gap < effort.gap:
        report = verify(program, tol=effort.gap)
    return report, np.array(report.values.get(variable, np.zeros(variable.shape)), dtype=float)
