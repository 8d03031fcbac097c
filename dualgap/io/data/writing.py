"""Tables that we write, in which no text becomes a formula."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence

from dualgap.core.files import check_writable, write_atomically  # noqa: F401  # SHIM
from dualgap.io.data.cells import number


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
