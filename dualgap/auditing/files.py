"""A LIBSVM or LIBLINEAR model file beside its data file, restated as the problems that the tool solved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import Data, Fit, Part, Solver
from dualgap.auditing.linear import Hyperplanes, linear_parts
from dualgap.auditing.matching import ADVICE, find_rows
from dualgap.auditing.nu import one_class_part
from dualgap.auditing.vectors import Settings, repacked, vector_parts, vote
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError, LimitError
from dualgap.core.limits import MAX_GRAM_ROWS
from dualgap.core.numbers import Array, Matrix, Number, dense, parameter
from dualgap.core.problem import make_problem
from dualgap.core.report import Report
from dualgap.core.summary import listing
from dualgap.fitted.libsvm_layout import LibsvmLayout
from dualgap.io.data.dataset import Dataset
from dualgap.io.peers import ModelFile
from dualgap.io.peers.export import class_numbers, with_indices
from dualgap.io.peers.liblinear_file import SOLVERS, LiblinearModel
from dualgap.io.peers.libsvm_file import LibsvmModel


@dataclass(frozen=True)
class Options:
    """The options of training that a model file does not record. None where one was not given."""

    C: Number | None = None
    epsilon: Number | None = None
    nu: Number | None = None
    class_weights: Mapping[str, Number] = field(default_factory=dict)
    free_intercept: bool = False


def checked_options(model: ModelFile, options: Options) -> tuple[Options, list[str]]:
    """The options that this kind of model has, with the tool's defaults, and a note on each assumption."""
    task, is_nu = model.task, model.kind.startswith("nu_")
    ours = isinstance(model, LibsvmModel) and task == "one-class" and model.rho[0] == 1  # see `export`
    takes = {
        "C": ("-C", model.kind != "nu_svc" and (task != "one-class" or ours)),
        "epsilon": ("--epsilon", task == "regression" and not is_nu),
        "nu": ("--nu", (is_nu or task == "one-class") and not (ours and options.C is not None)),
        "class_weights": ("--class-weight", task == "classification" and not is_nu),
        "free_intercept": ("--free-intercept", isinstance(model, LiblinearModel) and model.bias > 0),
    }
    notes = []
    for name, (flag, applies) in takes.items():
        if not applies and getattr(options, name) != (unset := getattr(Options(), name)):
            notes.append(f"{flag} is not used: the training of this {model.kind} model has no such option")
            options = replace(options, **{name: unset})
    if options.C is None and takes["C"][1] and not (ours and options.nu is not None):
        largest = np.abs(model.coefficients).max(initial=0) if isinstance(model, LibsvmModel) else 0
        hint = (
            f"; its largest multiplier is {largest:.7g}, which is C if any is at its bound" if largest else ""
        )
        raise InputError(f"a model file does not record C: pass -C with the value of training{hint}")
    if options.C is not None:
        parameter("C", options.C)
    if options.nu is not None and not 0 < options.nu <= 1:
        raise InputError(f"--nu must be above 0 and at most 1, not {options.nu}")
    if options.epsilon is None and takes["epsilon"][1]:
        options = replace(options, epsilon=0.1)
        notes.append("ε is taken to be the tool's default, 0.1; pass --epsilon if training had another -p")
    if options.nu is None and model.kind == "ONECLASS_SVM":
        options = replace(options, nu=0.5)
        notes.append("ν is taken to be the tool's default, 0.5; pass --nu if training had another -n")
    return options, notes


def file_fit(model: ModelFile, dataset: Dataset, options: Options) -> Fit:
    options, notes = checked_options(model, options)
    N = len(dataset.rows)
    y = dataset.codes if model.labels else np.ones(N) if dataset.y is None else dataset.y
    assert y is not None
    weights = np.ones(N) if dataset.weights is None else dataset.weights
    data = Data(dataset.X, y, weights, dataset.classes, dataset.rows)
    order = _order(model, dataset) if model.labels else []
    class_weights = _class_weights(options, dataset) if model.labels else None
    if isinstance(model, LibsvmModel):
        fit = _libsvm_fit(model, data, dataset.layout.index_base, order, options, class_weights)
    else:
        fit = _liblinear_fit(model, data, dataset.layout.index_base, order, options, class_weights)
    return replace(fit, notes=(*notes, *fit.notes))


def _order(model: ModelFile, dataset: Dataset) -> list[int]:
    """The place of each of the model's labels among the data's classes."""
    numbers = class_numbers(dataset.classes)
    if sorted(numbers) != sorted(model.labels):
        raise InputError(
            f"the model was not trained on these labels: its classes are {listing(sorted(model.labels))}, "
            f"and the data has {listing(dataset.layout.labels, repr)}; give the file that it was trained on"
        )
    return [numbers.index(label) for label in model.labels]


def _class_weights(options: Options, dataset: Dataset) -> Array:
    weights = np.ones(len(dataset.classes))
    places = {
        str(label): n for labels in (dataset.classes, dataset.layout.labels) for n, label in enumerate(labels)
    }
    for label, weight in options.class_weights.items():
        if (place := places.get(label, places.get(label.removeprefix("+")))) is None:
            raise InputError(
                f"--class-weight names {label!r}, but the classes are {listing(dataset.layout.labels)}"
            )
        weights[place] = weight
    return weights


def _libsvm_fit(
    model: LibsvmModel,
    data: Data,
    base: int | None,
    order: list[int],
    options: Options,
    class_weights: Array | None,
) -> Fit:
    vectors, notes = model.vectors, []
    if base is None:  # a table's columns are the features from the model's first index on
        base = int(not (vectors.indices == 0).any())
    if model.kernel == "precomputed":
        data, written, support = _precomputed(model, data, order)
    else:
        if base == 1 and (vectors.indices == 0).any():
            raise InputError(f"the model has a feature with the index 0, and the data has none; {ADVICE}")
        width = max(data.X.shape[1], vectors.shape[1] - base)
        shifted = sparse.csr_array(
            (vectors.data, vectors.indices - base, vectors.indptr), (vectors.shape[0], width)
        )
        codes = np.repeat(order, model.counts) if order else None
        support = find_rows(data, shifted, codes, model.coefficients, float(options.C or np.inf))
        written = with_indices(data.X, base)
    C, class_weights = _as_trained(model, options.C, class_weights)
    kind = "anchored" if model.kind == "one_class" and C is not None else model.kind
    nu = None if options.nu is None else float(options.nu)
    settings = Settings(kind, model.kernel, C, options.epsilon, nu, class_weights)
    parts = vector_parts(
        data, LibsvmLayout(support, model.coefficients, -model.rho, model.counts, order), settings
    )
    if model.sigmoids:
        notes.append("the sigmoids for probabilities are not audited, and the repaired model keeps them")

    def rebuild(optima: Sequence[Report]) -> LibsvmModel:
        best = repacked(parts, optima, data.y, order)
        rows, counts = written[best.support], tuple(best.counts)
        return replace(
            model, vectors=rows, coefficients=best.coefficients, rho=-best.intercepts, counts=counts
        )

    decide = (lambda scores: vote(scores, order)) if len(order) > 2 else None
    return Fit(
        f"LIBSVM {model.kind}", data, parts, Solver("smo", 1e-3, "svm-train"), rebuild, decide, tuple(notes)
    )


def _as_trained(
    model: LibsvmModel, C: Number | None, class_weights: Array | None
) -> tuple[Any, Array | None]:
    """Some builds of svm-train round their options to float32; multipliers at the bound show whether."""
    if C is None or not 1e-30 < C < 1e30:
        return C, class_weights
    weights = np.ones(1) if class_weights is None else class_weights
    with np.errstate(over="ignore"):
        short_C, short_weights = float(np.float32(C)), weights.astype(np.float32).astype(float)
    telling = np.setdiff1d(short_C * short_weights, float(C) * weights)
    if np.isin(np.abs(model.coefficients), telling).any():
        return short_C, None if class_weights is None else short_weights
    return C, class_weights


def _precomputed(model: LibsvmModel, data: Data, order: list[int]) -> tuple[Data, Matrix, Array]:
    """Index 0 of a row is its serial number, and index s its kernel value with the row of that number."""
    N, width = data.X.shape
    if N > MAX_GRAM_ROWS:
        raise LimitError(f"{N:,} rows are past the limit of {MAX_GRAM_ROWS:,} for a precomputed kernel")
    serials = np.ravel(dense(data.X[:, [0]]))
    if len(set(serials)) < N or not np.isin(serials, np.arange(1, width)).all():
        raise InputError(
            "the model has a precomputed kernel, so each row of the data must be `label 0:serial 1:K 2:K …`, "
            "with a serial number of its own; give the file that it was trained on"
        )
    numbered = replace(data, X=serials[:, None])
    codes = np.repeat(order, model.counts) if order else None
    support = find_rows(numbered, model.vectors[:, :1], codes, model.coefficients)
    return replace(data, X=dense(data.X[:, serials.astype(int)])), serials[:, None], support


def _liblinear_fit(
    model: LiblinearModel,
    data: Data,
    base: int | None,
    order: list[int],
    options: Options,
    class_weights: Array | None,
) -> Fit:
    loss, method, tol = SOLVERS[model.kind]
    d, bias = data.X.shape[1], model.bias if model.bias > 0 else None
    if base == 0:
        raise InputError(f"the data has a feature with the index 0, which LIBLINEAR does not take; {ADVICE}")
    if d > model.n_features or model.W[:, d : model.n_features].any():
        raise InputError(
            f"the model was not trained on this data: it has {model.n_features:,} features, and the data "
            f"has {d:,}; {ADVICE}"
        )
    if model.rho is not None:
        problem = make_problem("one-class", data.X, sample_weight=data.weights)
        parts = [one_class_part(problem, Candidate(w=model.W[0, :d]), model.rho, float(options.nu or 0))]
    else:
        intercepts, free = model.W[:, -1] * (bias or 0), options.free_intercept
        planes = Hyperplanes(
            loss,
            model.W[:, :d],
            intercepts,
            options.C,
            options.epsilon,
            free,
            None if free else bias,
            class_weights,
            order,
        )
        parts = linear_parts(data, planes)

    def rebuild(optima: Sequence[Report]) -> LiblinearModel:
        W = np.zeros(model.W.shape)
        for row, (w, b) in zip(W, map(Part.hyperplane, parts, optima), strict=True):
            row[:d] = w
            row[-1] = row[-1] if bias is None else (b or 0) / bias
        scale = optima[0].problem.C
        return replace(model, W=W) if model.rho is None else replace(model, W=W / scale, rho=2 / scale)

    decide = (lambda scores: scores.argmax(axis=1)) if len(order) > 2 else None
    solver = Solver(method, tol, "liblinear-train")  # type: ignore[arg-type]
    return Fit(f"LIBLINEAR {model.kind}", data, parts, solver, rebuild, decide)
