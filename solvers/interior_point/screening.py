"""Far more rows than columns: solve on the rows near the margin, and prove the others on the whole.

The rows that lie clearly on the costly side of a kink are merged into their weighted mean. The loss is
convex, so the small problem is a relaxation, and its β, shared out again, has the same value in the large
one. Once no merged or dropped row is on the wrong side, the two problems have the same optimum.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, dense
from dualgap.solvers.augmented_lagrangian import proximal_step, rounded_response
from dualgap.solvers.interior_point.central_path import NAME, solve_directly
from dualgap.solvers.newton.linear_space import LinearSpace
from dualgap.solvers.newton.task import Best, Iterate, LinearTask

STRIDE = 8  # between the rows of a sample


def working_size(task: LinearTask) -> int:
    return int(2.5 * task.space.size + 8 * len(task.y) ** 0.5)


def _rough_point(task: LinearTask, best: Best, point: Iterate) -> Iterate:
    """A few steps on the loss with its kinks rounded, ever less, until few rows lie on the rounded part."""
    space = task.space
    if task.loss.hard:
        sigma = np.full(len(task.y), 100 / space.diagonal.mean())
        return proximal_step(task, point, sigma, 4, 0.01)[0]
    sigma = task.C / (2 * task.loss.slack(task.y, point.f).mean())
    if best.gap < 0.1:  # a good warm start
        sigma = sigma * 16
    elif len(task.y) > 2 * STRIDE * working_size(task) and np.ptp(task.y[::STRIDE]):
        # The first steps are the dearest, since most rows have curvature. A sample can take them.
        sample = _reduced(task, np.arange(0, len(task.y), STRIDE), [])
        sample = replace(sample, C=STRIDE * sample.C)
        w, b, *_ = proximal_step(sample, sample.origin(), STRIDE * sigma[::STRIDE], 6, 0.1)[0]
        f = space.scores(w) + b
        point, sigma = Iterate(w, b, f, rounded_response(task, 0 * f, sigma)(f)[0]), 4 * sigma
    for _ in range(8):
        point, _ = proximal_step(task, point, sigma, 6, 0.1)
        best.offer_primal(point.w, point.b, point.f)
        best.offer_dual(task.qp.feasible(point.beta))
        space.budget.progress(NAME, best.gap)
        if np.count_nonzero(task.qp.is_free(point.beta)) <= working_size(task) / 2:
            break
        sigma = sigma * 4
    return point


def _sides(task: LinearTask, f: Array) -> tuple[Array, Array]:
    """The sign of βₙ that each score calls for, and its distance from the nearest kink."""
    below, above = task.loss.kinks(task.y)
    return (f < below) * 1.0 - (f > above), np.minimum(np.abs(f - below), np.abs(f - above))


def _smallest(values: Array, count: int) -> Array:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))


def _reduced(task: LinearTask, rows: Array, groups: list[Array]) -> LinearTask:
    """The task on these rows, and on one more for each group, which is a vector of costs."""
    space = task.space
    X, y, C = space.X[rows], task.y[rows], task.C[rows]
    if sparse.issparse(X) and X.nnz >= 0.03 * X.shape[0] * X.shape[1] and X.shape[0] * X.shape[1] <= 2**23:
        X = dense(X)
    if groups:
        totals = np.array([costs.sum() for costs in groups])
        means = np.array([space.combine(costs) for costs in groups]) / totals[:, None]
        X = (
            sparse.vstack([X, sparse.csr_array(means)], "csr")
            if sparse.issparse(X)
            else np.vstack([X, means])
        )
        y, C = np.r_[y, [(costs * task.y).sum() for costs in groups] / totals], np.r_[C, totals]
    small = LinearSpace(X, space.free_b, space.budget)
    small.direct_limit = space.direct_limit
    return replace(task, space=small, y=y, C=C)


def solve_screened(task: LinearTask, best: Best, tol: float, point: Iterate) -> Iterator[None]:
    """Improve `best`, and pause whenever it is worth verifying."""
    N, size = len(task.y), working_size(task)
    f = _rough_point(task, best, point).f
    side, distance = _sides(task, f)
    kept = np.zeros(N, dtype=bool)
    kept[[task.y.argmin(), task.y.argmax()]] = True
    if task.loss.hard:
        side, distance = np.zeros(N), task.y * f
    kept[_smallest(distance, size)] = True
    while np.count_nonzero(kept) <= N / 2:
        rows = np.flatnonzero(kept)
        groups = [task.C * group for group in (~kept & (side > 0), ~kept & (side < 0)) if group.any()]
        small = _reduced(task, rows, groups)
        found = Best(small)
        next(solve_directly(small, found, tol, best.gap), None)
        beta = np.zeros(N)
        for costs, total, merged in zip(groups, small.C[len(rows) :], found.beta[len(rows) :], strict=True):
            beta += costs * (merged / total)
        beta[rows] = found.beta[: len(rows)]
        whole = Best(task)
        whole.offer_dual(task.qp.feasible(beta))
        f = task.space.scores(found.w) + found.b
        whole.offer_primal(found.w, found.b, f)
        best.absorb(whole, tol / 2)
        task.space.budget.progress(NAME, best.gap)
        if found.primal == np.inf:
            return  # these rows cannot be separated, so neither can all
        new_side, new_distance = _sides(task, f)
        wrong = np.flatnonzero(~kept & (new_side != side))
        split = (found.beta != small.qp.bound(found.beta))[len(rows) :].any()
        if whole.gap <= tol / 2 and not (split and len(wrong)):
            yield
        if not len(wrong) or found.gap > max(tol, 1e-7):
            break
        if len(wrong) <= size or task.loss.hard:
            kept[wrong[_smallest(-new_distance[wrong], size)]] = True
            kept[_smallest(new_distance, size // 4)] = True
        else:  # the small problem has wandered off, and says little about the margin
            size *= 2
            kept[_smallest(distance, size)] = True
    yield from solve_directly(task, best, tol)
