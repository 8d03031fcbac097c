"""Where a table starts: the title above it, its header if it has one, and its width."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from dualgap.core.errors import InputError
from dualgap.data.cells import TRUTH, is_number, is_word, key
from dualgap.data.dataset import quoted
from dualgap.data.records import Record

_ASK = "pass --header yes if it names the columns, or --header no if it is a sample"


@dataclass(frozen=True)
class Start:
    titles: int  # how many records stand above the table
    names: list[str] | None
    width: int


def filled_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and cells[0].upper() != "#N/A"


def find_start(head: list[Record], header: bool | None, known: Collection[str]) -> Start:
    """`known` holds the keys of the column names that the caller expects, which mark a header for sure."""
    lower = [cells for _, cells in head[len(head) // 2 :]]
    widths = Counter(filled_width(cells) for cells in lower if not is_comment(cells) or len(lower) == 1)
    width = max(widths, key=lambda size: (widths[size], size), default=filled_width(lower[-1]))
    for place, (row, cells) in enumerate(head):
        below = [rest for _, rest in head[place + 1 :] if len(rest) >= width]
        if is_comment(cells) and cells[0] != "#" * (len(cells) == width) and len(head) > place + 1:
            cells = _uncommented(cells)  # numpy.savetxt writes its header as a comment
            following = head[place + 1][1]
            if is_comment(following) and not any(map(is_number, following)):
                continue
            if len(cells) != width or _is_header(*head[place + 1], below[1:], known, ask=False):
                continue
        filled = sum(map(bool, cells))
        if filled < max(min(2, width), width - 1) and not _is_sparse_header(cells, width):
            continue
        if filled < width and not any(map(is_number, cells)) and _header_follows(head[place + 1 :], width):
            continue
        if header or (header is None and _is_header(row, cells, below, known)):
            return _with_header(place, cells, below, width)
        break
    # Without a header, only rows that hold no number can be a title: any other may be a sample.
    titles = 0
    for _, cells in head[:-1]:
        short = sum(map(bool, cells)) < width and not any(map(is_number, cells[1:] if width > 1 else cells))
        if not ((short and is_word(cells[0]) and not any(cells[width - 1 :])) or _is_remark(cells, width)):
            break
        titles += 1
    full = Counter(len(cells) for cells in lower).most_common(1)[0][0]
    return Start(titles, None, max([width, *(filled_width(cells) for cells in lower if len(cells) == full)]))


def _is_remark(cells: list[str], width: int) -> bool:
    return is_comment(cells) and (len(cells) != width or not any(map(is_number, cells)))


def _uncommented(cells: list[str]) -> list[str]:
    first = cells[0].lstrip("# ")
    return [first, *cells[1:]] if first else cells[1:]


def _is_sparse_header(cells: list[str], width: int) -> bool:
    """A header of a table that does not start in the first column."""
    names = cells[next(n for n, cell in enumerate(cells) if cell) : width] if any(cells) else []
    return len(names) > 1 and all(names) and len(cells) >= width


def _header_follows(records: list[Record], width: int) -> bool:
    cells = records[0][1] if records else []
    return (
        len(cells) >= width
        and all(map(is_word, cells[:width]))
        and any(is_number(cell) for _, rest in records[1:] for cell in rest)
    )


def _with_header(place: int, names: list[str], below: list[list[str]], width: int) -> Start:
    if len(names) == width - 1 and _names_rows([cells[0] for cells in below]):
        names = ["", *names]  # R's write.table gives the row names no cell in the header
    names = names[: max(filled_width(names), min(width, len(names)))]
    return Start(place, names, len(names))


def _names_rows(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(cell.isdigit() or is_word(cell) for cell in cells)


def _is_header(
    row: int, cells: list[str], below: list[list[str]], known: Collection[str], ask: bool = True
) -> bool:
    if any(key(cell) in known for cell in cells if is_word(cell)):
        return True
    if not below:
        return not any(map(is_number, cells))
    shift = int(all(len(rest) == len(cells) + 1 and rest[-1] for rest in below))
    columns = list(zip(cells, list(zip(*below, strict=False))[shift:], strict=False))
    numeric = [(cell, rest) for cell, rest in columns if _holds_numbers(rest)]
    words = [cell for cell, _ in numeric if is_word(cell) and cell.lower() not in TRUTH]
    numbers = [cell for cell, _ in numeric if is_number(cell)]
    if not numeric:  # categories only: a name does not come again in its column
        return not any(key(cell) in map(key, rest) for cell, rest in columns)
    if not numbers:
        return bool(words)
    counting = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]  # as pandas names them
    strangers = [cell for cell, rest in columns if _is_stranger(cell, rest)]
    if counting and (words or not cells[0] or any(map(is_word, strangers))):
        return True
    if not ask:
        return False
    if words:
        raise InputError(
            f"row {row} has the text {quoted(words[0])} among numbers; "
            "pass --header yes if it names the columns, or else correct that cell"
        )
    if counting and (len(numbers) > 4 or strangers or any(_all_decimals(rest) for _, rest in numeric)):
        raise InputError(f"row {row} counts 0, 1, … as pandas' column names do; {_ASK}")
    for cell in filter(is_word, strangers):
        raise InputError(f"row {row} holds numbers, but {quoted(cell)} is in no other row; {_ASK}")
    return False


def _holds_numbers(cells: tuple[str, ...]) -> bool:
    return sum(map(is_number, cells)) > sum(map(is_word, cells))


def _all_decimals(cells: tuple[str, ...]) -> bool:
    return len(cells) > 4 and all(re.search("[.,]", cell) for cell in cells)


def _is_stranger(cell: str, rest: tuple[str, ...]) -> bool:
    """Whether a cell is alone of its kind above a column in which every other value repeats."""
    counts = Counter(map(key, rest))
    return len(rest) < 99 and key(cell) not in counts and len(counts) > 1 and min(counts.values()) > 1
