"""Writing to a terminal or a pipe. It is always in UTF-8, so that a label comes out as it went in."""

import contextlib
import io
import sys
from typing import TextIO


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a stream in memory has no encoding
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def say(text: str) -> None:
    """Print to standard output."""
    _write(sys.stdout, text)


def warn(text: str) -> None:
    """Print to standard error. If that is closed, the exit status still tells."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, text)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is not None:
        print(text, file=stream, flush=True)
