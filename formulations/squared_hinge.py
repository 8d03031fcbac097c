"""The SVM that pays for the square of each violation."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, targets
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def slack(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σξ²  subject to  yₙ(wᵀzₙ + b) ≥ 1 − ξₙ. A negative ξ never pays, so ξ is left free."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    xi = cp.Variable(y.size, name="xi")
    margin = space.signed(y) @ w + y * b >= 1 - xi
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + C @ cp.square(xi)),
        constraints={"margin": margin},
        recover=lambda: space.candidate(w, b, beta=y.value * multipliers(margin)),
    )


def unconstrained(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ max(0, 1 − yₙ(wᵀzₙ + b))²."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    errors = cp.square(cp.pos(1 - space.signed(y) @ w - y * b))
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w, b))


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ max(0, 1 − yₙ(wᵀzₙ + b))²."""
    space, y = space_of(problem), targets(problem)
    w, b = space.variables()
    errors = cp.square(cp.pos(1 - space.signed(y) @ w - y * b))
    return regularised(problem, cp.sum_squares(w), errors, lambda: space.candidate(w, b))


def dual(problem: Problem) -> Formulation:
    """max Σα − ½ αᵀ(Q + I/(2C))α  subject to  yᵀα = 0,  α ≥ 0."""
    y, C = targets(problem), costs(problem)
    alpha = cp.Variable(y.size, name="alpha")
    quadratic = squared_norm(problem, cp.multiply(y, alpha)) + cp.sum(cp.square(alpha) / (2 * C))
    return Formulation(
        cp.Maximize(cp.sum(alpha) - quadratic / 2),
        constraints={"balance": y @ alpha == 0, "lower": alpha >= 0},
        recover=lambda: Candidate(beta=y.value * alpha.value),
    )


FORMS = {"slack": slack, "unconstrained": unconstrained, "lambda": lambda_form}
