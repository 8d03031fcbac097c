"""Certified fits of one problem at many weights and values of C, reduced to what validation needs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np

from dualgap.api.plans import solve_within
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers.budget import Budget
from dualgap.solvers.stages import fits_exact
from dualgap.verifier.corollaries.validation import (
    ProvedFit,
    possible_ties,
    proved_alone,
    proved_together,
    with_ties_settled,
)

BATCH_VALUES = 2**19
EXACT_ROWS = 200  # in a fit this small, a held-out score that may be 0 is found exactly


@dataclass(frozen=True, eq=False)
class Trial:
    """One fit to make: how often each row is trained on, the rows to predict, and C."""

    counts: Array
    held: Array
    C: Fraction

    def of(self, problem: Problem) -> Problem:
        return problem.with_parameters(C=self.C).with_rows(self.counts)


def certify_proposals(
    problem: Problem, proposals: Iterable[tuple[Trial, Array]], tol: float
) -> Iterator[ProvedFit]:
    """Prove proposed multipliers together. One that is not proved only starts an ordinary solve."""
    remaining = iter(proposals)
    if problem.exact.weights is not None and problem.free_b and not problem.loss.smooth:
        # One pass takes weights in float64, which can hide the tie that makes b a range.
        yield from (solve(problem, trial, tol, start) for trial, start in remaining)
        return
    while chunk := list(islice(remaining, max(8, BATCH_VALUES // problem.n_samples))):
        trials, beta = [trial for trial, _ in chunk], np.array([beta for _, beta in chunk])
        C, weights = np.array([float(t.C) for t in trials]), problem.weights * [t.counts for t in trials]
        for (trial, start), fit in zip(chunk, proved_together(problem, beta, C, weights, tol), strict=True):
            if fit is None or possible_ties(problem, fit, trial.held).size:
                fit = solve(problem, trial, tol, start)
            yield fit


def solve_in_turn(
    problem: Problem, trials: Sequence[Trial], tol: float, gram: Array | None
) -> Iterator[ProvedFit]:
    """Ordinary solves, each started from the last."""
    last = None
    for trial in trials:
        last = solve_within(trial.of(problem), tol, Budget(), warm_start=last, gram=gram)
        yield _from_report(last, trial)


def solve(
    problem: Problem, trial: Trial, tol: float, beta: Array | None = None, gram: Array | None = None
) -> ProvedFit:
    own = trial.of(problem)
    is_usable = beta is not None and np.isfinite(beta).all()
    start = Report(problem=own, verdict=None, reason="", beta=beta) if is_usable else None
    return _from_report(solve_within(own, tol, Budget(), warm_start=start, gram=gram), trial)


def _from_report(report: Report, trial: Trial) -> ProvedFit:
    problem, fit = report.problem, proved_alone(report)
    if not (tied := possible_ties(problem, fit, trial.held)).size:
        return fit
    exact = None
    if (
        (problem.model.c_form is not None or problem.loss.quadratic_dual)
        and np.count_nonzero(problem.weights) <= EXACT_ROWS
        and fits_exact(problem)
    ):
        exact = solve_within(problem, report.tol, Budget(), warm_start=report, exact=True)
    return with_ties_settled(problem, fit, tied, exact)
