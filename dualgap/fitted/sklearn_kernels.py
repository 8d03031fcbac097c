"""The kernels that scikit-learn's parameters stand for. None is a precomputed one."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS, pairwise_kernels

from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial
from dualgap.core.numbers import Array, Matrix, parameter

Function = Callable[[Any, Any], Any]
_INDEFINITE = ("sigmoid", "additive_chi2")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def svm_kernel(kernel: Any, X: Any, gamma: Any, degree: Any, coef0: Any) -> Kernel | Function | None:
    """The kernel of `sklearn.svm`, whose callables take two matrices."""
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ("scale", "auto"))
    if isinstance(degree, bool) or not isinstance(degree, Integral):
        raise InputError(f"degree must be a whole number, not {degree!r}")
    if callable(kernel):
        return kernel
    check_choice("kernel", kernel, ("linear", "poly", "rbf", "sigmoid", "precomputed"))
    if gamma == "scale" and kernel in ("poly", "rbf"):
        gamma = _scaled_gamma(X)
    return pairwise_kernel(kernel, X, None if isinstance(gamma, str) else gamma, degree, coef0)


def _scaled_gamma(X: Matrix) -> float:
    """1/(d·X.var()), or 1 where all of X is one value."""
    if X.min() == X.max():
        return 1.0
    if X.dtype == object:  # exact values, whose differences float64 may hold better than themselves
        X = X - X.flat[0]
    with np.errstate(all="ignore"):
        gamma = 1 / (X.shape[1] * _variance(X))
    if not 1e-305 <= gamma <= 1e305:
        raise LimitError(
            "gamma='scale' is 1/(d·X.var()), which for this X is outside the limit of 1e-305 to 1e305; "
            "centre and rescale X"
        )
    return float(gamma)


def _variance(X: Matrix) -> np.float64:
    if not sparse.issparse(X):
        return np.asarray(X, dtype=float).var()
    # About the mean, since E[x²] − E[x]² cancels to nothing where the values share a large offset.
    values, size = X.data.astype(float), X.shape[0] * X.shape[1]
    mean = values.sum() / size
    return (np.sum((values - mean) ** 2) + (size - len(values)) * mean**2) / size


def pairwise_kernel(
    kernel: Any, X: Any, gamma: Any, degree: Any, coef0: Any, settings: Any = None
) -> Kernel | Function | None:
    """The kernel of `sklearn.metrics.pairwise_kernels`, whose callables take two rows."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return partial(pairwise_kernels, metric=kernel, **(settings or {}))
    check_choice("kernel", kernel, (*PAIRWISE_KERNEL_FUNCTIONS, "precomputed"))
    if kernel in _INDEFINITE:
        raise InputError(
            f"the {kernel} kernel is not positive semidefinite, so the problem is not convex and no gap "
            "proves anything; use rbf, poly or linear"
        )
    gamma = 1 / X.shape[1] if gamma is None else gamma
    exact_gamma = parameter("gamma", gamma, sign="non-negative")
    exact_coef0 = parameter("coef0", coef0, sign="any")
    degree = parameter("degree", degree, sign="non-negative")
    if kernel in ("linear", "precomputed"):
        return Linear() if kernel == "linear" else None
    is_power = kernel in ("poly", "polynomial")
    if (is_power or kernel == "rbf") and (exact_gamma == 0 or (is_power and degree == 0)):
        return partial(constant_kernel, float(exact_coef0**degree) if is_power else 1.0)
    if kernel == "rbf":
        return Gaussian(gamma)
    if is_power and degree.denominator == 1:
        return Polynomial(int(degree), gamma, coef0)
    settings = {"gamma": float(gamma), "degree": float(degree), "coef0": float(coef0)}
    return partial(pairwise_kernels, metric=kernel, filter_params=True, **settings)


def constant_kernel(value: float, A: Matrix, B: Matrix) -> Array:
    return np.full((A.shape[0], B.shape[0]), value)
