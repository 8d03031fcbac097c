"""Every b that minimises the primal objective at a given w."""

import math
from bisect import bisect_left
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, fractions
from dualgap.core.problem import Problem
from dualgap.verifier.rounding.arithmetic import Terms
from dualgap.verifier.rounding.pieces import check_time


def intercept_range(problem: Problem, terms: Terms, scores: Array) -> tuple[Any, Any]:
    """[low, high], given wᵀzₙ. An end is infinite where only one class is present."""
    if problem.model.intercept is not None:
        fixed = terms.arithmetic.number(problem.model.intercept)
        return fixed, fixed
    y, scores = terms.y[terms.kept], scores[terms.kept]
    weights = (problem.weights if problem.exact.weights is None else problem.exact.weights)[terms.kept]
    if terms.loss.smooth and terms.loss.degree != 2:
        return (_smooth_intercept(terms, y, scores, (weights / weights.max()).astype(float)),) * 2
    below, above = terms.loss.kinks(y)
    falls, rises = below > -np.inf, above < np.inf
    lower, upper = below[falls] - scores[falls], above[rises] - scores[rises]
    low, high = lower.max(initial=-np.inf), upper.min(initial=np.inf)
    if not low > high:  # no loss is paid
        return low, high
    if terms.loss.hard:
        return ((low + high) / 2,) * 2
    if terms.loss.degree == 2:
        weights = terms.arithmetic.array(weights)
        weights = weights / weights.max()
        return (_squared_intercept(lower, weights[falls], upper, weights[rises]),) * 2

    # The slope in b starts at minus that of the falling losses, and each kink adds its own.
    down, up = weights[falls], weights[rises]
    exact = problem.loss_in(Fraction)
    if exact.fall != exact.rise:  # only the ratio counts; a rounded product could hide a tie, or make one
        down, up = _scaled(down, up, Fraction(exact.fall) / exact.rise)
    kinks = np.concatenate([lower, upper])
    order = np.argsort(kinks)
    first, last = zero_slope(np.concatenate([down, up])[order], down)
    return kinks[order[first - 1]], kinks[order[last - 1]]


def intercept_ranges(problem: Problem, terms: Terms, weights: Array, scores: Array) -> Array:
    """The same in float64 for many fits, each with its row of `weights` and of `scores`."""
    loss, kept, exact = terms.loss, weights > 0, problem.loss_in(Fraction)
    if not problem.free_b or loss.smooth or exact.fall != exact.rise or (weights != kept).any():
        plain = replace(problem.exact, weights=None)
        fits = ((replace(problem, weights=own, exact=plain), replace(terms, kept=own > 0)) for own in weights)
        return np.array([intercept_range(*fit, own) for fit, own in zip(fits, scores, strict=True)])
    # Every kink adds the same slope, so it is 0 after as many kinks as there are falling losses.
    below, above = loss.kinks(terms.y)
    falls, rises, ends = below > -np.inf, above < np.inf, np.full((len(scores), 1), np.inf)
    lower, upper = (np.where(kept, kinks - scores, np.inf) for kinks in (below, above))
    kinks = np.sort(np.hstack([-ends, lower[:, falls], upper[:, rises], ends]))
    return np.take_along_axis(kinks, (kept & falls).sum(axis=1, keepdims=True) + np.arange(2), axis=1)


def _scaled(down: Array, up: Array, ratio: Fraction) -> tuple[Array, Array]:
    """Whole numbers in the exact proportions of ratio·down and up."""
    distinct, places = np.unique(np.concatenate([down, up]), return_inverse=True)
    exact = fractions(distinct)
    common = math.lcm(*(weight.denominator for weight in exact))
    whole = np.array([int(weight * common) for weight in exact], dtype=object)[places]
    return whole[: len(down)] * ratio.numerator, whole[len(down) :] * ratio.denominator


def zero_slope(steps: Array, start: Array) -> tuple[int, int]:
    """How many steps get to Σ start, and how many pass it. A tie is a flat stretch, so the sums are exact."""
    if steps.dtype == object or (steps.sum() < 2**53 and (steps == np.floor(steps)).all()):
        reached = np.concatenate([[0], np.cumsum(steps)])
        return int(np.searchsorted(reached, start.sum())), int(np.searchsorted(reached, start.sum(), "right"))
    terms, counts = [*(-start).tolist(), *steps.tolist()], range(len(steps))
    first = bisect_left(counts, True, key=lambda count: math.fsum(terms[: len(start) + count]) >= 0)
    return first, first + (math.fsum(terms[: len(start) + first]) == 0)


def _squared_intercept(lower: Array, down: Array, upper: Array, up: Array) -> Any:
    """The slope in b is linear between kinks, so rationals give the exact b, which a large C needs."""
    kinks = np.sort(np.concatenate([lower, upper]))

    def slope(b: Any) -> Any:
        return up @ np.maximum(b - upper, 0) - down @ np.maximum(lower - b, 0)

    after = bisect_left(kinks, True, 1, len(kinks) - 1, key=lambda b: slope(b) >= 0)
    # From the nearer kink, so that a distant one cancels no digits.
    near, far = sorted(kinks[after - 1 : after + 1], key=lambda b: abs(slope(b)))
    return near + (far - near) * (slope(near) / (slope(near) - slope(far))) if slope(near) else near


def _smooth_intercept(terms: Terms, y: Array, scores: Array, weights: Array) -> Any:
    from scipy.optimize import brentq

    y = y.astype(float)

    def slope(shift: float, f: Array) -> float:
        check_time()
        return float(weights @ terms.loss.derivative(y, f + shift))

    b = -np.sort(scores)[len(y) // 2]
    for _ in range(20):  # a long step loses digits of the scores that count, so another follows it
        f = (scores + b).astype(float)
        span = 2 * float(np.abs(f).max()) + 1500
        if not math.isfinite(span):
            raise OverflowError
        if not slope(-span, f) < 0 < slope(span, f):
            break  # one class, for which no b is best
        shift = brentq(slope, -span, span, (f,), xtol=1e-300, maxiter=1500, disp=False)
        b = b + terms.arithmetic.number(shift)
        if abs(shift) < 1000:
            break
    return b


def implied_intercept(terms: Terms, scores: Array, slack: Array, b_range: tuple[Any, Any]) -> Any:
    """Of the best intercepts, the one that a claimed ξ belongs to."""
    below, above = terms.loss.kinks(terms.y)
    low = (below - scores - slack)[terms.kept].max()
    high = (above - scores + slack)[terms.kept].min()
    return min(max(middle(low, high), b_range[0]), b_range[1])


def middle(low: Any, high: Any) -> Any:
    """The b that a model uses: the midpoint, the finite end, or 0 if there is none."""
    if low == -np.inf and high == np.inf:
        return 0
    return high if low == -np.inf else low if high == np.inf else (low + high) / 2
