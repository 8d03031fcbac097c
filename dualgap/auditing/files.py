"""A LIBSVM or LIBLINEAR model file beside its data file, restated as the problems that the tool solved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import (
    AuditedFit,
    KeptIfPicklable,
    MismatchError,
    Part,
    TrainingData,
    TrainingRun,
    other_data,
)
from dualgap.auditing.matching import ADVICE, find_rows
from dualgap.auditing.parts import (
    TrainingOptions,
    full_machines,
    linear_parts,
    one_class_part,
    optimal_hyperplanes,
    optimal_layout,
    vector_parts,
)
from dualgap.auditing.result import audit_fit
from dualgap.auditing.stopping import SAME, Conditions
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.limits import check_gram_rows
from dualgap.core.numbers import Array, Matrix, Number, dense, parameter
from dualgap.core.prediction import decision_function
from dualgap.core.problem import make_problem
from dualgap.core.report import Report
from dualgap.core.wording import listing
from dualgap.fitted.libsvm_layout import LibsvmLayout
from dualgap.io.data.dataset import ClassWeight, Dataset, Parts
from dualgap.io.data.reader import class_factors
from dualgap.io.export import class_numbers, with_indices
from dualgap.io.peers import SOLVERS, UNAUDITED, LiblinearModel, LibsvmModel, ModelFile, TanhKernel


@dataclass(frozen=True)
class FileOptions:
    """The options of training that a model file does not record. None where one was not given."""

    C: Number | None = None
    epsilon: Number | None = None
    nu: Number | None = None
    class_weights: ClassWeight = ()
    free_intercept: bool = False


def checked_options(model: ModelFile, options: FileOptions) -> tuple[FileOptions, list[str]]:
    """The options that this kind of model has, with the tool's defaults, and a note on each assumption."""
    if model.kind in UNAUDITED:
        raise InputError(UNAUDITED[model.kind])
    if isinstance(model, LibsvmModel) and isinstance(model.kernel, TanhKernel):
        raise InputError(
            "the sigmoid kernel is not positive semidefinite, so there is no convex problem behind this "
            "model and no gap proves anything; use the Gaussian (rbf) kernel"
        )
    is_nu = model.kind.startswith("nu_") or model.task == "one-class"
    takes = {
        "C": ("-C", not is_nu or model.task == "regression" or _may_be_ours(model)),
        "epsilon": ("--epsilon", model.task == "regression" and not is_nu),
        "nu": ("--nu", is_nu),
        "class_weights": ("--class-weight", model.task == "classification" and not is_nu),
        "free_intercept": ("--free-intercept", isinstance(model, LiblinearModel) and model.bias > 0),
    }
    notes = []
    for name, (flag, applies) in takes.items():
        if not applies and getattr(options, name) != (unset := getattr(FileOptions(), name)):
            notes.append(f"{flag} is not used: the training of this {model.kind} model has no such option")
            options = replace(options, **{name: unset})
    if options.C is not None:
        parameter("C", options.C)
    elif takes["C"][1] and not _may_be_ours(model):
        raise _needs_cost(model)
    if options.nu is not None and not 0 < options.nu <= 1:
        raise InputError(f"--nu must be above 0 and at most 1, not {options.nu}")
    if options.epsilon is None and takes["epsilon"][1]:
        options = replace(options, epsilon=0.1)
        notes.append("ε is taken to be the tool's default, 0.1; pass --epsilon if training had another -p")
    if options.nu is None and model.kind == "ONECLASS_SVM":
        options = replace(options, nu=0.5)
        notes.append("ν is taken to be the tool's default, 0.5; pass --nu if training had another -n")
    return options, notes


def _needs_cost(model: ModelFile) -> InputError:
    largest = np.abs(model.coefficients).max(initial=0) if isinstance(model, LibsvmModel) else 0
    hint = f"; its largest multiplier is {largest:.7g}, which is C if any is at its bound" if largest else ""
    return InputError(f"a model file does not record C: pass -C with the value of training{hint}")


def file_fit(model: ModelFile, dataset: Dataset, options: FileOptions) -> AuditedFit:
    options, notes = checked_options(model, options)
    ones = np.ones(len(dataset.rows))
    y = dataset.codes if model.labels else ones if dataset.y is None else dataset.y
    assert y is not None
    weights = ones if dataset.weights is None else dataset.weights
    data = TrainingData(dataset.X, y, weights, dataset.classes, dataset.rows)
    if isinstance(model, LibsvmModel):
        fit = _libsvm_fit(model, dataset, data, options)
    else:
        fit = _liblinear_fit(model, dataset, data, options)
    return replace(fit, notes=(*notes, *fit.notes))


def saved_is_harmless(data: Dataset, rechecked: Parts) -> bool:
    """Whether a saved model, as it was rechecked on its data, is off by too little to matter."""
    parts = [
        Part(rows, report.problem, report.point) for rows, report in rechecked if report.point is not None
    ]
    if len(parts) < len(rechecked):
        return False
    y = next(part for part in (data.codes, data.y, np.ones(len(data.rows))) if part is not None)
    seen = TrainingData(data.X, y, np.ones(len(y)), data.classes)
    fit = AuditedFit(
        "saved model",
        seen,
        parts,
        TrainingRun("certified", np.inf),
        KeptIfPicklable(None),
        range(len(data.classes)),
    )
    return audit_fit(fit, rechecked[0][1].tol).harmless


def _order(model: ModelFile, dataset: Dataset) -> list[int]:
    """The place of each of the model's labels among the data's classes."""
    if not model.labels:
        return []
    numbers = class_numbers(dataset.classes)
    if sorted(numbers) != sorted(model.labels):
        raise MismatchError(
            f"the model was not trained on these labels: its classes are {listing(sorted(model.labels))}, "
            f"and the data has {listing(dataset.layout.labels, repr)}; give the file that it was trained on"
        )
    return [numbers.index(label) for label in model.labels]


def _class_weights(options: FileOptions, dataset: Dataset) -> Array | None:
    return class_factors(dataset, options.class_weights) if options.class_weights else None


def _libsvm_fit(model: LibsvmModel, dataset: Dataset, data: TrainingData, options: FileOptions) -> AuditedFit:
    order, notes = _order(model, dataset), []
    codes = np.repeat(order, model.counts) if order else None
    if model.kernel == "precomputed":
        written = _serial_numbers(data)
        support = find_rows(replace(data, X=written), model.vectors[:, :1], codes, model.coefficients)
        data = replace(data, X=dense(data.X[:, written[:, 0].astype(int)]))
    else:
        vectors, base = _in_data_columns(model.vectors, dataset)
        support = find_rows(data, vectors, codes, model.coefficients, float(options.C or np.inf))
        written = with_indices(data.X, base)
    layout = LibsvmLayout(support, model.coefficients, -model.rho, model.counts, order)
    C, class_weights = _as_trained(model, options.C, _class_weights(options, dataset))
    kind, nu = model.kind, None if options.nu is None else float(options.nu)
    if _may_be_ours(model) and _is_ours(data, layout, model.kernel, options):
        if C is None:
            raise _needs_cost(model)
        kind = "anchored"
        notes.append("its margin is at twice its rho, so it is dualgap's one-class model, which has no ν")
    elif kind == "one_class" and C is not None:
        C = None
        notes.append("-C is not used: the training of this one_class model has no such option")
    trained = TrainingOptions(kind, C, options.epsilon, class_weights, model.kernel, nu)
    parts = vector_parts(data, layout, trained)
    if model.sigmoids:
        notes.append("the sigmoids for probabilities are not audited, and the repaired model keeps them")
    run, rebuild = TrainingRun("smo", 1e-3, from_file=True), partial(_repaired_libsvm, model, written)
    return AuditedFit(f"LIBSVM {model.kind}", data, parts, run, rebuild, order, notes=tuple(notes))


def _repaired_libsvm(
    model: LibsvmModel, written: Matrix, fit: AuditedFit, optima: Sequence[Report]
) -> LibsvmModel:
    best = optimal_layout(fit, optima)
    vectors, counts = written[best.support], tuple(best.counts)
    return replace(
        model, vectors=vectors, coefficients=best.coefficients, rho=-best.intercepts, counts=counts
    )


def _may_be_ours(model: ModelFile) -> bool:
    """`fit --save-libsvm` writes our one-class model with rho 1, which LIBSVM's may happen to have too."""
    return isinstance(model, LibsvmModel) and model.task == "one-class" and model.rho[0] == 1


def _is_ours(data: TrainingData, layout: LibsvmLayout, kernel: Any, options: FileOptions) -> bool:
    """Ours has its margin at wᵀz = 2, and LIBSVM's at 1 with C = 1. Where both fit, a given -C means ours."""
    if options.C is None and options.nu is not None:
        return False
    problem = make_problem("one-class", data.X, kernel=kernel, sample_weight=data.weights)
    beta, _ = full_machines(layout, len(data.y))[0]
    products = decision_function(problem, None, beta, 0.0, data.X)
    ours, theirs = Conditions(problem, beta, products - 1), Conditions(problem, beta, products)
    top = float(ours.filled.max())
    advantage = theirs.worst() - ours.worst(top)
    return top > 1 + SAME or advantage > (SAME if options.C is None else -SAME)


def _in_data_columns(vectors: Matrix, dataset: Dataset) -> tuple[Matrix, int]:
    """The vectors with the data's columns, and the index that the first of those is written with."""
    has_index_0 = (vectors.indices == 0).any()
    # A table's columns are the features from the model's first index on.
    base = int(not has_index_0) if dataset.layout.index_base is None else dataset.layout.index_base
    if base == 1 and has_index_0:
        raise MismatchError(f"the model has a feature with the index 0, and the data has none; {ADVICE}")
    shape = vectors.shape[0], max(dataset.X.shape[1], vectors.shape[1] - base)
    return sparse.csr_array((vectors.data, vectors.indices - base, vectors.indptr), shape), base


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


def _serial_numbers(data: TrainingData) -> Array:
    """Index 0 of a row is its serial number, and index s its kernel value with the row of that number."""
    N, width = data.X.shape
    check_gram_rows(N)
    serials = dense(data.X[:, [0]])
    if len(np.unique(serials)) < N or not np.isin(serials, np.arange(1, width)).all():
        raise MismatchError(
            "the model has a precomputed kernel, so each row of the data must be `label 0:serial 1:K 2:K …`, "
            "with a serial number of its own; give the file that it was trained on"
        )
    return serials


def _liblinear_fit(
    model: LiblinearModel, dataset: Dataset, data: TrainingData, options: FileOptions
) -> AuditedFit:
    loss, method, tol = SOLVERS[model.kind]
    order, bias = _order(model, dataset), model.bias if model.bias > 0 else None
    if dataset.layout.index_base == 0:
        raise MismatchError(f"the data has a feature with the index 0, which LIBLINEAR refuses; {ADVICE}")
    d = min(data.X.shape[1], model.n_features)  # either may end in features that are always 0
    if abs(data.X[:, d:]).sum() or model.W[:, d : model.n_features].any():
        raise other_data(
            f"it has {model.n_features:,} features, and the data has {data.X.shape[1]:,}", ADVICE
        )
    data, W = replace(data, X=data.X[:, :d]), model.W[:, :d]
    if model.rho is not None:
        problem = make_problem("one-class", data.X, sample_weight=data.weights)
        parts = [one_class_part(problem, Candidate(w=W[0]), model.rho, float(options.nu or 0))]
    else:
        is_free, class_weights = options.free_intercept, _class_weights(options, dataset)
        trained = TrainingOptions(
            loss, options.C, options.epsilon, class_weights, free_b=is_free, bias=None if is_free else bias
        )
        parts = linear_parts(data, W, model.W[:, -1] * (bias or 0), order, trained)
    run, rebuild = TrainingRun(method, tol, from_file=True), partial(_repaired_liblinear, model)
    return AuditedFit(f"LIBLINEAR {model.kind}", data, parts, run, rebuild, rule="one-against-rest")


def _repaired_liblinear(model: LiblinearModel, fit: AuditedFit, optima: Sequence[Report]) -> LiblinearModel:
    best, intercepts = optimal_hyperplanes(fit, optima)
    W = np.zeros(model.W.shape)
    W[:, : best.shape[1]] = best
    if model.rho is not None:
        return replace(model, W=W / optima[0].problem.C, rho=2 / optima[0].problem.C)
    if model.bias > 0:
        W[:, -1] = intercepts / model.bias
    return replace(model, W=W)
