"""An estimator's input: values that nothing has rounded, and its rows as problems see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils import check_array, gen_batches
from sklearn.utils.class_weight import compute_class_weight

from dualgap.core.arrays import WHOLE, as_array, check_finite, feature_matrix, real_array
from dualgap.core.errors import InputError
from dualgap.core.kernels import is_built_in
from dualgap.core.limits import check_gram_rows
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.fitted.predictor import rounded
from dualgap.fitted.sklearn_private import take_rows

LARGEST_KERNEL_VALUE = 1e305
KEPT_DIGITS = 1e-5  # of its largest entry: how far off each entry of a matrix may be, to be mended


def unrounded(name: str, given: Any, checked: Matrix) -> Matrix:
    """scikit-learn's `checked` copy of what was `given`, or the exact values where that copy changes any."""
    if sparse.issparse(given):
        if given.dtype.kind == "f" and given.dtype == checked.dtype and checked.has_canonical_format:
            return checked
        X, exact = feature_matrix(given)
        return type(checked)(X) if exact is None else exact
    if sparse.issparse(checked):  # a data frame whose columns are all sparse
        is_narrow = all(np.can_cast(dtype.subtype, np.float64) for dtype in given.dtypes)
        is_whole = is_narrow and np.abs(checked.data).max(initial=0) < WHOLE
        exact = None if is_whole else feature_matrix(given)[1]  # which makes it dense
        return checked if exact is None else exact
    if checked is given or checked.dtype == np.float32:
        return checked
    values = as_array(name, given)
    if values.dtype == np.float64 or values.dtype.kind in "US":  # scikit-learn reads numbers from text
        return checked
    exact = real_array(name, values, LARGEST_KERNEL_VALUE)[1]
    return checked if exact is None else exact.reshape(checked.shape)


def sample_weights(given: Any, N: int) -> Array:
    if given is None or isinstance(given, int | float | np.number):
        given = np.full(N, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (N,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {N} rows")
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is negative; a weight of 0 leaves a row out")
    if not weights.any():
        raise InputError("every sample weight is zero")
    return unrounded("sample_weight", given, weights)


def class_weights(given: Any, classes: Array, y: Array, sample_weight: Array | None = None) -> Array:
    """The factor on C of each class."""
    if given is None:
        return np.ones(len(classes))
    if not (isinstance(given, dict) or given == "balanced"):
        raise InputError(f"class_weight must be a dict, 'balanced' or None, not {given!r}")
    with np.errstate(divide="ignore"):
        factors = compute_class_weight(given, classes=classes, y=y, sample_weight=sample_weight)
    if sample_weight is not None and given == "balanced":  # a class without weight is left out
        present = np.isfinite(factors)
        factors = np.where(present, factors * len(factors) / present.sum(), 0)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError(f"each class weight must be finite and not negative, but they are {factors}")
    return factors


def present_classes(codes: Array, weights: Array) -> tuple[Array, Array]:
    """A mask of the classes that have any weight, and each row's place among those, or −1."""
    present = np.bincount(codes, weights.astype(float)) > 0
    if present.sum() < 2:
        raise InputError(
            f"two classes are needed, but there is only {present.sum()} class with a positive weight"
        )
    return present, np.where(present, np.cumsum(present) - 1, -1)[codes]


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


@dataclass(frozen=True, eq=False)
class KernelView:
    """With one of dualgap's kernels, problems see features. With any other they see a Gram matrix."""

    kernel: Any  # a kernel, a function of two matrices, or None for a precomputed one
    rows: Any = None  # the training rows, only for a function, which needs them to score new ones

    @classmethod
    def of(cls, kernel: Any, X: Any) -> "KernelView":
        return cls(kernel, None if kernel is None or is_built_in(kernel) else X)

    @property
    def has_features(self) -> bool:
        return self.kernel is not None and self.rows is None

    @property
    def problem_kernel(self) -> Any:
        return self.kernel if self.has_features else "precomputed"

    def __call__(self, X: Any) -> Matrix:
        """The rows' features, or their kernel values against the training rows."""
        if self.has_features:
            return sparse.csr_array(X) if sparse.issparse(X) else X
        if self.kernel is None:
            return dense(X)
        K, shape = np.asarray(dense(self.kernel(X, self.rows))), (row_count(X), row_count(self.rows))
        if K.shape != shape:
            raise InputError(f"the kernel returned the shape {K.shape}, but these rows need {shape}")
        values, exact = real_array("the kernel matrix", K, LARGEST_KERNEL_VALUE)
        return exact if exact is not None else K if K.dtype == np.float32 else values

    def training(self, X: Any, largest_problem: int) -> tuple[Matrix, str | None]:
        """The view of the training rows, and what had to be done to it."""
        if self.has_features:
            return self(X), None
        check_gram_rows(largest_problem)
        K = self(X)
        if K.shape[0] != K.shape[1]:
            raise InputError(f"a precomputed kernel must be a square matrix, but its shape is {K.shape}")
        return mended(K) if K.dtype == np.float32 else (K, None)

    def diagonal(self, X: Any, given: Any) -> Array | None:
        """K(x, x) of new rows, where problems cannot compute it."""
        if self.has_features:
            if not self.kernel.semidefinite:
                raise InputError(f"the {self.kernel} may be indefinite on new rows, so nothing is certain")
            return None
        if self.kernel is not None:
            blocks = (take_rows(X, block) for block in gen_batches(row_count(X), 64))
            given = np.concatenate([np.diag(dense(self.kernel(block, block))) for block in blocks])
        if given is None or np.shape(given) != (row_count(X),):
            raise InputError("with a precomputed kernel, pass diagonal=: K(x, x) for each row of X")
        return real_array("diagonal", given, LARGEST_KERNEL_VALUE)[0]


def checked_features(X: Matrix) -> Matrix:
    """X in float64. Past the limit on values a kernel overflows to a constant, so it holds for any kernel."""
    check_finite("X", X := rounded(X))
    return X


def mended(K: Array) -> tuple[Array, str | None]:
    """Rounding leaves a Gram matrix of low rank slightly indefinite. Nothing worse is mended."""
    wide, repairs = K.astype(float), []
    entry, asymmetry = KEPT_DIGITS * np.abs(wide).max(), np.abs(wide - wide.T).max()
    if asymmetry > entry:
        return wide, None
    wide = wide / 2 + wide.T / 2
    # Independent errors in the entries move an eigenvalue by about √N of them; those of float32 may add up.
    allowance = max(np.sqrt(len(K)) * entry, 16 * 2.0**-24 * np.abs(wide).sum(axis=1).max())
    if (shift := -linalg.eigvalsh(wide, subset_by_index=[0, 0])[0]) > allowance:
        return wide, None
    if asymmetry and (shift > 0 or K.dtype != np.float32):
        repairs.append(f"it differed from its transpose by {asymmetry:.2g}, so their mean was taken")
    if shift > 0:
        wide.flat[:: len(K) + 1] += 2 * shift
        repairs.append(f"it was indefinite, so {2 * shift:.2g} was added to its diagonal")
    cause = "rounding to float32" if K.dtype == np.float32 else "rounding"
    note = (
        f"the kernel matrix was off by as much as {cause} explains: {'; '.join(repairs)}. The certificate "
        "is for the repaired matrix; to avoid this, compute it in float64 and keep all digits"
    )
    return wide, note if repairs else None
