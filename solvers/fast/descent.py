"""The bulk of the work: SMO on one working set after another, with shrinking."""

import math
from collections.abc import Callable

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.fast.block import block_of, run_smo
from dualgap.solvers.fast.gram import Gram, RowSums
from dualgap.solvers.fast.qp import QP, Standing

WORKING_SET = 512
INNER_FALL = 0.1  # a working set is left when its violation has fallen to this share
INNER_STEPS = 4  # or after so many steps a row
SHRINK_BELOW = 0.7  # the share of rows still in play at which the others are set aside
SHRUNK_FALL = 0.02  # they are looked at again when the violation has fallen to this share


class Patience:
    """Ends a loop whose violation has stopped halving and whose objective has stopped rising."""

    def __init__(self, rounds: int) -> None:
        self.rounds = self.left = rounds
        self.total = 200 * rounds
        self.violation, self.gained, self.mark = math.inf, 0.0, 0.0

    def lasts(self, violation: float, gain: float) -> bool:
        self.gained += gain
        self.left, self.total = self.left - 1, self.total - 1
        if violation < self.violation / 2 or self.gained > 1.05 * self.mark:
            self.violation, self.mark, self.left = min(violation, self.violation), self.gained, self.rounds
        return min(self.left, self.total) > 0


def absorb(qp: QP, chosen: Array, part: QP, sums: RowSums) -> float:
    """Take the β of a solved part into `qp`, bring its residuals up to date, and return the gain."""
    moved = np.flatnonzero(part.beta != qp.beta[chosen])
    rows, beta = chosen[moved], part.beta[moved]
    step, before = beta - qp.beta[rows], qp.residual[rows]
    kink = qp.epsilon * (np.abs(beta) - np.abs(qp.beta[rows]))
    qp.beta[rows] = beta
    qp.residual -= sums(qp.rows[rows], step)
    qp.residual[rows] -= qp.ridge[rows] * step
    return float(np.sum(step * (before + qp.residual[rows]) / 2 - kink))


def most_violating(qp: QP, standing: Standing, count: int, taken: Array) -> Array:
    """The rows `taken`, and about `count` more. With Σβ = 0, half are to rise and half are to fall."""
    keys = [-standing.right, standing.left.copy()] if qp.balanced else [-standing.pressure()]
    each = count // len(keys)
    if len(taken) + count >= len(qp.rows):
        return np.arange(len(qp.rows))
    for key in keys:
        key[taken] = np.inf
        taken = np.union1d(taken, np.argpartition(key, each)[:each])
    return taken


def descend(qp: QP, gram: Gram, goal: float, halt: Callable[[QP], bool]) -> bool:
    """Bring the violation down to `goal`. False if progress dies away first, or `halt` says to stop."""
    sums, N = gram.sums(qp.rows), len(qp.rows)
    patience, gain = Patience(20 + 8 * N // WORKING_SET), 0.0
    age = np.full(N, -1)  # rounds spent in the working set
    chosen = np.arange(0)
    rounds = 0
    while (standing := qp.standing()).violation > goal:
        if halt(qp) or not patience.lasts(standing.violation, gain):
            return False
        rounds += 1
        if rounds % 4 == 0 and N > 2 * WORKING_SET and not (N == len(gram.diagonal) and gram.has_room()):
            in_play = np.flatnonzero(standing.pressure() >= -MARGIN * standing.violation)
            if len(in_play) < SHRINK_BELOW * N:
                part = qp.part(in_play)
                reached = descend(part, gram, max(goal, SHRUNK_FALL * standing.violation), halt)
                gain = _absorb_shrunk(qp, in_play, part, gram)
                if not reached:
                    return False
                continue
        # Free rows that came lately stay: a pair that is split between rounds zigzags.
        free = chosen[qp.free()[chosen]]
        stay = free[np.argsort(age[free], kind="stable")[: int(KEEP * WORKING_SET)]]
        ages = age[stay]
        chosen = most_violating(qp, standing, WORKING_SET - len(stay), stay)
        age[chosen], age[stay] = 0, ages + 1
        part = qp.part(chosen)
        inner_goal = max(goal / 2, INNER_FALL * standing.violation)
        run_smo(block_of(part, gram), part, inner_goal, INNER_STEPS * len(chosen))
        gain = absorb(qp, chosen, part, sums)
    return True


MARGIN = 0.5
KEEP = 0.5


def _absorb_shrunk(qp: QP, in_play: Array, part: QP, gram: Gram) -> float:
    """As `absorb`, where the part's own residuals are good and only the other rows need the kernel."""
    aside = np.ones(len(qp.rows), dtype=bool)
    aside[in_play] = False

    def sums(rows: Array, step: Array) -> Array:
        change = np.empty(len(aside))
        change[aside] = gram.sums(qp.rows[aside])(rows, step)
        change[in_play] = qp.residual[in_play] - part.residual - part.ridge * (part.beta - before)
        return change

    before = qp.beta[in_play]
    return absorb(qp, in_play, part, sums)
