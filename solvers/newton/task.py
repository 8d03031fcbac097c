"""A problem as these solvers see it, and the best pair of points found for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.losses import Loss
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.newton.kernel_space import KernelSpace
from dualgap.solvers.newton.linear_space import LinearSpace, used_columns
from dualgap.solvers.newton.spaces import FeatureSpace
from dualgap.solvers.qp import DualQP, offset


class Iterate(NamedTuple):
    w: Array
    b: float
    f: Array
    beta: Array  # the dual point that the last step's quadratic model proposed
    decrement: float = np.inf  # twice what that model expected the step to gain


@dataclass(frozen=True, eq=False)
class NewtonTask:
    """Rows, targets, costs and a loss. Its values are float estimates: only the verifier's are bounds."""

    space: FeatureSpace
    y: Array
    C: Array
    loss: Loss
    intercept: float  # b where it is fixed, else 0

    @cached_property
    def qp(self) -> DualQP:
        """Its targets are `y`, so a fixed b counts as a part of the scores."""
        return DualQP.of_loss(self.loss, self.y, self.C, self.space.free_b)

    def dual(self, beta: Array) -> float:
        combined = self.space.combine(beta)
        gain = self.loss.gain(self.y, beta, self.C).sum() - self.intercept * beta.sum()
        return gain - abs(self.space.inner(combined, combined)) / 2

    def primal(self, w: Array, b: float, f: Array) -> float:
        return abs(self.space.inner(w, w, f - b)) / 2 + self.C @ self.loss.value(self.y, f)

    def gap(self, w: Array, f: Array, beta: Array) -> float:
        """P − D as a sum of terms that vanish at the optimum, which rounding disturbs far less."""
        brackets = self.C * self.loss.value(self.y, f) - self.loss.gain(self.y, beta, self.C) + beta * f
        drift = w - self.space.combine(beta)
        return abs(brackets.sum()) + abs(self.space.inner(drift, drift)) / 2

    def origin(self) -> Iterate:
        """w = 0 and β = 0."""
        N = len(self.y)
        return Iterate(np.zeros(self.space.size), self.intercept, np.full(N, self.intercept), np.zeros(N))

    def primal_start(self, start: Candidate) -> Array | None:
        """The w that a warm start names outright."""
        return None

    def candidate(self, problem: Problem, w: Array, beta: Array) -> Candidate:
        """b is left to the verifier, which takes the best one for the data as it was given."""
        same = w.dtype == float and np.array_equal(w, beta)
        return Candidate(beta=beta, coefficients=None if same else w)


@dataclass(frozen=True, eq=False)
class LinearTask(NewtonTask):
    space: LinearSpace
    columns: Array | slice  # those of the problem that w has

    def primal_start(self, start: Candidate) -> Array | None:
        return None if start.w is None else start.w[self.columns]

    def candidate(self, problem: Problem, w: Array, beta: Array) -> Candidate:
        full = np.zeros(problem.n_features, dtype=w.dtype)
        full[self.columns] = w
        return Candidate(beta=beta, w=full)


def kernel_task(problem: Problem, budget: Budget, gram: Array | None) -> NewtonTask:
    return NewtonTask(KernelSpace(problem, budget, gram), *_objective(problem))


def linear_task(problem: Problem, budget: Budget) -> LinearTask:
    X, columns = used_columns(problem.X, problem.free_b)
    return LinearTask(LinearSpace(X, problem.free_b, budget), *_objective(problem), columns)


def _objective(problem: Problem) -> tuple[Array, Array, Loss, float]:
    y = problem.y - offset(problem) if problem.free_b else problem.y
    return y, problem.costs, problem.loss, float(problem.model.intercept or 0)


def starting_points(task: NewtonTask, start: Candidate | None) -> tuple[Array | None, Array | None]:
    """The w and β of a warm start, each None where it is missing or of no use."""

    def usable(values: Array | None) -> Array | None:
        floats = None if values is None else np.asarray(values, dtype=float)
        return floats if floats is not None and np.isfinite(floats).all() else None

    if start is None:
        return None, None
    w, beta, coefficients = usable(task.primal_start(start)), usable(start.beta), usable(start.coefficients)
    if w is None and (terms := beta if coefficients is None else coefficients) is not None:
        w = usable(task.space.combine(terms))
    return w, beta


class Best:
    """The lowest primal point and the highest dual point so far; they need not come from the same step."""

    def __init__(self, task: NewtonTask) -> None:
        self.task, self.primal, self.dual, self.paired = task, np.inf, 0.0, False
        self.w, self.b, _, self.beta, _ = task.origin()

    @property
    def gap(self) -> float:
        """The estimated relative gap, at most 1."""
        if not 0 < self.primal < np.inf:
            return float(self.primal != 0)
        return float(min(1.0, abs(self.primal - self.dual) / self.primal))

    def offer_primal(self, w: Array, b: float, f: Array) -> float:
        """Consider w and b, whose scores are f. Returns their value."""
        task = self.task
        if task.loss.hard:
            least, most = f[task.y > 0].min(), f[task.y < 0].max()
            if not (margin := (least - most) / 2) > 0:
                return np.inf
            w, b = w / margin, (b - (least + most) / 2) / margin
            value = task.space.inner(w, w) / 2
        else:
            value = task.primal(w, b, f)
        if value <= self.primal * (1 + 1e-15) and value < np.inf:
            self.w, self.b, self.primal = w, b, value
        return value

    def offer_dual(self, beta: Array) -> float:
        """Consider a feasible β. Returns its value."""
        value = self.task.dual(beta)
        if self.dual * (1 - 1e-15) <= value < np.inf:
            self.beta, self.dual = beta, value
        return value

    def offer_pair(self, w: Array, b: float, f: Array, beta: Array) -> float:
        """Consider both points. Near the optimum a pair is judged by its gap alone. Returns P."""
        value, gap = self.task.primal(w, b, f), self.task.gap(w, f, beta)
        if gap <= value * min(self.gap if self.paired else 1, 1e-3) and value < np.inf:
            self.w, self.b, self.beta, self.primal, self.dual = w, b, beta, value, value - gap
            self.paired = True
        elif not self.paired:
            if value < self.primal:
                self.w, self.b, self.primal = w, b, value
            if self.dual < value - gap < np.inf and gap < 1e6 * (value - gap):
                self.beta, self.dual = beta, value - gap
        return value

    def absorb(self, other: "Best", enough: float) -> None:
        """Take what is better in the other pair, or all of it if its gap is small enough."""
        whole = other.gap <= enough
        if whole or other.primal < self.primal:
            self.w, self.b, self.primal = other.w, other.b, other.primal
        if whole or other.dual > self.dual:
            self.beta, self.dual = other.beta, other.dual

    def candidate(self, problem: Problem) -> Candidate:
        return self.task.candidate(problem, self.w, self.beta)


def proposals(problem: Problem, steps: Iterator[tuple[str, Best]]) -> Iterator[tuple[str, Candidate]]:
    """Run a solver that names its best points when they are worth verifying, and hand on those that are new.

    Overflow is not an error here: points that are not finite never become the best.
    """
    last: tuple[Array, Array] | None = None
    while True:
        try:
            with np.errstate(all="ignore"):  # entered anew each time, so that it never covers the caller
                name, best = next(steps)
        except (StopIteration, Halt):
            return
        if (
            last is None
            or last[0].dtype != best.w.dtype
            or not (np.array_equal(last[0], best.w) and np.array_equal(last[1], best.beta))
        ):
            last = best.w, best.beta
            yield name, best.candidate(problem)
        if best.task.space.budget.spent():
            return
