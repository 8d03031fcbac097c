"""Verdicts on somebody's answer that take a second report: that of the optimum, found apart."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

from dualgap.core.candidate import Candidate
from dualgap.core.report import Fault, Report, Verdict
from dualgap.verifier.digits import proved_value
from dualgap.verifier.outcomes import withdrawn
from dualgap.verifier.rounding.arithmetic import round_down, round_up
from dualgap.verifier.verdict import certify

_EIGHT_U = Fraction(1, 2**50)  # covers the few roundings between a proof's fractions and a report's floats


def objective_range(report: Report) -> tuple[float, float] | None:
    """(low, high) around the primal objective of the very point that was judged.

    `rounding` is half the widths of the primal's and the dual's intervals, so twice it covers either.
    """
    if report.primal is None or report.rounding is None or report.w_norm is None:
        return None
    # A hard margin's bound is for a stretched w, and not for the given one.
    value = Fraction(report.w_norm) ** 2 / 2 if report.problem.is_hard else Fraction(report.primal)
    low = _moved(value, -_EIGHT_U) - 2 * Fraction(report.rounding)
    return round_down(low), round_up(_moved(value, _EIGHT_U))


def blame_primal(report: Report, optimum: Report) -> Report:
    """Where only the primal side is the user's, only a broken constraint or a better point counts."""
    if (reason := _against_primal(report, optimum)) is not None:
        return report._with(verdict=Verdict.NOT_OPTIMAL, at_fault="primal", reason=reason)
    if report.verdict != Verdict.NOT_OPTIMAL:
        return report
    reason = f"no better point is known, and no dual point was found that proves this one ({optimum.reason})"
    return withdrawn(report, reason)


def blame_sides(report: Report, optimum: Report, has_primal: bool) -> Report:
    """Say which side is at fault: a large gap between a good w and a poor α says nothing against w."""
    if optimum.verdict == Verdict.INFEASIBLE:
        return optimum
    primal_is_off, dual_is_off = _against_primal(report, optimum) is not None, _dual_is_off(report, optimum)
    if report.verdict == Verdict.UNDECIDED and not has_primal:
        primal_is_off = False  # what is wrong with Σβz may be only the rounding of α
    if primal_is_off and dual_is_off:
        side, remark = "both", "both sides are at fault"
    elif primal_is_off:
        primal = "w or b" if has_primal else "b, or the w that α gives,"
        side, remark = "primal", f"{primal} is at fault, not the dual value"
    elif dual_is_off:
        side, remark = "dual", "α is at fault, and nothing is shown against w and b"
    else:
        return report
    reason = report.reason if report.verdict == Verdict.NOT_OPTIMAL else "a better point exists"
    return report._with(verdict=Verdict.NOT_OPTIMAL, at_fault=side, reason=f"{reason}; {remark}")


def may_be_best_intercept(b: Any, optimum: Report) -> bool:
    """Our w is within √(2·gap) of the optimal one, and the best b moves no further than the scores do."""
    if optimum.gap is None or optimum.b_range is None or optimum.b is None:
        return True
    low, high = (0, optimum.gap) if optimum.exact is None else optimum.exact.enclosure
    radius = math.sqrt(2 * abs(float(high - low)) * optimum.problem.diagonal().max())
    radius += _EIGHT_U * abs(optimum.b)
    return bool(optimum.b_range[0] - radius <= b <= optimum.b_range[1] + radius)


def judge_side(
    optimum: Report, side: str, found: Candidate | None, claims_no_optimum: bool, tol: float
) -> tuple[str | None, float | None, str | None]:
    """The finding on a solver's answer to one side, its relative gap, and a constraint that it breaks.

    The other side is the optimum's, so whatever gap is left is this side's.
    """
    if found is None and not claims_no_optimum:
        return None, None, None
    if optimum.verdict == Verdict.INFEASIBLE:
        return "infeasible" if side == "primal" else "unbounded", None, None
    if optimum.verdict == Verdict.UNBOUNDED:
        return "unbounded" if side == "primal" else "infeasible", None, None
    if found is None and optimum.primal is not None:
        return "an optimum exists", None, None
    if found is None or optimum.verdict != Verdict.OPTIMAL or optimum.point is None:
        return Verdict.UNDECIDED, None, None
    pair = joined(found, optimum.point) if side == "primal" else joined(optimum.point, found)
    report = certify(optimum.problem, pair, tol)
    broken = _fault(report, "primal_feasibility", "dual_feasibility")
    return report.verdict, report.relative_gap, broken.message if broken else None


def joined(primal: Candidate, dual: Candidate) -> Candidate:
    """The primal point of one candidate with the dual point of another."""
    expansion = primal.beta if primal.coefficients is None and primal.w is None else primal.coefficients
    return replace(primal, beta=dual.beta, overlap=dual.overlap, coefficients=expansion)


def _moved(value: Fraction | float, share: Fraction) -> Fraction:
    """By a share of its size. The optimum of a ν form may be negative."""
    return Fraction(value) + share * abs(Fraction(value))


def _fault(report: Report, *conditions: str) -> Fault | None:
    return next((fault for fault in report.faults if fault.condition in conditions), None)


def _against_primal(report: Report, optimum: Report) -> str | None:
    """Why the primal point is not optimal, if that is proved."""
    if broken := _fault(report, "primal_feasibility", "slack"):
        return broken.message
    if (own := objective_range(report)) is None or optimum.primal is None:
        return None
    if own[0] <= _moved(optimum.primal, Fraction(report.tol)):
        return None
    best = proved_value(optimum.dual, optimum.primal, 12)
    return f"its primal objective is {proved_value(*own, 12)}, and the optimum is {best}"


def _dual_is_off(report: Report, optimum: Report) -> bool:
    if _fault(report, "dual_feasibility"):
        return True
    if report.dual is None or optimum.dual is None or report.rounding is None:
        return False
    high = Fraction(report.dual) + 2 * Fraction(report.rounding)
    return high < _moved(optimum.dual, -Fraction(report.tol) - _EIGHT_U)
