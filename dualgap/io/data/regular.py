"""The quick way through a long table with nothing odd in it: NumPy reads all of its rows in one pass."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.io.data.cells import LAST_EXACT, TEXT, is_number


class Parsed(NamedTuple):
    """A column of plain numbers, none of them missing or large. Its text is seldom needed."""

    values: Array
    texts: Callable[[], Array]


def regular_columns(body: str, separator: str, sample: list[list[str]]) -> list[Array | Parsed] | None:
    """The columns of lines that are each a row like those of `sample`. None if any is not, for any reason."""
    if '"' in body:  # quotes around a whole cell that needs none
        sign = re.escape(separator)
        body = re.sub(rf'"(?<![^{sign}\n]")([^{sign}"\n]*)"(?![^{sign}\n])', r"\1", body)
    # The last column is mostly the target, whose labels are taken as they are written.
    is_numeric = [all(map(is_number, cells)) for cells in zip(*sample, strict=True)]
    is_numeric[-1] = False
    if '"' in body or "#" in body or separator == " " or not any(is_numeric):
        return None
    lines = body.split("\n")
    while not lines[-1]:
        lines.pop()
    load = partial(np.loadtxt, lines, delimiter=separator, comments=None)
    try:
        table: Any = load(dtype=[("", float if numeric else object) for numeric in is_numeric], ndmin=1)
    except ValueError:
        return None
    if len(table) < len(lines):  # an empty line moves the rows' numbers
        return None
    whole = cache(partial(load, dtype=object, ndmin=2))

    def texts(place: int) -> Array:
        return _stripped(whole()[:, place])

    columns: list[Array | Parsed] = []
    for place, name in enumerate(table.dtype.names or ()):
        if not is_numeric[place]:
            columns.append(_stripped(table[name]))
        elif np.abs(values := np.ascontiguousarray(table[name])).max() < LAST_EXACT:
            columns.append(Parsed(values, partial(texts, place)))
        else:
            columns.append(texts(place))
    return columns


def _stripped(cells: Array) -> Array:
    return np.array(list(map(str.strip, cells.tolist())), dtype=TEXT)
