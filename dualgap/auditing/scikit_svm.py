"""scikit-learn's wrappers of LIBSVM: what their attributes mean, and how to write an optimum into them."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import Cause, Data, Fit, Solver
from dualgap.auditing.matching import find_rows
from dualgap.auditing.vectors import Settings, repacked, vector_parts, vote
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Linear, Polynomial
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.report import Report
from dualgap.fitted.libsvm_layout import LibsvmLayout
from dualgap.io.peers.libsvm_file import SIGMOID

KINDS = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
    "OneClassSVM": "one_class",
}
SHIFTED = Cause(
    "shifted-support",
    "with rows of weight 0, scikit-learn numbers `support_` without them, and then predicts from the wrong "
    "columns of a precomputed or callable kernel",
    "drop those rows before fitting",
)


def svm_fits(estimator: Any, kind: str, data: Data) -> list[Fit]:
    """The model that predicts; and the one that the public attributes show, if somebody made them differ."""
    kernel, classes = _kernel(estimator), tuple(range(len(data.classes)))
    if (trained := estimator.shape_fit_[0]) != len(data.weights):
        raise InputError(
            f"the model was not trained on this data: it was fitted to {trained:,} rows, and X has "
            f"{len(data.weights):,}; give the rows that it was fitted to"
        )
    counts = estimator.n_support_.tolist() if classes else []
    if len(counts) != len(classes):
        raise InputError(
            "every row of one class had the weight 0 in training, so the model has no machines for it and "
            "may mix up the other labels; drop those rows and fit it again"
        )
    codes = np.repeat(classes, counts) if classes else None
    sign = -1 if len(classes) == 2 else 1  # for two classes the public attributes have the other sign
    public = sign * dense(estimator.dual_coef_), sign * np.ravel(estimator.intercept_)
    private = dense(estimator._dual_coef_), np.ravel(estimator._intercept_)
    causes: tuple[Cause, ...] = ()
    if kernel == "precomputed":
        support = estimator.support_
        if (trained_on := _unshifted(estimator, data)) is not None and (trained_on != support).any():
            causes = (SHIFTED,)
        _check_labels(data, support if trained_on is None else trained_on, codes)
    else:
        support, data = _located(estimator, data, codes, private[0])
    settings = Settings(
        KINDS[kind],
        kernel,
        C=None if kind in ("NuSVC", "OneClassSVM") else estimator.C,
        epsilon=estimator.epsilon if kind == "SVR" else None,
        nu=None if kind in ("SVC", "SVR") else estimator.nu,
        class_weights=getattr(estimator, "class_weight_", None) if classes else None,
    )
    solver = Solver("smo", estimator.tol, limit=estimator.max_iter if estimator.fit_status_ else None)
    notes = []
    if np.size(getattr(estimator, "_probA", ())):
        notes.append("the sigmoid behind predict_proba is not audited, and the repaired model keeps it")
    agree = all(np.array_equal(a, b) for a, b in zip(public, private, strict=True))
    if not agree:
        notes.append(
            "dual_coef_ or intercept_ differs from the private copy that predicts; this is the worse one"
        )

    def decide(scores: Array) -> Array:
        return vote(scores, classes, estimator.break_ties)

    def fit_of(coefficients: Array, intercepts: Array) -> Fit:
        parts = vector_parts(data, LibsvmLayout(support, coefficients, intercepts, counts, classes), settings)

        def rebuild(optima: Sequence[Report]) -> Any:
            return _holding(estimator, repacked(parts, optima, data.y, classes), data)

        several = decide if len(classes) > 2 else None
        return Fit(type(estimator).__name__, data, parts, solver, rebuild, several, tuple(notes), causes)

    return [fit_of(*private)] if agree else [fit_of(*private), fit_of(*public)]


def _kernel(estimator: Any) -> Any:
    if callable(estimator.kernel) or estimator.kernel == "precomputed":
        return "precomputed"
    if estimator.kernel == "sigmoid":
        raise InputError(SIGMOID)
    if estimator.kernel == "linear":
        return Linear()
    gamma = float(estimator._gamma)  # the number that "scale" and "auto" stood for
    return (
        Gaussian(gamma) if estimator.kernel == "rbf" else Polynomial(estimator.degree, gamma, estimator.coef0)
    )


def _unshifted(estimator: Any, data: Data) -> Array | None:
    """The rows that `support_` means: it counts only those of positive weight."""
    kept = np.flatnonzero(data.weights)
    return kept[estimator.support_] if estimator.support_.max(initial=-1) < len(kept) else None


def _located(estimator: Any, data: Data, codes: Array | None, coefficients: Array) -> tuple[Array, Data]:
    """The support vectors' rows. A transformer may round otherwise now, so their values are put back."""
    vectors = estimator.support_vectors_.copy()  # arithmetic may tidy a sparse matrix in place
    if not vectors.shape[0]:
        return np.zeros(0, dtype=int), data
    for support in (_unshifted(estimator, data), estimator.support_):
        if support is None or not data.weights[support].all():
            continue
        rows = data.X[support]
        apart = _column_maxima(abs(rows - vectors))
        if (
            apart <= 1e-5 * (_column_maxima(data.X) + _column_maxima(-data.X)) + 1e-12 * abs(vectors).max()
        ).all():
            _check_labels(data, support, codes)
            if apart.any() and not sparse.issparse(data.X):
                X = data.X.copy()
                X[support] = dense(vectors)
                data = replace(data, X=X)
            return support, data
    find_rows(data, vectors, codes, coefficients)  # says what differs, unless it is only the order
    raise InputError(
        "the model was not trained on this data: its support vectors are among these rows, but at other "
        "places. Give the rows in the order of training, and the same sample_weight, whose zeros shift the "
        "places"
    )


def _column_maxima(X: Matrix) -> Array:
    return np.ravel(dense(X.max(axis=0)))


def _check_labels(data: Data, support: Array, codes: Array | None) -> None:
    if codes is not None and len(wrong := support[data.y[support] != codes]):
        raise InputError(
            f"the model was not trained on this data: {len(wrong):,} of its {len(support):,} support vectors "
            f"have another label here, such as {data.name(wrong.min())}; give the labels, the order of rows "
            "and the sample_weight of training"
        )


def _holding(estimator: Any, expansion: LibsvmLayout, data: Data) -> Any:
    model, support = copy.deepcopy(estimator), expansion.support
    coefficients: Matrix = np.ascontiguousarray(expansion.coefficients)
    if _kernel(estimator) != "precomputed":
        model.support_vectors_ = np.ascontiguousarray(dense(data.X[support])) if not model._sparse else None
        if model._sparse:  # LIBSVM reads these buffers as they are, so every coefficient is stored
            layout, vectors = type(estimator.support_vectors_), sparse.csr_array(data.X[support])
            places = vectors.indices.astype(np.int32), vectors.indptr.astype(np.int32)
            model.support_vectors_ = layout((vectors.data, *places), shape=vectors.shape)
            full = layout(np.ones(coefficients.shape))
            full.data, coefficients = coefficients.ravel(), full
        support = (np.cumsum(data.weights > 0) - 1)[support]
    sign = -1 if len(data.classes) == 2 else 1
    model.support_ = support.astype(np.int32)
    model._n_support = np.array(expansion.counts or [len(support)] * 2, dtype=np.int32)
    model._dual_coef_, model.dual_coef_ = coefficients, sign * coefficients
    model._intercept_, model.intercept_ = expansion.intercepts, sign * expansion.intercepts
    model.fit_status_ = 0
    if hasattr(model, "offset_"):
        model.offset_ = -expansion.intercepts
    return model
