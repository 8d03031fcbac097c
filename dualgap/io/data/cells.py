"""What the text of cells means: numbers with their decimal mark, missing values, or labels."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import LARGEST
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

Use = Literal["training", "audit", "prediction"]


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


def are_words(cells: Sequence[str]) -> bool:
    """Whether these are a column of text, and not one of numbers with a few slips."""
    return 2 * sum(map(is_word, cells)) > sum(map(bool, cells))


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
    codes = {text: place[item] for text, item in keys.items()}
    return Levels(
        tuple(order),
        tuple(written[item] for item in order),
        np.fromiter(map(codes.__getitem__, cells), dtype=np.intp),
        tuple((text, written[item]) for text, item in keys.items() if text != written[item]),
    )


def decimal_mark(columns: Sequence[Array], rows: Array, names: Sequence[str], separator: str | None) -> str:
    """The one mark under which the numbers make sense. 1,234 alone does not tell, and is not guessed."""
    proof: dict[str, str] = {}
    unsure: dict[str, str] = {}
    for name, cells in zip(names, columns, strict=True):
        for mark, other, sign in ((".", ",", POINT), (",", ".", COMMA)):
            if mark in proof:
                continue
            for n in np.flatnonzero(np.strings.find(cells, sign) >= 0):
                cell = str(cells[n])
                if number(cell, mark) is not None:
                    found = proof if number(cell, other) is None else unsure
                    found.setdefault(mark, f"row {rows[n]}, column {name!r}: {quoted(cell)}")
                elif number(cell, other) is not None:
                    proof.setdefault(other, f"row {rows[n]}, column {name!r}: {quoted(cell)}")
                if mark in proof:
                    break
    if len(proof) == 2:
        raise InputError(
            f"{proof[',']} has a decimal comma, but {proof['.']} has a decimal point; "
            "write all numbers in one way"
        )
    for mark in proof:
        for name, cells in zip(names, columns, strict=True):
            _check_groups(cells, rows, name, mark)
        return mark
    if "," in unsure or (unsure and separator == ";"):
        raise InputError(
            f"{unsure.get(',') or unsure['.']} may have a decimal mark or a thousands separator; "
            "pass --decimal comma or --decimal point"
        )
    return "."


def _check_groups(cells: Array, rows: Array, name: str, mark: str) -> None:
    """1.125 among values such as 2,5 may be a slip, unless one such as 1.125,5 shows the habit."""
    decimal, group = (POINT, COMMA) if mark == "." else (COMMA, POINT)
    grouped = np.strings.find(cells, group) >= 0
    if not grouped.any():
        return
    fractional = np.strings.find(cells, decimal) >= 0
    if fractional.any() and not (fractional & grouped).any() and is_number(cell := cells[grouped.argmax()]):
        raise InputError(
            f"row {rows[grouped.argmax()]}, column {name!r}: {quoted(cell)} is unlike the column's decimals; "
            f"correct it, or pass --decimal {'point' if mark == '.' else 'comma'} if it counts thousands"
        )


@dataclass(frozen=True, eq=False)
class Cells:
    """The text of one column, with what a message needs to point at a cell."""

    texts: Array
    rows: Array
    name: str
    role: str
    mark: str = "."
    plain: bool = False  # no cell has an underscore
    use: Use = "training"  # of the file, which decides what can be advised
    lenient: bool = False  # what is no usable number counts as missing

    def where(self, n: int) -> str:
        return f"row {self.rows[n]}, column {self.name!r}"

    def numbers(self, drop_missing: bool) -> Array:
        """As float64, with NaN where a value is missing."""
        if (values := self._quick_numbers()) is None:
            values = self._numbers_one_by_one()
        if self.lenient:
            values[np.abs(values) > LARGEST] = np.nan
        for n in np.flatnonzero(np.abs(values) > LARGEST)[:1]:
            cell = f"{self.where(n)}: {quoted(self.texts[n])}"
            if not any(map(str.isdigit, self.texts[n])):
                raise InputError(f"{cell} is infinite; correct it, or delete the row")
            raise LimitError(
                f"{cell} is past the limit of {LARGEST:g}; rescale the column or correct the cell"
            )
        self._check_missing(np.isnan(values), drop_missing)
        return values

    def missing_labels(self, drop_missing: bool) -> Array:
        texts = self.texts.tolist()
        absent = {text for text in set(texts) if text.lower() in MISSING_TEXT}
        missing = np.fromiter(map(absent.__contains__, texts), dtype=bool)
        self._check_missing(missing, drop_missing)
        return missing

    def rounded_integers(self, values: Array) -> dict[int, int]:
        """By place, the whole numbers that the float64 `values` do not hold exactly."""
        large = np.flatnonzero(np.abs(values) >= LAST_EXACT).tolist()
        wholes = {n: whole_number(self.texts[n], self.mark) for n in large}
        return {n: whole for n, whole in wholes.items() if whole is not None and whole != float(values[n])}

    def only(self, kept: Array | slice) -> "Cells":
        return replace(self, texts=self.texts[kept], rows=self.rows[kept])

    def _check_missing(self, missing: Array, drop_missing: bool) -> None:
        if drop_missing or not missing.any():
            return
        first, count = int(missing.argmax()), int(missing.sum())
        what = f"{quoted(text)} is a missing value" if (text := self.texts[first]) else "the value is missing"
        more = f" ({count:,} of the column's {len(missing):,} are)" if count > 1 else ""
        other = ", or --skipped NA to keep a line for each row" * (self.use == "prediction")
        if self.use == "training" and self.role == "feature" and count > 1:
            other = f", or --ignore {self.name!r}"
        raise InputError(f"{self.where(first)}: {what}{more}; fill it or pass --drop-missing{other}")

    def _quick_numbers(self) -> Array | None:
        """For a column that `float` reads rightly."""
        texts = self.texts
        if self.mark == ",":
            if (np.strings.find(texts, POINT) >= 0).any():
                return None
            texts = np.strings.replace(texts, COMMA, POINT)
        if not self.plain and (np.strings.find(texts, np.array("_", dtype=TEXT)) >= 0).any():
            return None  # float("2024_1") is 20241
        try:
            with np.errstate(over="ignore"):
                return texts.astype(np.float64)
        except ValueError:
            return None

    def _numbers_one_by_one(self) -> Array:
        texts = self.texts.tolist()
        known = {text: _value(text, self.mark) for text in set(texts)}
        if self.lenient:
            known = {text: np.nan if value is None else value for text, value in known.items()}
        are_truths = all(text.lower() in TRUTH or value != value for text, value in known.items())
        if self.role == "feature" and are_truths:
            known = {text: TRUTH.get(text.lower(), np.nan) for text in known}
        for n, text in enumerate(texts):
            if known[text] is None:
                raise InputError(f"{self.where(n)}: {self._not_a_number(text, texts)}")
        return np.array([known[text] for text in texts], dtype=float)

    def _not_a_number(self, text: str, texts: list[str]) -> str:
        if is_number(text):
            return f"{quoted(text)} is not written with the decimal mark that --decimal gives"
        if self.use == "prediction":
            advice = "correct it, or pass --skipped NA to go on without its row"
        elif self.use == "audit" or not are_words(texts):
            advice = "correct it, or delete the row if it is no sample"
        elif self.role == "feature":
            advice = f"pass --ignore {self.name!r} to leave the column out, --one-hot {self.name!r} if it "
            advice += f"holds categories, or --target {self.name!r} if it is the target"
        elif self.role == "target":
            advice = "a regression needs a numeric target: choose one with --target, or use a classifier"
        else:
            advice = "correct the column"
        return f"{quoted(text)} is not a number; {advice}"


def _value(text: str, mark: str) -> float | None:
    return np.nan if text.lower() in MISSING_NUMBER else number(text, mark)
