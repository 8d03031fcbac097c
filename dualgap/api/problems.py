"""One function a model, to state a problem.

X is a matrix of rows (an array, a list, a data frame or a sparse matrix). Of two class labels, the one that
sorts last is +1. `kernel` is one of the kernels below (by default `Linear()`), its name, a Gram matrix or a
callable of two matrices. Give `C` (default 1) or `lam` = 1/(2C). Every number is kept exactly.
"""

from functools import cache
from inspect import Parameter, Signature
from typing import Any, Protocol

from dualgap.core.models import MODELS, PARAMETERS, Model
from dualgap.core.numbers import Number
from dualgap.core.problem import Problem, make_problem


def hard_svm(X: Any, y: Any, *, kernel: Any = None, sample_weight: Any = None) -> Problem:
    """The hard-margin SVM: min ½‖w‖² with every yₙfₙ ≥ 1. A weight matters only where it is 0."""
    return make_problem("hard-svm", X, y, kernel=kernel, sample_weight=sample_weight)


def one_class(
    X: Any,
    y: Any = None,
    C: Number | None = None,
    *,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
) -> Problem:
    """The SVM of all samples against the origin: min ½‖w‖² + C Σ max(0, 2 − wᵀzₙ). y is not used."""
    return make_problem("one-class", X, C=C, lam=lam, kernel=kernel, sample_weight=sample_weight)


def nu_svm(X: Any, y: Any, nu: Number = 0.5, *, kernel: Any = None, sample_weight: Any = None) -> Problem:
    """The ν-SVM: min ½‖w‖² − νNρ + Σ max(0, ρ − yₙfₙ) over w, b and the margin ρ."""
    return make_problem("nu-svm", X, y, nu=nu, kernel=kernel, sample_weight=sample_weight)


def nu_svr(
    X: Any,
    y: Any,
    C: Number | None = None,
    nu: Number = 0.5,
    *,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
) -> Problem:
    """ν-SVR: min ½‖w‖² + CνNε + C Σ max(0, abs(yₙ − fₙ) − ε) over w, b and ε ≥ 0."""
    return make_problem("nu-svr", X, y, C=C, nu=nu, lam=lam, kernel=kernel, sample_weight=sample_weight)


def nu_one_class(
    X: Any, y: Any = None, nu: Number = 0.5, *, kernel: Any = None, sample_weight: Any = None
) -> Problem:
    """The one-class ν-SVM: min ½‖w‖² − νNρ + Σ max(0, ρ − wᵀzₙ) over w and ρ = −b. y is not used."""
    return make_problem("nu-one-class", X, nu=nu, kernel=kernel, sample_weight=sample_weight)


class _Constructor(Protocol):
    def __call__(
        self,
        X: Any,
        y: Any,
        C: Number | None = None,
        *values: Number,
        lam: Number | None = None,
        kernel: Any = None,
        sample_weight: Any = None,
        **parameters: Number,
    ) -> Problem: ...


def __getattr__(name: str) -> _Constructor:
    """The function of any other convex model, such as `soft_svm`, made from its entry in the list."""
    model = MODELS.get(name.replace("_", "-"))
    if model is None or model.loss is None or name != model.module:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _constructor(model)


@cache
def _constructor(model: Model) -> _Constructor:
    assert model.loss is not None
    name, signature = model.module, _signature(model)

    def build(*args: Any, **keywords: Any) -> Problem:
        try:
            given = signature.bind(*args, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        return make_problem(model, **given)

    intercept = "a free b" if model.intercept is None else f"b = {model.intercept}"
    build.__name__ = build.__qualname__ = name
    build.__signature__ = signature  # type: ignore[attr-defined]
    build.__doc__ = (
        f"{model.summary[0].upper()}{model.summary[1:]}: min ½‖w‖² + C Σ ℓ(yₙ, fₙ), "
        f"with ℓ = {model.loss.formula} and {intercept}."
    )
    return build


def _signature(model: Model) -> Signature:
    """C defaults to None, so that `lam` can be given in its place."""
    defaults = {name: None if name == "C" else PARAMETERS[name].default for name in model.parameters}
    first = {"X": Parameter.empty, "y": Parameter.empty} | defaults
    return Signature(
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=value) for name, value in first.items()]
        + [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None)
            for name in ("lam", "kernel", "sample_weight")
        ],
        return_annotation=Problem,
    )
