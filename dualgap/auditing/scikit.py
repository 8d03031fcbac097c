"""The audit of a fitted scikit-learn estimator."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.api.finishing import tolerance
from dualgap.auditing.fit import Data, Fit
from dualgap.auditing.own import own_fit
from dualgap.auditing.result import Audit, audit_fit
from dualgap.auditing.scikit_linear import linear_fit, ridge_fit
from dualgap.auditing.scikit_svm import svm_fits
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, real_array
from dualgap.core.problem import feature_matrix
from dualgap.core.summary import listing

SVMS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
COVERED = (*SVMS, "LinearSVC", "LinearSVR", "LogisticRegression", "KernelRidge")


def audit(model: Any, X: Any, y: Any = None, sample_weight: Any = None, *, tol: float = 1e-9) -> Audit:
    """Prove how far a fitted model is from the optimum of the problem that it was fitted to, and say why.

    The model is an `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC`, `LinearSVR`, `KernelRidge` or
    binary L2 `LogisticRegression` of scikit-learn, or one of `dualgap.estimators`. It may stand at the
    end of a `Pipeline` or inside a search such as `GridSearchCV`. It is never changed.

    Args:
        model: The fitted model.
        X: The rows that were given to `fit`, in the same order.
        y: The targets that were given to `fit`.
        sample_weight: The weights that were given to `fit`.
        tol: How far above the optimum, relative to it, still counts as `optimal`.

    Returns:
        A `Report` whose `primal` is the model's own objective. It also has `suboptimality` (proved bounds
        on the relative excess), `changed_predictions`, `harmless`, `causes`, `parts` and `repaired`.

    Raises:
        InputError: If the model is not fitted or not covered, or shows that it was trained on other data
            or with other parameters.
    """
    tol = tolerance(tol)
    estimator, X, wrap = _unwrapped(model, X)
    kind = _kind(estimator)
    data = _data(estimator, kind, X, y, sample_weight)
    if _is_ours(estimator):
        fits = [own_fit(estimator, data, X, y)]
    elif kind in SVMS:
        fits = svm_fits(estimator, kind, data)
    else:
        fits = [(ridge_fit if kind == "KernelRidge" else linear_fit)(estimator, kind, data)]
    audits = [audit_fit(_rewrapped(fit, wrap), tol) for fit in fits]
    return max(audits, key=lambda found: found.suboptimality)


def _rewrapped(fit: Fit, wrap: Callable[[Any], Any]) -> Fit:
    return replace(fit, rebuild=lambda optima: wrap(fit.rebuild(optima)))


def _unwrapped(model: Any, X: Any) -> tuple[Any, Any, Callable[[Any], Any]]:
    """The last estimator, X as it sees it, and what puts another estimator in its place in a copy."""
    if isinstance(model, str | bytes) or hasattr(model, "__fspath__"):
        raise InputError(
            "audit takes a fitted estimator, not a file: for a LIBSVM or LIBLINEAR model file use "
            "`dualgap audit MODEL FILE -C …`. A pickle can run code, so load it yourself if you trust it"
        )
    if isinstance(model, FrozenEstimator):
        inner = model.estimator
    elif not isinstance(model, BaseEstimator):
        return model, X, lambda estimator: estimator
    elif isinstance(model, Pipeline):
        inner = model.steps[-1][1]
        if any(step not in (None, "passthrough") for _, step in model.steps[:-1]):
            _check_fitted(model)
            try:
                X = model[:-1].transform(X)
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise InputError(f"the pipeline cannot transform X: {error}") from error
    elif hasattr(model, "refit") and hasattr(model, "estimator"):
        _check_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise InputError("the search kept no model; fit it with refit=True")
        inner = model.best_estimator_
    else:
        return model, X, lambda estimator: estimator
    estimator, X, wrap = _unwrapped(inner, X)
    # Through its memo, deepcopy takes the replacement for a copy of `inner` that it has already made.
    return estimator, X, lambda other: copy.deepcopy(model, {id(inner): wrap(other)})


def _check_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit first") from None


def _is_ours(estimator: Any) -> bool:
    return any(ancestor.__module__.startswith("dualgap.estimators") for ancestor in type(estimator).__mro__)


def _kind(estimator: Any) -> str:
    """The name of the covered class that the estimator is."""
    names = [
        ancestor.__name__
        for ancestor in type(estimator).__mro__
        if ancestor.__module__.startswith(("sklearn", "dualgap.estimators"))
    ]
    if "LogisticRegressionCV" in names:
        raise InputError("LogisticRegressionCV is not covered; audit a LogisticRegression fitted at its C_")
    kind = next((name for name in names if name in COVERED), names[0] if _is_ours(estimator) else None)
    if kind is None:
        name = type(estimator).__name__
        if isinstance(estimator, type):
            raise InputError(f"audit takes a fitted estimator, and not the class {estimator.__name__}")
        has_none = type(estimator).__module__.startswith(
            ("sklearn.tree", "sklearn.ensemble", "sklearn.neighbors", "sklearn.neural_network")
        )
        why = (
            "has no convex problem behind it, so no gap can prove it optimal"
            if has_none
            else "is not covered"
        )
        inside = (
            ", such as each of its estimators_" if not has_none and hasattr(estimator, "estimators_") else ""
        )
        raise InputError(f"{name} {why}; audit takes a fitted {', '.join(COVERED)}{inside}")
    _check_fitted(estimator)
    return kind


def _data(estimator: Any, kind: str, X: Any, y: Any, sample_weight: Any) -> Data:
    if _is_ours(estimator) and not estimator._space.has_features and estimator.kernel != "precomputed":
        X = estimator._space.view(X)
    elif kind in SVMS and callable(estimator.kernel) and not _is_ours(estimator):
        X = estimator.kernel(X, X)  # its rows may be any objects
    else:
        _check_columns(estimator, X)
    X = feature_matrix(X)[0]
    N = X.shape[0]
    weights = np.ones(N) if sample_weight is None else real_array("sample_weight", sample_weight)[0]
    weights = _one_a_row("sample_weight", np.full(N, weights) if weights.ndim == 0 else weights, N)
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is negative, so the problem is not convex")
    if kind == "OneClassSVM":
        return Data(X, np.ones(N), weights)
    if y is None:
        raise InputError("y is needed: the targets that the model was fitted to")
    if not hasattr(estimator, "classes_"):
        targets = real_array("y", y)[0]
        several = kind == "KernelRidge" and targets.ndim == 2 and len(targets) == N
        return Data(X, targets if several else _one_a_row("y", targets, N), weights)
    classes = tuple(estimator.classes_.tolist())
    labels = _one_a_row("y", np.asarray(y), N).tolist()
    if set(labels) != set(classes):
        raise InputError(
            f"the model was not trained on these labels: its classes are {listing(classes, repr)}, and y has "
            f"{listing(list(dict.fromkeys(labels)), repr)}; give the y that it was fitted to"
        )
    places = {label: place for place, label in enumerate(classes)}
    return Data(X, np.array([places[label] for label in labels]), weights, classes)


def _check_columns(estimator: Any, X: Any) -> None:
    shape = getattr(X, "shape", None) or feature_matrix(X)[0].shape
    width = getattr(estimator, "n_features_in_", None)
    if len(shape) == 2 and width not in (None, shape[1]):
        raise InputError(
            f"the model was not trained on this data: it has {width:,} features, and X has {shape[1]:,}; "
            "give the X that it was fitted to"
        )
    if hasattr(X, "columns") and hasattr(estimator, "feature_names_in_"):
        try:
            validate_data(estimator, X, reset=False, skip_check_array=True)
        except ValueError as error:
            raise InputError(f"the model was not trained on these columns. {str(error).strip()}") from None


def _one_a_row(name: str, values: Array, N: int) -> Array:
    if values.shape not in ((N,), (N, 1)):
        raise InputError(f"the lengths differ: X has {N} rows, but {name} has the shape {values.shape}")
    return values.ravel()
