"""The last resort where no float64 w puts the free rows close enough to their margins."""

import numpy as np

from dualgap.core.numbers import dense, fractions
from dualgap.core.problem import Problem
from dualgap.solvers.linear.crossover import least_norm
from dualgap.solvers.smooth.features import Features
from dualgap.solvers.smooth.task import Best, Task

MAX_ENTRIES = 200_000


def sharpen(problem: Problem, task: Task[Features], best: Best) -> None:
    """Refine w in fractions, against the free rows' exact distances from their margins."""
    given, rows = problem.exact, np.flatnonzero(task.is_free(best.beta))
    if not len(rows) or problem.n_samples * problem.n_features > MAX_ENTRIES or not best.gap < 0.1:
        return
    X = fractions(dense(problem.X[rows])) if given.X is None else given.X[rows]
    X = X if task.columns is None else X[:, task.columns]
    y = fractions(problem.y[rows]) if given.y is None else given.y[rows]
    targets = y - np.sign(best.beta[rows]).astype(int).astype(object) * given.epsilon - int(task.intercept)
    correct, w = least_norm(dense(task.space.X[rows]), problem.free_b), fractions(best.w)
    for _ in range(2):
        distance = targets - X @ w
        dw = correct((distance - distance[0] * problem.free_b).astype(float), np.zeros(len(w)), 0.0)[0]
        if not np.abs(dw).max() <= 1e-6 * np.abs(best.w).max():  # the roles are wrong, not the rounding
            return
        w = w + fractions(dw)
    best.w = w
