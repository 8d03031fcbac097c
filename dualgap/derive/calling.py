"""Calling users' functions with whichever arguments they name."""

import inspect
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense
from dualgap.derive.instance import QUANTITIES, SPELLINGS, Instance
from dualgap.derive.solving import Unsettled, convex

PROBLEM_NAMES = {"problem", "prob", "p", "P", "dual", "dual_problem", "solved", "qp", "first"}
TABLE_NAMES = {"values", "variables", "vars", "v", "solution", "sol"}


class _Value(np.ndarray):
    """A variable's value, which may be used as it is or, out of habit, as `alpha.value`."""

    @property
    def value(self) -> Array:
        return np.asarray(self)


def described(error: BaseException, path: str | None) -> str:
    """An exception in one line, with the last line of the user's file that it passed through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"


class UserFunction:
    """A function and the quantity that each of its parameters asks for."""

    def __init__(
        self, function: Any, role: str, extras: Collection[str] = (), *, strict: bool = True
    ) -> None:
        if not callable(function):
            raise InputError(
                f"{role} must be a function of the data, such as f(X, y, C), not a {type(function).__name__}"
            )
        self.function, self.role, self.extras = function, role, extras
        self.name = getattr(function, "__name__", "<lambda>").replace("<lambda>", role)
        everything = inspect.signature(function).parameters.values()
        self.parameters = [p for p in everything if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        spelled = {
            p.name: p.name if p.name in extras else SPELLINGS.get(p.name, p.name) for p in self.parameters
        }
        self.asked = {name: own for name, own in spelled.items() if own in QUANTITIES or own in extras}
        self.optional = {p.name for p in self.parameters if p.default is not p.empty}
        if "epsilon" in self.asked:
            self.leave_default("eps")
        self.leave_default("weights")  # it may weigh anything
        self.open: dict[str, str] = {}  # what goes to its **kwargs
        if any(p.kind == p.VAR_KEYWORD for p in everything):
            self.open = {name: name for name in sorted({"X", "y", "C", "epsilon", *extras} - self.quantities)}
        self.unknown = [name for name in spelled if name not in self.asked and name not in self.optional]
        if strict:
            self.require(())

    def require(self, supplied: Collection[str]) -> None:
        for name in self.unknown:
            if name not in supplied:
                offered = ", ".join(dict.fromkeys([*QUANTITIES, *self.extras]))
                raise InputError(
                    f"{self.name} asks for {name!r}, which is none of {offered}; "
                    "rename it, give it a default, or supply it in `parameters` or `instances`"
                )

    @property
    def quantities(self) -> set[str]:
        return {*self.asked.values(), *self.open}

    def leave_default(self, *names: str) -> None:
        """Do not pass these where they have a default: `eps=1e-9` is then no tube's width."""
        for name in self.optional.intersection(names).difference(self.extras):
            self.asked.pop(name, None)

    def __call__(self, data: Instance, overrides: Mapping[str, Any] | None = None, /, **given: Any) -> Any:
        overrides, arguments = overrides or {}, {}
        for name, own in (self.open | self.asked | {name: name for name in self.unknown}).items():
            value = overrides.get(own, data.get(own))
            if name in self.open and data.is_users and own not in {*overrides, *data.given}:
                continue
            if value is not None or own in data.given:
                arguments[name] = value
            elif name not in {*given, *self.optional}:
                raise InputError(f"{self.name} asks for {name!r}, which an instance does not give")
        arguments |= given
        positional = [
            arguments.pop(p.name, p.default) for p in self.parameters if p.kind == p.POSITIONAL_ONLY
        ]
        try:
            return self.function(*positional, **arguments)
        except (Exception, SystemExit) as error:
            path = self.function.__code__.co_filename if inspect.isfunction(self.function) else None
            raise Unsettled(f"{self.name} raised {described(error, path)}") from error

    def at_solution(self, data: Instance, owner: "UserFunction", problem: cp.Problem, **also: Any) -> Any:
        """Call it with the solution of the problem that `owner` made. `also` holds further variables."""
        named = also | {variable.name(): variable for variable in problem.variables()}
        values = {name: np.array(dense(v.value)).view(_Value) for name, v in named.items() if v is not None}
        # A variable called `lam` or `d` hides the datum of that name, unless its owner asked for the datum.
        names = [p.name for p in self.parameters if p.name not in owner.asked]
        arguments: dict[str, Any] = {name: values[name] for name in names if name in values}
        unknown = [name for name in self.unknown if name not in arguments]
        for name in unknown:
            if name in TABLE_NAMES:
                arguments[name] = values
            elif name in PROBLEM_NAMES:
                arguments[name] = problem
            elif len(problem.variables()) == 1 == len(unknown) and self.role == "recover":
                (arguments[name],) = values.values()
            else:
                raise (Unsettled if self.role == "recover" else InputError)(
                    f"{self.name} asks for {name!r}, but the variables of {owner.role} are "
                    f"{', '.join(values)}; create one as cp.Variable(..., name={name!r}), "
                    "or ask for `problem`"
                )
        with np.errstate(all="ignore"):
            return self(data, **arguments)

    def problem(self, data: Instance, overrides: Mapping[str, Any] | None = None) -> cp.Problem:
        result = self(data, overrides)
        # It may come with its variables, as (problem, alpha), or inside one of dualgap's own results.
        problem = result[0] if isinstance(result, tuple) and result else getattr(result, "cvxpy", result)
        if not isinstance(problem, cp.Problem):
            raise Unsettled(
                f"{self.name} must return a cvxpy.Problem, but returned a {type(result).__name__}"
            )
        return convex(problem, self.name)
