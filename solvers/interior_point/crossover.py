"""From a guess at the rows' roles to a point with each βₙ exactly at its bound or its row on the margin."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from dualgap.core.numbers import Array, Matrix, dense
from dualgap.solvers.budget import Halt
from dualgap.solvers.newton.linear_space import LinearSpace
from dualgap.solvers.newton.task import Best, LinearTask

# From the free rows' distances to their margins, w − Σ βₙxₙ and Σβ, to the Δw, Δb and Δβ that end all three.
Correction = Callable[[Array, Array, float], tuple[Array, float, Array]]
EPSILON = 2.0**-52
SVD_WORK = 2e8  # rows × columns × the lesser of them


def cross_over(
    task: LinearTask, best: Best, w: Array, b: float, beta: Array, free: Array, tol: float
) -> bool:
    """Solve with these roles, mend those that prove wrong, and repeat while that helps.

    Each point is offered to `best`. The result says whether the last had no wrong role.
    """
    space, qp, (below, above) = task.space, task.qp, task.loss.kinks(task.y)
    beta, rising, mistakes = beta.copy(), beta > 0, np.inf
    for _ in range(10):
        space.budget.check()
        rows = np.flatnonzero(free)
        targets = np.where(rising, below, above)[rows]
        X = space.X[rows]
        if len(rows):
            correct = _correction(task, X)
            w, b = _onto_margins(task, X, correct, rows, targets, w, b, beta)
        else:
            w = space.combine(beta)
        # The scores that the rows' roles allow.
        least = np.where(beta > 0, -np.inf, np.where(beta < 0, above, below))
        most = np.where(beta < 0, np.inf, np.where(beta > 0, below, above))
        f = space.scores(w)
        if space.free_b and not len(rows):
            ends = np.array([(least - f).max(), (most - f).min()])
            b = ends[np.isfinite(ends)].mean() if np.isfinite(ends).any() else b
        f += b
        noise = 4 * EPSILON * ((abs(X) @ np.abs(w)).max(initial=0) + abs(b))
        floor, ceiling = qp.piece(rows, rising[rows])
        near = 1e-13 * np.abs(beta[rows]).max(initial=0)
        at_floor, at_ceiling = beta[rows] <= floor + near, beta[rows] >= ceiling - near
        beta[rows] = np.where(at_floor, floor, np.where(at_ceiling, ceiling, beta[rows]))
        leaving = rows[at_floor | at_ceiling]
        slack = 2 * noise + 2 * np.abs(f[rows] - targets).max(initial=0)
        too_low, too_high = ~free & (f < least - slack), ~free & (f > most + slack)

        value = best.offer_primal(w, b, f)
        if len(rows) and not task.loss.hard and task.C[rows].sum() * (noise + slack) > 1e-3 * tol * value:
            # C multiplies any rounding that leaves a free row on the costly side of its margin.
            inward = np.sign(beta[rows]) * (np.abs(beta) < np.abs(qp.bound(beta)) / 2)[rows] * 2 * slack
            dw, db, _ = correct(inward, np.zeros(len(w)), 0.0)
            best.offer_primal(w + dw, b + db, space.scores(w + dw) + (b + db))
        best.offer_dual(qp.feasible(beta))

        count = len(leaving) + int(np.count_nonzero(too_low | too_high))
        if not count or count >= mistakes or count > 2 + len(rows) / 2:
            break
        mistakes, free = count, free | too_low | too_high
        free[leaving] = False
        rising = np.where(beta == 0, too_low, beta > 0)
    return not count and slack <= 1000 * noise


def _onto_margins(
    task: LinearTask,
    X: Matrix,
    correct: Correction,
    rows: Array,
    targets: Array,
    w: Array,
    b: float,
    beta: Array,
) -> tuple[Array, float]:
    """Iterative refinement of w, b and, in place, the free part of β."""
    beta_free = beta[rows]
    beta[rows] = 0
    fixed, excess = task.space.combine(beta), beta.sum()
    for _ in range(2):
        dw, db, change = correct(targets - (X @ w + b), w - fixed - X.T @ beta_free, excess + beta_free.sum())
        w, b, beta_free = w + dw, b + db, beta_free + change
    beta[rows] = beta_free
    # What is left of w − Σ βₙxₙ is rounding, which would only push the rows off their margins again.
    dw, db, _ = correct(targets - (X @ w + b), np.zeros(len(w)), 0.0)
    return w + dw, b + db


def _correction(task: LinearTask, X: Matrix) -> Correction:
    if X.shape[0] * X.shape[1] * min(X.shape) <= SVD_WORK and X.shape[0] * X.shape[1] <= 2**23:
        return least_norm(dense(X), task.space.free_b)
    space = LinearSpace(X, task.space.free_b, task.space.budget)
    space.direct_limit = task.space.direct_limit
    # A proximal step so long that it all but solves the equations, and still has one solution.
    h = np.full(X.shape[0], 1e10 / space.diagonal.sum())
    system = space.system(h)

    def correct(distance: Array, drift: Array, excess: float) -> tuple[Array, float, Array]:
        share = np.full(len(h), excess / len(h))
        step = system(drift + space.combine(share), share, h * distance)
        return step.w, step.b, step.beta

    return correct


def least_norm(X: Array, free_b: bool) -> Correction:
    """The correction with the least Δβ, which is one of many where the free rows are dependent.

    The rank is read from the columns at equal scale, so that a small column is not taken for rounding.
    """
    n, d = X.shape
    centre = X[0] + (X - X[0]).mean(axis=0) if free_b else np.zeros(d)
    X = X - centre
    scale = np.abs(X).max(axis=0)
    order = np.argsort(-scale)[: np.count_nonzero(scale)]  # Householder's QR wants its large rows first
    if len(order):
        try:
            U, singular, Vt = np.linalg.svd(X[:, order] / scale[order], full_matrices=False)
        except np.linalg.LinAlgError:
            raise Halt from None
        rank = min(np.count_nonzero(singular > 1e-13 * singular[0]), n - free_b)
        U, span = U[:, :rank] / singular[:rank], Vt[:rank].T * scale[order, None]
        if scale[order[0]] > 1e3 * scale[order[-1]]:
            Q, R, pivots = linalg.qr(span, mode="economic", pivoting=True, check_finite=False)
            U = U[:, pivots]
        else:
            Q, R = np.linalg.qr(span)
        R = np.asfortranarray(R)

    def correct(distance: Array, drift: Array, excess: float) -> tuple[Array, float, Array]:
        mean, share = (distance.sum() / n, excess / n) if free_b else (0.0, 0.0)
        dw, change = -drift - excess * centre, np.zeros(n)
        if len(order):
            along = blas.dtrsv(R, (distance - mean) @ U, trans=1) - dw[order] @ Q
            dw[order] += Q @ along
            change = U @ blas.dtrsv(R, along)
        return dw, float(mean - centre @ dw) if free_b else 0.0, change - share

    return correct
