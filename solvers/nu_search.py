"""A ν form through the methods for its C form: a search for the ρ or ε at which ‖β‖₁ = ν ΣCₙ.

The optimal β is piecewise linear in that one number. Once two solves on either side of it have the same
active set, their mixture is the optimum.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgError, lstsq

from dualgap.core.candidate import Candidate
from dualgap.core.nu import c_form, multiplier_sum, signs_of
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Halt
from dualgap.solvers.plan import Route
from dualgap.solvers.qp import DualQP
from dualgap.verifier.nu.bounds import with_sum
from dualgap.verifier.rounding.arithmetic import FLOAT

Solver = Callable[[Problem, Candidate | None], Candidate | None]  # of a C form, from a start

COLD_STEP, WARM_STEP, LONGEST_STEP = 2.0, 0.01, 9.0  # relative moves in the search for a bracket
LEAST_MARGIN = 1e-9  # of the first guess: below it, ρ is taken for 0
LEAST_TUBE = 1e-2  # of the first guess: below it, ε = 0 is tried
TRACE = 1e-10  # a smaller share of the far end would only add support vectors with multipliers near 0
MOST_STEPS = 100
MOST_REFUSED = 4  # points; where the verifier refuses so many, a narrower bracket is not what is lacking
MOST_AT_KINK = 500  # free rows
SAMPLE_ROWS = 200


@dataclass(frozen=True, eq=False)
class _Solved:
    """The optimum at one `width`, which is ρ or ε, in the scale of the ν form."""

    width: float
    beta: Array
    w: Array | None
    excess: float  # ‖β‖₁ − ν ΣCₙ

    def towards(self, other: "_Solved", share: float) -> "_Solved":
        def mixed(own: Array | float, theirs: Array | float) -> Array:
            return np.add(own, share * np.subtract(theirs, own))

        w = None if self.w is None or other.w is None else mixed(self.w, other.w)
        width, excess = float(mixed(self.width, other.width)), float(mixed(self.excess, other.excess))
        return _Solved(width, mixed(self.beta, other.beta), w, excess)


def search(route: Route, solver: Solver, step: str, start: Candidate | None, width: float | None) -> None:
    """Have the points that it reaches judged. `start` and `width` are an earlier answer, if there is one."""
    found = _Search(route, solver, step, start)
    with np.errstate(all="ignore"):
        with suppress(Halt):
            found.bracket(width)
            found.close_in()
        found.finish()


class _Search:
    def __init__(self, route: Route, solver: Solver, step: str, start: Candidate | None) -> None:
        self.route, self.solver, self.start = route, solver, start
        self.problem, self.base = route.working, c_form(route.working)
        self.is_tube, self.box = self.problem.model.has_tube, DualQP.of(self.base)
        self.step = f"{step}, in a search for {'ε' if self.is_tube else 'ρ'}"
        self.mass = float(multiplier_sum(self.problem))
        self.ends: dict[bool, _Solved] = {}  # the closest solves so far, by whether ‖β‖₁ was too large
        self.last_step = len(route.steps) + MOST_REFUSED
        self.is_judged = False  # whether the verifier has seen what these ends give

    def bracket(self, earlier: float | None) -> None:
        """‖β‖₁ grows with ρ, and falls with ε."""
        guess = _first_guess(self.problem, self.mass)
        least = guess * (LEAST_TUBE if self.is_tube else LEAST_MARGIN)
        width, step = (earlier, WARM_STEP) if earlier and earlier > least else (guess, COLD_STEP)
        for _ in range(MOST_STEPS):
            is_too_wide = (self.solve(width) > 0) != self.is_tube
            if len(self.ends) == 2:
                return
            if is_too_wide and (width == 0 or (width < least and not self.is_tube)):
                break
            width = width / (1 + step) if is_too_wide else width * (1 + step)
            if self.is_tube and is_too_wide and width < least:
                width = 0.0
            step = min(8 * step if step < 1 else 1.5 * step, LONGEST_STEP)
        raise Halt

    def close_in(self) -> None:
        from scipy.optimize import brentq

        known = {end.width: end.excess for end in self.ends.values()}

        def excess(width: float) -> float:
            if width in known:
                return known[width]
            self.try_to_finish()
            return self.solve(width)

        brentq(excess, min(known), max(known), xtol=1e-300, maxiter=MOST_STEPS, disp=False)

    def solve(self, width: float) -> float:
        """Solve the C form at this width, and return the excess. A hit or a spent budget ends the search."""
        if self.is_tube:
            problem, scale = self.base.with_parameters(epsilon=width), 1.0
        else:  # the C form's margin is 1, or 2 for one class, so its w and β are this one's times C
            scale = (1 if self.problem.is_balanced else 2) / width
            if not 1e-150 < scale < 1e150:
                raise Halt
            problem = self.base.with_parameters(C=self.base.C * scale)
        start = self.near(width)
        found = self.solver(problem, start and _scaled(start, self.problem.costs, problem.costs, scale))
        if found is None or found.beta is None:
            raise Halt
        found = _scaled(found, problem.costs, self.problem.costs, 1 / scale)
        assert found.beta is not None
        excess = float(np.abs(found.beta).sum()) - self.mass
        self.ends[excess > 0], self.is_judged = _Solved(width, found.beta, found.w, excess), False
        if abs(excess) <= 1e-15 * self.mass:
            self.ends = {excess > 0: self.ends[excess > 0]}
            raise Halt
        self.route.budget.check()
        return excess

    def near(self, width: float) -> Candidate | None:
        ends = sorted(self.ends.values(), key=lambda end: abs(end.width - width))
        if not ends:
            return self.start
        near, far = ends[0], ends[-1]
        if far.width != near.width and not self.problem.is_linear:
            near = near.towards(far, (width - near.width) / (far.width - near.width))
        return Candidate(near.beta, near.w)

    def mixture(self) -> _Solved:
        """Of the two ends, with ‖β‖₁ right. A lone end that has too much is mixed with β = 0."""
        if len(self.ends) == 2:
            near, far = sorted(self.ends.values(), key=lambda end: abs(end.excess))
            share = near.excess / (near.excess - far.excess)
            mixture = near.towards(far, share)
            return replace(mixture, beta=self.on_its_sums(near.beta)) if share < TRACE else mixture
        [end] = self.ends.values()
        share = min(1.0, self.mass / (self.mass + end.excess)) if end.excess > 1e-15 * self.mass else 1.0
        return replace(end, beta=share * end.beta, w=None if end.w is None else share * end.w)

    def on_its_sums(self, beta: Array) -> Array:
        """β with ‖β‖₁ right, by a move of its free multipliers."""
        signs, costs = signs_of(self.problem), self.problem.costs
        mass, groups = multiplier_sum(self.problem) / len(signs), np.outer(signs, beta).clip(min=0)
        return np.array(signs) @ [with_sum(FLOAT, alpha, costs * (alpha > 0), mass) for alpha in groups]

    def try_to_finish(self) -> None:
        low, high = (np.sign(end.beta) * (2 - self.box.is_free(end.beta)) for end in self.ends.values())
        changed, mixture = np.count_nonzero(low != high), self.mixture()
        # The mixture's gap is at most the smaller excess times the bracket's width.
        excess = min(abs(end.excess) for end in self.ends.values())
        error = excess * abs(self.ends[True].width - self.ends[False].width)
        if not changed or error <= 1e-6 * self.route.tol * self.mass * mixture.width:
            self.finish()
        elif self.is_tube and changed <= 2 and (point := self.at_kink(mixture)) is not None:
            self.route.judge(self.step, point)
        is_stuck = len(self.route.steps) >= self.last_step or (self.is_judged and not changed)
        if self.route.settled or is_stuck:
            raise Halt

    def at_kink(self, near: _Solved) -> Candidate | None:
        """Where K has low rank, ‖β‖₁ jumps at the best ε. One Newton step with both sums held lands on it."""
        problem, beta = self.problem, near.beta.copy()
        rows, support = np.flatnonzero(self.box.is_free(beta)), np.flatnonzero(beta)
        if not 0 < len(rows) <= MOST_AT_KINK:
            return None
        scores = problem.gram(rows, support) @ beta[support] if near.w is None else problem.X[rows] @ near.w
        K, sides = problem.gram(rows, rows), np.sign(beta[rows])
        size = np.abs(K).max() or 1.0
        sums = size * np.array([np.ones(len(rows)), sides])
        residual = problem.y[rows] - scores - near.width * sides
        right = [*(residual - residual.mean()), -size * beta.sum(), size * (self.mass - np.abs(beta).sum())]
        try:
            step = lstsq(np.block([[K, sums.T], [sums, np.zeros((2, 2))]]), right)[0][:-2]
        except (LinAlgError, ValueError):
            return None
        beta[rows] += step
        if not (self.box.is_free(beta)[rows] & (sides * beta[rows] > 0)).all():
            return None
        return Candidate(beta, None if near.w is None else near.w + problem.X[rows].T @ step)

    def finish(self) -> None:
        if self.ends and not (self.is_judged or self.route.settled):
            mixture, self.is_judged = self.mixture(), True
            self.route.judge(self.step, Candidate(self.box.snapped(mixture.beta), mixture.w))


def _scaled(point: Candidate, costs: Array, new_costs: Array, scale: float) -> Candidate:
    """β goes by its share of the costs, so that a multiplier at its bound stays exactly there."""
    beta = None if point.beta is None else point.beta.astype(float) / costs * new_costs
    return Candidate(beta, None if point.w is None else point.w.astype(float) * scale)


def _first_guess(problem: Problem, mass: float) -> float:
    if problem.model.has_tube:
        sizes = np.abs(problem.y - np.median(problem.y))
        return float(np.quantile(sizes, 1 - float(problem.parameters["nu"])) / 3 or sizes.max() or 1.0)
    rows = np.arange(0, problem.n_samples, -(-problem.n_samples // SAMPLE_ROWS))
    K = problem.gram(rows, rows)
    spread = (K.diagonal().mean() - K.mean()) * problem.costs.mean()
    guess = spread if problem.is_balanced else max(spread, mass * np.quantile(K.mean(axis=0), 0.25))
    return float(guess) if 0 < guess < np.inf else 1.0
