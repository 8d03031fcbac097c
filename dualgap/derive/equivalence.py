"""`check_equivalent`: two primals that should share their minimisers, under a map of their parameters."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.api import forms
from dualgap.core.errors import InputError
from dualgap.core.numbers import parameter
from dualgap.core.problem import make_problem
from dualgap.derive.calling import KERNEL_QUANTITIES, SPELLINGS, UserFunction
from dualgap.derive.datasets import Dataset
from dualgap.derive.diagnosis import tolerance
from dualgap.derive.duals import convex_model, named_models, vector_text, weight_variable
from dualgap.derive.result import DerivationReport
from dualgap.derive.search import Cases, Comparison, Finding, Trial, search, task_of
from dualgap.derive.solving import Backend, Unsettled, pinned, sense, solve


def check_equivalent(
    first: str | Callable[..., Any],
    second: str | Callable[..., Any],
    mapping: Callable[..., Mapping[str, Any]] | Mapping[str, Callable[..., Any]] | None = None,
    *,
    scale: float | Callable[..., float] | None = None,
    variable: str | None = None,
    data: Dataset | Mapping[str, Any] | None = None,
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
            A mapped parameter goes to `second` if that asks for it, and else to `first`.
        scale: A number, or a function of the data and parameters. If given, the first optimum must also be
            this times the second.
        variable: The name of the variable to compare. By default `w`, or `beta`, or the one with d entries.

    The other arguments, and the errors, are those of `check_dual`.
    """
    cases = Cases.of(data, parameters, seed, examples, named_models(first, second))
    arguments = {"first": first, "second": second, "mapping": mapping, "scale": scale, "variable": variable}
    return search(_Equivalence(arguments | {"task": task}, cases.extras), cases)


def _primal(side: Any, role: str, extras: Collection[str]) -> UserFunction:
    if not isinstance(side, str):
        return UserFunction(side, role, extras, strict=False)
    model = convex_model(side)

    def primal(X: Any, y: Any, **parameters: Any) -> Any:
        return forms.primal(make_problem(model, X, y, **parameters))

    function = UserFunction(primal, role)
    function.name, function.open = model.name, {name: name for name in model.parameters}
    return function


class _Equivalence(Comparison):
    check = "check_equivalent"

    def __init__(self, arguments: dict[str, Any], extras: Collection[str]) -> None:
        self.arguments = arguments
        self.sides = [_primal(arguments[role], f"the {role} primal", extras) for role in ("first", "second")]
        mapping, scale = arguments["mapping"], arguments["scale"]
        rules = mapping if isinstance(mapping, Mapping) else {} if mapping is None else {"": mapping}
        self.rules = {name: UserFunction(rule, "the mapping", extras) for name, rule in rules.items()}
        self.scale = UserFunction(scale, "the scale", extras) if callable(scale) else None
        if scale is not None and self.scale is None:
            parameter("scale", scale, sign="any")
        functions = [*self.sides, *self.rules.values(), *filter(None, [self.scale])]
        self.quantities = set().union(*(function.quantities for function in functions))
        self.asked = set(self.quantities)
        # Where the mapping turns one of C and λ into the other, the one that it takes is the one to show.
        if taken := {"C", "lam"} & set().union(*(rule.quantities for rule in self.rules.values())):
            self.quantities -= {"C", "lam"} - taken
        models = named_models(arguments["first"], arguments["second"])
        self.task = models[0].task if models else task_of(arguments["task"], self.quantities)
        self.kernels = all(side.quantities & KERNEL_QUANTITIES for side in self.sides)
        scaled = "" if scale is None else ", times the scale"
        self.labels = ("the first optimum", f"the second optimum{scaled}")

    def problems(self, data: Dataset) -> list[cp.Problem]:
        mapped: dict[str, Any] = {}
        for name, rule in self.rules.items():
            value = rule(data)
            if not (name or isinstance(value, Mapping)):
                raise InputError('the mapping must return a dict, as in lambda lam: {"C": 1 / (2 * lam)}')
            mapped |= {name: value} if name else value
        overrides: list[dict[str, Any]] = [{}, {}]
        for name, value in mapped.items():
            own = SPELLINGS.get(name, name)
            takers = [
                n for n, side in enumerate(self.sides) if own in side.quantities or name in side.unknown
            ]
            if not takers:
                raise InputError(f"the mapping gives {name!r}, which neither primal asks for")
            overrides[takers[-1]] |= {own: value, name: value}
        for side, own_values in zip(self.sides, overrides, strict=True):
            side.require(own_values)
        return [side.problem(data, own) for side, own in zip(self.sides, overrides, strict=True)]

    def trial(self, data: Dataset) -> Trial | None:
        if self.task == "one-class":
            data = replace(data, y=np.ones(data.n_samples))
        problems, name = self.problems(data), self.arguments["variable"]
        if name is not None and not all(name in problem.var_dict for problem in problems):
            raise InputError(f"both primals must have a cp.Variable(..., name={name!r})")
        first, second = (
            weight_variable(problem, data, [name] if name else ["w", "beta"]) for problem in problems
        )
        if first is None or second is None:
            return None
        if first.size != second.size:
            raise Unsettled(f"{first.name()} has {first.size} entries, but {second.name()} has {second.size}")
        scale = self.scale(data) if self.scale else self.arguments["scale"]
        if not (scale is None or isinstance(scale, Real)):
            raise InputError(f"the scale must be a number, not {scale!r}")
        return lambda solver: self.compare(problems, [first, second], scale, solver)

    def compare(
        self,
        problems: Sequence[cp.Problem],
        variables: Sequence[cp.Variable],
        scale: Any,
        solver: Backend,
    ) -> Finding:
        outcomes, points = [], []
        for problem, variable in zip(problems, variables, strict=True):
            outcomes.append(solve(problem, solver))
            points.append(np.ravel(variable.value))
        values = [outcome.value for outcome in outcomes]
        finding = Finding(values[0], values[1] * (1 if scale is None else scale))
        finding = replace(finding, accurate=all(outcome.accurate for outcome in outcomes))
        if not np.isfinite(values).all():
            states = [_state(problem, value) for problem, value in zip(problems, values, strict=True)]
            if states[0] == states[1]:
                return finding
            why = f"the first is {states[0]}, but the second is {states[1]}"
            return replace(finding, diagnosis=min(set(states) - {"solvable"}), reason=why, excess=np.inf)
        radius = 2e-4 * np.abs(points).max() + 1e-5
        if np.abs(points[0] - points[1]).max() > radius:
            # Minimisers need not be unique, so each is tried in the other problem.
            for side in (0, 1):
                held = solve(pinned(problems[side], variables[side], points[1 - side], radius), solver)
                loss = sense(problems[side]) * (held.value - values[side])
                if loss > tolerance(values[side], 1e-6):
                    why = "the minimisers differ: {} in the first, {} in the second".format(
                        *map(vector_text, points)
                    )
                    accurate = finding.accurate and held.accurate
                    return replace(finding, diagnosis="minimiser", reason=why, excess=loss, accurate=accurate)
        excess = finding.found - finding.expected
        if scale is None or abs(excess) <= tolerance(finding.expected) + abs(scale) * 1e-9:
            return finding
        word = "high" if excess > 0 else "low"
        why = f"too {word}: the minimisers agree, but the scale between the two objectives is wrong"
        return replace(finding, diagnosis=f"too-{word}", reason=why)


def _state(problem: cp.Problem, value: float) -> str:
    return "solvable" if np.isfinite(value) else "infeasible" if sense(problem) * value > 0 else "unbounded"
