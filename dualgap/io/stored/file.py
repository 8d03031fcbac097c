"""The model file: one JSON object with a format name, a version, a checksum and the content."""

import hashlib
import json
import os
from typing import Any

from msgspec import ValidationError

from dualgap.core.errors import InputError, LimitError
from dualgap.core.files import write_atomically
from dualgap.core.report import Report
from dualgap.io.data.limits import MAX_BYTES
from dualgap.io.data.source import read_bytes, source_name
from dualgap.io.stored.model import SavedModel
from dualgap.io.stored.record import dataset_of, record
from dualgap.io.stored.schema import from_json, to_json

FORMAT, VERSION = "dualgap-model", 1


def save(report: Report, path: str | os.PathLike[str]) -> None:
    """Write a report's model to one file, with its certificate and a fingerprint of its data.

    The file is JSON and holds no code. It replaces an older one in a single step, so a crash leaves that
    one whole. A precomputed or callable kernel cannot be saved.
    """
    if not isinstance(report, Report):
        raise InputError(f"save takes a report, as from solve or verify, and not a {type(report).__name__}")
    data = dataset_of(report)
    write_model(record(data, None, [(data.rows, report)]), path)


def load(path: str | os.PathLike[str]) -> SavedModel:
    """Read a model that `save` or `dualgap fit --save` wrote. Nothing in the file is ever run."""
    return parse_model(model_bytes(path), path)


def write_model(saved: SavedModel, path: str | os.PathLike[str]) -> None:
    content = to_json(saved)
    whole = {"format": FORMAT, "version": VERSION, "sha256": checksum(content), "content": content}
    text = json.dumps(whole, indent=1, allow_nan=False)
    if len(text) > MAX_BYTES:
        raise LimitError(f"the model is past the limit of {MAX_BYTES / 2**30:g} GiB for a file")
    write_atomically(path, text.encode() + b"\n")


def checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def model_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return read_bytes(path)
    except InputError as error:
        raise type(error)(f"{source_name(path)}: {error}") from None


def parse_model(content: bytes, path: str | os.PathLike[str]) -> SavedModel:
    try:
        return _parsed(content)
    except InputError as error:
        raise InputError(f"{source_name(path)}: {error}") from None


def _parsed(content: bytes) -> SavedModel:
    again = "restore it from a copy, or fit the model again"
    foreign = "it is not a dualgap model file; `dualgap fit FILE --save MODEL` writes one"
    if content.startswith(b"\x80"):
        raise InputError(f"it looks like a pickle, which is never loaded because it can run code: {foreign}")
    try:
        whole = json.loads(content)
    except (ValueError, RecursionError):
        opening = f'{{"format":"{FORMAT}'.encode()
        if FORMAT.encode() in content[:100] or opening.startswith(b"".join(content[:100].split())):
            raise InputError(f"the model file is truncated or damaged; {again}") from None
        raise InputError(foreign) from None
    if not isinstance(whole, dict) or whole.get("format") != FORMAT:
        raise InputError(foreign)
    version = whole.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"the model file has version {version}, which is newer than this dualgap reads ({VERSION}); "
            "upgrade dualgap"
        )
    try:
        if version != VERSION or whole.get("sha256") != checksum(whole.get("content")):
            raise ValueError("a checksum that does not match")
        return from_json(whole["content"])
    except (ValueError, ValidationError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = error if isinstance(error, ValueError | ValidationError) else "a missing or malformed entry"
        raise InputError(f"the model file was altered or damaged ({cause}); {again}") from None
