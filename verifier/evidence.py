"""Measures a candidate, in wider arithmetic until rounding no longer hides whether the gap is within tol."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array, fraction, fractions
from dualgap.core.problem import Problem
from dualgap.verifier.bounds import dual_value, feasible, primal_value, score_radius, worst
from dualgap.verifier.digits import lower_text
from dualgap.verifier.exact_scores import exact_scores
from dualgap.verifier.intercept import implied_intercept, intercept_range, middle
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.semidefinite import indefiniteness
from dualgap.verifier.rounding.arithmetic import (
    BALL,
    DOUBLE_DOUBLE,
    FLOAT,
    RATIONAL,
    Arithmetic,
    Interval,
    Terms,
    is_rational,
    terms_of,
)
from dualgap.verifier.rounding.pieces import OutOfTime, check_time
from dualgap.verifier.rounding.sums import MARGIN
from dualgap.verifier.scores import Scores, kernel_scores, linear_scores
from dualgap.verifier.screening import is_large, screened_scores

# Limits on `work`. Exact checking reaches about N = 1,500 with a kernel, or 2,000,000 values without one.
MAX_EXACT_WORK = 100_000_000
MAX_DOUBLE_DOUBLE_WORK = 20_000_000_000
CHEAP_WORK = 500_000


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
    indefiniteness: float = 0.0  # δ, with K + δI proved semidefinite
    charge: Fraction = Fraction(0)  # what δ adds to the gap
    is_cut_short: bool = False  # whether time ran out before the next arithmetic was through

    @property
    def f(self) -> Array:
        return self.scores.primal + self.terms.arithmetic.number(self.point.b)

    def primal_at(self, scores: Scores, b: Any) -> Interval | None:
        """The primal objective at other scores, or with another b."""
        return primal_value(self.terms, scores, b)

    def proves(self, tol: Fraction) -> bool:
        """The gap is within tol of the optimum, which is no nearer to 0 than both bounds are."""
        if self.primal is None or (self.as_given and self.stretch > tol):
            return False
        return 0 <= self.primal.high - self.dual.low <= tol * max(self.dual.low, -self.primal.high)

    def exceeds(self, tol: Fraction) -> bool:
        """The gap, or the violation of a hard margin, is above tol whatever rounding or δ did."""
        if not self.terms.loss.hard:
            assert self.primal is not None
            size = max(self.primal.low, -self.dual.high, Fraction(0))
            return self.primal.low - self.dual.high - self.charge > tol * size
        least = self.scores.norm.low / 2
        return least - self.dual.high - self.charge > tol * least or float(violation(self).max()) > tol

    def obstacle(self, tol: Fraction) -> str | None:
        """Why no arithmetic would prove a gap of tol, if the kernel is the cause."""
        if self.charge <= tol * abs(self.dual.high) / 2:
            return None
        return (
            f"the kernel matrix may have an eigenvalue as low as {lower_text(-self.indefiniteness, 2)}, "
            f"which with multipliers this large hides a gap of {float(tol):g}; add a little to its diagonal, "
            "lower C, or raise tol"
        )


def assumptions(problem: Problem, delta: float) -> tuple[str, ...]:
    """What the bounds take for granted about the kernel, in words. `delta` is its `indefiniteness`."""
    notes = values_of(problem).assumptions
    if delta:
        notes += (
            "the kernel matrix is assumed to be positive semidefinite; its eigenvalues are proved only to be "
            f"at least {lower_text(-delta, 2)}, and both bounds allow for that",
        )
    return notes


def work(problem: Problem, candidate: Candidate, features: int | None = None) -> int:
    """About how many multiplications the scores take, with 40 for the overhead of each entry."""
    N, d = problem.n_samples, problem.n_features if features is None else features
    if problem.is_linear:
        return 50 * N * (d + 40)
    used = sum(part != 0 for part in (candidate.beta, candidate.coefficients) if part is not None)
    return N * int(np.count_nonzero(used)) * (40 + (d if problem.kernel.stored is None else 0))


def _ladder(problem: Problem, candidate: Candidate, exact: bool) -> list[Arithmetic]:
    """The arithmetics to try, cheapest first."""
    cost, parts = work(problem, candidate), (candidate.beta, candidate.w, candidate.coefficients)
    is_long = not problem.is_linear and cost > MAX_DOUBLE_DOUBLE_WORK
    is_long = is_long and work(problem, candidate, values_of(problem).features) > MAX_DOUBLE_DOUBLE_WORK
    floating = [FLOAT] if is_long else [FLOAT, DOUBLE_DOUBLE]
    if not exact and cost > MAX_EXACT_WORK:
        return floating
    has_rational_scores = problem.kernel.rational or cost == 0  # w = 0 is rational with any kernel
    has_rational_loss = problem.model.c_form is not None or is_rational(problem.loss)
    last = RATIONAL if has_rational_scores and has_rational_loss else BALL
    holds_fractions = any(part is not None and part.dtype == object for part in parts)
    return [last] if exact or holds_fractions else [*floating, last]


def gather(
    problem: Problem,
    candidate: Candidate,
    tol: Fraction,
    own: bool,
    exact: bool,
    measure: Callable[..., Iterator[Evidence]] | None = None,
) -> Evidence | None:
    """The best evidence to be had; None if no arithmetic gives a bound. `measure` stands in for `_trials`."""
    cost, best = work(problem, candidate), None
    for arithmetic in _ladder(problem, candidate, exact):
        trials = []
        try:
            if best is not None:
                check_time()
            for trial in (measure or _trials)(problem, candidate, arithmetic, own, best, tol):
                trials.append(trial)
                if trial.proves(tol):
                    break
        except (OverflowError, ValueError):  # an infinity or a NaN met a fraction
            if not trials:
                continue
        except OutOfTime:
            if best is None:
                raise
            return replace(best, is_cut_short=True)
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
    problem: Problem,
    candidate: Candidate,
    arithmetic: Arithmetic,
    own: bool,
    earlier: Evidence | None,
    tol: Fraction,
) -> Iterator[Evidence]:
    """The candidate with its b, then what may stand in for it: an unrounded b, and a stretched point."""
    terms = terms_of(problem, arithmetic)
    assert candidate.beta is not None
    given = arithmetic.array(candidate.beta)
    beta = feasible(terms, given, problem.free_b)
    coefficients = given if candidate.coefficients is None else arithmetic.array(candidate.coefficients)
    w = None if candidate.w is None else arithmetic.array(candidate.w)
    if arithmetic is FLOAT and not problem.is_linear and is_large(vectors := np.array([coefficients, beta])):
        scores = screened_scores(problem, terms, vectors, candidate.b)
    else:
        scores = scores_in(problem, arithmetic, w, coefficients, beta, earlier)
    overlap = None if candidate.overlap is None else arithmetic.array(candidate.overlap)
    dual = dual_value(terms, scores, beta, problem.model.intercept, overlap)
    delta, charge = 0.0, Fraction(0)
    if not problem.kernel.semidefinite:
        scores, delta, charge = charged(problem, arithmetic, scores, (coefficients, beta), tol * dual.size)
        dual = dual_value(terms, scores, beta, problem.model.intercept, overlap)
    b_range = intercept_range(problem, terms, scores.primal)

    best = middle(*b_range)
    if candidate.slack is not None and b_range[0] < b_range[1]:
        best = implied_intercept(terms, scores.primal, arithmetic.array(candidate.slack), b_range)
    for b in _intercepts(problem, candidate, fraction(best), arithmetic, own):
        primal = primal_value(terms, scores, arithmetic.number(b))
        plain = Evidence(
            replace(candidate, b=b),
            terms,
            scores,
            b_range,
            primal,
            dual,
            beta,
            indefiniteness=delta,
            charge=charge,
        )
        yield plain
    has_margin = not terms.loss.smooth and not terms.loss.two_sided
    if has_margin and (own or terms.loss.hard) and (stretched := _stretched(problem, plain)):
        yield stretched if own else replace(plain, primal=stretched.primal, stretch=stretched.stretch)


def scores_in(
    problem: Problem,
    arithmetic: Arithmetic,
    w: Array | None,
    coefficients: Array,
    beta: Array,
    earlier: Evidence | None,
) -> Scores:
    if arithmetic.is_exact:
        return exact_scores(problem, w, coefficients, beta)
    if problem.is_linear:
        return linear_scores(problem, arithmetic, w, coefficients, beta)
    coarse = None if earlier is None else _rows_that_count(earlier)
    return kernel_scores(problem, arithmetic, coefficients, beta, coarse)


def charged(
    problem: Problem, arithmetic: Arithmetic, scores: Scores, vectors: tuple[Array, Array], allowed: Fraction
) -> tuple[Scores, float, Fraction]:
    """The scores with both norms' upper ends taken for K + 2δI; δ; and what that adds to the gap.

    See `kernels.semidefinite`. δ is sought until it takes a quarter of the `allowed` gap, or none if exact.
    """
    primal, dual = (_sum_of_squares(arithmetic, vector) for vector in vectors)
    if not primal + dual:
        return scores, 0.0, Fraction(0)
    enough = 0 if arithmetic.is_exact else allowed / (4 * (primal + dual))
    delta = indefiniteness(values_of(problem), enough, arithmetic.is_exact)
    shift = 2 * fraction(delta)
    scores = replace(
        scores,
        norm=scores.norm + Interval(Fraction(0), shift * primal),
        dual_norm=scores.dual_norm + Interval(Fraction(0), shift * dual),
        max_length=scores.max_length + 2 * fraction(math.sqrt(delta)),
    )
    return scores, delta, shift * (primal + dual) / 2


def _sum_of_squares(arithmetic: Arithmetic, vector: Array) -> Fraction:
    """From above, with a margin that also covers the rounding of a stretched point."""
    underflow = fraction(arithmetic.tiny) * int(np.count_nonzero(vector != 0))
    return fraction(MARGIN) * arithmetic.total(vector * vector).high + underflow


def _rows_that_count(earlier: Evidence) -> tuple[Scores, Array] | None:
    """The earlier scores, and the rows whose loss may not be 0; the others need no second look."""
    if not earlier.as_given:
        return None
    radius, rough = score_radius(earlier.terms, earlier.scores, float(earlier.point.b)), earlier.scores.rough
    radius = np.maximum(radius, 4 * radius.max(where=True if rough is None else ~rough, initial=0))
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
    perturbed = scores.perturbed(rounding)
    radius = score_radius(terms, perturbed, b) + rounding * abs(b)
    on_margin = np.abs(plain.beta) < terms.high - terms.low
    fixed = 0 if problem.free_b else b
    margins = (terms.y * (plain.f - fixed) - radius - radius / 4)[on_margin]
    if not len(margins) or not 0 < margins.min() < 1 - fixed:
        return None
    factor = (1 - fixed) / margins.min()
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
        perturbed,
        primal=factor * scores.primal,
        radius=factor * (perturbed.radius + 2 * arithmetic.u * np.abs(scores.primal)),
        norm=perturbed.norm * t**2,
        w=None if scores.w is None else factor * scores.w,
    )
    primal = primal_value(terms, scores, arithmetic.number(new_b))
    b_range = intercept_range(problem, terms, scores.primal)
    return replace(
        plain, point=point, scores=scores, b_range=b_range, primal=primal, stretch=t - 1, as_given=False
    )


def rounded_multipliers_explain(problem: Problem, evidence: Evidence, tol: Fraction) -> bool:
    """Σβz loses digits on unscaled data, so even the best float64 α can give a poor w."""
    terms, scores, beta = evidence.terms, evidence.scores, evidence.point.beta
    if beta is None or beta.dtype == object:
        return False
    if terms.arithmetic.is_exact:  # exact scores come without their magnitudes
        try:
            rough = scores_in(problem, FLOAT, None, beta, beta, None)
            scores = replace(
                scores, magnitude=fractions(rough.magnitude), norm_magnitude=rough.norm_magnitude
            )
        except (OverflowError, ValueError):
            return False
    perturbed = scores.perturbed(terms.arithmetic.number(2 * FLOAT.u))
    primal = evidence.primal_at(perturbed, terms.arithmetic.number(evidence.point.b))
    return not replace(evidence, scores=perturbed, primal=primal).exceeds(tol)
