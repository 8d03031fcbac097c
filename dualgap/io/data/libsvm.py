"""LIBSVM text. Labels stay as written, and a fault is traced to its row."""

import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import compress, islice
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import LARGEST, MAX_FEATURES
from dualgap.core.numbers import Array, Matrix
from dualgap.io.data.cells import LAST_EXACT, MISSING_NUMBER, TEXT, Cells, whole_number
from dualgap.io.data.dataset import Dataset, Layout, ReadOptions, counted, quoted
from dualgap.io.data.records import HEAD
from dualgap.io.data.source import lines_of
from dualgap.io.data.table import compact, with_target

_PAIR = re.compile(r"(qid|-?\d+):[^:;,]*(,\d+)?")
# Indices of up to seven digits are within the limit. \s is every blank at which numpy splits.
# The group is atomic since Python before 3.11.5 lets a possessive one keep half a pair.
_PLAIN_PAIRS = re.compile(r"(?>(?:\s*+[0-9]{1,7}:[^\s:]++)*)\s*")
_BLOCK = 2000  # rows that are converted at once


def _entries(text: str, skip_rows: int) -> Iterator[tuple[int, str]]:
    for row, line in enumerate(lines_of(text), 1):
        if row > skip_rows and (line := line.partition("#")[0].strip()):
            yield row, _without_blanks(line)


def _without_blanks(line: str) -> str:
    """`1 : 0.5` is the pair 1:0.5, but `1: 2:3` lacks a value."""
    if not (" :" in line or ": " in line or "\t" in line):
        return line
    return re.sub(r":[ \t]++(?=[^\s:]++(\s|$))", ":", re.sub(r"(?<=\d)[ \t]++:", ":", line))


def is_libsvm(text: str, skip_rows: int, expected: bool) -> bool:
    """Whether most rows go on with index:value. If it is `expected`, labels alone will do."""
    if ":" not in text and not expected:
        return False
    fields = (line.split(None, 4)[:4] for _, line in _entries(text, skip_rows))
    head = list(
        islice((row[1:] or row for row in islice(fields, 100 * HEAD) if row[1:] or ":" in row[0]), HEAD)
    )
    if not head:
        return expected and not re.search(r"[,;|]", text)
    pairs = [[bool(_PAIR.fullmatch(field)) for field in row] for row in head]
    return 2 * sum(row[0] and 2 * sum(row) > len(row) for row in pairs) >= len(pairs)


def libsvm_dataset(
    source: str, text: str, options: ReadOptions, task: str, like: Layout | None, need_target: bool
) -> Dataset:
    labels, lines, numbers = [], [], array("q")
    for row, line in _entries(text, options.skip_rows):
        label = line.split(None, 1)[0]
        label = "" if ":" in label else label
        labels.append(label)
        lines.append(line[len(label) :])
        numbers.append(row)
    if not lines:
        raise InputError("it is empty: there is no row of data")
    rows, values = np.array(numbers), None
    target = Cells(np.array(labels, dtype=TEXT), rows, "label", "target")
    X = pair_matrix(lines, rows)
    missing = _missing_rows(X, rows, options.drop_missing)
    if need_target and task != "one-class":
        for row, label in zip(rows, labels, strict=True):
            if "," in label:
                raise InputError(
                    f"row {row}: {quoted(label)} has a comma; give each row one label, or one number"
                )
        values = target.numbers(options.drop_missing) if task == "regression" else None
        missing |= target.missing_labels(options.drop_missing) if values is None else np.isnan(values)
    if missing.all() and not options.skip_unusable:
        raise InputError("every row has a missing label or value; fill them")
    dropped = tuple(rows[missing].tolist())
    if dropped:
        X, rows, target = X[~missing], rows[~missing], target.only(~missing)
    base = _index_base(X, rows, options, like)
    width = max(int(X.indices.max(initial=-1)) + 1 - base, 0)
    notes = []
    if like is not None and width != like.n_features:
        notes.append(
            f"the file reaches {counted(width, 'feature')}, and the training file {like.n_features:,}"
        )
        width = max(width, like.n_features)
    if not width:
        raise InputError("no row has an index:value pair, so there are no features")
    X = sparse.csr_array((X.data, X.indices - base, X.indptr), shape=(len(rows), width))
    X.eliminate_zeros()
    layout = Layout(width, index_base=base, options=options)
    form = f"LIBSVM text, indices from {base}"
    integers: dict[str, dict[Any, int]] = {"X": _rounded_integers(X, compress(lines, ~missing), base)}
    if values is not None:
        values = values[~missing]
        integers["y"] = target.rounded_integers(values)
    data = Dataset(
        source, form, layout, compact(X), rows, dropped=dropped, notes=tuple(notes), integers=integers
    )
    if values is not None:
        return with_target(data, values, task, need_target)
    return with_target(data, target if any(labels) else None, task, need_target)


def pair_matrix(lines: list[str], rows: Array) -> Matrix:
    """The pairs of each row, with the indices as they are written."""
    blocks = [_pairs(lines[n : n + _BLOCK], rows[n : n + _BLOCK]) for n in range(0, len(lines), _BLOCK)]
    counts, indices, values = map(np.concatenate, zip(*blocks, strict=True))
    starts = np.append(0, np.cumsum(counts)).astype(sparse.get_index_dtype(maxval=len(values)))
    return sparse.csr_array((values, indices, starts), shape=(len(lines), int(indices.max(initial=0)) + 1))


def _pairs(lines: list[str], rows: Array) -> tuple[Array, Array, Array]:
    """How many pairs each row has, and all their indices and values."""
    if all(map(_PLAIN_PAIRS.fullmatch, lines)):
        with suppress(ValueError):
            counts, indices, values = _converted(lines)
            owners = np.repeat(np.arange(len(lines)), counts)
            if ((np.diff(indices) > 0) | (np.diff(owners) > 0)).all():
                return counts, indices, values
    return _converted([_checked(line, row) for line, row in zip(lines, rows, strict=True)])


def _converted(lines: list[str]) -> tuple[Array, Array, Array]:
    numbers = np.loadtxt([" ".join(["0:0", *lines]).replace(":", " ")], comments=None)[2:]
    return np.array([line.count(":") for line in lines]), numbers[::2].astype(np.int32), numbers[1::2]


def _rounded_integers(X: Matrix, lines: Iterable[str], base: int) -> dict[tuple[int, int], int]:
    """By place, the whole numbers of these lines that X does not hold exactly."""
    large = set(_row_of(X, np.flatnonzero(np.abs(X.data) >= LAST_EXACT)).tolist())
    wholes = {
        (n, int(index) - base): whole_number(value, ".")
        for n, line in enumerate(lines if large else ())
        if n in large
        for index, value in re.findall(r"(\d+):(\S{16,})", line)
    }
    return {place: whole for place, whole in wholes.items() if whole is not None and whole != float(whole)}


def _checked(line: str, row: int) -> str:
    """One row with its indices in order, or the reason why it cannot be read."""
    pairs: dict[int, float] = {}
    for field in line.split():
        index, colon, value = field.partition(":")
        if index == "qid" and colon:
            continue
        if not (colon and index.isascii() and index.isdigit()):
            raise InputError(
                f"row {row}: {quoted(field)} is not index:value with a whole index of 0 or more; "
                "correct it, or pass --format table if this is no LIBSVM text"
            )
        if len(index) > 18 or int(index) > MAX_FEATURES:
            raise LimitError(
                f"row {row}: the feature index {index[:40]} is past the limit of {MAX_FEATURES:,}; "
                "number the features from 1 without gaps"
            )
        if int(index) in pairs:
            raise InputError(f"row {row}: the index {index} appears twice; keep one of its values")
        try:
            pairs[int(index)] = np.nan if value.lower() in MISSING_NUMBER else float(_plain(value))
        except ValueError:
            advice = "LIBSVM text takes a decimal point" if "," in value else "correct it"
            raise InputError(f"row {row}, index {index}: {quoted(value)} is not a number; {advice}") from None
    return " ".join(f"{index}:{pairs[index]!r}" for index in sorted(pairs))


def _plain(value: str) -> str:
    return value.replace("−", "-").replace("_", "?")


def _row_of(X: Matrix, entries: Array) -> Array:
    return np.searchsorted(X.indptr, entries, side="right") - 1


def _missing_rows(X: Matrix, rows: Array, drop_missing: bool) -> Array:
    for n in np.flatnonzero(np.abs(X.data) > LARGEST)[:1]:
        where = f"row {rows[_row_of(X, n)]}, index {X.indices[n]}"
        raise LimitError(f"{where}: {X.data[n]:g} is past the limit of {LARGEST:g}; rescale or correct it")
    absent = np.flatnonzero(np.isnan(X.data))
    if len(absent) and not drop_missing:
        where = f"row {rows[_row_of(X, absent[0])]}, index {X.indices[absent[0]]}"
        raise InputError(f"{where}: the value is missing or NaN; fill it or pass --drop-missing")
    return np.isin(np.arange(len(rows)), _row_of(X, absent))


def _index_base(X: Matrix, rows: Array, options: ReadOptions, like: Layout | None) -> int:
    zeros = np.flatnonzero(X.indices == 0)
    base = options.index_base if options.index_base is not None or like is None else like.index_base
    if (
        base is None
        and X.shape[1] - 1 == len(rows) == len(zeros) > 4
        and (np.diff(X.data[zeros], prepend=0) == 1).all()
    ):
        raise InputError(
            "this looks like LIBSVM's precomputed kernel, which the command does not take; "
            'use kernel="precomputed" in Python, or pass --index-base 0 if these are features'
        )
    if base == 1 and len(zeros):
        cause = "--index-base is 1" if options.index_base else "the training file's indices start from 1"
        raise InputError(
            f"row {rows[_row_of(X, zeros[0])]} has the index 0, but {cause}; "
            "pass --index-base 0 if this file counts its features from 0"
        )
    return int(not len(zeros)) if base is None else base
