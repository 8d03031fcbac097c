"""Checks of what `solve`, `verify` and `check` are given."""

from dualgap.core.errors import InputError
from dualgap.core.numbers import parameter
from dualgap.core.problem import Problem


def check_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        kind = type(problem).__name__
        raise InputError(f"expected a problem, such as dualgap.soft_svm(X, y), but got a {kind}")


def tolerance(tol: float) -> float:
    if not parameter("tol", tol) < 1:
        raise InputError(f"tol is a relative gap, so it must be below 1, not {tol}")
    return float(tol)
