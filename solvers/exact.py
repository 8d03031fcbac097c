"""Exact pivoting: an active-set method on the dual in rationals, or for the Gaussian at 320 bits or more."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat
from scipy.linalg.lapack import dpstrf

from dualgap.core.candidate import Candidate
from dualgap.core.elementary import BITS, midpoint, precision
from dualgap.core.kernels import Gaussian
from dualgap.core.numbers import Array, fractions
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.verifier.arithmetic import RATIONAL, terms_of
from dualgap.verifier.bounds import feasible
from dualgap.verifier.exact_scores import as_fractions, exact_features, exact_gram, rational

MAX_FREE = 300  # free multipliers: the size of each exact linear system
MAX_SECONDS = 60


@dataclass(frozen=True)
class Unbounded:
    """α ≥ 0 along which the dual grows for ever."""

    alpha: Array


def pivot(problem: Problem, start: Array | None, budget: Budget) -> Candidate | Unbounded | None:
    """The optimum in fractions, from any `start`; None past MAX_FREE, MAX_SECONDS or the budget."""
    own_budget = Budget(MAX_SECONDS)
    method = _Pivoting(problem, np.zeros(problem.n_samples) if start is None else start)
    try:
        while len(method.free) <= MAX_FREE and not (budget.spent() or own_budget.spent()):
            if (outcome := method.iterate()) is not None:
                return outcome
    except ZeroDivisionError:  # a supplied matrix is indefinite, or the bits ran out
        pass
    return None


class _Pivoting:
    """The free set's KKT matrix stays nonsingular, so another multiplier may rest inside its box."""

    def __init__(self, problem: Problem, start: Array) -> None:
        terms = terms_of(problem, RATIONAL)
        self.problem, self.balanced, self.N = problem, problem.free_b, problem.n_samples
        self.rounded = isinstance(problem.kernel, Gaussian)
        self.bits = BITS
        if self.rounded:  # a flat kernel keeps its information in the late digits
            spread = float(np.abs(problem.kernel.exponent(problem.X[:200], problem.X[:200])).max())
            self.bits += 64 + int(min(2000, -4 * np.log2(np.clip(spread, 1e-300, 1))))
        self.noise = fmpq(1, 2 ** (self.bits - 96)) if self.rounded else fmpq(0)
        self.X = exact_features(problem) if problem.is_linear else None
        self.columns: dict[int, Any] = {}
        self.epsilon = rational(terms.loss.epsilon)
        self.targets = [rational(y - (problem.model.intercept or 0)) for y in terms.y]
        self.ridge = [rational(1 / (2 * C)) if terms.loss.squared else 0 for C in terms.C]
        self.low, self.high = (
            [None if abs(end) == np.inf else rational(end) for end in ends]
            for ends in (terms.low, terms.high)
        )
        beta = fractions(start)
        for end in (terms.low, terms.high):  # float64's C is not the exact C
            at_bound = np.isclose(start.astype(float), end.astype(float), rtol=1e-14, atol=0)
            beta = np.where(at_bound, end, beta)
        beta = feasible(terms, beta, self.balanced)
        self.beta = [rational(value) for value in beta]
        self.side = [
            1 if value > 0 or (value == 0 and top > 0) else -1
            for value, top in zip(beta, terms.high, strict=True)
        ]
        self.free = self._independent(np.flatnonzero((beta != 0) & (beta > terms.low) & (beta < terms.high)))
        self.stalled = False

    def _independent(self, rows: Array) -> list[int]:
        """Those of the rows that float64 shows to be independent by a wide margin."""
        if 0 < len(rows) <= 4 * MAX_FREE:
            with np.errstate(all="ignore"):
                block = self.problem.gram(rows, rows) + np.diag([float(self.ridge[n]) for n in rows])
            if np.isfinite(block).all():
                _, order, rank, _ = dpstrf(block, tol=1e-11 * np.abs(block).max())
                rows = rows[order[: max(rank, self.balanced)] - 1]
                return rows.tolist()
        return rows.tolist() if len(rows) > 4 * MAX_FREE else [0] * self.balanced

    def _column(self, n: int) -> list[Any]:
        """Column n of K, plus 1/(2C) on the diagonal for a squared loss."""
        self._load([n])
        return self.columns[n]

    def _load(self, wanted: list[int]) -> None:
        missing = [n for n in wanted if n not in self.columns]
        if not missing:
            return
        if self.X is not None:
            block = (self.X * exact_features(self.problem, missing).transpose()).transpose()
        else:
            with precision(self.bits):
                block = exact_gram(self.problem, np.array(missing), np.arange(self.N))
        for n, entries in zip(missing, block.tolist(), strict=True):
            self.columns[n] = [self._dyadic(entry) for entry in entries] if self.rounded else entries
            self.columns[n][n] += self.ridge[n]

    def _dyadic(self, ball: Any) -> Any:
        return rational(midpoint(ball, floor=2 * self.bits))

    def _pull(self) -> list[Any]:
        """Target minus score, without b."""
        if self.X is not None:
            products = (self.X * (fmpq_mat(1, self.N, self.beta) * self.X).transpose()).entries()
            scores = [g + r * beta for g, r, beta in zip(products, self.ridge, self.beta, strict=True)]
        else:
            support = [n for n, beta in enumerate(self.beta) if beta != 0]
            self._load(support)
            K = fmpq_mat(len(support), self.N, [entry for n in support for entry in self.columns[n]])
            scores = (fmpq_mat(1, len(support), [self.beta[n] for n in support]) * K).entries()
        return [target - score for target, score in zip(self.targets, scores, strict=True)]

    def _solve(self, right: list[Any], total: Any) -> tuple[list[Any], Any]:
        """d and ν with K d + ν = right on the free rows and, where b is free, Σd = total."""
        self._load(self.free)
        rows = [[self.columns[m][n] for n in self.free] + [1] * self.balanced for m in self.free]
        if self.balanced:
            rows, right = [*rows, [1] * len(self.free) + [0]], [*right, total]
        if not rows:
            return [], fmpq(0)
        matrix, vector = fmpq_mat(rows), fmpq_mat(len(right), 1, right)
        if self.rounded:
            with precision(2 * self.bits):
                balls = arb_mat(matrix).solve(arb_mat(vector), algorithm="approx").entries()
            solution = [self._dyadic(ball) for ball in balls]
        else:
            solution = matrix.solve(vector).entries()
        return (solution[:-1], solution[-1]) if self.balanced else (solution, fmpq(0))

    def _move(self, rows: list[int], step: list[Any], length: Any) -> tuple[Any, int | None]:
        """Go `length` along the step, or to the first bound: how far, and the row that stopped it."""
        blocking = stop = None
        for n, change in sorted(zip(rows, step, strict=True)):
            end = self.high[n] if change > 0 else self.low[n]
            if (change > 0) != (self.side[n] > 0) and self.epsilon != 0:
                end = rational(0)
            if abs(change) > self.noise**2 and end is not None:
                room = (end - self.beta[n]) / change
                if length is None or room < length:
                    length, blocking, stop = room, n, end
        if length is not None:
            for n, change in zip(rows, step, strict=True):
                self.beta[n] += length * change
                if self.rounded and length != 1:  # keep the fractions short
                    with precision(2 * self.bits):
                        self.beta[n] = self._dyadic(arb(self.beta[n]))
            self.stalled = length == 0
        if blocking is not None:
            self.beta[blocking] = stop
        return length, blocking

    def iterate(self) -> Candidate | Unbounded | None:
        """Minimise on the face; if that ends inside it, move one violating multiplier."""
        pull = self._pull()
        step, b = self._solve([pull[n] - self.epsilon * self.side[n] for n in self.free], 0)
        if any(change != 0 for change in step) and len(self.free) > self.balanced:
            _, blocking = self._move(self.free, step, 1)
            if blocking is not None:
                self.free.remove(blocking)
                return None
            pull = self._pull()
        entering = self._violator([value - b for value in pull])
        if entering is None:
            return Candidate(as_fractions(self.beta), b=Fraction(int(b.p), int(b.q)))
        excess, n, direction = entering
        self.side[n] = direction if self.beta[n] == 0 else (1 if self.beta[n] > 0 else -1)
        column = self._column(n)
        step, shift = self._solve([-direction * column[m] for m in self.free], -direction)
        pushed = sum(column[m] * change for m, change in zip(self.free, step, strict=True))
        curvature = column[n] + direction * (pushed + shift)
        if curvature < -self.noise:
            raise ZeroDivisionError
        rows, step = [*self.free, n], [*step, rational(direction)]
        length, blocking = self._move(rows, step, excess / curvature if curvature > self.noise else None)
        if length is None:
            alpha = np.full(self.N, Fraction(0))
            alpha[rows] = np.abs(as_fractions(step))
            return Unbounded(alpha)
        self.free = [m for m in rows if m != blocking]
        return None

    def _violator(self, pull: list[Any]) -> tuple[Any, int, int] | None:
        """The worst violation; after a step of length 0 the first, which is Bland's rule against cycling."""
        found, free = [], set(self.free)
        allowed = self.noise * (1 + sum(abs(value) for value in self.beta)) if self.rounded else 0
        for n, (beta, value) in enumerate(zip(self.beta, pull, strict=True)):
            for direction, end in ((1, self.high[n]), (-1, self.low[n])):
                if n not in free and beta != end:
                    excess = direction * value - (-self.epsilon if direction * beta < 0 else self.epsilon)
                    if excess > allowed:
                        found.append((excess, n, direction))
        if not found:
            return None
        return found[0] if self.stalled else max(found)
