"""A path as one immutable value."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dualgap.api.plans import solve_within
from dualgap.api.progress import watched
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.knots import Knots, bounds_at, is_held
from dualgap.core.numbers import Array, Number, frozen, parameter
from dualgap.core.pickling import VersionedPickle
from dualgap.core.problem import Problem
from dualgap.core.report import ROLES, Report, Shown, Step, Stop, Verdict, jsonable
from dualgap.solvers.budget import Budget
from dualgap.verifier import certify
from dualgap.verifier.corollaries.path import Segments
from dualgap.verifier.kkt import role_places
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of

if TYPE_CHECKING:
    import pandas

TIED = 1e-9  # of C: roles that change within so little change together
CURVES = ("C", "objective", "w_norm", "loss", "b", "non_sv", "free", "bounded")


class RoleChange(NamedTuple):
    C: float
    row: int
    before: str
    after: str


@dataclass(frozen=True, eq=False)
class Piece:
    """What is kept of some segments that were proved together."""

    knots: Knots
    relative_gap: Array  # for each segment
    sides: Array  # inside each segment, of each row that moves: 0 where β is 0, ±2 at a bound, and else 1
    curves: Array  # one row a knot: the objective, ‖w‖, the loss and b

    @classmethod
    def of(cls, segments: Segments) -> Self:
        problem, C, beta, values = segments.problem, segments.C, segments.beta, segments.values
        f, squares = values + segments.b[:, None], np.maximum(np.einsum("kn,kn->k", beta, values), 0)
        # At an optimum these are equal. In the first, C multiplies the rounding of the rows on the margin.
        loss = problem.loss.value(problem.y, f) @ problem.weights
        loss = loss.clip(0, np.maximum(problem.loss.gain(problem.y - f, beta, C).sum(axis=1), 0) / C)
        curves = np.column_stack([squares / 2 + C * loss, np.sqrt(squares), loss, segments.b])
        return cls(segments.knots, segments.relative_gap, _sides_inside(segments, f), curves)

    @property
    def C(self) -> Array:
        return self.knots.C

    def beta_at(self, problem: Problem, C: float) -> Array:
        k = min(bisect_right(self.C, C), len(self.C) - 1) - 1
        ends = self.knots.part(k, k + 1)
        (low, high), (start, end), signs = ends.C, ends.beta, ends.signs.copy()
        sides = _sides_at(problem, ends)
        signs[ends.rows] = sides[int(high == C)] if C in (low, high) else _held_throughout(sides)[0]
        beta, t = bounds_at(problem, C, signs), (C - low) / (high - low) if high > low else 1
        beta[ends.rows] = np.where(signs[ends.rows] == 1, (1 - t) * start + t * end, beta[ends.rows])
        return beta


def _sides_at(problem: Problem, knots: Knots) -> Array:
    """`Piece.sides`, at the knots themselves."""
    held = is_held(problem, knots.C, knots.beta, knots.rows)
    return np.where(held, 2 * np.sign(knots.beta), 1).astype(np.int8)


def _held_throughout(sides: Array) -> Array:
    return np.where(sides[1:] == sides[:-1], sides[1:], 1)


def _sides_inside(segments: Segments, f: Array) -> Array:
    """Roles as a report has them: a knot that was solved afresh can leave a residue in a β that is held."""
    problem, moving, y = segments.problem, segments.knots.rows, segments.problem.y
    rows = np.append(moving, [y.argmin(), y.argmax(), np.abs(segments.beta[0]).argmax()])  # for their sizes
    parts = segments.C[:, None], segments.beta[:, rows], f[:, rows]
    C, beta, f = ((part[:-1] + part[1:]) / 2 for part in parts)
    unit = terms_of(problem.with_parameters(C=1), FLOAT)
    places = role_places(replace(unit, y=y[rows], low=unit.low[rows], high=unit.high[rows]), beta / C, f)
    found = np.where((places == 2) & (beta < 0), -2, places)[:, : len(moving)]
    held = _held_throughout(_sides_at(problem, segments.knots))
    return np.where(held == 1, found, held).astype(np.int8)


@dataclass(frozen=True, eq=False, repr=False)
class Path(Shown, VersionedPickle):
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
        problem = self.problem
        names = "verdict reason stopped_by low high tol relative_gap unproved breakpoints"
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
                sides = 2 * piece.knots.signs
                sides[piece.knots.rows] = piece.sides[k]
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
