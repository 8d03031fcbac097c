"""How far a model is above the optimum. Only its w and b are judged; the dual point may be anyone's."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.nu import multiplier_sum
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Verdict
from dualgap.verifier.blame import objective_range
from dualgap.verifier.digits import lower_text, upper_text
from dualgap.verifier.outcomes import joint_verdict
from dualgap.verifier.rounding.arithmetic import round_down, round_up
from dualgap.verifier.verdict import certify

Range = tuple[float, float]  # a lower and an upper bound, neither negative; they may be infinite


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Judged(Report):
    """The report on a model's answer to one problem. `primal` is the model's own objective."""

    objective: Range
    optimal_value: Range
    suboptimality: Range  # of (objective − optimal value)/optimal value
    optimum: Report

    def to_dict(self) -> dict[str, Any]:
        finite = [end if math.isfinite(end) else None for end in self.suboptimality]
        return super().to_dict() | {"suboptimality": finite}


def values_of(report: Report) -> dict[str, Any]:
    """A report's fields, from which to make one of a wider class."""
    return {field.name: getattr(report, field.name) for field in fields(report)}


def against_optimum(
    problem: Problem, point: Candidate, optimum: Report, tol: float, own: Report | None = None
) -> Judged:
    """A primal point against a solve of its problem.

    `own`, the report on the point with its own multipliers, gives the residuals and roles that are shown.
    """
    if optimum.verdict == Verdict.INFEASIBLE:
        raise InputError("no boundary separates this data, so the hard margin has no optimum; use a finite C")
    expansion = point.beta if point.coefficients is None else point.coefficients
    dual_point = None if optimum.point is None else optimum.point.beta
    candidate = Candidate(dual_point, point.w, expansion if point.w is None else None, point.b)
    report = certify(problem, candidate, tol)
    if report.dual is None:
        raise InputError("the model's objective overflows on this data; check that it is the training data")
    faults = tuple(fault for fault in report.faults if fault.condition in ("primal_feasibility", "intercept"))
    objective = _objective(report)
    attained = math.inf if optimum.primal is None else optimum.primal
    optimal_value = max(report.dual, optimum.dual or 0.0, 0.0), min(attained, objective[1])
    shown = report if own is None or own.kkt is None else own
    shown = replace(shown, tol=tol, rounding=report.rounding, faults=faults, exact=None, notes=report.notes)
    judged = _judged(shown, objective, optimal_value, optimum)
    if problem.loss.hard and judged.verdict == Verdict.OPTIMAL and report.verdict != Verdict.OPTIMAL:
        judged = replace(judged, verdict=Verdict.UNDECIDED)  # the upper bound is for a stretched point
    step = Step("the model", None, judged.verdict, report.relative_gap, None, report.primal, report.dual)
    return replace(judged, route=(*optimum.route, step))


def from_bounds(report: Report, objective: Range, optimum: Report) -> Judged:
    """A point whose objective has been bounded apart, against a report with both bounds on the optimum."""
    assert optimum.dual is not None and optimum.primal is not None
    return _judged(report, objective, (optimum.dual, min(optimum.primal, objective[1])), optimum)


def _objective(report: Report) -> Range:
    if any(fault.condition == "primal_feasibility" for fault in report.faults):
        return math.inf, math.inf  # a hard margin is violated
    if report.primal is None or (own := objective_range(report)) is None:
        return 0.0, math.inf  # it may be
    return max(own[0], 0.0), report.primal


def against_nu_optimum(judged: Judged, solved: Report, optimum: Report) -> Judged:
    """A model of a ν form, judged so far in the C form that it implies, against the `solved` ν form.

    The model chose its C or ε itself, so it may be the optimum of that C form and still miss ν. `optimum` is
    the ν form's in the scale of a C form, and is only shown.
    """
    if judged.verdict == Verdict.NOT_OPTIMAL:
        return replace(judged, optimum=optimum)
    low, high = nu_bounds(solved, judged.problem)
    return _judged(judged, judged.objective, (low, min(high, judged.optimal_value[1])), optimum)


def nu_bounds(solved: Report, problem: Problem) -> Range:
    """The bounds of a report on a ν form, in the terms of `problem`, which is one of its C forms.

    With M = ν ΣCₙ, the ν form's objective is P + Mε in regression. Else it is P/C² − Mm/C, where the C form's
    margin m is 1, or 2 for one class.
    """
    if solved.dual is None or solved.primal is None:
        return 0.0, math.inf
    mass, C = multiplier_sum(solved.problem), problem.exact.C
    if problem.model.has_tube:
        scale, shift = Fraction(1), -mass * problem.exact.epsilon
    else:
        scale, shift = C**2, C * mass * (1 if problem.free_b else 2)
    return _outward(scale * Fraction(solved.dual) + shift, scale * Fraction(solved.primal) + shift)


def _exact_sum(values: Iterable[float]) -> Fraction:
    return sum(map(Fraction, values), Fraction(0))


def summed(reports: Sequence[Judged]) -> Judged:
    """The report on a model of independent parts: their sums, and `optimal` only if each part is."""
    first = reports[0]
    if len(reports) == 1:
        return first
    rounding = sum(report.rounding or 0 for report in reports)
    bare = Report(problem=first.problem, verdict=None, reason="", tol=first.tol, rounding=rounding)
    objective = _total([report.objective for report in reports])
    optimal_value = _total([report.optimal_value for report in reports])
    verdict = joint_verdict(report.verdict for report in reports)
    return _judged(bare, objective, optimal_value, first.optimum, verdict)


def _total(ranges: Sequence[Range]) -> Range:
    low, high = (math.inf if math.inf in ends else _exact_sum(ends) for ends in zip(*ranges, strict=True))
    return _outward(low, high)


def _judged(
    report: Report, objective: Range, optimal_value: Range, optimum: Report, verdict: Verdict | None = None
) -> Judged:
    (low, high), tol = suboptimality(objective, optimal_value), report.tol
    if verdict is None:
        verdict = Verdict.OPTIMAL if high <= tol else Verdict.NOT_OPTIMAL if low > tol else Verdict.UNDECIDED
    findings: dict[str, Any] = {
        "verdict": verdict,
        "reason": f"its objective is {excess_text(low, high)} above the optimum",
        "primal": objective[1] if math.isfinite(objective[1]) else None,
        "dual": optimal_value[0],
        "at_fault": "primal" if verdict == Verdict.NOT_OPTIMAL else None,
        "objective": objective,
        "optimal_value": optimal_value,
        "suboptimality": (low, high),
        "optimum": optimum,
    }
    return Judged(**values_of(report) | findings)


def suboptimality(objective: Range, optimal_value: Range) -> Range:
    """Bounds on (objective − optimal value)/optimal value. It is 0 where both are 0."""
    (least, most), (low, high) = objective, optimal_value
    return _outward(_excess(least, high), _excess(most, low))


def _excess(objective: float, optimum: float) -> Fraction | float:
    if objective == math.inf or objective > optimum == 0:
        return math.inf
    return Fraction(objective) / Fraction(optimum) - 1 if objective > optimum else 0


def _outward(low: Fraction | float, high: Fraction | float) -> Range:
    """Exact or infinite bounds as floats, with 0 for what is negative."""
    least = math.inf if low == math.inf else round_down(Fraction(min(max(low, 0), sys.float_info.max)))
    most = math.inf if high > sys.float_info.max else round_up(Fraction(max(high, 0)))
    return least, most


def excess_text(low: float, high: float) -> str:
    """What can stand before "above the optimum": one figure if both bounds round to it, else the two."""
    if percent(low) == percent(high):
        return percent(high)
    least, most = float(lower_text(low, 2)), float(upper_text(high, 2))
    if high == math.inf:
        return f"at least {percent(least)}"
    return f"between {percent(least)} and {percent(most)}" if low else f"at most {percent(most)}"


def percent(share: float) -> str:
    if share == math.inf:
        return "infinitely far"
    if 0 < share < 1e-4 or share >= 1e6:
        return f"{share:.1e}"
    return f"{100 * share:,.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"
