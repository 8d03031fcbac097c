"""What the text of a cell means: a number, a missing value, or a label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.wording import listing
from dualgap.io.data.dataset import quoted

TEXT = np.dtypes.StringDType()  # 16 bytes for a short cell, against about 60 for a str
POINT, COMMA = np.array(".", dtype=TEXT), np.array(",", dtype=TEXT)
_SHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
MISSING_TEXT = frozenset({"", "na", "n/a", "nan", "null", "?", "<na>", "\\n"} | _SHEET_ERRORS)
# These may well be labels or categories, so they are missing only where a number should be.
MISSING_NUMBER = MISSING_TEXT | {"none", "missing", "-nan", "-", "--", "–", "—", "."}
TRUTH = {"true": 1.0, "false": 0.0}
UNCOMPUTED = "(a formula with no stored value)"
LAST_EXACT = 2**53  # float64 holds every integer up to this one


class Numeral(str):
    """A workbook's cell that holds a number. It has a decimal point, whatever the text cells have."""

    __slots__ = ()


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’\u00a0\u202f\u2009]\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?", re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(group + " '’\u00a0\u202f\u2009"))
    for mark, group in (".,", ",.")
}


def number(cell: str, mark: str) -> float | None:
    """The correctly rounded value of a cell written with this decimal mark, if it is a number."""
    return float(cell.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(cell) else None


def whole_number(cell: str, mark: str) -> int | None:
    """The exact value of a finite number that is whole and written out in full, with no exponent."""
    if "e" in cell.lower():
        return None
    value = Decimal(cell.translate(_PLAIN[mark]))
    return int(value) if value == int(value) else None


def is_number(cell: str) -> bool:
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a cell could not stand in a column of numbers."""
    return not is_number(cell) and cell.lower() not in MISSING_NUMBER


def key(text: str, keep_case: bool = False) -> str:
    """What is left of a name or a label when spacing and letter case are set aside."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "").split())
    return text if keep_case else text.casefold()


def label_key(text: str, mark: str = ".", keep_case: bool = False) -> Any:
    """Labels with equal keys are one class: 1, +1 and 1.0, or yes and YES."""
    value = number(text, mark)
    if value is None or not math.isfinite(value):
        word = key(text, keep_case)
        return word if keep_case else word.removesuffix(".") or word  # as in the Adult data's ">50K."
    if abs(value) >= LAST_EXACT:
        return whole_number(text, mark) or value  # long codes that float64 would merge
    return int(value) if value.is_integer() else value


@dataclass(frozen=True, eq=False)
class Levels:
    """The distinct values of a column of labels or categories, in order."""

    keys: tuple[Any, ...]
    written: tuple[str, ...]  # the commonest spelling of each
    codes: Array  # each cell's place among them
    merged: tuple[tuple[str, str], ...]  # other spellings, each with the one that stands for it

    def notes(self, what: str) -> tuple[str, ...]:
        spellings = listing([f"{quoted(a)} as {quoted(b)}" for a, b in self.merged])
        return (f"{what} read as one: {spellings}",) if self.merged else ()

    @property
    def values(self) -> tuple[Any, ...]:
        """Numbers where all are, else the text."""
        return self.written if any(isinstance(item, str) for item in self.keys) else self.keys


def levels_of(cells: Iterable[str], mark: str, keep_case: bool) -> Levels:
    cells = list(cells)
    keys = {text: label_key(text, mark, keep_case) for text, _ in Counter(cells).most_common()}
    written: dict[Any, str] = {}
    for text, item in keys.items():
        written.setdefault(item, text)
    numeric = not any(isinstance(item, str) for item in written)
    order = sorted(written, key=lambda item: item if numeric else (str(item).casefold(), str(item)))
    place = {item: n for n, item in enumerate(order)}
    return Levels(
        tuple(order),
        tuple(written[item] for item in order),
        np.array([place[keys[text]] for text in cells], dtype=np.intp),
        tuple((text, written[item]) for text, item in keys.items() if text != written[item]),
    )


def is_missing_text(cells: Array) -> Array:
    return np.array([cell.lower() in MISSING_TEXT for cell in cells.tolist()], dtype=bool)
