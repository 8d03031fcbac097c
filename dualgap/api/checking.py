"""Judges anybody's answer."""

from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.api.finishing import check_exact_size, check_problem, fits_exact, tolerance
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense, real_array
from dualgap.core.problem import Problem
from dualgap.core.report import Fault, Report, Step, Verdict
from dualgap.verifier import certify, certify_ray

MAX_BLAME_ROWS = 1_000  # up to here a failed α is also compared with the optimum, to say which side is wrong


def check(
    problem: Problem,
    *,
    alpha: Any = None,
    beta: Any = None,
    w: Any = None,
    b: Any = None,
    coefficients: Any = None,
    xi: Any = None,
    tol: float = 1e-9,
    exact: bool = False,
) -> Report:
    """Judge an answer as it is given; `faults` says which condition fails, and at which samples.

    The dual point is `alpha`, or `beta` = yα. For SVR it is `beta` = α^∧ − α^∨, or `alpha` = (α^∨, α^∧).
    The primal point is `w`, or with a kernel Σ `coefficients`ₙ zₙ; without either it is Σβₙzₙ.
    Without `b` the best one is taken, and without `xi` the least slack. Given no dual point, the problem
    is solved to get one. Fractions are judged exactly.
    """
    check_problem(problem)
    problem.loss  # noqa: B018 (refuses a model without a dual)
    tol = tolerance(tol)
    if exact:
        check_exact_size(problem)
    given = _candidate(problem, alpha, beta, w, b, coefficients, xi)
    has_primal = given.w is not None or given.coefficients is not None
    if given.beta is None:
        return _check_primal(problem, given, tol, exact)
    report = certify(problem, given, tol, exact=exact)
    if problem.loss.hard and report.primal is None and problem.n_samples <= MAX_BLAME_ROWS:
        signed = np.where(problem.y > 0, given.beta, -given.beta)
        if (infeasible := certify_ray(problem, signed, tol)) is not None:
            return infeasible
    report = replace(report, route=(_step("the given answer", report),))
    if report.verdict == Verdict.OPTIMAL or not (has_primal or problem.n_samples <= MAX_BLAME_ROWS):
        return report
    return _blamed(report, _optimum(problem, tol), has_primal)


def _optimum(problem: Problem, tol: float) -> Report:
    from dualgap.api.reference import reference

    return reference(problem, min(tol, 1e-9))


def _step(name: str, report: Report) -> Step:
    return Step(name, None, report.verdict, report.relative_gap, None, report.primal, report.dual)


def _check_primal(problem: Problem, given: Candidate, tol: float, exact: bool) -> Report:
    """Only the primal side is the user's, so only a better point or a broken constraint counts against it."""
    optimum = _optimum(problem, tol)
    if optimum.point is None:
        return optimum
    if exact:
        from dualgap.api.solving import solve

        optimum = solve(problem, tol=tol, exact=True)
    assert optimum.point is not None
    candidate = replace(given, beta=optimum.point.beta)
    if only_b := given.w is None and given.coefficients is None:
        candidate = replace(optimum.point, b=given.b, slack=given.slack)
    report = certify(problem, candidate, tol, exact=exact)
    report = replace(report, route=(*optimum.route, _step("the given point, with that dual", report)))
    if report.verdict == Verdict.OPTIMAL:
        return report
    if only_b and _own_w_explains(given.b, optimum):
        if not exact and fits_exact(problem):
            return _check_primal(problem, given, tol, exact=True)
        reason = "this b is too close to the best one to be judged without its w; give w or alpha as well"
        return replace(report, verdict=Verdict.UNDECIDED, reason=reason, faults=())
    if _primal_is_off(report, optimum):
        return replace(
            report, verdict=Verdict.NOT_OPTIMAL, at_fault="primal", reason=_excess(report, optimum)
        )
    if report.verdict == Verdict.UNDECIDED:
        return report
    reason = f"no better point is known, and no dual point was found that proves this one ({optimum.reason})"
    return replace(report, verdict=Verdict.UNDECIDED, reason=reason, faults=())


def _own_w_explains(b: Any, optimum: Report) -> bool:
    """Our w is within √(2·gap) of the optimal one, and the best b moves no further than the scores do."""
    if optimum.gap is None or optimum.b_range is None or optimum.b is None:
        return True
    low, high = (0, optimum.gap) if optimum.exact is None else optimum.exact.enclosure
    doubt = np.sqrt(2 * abs(float(high - low)) * optimum.problem.diagonal().max()) + 2.0**-50 * abs(optimum.b)
    return bool(optimum.b_range[0] - doubt <= b <= optimum.b_range[1] + doubt)


def _has(report: Report, condition: str) -> Fault | None:
    return next((fault for fault in report.faults if fault.condition == condition), None)


def _primal_is_off(report: Report, optimum: Report) -> bool:
    if _has(report, "primal_feasibility") or _has(report, "slack"):
        return True
    if report.primal is None or optimum.primal is None or report.rounding is None:
        return False
    # A hard margin's bound is for a stretched w, so the given one's own objective is used.
    value = (report.w_norm or 0) ** 2 / 2 if report.problem.loss.hard else report.primal
    return value - 2 * report.rounding > optimum.primal * (1 + report.tol + 2.0**-50)


def _dual_is_off(report: Report, optimum: Report) -> bool:
    if _has(report, "dual_feasibility"):
        return True
    if report.dual is None or optimum.dual is None or report.rounding is None:
        return False
    return report.dual + 2 * report.rounding < optimum.dual * (1 - report.tol - 2.0**-50)


def _excess(report: Report, optimum: Report) -> str:
    if fault := _has(report, "primal_feasibility") or _has(report, "slack"):
        return fault.message
    return f"its primal objective is {report.primal:.12g}, and another point reaches {optimum.primal:.12g}"


def _blamed(report: Report, optimum: Report, has_primal: bool) -> Report:
    """Say which side is at fault: a large gap between a good w and a poor α says nothing against w."""
    route = (*report.route, *optimum.route)
    if optimum.verdict == Verdict.INFEASIBLE:
        return replace(optimum, route=route)
    primal_is_off, dual_is_off = _primal_is_off(report, optimum), _dual_is_off(report, optimum)
    if report.verdict == Verdict.UNDECIDED and not has_primal:
        primal_is_off = False  # what is wrong with Σβz may be only the rounding of α
    if not (primal_is_off or dual_is_off):
        return replace(report, route=route)
    primal = "w or b" if has_primal else "b, or the w that α gives,"
    if primal_is_off and dual_is_off:
        side, remark = "both", "both sides are at fault"
    elif primal_is_off:
        side, remark = "primal", f"{primal} is at fault, not the dual value"
    else:
        side, remark = "dual", "α is at fault, and nothing is shown against w and b"
    reason = report.reason if report.verdict == Verdict.NOT_OPTIMAL else "a better point exists"
    return replace(
        report, verdict=Verdict.NOT_OPTIMAL, at_fault=side, reason=f"{reason}; {remark}", route=route
    )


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
    if alpha is not None and "epsilon" in problem.model.parameters:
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
