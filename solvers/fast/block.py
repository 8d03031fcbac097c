"""Solving a part of the QP whose block of K is in memory."""

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.fast.active_set import RUNNING, ActiveSet
from dualgap.solvers.fast.gram import Gram
from dualgap.solvers.fast.qp import QP
from dualgap.solvers.fast.smo import smo

STRETCH = 10**8  # entries of K that are read between two looks at the budget
PIVOTS_A_ROW = 20


def block_of(qp: QP, gram: Gram) -> Array:
    """K + diag(ridge) on the rows of `qp`."""
    K, index = gram.block(qp.rows), np.arange(len(qp.rows))
    K[index, index] += qp.ridge
    return K


def run_smo(K: Array, qp: QP, goal: float, steps: int) -> bool:
    precision = float(np.finfo(K.dtype).eps)
    return smo(K, qp.beta, qp.residual, qp.lower, qp.upper, qp.epsilon, qp.balanced, goal, precision, steps)


def solve_block(qp: QP, gram: Gram, goal: float, reach: float, budget: Budget) -> None:
    """Bring the violation down to `goal`: by SMO until that has cost as much as pivoting would, then by that."""
    K, m = block_of(qp, gram), len(qp.rows)
    stretch, taken = min(4 * m, STRETCH // m), 0
    while True:
        if run_smo(K, qp, goal, stretch) or budget.spent():
            return
        taken += stretch
        free = int(np.count_nonzero(qp.free()))
        if taken >= free**3 / (200 * m) + 10 * free:
            break
    method, taken = ActiveSet(K, qp), 0
    while taken < PIVOTS_A_ROW * m + 200 and not budget.spent():
        stretch = 1 + min(PIVOTS_A_ROW * m + 200, STRETCH // (m * len(method.R)))
        if method.run(goal, reach, stretch) != RUNNING:
            return
        taken += min(stretch, len(method.R))
