"""The quick way through a long table with nothing odd in it: a library reads all of its rows in one pass."""

import csv
import io
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.io.data.cells import LAST_EXACT, TEXT, is_number

PANDAS_FROM = 2**23  # characters; its parser is several times as fast as NumPy's, but takes a while to load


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
    parse = partial(
        _by_pandas if len(body) >= PANDAS_FROM and _pandas_rounds_correctly() else _by_numpy, body, separator
    )
    try:
        table = parse(is_numeric)
    except ValueError:
        return None
    whole = cache(partial(parse, [False] * len(is_numeric)))

    def texts(place: int) -> Array:
        return _stripped(whole()[place])

    columns: list[Array | Parsed] = []
    for place, cells in enumerate(table):
        if not is_numeric[place]:
            columns.append(_stripped(cells))
        elif np.abs(values := np.ascontiguousarray(cells)).max() < LAST_EXACT:
            columns.append(Parsed(values, partial(texts, place)))
        else:
            columns.append(texts(place))
    return columns


def _by_numpy(body: str, separator: str, is_numeric: list[bool]) -> list[Array]:
    lines, types = body.rstrip("\n").split("\n"), [("", float if flag else object) for flag in is_numeric]
    table: Any = np.loadtxt(lines, types, comments=None, delimiter=separator, ndmin=1)
    if len(table) < len(lines):
        raise ValueError("an empty line moves the rows' numbers")
    return [table[name] for name in table.dtype.names]


@cache
def _pandas_rounds_correctly() -> bool:
    """Before 3.1 its fast parser could be off in the last digit."""
    from importlib.metadata import version

    return tuple(map(int, version("pandas").split(".")[:2])) >= (3, 1)


def _by_pandas(body: str, separator: str, is_numeric: list[bool]) -> list[Array]:
    import pandas

    content = (body.rstrip("\n") if body.endswith("\n\n") else body).encode()
    table = pandas.read_csv(
        io.BytesIO(content),
        sep=separator,
        header=None,
        dtype={place: float if flag else object for place, flag in enumerate(is_numeric)},
        engine="c",
        # Pieces are quicker, but one that holds only "true" and "false" in a column would pass for numbers.
        low_memory=not any(letter in content for letter in b"rRlL"),
        na_filter=False,
        quoting=csv.QUOTE_NONE,
        skip_blank_lines=False,
    )
    if np.count_nonzero(np.frombuffer(content, np.uint8) == ord(separator)) != table.size - len(table):
        raise ValueError("pandas refuses a long row, but fills a short one")
    return [column.to_numpy() for _, column in table.items()]


def _stripped(cells: Array) -> Array:
    return np.array(list(map(str.strip, cells.tolist())), dtype=TEXT)
