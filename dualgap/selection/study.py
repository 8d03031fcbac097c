"""The data and the grid of one search, checked once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import Gaussian, Kernel, Polynomial, Precomputed
from dualgap.core.labels import classes_of
from dualgap.core.mercer import valid_kernel
from dualgap.core.models import Model, model_named
from dualgap.core.numbers import Array, Number, frozen, parameter
from dualgap.core.problem import Problem, feature_matrix, make_problem
from dualgap.io.data.limits import MAX_CLASSES
from dualgap.io.data.scaling import Scaler, can_shift, fit_scaler
from dualgap.io.data.training import pairs

MAX_CELLS = 10_000
DEFAULT_C = (0.01, 0.1, 1, 10, 100)
DEFAULT_GAMMA = tuple(Fraction(4) ** power for power in range(-2, 3))  # times 1/d


class Labels(NamedTuple):
    """Classes whose order a file's reader has settled, and each row's place among them."""

    classes: tuple[Any, ...]
    codes: Array


@dataclass(frozen=True, eq=False)
class Study:
    """`problem` holds the rows, their weights and the model. A classifier's y is set for each pair."""

    problem: Problem
    classes: tuple[Any, ...]
    codes: Array | None
    kernels: tuple[Kernel, ...]
    epsilons: tuple[Fraction, ...]
    costs: tuple[Fraction, ...]  # C, rising
    by_lambda: bool
    scale: bool
    tol: float

    @property
    def targets(self) -> Array:
        return self.problem.y if self.codes is None else self.codes

    def scaler(self, weights: Array) -> Scaler | None:
        X = self.problem.X
        return fit_scaler(X, weights, shift=can_shift(X)) if self.scale else None

    def problems(self, kernel: Kernel, scaler: Scaler | None) -> Iterator[Problem]:
        """The problem of each pair of classes. It keeps the other classes' rows, at the weight 0."""
        problem = replace(self.problem, kernel=kernel)
        if scaler is not None:
            X = feature_matrix(scaler.transform(problem.X))[0]
            problem = replace(
                problem, X=X, kernel=valid_kernel(kernel, X), exact=replace(problem.exact, X=None)
            )
        if self.codes is None:
            yield problem
            return
        for low, high in pairs(len(self.classes)):
            y = frozen(np.where(self.codes == high, 1.0, -1.0))
            classes = self.classes[low], self.classes[high]
            yield reweighted(replace(problem, y=y, classes=classes), np.isin(self.codes, (low, high)))

    def parameters(self, kernel: Kernel, epsilon: Fraction, C: Fraction) -> dict[str, Number]:
        """A cell's parameters, under the names that `select` takes."""
        own: dict[str, Number] = {"C": C, "lam": 1 / (2 * C)} if self.by_lambda else {"C": C}
        own = own if "C" in self.problem.model.parameters else {}
        own |= {name: getattr(kernel, name) for name in ("gamma", "degree", "coef0") if hasattr(kernel, name)}
        own |= {"epsilon": epsilon} if "epsilon" in self.problem.model.parameters else {}
        return {name: _plain(Fraction(value)) for name, value in own.items()}


def _plain(value: Fraction) -> Number:
    """The simplest type that holds the value exactly."""
    return int(value) if value.denominator == 1 else float(value) if float(value) == value else value


def reweighted(problem: Problem, counts: Array) -> Problem:
    """Each row taken `counts` times. At 0 it is left out of the fit, and still gets a score."""
    given = problem.exact.weights
    exact = problem.exact if given is None else replace(problem.exact, weights=given * counts.astype(int))
    return replace(problem, weights=frozen(problem.weights * counts), exact=exact)


def selectable(model: str | Model) -> Model:
    model = model if isinstance(model, Model) else model_named(model)
    if model.loss is None:
        raise InputError(f"select certifies every fit, and {model.name} has no dual; select for soft-svm")
    if model.task == "one-class":
        raise InputError("one-class has no labels to validate against, so select cannot choose for it")
    return model


def make_study(
    X: Any,
    y: Any,
    model: str | Model,
    kernel: Any,
    grid: dict[str, Any],
    sample_weight: Any,
    scale: bool,
    tol: float,
) -> Study:
    """`grid` has a value, a list or None for each of C, lam, gamma, degree, coef0 and epsilon."""
    model = selectable(model)
    axes = {name: _axis(name, given) for name, given in grid.items() if given is not None}
    first: dict[str, Any] = {name: axes[name][0] for name in ("C", "lam", "epsilon") if name in axes}
    make_problem(model, [[0.0], [0.0]], [-1, 1], **first)  # refuses a parameter that the model has not
    if (count := prod(map(len, axes.values()))) > MAX_CELLS:
        raise LimitError(f"the grid has {count:,} cells, past the limit of {MAX_CELLS:,}")
    classes, codes = y if isinstance(y, Labels) else ((), None)
    if codes is None and model.task == "classification" and np.ndim(y):
        classes, codes = classes_of(y)
        codes = codes.reshape(np.shape(y))
    targets = y if codes is None else codes
    problem = make_problem("ridge", X, targets, kernel=kernel, sample_weight=sample_weight)
    problem = replace(problem, model=model)
    if codes is not None:
        codes = codes.ravel()
        _check_classes(classes, codes, problem.weights)
    if scale and isinstance(problem.kernel, Precomputed):
        raise InputError(
            "a precomputed or callable kernel cannot be scaled inside each fold; leave scale out"
        )
    if not axes:
        axes = {"C": DEFAULT_C} if "C" in model.parameters else {}
        if isinstance(problem.kernel, Gaussian) and getattr(kernel, "gamma", None) is None:
            axes["gamma"] = tuple(factor / problem.n_features for factor in DEFAULT_GAMMA)
    costs = [1 / (2 * Fraction(lam)) for lam in axes["lam"]] if "lam" in axes else axes.get("C", (1,))
    epsilons = axes.get("epsilon", (0.1 if "epsilon" in model.parameters else 0,))
    kernels = tuple(_kernels(problem, axes, scale))
    exact_costs = tuple(sorted(Fraction(C) for C in costs))
    return Study(
        problem,
        classes,
        codes,
        kernels,
        tuple(Fraction(epsilon) for epsilon in epsilons),
        exact_costs,
        "lam" in axes,
        bool(scale),
        tol,
    )


def _axis(name: str, given: Any) -> tuple[Number, ...]:
    """The distinct values, rising."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    values = list(islice(given, MAX_CELLS + 1)) if is_list else [given]
    if not values:
        raise InputError(f"the list for {name} is empty; give at least one value")
    sign = {"epsilon": "non-negative", "coef0": "any"}.get(name, "positive")
    return tuple(map(_plain, sorted({parameter(name, value, sign=sign) for value in values})))


def _kernels(problem: Problem, axes: dict[str, tuple[Number, ...]], scale: bool) -> Iterator[Kernel]:
    kernel, names = problem.kernel, [name for name in ("gamma", "degree", "coef0") if name in axes]
    for name in names:
        if not hasattr(kernel, name):
            raise InputError(
                f"the {kernel.name} kernel has no {name}; leave it out, or choose another kernel"
            )
    if not isinstance(kernel, Polynomial | Gaussian):
        yield kernel
        return
    for values in product(*(axes[name] for name in names)):
        chosen = replace(kernel, **dict(zip(names, values, strict=True)))  # type: ignore[arg-type]
        yield chosen if scale else valid_kernel(chosen, problem.X)


def _check_classes(classes: tuple[Any, ...], codes: Array, weights: Array) -> None:
    advice = "for numbers to be predicted, choose the model svr or kernel-ridge"
    if len(classes) < 2:
        raise InputError(
            f"two classes are needed, but there is only one class: every label is {classes[0]!r}"
        )
    if len(classes) > MAX_CLASSES:
        raise LimitError(f"the limit is {MAX_CLASSES} classes, but the target has {len(classes):,}; {advice}")
    if len(classes) > 2 and any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise InputError(f"the target's {len(classes)} values do not look like classes; {advice}")
    for code in np.flatnonzero(np.bincount(codes, weights) == 0):
        raise InputError(
            f"every row of the class {classes[code]!r} has the weight 0; delete them, or weigh one"
        )
