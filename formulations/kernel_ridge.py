"""Kernel ridge regression: ridge regression with w = Σ βₙzₙ by the representer theorem."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.ridge import dual, in_w, lambda_form
from dualgap.formulations.space import squared_norm

__all__ = ["FORMS", "dual"]


def representer(problem: Problem) -> Formulation:
    """min ½ βᵀKβ + C Σ (yₙ − (Kβ)ₙ)²."""
    y, C, K = problem.y, problem.costs, problem.gram()
    beta = cp.Variable(len(y), name="beta")
    return Formulation(
        cp.Minimize(squared_norm(problem, beta) / 2 + C @ cp.square(y - K @ beta)),
        recover=lambda: Candidate(coefficients=beta.value),
    )


FORMS = {"representer": representer, "w": in_w, "lambda": lambda_form}
