"""Proves many fits of one data set in one pass over the kernel, for cross-validation.

Each fit is a column β with its own costs, and its primal point is Σβz. Then P − D is a sum of one bracket a
sample, Cₙℓ(fₙ) + βₙfₙ − gainₙ, less bΣβ where b is free. A bracket is convex in fₙ, so its worst value is at
an end of the score's interval. A fit that is not proved here is left to `certify`.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.numbers import Array, squared_norms
from dualgap.core.problem import Problem
from dualgap.verifier.bounds import LOSS_ROUNDINGS, RESIDUAL_ROUNDINGS, imbalance_cost, residual_sizes
from dualgap.verifier.intercept import intercept_ranges, middle
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.semidefinite import indefiniteness
from dualgap.verifier.rounding.arithmetic import FLOAT, Terms, terms_of
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.probe import arithmetic_fault
from dualgap.verifier.rounding.sums import MARGIN, summed_by_splitting, support_of

FINE_ABOVE = 1e-10  # rounding in a score at which the kernel is worth computing more finely
NEGLIGIBLE_CHARGE = 1e-10  # of the objective, for a matrix that is nearly semidefinite
SAFE = 1e60  # sizes between this and its inverse can neither overflow nor underflow below
# A bracket takes the roundings of a loss and of a gain; as many again cover its six operations, and the
# rounding of β's domain.
BRACKET_ROUNDINGS = 4 * LOSS_ROUNDINGS


class ScoreEnds(NamedTuple):
    """Each score is within `r` of `f`. Its loss is `below` at one end of that, and `above` at the other."""

    f: Array
    r: Array
    below: Array
    above: Array
    size: Array  # at least every partial sum of a residual


@dataclass(frozen=True)
class Batch:
    """One row a fit. `values` are wᵀzₙ, to within `radius`."""

    values: Array
    radius: Array
    b_range: Array
    gap: Array  # at least P − P*, where P is at the middle of `b_range`
    dual: Array  # at most P*
    primal: Array  # at least P
    beta: Array  # as it was proved: inside its domain

    def proves(self, tol: float) -> Array:
        return (self.gap >= 0) & (self.gap <= tol * self.dual) & np.isfinite(self.dual)


@np.errstate(all="ignore")
def prove_many(problem: Problem, beta: Array, C: Array, weights: Array) -> Batch:
    """`beta` and `weights` have one row a fit, and `C` one entry. The loss is the problem's, and not hard."""
    terms = replace(terms_of(problem, FLOAT), C=C[:, None] * weights, kept=weights > 0)
    beta = within_domain(terms, beta)
    values, radius = _linear(problem, beta) if problem.is_linear else with_kernel(problem, beta)
    return bounded(problem, terms, beta, (values, radius), intercept_ranges(problem, terms, weights, values))


def within_domain(terms: Terms, beta: Array) -> Array:
    return np.where(terms.kept, np.clip(np.nan_to_num(beta), *terms.loss.domain(terms.y, terms.C)), 0)


@np.errstate(all="ignore")
def bounded(
    problem: Problem, terms: Terms, beta: Array, scores: tuple[Array, Array], b_range: Array
) -> Batch:
    """The bounds of fits on any of the problem's rows. `terms` has each fit's costs, and may have its y.

    β is `within_domain`, and `scores` are Kβ with a radius.
    """
    kernel, (values, radius), sizes = values_of(problem), scores, np.abs(beta)
    b = np.array([middle(*ends) for ends in b_range.tolist()])
    gains, ends = gains_of(terms, beta), score_ends(terms, values, radius, b)
    gap, losses, size = brackets(terms.C, beta, gains, ends)
    # The sums in D may cancel, and cost γ_N each.
    rounding, summation = BRACKET_ROUNDINGS * FLOAT.u * size, 2 * beta.shape[1] * FLOAT.u * size
    norm = (beta * values + MARGIN * sizes * radius).sum(axis=1) + summation + rounding  # at least βᵀKβ
    total = imbalances(beta)
    dual = gains.sum(axis=1) - norm / 2 - (problem.model.intercept or 0) * total - summation

    # Both bounds are for K + 2δI, which costs each of them δ‖β‖²; see `kernels.semidefinite`.
    squares = MARGIN * squared_norms(beta)
    delta = indefiniteness(kernel, NEGLIGIBLE_CHARGE * np.min(dual / squares, where=dual > 0, initial=np.inf))
    primal = norm / 2 + losses + summation + rounding + delta * squares
    gap, dual, max_length = gap + 2 * delta * squares, dual - delta * squares, kernel.max_length
    if problem.free_b:
        length, longest = np.sqrt(norm + 2 * delta * squares), max_length + math.sqrt(2 * delta)
        gain_sizes = np.abs(gains).sum(axis=1) + rounding
        cost = MARGIN * imbalance_cost(np.abs(total), sizes.sum(axis=1), gain_sizes, length, longest)
        gap, dual = gap + cost + MARGIN * np.abs(b * total), dual - cost
    gap, dual = gap + rounding, dual - rounding

    is_safe = (sizes.max(axis=1) > 1 / SAFE) & (size < SAFE) & (dual > 1 / SAFE)
    is_safe &= 1 / SAFE < max_length < SAFE and terms.C.max() < SAFE
    if arithmetic_fault():
        radius = np.full_like(radius, np.inf)
        return Batch(values, radius, b_range, gap + np.inf, dual - np.inf, gap + np.inf, beta)
    gap, primal = np.where(is_safe, [gap, primal], np.inf)
    return Batch(values, radius, b_range, gap, np.where(is_safe, dual, -np.inf), primal, beta)


def gains_of(terms: Terms, beta: Array) -> Array:
    return np.where(terms.kept, terms.loss.gain(terms.y, beta, terms.C), 0)


def imbalances(beta: Array) -> Array:
    """Each fit's Σβ, rounded once."""
    return np.array([math.fsum(row[row != 0].tolist()) for row in beta])


def score_ends(terms: Terms, values: Array, radius: Array, b: Array) -> ScoreEnds:
    f, residuals = values + b[:, None], residual_sizes(terms, values, radius, b[:, None])
    r = radius + RESIDUAL_ROUNDINGS * FLOAT.u * residuals
    return ScoreEnds(f, r, terms.loss.value(terms.y, f - r), terms.loss.value(terms.y, f + r), residuals + r)


def brackets(costs: Array, beta: Array, gains: Array, ends: ScoreEnds) -> tuple[Array, Array, Array]:
    """For each fit: the sums of its brackets and of its losses from above, and a size that bounds rounding.

    No term of P, of D or of a bracket is larger than its row's part of that size.
    """
    below, above, spread = costs * ends.below, costs * ends.above, beta * ends.r
    each = np.maximum(below - spread, above + spread) + beta * ends.f - gains
    losses = np.maximum(below, above).sum(axis=1)
    size = losses + (np.abs(beta) * ends.size + np.abs(gains)).sum(axis=1)
    return (
        MARGIN * np.maximum(each, 0).sum(axis=1),
        losses,
        size,
    )  # none is negative, so MARGIN covers their sum


def _linear(problem: Problem, beta: Array) -> tuple[Array, Array]:
    """(βX)Xᵀ. A term meets one rounding for each multiplier and each feature, and four to convert x twice."""
    X, sizes = problem.X, abs(problem.X)
    depth = np.count_nonzero(beta, axis=1)[:, None] + problem.n_features + 4
    return (beta @ X) @ X.T, MARGIN * depth * FLOAT.u * ((np.abs(beta) @ sizes) @ sizes.T) + SAFE**-4


def with_kernel(
    problem: Problem, beta: Array, among: Any = slice(None), rows: Any = slice(None)
) -> tuple[Array, Array]:
    """β·K[among, rows] as a split product, so that little more than the rounding of K's entries is left."""
    kernel, (columns, is_first), everyone = values_of(problem), support_of(beta), np.arange(problem.n_samples)
    among, rows = everyone[among], everyone[rows]
    blocks = kernel.float_blocks(among[columns])
    error = blocks.error.mean()  # below 6u it is mostly that of exp, which finer blocks have too
    if error > 6 * FLOAT.u and error * np.abs(beta).sum(axis=1).max() > FINE_ABOVE:
        finer = kernel.finer_blocks(among[columns], rows)
        blocks = finer if finer is not None and finer.error.max() < blocks.error.max() else blocks
    sums = summed_by_splitting(blocks, rows, double_double(beta[:, columns] * is_first), by_columns=False)
    return sums.values.astype(float), sums.radius + np.abs(sums.values.lo)
