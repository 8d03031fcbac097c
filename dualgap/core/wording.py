"""Numbers and lists inside a message. A bound is worded by verifier/digits.py, which rounds it outward."""

from collections.abc import Sequence
from typing import Any

from dualgap.core.numbers import Array

SHOWN = 8  # entries of a vector, and rows of a list


def number(value: float | None, digits: int = 9) -> str:
    return "none" if value is None else f"{value + 0.0:.{digits}g}"


def listing(values: Sequence[Any] | Array, show: Any = str, most: int = SHOWN) -> str:
    more = f", … ({len(values)} in all)" if len(values) > most else ""
    return ", ".join(show(value) for value in values[:most]) + more
