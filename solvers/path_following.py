"""Follows the dual's optimum as C grows, from one change of the active set to the next.

The basis is a set of rows on their kinks on which K is definite, as in `active_set`. The other multipliers
rest, or move with their bound. A row that depends on the basis keeps its score, so it never has to enter:
repeated rows and low rank need no special case. Ties are steps of length 0. Where Σβ = 0 the basis keeps one
row even if none is free, and b is then an end of its range.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.knots import Knots
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.compiled import compiled
from dualgap.solvers.compiled.tiles import add_rows
from dualgap.solvers.conditioning import centred_where_full
from dualgap.solvers.decomposition.active_set import DEPENDENT, enter, leave, newton_step
from dualgap.solvers.gram import Gram
from dualgap.solvers.qp import DualQP

WHOLE_GRAM_ROWS = 2_500  # up to here K is computed at once; past it, only the rows of the basis are kept
NOISE = 2.0**-49  # a speed below this share of the terms that made it is rounding
MAX_TOGGLES, STILL = 12, 1e-12  # a row that enters so often while C grows by so little waits until C moves
STEPS_A_ROW = 50  # from one start. A path takes about 3, so more is a cycle
WIDEST = 1024.0  # the last C of some knots over their first: the verifier rounds them all alike
LONGEST_STEP = 1.0  # of C, so that a plot in log C has knots to go by


class Follower:
    """The state at one C. `problem` has no row of weight 0, and `qp` is its dual at C = 1."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        N = problem.n_samples
        if problem.is_linear and problem.free_b:  # b takes up a shift of the data, which would cost digits
            X = problem.X
            problem = replace(problem, X=centred_where_full(X) if sparse.issparse(X) else X - X.mean(axis=0))
        self.qp, self.budget = DualQP.of(problem.with_parameters(C=1)), budget
        self.gram = Gram(problem, problem.gram() if N <= WHOLE_GRAM_ROWS else None)
        self.every, self.lengths = np.arange(N), np.sqrt(np.abs(self.gram.diagonal))
        self.shift = (
            float(np.median(self.lengths) or self.lengths.max() or 1) ** 2 if self.qp.balanced else 0.0
        )
        self.R, self.rows = np.empty((0, 0)), np.empty((0, N))  # the basis's factor, and its rows of K
        self.basis, self.slots = np.zeros(N, dtype=np.intp), np.arange(N)  # and where each of those is kept

    def start(self, C: float, beta: Array) -> None:
        """From a β that is optimal, or nearly so."""
        qp, N = self.qp.times(C), len(beta)
        self.C, self.beta, self.size = C, qp.snapped(np.clip(beta, qp.lower, qp.upper)), 0
        self.sides, self.toggles = np.zeros(N), np.zeros(N, dtype=np.intp)
        self.still, self.steps, is_free = C * (1 + STILL), STEPS_A_ROW * (N + 100), qp.is_free(self.beta)
        self.rates = np.where(is_free | (self.beta == 0), 0, self.qp.bound(self.beta))  # dβ/dC off the basis
        self.pull = np.zeros(N)  # K·rates
        for n in np.flatnonzero(is_free):
            self.budget.check()
            self._enter(n, np.sign(self.beta[n]), DEPENDENT)
        self._refresh()
        if qp.balanced and not self.size:
            right, left = qp.slopes(self.beta, self.residual)
            n = right.argmax() if right.max() > -np.inf else left.argmin()
            self._enter(n, _side(self.beta[n], right[n] > -np.inf))

    def knots(self, high: float, count: int) -> Knots:
        """The present knot and up to `count` more. There are fewer at `high`, or if it is stuck."""
        N, qp = len(self.beta), self.qp
        C, beta, step, change = [self.C], np.empty((count + 1, N)), np.empty(N), np.empty(N)
        beta[0], high = self.beta, min(high, WIDEST * self.C)
        moves = (self.sides != 0) | ((self.rates == 0) & (self.beta != 0))
        box, point = (
            (qp.lower, qp.upper, qp.epsilon, qp.balanced),
            (self.beta, self.residual, self.rates, self.sides),
        )
        while len(C) <= count and high > self.C and self.steps > 0 and not self.budget.spent():
            basis = self.basis[: self.size]
            factor = self.R, self.rows, basis, self.slots[: self.size]
            speed, noise = _direction(factor, self.rates, self.pull, self.lengths, qp.balanced, step, change)
            if not math.isfinite(sum(noise)):
                break
            length, n, side = _next_event(box, point, basis, self.C, step, change, speed, noise, self.toggles)
            if length > (most := min(high - self.C, LONGEST_STEP * self.C, self._next_bend(change))):
                length, n = most, -1
            self.C = high if length == high - self.C else min(high, self.C + length)
            _move(box, point, basis, self.C, length, step, change)
            if n >= 0:
                (self._leave if self.sides[n] else self._enter)(n, side)
                moves[self.basis[: self.size]] = True
            self.steps -= 1
            if self.still < self.C:
                self.toggles[:], self.still = 0, self.C * (1 + STILL)
            if length > 0:
                beta[len(C)] = self.beta
                C.append(self.C)
        self._refresh()
        rows, column = np.flatnonzero(moves), np.array(C)[:, None]
        moving, rates = beta[: len(C), rows], self.rates * ~moves
        # A lone row of the basis takes up the rounding of all the others in Σβ.
        sizes = np.abs(moving)
        mass = column * np.abs(rates).sum() + sizes.sum(axis=1, keepdims=True)
        size = np.maximum(mass / 8, sizes.max(axis=1, keepdims=True, initial=0))
        moving = qp.part(rows).times(column).snapped(moving, size)
        return Knots(np.array(C), np.sign(rates).astype(np.int8), rows, moving)

    def _enter(self, n: Any, side: float, least_pivot: float = 0.0) -> None:
        size, N = self.size, len(self.beta)
        if size == len(self.R):
            capacity, (R, rows) = min(N, size + size // 2 + 32), (self.R, self.rows)
            self.R, self.rows = np.empty((capacity, capacity)), np.empty((capacity, N))
            self.R[:size, :size], self.rows[:size] = R, rows
        row, matrix = self.rows[self.slots[size]], self.gram.matrix
        row[:] = self.gram.entries(self.every[n : n + 1], self.every)[0] if matrix is None else matrix[n]
        factor = self.R, self.basis, self.sides, self.shift
        enter(np.broadcast_to(row, (N, N)), factor, size, n, np.empty(size), np.empty(size))
        self.toggles[n] += 1
        if self.R[size, size] ** 2 >= least_pivot * (row[n] + self.shift):
            self.pull -= self.rates[n] * row
            self.sides[n], self.rates[n], self.size = side, 0, size + 1

    def _leave(self, n: int, rate: float) -> None:
        """Row n has reached 0, or the bound that moves at this `rate`."""
        size, slots = self.size, self.slots
        place = int((self.basis[:size] == n).argmax())
        slot, is_upward = slots[place], rate > 0 if rate else self.sides[n] < 0
        self.beta[n], self.rates[n], self.sides[n] = rate * self.C, rate, 0
        self.pull += rate * self.rows[slot]
        if not self.rates.any():
            self.pull[:] = 0
        leave(self.R, self.basis, size, place)
        slots[place : size - 1], slots[size - 1], self.size = slots[place + 1 : size], slot, size - 1
        if self.qp.balanced and not self.size:  # b goes to the end of its range where a row can take over
            right, left = self.qp.times(self.C).slopes(self.beta, self.residual)
            n = int(right.argmax() if is_upward else left.argmin())
            self._enter(n, _side(self.beta[n], is_upward))

    def _next_bend(self, change: Array) -> float:
        """While b is a range: how far C can grow before another row sets one of its ends."""
        if self.size != 1 or not self.qp.balanced:
            return np.inf
        qp, nearest = self.qp.times(self.C), np.inf
        right, left = qp.slopes(qp.snapped(self.beta, np.abs(self.beta).sum()), self.residual)
        for height, speed in ((right, -change), (-left, change)):
            is_top = height >= height.max() - 1e-13 * np.abs(self.residual).max()
            gain = speed - speed[is_top].max()
            is_gaining = gain > 1e-13 * np.abs(speed).max()
            nearest = min(
                nearest, ((height.max() - height)[is_gaining] / gain[is_gaining]).min(initial=np.inf)
            )
        return nearest

    def _refresh(self) -> None:
        """Shed the rounding that the steps have gathered, in the residuals and then in β."""
        qp, basis, slots = self.qp.times(self.C), self.basis[: self.size], self.slots[: self.size]
        resting = np.where((self.sides == 0) & (self.rates == 0), self.beta, 0)
        self.pull, rows = self._times(self.rates), self.rows[slots]
        self.residual = qp.target - self.C * self.pull - self._times(resting) - self.beta[basis] @ rows
        if not self.size:
            return
        excess = math.fsum(self.beta.tolist()) if qp.balanced else 0
        step = self.residual[basis] - qp.epsilon * self.sides[basis] + excess * rows[0, basis]
        step -= step.mean() if qp.balanced else 0
        _correct(self.R, qp.balanced, step)
        step[0] -= excess
        moved = self.beta[basis] + step
        inside = np.clip(moved, *qp.piece(basis, self.sides[basis] > 0))
        if np.abs(moved - inside).max() <= NOISE * np.abs(self.beta).max():
            self.residual -= (inside - self.beta[basis]) @ rows
            self.beta[basis] = inside

    def _times(self, v: Array) -> Array:
        used, matrix = np.flatnonzero(v), self.gram.matrix
        if matrix is not None:
            return v @ matrix
        if self.gram.problem.is_linear:
            return self.gram.problem.X @ (v @ self.gram.problem.X)
        return self.gram.sums(self.every)(used, v[used])


def _side(beta: float, is_upward: bool) -> float:
    """The sign of β on the piece that it moves onto."""
    return 1.0 if beta > 0 or (beta == 0 and is_upward) else -1.0


@compiled
def _correct(R: Array, balanced: bool, step: Array) -> None:
    newton_step(R, len(step), balanced, step, np.empty(len(step)))


@compiled
def _direction(
    factor: Any, rates: Array, pull: Array, lengths: Array, balanced: bool, step: Array, change: Array
) -> tuple[float, tuple[float, float]]:
    """Writes dβ/dC of the basis in `step`, and K·dβ/dC in `change`. Returns db/dC, and two sizes of noise."""
    R, rows, basis, slots = factor
    size, excess, terms, fastest = len(basis), 0.0, 0.0, 0.0
    for n in range(len(rates)):
        excess += rates[n] if balanced else 0.0
        terms += abs(rates[n]) * lengths[n]
        fastest += abs(rates[n])
        change[n] = pull[n]
    for a in range(size):  # the first row takes up what the bounds add to Σβ, and the step corrects that
        step[a] = excess * rows[slots[0], basis[a]] - pull[basis[a]]
    speed = 0.0
    if size:
        _correct(R, balanced, step[:size])
        step[0] -= excess
        add_rows(rows, slots, step, change, 0, len(change))
    for a in range(size):
        speed -= change[basis[a]] / size if balanced else 0.0
        terms += abs(step[a]) * lengths[basis[a]]
        fastest += abs(step[a])
    return speed, (NOISE * terms * lengths.max(), NOISE * fastest)


@compiled
def _next_event(
    box: Any,
    point: Any,
    basis: Array,
    C: float,
    step: Array,
    change: Array,
    speed: float,
    noise: Any,
    toggles: Array,
) -> tuple[float, int, float]:
    """How far C can grow, and the row that then enters, with its side, or leaves, with its new rate."""
    lower, upper, epsilon, balanced = box
    beta, residual, rates, sides = point
    nearest, row, side, b = np.inf, -1, 0.0, 0.0
    for a in range(len(basis)):
        n = basis[a]
        b += (residual[n] - epsilon * sides[n]) / len(basis) if balanced else 0.0
        top = upper[n] if sides[n] > 0 or epsilon == 0 else 0.0
        bottom = lower[n] if sides[n] < 0 or epsilon == 0 else 0.0
        for rate, sign in ((top, 1.0), (bottom, -1.0)):
            closing = sign * (step[a] - rate)
            length = max(sign * (rate * C - beta[n]), 0.0) / closing
            if closing > noise[1] and length < nearest:
                nearest, row, side = length, n, rate
    for n in range(len(beta)):
        drift = -change[n] - speed  # of residual − b, which pulls β up where it passes the slope of ε|β|
        if sides[n] != 0 or abs(drift) <= noise[0] or toggles[n] >= MAX_TOGGLES:
            continue
        end = upper[n] if drift > 0 else lower[n]
        if rates[n] == end and (end != 0 or beta[n] == 0):
            continue
        piece = 1.0 if beta[n] > 0 or (beta[n] == 0 and drift > 0) else -1.0
        length = max((b + epsilon * piece - residual[n]) / drift, 0.0)
        if length < nearest:
            nearest, row, side = length, n, piece
    return nearest, row, side


@compiled
def _move(box: Any, point: Any, basis: Array, C: float, length: float, step: Array, change: Array) -> None:
    lower, upper, _, _ = box
    beta, residual, rates, _ = point
    for n in range(len(beta)):
        residual[n] -= length * change[n]
        beta[n] = C * rates[n] if rates[n] != 0 else beta[n]
    for a in range(len(basis)):
        n = basis[a]
        beta[n] = min(max(beta[n] + length * step[a], C * lower[n]), C * upper[n])
