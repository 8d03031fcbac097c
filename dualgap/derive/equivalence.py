"""`check_equivalent`: two primals that should share their minimisers, under a map of their parameters."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.api import forms
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense, parameter
from dualgap.core.problem import make_problem
from dualgap.derive.calling import UserFunction
from dualgap.derive.cases import Cases, Scope
from dualgap.derive.datasets import Dataset
from dualgap.derive.diagnosis import Finding, is_swamped, side, side_by_side, vector_text
from dualgap.derive.duals import convex_model, named_models
from dualgap.derive.instance import SPELLINGS, Instance
from dualgap.derive.minimisers import loss_when_held
from dualgap.derive.recovery import WEIGHT_NAMES
from dualgap.derive.result import DerivationReport
from dualgap.derive.search import Comparison, scope_of, search
from dualgap.derive.solving import (
    NEGLIGIBLE,
    RELATIVE,
    Backend,
    OptimalValue,
    Unsettled,
    sense,
    solve,
    unit_of,
)
from dualgap.verifier.apart import ROUNDING


def check_equivalent(
    first: str | Callable[..., Any],
    second: str | Callable[..., Any],
    mapping: Callable[..., Mapping[str, Any]] | Mapping[str, Callable[..., Any]] | None = None,
    *,
    scale: float | Callable[..., float] | None = None,
    variable: str | None = None,
    data: Dataset | Mapping[str, Any] | None = None,
    instances: Any = None,
    parameters: Mapping[str, Sequence[Any]] | None = None,
    task: str | None = None,
    seed: int = 0,
    examples: int = 60,
) -> DerivationReport:
    """Look for a data set on which a minimiser of one primal is no minimiser of the other.

    Args:
        first: A function that returns a `cvxpy.Problem`, as in `check_dual`, or a convex model's name.
        second: The same.
        mapping: The claimed relation, as `lambda lam: {"C": 0.5 / lam}` or `{"C": lambda lam: 0.5 / lam}`.
            A mapped parameter goes to `second` if that asks for it, and else to `first`. The mapping may
            name the first's solved variables, as `recover` does, and return None where the claim is silent.
            A key that names the compared variable gives its value in the second, as `{"w": w / rho}`.
        scale: A number, or a function like the mapping. If given, the first optimum must also be this
            times the second.
        variable: The name of the variable to compare. By default `w`, or `beta`, or the one with d entries.

    The other arguments, and the errors, are those of `check_dual`.
    """
    cases = Cases.of(data, instances, parameters, seed, examples, named_models(first, second))
    arguments = {"first": first, "second": second, "mapping": mapping, "scale": scale, "variable": variable}
    return search(_Equivalence(arguments | {"task": task}, cases), cases)


def _primal(given: Any, role: str, extras: Collection[str]) -> UserFunction:
    if not isinstance(given, str):
        return UserFunction(given, role, extras, strict=False)
    model = convex_model(given)

    def primal(X: Any, y: Any, **parameters: Any) -> Any:
        return forms.primal(make_problem(model, X, y, **parameters))

    function = UserFunction(primal, role)
    function.name, function.open = model.name, {}
    function.asked |= {name: name for name in (*model.parameters, "sample_weight")}
    return function


class _Equivalence(Comparison):
    check = "check_equivalent"

    def __init__(self, arguments: dict[str, Any], cases: Cases) -> None:
        self.arguments, extras = arguments, cases.extras
        self.sides = [_primal(arguments[role], f"the {role} primal", extras) for role in ("first", "second")]
        mapping, scale = arguments["mapping"], arguments["scale"]
        rules = mapping if isinstance(mapping, Mapping) else {} if mapping is None else {"": mapping}
        self.rules = {
            key: UserFunction(rule, "the mapping", extras, strict=False) for key, rule in rules.items()
        }
        self.scale = UserFunction(scale, "the scale", extras, strict=False) if callable(scale) else None
        if scale is not None and self.scale is None:
            parameter("scale", scale, sign="any")
        self.uses_solution = any(rule.unknown for rule in self.rules.values())
        functions = [*self.sides, *self.rules.values(), *filter(None, [self.scale])]
        self.quantities = set().union(*(function.quantities for function in functions))
        self.asked = set(self.quantities)
        # Where the mapping turns one of C and λ into the other, the one that it takes is the one to show.
        if taken := {"C", "lam"} & set().union(*(rule.quantities for rule in self.rules.values())):
            self.quantities -= {"C", "lam"} - taken
        if models := named_models(arguments["first"], arguments["second"]):
            self.scope = Scope(
                models[0].task, False, all("sample_weight" in f.quantities for f in self.sides)
            )
        else:
            self.scope = scope_of(arguments["task"], self.sides, "epsilon" in self.quantities, cases)
        scaled = "" if scale is None else ", times the scale"
        self.labels = ("the first optimum", f"the second optimum{scaled}")

    def trial(self, data: Instance, solver: Backend) -> Finding | None:
        first = optimum = None
        if self.uses_solution:
            self.sides[0].require(())
            first = self.sides[0].problem(data)
            if not np.isfinite((optimum := solve(first, solver)).value):
                return None
        if (mapped := self.mapped(data, first)) is None:
            return None
        claimed = mapped.pop(self.arguments["variable"] or "w", None) if self.uses_solution else None
        overrides = self.shared_out(mapped)
        if first is None or optimum is None:
            optimum = solve(first := self.sides[0].problem(data, overrides[0]), solver)
        second = self.sides[1].problem(data, overrides[1])
        ours, theirs = (self.variable(problem, data) for problem in (first, second))
        if ours is None or theirs is None:
            return None
        if (size := ours.size if claimed is None else np.size(claimed)) != theirs.size:
            raise Unsettled(f"{ours.name()} has {size} entries, but {theirs.name()} has {theirs.size}")
        outcome = solve(second, solver)
        states = [_state(first, optimum.value), _state(second, outcome.value)]
        if set(states) != {"solvable"}:
            finding = side_by_side(optimum, outcome, 1)
            if states[0] == states[1]:
                return finding
            why = f"the first is {states[0]}, but the second is {states[1]}"
            return replace(finding, diagnosis=min(set(states) - {"solvable"}), reason=why, excess=np.inf)
        scale = self.called(self.scale, data, first) if self.scale else self.arguments["scale"]
        if not (scale is None or (isinstance(scale := _plain(scale), Real) and np.isfinite(float(scale)))):
            raise InputError(f"the scale must be a number, not {scale!r}")
        finding = side_by_side(optimum, outcome, 1 if scale is None else float(scale))
        points = [np.ravel(dense(ours.value) if claimed is None else claimed), np.ravel(dense(theirs.value))]
        trials = [(first, ours, optimum, points[1]), (second, theirs, outcome, points[0])]
        unit = unit_of(first, second) if data.is_users else 1
        finding = _with_minimisers(finding, points, trials if claimed is None else trials[1:], solver, unit)
        if scale is None or finding.diagnosis:
            return finding
        finding = self.with_scale(finding, float(scale), solver)
        return None if data.is_users and is_swamped(finding, unit) else finding

    def called(self, function: UserFunction, data: Instance, first: cp.Problem | None) -> Any:
        if first is None or not function.unknown:
            return function(data)
        unnamed = {"w": self.variable(first, data)} if "w" in function.unknown else {}
        return function.at_solution(data, self.sides[0], first, **unnamed)

    def mapped(self, data: Instance, first: cp.Problem | None) -> dict[str, Any] | None:
        """None where the claim is silent, as C = 1/(Nρ) is at ρ = 0."""
        mapped: dict[str, Any] = {}
        if first is not None and self.variable(first, data) is None:
            return None
        for name, rule in self.rules.items():
            if (value := self.called(rule, data, first)) is None:
                return None
            if not (name or isinstance(value, Mapping)):
                raise InputError('the mapping must return a dict, as in lambda lam: {"C": 1 / (2 * lam)}')
            mapped |= {key: _plain(own) for key, own in ({name: value} if name else value).items()}
        return (
            None
            if any(isinstance(own, float) and not np.isfinite(own) for own in mapped.values())
            else mapped
        )

    def shared_out(self, mapped: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The mapped values for each side."""
        overrides: list[dict[str, Any]] = [{}, {}]
        for name, value in mapped.items():
            own = SPELLINGS.get(name, name)
            takers = [n for n, f in enumerate(self.sides) if {own, name} & {*f.quantities, *f.unknown}]
            if not takers or (self.uses_solution and takers == [0]):
                who = "the second primal does not ask" if takers else "neither primal asks"
                raise InputError(f"the mapping gives {name!r}, which {who} for")
            overrides[takers[-1]] |= {own: value, name: value}
        for function, values in zip(self.sides, overrides, strict=True):
            function.require(values)
        return overrides

    def variable(self, problem: cp.Problem, data: Instance) -> cp.Variable | None:
        """The one with the name, or the only array, or the only one of d rows. None if the shapes hide it."""
        if (name := self.arguments["variable"]) is not None and name not in problem.var_dict:
            raise InputError(f"both primals must have a cp.Variable(..., name={name!r})")
        if known := [own for own in (name, *WEIGHT_NAMES) if own in problem.var_dict]:
            return problem.var_dict[known[0]]
        arrays, N, d = (
            [variable for variable in problem.variables() if variable.ndim],
            data.get("N"),
            data.get("d"),
        )
        if len(arrays) > 1 and d is not None:
            if d in (1, N, 2 * N):
                return None
            arrays = [variable for variable in arrays if variable.shape[0] == d]
        if len(arrays) != 1:
            raise Unsettled(
                "it is unclear which variable to compare; create it as cp.Variable(..., name='w')"
            )
        return arrays[0]

    def with_scale(self, finding: Finding, scale: float, solver: Backend) -> Finding:
        allowance = abs(scale) * (1e-9 if finding.bounds is None else NEGLIGIBLE) + ROUNDING * finding.terms
        if finding.bounds and (self.uses_solution or (self.scale and self.scale.unknown)):
            (low, high), size = finding.bounds[0], abs(finding.expected)
            allowance += min(np.sqrt((high - low) * size), RELATIVE * size)  # the solution's own error
        if not (direction := side(finding, solver, allowance, allowance)):
            return finding
        word = "high" if direction > 0 else "low"
        why = f"too {word}: the minimisers agree, but the scale between the two objectives is wrong"
        return replace(finding, diagnosis=f"too-{word}", reason=why)


def _plain(value: Any) -> Any:
    """A number computed from a solution is an array without axes."""
    return np.asarray(value)[()] if isinstance(value, np.ndarray) else value


def _with_minimisers(
    finding: Finding,
    points: Sequence[Array],
    trials: Sequence[tuple[cp.Problem, cp.Variable, OptimalValue, Array]],
    solver: Backend,
    unit: float,
) -> Finding:
    """Minimisers need not be unique, so each is tried in the other problem."""
    radius = 2e-4 * np.abs(points).max() + 1e-5 * unit
    if np.abs(points[0] - points[1]).max() <= radius:
        return finding
    for problem, variable, optimum, point in trials:
        if loss := loss_when_held(problem, optimum, [(variable, point, radius)], solver, 1e-6):
            why = "the minimisers differ: {} in the first, {} in the second".format(*map(vector_text, points))
            accurate = finding.accurate and loss.accurate
            return replace(finding, diagnosis="minimiser", reason=why, excess=loss.value, accurate=accurate)
    return finding


def _state(problem: cp.Problem, value: float) -> str:
    return "solvable" if np.isfinite(value) else "infeasible" if sense(problem) * value > 0 else "unbounded"
