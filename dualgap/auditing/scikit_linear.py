"""scikit-learn's linear models and kernel ridge: the problems that they solve, and their repaired copies."""

import copy
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight

from dualgap.auditing.fit import Data, Fit, Part, Solver
from dualgap.auditing.linear import Hyperplanes, linear_parts
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Linear, Polynomial
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import feature_matrix, make_problem
from dualgap.core.report import Report
from dualgap.fitted.multipliers import multipliers
from dualgap.io.peers.liblinear_file import CRAMMER_SINGER, L1
from dualgap.io.peers.libsvm_file import SIGMOID


def _setting(estimator: Any, name: str, default: Any) -> Any:
    """scikit-learn retires a parameter by making its default "deprecated", and later removes it."""
    value = getattr(estimator, name, default)
    return default if isinstance(value, str) and value == "deprecated" else value


def _cost(estimator: Any) -> Any:
    """From scikit-learn 1.10, LogisticRegression takes alpha = 1/C."""
    if (C := _setting(estimator, "C", None)) is not None:
        return C
    return 1 / estimator.alpha if estimator.alpha else np.inf


def _solver_name(estimator: Any) -> str:
    return getattr(estimator, "solver_", getattr(estimator, "solver", "liblinear"))


def linear_fit(estimator: Any, kind: str, data: Data) -> Fit:
    _check_covered(estimator, kind, data)
    liblinear, bias = _solver_name(estimator) == "liblinear", _setting(estimator, "intercept_scaling", 1)
    W = np.atleast_2d(dense(estimator.coef_)).astype(float)
    planes = Hyperplanes(
        getattr(estimator, "loss", "logistic"),
        W,
        np.broadcast_to(np.asarray(estimator.intercept_, dtype=float), len(W)),
        _cost(estimator),
        getattr(estimator, "epsilon", None),
        free_b=estimator.fit_intercept and not liblinear,
        bias=float(bias) if estimator.fit_intercept and liblinear else None,
        class_weights=_class_weights(estimator, data),
        positives=range(len(W)) if len(W) > 1 else [1],
    )
    if not estimator.fit_intercept and planes.intercepts.any():
        raise InputError("the model has an intercept, though fit_intercept is False; fit it again")
    parts = linear_parts(data, planes)

    def rebuild(optima: Sequence[Report]) -> Any:
        model = copy.deepcopy(estimator)
        W, intercepts = zip(*map(Part.hyperplane, parts, optima), strict=True)
        model.coef_ = np.reshape(np.array(W), estimator.coef_.shape)
        if estimator.fit_intercept:
            model.intercept_ = np.array(intercepts)
        return model.sparsify() if sparse.issparse(estimator.coef_) else model

    decide = (lambda scores: scores.argmax(axis=1)) if len(W) > 1 else None
    return Fit(type(estimator).__name__, data, parts, _solver(estimator, planes, data), rebuild, decide)


def _check_covered(estimator: Any, kind: str, data: Data) -> None:
    penalty = _setting(estimator, "penalty", "l1" if getattr(estimator, "l1_ratio", None) else "l2")
    if penalty == "elasticnet" and estimator.l1_ratio == 0:
        penalty = "l2"
    if getattr(estimator, "multi_class", None) == "crammer_singer":
        raise InputError(CRAMMER_SINGER)
    if penalty is None or np.inf == _cost(estimator):
        raise InputError("the model has no penalty, so it may have no optimum; the audit needs a finite C")
    if penalty != "l2":
        raise InputError(L1)
    several = len(data.classes) > 2 or getattr(estimator, "multi_class", None) == "multinomial"
    if kind == "LogisticRegression" and several:
        raise InputError(
            "multinomial logistic regression trains all classes as one problem, which the audit does not "
            "cover; binary LogisticRegression is covered"
        )


def _class_weights(estimator: Any, data: Data) -> Array | None:
    if getattr(estimator, "class_weight", None) is None:
        return None
    classes = estimator.classes_
    return compute_class_weight(
        estimator.class_weight, classes=classes, y=classes[data.y], sample_weight=data.weights
    )


def _solver(estimator: Any, planes: Hyperplanes, data: Data) -> Solver:
    limit = estimator.max_iter if np.max(estimator.n_iter_) >= estimator.max_iter else None
    if _solver_name(estimator) in ("sag", "saga"):
        return Solver("stochastic", estimator.tol, limit=limit)
    dual = _setting(estimator, "dual", False)
    if dual == "auto":
        dual = data.X.shape[0] < data.X.shape[1] or planes.loss in ("hinge", "epsilon_insensitive")
    return Solver("coordinate" if dual else "gradient", estimator.tol, limit=limit)


def ridge_fit(estimator: Any, kind: str, data: Data) -> Fit:
    trained = feature_matrix(estimator.X_fit_)[0]
    if trained.shape != data.X.shape or abs(trained - data.X).max() > 1e-6 * abs(trained).max():
        raise InputError(
            f"the model was not trained on this data: X differs from the {trained.shape[0]:,} rows that it "
            "keeps in X_fit_; give those rows, in that order and scaled as they were then"
        )
    targets, coefficients = (
        np.reshape(values, (len(values), -1)) for values in (data.y, estimator.dual_coef_)
    )
    if targets.shape != coefficients.shape:
        raise InputError(
            f"the model was fitted to {coefficients.shape[1]} targets, and y has {targets.shape[1]}"
        )
    alphas = np.broadcast_to(estimator.alpha, targets.shape[1]).tolist()
    if not all(alphas):
        raise InputError("with alpha = 0 the model has no penalty; the audit needs a positive alpha")
    kernel, rows, parts = _ridge_kernel(estimator, trained), np.arange(len(targets)), []
    for n, alpha in enumerate(alphas):
        options = {"lam": alpha, "kernel": kernel, "sample_weight": data.weights}
        problem = make_problem("kernel-ridge", trained, targets[:, n], **options)
        parts.append(Part(rows, problem, Candidate(coefficients[:, n].astype(float), b=0.0), f"target {n}"))

    def rebuild(optima: Sequence[Report]) -> Any:
        model = copy.deepcopy(estimator)
        columns = [multipliers(optimum)[0] for optimum in optima]
        model.dual_coef_ = np.column_stack(columns).reshape(estimator.dual_coef_.shape)
        return model

    precision = np.finfo(np.float32 if estimator.X_fit_.dtype == np.float32 else float).eps
    return Fit(type(estimator).__name__, data, parts, Solver("direct", float(precision)), rebuild)


def _ridge_kernel(estimator: Any, X: Any) -> Any:
    name = estimator.kernel
    if name == "sigmoid":
        raise InputError(SIGMOID)
    if name == "linear":
        return Linear()
    gamma = 1 / X.shape[1] if estimator.gamma is None else estimator.gamma
    if name == "rbf" and gamma:
        return Gaussian(gamma)
    if (
        name in ("poly", "polynomial")
        and gamma
        and isinstance(estimator.degree, Integral)
        and estimator.degree
    ):
        return Polynomial(int(estimator.degree), gamma, estimator.coef0)
    return "precomputed" if name == "precomputed" else lambda A, B: estimator._get_kernel(A, B)
