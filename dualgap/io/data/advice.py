"""What a training table shows about its columns, beyond the first cell that cannot be read."""

import re
from collections.abc import Sequence

import numpy as np

from dualgap.core.errors import InputError, OptionsNeededError
from dualgap.core.numbers import Array
from dualgap.core.wording import listing
from dualgap.io.data.cells import MISSING_NUMBER, MISSING_TEXT, TRUTH, UNCOMPUTED, are_words, key
from dualgap.io.data.dataset import Column, ReadOptions
from dualgap.io.data.grid import Grid

_SAMPLED = 1000  # cells of a column, to tell text from numbers
_ID = re.compile(r"(?i:(^|[\W_])(id|index|no\.?|nr\.?|row|serial))$|[a-z]I[dD]$")


def with_options(
    error: InputError, grid: Grid, used: Sequence[tuple[int, Column]], options: ReadOptions
) -> InputError:
    """Where features hold text, the error with all the options that the table needs."""
    words, names, has_gaps = [], [], False
    for place, column in used:
        if grid.numbers(place) is not None:
            continue
        cells, is_numeric = grid.cells(place).tolist(), column.role == "feature" and column.categories is None
        distinct = set(map(str.lower, set(cells)))
        if UNCOMPUTED in distinct:
            return error
        if is_numeric and are_words(cells[:_SAMPLED]) and distinct - MISSING_NUMBER - TRUTH.keys():
            is_numeric, are_names = (
                False,
                len(distinct) == len(cells) or len(distinct) > max(20, len(cells) / 2),
            )
            words += ["--ignore" if are_names else "--one-hot", _typed(grid, place)]
            names.append(column.name)
            if are_names:
                continue
        has_gaps |= bool(distinct & (MISSING_NUMBER if is_numeric else MISSING_TEXT))
    if not names:
        return error
    needed = OptionsNeededError(
        f"{error}. The columns of text are {listing(names, repr)}" if names[1:] else error
    )
    needed.words = (*words, "--drop-missing") if has_gaps and not options.drop_missing else tuple(words)
    return needed


def _typed(grid: Grid, place: int) -> str:
    """A column as an option can name it."""
    name = grid.names[place]
    return name if name.isprintable() and name[0] != "-" and len(grid.matches(name)) == 1 else str(place + 1)


def id_warnings(grid: Grid, numeric: Sequence[tuple[Column, Array]]) -> list[str]:
    """A feature that rises in whole numbers is taken for an id if it is named like one, or comes first."""
    features = [
        (column.name, values) for column, values in numeric if column.role == "feature" and grid.named
    ]
    return [
        f"warning: column {name!r} counts the rows and is used as a feature; --ignore {name!r} leaves it out"
        for place, (name, values) in enumerate(features)
        if (
            _ID.search(name)
            or (place == 0 and len(values) >= 8 and values[-1] - values[0] == len(values) - 1)
        )
        and (np.diff(values) > 0).all()
        and not (values % 1).any()
    ]


def refuse_totals(grid: Grid, columns: list[Array]) -> None:
    """A last row of sums would pass for a sample where the column that calls it so is left out."""
    last = (grid.cells(n)[-1] for n in range(len(grid.names)) if grid.numbers(n) is None)
    named = any(re.fullmatch(r"(grand )?(totals?|sums?):?", key(cell)) for cell in last)
    if named and columns and all(len(x) > 2 and np.isclose(x[:-1].sum(), x[-1], 1e-3) for x in columns):
        raise InputError(f"row {grid.rows[-1]} holds the totals of the rows above it; delete it")
