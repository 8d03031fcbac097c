"""Measures a candidate, in wider arithmetic until rounding no longer hides whether the gap is within tol."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import Array, fraction, fractions
from dualgap.core.problem import Problem
from dualgap.verifier.bounds import dual_value, feasible, primal_value, score_radius, worst
from dualgap.verifier.exact_scores import exact_scores
from dualgap.verifier.intercept import implied_intercept, intercept_range, middle
from dualgap.verifier.rounding.arithmetic import (
    EXTENDED,
    FLOAT,
    RATIONAL,
    Arithmetic,
    Interval,
    Terms,
    exact_arithmetic,
    terms_of,
)
from dualgap.verifier.scores import Scores, kernel_scores, linear_scores

# Limits on `work`. Exact checking reaches about N = 1,500 with a kernel, or 2,000,000 values without one.
MAX_EXACT_WORK = 100_000_000
MAX_EXTENDED_WORK = 20_000_000_000
CHEAP_WORK = 5_000_000


@dataclass(frozen=True)
class Evidence:
    """Both objectives at one point, in one arithmetic."""

    point: Candidate
    terms: Terms
    scores: Scores
    b_range: tuple[Any, Any]
    primal: Interval | None
    dual: Interval
    beta: Array  # the feasible β that `dual` is for
    stretch: Fraction = Fraction(0)  # `primal` is for the candidate's w and b times 1 + stretch
    as_given: bool = True  # False where `point` and `scores` are the stretched ones too

    @property
    def f(self) -> Array:
        return self.scores.primal + self.terms.arithmetic.number(self.point.b)

    def proves(self, tol: Fraction) -> bool:
        """The gap is within tol of the optimum, which is at least the dual bound."""
        if self.primal is None or (self.as_given and self.stretch > tol):
            return False
        return 0 <= self.primal.high - self.dual.low <= tol * self.dual.low

    def exceeds(self, tol: Fraction) -> bool:
        """The gap, or the violation of a hard margin, is above tol whatever the rounding was."""
        if not self.terms.loss.hard:
            assert self.primal is not None
            return self.primal.low - self.dual.high > tol * self.primal.low
        least = self.scores.norm.low / 2
        return least - self.dual.high > tol * least or float(violation(self).max()) > tol


def work(problem: Problem, candidate: Candidate) -> int:
    """About how many multiplications the scores take, with 40 for the overhead of each entry."""
    N, d = problem.X.shape
    if problem.is_linear:
        return 50 * N * (d + 40)
    used = sum(part != 0 for part in (candidate.beta, candidate.coefficients) if part is not None)
    return N * int(np.count_nonzero(used)) * (40 + (0 if isinstance(problem.kernel, Precomputed) else d))


def gather(problem: Problem, candidate: Candidate, tol: Fraction, own: bool, exact: bool) -> Evidence | None:
    """The best evidence to be had; None if every arithmetic overflows."""
    cost, best = work(problem, candidate), None
    holds_fractions = any(
        part is not None and part.dtype == object
        for part in (candidate.beta, candidate.w, candidate.coefficients)
    )
    ladder = [FLOAT]
    if EXTENDED is not None and (problem.is_linear or cost <= MAX_EXTENDED_WORK):
        ladder.append(EXTENDED)
    if exact or cost <= MAX_EXACT_WORK:
        needs_no_kernel = cost == 0 and problem.loss.quadratic_dual  # w = 0 is rational with any kernel
        last = RATIONAL if needs_no_kernel else exact_arithmetic(problem)
        ladder = [*([] if exact or holds_fractions else ladder), last]
    for arithmetic in ladder:
        trials = []
        try:
            for trial in _trials(problem, candidate, arithmetic, own, best):
                trials.append(trial)
                if trial.proves(tol):
                    break
        except (OverflowError, ValueError):  # an infinity or a NaN met a fraction
            if not trials:
                continue
        best = trials[-1] if trials[-1].proves(tol) else min(trials, key=_upper_bound)
        # A stretched point differs from Σβz, so a proof of the plain one is preferred where it is cheap.
        if best.proves(tol) and (best.as_given or arithmetic is not FLOAT or cost > CHEAP_WORK):
            break
        # Somebody else's point needs a gap above 2·tol to be called wrong, unless that is ruled out.
        enough = tol if own or best.proves(2 * tol) else 2 * tol
        if all(trial.exceeds(enough) for trial in trials):
            break
    return best


def _upper_bound(evidence: Evidence) -> Fraction | float:
    return np.inf if evidence.primal is None else evidence.primal.high


def violation(evidence: Evidence) -> Array:
    """For the hard margin: how far each sample certainly falls short of 1."""
    terms, b = evidence.terms, evidence.terms.arithmetic.number(evidence.point.b)
    return np.where(terms.kept, 1 - terms.y * evidence.f - score_radius(terms, evidence.scores, b), 0)


def _trials(
    problem: Problem, candidate: Candidate, arithmetic: Arithmetic, own: bool, earlier: Evidence | None
) -> Iterator[Evidence]:
    """The candidate with its b, then what may stand in for it: an unrounded b, and a stretched point."""
    terms = terms_of(problem, arithmetic)
    assert candidate.beta is not None
    given = arithmetic.array(candidate.beta)
    beta = feasible(terms, given, problem.free_b)
    coefficients = given if candidate.coefficients is None else arithmetic.array(candidate.coefficients)
    w = None if candidate.w is None else arithmetic.array(candidate.w)
    if arithmetic.is_exact:
        scores = exact_scores(problem, w, coefficients, beta)
    elif problem.is_linear:
        scores = linear_scores(problem, arithmetic, w, coefficients, beta)
    else:
        coarse = None if earlier is None else _rows_that_count(earlier)
        scores = kernel_scores(problem, arithmetic, coefficients, beta, coarse)
    overlap = None if candidate.overlap is None else arithmetic.array(candidate.overlap)
    dual = dual_value(terms, scores, beta, problem.model.intercept, overlap)
    b_range = intercept_range(problem, terms, scores.primal)

    best = middle(*b_range)
    if candidate.slack is not None and b_range[0] < b_range[1]:
        best = implied_intercept(terms, scores.primal, arithmetic.array(candidate.slack), b_range)
    for b in _intercepts(problem, candidate, fraction(best), arithmetic, own):
        primal = primal_value(terms, scores, arithmetic.number(b))
        plain = Evidence(replace(candidate, b=b), terms, scores, b_range, primal, dual, beta)
        yield plain
    has_margin = not terms.loss.smooth and problem.model.task != "regression"
    if has_margin and (own or terms.loss.hard) and (stretched := _stretched(problem, plain)):
        yield stretched if own else replace(plain, primal=stretched.primal, stretch=stretched.stretch)


def _rows_that_count(earlier: Evidence) -> tuple[Scores, Array] | None:
    """The earlier scores, and the rows whose loss may not be 0; the others need no second look."""
    if not earlier.as_given:
        return None
    radius = 4 * score_radius(earlier.terms, earlier.scores, float(earlier.point.b)).max()
    return earlier.scores, worst(earlier.terms.loss.slack, earlier.terms, earlier.f, radius) != 0


def _intercepts(
    problem: Problem, candidate: Candidate, best: Fraction, arithmetic: Arithmetic, own: bool
) -> list[Any]:
    assert candidate.beta is not None
    in_fractions = candidate.beta.dtype == object
    if not problem.free_b:
        return [float(best)]
    if candidate.b is not None and (not own or (in_fractions and problem.loss.smooth)):
        return [candidate.b]
    if in_fractions and arithmetic.is_exact:
        return [best]
    return [float(best)] if float(best) == best else [float(best), best]


def _stretched(problem: Problem, plain: Evidence) -> Evidence | None:
    """w and b grown by a hair, so that rows on the margin clear it and C cannot multiply their rounding."""
    terms, scores, point = plain.terms, plain.scores, plain.point
    arithmetic, b = terms.arithmetic, terms.arithmetic.number(point.b)
    rounding = 0 if arithmetic.is_exact else 4 * FLOAT.u  # the new point is written in float64
    blurred = blur(scores, rounding)
    radius = score_radius(terms, blurred, b) + rounding * abs(b)
    on_margin = np.abs(plain.beta) < terms.high - terms.low
    fixed = 0 if problem.free_b else b
    spare = (terms.y * (plain.f - fixed) - radius - radius / 4)[on_margin]
    if not len(spare) or not 0 < spare.min() < 1 - fixed:
        return None
    factor = (1 - fixed) / spare.min()
    if not arithmetic.is_exact:
        factor = arithmetic.number(np.nextafter(float(factor), np.inf))

    def grown(values: Array) -> Array:
        return factor * fractions(values) if arithmetic.is_exact else (factor * values).astype(float)

    t = fraction(factor)
    new_b = point.b if fixed else t * fraction(point.b)
    if isinstance(point.b, float) and not arithmetic.is_exact:
        new_b = float(new_b)
    expansion = point.beta if point.coefficients is None else point.coefficients
    assert expansion is not None
    if point.w is None:
        point = replace(point, b=new_b, coefficients=grown(arithmetic.array(expansion)))
    else:
        point = replace(point, b=new_b, w=grown(arithmetic.array(point.w)))
    scores = replace(
        blurred,
        primal=factor * scores.primal,
        radius=factor * (blurred.radius + 2 * arithmetic.u * np.abs(scores.primal)),
        norm=blurred.norm * t**2,
        w=None if scores.w is None else factor * scores.w,
    )
    primal = primal_value(terms, scores, arithmetic.number(new_b))
    b_range = intercept_range(problem, terms, scores.primal)
    return Evidence(point, terms, scores, b_range, primal, plain.dual, plain.beta, t - 1, as_given=False)


def blur(scores: Scores, change: Any) -> Scores:
    """The scores of any point whose coefficients differ from these by a relative `change` of a few ulps."""
    return replace(
        scores,
        radius=scores.radius + change * scores.magnitude,
        norm=scores.norm.widened(3 * fraction(change) * scores.norm_magnitude),
    )
