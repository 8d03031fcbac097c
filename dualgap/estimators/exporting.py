"""What every `to_sklearn` shares: the parameters and attributes to carry over, and a check of the result."""

import copy
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.metrics.pairwise import pairwise_kernels

from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel, is_built_in
from dualgap.core.numbers import Array, Matrix

_CARRIED = (
    "n_features_in_",
    "feature_names_in_",
    "classes_",
    "class_weight_",
    "n_iter_",
    "fit_status_",
    "offset_",
)
_SVM_KERNELS = {"linear": "linear", "polynomial": "poly", "gaussian": "rbf"}
_CLOSE = 1e-4  # against a margin of 1, or the score's own size


def twin_of(estimator: Any, kind: type) -> Any:
    """A `kind` of scikit-learn with the estimator's parameters, and the attributes that need no change."""
    names, own = kind().get_params(), estimator.get_params(deep=False)
    if is_built_in(kernel := own.get("kernel")):
        own |= _kernel_parameters(kernel, estimator.n_features_in_, is_svm="shrinking" in names)
    model = kind(**{name: value for name, value in own.items() if name in names})
    for name in _CARRIED:
        if hasattr(estimator, name):
            setattr(model, name, copy.copy(getattr(estimator, name)))
    return model


def _kernel_parameters(kernel: Kernel, n_features: int, *, is_svm: bool) -> dict[str, Any]:
    settings = kernel.for_features(n_features).to_dict()
    name = settings.pop("name")
    if is_svm and name not in _SVM_KERNELS:
        return {"kernel": partial(pairwise_kernels, metric=name, **settings)}
    return {"kernel": _SVM_KERNELS.get(name, name), **settings}


def check_same_scores(model: Any, rows: Matrix, expected: Array) -> None:
    """Refuse a model that scores these rows otherwise. `expected` has a column for each of its machines."""
    probe = copy.copy(model)
    vars(probe).pop("feature_names_in_", None)
    probe.decision_function_shape = "ovo"
    try:
        scores = getattr(probe, "decision_function", probe.predict)(rows)
    except (AttributeError, TypeError) as error:
        raise InputError(
            f"scikit-learn {sklearn.__version__} keeps its models in a way that dualgap does not know "
            f"({error}); upgrade dualgap"
        ) from error
    if not np.allclose(scores.reshape(expected.shape), expected, _CLOSE, _CLOSE):
        raise InputError(
            "scikit-learn would compute other scores from this optimum, since its sums lose too many "
            "digits on these rows; centre and scale the features, and fit again"
        )
