"""The primal and dual objectives as intervals, rounding included.

It holds for any convex loss with infimum 0 that is a function of a residual, y − f ± ε or 1 − yf. The gain of
such a loss is concave and 0 at β = 0, and its domain holds 0.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, fraction
from dualgap.verifier.rounding.arithmetic import Interval, Terms, is_rational, round_up
from dualgap.verifier.scores import Scores

# Roundings in a residual, each of at most |wᵀz| + |b| + |y| + ε + radius: two each to convert b, y and ε, one
# each to add b, the radius, y and ε, and two to spare for the higher orders and for this allowance itself.
RESIDUAL_ROUNDINGS = 12
# Roundings in a cost times a loss, or in a gain. The logistic's are the most: two library functions
# at 8 each, C twice at 5, and at most 14 operations.
LOSS_ROUNDINGS = 40
# The domain of β is within 8u (see `Terms`). Scaling the costs by 1 + t scales the optimum by 1 + t at most.
DOMAIN_ROUNDINGS = 9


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
    movable = np.minimum(np.abs(beta), np.minimum(beta - terms.low, terms.high - beta))
    if not movable.sum() >= abs(excess):
        movable = np.where((beta > 0) == (excess > 0), np.abs(beta), 0 * beta)
    return np.minimum(np.maximum(beta - excess * (movable / movable.sum()), terms.low), terms.high)


def score_radius(terms: Terms, scores: Scores, b: Any) -> Array:
    """The radius of fₙ, widened by what forming the residual can round away."""
    sizes = residual_sizes(terms, scores.primal, scores.radius, b)
    return scores.radius + RESIDUAL_ROUNDINGS * terms.arithmetic.u * sizes


def residual_sizes(terms: Terms, products: Array, radius: Array, b: Any) -> Array:
    """At least every partial sum of a residual. Its `products` are the wᵀzₙ."""
    return np.abs(products) + abs(b) + np.abs(terms.y) + terms.loss.epsilon + radius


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
    is_zero = is_rational(loss) and high == 0 and (worst(loss.slack, terms, f, radius)[kept] == 0).all()
    # The low end is made of three sums, 2·middle − high, and each is off by its losses' roundings.
    rounding = 4 * LOSS_ROUNDINGS * terms.loss_u * high + (0 if is_zero else underflow(terms))
    return half_norm + losses.widened(rounding)


def dual_value(
    terms: Terms, scores: Scores, beta: Array, fixed_b: int | None, overlap: Array | None
) -> Interval:
    """−½βᵀKβ + Σ gain, for a β inside its box. The low end is a lower bound on the optimum."""
    arithmetic, used = terms.arithmetic, beta != 0
    y, beta = terms.y[used], beta[used]
    gains = terms.loss.gain(y, beta, terms.C[used])
    size = arithmetic.total(np.abs(gains) + (np.abs(y) + terms.loss.epsilon) * np.abs(beta)).high
    error = LOSS_ROUNDINGS * terms.loss_u * size + (underflow(terms) if used.any() else 0)
    norm, total = scores.dual_norm, arithmetic.total(beta)
    value = arithmetic.total(gains) + Interval(-max(norm.high, Fraction(0)) / 2, -norm.low / 2)
    if fixed_b is not None:
        value += total * -fixed_b
    elif total.size:
        mass = arithmetic.total(np.abs(beta)).low
        error += imbalance_cost(total.size, mass, size + error, length_of(norm), scores.max_length)
    if overlap is not None:
        value += arithmetic.total(np.maximum(overlap, 0) * terms.loss.epsilon) * -2
    value = value.widened(error)
    return value.widened(DOMAIN_ROUNDINGS * fraction(arithmetic.u) * value.size)


def length_of(squared_norm: Interval) -> Fraction:
    """From above."""
    return Fraction(math.nextafter(math.sqrt(round_up(squared_norm.size)), math.inf))


def imbalance_cost(imbalance: Any, mass: Any, gains: Any, length: Any, max_length: Any) -> Any:
    """The most that D loses when β is moved to Σβ = 0, given |Σβ|, Σ|β|, Σ|gain|, ‖Σβz‖ and max ‖zₙ‖.

    Shrinking the heavier side, by a share of at most 2|Σβ|/Σ|β|, balances β exactly. Each gain is concave and
    0 at 0, so it loses at most that share; and Σβz moves by at most |Σβ|·max ‖zₙ‖.
    """
    share, moved = 2 * imbalance / np.maximum(mass, imbalance), imbalance * max_length
    return share * gains + moved * (length + moved / 2)


def underflow(terms: Terms) -> Fraction:
    """In each row a few results may underflow, before or after the cost multiplies them."""
    return 4 * fraction(terms.arithmetic.tiny) * len(terms.C) * (1 + fraction(terms.C.max()))
