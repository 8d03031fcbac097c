"""Calling users' functions with whichever arguments they name."""

import inspect
import traceback
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.errors import InputError
from dualgap.derive.datasets import Dataset
from dualgap.derive.solving import Unsettled, convex

QUANTITIES: dict[str, Callable[[Dataset], Any]] = {
    "X": lambda data: data.X.copy(),
    "y": lambda data: data.y.copy(),
    "C": lambda data: data.C,
    "lam": lambda data: data.lam,
    "epsilon": lambda data: data.epsilon,
    "K": lambda data: data.K,
    "Q": lambda data: data.K * np.outer(data.y, data.y),
    "kernel": lambda data: data.kernel,
    "N": lambda data: data.n_samples,
    "d": lambda data: data.X.shape[1],
}
SPELLINGS = {"x": "X", "Y": "y", "c": "C", "n": "N", "eps": "epsilon", "ε": "epsilon"} | dict.fromkeys(
    ("lambda_", "lmbda", "lambd", "lamb", "λ"), "lam"
)
KERNEL_QUANTITIES = {"K", "Q", "kernel"}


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
        self.open: dict[str, str] = {}  # what goes to its **kwargs
        if any(p.kind == p.VAR_KEYWORD for p in everything):
            self.open = {name: name for name in sorted({"X", "y", "C", "epsilon", *extras} - self.quantities)}
        self.unknown = [name for name in spelled if name not in self.asked and name not in self.optional]
        if strict:
            self.require(())

    def require(self, supplied: Collection[str]) -> None:
        for name in self.unknown:
            if name not in supplied:
                offered = ", ".join([*QUANTITIES, *self.extras])
                raise InputError(
                    f"{self.name} asks for {name!r}, which is none of {offered}; "
                    "rename it, give it a default, or list its values in `parameters`"
                )

    @property
    def quantities(self) -> set[str]:
        return {*self.asked.values(), *self.open}

    def leave_default(self, *names: str) -> None:
        """Do not pass these where they have a default: `eps=1e-9` is then no tube's width."""
        for name in self.optional.intersection(names):
            self.asked.pop(name, None)

    def __call__(self, data: Dataset, overrides: Mapping[str, Any] | None = None, /, **given: Any) -> Any:
        values = {**data.extras, **(overrides or {})}
        arguments = {
            name: values[own] if own in values else QUANTITIES[own](data)
            for name, own in (self.open | self.asked).items()
        }
        arguments |= {name: values[name] for name in self.unknown if name in values} | given
        positional = [
            arguments.pop(p.name, p.default) for p in self.parameters if p.kind == p.POSITIONAL_ONLY
        ]
        try:
            return self.function(*positional, **arguments)
        except (Exception, SystemExit) as error:
            path = self.function.__code__.co_filename if inspect.isfunction(self.function) else None
            raise Unsettled(f"{self.name} raised {described(error, path)}") from error

    def problem(self, data: Dataset, overrides: Mapping[str, Any] | None = None) -> cp.Problem:
        result = self(data, overrides)
        # It may come with its variables, as (problem, alpha), or inside one of dualgap's own results.
        problem = result[0] if isinstance(result, tuple) and result else getattr(result, "cvxpy", result)
        if not isinstance(problem, cp.Problem):
            raise Unsettled(
                f"{self.name} must return a cvxpy.Problem, but returned a {type(result).__name__}"
            )
        return convex(problem, self.name)
