"""Bounds for the model that counts mistakes, from a tree of choices between keeping a row and giving it up.

Keeping more rows never lowers ½‖w‖², so the rows kept so far bound a whole branch. A search picks the rows
to branch on and offers evidence; whatever it does, the bounds here stay true.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, fractions
from dualgap.core.problem import Problem
from dualgap.core.report import ExactOptimum, Report, Verdict, jsonable
from dualgap.verifier.digits import proved_range, proved_value
from dualgap.verifier.hulls import margin_cost, squared_distances
from dualgap.verifier.rounding.arithmetic import round_down, round_up

Cost = Fraction | float  # a float only where it is infinite

_ASSUMPTION = "for the lower bound, the kernel matrix is assumed to be positive semidefinite"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MistakeReport(Report):
    """The optimum lies between `lower_bound` and `objective`, which is also `primal`."""

    objective: float
    lower_bound: float
    proved: bool  # whether the two are within tol
    given_up: tuple[int, ...]
    mistakes: int  # a row that is given up may lie inside the margin on its own side, and is then no mistake
    hard_margin: Report

    def to_dict(self) -> dict[str, Any]:
        names = ("objective", "lower_bound", "proved", "given_up", "mistakes")
        own = jsonable({name: getattr(self, name) for name in names})
        return super().to_dict() | own | {"hard_margin": self.hard_margin.to_dict()}


@dataclass(frozen=True, eq=False)
class Branch:
    """All the sets that keep `kept`, and give up every row that is neither kept nor `free`."""

    kept: Array
    free: Array
    paid: Fraction  # for the rows given up
    margin_cost: Cost  # at most ½‖w‖² of any of them

    @property
    def bound(self) -> Cost:
        return self.paid + self.margin_cost


class BranchTree:
    """Each set of rows is in exactly one branch, open or closed. The methods act on the last open one."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        weights = problem.weights if problem.exact.weights is None else problem.exact.weights
        self.costs = problem.exact.C * fractions(weights)
        self.distances = squared_distances(problem)
        everyone = np.ones(problem.n_samples, dtype=bool)
        self._open = [Branch(~everyone, everyone, Fraction(0), Fraction(0))]
        self._closed: Cost = math.inf  # the least bound of a closed branch
        self.upper: Cost = math.inf
        self.kept = ~everyone  # the rows whose hard margin reaches `upper`

    @property
    def branch(self) -> Branch:
        return self._open[-1]

    @property
    def lower(self) -> Cost:
        return min(self._closed, self.upper, *(branch.bound for branch in self._open))

    def offer(self, margin: Report) -> Cost:
        """The objective that a hard margin on some rows is proved to reach. The least is remembered."""
        kept = self._rows_of(margin)
        value = _margin_bounds(margin)[1] + self.costs[~kept].sum()
        if value < self.upper:
            self.upper, self.kept = value, kept
        return value

    def bound_by_margin(self, margin: Report) -> None:
        self._tighten(self._rows_of(margin), _margin_bounds(margin)[0])

    def bound_by_hulls(self, weights: Array) -> float:
        """`weights` pick a point in the convex hull of each class. Returns their bound on ½‖w‖²."""
        cost = margin_cost(self.distances, weights * (self.problem.y > 0), weights * (self.problem.y < 0))
        self._tighten(weights != 0, Fraction(cost))
        return cost

    def split(self, row: int) -> None:
        """Into the sets that give the row up and, to be looked at first, those that keep it."""
        if not self.branch.free[row]:
            raise ValueError(f"row {row} is already decided in this branch")
        branch, chosen = self._open.pop(), np.arange(self.problem.n_samples) == row
        branch = replace(branch, free=branch.free & ~chosen)
        self._open.append(replace(branch, paid=branch.paid + self.costs[row]))
        self._open.append(replace(branch, kept=branch.kept | chosen))

    def close(self) -> None:
        self._closed = min(self._closed, self._open.pop().bound)

    def _tighten(self, rows: Array, cost: Cost) -> None:
        if (rows & ~self.branch.kept).any():
            raise ValueError("this bound rests on rows that the branch may give up")
        self._open[-1] = replace(self.branch, margin_cost=max(self.branch.margin_cost, cost))

    def _rows_of(self, margin: Report) -> Array:
        theirs = margin.problem
        is_same_data = all(
            getattr(theirs, name) is getattr(self.problem, name) for name in ("X", "y", "kernel")
        )
        if not (theirs.loss.hard and is_same_data):
            raise ValueError("this is no hard margin on the same data")
        return theirs.weights > 0


def _margin_bounds(margin: Report) -> tuple[Cost, Cost]:
    """What a hard margin's report proves about its ½‖w‖²."""
    if margin.verdict == Verdict.INFEASIBLE:
        return math.inf, math.inf
    if margin.exact is not None:
        return margin.exact.enclosure
    return Fraction(margin.dual or 0), math.inf if margin.primal is None else Fraction(margin.primal)


def mistake_report(
    problem: Problem, tree: BranchTree, margin: Report, tol: float, exact: bool
) -> MistakeReport:
    """`tree` is on the rows of positive weight. `margin` is its best set's, with a score for every row."""
    assert margin.scores is not None
    lower, upper, used = Fraction(tree.lower), Fraction(tree.upper), problem.weights > 0
    proved = lower >= (1 - Fraction(tol)) * upper
    given_up = tuple(np.flatnonzero(used)[~tree.kept].tolist())
    optimum = (
        proved_value(lower, upper) if proved else f"{proved_range(lower, upper)}; the best point is kept"
    )
    proof = ExactOptimum((lower, upper)) if exact else None
    if exact and margin.exact is not None and lower == upper:
        proof = replace(margin.exact, enclosure=(lower, upper), objective=upper)
    return MistakeReport(
        problem=problem,
        verdict=None,
        reason=f"{problem.model.name} is not convex, and has no dual; the optimum is {optimum}, "
        f"with {len(given_up)} given up",
        tol=tol,
        primal=round_up(upper),
        exact=proof,
        notes=margin.notes if problem.kernel.semidefinite else (*margin.notes, _ASSUMPTION),
        objective=float(upper),
        lower_bound=round_down(lower),
        proved=proved,
        given_up=given_up,
        mistakes=int(np.sum((problem.y * margin.scores <= 0) & used)),
        hard_margin=margin,
        **{name: getattr(margin, name) for name in ("b", "beta", "w", "coefficients", "w_norm", "scores")},
    )
