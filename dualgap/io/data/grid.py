"""A table's cells as one rectangle of text, with its column names and row numbers."""

import re
from array import array
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NoReturn

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.wording import listing
from dualgap.io.data.cells import COMMA, POINT, TEXT, UNCOMPUTED, Numeral, is_word, key
from dualgap.io.data.dataset import ReadOptions, counted, quoted
from dualgap.io.data.header import check_first_sample, filled_width, find_start, is_comment
from dualgap.io.data.records import HEAD, Record


@dataclass(frozen=True, eq=False)
class Grid:
    form: str
    names: list[str]  # a column without a name has its number
    named: bool
    columns: list[Array]
    rows: Array
    separator: str | None = None
    indexes: int = 0  # how many of the first columns name the rows
    dropped: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    plain: bool = False  # no cell has a comma or an underscore, which spares the search for them
    numerals: Array | None = None  # for a sheet, which cells of each column hold a number

    def find(self, wanted: str, flag: str) -> int:
        """The place of a column, given by name or by number: from 1, or from −1 for the last."""
        found = self.matches(wanted) if self.named else []
        if len(found) > 1:
            raise InputError(
                f"{len(found)} columns are named {wanted!r}; rename one, or give {flag} a number"
            )
        if found:
            return found[0]
        if re.fullmatch(r"-?\d{1,9}", wanted.strip()) and 0 < abs(int(wanted)) <= len(self.names):
            return int(wanted) - 1 if int(wanted) > 0 else len(self.names) + int(wanted)
        names = f"its columns are {listing(self.names, repr, most=20)}" if self.named else "it has no header"
        raise InputError(
            f"{flag} {wanted!r}: no such column; {names}, and numbers run from 1 to {len(self.names)}"
        )

    def matches(self, name: str) -> list[int]:
        exact = [n for n, other in enumerate(self.names) if other == name]
        return exact or [n for n, other in enumerate(self.names) if key(other) == key(name)]

    def texts(self, place: int) -> Array:
        """A column without the cells that hold a number, which say nothing of the decimal mark."""
        cells = self.columns[place]
        return cells if self.numerals is None else np.where(self.numerals[place], "", cells)

    def with_mark(self, place: int, mark: str) -> tuple[Array, str]:
        """A column, and the one decimal mark that reads all of it where text has this mark."""
        cells = self.columns[place]
        if self.numerals is None or mark == ".":
            return cells, mark
        if not (np.strings.str_len(self.texts(place)) > 0).any():
            return cells, "."
        return np.where(self.numerals[place], np.strings.replace(cells, POINT, COMMA), cells), mark


def grid_of(
    records: Iterable[Record], form: str, separator: str | None, options: ReadOptions, known: Collection[str]
) -> Grid:
    """`separator` is None for a sheet, whose rows end at their last filled cell."""
    records = (record for record in records if record[0] > options.skip_rows)
    head = list(islice(records, HEAD))
    if not head:
        raise InputError("it is empty: there is no row of data")
    start = find_start(head, separator, options.header, known)
    named, width = start.names is not None, start.width
    notes = []
    if UNCOMPUTED in (start.names or ()):
        refuse_uncomputed(f"row {head[start.titles][0]}")
    if start.titles:
        row, cells = head[0]
        title = quoted((separator or " ").join(filter(None, cells)))
        notes.append(f"skipped {counted(start.titles, 'row')} above the table, from row {row}: {title}")
    blocks, block, rows, short, comments = [], [], array("q"), [], []
    plain, numerals = True, bytearray()
    for row, cells in chain(head[start.titles + named :], records):
        if cells[0].startswith("#") and is_comment(cells, width, separator):
            comments.append(row)
            continue
        if len(cells) != width:
            if len(cells) < width and separator is not None and options.drop_missing:
                short.append(row)
                continue
            if filled_width(cells) > width or (len(cells) < width and separator is not None):
                raise InputError(_ragged(row, cells, start.names, width, separator))
            cells = (cells + [""] * width)[:width]
        rows.append(row)
        block.append(cells)
        if separator is None:
            numerals.extend(isinstance(cell, Numeral) for cell in cells)
        if len(block) * width >= 2**16:
            blocks.append(np.array(block, dtype=TEXT))
            plain, block = plain and _is_plain(block), []
    if not rows:
        raise InputError("it has a header but no complete row of data")
    if comments:
        notes.append(f"skipped {counted(len(comments), 'comment row')}: {listing(comments)}")
    table = np.concatenate([*blocks, np.array(block, dtype=TEXT).reshape(-1, width)])
    plain = plain and _is_plain(block)
    del blocks
    given = start.names or [""] * width
    kept = [n for n in range(width) if given[n] or table[0, n] or (table[:, n] != "").any()]
    names = [" ".join(given[n].split()) or str(place) for place, n in enumerate(kept, 1)]
    columns = [table[:, n] for n in kept]
    indexes = 0
    while named and indexes < len(kept) - 1 and _is_index(given[kept[indexes]], columns[indexes]):
        indexes += 1
    if not named and options.header is None:
        for column in columns:
            if is_word(column[0]):
                check_first_sample(rows[0], column.tolist())
    form += ", with a header" if named else ", no header"
    grid = Grid(
        form, names, named, columns, np.array(rows), separator, indexes, tuple(short), tuple(notes), plain
    )
    if separator is None:
        return replace(grid, numerals=np.frombuffer(numerals, dtype=bool).reshape(-1, width).T[kept])
    return grid


def refuse_uncomputed(where: str) -> NoReturn:
    raise InputError(
        f"{where}: a formula has no stored value; "
        "open the workbook in a spreadsheet, have it recalculated and save it, or write the values instead"
    )


def _is_plain(block: list[list[str]]) -> bool:
    text = "".join(map("".join, block))
    return "," not in text and "_" not in text


def _is_index(name: str, cells: Array) -> bool:
    """The unnamed first column in which pandas and R write the row names."""
    unnamed = re.fullmatch(r"(Unnamed: 0(\.\d+)?)?", name)
    return bool(unnamed) and all(cell.isdigit() or is_word(cell) for cell in cells.tolist())


def _ragged(row: int, cells: list[str], names: list[str] | None, width: int, separator: str | None) -> str:
    found = f"row {row} has {counted(len(cells), 'cell')}, but the table has {counted(width, 'column')}"
    if len(cells) < width:
        column = repr(names[len(cells)]) if names else len(cells) + 1
        return f"{found}, so column {column} is missing; complete or delete the row, or pass --drop-missing"
    if separator == ",":
        return f"{found}; quote each cell that holds a comma, or pass --separator or --skip-rows"
    return f"{found}; correct the row, or say how to read the file with --separator, --header or --skip-rows"
