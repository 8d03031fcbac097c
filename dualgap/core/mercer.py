"""Turns what a user gave as a kernel into one whose Gram matrix is positive semidefinite, or refuses it."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial, Precomputed, call_kernel
from dualgap.core.limits import MAX_GRAM_ROWS
from dualgap.core.numbers import Array, Matrix, dense, frozen, real_array, squared_norms

_NAMED = {
    "linear": Linear,
    "polynomial": Polynomial,
    "poly": Polynomial,
    "gaussian": Gaussian,
    "rbf": Gaussian,
}


def valid_kernel(kernel: Any, X: Matrix) -> Kernel:
    """`kernel` is a kernel, its name, a Gram matrix, a callable, or None for the linear kernel."""
    if kernel is None or isinstance(kernel, Linear):
        return Linear()
    if isinstance(kernel, str):
        if kernel.lower() not in _NAMED:
            raise InputError(f"unknown kernel {kernel!r}; choose linear, polynomial, gaussian or precomputed")
        kernel = _NAMED[kernel.lower()]
    if isinstance(kernel, type) and kernel in _NAMED.values():
        return valid_kernel(kernel(), X)
    if isinstance(kernel, Polynomial | Gaussian):
        if kernel.gamma is None:
            kernel = replace(kernel, gamma=Fraction(1, X.shape[1]))
        if isinstance(kernel, Polynomial):
            _check_polynomial(kernel, X)
        return kernel
    return _supplied(kernel, X)


def _check_polynomial(kernel: Polynomial, X: Matrix) -> None:
    with np.errstate(over="ignore"):
        base = abs(float(kernel.coef0)) + float(kernel.gamma or 1) * squared_norms(X).max()
        if not base**kernel.degree < 1e305:
            raise InputError(f"the {kernel} overflows on this data; scale it, or lower gamma or the degree")
    if kernel.coef0 < 0:
        _check_size(X.shape[0])
        check_semidefinite(kernel(X, X))


def _supplied(kernel: Any, X: Matrix) -> Precomputed:
    N = X.shape[0]
    _check_size(N)
    if isinstance(kernel, Precomputed):
        kernel = kernel.function or (kernel.matrix if kernel.exact is None else kernel.exact)
    function = kernel if callable(kernel) else None
    K, exact = (
        call_kernel(function, X, X) if function else real_array("the kernel matrix", dense(kernel), 1e305)
    )
    if K.shape != (N, N):
        raise InputError(f"the kernel matrix has the shape {K.shape}, but {N} rows need {(N, N)}")
    asymmetry = np.abs(K - K.T).max()
    if asymmetry > 1e-10 * np.abs(K).max():
        raise InputError(f"the kernel matrix is not symmetric: K and its transpose differ by {asymmetry:.3g}")
    if exact is not None:
        exact = frozen((exact + exact.T) / 2)
        K = frozen(exact.astype(float))
    elif asymmetry:
        K = frozen(K / 2 + K.T / 2)
    check_semidefinite(K)
    return Precomputed(K, function, exact)


def _check_size(N: int) -> None:
    if N > MAX_GRAM_ROWS:
        raise LimitError(
            f"this kernel must be checked for positive semidefiniteness, and {N:,} rows are past "
            f"the limit of {MAX_GRAM_ROWS:,} for that; use a linear, Gaussian or coef0 ≥ 0 polynomial kernel"
        )


def check_semidefinite(K: Array) -> None:
    """Refuse K if an eigenvalue is more negative than rounding its entries explains."""
    from scipy.linalg import LinAlgError, cholesky, eigvalsh

    allowance = max(len(K), 16) * 2.0**-52 * np.abs(K).sum(axis=1).max()
    shifted = K.copy()
    shifted.flat[:: len(K) + 1] += allowance
    try:
        cholesky(shifted.T, overwrite_a=True, check_finite=False)  # ten times as fast as the eigenvalue
    except LinAlgError:
        smallest = eigvalsh(K, subset_by_index=[0, 0])[0]
        if smallest < -allowance:
            raise InputError(
                f"the kernel is not positive semidefinite: its smallest eigenvalue is {smallest:.6g}, "
                "so the problem is not convex and no gap proves anything"
            ) from None
