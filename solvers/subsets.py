"""Which rows to give up: SCIP proposes a set, and a search with rigorous bounds confirms or betters it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy.optimize import nnls

from dualgap.core.numbers import Array, dense, fractions
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.solvers.budget import Budget
from dualgap.verifier.hulls import margin_cost, squared_distances

Bound = Fraction | float  # a float only where it is infinite


def bounds_of(report: Report) -> tuple[Bound, Bound]:
    """What a hard margin's report proves about its ½‖w‖²."""
    if report.verdict == Verdict.INFEASIBLE:
        return math.inf, math.inf
    if report.exact is not None:
        return report.exact.enclosure
    high = math.inf if report.primal is None else Fraction(report.primal)
    return Fraction(max(report.dual or 0, 0)), high


@dataclass(frozen=True, eq=False)
class _Node:
    """All the sets that keep `kept` and give up every row that is neither kept nor `open`."""

    kept: Array
    open: Array
    paid: Fraction
    margin_cost: Bound  # at most ½‖w‖² of any of them
    margins: Array | None  # yₙfₙ of the hard margin on `kept`, once that is solved


class Search:
    """Branch and bound. Keeping more rows never lowers ½‖w‖², so the rows kept so far bound a whole branch.

    `certified(kept)` is the verified hard margin on some rows. No big-M or integrality tolerance enters.
    """

    def __init__(self, problem: Problem, certified: Callable[[Array], Report], tol: float) -> None:
        self.y, self._certified, self.keep = problem.y, certified, 1 - Fraction(tol)
        weights = problem.weights if problem.exact.weights is None else problem.exact.weights
        self.costs = problem.exact.C * fractions(weights)
        self.distances = squared_distances(problem)
        self.Z = _points(problem, self.distances)
        self.reports: dict[bytes, Report] = {}
        self.nodes = 0
        self.upper: Bound = math.inf
        for label in (1, -1):
            self.offer(self.y == label)

    def certified(self, kept: Array) -> Report:
        if (key := kept.tobytes()) not in self.reports:
            self.reports[key] = self._certified(kept)
        return self.reports[key]

    def offer(self, kept: Array) -> Bound:
        """The objective that keeping these rows is proved to reach. The best so far is remembered."""
        if not kept.any():
            return math.inf
        value = bounds_of(self.certified(kept))[1] + self.costs[~kept].sum()
        if value < self.upper:
            self.upper, self.kept = value, kept
        return value

    def run(self, budget: Budget) -> Bound:
        """A lower bound on the optimum. It meets `upper` to within tol, unless the budget ends first."""
        everyone = np.ones(len(self.y), dtype=bool)
        stack = [_Node(~everyone, everyone, Fraction(0), Fraction(0), -np.ones(len(self.y)))]
        lower: Bound = math.inf
        while stack and not budget.spent():
            node = stack.pop()
            self.nodes += 1
            if not self._beaten(node):
                node = self._solved(node)
            if self._beaten(node) or not node.open.any():
                lower = min(lower, node.paid + node.margin_cost)
                continue
            assert node.margins is not None
            n = np.flatnonzero(node.open)[node.margins[node.open].argmin()]
            kept, rest = node.kept.copy(), node.open.copy()
            kept[n], rest[n] = True, False
            stack.append(replace(node, open=rest, paid=node.paid + self.costs[n]))
            stack.append(replace(node, kept=kept, open=rest, margins=None))
        return min([lower, self.upper, *(node.paid + node.margin_cost for node in stack)])

    def _beaten(self, node: _Node) -> bool:
        return node.paid + node.margin_cost >= self.keep * self.upper

    def _solved(self, node: _Node) -> _Node:
        trusted = True
        if node.margins is None:
            cost, margins, trusted = self._nearest_points(node.kept)
            node = replace(node, margin_cost=max(node.margin_cost, Fraction(cost)), margins=margins)
        assert node.margins is not None
        if not (trusted or self._beaten(node)):
            node = self._sharpened(node)
        assert node.margins is not None
        if not self._beaten(node) and (node.margins[node.open] > 1 - 1e-7).all():
            self.offer(node.kept | node.open)
            if not self._beaten(node) and node.kept.any():
                node = self._sharpened(node)
        return node

    def _sharpened(self, node: _Node) -> _Node:
        report = self.certified(node.kept)
        margins = node.margins if report.scores is None else self.y * report.scores
        return replace(node, margin_cost=max(node.margin_cost, bounds_of(report)[0]), margins=margins)

    def _nearest_points(self, kept: Array) -> tuple[float, Array, bool]:
        """A bound on ½‖w‖², the margins of that w, and whether float64 was enough for them to agree."""
        y, Z = self.y, self.Z
        if np.ptp(y[kept]) == 0:
            return 0.0, y * y[kept][0], True
        up, down = np.flatnonzero(kept & (y > 0)), np.flatnonzero(kept & (y < 0))
        differences = (Z[up, None] - Z[down]).reshape(-1, Z.shape[1])
        unit = np.abs(differences).max() or 1.0
        # The shortest point of the differences' hull, up to a factor, by non-negative least squares.
        system = np.vstack([differences.T / unit, np.ones(len(differences))])
        try:
            pairs = nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0].reshape(len(up), len(down))
        except RuntimeError:  # its limit of iterations
            return 0.0, np.zeros(len(y)), False
        weights = np.zeros((2, len(y)))
        weights[0, up], weights[1, down] = pairs.sum(axis=1), pairs.sum(axis=0)
        cost = margin_cost(self.distances, *weights)
        with np.errstate(all="ignore"):
            scores = Z @ ((weights[0] - weights[1]) @ Z) * (cost / pairs.sum())
            low, high = scores[up].min(), scores[down].max()
            return cost, y * (scores - (low + high) / 2), bool(abs(low - high - 2) < 1e-6)


def _points(problem: Problem, distances: Array) -> Array:
    """Centred zₙ in at most N dimensions. They only guide the search."""
    if problem.is_linear:
        X = dense(problem.X)
        X = X - X.mean(axis=0)
        return X if X.shape[1] <= len(X) else np.linalg.qr(X.T).R.T
    centred = distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    used = values >= values[-1] * 1e-15
    return vectors[:, used] * np.sqrt(np.abs(values[used]))
