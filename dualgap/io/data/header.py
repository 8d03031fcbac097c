"""Where a table starts below any title, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dualgap.core.errors import InputError
from dualgap.io.data.cells import TRUTH, is_number, is_word, key
from dualgap.io.data.dataset import quoted
from dualgap.io.data.records import Record

_JUDGED = 20_000  # cells, to keep a very wide table quick
ASK = "pass --header yes if it names the columns, or --header no if it is a sample"


@dataclass(frozen=True)
class Start:
    titles: int  # how many records stand above the table
    names: list[str] | None
    width: int


def filled_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def is_comment(cells: list[str], width: int, separator: str | None) -> bool:
    """A row as wide as the table may be a sample, such as `#12` or `#N/A`, unless it has no number."""
    if not cells[0].startswith("#"):
        return False
    remark = re.match(r"#+( |$)", cells[0]) and (separator == " " or not any(map(is_number, cells)))
    return bool(remark) or (len(cells) != width and (separator is not None or len(cells) == 1))


def find_start(
    head: list[Record], separator: str | None, header: bool | None, known: Collection[str]
) -> Start:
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
    return Start(place, None, table.widest)


class _Head:
    """What the first rows show of a table. The samples are judged by the lower ones, below any title."""

    def __init__(self, rows: list[list[str]], separator: str | None) -> None:
        self.rows, self.separator = rows, separator
        plain = [cells for cells in rows if not re.match(r"#+( |$)", cells[0])] or rows
        samples = [cells for cells in plain if any(map(is_number, cells))] or plain
        lower = samples[len(samples) // 2 :][-max(3, _JUDGED // len(samples[-1])) :]
        self.width = _commonest(list(map(filled_width, lower)))
        length = _commonest(list(map(len, lower)))
        alike = [cells for cells in samples if len(cells) == length or separator is None]
        self.widest = max([self.width, *map(filled_width, alike)])
        columns = [[cells[n] for cells in lower if n < len(cells)] for n in range(self.width)]
        self.used = sum(map(any, columns))
        self.numeric = [0 < sum(map(is_number, cells)) >= sum(map(is_word, cells)) for cells in columns]

    def best_header(self, known: Collection[str]) -> tuple[int, list[str]] | None:
        """Of the rows above the first sample, the one that is most like a list of the columns' names."""
        found = []
        for place, row in enumerate(self.rows):
            comment = len(row) > 1 and re.match(r"#+( |$)", row[0]) and is_comment(row, self.width, " ")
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
        if is_comment(cells, self.width, self.separator):
            return True
        first = next(filter(None, cells))
        if self.separator == " ":
            return len(cells) != self.width and is_word(first) and 2 * sum(map(is_number, cells)) < len(cells)
        return filled_width(cells) < self.width and is_word(first) and not any(map(is_number, cells))

    def lists_names(self, cells: list[str]) -> bool:
        return sum(map(bool, cells)) > 1 and not is_comment(cells, self.width, self.separator)

    def is_numbered_header(self, row: int, cells: list[str], below: list[list[str]]) -> bool:
        """Whether a first row with numbers is a header all the same. Where that is in doubt, ask."""
        words, numbers = self._in_numeric_columns(cells)
        columns = list(zip(cells, zip(*below, strict=False), strict=False))
        counting = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]  # as pandas does
        strangers = [cell for cell, rest in columns if counting and is_stranger(cell, rest)]
        if counting and (words or (self.numeric[0] and not cells[0]) or any(map(is_word, strangers))):
            return True
        if words:
            raise InputError(
                f"row {row} has the text {quoted(words[0])} among numbers; "
                "pass --header yes if it names the columns, or else correct that cell"
            )
        decimals = len(below) > 4 and any(all(re.search("[.,]", x) for x in rest) for _, rest in columns)
        if counting and (len(numbers) > 4 or strangers or decimals):
            raise InputError(f"row {row} counts 0, 1, … as pandas' column names do; {ASK}")
        return False

    def under(self, place: int, names: list[str]) -> Start:
        firsts = [cells[0] for cells in self.rows[place + 1 :]]
        counted = self.separator != "," and any(
            firsts == [str(start + n) for n in range(len(firsts))] for start in (0, 1)
        )
        row_names = counted or (all(map(is_word, firsts)) and len(set(firsts)) == len(firsts))
        if len(names) == self.width - 1 and row_names and self.separator is not None:
            names = ["", *names]  # R's write.table gives the row names no cell in the header
        names = names[: max(filled_width(names), min(self.width, len(names)))]
        return Start(place, names, len(names))


def _commonest(sizes: list[int]) -> int:
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size))


def _uncommented(cells: list[str], width: int) -> list[str]:
    """numpy.savetxt writes its header as a comment; a column may also be named #."""
    first = cells[0].lstrip("# ")
    return [first, *cells[1:]] if first else cells[len(cells) != width :]


def is_stranger(cell: str, rest: Sequence[str]) -> bool:
    """Whether a cell is alone of its kind above a column in which every other value repeats."""
    counts = Counter(rest)
    return len(counts) > 1 and min(counts.values()) > 1 and key(cell) not in map(key, counts)
