"""The one-class SVM in its ν form: the boundary is wᵀz = ρ, so b = −ρ. N counts samples by weight."""

from dataclasses import replace

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import sample_count, sample_weights, setting
from dualgap.formulations.formulation import Formulation, multipliers
from dualgap.formulations.space import space_of, squared_norm


def slack(problem: Problem) -> Formulation:
    """min ½wᵀw − νNρ + Σξ  subject to  wᵀzₙ ≥ ρ − ξₙ,  ξ ≥ 0."""
    space, s = space_of(problem), sample_weights(problem.weights)
    nu, N = setting(problem, "nu"), sample_count(problem)
    w, _ = space.variables()
    rho, xi = cp.Variable(name="rho"), cp.Variable(s.size, name="xi")
    margin = space.rows @ w >= rho - xi
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 - nu * N * rho + s @ xi),
        constraints={"margin": margin, "slack": xi >= 0},
        recover=lambda: replace(space.candidate(w, beta=multipliers(margin)), b=-float(rho.value)),
    )


def hinge(problem: Problem) -> Formulation:
    """min ½wᵀw − νNρ + Σ max(0, ρ − wᵀzₙ)."""
    space, s = space_of(problem), sample_weights(problem.weights)
    nu, N = setting(problem, "nu"), sample_count(problem)
    w, _ = space.variables()
    rho = cp.Variable(name="rho")
    return Formulation(
        cp.Minimize(cp.sum_squares(w) / 2 - nu * N * rho + s @ cp.pos(rho - space.rows @ w)),
        recover=lambda: replace(space.candidate(w), b=-float(rho.value)),
    )


def dual(problem: Problem) -> Formulation:
    """max −½ αᵀKα  subject to  Σα = νN,  0 ≤ α ≤ 1."""
    s, nu, N = sample_weights(problem.weights), setting(problem, "nu"), sample_count(problem)
    alpha = cp.Variable(s.size, name="alpha")
    return Formulation(
        cp.Maximize(-squared_norm(problem, alpha) / 2),
        constraints={"share": cp.sum(alpha) == nu * N, "lower": alpha >= 0, "upper": alpha <= s},
        recover=lambda: Candidate(beta=alpha.value),
    )


FORMS = {"slack": slack, "hinge": hinge}
