"""Solves each part's problem, and has the verifier judge the model's point against that optimum.

A ν form is a C form whose C, or for regression whose ε, is an unknown, which is searched for here.
Pickles of the first release look for `Judged` in this module.
"""

from dataclasses import replace

import numpy as np

from dualgap.api.plans import SMALL, reference
from dualgap.api.solving import solve
from dualgap.auditing.fit import Part
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier import certify
from dualgap.verifier.corollaries.distance import Judged, against_nu_optimum, against_optimum

MAX_SOLVES = 50
ROUGH = 1e-6


def judge(part: Part, tol: float) -> Judged:
    problem, point, tight = part.problem, part.point, min(tol / 10, 1e-9)
    own = None if point.beta is None else certify(problem, point, min(tol, 1e-9))
    solved = own if own is not None and own.verdict == Verdict.OPTIMAL else reference(problem, tight)
    judged = against_optimum(problem, point, solved, tol, own)
    if part.nu is None:
        return judged
    optimum = _nu_optimum(solved, part.nu, tight, step=min(max(10 * judged.suboptimality[1], 1e-8), 1e-3))
    if optimum is None or optimum.point is None:
        raise InputError(
            f"ν = {part.nu:g} leaves no margin that could be found on this data: the optimum is w = 0 "
            "or next to it, so the model's scores are noise. Raise ν, or use a richer kernel"
        )
    return against_nu_optimum(judged, optimum, part.nu)


def _nu_optimum(start: Report, nu: float, tol: float, step: float) -> Report | None:
    """From the optimum of one C form, that of the C form which has ‖β‖₁ = ν·ΣCₙ. None if there is none.

    `step` is the first relative move of the search for a bracket.
    """
    regression = start.problem.model.task == "regression"
    ends: dict[bool, Report] = {}  # the closest solves so far, by whether ε or ρ was too large
    latest = start
    for count in range(MAX_SOLVES):
        if latest.beta is None:
            return None
        if latest.verdict != Verdict.OPTIMAL or latest.exact is not None:
            # Floating point could not reach tol, and a search through exact solves would take minutes.
            tol = max(tol, ROUGH)
        excess = _excess(latest, nu)
        if abs(excess) <= 1e-14 * nu or (regression and excess > 0 and latest.problem.epsilon == 0):
            return latest
        earlier, ends[excess > 0] = ends.get(excess > 0, latest), latest
        if len(ends) == 2:
            blend = _blend(ends[False], ends[True], nu, tol)
            if blend.verdict == Verdict.OPTIMAL or count == MAX_SOLVES - 1:
                return blend
            value = _between(ends[False], ends[True]) if count % 2 else _unknown(blend.problem)
        elif step > 1e4 or (step > 30 and not regression and 0 < 0.99 * _excess(earlier, nu) < excess):
            return None  # a far larger C has hardly lowered ν
        elif regression:
            value = max(0.0, latest.problem.epsilon - np.sign(excess) * step * float(start.problem.y.std()))
        else:
            value = _unknown(latest.problem) * (1 + step) ** -np.sign(excess)
        step *= 8
        problem = _at(start.problem, value)
        small = problem.n_samples <= SMALL
        latest = reference(problem, tol) if small else solve(problem, tol=tol, warm_start=latest)
    return None


def _unknown(problem: Problem) -> float:
    """ε, or ρ = 1/C. The multipliers over C are piecewise linear in it."""
    return problem.epsilon if problem.model.task == "regression" else 1 / problem.C


def _at(problem: Problem, value: float) -> Problem:
    if problem.model.task == "regression":
        return problem.with_parameters(epsilon=float(value))
    return problem.with_parameters(C=1 / float(value))


def _excess(report: Report, nu: float) -> float:
    """How far ‖β‖₁/ΣCₙ is from ν, with the sign that makes it grow with the unknown."""
    assert report.beta is not None
    excess = float(np.abs(report.beta).sum() / report.problem.costs.sum() - nu)
    return -excess if report.problem.model.task == "regression" else excess


def _blend(low: Report, high: Report, nu: float, tol: float) -> Report:
    """The mixture that meets ν exactly. It is optimal once both ends lie on one linear piece."""
    share = _excess(high, nu) / (_excess(high, nu) - _excess(low, nu))
    problem = _at(low.problem, share * _unknown(low.problem) + (1 - share) * _unknown(high.problem))

    def mixed(first: Array | None, second: Array | None) -> Array | None:
        if first is None or second is None:
            return None
        return problem.C * (share * first / low.problem.C + (1 - share) * second / high.problem.C)

    report = certify(problem, Candidate(mixed(low.beta, high.beta), mixed(low.w, high.w)), tol, own=True)
    return replace(report, route=high.route)


def _between(low: Report, high: Report) -> float:
    """The next value to try. The optimum is convex in ε and may have a kink, which its tangents point at."""
    left, right = _unknown(low.problem), _unknown(high.problem)
    if low.problem.model.task == "regression" and low.primal is not None and high.primal is not None:
        steep, flat = (end.problem.costs.sum() * -_excess(end, 0) for end in (low, high))
        crossing = left + (low.primal - high.primal - flat * (right - left)) / (steep - flat)
        if left < crossing < right:
            return crossing
    return (left + right) / 2
