"""One sheet of an .xlsx workbook as records, in which a cell that holds a number is known as one."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from dualgap.core.errors import InputError, LimitError
from dualgap.core.wording import listing
from dualgap.io.data import limits
from dualgap.io.data.cells import UNCOMPUTED, Numeral, is_number, key
from dualgap.io.data.records import HEAD, Record
from dualgap.io.data.source import check_size, unpacked_limit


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
    limits.check_cells(len(records) * widest)  # short rows will be filled up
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
                limits.check_cells(sum(chunk.count(b"</c>") for chunk in chunks), sheet=True)


def _rows(page: Any) -> Iterator[tuple[int, Any]]:
    count = filled = 0
    for row, cells in enumerate(page.iter_rows(), 1):
        count += len(cells)
        filled += sum(cell.value is not None for cell in cells)
        limits.check_cells(count, sheet=True)
        if count - 21 * filled > limits.MAX_EMPTY_CELLS:
            raise LimitError(
                f"by row {row} the sheet is past the limit of {limits.MAX_EMPTY_CELLS:,} empty cells; "
                "delete what stands far to the right of the table, or save it as CSV"
            )
        if row > limits.MAX_SHEET_ROWS:
            raise LimitError(f"the sheet is past the limit of {limits.MAX_SHEET_ROWS:,} rows")
        yield row, cells
