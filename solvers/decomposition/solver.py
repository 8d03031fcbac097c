"""The solver from start to end: float32 finds the active set, and float64 finishes on it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.compiled import refuse_if_interpreted
from dualgap.solvers.compiled.tiled_kernel import TiledKernel, kernel_form
from dualgap.solvers.decomposition.block import solve_block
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
VERIFYING = (2e-9, 2e-11)  # about the verifier's seconds for one kernel value, and for each feature of it
LARGEST_TERM = 1e14  # terms this much larger than the targets leave no digit in a score


def candidates(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None = None, gram: Array | None = None
) -> Iterator[tuple[str, Candidate]]:
    """Ever better points for a problem whose dual is a QP, each with the name of its step.

    `gram` is a ready K, which is believed for the first point only. If the dual of a hard margin grows
    without bound, the last point lies far along the ray.
    """
    refuse_if_interpreted(problem.n_samples)
    with Team() as team:
        solver = _Decomposition(problem, budget, team, gram)
        beta = solver.solve(None if start is None else start.beta, tol)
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
    def solve(self, start: Array | None, tol: float) -> Array:
        self.begin(start)
        if self.problem.n_samples > WHOLE_ROWS:
            self.approach()
        if self.coarse:
            self.finish_near_margin(self.coarse, tol)
        else:
            self.finish(self.whole, tol)
        if not np.isfinite(self.whole.beta).all():
            return np.zeros(self.problem.n_samples)
        return self.whole.qp.snapped(self.whole.beta)

    def begin(self, beta: Array | None) -> None:
        """Start from β, made feasible, unless that is far worse than starting from 0."""
        whole = self.whole = Subproblem.at_zero(self.whole.qp)
        if beta is not None and np.isfinite(beta := np.asarray(beta, dtype=float)).all():
            whole.beta = whole.qp.feasible_in_few_moves(beta)
            self.refresh(whole, self.coarse if self.coarse and self.trusts(self.coarse, whole) else self.fine)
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
            is_near = descend(self.whole, gram, goal, lambda part: halts(part) or next(rounds) > slow)
            if is_near or self.is_late():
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
        whole = self.whole
        watched = np.zeros(len(whole.rows), dtype=bool)
        error = self.noise(coarse, whole)
        for attempt in range(WIDENINGS + 1):
            optimality = whole.optimality()
            violations = np.where(watched, -np.inf, optimality.violations())
            if (attempt and violations.max() < -4 * error) or self.is_late():
                return
            everywhere = attempt == WIDENINGS or not self.trusts(coarse, whole)
            margin = math.inf if everywhere else 10 * max(optimality.violation, error)
            fresh = np.flatnonzero(~watched & ~(violations < -margin))
            if not len(fresh):
                return
            part = whole.part(fresh)
            self.refresh(part, self.fine)
            error = max(error, float(np.abs(part.residual - whole.residual[fresh]).max()))
            whole.residual[fresh], watched[fresh] = part.residual, True
            if watched.all():
                if not whole.objective() >= 0:  # float32 led it astray
                    self.whole = Subproblem.at_zero(whole.qp)
                self.finish(self.whole, tol)
                return
            chosen = np.flatnonzero(watched)
            part = whole.part(chosen)
            self.finish(part, tol)
            absorb(whole, chosen, part, coarse.sums(whole.rows), keep_residuals=True)
            error = max(error, self.noise(coarse, whole))

    def finish(self, near: Subproblem, tol: float) -> None:
        """Solve the rows whose residuals are good to float64, by blocks that hold all the free ones."""
        sums, N = self.fine.sums(near.rows), len(near.rows)
        patience, gain = Patience(5 + 4 * N // WORKING_SET), 0.0
        while (optimality := near.optimality()).violation > (goal := self.goal(near, tol)):
            if self.halts("finishing", self.fine, near) or not patience.lasts(optimality.violation, gain):
                return
            free = np.flatnonzero(near.free())
            extra = min(max(WORKING_SET, len(free) // 4), self.largest_block - len(free))
            if fits := extra >= WORKING_SET // 2:
                chosen = most_violating(near, optimality, extra, free)
                part = near.part(chosen)
                solve_block(part, self.fine, goal / 2, LARGEST_TERM * self.scale, self.budget)
            else:  # iterative refinement: float32's error is relative to the correction, which is small
                chosen, part = np.arange(N), near.part(np.arange(N))
                gram = self.coarse if self.coarse and self.trusts(self.coarse, near) else self.fine
                aim = max(goal / 2, 1e-4 * optimality.violation)
                descend(part, gram, aim, partial(self.halts, "finishing", self.fine))
            if len(chosen) == N:  # nothing was held back, so another round can only mend rounding
                patience.wane()
            gain = absorb(near, chosen, part, sums, keep_residuals=fits and len(chosen) == N)

    def refresh(self, part: Subproblem, gram: Gram) -> None:
        """Compute the residuals of a part anew."""
        support = np.flatnonzero(self.whole.beta)
        part.set_residual(gram.sums(part.rows)(support, self.whole.beta[support]))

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

    def is_late(self) -> bool:
        """Whether the time that is left is needed to verify this point. If so, the budget ends here."""
        budget, problem = self.budget, self.problem
        if budget.seconds < math.inf:
            values = problem.n_samples * int(np.count_nonzero(self.whole.beta)) * (not problem.is_linear)
            seconds = values * (VERIFYING[0] + VERIFYING[1] * problem.X.size / problem.n_samples)
            if (left := budget.remaining()) < seconds:
                budget.seconds -= left
        return budget.spent()

    def halts(self, phase: str, gram: Gram, part: Subproblem) -> bool:
        self.report(phase, part)
        return self.is_late() or not self.trusts(gram, part)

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
