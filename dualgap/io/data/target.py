"""The target of a data set: class labels in their order, or the values of a regression."""

from dataclasses import replace

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.io.data.cells import is_missing_text, levels_of
from dualgap.io.data.dataset import Dataset
from dualgap.io.data.numeric import numbers_in


def with_target(data: Dataset, target: Array | None, task: str, mark: str, needed: bool) -> Dataset:
    """`target` holds text, or numbers that were read already. Unless needed, it is taken only if whole."""
    if task == "one-class":
        return replace(data, notes=(*data.notes, "labels are not used")) if target is not None else data
    if target is None:
        if needed:
            raise InputError("it has no target column; name one with --target")
        return data
    if target.dtype.kind == "f":
        return replace(data, y=target)
    if not needed and is_missing_text(target).any():
        return replace(data, notes=(*data.notes, "the target has missing values, so it is not used"))
    if task == "regression":
        try:
            return replace(data, y=numbers_in(target, mark, data.rows, "target", "target", False))
        except InputError:
            return replace(data, notes=(*data.notes, "the target is not all numbers, so it is not used"))
    levels = levels_of(target.tolist(), mark, data.layout.options.keep_case)
    return replace(
        data,
        layout=replace(data.layout, labels=levels.written),
        y=label_array(levels.values)[levels.codes],
        classes=levels.values,
        codes=levels.codes,
        notes=(*data.notes, *levels.notes("labels")),
    )


def label_array(classes: tuple[object, ...]) -> Array:
    """Labels in an array that is indexed by class. One long label does not widen every entry."""
    long = any(isinstance(label, str) and len(label) > 16 for label in classes)
    return np.array(classes, dtype=object if long else None)
