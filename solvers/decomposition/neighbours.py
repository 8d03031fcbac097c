"""Solving a QP from the optimum of a similar one: the same rows with other weights, or another C.

Few rows change their role between such problems, and they are the ones near the margin. So each round takes
only those, runs a little SMO, and pivots to their optimum. The kernel's values are shared by all the solves.
"""

from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.compiled import compiled
from dualgap.solvers.compiled.tiled_kernel import normal_form
from dualgap.solvers.decomposition.active_set import RUNNING, ActiveSet
from dualgap.solvers.decomposition.block import block_of, run_smo
from dualgap.solvers.decomposition.solver import REACH, WHOLE_ROWS, candidates
from dualgap.solvers.gram import ComputedGram, Gram, StoredGram
from dualgap.solvers.qp import QP, dual_qp
from dualgap.solvers.threads import Team

STORED_ROWS, STORED_FEATURES = 6_000, 24  # with fewer features, computing a value is as quick as fetching it
MOST_FREE, ROUNDS = 1_500, 12  # past these the general solver takes over
NEAR_ROWS = 300  # in a round, beside the free ones
FEW = 40  # rows that want to move, up to which pivoting alone takes them in
FREE_A_SWEEP = 250  # pivots grow costly with the free rows, so SMO gets one more sweep for so many


@dataclass(frozen=True, eq=False)
class Point:
    """An optimum, with Kβ on every row, also those of weight 0."""

    beta: Array
    products: Array
    b: float

    def scaled(self, factor: float) -> "Point":
        """A start for a C that is `factor` times as large: multipliers at their bound stay there."""
        return Point(factor * self.beta, factor * self.products, self.b)


class _Gathering(StoredGram):
    def block(self, rows: Array) -> Array:
        return _gathered(self.matrix, rows)


@compiled
def _gathered(K: Array, rows: Array) -> Array:
    block = np.empty((len(rows), len(rows)))
    for a in range(len(rows)):
        source = K[rows[a]]
        for b in range(len(rows)):
            block[a, b] = source[np.uintp(rows[b])]
    return block


class Neighbours:
    """Solves problems that differ from `problem` in C and in weights that are 0 where its own are."""

    def __init__(self, problem: Problem, tol: float, team: Team) -> None:
        self.kept, self.tol = np.flatnonzero(problem.weights), tol
        self.size, self.problem = problem.n_samples, problem.weighted_rows()
        problem, N = self.problem, len(self.kept)
        self.gram: Gram
        if N <= WHOLE_ROWS or isinstance(problem.kernel, Precomputed):
            self.gram = _Gathering(problem.gram(), team)
        else:
            self.gram = ComputedGram(normal_form(problem), np.float64, team)
            if problem.n_features > STORED_FEATURES and N <= STORED_ROWS:
                self.gram = _Gathering(self.gram.block(np.arange(N))[:, :N], team)
        self.sums, self.unit = self.gram.sums(np.arange(N)), dual_qp(problem.with_parameters(C=1))
        self.scale = float(np.abs(self.unit.target).mean()) or 1.0
        self.whole = block_of(self.unit, self.gram) if N <= WHOLE_ROWS and not problem.loss.squared else None

    def beta(self, point: Point) -> Array:
        """β on all the rows of the problem as it was given."""
        beta = np.zeros(self.size)
        beta[self.kept] = point.beta
        return beta

    def point(self, beta: Array, scores: Array) -> Point:
        """An optimum that was found elsewhere, given with its scores on all rows."""
        beta, used = beta[self.kept], np.flatnonzero(beta[self.kept])
        products = self.sums(used, beta[used])
        return Point(
            beta, products, float(np.mean(self.unit.target - self.problem.y + scores[self.kept] - products))
        )

    @np.errstate(all="ignore")  # what overflows is not proved
    def solve(self, C: float, counts: Array, near: Point | None, start: Point | None = None) -> Point:
        """The optimum where each row's cost is `counts` times C times its weight.

        The scores of `near` say which rows are close to the margin. It is also the default `start`.
        """
        unit, factors = self.unit, C * counts[self.kept]
        lower, upper, ridge = (
            np.where(factors > 0, part, 0)
            for part in (unit.lower * factors, unit.upper * factors, unit.ridge / factors)
        )
        qp = replace(unit, lower=lower, upper=upper, ridge=ridge)
        start = start or near
        if near is None or start is None:
            self._solve_anew(qp, factors, None)
        else:
            qp.beta = start.beta
            qp.make_feasible()
            moved = np.flatnonzero(qp.beta != start.beta)
            products = start.products + self.sums(moved, (qp.beta - start.beta)[moved])
            qp.residual = qp.target - ridge * qp.beta - products
            if not self._finish(qp, near):
                self._solve_anew(qp, factors, Candidate(beta=qp.beta[factors > 0]))
        return Point(qp.snapped(), qp.target - ridge * qp.beta - qp.residual, qp.standing().b)

    def _solve_anew(self, qp: QP, factors: Array, start: Candidate | None) -> None:
        own = replace(self.problem.with_parameters(C=1), weights=self.problem.weights * factors)
        qp.beta = np.zeros(len(factors))
        qp.beta[factors > 0] = next(candidates(own.weighted_rows(), self.tol, Budget(), start))[1].beta
        used = np.flatnonzero(qp.beta)
        qp.residual = qp.target - qp.ridge * qp.beta - self.sums(used, qp.beta[used])

    def _finish(self, qp: QP, near: Point) -> bool:
        noise = self.gram.precision * self.gram.diagonal.max() * np.sqrt(qp.beta @ qp.beta)
        goal = max(self.tol * self.scale / 50, float(noise))
        if self.whole is not None:
            return self._pivot(ActiveSet(self.whole, qp), goal)
        pressure = -np.abs(np.abs(qp.target - near.products - near.b) - qp.epsilon)
        method, chosen, b, wanting = None, np.arange(0), near.b, np.inf
        for _ in range(ROUNDS):
            is_free, standing = qp.free(), qp.standing()
            if (free := int(np.count_nonzero(is_free))) > MOST_FREE or not np.isfinite(standing.violation):
                return False
            if standing.violation <= 2 * goal:
                return True
            if method is not None:
                pressure = np.maximum(standing.right - b, b - standing.left)
                wanting = int(np.count_nonzero(pressure > goal))
            pressure[[standing.right.argmax(), standing.left.argmin()]] = np.inf
            pressure[qp.lower == qp.upper] = -np.inf
            if method is None or wanting > FEW:
                pressure[is_free] = np.inf
                chosen = _highest(pressure, free + free // 4 + int(min(2 * wanting, NEAR_ROWS)))
                part = qp.part(chosen)
                K = block_of(part, self.gram)
                run_smo(K, part, goal, int(len(K) * (0.5 + free / FREE_A_SWEEP)))
                method = ActiveSet(K, part)
            else:  # a few more rows join, and the Cholesky factor is kept
                pressure[chosen] = -np.inf
                chosen = np.append(chosen, _highest(pressure, min(2 * FEW, len(pressure) - len(chosen))))
                method.qp = part = qp.part(chosen)
                method.K = block_of(part, self.gram)
                method.sides = np.pad(method.sides, (0, len(chosen) - len(method.sides)))
            if not self._pivot(method, goal):
                return False
            moved = np.flatnonzero(part.beta != qp.beta[chosen])
            qp.residual -= self.sums(chosen[moved], (part.beta - qp.beta[chosen])[moved])
            qp.beta[chosen], qp.residual[chosen], b = part.beta, part.residual, part.standing().b
        return False

    def _pivot(self, method: ActiveSet, goal: float) -> bool:
        steps = 4 * len(method.K) + 100
        return any(method.run(goal, REACH * self.scale, steps) != RUNNING for _ in range(20))


def _highest(values: Array, count: int) -> Array:
    """The places of the highest values, of which −∞ is none."""
    places = np.sort(np.argpartition(-values, min(count, len(values) - 1))[:count])
    return places[values[places] > -np.inf]
