"""Solving a part of the QP whose block of K is in memory."""

import math

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.decomposition.active_set import RUNNING, ActiveSet
from dualgap.solvers.decomposition.smo import smo
from dualgap.solvers.decomposition.subproblem import Subproblem
from dualgap.solvers.gram import Gram

STRETCH = 10**8  # entries of K that are read between two looks at the budget
PIVOTS_A_ROW = 20


def block_of(part: Subproblem, gram: Gram) -> Array:
    """K + diag(ridge) on the rows of `part`."""
    K, index = gram.block(part.rows), np.arange(len(part.rows))
    K[index, index] += part.qp.ridge
    return K


def run_smo(K: Array, part: Subproblem, goal: float, steps: int) -> bool:
    return smo(K, part.arrays(), goal, float(np.finfo(K.dtype).eps), steps)


def solve_block(K: Array, part: Subproblem, goal: float, largest_term: float, budget: Budget) -> None:
    """Bring the violation down to `goal`: by SMO while that is the cheaper way, and then by pivoting."""
    m = len(K)
    if _smo_suffices(K, part, goal, budget):
        return
    method, left = ActiveSet(K, part, budget), PIVOTS_A_ROW * m + 200
    while left > 0 and not budget.spent():
        stretch = min(left, 1 + STRETCH // (m * len(method.R)))
        if method.run(goal, largest_term, stretch) != RUNNING:
            return
        left -= min(stretch, len(method.R))


def _smo_suffices(K: Array, part: Subproblem, goal: float, budget: Budget) -> bool:
    """Costs are counted in SMO steps. With F free rows, a pivot costs about F of them."""
    m, taken, violation = len(K), 0, math.inf
    stretch = m + 200
    while True:
        was_free = part.free()
        if run_smo(K, part, goal, stretch) or budget.spent():
            return True
        free, before, violation = part.free(), violation, part.optimality().violation
        F, changes = int(np.count_nonzero(free)), int(np.count_nonzero(free != was_free))
        taken += stretch
        factoring = F**3 / (500 * m) + F
        still_needed = stretch * np.log(violation / goal) / max(np.log(np.divide(before, violation)), 1e-9)
        has_settled = changes * F <= stretch
        if (has_settled and still_needed > factoring) or taken > 2 * factoring + 20 * F:
            return False
