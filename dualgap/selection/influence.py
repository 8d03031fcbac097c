"""What leaving out each training row does to the scores of given rows."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from dualgap.api.plans import solve_within
from dualgap.core.errors import InputError, LimitError
from dualgap.core.numbers import Array
from dualgap.core.prediction import decision_function
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.core.wording import listing
from dualgap.selection.fits import Trial
from dualgap.selection.leaving_out import refits
from dualgap.selection.proposals import shared_gram
from dualgap.solvers.budget import Budget
from dualgap.verifier.corollaries.leaving_out import inactive_rows
from dualgap.verifier.corollaries.validation import ProvedFit, proved_alone
from dualgap.verifier.intercept import middle

MOST_ENTRIES = 2**28  # of the result: 2 GiB
BATCH_VALUES = 2**22  # of the refits that share one evaluation of the kernel on the new rows


def influence(report: Report, X_new: Any) -> Array:
    """Entry [n, m] is the score of new row m without training row n, less its score now.

    Each row is left out of a refit that is proved to the report's `tol`, unless the report proves that this
    changes no optimum; then its entries are exactly 0. The kernel, C and the other rows' weights stay as they
    are, and b is the midpoint of its range, with the row and without it.

    The entries of a row are NaN, with a `RuntimeWarning` that says why, if it is the last of its class or if
    its refit is not proved.

    Args:
        report: An `optimal` report on one model, such as a two-class estimator's `certificate_`.
        X_new: The rows to score; for a precomputed kernel, K(new rows, training rows).
    """
    report = _with_middle_b(_checked(report))
    problem, now = report.problem, report.decision_function(X_new)
    if problem.n_samples * len(now) > MOST_ENTRIES:
        raise LimitError(
            f"{problem.n_samples:,} × {len(now):,} entries are past the limit of {MOST_ENTRIES:,}; "
            "pass fewer new rows"
        )
    full, changes = proved_alone(report), np.zeros((problem.n_samples, len(now)))
    is_last = _last_rows(problem)
    _withhold(changes, np.flatnonzero(is_last), "it is the last row of its class, or of all")
    rows = np.flatnonzero(~(is_last | inactive_rows(problem, full))).tolist()
    fits = zip(rows, _without_each(problem, full, rows, report.tol), strict=True)
    unproved: dict[int, str] = {}
    while batch := dict(islice(fits, 1 + BATCH_VALUES // max(*problem.X.shape, len(now)))):
        proved = {row: fit for row, fit in batch.items() if fit.verdict == Verdict.OPTIMAL}
        unproved |= {row: f"{fit.verdict}: {fit.reason}" for row, fit in batch.items() if row not in proved}
        if proved:
            changes[list(proved)] = _scores(problem, list(proved.values()), X_new).T - now
    _withhold(
        changes, list(unproved), f"its refit is not proved optimal ({next(iter(unproved.values()), '')})"
    )
    return changes


def _checked(report: object) -> Report:
    if not isinstance(report, Report):
        raise InputError(
            f"expected the report on one model, from dualgap.solve, but got a {type(report).__name__}; "
            "an estimator has it in certificate_, and with several classes one for each pair"
        )
    if not report.problem.model.has_dual:
        raise InputError(f"{report.problem.model.name} has no dual, so its refits cannot be proved")
    if report.verdict != Verdict.OPTIMAL:
        raise InputError(
            f"influence needs an optimal report, but this one is {report.verdict}: {report.reason}"
        )
    if report.beta is None:
        raise InputError("influence needs a report with a multiplier for each row, as dualgap.solve gives")
    return report


def _with_middle_b(report: Report) -> Report:
    """Somebody else's answer may have any optimal b, and its offset is no row's doing."""
    if report.b_range is not None and report.b == middle(*report.b_range):
        return report
    return _checked(solve_within(report.problem, report.tol, Budget(), warm_start=report))


def _last_rows(problem: Problem) -> Array:
    kept = problem.weights > 0
    groups = ((problem.y > 0) & (problem.model.task == "classification")).astype(int)
    return kept & (np.bincount(groups, kept)[groups] == 1)


def _without_each(problem: Problem, full: ProvedFit, rows: list[int], tol: float) -> Iterator[ProvedFit]:
    if rows:
        every = np.arange(problem.n_samples)
        trials = (Trial(every != row, np.array([row]), problem.exact.C) for row in rows)
        yield from refits(problem, full, trials, tol, shared_gram(problem))


def _scores(problem: Problem, fits: Sequence[ProvedFit], X: Any) -> Array:
    """A column for each fit."""
    points: list[Any] = [fit.point for fit in fits]
    b = np.array([point.b for point in points])
    if not problem.is_linear:
        return decision_function(problem, None, np.column_stack([p.coefficients for p in points]), b, X)
    normals = [problem.X.T @ point.coefficients if point.w is None else point.w for point in points]
    return decision_function(problem, np.column_stack(normals), None, b, X)


def _withhold(changes: Array, rows: Any, why: str) -> None:
    if len(rows):
        changes[rows] = np.nan
        message = f"the influence of a row is NaN where {why}; such rows, from 0: {listing(list(rows))}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
