"""A grid of cells as a data set: features, one-hot columns, the target and the weights."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import check_shape
from dualgap.core.numbers import Array, Matrix
from dualgap.io.data.cells import Levels, is_missing_text, label_key, levels_of
from dualgap.io.data.dataset import Column, Dataset, Layout, ReadOptions, quoted
from dualgap.io.data.grid import Grid
from dualgap.io.data.limits import MAX_CATEGORIES
from dualgap.io.data.numeric import decimal_mark, numbers_in, refuse_missing
from dualgap.io.data.roles import chosen_roles, matched_roles
from dualgap.io.data.target import with_target


def table_dataset(
    source: str, grid: Grid, options: ReadOptions, task: str, like: Layout | None, need_target: bool
) -> Dataset:
    roles, notes = chosen_roles(grid, options, task) if like is None else matched_roles(grid, options, like)
    spared = ["ignored", "index"] + ["target"] * (task == "one-class") + ["weight"] * (not need_target)
    used = [(grid.columns[n], column) for n, column in roles if column.role not in spared]
    numeric = [(cells, column) for cells, column in used if _is_numeric(column, task)]
    mark = options.decimal or ("." if grid.plain and grid.separator != ";" else None)
    mark = mark or decimal_mark(
        [cells for cells, _ in numeric], grid.rows, [column.name for _, column in numeric], grid.separator
    )
    parts, missing = [], np.zeros(len(grid.rows), dtype=bool)
    for cells, column in used:
        if column.role == "target" and not need_target:  # to predict, the target may be unknown
            parts.append(cells)
        elif _is_numeric(column, task):
            where = grid.rows, column.name, column.role
            parts.append(numbers_in(cells, mark, *where, options.drop_missing, plain=grid.plain))
            missing |= np.isnan(parts[-1])
        else:
            parts.append(cells)
            missing |= (absent := is_missing_text(cells))
            if not options.drop_missing:
                refuse_missing(absent, cells, grid.rows, column.name, column.role)
    if missing.all():
        raise InputError("every row has a missing value; leave the emptiest columns out with --ignore")
    rows, dropped = grid.rows[~missing], tuple(sorted((*grid.dropped, *grid.rows[missing].tolist())))
    features, target, weights, filled = [], None, None, {}
    for part, (_, column) in zip(parts, used, strict=True):
        part = part[~missing] if missing.any() else part
        if column.role == "target":
            target = part
        elif column.role == "weight":
            weights = _weights(part, rows, column.name)
        elif column.categories is None:
            features.append(part)
        else:
            levels = levels_of(part.tolist(), mark, options.keep_case)
            notes += levels.notes(f"categories of {column.name!r}")
            filled[id(column)], block = _one_hot(levels, rows, column, options.keep_case)
            features.append(block)
    X = _joined(features)
    columns = tuple(filled.get(id(column), column) for _, column in roles)
    layout = Layout(X.shape[1], columns, grid.named, options=options)
    form = grid.form + (", decimal commas" if mark == "," else "")
    data = Dataset(
        source, form, layout, X, rows, weights=weights, dropped=dropped, notes=(*grid.notes, *notes)
    )
    return with_target(data, target, task, mark, need_target)


def _is_numeric(column: Column, task: str) -> bool:
    return task == "regression" if column.role == "target" else column.categories is None


def _weights(values: Array, rows: Array, name: str) -> Array:
    for n in np.flatnonzero(values < 0)[:1]:
        raise InputError(
            f"row {rows[n]}, column {name!r}: the weight {values[n]:g} is negative; use 0 or more"
        )
    return values


def _one_hot(levels: Levels, rows: Array, column: Column, keep_case: bool) -> tuple[Column, Matrix]:
    codes, count = levels.codes, len(levels.keys)
    if column.categories:
        known = {label_key(text, ".", keep_case): n for n, text in enumerate(column.categories)}
        codes = np.array([known.get(item, -1) for item in levels.keys])[codes]
        for n in np.flatnonzero(codes < 0)[:1]:
            text = levels.written[levels.codes[n]]
            raise InputError(
                f"row {rows[n]}, column {column.name!r}: the category {quoted(text)} was not in "
                "the training file; correct it, or delete the row"
            )
    elif count > MAX_CATEGORIES or count == len(rows) > 100:
        limit = f"past the limit of {MAX_CATEGORIES:,}" if count > MAX_CATEGORIES else "one for each row"
        raise LimitError(
            f"column {column.name!r} has {count:,} different values, {limit}, so it holds names and "
            f"not categories; pass --ignore {column.name!r}"
        )
    else:  # numeric categories are kept with a decimal point, whatever a later file uses
        pairs = zip(levels.keys, levels.written, strict=True)
        column = replace(column, categories=tuple(b if isinstance(a, str) else str(a) for a, b in pairs))
    shape = (len(rows), len(column.categories or ()))
    return column, sparse.csr_array((np.ones(len(rows)), codes, np.arange(len(rows) + 1)), shape=shape)


def _joined(features: list[Any]) -> Matrix:
    if not any(map(sparse.issparse, features)):
        return np.column_stack(features)
    blocks = [part if sparse.issparse(part) else sparse.csr_array(part[:, None]) for part in features]
    check_shape(blocks[0].shape[0], sum(block.shape[1] for block in blocks))
    return compact(sparse.hstack(blocks, format="csr"))


def compact(X: Matrix) -> Matrix:
    """A sparse matrix as it is, or dense where that takes little more room."""
    return X.toarray() if X.shape[0] * X.shape[1] <= max(4 * X.nnz, 2**12) else X
