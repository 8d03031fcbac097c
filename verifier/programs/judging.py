"""The verdict on somebody else's answer to a program, from a report on its optimum that was found apart."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from flint import fmpq

from dualgap.core.elementary import BITS, precision
from dualgap.core.report import Fault, Verdict
from dualgap.core.wording import number
from dualgap.verifier.digits import lower_text, upper_text
from dualgap.verifier.programs import reasons
from dualgap.verifier.programs.flattening import Block
from dualgap.verifier.programs.naming import part_of, structure_of
from dualgap.verifier.programs.proof import LARGEST_BOUND
from dualgap.verifier.programs.reals import as_fraction, lower, rational, upper
from dualgap.verifier.programs.report import ProgramReport
from dualgap.verifier.programs.violations import Measured, Miss, floats
from dualgap.verifier.rounding.arithmetic import round_up


@precision(BITS)
def judge_point(best: ProgramReport, measured: Measured, cause: str) -> ProgramReport:
    """`best` is neither infeasible nor unbounded, and has the user's tolerances.

    `cause` says why its bounds are no closer.
    """
    proof, value, tol = best._proof, measured.objective, rational(best.tol)
    sign = -1 if proof.program.statement.maximise else 1
    report = replace(best, primal=None, gap=None, relative_gap=None)
    faults = _broken_constraints(measured, best._names, tol)
    optimum, verdict = reasons.optimum(proof), Verdict.UNDECIDED
    if abs(value) < LARGEST_BOUND:
        report = replace(report, primal=float(floats([sign * value])[0]))
    # The optima that a value is near enough to form an interval around it, so the two ends decide.
    low, high = (None if end is None else sign * rational(end) for end in proof.bounds[::sign])
    above = high is not None and value - high > _allowance(best, high)
    below = low is not None and low - value > _allowance(best, low)
    if above or below:
        faults.append(Fault("gap", _too_far(report, value - high if above else value - low)))
    reason = f"{cause}; its objective is {number(report.primal)}, and {optimum}"
    if low is not None and high is not None and report.primal is not None:
        gap, size = max(upper(value) - low, high - lower(value)), proof.least_size
        relative = 0.0 if gap == 0 else _shown(gap / size) if size else None
        report = replace(report, gap=_shown(gap), relative_gap=relative)
        if all(abs(value - end) <= _allowance(best, end) for end in (low, high)):
            verdict, reason = Verdict.OPTIMAL, f"{optimum}, and {_near_enough(report)}"
        elif best.verdict == Verdict.OPTIMAL:
            reason = f"its objective is too near the edge of the tolerance to tell; {optimum}"
    if faults:
        more = f"; {len(faults)} conditions fail in all" if faults[1:] else ""
        reason = faults[0].message + more
        return replace(
            report, verdict=Verdict.NOT_OPTIMAL, reason=reason, faults=(*faults,), at_fault="primal"
        )
    for miss in measured.misses:
        if not all(ratio <= tol for ratio in miss.ratios.flat):
            reason = f"rounding hides whether {_name(miss, measured, best._names)} holds to tol; {optimum}"
            return replace(report, verdict=Verdict.UNDECIDED, reason=reason)
    return replace(report, verdict=verdict, reason=reason)


def judge_claim(best: ProgramReport, solver: str, status: str) -> ProgramReport:
    """For a solver that left no point. `status` is cvxpy's, such as "infeasible_or_unbounded"."""
    claimed = [word for word in (Verdict.INFEASIBLE, Verdict.UNBOUNDED) if word in status]
    said, proof = f"{solver} said {status!r}", best._proof
    if best.verdict in (Verdict.INFEASIBLE, Verdict.UNBOUNDED):
        remark = ", which is right" if best.verdict in claimed else ", which is wrong" * bool(claimed)
        return replace(best, reason=f"{best.reason} ({said}{remark})")
    is_refuted = {Verdict.INFEASIBLE: proof.point is not None, Verdict.UNBOUNDED: proof.low is not None}
    if claimed and all(is_refuted[word] for word in claimed):
        shown = "a feasible point exists" if Verdict.INFEASIBLE in claimed else "the objective has a bound"
        reason = f"{said}, but {shown}; {reasons.optimum(proof)}"
        return replace(best, verdict=Verdict.NOT_OPTIMAL, reason=reason, faults=(Fault("status", reason),))
    return replace(
        best, verdict=Verdict.UNDECIDED, reason=f"{said}, and left no point to judge; {best.reason}"
    )


def _allowance(report: ProgramReport, optimum: fmpq) -> fmpq:
    return max(rational(report.atol), rational(report.tol) * abs(optimum))


def _shown(value: fmpq) -> float:
    return round_up(as_fraction(value)) if value < LARGEST_BOUND else math.inf


def _near_enough(report: ProgramReport) -> str:
    if report.gap == 0:
        return "this point attains it"
    if report.relative_gap is not None and report.relative_gap <= report.tol:
        return f"this point's objective is within a relative {upper_text(report.relative_gap, 1)} of it"
    return f"this point's objective is within {upper_text(report.gap, 1)} of it"


def _too_far(report: ProgramReport, excess: Any) -> str:
    """`excess` is over the nearer bound of the minimum."""
    proof = report._proof
    if report.primal is None:
        return f"its objective overflows, and {reasons.optimum(proof)}"
    distance = lower_text(as_fraction(lower(abs(excess))), 3)
    side = "above" if bool(excess > 0) != proof.program.statement.maximise else "below"
    optimum = reasons.optimum(proof, 12, "the optimum, which")
    words = f"its objective, {report.primal:.12g}, is {distance} {side} {optimum}"
    may_be_zero = proof.gap is not None and proof.least_size == 0 and not report.atol
    return words + "; around 0, only an atol allows any error" * may_be_zero


def _name(miss: Miss, measured: Measured, names: Mapping[Any, str]) -> str:
    place = miss.place
    return str(part_of(place, measured.program, names) if isinstance(place, Block) else structure_of(place))


def _broken_constraints(measured: Measured, names: Mapping[Any, str], tol: fmpq) -> list[Fault]:
    """Worst first, as are the entries of each."""
    found = []
    for miss in measured.misses:
        if broken := [row for row, ratio in enumerate(miss.ratios.flat) if ratio > tol]:
            ratios, name = floats(miss.ratios).ravel(), _name(miss, measured, names)
            rows = tuple(sorted(broken, key=lambda row: -ratios[row]))
            amount, where = floats(miss.amounts).flat[rows[0]], reasons.at_entries(rows, miss.ratios.shape)
            message = f"it misses {name}{where}, by {amount:.3g} ({_share(ratios[rows[0]])})"
            if math.isinf(ratios[rows[0]]):
                message = f"it lies outside {name}{where}"
            found.append((-ratios[rows[0]], Fault("primal_feasibility", message, rows)))
    return [fault for _, fault in sorted(found, key=lambda pair: pair[0])]


def _share(ratio: float) -> str:
    shown = f"{ratio:.2g}"
    return f"{shown} times the size of its terms" if float(shown) > 1 else f"{shown} of its terms"
