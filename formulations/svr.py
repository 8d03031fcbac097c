"""Support vector regression. ∧ (up) is a target above the tube, and ∨ (down) one below it."""

import cvxpy as cp
import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, setting, targets
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def two_slack(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ(ξ^∨ + ξ^∧)  subject to  −ε − ξₙ^∨ ≤ yₙ − wᵀzₙ − b ≤ ε + ξₙ^∧,  ξ^∨ ≥ 0,  ξ^∧ ≥ 0."""
    space, y, C, epsilon = space_of(problem), targets(problem), costs(problem), setting(problem, "epsilon")
    w, b = space.variables()
    xi_down, xi_up = cp.Variable(y.size, name="xi_down"), cp.Variable(y.size, name="xi_up")
    residual = y - space.rows @ w - b
    below, above = -epsilon - xi_down <= residual, residual <= epsilon + xi_up
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + C @ (xi_down + xi_up)),
        constraints={"below": below, "above": above, "slack_down": xi_down >= 0, "slack_up": xi_up >= 0},
        recover=lambda: space.candidate(w, b, beta=multipliers(above) - multipliers(below)),
    )


def one_slack(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σξ  subject to  |wᵀzₙ + b − yₙ| ≤ ε + ξₙ,  ξ ≥ 0."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    xi = cp.Variable(y.size, name="xi")
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + C @ xi),
        constraints={
            "tube": cp.abs(space.rows @ w + b - y) <= setting(problem, "epsilon") + xi,
            "slack": xi >= 0,
        },
        recover=lambda: space.candidate(w, b),
    )


def tube(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ max(0, |wᵀzₙ + b − yₙ| − ε)."""
    space, C = space_of(problem), costs(problem)
    w, b = space.variables()
    errors = cp.pos(cp.abs(space.rows @ w + b - targets(problem)) - setting(problem, "epsilon"))
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w, b))


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ max(0, |wᵀzₙ + b − yₙ| − ε)."""
    space = space_of(problem)
    w, b = space.variables()
    errors = cp.pos(cp.abs(space.rows @ w + b - targets(problem)) - setting(problem, "epsilon"))
    return regularised(problem, cp.sum_squares(w), errors, lambda: space.candidate(w, b))


def dual(problem: Problem) -> Formulation:
    """max −½ βᵀKβ + yᵀβ − ε Σ(α^∧ + α^∨)  with β = α^∧ − α^∨,  subject to  Σβ = 0,  0 ≤ α^∧, α^∨ ≤ C."""
    y, C, epsilon = targets(problem), costs(problem), setting(problem, "epsilon")
    down, up = cp.Variable(y.size, name="alpha_down"), cp.Variable(y.size, name="alpha_up")
    beta = up - down
    return Formulation(
        cp.Maximize(-squared_norm(problem, beta) / 2 + y @ beta - epsilon * cp.sum(up + down)),
        constraints={
            "balance": cp.sum(beta) == 0,
            "lower_down": down >= 0,
            "lower_up": up >= 0,
            "upper_down": down <= C,
            "upper_up": up <= C,
        },
        recover=lambda: Candidate(beta=beta.value, overlap=np.minimum(up.value, down.value)),
    )


FORMS = {"two-slack": two_slack, "one-slack": one_slack, "tube": tube, "lambda": lambda_form}
