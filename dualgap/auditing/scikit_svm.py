"""scikit-learn's wrappers of LIBSVM: what their attributes mean, and how to write an optimum into them."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import AuditedFit, Cause, TrainingData, TrainingRun, other_data
from dualgap.auditing.matching import find_rows, with_kept_rows
from dualgap.auditing.parts import TrainingOptions, optimal_layout, vector_parts
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.report import Report
from dualgap.fitted.libsvm_layout import LibsvmLayout
from dualgap.fitted.sklearn_kernels import svm_kernel
from dualgap.fitted.sklearn_private import set_svm_state, svm_state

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


def public_layout(estimator: Any, classes: int) -> LibsvmLayout:
    """The model as its public attributes show it. For two classes they have the other sign than LIBSVM's."""
    sign, counts = -1 if classes == 2 else 1, estimator.n_support_.tolist() if classes else []
    coefficients, intercepts = sign * dense(estimator.dual_coef_), sign * np.ravel(estimator.intercept_)
    return LibsvmLayout(estimator.support_, coefficients, intercepts, counts, range(classes))


def svm_fits(estimator: Any, kind: str, data: TrainingData) -> list[AuditedFit]:
    """The model that predicts; and the one that the public attributes show, if somebody made them differ."""
    state, public = svm_state(estimator), public_layout(estimator, len(data.classes))
    data.check_row_count(estimator.shape_fit_[0])
    if len(public.counts) != len(data.classes):
        raise InputError(
            "every row of one class had the weight 0 in training, so the model has no machines for it and "
            "may mix up the other labels; drop those rows and fit it again"
        )
    codes = np.repeat(public.order, public.counts) if data.classes else None
    notes: list[str] = []
    causes = []
    if callable(estimator.kernel) or estimator.kernel == "precomputed":
        kernel: Any = "precomputed"
        trained_on = _unshifted(estimator.support_, data)
        _check_labels(data, trained_on, codes)
        causes = [SHIFTED] if (trained_on != estimator.support_).any() else []
    else:
        kernel = svm_kernel(estimator.kernel, data.X, state.gamma, estimator.degree, estimator.coef0)
        support, data, notes = _located(estimator, data, codes)
        public = replace(public, support=support)
    layouts = [replace(public, coefficients=state.dual_coef, intercepts=state.intercept)]
    if not (
        np.array_equal(public.coefficients, state.dual_coef)
        and np.array_equal(public.intercepts, state.intercept)
    ):
        layouts.append(public)
        notes.append(
            "dual_coef_ or intercept_ differs from the private copy that predicts; this is the worse"
        )
    if hasattr(estimator, "predict_proba"):
        notes.append("the sigmoid behind predict_proba is not audited, and the repaired model keeps it")
    options = TrainingOptions(
        KINDS[kind],
        kernel=kernel,
        C=None if kind in ("NuSVC", "OneClassSVM") else estimator.C,
        epsilon=estimator.epsilon if kind == "SVR" else None,
        nu=None if kind in ("SVC", "SVR") else estimator.nu,
        class_weights=estimator.class_weight_ if data.classes else None,
    )
    return [
        AuditedFit(
            type(estimator).__name__,
            data,
            vector_parts(data, layout, options),
            TrainingRun("smo", estimator.tol, estimator.max_iter if estimator.fit_status_ else None),
            partial(_repaired, estimator),
            public.order,
            "votes-then-scores" if getattr(estimator, "break_ties", False) else "votes",
            tuple(notes),
            tuple(causes),
        )
        for layout in layouts
    ]


def _unshifted(support: Array, data: TrainingData) -> Array:
    """The rows that `support_` means, if it counts only those of positive weight."""
    kept = np.flatnonzero(data.weights)
    return kept[support] if support.max(initial=-1) < len(kept) else support


def _located(
    estimator: Any, data: TrainingData, codes: Array | None
) -> tuple[Array, TrainingData, list[str]]:
    """The support vectors' rows, and the data with the model's own values in those rows."""
    vectors = estimator.support_vectors_.copy()  # arithmetic may tidy a sparse matrix in place
    for support in (_unshifted(estimator.support_, data), estimator.support_):
        if data.weights[support].all() and (found := with_kept_rows(data, support, vectors)) is not None:
            _check_labels(data, support, codes)
            return support, *found
    find_rows(data, vectors, codes, dense(estimator.dual_coef_))  # says what differs, unless it is the order
    raise other_data(
        "its support vectors are among these rows, but at other places",
        "give the rows in the order of training, and the same sample_weight, whose zeros shift the places",
    )


def _check_labels(data: TrainingData, support: Array, codes: Array | None) -> None:
    if codes is not None and len(wrong := support[data.y[support] != codes]):
        raise other_data(
            f"{len(wrong):,} of its {len(support):,} support vectors have another label here, such as "
            + data.name(wrong.min()),
            "give the labels, the order of rows and the sample_weight of training",
        )


def _repaired(estimator: Any, fit: AuditedFit, optima: Sequence[Report]) -> Any:
    model, layout, data = copy.deepcopy(estimator), optimal_layout(fit, optima), fit.data
    support = layout.support
    coefficients: Matrix = np.ascontiguousarray(layout.coefficients)
    if sparse.issparse(model.support_vectors_):
        # LIBSVM reads these buffers as they are, so every coefficient is stored.
        container, vectors = type(model.support_vectors_), sparse.csr_array(data.X[support])
        places = vectors.indices.astype(np.int32), vectors.indptr.astype(np.int32)
        model.support_vectors_ = container((vectors.data, *places), shape=vectors.shape)
        full = container(np.ones(coefficients.shape))
        full.data, coefficients = coefficients.ravel(), full
    elif not fit.parts[0].problem.takes_gram:
        model.support_vectors_ = np.ascontiguousarray(dense(data.X[support]))
    if not fit.parts[0].problem.takes_gram:
        support = (np.cumsum(data.weights > 0) - 1)[support]
    counts = np.array(layout.counts or [len(support)] * 2, dtype=np.int32)
    set_svm_state(model, coefficients, layout.intercepts, counts)
    sign = -1 if len(data.classes) == 2 else 1
    model.support_, model.fit_status_ = support.astype(np.int32), 0
    model.dual_coef_, model.intercept_ = sign * coefficients, sign * layout.intercepts
    if hasattr(model, "offset_"):
        model.offset_ = -layout.intercepts
    return model
