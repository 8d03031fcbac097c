"""What was proved about a user's own problem, in the user's variables and constraints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.pickling import VersionedPickle
from dualgap.core.report import Fault, Shown, Step, Stop, Verdict
from dualgap.verifier.programs import reasons
from dualgap.verifier.programs.flattening import Program
from dualgap.verifier.programs.kkt import ProgramKKT
from dualgap.verifier.programs.lagrangian import by_constraint
from dualgap.verifier.programs.naming import is_written
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reals import ZERO, as_fraction
from dualgap.verifier.programs.violations import floats
from dualgap.verifier.rounding.arithmetic import round_up

if TYPE_CHECKING:
    import pandas

Bound = Fraction | float | None


@dataclass(frozen=True, eq=False)
class ExactSolution:
    """The bounds as fractions, with the point and multipliers behind them. `objective` is where they meet."""

    enclosure: tuple[Fraction, Fraction]
    objective: Fraction | None
    values: Mapping[Any, Any]
    multipliers: Mapping[Any, Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProgramReport(Shown, VersionedPickle):
    """A verdict on a cvxpy problem, with its evidence. An attribute is None where it does not apply.

    Attributes:
        problem: The `cvxpy.Problem` that was judged.
        verdict: A `Verdict`, at the tolerances `tol` and `atol`. `reason` says why.
        bounds: (low, high) around the optimum, with None for an end that is not proved.
        primal: The objective at `values`. Where we found the point, this is one of the bounds.
        dual: The other bound, which multipliers prove.
        gap: The most that `primal` can differ from the optimum; `relative_gap` is that over its size.
        values: For each variable, its value: the one that was given, or else the one that we found.
        multipliers: For each constraint, likewise, with the shape and sign of cvxpy's `dual_value`.
            For `infeasible` they are the ray.
        faults: What fails or conflicts, each with its `condition`, `message` and flat entries as `rows`.
        at_fault: "primal", "dual" or "both", for `not-optimal`.
        conflict: For `infeasible`, constraints that cannot hold together.
        violation: Every point misses an entry of one of those by at least this.
        direction: For `unbounded`, each variable's part of a direction that improves `values` for ever.
        exact: With `exact=True`, the `enclosure`, `objective`, `values` and `multipliers` as fractions.
        route: The steps that were taken, as in a `Report`.
        stopped_by: "max_time" or "interrupt", where one of them cut the proof short.
        notes: Remarks for the reader.
    """

    problem: Any
    verdict: Verdict
    reason: str
    tol: float
    atol: float
    bounds: tuple[Bound, Bound]
    primal: float | None
    dual: float | None
    gap: float | None
    relative_gap: float | None
    values: Mapping[Any, Any]
    multipliers: Mapping[Any, Any]
    faults: tuple[Fault, ...] = ()
    at_fault: str | None = None
    conflict: tuple[Any, ...] | None = None
    violation: float | None = None
    direction: Mapping[Any, Any] | None = None
    exact: ExactSolution | None = None
    route: tuple[Step, ...] = ()
    stopped_by: Stop | None = None
    notes: tuple[str, ...] = ()
    _names: Mapping[Any, str]  # of the constraints
    _proof: Proof = None  # type: ignore[assignment]  # None once pickled
    _residuals: Callable[[], ProgramKKT] | None = None

    @cached_property
    def kkt(self) -> ProgramKKT | None:
        """The four worst residuals by name; `kkt.constraints[c]` and `kkt.variables[x]` have them all."""
        return None if self._residuals is None else self._residuals()

    def to_frame(self) -> "pandas.DataFrame":
        """One row for each entry of each variable and constraint, with its residuals, worst first."""
        import pandas

        return pandas.DataFrame(_renderer().entries(self))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: plain values only, with names for the variables and constraints."""
        return _renderer().plain(self)

    def _sections(self) -> list[Any]:
        return _renderer().sections(self)

    def __getstate__(self) -> dict[str, Any]:
        """The findings, without the proof's inner workings, or the solver that a solved problem holds."""
        problem = type(self.problem)(self.problem.objective, self.problem.constraints)
        state = super().__getstate__() | {"problem": problem, "kkt": self.kkt}
        return {name: value for name, value in state.items() if name not in ("_proof", "_residuals")}


def _renderer() -> Any:
    """Upward, as for a `Report`: Python and notebooks ask a value itself how it is shown."""
    from dualgap.render import programs

    return programs


def program_report(
    problem: Any, proof: Proof, obstacles: Mapping[str, str], names: Mapping[Any, str], exact: bool
) -> ProgramReport:
    """`obstacles` says, for each kind of evidence, why the last one offered was turned down."""
    program, (primal, dual) = proof.program, proof.sides
    values = {} if proof.point is None else by_variable(program, proof.point)
    given = proof.multipliers if proof.ray is None else proof.ray
    multipliers = {} if given is None else by_constraint(program, given)
    (low, high), solution = proof.bounds, None
    if exact and low is not None and high is not None:
        parts = (converted(part, np.vectorize(as_fraction, [object])) for part in (values, multipliers))
        solution = ExactSolution((low, high), low if low == high else None, *parts)
    in_conflict = (program.statement.constraints[place] for place in proof.conflict)
    direction = proof.direction if proof.verdict == Verdict.UNBOUNDED else None
    return ProgramReport(
        problem=problem,
        verdict=proof.verdict,
        reason=reasons.reason(proof, obstacles, names),
        tol=proof.tol,
        atol=proof.atol,
        bounds=proof.bounds if exact else proof.float_bounds,
        primal=primal,
        dual=dual,
        gap=None if low is None or high is None else round_up(high - low),
        relative_gap=proof.relative_gap,
        values=converted(values, floats),
        multipliers=converted(multipliers, floats),
        faults=reasons.conflict_faults(proof, names),
        conflict=None if proof.ray is None else tuple(c.source for c in in_conflict if is_written(c)),
        violation=proof.violation,
        direction=None if direction is None else converted(by_variable(program, direction), floats),
        exact=solution,
        notes=reasons.notes(proof),
        _names=names,
        _proof=proof,
    )


def by_variable(program: Program, point: Array) -> dict[Any, Array]:
    z = np.concatenate([[ZERO], point, [ZERO]])  # a fixed 0 has the column −1
    return {
        variable.source: z[columns.ravel()].reshape(variable.shape)
        for variable, columns in program.variables.items()
    }


def converted(table: Mapping[Any, Any], convert: Callable[[Array], Array]) -> dict[Any, Any]:
    """Each array, or each of a list of them. One without axes becomes a number."""
    return {
        key: [convert(part)[()] for part in value] if isinstance(value, list) else convert(value)[()]
        for key, value in table.items()
    }
