"""The data and the grid of one search, checked once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dualgap.api.paths.tracing import check_path, has_path, range_of_C
from dualgap.core.arrays import feature_matrix, real_array
from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import KERNEL_PARAMETERS, Kernel, is_built_in
from dualgap.core.labels import classes_of
from dualgap.core.mercer import valid_kernel
from dualgap.core.models import MODELS, PARAMETERS, Model, model_named
from dualgap.core.numbers import Array, Number, fraction, parameter
from dualgap.core.problem import Problem, make_problem
from dualgap.core.wording import listing
from dualgap.fitted.pairs import Labels, check_classes, pair_among_all, pairs
from dualgap.io.data.scaling import Scaler, can_shift, fit_scaler

AXES = PARAMETERS | KERNEL_PARAMETERS  # what a grid can vary, beside λ
MAX_CELLS = 10_000
DEFAULT_C = (0.01, 0.1, 1, 10, 100)
DEFAULT_NU = (0.1, 0.3, 0.5, 0.7, 0.9)
DEFAULT_GAMMA = tuple(Fraction(4) ** power for power in range(-2, 3))  # times 1/d


class Range(NamedTuple):
    """Every value from `low` to `high`, for `select`'s `C` or `lam`."""

    low: Number
    high: Number


@dataclass(frozen=True, eq=False)
class Study:
    """`problem` holds the rows, their weights and the model. A classifier's y is set for each pair."""

    problem: Problem
    classes: tuple[Any, ...]
    codes: Array | None
    kernels: tuple[Kernel, ...]
    settings: tuple[Mapping[str, Fraction], ...]  # the values of the model's parameters besides C
    costs: tuple[Fraction, ...]  # C, rising
    by_lambda: bool
    scale: bool
    tol: float
    class_weight: str | Mapping[Any, float] | None = None
    scoring: str | None = None
    needs_scores: bool = False  # whether `scoring` reads wᵀz + b, and not only the predictions
    span: tuple[float, float] | None = None  # the range of C, if there is one; `costs` is then its low end

    def cell(self, kernel: int, setting: int, C: Fraction | None) -> "Study":
        """One kernel and setting: at one C, or over the range."""
        alone = replace(self, kernels=(self.kernels[kernel],), settings=(self.settings[setting],))
        return alone if C is None else replace(alone, costs=(C,), span=None)

    @property
    def refits_differ(self) -> bool:
        """Whether the rows that are left out change the problem for the others."""
        return self.scale or self.class_weight == "balanced"

    @property
    def targets(self) -> Array:
        return self.problem.y if self.codes is None else self.codes

    def scaler(self, weights: Array) -> Scaler | None:
        X = self.problem.X
        return fit_scaler(X, weights, shift=can_shift(X)) if self.scale else None

    def problems(
        self, kernel: Kernel, scaler: Scaler | None, counts: Array | None = None
    ) -> Iterator[Problem]:
        """The problem of each pair of classes. It keeps the other classes' rows, at the weight 0.

        `counts` says how often each row is trained on, for balancing the classes.
        """
        problem = replace(self.problem, kernel=kernel)
        if scaler is not None:
            X = feature_matrix(scaler.transform(problem.X))[0]
            problem = replace(
                problem, X=X, kernel=valid_kernel(kernel, X), exact=replace(problem.exact, X=None)
            )
        if self.codes is None:
            yield problem
            return
        labels = Labels(self.classes, self.codes)
        if self.class_weight is not None:
            factors = labels.factors(self.class_weight, counts)
            weighted = real_array("sample_weight", problem.weights * factors[self.codes])[0]
            problem = replace(problem, weights=weighted, exact=replace(problem.exact, weights=None))
        for pair in pairs(len(self.classes)):
            yield pair_among_all(problem, labels, pair)

    def parameters(self, kernel: Kernel, setting: Mapping[str, Fraction], C: Fraction) -> dict[str, Number]:
        """A cell's parameters, under the names that `select` takes."""
        own: dict[str, Number] = {"C": C, "lam": 1 / (2 * C)} if self.by_lambda else {"C": C}
        own = own if "C" in self.problem.model.parameters else {}
        own |= {name: kernel.settings[name] for name in KERNEL_PARAMETERS if name in kernel.parameters}
        own |= setting
        return {name: _plain(Fraction(value)) for name, value in own.items()}


def _plain(value: Fraction) -> Number:
    """The simplest type that holds the value exactly."""
    return int(value) if value.denominator == 1 else float(value) if float(value) == value else value


def selectable(model: str | Model) -> Model:
    model = model if isinstance(model, Model) else model_named(model)
    if not model.has_dual:
        raise InputError(f"select certifies every fit, and {model.name} has no dual; select for soft-svm")
    if model.task == "one-class":
        raise InputError(f"{model.name} has no labels to validate against, so select cannot choose for it")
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
    """`grid` has a value, a list or None for "lam" and any of `AXES`. C or λ may have a `Range`."""
    model = selectable(model)
    span = _span(model, grid)
    axes = {name: _axis(name, given) for name, given in grid.items() if given is not None}
    first: dict[str, Any] = {name: axes[name][0] for name in axes if name not in KERNEL_PARAMETERS}
    # This refuses a parameter that the model has not, and gives the others their defaults.
    defaults = make_problem(model, [[0.0], [0.0]], [-1, 1], **first).exact
    if (count := prod(map(len, axes.values()))) > MAX_CELLS:
        raise LimitError(f"the grid has {count:,} cells, past the limit of {MAX_CELLS:,}")
    classes, codes = y if isinstance(y, Labels) else ((), None)
    if codes is None and model.task == "classification" and np.ndim(y):
        classes, codes = classes_of(y)
        codes = codes.reshape(np.shape(y))
    targets = y if codes is None else codes
    problem = make_problem("ridge", X, targets, kernel=kernel, sample_weight=sample_weight)
    problem = replace(problem, model=model, exact=replace(problem.exact, settings=defaults.settings))
    if codes is not None:
        codes = codes.ravel()
        target = f"the target has {len(classes):,} ({listing(classes, repr, most=5)})"
        advice = "for numbers to be predicted, choose the model svr or kernel-ridge"
        check_classes(Labels(classes, codes), problem.weights, target, advice)
    if span:
        check_path(problem, *span)
    if scale and not is_built_in(problem.kernel):
        raise InputError(
            "a precomputed or callable kernel cannot be scaled inside each fold; leave scale out"
        )
    if not axes:
        axes = {"C": DEFAULT_C} if "C" in model.parameters else {}
        if model.c_form is not None and not axes:
            axes = {"nu": DEFAULT_NU}
        if problem.kernel.stationary and getattr(kernel, "gamma", None) is None:
            axes["gamma"] = tuple(factor / problem.n_features for factor in DEFAULT_GAMMA)
    costs = [1 / (2 * Fraction(lam)) for lam in axes["lam"]] if "lam" in axes else axes.get("C", (1,))
    others = {name: map(fraction, axes.get(name, [value])) for name, value in defaults.settings.items()}
    return Study(
        problem,
        classes,
        codes,
        kernels=tuple(_kernels(problem, axes, scale)),
        settings=tuple(_combinations(others)),
        costs=tuple(sorted(map(fraction, span[:1] if span else costs))),
        by_lambda="lam" in axes,
        scale=bool(scale),
        tol=tol,
        span=span,
    )


def _span(model: Model, grid: dict[str, Any]) -> tuple[float, float] | None:
    ranges = {name: given for name, given in grid.items() if isinstance(given, Range)}
    for name in ranges.keys() - {"C", "lam"}:
        raise InputError(f"the optimum is not piecewise linear in {name}, so it takes no Range; give a list")
    if ranges and not has_path(model):
        names = [name for name, other in MODELS.items() if has_path(other) and other.task != "one-class"]
        raise InputError(
            f"the optimum of {model.name} is not piecewise linear in C, so no range can be followed; "
            f"give a list of values, or choose one of the models {listing(names)}"
        )
    return range_of_C(ranges.get("C"), ranges.get("lam")) if ranges else None


def with_criteria(study: Study, class_weight: Any, scoring: Any) -> Study:
    if class_weight is not None:
        if study.codes is None:
            raise InputError("class_weight is for classifiers; leave it out, or give sample_weight")
        factors = Labels(study.classes, study.codes).factors(class_weight)
        by_label = dict(zip(study.classes, factors.tolist(), strict=True))
        study = replace(study, class_weight=class_weight if isinstance(class_weight, str) else by_label)
    if scoring is not None:
        from dualgap.selection.scoring import check_scoring  # loads scikit-learn

        study = replace(
            study, scoring=scoring, needs_scores=check_scoring(scoring, study.classes, study.targets)
        )
    return study


def _axis(name: str, given: Any) -> tuple[Number, ...]:
    """The distinct values, rising. A range counts as one."""
    given = given.low if isinstance(given, Range) else given
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    values = list(islice(given, MAX_CELLS + 1)) if is_list else [given]
    if not values:
        raise InputError(f"the list for {name} is empty; give at least one value")
    if name == "lam":
        return tuple(map(_plain, sorted({parameter(name, value) for value in values})))
    exact = {_plain(parameter(name, value, sign=AXES[name].sign)) for value in values}
    for value in exact:
        AXES[name].exact(value)
    return tuple(sorted(exact))


def _combinations(axes: Mapping[str, Iterable[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _kernels(problem: Problem, axes: dict[str, tuple[Number, ...]], scale: bool) -> Iterator[Kernel]:
    kernel, own = problem.kernel, {name: axes[name] for name in KERNEL_PARAMETERS if name in axes}
    for name in own:
        if name not in kernel.parameters:
            raise InputError(
                f"the {kernel.name} kernel has no {name}; leave it out, or choose another kernel"
            )
    if not own:
        yield kernel
        return
    for values in _combinations(own):
        chosen = type(kernel)(**kernel.settings | values)
        yield chosen if scale else valid_kernel(chosen, problem.X)
