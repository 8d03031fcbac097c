"""What the estimators share: reading X, solving each problem, and scoring new rows."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel
from dualgap.core.numbers import Array, Matrix, dense, frozen
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.estimators.inputs import KernelView, checked_features, row_count, unrounded
from dualgap.estimators.parameters import Effort, check_switches
from dualgap.fitted.libsvm_layout import pack
from dualgap.fitted.predictor import Predictor, rounded
from dualgap.fitted.reports import Reports
from dualgap.fitted.sklearn_kernels import svm_kernel
from dualgap.verifier.corollaries.certainty import Bounds, score_bounds


class KernelMachine(BaseEstimator):
    """A fit is one or more problems, each on some of the training rows."""

    kernel: Any
    warm_start: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What 0.1.0 pickled holds an object of old_pickles/, which brings the state up to date."""
        super().__setstate__(state["_space"].migrated(dict(state)) if "_space" in state else state)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of `__init__` unchanged and under its own name, as `clone` requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _kernel(self, X: Any) -> Any:
        return svm_kernel(self.kernel, X, self.gamma, self.degree, self.coef0)

    def _effort(self) -> Effort:
        return Effort.of(self.tol, self.max_iter, self.cache_size)

    def _is_opaque(self) -> bool:
        """A callable kernel may take any objects, such as strings, so they are passed on as they are."""
        return callable(self.kernel) and not isinstance(self.kernel, Kernel)

    def _read_training(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Array]:
        check_switches(self.get_params(deep=False))
        self.__dict__.pop("certificate_", None)  # a fit that fails leaves no mixture of two models
        if self._is_opaque():
            check_consistent_length(X, y)
            return X, validate_data(self, y=y, **checks)
        checked, y = validate_data(self, X, y, accept_sparse="csr", dtype=self._dtypes(), **checks)
        return unrounded("X", X, checked), y

    def _read(self, X: Any) -> Any:
        check_is_fitted(self)
        if any(report.b is None for report in self._reports):
            raise InputError(f"there is no model to predict with: {self.certificate_.reason}; use a finite C")
        if self._is_opaque():
            return X
        checked = validate_data(self, X, accept_sparse="csr", dtype=self._dtypes(), reset=False)
        X = unrounded("X", X, checked)
        return X if self._view.rows is None else rounded(X)

    def _dtypes(self) -> list[type]:
        return [np.float64, np.float32] if self.kernel == "precomputed" else [np.float64]

    def _open_view(self, X: Any, largest_problem: int) -> Matrix:
        """Settle the kernel, and return the training rows as problems see them."""
        features = X if self._is_opaque() or self.kernel == "precomputed" else checked_features(X)
        self._view = KernelView.of(self._kernel(X), features)
        seen, self._note = self._view.training(X if self._view.rows is None else features, largest_problem)
        return seen

    def _solve(
        self, seen: Matrix, parts: Iterable[tuple[Array, Problem]], gram: Array | None = None
    ) -> Array:
        """Solve each problem, given with its rows, and return the rounds that each took."""
        effort, earlier = self._effort(), iter(getattr(self, "_reports", ()) if self.warm_start else ())
        self._rows, reports, rounds = [], [], []
        for rows, problem in parts:
            report, count = self._solved(effort, problem, next(earlier, None), gram)
            if self._note is not None:
                report = replace(report, notes=(*report.notes, self._note))
            if getattr(self, "verbose", False):
                print(f"[dualgap] {problem}: {report.verdict}: {report.reason}")
            self._rows.append(rows)
            reports.append(report)
            rounds.append(count)
        self._reports = Reports(reports)
        self._predictor = Predictor.of(self._rows, reports, seen, is_gram=not self._view.has_features)
        return np.array(rounds, dtype=np.int32)

    def _solved(
        self, effort: Effort, problem: Problem, start: Report | None, gram: Array | None
    ) -> tuple[Report, int]:
        return effort.solve(problem, start, gram)

    def _keep_support(self, X: Any, codes: Array, order: Sequence[int]) -> None:
        """The fitted attributes of `sklearn.svm`. With several classes they describe the negated scores."""
        machines = [
            (rows, np.zeros(len(rows)) if report.beta is None else report.beta, b)
            for rows, report, b in zip(self._rows, self._reports, self._predictor.intercepts, strict=True)
        ]
        layout, flip = pack(machines, codes, order), -1 if len(order) == 2 else 1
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
        self.fit_status_ = int(self._reports.verdict != Verdict.OPTIMAL)

    def _as_given(self, matrix: Matrix) -> Matrix:
        if not self._is_sparse:
            return dense(matrix)
        wants_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if wants_array else sparse.csr_matrix)(matrix)

    def _linear_coefficients(self) -> Matrix:
        check_is_fitted(self)  # NotFittedError is an AttributeError too
        if not self._reports[0].problem.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._as_given(self._sign * self._predictor.weights.T)
        frozen(coef.data if sparse.issparse(coef) else coef)
        return coef

    def _certify(self, remarks: Iterable[str] = ()) -> None:
        """The last step of a fit. It warns after `certificate_` is set, so that the model can be examined."""
        self.certificate_ = self._reports[0] if len(self._reports) == 1 else self._reports
        verdict, reason = self.certificate_.verdict, self.certificate_.reason
        own = None if verdict == Verdict.OPTIMAL else f"the fit is {verdict}: {reason}"
        for remark in filter(None, (own, self._note, *dict.fromkeys(remarks))):
            warnings.warn(f"{type(self).__name__}: {remark}", ConvergenceWarning, stacklevel=3)

    def _scores(self, X: Any) -> Array:
        """One column a problem. For a pair of classes, a positive score speaks for the later one."""
        X = self._read(X)
        return self._predictor.scores(self._view(X))

    def _score_bounds(self, X: Any, diagonal: Any, *, fixed_b: bool = False) -> Bounds:
        """Bounds on the `_scores` of every exact optimum."""
        X = self._read(X)
        seen, diagonal = self._view(X), self._view.diagonal(X, diagonal)
        each = [
            score_bounds(report, seen if diagonal is None else seen[:, rows], diagonal, fixed_b=fixed_b)
            for rows, report in zip(self._rows, self._reports, strict=True)
        ]
        low, high = np.transpose(each, (1, 2, 0))
        return low, high
