"""Looks through pipelines, searches and other wrappers for the estimators inside, and the data they saw."""

import copy
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    StratifiedShuffleSplit,
    TunedThresholdClassifierCV,
    check_cv,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dualgap.auditing.fit import other_data
from dualgap.auditing.replay import Replay, cannot_rebuild, without_traces
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense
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
    within: tuple[str, ...] = ()  # the ensembles that it is a member of, the outermost first
    name: str = ""  # among their members
    rows: Array | None = None  # those of the given X that it saw, if not all

    def thresholded(self, estimator: Any) -> Array:
        """The thresholder's predictions for X, with this estimator in it."""
        thresholder = copy.copy(self.thresholder)
        thresholder.estimator_ = estimator
        return thresholder.predict(self.X)


def unwrap(outer: Unwrapped) -> list[Unwrapped]:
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
        outer = outer if replay.y is outer.y else replace(outer, rows=None)  # they were resampled
        rebuilt_by = (*outer.rebuilt_by, *replay.rebuilt_by)
        return unwrap(replace(outer, estimator=model.steps[-1][1], X=X, y=replay.y, rebuilt_by=rebuilt_by))
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        check_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise InputError("the search kept no model; fit it with refit=True")
        return unwrap(replace(outer, estimator=model.best_estimator_))
    for kind, members_of in _ENSEMBLES.items():
        if isinstance(model, kind):
            check_fitted(model)
            if outer.y is None:
                raise InputError("y is needed: the targets that the model was fitted to")
            try:
                members = members_of(replace(outer, within=(*outer.within, kind.__name__)))
            except InputError:
                raise
            except (ValueError, TypeError, IndexError) as error:
                raise other_data(f"its {kind.__name__} refuses y ({error})", "give the y of fit") from error
            return [inner for member in members for inner in unwrap(member)]
    return [outer]


def _member(outer: Unwrapped, estimator: Any, name: str, y: Any) -> Unwrapped:
    return replace(outer, estimator=estimator, y=y, name=", ".join(filter(None, [outer.name, name])))


def _calibrated(outer: Unwrapped) -> list[Unwrapped]:
    model, y, title = outer.estimator, outer.y, "the folds of CalibratedClassifierCV"
    estimators = [each.estimator for each in model.calibrated_classifiers_]
    is_prefit = isinstance(estimators[0], FrozenEstimator) or model.cv == "prefit"
    if not (
        is_prefit
        or has_fit_parameter(estimators[0], "sample_weight")
        or get_config()["enable_metadata_routing"]
    ):
        outer = replace(outer, sample_weight=None)  # they went to the calibration alone
    if not is_prefit and not np.isin(estimators[0].classes_, model.classes_).all():
        y = np.searchsorted(model.classes_, y)  # temperature scaling numbers labels of text
    if is_prefit or not model.ensemble:
        return [_member(outer, estimators[0], "", y)]
    splits = _training_rows(title, check_cv(model.cv, y, classifier=True), outer, len(estimators))
    return [
        _on_rows(_member(outer, estimator, f"fold {fold}", y), rows, title)
        for fold, (estimator, rows) in enumerate(zip(estimators, splits, strict=True))
    ]


def _against_the_rest(outer: Unwrapped) -> list[Unwrapped]:
    model = outer.estimator
    columns, classes = dense(model.label_binarizer_.transform(outer.y)).T, model.classes_.tolist()
    return [
        _member(outer, estimator, f"{label!r} against the rest", column)
        for estimator, label, column in zip(model.estimators_, classes[-len(columns) :], columns, strict=True)
        if hasattr(estimator, "classes_")  # a label that every row has, or none, needs no model
    ]


def _each_target(outer: Unwrapped) -> list[Unwrapped]:
    pairs = zip(outer.estimator.estimators_, np.asarray(outer.y).reshape(len(outer.y), -1).T, strict=True)
    return [_member(outer, estimator, f"target {n}", column) for n, (estimator, column) in enumerate(pairs)]


def _transformed_target(outer: Unwrapped) -> list[Unwrapped]:
    y = np.asarray(outer.y, dtype=float)
    with without_traces():
        seen = np.asarray(outer.estimator.transformer_.transform(y.reshape(len(y), -1).copy()))
    return [_member(outer, outer.estimator.regressor_, "", seen.ravel() if seen.shape[1:] == (1,) else seen)]


_ENSEMBLES = {
    CalibratedClassifierCV: _calibrated,
    OneVsRestClassifier: _against_the_rest,
    MultiOutputRegressor: _each_target,
    MultiOutputClassifier: _each_target,
    TransformedTargetRegressor: _transformed_target,
}


def _training_split(outer: Unwrapped) -> Unwrapped:
    """Without `refit`, a tuned threshold's estimator is trained on one side of one split."""
    model, name = outer.estimator, "TunedThresholdClassifierCV(refit=False)"
    if isinstance(model.cv, Real):
        splitter = StratifiedShuffleSplit(1, test_size=model.cv, random_state=model.random_state)
    else:
        splitter = check_cv(model.cv, outer.y, classifier=True)
    return _on_rows(outer, _training_rows(name, splitter, outer, 1)[0], name)


def _training_rows(name: str, splitter: Any, outer: Unwrapped, count: int) -> list[Array]:
    """Of a splitter's first so many splits."""
    splitter = copy.deepcopy(splitter)  # drawing from it would move the model's own generator
    try:
        with without_traces():
            splits, again = (
                [rows for rows, _ in islice(splitter.split(outer.X, outer.y), count)] for _ in range(2)
            )
    except (ValueError, TypeError) as error:
        raise cannot_rebuild(name, f"its split cannot be made again ({error})") from error
    if len(splits) < count:
        raise cannot_rebuild(name, "its splits came from an iterator, which is used up")
    if not all(map(np.array_equal, splits, again)):
        raise cannot_rebuild(name, "it trains on a split that is drawn at random")
    return splits


def _on_rows(outer: Unwrapped, rows: Array, step: str) -> Unwrapped:
    X, y, weights = outer.X, outer.y, outer.sample_weight
    return replace(
        outer,
        X=take_rows(X, rows),
        y=take_rows(y, rows),
        sample_weight=take_rows(weights, rows) if np.ndim(weights) else weights,
        rebuilt_by=(*outer.rebuilt_by, step),
        rows=np.asarray(rows) if outer.rows is None else outer.rows[rows],
    )


def check_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"this {type(model).__name__} is not fitted; call its fit first") from None
