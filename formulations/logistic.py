"""L2-regularised logistic regression, with a free b."""

import cvxpy as cp

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.formulations.constants import costs, targets
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.lambda_form import regularised
from dualgap.formulations.space import space_of, squared_norm


def cross_entropy(problem: Problem) -> Formulation:
    """min ½wᵀw + C Σ ln(1 + exp(−yₙ(wᵀzₙ + b)))."""
    space, y, C = space_of(problem), targets(problem), costs(problem)
    w, b = space.variables()
    errors = cp.logistic(-space.signed(y) @ w - y * b)
    return Formulation(cp.Minimize(cp.sum_squares(w) / 2 + C @ errors), recover=lambda: space.candidate(w, b))


def lambda_form(problem: Problem) -> Formulation:
    """min (λ/N) wᵀw + (1/N) Σ ln(1 + exp(−yₙ(wᵀzₙ + b)))."""
    space, y = space_of(problem), targets(problem)
    w, b = space.variables()
    errors = cp.logistic(-space.signed(y) @ w - y * b)
    return regularised(problem, cp.sum_squares(w), errors, lambda: space.candidate(w, b))


def dual(problem: Problem) -> Formulation:
    """max C Σ H(α/C) − ½ αᵀQα  subject to  yᵀα = 0,  where H(p) = −p ln p − (1 − p) ln(1 − p)."""
    y, C = targets(problem), costs(problem)
    alpha = cp.Variable(y.size, name="alpha")
    entropy = cp.entr(alpha / C) + cp.entr(1 - alpha / C)
    return Formulation(
        cp.Maximize(C @ entropy - squared_norm(problem, cp.multiply(y, alpha)) / 2),
        constraints={"balance": y @ alpha == 0},
        recover=lambda: Candidate(beta=y.value * alpha.value),
    )


FORMS = {"cross-entropy": cross_entropy, "lambda": lambda_form}
