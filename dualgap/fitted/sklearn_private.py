"""Every use of scikit-learn's private names. Where one has gone, the error says so.

A name may also stay and change its meaning, so callers compare what they read with the public predictions.
"""

from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import sklearn
import sklearn.utils
from scipy import sparse

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.fitted.libsvm_layout import LibsvmLayout


class SvmState(NamedTuple):
    """What an estimator of `sklearn.svm` hands to LIBSVM to predict with, in LIBSVM's signs."""

    dual_coef: Array
    intercept: Array
    gamma: float  # the number that "scale" or "auto" stood for


def svm_state(estimator: Any) -> SvmState:
    dual_coef, intercept, gamma = (
        _read(estimator, name) for name in ("_dual_coef_", "_intercept_", "_gamma")
    )
    return SvmState(dense(dual_coef), np.ravel(intercept), float(gamma))


def set_svm_state(estimator: Any, dual_coef: Matrix, intercept: Array, n_support: Array) -> None:
    for name, value in {"_dual_coef_": dual_coef, "_intercept_": intercept, "_n_support": n_support}.items():
        _read(estimator, name)  # under another name, the old value would go on predicting
        setattr(estimator, name, value)


def install_svm(
    model: Any,
    layout: LibsvmLayout,
    vectors: Matrix,
    shape_fit: tuple[int, ...],
    gamma: float,
    sigmoids: tuple[Array, Array],
    rows: Any,
) -> None:
    """Make a new estimator of `sklearn.svm` a fitted one. `rows` are those that a callable kernel needs."""
    coefficients, is_sparse = np.array(layout.coefficients, order="C"), sparse.issparse(vectors)
    if is_sparse:  # LIBSVM reads the stored entries as a full matrix, so zeros are stored too
        values, coefficients = coefficients.ravel(), type(vectors)(np.ones(coefficients.shape))
        coefficients.data = values
        vectors = vectors.sorted_indices()
        vectors.indices, vectors.indptr = sparse.safely_cast_index_arrays(vectors)
    flip, counts = -1 if len(layout.order) == 2 else 1, np.array(layout.counts, dtype=np.int32)
    vars(model).update(
        support_=layout.support.astype(np.int32),
        support_vectors_=vectors if is_sparse else np.array(vectors, order="C"),
        dual_coef_=coefficients if flip == 1 else -coefficients,
        intercept_=flip * layout.intercepts,
        shape_fit_=shape_fit,
        _dual_coef_=coefficients,
        _intercept_=layout.intercepts.copy(),
        _n_support=counts if layout.order else counts.repeat(2),
        _gamma=gamma,
        _probA=sigmoids[0].copy(),
        _probB=sigmoids[1].copy(),
        _sparse=is_sparse,
        _effective_probability=bool(len(sigmoids[0])),
    )
    if rows is not None:
        model._BaseLibSVM__Xfit = rows


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of an array, a sparse matrix, a list or a frame, in the same kind of container."""
    return _read(sklearn.utils, "_safe_indexing")(X, rows)


def arff_library() -> Any:
    """liac-arff, of which scikit-learn keeps a copy that is still maintained."""
    with suppress(ImportError):
        import_module("sklearn.externals._arff")
    return _read(import_module("sklearn.externals"), "_arff")


def _read(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        raise InputError(
            f"scikit-learn {sklearn.__version__} has no {name} where dualgap looks for it; upgrade dualgap, "
            "or if another version of scikit-learn fitted the model, use that one"
        )
    return getattr(owner, name)
