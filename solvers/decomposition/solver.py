"""The solver from start to end: float32 finds the active set, and float64 finishes on it."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.compiled import refuse_if_interpreted, tiles
from dualgap.solvers.compiled.tiled_kernel import TiledKernel, kernel_form
from dualgap.solvers.decomposition.block import block_of, solve_block
from dualgap.solvers.decomposition.low_rank import low_rank_start
from dualgap.solvers.decomposition.smo import INDEX
from dualgap.solvers.decomposition.subproblem import Subproblem
from dualgap.solvers.decomposition.working_sets import WORKING_SET, Patience, absorb, descend, most_violating
from dualgap.solvers.gram import Gram
from dualgap.solvers.qp import DualQP
from dualgap.solvers.threads import Team

WHOLE_ROWS = 400  # up to here K is simply computed whole
COARSE_GOAL = 1e-3  # the violation at which float32 hands over, as a share of the targets' size
SLOW_SWEEPS = 50  # working sets that add up to this many times N show that C is large
WIDENINGS = 7  # times that the float64 rows may be too few, before all rows are taken
LARGEST_TERM = 1e14  # terms this much larger than the targets leave no digit in a score


def candidates(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None = None, gram: Array | None = None
) -> Iterator[tuple[str, Candidate]]:
    """Ever better points for a problem whose dual is a QP, each with the name of its step.

    `gram` is a ready K, which is believed for the first point only. If the dual of a hard margin grows
    without bound, the last point lies far along the ray.
    """
    refuse_if_interpreted(problem.n_samples)
    with Team(budget) as team:
        solver = _Decomposition(problem, budget, team, gram)
        beta = solver.solve(None if start is None else start.beta, tol, getattr(start, "products", None))
        yield "decomposition", Candidate(beta=beta)
        if budget.spent() or (gram is None and solver.is_lost(solver.whole)):
            return
        if gram is None:
            solver.narrow_tube(tol)
        else:
            solver = _Decomposition(problem, budget, team, None)
        yield "decomposition, refined", Candidate(beta=solver.solve(beta, tol * 1e-4))


class _Decomposition:
    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, budget: Budget, team: Team, matrix: Array | None) -> None:
        self.problem, self.budget, self.whole = problem, budget, Subproblem.at_zero(DualQP.of(problem))
        N, memory = problem.n_samples, budget.memory
        if matrix is None or np.shape(matrix) != (N, N):
            matrix = problem.gram() if N <= WHOLE_ROWS and not problem.is_linear else None
        form = kernel_form(problem) if matrix is None else None
        self.coarse: Gram | None = None
        if form is None:
            self.fine = Gram(problem, matrix, min(memory // 2, 8 * N * N), team=team)
        else:
            self.fine = Gram(problem, team=team, tiled=TiledKernel(form, np.float64))
            if N > WHOLE_ROWS and form.suits_float32:
                cache, tiled = min(memory // 2, 4 * N * (N + 64)), TiledKernel(form, np.float32)
                self.coarse = Gram(problem, memory=cache, team=team, tiled=tiled)
        memory -= (self.coarse or self.fine).memory
        # A block and its Cholesky factor share what the cache leaves.
        self.largest_block = min(INDEX, max(2 * WORKING_SET, math.isqrt(memory // 16)))
        self.scale = float(np.abs(self.whole.qp.target).mean()) or 1.0
        self.largest_diagonal = float(self.fine.diagonal.max())

    @np.errstate(all="ignore")  # overflow shows as a point that is not trusted
    def solve(self, start: Array | None, tol: float, products: Array | None = None) -> Array:
        with suppress(Halt):
            self.begin(start, products)
            if self.problem.n_samples > WHOLE_ROWS:
                self.approach()
            if self.coarse:
                self.coarse.forget()  # the finish needs the memory
                self.finish_near_margin(self.coarse, tol)
            else:
                self.finish(self.whole, tol)
        if not np.isfinite(self.whole.beta).all():
            return np.zeros(self.problem.n_samples)
        return self.whole.qp.snapped(self.whole.beta)

    def begin(self, beta: Array | None, products: Array | None = None) -> None:
        """Start from β, made feasible, unless that is far worse than 0. `products` may hold a rough Kβ."""
        whole = self.whole = Subproblem.at_zero(self.whole.qp)
        if beta is not None and np.isfinite(beta := np.asarray(beta, dtype=float)).all():
            whole.beta = whole.qp.feasible_in_few_moves(beta)
            gram = self.coarse if self.coarse and self.trusts(self.coarse, whole) else self.fine
            if products is None or gram is self.fine:
                self.refresh(whole, gram)
            else:
                moved = np.flatnonzero(whole.beta != beta)
                whole.set_residual(products + gram.sums(whole.rows)(moved, (whole.beta - beta)[moved]))
            if not whole.objective() > -10 * abs(float(np.sum(whole.beta * whole.qp.target))):
                self.whole = Subproblem.at_zero(whole.qp)

    @np.errstate(all="ignore")
    def narrow_tube(self, tol: float) -> None:
        """Put SVR's free rows just inside the tube, so that a large C cannot multiply their rounding."""
        whole = self.whole
        inset = float(tol * whole.objective() / (4 * np.abs(whole.beta).sum()))
        if 0 < inset < whole.qp.epsilon:
            whole.qp = replace(whole.qp, epsilon=whole.qp.epsilon - inset)

    def approach(self) -> None:
        """Get near the optimum: by working sets or, if they take too many rounds, from a factor of K."""
        problem, gram, goal = self.problem, self.coarse or self.fine, COARSE_GOAL * self.scale
        halts, rounds = partial(self.halts, "working sets", gram), itertools.count()
        if not (problem.is_linear or problem.loss.hard or problem.loss.smooth):
            slow = SLOW_SWEEPS * problem.n_samples / WORKING_SET
            if descend(self.whole, gram, goal, lambda part: halts(part) or next(rounds) > slow):
                return
            is_far = not self.whole.optimality().violation < 10 * goal
            if is_far and (beta := low_rank_start(problem, self.scale, self.budget)) is not None:
                earlier = self.whole
                self.begin(beta)
                if not self.whole.objective() < earlier.objective() or not self.trusts(gram, earlier):
                    return
                self.whole = earlier
        descend(self.whole, gram, goal, halts)

    def finish_near_margin(self, coarse: Gram, tol: float) -> None:
        """Finish on the rows near the margin. Float32 is enough to see that the others stay clear of it."""
        whole, first = self.whole, self.whole.part(self.whole.rows)
        watched = np.zeros(len(whole.rows), dtype=bool)
        error, distance = self.noise(coarse, whole), 0.0  # by which w has moved since `first`
        for attempt in range(WIDENINGS + 1):
            if attempt:  # a score has moved by at most ‖Δw‖‖z‖, so most rows need no second look
                shift = distance * np.sqrt(coarse.diagonal) + 4 * error
                unsure = np.flatnonzero(~watched & ~(whole.optimality().violations() < -2 * shift))
                moved = np.flatnonzero(whole.beta != first.beta)
                change = coarse.sums(unsure)(moved, (whole.beta - first.beta)[moved])
                whole.residual[unsure] = first.residual[unsure] - change
            optimality = whole.optimality()
            violations = np.where(watched, -np.inf, optimality.violations())
            if attempt and violations.max() < -4 * error:
                return
            self.check_time()
            everywhere = attempt == WIDENINGS or not self.trusts(coarse, whole)
            margin = math.inf if everywhere else 10 * max(optimality.violation, error)
            if not (fresh := ~watched & ~(violations < -margin)).any():
                return
            watched |= fresh
            if watched.all():
                self.refresh(whole, self.fine)
                if not whole.objective() >= 0:  # float32 led it astray
                    self.whole = Subproblem.at_zero(whole.qp)
                self.finish(self.whole, tol)
                return
            with whole.working_on(chosen := np.flatnonzero(watched)) as part:
                free = int(np.count_nonzero(part.free()))
                K = block_of(part, self.fine) if len(chosen) <= free + self.extra_rows(free) else None
                self.refresh(part, self.fine, K)
                error = max(error, float(np.abs(part.residual - whole.residual[chosen]).max()))
                before = part.residual.copy()
                self.finish(part, tol, K)
            distance += math.sqrt(abs(np.sum((part.beta - whole.beta[chosen]) * (before - part.residual))))
            whole.beta[chosen], whole.residual[chosen] = part.beta, part.residual
            error, K = max(error, self.noise(coarse, whole)), None

    def extra_rows(self, free: int) -> int:
        """How many rows a block takes beside the free ones."""
        return min(max(WORKING_SET, free // 4), self.largest_block - free)

    def finish(self, near: Subproblem, tol: float, K: Array | None = None) -> None:
        """Solve the rows whose residuals are good to float64, by blocks that hold all the free ones.

        `K` is the block of all these rows, if it is at hand.
        """
        N = len(near.rows)
        patience, gain = Patience(5 + 4 * N // WORKING_SET), 0.0
        while (optimality := near.optimality()).violation > (goal := self.goal(near, tol)):
            if self.halts("finishing", self.fine, near) or not patience.lasts(optimality.violation, gain):
                return
            free = np.flatnonzero(near.free())
            extra = self.extra_rows(len(free)) if K is None else N
            fits = K is not None or extra >= WORKING_SET // 2
            chosen = most_violating(near, optimality, extra if fits else N, free)
            with near.working_on(chosen) as part:
                if fits:
                    block = block_of(part, self.fine) if K is None else K
                    solve_block(block, part, goal / 2, LARGEST_TERM * self.scale, self.budget)
                    del block
                else:  # iterative refinement: float32's error is relative to the correction, which is small
                    gram = self.coarse if self.coarse and self.trusts(self.coarse, near) else self.fine
                    aim = max(goal / 2, 1e-4 * optimality.violation)
                    descend(part, gram, aim, partial(self.halts, "finishing", self.fine))
            if len(chosen) == N:  # nothing was held back, so another round can only mend rounding
                patience.wane()
            is_current = fits and len(chosen) == N
            gain = absorb(
                near,
                chosen,
                part,
                lambda *change: self.fine.sums(near.rows)(*change),
                keep_residuals=is_current,
            )

    def refresh(self, part: Subproblem, gram: Gram, K: Array | None = None) -> None:
        """Compute the residuals of a part anew. Its block `K` spares the values that it holds."""
        beta, m = self.whole.beta.copy(), len(part.rows)
        products = np.zeros(m)
        if K is not None:
            tiles.add_rows(K, np.arange(m), part.beta, products, 0, m)
            beta[part.rows], products = 0, products - part.qp.ridge * part.beta
        if len(support := np.flatnonzero(beta)):
            products += gram.sums(part.rows)(support, beta[support])
        part.set_residual(products)

    def goal(self, part: Subproblem, tol: float) -> float:
        """The violation that leaves a gap well under `tol`. Each free row adds about Cₙ times its own."""
        goal, whole = tol * self.scale / 8, self.whole
        if np.isfinite(whole.qp.upper - whole.qp.lower).all() and (dual := whole.objective()) > 0:
            goal = min(goal, tol * dual / (4 * np.sum(self.problem.costs[part.rows[part.free()]])))
        return max(goal, 2e-15 * self.scale, self.noise(self.fine, part) / 16)

    def noise(self, gram: Gram, part: Subproblem) -> float:
        """The likely rounding error of a score."""
        terms = np.sqrt(np.sum(gram.diagonal[part.rows] * self.largest_diagonal * part.beta**2))
        return 4 * gram.precision * float(terms)

    def trusts(self, gram: Gram, part: Subproblem) -> bool:
        return self.noise(gram, part) < 0.05 * self.scale

    @np.errstate(all="ignore")
    def is_lost(self, part: Subproblem) -> bool:
        """Whether β has grown past what float64 can resolve, as it does if a hard margin is inseparable."""
        return not self.trusts(self.fine, part)

    def check_time(self) -> None:
        """Halt if the time that is left is needed to verify this point. The budget then ends here."""
        self.budget.reserve(int(np.count_nonzero(self.whole.beta)))
        self.budget.check()

    def halts(self, phase: str, gram: Gram, part: Subproblem) -> bool:
        self.report(phase, part)
        self.check_time()
        return not self.trusts(gram, part)

    def report(self, phase: str, part: Subproblem) -> None:
        """Estimate the gap for the progress bar. Rows outside the part are taken to add nothing to it."""
        if self.budget.on_progress is None:
            return
        problem, optimality, beta = self.problem, part.optimality(), part.beta
        if problem.loss.hard:
            self.budget.progress(phase, min(1.0, optimality.violation))
            return
        loss, y, C = problem.loss, problem.y[part.rows], problem.costs[part.rows]
        f = y - part.residual - part.qp.ridge * beta + optimality.b
        gap = abs(float(np.sum(C * loss.value(y, f) - loss.gain(y, beta, C) + beta * f)))
        self.budget.progress(phase, gap and gap / (gap + abs(self.whole.objective())))
