"""Ridge regression, with no b."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, targets
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def in_w(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ (yₙ − wᵀzₙ)²."""
    space, C = space_of(problem), costs(problem)
    w, _ = space.variables()
    errors = cp.square(targets(problem) - space.rows @ w)
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w))


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ (yₙ − wᵀzₙ)²."""
    space = space_of(problem)
    w, _ = space.variables()
    return regularised(
        problem, cp.sum_squares(w), cp.square(targets(problem) - space.rows @ w), lambda: space.candidate(w)
    )


def dual(problem: Problem) -> Formulation:
    """max yᵀβ − ½ βᵀ(K + I/(2C))β, whose solution is β = (λI + K)⁻¹y."""
    y, C = targets(problem), costs(problem)
    beta = cp.Variable(y.size, name="beta")
    quadratic = squared_norm(problem, beta) + cp.sum(cp.square(beta) / (2 * C))
    return Formulation(cp.Maximize(y @ beta - quadratic / 2), recover=lambda: Candidate(beta=beta.value))


FORMS = {"w": in_w, "lambda": lambda_form}
