"""Every use of scikit-learn's private names. Where one has gone, the error says so.

A name may also stay and change its meaning, so callers compare what they read with the public predictions.
"""

from typing import Any, NamedTuple

import numpy as np
import sklearn
import sklearn.utils

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, dense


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


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of an array, a sparse matrix, a list or a frame, in the same kind of container."""
    return _read(sklearn.utils, "_safe_indexing")(X, rows)


def _read(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        raise InputError(
            f"scikit-learn {sklearn.__version__} has no {name} where dualgap looks for it; upgrade dualgap, "
            "or if another version of scikit-learn fitted the model, use that one"
        )
    return getattr(owner, name)
