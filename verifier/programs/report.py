"""What was proved about a user's own problem, in the user's variables and constraints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.report import Step, Stop, Verdict
from dualgap.verifier.digits import lower_text, proved_value, upper_text
from dualgap.verifier.programs.bounds import Multipliers
from dualgap.verifier.programs.flattening import Program
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reals import ZERO, as_fraction, rationals, zeros
from dualgap.verifier.programs.tree import Constraint

Bound = Fraction | float | None


@dataclass(frozen=True, eq=False)
class ExactSolution:
    """The bounds as fractions, with the point and multipliers behind them. `objective` is where they meet."""

    enclosure: tuple[Fraction, Fraction]
    objective: Fraction | None
    values: Mapping[Any, Any]
    multipliers: Mapping[Any, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramReport:
    """A verdict on a cvxpy problem, with its evidence. An attribute is None where it does not apply."""

    problem: Any
    verdict: Verdict
    reason: str
    tol: float
    atol: float
    bounds: tuple[Bound, Bound]
    primal: float | None
    dual: float | None
    relative_gap: float | None
    values: Mapping[Any, Any]
    multipliers: Mapping[Any, Any]
    conflict: tuple[Any, ...] | None = None
    violation: float | None = None
    direction: Mapping[Any, Any] | None = None
    exact: ExactSolution | None = None
    route: tuple[Step, ...] = ()
    stopped_by: Stop | None = None
    notes: tuple[str, ...] = ()
    _proof: Proof = field(repr=False)


def program_report(problem: Any, proof: Proof, obstacles: Mapping[str, str], exact: bool) -> ProgramReport:
    """`obstacles` says, for each kind of evidence, why the last one offered was turned down."""
    program, (primal, dual) = proof.program, proof.sides
    values = {} if proof.point is None else by_variable(program, proof.point)
    given = proof.multipliers if proof.ray is None else proof.ray
    multipliers = {} if given is None else by_constraint(program, given)
    (low, high), solution = proof.bounds, None
    if exact and low is not None and high is not None:
        parts = (_converted(part, np.vectorize(as_fraction, [object])) for part in (values, multipliers))
        solution = ExactSolution((low, high), low if low == high else None, *parts)
    is_unbounded = proof.verdict == Verdict.UNBOUNDED
    return ProgramReport(
        problem=problem,
        verdict=proof.verdict,
        reason=_reason(proof, obstacles),
        tol=proof.tol,
        atol=proof.atol,
        bounds=proof.bounds if exact else proof.float_bounds,
        primal=primal,
        dual=dual,
        relative_gap=proof.relative_gap,
        values=_converted(values, _floats),
        multipliers=_converted(multipliers, _floats),
        conflict=None if proof.ray is None else tuple(c.source for c in _conflict(proof) if _is_written(c)),
        violation=proof.violation,
        direction=_converted(by_variable(program, proof.direction), _floats) if is_unbounded else None,
        exact=solution,
        notes=_notes(proof),
        _proof=proof,
    )


def by_variable(program: Program, point: Array) -> dict[Any, Array]:
    z = np.concatenate([[ZERO], point, [ZERO]])  # a fixed 0 has the column −1
    return {
        variable.source: z[columns.ravel()].reshape(variable.shape)
        for variable, columns in program.variables.items()
    }


def by_constraint(program: Program, multipliers: Multipliers) -> dict[Any, Any]:
    """With the shape and sign of cvxpy's `dual_value`: for a cone of several arguments, a list."""
    found, blocks = {}, {block.node: block for block in multipliers}
    for constraint in filter(_is_written, program.statement.constraints):
        cone = constraint.cone
        slopes = zeros(sum(arg.size for arg in cone.args))
        if cone in blocks:
            signs = constraint.orientation * cone.signs.astype(int)
            np.add.at(slopes, cone.groups, rationals(multipliers[blocks[cone]]) * signs)
        ends = np.cumsum([arg.size for arg in cone.args])
        parts = [
            part.reshape(arg.shape) for part, arg in zip(np.split(slopes, ends), cone.args, strict=False)
        ]
        if cone.name == "PowCone3D":  # z stands in it with both signs
            parts[2:] = [np.asarray(parts[2] - parts[3])]
        found[constraint.source] = parts if parts[1:] else parts[0]
    return found


def _is_written(constraint: Constraint) -> bool:
    """Whether it is one of the problem's constraints, and not an attribute of a variable."""
    return not hasattr(constraint.source, "attributes")


def _conflict(proof: Proof) -> list[Constraint]:
    return [proof.program.statement.constraints[place] for place in proof.conflict]


def _floats(values: Array) -> Array:
    return values.astype(float)


def _converted(table: Mapping[Any, Any], convert: Any) -> dict[Any, Any]:
    return {
        key: [convert(part)[()] for part in value] if isinstance(value, list) else convert(value)[()]
        for key, value in table.items()
    }


def _reason(proof: Proof, obstacles: Mapping[str, str]) -> str:
    optimum = f"the optimum is {proved_value(*proof.bounds)}"
    if proof.low is not None and proof.low.assumed:
        optimum += ", assuming that its quad_form is semidefinite"
    if proof.verdict == Verdict.INFEASIBLE:
        by = (
            ""
            if proof.violation is None
            else f"; every point misses one by at least {lower_text(proof.violation, 3)}"
        )
        return f"{len(proof.conflict)} of its constraints cannot hold together{by}"
    if proof.verdict == Verdict.UNBOUNDED:
        return "from a feasible point, the objective improves without end along a direction"
    if proof.verdict == Verdict.OPTIMAL:
        gap = proof.relative_gap
        if gap is None or gap > proof.tol:
            return f"{optimum}, to a gap of {upper_text(as_fraction(proof.gap), 1)}"
        return f"{optimum}, to a relative gap of {upper_text(gap, 1)}"
    return f"{_cause(proof, obstacles)}; {optimum}"


def _cause(proof: Proof, obstacles: Mapping[str, str]) -> str:
    def why(kind: str) -> str:
        return f" ({obstacles[kind]})" if kind in obstacles else ""

    if proof.point is None:
        return (
            f"neither an exactly feasible point{why('point')} nor a ray was found: the problem may have no "
            "strictly feasible point, or be infeasible by a hair"
        )
    if proof.gap is None:
        return (
            f"neither multipliers{why('multipliers')} nor a direction were found: the optimum may not be "
            "attained, or the dual have no strictly feasible point"
        )
    if proof.gap < 0:
        return "a quad_form is indefinite by a rounding error, and that is enough to make the bounds cross"
    if proof.least_size == 0:
        width = upper_text(as_fraction(proof.gap), 1)
        return f"no relative gap can be proved around 0; give an atol of {width} or more"
    gap = upper_text(proof.relative_gap, 2)
    return f"the best points found leave a relative gap of {gap}; scale the data, or raise tol or atol"


def _notes(proof: Proof) -> tuple[str, ...]:
    if proof.low is None or not proof.low.charged:
        return ()
    if proof.low.assumed:
        return (
            "assumed, not proved: a quad_form's matrix is within rounding of a semidefinite one, and is "
            "taken to be semidefinite, since nothing bounds its argument. Bound the variables, or write "
            "sum_squares of a factor",
        )
    return ("a quad_form's matrix is semidefinite only to within rounding; the bound allows for that",)
