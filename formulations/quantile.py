"""Quantile regression. ∧ (up) is a target above its score, and ∨ (down) one below it."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, setting, targets
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def two_slack(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ(τξ^∧ + (1 − τ)ξ^∨)  subject to  −ξₙ^∨ ≤ yₙ − wᵀzₙ − b ≤ ξₙ^∧,  ξ^∨ ≥ 0,  ξ^∧ ≥ 0."""
    space, y, C, tau = space_of(problem), targets(problem), costs(problem), setting(problem, "tau")
    w, b = space.variables()
    xi_down, xi_up = cp.Variable(y.size, name="xi_down"), cp.Variable(y.size, name="xi_up")
    residual = y - space.rows @ w - b
    below, above = -xi_down <= residual, residual <= xi_up
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + C @ (tau * xi_up + (1 - tau) * xi_down)),
        constraints={"below": below, "above": above, "slack_down": xi_down >= 0, "slack_up": xi_up >= 0},
        recover=lambda: space.candidate(w, b, beta=multipliers(above) - multipliers(below)),
    )


def pinball(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ max(τrₙ, (τ − 1)rₙ)  with rₙ = yₙ − wᵀzₙ − b."""
    space, C, tau = space_of(problem), costs(problem), setting(problem, "tau")
    w, b = space.variables()
    residual = targets(problem) - space.rows @ w - b
    errors = cp.maximum(tau * residual, (tau - 1) * residual)
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w, b))


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ max(τrₙ, (τ − 1)rₙ)."""
    space, tau = space_of(problem), setting(problem, "tau")
    w, b = space.variables()
    residual = targets(problem) - space.rows @ w - b
    errors = cp.maximum(tau * residual, (tau - 1) * residual)
    return regularised(problem, cp.sum_squares(w), errors, lambda: space.candidate(w, b))


def dual(problem: Problem) -> Formulation:
    """max yᵀβ − ½ βᵀKβ  subject to  Σβ = 0,  C(τ − 1) ≤ β ≤ Cτ."""
    y, C, tau = targets(problem), costs(problem), setting(problem, "tau")
    beta = cp.Variable(y.size, name="beta")
    return Formulation(
        cp.Maximize(y @ beta - squared_norm(problem, beta) / 2),
        constraints={"balance": cp.sum(beta) == 0, "lower": beta >= C * (tau - 1), "upper": beta <= C * tau},
        recover=lambda: Candidate(beta=beta.value),
    )


FORMS = {"two-slack": two_slack, "pinball": pinball, "lambda": lambda_form}
