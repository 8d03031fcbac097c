"""The linear SVMs of scikit-learn, whose intercept is penalised and whose classes stand against the rest."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import sklearn.svm
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel, Linear
from dualgap.core.numbers import Array, Matrix, dense, parameter
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report
from dualgap.estimators.base import CertifiedEstimator
from dualgap.estimators.exporting import twin_of
from dualgap.estimators.inputs import class_weights, present_classes, sample_weights
from dualgap.estimators.parameters import Effort
from dualgap.estimators.regression import CertifiedRegressor
from dualgap.fitted.liblinear import against_the_rest, model_of, with_constant
from dualgap.fitted.pairs import Labels
from dualgap.fitted.predictor import Predictor
from dualgap.fitted.reports import Reports
from dualgap.fitted.sklearn_kernels import check_choice
from dualgap.fitted.voting import Rule, certain_winners, winners
from dualgap.verifier.corollaries.certainty import Bounds, score_bounds

# For each penalty and loss, the values of `dual` that scikit-learn takes. Here it chooses nothing.
_DUAL = {
    ("l2", "hinge"): (True,),
    ("l2", "squared_hinge"): (True, False),
    ("l1", "squared_hinge"): (False,),
    ("l2", "epsilon_insensitive"): (True,),
    ("l2", "squared_epsilon_insensitive"): (True, False),
}


class _LinearMachine(CertifiedEstimator):
    coef_: Matrix
    intercept_: Array | float

    def slim(self) -> Self:
        return copy.deepcopy(super().slim())  # `coef_` is the user's to change

    slim.__doc__ = CertifiedEstimator.slim.__doc__

    def _exported(self, kind: type) -> Any:
        check_is_fitted(self)
        model = twin_of(self, kind)
        model.coef_, model.intercept_ = self.coef_.copy(), copy.copy(self.intercept_)
        return model

    def _check_arguments(self, penalty: str) -> None:
        check_choice("dual", self.dual, ("auto", True, False))
        allowed = _DUAL.get((penalty, self.loss), ())
        if not allowed or self.dual not in ("auto", *allowed):
            advice = "dual='auto'" if allowed else "loss='squared_hinge'"
            raise InputError(
                f"Unsupported set of arguments, as in scikit-learn: penalty={penalty!r}, loss={self.loss!r}, "
                f"dual={self.dual!r}; use {advice}"
            )

    def _training_rows(self, X: Matrix) -> Matrix:
        scaling = (
            float(parameter("intercept_scaling", self.intercept_scaling)) if self.fit_intercept else None
        )
        self._constant = scaling
        return with_constant(X, scaling)

    def _solve(self, problems: Iterable[Problem]) -> None:
        reports, rounds = zip(*map(Effort.of(self.tol, self.max_iter).solve, problems), strict=True)
        W = [np.zeros(report.problem.n_features) if report.w is None else report.w for report in reports]
        self._keep(reports, np.array(W), max(rounds))

    def _keep(self, reports: Sequence[Any], W: Array, rounds: int) -> None:
        self._reports, self.n_iter_ = Reports(reports), rounds
        if self._constant is None:
            self.coef_, self.intercept_ = W, 0.0
        else:
            self.coef_, self.intercept_ = W[:, :-1].copy(), self._constant * W[:, -1]

    @property
    def _predictor(self) -> Predictor:
        weights = self.coef_.T if self.coef_.ndim == 2 else self.coef_[:, None]
        return Predictor(weights, np.broadcast_to(self.intercept_, weights.shape[1]))

    def _stated_kernel(self) -> Kernel:
        return Linear()

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._predictor.scores(self._checked(X))

    def _score_bounds(self, X: Any, diagonal: Any = None) -> Bounds:
        reports = self._whole_reports()
        if not isinstance(reports[0], Report):
            raise InputError("predict_certain needs penalty='l2' and multi_class='ovr'")
        rows = with_constant(self._checked(X), self._constant)
        low, high = np.transpose([score_bounds(report, rows) for report in reports], (1, 2, 0))
        return low, high


class LinearSVC(ClassifierMixin, _LinearMachine):
    """The linear support vector classifier, in place of `sklearn.svm.LinearSVC`.

    Args:
        penalty: "l2" for ½‖w‖², or "l1" for ‖w‖₁, which is proved as a convex program by `dg.verify`.
        loss: "squared_hinge" or "hinge".
        dual: No effect, but what scikit-learn refuses is refused.
        tol: As for `SVC`: at 1e-3 or below, a relative gap of 1e-9 is proved.
        C: The cost of a violation.
        multi_class: "ovr" for each class against the rest. "crammer_singer" is one convex program for all
            classes, which ignores `penalty`, `loss` and `dual`.
        fit_intercept: Whether to add a constant feature. Its weight is penalised like any other.
        intercept_scaling: The value of that feature.
        class_weight: A dict of factors on C, or "balanced".
        verbose: Whether to print each problem's verdict.
        random_state: No effect.
        max_iter: The most rounds of the solver on each problem. A convex program has no such limit.

    Attributes:
        certificate_: The report; for several classes against the rest, a tuple with a joint `verdict`.

    The other fitted attributes are scikit-learn's.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify one problem for each class, or one in all for two classes."""
        X, y = self._read_training(X, y)
        check_classification_targets(y)
        check_choice("penalty", self.penalty, ("l1", "l2"))
        check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        check_choice("multi_class", self.multi_class, ("ovr", "crammer_singer"))
        rows, weights, C = (
            self._training_rows(X),
            sample_weights(sample_weight, len(y)),
            parameter("C", self.C),
        )
        classes, codes = np.unique(y, return_inverse=True)
        factors = class_weights(self.class_weight, classes, y, weights.astype(float))
        present, codes = present_classes(codes, weights * factors[codes])
        self.classes_, factors = classes[present], factors[present]
        labels, weights = Labels(tuple(self.classes_.tolist()), codes), weights * (codes >= 0)
        if self.multi_class == "crammer_singer":
            self._solve_jointly(rows, labels, weights * factors[codes], float(C))
        else:
            self._check_arguments(self.penalty)
            positives = range(len(self.classes_)) if len(self.classes_) > 2 else [1]
            problems = against_the_rest(
                rows, labels, positives, weights, factors, model=model_of(self.loss), C=C
            )
            (self._solve if self.penalty == "l2" else self._solve_with_l1)(problems)
        self._certify()
        return self

    def decision_function(self, X: Any) -> Array:
        """The score of `classes_[1]`; with several classes, that of each."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The class of the highest score; of equal ones, the first."""
        places = winners(self._scores(X), len(self.classes_), self._rule())
        return self.classes_[places]

    def predict_certain(self, X: Any) -> Array:
        """True for each row whose prediction the exact optimum would not change."""
        return certain_winners(self._scores(X), self._score_bounds(X), len(self.classes_), self._rule())

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix, which pays with `penalty="l1"`."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array again."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self

    def to_sklearn(self) -> Any:
        """The same optimum as a fitted `sklearn.svm.LinearSVC`, which predicts without dualgap."""
        return self._exported(sklearn.svm.LinearSVC)

    def _rule(self) -> Rule:
        return "one-against-rest" if len(self.classes_) > 2 else "votes"

    def _solve_with_l1(self, problems: Iterable[Problem]) -> None:
        from dualgap.estimators.linear_programs import l1_svm  # loads cvxpy

        effort = Effort.of(self.tol, self.max_iter)
        reports, W = zip(*(l1_svm(problem, effort) for problem in problems), strict=True)
        self._keep(reports, np.array(W), max(len(report.route) for report in reports))

    def _solve_jointly(self, X: Matrix, labels: Labels, weights: Array, C: float) -> None:
        from dualgap.estimators.linear_programs import crammer_singer  # loads cvxpy

        report, W = crammer_singer(X, labels, weights, C, Effort.of(self.tol, self.max_iter))
        self._keep([report], W if len(W) > 2 else W[1:] - W[:1], len(report.route))


class LinearSVR(CertifiedRegressor, _LinearMachine):
    """Linear support vector regression, in place of `sklearn.svm.LinearSVR`.

    The other parameters, and the fitted attributes, mean what those of `LinearSVC` do.

    Args:
        epsilon: Half the width of the tube within which an error costs nothing.
        loss: "epsilon_insensitive" or "squared_epsilon_insensitive".
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify the problem. A row's cost is C times its `sample_weight`."""
        X, y = self._read_targets(X, y)
        check_choice("loss", self.loss, ("epsilon_insensitive", "squared_epsilon_insensitive"))
        self._check_arguments("l2")
        rows, weights = self._training_rows(X), sample_weights(sample_weight, len(y))
        settings = {"C": parameter("C", self.C), "epsilon": self.epsilon, "sample_weight": weights}
        self._solve([make_problem(model_of(self.loss), rows, y, **settings)])
        self.coef_ = self.coef_[0]
        self._certify()
        return self

    def to_sklearn(self) -> Any:
        """The same optimum as a fitted `sklearn.svm.LinearSVR`, which predicts without dualgap."""
        return self._exported(sklearn.svm.LinearSVR)
