"""The problems that a data set poses: one, or with several classes one for each pair."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Verdict
from dualgap.core.summary import listing
from dualgap.io.data.dataset import Dataset
from dualgap.io.data.limits import MAX_CLASSES


def problem_of(data: Dataset, **settings: Any) -> Problem:
    """`settings` are keywords of `make_problem`."""
    if data.codes is None:
        return make_problem(
            X=data.exact("X"), y=data.exact("y"), sample_weight=data.exact("weights"), **settings
        )
    if len(data.classes) > 2:
        raise InputError(
            f"this needs two classes, but {_target(data)}; `dualgap fit` takes several classes, "
            "--target chooses another column, and --model svr predicts numbers"
        )
    return next(pair_problems(data, **settings))[1]


def pair_problems(data: Dataset, **settings: Any) -> Iterator[tuple[Array, Problem]]:
    """Each problem with the samples that it is on, for the pairs of classes in the order of `pairs`."""
    if data.codes is None:
        yield np.arange(len(data.rows)), problem_of(data, **settings)
        return
    _check_classes(data, data.codes)
    every_X, every_weight = data.exact("X"), data.exact("weights")
    for low, high in pairs(len(data.classes)):
        samples = np.flatnonzero((data.codes == low) | (data.codes == high))
        X = every_X if len(samples) == len(data.rows) else every_X[samples]
        weights = None if data.weights is None else every_weight[samples]
        # By code, since the reader's order of labels sets letter case aside.
        problem = make_problem(X=X, y=data.codes[samples], sample_weight=weights, **settings)
        yield samples, replace(problem, classes=(data.classes[low], data.classes[high]))


def pairs(classes: int) -> list[tuple[int, int]]:
    """Each pair of classes as (−1, +1)."""
    return list(combinations(range(classes), 2))


def joint_verdict(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    """`optimal` only if each is."""
    found = set(verdicts)
    order = (Verdict.INFEASIBLE, Verdict.NOT_OPTIMAL, Verdict.UNDECIDED, Verdict.OPTIMAL)
    return next((verdict for verdict in order if verdict in found), None)


def _target(data: Dataset) -> str:
    name = "the target" if data.layout.target_name is None else f"the target {data.layout.target_name!r}"
    return f"{name} has {len(data.classes):,} ({listing(data.layout.labels, repr, most=5)})"


def _check_classes(data: Dataset, codes: Array) -> None:
    count, advice = len(data.classes), "--model svr predicts numbers, and --target chooses another column"
    if count == 1:
        raise InputError(
            f"two classes are needed, but there is only one class: {_target(data)}; "
            "choose another --target, or --model one-class"
        )
    if count > MAX_CLASSES:
        raise LimitError(f"the limit is {MAX_CLASSES} classes, but {_target(data)}; {advice}")
    fractional = any(isinstance(label, float) and not label.is_integer() for label in data.classes)
    if count > 2 and (fractional or count > max(20, len(codes) / 2)):
        raise InputError(
            f"classes are needed, but {_target(data)} values that do not look like classes; {advice}"
        )
    if data.weights is not None:
        for code in np.flatnonzero(np.bincount(codes, data.weights) == 0):
            label = data.layout.labels[code]
            raise InputError(f"every row of the class {label!r} has the weight 0; delete them, or weigh one")
