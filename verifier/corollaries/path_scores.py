"""What a path's segments prove about held-out rows: their scores and signs at every C, with the midpoint b.

On a segment wᵀzₙ is linear in t, and within √(2·gap)·‖zₙ‖ of the optimum's. An end of b's range is an order
statistic of such lines, so it may bend. Less the end's chord, each line stays between its values at the two
knots. An order statistic rises with each of its arguments, so those values bound the end's distance from it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.verifier.corollaries.certainty import feature_lengths, rounding_error
from dualgap.verifier.corollaries.path import Segments
from dualgap.verifier.intercept import intercept_range, intercept_ranges
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.sums import MARGIN

PARTS, DEPTH = 8, 9  # a segment in which b bends is cut into so many parts, at most so many times over
PROVED = 2  # the size of a sign that is proved; that of any other is 1
NOISE = 1e-11  # an unproved score below this is taken for a 0, which speaks for the earlier class
CLEAR = 1 + 1 / 16  # of its radius: where a score is tried as clear of 0


class Lines(NamedTuple):
    """From each knot to the next, the exact optimum's scores are within `radius` of those interpolated."""

    C: Array
    scores: Array  # one row a knot
    radius: Array  # one row a segment


def held_out_lines(problem: Problem, segments: Segments, held: Array) -> Iterator[Lines]:
    """The scores of the rows `held`, in rising order of C. b must be free, with a finite range."""
    radius = np.maximum(segments.radius[:-1], segments.radius[1:])
    radius = MARGIN * (radius + np.sqrt(2 * segments.gap)[:, None] * feature_lengths(problem))
    return _with_intercept(problem, Lines(segments.C, segments.values, radius), held, DEPTH)


def _with_intercept(problem: Problem, lines: Lines, held: Array, depth: int) -> Iterator[Lines]:
    C, values, radius = lines
    ends = _intercepts(problem, values)
    sizes = np.abs(values) + np.abs(ends).sum(axis=1, keepdims=True)
    radius = radius + rounding_error(32, sizes[:-1], sizes[1:], problem.y, problem.loss.epsilon, radius)
    drift = np.zeros(len(radius))  # of the midpoint from its chord
    for side in (0, 1):
        moved = values + ends[:, side, None]
        lowest = _intercepts(problem, np.maximum(moved[:-1], moved[1:]) + radius)[:, side]
        highest = _intercepts(problem, np.minimum(moved[:-1], moved[1:]) - radius)[:, side]
        drift += np.maximum(-lowest, highest) / 2
    scores = values[:, held] + ends.mean(axis=1, keepdims=True)
    bends = (drift > 2 * radius[:, problem.weights > 0].max(axis=1)) & (C[:-1] < C[1:]) & (depth > 0)
    total, first = MARGIN * (radius[:, held] + drift[:, None]), 0
    for k in [*np.flatnonzero(bends), len(radius)]:
        if first < k:
            yield Lines(C[first : k + 1], scores[first : k + 1], total[first:k])
        if k < len(radius):
            knots = np.unique(np.linspace(C[k], C[k + 1], PARTS + 1).clip(C[k], C[k + 1]))
            parts = _between(knots[:, None], C[k], C[k + 1], values[k], values[k + 1])
            finer = Lines(knots, parts, np.tile(radius[k], (len(knots) - 1, 1)))
            yield from _with_intercept(problem, finer, held, depth - 1)
        first = k + 1


def _intercepts(problem: Problem, values: Array) -> Array:
    terms = terms_of(problem, FLOAT)
    if problem.exact.weights is not None:  # rounded weights could hide that b is a range
        return np.array([intercept_range(problem, terms, own) for own in values])
    return intercept_ranges(problem, terms, np.broadcast_to(problem.weights, values.shape), values)


def _between(C: Array, low: Array, high: Array, start: Array, end: Array) -> Array:
    return start + (C - low) / (high - low) * (end - start)


@np.errstate(all="ignore")
def signs_along(lines: Lines) -> tuple[Array, Array, Array]:
    """Row after row, and by rising C: the row, a C, and its score's sign from there to the row's next C.

    A sign of the size `PROVED` is the exact optimum's on all of that stretch, with both its ends.
    """
    C, start, end = lines.C, lines.scores[:-1], lines.scores[1:]
    radius = lines.radius + rounding_error(16, start, end, lines.radius)
    is_clear = _is_clear(start, end, radius)
    is_known = np.zeros_like(is_clear)  # from the segment before
    is_known[1:] = is_clear[1:] & is_clear[:-1] & (C[:-2] < C[1:-1])[:, None]
    rows, k = np.nonzero(~is_known.T)
    low, high = C[k, None], C[k + 1, None]
    start, end, radius = (part[k, rows, None] for part in (start, end, radius))
    # Any cuts will do, since each part is judged by its own ends.
    levels = np.hstack([-CLEAR * radius, np.minimum(radius, NOISE), CLEAR * radius])
    cuts = np.nan_to_num(_between(levels, start, end, low, high)).clip(low, high)
    cuts = np.hstack([low, np.sort(cuts), high])
    scores = _between(cuts, low, high, start, end)
    before, after = scores[:, :-1], scores[:, 1:]
    signs = np.where(before + after > 2 * levels[:, 1:2], 1, -1)
    signs *= np.where(_is_clear(before, after, radius), PROVED, 1)
    parts = np.nonzero(cuts[:, :-1] < cuts[:, 1:])
    return rows[parts[0]], cuts[parts], signs[parts]


def _is_clear(start: Array, end: Array, radius: Array) -> Array:
    return (np.minimum(start, end) > radius) | (np.maximum(start, end) < -radius)


def sign_bounds(signs: Array) -> tuple[Array, Array]:
    """Stand-ins for the bounds of the scores, which decide a vote as those would."""
    is_proved = np.abs(signs) == PROVED
    return np.where(is_proved, signs, -1), np.where(is_proved, signs, 1)
