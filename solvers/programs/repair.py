"""From a solver's floats to rationals that meet every equality exactly and lie inside every cone."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpq
from scipy import sparse

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.programs.conic import ConicForm
from dualgap.solvers.programs.elimination import PREFERRED, solved_near
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.reals import rational, rationals, vector

ROUNDS = 5  # of holding broken inequalities at 0
NEGLIGIBLE = 1e-7  # of the largest entry: what an interior point leaves this small is 0 on the whole set
SHORT_DENOMINATOR = 10_000


@dataclass(frozen=True, eq=False)
class FeasibleSet:
    """The v with v[0] = 1, `equations`(v) = 0 and `entries`(v) in cones: the primal's set, or the dual's."""

    equations: Affine
    entries: Affine
    is_sign: Array  # which entries need only be at least 0
    is_checked: Array  # which of them the verifier looks at: it computes the atoms' values for itself
    width: int
    budget: Budget
    preferred: int = 0  # the first so many unknowns are moved before any other

    @staticmethod
    def primal(form: ConicForm, budget: Budget) -> "FeasibleSet":
        is_zero = form.kinds == "zero"
        entries, is_sign = form.rows[~is_zero], form.kinds[~is_zero] == "nonnegative"
        is_checked = is_sign.copy()
        is_checked[entries.rows[entries.columns > form.program.free]] = False
        return FeasibleSet(form.rows[is_zero], entries, is_sign, is_checked, form.width, budget)

    @staticmethod
    def dual(form: ConicForm, budget: Budget) -> "FeasibleSet":
        """v is z followed by y. Moving z changes the bound in second order only."""
        in_cone = np.flatnonzero(form.kinds != "zero")
        entries, is_sign = Affine.unknowns(form.width + in_cone), form.kinds[in_cone] == "nonnegative"
        return FeasibleSet(
            form.stationarity(), entries, is_sign, is_sign, form.width + form.rows.size, budget, form.width
        )

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        return self.entries.rounded(self.width)

    def nearby(self, start: Array) -> Iterator[Array]:
        """Points near `start` that meet the equations and the signs, each on more of the set's faces."""
        held = np.zeros(self.entries.size, bool)
        for _ in range(ROUNDS):
            if (v := self._onto(start, held)) is None:
                return
            broken = self.is_sign & (self.entries.at(v) < 0)
            if not (broken & self.is_checked).any():
                yield v
            if not (broken & ~held).any():
                return
            held |= broken

    def rounded(self, start: Array) -> Iterator[Array]:
        """`start` with its small entries at 0, and in short fractions: for a set that has no interior."""
        for threshold in (NEGLIGIBLE**1.5, NEGLIGIBLE, NEGLIGIBLE**0.5):
            if (v := self._onto(start, self._is_small(start, threshold))) is not None:
                yield v
        yield vector(_short_fraction(value) for value in start)

    def inward(self, start: Array, interior: Array) -> Iterator[Array]:
        """Points on the way from `start` to an interior point, each ten times as far as the last."""
        held = self._is_small(interior, NEGLIGIBLE) & self._is_small(start, NEGLIGIBLE)
        for faces in (held & self.is_sign, held) if (held & ~self.is_sign).any() else (held,):
            first, second = self._onto(start, faces), self._onto(interior, faces)
            if first is None or second is None:
                return
            here, there = (self.entries.at(v)[self.is_sign] for v in (first, second))
            if ((here < 0) & (there <= 0)).any():
                continue
            needed = max(
                (a / (a - b) for a, b in zip(here[here < 0], there[here < 0], strict=True)), default=0
            )
            share = rational(max(2 * float(needed), 2.0**-50))
            while share < 1:
                yield first + share * (second - first)
                share *= 8
            yield second

    def _is_small(self, v: Array, threshold: float) -> Array:
        sizes = np.abs(self._matrix @ v)
        return sizes <= threshold * max(sizes.max(initial=0), np.abs(v[1:]).max(initial=0))

    def _onto(self, start: Array, held: Array) -> Array | None:
        equations, leeway = Affine.stack([self.equations, self.entries[held]]), self._leeway(start, held)
        try:
            return solved_near(equations, rationals(start), leeway, self.budget)
        except Halt:
            return None

    def _leeway(self, v: Array, held: Array) -> Array:
        """How far each unknown can move alone before an entry that is not held reaches 0, within limits."""
        scale, free = max(np.abs(v).max(), 1.0), self._matrix[np.flatnonzero(~held)]
        preference = np.where(np.arange(self.width) < self.preferred, PREFERRED**2, 1)
        if not free.shape[0]:
            return preference
        relative = sparse.diags_array(1 / (np.abs(free @ v) / scale + 1e-14)) @ abs(free)
        return preference / np.clip(relative.max(axis=0).toarray().ravel(), 1e-2, 1e14)


def _short_fraction(value: float) -> fmpq:
    return rational(Fraction(value).limit_denominator(SHORT_DENOMINATOR))
