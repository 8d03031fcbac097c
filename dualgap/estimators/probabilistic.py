"""The classifiers that predict the likeliest class."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dualgap.api.calibration import Calibration, calibrate, draw_folds, scores_of
from dualgap.api.platt import VARIANTS
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, parameter
from dualgap.core.report import Report
from dualgap.estimators.pairwise import PairwiseClassifier
from dualgap.fitted.sklearn_kernels import check_choice
from dualgap.fitted.together import held_out_scores
from dualgap.fitted.voting import Rule, certain_winners, log_probabilities
from dualgap.solvers.sigmoid import fit_sigmoid, targets_of
from dualgap.verifier.corollaries.calibration import (
    fitted_score_bounds,
    logit_bounds,
    sigmoid_radius,
    stays_separated,
)
from dualgap.verifier.corollaries.certainty import NEARLY_EQUAL, Bounds


class WithOdds(PairwiseClassifier):
    """A classifier that may have a sigmoid for each pair."""

    def _fit_sigmoids(self, counts: Array, variant: str, *, keeps_folds: bool = False) -> list[Calibration]:
        """Give the predictor its sigmoids, unless some pair has no model.

        Unless it `keeps_folds` as reports, the folds of small pairs are solved together.
        """
        random, effort, source = check_random_state(self.random_state), self._effort(), self._pairs
        if any(report.b is None for report in self._reports):
            return []
        targets = (
            source.targets(self._rows)
            if source
            else [(r.problem.y, r.problem.weights) for r in self._reports]
        )
        folds, together = [draw_folds(y, weights, variant, random) for y, weights in targets], {}
        if source and not keeps_folds and math.isinf(effort.rounds):
            together = held_out_scores(source, folds, effort.tightest_gap, effort.memory)

        def calibrated(place: int, rows: Array, svm: Report) -> Calibration:
            (y, weights), scores = targets[place], together.get(place)
            if scores is None or np.ptp(scores_of(svm)[weights > 0]) < NEARLY_EQUAL:
                return calibrate(
                    svm, variant, folds[place], lambda fold: effort.solve(fold, svm)[0], counts[rows]
                )
            return Calibration(
                fit_sigmoid(scores, y, counts[rows] * (weights > 0), smoothed=True), scores, (), False
            )

        calibrations = list(map(calibrated, count(), self._rows, self._reports))
        sigmoids = np.transpose([(each.sigmoid.A, each.sigmoid.B) for each in calibrations])
        self._predictor = replace(self._predictor, sigmoids=sigmoids)
        return calibrations

    def _remarks(self, calibrations: Sequence[Calibration]) -> list[str]:
        remarks, gap = [], self._effort().gap
        if any(each.unproved for each in calibrations):
            remarks.append("an SVM behind the out-of-fold scores is not proved optimal")
        if not all(each.sigmoid.certified(gap) for each in calibrations):
            remarks.append("a sigmoid's A and B are not proved optimal")
        if any(each.sigmoid.separated for each in calibrations):
            remarks.append(
                "the scores separate the classes, so the plain fit has no minimiser; it was smoothed"
            )
        return remarks

    def _sigmoids(self) -> Array:
        """A and B, as two rows."""
        return np.empty((2, 0)) if self._predictor.sigmoids is None else self._predictor.sigmoids.copy()

    def _logits(self, X: Any) -> Array:
        X = self._read(X)
        return self._predictor.logits(self._view(X))


class _Likeliest(WithOdds):
    def decision_function(self, X: Any) -> Array:
        """The log odds of `classes_[1]`; with several classes, the log probability of each."""
        logits = self._logits(X)
        return logits[:, 0] if len(self.classes_) == 2 else log_probabilities(logits, len(self.classes_))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, without underflow."""
        return log_probabilities(self._logits(X), len(self.classes_))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """The class of the highest probability; of equal ones, the first."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_certain(self, X: Any, *, diagonal: Any = None) -> Array:
        """True for each row whose prediction no exact optimum would change.

        With a precomputed kernel, `diagonal` must give K(x, x) for each row.
        """
        return certain_winners(
            self._logits(X), self._logit_bounds(X, diagonal), len(self.classes_), self._rule()
        )

    def to_sklearn(self) -> Any:
        """For two classes: a fitted `sklearn.svm.SVC` whose `decision_function` is these log odds."""
        self._check_has_model()
        if len(self.classes_) > 2:
            raise InputError(
                "no model of scikit-learn predicts the likeliest of several classes from their pairs; "
                "use slim() or dg.save, or fit an SVC"
            )
        A, B = (1.0, 0.0) if self._predictor.sigmoids is None else self._predictor.sigmoids[:, 0]
        layout = self._predicting_layout()  # LIBSVM's scores are the negated ones
        layout = replace(layout, coefficients=A * layout.coefficients, intercepts=A * layout.intercepts - B)
        return self._exported(layout, np.array([[1.0], [0.0]]), self._predictor.logits)

    def _rule(self) -> Rule:
        return "coupling"

    def _logit_bounds(self, X: Any, diagonal: Any) -> Bounds:
        return self._score_bounds(X, diagonal)


class KernelLogisticRegression(_Likeliest):
    """Kernel logistic regression: min ½‖w‖² + C Σ ln(1 + exp(−yₙfₙ)).

    Every training row is a support vector. Several classes are fitted one against one, and their
    probabilities coupled. The other parameters, and the fitted attributes, are those of `SVC`.

    Args:
        fit_intercept: Whether f has a free b. The textbook model has none.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _settings(self) -> dict[str, Any]:
        return {"model": "logistic" if self.fit_intercept else "kernel-logistic", "C": parameter("C", self.C)}


class PlattSVC(_Likeliest):
    """Platt's probabilistic SVM: an `SVC`, then the probability θ(A·score + B).

    `predict` and `decision_function` follow the probabilities. The fitted attributes are the SVM's, with
    `A_` and `B_` for each pair of classes. The other parameters are those of `SVC`.

    Args:
        variant: What the sigmoid is fitted to. "plain": targets of 1 and 0. "smoothed": targets pulled
            inward by one row a class. "out-of-fold": those, on scores from five folds; it takes five more
            fits, and is the one to use where the SVM fits its training rows much better than new ones.
        random_state: Draws the folds of "out-of-fold".
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        variant: str = "smoothed",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _settings(self) -> dict[str, Any]:
        check_choice("variant", self.variant, VARIANTS)
        return super()._settings()

    def _calibrate(self, counts: Array, weights: Array) -> list[str]:
        calibrations = self._fit_sigmoids(weights, self.variant, keeps_folds=True)
        self._held_out = self.variant == "out-of-fold"
        pairs = zip(calibrations, self._reports, self._rows, strict=False)
        self._sigmoid_radii = np.array([_radius(each, svm, weights[rows]) for each, svm, rows in pairs])
        A, B = self._sigmoids()
        self.A_, self.B_ = A, self._sign * B
        return self._remarks(calibrations)

    def _logit_bounds(self, X: Any, diagonal: Any) -> Bounds:
        bounds, (A, B) = self._score_bounds(X, diagonal, fixed_b=not self._held_out), self._sigmoids()
        return logit_bounds(bounds, A, B, self._sigmoid_radii)


def _radius(calibration: Calibration, svm: Report, weights: Array) -> float:
    """The verifier's bound on how far an exact optimum's (A, B) is, where that is fitted in the same way."""
    sigmoid, kept = calibration.sigmoid, weights > 0
    low, high = fitted_score_bounds(svm, calibration.folds)
    y, weights, bounds = svm.problem.y[kept], weights[kept], (low[kept], high[kept])
    if calibration.is_constant or (sigmoid.separated and not stays_separated(y, bounds)):
        return math.inf
    targets = targets_of(y, weights, sigmoid.smoothed)
    return sigmoid_radius(
        sigmoid.A, sigmoid.B, calibration.scores[kept], bounds, targets, weights / weights.sum()
    )
