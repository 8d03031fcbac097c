"""What the estimators share: reading X, solving each problem, and scoring new rows."""

import warnings
from collections.abc import Iterable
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
from dualgap.core.kernels import Kernel, Linear
from dualgap.core.numbers import Array, Matrix, dense, frozen
from dualgap.core.prediction import expansion
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.estimators.certificates import Certificates
from dualgap.estimators.parameters import Effort, check_switches
from dualgap.estimators.spaces import Space, row_count, svm_kernel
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
        if not self._is_opaque():
            return validate_data(self, X, y, accept_sparse="csr", dtype=self._dtypes(), **checks)
        check_consistent_length(X, y)
        return X, validate_data(self, y=y, **checks)

    def _read(self, X: Any) -> Any:
        check_is_fitted(self)
        if any(report.b is None for report in self._reports):
            raise InputError(f"there is no model to predict with: {self.certificate_.reason}; use a finite C")
        if self._is_opaque():
            return X
        return validate_data(self, X, accept_sparse="csr", dtype=self._dtypes(), reset=False)

    def _dtypes(self) -> list[type]:
        return [np.float64, np.float32] if self.kernel == "precomputed" else [np.float64]

    def _open_space(self, X: Any) -> Matrix:
        kernel = self._kernel(X)
        self._space = Space(kernel, None if kernel is None or Space(kernel).has_features else X)
        view, self._note = self._space.training_view(X)
        return view

    def _solve(
        self, view: Matrix, parts: Iterable[tuple[Array, Problem]], gram: Array | None = None
    ) -> Array:
        """Solve each problem, given with its rows, and return the rounds that each took."""
        effort, earlier = self._effort(), iter(getattr(self, "_reports", ()) if self.warm_start else ())
        self._rows, self._reports, rounds = [], [], []
        for rows, problem in parts:
            report, count = self._solved(effort, problem, next(earlier, None), gram)
            if self._note is not None:
                report = replace(report, notes=(*report.notes, self._note))
            if getattr(self, "verbose", False):
                print(f"[dualgap] {problem}: {report.verdict}: {report.reason}")
            self._rows.append(rows)
            self._reports.append(report)
            rounds.append(count)
        self._keep_model(view)
        return np.array(rounds, dtype=np.int32)

    def _solved(
        self, effort: Effort, problem: Problem, start: Report | None, gram: Array | None
    ) -> tuple[Report, int]:
        return effort.solve(problem, start, gram)

    def _keep_model(self, view: Matrix) -> None:
        """The proved primal points, one column a problem, so that all share each kernel value."""
        self._b = np.array([np.nan if report.b is None else report.b for report in self._reports])
        if isinstance(self._space.kernel, Linear):
            nothing = np.zeros(view.shape[1])
            self._weights = np.column_stack([nothing if r.w is None else r.w for r in self._reports])
            return
        weights = self._by_row("coefficients", view.shape[0])
        self._used = np.flatnonzero(np.diff(weights.indptr))
        self._weights = weights[self._used] if len(self._b) > 50 else weights[self._used].toarray()
        self._vectors = view[self._used] if self._space.has_features else None

    def _by_row(self, name: str, N: int) -> Matrix:
        """One of the reports' vectors over all N training rows: a sparse matrix with a column a problem."""
        columns = []
        for rows, report in zip(self._rows, self._reports, strict=True):
            values = np.zeros(len(rows)) if getattr(report, name) is None else getattr(report, name)
            used = np.flatnonzero(values)
            columns.append(sparse.csc_array((values[used], rows[used], [0, len(used)]), shape=(N, 1)))
        return sparse.hstack(columns, format="csc").tocsr()

    def _keep_support(self, X: Any, support: Array, dual_coef: Array, sign: int = 1) -> None:
        """The fitted attributes of `sklearn.svm`. `sign` is −1 where they describe the negated score."""
        has_vectors = not (self._is_opaque() or self._space.kernel is None)
        self._sign, self._is_sparse = sign, sparse.issparse(X) and has_vectors
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = self._as_given(X[support]) if has_vectors else np.empty((0, 0))
        self.dual_coef_ = self._as_given(sign * dual_coef + 0.0)
        self.intercept_ = sign * self._b + 0.0
        ranges = [report.b_range or (np.nan, np.nan) for report in self._reports]
        self.intercept_range_ = np.sort(sign * np.array(ranges), axis=1) + 0.0
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (row_count(X),)
        self.fit_status_ = int(any(report.verdict != Verdict.OPTIMAL for report in self._reports))

    def _as_given(self, matrix: Matrix) -> Matrix:
        if not self._is_sparse:
            return dense(matrix)
        wants_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if wants_array else sparse.csr_matrix)(matrix)

    def _linear_coefficients(self) -> Matrix:
        check_is_fitted(self)  # NotFittedError is an AttributeError too
        if not isinstance(self._space.kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._as_given(self._sign * self._weights.T)
        frozen(coef.data if sparse.issparse(coef) else coef)
        return coef

    def _certify(self, doubts: Iterable[str] = ()) -> None:
        """The last step of a fit. It warns after `certificate_` is set, so that the model can be examined."""
        self.certificate_ = self._reports[0] if len(self._reports) == 1 else Certificates(self._reports)
        verdict, reason = self.certificate_.verdict, self.certificate_.reason
        own = None if verdict == Verdict.OPTIMAL else f"the fit is {verdict}: {reason}"
        for doubt in filter(None, (own, self._note, *dict.fromkeys(doubts))):
            warnings.warn(f"{type(self).__name__}: {doubt}", ConvergenceWarning, stacklevel=3)

    def _scores(self, X: Any) -> Array:
        """One column a problem. For a pair of classes, a positive score speaks for the later one."""
        X = self._read(X)
        view, kernel = self._space.view(X), self._space.kernel
        if isinstance(kernel, Linear):
            return view @ self._weights + self._b
        if self._vectors is None or not len(self._used):
            return dense(view[:, self._used]) @ self._weights + self._b
        assert isinstance(kernel, Kernel)
        return expansion(kernel, view, self._vectors, self._weights) + self._b

    def _score_bounds(self, X: Any, diagonal: Any, *, fixed_b: bool = False) -> Bounds:
        """Bounds on the `_scores` of every exact optimum."""
        X = self._read(X)
        view, diagonal = self._space.view(X), self._space.diagonal(X, diagonal)
        each = [
            score_bounds(report, view if diagonal is None else view[:, rows], diagonal, fixed_b=fixed_b)
            for rows, report in zip(self._rows, self._reports, strict=True)
        ]
        low, high = np.transpose(each, (1, 2, 0))
        return low, high
