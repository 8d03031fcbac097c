"""Version 1 of what a model file holds, to and from plain JSON values."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial
from dualgap.core.limits import check_shape
from dualgap.core.models import MODELS
from dualgap.core.numbers import parameter
from dualgap.core.report import Verdict
from dualgap.fitted.pairs import MAX_CLASSES, pairs
from dualgap.io.data.dataset import Column, Layout, ReadOptions
from dualgap.io.data.scaling import Scaler
from dualgap.io.stored import values as v
from dualgap.io.stored.model import Certificate, Machine, SavedModel, Training, coefficients_of
from dualgap.io.stored.values import require, texts, typed

_KERNELS: dict[str, Any] = {kind.name: kind for kind in (Linear, Polynomial, Gaussian)}
_POINT = ("beta", "w", "coefficients", "overlap")
# The flags that are needed again: the roles of the columns are in the columns themselves.
_READING: dict[str, tuple[type | None, ...]] = {
    "format": (str, None),
    "encoding": (str, None),
    "separator": (str, None),
    "decimal": (str, None),
    "header": (bool, None),
    "skip_rows": (int,),
    "sheet": (str, None),
    "drop_missing": (bool,),
    "keep_case": (bool,),
}


def _maybe(convert: Any, value: Any, *rest: Any, **keywords: Any) -> Any:
    return None if value is None else convert(value, *rest, **keywords)


def to_json(saved: SavedModel) -> dict[str, Any]:
    training = saved._training
    layout, scaler = training.layout, training.scaler
    kernel = {part.name: getattr(training.kernel, part.name) for part in fields(training.kernel)}  # type: ignore[arg-type]
    return {
        "model": training.model.name,
        "parameters": {name: v.number_to_json(value) for name, value in training.parameters.items()},
        "kernel": {"name": training.kernel.name}
        | {
            name: int(value) if name == "degree" else v.number_to_json(value)
            for name, value in kernel.items()
        },
        "classes": list(training.classes),
        "n_samples": training.n_samples,
        "fingerprint": dict(training.fingerprint),
        "layout": asdict(layout) | {"options": {name: getattr(layout.options, name) for name in _READING}},
        "scaler": scaler
        and {"centre": v.vector_to_json(scaler.centre), "radius": v.vector_to_json(scaler.radius)},
        "machines": [_machine_to_json(machine) for machine in saved._machines],
        "vectors": _maybe(v.matrix_to_json, saved._vectors),
    }


def _machine_to_json(machine: Machine) -> dict[str, Any]:
    point = {name: _maybe(v.vector_to_json, getattr(machine.point, name)) for name in _POINT}
    return {
        "certificate": asdict(machine.certificate),
        "point": point | {"b": v.number_to_json(machine.point.b)},
        "w": _maybe(v.vector_to_json, machine.w),
        "support": _maybe(v.places_to_json, machine.support),
        "sigmoid": machine.sigmoid,
        "targets": machine.targets,
    }


def from_json(content: Any) -> SavedModel:
    """Whatever this returns can predict and be audited: every type and size is checked."""
    model, layout = MODELS[content["model"]], _layout(content["layout"])
    N, d = typed(content["n_samples"], int), layout.n_features
    require(N > 0 and d > 0, "no rows or no features")
    check_shape(N, d)
    classes = tuple(typed(label, str, int, float, bool) for label in typed(content["classes"], list))
    require(len(set(classes)) == len(classes) == len(layout.labels), "labels that do not match the classes")
    require(
        2 <= len(classes) <= MAX_CLASSES if model.task == "classification" else not classes, "wrong classes"
    )
    require(set(typed(content["parameters"], dict)) == set(model.parameters), "the wrong parameters")
    parameters = {
        name: parameter(name, v.number_from_json(value), sign="positive" if name == "C" else "non-negative")
        for name, value in content["parameters"].items()
    }
    marks = {name: typed(content["fingerprint"][name], str) for name in ("features", "targets", "weights")}
    kernel, scaler = _kernel(content["kernel"]), _maybe(_scaler, content["scaler"], d)
    training = Training(model, kernel, parameters, layout, classes, scaler, N, marks)
    vectors = _maybe(v.matrix_from_json, content["vectors"], N, d)
    require((vectors is None) == isinstance(kernel, Linear), "vectors that do not match the kernel")
    require(len(typed(content["machines"], list)) == max(1, len(pairs(len(classes)))), "a missing machine")
    count = None if vectors is None else vectors.shape[0]
    return SavedModel(
        training, tuple(_machine(part, training, count) for part in content["machines"]), vectors
    )


def _kernel(content: Any) -> Kernel:
    kind = _KERNELS[content["name"]]
    given = {part.name: content[part.name] for part in fields(kind)}
    return kind(
        **{name: typed(x, int) if name == "degree" else v.number_from_json(x) for name, x in given.items()}
    )


def _scaler(content: Any, d: int) -> Scaler:
    centre, radius = (v.vector_from_json(content[name], d) for name in ("centre", "radius"))
    require(len(centre) == len(radius) == d and (radius > 0).all(), "a scaler that does not fit")
    return Scaler(centre, radius)


def _layout(content: Any) -> Layout:
    columns = tuple(
        Column(typed(part["name"], str), typed(part["role"], str), _maybe(texts, part["categories"]))
        for part in typed(content["columns"], list)
    )
    options = ReadOptions(
        **{name: typed(content["options"][name], *kinds) for name, kinds in _READING.items()}
    )
    layout = Layout(
        typed(content["n_features"], int),
        columns,
        typed(content["named"], bool),
        typed(content["index_base"], int, None),
        texts(content["labels"]),
        options,
        typed(content["file_hash"], str, None),
    )
    for column in columns:
        require(column.role in ("feature", "target", "weight", "ignored", "index"), "an unknown role")
        require(
            column.categories is None or (column.categories and column.role == "feature"), "bad categories"
        )
    require(
        len(layout.feature_names or ()) == layout.n_features if columns else not layout.named, "wrong columns"
    )
    require(len(layout.names("target")) <= 1 and len(layout.names("weight")) <= 1, "wrong columns")
    require(layout.index_base in (None, 0, 1) and options.decimal in (None, ".", ","), "unknown settings")
    require(len(options.separator or ",") == 1 and 0 <= options.skip_rows < 2**60, "unknown settings")
    require(
        options.separator not in ('"', "\n", "\r") and "\0" not in (options.encoding or ""),
        "unknown settings",
    )
    return layout


def _machine(content: Any, training: Training, vectors: int | None) -> Machine:
    N, d = training.n_samples, training.layout.n_features
    given = content["point"]
    arrays = {
        name: _maybe(v.vector_from_json, given[name], d if name == "w" else N, exact=True) for name in _POINT
    }
    point = Candidate(**arrays, b=v.number_from_json(given["b"]))
    w, support = _maybe(v.vector_from_json, content["w"], d), None
    require(
        len({len(x) for name, x in arrays.items() if x is not None and name != "w"}) <= 1, "uneven arrays"
    )
    if vectors is None:
        require((w is None) != (point.w is None) and len(arrays["w"] if w is None else w) == d, "a wrong w")
    else:
        require(w is None and point.w is None, "a w beside a kernel")
        require(point.beta is not None or point.coefficients is not None, "no coefficients")
        support = v.places_from_json(content["support"], vectors)
        require(len(support) == np.count_nonzero(coefficients_of(point)), "coefficients without vectors")
    sigmoid = None
    targets, is_platt = content["targets"], training.model.name == "platt"
    require(targets in (("plain", "smoothed", "out-of-fold") if is_platt else (None,)), "a wrong sigmoid")
    require((content["sigmoid"] is not None) == is_platt, "a wrong sigmoid")
    if is_platt:
        A, B = (float(typed(value, float, int)) for value in content["sigmoid"])
        sigmoid = A, B
    return Machine(point, _certificate(content["certificate"], training), w, support, sigmoid, targets)


def _certificate(content: Any, training: Training) -> Certificate:
    verdict, tol = _maybe(Verdict, content["verdict"]), float(typed(content["tol"], float, int))
    has_gap = training.model.loss is not None or training.model.name == "platt"
    require(tol >= 0 and (verdict is not None) == has_gap, "an impossible certificate")
    primal, dual = (_maybe(float, typed(content[name], float, int, None)) for name in ("primal", "dual"))
    return Certificate(verdict, tol, primal, dual)
