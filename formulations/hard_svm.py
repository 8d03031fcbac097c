"""The hard-margin SVM."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import targets
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.space import space_of, squared_norm


def qp(problem: Problem) -> Formulation:
    """min ½wᵀw  subject to  yₙ(wᵀzₙ + b) ≥ 1."""
    space, y = space_of(problem), targets(problem)
    w, b = space.variables()
    margin = space.signed(y) @ w + y * b >= 1
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2),
        constraints={"margin": margin},
        recover=lambda: space.candidate(w, b, beta=y.value * multipliers(margin)),
    )


def dual(problem: Problem) -> Formulation:
    """max Σα − ½ αᵀQα  subject to  yᵀα = 0,  α ≥ 0."""
    y = targets(problem)
    alpha = cp.Variable(y.size, name="alpha")
    return Formulation(
        cp.Maximize(cp.sum(alpha) - squared_norm(problem, cp.multiply(y, alpha)) / 2),
        constraints={"balance": y @ alpha == 0, "lower": alpha >= 0},
        recover=lambda: Candidate(beta=y.value * alpha.value),
    )


FORMS = {"qp": qp}
