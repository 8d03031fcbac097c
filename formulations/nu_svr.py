"""ν-SVR: the tube's ε is a variable, and ν is the price of a wide one. N counts samples by weight."""

import cvxpy as cp
import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, sample_count, setting, targets
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.space import space_of, squared_norm


def price(problem: Problem) -> cp.Expression:
    """CνN."""
    return setting(problem, "C") * setting(problem, "nu") * sample_count(problem)


def two_slack(problem: Problem) -> Formulation:
    """min ½wᵀw + CνNε + C Σ(ξ^∨ + ξ^∧)  subject to  −ε − ξₙ^∨ ≤ yₙ − wᵀzₙ − b ≤ ε + ξₙ^∧,  ξ ≥ 0,  ε ≥ 0."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    epsilon = cp.Variable(name="epsilon")
    xi_down, xi_up = cp.Variable(y.size, name="xi_down"), cp.Variable(y.size, name="xi_up")
    residual = y - space.rows @ w - b
    below, above = -epsilon - xi_down <= residual, residual <= epsilon + xi_up
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + price(problem) * epsilon + C @ (xi_down + xi_up)),
        constraints={
            "below": below,
            "above": above,
            "slack_down": xi_down >= 0,
            "slack_up": xi_up >= 0,
            "width": epsilon >= 0,
        },
        recover=lambda: space.candidate(w, b, beta=multipliers(above) - multipliers(below)),
    )


def tube(problem: Problem) -> Formulation:
    """min ½wᵀw + CνNε + C Σ max(0, |wᵀzₙ + b − yₙ| − ε)  subject to  ε ≥ 0."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    epsilon = cp.Variable(name="epsilon")
    errors = cp.pos(cp.abs(space.rows @ w + b - y) - epsilon)
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 + price(problem) * epsilon + C @ errors),
        constraints={"width": epsilon >= 0},
        recover=lambda: space.candidate(w, b),
    )


def dual(problem: Problem) -> Formulation:
    """max −½ βᵀKβ + yᵀβ  with β = α^∧ − α^∨,  subject to  Σβ = 0,  Σ(α^∧ + α^∨) ≤ CνN,  0 ≤ α^∧, α^∨ ≤ C."""
    y, C = targets(problem), costs(problem)
    down, up = cp.Variable(y.size, name="alpha_down"), cp.Variable(y.size, name="alpha_up")
    beta = up - down
    return Formulation(
        cp.Maximize(-squared_norm(problem, beta) / 2 + y @ beta),
        constraints={
            "balance": cp.sum(beta) == 0,
            "share": cp.sum(up + down) <= price(problem),
            "lower_down": down >= 0,
            "lower_up": up >= 0,
            "upper_down": down <= C,
            "upper_up": up <= C,
        },
        recover=lambda: Candidate(beta=beta.value, overlap=np.minimum(up.value, down.value)),
    )


FORMS = {"two-slack": two_slack, "tube": tube}
