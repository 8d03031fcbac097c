"""A problem: a model, its data and its parameters, checked once and then immutable."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from dualgap.core.arrays import as_array, feature_matrix, real_array
from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import Kernel, Linear, Precomputed
from dualgap.core.labels import signs
from dualgap.core.limits import LARGEST
from dualgap.core.losses import Loss
from dualgap.core.mercer import valid_kernel
from dualgap.core.models import PARAMETERS, Model, model_named, models_with
from dualgap.core.numbers import Array, Matrix, Number, fractions, frozen, parameter


@dataclass(frozen=True, eq=False)
class Exact:
    """The values as given. An array is None where its float64 copy is already exact."""

    C: Fraction
    settings: Mapping[str, Fraction] = field(default_factory=dict)  # the model's parameters besides C
    X: Array | None = None
    y: Array | None = None
    weights: Array | None = None

    @property
    def epsilon(self) -> Fraction:
        return self.settings.get("epsilon", Fraction(0))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "settings" not in state:  # pickled by 0.1.0
            state["settings"] = {"epsilon": state.pop("epsilon")}
        vars(self).update(state)


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """What is to be solved. Build one with `soft_svm`, `svr` and the like.

    It holds `X`, `y` (±1 for classification), the two `classes`, the `kernel` and the sample `weights`.
    """

    model: Model
    X: Matrix
    y: Array  # ±1 for classification, all +1 for one class
    kernel: Kernel
    weights: Array
    exact: Exact
    classes: tuple[Any, ...] | None = None  # the labels of −1 and +1
    options: Mapping[str, Any] = field(default_factory=dict)  # settings of the models without a dual

    @property
    def n_samples(self) -> int:
        return self.X.shape[0]

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @property
    def C(self) -> float:
        return float(self.exact.C)

    @property
    def lam(self) -> float:
        """λ = 1/(2C)."""
        return float(1 / (2 * self.exact.C))

    @property
    def epsilon(self) -> float:
        return float(self.exact.epsilon)

    @cached_property
    def costs(self) -> Array:
        """Cₙ: C times each sample's weight."""
        return frozen(self.C * self.weights)

    @property
    def parameters(self) -> dict[str, Fraction]:
        """The exact value of each of the model's parameters, by name."""
        given = {"C": self.exact.C, **self.exact.settings}
        return {name: given[name] for name in self.model.parameters}

    @cached_property
    def loss(self) -> Loss:
        return self.loss_in(float)

    def loss_in(self, number: Callable[[Fraction], Any]) -> Loss:
        """The loss, with its exact numbers converted by `number`."""
        kind, given = self.model.loss, self.exact.settings
        if self.model.c_form is not None:
            raise InputError(
                f"this needs a fixed loss, and that of {self.model.name} moves with ρ or ε; "
                f"use {self.model.c_form}"
            )
        if kind is None:
            raise InputError(f"{self.model.name} has no dual, so no gap can be computed for it")
        return kind.of(**{name: given.get(name, Fraction(0)) for name in kind.parameters}).converted(number)

    @property
    def is_linear(self) -> bool:
        return type(self.kernel) is Linear

    @property
    def takes_gram(self) -> bool:
        """Whether new rows come as their kernel values against the training rows."""
        return isinstance(self.kernel, Precomputed) and self.kernel.function is None

    @property
    def free_b(self) -> bool:
        return self.model.intercept is None

    @property
    def is_balanced(self) -> bool:
        """Whether the dual has Σβ = 0. The b of the one-class ν form is free, but has a price."""
        return self.free_b and self.model.task != "one-class"

    @property
    def is_hard(self) -> bool:
        """Whether any slack is forbidden."""
        return self.model.loss is not None and self.model.loss.hard

    def gram(self, rows: Any = slice(None), columns: Any = slice(None)) -> Array:
        """K, or one block of it, in float64."""
        if isinstance(self.kernel, Precomputed):
            return self.kernel.matrix[rows][:, columns]
        return self.kernel(self.X[rows], self.X[columns])

    def diagonal(self) -> Array:
        """Kₙₙ."""
        if isinstance(self.kernel, Precomputed):
            return np.diag(self.kernel.matrix)
        return self.kernel.diagonal(self.X)

    def with_parameters(
        self, *, C: Number | None = None, epsilon: Number | None = None, **others: Number | None
    ) -> "Problem":
        """The same data with another C, ε or other parameter of the model."""
        _refuse_others(self.model, others)
        given = {"C": C, "epsilon": epsilon, **others}
        changes = {name: PARAMETERS[name].exact(value) for name, value in given.items() if value is not None}
        cost = changes.pop("C", self.exact.C)
        exact = replace(self.exact, C=cost, settings={**self.exact.settings, **changes})
        return _in_range(replace(self, exact=exact))

    def subset(self, rows: Any) -> "Problem":
        """The same problem on some of its rows, given by index or by mask. One class may be left."""
        rows = np.arange(self.n_samples)[rows]
        kernel, given = self.kernel, self.exact
        if isinstance(kernel, Precomputed):
            kernel = kernel.subset(rows)
        X, y, weights = (None if part is None else part[rows] for part in (given.X, given.y, given.weights))
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            kernel=kernel,
            exact=replace(given, X=X, y=y, weights=weights),
        )

    def with_rows(self, counts: Array) -> "Problem":
        """Each row taken `counts` times, or where a mask holds. A row that is left out still gets a score."""
        if self.exact.weights is None and counts.max() <= 1:
            return replace(self, weights=frozen(self.weights * counts))
        given = fractions(self.weights) if self.exact.weights is None else self.exact.weights
        weights, exact = real_array("sample_weight", given * counts.astype(int).astype(object))
        return replace(self, weights=weights, exact=replace(self.exact, weights=exact))

    def weighted_rows(self) -> "Problem":
        """The problem without its rows of weight 0. Solvers and formulations only ever see this."""
        return self if self.weights.all() else self.subset(self.weights > 0)

    def __repr__(self) -> str:
        settings = "".join(f", {name} = {float(value):g}" for name, value in self.parameters.items())
        return f"{self.model.name}, {self.kernel}{settings}, {self.n_samples} × {self.n_features}"


def make_problem(
    model: str | Model,
    X: Any,
    y: Any = None,
    *,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
    options: Mapping[str, Any] | None = None,
    **parameters: Number | None,
) -> Problem:
    """Check a user's input and build the problem. With `kernel="precomputed"`, X is the Gram matrix."""
    model = model if isinstance(model, Model) else model_named(model)
    exact = _parameters(model, parameters, lam)
    if isinstance(kernel, str) and kernel == "precomputed":
        kernel, X = X, None
    if X is None and kernel is not None and not (isinstance(kernel, str) or callable(kernel)):
        X = np.zeros((_gram_rows(kernel), 1))
    X, exact_X = feature_matrix(X)
    N = X.shape[0]
    weights, exact_weights = _weights(sample_weight, N)
    classes, exact_y = None, None
    if model.task == "one-class":
        targets = frozen(np.ones(N))
    elif model.task == "regression":
        targets, exact_y = real_array("y", _vector("y", y, N))
    else:
        classes, targets = signs(_vector("y", y, N), model.name)
        if sample_weight is not None and np.ptp(targets[weights > 0]) == 0:
            raise InputError(f"{model.name} needs two classes, but only one class has a positive weight")
    exact = replace(exact, X=exact_X, y=exact_y, weights=exact_weights)
    kernel = valid_kernel(kernel, X, exact_X)
    return _in_range(Problem(model, X, targets, kernel, weights, exact, classes, dict(options or {})))


def _parameters(model: Model, given: Mapping[str, Number | None], lam: Number | None) -> Exact:
    chosen = {name: value for name, value in given.items() if value is not None}
    if lam is not None:
        if "C" in chosen:
            raise InputError("give C or λ, not both: C = 1/(2λ)")
        chosen["C"] = 1 / (2 * parameter("lambda", lam))
    _refuse_others(model, chosen)
    values = {
        name: PARAMETERS[name].exact(chosen.get(name, PARAMETERS[name].default)) for name in model.parameters
    }
    return Exact(values.pop("C", Fraction(1)), values)


def _refuse_others(model: Model, given: Mapping[str, Number | None]) -> None:
    for name, value in given.items():
        if value is not None and name not in model.parameters:
            what, instead = "C or λ" if name == "C" else name, models_with(name)
            advice = f", or use {instead[0]}" if instead else ""
            raise InputError(f"{model.name} has no {what}; leave it out{advice}")


def _gram_rows(K: Any) -> int:
    """Without reading the values: the size is checked before they are copied."""
    return next(iter(K.shape), 0) if hasattr(K, "shape") else len(K) if isinstance(K, Sized) else 0


def _vector(name: str, values: Any, N: int) -> Array:
    if values is None:
        raise InputError(f"{name} is needed: one value for each row of X")
    try:
        shape = np.shape(values)
    except ValueError:
        raise InputError(f"{name} must hold one value for each row of X") from None
    if shape not in ((N,), (N, 1)):
        found = f"{shape[0]} values" if len(shape) == 1 else f"the shape {shape}"
        raise InputError(f"the lengths differ: X has {N} rows, but {name} has {found}")
    return as_array(name, values).reshape(N)


def _weights(sample_weight: Any, N: int) -> tuple[Array, Array | None]:
    if sample_weight is None:
        return frozen(np.ones(N)), None
    weights, exact = real_array("sample_weight", _vector("sample_weight", sample_weight, N))
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is negative")
    if not weights.any():
        raise InputError("every sample weight is zero")
    return weights, exact


def _in_range(problem: Problem) -> Problem:
    """Refuse costs and ends of β's box that overflow or underflow: their rounding must be relative."""
    weights = problem.weights[problem.weights > 0]
    least, most = problem.C * float(weights.min(initial=np.inf)), problem.C * float(weights.max(initial=0))
    if not (least > 1 / LARGEST**2 and most <= 1e305):
        raise LimitError("C times a sample weight is outside float64's range; rescale them")
    if problem.model.loss is not None and min(least, 1) * min(problem.loss.fall, problem.loss.rise) < 1e-306:
        raise LimitError(
            "C times a slope of the loss is below float64's range; choose less extreme parameters"
        )
    return problem
