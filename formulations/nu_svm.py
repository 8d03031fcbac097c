"""The ν-SVM: the margin ρ is a variable, and ν is the price of a narrow one. N counts samples by weight."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import sample_count, sample_weights, setting, targets
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.space import space_of, squared_norm


def slack(problem: Problem) -> Formulation:
    """min ½wᵀw − νNρ + Σξ  subject to  yₙ(wᵀzₙ + b) ≥ ρ − ξₙ,  ξ ≥ 0."""
    space, y, s = space_of(problem), targets(problem), sample_weights(problem.weights)
    nu, N = setting(problem, "nu"), sample_count(problem)
    w, b = space.variables()
    rho, xi = cp.Variable(name="rho"), cp.Variable(y.size, name="xi")
    margin = space.signed(y) @ w + y * b >= rho - xi
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 - nu * N * rho + s @ xi),
        constraints={"margin": margin, "slack": xi >= 0},
        recover=lambda: space.candidate(w, b, beta=y.value * multipliers(margin)),
    )


def hinge(problem: Problem) -> Formulation:
    """min ½wᵀw − νNρ + Σ max(0, ρ − yₙ(wᵀzₙ + b))."""
    space, y, s = space_of(problem), targets(problem), sample_weights(problem.weights)
    nu, N = setting(problem, "nu"), sample_count(problem)
    w, b = space.variables()
    rho = cp.Variable(name="rho")
    errors = cp.pos(rho - space.signed(y) @ w - y * b)
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 - nu * N * rho + s @ errors), recover=lambda: space.candidate(w, b)
    )


def dual(problem: Problem) -> Formulation:
    """max −½ αᵀQα  subject to  yᵀα = 0,  Σα = νN,  0 ≤ α ≤ 1."""
    y, s = targets(problem), sample_weights(problem.weights)
    nu, N = setting(problem, "nu"), sample_count(problem)
    alpha = cp.Variable(y.size, name="alpha")
    return Formulation(
        cp.Maximize(-squared_norm(problem, cp.multiply(y, alpha)) / 2),
        constraints={
            "balance": y @ alpha == 0,
            "share": cp.sum(alpha) == nu * N,
            "lower": alpha >= 0,
            "upper": alpha <= s,
        },
        recover=lambda: Candidate(beta=y.value * alpha.value),
    )


FORMS = {"slack": slack, "hinge": hinge}
