"""What has been proved about a program. Evidence enters only through a method that checks it."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from flint import fmpq

from dualgap.core.numbers import Array
from dualgap.core.report import Step, Verdict
from dualgap.verifier.programs.bounds import (
    LowerBound,
    Multipliers,
    check_direction,
    lower_bound,
    upper_bound,
)
from dualgap.verifier.programs.flattening import Program
from dualgap.verifier.programs.reals import ZERO, as_fraction, rational, rationals, require, total
from dualgap.verifier.rounding.arithmetic import round_down, round_up

LARGEST_BOUND = fmpq(2) ** 1000  # so that it can be shown as a float


@dataclass(frozen=True, eq=False)
class Proof:
    """`low` ≤ minimum ≤ `high`, from `multipliers` and `point`. Each `with_…` may raise NotProved.

    A `ray` is multipliers that bound the objective 0 from below by a positive number, so nothing is feasible.
    """

    program: Program
    tol: float
    atol: float = 0.0
    point: Array | None = None
    high: fmpq | None = None
    multipliers: Multipliers | None = None
    low: LowerBound | None = None
    ray: Multipliers | None = None
    contradiction: LowerBound | None = None  # what the ray proves 0 to be at least
    direction: Array | None = None

    def with_point(self, point: Array) -> "Proof":
        high = upper_bound(self.program, point)
        require(abs(high) < LARGEST_BOUND, "the objective overflows")
        return (
            self
            if self.high is not None and self.high < high
            else replace(self, point=rationals(point), high=high)
        )

    def with_multipliers(self, multipliers: Multipliers) -> "Proof":
        low = lower_bound(self.program, multipliers)
        require(abs(low.value) < LARGEST_BOUND, "the dual objective overflows")
        return (
            self
            if self.low is not None and self.low.value > low.value
            else replace(self, multipliers=multipliers, low=low)
        )

    def with_ray(self, ray: Multipliers) -> "Proof":
        contradiction = lower_bound(self.program.feasibility(), ray)
        require(contradiction.value > 0 and not contradiction.assumed, "the ray shows no contradiction")
        if self.contradiction is not None and len(self.contradiction.needs) < len(contradiction.needs):
            return self
        return replace(self, ray=ray, contradiction=contradiction)

    def with_direction(self, direction: Array) -> "Proof":
        check_direction(self.program, direction)
        return replace(self, direction=rationals(direction))

    @property
    def gap(self) -> fmpq | None:
        """It is negative only where an assumption is shown to be false."""
        return None if self.low is None or self.high is None else self.high - self.low.value

    @property
    def least_size(self) -> fmpq:
        """The least that the optimum's absolute value can be."""
        return ZERO if self.low is None or self.high is None else max(self.low.value, -self.high, ZERO)

    @property
    def verdict(self) -> Verdict:
        if self.ray is not None:
            return Verdict.INFEASIBLE
        if self.point is not None and self.direction is not None:
            return Verdict.UNBOUNDED
        allowed = max(rational(self.atol), rational(self.tol) * self.least_size)
        return Verdict.OPTIMAL if self.gap is not None and 0 <= self.gap <= allowed else Verdict.UNDECIDED

    @property
    def is_settled(self) -> bool:
        return self.verdict != Verdict.UNDECIDED

    @property
    def bounds(self) -> tuple[Fraction | None, Fraction | None]:
        """Around the user's optimum, be it a minimum or a maximum. There are none where it has no optimum."""
        if self.verdict in (Verdict.INFEASIBLE, Verdict.UNBOUNDED):
            return None, None
        low = None if self.low is None or (self.gap or 0) < 0 else as_fraction(self.low.value)
        high = None if self.high is None else as_fraction(self.high)
        return (high and -high, low and -low) if self.program.statement.maximise else (low, high)

    @property
    def float_bounds(self) -> tuple[float | None, float | None]:
        low, high = self.bounds
        return None if low is None else round_down(low), None if high is None else round_up(high)

    @property
    def sides(self) -> tuple[float | None, float | None]:
        """The bound that the point gives, and the one that the multipliers give."""
        low, high = self.float_bounds
        return (low, high) if self.program.statement.maximise else (high, low)

    @property
    def relative_gap(self) -> float | None:
        if self.gap is None or self.gap < 0 or self.gap > self.least_size * LARGEST_BOUND:
            return None
        return round_up(as_fraction(self.gap / self.least_size)) if self.gap else 0.0

    @property
    def conflict(self) -> list[int]:
        """The places, among the statement's constraints, of those that the ray needs."""
        needs = () if self.contradiction is None else self.contradiction.needs
        return sorted(owner for owner in needs if owner is not None)

    @property
    def violation(self) -> float | None:
        """Every point misses some entry of a constraint in conflict by at least this.

        The ray s has sᵀu ≥ the contradiction at every point, and sᵀu ≤ ‖s‖₁ times u's distance from the cone.
        """
        if self.ray is None or self.contradiction is None or self.contradiction.charged:
            return None
        size = total(np.abs(rationals(s)).sum() for block, s in self.ray.items() if block.atom.is_constraint)
        return round_down(as_fraction(min(self.contradiction.value / size, LARGEST_BOUND))) if size else None

    def step(self, name: str) -> Step:
        return Step(name, None, self.verdict, self.relative_gap, None, *self.sides)
