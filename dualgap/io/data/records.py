"""Delimited text as records: a row number, and that row's cells as text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeAlias

from dualgap.core.errors import InputError
from dualgap.io.data.cells import is_number
from dualgap.io.data.source import lines_of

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
