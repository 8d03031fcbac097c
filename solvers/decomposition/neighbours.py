"""Solving a QP from the optimum of a similar one: the same rows with other weights, or another C.

Few rows change their role between such problems, and they are the ones near the margin. So each round takes
only those, runs a little SMO, and pivots to their optimum. The kernel's values are shared by all the solves.
"""

from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.compiled import refuse_if_interpreted
from dualgap.solvers.compiled.tiled_kernel import TiledKernel, kernel_form
from dualgap.solvers.decomposition.active_set import RUNNING, ActiveSet
from dualgap.solvers.decomposition.block import block_of, run_smo
from dualgap.solvers.decomposition.solver import LARGEST_TERM, WHOLE_ROWS, candidates
from dualgap.solvers.decomposition.subproblem import Subproblem
from dualgap.solvers.gram import Gram
from dualgap.solvers.qp import DualQP, offset
from dualgap.solvers.threads import Team

STORED_ROWS, STORED_FEATURES = 6_000, 24  # with fewer features, computing a value is as quick as fetching it
MOST_FREE, ROUNDS = 1_500, 12  # past these the general solver takes over
NEAR_ROWS = 300  # in a round, beside the free ones
FEW = 40  # violating rows, up to which pivoting alone takes them in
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


def _shared_gram(problem: Problem, team: Team) -> Gram:
    N = problem.n_samples
    if N <= WHOLE_ROWS:
        return Gram(problem, problem.gram(), team=team)
    if (form := kernel_form(problem)) is None:
        return Gram(problem, memory=8 * STORED_ROWS**2, team=team)
    gram = Gram(problem, team=team, tiled=TiledKernel(form, np.float64))
    if problem.n_features > STORED_FEATURES and N <= STORED_ROWS:
        return Gram(problem, gram.block(np.arange(N))[:, :N], team=team)
    return gram


class Neighbours:
    """Solves problems that differ from `problem` in C and in weights that are 0 where its own are."""

    def __init__(self, problem: Problem, tol: float, team: Team) -> None:
        self.kept, self.tol = np.flatnonzero(problem.weights), tol
        self.size, self.problem = problem.n_samples, problem.weighted_rows()
        problem, N = self.problem, len(self.kept)
        refuse_if_interpreted(N)
        self.gram, self.unit = _shared_gram(problem, team), DualQP.of(problem.with_parameters(C=1))
        self.sums, self.scale = self.gram.sums(np.arange(N)), float(np.abs(self.unit.target).mean()) or 1.0
        is_one_block = N <= WHOLE_ROWS and not self.unit.ridge.any()  # which no C changes
        self.block = self.gram.block(np.arange(N)) if is_one_block else None

    def beta(self, point: Point) -> Array:
        """β on all the rows of the problem as it was given."""
        beta = np.zeros(self.size)
        beta[self.kept] = point.beta
        return beta

    def point(self, beta: Array, scores: Array) -> Point:
        """An optimum that was found elsewhere, given with its scores on all rows."""
        beta, used = beta[self.kept], np.flatnonzero(beta[self.kept])
        products = self.sums(used, beta[used])
        return Point(beta, products, float(np.mean(scores[self.kept] - products) - offset(self.problem)))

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
        whole = Subproblem.at_zero(qp)
        start = start or near
        if near is None or start is None:
            self._solve_anew(whole, factors, None)
        else:
            whole.beta = qp.feasible_in_few_moves(start.beta)
            moved = np.flatnonzero(whole.beta != start.beta)
            whole.set_residual(start.products + self.sums(moved, (whole.beta - start.beta)[moved]))
            if not self._finish(whole, near):
                self._solve_anew(whole, factors, Candidate(beta=whole.beta[factors > 0]))
        products = qp.target - ridge * whole.beta - whole.residual
        return Point(qp.snapped(whole.beta), products, whole.optimality().b)

    def _solve_anew(self, whole: Subproblem, factors: Array, start: Candidate | None) -> None:
        own = replace(self.problem.with_parameters(C=1), weights=self.problem.weights * factors)
        whole.beta = np.zeros(len(factors))
        whole.beta[factors > 0] = next(candidates(own.weighted_rows(), self.tol, Budget(), start))[1].beta
        used = np.flatnonzero(whole.beta)
        whole.set_residual(self.sums(used, whole.beta[used]))

    def _finish(self, whole: Subproblem, near: Point) -> bool:
        noise = self.gram.precision * self.gram.diagonal.max() * np.sqrt(whole.beta @ whole.beta)
        goal = max(self.tol * self.scale / 50, float(noise))
        if self.block is not None:
            return self._pivot(ActiveSet(self.block, whole), goal)
        violations = -np.abs(np.abs(whole.qp.target - near.products - near.b) - whole.qp.epsilon)
        method, chosen, b, violating = None, np.arange(0), near.b, np.inf
        for _ in range(ROUNDS):
            is_free, optimality = whole.free(), whole.optimality()
            if (free := int(np.count_nonzero(is_free))) > MOST_FREE or not np.isfinite(optimality.violation):
                return False
            if optimality.violation <= 2 * goal:
                return True
            if method is not None:
                violations = np.maximum(optimality.right - b, b - optimality.left)
                violating = int(np.count_nonzero(violations > goal))
            violations[[optimality.right.argmax(), optimality.left.argmin()]] = np.inf
            violations[whole.qp.lower == whole.qp.upper] = -np.inf
            if method is None or violating > FEW:
                violations[is_free] = np.inf
                chosen = _highest(violations, free + free // 4 + int(min(2 * violating, NEAR_ROWS)))
                part = whole.part(chosen)
                K = block_of(part, self.gram)
                run_smo(K, part, goal, int(len(K) * (0.5 + free / FREE_A_SWEEP)))
                method = ActiveSet(K, part)
            else:  # a few more rows join, and the Cholesky factor is kept
                violations[chosen] = -np.inf
                chosen = np.append(chosen, _highest(violations, min(2 * FEW, len(violations) - len(chosen))))
                method.part = part = whole.part(chosen)
                method.K = block_of(part, self.gram)
                method.sides = np.pad(method.sides, (0, len(chosen) - len(method.sides)))
            if not self._pivot(method, goal):
                return False
            moved = np.flatnonzero(part.beta != whole.beta[chosen])
            whole.residual -= self.sums(chosen[moved], (part.beta - whole.beta[chosen])[moved])
            whole.beta[chosen], whole.residual[chosen], b = part.beta, part.residual, part.optimality().b
        return False

    def _pivot(self, method: ActiveSet, goal: float) -> bool:
        steps = 4 * len(method.K) + 100
        return any(method.run(goal, LARGEST_TERM * self.scale, steps) != RUNNING for _ in range(20))


def _highest(values: Array, count: int) -> Array:
    """The places of the highest values, of which −∞ is none."""
    places = np.sort(np.argpartition(-values, min(count, len(values) - 1))[:count])
    return places[values[places] > -np.inf]
