"""Writing a file whole or not at all: for models, checkpoints, tables and pages alike."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from dualgap.core.errors import InputError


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
