"""The kernels, and the one table of them.

`kernel(A, B)` is the float64 matrix of K(a, b), for solvers and predictions. The verifier evaluates each
kernel again, with a radius, in that kernel's file of verifier/kernels/.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from dualgap.core.arrays import real_array
from dualgap.core.errors import InputError
from dualgap.core.limits import MAX_DEGREE
from dualgap.core.numbers import Array, Matrix, Number, dense, exact_number, squared_norms
from dualgap.core.parameters import Parameter, by_name

KERNEL_PARAMETERS = by_name(
    Parameter("gamma", "γ", "the kernel's scale; 1/d if it is left out", None, (0.5, 2)),
    Parameter("degree", "q", "the polynomial's degree", 3, (2, 3), limit=MAX_DEGREE, whole=True),
    Parameter("coef0", "ζ", "the polynomial's constant", 1, (1, 0), sign="any"),
)


class Kernel:
    """The base of the kernels. Each is a frozen dataclass whose fields are its `parameters`."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    parameters: ClassVar[tuple[str, ...]] = ()  # keys of KERNEL_PARAMETERS
    latex: ClassVar[str]  # K(xₙ, xₘ)
    rational: ClassVar[bool] = True  # rational rows give rational values
    stationary: ClassVar[bool] = False  # a function of x − x′ alone, with 0 < K ≤ 1 = K(x, x)
    strictly_definite: ClassVar[bool] = False  # distinct rows have linearly independent transforms

    def __post_init__(self) -> None:
        for name, value in self.settings.items():
            if value is not None or KERNEL_PARAMETERS[name].default is not None:
                KERNEL_PARAMETERS[name].exact(value)
                object.__setattr__(self, name, exact_number(value))

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        raise NotImplementedError

    def diagonal(self, X: Matrix) -> Array:
        """K(x, x) for each row."""
        raise NotImplementedError

    def less_constant(self, X: Matrix) -> Array:
        """K(X, X), less a constant where that keeps more digits. With Σβ = 0 a constant changes nothing."""
        return self(X, X)

    @property
    def stored(self) -> Array | None:
        """The Gram matrix of the training rows, if the kernel holds it."""
        return None

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters' values, exactly as they were given."""
        return {name: getattr(self, name) for name in self.parameters}

    @property
    def semidefinite(self) -> bool:
        """Whether a theorem makes every Gram matrix of this kernel positive semidefinite."""
        return True

    def for_features(self, d: int) -> Self:
        """This kernel, with γ = 1/d if it was left out."""
        is_open = self.settings.get("gamma", 1) is None
        return type(self)(**self.settings | {"gamma": Fraction(1, d)}) if is_open else self

    def check_range(self, X: Matrix) -> None:
        """Refuse rows on which the values overflow."""

    def to_dict(self) -> dict[str, Any]:
        """The name and the parameters, rounded for JSON."""
        return {"name": self.name} | {
            name: int(value) if KERNEL_PARAMETERS[name].whole else float(value)
            for name, value in self.settings.items()
            if value is not None
        }

    def __str__(self) -> str:
        settings = ", ".join(f"{key} = {value:g}" for key, value in self.to_dict().items() if key != "name")
        return f"{self.name} kernel" + (f" ({settings})" if settings else "")


@dataclass(frozen=True)
class Linear(Kernel):
    """K(x, x′) = xᵀx′."""

    name = "linear"
    latex = r"x_n^\top x_m"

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
    aliases = ("poly",)
    parameters = ("degree", "gamma", "coef0")
    latex = r"(\zeta + \gamma x_n^\top x_m)^{q}"

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        return (float(self.coef0) + _gamma(self, A) * dense(A @ B.T)) ** self.degree

    def diagonal(self, X: Matrix) -> Array:
        return (float(self.coef0) + _gamma(self, X) * squared_norms(X)) ** self.degree

    @property
    def semidefinite(self) -> bool:
        return self.coef0 >= 0

    def check_range(self, X: Matrix) -> None:
        with np.errstate(over="ignore"):
            base = abs(float(self.coef0)) + _gamma(self, X) * squared_norms(X).max()
            if not base**self.degree < 1e305:
                raise InputError(f"the {self} overflows on this data; scale it, or lower gamma or the degree")


@dataclass(frozen=True)
class Exponential(Kernel):
    """The kernels exp(−gamma·distance). Each gives its `exponent`."""

    gamma: Number | None = None
    parameters = ("gamma",)
    rational = False
    stationary = strictly_definite = True

    def exponent(self, A: Matrix, B: Matrix) -> Array:
        raise NotImplementedError

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        exponent = self.exponent(A, B)
        return np.exp(exponent, out=exponent)

    def diagonal(self, X: Matrix) -> Array:
        return np.ones(X.shape[0])

    def less_constant(self, X: Matrix) -> Array:
        exponent = self.exponent(X, X)  # for a small γ, all of K's digits are in K − 1
        return np.expm1(exponent) if exponent.min() > -1 else np.exp(exponent)


@dataclass(frozen=True)
class Gaussian(Exponential):
    """K(x, x′) = exp(−gamma·‖x − x′‖²). Without a gamma, a problem uses 1/d."""

    name = "gaussian"
    aliases = ("rbf",)
    latex = r"\exp ({-\gamma} \| x_n - x_m \|^2)"

    def exponent(self, A: Matrix, B: Matrix) -> Array:
        """−gamma·‖a − b‖², by a matrix product where that loses few digits, else from the differences."""
        gamma = _gamma(self, A)
        stored = sum(part.nnz if sparse.issparse(part) else part.size for part in (A, B))
        if (A.shape[0] + B.shape[0]) * A.shape[1] <= min(2**25, 2**16 + 50 * stored):
            A, B = dense(A), dense(B)
        both_dense = not (sparse.issparse(A) or sparse.issparse(B))
        centre = B.mean(axis=0) if both_dense and len(B) else None
        left, right = (A, B) if centre is None else (A - centre, B - centre)
        with np.errstate(over="ignore"):
            if not gamma * (squared_norms(left).max(initial=0) + squared_norms(right).max(initial=0)) < 1e3:
                return _by_differences(gamma, A, B) if both_dense else _by_columns(gamma, A, B)
        return _by_products(gamma, left, right)


@dataclass(frozen=True)
class Laplacian(Exponential):
    """K(x, x′) = exp(−gamma·‖x − x′‖₁). Without a gamma, a problem uses 1/d."""

    name = "laplacian"
    latex = r"\exp ({-\gamma} \| x_n - x_m \|_1)"

    def exponent(self, A: Matrix, B: Matrix) -> Array:
        with np.errstate(over="ignore"):
            return -_gamma(self, A) * manhattan_distances(A, B)


@dataclass(frozen=True, eq=False)
class Precomputed(Kernel):
    """The Gram matrix of the training rows. To predict, pass K(new rows, training rows) in place of X."""

    matrix: Array = field(repr=False)
    function: Callable[[Any, Any], Any] | None = None  # the callable kernel that the matrix came from
    exact: Array | None = field(default=None, repr=False)
    # (s, N) if Cholesky's method ran to completion on matrix + s·I, when the matrix had N rows.
    factored: tuple[float, int] | None = field(default=None, repr=False)
    asymmetry: float = field(default=0.0, repr=False)  # max |K − Kᵀ| as given; `matrix` is their mean
    name = "precomputed"
    latex = r"z_n^\top z_m \quad \text{as given}"

    @property
    def semidefinite(self) -> bool:
        return False

    @property
    def stored(self) -> Array:
        return self.matrix

    def less_constant(self, X: Matrix) -> Array:
        return np.array(self.matrix)

    def subset(self, rows: Array) -> Self:
        block = np.ix_(rows, rows)
        exact = None if self.exact is None else self.exact[block]
        return replace(self, matrix=self.matrix[block], exact=exact)

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        if self.function is None:
            raise InputError("a precomputed kernel cannot be evaluated on new rows")
        return call_kernel(self.function, A, B)[0]

    def diagonal(self, X: Matrix) -> Array:
        if self.function is None:
            raise InputError("a precomputed kernel cannot be evaluated on new rows")
        return np.array([self(X[n : n + 1], X[n : n + 1])[0, 0] for n in range(X.shape[0])])


_LIST = (
    Linear,
    Polynomial,
    Gaussian,
    Laplacian,
)
KERNELS: dict[str, type[Kernel]] = {kind.name: kind for kind in _LIST}


def kernel_named(name: str) -> type[Kernel]:
    """The kernel that has this name or alias."""
    for kind in KERNELS.values():
        if name.lower() in (kind.name, *kind.aliases):
            return kind
    raise InputError(f"unknown kernel {name!r}; choose {', '.join(KERNELS)} or precomputed")


def kernel_from_dict(content: Mapping[str, Any]) -> Kernel:
    """The kernel with this "name" and these parameters."""
    kind, settings = kernel_named(content["name"]), {key: content[key] for key in content if key != "name"}
    if unknown := [key for key in settings if key not in kind.parameters]:
        raise InputError(f"the {kind.name} kernel has no {unknown[0]}; leave it out")
    return kind(**settings)


def is_built_in(kernel: Any) -> bool:
    """By exact type: a subclass may compute anything, so it counts as a callable."""
    return type(kernel) in KERNELS.values()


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


def _by_products(gamma: float, A: Matrix, B: Matrix) -> Array:
    exponent = dense((2 * gamma * A) @ B.T)
    exponent -= gamma * squared_norms(A)[:, None]
    exponent -= gamma * squared_norms(B)
    return np.minimum(exponent, 0, out=exponent)


def _by_differences(gamma: float, A: Array, B: Array) -> Array:
    from scipy.spatial.distance import cdist

    return -gamma * cdist(A, B, "sqeuclidean")


def _by_columns(gamma: float, A: Matrix, B: Matrix) -> Array:
    """For sparse rows: differences on the largest columns, such as one of years, and products on the rest."""
    both, count = sparse.vstack([sparse.csr_array(A), sparse.csr_array(B)], "csr"), A.shape[0]
    sizes = gamma * dense(abs(both).max(axis=0)).ravel() ** 2
    far = np.flatnonzero(sizes * np.diff(both.indptr).max() > 500)
    far = far[np.argsort(-sizes[far])[: max(64, 2**24 // ((1 + count) * (1 + B.shape[0])))]]
    large = both[:, far].toarray()
    both.data[np.isin(both.indices, far)] = 0
    exponent = _by_products(gamma, both[:count], both[count:])
    return exponent + _by_differences(gamma, large[:count], large[count:])


def manhattan_distances(A: Matrix, B: Matrix) -> Array:
    """‖a − b‖₁, as a sum of the terms |aⱼ − bⱼ|, so that nothing cancels: the verifier relies on that.

    Wide sparse rows stay sparse.
    """
    from scipy.spatial.distance import cdist

    if not (sparse.issparse(A) or sparse.issparse(B)) or A.shape[1] <= 256:
        return cdist(dense(A), dense(B), "cityblock")
    if A.shape[0] > B.shape[0]:
        return np.ascontiguousarray(manhattan_distances(B, A).T)
    A, B = sparse.csr_array(A), sparse.csr_array(B)
    used = np.union1d(A.indices, B.indices)
    A, columns = A[:, used], B[:, used].tocsc()
    sizes, distances = abs(columns), np.empty((A.shape[0], B.shape[0]))
    for n, (start, stop) in enumerate(pairwise(A.indptr)):
        own, elsewhere = A.indices[start:stop], np.ones(len(used))
        elsewhere[own] = 0
        distances[n] = np.abs(columns[:, own].toarray() - A.data[start:stop]).sum(axis=1) + sizes @ elsewhere
    return distances


def _gamma(kernel: Polynomial | Exponential, X: Matrix) -> float:
    return 1 / X.shape[1] if kernel.gamma is None else float(kernel.gamma)
