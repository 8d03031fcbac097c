"""The arguments of one test: those that were given, and those that follow from them."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from dualgap.core.kernels import Linear
from dualgap.core.numbers import Array


def _gram(data: "Instance") -> Array:
    gram = data["kernel"](data["X"], data["X"])
    return (gram + gram.T) / 2


QUANTITIES: dict[str, Callable[["Instance"], Any]] = {
    "X": lambda data: data.known["X"],
    "y": lambda data: data.known["y"],
    "C": lambda data: 1 / (2 * data.known.get("lam", 0.5)),
    "lam": lambda data: 1 / (2 * data["C"]),
    "epsilon": lambda data: 0.1,
    "K": _gram,
    "Q": lambda data: data["K"] * np.outer(data["y"], data["y"]),
    "kernel": lambda data: Linear(),
    "N": lambda data: np.shape(data.known["y" if "y" in data.known else "X"])[0],
    "d": lambda data: np.shape(data["X"])[1],
    "n_classes": lambda data: len(np.unique(data["y"])),
    "sample_weight": lambda data: np.ones(data["N"]),
}
KERNEL_QUANTITIES = {"K", "Q", "kernel"}
SPELLINGS = {"x": "X", "Y": "y", "c": "C", "n": "N", "eps": "epsilon", "ε": "epsilon"} | dict.fromkeys(
    ("lambda_", "lmbda", "lambd", "lamb", "λ"), "lam"
)
SPELLINGS |= {"weights": "sample_weight", "sample_weights": "sample_weight", "num_classes": "n_classes"}


@dataclass(frozen=True, eq=False)
class Instance:
    """`data[name]` is a copy of what was given, so that no function can spoil it, or one of QUANTITIES."""

    given: Mapping[str, Any]
    is_users: bool = False  # from `instances`: nothing is known of its meaning, and no jitter is allowed for

    @cached_property
    def known(self) -> dict[str, Any]:
        """What was given, under the usual names too: `eps` is the model's `epsilon`."""
        return {SPELLINGS.get(name, name): value for name, value in self.given.items()} | dict(self.given)

    def __getitem__(self, name: str) -> Any:
        if name not in self.known:
            return QUANTITIES[name](self)
        value = self.known[name]
        return deepcopy(value) if isinstance(value, np.ndarray | list | dict) else value

    def get(self, name: str) -> Any:
        """None for what neither was given nor follows. Only a data set has a default C and ε."""
        if name in ("C", "lam", "epsilon") and not self.known.keys() & {"X", name}:
            return None
        try:
            return self[name]
        except (LookupError, TypeError, ValueError, ZeroDivisionError):
            return None

    def changed(self, values: Mapping[str, Any]) -> "Instance":
        """In our own data C and λ are tied, so a new value of one replaces the other."""
        tied = {"C", "lam"} if not self.is_users and {"C", "lam"} & values.keys() else set()
        kept = {name: value for name, value in self.given.items() if name not in tied or name in values}
        return Instance(kept | dict(values), self.is_users)

    @property
    def numbers(self) -> dict[str, float]:
        """N and the single numbers that were given."""
        values = {**self.given, "N": self.get("N")}
        return {name: float(value) for name, value in values.items() if isinstance(value, Real)}

    @property
    def is_linear(self) -> bool:
        return type(self["kernel"]) is Linear
