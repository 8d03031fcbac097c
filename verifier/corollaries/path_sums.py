"""The four sums of many segments of a path, in float64. See `path` for what they prove.

A row at 0 or at its bound whose score clears its kink at every knot has four brackets of exactly 0. So all
rows get rough scores, and only those that move or come near a kink get fine ones, and brackets.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.knots import Knots, bounds_at, is_held
from dualgap.core.numbers import Array, squared_norms
from dualgap.core.problem import Problem
from dualgap.verifier import batch
from dualgap.verifier.bounds import DOMAIN_ROUNDINGS, imbalance_cost
from dualgap.verifier.corollaries.path import Segments
from dualgap.verifier.evidence import assumptions
from dualgap.verifier.intercept import intercept_ranges, middle
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.semidefinite import indefiniteness
from dualgap.verifier.rounding.arithmetic import FLOAT, Terms, terms_of
from dualgap.verifier.rounding.error_free import rounded_sum
from dualgap.verifier.rounding.sums import MARGIN, Sums, summed_plainly, support_of
from dualgap.verifier.scores import check_arithmetic

STRETCH = 1 / 8  # of tol: w and b grow by so much where C would multiply the rounding of rows on the margin
CLEARANCE = 1e-6  # of a residual's terms: more than their rounding and that stretch together
HELD_ROUNDINGS = DOMAIN_ROUNDINGS + 2  # a bound at C = 1, its product with C, and one sum
FLOOR = batch.SAFE**-4  # above all that can underflow


class _Scores(NamedTuple):
    """wᵀzₙ at each knot, within `radius`; the same for some rows only, and finer; and two more bounds."""

    values: Array
    radius: Array  # for all the knots
    finer: Callable[[Array], tuple[Array, Array]]
    norm: Array  # at least ‖Σβz‖²
    distance: Any  # at least ‖w − Σβz‖


@np.errstate(all="ignore")
def prove_segments(problem: Problem, knots: Knots, tol: float) -> Segments | None:
    """Judge each segment between two knots. None where float64 gives no bound."""
    C, u, moving, fixed_b = knots.C, FLOAT.u, knots.rows, problem.model.intercept or 0
    if (np.diff(moving, prepend=-1) < 1).any():  # a row that is listed twice would get twice its box
        return None
    unit = terms_of(problem.with_parameters(C=1), FLOAT)
    knots = replace(knots, beta=batch.within_domain(_on_rows(unit, C, moving), knots.beta))
    rates = bounds_at(problem, 1.0, knots.signs)
    rates[moving] = 0

    def total(each: Array, of: Callable[[Array], Array] = np.abs) -> Array:
        """Σₙ|βₙ|·eachₙ at each knot, or with β itself."""
        return C * (of(rates) @ each) + of(knots.beta) @ each[moving]

    try:
        check_arithmetic()
        scores = (_through_w if problem.is_linear else _with_kernel)(problem, knots, rates)
        b = _intercepts(problem, unit, knots, scores.values)
        size, active = _rows_that_count(unit, knots, rates, scores, b)
        values, radius = scores.finer(active)
        max_length = values_of(problem).max_length
    except (OverflowError, ValueError):
        return None
    mass = total(np.ones(len(size)))
    gain_sizes = total(np.abs(unit.y) + unit.loss.epsilon + abs(fixed_b))
    gains = total(unit.y - fixed_b, np.asarray) - unit.loss.epsilon * mass
    dual = (
        gains
        - scores.norm / 2
        - (len(size) + 2 * HELD_ROUNDINGS) * 2 * u * (gain_sizes + np.abs(scores.norm))
    )

    # Both bounds are for K + 2δI; see `kernels.semidefinite`.
    squares = MARGIN * (C * C * (rates @ rates) + squared_norms(knots.beta)) + FLOOR
    delta = indefiniteness(
        values_of(problem), tol / 16 * np.min(dual / squares, where=dual > 0, initial=np.inf)
    )
    length, dual = np.sqrt(np.abs(scores.norm) + 2 * delta * squares), dual - delta * squares
    charge, imbalance = 2 * delta * squares + DOMAIN_ROUNDINGS * u * gain_sizes, np.zeros(len(C))
    if problem.free_b:
        imbalance = (
            np.abs(C * rounded_sum(rates) + batch.imbalances(knots.beta)) + (HELD_ROUNDINGS + 2) * u * mass
        )
        longest = max_length + np.sqrt(2 * delta)
        dual -= MARGIN * imbalance_cost(imbalance, mass + FLOOR, gain_sizes, length, longest)
        charge += 2 * imbalance_cost(imbalance, mass + FLOOR, gain_sizes, 0, longest)
    is_safe = (
        (1 / batch.SAFE < max_length < batch.SAFE) & (unit.C.max() * C < batch.SAFE) & (1 / batch.SAFE < C)
    )
    is_safe &= (np.maximum(total(size), C) < batch.SAFE) & (dual > 1 / batch.SAFE)
    dual, charge = np.where(is_safe, dual, -np.inf), np.where(is_safe, charge, np.inf)
    charge += imbalance * size.max(where=(rates != 0) | np.isin(np.arange(len(size)), moving), initial=0)

    terms, beta = _on_rows(unit, C, active), C[:, None] * rates[active]
    beta[:, np.searchsorted(active, moving)] = knots.beta
    gaps = _four_sums(terms, beta, batch.score_ends(terms, values, radius, b), charge + scores.distance**2)
    notes = assumptions(problem, delta)
    plain = Segments(problem, knots, scores.values, scores.radius, b, dual, gaps, notes)
    if problem.loss.two_sided or plain.proves(tol).all():
        return plain
    factor = 1 + STRETCH * min(tol, CLEARANCE)
    radius, grown = MARGIN * (radius + u * np.abs(values)), factor * b if problem.free_b else b
    moved = (factor - 1) * length + factor * scores.distance
    gaps = _four_sums(terms, beta, batch.score_ends(terms, factor * values, radius, grown), charge + moved**2)
    radius = MARGIN * (scores.radius + (factor - 1) * size)
    return max(plain, replace(plain, error=radius, gaps=gaps), key=lambda found: found.proves(tol).sum())


def _on_rows(unit: Terms, C: Array, rows: Array) -> Terms:
    return replace(unit, y=unit.y[rows], C=C[:, None] * unit.C[rows], kept=unit.kept[rows])


def _four_sums(terms: Terms, beta: Array, ends: batch.ScoreEnds, charge: Array) -> Array:
    """`Segments.gaps`. Each knot's β brings its `charge`."""
    gains = batch.gains_of(terms, beta)

    def G(i: slice, j: slice) -> Array:
        scores = batch.ScoreEnds(*(end[j] for end in ends))
        gap, _, size = batch.brackets(terms.C[i], beta[i], gains[i], scores)
        return gap + MARGIN * (batch.BRACKET_ROUNDINGS * FLOAT.u * size + charge[i])

    start, end, own = slice(-1), slice(1, None), G(slice(None), slice(None))
    return np.column_stack([own[start], (G(start, end) + G(end, start)) / 2, own[end]])


def _intercepts(problem: Problem, unit: Terms, knots: Knots, values: Array) -> Array:
    """Any b would be sound. A free row pins the best one, and is quicker to ask than all the kinks."""
    if problem.model.intercept is not None:
        return np.full(len(values), float(problem.model.intercept))
    is_free = ~is_held(problem, knots.C, knots.beta, knots.rows)
    below, above = unit.loss.kinks(unit.y[knots.rows])
    pinned = np.where(knots.beta > 0, below, above) - values[:, knots.rows]
    b, is_range = pinned.sum(axis=1, where=is_free) / is_free.sum(axis=1), ~is_free.any(axis=1)
    if is_range.any():
        weights = np.broadcast_to(problem.weights, values[is_range].shape)
        b[is_range] = [
            middle(*ends) for ends in intercept_ranges(problem, unit, weights, values[is_range]).tolist()
        ]
    return b


def _rows_that_count(
    unit: Terms, knots: Knots, rates: Array, scores: _Scores, b: Array
) -> tuple[Array, Array]:
    """For each row, at least every partial sum of its residual; and the rows whose brackets may not be 0."""
    f, (below, above) = scores.values + b[:, None], unit.loss.kinks(unit.y)
    lowest, highest = f.min(axis=0), f.max(axis=0)
    size = (
        np.maximum(-lowest, highest)
        + 2 * np.abs(b).max()
        + np.abs(unit.y)
        + unit.loss.epsilon
        + scores.radius
    )
    clearance = scores.radius + CLEARANCE * size
    lowest, highest = lowest - clearance, highest + clearance
    is_between = (below < lowest) & (highest < above)
    is_clear = (
        np.where(rates > 0, highest < below, np.where(rates < 0, lowest > above, is_between)) | ~unit.kept
    )
    is_clear[knots.rows] = False
    return size, np.flatnonzero(~is_clear)


def _through_w(problem: Problem, knots: Knots, rates: Array) -> _Scores:
    """The primal point is w = Σβx as it is rounded, which costs the gap only the square of its error."""
    X, sizes, C, u = problem.X, abs(problem.X), knots.C[:, None], FLOAT.u
    w = C * (rates @ X) + knots.beta @ X[knots.rows]
    magnitude = C * (np.abs(rates) @ sizes) + np.abs(knots.beta) @ sizes[knots.rows]
    depth = np.count_nonzero(rates) + len(knots.rows) + HELD_ROUNDINGS + 2  # two roundings convert x
    distance = MARGIN * depth * u * np.sqrt(squared_norms(magnitude)) + FLOOR**0.5
    values, errors = w @ X.T, MARGIN * (problem.n_features + 2) * u * np.abs(w)
    norm = (np.sqrt(squared_norms(w)) * (1 + (problem.n_features + 8) * u) + distance) ** 2

    def finer(rows: Array) -> tuple[Array, Array]:
        return values[:, rows], errors @ sizes[rows].T + FLOOR

    return _Scores(values, sizes @ errors.max(axis=0) + FLOOR, finer, norm, distance)


def _with_kernel(problem: Problem, knots: Knots, rates: Array) -> _Scores:
    """Kβ is C·K·rates, and the rest from the rows that move."""
    C, kernel, everyone = knots.C[:, None], values_of(problem), np.arange(problem.n_samples)
    parts = (rates[None], everyone), (knots.beta, knots.rows)

    def roughly(vectors: Array, rows: Array) -> Sums:
        columns, is_first = support_of(vectors)
        return summed_plainly(kernel.float_blocks(rows[columns]), everyone, vectors[:, columns] * is_first)

    pull, rest = (roughly(*part) for part in parts)
    rounding = HELD_ROUNDINGS * FLOAT.u * pull.magnitude

    def finer(rows: Array) -> tuple[Array, Array]:
        (pull, pull_radius), (rest, rest_radius) = (
            batch.with_kernel(problem, vectors, among, rows) for vectors, among in parts
        )
        values = C * pull + rest
        return values, MARGIN * (C * (pull_radius + rounding[rows]) + rest_radius + FLOAT.u * np.abs(values))

    values = C * pull.values + rest.values
    radius = MARGIN * (C.max() * (pull.radius + rounding) + rest.radius + FLOAT.u * rest.magnitude) + FLOOR
    # A term of βᵀKβ is off by its score's radius, and by the roundings of its β and of the sum.
    errors = radius + (len(radius) + HELD_ROUNDINGS) * FLOAT.u * (C.max() * pull.magnitude + rest.magnitude)
    norm = (
        knots.C * (values @ rates + MARGIN * np.abs(rates) @ errors)
        + MARGIN * np.abs(knots.beta) @ errors[knots.rows]
    )
    return _Scores(
        values, radius, finer, norm + np.einsum("kn,kn->k", knots.beta, values[:, knots.rows]), 0.0
    )
