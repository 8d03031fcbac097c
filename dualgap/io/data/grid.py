"""Records as one rectangle of text, with the names of its columns."""

import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NoReturn

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.wording import listing
from dualgap.io.data.cells import COMMA, POINT, TEXT, UNCOMPUTED, Numeral, is_word, key
from dualgap.io.data.dataset import ReadOptions, counted, quoted
from dualgap.io.data.header import ASK, Start, filled_width, find_start, is_comment, is_stranger
from dualgap.io.data.records import HEAD, Record
from dualgap.io.data.regular import Parsed, regular_columns


@dataclass(frozen=True, eq=False)
class Grid:
    form: str
    names: list[str]  # a column without a name has its number
    named: bool
    columns: Sequence[Array | Parsed]
    rows: Array
    separator: str | None = None
    indexes: int = 0  # how many of the first columns name the rows
    dropped: Mapping[int, list[str]] = field(default_factory=dict)  # the cells of rows that are too short
    notes: tuple[str, ...] = ()
    plain: bool = False  # no cell has a comma or an underscore, which spares the search for them
    numerals: Array | None = None  # for a sheet, which cells of each column hold a number
    nominal: tuple[int, ...] = ()  # the columns that the file itself declares to hold categories

    def cells(self, place: int) -> Array:
        return _cells(self.columns[place])

    def numbers(self, place: int) -> Array | None:
        """A column that has been read already, with a decimal point."""
        return column.values if isinstance(column := self.columns[place], Parsed) else None

    def by_row(self, place: int) -> dict[int, str]:
        """A column's text in every row, also in those that were dropped."""
        short = {row: "".join(cells[place : place + 1]) for row, cells in self.dropped.items()}
        return dict(zip(self.rows.tolist(), self.cells(place).tolist(), strict=True)) | short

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
        cells = self.cells(place)
        return cells if self.numerals is None else np.where(self.numerals[place], "", cells)

    def with_mark(self, place: int, mark: str) -> tuple[Array, str]:
        """A column, and the one decimal mark that reads all of it where text has this mark."""
        cells = self.cells(place)
        if self.numerals is None or mark == ".":
            return cells, mark
        if not (np.strings.str_len(self.texts(place)) > 0).any():
            return cells, "."
        return np.where(self.numerals[place], np.strings.replace(cells, POINT, COMMA), cells), mark


def _cells(column: Array | Parsed) -> Array:
    return column.texts() if isinstance(column, Parsed) else column


def grid_of(
    records: Iterable[Record],
    form: str,
    separator: str | None,
    options: ReadOptions,
    known: Collection[str],
    text: str = "",
) -> Grid:
    """`separator` is None for a sheet, whose rows end at their last filled cell; it has no `text`."""
    empty: list[Record] = []
    records = _filled((record for record in records if record[0] > options.skip_rows), empty)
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
    first = head[start.titles + named :]
    body = _regular_body(text, separator, first, width) if len(head) == HEAD else None
    body = body or _body(chain(first, records), start, separator, options.drop_missing)
    if options.skip_unusable:  # each row gets a line, so one without any value counts too
        top = head[start.titles][0]
        gaps = [row for row, cells in empty if row > top and len(cells) == width]
        if separator is None:
            gaps = np.setdiff1d(np.arange(top + 1, body.rows[-1]), [*body.rows, *body.comments]).tolist()
        body.short.update({row: [] for row in gaps})
    if body.comments:
        notes.append(f"skipped {counted(len(body.comments), 'comment row')}: {listing(body.comments)}")
    given = start.names or [""] * width
    kept = [n for n, x in enumerate(body.columns) if given[n] or isinstance(x, Parsed) or (x != "").any()]
    names = [" ".join(given[n].split()) or str(place) for place, n in enumerate(kept, 1)]
    columns = [body.columns[n] for n in kept]
    indexes = 0
    while named and indexes < len(kept) - 1 and _is_index(given[kept[indexes]], columns[indexes]):
        indexes += 1
    if not named and options.header is None:
        _refuse_hidden_header(body.rows[0], columns)
    return Grid(
        form + (", with a header" if named else ", no header"),
        names,
        named,
        columns,
        body.rows,
        separator,
        indexes,
        {row: [cells[n] for n in kept if n < len(cells)] for row, cells in body.short.items()},
        tuple(notes),
        body.plain,
        None if body.numerals is None else body.numerals[kept],
    )


def _filled(records: Iterable[Record], empty: list[Record]) -> Iterator[Record]:
    """The records that hold anything. The others are put into `empty`."""
    for record in records:
        if any(record[1]):
            yield record
        else:
            empty.append(record)


@dataclass(frozen=True, eq=False)
class _Body:
    """The rows below the header."""

    columns: Sequence[Array | Parsed]
    rows: Array
    plain: bool
    numerals: Array | None = None
    short: dict[int, list[str]] = field(default_factory=dict)
    comments: Sequence[int] = ()


def _regular_body(text: str, separator: str | None, first: list[Record], width: int) -> _Body | None:
    if separator is None or {len(cells) for _, cells in first} != {width}:
        return None
    top = first[0][0]
    body = text.split("\n", top - 1)[-1]
    if (columns := regular_columns(body, separator, [cells for _, cells in first])) is None:
        return None
    plain = "_" not in body and (separator == "," or "," not in body)
    return _Body(columns, top + np.arange(len(_cells(columns[-1]))), plain)


def _body(records: Iterable[Record], start: Start, separator: str | None, drop_short: bool) -> _Body:
    blocks, block, rows, short, comments = [], [], array("q"), {}, []
    width, plain, numerals = start.width, True, bytearray()
    for row, cells in records:
        if cells[0].startswith("#") and is_comment(cells, width, separator):
            comments.append(row)
            continue
        if len(cells) != width:
            if len(cells) < width and separator is not None and drop_short:
                short[row] = cells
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
    table = np.concatenate([*blocks, np.array(block, dtype=TEXT).reshape(-1, width)])
    marks = np.frombuffer(numerals, dtype=bool).reshape(-1, width).T if separator is None else None
    return _Body(list(table.T), np.array(rows), plain and _is_plain(block), marks, short, comments)


def _refuse_hidden_header(row: int, columns: Sequence[Array | Parsed]) -> None:
    """A header of numbers, such as wavelengths, shows only by the name above the labels."""
    for cells in columns:
        if not isinstance(cells, Parsed) and is_word(cells[0]) and is_stranger(cells[0], cells[1:].tolist()):
            raise InputError(f"row {row} holds numbers, but {quoted(cells[0])} is in no other row; {ASK}")


def refuse_uncomputed(where: str) -> NoReturn:
    raise InputError(
        f"{where}: a formula has no stored value; "
        "open the workbook in a spreadsheet, have it recalculated and save it, or write the values instead"
    )


def _is_plain(block: list[list[str]]) -> bool:
    text = "".join(map("".join, block))
    return "," not in text and "_" not in text


def _is_index(name: str, column: Array | Parsed) -> bool:
    """The unnamed first column in which pandas and R write the row names."""
    unnamed = re.fullmatch(r"(Unnamed: 0(\.\d+)?)?", name)
    return bool(unnamed) and all(cell.isdigit() or is_word(cell) for cell in _cells(column).tolist())


def _ragged(row: int, cells: list[str], names: list[str] | None, width: int, separator: str | None) -> str:
    found = f"row {row} has {counted(len(cells), 'cell')}, but the table has {counted(width, 'column')}"
    if len(cells) < width:
        column = repr(names[len(cells)]) if names else len(cells) + 1
        return f"{found}, so column {column} is missing; complete or delete the row, or pass --drop-missing"
    if separator == ",":
        return f"{found}; quote each cell that holds a comma, or pass --separator or --skip-rows"
    return f"{found}; correct the row, or say how to read the file with --separator, --header or --skip-rows"
