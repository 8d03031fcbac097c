"""Exact pivoting: an active-set method on the dual, in rationals or in floats of 640 bits and more."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat
from scipy.linalg.lapack import dpstrf

from dualgap.core.candidate import Candidate
from dualgap.core.elementary import midpoint, precision
from dualgap.core.numbers import Array, fractions
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.qp import DualQP
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.base import exact_features, rational

MAX_FREE = 300  # free multipliers: the size of each linear system
MAX_SECONDS = 60
FEW_ROWS = 30  # up to here the fractions stay short enough to pivot on from the start


@dataclass(frozen=True)
class Unbounded:
    """α ≥ 0 along which the dual grows for ever."""

    alpha: Array


def pivot(
    problem: Problem, start: Array | None, budget: Budget, qp: DualQP | None = None
) -> Candidate | Unbounded | None:
    """The optimum in fractions, from any `start`; None past MAX_FREE, MAX_SECONDS or the budget.

    Long floats find the active set far sooner than rationals, which then need a step or two.
    `qp` stands in for the problem's own dual, on the same kernel.
    """
    budgets, qp = (budget, Budget(MAX_SECONDS)), qp or DualQP.in_fractions(problem)
    beta, free = np.zeros(problem.n_samples) if start is None else start, None
    is_irrational = not problem.kernel.rational
    if is_irrational or not (problem.is_linear or problem.n_samples <= FEW_ROWS):
        with precision(bits := _bits(problem)):
            rough = _Pivoting(problem, qp, beta, bits)
            outcome = rough.run(budgets)
        if is_irrational or outcome is None:
            return outcome
        beta, free = rough.fractions(), rough.free
    return _Pivoting(problem, qp, beta, free=free).run(budgets)


def _bits(problem: Problem) -> int:
    """A flat kernel, or a large one with a large C, keeps its information in the late digits."""
    extra = max(0.0, math.log2(problem.costs.max()) + math.log2(max(problem.diagonal().max(), 1)))
    if problem.kernel.stationary:
        spread = np.ptp(problem.kernel.less_constant(problem.X[:200]))
        extra -= 4 * math.log2(np.clip(spread, 1e-150, 1))
    return 640 + 2 * int(extra)


class _Pivoting:
    """The free set's KKT matrix stays nonsingular, so another multiplier may rest inside its box.

    With `bits` it runs on the midpoints of balls at that precision, which the caller must hold.
    """

    def __init__(
        self, problem: Problem, qp: DualQP, start: Array, bits: int = 0, free: list[int] | None = None
    ) -> None:
        self.problem, self.qp, self.N, self.bits = problem, qp, problem.n_samples, bits
        self.groups = qp.groups.tolist()
        self.sums = range(max(self.groups) + 1)  # the equalities; each has a multiplier, such as b
        self.matrix = arb_mat if bits else fmpq_mat
        self.noise = self._number(fmpq(1, 2 ** (bits // 2)) if bits else 0)
        self.scale = self._number(float(problem.diagonal().max()) if bits else 0)
        self.X = exact_features(problem) if problem.is_linear else None
        self.columns: dict[int, list[Any]] = {}
        self.epsilon = self._number(qp.epsilon)
        self.residual = [self._number(target) for target in qp.target]  # target less score
        self.applied = [self._number(0)] * self.N  # the β that `residual` is for
        self.ridge = [self._number(ridge) for ridge in qp.ridge]
        self.low, self.high = (
            [None if abs(end) == np.inf else self._number(end) for end in ends]
            for ends in (qp.lower, qp.upper)
        )
        beta = fractions(start)
        if start.dtype != object:  # float64's C is not the exact C
            for end in (qp.lower, qp.upper):
                beta = np.where(np.isclose(start, end.astype(float), rtol=1e-14, atol=0), end, beta)
        beta = qp.feasible(beta)
        self.beta = [self._number(value) for value in beta]
        self.side = np.where((beta > 0) | ((beta == 0) & (qp.upper > 0)), 1, -1).tolist()
        inside = np.flatnonzero(qp.is_free(beta))
        self.free = self._independent(inside) if free is None else free
        for group in set(self.sums) - {self.groups[n] for n in self.free}:  # each sum needs one free row
            self.free.append(next(n for n in [*inside.tolist(), *range(self.N)] if self.groups[n] == group))
        self.stalled = False

    def _number(self, value: Any) -> Any:
        if not isinstance(value, arb | fmpq):
            value = rational(value)
        return arb(value).mid() if self.bits else value

    def _fraction(self, value: Any) -> Fraction:
        return midpoint(value, floor=2 * self.bits) if self.bits else Fraction(int(value.p), int(value.q))

    def fractions(self) -> Array:
        """β, exactly on its bounds where it has reached them."""
        beta = np.array([self._fraction(value) for value in self.beta], dtype=object)
        for ends, exact_ends in ((self.low, self.qp.lower), (self.high, self.qp.upper)):
            reached = [end is not None and value == end for value, end in zip(self.beta, ends, strict=True)]
            beta = np.where(reached, exact_ends, beta)
        return beta

    def _independent(self, rows: Array) -> list[int]:
        """Those of the rows that float64 shows to be independent by a wide margin."""
        if 0 < len(rows) <= 4 * MAX_FREE:
            with np.errstate(all="ignore"):
                block = self.problem.gram(rows, rows) + np.diag([float(self.ridge[n]) for n in rows])
            if np.isfinite(block).all():
                _, order, rank, _ = dpstrf(block, tol=1e-11 * np.abs(block).max())
                return rows[order[:rank] - 1].tolist()
        return rows.tolist() if len(rows) > 4 * MAX_FREE else []

    def _load(self, wanted: list[int]) -> list[list[Any]]:
        """Columns of K + diag(ridge)."""
        if missing := [n for n in wanted if n not in self.columns]:
            if self.X is not None:
                block = (self.X * exact_features(self.problem, missing).transpose()).transpose()
            else:
                block = values_of(self.problem).exact(np.array(missing), np.arange(self.N))
            for n, entries in zip(missing, block.tolist(), strict=True):
                entries[n] += self.ridge[n]
                self.columns[n] = [arb(entry).mid() for entry in entries] if self.bits else entries
        return [self.columns[n] for n in wanted]

    def _update_residual(self) -> None:
        changes = [now - before for now, before in zip(self.beta, self.applied, strict=True)]
        if not (moved := [n for n in range(self.N) if self.beta[n] != self.applied[n]]):
            return
        if self.X is not None:
            products = (self.X * (fmpq_mat(1, self.N, changes) * self.X).transpose()).entries()
            products = [g + r * change for g, r, change in zip(products, self.ridge, changes, strict=True)]
        else:
            products = (self.matrix([[changes[n] for n in moved]]) * self.matrix(self._load(moved))).entries()
        self.residual = [self._number(old - fall) for old, fall in zip(self.residual, products, strict=True)]
        self.applied = list(self.beta)

    def _solve(self, right: list[Any], totals: list[int]) -> tuple[list[Any], list[Any]]:
        """d and each group's shift, with K d + shift = right on the free rows, and Σd = each group's total.

        A last shift of 0 serves the rows of no group.
        """
        members = [[int(self.groups[n] == group) for n in self.free] for group in self.sums]
        rows = [
            [column[n] for n in self.free] + [member[place] for member in members]
            for place, column in enumerate(self._load(self.free))
        ]
        rows, right = rows + [member + [0] * len(members) for member in members], [*right, *totals]
        if not rows:
            return [], [self._number(0)]
        options = {"algorithm": "approx"} if self.bits else {}
        solved = self.matrix(rows).solve(self.matrix(len(right), 1, right), **options)
        solution = [self._number(value) for value in solved.entries()]
        return solution[: len(self.free)], [*solution[len(self.free) :], self._number(0)]

    def _move(self, rows: list[int], step: list[Any], length: Any) -> tuple[Any, int | None]:
        """Go `length` along the step, or to the first bound: how far, and the row that stopped it."""
        blocking = stop = None
        negligible = self.noise * max(map(abs, step))
        for n, change in sorted(zip(rows, step, strict=True)):
            end = self.high[n] if change > 0 else self.low[n]
            if (change > 0) != (self.side[n] > 0) and self.epsilon != 0:
                end = self._number(0)
            if abs(change) > negligible and end is not None:
                limit = self._number((end - self.beta[n]) / change)
                if length is None or limit < length:
                    length, blocking, stop = limit, n, end
        if length is not None:
            for n, change in zip(rows, step, strict=True):
                self.beta[n] = self._number(self.beta[n] + length * change)
            self.stalled = not length > 0
        if blocking is not None:
            self.beta[blocking] = stop
        return length, blocking

    def run(self, budgets: tuple[Budget, ...]) -> Candidate | Unbounded | None:
        try:
            while len(self.free) <= MAX_FREE and not any(budget.spent() for budget in budgets):
                if (outcome := self._iterate()) is not None:
                    return outcome
        except ZeroDivisionError:  # a supplied matrix is indefinite, or the bits ran out
            pass
        return None

    def _iterate(self) -> Candidate | Unbounded | None:
        """Minimise on the face; if that ends inside it, move one violating multiplier."""
        self._update_residual()
        allowed = self.noise * self.scale * sum(map(abs, self.beta)) if self.bits else 0
        slopes = [self.residual[n] - self.epsilon * self.side[n] for n in self.free]
        groups = [self.groups[n] for n in self.free]
        b = [*(slopes[groups.index(group)] for group in self.sums), self._number(0)]
        if any(abs(slope - b[group]) > allowed for slope, group in zip(slopes, groups, strict=True)):
            step, b = self._solve(slopes, [0] * len(self.sums))
            if (blocking := self._move(self.free, step, self._number(1))[1]) is not None:
                self.free.remove(blocking)
                return None
            self._update_residual()
        if (entering := self._violator(b, allowed)) is None:
            return Candidate(self.fractions(), b=self._fraction(b[0]))
        excess, n, direction = entering
        self.side[n] = direction if self.beta[n] == 0 else (1 if self.beta[n] > 0 else -1)
        [column] = self._load([n])
        totals = [-direction * (group == self.groups[n]) for group in self.sums]
        step, shifts = self._solve([-direction * column[m] for m in self.free], totals)
        pushed = sum(column[m] * change for m, change in zip(self.free, step, strict=True))
        curvature, flat = column[n] + direction * (pushed + shifts[self.groups[n]]), self.noise * self.scale
        if curvature < -flat:
            raise ZeroDivisionError
        rows, step = [*self.free, n], [*step, self._number(direction)]
        length, blocking = self._move(
            rows, step, self._number(excess / curvature) if curvature > flat else None
        )
        if length is None:
            alpha = np.full(self.N, Fraction(0))
            alpha[rows] = [abs(self._fraction(change)) for change in step]
            return Unbounded(alpha)
        self.free = [m for m in rows if m != blocking]
        return None

    def _violator(self, b: list[Any], allowed: Any) -> tuple[Any, int, int] | None:
        """The worst violation; after a step of length 0 the first, which is Bland's rule against cycling."""
        found, free = [], set(self.free)
        for n, (beta, residual) in enumerate(zip(self.beta, self.residual, strict=True)):
            for direction, end in ((1, self.high[n]), (-1, self.low[n])):
                if n not in free and (end is None or beta != end):
                    tube = -self.epsilon if direction * beta < 0 else self.epsilon
                    if (excess := direction * (residual - b[self.groups[n]]) - tube) > allowed:
                        found.append((excess, n, direction))
        if not found:
            return None
        return found[0] if self.stalled else max(found, key=lambda violation: violation[0])
