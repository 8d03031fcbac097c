"""A file's bytes: from a path or standard input, unpacked within the limits, and as text."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import MAX_ROWS

MAX_BYTES = 2 * 2**30  # of one file, unpacked
FREE_BYTES = 128 * 2**20  # a packed file may always unpack to this much,
MAX_RATIO = 200  # and to more only within this many times its own size
_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh[1-9]1AY&SY": bz2, b"\xfd7zXZ\x00": lzma}
_CHUNK = 2**20


def source_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == "-" else os.fspath(path)


@contextmanager
def errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before the message of whatever is wrong with it."""
    try:
        yield
    except InputError as error:
        error.args = (f"{source_name(path)}: {error}",)
        raise


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The content of a file, or of standard input for "-", unpacked if it is gzip, bzip2 or xz."""
    try:
        if path == "-":
            if sys.stdin is None:
                raise InputError("it is closed")
            content = b"".join(_chunks(sys.stdin.buffer, MAX_BYTES))
        else:
            with open(path, "rb") as file:
                check_size(size := os.fstat(file.fileno()).st_size, MAX_BYTES)
                content = b"".join(_chunks(file, MAX_BYTES, max(size, _CHUNK)))
    except FileNotFoundError:
        raise InputError("no such file; check the name and the folder") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    for magic, module in _PACKED.items():
        if re.match(magic, content):
            return _unpacked(content, module)
    return content


def unpacked_limit(packed_size: int) -> int:
    return min(MAX_BYTES, max(FREE_BYTES, MAX_RATIO * packed_size))


def check_size(size: int, limit: int) -> None:
    if size > MAX_BYTES or size > limit == MAX_BYTES:
        raise LimitError(f"its unpacked size is past the limit of {limit / 2**30:g} GiB; use a part of it")
    if size > limit:
        raise LimitError(
            f"its unpacked size is past the limit of {MAX_RATIO} times its packed size; "
            "if it is what you expect, unpack it first (or save a workbook as CSV)"
        )


def _chunks(stream: IO[bytes], limit: int, step: int = _CHUNK) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(step):
        size += len(chunk)
        check_size(size, limit)
        yield chunk


def _unpacked(content: bytes, module: Any) -> bytes:
    try:
        with module.open(io.BytesIO(content)) as stream:
            for _ in _chunks(stream, unpacked_limit(len(content))):
                pass  # measured first, so that a refusal takes no memory
        return module.decompress(content)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"the packed file is damaged or cut short ({error}); fetch it again") from None


def as_text(content: bytes, encoding: str | None) -> str:
    """The text, with every line ending in a line feed."""
    if len(content) > MAX_ROWS and max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS + 1:
        raise LimitError(f"it is past the limit of {MAX_ROWS:,} rows")
    advice = "save it as UTF-8, or pass --encoding (such as cp1252, or utf-16 for Excel's Unicode text)"
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeError as error:
        row = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"row {row} is not {encoding or 'UTF-8'} text; {advice}") from None
    if "\0" in text:
        raise InputError(f"it holds NUL bytes, so it is not {encoding or 'UTF-8'} text; {advice}")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def lines_of(text: str) -> Iterator[str]:
    """The lines, each with its line feed, one at a time."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end
