"""The space Z that a kernel stands for, in a form that cvxpy can take."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem
from dualgap.formulations.constants import named


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Rows zₙ with zₙᵀzₘ = K(xₙ, xₘ): X itself for the linear kernel, else a Cholesky factor of K."""

    Z: Matrix
    pivots: Array | None = None  # the rows of Z that form a triangle

    @cached_property
    def rows(self) -> cp.Constant:
        """Z, by the name that the lectures give it."""
        return named(self.Z, "X" if self.pivots is None else "Z")

    def signed(self, y: Any) -> cp.Expression:
        """The rows yₙzₙ. Inside `pos`, cp.multiply(y, Z @ w) solves to wrong values on some solvers."""
        return cp.multiply(cp.reshape(y, (y.size, 1), order="C"), self.rows)

    def variables(self) -> tuple[cp.Variable, cp.Variable]:
        return cp.Variable(self.Z.shape[1], name="w"), cp.Variable(name="b")

    def candidate(self, w: cp.Variable, b: cp.Variable | None = None, beta: Any = None) -> Candidate:
        """The solved w and b, with the constraints' multipliers as β where the form has them."""
        intercept = None if b is None else float(b.value)
        if self.pivots is None:
            return Candidate(beta, w=w.value, b=intercept)
        coefficients = np.zeros(len(self.Z))
        if len(self.pivots):
            triangle = self.Z[self.pivots]
            coefficients[self.pivots] = solve_triangular(triangle.T, w.value, check_finite=False)
        return Candidate(beta, coefficients=coefficients, b=intercept)


def space_of(problem: Problem) -> FeatureSpace:
    return FeatureSpace(problem.X) if problem.is_linear else _factor(problem.gram())


def _factor(K: Array) -> FeatureSpace:
    triangle, order, rank, _ = dpstrf(K, lower=1)
    Z = np.zeros((len(K), max(rank, 1)))
    Z[order - 1, :rank] = np.tril(triangle)[:, :rank]
    return FeatureSpace(Z, order[:rank] - 1)


def represented(problem: Problem, beta: cp.Expression) -> tuple[cp.Expression, cp.Expression]:
    """βᵀKβ and the scores Kβ of w = Σ βₙzₙ: through Z where that is narrow, else through K.

    Both go the same way. A rounded ZZᵀ has full rank, so scores from it would be free of cost beside ‖Zᵀβ‖².
    """
    space = space_of(problem)
    if problem.is_linear or 2 * space.Z.shape[1] <= problem.n_samples:
        w = space.rows.T @ beta
        return cp.sum_squares(w), space.rows @ w
    gram = problem.gram()
    K = named((gram + gram.T) / 2, "K")
    return cp.quad_form(beta, cp.psd_wrap(K)), K @ beta


def squared_norm(problem: Problem, beta: cp.Expression) -> cp.Expression:
    """‖Σ βₙzₙ‖² = βᵀKβ."""
    return represented(problem, beta)[0]
