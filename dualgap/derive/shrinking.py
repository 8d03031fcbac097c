"""Instances that are one step simpler than a counterexample, and of the same kind.

Nobody says what a user's instance must satisfy, so whatever `_traits` finds in the first one is kept.
"""

from collections.abc import Collection, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from dualgap.core.kernels import Linear
from dualgap.core.numbers import Array
from dualgap.derive.instance import Instance

PLAIN = {"C": (1.0, 2.0, 0.5, 10.0, 0.1), "epsilon": (0.5, 0.0, 1.0)}  # in our own data, the plainest first
MAX_ENTRIES = 16  # of one array, that are simplified one at a time

Changes = dict[str, Any]


def simpler(data: Instance, first: Instance, task: str, fixed: Collection[str]) -> Iterator[Instance]:
    """The boldest steps come first. `first` is the counterexample as it was found."""
    arrays = {name: value for name, value in data.given.items() if _is_numeric(value) and name not in fixed}
    if data.is_users:
        labels = {name for name in arrays if name != "X" and _holds_labels(first.given[name])}
        kept = {name: _traits(first.given[name]) for name in arrays}
    else:
        labels = set() if task == "regression" else {"y"}
        kept = {name: {"X": {"not zero"}, "sample_weight": {"positive"}}.get(name, set()) for name in arrays}
    # A Gram matrix that is given beside X must stay its Gram matrix.
    tied = {"X", "K", "Q"} if "X" in arrays and {"K", "Q"} & arrays.keys() else set()
    steps = [_shorter(data, arrays, tied), _plainer_numbers(data, fixed)]
    steps += [_plainer_entries(name, value) for name, value in arrays.items() if name not in labels | tied]
    for changes in (changes for step in steps for changes in step):
        if all(
            kept[name] <= _traits(value) and (name not in labels or _same_classes(arrays[name], value))
            for name, value in changes.items()
            if name in arrays
        ):
            yield data.changed(changes)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.ndim > 0 and value.size > 0


def _holds_labels(values: Array) -> bool:
    """±1, or whole numbers that count up from 0 or 1."""
    levels = np.unique(values).tolist()
    return levels in ([-1, 1], list(range(len(levels))), list(range(1, len(levels) + 1)))


def _same_classes(before: Array, after: Array) -> bool:
    """Of more than two, the last may go."""
    old, new = np.unique(before).tolist(), np.unique(after).tolist()
    return new == old or (len(new) > 1 and new == old[:-1])


def _is_symmetric(values: Array) -> bool:
    return values.ndim > 1 and values.shape[-1] == values.shape[-2] and np.allclose(values, values.mT)


def _traits(values: Array) -> set[str]:
    holds = {"not zero": values.any(), "positive": values.min() > 0, "negative": values.max() < 0}
    holds |= {"at least 0": values.min() >= 0, "at most 0": values.max() <= 0}
    holds["finite"] = np.isfinite(values).all()
    for axis in range(values.ndim):
        holds |= {f"sums to {total} on {axis}": np.allclose(values.sum(axis), total) for total in (0, 1)}
    if values.ndim == 2 and holds["finite"]:
        rank = np.linalg.matrix_rank(values)
        holds |= {"independent columns": rank == values.shape[1], "independent rows": rank == len(values)}
    if _is_symmetric(values) and holds["finite"]:
        least = np.linalg.eigvalsh(values).min() / (np.abs(values).max() or 1)
        holds |= {"symmetric": True, "semidefinite": least > -1e-13, "definite": least > 1e-9}
        holds["hollow"] = not np.diagonal(values, axis1=-2, axis2=-1).any()
    return {trait for trait, is_true in holds.items() if is_true}


def _shorter(data: Instance, arrays: dict[str, Array], tied: set[str]) -> Iterator[Changes]:
    """Axes of one length lose the same places, and a whole number that is that length follows them."""
    groups: dict[tuple[int, bool], list[tuple[str, int]]] = {}
    for name, values in sorted(arrays.items(), key=lambda item: item[0] != "X"):
        for axis, length in enumerate(values.shape):
            is_square = axis == 1 and length == len(values) and (name == "X" or not _is_symmetric(values))
            groups.setdefault((length, is_square), []).append((name, axis))
    for (length, _), axes in groups.items():
        names = {name for name, _ in axes}
        is_index = len(names) == 1 < len(arrays) and names != {"X"} and arrays[axes[0][0]].dtype.kind != "f"
        if is_index or (tied and ("X", 1) in axes):
            continue
        least = 1 if data.is_users or ("X", 0) not in axes else 2
        counts = [
            name for name, value in data.given.items() if isinstance(value, Integral) and value == length
        ]
        for width in dict.fromkeys(w for w in (length // 2, length // 4, 2, 1) if 0 < w <= length - least):
            for start in range(0, length, width):
                places, changes = range(start, min(start + width, length)), dict[str, Any]()
                for name, axis in axes:
                    changes[name] = np.delete(changes.get(name, arrays[name]), places, axis)
                yield changes | dict.fromkeys(counts if data.is_users else (), length - len(places))


def _plainer_numbers(data: Instance, fixed: Collection[str]) -> Iterator[Changes]:
    if not (data.is_users or data.is_linear):
        yield {"kernel": Linear()}
    for name, now in data.given.items():
        if name in fixed or not isinstance(now, Real) or isinstance(now, Integral):
            continue
        value = float(now)
        plain: tuple[float, ...] = PLAIN.get(name, ())
        if data.is_users:  # a share stays a share, and a sign stays
            plain = (0.5 if 0 < value < 1 else 2.0 if value > 1 else value, float(f"{value:.1g}"))
            plain = tuple(own for own in (*plain, float(f"{value:.2g}")) if (own == 1) == (value == 1))
        yield from ({name: own} for own in plain[: plain.index(value) if value in plain else None])


def _plainer_entries(name: str, values: Array) -> Iterator[Changes]:
    for decimals in range(3):
        if np.array_equal(rounded := values.round(decimals) + 0, values):
            break
        yield {name: rounded}
    for place in map(tuple, np.argwhere(values)[:MAX_ENTRIES]):
        for value in (0, np.sign(values[place])) if abs(values[place]) != 1 else (0,):
            changed = values.copy()
            changed[place] = value
            if _is_symmetric(values) and name != "X":
                changed.mT[place] = value
            yield {name: changed}
