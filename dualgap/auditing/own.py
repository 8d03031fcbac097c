"""dualgap's own estimators, which keep the problems that they solved. Their certificates are not believed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from dualgap.auditing.fit import AuditedFit, MismatchError, Part, TrainingData, TrainingRun, other_data
from dualgap.auditing.matching import ROUNDED, column_difference
from dualgap.auditing.parts import full_machines, one_class_part
from dualgap.auditing.scikit_linear import ridge_columns
from dualgap.auditing.scikit_svm import public_layout
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.fitted.nu_forms import in_c_form, unit_of
from dualgap.fitted.reports import part_name

FULL_EFFORT = {"tol": 1e-9, "max_iter": -1}


def own_fit(estimator: Any, data: TrainingData, X: Any, y: Any) -> AuditedFit:
    """X and y are as `fit` takes them."""
    reports, parts = estimator._whole_reports(), []
    if any(report.point is None for report in reports):
        reason = estimator.certificate_.reason
        raise InputError(f"the estimator holds no model with a dual to audit: {reason}")
    if has_support := hasattr(estimator, "support_"):
        data.check_row_count(estimator.shape_fit_[0])
        shown = full_machines(public_layout(estimator, len(data.classes)), len(data.y))
    else:
        shown = [(beta, 0.0) for beta in ridge_columns(estimator, data)]
    for n, (rows, report, (beta, b)) in enumerate(zip(estimator._rows, reports, shown, strict=True)):
        _check_same(estimator, report.problem, data, rows, n)
        published = report.beta if has_support or report.coefficients is None else report.coefficients
        if report.problem.model.c_form is not None:
            parts.append(_nu_part(rows, report, beta[rows], b, part_name(report.problem, n)))
            continue
        is_edited = b != report.b or not np.array_equal(beta[rows], published)
        point = Candidate(beta[rows], b=b) if is_edited else report.point
        parts.append(Part(rows, report.problem, point, part_name(report.problem, n)))
    limit = estimator.max_iter if any(report.stopped_by == "max_iter" for report in reports) else None
    note = "the sigmoids are not audited, and predictions are counted as the SVM's"
    return AuditedFit(
        type(estimator).__name__,
        data,
        parts,
        TrainingRun("certified", getattr(estimator, "tol", 1e-9), limit),
        partial(_refitted, estimator, X, y),
        range(len(data.classes)),
        "votes-then-scores" if getattr(estimator, "break_ties", False) else "votes",
        (note,) if hasattr(estimator, "A_") else (),
    )


def _nu_part(rows: Array, report: Any, beta: Array, b: float, name: str) -> Part:
    """In the C form, as for any library's model of a ν form. A classifier shows its answer in that scale."""
    (problem, point), nu = in_c_form(report), float(report.problem.parameters["nu"])
    unit = unit_of(report) if problem.classes else 1
    if b == unit * report.b and np.array_equal(beta, unit * report.beta):
        return Part(rows, problem, point, name, nu)
    if problem.model.task == "one-class":
        return one_class_part(problem, Candidate(beta), -b, nu)
    return Part(rows, problem, Candidate(beta, b=b), name, nu)


def _refitted(estimator: Any, X: Any, y: Any, fit: AuditedFit, optima: Sequence[Report]) -> Any:
    effort = {name: value for name, value in estimator.get_params().items() if name in FULL_EFFORT}
    model = clone(estimator).set_params(**{name: FULL_EFFORT[name] for name in effort})
    return model.fit(X, y, fit.data.weights).set_params(**effort)


def _check_same(estimator: Any, problem: Problem, data: TrainingData, rows: Array, column: int) -> None:
    kept, given = (
        (problem.gram(), data.X[np.ix_(rows, rows)]) if problem.takes_gram else (problem.X, data.X[rows])
    )
    targets = data.y.reshape(len(data.y), -1)[rows, 0 if data.classes else column]
    trained_on, weights = problem.y, data.weights[rows]
    if problem.classes:
        trained_on = np.where(problem.y > 0, *map(data.classes.index, reversed(problem.classes)))
    if problem.classes and problem.model.c_form is None:  # a ν form ignores class weights
        weights = weights * estimator.class_weight_[targets]
    checks = {
        "its rows, their order or their scaling": column_difference(kept, given) <= ROUNDED,
        "its targets": np.array_equal(targets, trained_on),
        "sample_weight": np.allclose(weights, problem.weights, rtol=1e-12, atol=0),
    }
    for what, is_same in checks.items():
        if not is_same:
            raise other_data(f"it differs in {what}", "give what fit was given")
    has_cost = hasattr(estimator, "C") and "C" in problem.parameters
    if has_cost and not np.isclose(float(estimator.C), problem.C, rtol=1e-12, atol=0):
        raise MismatchError(
            f"wrong C: the model was trained with C = {problem.C:g}, and not {estimator.C}; fit it again"
        )
