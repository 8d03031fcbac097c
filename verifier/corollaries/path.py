"""Proves every C between two knots, where C, β, w and b are all interpolated linearly in t.

The box grows with C, so β stays feasible, and the optimum is concave in C, so the lower bounds interpolate.
The loss is convex and the gain concave, so the gap is at most

    (1 − t)²G₀₀ + t(1 − t)(G₀₁ + G₁₀) + t²G₁₁,      Gᵢⱼ = Σₙ [Cᵢₙℓ(fⱼₙ) + βᵢₙfⱼₙ − gainᵢₙ] + ½‖wᵢ − Σβᵢz‖²

The four sums are near 0 just if no row changes its role inside the segment.
`path_sums` takes them in float64, for many segments at once. Here one segment is proved in any arithmetic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.knots import Knots
from dualgap.core.numbers import Array, fraction, fractions
from dualgap.core.problem import Problem
from dualgap.core.report import Verdict
from dualgap.verifier.bounds import DOMAIN_ROUNDINGS
from dualgap.verifier.digits import upper_text
from dualgap.verifier.evidence import Evidence, assumptions, gather
from dualgap.verifier.intercept import middle
from dualgap.verifier.kkt import floats
from dualgap.verifier.rounding.arithmetic import FLOAT, round_down, round_up
from dualgap.verifier.rounding.double_double import DoubleDouble
from dualgap.verifier.rounding.sums import MARGIN


@dataclass(frozen=True, eq=False)
class Segments:
    """Some knots, and what is proved between each and the next. Each array has one row a knot."""

    problem: Problem
    knots: Knots
    values: Array  # wᵀzₙ
    error: Array  # of a row's value, at any of the knots
    b: Array  # the middle of its range, as nearly as rounding lets it be
    dual: Array  # at most the optimum
    gaps: Array  # one row a segment: G₀₀, (G₀₁ + G₁₀)/2 and G₁₁ from above
    assumptions: tuple[str, ...] = ()

    @property
    def C(self) -> Array:
        return self.knots.C

    @cached_property
    def beta(self) -> Array:
        return self.knots.whole(self.problem)

    @property
    def radius(self) -> Array:
        return np.broadcast_to(self.error, self.values.shape)

    @property
    def gap(self) -> Array:
        """For each segment, at least P − P* anywhere on it."""
        return np.nan_to_num(self.gaps.max(axis=1), nan=np.inf, posinf=np.inf)

    @cached_property
    @np.errstate(all="ignore")
    def relative_gap(self) -> Array:
        """The same over the optimum. Both are averages of three coefficients, with the same weights."""
        start, end = np.maximum(self.dual[:-1], 0), np.maximum(self.dual[1:], 0)
        ratios = np.where(self.gaps == 0, 0, self.gaps / np.column_stack([start, start / 2 + end / 2, end]))
        ratios[np.diff(self.C) < 0] = np.inf
        return np.nan_to_num((1 + 8 * FLOAT.u) * ratios.max(axis=1), nan=np.inf, posinf=np.inf)

    def proves(self, tol: float) -> Array:
        return self.relative_gap <= tol

    def part(self, first: int, last: int) -> "Segments":
        """From one knot to another."""
        own = {name: getattr(self, name)[first : last + 1] for name in ("values", "b", "dual")}
        return replace(self, knots=self.knots.part(first, last), gaps=self.gaps[first:last], **own)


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
        problem,
        Knots.of(problem, np.array([start.C, end.C]), np.array([floats(evidence.beta) for evidence in both])),
        values,
        MARGIN * (radius + FLOAT.u * np.abs(values)).max(axis=0) + FLOAT.tiny,
        np.array([float(middle(*evidence.b_range)) for evidence in both]),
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
