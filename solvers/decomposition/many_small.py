"""Many small soft-margin SVMs on the rows of one Gram matrix, in one compiled pass.

Each is begun by SMO and finished by the active-set method. Both have few steps: a fit that needs more is
better served by the ordinary solver, which takes over where the verifier finds no proof.
"""

from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.compiled import compiled
from dualgap.solvers.decomposition.active_set import DEPENDENT, enter, take_steps
from dualgap.solvers.decomposition.smo import smo
from dualgap.solvers.threads import Team
from dualgap.verifier.small_fits import BoundedGram, SmallFits

ROUGH_GOAL = 0.01  # the violation at which SMO has found nearly all the free rows
SMO_STEPS, PIVOTS = 20, 3  # for each row
WORK = 10  # multiplications that a fit is worth, for each entry of its block


def solve_small(gram: BoundedGram, fits: SmallFits) -> Array:
    """β, with one row a fit."""
    beta, costs = np.zeros(fits.rows.shape), gram.problem.C * fits.weights
    order, unit_radius = np.argsort(fits.rows, axis=1, kind="stable"), gram.radius(len(beta.T), 1.0)

    def solve(first: int, last: int) -> None:
        own = tuple(part[first:last] for part in (fits.rows, order, fits.y, costs))
        _solve_each(gram.matrix, own, unit_radius, beta[first:last])

    with Team() as team:
        team.share(solve, len(beta), 1, WORK * beta.size * len(beta.T))
    return beta


@compiled
def _gather(K: Array, rows: Array, block: Array) -> None:
    """K on these rows and columns. Rows that follow one another are copied as a run, which vectorises."""
    starts, runs = np.empty(len(rows) + 1, np.intp), 0
    for a in range(len(rows)):
        starts[runs] = a
        runs += a == 0 or rows[a] != rows[a - 1] + 1
    starts[runs] = len(rows)
    for a in range(len(rows)):
        source, target = K[rows[a]], block[a]
        if 16 * runs > len(rows):
            for b in range(len(rows)):
                target[b] = source[np.uintp(rows[b])]
            continue
        for run in range(runs):
            start, first = np.uintp(starts[run]), np.uintp(rows[starts[run]])
            for b in range(np.uintp(starts[run + 1] - starts[run])):
                target[start + b] = source[first + b]


@compiled
def _solve_each(K: Array, fits: Any, unit_radius: float, out: Array) -> None:
    rows, order, y, costs = fits
    most = rows.shape[1]
    memory, R = np.empty(most * most), np.empty((most, most))
    for fit in range(len(rows)):
        places, m = np.empty(most, np.intp), 0
        for place in order[fit]:
            places[m] = place
            m += costs[fit, place] > 0
        own, signs, lower, upper = np.empty(m, np.intp), np.empty(m), np.empty(m), np.empty(m)
        beta, residual, block = np.zeros(m), np.empty(m), memory[: m * m].reshape(m, m)
        for a in range(m):
            own[a], signs[a] = rows[fit, places[a]], y[fit, places[a]]
            end = signs[a] * costs[fit, places[a]]
            lower[a], upper[a], residual[a] = min(end, 0.0), max(end, 0.0), signs[a]
        _gather(K, own, block)
        point = beta, residual, lower, upper, 0.0, True
        smo(block, point, ROUGH_GOAL, 1e-12, SMO_STEPS * m)
        _finish(block, point, signs, R, unit_radius)
        for a in range(m):
            out[fit, places[a]] = beta[a]


@compiled
def _finish(K: Array, point: Any, y: Array, R: Array, unit_radius: float) -> None:
    """The margin is raised by twice the verifier's radius, so that C does not multiply its rounding."""
    beta, residual, lower, upper, _, _ = point
    m, lift, shift = len(beta), 0.0, 0.0
    for n in range(m):
        lift += 2 * unit_radius * abs(beta[n])
        shift += K[n, n] / m
    sides, column, scratch = np.zeros(m), np.empty(m), np.empty(m)
    factor, size = (R, np.zeros(m, np.intp), sides, shift), 0
    for n in range(m):
        residual[n] += lift * y[n]
        if lower[n] < beta[n] < upper[n]:
            enter(K, factor, size, n, column, scratch)
            if R[size, size] ** 2 > DEPENDENT * (K[n, n] + shift):
                sides[n], size = y[n], size + 1
    take_steps(K, point, factor, size, lift / 2, np.inf, PIVOTS * m)
