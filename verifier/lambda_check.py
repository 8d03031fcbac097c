"""Judges C = 1/(2λ): the λ form's minimiser, and N/(2λ) times its value, must be the C form's."""

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.report import LambdaCheck, Report
from dualgap.verifier.verdict import certify

AGREEMENT = 1e-6  # the λ form is left unpolished, so that it owes nothing to the C form
DISAGREEMENT = 1e-3  # of two values for one point, far beyond a solver's tolerance
_U = 2.0**-53


def judge_lambda_form(optimum: Report, found: Candidate | None, value: float | None) -> LambdaCheck:
    """`found` solves the λ form on the rows of positive weight, and `value` is its own, times N/(2λ)."""
    problem = optimum.problem.weighted_rows()
    judged = None if found is None else certify(problem, found, 0.5)
    if judged is None or value is None or judged.primal is None or optimum.primal is None:
        return LambdaCheck(None, problem.lam, None, None, None)
    # What rounding can do to a score, so that the error of K's factor is not taken for a refutation.
    score_error = 8 * _U * (abs(judged.b or 0) + np.abs(problem.y).max())
    if judged.w is not None and optimum.w is not None:
        distance = np.linalg.norm(judged.w - optimum.w)
    else:
        assert judged.coefficients is not None and optimum.coefficients is not None
        difference = judged.coefficients - optimum.coefficients[optimum.problem.weights > 0]
        K = problem.gram()
        distance = np.sqrt(max(difference @ K @ difference, 0))
        score_error += 2 * problem.n_samples * _U * K.max() * np.abs(judged.coefficients).sum()
    rounding = score_error * problem.costs.sum()
    excess = max(abs(value - optimum.primal), judged.primal - optimum.primal)
    holds = None  # a poor solve proves nothing
    if excess <= (AGREEMENT * optimum.primal or rounding):
        holds = True
    elif abs(value - judged.primal) > DISAGREEMENT * judged.primal + 10 * rounding:
        holds = False
    objective = value * 2 * problem.lam / problem.n_samples
    return LambdaCheck(holds, problem.lam, objective, value, float(distance) / (optimum.w_norm or 1.0))
