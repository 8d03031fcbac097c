"""The soft-margin SVM."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, named, sample_weights, targets
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def slack(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σξ  subject to  yₙ(wᵀzₙ + b) ≥ 1 − ξₙ,  ξ ≥ 0."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    xi = cp.Variable(y.size, name="xi")
    margin = space.signed(y) @ w + y * b >= 1 - xi
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + C @ xi),
        constraints={"margin": margin, "slack": xi >= 0},
        recover=lambda: space.candidate(w, b, beta=y.value * multipliers(margin)),
    )


def hinge(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ max(0, 1 − yₙ(wᵀzₙ + b))."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    errors = cp.pos(1 - space.signed(y) @ w - y * b)
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w, b))


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ max(0, 1 − yₙ(wᵀzₙ + b))."""
    space, y = space_of(problem), targets(problem)
    w, b = space.variables()
    errors = cp.pos(1 - space.signed(y) @ w - y * b)
    return regularised(problem, cp.sum_squares(w), errors, lambda: space.candidate(w, b))


def norm_bound(problem: Problem, R: float) -> Formulation:
    """min Σ max(0, 1 − yₙ(wᵀzₙ + b))  subject to  wᵀw ≤ R."""
    space, y = space_of(problem), targets(problem)
    w, b = space.variables()
    errors = cp.pos(1 - space.signed(y) @ w - y * b)
    return Formulation(
        cp.Minimize(sample_weights(problem.weights) @ errors),
        constraints={"norm": cp.sum_squares(w) <= named(R, "R")},
        recover=lambda: space.candidate(w, b),
    )


def dual(problem: Problem) -> Formulation:
    """max Σα − ½ αᵀQα  subject to  yᵀα = 0,  0 ≤ α ≤ C."""
    y, C = targets(problem), costs(problem)
    alpha = cp.Variable(y.size, name="alpha")
    return Formulation(
        cp.Maximize(cp.sum(alpha) - squared_norm(problem, cp.multiply(y, alpha)) / 2),
        constraints={"balance": y @ alpha == 0, "lower": alpha >= 0, "upper": alpha <= C},
        recover=lambda: Candidate(beta=y.value * alpha.value),
    )


FORMS = {"slack": slack, "hinge": hinge, "lambda": lambda_form, "norm-bound": norm_bound}
