"""The one-class SVM: every sample is positive, and the origin of Z is a negative that may not violate."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def slack(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σξ  subject to  wᵀzₙ + b ≥ 1 − ξₙ,  ξ ≥ 0,  −(wᵀ0 + b) ≥ 1."""
    space, C = space_of(problem), costs(problem)
    w, b = space.variables()
    xi = cp.Variable(C.size, name="xi")
    margin = space.rows @ w + b >= 1 - xi
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + C @ xi),
        constraints={"margin": margin, "slack": xi >= 0, "anchor": -b >= 1},
        recover=lambda: space.candidate(w, beta=multipliers(margin)),
    )


def hinge(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ max(0, 2 − wᵀzₙ): the anchor holds b at −1."""
    space, C = space_of(problem), costs(problem)
    w, _ = space.variables()
    errors = cp.pos(2 - space.rows @ w)
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w))


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ max(0, 2 − wᵀzₙ)."""
    space = space_of(problem)
    w, _ = space.variables()
    return regularised(problem, cp.sum_squares(w), cp.pos(2 - space.rows @ w), lambda: space.candidate(w))


def dual(problem: Problem) -> Formulation:
    """max 2Σα − ½ αᵀKα  subject to  0 ≤ α ≤ C."""
    C = costs(problem)
    alpha = cp.Variable(C.size, name="alpha")
    return Formulation(
        cp.Maximize(2 * cp.sum(alpha) - squared_norm(problem, alpha) / 2),
        constraints={"lower": alpha >= 0, "upper": alpha <= C},
        recover=lambda: Candidate(beta=alpha.value),
    )


FORMS = {"slack": slack, "hinge": hinge, "lambda": lambda_form}
