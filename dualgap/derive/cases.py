"""What a derivation is tested on: our data sets, the user's one, or the user's own instances."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product
from numbers import Integral
from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.kernels import Linear
from dualgap.core.models import PARAMETERS, Model
from dualgap.derive.calling import described
from dualgap.derive.datasets import WEIGHTS, Dataset, as_instance, bank, random_datasets
from dualgap.derive.instance import QUANTITIES, Instance

SETTABLE = {"C", "lam", "epsilon"}  # the quantities that `parameters` may set


@dataclass(frozen=True)
class Scope:
    """What both sides of a comparison can take."""

    task: str
    kernels: bool  # one that is not linear
    weights: bool


@dataclass(frozen=True)
class Cases:
    """`given` holds the user's data set or instances, or is None for ours. `values` are for parameters."""

    given: Sequence[Instance] | None
    values: Mapping[str, Sequence[Any]]
    seed: int
    examples: int
    with_bank: bool = True

    @classmethod
    def of(
        cls,
        data: Any,
        instances: Any,
        parameters: Mapping[str, Any] | None,
        seed: int,
        examples: int,
        models: Iterable[Model],
    ) -> "Cases":
        """From the user's arguments. A parameter of a model that they leave open takes its usual values."""
        for name, count in (("seed", seed), ("examples", examples)):
            if not isinstance(count, Integral) or count < 0:
                raise InputError(f"{name} must be a whole number of at least 0, not {count!r}")
        values = {name: list(own) if np.iterable(own) else [own] for name, own in (parameters or {}).items()}
        for name, own in values.items():
            if not own or (name in QUANTITIES and name not in SETTABLE):
                example = "such as {'tau': [0.1, 0.5]}"
                raise InputError(f"parameters[{name!r}] must list values of a parameter, {example}")
            if name in SETTABLE and instances is None:
                values[name] = [as_instance({"X": [[1]], "y": [1], name: value})[name] for value in own]
        if data is not None and instances is not None:
            raise InputError("give data or instances, not both")
        given = None if data is None else [as_instance(data)]
        if instances is not None:
            given = [_instance(own) for own in _listed(instances, seed, examples)]
            if not given:
                raise InputError("there is no instance to test: instances is empty, or examples is 0")
        for name in (name for model in models for name in model.parameters if name not in QUANTITIES):
            if given is None:
                values.setdefault(name, list(PARAMETERS[name].examples))
            elif name not in given[0].given:
                values.setdefault(name, [PARAMETERS[name].default])
        return cls(given, values, seed, examples)

    @property
    def are_users(self) -> bool:
        return self.given is not None and self.given[0].is_users

    @property
    def extras(self) -> list[str]:
        """The names that the user supplies: all those of an instance, and those that our data sets lack."""
        names = dict.fromkeys(chain(*(data.given for data in self.given or ()), self.values))
        return [name for name in names if self.are_users or name not in QUANTITIES]

    def instances(self, scope: Scope) -> Iterator[Instance]:
        """What was given, with every combination of the values; or the bank, then random data sets."""
        for data, *chosen in product(self.given or (), *self.values.values()):
            if not (data.is_linear or scope.kernels or data.is_users):
                raise InputError("data has a kernel that is not linear, so every function must ask for K")
            yield in_task(data.changed(dict(zip(self.values, chosen, strict=True))), scope.task)
        if self.given is not None:
            return
        rng = np.random.default_rng(self.seed)
        fixed = (data for data in bank(scope.task) if self.with_bank and (scope.kernels or data.is_linear))
        for n, dataset in enumerate(
            chain(fixed, islice(random_datasets(scope.task, self.seed), self.examples))
        ):
            drawn = {name: own[int(rng.integers(len(own)))] for name, own in self.values.items()}
            if not scope.kernels:
                drawn["kernel"] = Linear()
            if scope.weights and n % 4:
                drawn["sample_weight"] = rng.choice(WEIGHTS, dataset.n_samples)
            yield in_task(as_instance(dataset).changed(drawn), scope.task)


def in_task(data: Instance, task: str) -> Instance:
    """With the labels that the task's functions expect."""
    if task == "one-class" and "X" in data.given:
        return data.changed({"y": np.ones(np.shape(data["X"])[0])})
    return data.changed({"y": data["y"].astype(int)}) if task == "multiclass" and not data.is_users else data


def _listed(instances: Any, seed: int, examples: int) -> list[Any]:
    strategies = sys.modules.get("hypothesis.strategies")
    if strategies is not None and isinstance(instances, strategies.SearchStrategy):
        return _drawn(instances, seed, examples) if examples else []
    if callable(instances):
        rng = np.random.default_rng(seed)
        try:
            return [instances(rng) for _ in range(examples)]
        except Exception as error:
            path = getattr(getattr(instances, "__code__", None), "co_filename", None)
            raise InputError(f"instances(rng) raised {described(error, path)}") from error
    if isinstance(instances, Iterator):  # it may have no end
        return list(islice(instances, examples))
    if isinstance(instances, Mapping | str) or not isinstance(instances, Iterable):
        raise InputError(
            "instances must be a function of a random generator, a hypothesis strategy or a list of dicts, "
            f"not a {type(instances).__name__}"
        )
    return list(instances)


def _drawn(strategy: Any, seed: int, examples: int) -> list[Any]:
    import hypothesis

    drawn = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(instance: Any) -> None:
        drawn.append(instance)

    try:
        collect()
    except Exception as error:
        raise InputError(f"the strategy in instances raised {described(error, None)}") from error
    return drawn


def _instance(arguments: Any) -> Instance:
    if isinstance(arguments, Dataset):
        arguments = as_instance(arguments).given
    if not (isinstance(arguments, Mapping) and all(isinstance(name, str) for name in arguments)):
        raise InputError(f"an instance must be a dict of arguments by name, not {arguments!r:.80}")
    return Instance({name: _as_array(value) for name, value in arguments.items()}, is_users=True)


def _as_array(value: Any) -> Any:
    """A list of numbers, or of equal rows of them, as an array. Anything else stays as it is."""
    try:
        return array if isinstance(value, list) and (array := np.array(value)).dtype.kind in "iuf" else value
    except ValueError:  # its rows differ in length
        return value
