"""Which rows to give up: a depth-first search proposes branches and evidence to the verifier's tree."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers.budget import Budget
from dualgap.verifier.mistakes import BranchTree, Cost


class SubsetSearch:
    """Branch and bound, with no big-M or integrality tolerance.

    `solve(kept)` gives the verified hard margin on some rows. The search ends when the tree's bounds are
    within `tol`, or the budget is spent.
    """

    def __init__(
        self, problem: Problem, solve: Callable[[Array], Report], tol: float, budget: Budget
    ) -> None:
        self.y, self._solve, self.tol, self.budget = problem.y, solve, Fraction(tol), budget
        self.tree = BranchTree(problem)
        self.Z = _points(problem, self.tree.distances)
        self._reports: dict[bytes, Report] = {}
        self.nodes = 0
        for label in (1, -1):
            self.offer(self.y == label)

    def hard_margin(self, kept: Array) -> Report:
        if (key := kept.tobytes()) not in self._reports:
            self._reports[key] = self._solve(kept)
        return self._reports[key]

    def offer(self, kept: Array) -> Cost:
        """The objective that keeping these rows is proved to reach."""
        return self.tree.offer(self.hard_margin(kept)) if kept.any() else math.inf

    def run(self) -> None:
        self._explore(-np.ones(len(self.y)))

    def _explore(self, margins: Array | None) -> None:
        """`margins` are the yₙfₙ of the hard margin on the branch's kept rows, if that is already solved."""
        if self.budget.spent():
            return
        self.nodes += 1
        free = np.flatnonzero(self.tree.branch.free)
        if not self._is_pruned():
            margins = self._bound(margins)
        if margins is None or self._is_pruned() or not len(free):
            self.tree.close()
            return
        self.tree.split(free[margins[free].argmin()])
        self._explore(None)
        self._explore(margins)

    def _is_pruned(self) -> bool:
        return self.tree.branch.bound >= (1 - self.tol) * self.tree.upper

    def _bound(self, margins: Array | None) -> Array:
        """Raise the branch's bound, by the cheap way where that is enough, and return its margins."""
        kept, free = self.tree.branch.kept, self.tree.branch.free
        if margins is None:
            margins, is_accurate = self._bound_by_hulls(kept)
            if not (is_accurate or self._is_pruned()):
                margins = self._bound_by_margin(kept, margins)
        if not self._is_pruned() and (margins[free] > 1 - 1e-7).all():
            self.offer(kept | free)
            if not self._is_pruned() and kept.any():
                margins = self._bound_by_margin(kept, margins)
        return margins

    def _bound_by_margin(self, kept: Array, margins: Array) -> Array:
        report = self.hard_margin(kept)
        self.tree.bound_by_margin(report)
        return margins if report.scores is None else self.y * report.scores

    def _bound_by_hulls(self, kept: Array) -> tuple[Array, bool]:
        """The margins of the w between the hulls' nearest points, and whether float64 was enough for them."""
        from scipy.optimize import nnls  # slow to load, and every solve imports this file

        y, Z = self.y, self.Z
        if np.ptp(y[kept]) == 0:
            return y * y[kept][0], True
        up, down = np.flatnonzero(kept & (y > 0)), np.flatnonzero(kept & (y < 0))
        differences = (Z[up, None] - Z[down]).reshape(-1, Z.shape[1])
        unit = np.abs(differences).max() or 1.0
        # The shortest point of the differences' hull, up to a factor, by non-negative least squares.
        system = np.vstack([differences.T / unit, np.ones(len(differences))])
        try:
            pairs = nnls(system, np.eye(1, len(system), len(system) - 1)[0])[0].reshape(len(up), len(down))
        except RuntimeError:  # its limit of iterations
            return np.zeros(len(y)), False
        weights = np.zeros(len(y))
        weights[up], weights[down] = pairs.sum(axis=1), pairs.sum(axis=0)
        cost = self.tree.bound_by_hulls(weights)
        with np.errstate(all="ignore"):
            scores = Z @ ((y * weights) @ Z) * (cost / pairs.sum())
            low, high = scores[up].min(), scores[down].max()
            return y * (scores - (low + high) / 2), bool(abs(low - high - 2) < 1e-6)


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
