"""Kernels. `kernel(A, B)` is the float64 matrix of K(a, b); the verifier evaluates them again on its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import MAX_DEGREE
from dualgap.core.numbers import Array, Matrix, Number, dense, parameter, real_array, squared_norms


class Kernel:
    """The base of the kernels."""

    name: str

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        raise NotImplementedError

    def diagonal(self, X: Matrix) -> Array:
        """K(x, x) for each row."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name}

    def __str__(self) -> str:
        settings = ", ".join(f"{key} = {value:g}" for key, value in self.to_dict().items() if key != "name")
        return f"{self.name} kernel" + (f" ({settings})" if settings else "")


@dataclass(frozen=True)
class Linear(Kernel):
    """K(x, x′) = xᵀx′."""

    name = "linear"

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        return dense(A @ B.T)

    def diagonal(self, X: Matrix) -> Array:
        return squared_norms(X)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """K(x, x′) = (coef0 + gamma·xᵀx′)^degree. Without a gamma, a problem uses 1/d."""

    degree: int = 3
    gamma: Number | None = None
    coef0: Number = 1
    name = "polynomial"

    def __post_init__(self) -> None:
        if not isinstance(self.degree, Integral) or self.degree < 1:
            raise InputError(f"degree must be a whole number of at least 1, not {self.degree!r}")
        if self.degree > MAX_DEGREE:
            raise LimitError(f"degree {self.degree} is past the limit of {MAX_DEGREE}")
        if self.gamma is not None:
            parameter("gamma", self.gamma)
        parameter("coef0", self.coef0, sign="any")

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        return (float(self.coef0) + _gamma(self, A) * dense(A @ B.T)) ** self.degree

    def diagonal(self, X: Matrix) -> Array:
        return (float(self.coef0) + _gamma(self, X) * squared_norms(X)) ** self.degree

    def to_dict(self) -> dict[str, Any]:
        gamma = {} if self.gamma is None else {"gamma": float(self.gamma)}
        return {"name": self.name, "degree": int(self.degree), **gamma, "coef0": float(self.coef0)}


@dataclass(frozen=True)
class Gaussian(Kernel):
    """K(x, x′) = exp(−gamma·‖x − x′‖²). Without a gamma, a problem uses 1/d."""

    gamma: Number | None = None
    name = "gaussian"

    def __post_init__(self) -> None:
        if self.gamma is not None:
            parameter("gamma", self.gamma)

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        return np.exp(self.exponent(A, B))

    def exponent(self, A: Matrix, B: Matrix) -> Array:
        """−gamma·‖a − b‖², by a matrix product where that loses few digits, else from the differences."""
        gamma = _gamma(self, A)
        if (A.shape[0] + B.shape[0]) * A.shape[1] <= 2**25:
            A, B = dense(A), dense(B)
        both_dense = not (sparse.issparse(A) or sparse.issparse(B))
        centre = B.mean(axis=0) if both_dense and len(B) else None
        left, right = (A, B) if centre is None else (A - centre, B - centre)
        with np.errstate(over="ignore"):
            a, b = gamma * squared_norms(left), gamma * squared_norms(right)
            if both_dense and not a.max(initial=0) + b.max(initial=0) < 1e3:
                from scipy.spatial.distance import cdist

                return -gamma * cdist(A, B, "sqeuclidean")
        exponent = dense((2 * gamma * left) @ right.T)
        exponent -= a[:, None]
        exponent -= b
        return np.minimum(exponent, 0, out=exponent)

    def diagonal(self, X: Matrix) -> Array:
        return np.ones(X.shape[0])

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name} | ({} if self.gamma is None else {"gamma": float(self.gamma)})


@dataclass(frozen=True, eq=False)
class Precomputed(Kernel):
    """The Gram matrix of the training rows. To predict, pass K(new rows, training rows) in place of X."""

    matrix: Array = field(repr=False)
    function: Callable[[Any, Any], Any] | None = None  # the callable kernel that the matrix came from
    exact: Array | None = field(default=None, repr=False)
    name = "precomputed"

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        if self.function is None:
            raise InputError("a precomputed kernel cannot be evaluated on new rows")
        return call_kernel(self.function, A, B)[0]

    def diagonal(self, X: Matrix) -> Array:
        if self.function is None:
            raise InputError("a precomputed kernel cannot be evaluated on new rows")
        return np.array([self(X[n : n + 1], X[n : n + 1])[0, 0] for n in range(X.shape[0])])


def call_kernel(function: Callable[[Any, Any], Any], A: Matrix, B: Matrix) -> tuple[Array, Array | None]:
    """A user's kernel, which takes two matrices of rows as scikit-learn's do."""
    convention = "a callable kernel takes two matrices A and B and returns the len(A) × len(B) matrix"
    try:
        values = dense(function(A, B))
    except (TypeError, ValueError) as error:
        raise InputError(f"{convention}; this one raised: {error}") from error
    matrix, exact = real_array("the kernel matrix", values, largest=1e305)
    if matrix.shape != (A.shape[0], B.shape[0]):
        raise InputError(f"{convention}; this one returned the shape {matrix.shape}")
    return matrix, exact


def _gamma(kernel: Polynomial | Gaussian, X: Matrix) -> float:
    return 1 / X.shape[1] if kernel.gamma is None else float(kernel.gamma)
