"""Kernel ridge regression: ridge regression with w = Σ βₙzₙ by the representer theorem."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, targets
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.ridge import dual, in_w, lambda_form
from dualgap.formulations.space import represented

__all__ = ["FORMS", "dual"]


def representer(problem: Problem) -> Formulation:
    """min ½ βᵀKβ + C Σ (yₙ − (Kβ)ₙ)²."""
    y, C = targets(problem), costs(problem)
    beta = cp.Variable(y.size, name="beta")
    norm, scores = represented(problem, beta)
    return Formulation(
        cp.Minimize(norm / 2 + C @ cp.square(y - scores)),
        recover=lambda: Candidate(coefficients=beta.value),
    )


def lambda_representer(problem: Problem) -> Formulation:
    """min (λ/N) βᵀKβ + (1/N) Σ (yₙ − (Kβ)ₙ)²."""
    y = targets(problem)
    beta = cp.Variable(y.size, name="beta")
    norm, scores = represented(problem, beta)
    return regularised(problem, norm, cp.square(y - scores), lambda: Candidate(coefficients=beta.value))


FORMS = {
    "representer": representer,
    "w": in_w,
    "lambda": lambda_form,
    "lambda-representer": lambda_representer,
}
