"""The one way in for a data file."""

import hashlib
import os
from dataclasses import fields, replace
from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix
from dualgap.core.wording import listing
from dualgap.fitted.pairs import Labels
from dualgap.io.data.arff import arff_grid, is_arff
from dualgap.io.data.cells import TEXT, key, label_key
from dualgap.io.data.dataset import ClassWeight, Dataset, Layout, ReadOptions
from dualgap.io.data.grid import Grid, grid_of
from dualgap.io.data.libsvm import is_libsvm, libsvm_dataset
from dualgap.io.data.records import SEPARATORS, check_text_cells, separator_of, sheet_records, text_records
from dualgap.io.data.source import as_text, errors_naming, lines_of, read_bytes, source_name
from dualgap.io.data.table import table_dataset

_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file",
    b"\x93NUMPY": "a NumPy array file",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF document",
}
_FORM = ("format", "encoding", "separator", "decimal", "header", "skip_rows", "sheet")
_TABLE_ONLY = ("separator", "decimal", "header", "sheet", "target", "weight", "ignore", "one_hot", "keep")


def read(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    task: str = "classification",
    like: Layout | None = None,
    need_target: bool = True,
) -> Dataset:
    """Read a table, ARFF or LIBSVM text; "-" is standard input.

    With `like`, the features are those of that earlier file; LIBSVM text may add more after them.
    """
    source, options = source_name(path), options or ReadOptions()
    if options.no_target and (task != "one-class" or options.target is not None):
        raise InputError("--no-target is for --model one-class, in place of --target")
    if like is not None:
        options = replace(options, keep_case=options.keep_case or like.options.keep_case)
    with errors_naming(path):
        content = read_bytes(path)
        file_hash = hashlib.sha256(content).hexdigest()
        if like is not None and like.file_hash == file_hash:
            unset = [name for name in _FORM if getattr(options, name) == getattr(ReadOptions, name)]
            options = replace(options, **{name: getattr(like.options, name) for name in unset})
        data = _read(source, content, options, task, like, need_target)
    return class_weighted(
        replace(data, layout=replace(data.layout, file_hash=file_hash)), options.class_weight
    )


def class_factors(data: Dataset, class_weight: ClassWeight) -> Array:
    """Each class's factor on C. A label may be spelled in any way that the file could."""
    if data.codes is None:
        raise InputError("--class-weight is for classifiers; leave it out, or weigh the rows with --weight")
    if class_weight == "balanced":
        return Labels(data.classes, data.codes).factors(class_weight)
    factors, keep_case = np.ones(len(data.classes)), data.layout.options.keep_case
    spellings = (map(str, data.classes), data.layout.labels)
    places = {label_key(text, ".", keep_case): n for texts in spellings for n, text in enumerate(texts)}
    for label, weight in class_weight:
        if (place := places.get(label_key(label, ".", keep_case))) is None:
            raise InputError(
                f"--class-weight names {label!r}, but the classes are {listing(data.layout.labels)}"
            )
        factors[place] = weight
    return factors


def class_weighted(data: Dataset, class_weight: ClassWeight) -> Dataset:
    """With the classes' factors in the samples' weights. The layout records them, for a later audit."""
    if not class_weight:
        return data
    factors = class_factors(data, class_weight)
    shown = listing([f"{w:.6g} for {label!r}" for label, w in zip(data.layout.labels, factors, strict=True)])
    return replace(
        data,
        layout=replace(data.layout, options=replace(data.layout.options, class_weight=class_weight)),
        weights=factors[data.codes] * (1 if data.weights is None else data.weights),
        integers={**data.integers, "weights": {}},
    ).noted(f"class weights: {shown}")


def frame_features(frame: Any, task: str, like: Layout) -> Matrix:
    """The features of a data frame, whose columns are matched and encoded as a file's are."""
    names = [str(name) for name in frame.columns]
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().T  # float32 widens exactly
    columns = [np.strings.strip(np.array(list(map(str, column)), dtype=TEXT)) for column in cells]
    named = any(isinstance(name, str) for name in frame.columns)
    if not len(frame):
        raise InputError("the data frame has no rows")
    grid = Grid("data frame", names, named, columns, np.arange(len(frame)))
    options = ReadOptions(decimal=".", keep_case=like.options.keep_case)
    return table_dataset("data frame", grid, options, task, like, need_target=False).exact("X")


def _read(
    source: str, content: bytes, options: ReadOptions, task: str, like: Layout | None, need_target: bool
) -> Dataset:
    for magic, what in _FOREIGN.items():
        if content.startswith(magic):
            raise InputError(f"it is {what}; save the table as CSV or .xlsx")
    names = [options.target, options.weight, *options.ignore, *options.one_hot, *options.keep]
    names += [column.name for column in like.columns] if like is not None and like.named else []
    known = {key(name) for name in names if name}
    if content.startswith(b"PK\x03\x04"):
        _refuse(options, ("separator", "encoding", "index_base"), "a workbook")
        title, records = sheet_records(content, options.sheet)
        grid = grid_of(records, f"workbook, sheet {title!r}", None, options, known)
        return table_dataset(source, grid, options, task, like, need_target)
    text = as_text(content, options.encoding)
    if options.format != "libsvm" and is_arff(text):
        _refuse(options, ("separator", "header", "skip_rows", "sheet", "index_base"), "ARFF")
        return table_dataset(source, arff_grid(text), options, task, like, need_target)
    expected = like is not None and like.index_base is not None
    if options.format == "libsvm" or (not options.format and is_libsvm(text, options.skip_rows, expected)):
        _refuse(options, _TABLE_ONLY, "LIBSVM text, which has its label first and no columns")
        if like is not None and any(column.categories for column in like.columns):
            raise InputError("it is LIBSVM text, but the model needs a table with its one-hot columns")
        return libsvm_dataset(source, text, options, task, like, need_target)
    _refuse(options, ("sheet", "index_base"), "a table in a text file")
    separator = options.separator or separator_of(text, options.skip_rows)
    check_text_cells(text, separator)
    name = next((name for name, sign in SEPARATORS.items() if sign == separator), repr(separator))
    lines = (line if row > options.skip_rows else "\n" for row, line in enumerate(lines_of(text), 1))
    grid = grid_of(text_records(lines, separator), f"{name}-separated", separator, options, known, text)
    return table_dataset(source, grid, options, task, like, need_target)


def _refuse(options: ReadOptions, names: tuple[str, ...], form: str) -> None:
    for part in fields(options):
        if part.name in names and getattr(options, part.name) != part.default:
            raise InputError(f"--{part.name.replace('_', '-')} does not apply to {form}; leave it out")
