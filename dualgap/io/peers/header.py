"""What LIBSVM's and LIBLINEAR's model files share: lines of `key values`, a marker line, then numbers."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import LARGEST
from dualgap.core.numbers import Array
from dualgap.io.data.dataset import quoted

AGAIN = "restore the model file from a copy, or train again"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d{1,18}", re.ASCII)


def damaged(how: str) -> InputError:
    return InputError(f"the model file is truncated or damaged: {how}; {AGAIN}")


def numbers(words: Iterable[str], where: str) -> Array:
    values = []
    for word in words:
        if len(word) > 400 or not _NUMBER.fullmatch(word) or not abs(value := float(word)) <= LARGEST:
            raise damaged(f"{where} has {quoted(word)}, where a finite number below {LARGEST:g} belongs")
        values.append(value)
    return np.array(values)


def number_text(values: Iterable[float]) -> str:
    """With every digit, so that reading gives the same float64."""
    return " ".join(repr(float(value) + 0.0).removesuffix(".0") for value in values)


@dataclass(frozen=True)
class Header:
    entries: dict[str, list[str]]
    length: int  # in lines, with the marker

    def words(self, key: str, count: int) -> list[str]:
        if key not in self.entries:
            raise damaged(f"it has no line `{key}`")
        if len(self.entries[key]) != count:
            raise damaged(f"`{key}` has {len(self.entries[key]):,} values, and needs {count:,}")
        return self.entries[key]

    def choice(self, key: str, known: Collection[str]) -> str:
        if (word := self.words(key, 1)[0]) not in known:
            raise InputError(f"the {key} {quoted(word)} is not one of {', '.join(known)}; {AGAIN}")
        return word

    def reals(self, key: str, count: int = 1) -> list[float]:
        return numbers(self.words(key, count), f"`{key}`").tolist()

    def integers(self, key: str, count: int) -> list[int]:
        if bad := [word for word in self.words(key, count) if not _WHOLE.fullmatch(word)]:
            raise damaged(f"`{key}` has {quoted(bad[0])}, where a whole number belongs")
        return [int(word) for word in self.entries[key]]

    def count(self, key: str, limit: int) -> int:
        if (value := self.integers(key, 1)[0]) < 0:
            raise damaged(f"`{key}` is negative")
        if value > limit:
            raise LimitError(f"{key} {value:,} is past the limit of {limit:,}")
        return value

    def labels(self, count: int) -> tuple[int, ...]:
        if count < 2:
            raise InputError("the model was trained on one class only, so it solved no problem to audit")
        if len(set(labels := self.integers("label", count))) < count:
            raise damaged("a label appears twice")
        return tuple(labels)


def split_model(text: str, marker: str, keys: Collection[str]) -> tuple[Header, str]:
    """The header, and the text after the line that is only `marker`."""
    end = re.search(rf"^[ \t]*{marker}[ \t]*\n", text, re.MULTILINE)
    if end is None:
        raise damaged(f"it has no line `{marker}`")
    entries: dict[str, list[str]] = {}
    for line in re.finditer(r"\S.*", text[: end.start()]):
        key, *values = line[0].split()
        if key in entries:
            raise damaged(f"it has two lines `{key}`")
        if key not in keys:
            raise InputError(
                f"the line {quoted(key)} is not known: the file is damaged, or of a newer version"
            )
        entries[key] = values
    if not text.rstrip(" \t").endswith("\n"):
        raise damaged("its last line has no line break, so it may have lost digits")
    return Header(entries, text.count("\n", 0, end.end())), text[end.end() :]
