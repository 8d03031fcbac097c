"""Files that we write: whole or not at all, and with no formula in a table."""

import contextlib
import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from dualgap.core.errors import InputError
from dualgap.io.data.cells import number


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one whole."""
    try:
        if _is_stream(path):
            Path(path).write_bytes(content)
            return
        target = Path(os.path.realpath(path))  # a symbolic link stays one
        draft = _draft(target)
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; an older file there is unchanged") from None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, before long work, where `write_atomically` would fail after it."""
    target = Path(os.path.realpath(path))
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise InputError(f"cannot write {os.fspath(path)!r}: it is a folder; give the name of a file")
        if not target.parent.is_dir():
            raise InputError(f"cannot write {path}: the folder {target.parent} does not exist; create it")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only; choose another name")
        if not _is_stream(path):
            draft = _draft(target)
            draft.touch(exist_ok=False)
            draft.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A device or a pipe is written to, never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _draft(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")


def write_table(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """CSV in UTF-8, in which a spreadsheet takes every piece of text as text."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (header, *rows):
        writer.writerow(map(inert, row))
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay numbers."""
    if not isinstance(cell, str) or number(cell, ".") is not None:
        return cell
    # Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@＝＋－＠])", r"\1'", cell)
