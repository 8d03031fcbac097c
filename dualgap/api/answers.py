"""Somebody's answer to a cvxpy problem: given by hand, left by its last solve, or asked of a solver."""

import copy
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.arrays import real_array
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense
from dualgap.solvers.backends import Claim, run
from dualgap.verifier.programs.lagrangian import dual_shapes
from dualgap.verifier.programs.naming import is_written
from dualgap.verifier.programs.reading import LARGEST
from dualgap.verifier.programs.reals import rationals
from dualgap.verifier.programs.tree import Shape, Statement

Left = tuple[list[Any], list[Any]]  # what a solver leaves: the variables' values, and the constraints' duals


@dataclass(frozen=True, eq=False)
class Answer:
    """A point and multipliers in rationals. Without a point there is only the solver's `claim`."""

    values: Mapping[Any, Array] | None
    duals: Mapping[Any, list[Array]] = field(default_factory=dict)
    duals_are_given: bool = False  # by the user, who wants them judged
    solver: str = "the solver"
    claim: Claim | None = None
    notes: tuple[str, ...] = ()


def given_answer(
    problem: cp.Problem, statement: Statement, names: Mapping[Any, str], values: Any, multipliers: Any
) -> Answer:
    """What `check` is given; for the rest, what the problem holds."""
    if values is None:
        answer = _held_answer(problem, statement, has_multipliers=multipliers is not None)
    else:
        variables = {variable.source: variable.name for variable in statement.variables}
        answer = Answer(_point(statement, _by_source("values", values, variables), "give one in values"))
    if multipliers is None:
        return answer
    duals = _duals(statement, names, _by_source("multipliers", multipliers, names))
    return replace(answer, duals=duals, duals_are_given=bool(duals))


def solve_a_copy(
    objective: Any, constraints: list[Any], solver: str, seconds: float = math.inf
) -> tuple[Claim, Left]:
    """A deep copy has variables of its own, so the user's keep their values."""
    originals = cp.Problem(objective, constraints).variables()
    variables, objective, constraints = copy.deepcopy((originals, objective, constraints))
    claim = run(cp.Problem(objective, constraints), solver, seconds)
    return claim, ([_value(x) for x in variables], [constraint.dual_value for constraint in constraints])


def solvers_answer(
    problem: cp.Problem, statement: Statement, solver: str, claim: Claim, left: Left | None
) -> Answer:
    answer = Answer(None, solver=solver, claim=claim)
    if left is None or claim.value is None:
        return answer
    try:
        values = _point(statement, dict(zip(problem.variables(), left[0], strict=True)), "")
    except InputError:  # NaN, or numbers past the limits
        return answer
    return replace(answer, values=values, duals=_solvers_duals(problem, statement, left[1]))


def _held_answer(problem: cp.Problem, statement: Statement, has_multipliers: bool) -> Answer:
    held = {variable.source: _value(variable.source) for variable in statement.variables}
    solver = getattr(problem.solver_stats, "solver_name", None) or "the solver"
    seconds = getattr(problem.solver_stats, "solve_time", None) or 0.0
    claim = None if problem.status is None else Claim(problem.status, problem.value, seconds)
    if held and all(value is None for value in held.values()):
        if claim is None:
            raise InputError(
                "this problem has not been solved, so there is nothing to check: call problem.solve() first, "
                "give values={x: …}, or let dualgap.verify(problem) solve it"
            )
        if claim.status in cp.settings.INF_OR_UNB and not has_multipliers:
            return Answer(None, solver=solver, claim=claim)
    values = _point(statement, held, "solve the problem again, or give values")
    if claim is None or claim.value is None or claim.status in cp.settings.INF_OR_UNB:
        return Answer(
            values,
            notes=("these values are those that the variables hold, and no solve of this problem left them",),
        )
    with np.errstate(all="ignore"):
        is_stale = not np.isclose(problem.objective.value, claim.value, rtol=1e-12, atol=0, equal_nan=True)
    if is_stale:
        note = f"values or parameters have changed since {solver}'s solve; they are judged as they are now"
        return Answer(values, notes=(note,))
    duals = _solvers_duals(problem, statement, [constraint.dual_value for constraint in problem.constraints])
    return Answer(values, duals, solver=solver, claim=claim)


def _value(variable: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # cvxpy prefers another attribute for a sparse variable
        return variable.value


def _by_source(argument: str, given: Any, names: Mapping[Any, str]) -> dict[Any, Any]:
    """A key is a variable or a constraint of the problem, or the name of just one."""
    kind = "variable" if argument == "values" else "constraint"
    if not isinstance(given, Mapping):
        raise InputError(
            f"{argument} must be a dict from each {kind} to its value, not a {type(given).__name__}"
        )
    known: dict[Any, list[Any]] = {}
    for source, name in names.items():
        known[source.id] = [source]
        known.setdefault(name, []).append(source)
    found = {}
    for key, value in given.items():
        sources = known.get(key if isinstance(key, str) else getattr(key, "id", None), [])
        if not sources:
            advice = "; keep the very objects that the problem was built from" * (not isinstance(key, str))
            raise InputError(
                f"{argument} has {str(key)[:60]!r}, which is not a {kind} of this problem{advice}"
            )
        if sources[1:] or sources[0] in found:
            raise InputError(
                f"in {argument}, {names[sources[0]]!r} is ambiguous; use each {kind} once, as a key"
            )
        found[sources[0]] = value
    return found


def _point(statement: Statement, values: Mapping[Any, Any], advice: str) -> dict[Any, Array]:
    if missing := [x.name for x in statement.variables if values.get(x.source) is None]:
        raise InputError(f"there is no value for {', '.join(missing)}; {advice}")
    return {
        x.source: _numbers(f"the value of {x.name}", values[x.source], x.shape) for x in statement.variables
    }


def _duals(
    statement: Statement, names: Mapping[Any, str], given: Mapping[Any, Any]
) -> dict[Any, list[Array]]:
    found = {}
    for constraint in filter(is_written, statement.constraints):
        if constraint.source not in given:
            continue
        name, shapes = f"the multiplier of {names.get(constraint.source)}", dual_shapes(constraint)
        parts = given[constraint.source] if shapes[1:] else [given[constraint.source]]
        if not isinstance(parts, Sequence) or len(parts) != len(shapes):
            raise InputError(f"{name} must be a list of {len(shapes)} arrays, as its dual_value is")
        found[constraint.source] = [_numbers(name, *pair) for pair in zip(parts, shapes, strict=True)]
    return found


def _solvers_duals(problem: cp.Problem, statement: Statement, duals: list[Any]) -> dict[Any, list[Array]]:
    """None of them unless all can be read: they are only shown, so we may as well show our own."""
    if len(set(problem.constraints)) < len(duals):  # one that stands twice holds only a share of its own
        return {}
    try:
        return _duals(statement, {}, dict(zip(problem.constraints, duals, strict=True)))
    except InputError:
        return {}


def _numbers(name: str, given: Any, shape: Shape) -> Array:
    """Exactly as given. A column may stand for a vector, but nothing is broadcast or transposed."""
    if given is None:
        raise InputError(f"{name} is None")
    rounded, exact = real_array(name, dense(given), largest=LARGEST)
    if [length for length in rounded.shape if length != 1] != [length for length in shape if length != 1]:
        raise InputError(f"{name} must have the shape {shape}, not {rounded.shape}")
    return rationals(rounded if exact is None else exact).reshape(shape)
