"""The classifiers whose pairs vote."""

from typing import Any

import numpy as np
import sklearn.svm
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, parameter
from dualgap.estimators.pairwise import PairwiseClassifier
from dualgap.estimators.probabilistic import WithOdds
from dualgap.fitted.sklearn_kernels import check_choice
from dualgap.fitted.voting import Rule, certain_winners, log_probabilities, standings, winners

# False up to scikit-learn 1.8, and then "deprecated", which means the same.
_NO_PROBABILITY = sklearn.svm.SVC().get_params().get("probability", False)


class _Voting(PairwiseClassifier):
    def decision_function(self, X: Any) -> Array:
        """The score of `classes_[1]`; with several classes, as `decision_function_shape` says.

        "ovo" has a column for each pair, positive for its first class. "ovr" has one for each class: its
        votes, plus less than ⅓ for its summed scores.
        """
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return -scores
        return standings(scores, len(self.classes_), "votes-then-scores")

    def predict(self, X: Any) -> Array:
        """The class with the most votes. A tie goes to the first, or with `break_ties` by the scores."""
        self._check_has_model()
        rule = self._rule()
        places = winners(self._scores(X), len(self.classes_), rule)
        return self.classes_[places]

    def predict_certain(self, X: Any, *, diagonal: Any = None) -> Array:
        """True for each row whose prediction no exact optimum would change, whichever optimal b it takes.

        With a precomputed kernel, `diagonal` must give K(x, x) for each row.
        """
        return certain_winners(
            self._scores(X), self._score_bounds(X, diagonal), len(self.classes_), self._rule()
        )

    def _rule(self) -> Rule:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        return "votes-then-scores" if self.break_ties and len(self.classes_) > 2 else "votes"

    def _settings(self) -> dict[str, Any]:
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        return super()._settings()


class SVC(_Voting, WithOdds):
    """The support vector classifier, in place of `sklearn.svm.SVC`.

    Args:
        C: The cost of a violation. `numpy.inf` is the hard margin.
        kernel: "linear", "poly", "rbf", "precomputed", or a callable of two matrices. "sigmoid" is refused,
            because it is not positive semidefinite.
        degree: Of "poly".
        gamma: A number, "scale" for 1/(d·X.var()), or "auto" for 1/d.
        coef0: Of "poly".
        shrinking: No effect: the solver shrinks where that pays, and the optimum does not depend on it.
        probability: Whether to fit sigmoids to out-of-fold scores, for `predict_proba`. As in scikit-learn,
            `predict` ignores them; that of `PlattSVC` does not.
        tol: At the default or below, a relative gap of 1e-9 is proved, and a smaller `tol` is tried for,
            down to 1e-12. Above the default, the gap is tol³.
        cache_size: The MiB that the solver may spend on kernel values.
        class_weight: A dict of factors on C, or "balanced".
        verbose: Whether to print each problem's verdict.
        max_iter: The most rounds of the solver on each problem, or -1. A round is many SMO or Newton steps.
        decision_function_shape: "ovr" or "ovo".
        break_ties: Whether a tie in votes is decided by the scores.
        random_state: Draws the folds of `probability`.
        warm_start: Whether to start from the last fit, whose rows may differ. The optimum is the same.

    Attributes:
        certificate_: The `Report`; with several classes, a tuple of them that has a joint `verdict`.
        intercept_range_: For each entry of `intercept_`, the lowest and the highest optimal value.
        fit_status_: 0 if the verdict is `optimal`, else 1.

    The other fitted attributes are scikit-learn's, with the same signs and shapes.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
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

    def _gives_probabilities(self) -> bool:
        if self.probability == "deprecated" or not self.probability:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        logits = self._logits(X)
        if self._predictor.sigmoids is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return log_probabilities(logits, len(self.classes_))

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """With `probability=True`: the probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def _settings(self) -> dict[str, Any]:
        check_choice("probability", self.probability, (True, False, "deprecated"))
        return super()._settings()

    def _calibrate(self, counts: Array, weights: Array) -> list[str]:
        calibrations = self._fit_sigmoids(counts, "out-of-fold") if hasattr(self, "predict_proba") else []
        A, B = self._sigmoids()
        self.probA_, self.probB_ = -A, B  # LIBSVM's: P(first class) = 1/(1 + exp(A·its score + B))
        return self._remarks(calibrations)


class LSSVC(_Voting):
    """The least-squares SVM: min ½‖w‖² + C Σ (yₙ − wᵀzₙ)², on labels of ±1 and with no b.

    It is kernel ridge regression with alpha = 1/(2C), and every training row is a support vector. The
    parameters and the fitted attributes are those of `SVC`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"model": "lssvm", "C": parameter("C", self.C)}
