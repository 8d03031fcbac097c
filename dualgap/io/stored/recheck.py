"""A saved model against a data set, without solving. Nothing that the file says is believed."""

from dataclasses import replace
from typing import NoReturn

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError
from dualgap.core.models import MODELS
from dualgap.core.numbers import Array, Matrix
from dualgap.core.prediction import decision_function
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step
from dualgap.core.wording import listing, number
from dualgap.io.data.cells import label_key
from dualgap.io.data.dataset import Dataset, Parts, counted
from dualgap.io.data.scaling import fit_scaler
from dualgap.io.stored.file import fingerprint, support_vectors
from dualgap.io.stored.model import Certificate, Machine, SavedModel, Training, coefficients_of
from dualgap.solvers.sigmoid import targets_of
from dualgap.verifier import certify, upper_text
from dualgap.verifier.corollaries.certainty import may_be_constant
from dualgap.verifier.second_level import decrement

_USUAL_TOL = 1e-9


def class_places(training: Training, data: Dataset) -> Array:
    """For each class of the data, its place among the model's classes, or −1."""
    known = {_key(label, training): place for place, label in enumerate(training.classes)}
    return np.array([known.get(_key(label, training), -1) for label in data.classes], dtype=int)


def _key(label: object, training: Training, mark: str = ".") -> object:
    keep_case = training.layout.options.keep_case
    return label_key(str(label), mark, keep_case) if isinstance(label, str | bool) else label


def recheck(saved: SavedModel, data: Dataset, tol: float | None = None) -> tuple[Dataset, Parts]:
    """The data as the model saw it, and a new report on each saved point, with its samples.

    Other data, or a file whose parts do not belong together, raise InputError.
    """
    training = saved._training
    data = _as_trained(training, data)
    scaler = training.scaler
    if scaler is not None:
        fresh = fit_scaler(data.X, data.weights)
        if not (np.array_equal(fresh.centre, scaler.centre) and np.array_equal(fresh.radius, scaler.radius)):
            _altered("its scaling is not that of the data")
    seen = data if scaler is None else scaler.applied_to(data)
    problems = seen.problems(model=training.model, kernel=training.kernel, **training.parameters)
    parts = [
        (samples, _rechecked(problem, machine, tol))
        for (samples, problem), machine in zip(problems, saved._machines, strict=True)
    ]
    if saved._vectors is not None:
        points = [machine.point for machine in saved._machines]
        vectors, supports = support_vectors(data, scaler, [samples for samples, _ in parts], points)
        placed = (
            np.array_equal(a, np.asarray(b.support)) for a, b in zip(supports, saved._machines, strict=True)
        )
        if not (_equal(vectors, saved._vectors) and all(placed)):
            _altered("its support vectors are not the rows of the data")
    return seen, parts


def _altered(what: str) -> NoReturn:
    raise InputError(f"the model file was altered: {what}; restore it from a copy, or fit the model again")


def _equal(A: Matrix, B: Matrix) -> bool:
    return A.shape == B.shape and not (sparse.csr_array(A) != sparse.csr_array(B)).nnz


def _as_trained(training: Training, data: Dataset) -> Dataset:
    """The data with the model's order of classes, if it is the training data."""

    def other(what: str) -> NoReturn:
        raise InputError(
            f"{data.source} is not the data that this model was trained on: {what}; "
            "audit needs the training data, in its order (`dualgap predict` takes other data)"
        )

    if data.X.shape != (shape := (training.n_samples, training.layout.n_features)):
        other(f"it is {data.X.shape[0]} × {data.X.shape[1]}, and that was {shape[0]} × {shape[1]}")
    if data.codes is not None:
        places = class_places(training, data)
        if sorted(places) != list(range(len(training.classes))):
            found, wanted = (listing(part.layout.labels, repr) for part in (data, training))
            other(f"its labels are {found}, not {wanted}")
        data = data.labelled(training.classes, training.layout.labels, places[data.codes])
    changed = [name for name, mark in fingerprint(data).items() if mark != training.fingerprint[name]]
    if changed:
        other(f"the {' and '.join(changed)} differ" + (" (see --weight)" if changed == ["weights"] else ""))
    for label, value in zip(training.layout.labels, training.classes, strict=True):
        if _key(value, training) not in (_key(label, training, mark) for mark in ".,"):
            _altered(f"it prints {label!r} for the class {value!r}")
    return data


def _rechecked(problem: Problem, machine: Machine, tol: float | None) -> Report:
    point, claimed = machine.point, machine.certificate
    if any(part is not None and len(part) != problem.n_samples for part in (point.beta, point.coefficients)):
        _altered("it has not one multiplier for each row")
    if machine.sigmoid is not None:
        svm = _rechecked(replace(problem, model=MODELS["soft-svm"]), replace(machine, sigmoid=None), tol)
        note = _sigmoid_note(svm, *machine.sigmoid, machine.targets)
        return replace(svm, notes=(*svm.notes, f"this verdict is on platt's SVM; {note}"))
    if not problem.model.has_dual:
        return _without_certificate(problem, machine)
    if problem.model.intercept not in (None, point.b):
        _altered(f"its b is not {problem.model.intercept}")
    report = certify(problem, point, claimed.tol)
    if report.verdict == "undecided" and claimed.verdict == "optimal":
        report = certify(problem, point, claimed.tol, exact=True)
    _check_claims(claimed, report)
    if machine.w is not None and not _is_combination(problem, machine.w, report):
        _altered("its w is not the one that its multipliers give")
    if tol is not None and tol != claimed.tol:
        report = certify(problem, point, tol)
    notes = report.notes
    if tol is None and claimed.tol > _USUAL_TOL:
        notes += (f"this is at the saved tolerance of {claimed.tol:g}; --tol sets another",)
    step = Step("saved point", claimed.verdict, report.verdict, report.relative_gap)
    return report._with(route=(step,), notes=notes)


def _sigmoid_note(svm: Report, A: float, B: float, kind: str | None) -> str:
    if kind == "out-of-fold" or svm.scores is None:
        return "A and B are not rechecked, since that would mean solving each fold again"
    problem, kept = svm.problem, svm.problem.weights > 0
    targets, weights = targets_of(problem.y, problem.weights, kind == "smoothed")[kept], problem.weights[kept]
    scores = svm.scores[kept]
    if A == 0 and may_be_constant(svm):  # w is 0 but for rounding, and only B was fitted
        scores = np.zeros(len(scores))
    with np.errstate(all="ignore"):
        nu, excess = decrement(scores, targets, weights, A, B)
    if not nu < 1e-5:
        _altered("its A and B do not fit the scores of its SVM")
    bound = "" if excess is None else f", so their loss is at most {upper_text(excess, 1)} above its minimum"
    return f"A and B have the Newton decrement {nu:.1g}{bound}"


def _without_certificate(problem: Problem, machine: Machine) -> Report:
    point, b = machine.point, float(machine.point.b)
    given = point.w if machine.w is None else machine.w
    w = None if given is None else np.asarray(given, dtype=float)
    coefficients = coefficients_of(point) if w is None else None
    scores = decision_function(problem, w, coefficients, b, problem.X)
    mistakes = int(((scores > 0) != (problem.y > 0))[problem.weights > 0].sum())
    reason = (
        f"{problem.model.name} has no dual, so nothing shows that this model is the one that was fitted; "
        f"the data is its training data, and it misclassifies {counted(mistakes, 'row')}"
    )
    return Report(
        problem=problem, verdict=None, reason=reason, b=b, w=w, coefficients=coefficients, scores=scores
    )


def _check_claims(claimed: Certificate, found: Report) -> None:
    """Another machine may round otherwise, so the saved bounds must be true, and need not be equal."""
    size = max(abs(found.primal or 0), abs(found.dual or 0))
    slack = 2 * (found.rounding or 0) + _USUAL_TOL * size
    if claimed.primal is not None and (found.primal is None or claimed.primal < found.primal - slack):
        _altered(
            f"it claims the objective {number(claimed.primal)}, but its point has {number(found.primal)}"
        )
    if claimed.dual is not None and (found.dual is None or claimed.dual > found.dual + slack):
        _altered(f"it claims the lower bound {number(claimed.dual)}, but its point has {number(found.dual)}")
    if claimed.verdict in ("infeasible", "unbounded"):
        _altered("it claims that there is no model")
    if claimed.verdict == "optimal":
        primal, dual = claimed.primal, claimed.dual
        if (
            primal is None
            or dual is None
            or primal - dual > claimed.tol * abs(primal) + 4 * np.spacing(abs(primal))
        ):
            _altered("it claims `optimal`, but its own bounds are further apart than its tolerance")


def _is_combination(problem: Problem, w: Array, report: Report) -> bool:
    """Whether w = Σβₙxₙ, as far as rounding that sum allows."""
    if report.w is None or report.beta is None:
        return False
    allowed = 2.0**-51 * (problem.n_samples + 2) * (abs(problem.X).T @ np.abs(report.beta))
    return bool((np.abs(w - report.w) <= allowed + report.tol * np.abs(report.w)).all())
