"""SMO and the polish in numpy alone, for a process whose few small solves would not repay loading numba.

A caller must ask for it. Otherwise the last digits of an answer would depend on what was solved before.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.polish import polish
from dualgap.solvers.qp import DualQP

# Work is counted and never timed, so that a run can be repeated. These are its rough costs in seconds.
ALLOWANCE = 1.0  # about what loading the compiled loops takes
KERNEL_VALUE, FEATURE = 2e-8, 4e-11
SMO_STEP, SMO_ROW = 3e-5, 1e-8
POLISH_STEP, POLISH_ENTRY, FLOP = 2e-4, 1e-9, 1e-10
GOAL = 1e-4  # the violation at which the polish takes over, as a share of the targets' size
SWEEPS = 5  # or after so many steps for each row, since SMO crawls where C is large

_seconds_left = ContextVar("seconds_left", default=0.0)


@contextmanager
def cold_start() -> Iterator[None]:
    """Let the solves in this block try numpy first, until they have used the allowance."""
    token = _seconds_left.set(ALLOWANCE)
    try:
        yield
    finally:
        _seconds_left.reset(token)


def _afford(seconds: float) -> bool:
    """Charge for some work, if at most half of what is left pays for it."""
    left = _seconds_left.get()
    if is_affordable := seconds <= left / 2:
        _seconds_left.set(left - seconds)
    return is_affordable


def in_numpy(problem: Problem, budget: Budget) -> Candidate | None:
    """The optimum, or as near as the allowance gets. None if that does not even pay for K."""
    N, d = problem.X.shape
    if not _afford(POLISH_STEP + N * N * (KERNEL_VALUE + FEATURE * min(d, 50 * problem.X.size / N))):
        return None
    qp = DualQP.of(problem)
    with np.errstate(all="ignore"):
        K = np.array(problem.gram(), copy=None if problem.kernel.stored is None else True)
        K[np.diag_indices(N)] += qp.ridge
        beta = _smo(K, qp, budget)
    if not budget.remaining():
        return Candidate(beta)
    step = POLISH_STEP + POLISH_ENTRY * N * N + FLOP * int(np.count_nonzero(qp.is_free(beta))) ** 3
    limited = replace(budget, iterations=0, max_iter=1 + _seconds_left.get() // step)
    found = polish(problem, beta, limited, K)
    _seconds_left.set(_seconds_left.get() - step * limited.iterations)
    return found


def _smo(K: Array, qp: DualQP, budget: Budget) -> Array:
    """With second-order choice of the pair; without Σβ = 0, one row at a time."""
    N, diagonal = len(K), K.diagonal().copy()
    beta, residual, goal = np.zeros(N), qp.target.copy(), GOAL * (np.abs(qp.target).mean() or 1.0)
    flat = 1e-12 * diagonal.max() + 1e-300
    for _ in range(0, SWEEPS * N, 100):
        if not _afford(100 * (SMO_STEP + SMO_ROW * N)) or budget.spent():
            break
        for _ in range(100):
            right, left = qp.slopes(beta, residual)
            i, j = right.argmax(), left.argmin()
            if not (right[i] - left[j] if qp.balanced else max(right[i], -left[j])) > goal:
                return beta
            if qp.balanced:
                slopes = np.maximum(right[i] - left, 0)
                lengths = slopes / np.maximum(diagonal[i] + diagonal - 2 * K[i], flat)
                j = (slopes * lengths).argmax()
                length, moves = lengths[j], [(i, 1), (j, -1)]
            else:
                n, sign, slope = (i, 1, right[i]) if right[i] > -left[j] else (j, -1, -left[j])
                length, moves = slope / max(diagonal[n], flat), [(n, sign)]
            # ‖β‖₁ has a kink at 0, so a move stops there as at a bound.
            stops = [
                0 if sign * beta[n] < 0 else (qp.upper if sign > 0 else qp.lower)[n] for n, sign in moves
            ]
            length = min(length, *(abs(stop - beta[n]) for stop, (n, _) in zip(stops, moves, strict=True)))
            for stop, (n, sign) in zip(stops, moves, strict=True):
                beta[n] = stop if length == abs(stop - beta[n]) else beta[n] + sign * length
                residual -= sign * length * K[n]
    return beta
