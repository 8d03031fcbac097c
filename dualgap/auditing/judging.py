"""Proves how far a model is from the optimum. Only its w and b are judged; the dual point may be anyone's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

from dualgap.api.reference import reference
from dualgap.auditing.fit import Part
from dualgap.auditing.nu import nu_optimum, translated
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Verdict
from dualgap.verifier import certify
from dualgap.verifier.rounding.arithmetic import round_down, round_up


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Judged(Report):
    """The report on a model's answer to one problem. `primal` is the model's own objective."""

    suboptimality: tuple[float, float]
    optimum: Report
    objective: tuple[float, float]  # the model's, with its rounding
    optimal_value: tuple[float, float]

    def to_dict(self) -> dict[str, Any]:
        finite = [end if math.isfinite(end) else None for end in self.suboptimality]
        return super().to_dict() | {"suboptimality": finite}


def values_of(report: Report) -> dict[str, Any]:
    return {part.name: getattr(report, part.name) for part in fields(report)}


def judge(part: Part, tol: float) -> Judged:
    problem, point, tight = part.problem, part.point, min(tol / 10, 1e-9)
    own = None if point.beta is None else certify(problem, point, min(tol, 1e-9))
    solved = own if own is not None and own.verdict == Verdict.OPTIMAL else reference(problem, tight)
    judged = compare(problem, point, solved, tol, own)
    if part.nu is None:
        return judged
    # The model chose its C or ε itself, so it may be the optimum of that C form and still miss ν.
    optimum = nu_optimum(solved, part.nu, tight, step=min(max(10 * judged.suboptimality[1], 1e-8), 1e-3))
    if optimum is None or optimum.point is None:
        raise InputError(
            f"ν = {part.nu:g} leaves no margin on this data, however large C is made: the optimum is w = 0 "
            "or next to it, so the model's scores are noise. Raise ν, or use a richer kernel"
        )
    judged = replace(judged, optimum=optimum)
    if judged.verdict == Verdict.NOT_OPTIMAL or optimum is solved:
        return judged
    low, high = translated(optimum, problem, part.nu)
    optimal_value = max(min(low, judged.optimal_value[0]), 0.0), max(min(high, judged.optimal_value[1]), 0.0)
    return replace(judged, **findings(judged.objective, optimal_value, tol))


def findings(
    objective: tuple[float, float], optimal_value: tuple[float, float], tol: float
) -> dict[str, Any]:
    low, high = excess([objective], [optimal_value])
    verdict = Verdict.OPTIMAL if high <= tol else Verdict.NOT_OPTIMAL if low > tol else Verdict.UNDECIDED
    return {
        "verdict": verdict,
        "reason": f"its objective is {distance((low, high))} above the optimum",
        "primal": objective[1] if math.isfinite(objective[1]) else None,
        "dual": optimal_value[0],
        "at_fault": "primal" if verdict == Verdict.NOT_OPTIMAL else None,
        "suboptimality": (low, high),
        "objective": objective,
        "optimal_value": optimal_value,
    }


def compare(
    problem: Problem, point: Candidate, optimum: Report, tol: float, own: Report | None = None
) -> Judged:
    """The point against a solved problem. `own` is the report on the point with its own multipliers."""
    if optimum.verdict == Verdict.INFEASIBLE:
        raise InputError("no boundary separates this data, so a hard-margin model was not trained on it")
    expansion = point.beta if point.coefficients is None else point.coefficients
    expansion = expansion if point.w is None else None
    proof = None if optimum.point is None else optimum.point.beta
    report = certify(problem, Candidate(proof, point.w, expansion, point.b), tol)
    if report.scores is None or report.dual is None:
        raise InputError("the model's objective overflows on this data, so it cannot have been trained on it")
    faults = tuple(fault for fault in report.faults if fault.condition in ("primal_feasibility", "intercept"))
    if report.primal is None or any(fault.condition == "primal_feasibility" for fault in faults):
        objective = (math.inf if faults else 0.0, math.inf)  # a hard margin is, or may be, violated
    else:
        doubt = 2 * (report.rounding or 0) + 4 * math.ulp(report.primal)
        objective = (max(report.primal - doubt, 0.0), report.primal)
    above = math.inf if optimum.primal is None else optimum.primal
    optimal_value = max(report.dual, optimum.dual or 0.0, 0.0), min(above, objective[1])
    found = findings(objective, optimal_value, tol)
    if problem.loss.hard and found["verdict"] == Verdict.OPTIMAL:
        found["verdict"] = report.verdict  # the bounds are for a stretched point
    step = Step("the model", None, found["verdict"], report.relative_gap, None, report.primal, report.dual)
    found |= {"tol": tol, "rounding": report.rounding, "faults": faults, "exact": None, "notes": ()}
    found |= {"route": (*optimum.route, step), "optimum": optimum}
    return Judged(**values_of(report if own is None or own.kkt is None else own) | found)


def total(intervals: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The sum of intervals, rounded outwards."""
    low, high = (
        rounded(sum(map(Fraction, ends), Fraction(0))) if all(map(math.isfinite, ends)) else math.inf
        for ends, rounded in zip(zip(*intervals, strict=True), (round_down, round_up), strict=True)
    )
    return low, high


def excess(
    objectives: Sequence[tuple[float, float]], optima: Sequence[tuple[float, float]]
) -> tuple[float, float]:
    """Bounds on (objective − optimum)/optimum, for the sums."""

    def ratio(objective: float, optimum: float, rounded: Any) -> float:
        if objective <= optimum < math.inf or objective < optimum:
            return 0.0
        if optimum == 0 or not objective / optimum < 1e300:
            return math.inf
        return rounded(Fraction(objective) / Fraction(optimum) - 1)

    objective, optimum = total(objectives), total(optima)
    return ratio(objective[0], optimum[1], round_down), ratio(objective[1], optimum[0], round_up)


def share(value: float) -> str:
    """A relative excess in words."""
    if value in (0, math.inf):
        return "infinitely far" if value else "0%"
    return (
        f"{100 * value:,.0f}%" if value >= 1 else f"{100 * value:.2g}%" if value >= 1e-4 else f"{value:.1e}"
    )


def rough(value: float) -> str:
    """Two digits, and no exponent for an everyday size."""
    return f"{float(f'{value:.2g}'):g}"


def distance(suboptimality: tuple[float, float]) -> str:
    low, high = map(share, suboptimality)
    return high if low == high else f"at most {high}" if not suboptimality[0] else f"between {low} and {high}"
