"""Our own fits as LIBSVM model files, from which svm-predict gives our predictions."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError
from dualgap.core.kernels import Kernel, Linear
from dualgap.core.models import Model
from dualgap.core.numbers import Matrix
from dualgap.core.wording import listing
from dualgap.fitted.libsvm_layout import LibsvmLayout, pack
from dualgap.fitted.multipliers import multipliers
from dualgap.fitted.pairs import pairs
from dualgap.io.data.dataset import Dataset, Parts
from dualgap.io.data.scaling import Scaler
from dualgap.io.peers import KERNEL_TYPES, LibsvmModel

# Our one-class model has its boundary at wᵀz = 1, so its file has rho 1.
KINDS = {"hard-svm": "c_svc", "soft-svm": "c_svc", "svr": "epsilon_svr", "one-class": "one_class"}
LOST = 1e-4  # of a score: the rounding in svm-predict beyond which its predictions would not be ours


def check_exportable(model: Model, kernel: Kernel, scale: bool) -> None:
    """Call it before training."""
    if model.name not in KINDS:
        raise InputError(
            f"LIBSVM has no {model.name} model: --save-libsvm is for {', '.join(KINDS)}; use --save"
        )
    if type(kernel) not in KERNEL_TYPES:
        raise InputError(
            f"LIBSVM has no {kernel.name} kernel: --save-libsvm is for {', '.join(KERNEL_TYPES.values())}; "
            "use --save"
        )
    if scale and kernel != Linear():
        raise InputError(
            f"a LIBSVM model file cannot hold the scaling of --scale with the {kernel.name} kernel; scale "
            "the files with svm-scale and leave --scale out, or use --save"
        )


def class_numbers(classes: Sequence[Any]) -> list[int]:
    """LIBSVM's labels are 32-bit integers. Other labels become −1 and 1, or 1, 2, 3, … in their order."""
    if all(isinstance(label, Real) and abs(label) < 2**31 and label == int(label) for label in classes):  # type: ignore[call-overload,operator]
        return [int(label) for label in classes]
    return [-1, 1] if len(classes) == 2 else list(range(1, len(classes) + 1))


def with_indices(X: Matrix, base: int) -> Matrix:
    """X with each column at the index that it is written with."""
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, X.indices + base, X.indptr), shape=(X.shape[0], X.shape[1] + base))


def exported(data: Dataset, scaler: Scaler | None, parts: Parts) -> tuple[LibsvmModel, list[str]]:
    """The model for the unscaled `data`, and what its user needs to know."""
    problem, notes = parts[0][1].problem, []
    # With the higher of two classes first, a score of exactly 0 predicts the lower one, as ours does.
    order = [1, 0] if len(data.classes) == 2 else list(range(len(data.classes)))
    X, codes = data.X, np.zeros(len(data.rows)) if data.codes is None else data.codes
    layout = None
    if scaler is None:
        layout = pack([(rows, *multipliers(report)) for rows, report in parts], codes, order)
    if layout is None or _rounding(problem.kernel, X, layout, parts) > LOST:
        if not problem.is_linear:
            raise InputError(
                "svm-predict would lose this model's scores in rounding, since the rows are so large or so "
                "far from the origin; centre and scale the file first, or use --save"
            )
        X, layout = _folded(scaler, parts, order)
        why = (
            "rounding would spoil a sum over these rows"
            if scaler is None
            else "the scaling is folded into it"
        )
        notes.append(
            f"the file holds w itself, as {why}; give svm-predict unscaled rows, and audit --save's file"
        )
    numbers = class_numbers(data.classes)
    if numbers != list(data.classes):
        named = list(zip(numbers, data.layout.labels, strict=True))
        notes.append(
            "LIBSVM's labels are integers: " + listing(named, "{0[0]} is {0[1]!r}".format, len(named))
        )
    if data.layout.index_base is None:
        names = data.layout.feature_names if data.layout.named else None
        notes.append("its features are numbered from 1" + (f": {listing(names, repr)}" if names else ""))
    base = 1 if data.layout.index_base is None else data.layout.index_base
    model = LibsvmModel(
        KINDS[problem.model.name],
        problem.kernel,
        with_indices(X[layout.support], base),
        layout.coefficients,
        -layout.intercepts,
    )
    return replace(model, labels=tuple(numbers[code] for code in order), counts=tuple(layout.counts)), notes


def _rounding(kernel: Kernel, X: Matrix, layout: LibsvmLayout, parts: Parts) -> float:
    """About what float64 loses in Σ coefficient·K, relative to the targets."""
    sizes = np.sqrt(np.abs(kernel.diagonal(X)))
    spread = float(np.ptp(parts[0][1].problem.y)) or 1.0
    return float(
        2.0**-53 * sizes.max() * (np.abs(layout.coefficients) @ sizes[layout.support]).max() / spread
    )


def _folded(scaler: Scaler | None, parts: Parts, order: Sequence[int]) -> tuple[Matrix, LibsvmLayout]:
    """Each linear machine as one vector, w, with the coefficient 1."""
    vectors, machines = [], []
    for n, (_, report) in enumerate(parts):
        assert report.w is not None and report.b is not None
        w = report.w if scaler is None else report.w / scaler.radius
        vectors.append(sparse.csr_array(w[None]))
        machines.append(
            (np.array([n]), np.ones(1), report.b - (0 if scaler is None else float(w @ scaler.centre)))
        )
    codes = [low for low, _ in pairs(len(order))]
    return sparse.vstack(vectors, format="csr"), pack(machines, np.array(codes), order)
