"""scikit-learn's scorers, applied to held-out answers that are known already."""

import difflib
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import Tags

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.wording import listing
from dualgap.fitted.voting import standings


class _Answers(BaseEstimator):
    """Stands in for a fitted model. Its X is a list of places among the answers."""

    def __init__(self, labels: Array | None, predictions: Array, scores: Array | None) -> None:
        self.labels, self.predictions, self.scores = labels, predictions, scores
        self.classes_, self.gave_scores = labels, False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.labels is None else "classifier"
        return tags

    def predict(self, places: Array) -> Array:
        return self.named(self.predictions[places])

    def decision_function(self, places: Array) -> Array:
        assert self.scores is not None and self.labels is not None
        self.gave_scores, scores, count = True, self.scores[places], len(self.labels)
        return scores[:, 0] if count == 2 else standings(scores, count, "votes-then-scores")

    def named(self, targets: Array) -> Array:
        return targets if self.labels is None else self.labels[targets.astype(int)]


def positive_class(classes: Sequence[Any]) -> Any:
    """Of two classes, the one that precision, recall and F1 are about: 1, or else the later one."""
    return classes[0] if classes[0] == 1 else classes[1]


def _labels(classes: Sequence[Any]) -> Array | None:
    """The classes as the scorers get them: their places, unless the scorers know what to do with them."""
    if not classes:
        return None
    are_whole = all(
        isinstance(label, int | float) and abs(label) < 2**53 and not label % 1 for label in classes
    )
    return np.array(classes) if are_whole and (len(classes) > 2 or 1 in classes) else np.arange(len(classes))


def check_scoring(name: Any, classes: Sequence[Any], targets: Array) -> bool:
    """Refuse a scorer that does not suit these targets. Returns whether it asks for the scores wᵀz + b."""
    if not isinstance(name, str) or name not in get_scorer_names():
        close = difflib.get_close_matches(str(name), get_scorer_names())
        examples = close or ["balanced_accuracy", "f1", "roc_auc", "r2"]
        raise InputError(
            f"scoring takes one of scikit-learn's names, such as {listing(examples)}, not {name!r}"
        )
    answers = _Answers(_labels(classes), targets, np.zeros((len(targets), math.comb(len(classes), 2))))
    advice = "balanced_accuracy or f1_macro" if classes else "r2 or neg_mean_absolute_error"
    try:
        _score(name, answers, np.arange(len(targets)), targets, np.ones(len(targets)))
    except (AttributeError, AssertionError):
        raise InputError(f"{name} needs probabilities or classes that select has not; use {advice}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} cannot score this target ({error}); use {advice}") from None
    return answers.gave_scores


def fold_scores(
    name: str,
    classes: Sequence[Any],
    targets: Array,
    weights: Array,
    starts: Array,
    predictions: Array,
    scores: Array | None,
) -> Array:
    """The score of each run of held-out rows, which begins at one of `starts`."""
    answers, found = _Answers(_labels(classes), predictions, scores), []
    for fold, places in enumerate(np.split(np.arange(len(targets)), starts[1:])):
        try:
            found.append(_score(name, answers, places[weights[places] > 0], targets, weights))
        except ValueError as error:
            raise InputError(f"{name} cannot score fold {fold} ({error}); use another scoring") from None
        if not math.isfinite(found[-1]):
            raise InputError(
                f"{name} is not defined on fold {fold}, which holds out too few rows or lacks a class; "
                "use fewer folds, or larger hold-outs"
            )
    return np.array(found)


def _score(name: str, answers: _Answers, places: Array, targets: Array, weights: Array) -> float:
    weighted = {} if (weights == 1).all() else {"sample_weight": weights[places]}
    with warnings.catch_warnings(action="ignore"):  # of a class that is never predicted
        return float(get_scorer(name)(answers, places, answers.named(targets[places]), **weighted))
