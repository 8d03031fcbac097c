"""scikit-learn's linear models and kernel ridge: the problems that they solve, and their repaired copies."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight

from dualgap.auditing.fit import (
    AuditedFit,
    KeptIfPicklable,
    MismatchError,
    Part,
    TrainingData,
    TrainingRun,
    other_data,
)
from dualgap.auditing.matching import with_kept_rows
from dualgap.auditing.multinomial import joint_part
from dualgap.auditing.parts import TrainingOptions, linear_parts, optimal_hyperplanes
from dualgap.core.arrays import feature_matrix
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import is_built_in
from dualgap.core.models import MODELS
from dualgap.core.numbers import Array, Matrix, dense, parameter
from dualgap.core.problem import make_problem
from dualgap.core.report import Report
from dualgap.fitted.multipliers import multipliers
from dualgap.fitted.reports import part_name
from dualgap.fitted.sklearn_kernels import Function, pairwise_kernel
from dualgap.io.peers import CRAMMER_SINGER, L1

RIDGES = ("Ridge", "RidgeCV")
_STRAY_INTERCEPT = "the model has an intercept, though fit_intercept is False; fit it again"
_RIDGE_METHODS = {"sag": "stochastic", "saga": "stochastic", "lsqr": "krylov", "sparse_cg": "krylov"}


def _setting(estimator: Any, name: str, default: Any) -> Any:
    """scikit-learn retires a parameter by making its default "deprecated", and later removes it."""
    value = getattr(estimator, name, default)
    return default if isinstance(value, str) and value == "deprecated" else value


def _cost(estimator: Any) -> Any:
    """From scikit-learn 1.10, LogisticRegression takes alpha = 1/C."""
    if hasattr(estimator, "C_"):  # chosen by validation, and perhaps repeated for each class
        return float(np.max(estimator.C_))
    if (C := _setting(estimator, "C", None)) is not None:
        return C
    alpha = estimator.alpha_ if hasattr(estimator, "alpha_") else estimator.alpha
    return 1 / parameter("alpha", alpha) if alpha else np.inf


def _solver_name(estimator: Any) -> str:
    return getattr(estimator, "solver_", getattr(estimator, "solver", "liblinear"))


def linear_fit(estimator: Any, kind: str, data: TrainingData) -> AuditedFit:
    _check_covered(estimator, kind, data)
    W = np.atleast_2d(dense(estimator.coef_)).astype(float)
    intercepts = np.broadcast_to(np.asarray(estimator.intercept_, dtype=float), len(W))
    if not estimator.fit_intercept and intercepts.any():
        raise InputError(_STRAY_INTERCEPT)
    is_penalised = estimator.fit_intercept and _solver_name(estimator) == "liblinear"
    options = TrainingOptions(
        getattr(estimator, "loss", "logistic"),
        _cost(estimator),
        getattr(estimator, "epsilon", None),
        free_b=estimator.fit_intercept and not is_penalised,
        bias=float(_setting(estimator, "intercept_scaling", 1)) if is_penalised else None,
        class_weights=_class_weights(estimator, data),
    )
    if options.kind == "logistic" and len(W) > 1:
        parts = [joint_part(data, W, np.array(intercepts), options.C, options.class_weights, options.free_b)]
    else:
        parts = linear_parts(data, W, intercepts, range(len(W)) if len(W) > 1 else [1], options)
    limit = estimator.max_iter if np.max(estimator.n_iter_) >= estimator.max_iter else None
    run = TrainingRun(_method(estimator, options.kind, data), estimator.tol, limit)
    rebuild = partial(_repaired_linear, estimator)
    return AuditedFit(type(estimator).__name__, data, parts, run, rebuild, rule="one-against-rest")


def _repaired_linear(estimator: Any, fit: AuditedFit, optima: Sequence[Report]) -> Any:
    model, (W, intercepts) = copy.deepcopy(estimator), optimal_hyperplanes(fit, optima)
    model.coef_ = W.reshape(estimator.coef_.shape)
    if estimator.fit_intercept:
        model.intercept_ = intercepts.reshape(np.shape(estimator.intercept_))[()]
    return model.sparsify() if sparse.issparse(estimator.coef_) else model


def _check_covered(estimator: Any, kind: str, data: TrainingData) -> None:
    l1_ratio = np.ravel(getattr(estimator, "l1_ratio_", getattr(estimator, "l1_ratio", 0)))[0]
    penalty = _setting(estimator, "penalty", "l1" if l1_ratio else "l2")
    if penalty == "elasticnet" and l1_ratio == 0:
        penalty = "l2"
    if getattr(estimator, "multi_class", None) == "crammer_singer":
        raise InputError(CRAMMER_SINGER)
    if penalty is None or np.inf == _cost(estimator):
        raise InputError("the model has no penalty, so it may have no optimum; the audit needs a finite C")
    if penalty != "l2":
        raise InputError(L1)
    if not getattr(estimator, "refit", True):
        raise InputError(
            "with refit=False the model is a mean over the folds, and solves no problem; use refit=True"
        )
    # Before scikit-learn 1.8, the classes could be joined in other ways.
    scheme = "ovr" if _solver_name(estimator) == "liblinear" else getattr(estimator, "multi_class", None)
    if kind.startswith("Logistic") and scheme == ("ovr" if len(data.classes) > 2 else "multinomial"):
        raise InputError(
            f"multi_class={scheme!r} is not covered here; leave it out, or use OneVsRestClassifier"
        )


def _class_weights(estimator: Any, data: TrainingData) -> Array | None:
    if getattr(estimator, "class_weight", None) is None:
        return None
    classes = estimator.classes_
    return compute_class_weight(
        estimator.class_weight, classes=classes, y=classes[data.y], sample_weight=data.weights
    )


def _method(estimator: Any, loss: str, data: TrainingData) -> str:
    if _solver_name(estimator) in ("sag", "saga"):
        return "stochastic"
    dual = _setting(estimator, "dual", False)
    if dual == "auto":
        dual = data.X.shape[0] < data.X.shape[1] or loss in ("hinge", "epsilon_insensitive")
    return "coordinate" if dual else "gradient"


def linear_ridge_fit(estimator: Any, data: TrainingData) -> AuditedFit:
    if getattr(estimator, "positive", False):
        raise InputError("the audit does not cover positive=True, which puts bounds on w")
    W, rows = np.atleast_2d(estimator.coef_).astype(float), np.arange(len(data.y))
    if len(W) != data.y[0].size:
        raise MismatchError(f"the model was fitted to {len(W)} targets, and y has {data.y[0].size}")
    intercepts = np.broadcast_to(estimator.intercept_, len(W)).tolist()
    if not estimator.fit_intercept and any(intercepts):
        raise InputError(_STRAY_INTERCEPT)
    model, parts = replace(MODELS["ridge"], intercept=None if estimator.fit_intercept else 0), []
    for n, (y, alpha) in enumerate(
        zip(data.y.reshape(len(rows), -1).T, _alphas(estimator, len(W)), strict=True)
    ):
        problem = make_problem(model, data.X, y, lam=alpha, sample_weight=data.weights)
        parts.append(Part(rows, problem, Candidate(w=W[n], b=intercepts[n]), part_name(problem, n)))
    run = TrainingRun("direct", float(np.finfo(estimator.coef_.dtype).eps))
    if method := _RIDGE_METHODS.get(_solver_name(estimator)):
        # sparse_cg does not count its steps, so any limit may have stopped it.
        steps = np.inf if estimator.n_iter_ is None else np.max(estimator.n_iter_)
        limit = estimator.max_iter or (1000 if method == "stochastic" else None)
        run = TrainingRun(method, estimator.tol, limit if limit and steps >= limit else None)
    return AuditedFit(type(estimator).__name__, data, parts, run, partial(_repaired_linear, estimator))


def _alphas(estimator: Any, targets: int) -> list[float]:
    given = estimator.alpha_ if hasattr(estimator, "alpha_") else estimator.alpha
    if not all(alphas := np.broadcast_to(given, targets).tolist()):
        raise InputError("with alpha = 0 the model has no penalty; the audit needs a positive alpha")
    return alphas


def ridge_columns(estimator: Any, data: TrainingData) -> Array:
    """Kernel ridge's β for each target."""
    data.check_row_count(len(estimator.dual_coef_))
    columns = np.reshape(estimator.dual_coef_, (len(data.y), -1)).T.astype(float)
    if columns.size != data.y.size:
        raise MismatchError(f"the model was fitted to {len(columns)} targets, and y has {data.y[0].size}")
    return columns


def ridge_fit(estimator: Any, data: TrainingData) -> AuditedFit:
    columns, rows = ridge_columns(estimator, data), np.arange(len(data.y))
    if (found := with_kept_rows(data, rows, feature_matrix(estimator.X_fit_)[0])) is None:
        advice = "give those rows, in that order and scaled as they were then"
        raise other_data(f"X differs from the {len(rows):,} rows that it keeps in X_fit_", advice)
    data, notes = found
    alphas = _alphas(estimator, len(columns))
    settings = {"kernel": _ridge_kernel(estimator, data.X), "sample_weight": data.weights}
    parts = []
    for n, (y, beta) in enumerate(zip(data.y.reshape(len(rows), -1).T, columns, strict=True)):
        problem = make_problem("kernel-ridge", data.X, y, lam=alphas[n], **settings)
        parts.append(Part(rows, problem, Candidate(beta, b=0.0), part_name(problem, n)))
    precision = np.finfo(np.float32 if estimator.X_fit_.dtype == np.float32 else float).eps
    run, rebuild = TrainingRun("direct", float(precision)), partial(_repaired_ridge, estimator)
    return AuditedFit(type(estimator).__name__, data, parts, run, rebuild, notes=tuple(notes))


def _repaired_ridge(estimator: Any, fit: AuditedFit, optima: Sequence[Report]) -> Any:
    model, columns = copy.deepcopy(estimator), [multipliers(optimum)[0] for optimum in optima]
    model.dual_coef_ = np.column_stack(columns).reshape(estimator.dual_coef_.shape)
    return model


def _ridge_kernel(estimator: Any, X: Matrix) -> Any:
    settings = estimator.gamma, estimator.degree, estimator.coef0, estimator.kernel_params
    if (kernel := pairwise_kernel(estimator.kernel, X, *settings)) is None:
        return "precomputed"
    return kernel if is_built_in(kernel) else KeptIfPicklable(partial(_on_copies, kernel))


def _on_copies(kernel: Function, A: Matrix, B: Matrix) -> Array:
    """A problem's rows are read-only, which scikit-learn's compiled chi2 kernel refuses."""
    return kernel(A.copy(), B.copy())
