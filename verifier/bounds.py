"""The primal and dual objectives as intervals, rounding included."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, fraction
from dualgap.verifier.rounding.arithmetic import Interval, Terms, round_up
from dualgap.verifier.scores import Scores

# No loss or gain takes more roundings than this: two library functions at 8u each, C at 6u, and the rest.
OPERATIONS = 40


def feasible(terms: Terms, beta: Array, balanced: bool) -> Array:
    """β clipped to its box and, if it must be `balanced`, moved within it until Σβ = 0 up to rounding."""
    beta = np.minimum(np.maximum(beta, terms.low), terms.high)
    if not balanced:
        return beta
    total = terms.arithmetic.total(beta)
    excess = terms.arithmetic.number((total.low + total.high) / 2)
    if excess == 0:
        return beta
    # Moving free multipliers costs only in second order, so they go first.
    room = np.minimum(np.abs(beta), np.minimum(beta - terms.low, terms.high - beta))
    if not room.sum() >= abs(excess):
        room = np.where((beta > 0) == (excess > 0), np.abs(beta), 0 * beta)
    return np.minimum(np.maximum(beta - excess * (room / room.sum()), terms.low), terms.high)


def score_radius(terms: Terms, scores: Scores, b: Any) -> Array:
    """The radius of fₙ, widened by what adding b and forming the loss's argument can round away."""
    sizes = np.abs(scores.primal) + abs(b) + np.abs(terms.y) + terms.loss.epsilon + scores.radius
    return scores.radius + 12 * terms.arithmetic.u * sizes


def worst(function: Any, terms: Terms, f: Array, radius: Array) -> Array:
    """The most that a convex function of the score can be: it is at one end of the interval."""
    return np.maximum(function(terms.y, f - radius), function(terms.y, f + radius))


def primal_value(terms: Terms, scores: Scores, b: Any) -> Interval | None:
    """½‖w‖² + Σ Cℓ; None if a hard margin may be violated."""
    arithmetic, loss, kept = terms.arithmetic, terms.loss, terms.kept
    f, radius = scores.primal + b, score_radius(terms, scores, b)
    half_norm = Interval(max(scores.norm.low, Fraction(0)) / 2, max(scores.norm.high, Fraction(0)) / 2)
    most = worst(loss.value, terms, f, radius)[kept]
    if loss.hard:
        return half_norm if (most == 0).all() else None
    high = arithmetic.total(terms.C[kept] * most).high
    middle = arithmetic.total(terms.C[kept] * loss.value(terms.y, f)[kept]).low
    # Convexity again: a loss falls below its middle value by no more than it rises above it.
    losses = Interval(max(2 * middle - high, Fraction(0)), high)
    may_underflow = loss.smooth and not (loss.squared and (worst(loss.slack, terms, f, radius) == 0).all())
    floor = _underflow(terms) if may_underflow or (most != 0).any() else 0
    return half_norm + losses.widened(4 * OPERATIONS * fraction(arithmetic.u) * high + floor)


def dual_value(
    terms: Terms, scores: Scores, beta: Array, fixed_b: int | None, overlap: Array | None
) -> Interval:
    """−½βᵀKβ + Σ gain, for a β inside its box. The low end is a lower bound on the optimum."""
    arithmetic, u, used = terms.arithmetic, fraction(terms.arithmetic.u), beta != 0
    y, beta = terms.y[used], beta[used]
    gains = terms.loss.gain(y, beta, terms.C[used])
    size = arithmetic.total(np.abs(gains) + (np.abs(y) + terms.loss.epsilon) * np.abs(beta)).high
    doubt = OPERATIONS * u * size + (_underflow(terms) if used.any() else 0)
    norm, total = scores.dual_norm, arithmetic.total(beta)
    value = arithmetic.total(gains) + Interval(-max(norm.high, Fraction(0)) / 2, -norm.low / 2)
    if fixed_b is not None:
        value += total * -fixed_b
    elif total.size:
        # Shrinking the heavier side, by a share of at most 2|Σβ|/Σ|β|, balances β exactly. Each gain is
        # concave and 0 at 0, so it loses at most that share; and Σβz moves by at most |Σβ|·max‖z‖.
        share = 2 * total.size / max(arithmetic.total(np.abs(beta)).low, total.size)
        moved = total.size * scores.reach
        length = Fraction(math.nextafter(math.sqrt(round_up(norm.size)), math.inf))
        doubt += share * (size + doubt) + moved * (length + moved / 2)
    if overlap is not None:
        value += arithmetic.total(np.maximum(overlap, 0) * terms.loss.epsilon) * -2
    value = value.widened(doubt)
    # This bounds the problem with the rounded Cₙ, whose optimum is within 6u of the true one.
    return value.widened(8 * u * value.size)


def _underflow(terms: Terms) -> Fraction:
    tiny = min(fraction(terms.arithmetic.tiny), Fraction(1, 2**1022))
    return 4 * tiny * len(terms.C) * (1 + fraction(terms.C.max()))
