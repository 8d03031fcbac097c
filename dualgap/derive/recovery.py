"""The user's map from a solved dual back to w or β."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.numbers import Array
from dualgap.derive.calling import UserFunction
from dualgap.derive.datasets import Dataset
from dualgap.derive.solving import Trouble

PROBLEM_NAMES = {"problem", "prob", "p", "P", "dual", "dual_problem", "solved", "qp"}
TABLE_NAMES = {"values", "variables", "vars", "v", "solution", "sol"}


class _Value(np.ndarray):
    """A variable's value, which may be used as it is or, out of habit, as `alpha.value`."""

    @property
    def value(self) -> Array:
        return np.asarray(self)


def recovered(
    recover: UserFunction, dual: UserFunction, problem: cp.Problem, data: Dataset
) -> list[tuple[str, Array]]:
    """("w", its value) or ("beta", its value); both where the length cannot tell which it is."""
    result = recover(data, **_arguments(recover, dual, problem))
    (N, d), name = data.X.shape, ""
    if isinstance(result, Mapping):
        name = next((key for key in ("w", "beta") if key in result), "")
        result = result.get(name)
    elif isinstance(result, tuple) and len(result) == 2 and np.shape(result[0]):
        result = result[0]  # (w, b), and b need not be unique
    try:
        vector = np.asarray(getattr(result, "value", result), dtype=float).ravel()
    except (TypeError, ValueError):
        vector = np.empty(0)
    sizes = {name: {"w": d, "beta": N}[name]} if name else {"w": d, "beta": N}
    fitting = [key for key, size in sizes.items() if size == len(vector)]
    if not fitting or not np.isfinite(vector).all():
        raise Trouble(
            f"{recover.name} must return w ({d} finite numbers) or β ({N}), but returned {result!r:.80}"
        )
    return [(key, vector) for key in fitting]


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
            raise Trouble(
                f"{recover.name} asks for {name!r}, but the dual's variables are {', '.join(values)}; "
                f"create one as cp.Variable(..., name={name!r}), or ask for `problem`"
            )
    return arguments
