"""The classifiers that predict the likeliest class."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import check_random_state

from dualgap.api.other_models import VARIANTS
from dualgap.core.numbers import Array, parameter
from dualgap.estimators.calibration import Calibration, calibrate, standings
from dualgap.estimators.pairwise import PairwiseClassifier
from dualgap.estimators.parameters import check_choice
from dualgap.verifier.corollaries.certainty import Bounds, outward, surely_wins


class WithOdds(PairwiseClassifier):
    """A classifier that may have a sigmoid for each pair."""

    _calibrations: tuple[Calibration, ...] = ()

    def _fit_sigmoids(self, counts: Array, variant: str) -> list[str]:
        random, effort = check_random_state(self.random_state), self._effort()
        if any(report.scores is None for report in self._reports):
            return []
        self._calibrations = tuple(
            calibrate(report, counts[rows], variant, random, effort)
            for rows, report in zip(self._rows, self._reports, strict=True)
        )
        return [doubt for each in self._calibrations for doubt in each.doubts]

    def _sigmoids(self) -> Array:
        """A and B, as two rows."""
        return np.array([(each.sigmoid.A, each.sigmoid.B) for each in self._calibrations]).reshape(-1, 2).T

    def _logits(self, X: Any) -> Array:
        scores, (A, B) = self._scores(X), self._sigmoids()
        return A * scores + B if self._calibrations else scores

    def _log_probabilities(self, logits: Array) -> Array:
        return log_softmax(standings(logits, logits, len(self.classes_)), axis=1)


class _Likeliest(WithOdds):
    def decision_function(self, X: Any) -> Array:
        """The log odds of `classes_[1]`; with several classes, the log probability of each."""
        logits = self._logits(X)
        return logits[:, 0] if len(self.classes_) == 2 else self._log_probabilities(logits)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, without underflow."""
        return self._log_probabilities(self._logits(X))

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
        (low, high), count = self._logit_bounds(X, diagonal), len(self.classes_)
        least, most = standings(low, high, count), standings(high, low, count)
        return surely_wins(self.predict_proba(X).argmax(axis=1), outward(least, most, count * (1 - least)))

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
        self._calibrations, self._held_out = (), self.variant == "out-of-fold"
        doubts = self._fit_sigmoids(weights, self.variant)
        A, B = self._sigmoids()
        self.A_, self.B_ = A, self._sign * B
        return doubts

    def _logit_bounds(self, X: Any, diagonal: Any) -> Bounds:
        low, high = self._score_bounds(X, diagonal, fixed_b=not self._held_out)
        each = [pair.logit_bounds(low[:, k], high[:, k]) for k, pair in enumerate(self._calibrations)]
        low, high = np.transpose(each, (1, 2, 0))
        return low, high
