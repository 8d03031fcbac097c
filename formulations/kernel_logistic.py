"""Kernel logistic regression: w = Σ βₙzₙ by the representer theorem, and no b."""

from dataclasses import replace

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations import logistic
from dualgap.formulations.constants import costs, targets
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import represented, space_of


def in_w(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ ln(1 + exp(−yₙwᵀzₙ))."""
    space, C = space_of(problem), costs(problem)
    w, _ = space.variables()
    errors = cp.logistic(-space.signed(targets(problem)) @ w)
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w))


def representer(problem: Problem) -> Formulation:
    """min ½ βᵀKβ + C Σ ln(1 + exp(−yₙ(Kβ)ₙ))."""
    y, C = targets(problem), costs(problem)
    beta = cp.Variable(y.size, name="beta")
    norm, scores = represented(problem, beta)
    return Formulation(
        cp.Minimize(norm / 2 + C @ cp.logistic(-cp.multiply(y, scores))),
        recover=lambda: Candidate(coefficients=beta.value),
    )


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ ln(1 + exp(−yₙwᵀzₙ))."""
    space = space_of(problem)
    w, _ = space.variables()
    errors = cp.logistic(-space.signed(targets(problem)) @ w)
    return regularised(problem, cp.sum_squares(w), errors, lambda: space.candidate(w))


def lambda_representer(problem: Problem) -> Formulation:
    """min (λ/N) βᵀKβ + (1/N) Σ ln(1 + exp(−yₙ(Kβ)ₙ))."""
    y = targets(problem)
    beta = cp.Variable(y.size, name="beta")
    norm, scores = represented(problem, beta)
    errors = cp.logistic(-cp.multiply(y, scores))
    return regularised(problem, norm, errors, lambda: Candidate(coefficients=beta.value))


def dual(problem: Problem) -> Formulation:
    """The entropy dual of logistic regression; with no b there is no equality."""
    return replace(logistic.dual(problem), constraints={})


FORMS = {
    "representer": representer,
    "w": in_w,
    "lambda": lambda_form,
    "lambda-representer": lambda_representer,
}
