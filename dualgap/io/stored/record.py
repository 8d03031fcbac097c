"""From reports to the model that is saved."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import is_built_in
from dualgap.core.numbers import Array, Matrix
from dualgap.core.report import Report
from dualgap.io.data.cells import label_key
from dualgap.io.data.dataset import Dataset, Layout, ReadOptions
from dualgap.io.data.scaling import Scaler
from dualgap.io.stored.model import (
    Certificate,
    Machine,
    SavedModel,
    SigmoidTargets,
    Training,
    coefficients_of,
)


def holds_model(report: Report) -> bool:
    return report.b is not None and (report.w is not None or report.coefficients is not None)


def record(data: Dataset, scaler: Scaler | None, parts: Sequence[tuple[Array, Report]]) -> SavedModel:
    """`data` is not scaled. `parts` holds each report with the samples that it is on."""
    problem = parts[0][1].problem
    if not is_built_in(problem.kernel):
        raise InputError(
            "a model with a precomputed or callable kernel cannot be saved: a file holds no code"
        )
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
    if report.problem.model.loss is not None and report.point is not None:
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


def dataset_of(report: Report) -> Dataset:
    """The data of a problem that was built in Python, as if it had been read."""
    problem, classes = report.problem, report.problem.classes or ()
    for label in classes:
        if not isinstance(label, str | int | float):
            raise InputError(f"the label {label!r} cannot be saved; use numbers or text")
    labels = tuple(map(str, classes))
    options = ReadOptions(keep_case=len(set(map(label_key, labels))) < len(labels))
    return Dataset(
        "Python",
        "arrays",
        Layout(problem.n_features, labels=labels, options=options),
        problem.X,
        np.arange(problem.n_samples),
        y=problem.y if problem.model.task == "regression" else None,
        classes=classes,
        codes=(problem.y > 0).astype(int) if classes else None,
        weights=problem.weights,
    )
