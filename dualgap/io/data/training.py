"""The problems that a data set poses: one, or with several classes one for each pair."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem, make_problem
from dualgap.core.wording import listing
from dualgap.fitted.pairs import Labels, check_classes, pair_problems
from dualgap.io.data.dataset import Dataset

_MANY_CLASSES = 20  # more than this, with under two rows each, are taken for a regression's values


def problem_of(data: Dataset, **settings: Any) -> Problem:
    """The one problem of data with at most two classes. `settings` are keywords of `make_problem`."""
    if len(data.classes) > 2:
        raise InputError(
            f"this needs two classes, but {_target(data)}; `dualgap fit` takes several classes, "
            "--target chooses another column, and --model svr predicts numbers"
        )
    return next(problems_of(data, **settings))[1]


def problems_of(data: Dataset, **settings: Any) -> Iterator[tuple[Array, Problem]]:
    """Each problem, with the samples that it is on."""
    X, weights = data.exact("X"), data.exact("weights")
    if data.codes is None:
        problem = make_problem(X=X, y=data.exact("y"), sample_weight=weights, **settings)
        yield np.arange(len(data.rows)), problem
    else:
        yield from pair_problems(X, checked_labels(data), weights, **settings)


def checked_labels(data: Dataset) -> Labels:
    """The classes in the reader's order, if they can be trained on."""
    assert data.codes is not None
    labels, count = Labels(data.classes, data.codes), len(data.classes)
    advice = "--model svr predicts numbers, and --target chooses another column"
    if count == 1:
        advice = "choose another --target, or --model one-class"
    check_classes(labels, data.weights, _target(data), advice)
    if count > max(_MANY_CLASSES, len(data.rows) / 2):
        raise InputError(
            f"classes are needed, but {_target(data)} values that do not look like classes; {advice}"
        )
    return labels


def _target(data: Dataset) -> str:
    name = "the target" if data.layout.target_name is None else f"the target {data.layout.target_name!r}"
    return f"{name} has {len(data.classes):,} ({listing(data.layout.labels, repr, most=5)})"
