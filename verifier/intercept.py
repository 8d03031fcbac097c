"""Every b that minimises the primal objective at a given w."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.verifier.arithmetic import Terms


def intercept_range(problem: Problem, terms: Terms, scores: Array) -> tuple[Any, Any]:
    """[low, high], given wᵀzₙ. An end is infinite where only one class is present."""
    if problem.model.intercept is not None:
        fixed = terms.arithmetic.number(problem.model.intercept)
        return fixed, fixed
    y, scores = terms.y[terms.kept], scores[terms.kept]
    if terms.loss.smooth:
        return _smooth_range(problem, terms, y, scores)
    below, above = terms.loss.kinks(y)
    falls, rises = below > -np.inf, above < np.inf
    lower, upper = below[falls] - scores[falls], above[rises] - scores[rises]
    if terms.loss.hard:
        low, high = lower.max(initial=-np.inf), upper.min(initial=np.inf)
        return (low, high) if low <= high else ((low + high) / 2,) * 2

    # The slope in b starts at minus the weight of the falling losses, and each kink adds its weight.
    weights = (problem.weights if problem.exact.weights is None else problem.exact.weights)[terms.kept]
    kinks = np.concatenate([lower, upper])
    order = np.argsort(kinks)
    steps = np.concatenate([weights[falls], weights[rises]])[order]
    first, last = _zero_slope(steps, weights[falls])
    ends = [-np.inf, *kinks[order[max(first - 1, 0) : last]], np.inf]
    return ends[0 if first == 0 else 1], ends[-1 if last > len(kinks) else -2]


def _zero_slope(steps: Array, start: Array) -> tuple[int, int]:
    """How many steps reach Σ start, and how many pass it. A tie is a flat stretch, so the sums are exact."""
    if steps.dtype != object and steps.sum() < 2**53 and (steps == np.floor(steps)).all():
        reached = np.concatenate([[0], np.cumsum(steps)])
        return int(np.searchsorted(reached, start.sum())), int(np.searchsorted(reached, start.sum(), "right"))
    add: Any = sum if steps.dtype == object else math.fsum
    terms, counts = [*(-start).tolist(), *steps.tolist()], range(len(steps) + 1)
    first = bisect_left(counts, True, key=lambda count: add(terms[: len(start) + count]) >= 0)
    return first, first + (add(terms[: len(start) + first]) == 0)


def _smooth_range(problem: Problem, terms: Terms, y: Array, scores: Array) -> tuple[Any, Any]:
    from scipy.optimize import brentq

    if terms.loss.squared:  # the loss is 0 on an interval, and all the intervals may overlap
        below, above = y - terms.loss.epsilon - scores, y + terms.loss.epsilon - scores
        if problem.model.task == "classification":
            below, above = below[y > 0], above[y < 0]
        if (low := below.max(initial=-np.inf)) <= (high := above.min(initial=np.inf)):
            return low, high
    centre = (y - scores)[np.argsort(y - scores)[len(y) // 2]]
    loss, weights = problem.loss, problem.weights[terms.kept] / problem.weights.max()
    targets, f = y.astype(float), (scores + centre).astype(float)

    def slope(shift: float) -> float:
        return float(weights @ loss.slope(targets, f + shift))

    span = 2 * float(np.abs(targets - f).max()) + loss.epsilon + (0 if loss.squared else 1500)
    if not math.isfinite(slope(-span) - slope(span)):
        raise OverflowError
    shift = brentq(slope, -span, span, xtol=1e-300, maxiter=300, disp=False) if slope(-span) < 0 else 0.0
    return (centre + terms.arithmetic.number(shift),) * 2


def middle(low: Any, high: Any) -> Any:
    """The b that a model uses: the midpoint, or the finite end."""
    return high if low == -np.inf else low if high == np.inf else (low + high) / 2
