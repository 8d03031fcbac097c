"""Class labels: their order, and which of two is +1."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dualgap.core.arrays import as_array, is_missing
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, frozen


def classes_of(y: Any) -> tuple[tuple[Any, ...], Array]:
    """The distinct labels in order (as numbers, where all are), and each row's index into them."""
    labels = as_array("y", y)
    if labels.dtype.kind in "fO":
        missing = np.flatnonzero(
            list(map(is_missing, labels)) if labels.dtype == object else ~np.isfinite(labels)
        )
        if len(missing):
            raise InputError(f"y[{missing[0]}] is missing, NaN or infinite; fill it or drop the row")
    try:
        distinct, index = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("y mixes labels of different types; use all numbers or all text") from None
    classes = sorted_labels(distinct.tolist())
    place = {label: n for n, label in enumerate(classes)}
    return tuple(classes), np.array([place[label] for label in distinct.tolist()], dtype=np.intp)[index]


def sorted_labels(distinct: Iterable[Any], *, ignore_case: bool = False) -> list[Any]:
    """Labels in the order whose last is +1. Numbers go by value.

    Text in Python goes by code point, so "B" comes before "a", unless all of it spells numbers. Text from
    a file has its case set aside, so "a" comes before "B".
    """
    labels = list(distinct)
    if ignore_case and any(isinstance(label, str) for label in labels):
        return sorted(labels, key=lambda label: (str(label).casefold(), str(label)))
    labels.sort()
    try:
        return [labels[n] for n in np.argsort([float(label) for label in labels], kind="stable")]
    except (TypeError, ValueError, OverflowError):
        return labels


def signs(y: Any, model: str) -> tuple[tuple[Any, ...], Array]:
    """The two labels, and y as ±1: the label that sorts last is +1."""
    classes, index = classes_of(y)
    if len(classes) == 1:
        raise InputError(
            f"{model} needs two classes, but there is only one class: every label is {classes[0]!r}"
        )
    if len(classes) > 2:
        shown = ", ".join(map(repr, classes[:5])) + (", …" if len(classes) > 5 else "")
        raise InputError(
            f"{model} needs two classes, but the target has {len(classes)} ({shown}); "
            "choose another target, or a regression model such as svr"
        )
    return classes, frozen(2.0 * index - 1)
