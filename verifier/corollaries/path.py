"""Proves every C between two knots, where C, β, w and b are all interpolated linearly in t.

The box grows with C, so β stays feasible, and the optimum is concave in C, so the lower bounds interpolate.
The loss is convex and the gain concave, so the gap is at most

    (1 − t)²G₀₀ + t(1 − t)(G₀₁ + G₁₀) + t²G₁₁,      Gᵢⱼ = Σₙ [Cᵢₙℓ(fⱼₙ) + βᵢₙfⱼₙ − gainᵢₙ] + ½‖wᵢ − Σβᵢz‖²

The four sums are near 0 just if no row changes its role inside the segment. docs/path.md has the derivation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array, fraction, fractions, squared_norms
from dualgap.core.problem import Problem
from dualgap.core.report import Verdict
from dualgap.verifier import batch
from dualgap.verifier.bounds import DOMAIN_ROUNDINGS, imbalance_cost
from dualgap.verifier.digits import upper_text
from dualgap.verifier.evidence import Evidence, assumptions, gather
from dualgap.verifier.intercept import middle
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.semidefinite import indefiniteness
from dualgap.verifier.kkt import floats
from dualgap.verifier.rounding.arithmetic import FLOAT, Terms, round_down, round_up, terms_of
from dualgap.verifier.rounding.double_double import DoubleDouble
from dualgap.verifier.rounding.sums import MARGIN

STRETCH = 1 / 8  # of tol: w and b grow by so much where C would multiply the rounding of rows on the margin


@dataclass(frozen=True, eq=False)
class Segments:
    """Knots in rising order of C, one a row, and what is proved between each and the next."""

    C: Array
    beta: Array
    values: Array  # wᵀzₙ, to within `radius`
    radius: Array
    b_range: Array
    dual: Array  # at most the optimum
    gaps: Array  # one row a segment: G₀₀, (G₀₁ + G₁₀)/2 and G₁₁ from above
    assumptions: tuple[str, ...] = ()

    @property
    def gap(self) -> Array:
        """For each segment, at least P − D anywhere on it."""
        return np.nan_to_num(self.gaps.max(axis=1), nan=np.inf, posinf=np.inf)

    @property
    @np.errstate(all="ignore")
    def relative_gap(self) -> Array:
        """The same over the optimum. Both are averages of three coefficients, with the same weights."""
        start, end = np.maximum(self.dual[:-1], 0), np.maximum(self.dual[1:], 0)
        ratios = np.where(self.gaps == 0, 0, self.gaps / np.column_stack([start, start / 2 + end / 2, end]))
        return np.nan_to_num((1 + 8 * FLOAT.u) * ratios.max(axis=1), nan=np.inf, posinf=np.inf)

    def proves(self, tol: float) -> Array:
        return self.relative_gap <= tol

    def part(self, first: int, last: int) -> "Segments":
        """From one knot to another."""
        knots = {part.name: getattr(self, part.name)[first : last + 1] for part in fields(self)[:-2]}
        return replace(self, **knots, gaps=self.gaps[first:last])


@np.errstate(all="ignore")
def prove_segments(problem: Problem, C: Array, beta: Array, tol: float) -> Segments | None:
    """In float64, and in one pass over the kernel. `beta` has a row for each C. None if there is no bound."""
    weights = np.broadcast_to(problem.weights, beta.shape)
    terms = replace(terms_of(problem, FLOAT), C=C[:, None] * weights)
    beta = batch.within_domain(terms, beta)
    try:
        knots = batch.prove_many(problem, beta, C, weights)
    except (OverflowError, ValueError):
        return None
    values, radius, distance = (
        _through_w(problem, beta) if problem.is_linear else (knots.values, knots.radius, 0)
    )
    b = np.array([middle(*ends) for ends in knots.b_range.tolist()], dtype=float)
    # A bound for K + 2δI holds for any smaller δ too, so the first that is found will do where it is small.
    squares, kernel = MARGIN * squared_norms(beta), values_of(problem)
    delta = indefiniteness(
        kernel, max(0, tol / 16 * np.min(knots.dual / squares, where=squares > 0, initial=1))
    )

    def segments(values: Array, radius: Array, b: Array, distance: Any) -> Segments:
        ends = batch.score_ends(terms, values, radius, b)
        gaps = _four_sums(problem, terms, beta, ends, distance**2 + 2 * delta * squares, delta)
        return Segments(C, beta, values, radius, knots.b_range, knots.dual, gaps, assumptions(problem, delta))

    plain = segments(values, radius, b, distance)
    if problem.loss.two_sided or plain.proves(tol).all():
        return plain
    factor = 1 + STRETCH * min(tol, 1e-6)
    stretched = segments(
        factor * values,
        MARGIN * (radius + FLOAT.u * np.abs(values)),
        factor * b if problem.free_b else b,
        MARGIN * (distance + (factor - 1) * np.sqrt(2 * knots.primal)),
    )
    return max(plain, stretched, key=lambda found: found.proves(tol).sum())


def _through_w(problem: Problem, beta: Array) -> tuple[Array, Array, Array]:
    """The scores of w = Σβx as it is rounded, and ‖w − Σβx‖, which costs the gap only its square."""
    X, sizes, floor = problem.X, abs(problem.X), batch.SAFE**-4
    w, depth = beta @ X, np.count_nonzero(beta, axis=1) + 2  # two roundings convert x
    distance = MARGIN * depth * FLOAT.u * np.sqrt(squared_norms(np.abs(beta) @ sizes)) + floor**0.5
    return w @ X.T, MARGIN * (problem.n_features + 2) * FLOAT.u * (np.abs(w) @ sizes.T) + floor, distance


def _four_sums(
    problem: Problem, terms: Terms, beta: Array, ends: batch.ScoreEnds, charge: Array, delta: float
) -> Array:
    """`Segments.gaps`. Each knot brings a `charge`, and the cost of moving its β to Σβ = 0."""
    gains, imbalance = batch.gains_of(terms, beta), np.zeros(len(beta))
    if problem.free_b:
        imbalance, longest = (
            np.abs(batch.imbalances(beta)),
            values_of(problem).max_length + (2 * delta) ** 0.5,
        )
        mass, gain_sizes = np.abs(beta).sum(axis=1), np.abs(beta) @ (np.abs(terms.y) + terms.loss.epsilon)
        charge = charge + 2 * imbalance_cost(imbalance, mass + FLOAT.tiny, gain_sizes, 0, longest)
    largest = ends.size.max(axis=1, where=terms.kept, initial=0)

    def G(i: slice, j: slice) -> Array:
        gap, _, size = batch.brackets(
            terms.C[i], beta[i], gains[i], batch.ScoreEnds(*(end[j] for end in ends))
        )
        return gap + MARGIN * (
            batch.BRACKET_ROUNDINGS * FLOAT.u * size + charge[i] + imbalance[i] * largest[j]
        )

    start, end, own = slice(-1), slice(1, None), G(slice(None), slice(None))
    return np.column_stack([own[start], (G(start, end) + G(end, start)) / 2, own[end]])


class Knot(NamedTuple):
    """One point of a path, measured in as wide an arithmetic as it needs."""

    C: float
    evidence: Evidence


@np.errstate(all="ignore")
def prove_knot(problem: Problem, C: float, candidate: Candidate, tol: float) -> Knot | None:
    """None unless its gap is within half of tol, which leaves the other half to the segments beside it."""
    try:
        evidence = gather(problem.with_parameters(C=C), candidate, Fraction(tol) / 4, own=True, exact=False)
    except OverflowError:
        return None
    return Knot(C, evidence) if evidence is not None and evidence.proves(Fraction(tol) / 2) else None


def prove_segment(problem: Problem, start: Knot, end: Knot) -> Segments:
    """With L = Σ weightₙ·ℓₙ, the cross sums follow from the gaps g at the two knots:

    G₀₁ + G₁₀ ≤ g₀ + g₁ + ΔC·(L₀ − L₁) − ΣΔβₙ·Δ(wᵀzₙ). An upper bound can stand for L if g is made with it.
    """
    both = start.evidence, end.evidence
    rows = np.flatnonzero((both[0].beta != 0) | (both[1].beta != 0))
    gaps, losses, moves = [], [], Fraction(0)
    for C, evidence in (start, end):
        assert evidence.primal is not None
        gaps.append(evidence.primal.high - evidence.dual.low)
        losses.append((evidence.primal.high - max(evidence.scores.norm.high, Fraction(0)) / 2) / Fraction(C))
        # The lower bound is that of a feasible β, which differs from this one by so much in all.
        arithmetic = evidence.terms.arithmetic
        moves += arithmetic.total(evidence.beta).size if problem.free_b else 0
        moves += DOMAIN_ROUNDINGS * fraction(arithmetic.u) * arithmetic.total(np.abs(evidence.beta)).high
    step = _exactly(both[1].beta[rows]) - _exactly(both[0].beta[rows])
    change = _exactly(both[1].scores.primal[rows]) - _exactly(both[0].scores.primal[rows])
    error = _exactly(both[0].scores.radius[rows]) + _exactly(both[1].scores.radius[rows])
    product = step @ change - np.abs(step) @ error - moves * max(np.abs(change) + error, default=0)
    cross = sum(gaps) + (Fraction(end.C) - Fraction(start.C)) * (losses[0] - losses[1]) - product
    values = np.array([floats(evidence.scores.primal) for evidence in both])
    radius = np.array([floats(evidence.scores.radius) for evidence in both])
    return Segments(
        np.array([start.C, end.C]),
        np.array([floats(evidence.beta) for evidence in both]),
        values,
        MARGIN * (radius + FLOAT.u * np.abs(values)) + FLOAT.tiny,
        np.array([[float(b) for b in evidence.b_range] for evidence in both]),
        np.array([round_down(evidence.dual.low) for evidence in both]),
        np.array([[round_up(max(gap, Fraction(0))) for gap in (gaps[0], cross / 2, gaps[1])]]),
        assumptions(problem, max(evidence.indefiniteness for evidence in both)),
    )


def _exactly(values: Any) -> Array:
    return (
        fractions(values.hi) + fractions(values.lo) if isinstance(values, DoubleDouble) else fractions(values)
    )


class PathVerdict(NamedTuple):
    verdict: Verdict
    reason: str
    relative_gap: float | None  # the largest on any proved segment
    unproved: tuple[tuple[float, float], ...]


def path_verdict(
    low: float, high: float, C: Sequence[Array], gaps: Sequence[Array], tol: float, because: str
) -> PathVerdict:
    """From the knots and the `relative_gap` of each piece. `optimal` needs proofs that cover the range.

    `because` is what the caller knows of why they may not.
    """
    reached, unproved, worst = low, [], None
    for knots, own in zip(C, gaps, strict=True):
        for start, end, gap in zip(knots[:-1].tolist(), knots[1:].tolist(), own.tolist(), strict=True):
            if gap <= tol and start <= end:
                unproved += [(reached, start)] if start > reached else []
                reached, worst = max(reached, end), max(worst or 0.0, gap)
    unproved += [(reached, high)] if reached < high or worst is None else []
    if not unproved:
        reason = f"every C from {low:g} to {high:g} is solved, to a relative gap of {upper_text(worst, 1)}"
        return PathVerdict(Verdict.OPTIMAL, reason, worst, ())
    (start, end), more = unproved[0], len(unproved) - 1
    others = f" and on {more} more {'stretch' if more == 1 else 'stretches'}" if more else ""
    reason = f"nothing is proved for C from {start:.9g} to {end:.9g}{others}: {because}"
    return PathVerdict(Verdict.UNDECIDED, reason, worst, tuple(unproved))
