"""The per-sample table that --samples writes, as CSV in which no text becomes a formula."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dualgap.core.files import write_atomically
from dualgap.io.data.cells import number
from dualgap.io.data.dataset import Dataset


def write_samples(path: str, result: Any, data: Dataset) -> None:
    """One line a sample, and with several classes one for each pair that the sample is in."""
    import pandas

    frames, written = [], dict(zip(data.classes, data.layout.labels, strict=True))
    parts = getattr(result, "parts", None) or [(np.arange(len(data.rows)), result)]
    for samples, report in parts:
        frame = report.to_frame()
        if data.codes is not None:
            frame.insert(0, "label", [data.layout.labels[code] for code in data.codes[samples]])
        frame.insert(0, "row", data.rows[samples])
        if len(parts) > 1:
            negative, positive = report.problem.classes
            frame.insert(0, "positive", written.get(positive, str(positive)))
            frame.insert(0, "negative", written.get(negative, str(negative)))
        frames.append(frame)
    table = pandas.concat(frames).astype(object)
    write_table(path, list(table.columns), table.where(table.notna(), None).itertuples(index=False))


def write_table(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """CSV in UTF-8, in which a spreadsheet takes every piece of text as text."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (header, *rows):
        writer.writerow(map(inert, row))
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay numbers."""
    if not isinstance(cell, str) or number(cell, ".") is not None:
        return cell
    # Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@＝＋－＠])", r"\1'", cell)
