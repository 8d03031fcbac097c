"""Kernel logistic regression: w = Σ βₙzₙ by the representer theorem, and no b."""

from dataclasses import replace

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations import logistic
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def in_w(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ ln(1 + exp(−yₙwᵀzₙ))."""
    space, C = space_of(problem), problem.costs
    w, _ = space.variables()
    errors = cp.logistic(-space.signed(problem.y) @ w)
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w))


def representer(problem: Problem) -> Formulation:
    """min ½ βᵀKβ + C Σ ln(1 + exp(−yₙ(Kβ)ₙ))."""
    y, C, K = problem.y, problem.costs, problem.gram()
    beta = cp.Variable(len(y), name="beta")
    return Formulation(
        cp.Minimize(squared_norm(problem, beta) / 2 + C @ cp.logistic(-(y[:, None] * K) @ beta)),
        recover=lambda: Candidate(coefficients=beta.value),
    )


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ ln(1 + exp(−yₙwᵀzₙ))."""
    space = space_of(problem)
    w, _ = space.variables()
    errors = cp.logistic(-space.signed(problem.y) @ w)
    return regularised(problem, cp.sum_squares(w), errors, lambda: space.candidate(w))


def dual(problem: Problem) -> Formulation:
    """The entropy dual of logistic regression; with no b there is no equality."""
    return replace(logistic.dual(problem), constraints={})


FORMS = {"representer": representer, "w": in_w, "lambda": lambda_form}
