"""Turns what a user gave as a kernel into one whose Gram matrix is positive semidefinite, or refuses it."""

from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.kernels import KERNELS, Kernel, Linear, Precomputed, call_kernel, is_built_in, kernel_named
from dualgap.core.limits import check_gram_rows
from dualgap.core.numbers import Array, Matrix, dense, frozen, real_array


def valid_kernel(kernel: Any, X: Matrix) -> Kernel:
    """`kernel` is a kernel, its name, a Gram matrix, a callable, or None for the linear kernel."""
    if kernel is None:
        return Linear()
    if isinstance(kernel, str):
        kernel = kernel_named(kernel)
    if isinstance(kernel, type) and kernel in KERNELS.values():
        kernel = kernel()
    if not is_built_in(kernel):
        return _supplied(kernel, X)
    kernel = kernel.for_features(X.shape[1])
    kernel.check_range(X)
    if not kernel.semidefinite:
        check_gram_rows(X.shape[0])
        check_semidefinite(kernel(X, X))
    return kernel


def _supplied(kernel: Any, X: Matrix) -> Precomputed:
    N = X.shape[0]
    check_gram_rows(N)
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
