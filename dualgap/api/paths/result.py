"""A path as one immutable value."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dualgap.api.plans import solve_within
from dualgap.api.progress import watched
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Number, frozen, parameter
from dualgap.core.problem import Problem
from dualgap.core.report import ROLES, Report, Shown, Step, Stop, Verdict, jsonable
from dualgap.solvers.budget import Budget
from dualgap.verifier import certify
from dualgap.verifier.corollaries.path import Segments
from dualgap.verifier.intercept import middle

if TYPE_CHECKING:
    import pandas

TIED = 1e-9  # of C: roles that change within so little change together
AT_BOUND = 2.0**-50  # a β this near its bound, relatively, is that bound in another rounding
CURVES = ("C", "objective", "w_norm", "loss", "b", "non_sv", "free", "bounded")


class RoleChange(NamedTuple):
    C: float
    row: int
    before: str
    after: str


def _bounds(problem: Problem, C: Any, signs: Array) -> Array:
    """The upper end of the box where the sign is positive, the lower where it is negative, and else 0."""
    low, high = problem.loss.domain(problem.y, C * problem.weights)
    return np.where(signs > 0, high, np.where(signs < 0, low, 0.0))


@dataclass(frozen=True, eq=False)
class Piece:
    """Knots that were proved together. Of β it keeps only the `rows` that do more than follow a bound."""

    C: Array
    relative_gap: Array  # for each segment
    signs: Array  # of β at the first knot
    rows: Array
    beta: Array
    is_bounded: Array  # like `beta`
    curves: Array  # one row a knot: the objective, ‖w‖, the loss and b

    @classmethod
    def of(cls, problem: Problem, segments: Segments) -> Self:
        C, beta, values = segments.C, segments.beta, segments.values
        signs = np.sign(beta).astype(np.int8)
        ends = _bounds(problem, C[:, None], signs)
        is_held = np.abs(beta - ends) <= AT_BOUND * np.abs(ends)
        rows = np.flatnonzero(~(is_held & (signs == signs[0])).all(axis=0))
        b = np.array([middle(*ends) for ends in segments.b_range.tolist()], dtype=float)
        loss = problem.loss.value(problem.y, values + b[:, None]) @ problem.weights
        squares = np.maximum(np.einsum("kn,kn->k", beta, values), 0)
        curves = np.column_stack([squares / 2 + C * loss, np.sqrt(squares), loss, b])
        is_bounded = is_held[:, rows] & (signs[:, rows] != 0)
        return cls(C, segments.relative_gap, signs[0].copy(), rows, beta[:, rows], is_bounded, curves)

    def sides(self, k: int) -> Array:
        """Inside segment k, for each of `rows`: 0 where β is 0, ±2 at a bound, and 1 where it is free."""
        (start, end), signs = self.beta[k : k + 2], np.sign(self.beta[k]).astype(np.int8)
        is_bounded = self.is_bounded[k] & self.is_bounded[k + 1] & (signs == np.sign(end))
        return np.where(is_bounded, 2 * signs, (start != 0) | (end != 0))

    def beta_at(self, problem: Problem, C: float) -> Array:
        k = min(bisect_right(self.C, C), len(self.C) - 1) - 1
        (low, high), (start, end), signs = self.C[k : k + 2], self.beta[k : k + 2], self.signs.copy()
        sides = signs[self.rows] = self.sides(k)
        if C in (low, high):  # here a row may be at its bound that is free inside the segment
            k += high == C
            signs[self.rows], sides = np.sign(self.beta[k]), np.where(self.is_bounded[k], 2, 1)
        beta, t = _bounds(problem, C, signs), (C - low) / (high - low) if high > low else 1
        beta[self.rows] = np.where(sides == 1, (1 - t) * start + t * end, beta[self.rows])
        return beta


@dataclass(frozen=True, eq=False, repr=False)
class Path(Shown):
    """The optimum for every C from `low` to `high`. Rows count from 0.

    Attributes:
        problem: The model and its data. Its own C is not used.
        verdict: `optimal` if the interpolated α is proved to be within `tol` at every C; else `undecided`.
            `reason` says why.
        relative_gap: The largest that is left at any C where there is a proof.
        unproved: The stretches (low, high) where there is none.
        stopped_by: "max_time" or "interrupt", where one of them left a stretch unproved.
        notes: Remarks for the reader.
    """

    problem: Problem
    low: float
    high: float
    tol: float
    verdict: Verdict
    reason: str
    relative_gap: float | None
    unproved: tuple[tuple[float, float], ...]
    stopped_by: Stop | None = None
    notes: tuple[str, ...] = ()
    _pieces: tuple[Piece, ...] = field(default=())

    @cached_property
    def breakpoints(self) -> Array:
        """Each C inside the range at which some row changes its role, in rising order."""
        return frozen(np.unique([change.C for change in self.changes]))

    @cached_property
    def changes(self) -> tuple[RoleChange, ...]:
        """Each with its `C`, its `row`, and that row's role `before` and `after`."""
        changes, before, reached = [], None, 0.0
        for start, end, sides in self._sides():
            if end - start > TIED * start:
                if before is not None and start - reached <= 1000 * TIED * start:
                    for row in np.flatnonzero(sides != before).tolist():
                        changes.append(
                            RoleChange(start, row, ROLES[abs(before[row])], ROLES[abs(sides[row])])
                        )
                before, reached = sides, end
        return tuple(changes)

    def at(self, C: Number | None = None, *, lam: Number | None = None) -> Report:
        """The report at one C of the range, or at one λ. Its α is interpolated, and then proved anew.

        Where float64 cannot hold that α well enough, or the path is unproved, the problem is solved.
        """
        if (C is None) == (lam is None):
            raise InputError("give C or λ, and not both: C = 1/(2λ)")
        exact = parameter("C", C) if lam is None else 1 / (2 * parameter("lambda", lam))
        problem, report = self.problem.with_parameters(C=exact), None
        if not self.low <= problem.C <= self.high:
            raise InputError(
                f"C = {problem.C!r} is outside the path, which goes from {self.low!r} to {self.high!r}"
            )
        if (beta := self._beta_at(problem.C)) is not None:
            report = certify(problem, Candidate(beta), self.tol, own=True)
            if report.verdict == Verdict.OPTIMAL:
                return report._with(route=(Step.of("path", report),), exact=None)
        with watched(Budget(), self.tol) as budget:
            return solve_within(problem, self.tol, budget, warm_start=report)

    def to_frame(self) -> "pandas.DataFrame":
        """One row a knot: C, the objective, ‖w‖, the weighted loss, b, and how many rows have each role.

        The knots are the breakpoints, the bends of b and a few more. The roles hold up to the next knot.
        """
        import pandas

        return pandas.DataFrame(self._curves)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        problem, names = (
            self.problem,
            "verdict reason stopped_by low high tol relative_gap unproved breakpoints",
        )
        return jsonable(
            {name: getattr(self, name) for name in names.split()}
            | {
                "changes": [change._asdict() for change in self.changes],
                "knots": self._curves,
                "notes": self.notes,
            }
            | {"model": problem.model.name, "kernel": problem.kernel.to_dict()}
            | {name: float(value) for name, value in problem.parameters.items() if name != "C"}
            | {"n_samples": problem.n_samples, "n_features": problem.n_features, "classes": problem.classes}
        )

    def _beta_at(self, C: float) -> Array | None:
        """The interpolated β, or None where the path is unproved."""
        place = bisect_right(self._pieces, C, key=lambda piece: piece.C[0])
        if place and (piece := self._pieces[place - 1]).C[-1] >= C:
            return piece.beta_at(self.problem, C)
        return None

    def _sides(self) -> Iterator[tuple[float, float, Array]]:
        """Each segment's ends, and `Piece.sides` of all rows."""
        for piece in self._pieces:
            for k in range(len(piece.C) - 1):
                sides = 2 * piece.signs
                sides[piece.rows] = piece.sides(k)
                yield float(piece.C[k]), float(piece.C[k + 1]), sides

    @cached_property
    def _curves(self) -> dict[str, Array]:
        counts, rows = (np.bincount(np.abs(sides), minlength=3) for _, _, sides in self._sides()), {}
        for piece in self._pieces:
            for k in range(len(piece.C) - 1):
                support = next(counts)
                for end in (k, k + 1):
                    rows[piece.C[end]] = [piece.C[end], *piece.curves[end], *support]
        table = np.array(list(rows.values())).reshape(-1, len(CURVES))
        return {
            name: column.astype(int) if name in ROLES else column
            for name, column in zip(CURVES, table.T, strict=True)
        }
