"""Both objectives of a ν form as intervals, rounding included.

With M = ν ΣCₙ, all three models are

    P(w, b, t) = ½‖w‖² + M t + Σ Cₙ max(0, rₙ − t)        D(β) = targetᵀβ − ½ βᵀKβ

    ν-SVM       rₙ = −yₙfₙ        t = −ρ        target = 0    Σβ = 0,  ‖β‖₁ = M
    ν-SVR       rₙ = |yₙ − fₙ|    t = ε ≥ 0     target = y    Σβ = 0,  ‖β‖₁ ≤ M
    one class   rₙ = −wᵀzₙ        t = b = −ρ    target = 0    ‖β‖₁ = M

with β in the C form's box. There Cₙ max(0, rₙ − t) ≥ |βₙ|(rₙ − t), so P ≥ ½‖w‖² + Σ βₙ(targetₙ − wᵀzₙ) ≥ D.
Any t gives a true bound; the best one for the given w and b is taken, as the least ξ is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.losses import Margin
from dualgap.core.nu import c_form, multiplier_sum, signs_of
from dualgap.core.numbers import Array, fraction
from dualgap.core.problem import Problem
from dualgap.verifier.bounds import (
    DOMAIN_ROUNDINGS,
    LOSS_ROUNDINGS,
    RESIDUAL_ROUNDINGS,
    length_of,
    underflow,
)
from dualgap.verifier.evidence import Evidence, charged, scores_in
from dualgap.verifier.intercept import middle
from dualgap.verifier.rounding.arithmetic import FLOAT, Arithmetic, Interval, Terms, terms_of
from dualgap.verifier.scores import Scores

Range = tuple[Any, Any]  # of fractions, or with an infinite end


@dataclass(frozen=True)
class Objectives:
    """P and D of one problem, in the arithmetic of `terms`, which are those of its C form."""

    problem: Problem
    terms: Terms
    mass: Fraction  # M

    @classmethod
    def of(cls, problem: Problem, arithmetic: Arithmetic) -> "Objectives":
        return cls(problem, terms_of(c_form(problem), arithmetic), multiplier_sum(problem))

    @property
    def target(self) -> Array:
        return self.terms.y if self.problem.model.has_tube else 0 * self.terms.y

    @property
    def group_mass(self) -> Fraction:
        return self.mass / len(signs_of(self.problem))

    @property
    def _sum_error(self) -> Fraction:
        """The relative error of a running sum of costs, and of the mass that it is compared with."""
        return Fraction(0 if self.terms.arithmetic.is_exact else 2 * (len(self.terms.C) + 8) * FLOAT.u)

    def b_range(self, products: Array) -> Range:
        """Every b that is best for these wᵀzₙ. The rows with β > 0 set t + b, and the others t − b."""
        terms, ends = self.terms, []
        for sign in signs_of(self.problem):
            rows = (terms.high if sign > 0 else terms.low) != 0
            ends.append(self._cuts(sign * (self.target - products), rows, self.group_mass))
        if len(ends) == 1:
            return ends[0]
        (low_sum, high_sum), (low_difference, high_difference) = ends
        return (low_sum - high_difference) / 2, (high_sum - low_difference) / 2

    def t_range(self, products: Array, b: Any) -> Range:
        """Every t that is best for these wᵀzₙ and this b."""
        if not self.problem.is_balanced:
            return fraction(b), fraction(b)
        return self._widths(self._shortfalls(products, b))

    def _widths(self, shortfalls: Array) -> Range:
        low, high = self._cuts(shortfalls, self.terms.kept, self.mass)
        return (max(low, Fraction(0)), max(high, Fraction(0))) if self.problem.model.has_tube else (low, high)

    def _shortfalls(self, products: Array, b: Any) -> Array:
        """rₙ."""
        f = products + self.terms.arithmetic.number(b) if self.problem.is_balanced else products
        return np.abs(self.terms.y - f) if self.problem.model.has_tube else -(self.terms.y * f)

    def _cuts(self, values: Array, rows: Array, mass: Fraction) -> Range:
        """The t that minimise mass·t + Σ Cₙ max(0, valueₙ − t): those with that much cost above them."""
        values, costs = values[rows], self.terms.C[rows]
        order = np.argsort(values)[::-1]
        reached = np.cumsum(costs[order] if self.terms.arithmetic.is_exact else costs[order].astype(float))
        # A sum that may meet the mass is taken to, so the range holds the true one.
        least, most = mass * (1 - self._sum_error), mass * (1 + self._sum_error)
        first = min(np.searchsorted(reached, reached.dtype.type(least)), len(order) - 1)
        last = np.searchsorted(reached, reached.dtype.type(most), "right")
        low = fraction(values[order[last]]) if last < len(order) else -np.inf
        return low, fraction(values[order[first]])

    def primal(self, scores: Scores, b: Any, t: Fraction) -> Interval:
        """The high end is for this t, and the low end holds for every t."""
        arithmetic, shortfalls = self.terms.arithmetic, self._shortfalls(scores.primal, b)
        sizes = np.abs(scores.primal) + abs(arithmetic.number(b)) + np.abs(self.target) + scores.radius
        radius = scores.radius + RESIDUAL_ROUNDINGS * arithmetic.u * sizes
        high = self._paid(shortfalls + radius, t).high
        least = shortfalls - radius
        if not self.problem.is_balanced:  # t is the given b
            low = self._paid(least, t).low
        else:
            low_t, high_t = self._widths(least)
            # The best t is in that range, over which the slope is 0 but for the rounding of the costs' sums.
            low_t = max(low_t, min(fraction(least[self.terms.kept].min()), high_t))
            low = self._paid(least, high_t).low - 4 * self._sum_error * self.mass * (high_t - low_t)
        norm = scores.norm
        return Interval(max(norm.low, Fraction(0)) / 2 + low, max(norm.high, Fraction(0)) / 2 + high)

    def _paid(self, shortfalls: Array, t: Fraction) -> Interval:
        """M t + Σ Cₙ max(0, rₙ − t), for these very rₙ."""
        terms, arithmetic, kept = self.terms, self.terms.arithmetic, self.terms.kept
        cut = arithmetic.number(t)
        excess = np.maximum(shortfalls - cut, 0)[kept]
        losses = arithmetic.total(terms.C[kept] * excess)
        error = LOSS_ROUNDINGS * terms.loss_u * losses.high + (underflow(terms) if (excess != 0).any() else 0)
        if fraction(cut) != t:
            error += 2 * abs(fraction(cut) - t) * arithmetic.total(terms.C).high
        return Interval(t, t) * self.mass + losses.widened(error)

    def feasible(self, beta: Array) -> tuple[Array, Fraction]:
        """β moved into its box and onto its sums, and a bound on its 1-norm distance from the feasible set.

        The box is within 8u of the true one. Clipping to that moves β, and with it the sums, by so much.
        """
        terms, arithmetic = self.terms, self.terms.arithmetic
        beta = np.minimum(np.maximum(beta, terms.low), terms.high)
        caps = {1: terms.high, -1: -terms.low}
        groups = {sign: np.maximum(sign * beta, 0) for sign in signs_of(self.problem)}
        mass = self.group_mass
        if self.problem.model.has_tube:  # ‖β‖₁ may be less than M, so a group only shrinks
            mass = min(mass, *(arithmetic.total(alpha).low for alpha in groups.values()))
        groups = {sign: with_sum(arithmetic, alpha, caps[sign], mass) for sign, alpha in groups.items()}
        misses = (arithmetic.total(alpha) + Interval(-mass, -mass) for alpha in groups.values())
        distance = sum(miss.size for miss in misses)
        distance += 2 * DOMAIN_ROUNDINGS * fraction(arithmetic.u) * (mass * len(groups) + distance)
        return (groups[1] - groups[-1] if -1 in groups else groups[1]), Fraction(distance)

    def dual(self, scores: Scores, beta: Array, distance: Fraction) -> Interval:
        """D at a feasible point within `distance` of β. In exact arithmetic that is β itself."""
        terms, arithmetic, norm = self.terms, self.terms.arithmetic, scores.dual_norm
        moved = distance * scores.max_length
        value = Interval(-max(norm.high, Fraction(0)) / 2, -max(norm.low, Fraction(0)) / 2)
        value = value.widened(moved and moved * (length_of(norm) + moved / 2))
        if not self.problem.model.has_tube or not (beta != 0).any():
            return value
        gains = terms.y * beta
        error = LOSS_ROUNDINGS * terms.loss_u * arithmetic.total(np.abs(gains)).high + underflow(terms)
        # The factor 2 covers the rounding of y.
        error += 2 * distance * fraction(np.abs(terms.y[terms.kept]).max())
        return value + arithmetic.total(gains).widened(error)


def with_sum(arithmetic: Arithmetic, alpha: Array, cap: Array, mass: Fraction) -> Array:
    """α moved between 0 and `cap` until Σα = mass, up to rounding."""
    total = arithmetic.total(alpha)
    excess = arithmetic.number((total.low + total.high) / 2 - mass)
    # Moving free multipliers costs only in second order, so they go first.
    movable = np.minimum(alpha, cap - alpha)
    if not movable.sum() >= abs(excess):
        movable = alpha if excess > 0 else cap - alpha
    is_rounding = abs(excess) <= (0 if arithmetic.is_exact else 4 * arithmetic.u * float(mass))
    if is_rounding or movable.sum() == 0:
        return alpha
    return np.minimum(np.maximum(alpha - excess * (movable / movable.sum()), 0), cap)


@dataclass(frozen=True, kw_only=True)
class NuEvidence(Evidence):
    """Its `terms` hold the loss at the middle of `t_range`, from which the residuals and roles are read."""

    objectives: Objectives
    t_range: Range

    def primal_at(self, scores: Scores, b: Any) -> Interval:
        b = fraction(b)
        return self.objectives.primal(scores, b, middle(*self.objectives.t_range(scores.primal, b)))


def nu_trials(
    problem: Problem,
    candidate: Candidate,
    arithmetic: Arithmetic,
    own: bool,
    earlier: Evidence | None,
    tol: Fraction,
) -> Iterator[NuEvidence]:
    """The candidate with its b, or with the best one, rounded and then not. ν must be feasible."""
    objectives = Objectives.of(problem, arithmetic)
    terms = objectives.terms
    assert candidate.beta is not None
    given = arithmetic.array(candidate.beta)
    beta, distance = objectives.feasible(given)
    coefficients = given if candidate.coefficients is None else arithmetic.array(candidate.coefficients)
    w = None if candidate.w is None else arithmetic.array(candidate.w)
    scores = scores_in(problem, arithmetic, w, coefficients, beta, earlier)
    delta, charge = 0.0, Fraction(0)
    if not problem.kernel.semidefinite:
        allowed = tol * objectives.dual(scores, beta, distance).size
        scores, delta, charge = charged(problem, arithmetic, scores, (coefficients, beta), allowed)
    dual, b_range = objectives.dual(scores, beta, distance), objectives.b_range(scores.primal)
    for b in _intercepts(candidate, b_range, arithmetic, own):
        t_range = objectives.t_range(scores.primal, b)
        t = middle(*t_range)
        if problem.model.has_tube:
            loss = replace(terms.loss, epsilon=arithmetic.number(t))
        else:
            loss = Margin(rho=arithmetic.number(-t * problem.is_balanced))
        yield NuEvidence(
            replace(candidate, b=b),
            replace(terms, loss=loss),
            scores,
            b_range,
            objectives.primal(scores, b, t),
            dual,
            beta,
            indefiniteness=delta,
            charge=charge,
            objectives=objectives,
            t_range=t_range,
        )


def _intercepts(candidate: Candidate, b_range: Range, arithmetic: Arithmetic, own: bool) -> list[Any]:
    assert candidate.beta is not None
    if candidate.b is not None and not own:
        return [candidate.b]
    best = Fraction(middle(*b_range))
    if candidate.beta.dtype == object and arithmetic.is_exact:
        return [best]
    return [float(best)] if float(best) == best else [float(best), best]
