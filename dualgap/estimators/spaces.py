"""An estimator's kernel and training rows: how they become problems, and how new rows are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS, pairwise_kernels
from sklearn.utils import _safe_indexing, gen_batches

from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial
from dualgap.core.numbers import Array, Matrix, dense, parameter, real_array
from dualgap.core.problem import Problem, make_problem
from dualgap.estimators.parameters import check_choice

Function = Callable[[Any, Any], Any]
_INDEFINITE = ("sigmoid", "additive_chi2")


def svm_kernel(kernel: Any, X: Any, gamma: Any, degree: Any, coef0: Any) -> Kernel | Function | None:
    """The kernel of `sklearn.svm`'s parameters; None if it is precomputed."""
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ("scale", "auto"))
    if isinstance(degree, bool) or not isinstance(degree, Integral):
        raise InputError(f"degree must be a whole number, not {degree!r}")
    if callable(kernel):
        return kernel
    check_choice("kernel", kernel, ("linear", "poly", "rbf", "sigmoid", "precomputed"))
    if gamma == "scale" and kernel in ("poly", "rbf"):
        variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
        gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
    return pairwise_kernel(kernel, X, None if isinstance(gamma, str) else gamma, degree, coef0)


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
    gamma = float(parameter("gamma", 1 / X.shape[1] if gamma is None else gamma, sign="non-negative"))
    degree, coef0 = parameter("degree", degree, sign="non-negative"), parameter("coef0", coef0, sign="any")
    if kernel in ("linear", "precomputed"):
        return Linear() if kernel == "linear" else None
    is_power = kernel in ("poly", "polynomial")
    if (is_power or kernel == "rbf") and (gamma == 0 or (is_power and degree == 0)):
        return partial(_constant, float(coef0**degree) if is_power else 1.0)
    if kernel == "rbf":
        return Gaussian(gamma)
    if is_power and degree.denominator == 1:
        return Polynomial(int(degree), gamma, float(coef0))
    settings = {"gamma": gamma, "degree": float(degree), "coef0": float(coef0)}
    return partial(pairwise_kernels, metric=kernel, filter_params=True, **settings)


def _constant(value: float, A: Matrix, B: Matrix) -> Array:
    return np.full((A.shape[0], B.shape[0]), value)


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


@dataclass(frozen=True, eq=False)
class Space:
    """With one of dualgap's kernels, problems see features. With any other they see a Gram matrix."""

    kernel: Kernel | Function | None
    rows: Any = None  # the training rows, which a function needs to score new ones

    @property
    def has_features(self) -> bool:
        return isinstance(self.kernel, Linear | Polynomial | Gaussian)

    def view(self, X: Any) -> Matrix:
        """Rows as problems see them: their features, or their kernel values against the training rows."""
        if self.has_features:
            return sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, dtype=float)
        if self.kernel is None:
            return dense(X)
        K, shape = np.asarray(dense(self.kernel(X, self.rows))), (row_count(X), row_count(self.rows))
        if K.shape != shape:
            raise InputError(f"the kernel returned the shape {K.shape}, but these rows need {shape}")
        real_array("the kernel matrix", K, 1e305)
        return K

    def training_view(self, X: Any) -> tuple[Matrix, str | None]:
        """The view of the training rows, and what had to be done to it."""
        K = self.view(X)
        if self.has_features:
            return K, None
        if K.shape[0] != K.shape[1]:
            raise InputError(f"a precomputed kernel must be a square matrix, but its shape is {K.shape}")
        return _mended(K) if K.dtype == np.float32 else (K, None)

    def problem(self, model: str, view: Matrix, rows: Array, y: Array, **settings: Any) -> Problem:
        if len(rows) < view.shape[0]:
            view = view[rows] if self.has_features else view[np.ix_(rows, rows)]
        return make_problem(
            model, view, y, kernel=self.kernel if self.has_features else "precomputed", **settings
        )

    def diagonal(self, X: Any, given: Any) -> Array | None:
        """K(x, x) of new rows, where problems cannot compute it."""
        if isinstance(self.kernel, Polynomial) and self.kernel.coef0 < 0:
            raise InputError("with coef0 < 0 the kernel may be indefinite on new rows, so nothing is certain")
        if self.has_features:
            return None
        if self.kernel is not None:
            blocks = (_safe_indexing(X, block) for block in gen_batches(row_count(X), 64))
            return np.concatenate([np.diag(dense(self.kernel(block, block))) for block in blocks])
        if given is None or np.shape(given) != (row_count(X),):
            raise InputError("with a precomputed kernel, pass diagonal=: K(x, x) for each row of X")
        return real_array("diagonal", given, 1e305)[0]


def _mended(K: Array) -> tuple[Array, str | None]:
    """Rounding to float32 leaves a Gram matrix of low rank slightly indefinite. Nothing worse is mended."""
    wide, allowance = K.astype(float), 16 * 2.0**-24 * float(np.abs(K).sum(axis=1).max())
    if np.abs(wide - wide.T).max() > 16 * 2.0**-24 * np.abs(wide).max():
        return wide, None
    wide = wide / 2 + wide.T / 2
    if not 0 < (shift := -linalg.eigvalsh(wide, subset_by_index=[0, 0])[0]) <= allowance:
        return wide, None
    wide.flat[:: len(K) + 1] += 2 * shift
    return wide, (
        f"rounding to float32 made the kernel matrix indefinite, so {2 * shift:.2g} was added to its "
        "diagonal, and the certificate is for that matrix; compute it in float64"
    )
