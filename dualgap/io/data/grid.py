"""Records as one rectangle of text: where the table starts below any title, its header, and its cells."""

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NoReturn

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.wording import listing
from dualgap.io.data.cells import COMMA, POINT, TEXT, TRUTH, UNCOMPUTED, Numeral, is_number, is_word, key
from dualgap.io.data.dataset import ReadOptions, counted, quoted
from dualgap.io.data.records import HEAD, Record

_JUDGED = 20_000  # cells, to keep a very wide table quick
_ASK = "pass --header yes if it names the columns, or --header no if it is a sample"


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
    start = _find_start(head, separator, options.header, known)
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
        if cells[0].startswith("#") and _is_comment(cells, width, separator):
            comments.append(row)
            continue
        if len(cells) != width:
            if len(cells) < width and separator is not None and options.drop_missing:
                short.append(row)
                continue
            if _filled_width(cells) > width or (len(cells) < width and separator is not None):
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
            # A header of numbers, such as wavelengths, shows only by the name above the labels.
            if is_word(first := column[0]) and _is_stranger(first, column[1:].tolist()):
                raise InputError(
                    f"row {rows[0]} holds numbers, but {quoted(first)} is in no other row; {_ASK}"
                )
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


@dataclass(frozen=True)
class _Start:
    titles: int  # how many records stand above the table
    names: list[str] | None
    width: int


def _filled_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def _is_comment(cells: list[str], width: int, separator: str | None) -> bool:
    """A row as wide as the table may be a sample, such as `#12` or `#N/A`, unless it has no number."""
    if not cells[0].startswith("#"):
        return False
    remark = re.match(r"#+( |$)", cells[0]) and (separator == " " or not any(map(is_number, cells)))
    return bool(remark) or (len(cells) != width and (separator is not None or len(cells) == 1))


def _find_start(
    head: list[Record], separator: str | None, header: bool | None, known: Collection[str]
) -> _Start:
    """`known` holds the keys of the column names that the caller expects."""
    table = _Head([cells for _, cells in head], separator)
    if header is not False and (found := table.best_header(known)) is not None:
        return table.under(*found)
    place = next((n for n, (_, cells) in enumerate(head) if not table.is_title(cells)), 0)
    if header is None:
        # Names that are too few for the rows are no title: unquoted decimal commas look like this.
        if place and separator != " " and table.lists_names(head[place - 1][1]):
            return table.under(place - 1, head[place - 1][1])
        header = table.is_numbered_header(*head[place], [cells for _, cells in head[place + 1 :]])
    if header:
        return table.under(place, head[place][1])
    return _Start(place, None, table.widest)


class _Head:
    """What the first rows show of a table. The samples are judged by the lower ones, below any title."""

    def __init__(self, rows: list[list[str]], separator: str | None) -> None:
        self.rows, self.separator = rows, separator
        plain = [cells for cells in rows if not re.match(r"#+( |$)", cells[0])] or rows
        samples = [cells for cells in plain if any(map(is_number, cells))] or plain
        lower = samples[len(samples) // 2 :][-max(3, _JUDGED // len(samples[-1])) :]
        self.width = _commonest(list(map(_filled_width, lower)))
        length = _commonest(list(map(len, lower)))
        alike = [cells for cells in samples if len(cells) == length or separator is None]
        self.widest = max([self.width, *map(_filled_width, alike)])
        columns = [[cells[n] for cells in lower if n < len(cells)] for n in range(self.width)]
        self.used = sum(map(any, columns))
        self.numeric = [0 < sum(map(is_number, cells)) >= sum(map(is_word, cells)) for cells in columns]

    def best_header(self, known: Collection[str]) -> tuple[int, list[str]] | None:
        """Of the rows above the first sample, the one that is most like a list of the columns' names."""
        found = []
        for place, row in enumerate(self.rows):
            comment = len(row) > 1 and re.match(r"#+( |$)", row[0]) and _is_comment(row, self.width, " ")
            cells = _uncommented(row, self.width) if comment else row
            words, numbers = self._in_numeric_columns(cells)
            filled, repeats = sum(map(bool, cells)), len(words) < 2 and self._repeats(place, cells)
            expected = any(key(cell) in known for cell in cells if is_word(cell))
            exact = self.separator == " " or comment  # a sentence splits into any number of cells
            fits = filled >= max(min(2, self.used), self.used - 1) and not (exact and filled > self.width)
            named = not numbers and bool(words or not any(self.numeric))
            if not repeats and (expected or (fits and named)):
                order = place if exact else -place
                found.append(((-abs(filled - self.used), expected, not comment, order), place, cells))
                if not any(self.numeric) and filled >= self.used and not comment:
                    break  # among categories alone, a sample is no different from a header
            elif not comment and not words and filled >= self.used:
                break
        return max(found)[1:] if found else None

    def _in_numeric_columns(self, cells: list[str]) -> tuple[list[str], list[str]]:
        """A row's words and numbers, where the samples have numbers."""
        chosen = [cell for cell, numeric in zip(cells, self.numeric, strict=False) if numeric]
        words = [cell for cell in chosen if is_word(cell) and cell.lower() not in TRUTH]
        return words, list(filter(is_number, chosen))

    def _repeats(self, place: int, cells: list[str]) -> bool:
        """Whether a cell in a column of text comes again below, as a label does and a name seldom does."""
        below = [row for row in self.rows[place + 1 :] if row != self.rows[place]]
        text = [n for n, numeric in enumerate(self.numeric[: len(cells)]) if not numeric and cells[n]]
        below = [row for row in below if any(map(is_number, row)) or not any(self.numeric)]
        return any(n < len(row) and row[n] == cells[n] for n in text for row in below)

    def is_title(self, cells: list[str]) -> bool:
        """Without a header, a title must be unlike any sample, however many values that one misses."""
        if _is_comment(cells, self.width, self.separator):
            return True
        first = next(filter(None, cells))
        if self.separator == " ":
            return len(cells) != self.width and is_word(first) and 2 * sum(map(is_number, cells)) < len(cells)
        return _filled_width(cells) < self.width and is_word(first) and not any(map(is_number, cells))

    def lists_names(self, cells: list[str]) -> bool:
        return sum(map(bool, cells)) > 1 and not _is_comment(cells, self.width, self.separator)

    def is_numbered_header(self, row: int, cells: list[str], below: list[list[str]]) -> bool:
        """Whether a first row with numbers is a header all the same. Where that is in doubt, ask."""
        words, numbers = self._in_numeric_columns(cells)
        columns = list(zip(cells, zip(*below, strict=False), strict=False))
        counting = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]  # as pandas does
        strangers = [cell for cell, rest in columns if counting and _is_stranger(cell, rest)]
        if counting and (words or (self.numeric[0] and not cells[0]) or any(map(is_word, strangers))):
            return True
        if words:
            raise InputError(
                f"row {row} has the text {quoted(words[0])} among numbers; "
                "pass --header yes if it names the columns, or else correct that cell"
            )
        decimals = len(below) > 4 and any(all(re.search("[.,]", x) for x in rest) for _, rest in columns)
        if counting and (len(numbers) > 4 or strangers or decimals):
            raise InputError(f"row {row} counts 0, 1, … as pandas' column names do; {_ASK}")
        return False

    def under(self, place: int, names: list[str]) -> _Start:
        firsts = [cells[0] for cells in self.rows[place + 1 :]]
        counted = self.separator != "," and any(
            firsts == [str(start + n) for n in range(len(firsts))] for start in (0, 1)
        )
        row_names = counted or (all(map(is_word, firsts)) and len(set(firsts)) == len(firsts))
        if len(names) == self.width - 1 and row_names and self.separator is not None:
            names = ["", *names]  # R's write.table gives the row names no cell in the header
        names = names[: max(_filled_width(names), min(self.width, len(names)))]
        return _Start(place, names, len(names))


def _commonest(sizes: list[int]) -> int:
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size))


def _uncommented(cells: list[str], width: int) -> list[str]:
    """numpy.savetxt writes its header as a comment; a column may also be named #."""
    first = cells[0].lstrip("# ")
    return [first, *cells[1:]] if first else cells[len(cells) != width :]


def _is_stranger(cell: str, rest: Sequence[str]) -> bool:
    """Whether a cell is alone of its kind above a column in which every other value repeats."""
    counts = Counter(rest)
    return len(counts) > 1 and min(counts.values()) > 1 and key(cell) not in map(key, counts)
