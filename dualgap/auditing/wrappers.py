"""Looks through pipelines, searches and other wrappers for the estimator inside, and the data that it saw."""

import copy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    StratifiedShuffleSplit,
    TunedThresholdClassifierCV,
    check_cv,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from dualgap.auditing.replay import Replay, cannot_rebuild
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.fitted.sklearn_private import take_rows


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """An estimator, with what its own `fit` was given."""

    estimator: Any
    X: Any
    y: Any
    sample_weight: Any
    rebuilt_by: tuple[str, ...] = ()  # the steps whose output in training had to be made again
    thresholder: Any = None  # a wrapper that turns the estimator's scores into classes in its own way

    def thresholded(self, estimator: Any) -> Array:
        """The thresholder's predictions for X, with this estimator in it."""
        thresholder = copy.copy(self.thresholder)
        thresholder.estimator_ = estimator
        return thresholder.predict(self.X)


def unwrap(outer: Unwrapped) -> Unwrapped:
    model = outer.estimator
    if isinstance(model, FrozenEstimator):
        return unwrap(replace(outer, estimator=model.estimator))
    if isinstance(model, FixedThresholdClassifier):  # it may wrap a fitted estimator, and never be fitted
        inner = getattr(model, "estimator_", model.estimator)
        return unwrap(replace(outer, estimator=inner, thresholder=outer.thresholder or model))
    if isinstance(model, TunedThresholdClassifierCV):
        check_fitted(model)
        if not model.refit and model.cv != "prefit":
            outer = _training_split(outer)
        return unwrap(replace(outer, estimator=model.estimator_, thresholder=outer.thresholder or model))
    if isinstance(model, Pipeline):
        check_fitted(model)
        replay = Replay(outer.y)
        X = replay.through(model.steps[:-1], outer.X)
        rebuilt_by = (*outer.rebuilt_by, *replay.rebuilt_by)
        return unwrap(replace(outer, estimator=model.steps[-1][1], X=X, y=replay.y, rebuilt_by=rebuilt_by))
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        check_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise InputError("the search kept no model; fit it with refit=True")
        return unwrap(replace(outer, estimator=model.best_estimator_))
    return outer


def _training_split(outer: Unwrapped) -> Unwrapped:
    """Without `refit`, a tuned threshold's estimator is trained on one side of one split."""
    model, name = outer.estimator, "TunedThresholdClassifierCV(refit=False)"
    if isinstance(model.cv, Real):
        splitter = StratifiedShuffleSplit(1, test_size=model.cv, random_state=model.random_state)
    else:
        splitter = check_cv(model.cv, outer.y, classifier=True)
    splitter = copy.deepcopy(splitter)  # drawing from it would move the model's own generator
    try:
        rows, again = (next(iter(splitter.split(outer.X, outer.y)))[0] for _ in range(2))
    except (ValueError, TypeError) as error:
        raise cannot_rebuild(name, f"its split cannot be made again ({error})") from error
    if not np.array_equal(rows, again):
        raise cannot_rebuild(name, "it trains on a split that is drawn at random")
    X, y, weights = outer.X, outer.y, outer.sample_weight
    return replace(
        outer,
        X=take_rows(X, rows),
        y=take_rows(y, rows),
        sample_weight=take_rows(weights, rows) if np.ndim(weights) else weights,
        rebuilt_by=(*outer.rebuilt_by, name),
    )


def check_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit first") from None
