"""What `solve`, `verify` and `check` are given, and the checks of it."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral

from dualgap.core.errors import InputError
from dualgap.core.numbers import parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers.budget import Budget


@dataclass(frozen=True)
class Request:
    """What `verify` or `solve` was asked for, on a model without a dual."""

    tol: float = 1e-9
    budget: Budget = field(default_factory=Budget)
    exact: bool = False
    solver: str | None = None
    form: str | None = None
    verify: Callable[..., Report] | None = None  # given by `verify`, to solve an SVM through cvxpy


def is_program(given: object) -> bool:
    """Whether it is a cvxpy problem, or holds one. Whoever has one has loaded cvxpy, so this need not."""
    cvxpy = sys.modules.get("cvxpy")
    return cvxpy is not None and isinstance(getattr(given, "cvxpy", given), cvxpy.Problem)


def check_problem(problem: object) -> None:
    if is_program(problem):
        raise InputError(
            "expected one of dualgap's models, such as dualgap.soft_svm(X, y); for a cvxpy problem, "
            "dualgap.verify(problem) solves and proves it, and dualgap.check(problem) judges your own solve"
        )
    if not isinstance(problem, Problem):
        kind = type(problem).__name__
        raise InputError(f"expected a problem, such as dualgap.soft_svm(X, y), but got a {kind}")


def tolerance(tol: float) -> float:
    if not parameter("tol", tol) < 1:
        raise InputError(f"tol is a relative gap, so it must be below 1, not {tol}")
    return float(tol)


def absolute_tolerance(atol: float) -> float:
    return float(parameter("atol", atol, sign="non-negative"))


def time_limit(max_time: float | None) -> float:
    if max_time is None or max_time == math.inf:
        return math.inf
    return float(parameter("max_time", max_time, sign="non-negative"))


def refuse_options(kind: str, **options: object) -> None:
    """These belong to the other kind of problem, and none may be ignored."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} does not apply to {kind}; leave it out")


def check_warm_start(earlier: object) -> None:
    if earlier is not None and not isinstance(earlier, Report):
        raise InputError(f"warm_start must be the report of an earlier solve, not {type(earlier).__name__}")


def whole_option(problem: Problem, name: str, default: int = 0) -> int:
    if (value := problem.options.get(name)) is None:
        return default
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 0:
        raise InputError(f"{name} must be a whole number of 0 or more, not {value!r}")
    return int(value)
