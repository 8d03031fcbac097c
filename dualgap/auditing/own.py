"""dualgap's own estimators, which keep the problems that they solved. Their certificates are not believed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from dualgap.auditing.fit import Data, Fit, Part, Solver
from dualgap.auditing.vectors import vote
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.fitted.libsvm_layout import LibsvmLayout


def own_fit(estimator: Any, data: Data, X: Any, y: Any) -> Fit:
    """X and y are as `fit` takes them."""
    reports, parts = estimator._reports, []
    if any(report.point is None for report in reports):
        raise InputError(
            f"the estimator holds no model with a dual to audit: {estimator.certificate_.reason}"
        )
    order = range(len(data.classes))
    shown = _public_machines(estimator, data)
    if len(shown) != len(reports):
        raise _other("the number of targets")
    for n, (rows, report, (beta, b)) in enumerate(zip(estimator._rows, reports, shown, strict=True)):
        problem, point = report.problem, report.point
        _check_same(estimator, problem, data, rows, n)
        proved = (
            report.beta
            if report.coefficients is None or hasattr(estimator, "support_")
            else report.coefficients
        )
        if b != report.b or not np.array_equal(beta[rows], proved):  # somebody changed the public attributes
            point = Candidate(beta[rows], b=b)
        name = " against ".join(map(repr, problem.classes)) if problem.classes else f"target {n}"
        parts.append(Part(rows, problem, point, name))

    def rebuild(optima: Sequence[Report]) -> Any:
        effort = {
            name: value for name, value in estimator.get_params().items() if name in ("tol", "max_iter")
        }
        model = clone(estimator).set_params(**{name: {"tol": 1e-9, "max_iter": -1}[name] for name in effort})
        return model.fit(X, y, data.weights).set_params(**effort)

    def decide(scores: Array) -> Array:
        return vote(scores, order, getattr(estimator, "break_ties", False))

    stopped = any("max_iter" in report.reason for report in reports)
    solver = Solver(
        "certified", getattr(estimator, "tol", 1e-9), limit=estimator.max_iter if stopped else None
    )
    notes = ("the sigmoids are not audited, and predictions are counted as the SVM's",) * hasattr(
        estimator, "A_"
    )
    return Fit(
        type(estimator).__name__, data, parts, solver, rebuild, decide if len(order) > 2 else None, notes
    )


def _other(what: str) -> InputError:
    return InputError(
        f"the model was not trained on this data: it differs in {what}; give what fit was given"
    )


def _public_machines(estimator: Any, data: Data) -> list[tuple[Array, float]]:
    """Each problem's β over all rows, and its b, as the fitted attributes show them."""
    N, coefficients = len(data.weights), dense(estimator.dual_coef_)
    if (estimator.shape_fit_[0] if hasattr(estimator, "support_") else len(coefficients)) != N:
        raise _other("the number of rows")
    if not hasattr(estimator, "support_"):
        columns = coefficients.reshape(N, -1).T
        return [(column, 0.0) for column in columns] if data.y.size == columns.size else []
    machines: Any = [(0, 0, estimator.support_, coefficients[0], float(estimator.intercept_[0]))]
    if len(data.classes) > 2:
        counts, order = estimator.n_support_.tolist(), range(len(data.classes))
        machines = LibsvmLayout(
            estimator.support_, coefficients, estimator.intercept_, counts, order
        ).machines()
    return [(np.bincount(used, beta, minlength=N).astype(float), b) for *_, used, beta, b in machines]


def _check_same(estimator: Any, problem: Problem, data: Data, rows: Array, column: int) -> None:
    if isinstance(problem.kernel, Precomputed):
        kept, given = problem.kernel.matrix, data.X[np.ix_(rows, rows)]
    else:
        kept, given = problem.X, data.X[rows]
    if kept.shape != given.shape or abs(kept - given).max() > 1e-6 * abs(kept).max():
        raise _other("its rows, their order or their scaling")
    weights = data.weights[rows]
    if problem.classes:
        same = np.array_equal(
            data.y[rows], np.array([data.classes.index(c) for c in problem.classes])[(problem.y > 0) * 1]
        )
        weights = weights * estimator.class_weight_[data.y[rows]]
    else:
        same = np.array_equal(data.y.reshape(len(rows), -1)[:, column], problem.y)
    if not same:
        raise _other("its targets")
    if not np.allclose(weights, problem.weights, rtol=1e-12, atol=0):
        raise _other("sample_weight")
    if (
        hasattr(estimator, "C")
        and "C" in problem.model.parameters
        and not np.isclose(float(estimator.C), problem.C, 1e-12, 0)
    ):
        raise InputError(
            f"wrong C: the model was trained with C = {problem.C:g}, and not {estimator.C}; fit it again"
        )
