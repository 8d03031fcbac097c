"""From reports to a model file and back: one JSON object with a format, a version and a checksum."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from msgspec import ValidationError
from scipy import sparse

from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError, LimitError
from dualgap.core.files import write_atomically
from dualgap.core.kernels import is_built_in
from dualgap.core.numbers import Array, Matrix
from dualgap.core.report import Report
from dualgap.fitted.pairs import Labels, pairs
from dualgap.io.data.dataset import Dataset, Parts
from dualgap.io.data.scaling import Scaler
from dualgap.io.data.source import MAX_BYTES, errors_naming, read_bytes
from dualgap.io.stored import estimator, schema
from dualgap.io.stored.model import (
    Certificate,
    Machine,
    SavedModel,
    SigmoidTargets,
    Training,
    coefficients_of,
    holds_model,
    python_layout,
)

FORMAT = "dualgap-model"
_READERS = {1: schema.from_json, 2: estimator.from_json}
VERSION = max(_READERS)


def save(report: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file: that of a report, of a fitted estimator of dualgap, or of a `Selection`.

    The file is JSON and holds no code. It replaces an older one in a single step, so a crash leaves that
    one whole. A precomputed or callable kernel cannot be saved.
    """
    if isinstance(report, Report):
        data = dataset_of(report)
        write_model(record(data, None, [(data.rows, report)]), path)
    elif hasattr(report, "_saved_model") and not isinstance(report, type):
        write_model(report._saved_model(), path)
    else:
        raise InputError(
            "save takes a report, as from solve or verify, a Selection, or a fitted estimator of "
            f"dualgap.estimators, and not a {type(report).__name__}"
        )


def load(path: str | os.PathLike[str]) -> SavedModel:
    """Read a model that `save` or `dualgap fit --save` wrote. Nothing in the file is ever run."""
    with errors_naming(path):
        return parse_model(read_bytes(path))


def write_model(saved: SavedModel, path: str | os.PathLike[str]) -> None:
    """In the earliest version that can hold it."""
    is_estimator = isinstance(saved, estimator.SavedEstimator)
    version, to_json = (2, estimator.to_json) if is_estimator else (1, schema.to_json)
    content = to_json(cast(Any, saved))
    whole = {"format": FORMAT, "version": version, "sha256": checksum(content), "content": content}
    text = json.dumps(whole, indent=1, allow_nan=False)
    if len(text) > MAX_BYTES:
        raise LimitError(f"the model is past the limit of {MAX_BYTES / 2**30:g} GiB for a file")
    write_atomically(path, text.encode() + b"\n")


def checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def parse_model(content: bytes) -> SavedModel:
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
        if version not in _READERS or whole.get("sha256") != checksum(whole.get("content")):
            raise ValueError("a checksum that does not match")
        return _READERS[version](whole["content"])
    except (ValueError, ValidationError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = error if isinstance(error, ValueError | ValidationError) else "a missing or malformed entry"
        raise InputError(f"the model file was altered or damaged ({cause}); {again}") from None


def check_storable(kernel: Any) -> None:
    if not is_built_in(kernel):
        raise InputError(
            "a model with a precomputed or callable kernel cannot be saved: a file holds no code"
        )


def record(data: Dataset, scaler: Scaler | None, parts: Parts) -> SavedModel:
    """`data` is not scaled."""
    problem = parts[0][1].problem
    check_storable(problem.kernel)
    for _, report in parts:
        if not holds_model(report):
            raise InputError(f"this report holds no model to save ({report.verdict}: {report.reason})")
    points = [_point(report) for _, report in parts]
    vectors, supports = None, [None] * len(parts)
    if not problem.is_linear:
        vectors, supports = support_vectors(data, scaler, [samples for samples, _ in parts], points)
    machines = tuple(_machine(report, support) for (_, report), support in zip(parts, supports, strict=True))
    training = Training(
        problem.model,
        problem.kernel,
        problem.parameters,
        data.layout,
        data.classes,
        scaler,
        len(data.rows),
        fingerprint(data),
    )
    return SavedModel(training, machines, vectors)


def selected_model(
    X: Matrix, target: Labels | Array, scaler: Scaler | None, reports: Sequence[Report]
) -> SavedModel:
    """From reports that are each on all rows, with the weight 0 for those of other classes."""
    data = python_dataset(X, target, np.max([report.problem.weights for report in reports], axis=0))
    if not isinstance(target, Labels):
        return record(data, scaler, [(data.rows, reports[0])])
    parts = []
    for pair, report in zip(pairs(len(target.classes)), reports, strict=True):
        rows, point = np.flatnonzero(target.members(pair)), report.point
        if point is not None:
            by_row = {name: getattr(point, name) for name in ("beta", "coefficients")}
            point = replace(point, **{name: part[rows] for name, part in by_row.items() if part is not None})
        parts.append((rows, report._with(point=point)))
    return record(data, scaler, parts)


def _machine(report: Any, support: Array | None) -> Machine:
    proved, point = getattr(report, "svm", report), _point(report)
    certificate = Certificate(proved.verdict, proved.tol, proved.primal, proved.dual)
    w = report.w if report.problem.is_linear and point.w is None else None
    if proved is report:
        return Machine(point, certificate, w, support, None, None)
    targets: SigmoidTargets = "smoothed" if report.sigmoid.separated else report.variant
    return Machine(point, certificate, w, support, (float(report.A), float(report.B)), targets)


def _point(report: Report) -> Candidate:
    report = getattr(report, "svm", report)
    if report.problem.model.has_dual and report.point is not None:
        return report.point
    return Candidate(w=report.w, coefficients=report.coefficients, b=report.b)


def support_vectors(
    data: Dataset, scaler: Scaler | None, samples: Sequence[Array], points: Sequence[Candidate]
) -> tuple[Matrix, list]:
    """The scaled rows that any of the points uses, each once, and where each point finds its own."""
    used = [part[coefficients_of(point) != 0] for part, point in zip(samples, points, strict=True)]
    rows = np.unique(np.concatenate(used))
    vectors = data.X[rows] if scaler is None else scaler.transform(data.X[rows])
    return vectors, [np.searchsorted(rows, part) for part in used]


def fingerprint(data: Dataset) -> dict[str, str]:
    """SHA-256 of the numbers that were read, so that the form of the file does not matter."""
    X = data.X
    streams = [hashlib.sha256(repr(tuple(map(int, X.shape))).encode()) for _ in range(3)]
    step = X.shape[0] if sparse.issparse(X) else max(1, 2**22 // X.shape[1])
    for start in range(0, X.shape[0], step):
        block = sparse.csr_array(X[start : start + step], copy=True)
        block.sum_duplicates()
        block.eliminate_zeros()
        parts = np.diff(block.indptr).astype("<i8"), block.indices.astype("<i8"), block.data.astype("<f8")
        for stream, part in zip(streams, parts, strict=True):
            stream.update(part.tobytes())
    target = data.y if data.codes is None else data.codes
    weights = np.ones(X.shape[0]) if data.weights is None else data.weights
    contents = {
        "features": b"".join(stream.digest() for stream in streams),
        "targets": b"" if target is None else (target + 0.0).astype("<f8").tobytes(),
        "weights": (weights + 0.0).astype("<f8").tobytes(),
    }
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def dataset_of(report: Report, names: Sequence[str] | None = None) -> Dataset:
    """The data of a problem that was built in Python, as if it had been read."""
    problem = report.problem
    if problem.classes:
        return python_dataset(problem.X, Labels(problem.classes, 1 * (problem.y > 0)), problem.weights, names)
    y = problem.y if problem.model.task == "regression" else None
    return python_dataset(problem.X, y, problem.weights, names)


def python_dataset(
    X: Matrix, target: Labels | Array | None, weights: Array, names: Sequence[str] | None = None
) -> Dataset:
    (classes, codes), y = (target, None) if isinstance(target, Labels) else (((), None), target)
    layout, rows = python_layout(X.shape[1], classes, names), np.arange(X.shape[0])
    return Dataset("Python", "arrays", layout, X, rows, y=y, classes=classes, codes=codes, weights=weights)
