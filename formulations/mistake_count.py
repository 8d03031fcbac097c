"""The margin against the number of samples that are given up: a mixed-integer QP."""

import cvxpy as cp
import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.space import space_of


def mixed_integer(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σu  subject to  yₙ(wᵀzₙ + b) ≥ 1 − Mₙuₙ,  uₙ in {0, 1}."""
    space, y, C = space_of(problem), problem.y, problem.costs
    w, b = space.variables()
    u = cp.Variable(len(y), boolean=True, name="given_up")
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + C @ u),
        constraints={"margin": space.signed(y) @ w + y * b >= 1 - cp.multiply(big_m(problem), u)},
        recover=lambda: space.candidate(w, b),
    )


def big_m(problem: Problem) -> Array:
    """Finite stand-ins for the lecture's ∞ that cut off no optimum.

    Giving up one whole class costs U with w = 0, so an optimum has ‖w‖ ≤ √(2U). If it keeps a sample m of
    n's class, yₙfₙ ≥ 1 − ‖w‖·‖zₙ − zₘ‖. If it keeps none, w = 0 and b = ∓1 do, with yₙfₙ = −1.
    """
    y, C, K = problem.y, problem.costs, problem.gram()
    norms = np.diag(K)[:, None] + np.diag(K)
    squared = norms - 2 * K + 2.0**-50 * (problem.n_features + 100) * norms  # rounded up
    farthest = np.sqrt(np.where(y[:, None] == y, squared, 0).max(axis=1))
    return np.maximum(2, np.sqrt(2 * min(C[y > 0].sum(), C[y < 0].sum())) * farthest)


FORMS = {"mixed-integer": mixed_integer}
