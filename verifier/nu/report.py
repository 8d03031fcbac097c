"""What the report on a ν form adds: ρ or ε, the constraint on ‖β‖₁, and the answers that only ν has."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dualgap.core.nu import largest_nu, multiplier_sum
from dualgap.core.numbers import fraction_text
from dualgap.core.problem import Problem
from dualgap.core.report import Fault, Report, Verdict, jsonable
from dualgap.verifier.digits import lower_text, proved_range
from dualgap.verifier.intercept import middle
from dualgap.verifier.kkt import floats
from dualgap.verifier.nu.bounds import NuEvidence
from dualgap.verifier.rounding.arithmetic import FLOAT

SAMPLE_ROWS = 100
_ADVICE = "raise ν, or use a richer kernel"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NuReport(Report):
    """The report on a ν form. `primal` and `dual` bound that form's own optimum, which may be negative.

    Attributes:
        rho: The margin. `rho_range` holds the lowest and the highest that is best for this w and b.
        epsilon: For ν-SVR, half the width of the tube; likewise `epsilon_range`.
    """

    rho: float | None = None
    rho_range: tuple[float, float] | None = None
    epsilon: float | None = None
    epsilon_range: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        name = "epsilon" if self.problem.model.has_tube else "rho"
        return super().to_dict() | jsonable({key: getattr(self, key) for key in (name, f"{name}_range")})


def infeasible_nu(problem: Problem, tol: float) -> NuReport | None:
    """`unbounded` if ν is too large. At w = 0, let ρ grow and b keep the heavier class on its margin:
    the objective changes by (2 W₋ − νW) ρ, where W₋ is the lighter class's weight."""
    nu, largest = problem.parameters["nu"], largest_nu(problem)
    if nu <= largest:
        return None
    limit = fraction_text(largest) if largest.denominator < 10**9 else lower_text(largest, 9)
    given = f"{float(nu)!r}" + (", which as a float is a little more," if float(nu) == float(largest) else "")
    reason = (
        f"ν = {given} is infeasible: no α meets the dual's constraints, and the primal falls for ever as ρ "
        f"grows. Choose ν ≤ {limit}, which is twice the share of the lighter class"
    )
    return NuReport(problem=problem, verdict=Verdict.UNBOUNDED, reason=reason, tol=tol, arithmetic="exact")


def sum_missed(evidence: NuEvidence) -> float:
    """By how much the multipliers as given miss their constraint on ‖β‖₁."""
    point, problem = evidence.point, evidence.objectives.problem
    assert point.beta is not None
    if not problem.model.has_tube:
        return abs(math.fsum(problem.y * floats(point.beta)) - float(evidence.objectives.mass))
    overlap = 0.0 if point.overlap is None else 2 * math.fsum(floats(point.overlap))
    return max(math.fsum(np.abs(floats(point.beta))) + overlap - float(evidence.objectives.mass), 0.0)


def broken_sum(evidence: NuEvidence, tol: float) -> list[Fault]:
    assert evidence.point.beta is not None
    mass, miss = float(evidence.objectives.mass), sum_missed(evidence)
    if miss <= tol * np.abs(floats(evidence.point.beta)).max() + 16 * FLOAT.u * mass:
        return []
    is_tube = evidence.objectives.problem.model.has_tube
    what = "Σ(α^∧ + α^∨) is above CνN" if is_tube else "Σα is off νN"
    return [Fault("dual_feasibility", f"dual feasibility: {what} = {mass:.9g} by {miss:.3g}")]


def with_nu(report: Report, evidence: NuEvidence) -> NuReport:
    assert report.kkt is not None
    miss, kkt, t = sum_missed(evidence), report.kkt, float(middle(*evidence.t_range))
    # The sum is both a constraint of the dual and stationarity in ρ or ε.
    kkt = replace(
        kkt, dual_feasibility=max(kkt.dual_feasibility, miss), stationarity=max(kkt.stationarity, miss)
    )
    low, high = map(float, evidence.t_range)
    values: dict[str, Any] = {**vars(report), "kkt": kkt}
    if report.problem.model.has_tube:
        return NuReport(**values, epsilon=t, epsilon_range=(low, high))
    found = NuReport(**values, rho=0.0 - t, rho_range=(0.0 - high, 0.0 - low))
    return replace(found, reason=_without_margin(report, evidence) or report.reason)


def may_have_no_margin(report: Report) -> bool:
    """Whether the bounds hold 0, and ‖Σβz‖² is lost in the rounding of its terms."""
    problem = report.problem
    if problem.model.has_tube or report.primal is None or report.dual is None or report.primal < 0:
        return False
    K = problem.gram(rows := slice(SAMPLE_ROWS), rows)
    spread = K.diagonal().mean() - K.mean() * problem.is_balanced
    return bool(-report.dual <= 2**10 * FLOAT.u * float(multiplier_sum(problem)) ** 2 * spread)


def _without_margin(report: Report, evidence: NuEvidence) -> str | None:
    """The optimum is −½‖w‖², so it is 0 exactly where ν leaves no margin."""
    if report.verdict == Verdict.OPTIMAL and evidence.dual.low == 0:
        return (
            f"the optimum is 0, at w = 0 and ρ = 0: this ν leaves no margin, so every score is 0; {_ADVICE}"
        )
    if report.verdict == Verdict.UNDECIDED and may_have_no_margin(report):
        return (
            f"the optimum is {proved_range(report.dual, 0.0, 2)}, too near 0 for a relative gap: "
            f"this ν leaves little or no margin, and w may be 0; {_ADVICE}"
        )
    return None
