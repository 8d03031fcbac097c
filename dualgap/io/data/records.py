"""Delimited text or a workbook as records: a row number, and that row's cells as text."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from dualgap.core.errors import InputError, LimitError
from dualgap.core.summary import listing
from dualgap.io.data import limits
from dualgap.io.data.cells import is_number, key
from dualgap.io.data.source import check_size, lines_of, unpacked_limit

Record: TypeAlias = tuple[int, list[str]]

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
HEAD = 100  # the rows that the form of a file is judged from
_QUOTED = re.compile(r'(?<![^\s,;|])"((?:[^"]|"")*+)"')


def text_records(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Record]:
    """The rows that are not empty. A row's number is the line on which it starts."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:  # a blank after a closing quote is not an error
        padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', line) if '"' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    row = 1
    try:
        for cells in reader:
            cells = list(map(str.strip, cells))
            if any(cells):
                yield row, cells
            row = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"row {row} cannot be split into cells ({error}); "
                "look for a stray quotation mark, or pass --separator or --skip-rows"
            ) from None


def separator_of(text: str, skip_rows: int) -> str:
    """The separator that splits most rows, and leaves the most numbers whole."""
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's own way to say it
        return declared[1]
    lines = (line for line in islice(lines_of(text), skip_rows, None) if line.strip() and line[0] != "#")
    sample = "".join(line[:10_000].rstrip("\n") + "\n" for line in islice(lines, HEAD))
    head = list(lines_of(_QUOTED.sub(lambda cell: "0" if is_number(cell[1]) else "text", sample)))
    splits = {sign: [cells for _, cells in text_records(head, sign, False)] for sign in SEPARATORS.values()}
    splits = {sign: rows for sign, rows in splits.items() if _splits_most(rows)}
    if not splits:
        return "\t"  # a single column
    if any(_commas_are_decimal(rows) for sign, rows in splits.items() if sign != ","):
        splits.pop(",", None)
    merit = {sign: _merit(rows) for sign, rows in splits.items()}
    blanks = merit.pop(" ", None)
    best = max(merit, key=merit.__getitem__, default=" ")
    # Blanks are common inside cells, so they win only over tabs that merely align the columns.
    if best == "\t" and blanks is not None:
        more_even, more_numbers = blanks[1] > merit[best][1], blanks[0] > merit[best][0] == 0
        return (
            " " if (more_even and blanks[0] >= merit[best][0]) or (more_numbers and blanks[1] == 1) else best
        )
    return best


def _commas_are_decimal(rows: list[list[str]]) -> bool:
    return all(is_number(cell) for cells in rows[len(rows) // 2 :] for cell in cells if "," in cell)


def _splits_most(rows: list[list[str]]) -> bool:
    lower = rows[len(rows) // 2 :]  # below any title
    return 2 * sum(len(cells) > 1 for cells in lower) >= max(1, len(lower))


def _merit(rows: list[list[str]]) -> tuple[float, float]:
    """The share of cells that are numbers, and the share of rows that have the commonest width."""
    cells = [cell for row in rows for cell in row if cell]
    return sum(map(is_number, cells)) / len(cells), max(Counter(map(len, rows)).values()) / len(rows)


def sheet_records(content: bytes, sheet: str | None) -> tuple[str, list[Record]]:
    """The name and the records of one sheet of an .xlsx workbook."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:  # it never unpacks more than is declared
            check_size(sum(part.file_size for part in archive.infolist()), unpacked_limit(len(content)))
            if not any(name.startswith("xl/") for name in archive.namelist()):
                raise InputError("it is a zip archive but no .xlsx workbook; unpack it, or save it as CSV")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            page = _chosen_sheet(book.worksheets, sheet)
            return page.title, list(_sheet_rows(page))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"the workbook is damaged ({error}); save it again, or as CSV") from None


def _chosen_sheet(pages: list[Any], wanted: str | None) -> Any:
    titles = listing([page.title for page in pages], repr)
    if wanted is not None:
        named = [page for page in pages if key(page.title) == key(wanted)]
        for page in named or [page for n, page in enumerate(pages, 1) if str(n) == wanted]:
            return page
        raise InputError(f"it has no sheet {wanted!r}; its sheets are {titles}")
    filled = [page for page in pages if page.sheet_state == "visible" and any(_sheet_rows(page))]
    if len(filled) > 1:  # a sheet of notes has no rows of numbers
        filled = [page for page in filled if _holds_numbers(page)] or filled
    if len(filled) > 1:
        raise InputError(f"it has several sheets ({titles}); choose one with --sheet")
    return (filled or pages)[0]


def _holds_numbers(page: Any) -> bool:
    return sum(any(map(is_number, cells)) for _, cells in islice(_sheet_rows(page), HEAD)) > 1


def _sheet_rows(page: Any) -> Iterator[Record]:
    page.reset_dimensions()  # the declared size is often wrong, and may be huge
    count = filled = 0
    for row, values in enumerate(page.iter_rows(values_only=True), 1):
        count += len(values)
        filled += len(values) - values.count(None)
        limits.check_cells(count, sheet=True)
        if count - 21 * filled > limits.MAX_EMPTY_CELLS:
            raise LimitError(
                f"by row {row} the sheet is past the limit of {limits.MAX_EMPTY_CELLS:,} empty cells; "
                "delete what stands far to the right of the table, or save it as CSV"
            )
        if row > limits.MAX_SHEET_ROWS:
            raise LimitError(f"the sheet is past the limit of {limits.MAX_SHEET_ROWS:,} rows")
        cells = ["" if value is None else str(value).strip() for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield row, cells
