"""OSQP, SCS and SCIP print their errors through `sys.stdout` and `sys.stderr`, whatever `verbose` says."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.Lock()
_silenced: list[int] = []  # the threads that are inside a solver


class _FilteredStream:
    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() in _silenced else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def silence() -> Iterator[None]:
    """Drop what this thread prints. Unlike `redirect_stdout`, it loses nothing of another thread's."""
    with _lock:
        if not _silenced:
            sys.stdout, sys.stderr = (
                stream and _FilteredStream(stream) for stream in (sys.stdout, sys.stderr)
            )
        _silenced.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _silenced.remove(threading.get_ident())
            if not _silenced:
                sys.stdout, sys.stderr = _unfiltered(sys.stdout), _unfiltered(sys.stderr)


def _unfiltered(stream: Any) -> Any:
    return stream.stream if isinstance(stream, _FilteredStream) else stream
