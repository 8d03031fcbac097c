"""The audit of a fitted scikit-learn estimator."""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.utils.validation import validate_data

from dualgap.api.arguments import tolerance
from dualgap.auditing.ensembles import joined, with_repairs
from dualgap.auditing.fit import (
    AuditedFit,
    KeptIfPicklable,
    MismatchError,
    Part,
    TrainingData,
    kernel_size,
    other_data,
)
from dualgap.auditing.own import own_fit
from dualgap.auditing.replay import DIRECTLY
from dualgap.auditing.result import Audit, audit_fit
from dualgap.auditing.scikit_linear import RIDGES, linear_fit, linear_ridge_fit, ridge_fit
from dualgap.auditing.scikit_svm import KINDS, svm_fits
from dualgap.auditing.wrappers import Unwrapped, check_fitted, unwrap
from dualgap.core.arrays import feature_matrix, real_array
from dualgap.core.errors import InputError
from dualgap.core.limits import check_gram_rows
from dualgap.core.numbers import Array, Matrix, dense, squared_norms
from dualgap.core.report import Report
from dualgap.core.wording import listing

COVERED = (
    *KINDS,
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    *RIDGES,
    "KernelRidge",
)
NOT_CONVEX = ("sklearn.tree", "sklearn.ensemble", "sklearn.neighbors", "sklearn.neural_network")
COMPARED_ROWS = 64


def audit(model: Any, X: Any, y: Any = None, sample_weight: Any = None, *, tol: float = 1e-9) -> Audit:
    """Prove how far a fitted model is from the optimum of the problem that it was fitted to, and say why.

    The model is an `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC`, `LinearSVR`, `KernelRidge`,
    `Ridge`, `RidgeCV`, or L2 `LogisticRegression` or `LogisticRegressionCV` of scikit-learn, or one of
    `dualgap.estimators`. It may stand at the end of a `Pipeline`, inside a search such as `GridSearchCV`, or
    inside scikit-learn's wrappers for freezing, thresholds, calibration, one against the rest, several
    outputs and a transformed target. It is never changed.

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
        InputError: If the model is not fitted or not covered, if it shows that it was trained on other data
            or with other parameters, or if a step of its pipeline cannot repeat what it gave in training.
    """
    tol = tolerance(tol)
    if isinstance(model, str | bytes) or hasattr(model, "__fspath__"):
        raise InputError(
            "audit takes a fitted estimator, not a file: for a LIBSVM or LIBLINEAR model file use "
            "`dualgap audit MODEL FILE -C …`. A pickle can run code, so load it yourself if you trust it"
        )
    if isinstance(model, type):
        raise InputError(f"audit takes a fitted estimator, and not the class {model.__name__}")
    members = unwrap(Unwrapped(model, X, y, sample_weight))
    if not members:
        raise InputError(f"this {type(model).__name__} is constant, so it solved no problem to audit")
    if not members[0].within:
        return _worst_reading(model, members[0], tol)
    audits = [_worst_reading(each.estimator, replace(each, thresholder=None), tol) for each in members]
    return joined(model, X, y, members, audits)


def _worst_reading(model: Any, inner: Unwrapped, tol: float) -> Audit:
    try:
        audits = [_audit(model, inner, fit, tol) for fit in _fits(inner)]
    except MismatchError:
        if inner.rebuilt_by:
            raise _unconfirmed(inner) from None
        raise
    worst = max(audits, key=lambda found: found.suboptimality)
    if inner.rebuilt_by and any(cause.name in ("other-data", "other-c", "edited") for cause in worst.causes):
        raise _unconfirmed(inner)
    return worst


def _unconfirmed(inner: Unwrapped) -> InputError:
    return InputError(
        f"the model does not match the rows that were rebuilt through {listing(inner.rebuilt_by)}, which may "
        "not repeat what it gave in training, so nothing is shown against the model. Check that X, y, "
        f"sample_weight and the parameters are those of fit; or {DIRECTLY}"
    )


def _audit(model: Any, inner: Unwrapped, fit: AuditedFit, tol: float) -> Audit:
    notes = [f"the rows of training were rebuilt through {step}" for step in inner.rebuilt_by]
    if "CalibratedClassifierCV" in inner.within:
        notes.append("the calibration is not audited, and the repaired model keeps it")
    changed_by = None
    if inner.thresholder is not None:
        notes.append("predictions are counted at the model's own threshold, which the repaired model keeps")
        changed_by = partial(_changed_at_threshold, inner, fit)
    rebuild = KeptIfPicklable(partial(_rewrapped, model, inner.estimator, fit.rebuild))
    return audit_fit(replace(fit, rebuild=rebuild, notes=(*fit.notes, *notes)), tol, changed_by)


def _changed_at_threshold(inner: Unwrapped, fit: AuditedFit, optima: Sequence[Report]) -> Array:
    return inner.thresholded(inner.estimator) != inner.thresholded(fit.rebuild(fit, optima))


def _rewrapped(
    model: Any, estimator: Any, rebuild: Callable[..., Any], fit: AuditedFit, optima: Sequence[Report]
) -> Any:
    return with_repairs(model, [estimator], [rebuild(fit, optima)])


def _fits(inner: Unwrapped) -> list[AuditedFit]:
    estimator = inner.estimator
    kind, is_ours = _kind(estimator)
    is_callable = callable(getattr(estimator, "kernel", None)) and kind != "KernelRidge"
    if not is_callable:  # whose rows may be any objects
        _check_columns(estimator, inner.X)
    if is_ours:
        return [own_fit(estimator, _data(inner, kind, estimator._view(inner.X)), inner.X, inner.y)]
    if is_callable:
        check_gram_rows(inner.X.shape[0] if hasattr(inner.X, "shape") else len(inner.X))
    data = _data(inner, kind, estimator.kernel(inner.X, inner.X) if is_callable else inner.X)
    if kind in KINDS:
        fits = svm_fits(estimator, kind, data)
    elif kind in RIDGES:
        fits = [linear_ridge_fit(estimator, data)]
    else:
        fits = [ridge_fit(estimator, data) if kind == "KernelRidge" else linear_fit(estimator, kind, data)]
    _check_scores(estimator, fits[0], data.X[:: max(1, len(data.y) // COMPARED_ROWS)])
    return fits


def _kind(estimator: Any) -> tuple[str, bool]:
    """The name of the covered class that the estimator is, and whether that is one of ours."""
    name, ancestors = type(estimator).__name__, type(estimator).__mro__
    ours = [kind.__name__ for kind in ancestors if kind.__module__.startswith("dualgap.estimators")]
    theirs = [kind.__name__ for kind in ancestors if kind.__module__.startswith("sklearn")]
    if kinds := ours or [kind for kind in theirs if kind in COVERED]:
        check_fitted(estimator)
        return kinds[0], bool(ours) and not kinds[0].startswith("Linear")  # those keep all in `coef_`
    takes = f"audit takes a fitted {', '.join(COVERED)}"
    if type(estimator).__module__.startswith(NOT_CONVEX):
        raise InputError(f"{name} has no convex problem behind it, so no gap can prove it optimal; {takes}")
    inside = ", such as each of its estimators_" if hasattr(estimator, "estimators_") else ""
    raise InputError(f"{name} is not covered; {takes}{inside}")


def _check_columns(estimator: Any, X: Any) -> None:
    shape = getattr(X, "shape", None) or feature_matrix(X)[0].shape
    width = getattr(estimator, "n_features_in_", None)
    if len(shape) == 2 and width not in (None, shape[1]):
        raise other_data(f"it has {width:,} features, and X has {shape[1]:,}", "give the X of training")
    if hasattr(X, "columns") and hasattr(estimator, "feature_names_in_"):
        try:
            validate_data(estimator, X, reset=False, skip_check_array=True)
        except ValueError as error:
            raise MismatchError(f"the model was not trained on these columns. {str(error).strip()}") from None


def _data(inner: Unwrapped, kind: str, X: Any) -> TrainingData:
    """scikit-learn rounds X, the targets and the weights to float64, so the audit does too."""
    X, y = feature_matrix(X)[0], inner.y
    N = X.shape[0]
    weights = real_array("sample_weight", 1 if inner.sample_weight is None else inner.sample_weight)[0]
    weights = _one_a_row("sample_weight", np.full(N, weights) if weights.ndim == 0 else weights, N)
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is negative, so the problem is not convex")
    if kind == "OneClassSVM":
        return TrainingData(X, np.ones(N), weights)
    if y is None:
        raise InputError("y is needed: the targets that the model was fitted to")
    if not hasattr(inner.estimator, "classes_"):
        targets = real_array("y", y)[0]
        several = "Ridge" in kind and targets.ndim == 2 and len(targets) == N
        return TrainingData(X, targets if several else _one_a_row("y", targets, N), weights)
    classes = tuple(inner.estimator.classes_.tolist())
    labels = _one_a_row("y", np.asarray(y), N).tolist()
    places = {label: place for place, label in enumerate(classes)}
    codes = np.array([places.get(label, -1) for label in labels])
    # Our own estimators leave a class that has no weight out of `classes_`.
    by_class = inner.estimator.class_weight if isinstance(inner.estimator.class_weight, dict) else {}
    unknown = any(weights[n] and by_class.get(labels[n], 1) for n in np.flatnonzero(codes < 0))
    if unknown or not set(classes) <= set(labels):
        raise MismatchError(
            f"the model was not trained on these labels: its classes are {listing(classes, repr)}, and y has "
            f"{listing(list(dict.fromkeys(labels)), repr)}; give the y that it was fitted to"
        )
    return TrainingData(X, codes, weights, classes)


def _one_a_row(name: str, values: Array, N: int) -> Array:
    if values.shape not in ((N,), (N, 1)):
        raise InputError(f"the lengths differ: X has {N} rows, but {name} has the shape {values.shape}")
    return values.ravel()


def _check_scores(estimator: Any, fit: AuditedFit, rows: Matrix) -> None:
    """What is judged must be what predicts. A subclass, or another scikit-learn, may see it otherwise."""
    public = _public_scores(estimator, rows)
    for part, shown in zip(fit.parts, [public] if fit.parts[0].is_joint else public.T, strict=True):
        read = fit.scores(part, part.point, rows)
        shown = shown * (part.unit if part.threshold else 1)
        if np.abs(shown - read).max() > 1e-6 * np.abs(read).max() + 1e-12 * _score_size(part):
            raise InputError(
                f"this {fit.kind} does not score as its fitted attributes say, so they cannot be audited. "
                f"Either its class computes scores in its own way, or scikit-learn {sklearn.__version__} "
                "means something else by them than this dualgap knows"
            )


def _public_scores(estimator: Any, rows: Matrix) -> Array:
    """A column for each part, for rows in the form of `TrainingData.X`."""
    model, sign = copy.copy(estimator), 1
    if sparse.issparse(rows):
        rows = sparse.csr_matrix((rows.data, rows.indices, rows.indptr), rows.shape)  # narrows the indices
    if hasattr(model, "support_vectors_"):
        rows = rows if sparse.issparse(model.support_vectors_) else dense(rows)
        model.kernel = "precomputed" if callable(model.kernel) else model.kernel
        if len(getattr(model, "classes_", ())) > 2:
            model.decision_function_shape, sign = "ovo", -1
    with warnings.catch_warnings(action="ignore"):  # these rows have no column names
        scores = getattr(model, "decision_function", model.predict)(rows.copy())
    return sign * np.reshape(scores, (rows.shape[0], -1))


def _score_size(part: Part) -> float:
    """What the rounding of a score is proportional to, in either library."""
    problem, point = part.problem, part.point
    if point.w is not None:
        return float((abs(problem.X) @ np.abs(point.w.T) + np.abs(point.b)).max())
    assert point.beta is not None
    # scikit-learn takes a squared distance as ‖x‖² − 2xᵀx′ + ‖x′‖², which cancels.
    exponent = (
        problem.kernel.settings["gamma"] * squared_norms(problem.X).max() if problem.kernel.stationary else 0
    )
    return (1 + float(exponent)) * kernel_size(problem, point.beta) + abs(point.b)
