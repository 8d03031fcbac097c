"""Where α is not unique: the steps from an optimal β that change neither w nor the dual's value, exactly."""

from dataclasses import dataclass

import numpy as np

from dualgap.core.numbers import Array, dense, fractions
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.base import as_fractions, rational_matrix

MAX_ROWS = 100  # the rows nearest the margin; the others keep their β
MAX_COLUMNS = 300  # with more, only equal rows are found to tie
NEAR = 1e-3  # of the targets' size: a row further from its kink is not tried


@dataclass(frozen=True, eq=False)
class Ties:
    """Adding `steps` @ t to β at `rows` gives an equally good β, while that lies between `low` and `high`."""

    rows: Array
    steps: Array
    low: Array
    high: Array


def ties(report: Report) -> Ties | None:
    """None where no such step is found. A smooth loss has none, since its dual is strictly concave."""
    if report.problem.model.c_form is not None:
        return None
    problem, beta, loss = report.problem, report.beta, report.problem.loss
    if loss.smooth or beta is None or report.scores is None:
        return None
    residual = problem.y - report.scores
    side = np.where(residual > 0, 1, -1) if loss.two_sided else problem.y.astype(int)
    distance = np.where(problem.weights > 0, np.abs(residual - side * loss.epsilon), np.inf)
    rows = np.argsort(distance, kind="stable")[:MAX_ROWS]
    rows = np.sort(rows[distance[rows] <= NEAR * np.abs(problem.y).max()])
    if len(rows) < 2 or np.linalg.matrix_rank(problem.gram(rows, rows), hermitian=True) == len(rows):
        return None
    low, high = loss.domain(problem.y[rows], problem.costs[rows])
    if loss.epsilon:  # the gain is linear only on one side of 0
        low, high = np.where(side[rows] > 0, 0, low), np.where(side[rows] > 0, high, 0)
    targets = fractions(problem.y[rows]) if problem.exact.y is None else problem.exact.y[rows]
    gains = targets - problem.exact.epsilon * side[rows].astype(object)
    conditions = [*_same_w(problem, rows), gains, *([np.ones(len(rows))] if problem.free_b else [])]
    steps = _null_space(np.array(conditions, dtype=object))
    return Ties(rows, steps, low, high) if steps.size else None


def _same_w(problem: Problem, rows: Array) -> Array:
    """A matrix whose null space holds only steps d with Σdₙzₙ = 0."""
    kernel, X = problem.kernel, problem.X[rows]
    used = np.unique(X.nonzero()[1])
    points = dense(X[:, used]) if problem.exact.X is None else problem.exact.X[rows]
    if problem.is_linear and points.shape[1] <= MAX_COLUMNS:
        return points.T
    if not kernel.semidefinite:
        points = problem.gram(rows)
    elif kernel.rational and problem.n_features <= MAX_COLUMNS:
        return as_fractions(values_of(problem).exact(rows, rows).entries()).reshape(len(rows), -1)
    return np.array([(points == point).all(axis=1) for point in points], dtype=int)  # only equal rows cancel


def _null_space(matrix: Array) -> Array:
    """A basis as columns, found exactly and then rounded."""
    reduced, rank = rational_matrix(matrix).rref()
    echelon = as_fractions(reduced.entries()).reshape(matrix.shape)[:rank]
    pivots = (echelon != 0).argmax(axis=1)
    basis = np.eye(matrix.shape[1], dtype=object)
    basis[pivots] -= echelon
    basis = np.delete(basis, pivots, axis=1)
    return (basis / np.abs(basis).max(axis=0, initial=1)).astype(float)
