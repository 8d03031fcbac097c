"""The estimators of the ν forms. Each `certificate_` is about the ν problem, in that problem's own scale."""

import copy
import warnings
from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OutlierMixin

from dualgap.core.errors import InputError
from dualgap.core.models import PARAMETERS
from dualgap.core.nu import boundary_width
from dualgap.core.numbers import Array, Matrix, parameter
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report, Verdict
from dualgap.estimators.inputs import row_count, sample_weights
from dualgap.estimators.parameters import Effort
from dualgap.estimators.regression import CertifiedRegressor
from dualgap.estimators.support import SupportVectorMachine
from dualgap.estimators.voting import _NO_PROBABILITY, SVC
from dualgap.fitted.libsvm_layout import LibsvmLayout, Machine
from dualgap.fitted.nu_forms import c_form_report, unit_of, within_rounding
from dualgap.fitted.reports import Reports, part_name
from dualgap.fitted.sklearn_kernels import check_choice
from dualgap.verifier.corollaries.certainty import Bounds


def _margin_remarks(reports: Sequence[Report]) -> list[str]:
    """An optimum of w = 0 is proved, and still no model."""
    return [report.reason for report in reports if report.verdict == Verdict.OPTIMAL and report.primal == 0]


class NuSVC(SVC):
    """The ν-SVM, in place of `sklearn.svm.NuSVC`.

    The other parameters and the fitted attributes are those of `SVC`. As in scikit-learn, each pair's
    coefficients and scores are divided by its margin ρ, which makes it the `SVC` with C = 1/ρ.

    Args:
        nu: In each pair of classes, the least share of support vectors and the largest share of rows inside
            the margin. Above twice the smaller class's share it is infeasible, and `fit` raises.
        class_weight: No effect, as in scikit-learn, but here with a warning. Use `sample_weight`.
    """

    _impl = "nu_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = _NO_PROBABILITY,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _settings(self) -> dict[str, Any]:
        check_choice("probability", self.probability, (True, False, "deprecated"))
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        return {"model": "nu-svm", "nu": PARAMETERS["nu"].exact(self.nu)}

    def _weigh_classes(self, y: Array, counts: Array) -> tuple[Array, Array]:
        codes, _ = super()._weigh_classes(y, counts)
        if np.ptp(self.class_weight_):
            warnings.warn(
                "NuSVC ignores class_weight, as scikit-learn's does; use sample_weight", stacklevel=3
            )
        return codes, counts

    def _solved(
        self, effort: Effort, problem: Problem, start: Report | None, gram: Array | None
    ) -> tuple[Report, int]:
        report, rounds = super()._solved(effort, within_rounding(problem), start, gram)
        if report.verdict == Verdict.UNBOUNDED:
            raise InputError(f"specified nu is infeasible for {part_name(problem, 0)}: {report.reason}")
        return report, rounds

    def _keep(self, seen: Matrix, solved: Sequence[tuple[Array, Report, int]]) -> Array:
        rounds = super()._keep(seen, solved)
        self._units = units = np.array([unit_of(report) for report in self._reports])
        weights = self._predictor.weights
        weights = weights @ sparse.diags_array(units) if sparse.issparse(weights) else weights * units
        intercepts = self._predictor.intercepts * units
        self._predictor = replace(self._predictor, weights=weights, intercepts=intercepts)
        return rounds

    def _machines(self, point: Callable[[Report], tuple[Array, float]]) -> list[Machine]:
        each = zip(super()._machines(point), self._units, strict=True)
        return [(rows, beta * unit, b * unit) for (rows, beta, b), unit in each]

    def _keep_support(self, X: Any, codes: Array, order: Sequence[int]) -> None:
        super()._keep_support(X, codes, order)
        self.intercept_range_ *= self._units[:, None]

    def _calibrate(self, counts: Array, weights: Array) -> list[str]:
        """The folds are those of the `SVC` with each pair's C, since ν may be infeasible on a fold."""
        in_c_form = copy.copy(self)
        if hasattr(self, "predict_proba"):
            in_c_form._pairs, in_c_form._reports = None, Reports(map(c_form_report, self._reports))
        remarks = SVC._calibrate(in_c_form, counts, weights)
        self._predictor, self.probA_, self.probB_ = in_c_form._predictor, in_c_form.probA_, in_c_form.probB_
        return [*_margin_remarks(self._reports), *remarks]

    def _score_bounds(self, X: Any, diagonal: Any, *, fixed_b: bool = False) -> Bounds:
        """Only the signs, since the scores are divided by a ρ that is not exact either."""
        low, high = super()._score_bounds(X, diagonal, fixed_b=fixed_b)
        least = np.finfo(float).tiny
        return np.where(low > 0, least, -np.inf), np.where(high < 0, -least, np.inf)


class _OneProblem(SupportVectorMachine):
    @property
    def coef_(self) -> Matrix:
        """For the linear kernel: w, as one row."""
        return self._linear_coefficients()

    def _fit_one(self, model: str, X: Any, y: Array, sample_weight: Any, **settings: Any) -> None:
        weights, rows = sample_weights(sample_weight, len(y)), np.arange(len(y))
        settings |= {"nu": PARAMETERS["nu"].exact(self.nu), "sample_weight": weights}

        def solve(seen: Matrix) -> Array:
            problem = make_problem(model, seen, y, kernel=self._view.problem_kernel, **settings)
            return self._solve(seen, [(rows, problem)])

        self.n_iter_ = int(self._on_view(X, len(y), solve)[0])
        self._keep_support(X, rows, ())


class NuSVR(CertifiedRegressor, _OneProblem):
    """ν-SVR, in place of `sklearn.svm.NuSVR`.

    The other parameters and the fitted attributes are those of `SVR`, but C must be finite. The width of the
    tube that was found is `certificate_.epsilon`.

    Args:
        nu: The largest share of rows outside the tube.
    """

    _impl = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify the problem. A row's cost is C times its `sample_weight`."""
        X, y = self._read_targets(X, y)
        self._fit_one("nu-svr", X, y, sample_weight, C=parameter("C", self.C))
        self._certify()
        return self


class OneClassSVM(OutlierMixin, _OneProblem):
    """The one-class ν-SVM, in place of `sklearn.svm.OneClassSVM`.

    The other parameters and the fitted attributes are those of `SVR`. A row on the boundary, as each free
    support vector is, scores 0 and is an inlier.

    Args:
        nu: The largest share of outliers among the training rows, and the least share of support vectors.

    Attributes:
        offset_: ρ, the `score_samples` of a row on the boundary.
    """

    _impl = "one_class"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve and certify the problem. y is not used."""
        X = X if hasattr(X, "shape") or isinstance(X, Sized) else np.asarray(X)
        X, ones = self._read_training(X, np.ones(row_count(X)))
        self._fit_one("nu-one-class", X, ones, sample_weight)
        self.offset_ = -self.intercept_
        self._certify(_margin_remarks(self._reports))
        return self

    def decision_function(self, X: Any) -> Array:
        """wᵀz − ρ: negative for an outlier."""
        scores = self._scores(X)[:, 0]
        return np.where(np.abs(scores) <= boundary_width(self.offset_), 0.0, scores)

    def score_samples(self, X: Any) -> Array:
        """wᵀz."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """+1 for an inlier, and −1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def predict_certain(self, X: Any, *, diagonal: Any = None) -> Array:
        """True for each row whose prediction no exact optimum would change, whichever optimal ρ it takes.

        With a precomputed kernel, `diagonal` must give K(x, x) for each row.
        """
        low, high = self._score_bounds(X, diagonal)
        return np.where(self.predict(X) > 0, low[:, 0] > 0, high[:, 0] < 0)

    def _predicting_layout(self) -> LibsvmLayout:
        """scikit-learn has no rule for a row on the boundary, so that is moved out past them."""
        layout = super()._predicting_layout()
        return replace(layout, intercepts=layout.intercepts + boundary_width(layout.intercepts))
