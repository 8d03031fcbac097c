"""Judges anybody's answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from dualgap.api.arguments import (
    absolute_tolerance,
    check_problem,
    is_program,
    refuse_options,
    time_limit,
    tolerance,
)
from dualgap.api.plans import reference
from dualgap.api.remarks import is_tight, with_remarks
from dualgap.core.arrays import real_array
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Verdict
from dualgap.solvers.budget import Budget
from dualgap.solvers.stages import check_exact_size, fits_exact
from dualgap.verifier import certify, certify_ray, withdrawn
from dualgap.verifier.blame import blame_primal, blame_sides, may_be_best_intercept
from dualgap.verifier.ties import ties

if TYPE_CHECKING:
    from dualgap.verifier.programs.report import ProgramReport

REFERENCE_TOL = 1e-9  # the optimum is found to this, however loose the caller's tol
MAX_BLAME_ROWS = 1_000  # up to here a failed α is also compared with the optimum, to say which side is wrong


@overload
def check(
    problem: Problem,
    *,
    alpha: Any = None,
    beta: Any = None,
    w: Any = None,
    b: Any = None,
    coefficients: Any = None,
    xi: Any = None,
    tol: float | None = None,
    exact: bool = False,
    max_time: float | None = None,
) -> Report: ...
@overload
def check(
    problem: Any,
    *,
    values: Mapping[Any, Any] | None = None,
    multipliers: Mapping[Any, Any] | None = None,
    atol: float = 0.0,
    tol: float | None = None,
    exact: bool = False,
    max_time: float | None = None,
) -> "ProgramReport": ...
def check(
    problem: Any,
    *,
    alpha: Any = None,
    beta: Any = None,
    w: Any = None,
    b: Any = None,
    coefficients: Any = None,
    xi: Any = None,
    values: Mapping[Any, Any] | None = None,
    multipliers: Mapping[Any, Any] | None = None,
    atol: float = 0.0,
    tol: float | None = None,
    exact: bool = False,
    max_time: float | None = None,
) -> "Report | ProgramReport":
    """Judge an answer as it is given; `faults` says which condition fails, and where.

    For a model, the dual point is `alpha`, or `beta` = yα. For SVR it is `beta` = α^∧ − α^∨, or `alpha` =
    (α^∨, α^∧). The primal point is `w`, or with a kernel Σ `coefficients`ₙ zₙ; without either it is Σβₙzₙ.
    Without `b` the best one is taken, and without `xi` the least slack. Given no dual point, the problem
    is solved to get one. `tol` is 1e-9 by default.

    For a cvxpy problem, the answer is what its last solve left, or `values` for every variable. The point
    must meet each constraint to `tol` (by default 1e-6) of that entry's terms, and its objective be within
    max(`atol`, `tol`·abs(optimum)) of the optimum. `multipliers`, for any of the constraints and with the
    signs of cvxpy's `dual_value`, are judged too. The problem is left unchanged.

    Fractions are judged exactly. `exact` asks for the optimum in fractions or balls, and `max_time` limits
    the search for it.
    """
    tol, atol, seconds = (
        None if tol is None else tolerance(tol),
        absolute_tolerance(atol),
        time_limit(max_time),
    )
    parts = {"alpha": alpha, "beta": beta, "w": w, "b": b, "coefficients": coefficients, "xi": xi}
    if is_program(problem):
        from dualgap.api.programs import check_program  # it loads cvxpy, which a model does without

        refuse_options("a cvxpy problem, which takes values and multipliers", **parts)
        return check_program(problem, values, multipliers, tol, atol, Budget(seconds), exact)
    check_problem(problem)
    refuse_options("a model", values=values, multipliers=multipliers, atol=atol or None)
    return _check_model(problem, parts, tol or REFERENCE_TOL, exact, Budget(seconds))


def _check_model(problem: Problem, parts: dict[str, Any], tol: float, exact: bool, budget: Budget) -> Report:
    if not problem.model.has_dual:
        raise InputError(f"{problem.model.name} has no dual, so no gap can be computed for it")
    if exact:
        check_exact_size(problem)
    given = _candidate(problem, **parts)
    has_primal = given.w is not None or given.coefficients is not None
    if given.beta is None:
        return _check_primal(problem, given, tol, exact, budget)
    report = certify(problem, given, tol, exact=exact)
    if report.verdict == Verdict.UNBOUNDED:
        return report
    if problem.is_hard and report.primal is None and problem.n_samples <= MAX_BLAME_ROWS:
        signed = np.where(problem.y > 0, given.beta, -given.beta)
        if (infeasible := certify_ray(problem, signed, tol)) is not None:
            return infeasible
    report = report._with(route=(Step.of("the given answer", report),))
    is_small = problem.n_samples <= MAX_BLAME_ROWS
    if report.verdict == Verdict.OPTIMAL:
        is_in_doubt = is_small and not is_tight(report) and ties(report) is not None
        optimum = reference(problem, REFERENCE_TOL, seconds=budget.remaining()) if is_in_doubt else report
        return with_remarks(report, given, optimum)
    if not (has_primal or is_small):
        return report
    optimum = reference(problem, min(tol, REFERENCE_TOL), seconds=budget.remaining())
    report = blame_sides(report, optimum, has_primal)._with(route=(*report.route, *optimum.route))
    return with_remarks(report, given, optimum)


def _check_primal(problem: Problem, given: Candidate, tol: float, exact: bool, budget: Budget) -> Report:
    """Judge a primal point, or a b alone, beside the optimum's dual point."""
    optimum = reference(problem, min(tol, REFERENCE_TOL), exact=exact, seconds=budget.remaining())
    if optimum.point is None:
        return optimum
    candidate = replace(given, beta=optimum.point.beta)
    if only_b := given.w is None and given.coefficients is None:
        candidate = replace(optimum.point, b=given.b, slack=given.slack)
    report = certify(problem, candidate, tol, exact=exact)
    report = report._with(route=(*optimum.route, Step.of("the given point, with that dual", report)))
    if report.verdict == Verdict.OPTIMAL:
        return with_remarks(report, given, optimum)
    if only_b and may_be_best_intercept(given.b, optimum):
        if not exact and fits_exact(problem):
            return _check_primal(problem, given, tol, True, budget)
        reason = "this b is too close to the best one to be judged without its w; give w or alpha as well"
        return withdrawn(report, reason)
    return with_remarks(blame_primal(report, optimum), given, optimum)


def _candidate(
    problem: Problem, alpha: Any, beta: Any, w: Any, b: Any, coefficients: Any, xi: Any
) -> Candidate:
    N, overlap = problem.n_samples, None
    if all(part is None for part in (alpha, beta, w, b, coefficients)):
        raise InputError("there is nothing to check: give alpha, beta, w or b")
    if alpha is not None and beta is not None:
        raise InputError("give alpha or beta, not both")
    if w is not None and coefficients is not None:
        raise InputError("give w or coefficients, not both")
    if w is not None and not problem.is_linear:
        raise InputError("w is defined for the linear kernel only; give alpha, beta or coefficients")
    if alpha is not None and problem.model.has_tube:
        if real_array("alpha", dense(alpha), largest=1e305)[0].shape not in ((2, N), (2 * N,)):
            raise InputError(f"for SVR give beta, or alpha as the pair (α^∨, α^∧) of {N} values each")
        down, up = _values("alpha", alpha, 2 * N).reshape(2, N)
        beta, overlap = up - down, np.minimum(up, down)
    elif alpha is not None:
        alpha = _values("alpha", alpha, N)
        beta = alpha if problem.model.task == "regression" else np.where(problem.y > 0, alpha, -alpha)
    elif beta is not None:
        beta = _values("beta", beta, N)
    if b is not None:
        b = _values("b", b, 1).tolist()[0]
        if not problem.free_b and b != problem.model.intercept:
            raise InputError(f"{problem.model.name} fixes b at {problem.model.intercept}; leave it out")
    return Candidate(
        beta,
        None if w is None else _values("w", w, problem.n_features),
        None if coefficients is None else _values("coefficients", coefficients, N),
        b,
        overlap,
        None if xi is None else _values("xi", xi, N).astype(float),
    )


def _values(name: str, values: Any, count: int) -> Array:
    rounded, exact = real_array(name, dense(values), largest=1e305)
    if rounded.size != count:
        raise InputError(f"the lengths differ: {name} needs {count} values, but has {rounded.size}")
    return (rounded if exact is None else exact).ravel()
