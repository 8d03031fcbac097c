"""The last resorts where no float64 w puts the free rows close enough to their margins."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from dualgap.core.numbers import Array, dense, fractions
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Halt
from dualgap.solvers.interior_point.central_path import solve_directly
from dualgap.solvers.interior_point.crossover import least_norm
from dualgap.solvers.newton.linear_space import LinearSpace
from dualgap.solvers.newton.task import Best, LinearTask

MAX_ENTRIES = 200_000


def _is_worth_it(task: LinearTask, best: Best) -> bool:
    return len(task.y) * task.space.size <= MAX_ENTRIES and best.gap < 0.1


def _distances(problem: Problem, task: LinearTask, rows: Array, beta: Array, w: Array) -> Array:
    """How far these rows are from their margins, up to a free b: exact, and rounded only at the end."""
    given = problem.exact
    X = fractions(dense((problem.X if given.X is None else given.X)[rows][:, task.columns]))
    y = fractions(problem.y[rows]) if given.y is None else given.y[rows]
    distance = y - np.sign(beta[rows]).astype(int).astype(object) * given.epsilon - X @ w
    return (distance - (distance[0] if problem.free_b else int(task.intercept))).astype(float)


def sharpen(problem: Problem, task: LinearTask, best: Best) -> None:
    """Refine w in fractions, against the free rows' exact distances from their margins."""
    rows = np.flatnonzero(task.qp.is_free(best.beta))
    if not len(rows) or not _is_worth_it(task, best):
        return
    correct, w = least_norm(dense(task.space.X[rows]), problem.free_b), fractions(best.w)
    for _ in range(2):
        dw = correct(_distances(problem, task, rows, best.beta, w), np.zeros(len(w)), 0.0)[0]
        if not np.abs(dw).max() <= 1e-6 * np.abs(best.w).max():  # the roles are wrong, not the rounding
            return
        w = w + fractions(dw)
    best.w = w


def fit_residuals(problem: Problem, task: LinearTask, best: Best, tol: float) -> None:
    """Where the targets are linear up to rounding, that rounding decides the roles: solve again for it.

    In w + δ the objective is that of the residuals, plus wᵀδ. Two more rows, at ±w and with targets that
    they cannot meet, add just that term.
    """
    if not task.loss.two_sided or task.loss.epsilon or not _is_worth_it(task, best):
        return
    N, w, exact_w = len(task.y), best.w.astype(float), fractions(best.w)
    residuals = _distances(problem, task, np.arange(N), best.beta, exact_w)
    unit, cost = np.abs(residuals).max(), np.linalg.norm(w) / np.sqrt(task.space.diagonal.mean())
    if not (0 < unit < 1e-9 * np.abs(problem.y).max() and 0 < cost < np.inf):
        return
    X = np.vstack([dense(task.space.X), w / (2 * cost), -w / (2 * cost)])
    space = LinearSpace(X, problem.free_b, task.space.budget)
    # At this magnification ½‖δ‖² is negligible, so any costs that keep it so will do.
    costs = np.r_[task.C, cost / task.loss.rise, cost / task.loss.fall]
    costs *= 1e7 / (costs.min() * task.space.diagonal.mean())
    magnified = replace(task, space=space, y=np.r_[residuals / unit, -1e3, 1e3], C=costs)
    found = Best(magnified)
    with suppress(Halt):
        next(solve_directly(magnified, found, tol, best.gap), None)
    if found.primal < np.inf:
        best.w = exact_w + fractions(unit * found.w)
        best.beta = task.qp.feasible(task.C * (found.beta / magnified.C)[:N])
