"""Turns what a user gave as a kernel into one whose Gram matrix is positive semidefinite, or refuses it."""

from typing import Any

import numpy as np

from dualgap.core.arrays import WHOLE, real_array
from dualgap.core.errors import InputError
from dualgap.core.kernels import KERNELS, Kernel, Linear, Precomputed, call_kernel, is_built_in, kernel_named
from dualgap.core.limits import check_gram_rows
from dualgap.core.numbers import Array, Matrix, frozen


class MercerError(InputError):
    """A matrix is not symmetric, or not positive semidefinite."""


def valid_kernel(kernel: Any, X: Matrix, exact_X: Array | None = None) -> Kernel:
    """`kernel` is a kernel, its name, a Gram matrix, a callable, or None for the linear kernel."""
    if kernel is None:
        return Linear()
    if isinstance(kernel, str):
        kernel = kernel_named(kernel)
    if isinstance(kernel, type) and kernel in KERNELS.values():
        kernel = kernel()
    if not is_built_in(kernel):
        if callable(kernel) and exact_X is not None:
            _check_rounded_rows(X, exact_X)
        return _supplied(kernel, X)
    kernel = kernel.for_features(X.shape[1])
    kernel.check_range(X)
    if not kernel.semidefinite:
        check_gram_rows(X.shape[0])
        check_semidefinite(kernel(X, X))
    return kernel


def _check_rounded_rows(X: Array, exact: Array) -> None:
    """A callable is given float64 rows. Refuse that where it changes an integer, or makes two rows one."""
    merges = len(np.unique(X, axis=0)) < len(set(map(tuple, exact)))
    if merges or ((exact != X) & (np.abs(X) >= WHOLE)).any():
        raise InputError(
            "a callable kernel is given float64 rows, which cannot hold these values of X; "
            "shift the values, use a built-in kernel, or pass the Gram matrix"
        )


def _supplied(kernel: Any, X: Matrix) -> Precomputed:
    N = X.shape[0]
    check_gram_rows(N)
    if isinstance(kernel, Precomputed):
        kernel = kernel.function or (kernel.matrix if kernel.exact is None else kernel.exact)
    function = kernel if callable(kernel) else None
    if function is None:
        _check_square(getattr(kernel, "shape", (N, N)), N)  # before it is copied or made dense
        K, exact = real_array("the kernel matrix", kernel, 1e305)
        _check_square(K.shape, N)
    else:
        K, exact = call_kernel(function, X, X)
    asymmetry = np.abs(K - K.T).max()
    if asymmetry > 1e-10 * np.abs(K).max():
        raise MercerError(
            f"the kernel matrix is not symmetric: K and its transpose differ by {asymmetry:.3g}"
        )
    if exact is not None:
        exact = frozen((exact + exact.T) / 2)
        K = frozen(exact.astype(float))
    elif asymmetry:
        K = frozen(K / 2 + K.T / 2)
    shift = check_semidefinite(K)
    return Precomputed(K, function, exact, None if shift is None else (shift, N), float(asymmetry))


def _check_square(shape: tuple[int, ...], N: int) -> None:
    if shape != (N, N):
        raise InputError(f"the kernel matrix has the shape {shape}, but {N} rows need {(N, N)}")


def check_semidefinite(K: Array) -> float | None:
    """Refuse K if an eigenvalue is more negative than rounding its entries explains.

    Returns a shift s at which K + s·I has a Cholesky factor, if one was found. The verifier turns that
    into a bound on the smallest eigenvalue; the negative shift is large enough to prove K definite.
    """
    from scipy.linalg import eigvalsh

    N = len(K)
    allowance = max(N, 16) * 2.0**-52 * float(np.abs(K).sum(axis=1).max())
    for shift in (-2 * (N + 4) * 2.0**-53 * abs(float(np.trace(K))), allowance):
        if has_factor(K, shift):  # ten times as fast as the eigenvalue
            return shift
    smallest = eigvalsh(K, subset_by_index=[0, 0])[0]
    if smallest < -allowance:
        raise MercerError(
            f"the kernel is not positive semidefinite: its smallest eigenvalue is {smallest:.6g}, "
            "so the problem is not convex and no gap proves anything"
        )
    return None


def has_factor(K: Array, shift: float) -> bool:
    from scipy.linalg.lapack import dpotrf

    shifted = K.copy()
    shifted.flat[:: len(K) + 1] += shift
    factor, failed_at = dpotrf(shifted.T, overwrite_a=True, clean=False)
    return failed_at == 0 and bool(np.isfinite(factor.diagonal()).all())
