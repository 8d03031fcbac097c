"""The base of the estimators that have the fitted attributes of `sklearn.svm`, and their way back to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn.svm
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from dualgap.core.kernels import Linear
from dualgap.core.numbers import Array, Matrix, dense, frozen
from dualgap.core.report import Report, Verdict
from dualgap.estimators.base import KernelMachine
from dualgap.estimators.exporting import check_same_scores, twin_of
from dualgap.estimators.inputs import row_count
from dualgap.fitted.libsvm_layout import LibsvmLayout, Machine, pack
from dualgap.fitted.multipliers import multipliers
from dualgap.fitted.predictor import rounded, weight_matrix
from dualgap.fitted.sklearn_private import install_svm

_SKLEARN_NAMES = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
    "one_class": "OneClassSVM",
}


def _dual_point(report: Report) -> tuple[Array, float]:
    beta = np.zeros(report.problem.n_samples) if report.beta is None else report.beta
    return beta, np.nan if report.b is None else report.b


class SupportVectorMachine(KernelMachine):
    _impl: str  # LIBSVM's name for the kind of model

    def to_sklearn(self) -> Any:
        """The same optimum as a fitted model of `sklearn.svm`, which predicts without dualgap."""
        self._check_has_model()
        return self._exported(self._predicting_layout(), self._predictor.sigmoids, self._predictor.scores)

    def _exported(self, layout: LibsvmLayout, sigmoids: Array | None, scores: Callable[[Any], Array]) -> Any:
        """A model of scikit-learn with this layout, checked against the `scores` that it must give."""
        model = twin_of(self, getattr(sklearn.svm, _SKLEARN_NAMES[self._impl]))
        if "probability" in model.get_params() and sigmoids is not None:
            model.probability = True
        support, vectors, shape, rows = self.support_, self.support_vectors_, self.shape_fit_, None
        if callable(model.kernel):
            rows = vectors if self._view.has_features else self._view.rows
            if row_count(rows) != shape[0]:
                support, shape = _places(support, self._view.has_features), (row_count(rows), *shape[1:])
            vectors = np.empty((0, 0))
        A, B = np.empty((2, 0)) if sigmoids is None else sigmoids
        layout = replace(layout, support=support)
        install_svm(model, layout, vectors, shape, self._gamma, (-A, B), rows)
        if self._view.has_features and (some := self._some_vectors()).shape[0]:
            check_same_scores(model, some, self._sign * scores(self._view(some)))
        return model

    def _machines(self, point: Callable[[Report], tuple[Array, float]]) -> list[Machine]:
        """Each problem's rows, with the coefficients and the b that `point` takes from its report."""
        return [(rows, *point(report)) for rows, report in zip(self._rows, self._reports, strict=True)]

    def _keep_support(self, X: Any, codes: Array, order: Sequence[int]) -> None:
        """The fitted attributes of `sklearn.svm`. With several classes they describe the negated scores."""
        layout, flip = pack(self._machines(_dual_point), codes, order), -1 if len(order) == 2 else 1
        has_vectors = not (self._is_opaque() or self._view.kernel is None)
        self._sign, self._is_sparse = -1 if len(order) > 2 else 1, sparse.issparse(X) and has_vectors
        self.support_ = layout.support.astype(np.int32)
        self.n_support_ = np.array(layout.counts or [len(layout.support)], dtype=np.int32)
        self.support_vectors_ = self._as_given(rounded(X[self.support_])) if has_vectors else np.empty((0, 0))
        self.dual_coef_ = self._as_given(flip * layout.coefficients + 0.0)
        self.intercept_ = flip * layout.intercepts + 0.0
        ranges = [report.b_range or (np.nan, np.nan) for report in self._reports]
        self.intercept_range_ = np.sort(self._sign * np.array(ranges), axis=1) + 0.0
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (row_count(X),)
        self.fit_status_ = int(any(report.verdict != Verdict.OPTIMAL for report in self._reports))
        self._predictor = self._predictor.sharing(self.support_vectors_, _places(self.support_))

    def _layout(self) -> LibsvmLayout:
        """The inverse of `_keep_support`. Its rows are places among the support vectors."""
        order, places = range(len(getattr(self, "classes_", ()))), np.arange(len(self.support_))
        return LibsvmLayout(
            places, dense(self._dual_coef_), self._intercept_, self.n_support_.tolist(), order
        )

    def _predicting_layout(self) -> LibsvmLayout:
        """The same, with coefficients that give the proved primal point where β does not."""
        layout = self._layout()
        if not self._reports or self._attributes_predict():
            return layout
        codes = np.full(self.shape_fit_[0], -1)
        codes[self.support_] = np.repeat(np.arange(len(layout.counts)), layout.counts)
        primal = pack(self._machines(multipliers), codes, layout.order)
        is_same = np.array_equal(primal.support, self.support_)
        return replace(primal, support=layout.support, counts=layout.counts) if is_same else layout

    def _expansion(self) -> tuple[Matrix, Matrix, Array]:
        layout, height = self._layout(), len(self.support_)
        if not self._view.has_features:
            layout, height = replace(layout, support=self.support_), self.shape_fit_[0]
        rows, coefficients, intercepts = zip(*layout.machines(), strict=True)
        return (
            self.support_vectors_,
            weight_matrix(zip(rows, coefficients, strict=True), height),
            np.array(intercepts),
        )

    def _as_given(self, matrix: Matrix) -> Matrix:
        if not self._is_sparse:
            return dense(matrix)
        wants_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if wants_array else sparse.csr_matrix)(matrix)

    def _linear_coefficients(self) -> Matrix:
        check_is_fitted(self)  # NotFittedError is an AttributeError too
        if type(self._view.kernel) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._as_given(self._sign * self._predictor.weights.T)
        frozen(coef.data if sparse.issparse(coef) else coef)
        return coef

    # The private attributes of scikit-learn's models that converters read.

    @property
    def _gamma(self) -> float:
        """The number that "scale" or "auto" stood for; 0 for a kernel that has none."""
        return float(kernel.settings.get("gamma", 0)) if (kernel := self._stated_kernel()) else 0.0

    @property
    def _dual_coef_(self) -> Matrix:
        return -self.dual_coef_ if len(getattr(self, "classes_", ())) == 2 else self.dual_coef_

    @property
    def _intercept_(self) -> Array:
        return -self.intercept_ if len(getattr(self, "classes_", ())) == 2 else self.intercept_

    @property
    def _n_support(self) -> Array:
        return self.n_support_ if hasattr(self, "classes_") else self.n_support_.repeat(2)

    @property
    def _probA(self) -> Array:
        return getattr(self, "probA_", np.empty(0))

    @property
    def _probB(self) -> Array:
        return getattr(self, "probB_", np.empty(0))

    @property
    def _sparse(self) -> bool:
        return self._is_sparse


def _places(support: Array, in_order: bool = False) -> Array:
    """Each support vector's place among them: as they stand `in_order`, or else sorted by row."""
    return np.arange(len(support)) if in_order else np.argsort(np.argsort(support))
