"""Coordinate ascent on the dual, for data that is too wide to factorise.

A free b is the multiplier of Σβ = 0. Within a sweep it acts as one more constant feature, and it keeps what
it has gained from one sweep to the next: the method of multipliers.
"""

from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Halt
from dualgap.solvers.compiled import compiled, refuse_if_interpreted
from dualgap.solvers.newton.task import Best, Iterate, LinearTask

NAME = "coordinate descent"
OVERSHOOT = 1.7  # any multiple of the best step below 2 gains; this one about halves a slow run
SWEEPS = 10  # between two looks at the gap


@compiled
def _sweep(X: Any, order: Array, table: Array, beta: Array, w: Array, b: float, rho: float) -> float:
    """Maximise over each βₙ in turn, in place, and return the new b. A dense X has no `indices`."""
    data, indices, indptr = X
    excess = beta.sum()
    for n in order:
        values, columns = data[indptr[n] : indptr[n + 1]], indices[indptr[n] : indptr[n + 1]]
        f = b + rho * excess
        if len(indices):
            for k in range(len(values)):
                f += values[k] * w[columns[k]]
        else:
            for k in range(len(values)):
                f += values[k] * w[k]
        below, above, low, high, step_size = table[n]
        positive = min(max(beta[n] + (below - f) * step_size, 0.0), high)
        new = positive + max(min(beta[n] + (above - f) * step_size, 0.0), low)
        change = new - beta[n]
        if change != 0:
            beta[n] = new
            excess += change
            if len(indices):
                for k in range(len(values)):
                    w[columns[k]] += change * values[k]
            else:
                for k in range(len(values)):
                    w[k] += change * values[k]
    return b + rho * excess


def ascend(task: LinearTask, best: Best, goal: float, beta: Array, b: float) -> Iterate:
    """Sweep until the gap meets the goal, or falls so slowly that Newton's method will be faster."""
    refuse_if_interpreted(len(beta))
    space, low, high, (below, above) = task.space, task.qp.lower, task.qp.upper, task.loss.kinks(task.y)
    X, N = space.X, len(beta)
    if space.is_sparse:  # unsigned indices spare the compiled loop its test for negative ones
        arrays = X.data, X.indices.view(f"u{X.indices.itemsize}"), X.indptr.astype(np.int64)
    else:
        arrays = X.ravel(), np.zeros(0, dtype=np.uint32), np.arange(N + 1) * space.size
    typical = space.diagonal.mean()
    rho = 0.02 * typical if space.free_b else 0.0
    step_size = 1 / np.maximum(space.diagonal + rho, 1e-12 * typical)
    table = np.column_stack([below, above, low, high, step_size])
    rng, active, gaps = np.random.default_rng(0), np.arange(N), []
    beta, w = beta.copy(), space.combine(beta)
    for _ in range(300):
        for _ in range(SWEEPS):
            if is_spent := space.budget.spent():
                break
            b = _sweep(arrays, rng.permutation(active), table, beta, w, float(b), rho)
        f = space.scores(w) + b
        best.offer_primal(w.copy(), b, f)
        best.offer_dual(task.qp.feasible(beta))
        if is_spent:  # only now, so that the last sweeps count
            raise Halt
        space.budget.progress(NAME, best.gap)
        gaps.append(best.primal - best.dual)  # the relative gap stays near 1 for long where C is large
        if not best.gap > goal or (len(gaps) > 3 and not gaps[-1] < gaps[-4] / 1.4):
            break
        if len(gaps) > 1 and gaps[-1] > gaps[-2] / 6:  # where plain steps are fast, longer ones are slower
            table[:, -1] = OVERSHOOT * step_size
        # How far each score is inside the range that its βₙ allows. Rows well inside sit out a round.
        depth = np.minimum(
            np.where(beta == high, np.inf, f - np.where(beta < 0, above, below)),
            np.where(beta == low, np.inf, np.where(beta > 0, below, above) - f),
        )
        active = np.flatnonzero(depth <= -depth.min())
    return Iterate(w, b, f, beta)
