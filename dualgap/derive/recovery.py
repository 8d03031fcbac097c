"""The user's map from a solved dual back to w or β, and b."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.report import Report
from dualgap.core.wording import listing, number
from dualgap.derive.calling import UserFunction
from dualgap.derive.datasets import Dataset
from dualgap.derive.search import Finding
from dualgap.derive.solving import Unsettled

PROBLEM_NAMES = {"problem", "prob", "p", "P", "dual", "dual_problem", "solved", "qp"}
TABLE_NAMES = {"values", "variables", "vars", "v", "solution", "sol"}


class _Value(np.ndarray):
    """A variable's value, which may be used as it is or, out of habit, as `alpha.value`."""

    @property
    def value(self) -> Array:
        return np.asarray(self)


@dataclass(frozen=True)
class Recovered:
    """What `recover` returned."""

    readings: dict[str, Array]  # as "w" or as "beta"; both where the length cannot tell which it is
    b: float | None
    notes: dict[str, str]


def recovered(recover: UserFunction, dual: UserFunction, problem: cp.Problem, data: Dataset) -> Recovered:
    result = recover(data, **_arguments(recover, dual, problem))
    N, d = data.X.shape
    sizes, weights, b, notes = {"w": d, "beta": N}, result, None, {}
    if isinstance(result, Mapping):
        name = "w" if "w" in result else "beta"
        sizes, weights, b = {name: sizes[name]}, result.get(name), result.get("b")
        if others := [repr(key) for key in result if key not in (name, "b")]:
            notes["keys"] = (
                f"{recover.name} also returns {listing(others)}, which was not checked; "
                "only 'w' or else 'beta', and 'b', are read"
            )
    elif isinstance(result, tuple) and len(result) == 2 and np.shape(result[0]):
        weights, b = result
    vector = _numbers(weights)
    readings = {name: vector for name, size in sizes.items() if size == len(vector)}
    if not readings or not np.isfinite(vector).all():
        raise Unsettled(
            f"{recover.name} must return w ({d} finite numbers) or β ({N}), but returned {result!r:.80}"
        )
    if b is not None:
        b = _numbers(b).item() if _numbers(b).size == 1 else np.nan
    return Recovered(readings, b, notes)


def w_radius(finding: Finding, reference: Report) -> float:
    """A dual point that is short of the optimum by g has its w within √(2g) of the optimal one."""
    gap = abs(finding.found - finding.expected) + 1e-8 * (1 + finding.expected)
    return 2 * np.sqrt(2 * gap) + 1e-4 * (reference.w_norm or 0)


def b_notes(b: float | None, finding: Finding, data: Dataset, reference: Report) -> dict[str, str]:
    """An error in w moves each score, and so the optimal b, by at most its length times ‖z‖."""
    if b is None or reference.b_range is None:
        return {}
    low, high = reference.b_range
    allowance = w_radius(finding, reference) * np.sqrt(data.K.diagonal().max()) + 1e-4 * (1 + abs(b))
    if np.isfinite(b) and low - allowance <= b <= high + allowance:
        return {}
    ends = " to ".join(dict.fromkeys(number(round(end, 9) + 0.0, 5) for end in (low, high)))
    place = f"on {data.n_samples} samples where the optimal b is {ends}"
    return {"b": f"recover gives b = {b:.5g}, outside b_range, {place}; the verdict does not cover b"}


def _numbers(value: Any) -> Array:
    try:
        return np.asarray(getattr(value, "value", value), dtype=float).ravel()
    except (TypeError, ValueError):
        return np.empty(0)


def _arguments(recover: UserFunction, dual: UserFunction, problem: cp.Problem) -> dict[str, Any]:
    values = {variable.name(): np.array(variable.value).view(_Value) for variable in problem.variables()}
    # A variable called `lam` or `d` hides the datum of that name, unless the dual asked for the datum itself.
    arguments: dict[str, Any] = {
        p.name: values[p.name] for p in recover.parameters if p.name in values and p.name not in dual.asked
    }
    unknown = [name for name in recover.unknown if name not in arguments]
    for name in unknown:
        if name in TABLE_NAMES:
            arguments[name] = values
        elif name in PROBLEM_NAMES:
            arguments[name] = problem
        elif len(values) == 1 == len(unknown):
            (arguments[name],) = values.values()
        else:
            raise Unsettled(
                f"{recover.name} asks for {name!r}, but the dual's variables are {', '.join(values)}; "
                f"create one as cp.Variable(..., name={name!r}), or ask for `problem`"
            )
    return arguments
