"""What the estimators share: a certificate and, with a kernel, the way from X to new rows' scores."""

import copy
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel, Linear
from dualgap.core.mercer import MercerError
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.estimators.inputs import KernelView, checked_features, mended, unrounded
from dualgap.estimators.parameters import Effort, check_switches
from dualgap.fitted.predictor import Predictor, rounded
from dualgap.fitted.reports import Reports, SlimCertificate
from dualgap.fitted.sklearn_kernels import svm_kernel
from dualgap.fitted.sklearn_private import take_rows
from dualgap.fitted.voting import Rule
from dualgap.verifier.corollaries.certainty import Bounds, score_bounds

SAME_SCORE = 1e-9  # against a margin of 1, or the score's own size
COMPARED_ROWS = 100


class CertifiedEstimator(BaseEstimator):
    """A fit ends in `_reports`, one for each problem that it solved. A slim copy has none."""

    _reports: Sequence[Any] = ()
    _predictor: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "certificate_" in vars(self)

    def slim(self) -> Self:
        """A fitted copy that holds no row but the support vectors, to pickle or to ship.

        Its `certificate_` keeps the `verdict`, the `reason` and the bounds. `predict_certain` and `dg.audit`
        need the whole model.
        """
        self._check_has_model()
        model = copy.copy(self)
        model._reports, model.certificate_ = (), SlimCertificate.of(self.certificate_)
        return model

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of `__init__` unchanged and under its own name, as `clone` requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _begin_fit(self) -> None:
        check_switches(self.get_params(deep=False))
        self.__dict__.pop("certificate_", None)  # a fit that fails leaves no mixture of two models

    def _read_training(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Array]:
        self._begin_fit()
        checked, y = validate_data(self, X, y, accept_sparse="csr", dtype=self._dtypes(), **checks)
        return unrounded("X", X, checked), y

    def _dtypes(self) -> list[type]:
        return [np.float64]

    def _checked(self, X: Any) -> Matrix:
        """New rows. scikit-learn's checks take longer than a prediction, so a clean array skips them."""
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and not hasattr(self, "feature_names_in_")
        if is_plain and X.shape[1:] == (self.n_features_in_,) and X.size and np.isfinite(X).all():
            return X
        return unrounded(
            "X", X, validate_data(self, X, accept_sparse="csr", dtype=self._dtypes(), reset=False)
        )

    def _rule(self) -> Rule:
        """How a classifier's scores choose a class."""
        return "votes"

    def _saved_model(self) -> Any:
        """For `dg.save`."""
        from dualgap.estimators.saving import saved_model  # loads msgspec and the readers of data

        if not self.__sklearn_is_fitted__():
            raise InputError(f"this {type(self).__name__} is not fitted, so there is no model to save")
        self._check_has_model()
        return saved_model(self)

    def _check_has_model(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # for its message
        if np.isnan(self._predictor.intercepts).any():
            raise InputError(f"there is no model to predict with: {self.certificate_.reason}; use a finite C")

    def _whole_reports(self) -> Sequence[Any]:
        check_is_fitted(self)
        if not self._reports:
            raise InputError("this needs the training rows, which slim() left out; use the whole model")
        return self._reports

    def _certify(self, remarks: Iterable[str | None] = ()) -> None:
        """The last step of a fit. It warns after `certificate_` is set, so that the model can be examined."""
        certificate: Any = self._reports[0] if len(self._reports) == 1 else self._reports
        self.certificate_, verdict = certificate, certificate.verdict
        for report in self._reports if getattr(self, "verbose", False) else ():
            print(f"[dualgap] {report.verdict}: {report.reason}")
        own = None if verdict == Verdict.OPTIMAL else f"the fit is {verdict}: {certificate.reason}"
        for remark in filter(None, (own, getattr(self, "_note", None), *dict.fromkeys(remarks))):
            warnings.warn(f"{type(self).__name__}: {remark}", ConvergenceWarning, stacklevel=3)


class KernelMachine(CertifiedEstimator):
    """A fit is one or more problems, each on some of the training rows."""

    kernel: Any
    warm_start: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_kept_sigmoids" in state:
            state.pop("_predictor", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What 0.1.0 pickled holds an object of old_pickles/, which brings the state up to date."""
        super().__setstate__(state["_space"].migrated(dict(state)) if "_space" in state else state)

    def slim(self) -> Self:
        model, predictor = super().slim(), self._predictor
        model._rows = []
        if self._view.rows is not None:
            used = np.flatnonzero(abs(predictor.weights).sum(axis=1))
            used = used if len(used) else np.zeros(1, dtype=int)  # a kernel function needs some row
            model._view = replace(self._view, rows=take_rows(self._view.rows, used))
            model._predictor = replace(predictor, weights=predictor.weights[used])
        elif self._attributes_predict():
            model._kept_sigmoids = predictor.sigmoids  # the rest is left out of its pickle
        return model

    slim.__doc__ = CertifiedEstimator.slim.__doc__

    @cached_property
    def _predictor(self) -> Predictor:
        """A fit sets it. Only an unpickled slim copy makes it here."""
        return replace(self._predictor_of_attributes(), sigmoids=self._kept_sigmoids)

    def _expansion(self) -> tuple[Matrix, Matrix, Array]:
        """By the public attributes: the vectors, their weights with a column a problem, and the intercepts.

        Without features, the weights are those of all training rows.
        """
        raise NotImplementedError

    def _predictor_of_attributes(self) -> Predictor:
        vectors, weights, intercepts = self._expansion()
        if not self._view.has_features:
            return Predictor(weights, intercepts, takes_gram=True)
        if type(self._view.kernel) is Linear:
            return Predictor(dense(vectors.T @ weights), intercepts)
        return Predictor(weights, intercepts, self._view.kernel, self._view(vectors))

    def _attributes_predict(self) -> bool:
        """They hold the dual point. On unscaled data, for one, the proved primal point is not its Σβz."""
        own, other = self._predictor, self._predictor_of_attributes()
        if not self._view.has_features:
            return abs(own.weights - other.weights).max() <= SAME_SCORE * abs(own.weights).max()
        if own.exact_vectors is not None:
            return False
        rows = self._view(self._some_vectors())
        return not rows.shape[0] or np.allclose(other.scores(rows), own.scores(rows), SAME_SCORE, SAME_SCORE)

    def _some_vectors(self) -> Matrix:
        vectors = self._expansion()[0]
        return vectors[:: 1 + vectors.shape[0] // COMPARED_ROWS]

    def _kernel(self, X: Any) -> Any:
        return svm_kernel(self.kernel, X, self.gamma, self.degree, self.coef0)

    def _effort(self) -> Effort:
        return Effort.of(self.tol, self.max_iter, self.cache_size)

    def _is_opaque(self) -> bool:
        """A callable kernel may take any objects, such as strings, so they are passed on as they are."""
        return callable(self.kernel) and not isinstance(self.kernel, Kernel)

    def _read_training(self, X: Any, y: Any, **checks: Any) -> tuple[Any, Array]:
        self.__dict__.pop("_kept_sigmoids", None)
        if not self._is_opaque():
            return super()._read_training(X, y, **checks)
        self._begin_fit()
        check_consistent_length(X, y)
        return X, validate_data(self, y=y, **checks)

    def _stated_kernel(self) -> Any:
        """The kernel with all its parameters, if it is one of dualgap's."""
        return self._view.kernel.for_features(self.n_features_in_) if self._view.has_features else None

    def _read(self, X: Any) -> Any:
        self._check_has_model()
        if self._is_opaque():
            return X
        X = self._checked(X)
        return X if self._view.rows is None else rounded(X)

    def _dtypes(self) -> list[type]:
        return [np.float64, np.float32] if self.kernel == "precomputed" else [np.float64]

    def _open_view(self, X: Any, largest_problem: int) -> Matrix:
        """Settle the kernel, and return the training rows as problems see them."""
        features = X if self._is_opaque() or self.kernel == "precomputed" else checked_features(X)
        self._view = KernelView.of(self._kernel(X), features)
        seen, self._note = self._view.training(X if self._view.rows is None else features, largest_problem)
        return seen

    def _on_view(self, X: Any, largest_problem: int, solve: Callable[[Matrix], Any]) -> Any:
        """`solve` on the `_open_view`. A matrix that it refuses is mended, if rounding explains the fault."""
        seen = self._open_view(X, largest_problem)
        try:
            return solve(seen)
        except MercerError as error:
            if self._view.has_features:
                raise
            seen, self._note = mended(seen)
            if self._note is None:
                raise InputError(
                    f"{error}. Rounding does not explain that; take the mean of the matrix and its "
                    "transpose, and set its negative eigenvalues to 0"
                ) from None
        return solve(seen)

    def _solve(
        self, seen: Matrix, parts: Iterable[tuple[Array, Problem]], gram: Array | None = None
    ) -> Array:
        """Solve each problem, given with its rows, and return the rounds that each took."""
        effort = self._effort()
        return self._keep(
            seen,
            [
                (rows, *self._solved(effort, problem, self._start(place), gram))
                for place, (rows, problem) in enumerate(parts)
            ],
        )

    def _start(self, place: int) -> Report | None:
        return self._reports[place] if self.warm_start and place < len(self._reports) else None

    def _solved(
        self, effort: Effort, problem: Problem, start: Report | None, gram: Array | None
    ) -> tuple[Report, int]:
        report, rounds = effort.solve(problem, start, gram)
        return report if self._note is None else report._with(notes=(*report.notes, self._note)), rounds

    def _keep(self, seen: Matrix, solved: Sequence[tuple[Array, Report, int]]) -> Array:
        """Keep each problem's rows and report, and return its rounds."""
        rows, reports, rounds = zip(*solved, strict=True)
        self._rows, self._reports = list(rows), Reports(reports)
        self._predictor = Predictor.of(self._rows, reports, seen, is_gram=not self._view.has_features)
        return np.array(rounds, dtype=np.int32)

    def _scores(self, X: Any) -> Array:
        """One column a problem. For a pair of classes, a positive score speaks for the later one."""
        X = self._read(X)
        return self._predictor.scores(self._view(X))

    def _score_bounds(self, X: Any, diagonal: Any, *, fixed_b: bool = False) -> Bounds:
        """Bounds on the `_scores` of every exact optimum."""
        reports, X = self._whole_reports(), self._read(X)
        seen, diagonal = self._view(X), self._view.diagonal(X, diagonal)
        each = [
            score_bounds(report, seen if diagonal is None else seen[:, rows], diagonal, fixed_b=fixed_b)
            for rows, report in zip(self._rows, reports, strict=True)
        ]
        low, high = np.transpose(each, (1, 2, 0))
        return low, high
