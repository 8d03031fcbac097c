"""Bounds for a point that there is no time to verify, so that it need not be dropped.

With L ≥ max ‖zₙ‖, the triangle inequality gives ‖Σ cₙzₙ‖ ≤ L·Σ|cₙ|, and ‖w‖ ≤ Σ|wᵢ|. By Cauchy–Schwarz each
wᵀzₙ is then within ‖w‖·L of 0. That is wide, but it is true and takes no kernel value.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array, fraction, frozen
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.verifier.bounds import dual_value, feasible, primal_value
from dualgap.verifier.digits import proved_range
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kkt import floats
from dualgap.verifier.outcomes import undecided
from dualgap.verifier.rounding.arithmetic import FLOAT, Interval, round_down, round_up, terms_of
from dualgap.verifier.scores import Scores, check_arithmetic
from dualgap.verifier.screening import completed

SAMPLE_ROWS = 128  # which choose b


@np.errstate(all="ignore")
def certify_unsummed(problem: Problem, candidate: Candidate, tol: float) -> Report | None:
    """An `undecided` report on the candidate in float64. None where not even these bounds can be had."""
    if candidate.beta is None or problem.model.c_form is not None or not problem.kernel.semidefinite:
        return None
    try:
        check_arithmetic()
        point = _with_intercept(problem, candidate)
        dual, primal = _bounds(problem, point)
    except (OverflowError, ValueError):  # an infinity or a NaN met a fraction
        return None
    return undecided(
        problem,
        f"no time was left to verify the point that was reached; the optimum is {proved_range(dual, primal)}",
        tol,
        primal=primal,
        dual=dual,
        arithmetic=FLOAT.name,
        b=point.b,
        beta=point.beta,
        w=point.w,
        coefficients=point.coefficients,
        scores=lambda: frozen(_scores(problem, point)),
        point=point,
    )


def _with_intercept(problem: Problem, candidate: Candidate) -> Candidate:
    """In float64, with a w or with coefficients, and with the b that is best for a sample of the rows."""
    assert candidate.beta is not None
    beta = frozen(floats(candidate.beta))
    coefficients = beta if candidate.coefficients is None else frozen(floats(candidate.coefficients))
    point = Candidate(beta, coefficients=coefficients)
    if problem.is_linear:
        point = Candidate(
            beta, frozen(coefficients @ problem.X if candidate.w is None else floats(candidate.w))
        )
    kept = np.flatnonzero(problem.weights)
    sample, used = problem.subset(rows := kept[:: -(-len(kept) // SAMPLE_ROWS)]), np.flatnonzero(coefficients)
    scores = problem.gram(rows, used) @ coefficients[used] if point.w is None else sample.X @ point.w
    return replace(point, b=float(middle(*intercept_range(sample, terms_of(sample, FLOAT), scores))))


def _scores(problem: Problem, point: Candidate) -> Array:
    if point.coefficients is None:
        return problem.X @ point.w + point.b
    return completed(problem, point.coefficients, point.b, np.zeros(N := problem.n_samples), np.ones(N, bool))


def _bounds(problem: Problem, point: Candidate) -> tuple[float, float | None]:
    assert point.beta is not None
    terms, longest = terms_of(problem, FLOAT), fraction(values_of(problem).max_length)
    beta = feasible(terms, point.beta, problem.free_b)
    length = longest * _mass(point.coefficients) if point.w is None else _mass(point.w)
    zeros, radius = np.zeros(len(beta)), np.full(len(beta), round_up(length * longest))
    norm, dual_norm = (Interval(Fraction(0), most**2) for most in (length, longest * _mass(beta)))
    scores = Scores(zeros, radius, norm, zeros, dual_norm, longest, radius, norm.high)
    primal = primal_value(terms, scores, point.b)
    dual = dual_value(terms, scores, beta, problem.model.intercept, None)
    return round_down(dual.low), None if primal is None else round_up(primal.high)


def _mass(vector: Array | None) -> Fraction:
    assert vector is not None
    return FLOAT.total(np.abs(vector)).high
