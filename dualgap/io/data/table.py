"""A grid of cells as a data set: features, one-hot columns, the target and the weights."""

from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import check_shape
from dualgap.core.numbers import Array, Matrix
from dualgap.io.data.advice import id_warnings, refuse_totals, with_options
from dualgap.io.data.cells import UNCOMPUTED, Cells, Levels, Use, decimal_mark, label_key, levels_of
from dualgap.io.data.dataset import Column, Dataset, Layout, ReadOptions, quoted
from dualgap.io.data.grid import Grid, refuse_uncomputed
from dualgap.io.data.roles import chosen_roles, matched_roles

MAX_CATEGORIES = 10_000  # of one --one-hot column


class _Used(NamedTuple):
    """A column that is used, and what has been read of it."""

    column: Column
    cells: Cells
    values: Array | None  # where it must hold numbers
    missing: Array


def table_dataset(
    source: str, grid: Grid, options: ReadOptions, task: str, like: Layout | None, need_target: bool
) -> Dataset:
    roles, notes = chosen_roles(grid, options, task) if like is None else matched_roles(grid, options, like)
    spared = ["ignored", "index"] + ["target"] * (task == "one-class") + ["weight"] * (not need_target)
    used = [(n, column) for n, column in roles if column.role not in spared]
    mark = options.decimal or _decimal_mark(grid, [n for n, column in used if _is_numeric(column, task)])
    use: Use = "training" if like is None else "audit" if need_target else "prediction"
    try:
        parts = [_read_column(grid, n, column, mark, options, task, use) for n, column in used]
    except InputError as error:
        raise (with_options(error, grid, used, options) if like is None else error) from None
    missing = reduce(np.logical_or, (part.missing for part in parts))
    gaps = {part.column.name: int(part.missing.sum()) for part in parts if part.missing.any()}
    if missing.all() and not options.skip_unusable:
        emptiest = max(gaps, key=gaps.__getitem__)
        advice = (
            f"leave the emptiest columns out, as with --ignore {emptiest!r}" if like is None else "fill them"
        )
        raise InputError(
            f"every row has a missing value, {gaps[emptiest]:,} of them in {emptiest!r}; {advice}"
        )
    kept = ~missing if missing.any() else slice(None)
    if like is None:
        numeric = [(part.column, part.values[kept]) for part in parts if part.values is not None]
        notes += id_warnings(grid, numeric)
        if not missing[-1]:
            refuse_totals(grid, [values for _, values in numeric])
    rows, dropped = grid.rows[kept], tuple(sorted((*grid.dropped, *grid.rows[missing].tolist())))
    features, width, filled = [], 0, {}
    target, weights = None, None
    integers: dict[str, dict[Any, int]] = {"X": {}}
    for column, whole, values, _ in parts:
        cells = whole.only(kept)
        read = cells.texts if values is None else values[kept]
        exact = {} if values is None else cells.rounded_integers(read)
        if column.role == "target":
            target, integers["y"] = cells if values is None else read, exact
        elif column.role == "weight":
            weights, integers["weights"] = read, exact
            for n in np.flatnonzero(read < 0)[:1]:
                raise InputError(f"{cells.where(n)}: the weight {read[n]:g} is negative; use 0 or more")
        elif column.categories is None:
            features.append(read)
            integers["X"] |= {(n, width): integer for n, integer in exact.items()}
            width += 1
        else:
            levels = levels_of(read.tolist(), cells.mark, options.keep_case)
            notes += levels.notes(f"categories of {column.name!r}")
            filled[id(column)], block = _one_hot(levels, cells, column, options.keep_case)
            features.append(block)
            width += block.shape[1]
    columns = tuple(filled.get(id(column), column) for _, column in roles)
    data = Dataset(
        source,
        grid.form + (", decimal commas" if mark == "," else ""),
        Layout(width, columns, grid.named, options=options),
        _joined(features),
        rows,
        weights=weights,
        dropped=dropped,
        gaps=gaps,
        kept=[(grid.names[n], grid.by_row(n)) for n in (grid.find(name, "--keep") for name in options.keep)],
        notes=(*grid.notes, *notes),
        integers=integers,
    )
    return with_target(data, target, task, need_target)


def _decimal_mark(grid: Grid, places: list[int]) -> str:
    is_regular = any(grid.numbers(n) is not None for n in places)  # then no cell holds the separator
    if (grid.plain and grid.separator != ";") or (is_regular and grid.separator == ","):
        return "."
    names = [grid.names[n] for n in places]
    return decimal_mark([grid.texts(n) for n in places], grid.rows, names, grid.separator)


def _read_column(
    grid: Grid, place: int, column: Column, mark: str, options: ReadOptions, task: str, use: Use
) -> _Used:
    is_unknown = column.role == "target" and use == "prediction"
    values = grid.numbers(place) if mark == "." and _is_numeric(column, task) and not is_unknown else None
    if values is not None:
        cells = Cells(np.broadcast_to(np.array(""), values.shape), grid.rows, column.name, column.role)
        return _Used(column, cells, values, np.zeros(len(values), dtype=bool))
    texts, mark = grid.with_mark(place, mark)
    cells = Cells(texts, grid.rows, column.name, column.role, mark, grid.plain, use, options.skip_unusable)
    uncomputed = texts == UNCOMPUTED if grid.numerals is not None else np.zeros(len(texts), dtype=bool)
    if is_unknown:  # or known only for some rows
        return _Used(
            column, replace(cells, texts=np.where(uncomputed, "", texts)), None, np.zeros_like(uncomputed)
        )
    if uncomputed.any():
        refuse_uncomputed(cells.where(int(uncomputed.argmax())))
    if _is_numeric(column, task):
        values = cells.numbers(options.drop_missing)
        return _Used(column, cells, values, np.isnan(values))
    missing = cells.missing_labels(options.drop_missing)
    if column.categories and options.skip_unusable:
        missing |= _places(levels_of(texts.tolist(), mark, options.keep_case), column, options.keep_case) < 0
    return _Used(column, cells, None, missing)


def _is_numeric(column: Column, task: str) -> bool:
    return task == "regression" if column.role == "target" else column.categories is None


def _places(levels: Levels, column: Column, keep_case: bool) -> Array:
    """Each cell's place among the training file's categories, or −1."""
    known = {label_key(text, ".", keep_case): n for n, text in enumerate(column.categories or ())}
    return np.array([known.get(item, -1) for item in levels.keys], dtype=int)[levels.codes]


def _one_hot(levels: Levels, cells: Cells, column: Column, keep_case: bool) -> tuple[Column, Matrix]:
    codes, count, rows = levels.codes, len(levels.keys), cells.rows
    if column.categories:
        codes = _places(levels, column, keep_case)
        advice = (
            "pass --skipped NA to go on without its row" if cells.use == "prediction" else "delete the row"
        )
        for n in np.flatnonzero(codes < 0)[:1]:
            text = levels.written[levels.codes[n]]
            raise InputError(
                f"row {rows[n]}, column {column.name!r}: the category {quoted(text)} was not in "
                f"the training file; correct it, or {advice}"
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


def with_target(data: Dataset, target: Cells | Array | None, task: str, needed: bool) -> Dataset:
    """`target` holds text, or numbers that were read already. Unless needed, it is taken only if whole."""
    if task == "one-class":
        return data.noted("labels are not used") if target is not None else data
    if target is None:
        if needed:
            raise InputError("it has no target column; name one with --target")
        return data
    if not isinstance(target, Cells):
        return replace(data, y=target)
    if not needed and target.missing_labels(drop_missing=True).any():
        return data.noted("the target has missing values, so it is not used")
    if task == "regression":
        try:
            return replace(data, y=target.numbers(drop_missing=False))
        except InputError:
            return data.noted("the target is not all numbers, so it is not used")
    levels = levels_of(target.texts.tolist(), target.mark, data.layout.options.keep_case)
    return data.labelled(levels.values, levels.written, levels.codes).noted(*levels.notes("labels"))
