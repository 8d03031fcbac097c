"""Version 1 of what a model file holds, to the last bit.

Reading trusts nothing, and raises ValueError. msgspec checks the types, and this module that the parts fit.
"""

import math
import re
import sys
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from scipy import sparse

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import KERNEL_PARAMETERS, KERNELS, Kernel, Linear
from dualgap.core.limits import check_shape
from dualgap.core.models import MODELS, PARAMETERS
from dualgap.core.numbers import Array, Matrix, Number, fraction, fraction_text
from dualgap.fitted.pairs import MAX_CLASSES, pairs
from dualgap.io.data.dataset import Layout
from dualgap.io.data.scaling import Scaler
from dualgap.io.data.table import compact
from dualgap.io.stored.model import (
    Certificate,
    Machine,
    SavedModel,
    SigmoidTargets,
    Training,
    coefficients_of,
)

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
StoredNumber = Finite | str  # a float where that is exact, else a fraction as text
_ARRAYS = ("beta", "w", "coefficients", "overlap")


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(what)


def stored_number(value: Any) -> StoredNumber:
    exact = fraction(value)
    return float(exact) if float(exact) == exact else fraction_text(exact)


def number_of(value: StoredNumber) -> Number:
    if not isinstance(value, str):
        return float(value)
    from flint import fmpz  # Python's int() has a cap on digits

    parts = re.fullmatch(r"(-?[0-9]+)(?:/([1-9][0-9]*))?", value)
    if parts is None:
        raise ValueError("a malformed fraction")
    exact = Fraction(int(fmpz(parts[1])), int(fmpz(parts[2] or 1)))
    float(exact)  # raises OverflowError past float64's range
    return exact


def stored_places(places: Array) -> bytes:
    return places.astype("<i8").tobytes()


def places_of(content: bytes, size: int) -> Array:
    """Rising places in an array of this size."""
    places = np.frombuffer(content, dtype="<i8").astype(np.int64)
    require(((places >= 0) & (places < size)).all() and (np.diff(places) > 0).all(), "places out of order")
    return places


def _floats_of(content: bytes) -> Array:
    values = np.frombuffer(content, dtype="<f8").astype(np.float64)
    require(np.isfinite(values).all(), "a number that is not finite")
    return values


class _StoredVector(Struct, omit_defaults=True):
    """Floats or exact numbers. Where most are 0, only the others, which stand `at` these places."""

    size: int
    at: bytes | None = None
    float64: bytes | None = None
    exact: list[StoredNumber] | None = None

    @classmethod
    def of(cls, values: Array) -> Self:
        size, at = len(values), None
        if 2 * len(places := np.flatnonzero(values)) < size:
            at, values = stored_places(places), values[places]
        if values.dtype != np.float64:
            return cls(size, at, exact=[stored_number(value) for value in values])
        return cls(size, at, float64=values.astype("<f8").tobytes())

    def array(self, most: int, *, exact: bool = False) -> Array:
        """`most` is the largest size that makes sense; it is checked before any memory is taken."""
        require(0 < self.size <= most, "an array of the wrong size")
        if exact and self.exact is not None:
            values = np.array([Fraction(number_of(value)) for value in self.exact], dtype=object)
        else:
            values = _floats_of(self.float64 or b"")
        places = None if self.at is None else places_of(self.at, self.size)
        require(len(values) == (self.size if places is None else len(places)), "an array of the wrong size")
        if places is None:
            return values
        whole = np.full(self.size, Fraction(0)) if values.dtype == object else np.zeros(self.size)
        whole[places] = values
        return whole


class StoredMatrix(Struct, omit_defaults=True, kw_only=True):
    """Row after row. A sparse matrix has each value `at` its place in that order."""

    rows: int
    at: bytes | None = None
    float64: bytes

    @classmethod
    def of(cls, X: Matrix) -> Self:
        if not sparse.issparse(X):
            return cls(rows=X.shape[0], float64=X.astype("<f8").tobytes())
        entries = X.tocoo()
        entries.sum_duplicates()
        places = entries.row.astype(np.int64) * X.shape[1] + entries.col
        return cls(rows=X.shape[0], at=stored_places(places), float64=entries.data.astype("<f8").tobytes())

    def matrix(self, most_rows: int, width: int) -> Matrix:
        require(0 <= self.rows <= most_rows, "a matrix of the wrong size")
        values, shape = _floats_of(self.float64), (self.rows, width)
        if self.at is None:
            return values.reshape(shape)
        places = places_of(self.at, self.rows * width)
        return compact(sparse.csr_array((values, np.divmod(places, width)), shape=shape))


class _Reading(Struct, omit_defaults=True):
    """The flags that are needed again. The roles of the columns are in the columns themselves."""

    format: str | None
    encoding: Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")] | None
    separator: Annotated[str, Meta(pattern=r'\A[^"\r\n]\Z')] | None
    decimal: Literal[".", ","] | None
    header: bool | None
    skip_rows: Annotated[int, Meta(ge=0, lt=2**60)]
    sheet: str | None
    drop_missing: bool
    keep_case: bool
    class_weight: Literal["balanced"] | tuple[tuple[str, float], ...] = ()


class _StoredPoint(Struct):
    beta: _StoredVector | None
    w: _StoredVector | None
    coefficients: _StoredVector | None
    overlap: _StoredVector | None
    b: StoredNumber


class _StoredMachine(Struct):
    certificate: Certificate
    point: _StoredPoint
    w: _StoredVector | None
    support: bytes | None
    sigmoid: tuple[Finite, Finite] | None
    targets: SigmoidTargets | None


class _StoredScaler(Struct):
    centre: _StoredVector
    radius: _StoredVector


class _Content(Struct):
    model: str
    parameters: dict[str, StoredNumber]
    kernel: dict[str, int | StoredNumber]  # its name, and its parameters
    classes: tuple[str | int | Finite | bool, ...]
    n_samples: int
    fingerprint: dict[str, str]
    layout: Layout
    scaler: _StoredScaler | None
    machines: list[_StoredMachine]
    vectors: StoredMatrix | None


def to_json(saved: SavedModel) -> dict[str, Any]:
    training = saved._training
    scaler = training.scaler
    stored = _Content(
        training.model.name,
        {name: stored_number(value) for name, value in training.parameters.items()},
        stored_kernel(training.kernel),
        training.classes,
        training.n_samples,
        dict(training.fingerprint),
        training.layout,
        None if scaler is None else _StoredScaler(*map(_StoredVector.of, (scaler.centre, scaler.radius))),
        list(map(_stored_machine, saved._machines)),
        _maybe(StoredMatrix.of, saved._vectors),
    )
    return _with_only_reading_flags(msgspec.to_builtins(stored, enc_hook=np.generic.item))


def stored_kernel(kernel: Kernel) -> dict[str, Any]:
    return {"name": kernel.name} | {
        name: int(value) if KERNEL_PARAMETERS[name].whole else stored_number(value)
        for name, value in kernel.settings.items()
    }


def _stored_machine(machine: Machine) -> _StoredMachine:
    arrays = {name: _maybe(_StoredVector.of, getattr(machine.point, name)) for name in _ARRAYS}
    return _StoredMachine(
        machine.certificate,
        _StoredPoint(**arrays, b=stored_number(machine.point.b)),
        _maybe(_StoredVector.of, machine.w),
        _maybe(stored_places, machine.support),
        machine.sigmoid,
        machine.targets,
    )


def _with_only_reading_flags(content: Any) -> Any:
    reading = msgspec.convert(content["layout"]["options"], _Reading)
    return content | {"layout": content["layout"] | {"options": msgspec.to_builtins(reading)}}


def from_json(content: Any) -> SavedModel:
    """Whatever this returns can predict and be audited: every type and size is checked."""
    stored = msgspec.convert(_with_only_reading_flags(content), _Content)
    training = _training(stored)
    vectors = _maybe(StoredMatrix.matrix, stored.vectors, training.n_samples, training.layout.n_features)
    require((vectors is None) == (training.kernel == Linear()), "vectors that do not match the kernel")
    require(len(stored.machines) == max(1, len(pairs(len(stored.classes)))), "a missing machine")
    count = None if vectors is None else vectors.shape[0]
    return SavedModel(training, tuple(_machine(part, training, count) for part in stored.machines), vectors)


def _training(stored: _Content) -> Training:
    model, layout, classes = MODELS[stored.model], stored.layout, stored.classes
    N, d = stored.n_samples, layout.n_features
    require(N > 0 and d > 0, "no rows or no features")
    check_shape(N, d)
    _check_layout(layout)
    require(len(set(classes)) == len(classes) == len(layout.labels), "labels that do not match the classes")
    is_classifier = model.task == "classification"
    require(2 <= len(classes) <= MAX_CLASSES if is_classifier else not classes, "wrong classes")
    require(set(stored.parameters) == set(model.parameters), "the wrong parameters")
    require(set(stored.fingerprint) == {"features", "targets", "weights"}, "a wrong fingerprint")
    parameters = {name: PARAMETERS[name].exact(number_of(value)) for name, value in stored.parameters.items()}
    scaler = _maybe(_scaler, stored.scaler, d)
    return Training(
        model, kernel_of(stored.kernel), parameters, layout, classes, scaler, N, stored.fingerprint
    )


def _scaler(stored: _StoredScaler, d: int) -> Scaler:
    centre, radius = stored.centre.array(d), stored.radius.array(d)
    require(len(centre) == len(radius) == d and (radius > 0).all(), "a scaler that does not fit")
    return Scaler(centre, radius)


def kernel_of(stored: dict[str, Any]) -> Kernel:
    kind = KERNELS[stored["name"]]
    settings = {
        name: stored[name] if KERNEL_PARAMETERS[name].whole else number_of(stored[name])
        for name in kind.parameters
    }
    return kind(**settings)


def _check_layout(layout: Layout) -> None:
    for column in layout.columns:
        can_have_them = column.categories and column.role == "feature"
        require(column.categories is None or can_have_them, "bad categories")
    features = len(layout.feature_names or ())
    require(features == layout.n_features if layout.columns else not layout.named, "wrong columns")
    require(len(layout.names("target")) <= 1 and len(layout.names("weight")) <= 1, "wrong columns")
    require(layout.index_base in (None, 0, 1), "a wrong index base")


def _machine(stored: _StoredMachine, training: Training, vectors: int | None) -> Machine:
    N, d = training.n_samples, training.layout.n_features
    arrays = {
        name: part.array(d if name == "w" else N, exact=True)
        for name in _ARRAYS
        if (part := getattr(stored.point, name)) is not None
    }
    require(len({len(values) for name, values in arrays.items() if name != "w"}) <= 1, "uneven arrays")
    point = Candidate(**arrays, b=number_of(stored.point.b))
    w, support = _maybe(_StoredVector.array, stored.w, d), None
    normals = [len(normal) for normal in (w, point.w) if normal is not None]
    require(normals == ([d] if vectors is None else []), "a wrong w")
    if vectors is not None:
        require(point.beta is not None or point.coefficients is not None, "no coefficients")
        support = places_of(stored.support or b"", vectors)
        require(len(support) == np.count_nonzero(coefficients_of(point)), "coefficients without vectors")
    is_platt = training.model.plan == "platt"
    require((stored.sigmoid is not None) == (stored.targets is not None) == is_platt, "a wrong sigmoid")
    claim, has_gap = stored.certificate, training.model.has_dual or is_platt
    finite = all(math.isfinite(number or 0) for number in (claim.tol, claim.primal, claim.dual))
    require(finite and claim.tol >= 0 and (claim.verdict is not None) == has_gap, "an impossible certificate")
    return Machine(point, claim, w, support, stored.sigmoid, stored.targets)


def _maybe(convert: Any, value: Any, *rest: Any) -> Any:
    return None if value is None else convert(value, *rest)
