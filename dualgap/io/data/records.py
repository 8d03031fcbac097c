"""Delimited text, or one sheet of a workbook, as records: a row number, and that row's cells as text."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

from dualgap.core.errors import InputError, LimitError
from dualgap.core.wording import listing
from dualgap.io.data.cells import UNCOMPUTED, Numeral, is_number, key
from dualgap.io.data.source import check_size, lines_of, unpacked_limit

Record: TypeAlias = tuple[int, list[str]]

MAX_CELLS = 200_000_000  # of a table
MAX_SHEET_CELLS = 50_000_000
MAX_EMPTY_CELLS = 2_000_000  # of a sheet, beyond 20 for each filled one
MAX_SHEET_ROWS = 1_048_576  # Excel's own
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
HEAD = 100  # the rows that the form of a file is judged from
_QUOTED = re.compile(r'(?<![^\s,;|])"((?:[^"]|"")*+)"')


def text_records(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Record]:
    """A row's number is the line on which it starts. Only a `strict` reading has rows of empty cells."""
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
            if any(cells) or (strict and cells):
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


def check_text_cells(text: str, separator: str) -> None:
    """Count the cells without keeping any."""
    if len(text) <= MAX_CELLS:
        return
    if separator != " ":
        check_cells(text.count(separator) + text.count("\n"), MAX_CELLS)
    elif len(text) > 2 * MAX_CELLS:  # each takes a sign and a blank at least
        pieces = (text[start : start + 2**20] for start in range(0, len(text), 2**20))
        check_cells(sum(len(piece.split()) for piece in pieces), MAX_CELLS)


def check_cells(count: int, limit: int) -> None:
    if count > limit:
        raise LimitError(f"the table is past the limit of {limit:,} cells; write it as LIBSVM text")


def sheet_records(content: bytes, sheet: str | None) -> tuple[str, list[Record]]:
    """The name and the records of the sheet that is named, or else of the only one with a table."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = _Workbook(content)
            title = book.only_table() if sheet is None else book.title_of(sheet)
            records = list(book.records(title))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"the workbook is damaged ({error}); save it again, or as CSV") from None
    widest = max((len(cells) for _, cells in records), default=0)
    check_cells(len(records) * widest, MAX_CELLS)  # short rows will be filled up
    return title, records


class _Workbook:
    """openpyxl gives either formulas or their stored values, so a sheet with formulas is read twice."""

    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:  # it never unpacks more than is declared
            _check_archive(archive, len(content))
            settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
        # A program that cannot compute stores 0 for each formula, and asks the spreadsheet to compute all.
        self.zero_is_placeholder = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))
        self.content = content
        self.book = self._opened(data_only=False)
        self.titles = [page.title for page in self.book.worksheets]

    def _opened(self, data_only: bool) -> Any:
        import openpyxl

        book = openpyxl.load_workbook(io.BytesIO(self.content), read_only=True, data_only=data_only)
        for page in book.worksheets:
            page.reset_dimensions()  # the declared size is often wrong, and may be huge
        return book

    def title_of(self, wanted: str) -> str:
        named = [title for title in self.titles if key(title) == key(wanted)]
        for title in named or [title for n, title in enumerate(self.titles, 1) if str(n) == wanted]:
            return title
        raise InputError(f"it has no sheet {wanted!r}; its sheets are {listing(self.titles, repr)}")

    def only_table(self) -> str:
        visible = [title for title in self.titles if self.book[title].sheet_state == "visible"]
        filled = [title for title in visible if any(self.records(title))]
        if len(filled) > 1:  # a sheet of notes has no rows of numbers
            filled = list(filter(self._holds_numbers, filled)) or filled
        if len(filled) > 1:
            titles = listing(self.titles, repr)
            raise InputError(f"it has several sheets ({titles}); choose one with --sheet")
        return (filled or self.titles)[0]

    def _holds_numbers(self, title: str) -> bool:
        head = islice(self.records(title), HEAD)
        return sum(UNCOMPUTED in cells or any(map(is_number, cells)) for _, cells in head) > 1

    def records(self, title: str) -> Iterator[Record]:
        stored_rows = self._stored_rows(title)
        for row, cells in _rows(self.book[title]):
            values = [cell.value for cell in cells]
            if formulas := [n for n, cell in enumerate(cells) if cell.data_type == "f"]:
                stored = next(cells for number, cells in stored_rows if number == row)
                for n in formulas:
                    values[n] = self._result(stored[n])
            texts = list(map(_text, values))
            while texts and not texts[-1]:
                texts.pop()
            if texts:
                yield row, texts

    def _stored_rows(self, title: str) -> Iterator[tuple[int, Any]]:
        """As a generator, it opens the workbook again only if a formula is met."""
        yield from enumerate(self._opened(data_only=True)[title].iter_rows(), 1)

    def _result(self, cell: Any) -> Any:
        absent = cell.value is None and cell.data_type != "str"  # that type marks an empty text
        return UNCOMPUTED if absent or (self.zero_is_placeholder and cell.value == 0) else cell.value


def _text(value: Any) -> str:
    if type(value) in (int, float):
        return Numeral(value)
    return "" if value is None else str(value).strip()


def _check_archive(archive: zipfile.ZipFile, size: int) -> None:
    check_size(sum(part.file_size for part in archive.infolist()), unpacked_limit(size))
    if not any(name.startswith("xl/") for name in archive.namelist()):
        raise InputError("it is a zip archive but no .xlsx workbook; unpack it, or save it as CSV")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as part:
                chunks = iter(partial(part.read, 2**20), b"")
                check_cells(sum(chunk.count(b"</c>") for chunk in chunks), MAX_SHEET_CELLS)


def _rows(page: Any) -> Iterator[tuple[int, Any]]:
    count = filled = 0
    for row, cells in enumerate(page.iter_rows(), 1):
        count += len(cells)
        filled += sum(cell.value is not None for cell in cells)
        check_cells(count, MAX_SHEET_CELLS)
        if count - 21 * filled > MAX_EMPTY_CELLS:
            raise LimitError(
                f"by row {row} the sheet is past the limit of {MAX_EMPTY_CELLS:,} empty cells; "
                "delete what stands far to the right of the table, or save it as CSV"
            )
        if row > MAX_SHEET_ROWS:
            raise LimitError(f"the sheet is past the limit of {MAX_SHEET_ROWS:,} rows")
        yield row, cells
