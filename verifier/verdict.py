"""The verdict on a candidate, and the report that goes with it."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.narrowing import narrowed
from dualgap.core.numbers import Array, fraction, frozen
from dualgap.core.problem import Problem
from dualgap.core.report import ExactOptimum, Fault, Report, Verdict
from dualgap.verifier.digits import proved_range, proved_value, upper_text
from dualgap.verifier.evidence import Evidence, assumptions, gather, rounded_multipliers_explain
from dualgap.verifier.intercept import middle
from dualgap.verifier.kkt import broken_constraints, floats, gap_carriers, residuals, roles
from dualgap.verifier.nu.bounds import NuEvidence, nu_trials
from dualgap.verifier.nu.report import broken_sum, infeasible_nu, with_nu
from dualgap.verifier.outcomes import undecided
from dualgap.verifier.rounding.arithmetic import RATIONAL, round_down, round_up
from dualgap.verifier.rounding.pieces import OutOfTime, check_time
from dualgap.verifier.rounding.probe import arithmetic_fault
from dualgap.verifier.screening import completed


def certify(
    problem: Problem, candidate: Candidate, tol: float = 1e-9, *, own: bool = False, exact: bool = False
) -> Report:
    """Judge a candidate as it is given.

    For an answer of our `own`, the best b is taken, w may be stretched by a hair, and a gap above tol is
    `undecided`. `exact` goes straight to exact or ball arithmetic, whatever the size.
    """
    is_nu_form = problem.model.c_form is not None
    if is_nu_form and (unbounded := infeasible_nu(problem, tol)) is not None:
        return unbounded
    if candidate.beta is None:
        candidate = replace(candidate, beta=np.zeros(problem.n_samples))
    if (part := narrowed(problem, candidate.w)) is not None:
        report = certify(part.problem, part.narrow(candidate), tol, own=own, exact=exact)
        w, point = part.widen(Candidate(w=report.w)).w, report.point and part.widen(report.point)
        proof = report.exact and replace(report.exact, w=None)
        return report._with(problem=problem, w=w, point=point, exact=proof)
    with np.errstate(all="ignore"):
        try:
            evidence = gather(
                problem, candidate, Fraction(tol), own, exact, nu_trials if is_nu_form else None
            )
            if evidence is not None:
                report = _report(problem, evidence, tol, own)
                return with_nu(report, evidence) if isinstance(evidence, NuEvidence) else report
        except OverflowError:
            pass
    reason = "this point is not finite, or its objective overflows float64; rescale the data or C"
    if fault := arithmetic_fault():
        reason = f"{fault}, so only exact arithmetic gives a bound, and it gave none within its limits"
    return undecided(problem, reason, tol)


def _report(problem: Problem, evidence: Evidence, tol: float, own: bool) -> Report:
    terms, scores, point = evidence.terms, evidence.scores, evidence.point
    assert point.beta is not None
    beta, primal, dual = terms.arithmetic.array(point.beta), evidence.primal, evidence.dual

    def later(explain: Callable[[], Any]) -> Any:
        """A fraction may overflow as a float, which must show before the verdict."""
        return explain() if terms.arithmetic.is_exact else explain

    expansion = point.beta if point.coefficients is None else point.coefficients
    report = Report(
        problem=problem,
        verdict=Verdict.UNDECIDED,
        reason="",
        tol=tol,
        primal=None if primal is None else round_up(primal.high),
        dual=round_down(dual.low),
        rounding=None if primal is None else float((primal.high - primal.low + dual.high - dual.low) / 2),
        arithmetic=terms.arithmetic.name,
        b=float(point.b),
        b_range=(float(evidence.b_range[0]), float(evidence.b_range[1])),
        beta=frozen(floats(beta)),
        w=None if scores.w is None else frozen(floats(scores.w)),
        coefficients=None if problem.is_linear else frozen(floats(expansion)),
        w_norm=math.sqrt(max(scores.norm.high, Fraction(0))),
        scores=_reported_scores(problem, evidence, floats(expansion)),
        slack=later(lambda: frozen(floats(terms.loss.slack(terms.y, evidence.f)))),
        roles=later(lambda: frozen(roles(evidence, beta))),
        kkt=later(lambda: residuals(problem, evidence, beta)),
        point=point,
        notes=assumptions(problem, evidence.indefiniteness),
    )
    if scores.is_cut_short:
        bounds = proved_range(report.dual, report.primal)
        reason = f"the proof was cut short, which leaves the upper bound loose; the optimum is {bounds}"
        return report._with(reason=reason, slack=None, kkt=None)
    faults = broken_constraints(problem, evidence, beta, tol)
    if isinstance(evidence, NuEvidence):
        faults += broken_sum(evidence, tol)
    if not faults and evidence.proves(Fraction(tol)):
        report = report._with(exact=_exact_optimum(problem, evidence))
        low, high = (report.dual, report.primal) if report.exact is None else report.exact.enclosure
        gap = upper_text(report.relative_gap, 1)
        reason = f"the optimum is {proved_value(low, high)}, to a relative gap of {gap}"
        return report._with(verdict=Verdict.OPTIMAL, reason=reason, notes=report.notes + _notes(point))
    verdict, reason = _shortfall(report, evidence, faults, own)
    if verdict == Verdict.NOT_OPTIMAL or evidence.exceeds(Fraction(tol)):
        with suppress(OutOfTime):
            check_time()
            faults += _wrong_intercept(evidence, tol)
            check_time()
            if (kkt := report.kkt) is not None:
                check_time()
                faults += gap_carriers(problem, evidence, beta, kkt, tol)
    return report._with(verdict=verdict, reason=reason, faults=tuple(faults))


def _reported_scores(problem: Problem, evidence: Evidence, coefficients: Array) -> Any:
    f, b, rough = floats(evidence.f), float(evidence.point.b), evidence.scores.rough
    if rough is None:
        return frozen(f)
    in_full: Any = cache(lambda: frozen(completed(problem, coefficients, b, f, rough)))
    in_full.rough = f
    return in_full


def _shortfall(report: Report, evidence: Evidence, faults: list[Fault], own: bool) -> tuple[Verdict, str]:
    tol, point = Fraction(report.tol), evidence.point
    gap = "" if report.relative_gap is None else f" of {report.relative_gap:.2g}"
    bounds = f"the optimum is {proved_range(report.dual, report.primal)}"
    if own and report.primal is None:
        return Verdict.UNDECIDED, "no point that separates the classes was found"
    if own and (faults or evidence.exceeds(tol)):
        return Verdict.UNDECIDED, f"the best point found leaves a relative gap{gap}; {bounds}"
    # Above twice tol, the primal point or the dual point is more than tol from the optimum.
    if faults or evidence.exceeds(2 * tol):
        implied = point.w is None and point.coefficients is None and point.slack is None
        is_feasible = all(fault.condition != "dual_feasibility" for fault in faults)
        if implied and is_feasible and rounded_multipliers_explain(report.problem, evidence, tol):
            return Verdict.UNDECIDED, (
                f"rounding α to float64 alone can explain the relative gap{gap} at w = Σβz; "
                "give w as well, or give α as fractions"
            )
        return Verdict.NOT_OPTIMAL, faults[0].message if faults else f"a relative gap{gap} is left; {bounds}"
    if evidence.is_cut_short:
        return Verdict.UNDECIDED, f"the proof was cut short at a relative gap{gap}; {bounds}"
    if obstacle := evidence.obstacle(tol):
        return Verdict.UNDECIDED, obstacle
    if evidence.exceeds(tol) or evidence.terms.arithmetic is RATIONAL:
        return Verdict.UNDECIDED, f"the relative gap{gap} is above tol, but each side may be within it"
    return Verdict.UNDECIDED, (
        f"rounding in {report.arithmetic} hides whether the relative gap{gap} is within {report.tol:g}; "
        "centre and scale the data, lower C, or raise tol"
    )


def _wrong_intercept(evidence: Evidence, tol: float) -> list[Fault]:
    best, terms = middle(*evidence.b_range), evidence.terms
    better = None if terms.loss.hard else evidence.primal_at(evidence.scores, best)
    if better is None or evidence.primal is None:
        return []
    if evidence.primal.low - better.high <= Fraction(tol) * abs(better.high):
        return []
    value = proved_value(better.low, better.high)
    return [
        Fault("intercept", f"intercept: b = {float(best):.9g} would lower the primal objective to {value}")
    ]


def _notes(point: Candidate) -> tuple[str, ...]:
    parts = [part for part in (point.beta, point.w, point.coefficients) if part is not None]
    values: list[Any] = [point.b, *(value for part in parts if part.dtype == object for value in part)]
    if all(float(value) == value for value in values):
        return ()
    return ("the point that was proved has more digits than float64; the decimals shown are rounded",)


def _exact_optimum(problem: Problem, evidence: Evidence) -> ExactOptimum | None:
    terms = evidence.terms
    if not terms.arithmetic.is_exact or evidence.primal is None:
        return None
    enclosure = evidence.dual.low, evidence.primal.high
    if enclosure[0] != enclosure[1] or (evidence.as_given and evidence.stretch):
        return ExactOptimum(enclosure)
    beta, (low, high) = evidence.beta, evidence.b_range
    return ExactOptimum(
        enclosure,
        objective=enclosure[0],
        b_range=None if high == np.inf or low == -np.inf else (fraction(low), fraction(high)),
        beta=tuple(beta),
        alpha=None if problem.model.task == "regression" else tuple(terms.y * beta),
        w=None if evidence.scores.w is None else tuple(evidence.scores.w),
        slack=tuple(map(fraction, terms.loss.slack(terms.y, evidence.f))),
    )
