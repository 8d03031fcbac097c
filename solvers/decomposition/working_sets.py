"""The bulk of the work: SMO on one working set after another, with shrinking."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.decomposition.block import block_of, run_smo
from dualgap.solvers.decomposition.subproblem import Optimality, Subproblem
from dualgap.solvers.gram import Gram, RowSums

WORKING_SET = 512
INNER_FALL = 0.15  # a working set is left when its violation has fallen to this share
INNER_STEPS = 4  # or after so many steps a row
SHRINK_MARGIN = 0.25  # a row is in play unless it rests this many violations away from moving
SHRINK_BELOW = 0.7  # the share of rows still in play at which the others are set aside
SHRUNK_FALL = 0.1  # they are looked at again when the violation has fallen to this share
VIOLATING = 0.05  # a working set is spread over the rows with this share of the worst violation
FEW = 100  # new rows wait for this many, or a few rounds: computing even one takes a pass over the data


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

    def wane(self) -> None:
        """From now on, end after one more round without progress."""
        self.rounds, self.left, self.total = 2, min(self.left, 2), min(self.total, 20)


def absorb(
    outer: Subproblem, chosen: Array, part: Subproblem, sums: RowSums, *, keep_residuals: bool = False
) -> float:
    """Take the β of a solved part into `outer`, bring its residuals up to date, and return the gain.

    With `keep_residuals`, those of the part itself are taken as they are.
    """
    moved = np.flatnonzero(part.beta != outer.beta[chosen])
    rows, beta = chosen[moved], part.beta[moved]
    step, before = beta - outer.beta[rows], outer.residual[rows]
    kink = outer.qp.epsilon * (np.abs(beta) - np.abs(outer.beta[rows]))
    outer.beta[rows] = beta
    if not (keep_residuals and len(chosen) == len(outer.rows)):
        outer.residual -= sums(outer.rows[rows], step)
    outer.residual[rows] -= outer.qp.ridge[rows] * step
    if keep_residuals:
        outer.residual[chosen] = part.residual
    return float(np.sum(step * (before + outer.residual[rows]) / 2 - kink))


def most_violating(
    outer: Subproblem, optimality: Optimality, count: int, taken: Array, among: int = 1
) -> Array:
    """The rows `taken`, and about `count` more. With Σβ = 0, half are to rise and half are to fall.

    They are spread over `among` times as many of the worst. The very worst tend to be alike, so that
    moving a few of them would settle the rest, and waste most of a working set.
    """
    N = len(outer.rows)
    if len(taken) + count >= N:
        return np.arange(N)
    keys = [-optimality.right, optimality.left.copy()] if outer.qp.balanced else [-optimality.violations()]
    each, chosen = count // len(keys), [taken]
    for key in keys:
        key[taken] = np.inf
        worst = np.argpartition(key, most := min(each * among, N - 1))[:most]
        chosen.append(worst[np.argsort(key[worst])[:: most // each]] if among > 1 else worst)
    rows = np.sort(np.concatenate(chosen))
    return rows[np.append(True, rows[1:] != rows[:-1])]


def descend(outer: Subproblem, gram: Gram, goal: float, halts: Callable[[Subproblem], bool]) -> bool:
    """Bring the violation down to `goal`. False if progress dies away first, or `halts` says to stop."""
    sums, N = gram.sums(outer.rows), len(outer.rows)
    patience, gain = Patience(20 + 8 * N // WORKING_SET), 0.0
    chosen, entered = np.arange(0), np.zeros(N, dtype=int)  # the round in which a row joined the working set
    for number in itertools.count(1):
        optimality = outer.optimality()
        violation = optimality.violation
        if not violation > goal or halts(outer) or not patience.lasts(violation, gain):
            break
        among = 1
        if N > 2 * WORKING_SET:
            violations = optimality.violations()
            in_play = violations >= -SHRINK_MARGIN * violation
            if number > 1 and np.count_nonzero(in_play) < SHRINK_BELOW * N and not gram.keeps_rows(N):
                aim = SHRUNK_FALL * violation
                with outer.working_on(np.flatnonzero(in_play)) as part:
                    reached = descend(part, gram, aim if aim > 4 * goal else goal, halts)
                gain = _rejoin(outer, in_play, part, gram)
                if not reached:
                    return False
                continue
            is_clear = violations > VIOLATING * violation
            if not gram.memory:  # a cache pays for each new row, so there the worst are the best buy
                among = max(1, int(np.count_nonzero(is_clear)) // WORKING_SET)
            elif (
                number % 4 and gram.keeps_rows(N) and np.count_nonzero(is_clear[new := gram.not_kept()]) < FEW
            ):
                optimality.right[new], optimality.left[new] = -np.inf, np.inf
        # The free rows that came last stay, or pairs that are split between two rounds would zigzag.
        free = chosen[outer.qp.part(chosen).is_free(outer.beta[chosen])]
        staying = free[np.argsort(-entered[free], kind="stable")[: WORKING_SET // 2]]
        chosen = most_violating(outer, optimality, WORKING_SET - len(staying), staying, among)
        entered[chosen], entered[staying] = number, entered[staying]
        part = outer.part(chosen)
        run_smo(block_of(part, gram), part, max(goal / 2, INNER_FALL * violation), INNER_STEPS * len(chosen))
        gain = absorb(outer, chosen, part, sums)
    return violation <= goal


def _rejoin(outer: Subproblem, in_play: Array, part: Subproblem, gram: Gram) -> float:
    """Absorb a shrunk problem. It has kept its own residuals, so only the other rows need the kernel."""

    def sums(rows: Array, step: Array) -> Array:
        change = np.zeros(len(in_play))
        change[~in_play] = gram.sums(outer.rows[~in_play])(rows, step)
        return change

    return absorb(outer, np.flatnonzero(in_play), part, sums, keep_residuals=True)
