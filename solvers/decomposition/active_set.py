"""A primal active-set method on a block that is in memory: the finish where SMO would crawl.

The basis is a set of free variables on which K is positive definite, with its Cholesky factor R. A
step is Newton's on the basis, cut short at the first bound; one variable then leaves or enters. Other
variables stay where they are, at a bound or not, so duplicates and low rank need no special case: one
that depends on the basis enters with a tiny pivot, and the long flat step that follows expels another.
Where Σβ = 0, a constant is added to K. That changes no step, and makes K definite if the step is unique.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import lapack

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.cholesky import factorise
from dualgap.solvers.compiled import compiled, inlined
from dualgap.solvers.compiled.tiles import add_rows
from dualgap.solvers.decomposition.smo import offsets
from dualgap.solvers.decomposition.subproblem import Subproblem

RUNNING, SOLVED, STUCK, FULL = range(4)
DEPENDENT = 1e-11  # a squared pivot below this share of the diagonal keeps a row out of the first basis
JITTER = 1e-15  # the least squared pivot, as a share of the diagonal
SPARE = 128  # rows that may enter before the factor is made anew


class ActiveSet:
    """The method's state between stretches of steps."""

    R: Array
    basis: Array
    size: int
    sides: Array  # the sign of β along the piece that a basic variable is on; 0 for the others

    def __init__(self, K: Array, part: Subproblem, budget: Budget | None = None) -> None:
        self.K, self.part, self.budget = K, part, budget or Budget()
        diagonal = np.sort(K.diagonal())
        self.shift = float(diagonal[len(K) // 2] or diagonal[-1] or 1.0) if part.qp.balanced else 0.0
        self._factor()

    def run(self, goal: float, largest_term: float, steps: int) -> int:
        """Take up to `steps` steps, but stop if one adds more than `largest_term` to a score's terms."""
        point, factor = self.part.arrays(), (self.R, self.basis, self.sides, self.shift)
        self.size, status = take_steps(self.K, point, factor, self.size, goal, largest_term, steps)
        if status == FULL:
            self._factor()
        return RUNNING if status == FULL else status

    def _factor(self) -> None:
        free = np.flatnonzero(self.part.free() & (np.diag(self.K) + self.shift > 0))
        self.size, capacity = len(free), min(len(self.K), len(free) + SPARE)
        self.R, self.basis = np.empty((capacity, capacity)), np.zeros(capacity, dtype=np.intp)
        # The factor is made in the start of R's memory, so that a large one is not held twice.
        packed = self.R.reshape(-1)[: len(free) ** 2].reshape(len(free), len(free))
        sizes = np.sqrt(self.K[free, free] + self.shift)
        _gather(self.K, free, self.shift, sizes, packed)
        if len(free) and not (factorise(packed, self.budget) and packed.diagonal().min() ** 2 > DEPENDENT):
            _gather(self.K, free, self.shift, sizes, packed)
            _, order, self.size, _ = lapack.dpstrf(packed.T, tol=DEPENDENT, lower=True, overwrite_a=True)
            free, sizes = free[order[: self.size] - 1], sizes[order[: self.size] - 1]
        _unpack(packed, sizes, self.R)
        self.basis[: self.size] = free
        self.sides = np.zeros(len(self.K))
        self.sides[free] = np.sign(self.part.beta[free])


@compiled
def _gather(K: Array, rows: Array, shift: float, sizes: Array, out: Array) -> None:
    """The upper triangle of the shifted block, scaled to a unit diagonal."""
    inverses = 1 / sizes
    for a in range(len(rows)):
        source, inverse = K[rows[a]], inverses[a]
        for b in range(np.uintp(a), np.uintp(len(rows))):
            out[a, b] = (source[np.uintp(rows[b])] + shift) * (inverse * inverses[b])


@compiled
def _unpack(packed: Array, sizes: Array, R: Array) -> None:
    """Undo the scaling, and move each row to its place. They overlap, so the last row goes first."""
    row = np.empty(len(sizes))
    for a in range(len(sizes) - 1, -1, -1):
        for b in range(np.uintp(a), np.uintp(len(sizes))):
            row[b] = packed[a, b] * sizes[b]
        for b in range(np.uintp(a), np.uintp(len(sizes))):
            R[a, b] = row[b]


@compiled
def _forward(R: Array, size: int, u: Array, v: Array) -> None:
    """Multiply u and v by R⁻ᵀ. Reading R is the cost, so the second vector is free."""
    for a in range(size):
        p, q = u[a] / R[a, a], v[a] / R[a, a]
        u[a], v[a] = p, q
        for b in range(np.uintp(a + 1), np.uintp(size)):
            u[b] -= p * R[a, b]
            v[b] -= q * R[a, b]


@inlined
def newton_step(R: Array, size: int, balanced: bool, step: Array, ones: Array) -> None:
    """Turn the slopes in `step` into Newton's step, with Σstep = 0 if `balanced`."""
    for a in range(size):
        ones[a] = 1.0
    _forward(R, size, step, ones)
    along = length = total = 0.0
    for a in range(size):
        along += step[a] * ones[a]
        length += ones[a] * ones[a]
    for a in range(size - 1, -1, -1):
        value = step[a] - (along / length * ones[a] if balanced else 0.0)
        for b in range(np.uintp(a + 1), np.uintp(size)):
            value -= R[a, b] * step[b]
        step[a] = value / R[a, a]
    if balanced:  # the largest entry takes up the rounding
        largest = 0
        for a in range(size):
            total += step[a]
            largest = a if abs(step[a]) > abs(step[largest]) else largest
        step[largest] -= total


@inlined
def enter(K: Array, factor: Any, size: int, n: int, column: Array, scratch: Array) -> None:
    R, basis, _, shift = factor
    for a in range(size):
        column[a], scratch[a] = K[n, basis[a]] + shift, 0.0
    _forward(R, size, column, scratch)
    pivot = K[n, n] + shift
    for a in range(size):
        R[a, size] = column[a]
        pivot -= column[a] * column[a]
    R[size, size] = math.sqrt(max(pivot, JITTER * (K[n, n] + shift), 1e-100))
    basis[size] = n


@compiled
def leave(R: Array, basis: Array, size: int, place: int) -> None:
    """Drop one column of R, and make it triangular again by Givens rotations."""
    one = np.uintp(1)
    for a in range(size):
        for b in range(np.uintp(max(place, a - 1)), np.uintp(size - 1)):
            R[a, b] = R[a, b + one]
    for a in range(place, size - 1):
        basis[a] = basis[a + 1]
        length = math.hypot(R[a, a], R[a + 1, a])
        cosine, sine = R[a, a] / length, R[a + 1, a] / length
        this, below = R[a], R[a + 1]
        for b in range(np.uintp(a), np.uintp(size - 1)):
            this[b], below[b] = cosine * this[b] + sine * below[b], cosine * below[b] - sine * this[b]


@compiled
def _most_violating(point: Any, sides: Array, b: float) -> tuple[int, float, float]:
    """The worst violator outside the basis, its violation, and the side that it moves on."""
    beta, residual, lower, upper, epsilon, _ = point
    best, violation, side = 0, -np.inf, 0.0
    for n in range(len(beta)):
        if sides[n] == 0:
            right, left = offsets(beta[n], lower[n], upper[n], epsilon)
            if residual[n] + right - b > violation:
                best, violation, side = n, residual[n] + right - b, 1.0 if beta[n] >= 0 else -1.0
            if b - residual[n] - left > violation:
                best, violation, side = n, b - residual[n] - left, 1.0 if beta[n] > 0 else -1.0
    return best, violation, side


@compiled
def take_steps(
    K: Array, point: Any, factor: Any, size: int, goal: float, largest_term: float, steps: int
) -> Any:
    beta, residual, lower, upper, epsilon, balanced = point
    R, basis, sides, _ = factor
    m = len(beta)
    step, scratch, change = np.empty(len(R)), np.empty(len(R)), np.empty(m)
    b, blocked, idle = 0.0, False, 0
    for _ in range(steps):
        lowest, highest = np.inf, -np.inf
        for a in range(size):
            slope = residual[basis[a]] - epsilon * sides[basis[a]]
            lowest, highest = min(lowest, slope), max(highest, slope)
        if balanced and size:
            b = (lowest + highest) / 2
        unsettled = max(highest - b, b - lowest, 0.0)
        n, violation, side = _most_violating(point, sides, b)
        if not max(unsettled, violation) > max(goal / 2, 1e-15 * (abs(b) + epsilon)):
            return size, SOLVED
        if violation > unsettled and (not blocked or unsettled <= goal / 2):
            if size == len(R):
                return size, FULL
            enter(K, factor, size, n, step, scratch)
            sides[n], size = side, size + 1
            if balanced and size == 1:  # one variable cannot move alone, but it sets b
                continue
        for a in range(size):
            step[a] = residual[basis[a]] - epsilon * sides[basis[a]] - b
        newton_step(R, size, balanced, step, scratch)

        change[:] = 0.0
        add_rows(K, basis[:size], step, change, 0, m)
        slope = curvature = flat = term_size = 0.0
        longest, place, stop = np.inf, -1, 0.0
        for a in range(size):
            n = basis[a]
            slope += step[a] * (residual[n] - epsilon * sides[n] - b)
            curvature += step[a] * change[n]
            flat += 2e-16 * K[n, n] * step[a] * step[a]
            term_size += K[n, n] * abs(step[a])
            end = 0.0 if step[a] * sides[n] < 0 else upper[n] if step[a] > 0 else lower[n]
            if step[a] != 0 and (end - beta[n]) / step[a] < longest:
                longest, place, stop = (end - beta[n]) / step[a], a, end
        length = min(longest, slope / max(curvature, flat))
        idle = 0 if length > 0 else idle + 1
        if not (slope > 0 and length < np.inf) or idle > 20:
            return size, STUCK

        for k in range(m):
            residual[k] -= length * change[k]
        for a in range(size):
            n = basis[a]
            moved = min(max(beta[n] + length * step[a], lower[n]), upper[n])
            beta[n] = moved if moved * sides[n] > 0 else 0.0
        blocked = length == longest
        if blocked:
            beta[basis[place]], sides[basis[place]] = stop, 0.0
            leave(R, basis, size, place)
            size -= 1
        elif length * term_size > largest_term:
            return size, STUCK
    return size, RUNNING
