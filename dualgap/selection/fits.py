"""Certified fits of one problem at many weights and values of C, reduced to what validation needs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

import numpy as np

from dualgap.api.finishing import fits_exact
from dualgap.api.solving import solve_within
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.selection.study import reweighted
from dualgap.solvers.budget import Budget
from dualgap.verifier.batch import prove_many
from dualgap.verifier.corollaries.certainty import optimal_intercepts, products
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.sums import MARGIN

BATCH_VALUES = 2**19
NEAR_ZERO, EXACT_ROWS = 1e-7, 200  # a held-out score this small, in a fit this small, is found exactly


@dataclass(frozen=True, eq=False)
class Trial:
    """One fit to make: how often each row is trained on, the rows to predict, and C."""

    counts: Array
    held: Array
    C: Fraction

    def of(self, problem: Problem) -> Problem:
        return reweighted(replace(problem, exact=replace(problem.exact, C=self.C)), self.counts)


@dataclass(frozen=True, eq=False)
class Fit:
    """The exact optimum, with the midpoint b, scores each row within `doubt` of `scores`."""

    verdict: Verdict | None
    reason: str = ""
    relative_gap: float | None = 0.0
    scores: Array | None = None  # None where there is no model
    doubt: Array | float = 0.0
    spread: float = 0.0  # how far an optimal b can be from the midpoint
    beta: Array | None = None
    support: Array | None = None
    has_free: bool = False


def lone_class(problem: Problem, counts: Array) -> Fit | None:
    """A fold that is left with one class predicts that class."""
    y = problem.y[problem.weights * counts > 0]
    if problem.model.task == "regression" or (len(y) and y.min() < y.max()):
        return None
    return Fit(Verdict.OPTIMAL, scores=np.full(problem.n_samples, y[0] if len(y) else -1.0))


def certify_proposals(
    problem: Problem, proposals: Iterable[tuple[Trial, Array]], tol: float
) -> Iterator[Fit]:
    """Prove proposed multipliers together. One that is not proved only starts an ordinary solve."""
    remaining, lengths = iter(proposals), MARGIN * np.sqrt(np.abs(problem.diagonal()))
    while chunk := list(islice(remaining, max(8, BATCH_VALUES // problem.n_samples))):
        trials, beta = [trial for trial, _ in chunk], np.array([beta for _, beta in chunk])
        C, weights = np.array([float(t.C) for t in trials]), problem.weights * [t.counts for t in trials]
        try:
            batch = prove_many(problem, beta, C, weights)
        except (OverflowError, ValueError):
            yield from (solve(problem, trial, tol) for trial in trials)
            continue
        for k, (trial, is_proved) in enumerate(zip(trials, batch.proves(tol), strict=True)):
            if is_proved:
                values, radius = batch.values[k], batch.radius[k] + math.sqrt(2 * batch.gap[k]) * lengths
                scores, doubt, spread = _located(problem, weights[k] > 0, values, radius, batch.b_range[k])
                if not _ties(problem, trial, scores, doubt).any():
                    free = (beta[k] != 0) & (np.abs(beta[k]) < C[k] * weights[k])
                    gap = float(batch.gap[k] / batch.dual[k])
                    has_free = problem.loss.smooth or bool(free.any())
                    yield Fit(
                        Verdict.OPTIMAL, "", gap, scores, doubt, spread, beta[k], beta[k] != 0, has_free
                    )
                    continue
            yield solve(problem, trial, tol, beta[k])


def solve_in_turn(problem: Problem, trials: Sequence[Trial], tol: float, gram: Array | None) -> Iterator[Fit]:
    """Ordinary solves, each started from the last."""
    last = None
    for trial in trials:
        last = solve_within(trial.of(problem), tol, Budget(), warm_start=last, gram=gram)
        yield _from_report(last, trial)


def solve(
    problem: Problem, trial: Trial, tol: float, beta: Array | None = None, gram: Array | None = None
) -> Fit:
    own = trial.of(problem)
    is_usable = beta is not None and np.isfinite(beta).all()
    start = Report(problem=own, verdict=None, reason="", beta=beta) if is_usable else None
    return _from_report(solve_within(own, tol, Budget(), warm_start=start, gram=gram), trial)


def _located(
    problem: Problem, kept: Array, values: Array, radius: Array, b_range: Sequence[float]
) -> tuple[Array, Array, float]:
    """Scores, their doubt, and the spread of b. Each end of its range moves no more than the scores do."""
    b = middle(*b_range)
    doubt = radius + 32 * FLOAT.u * (np.abs(values) + problem.free_b * (abs(b) + np.abs(problem.y)))
    return values + b, doubt + problem.free_b * doubt[kept].max(), float(b_range[1] - b_range[0]) / 2


def _ties(problem: Problem, trial: Trial, scores: Array, doubt: Array) -> Array:
    """Which held-out scores may be exactly 0."""
    is_classifier = problem.model.task == "classification"
    return is_classifier & (np.abs(scores[trial.held]) <= np.minimum(doubt[trial.held], NEAR_ZERO))


def _from_report(report: Report, trial: Trial) -> Fit:
    problem, kept = report.problem, report.problem.weights > 0
    if report.scores is None or report.roles is None:
        return Fit(report.verdict, report.reason, None)
    scores, doubt, spread = report.scores.copy(), np.full(len(kept), np.inf), 0.0
    if (found := products(report)) is not None and report.gap is not None and report.gap >= 0:
        values, rounding, lengths = found
        radius = rounding + math.sqrt(2 * report.gap) * lengths
        if problem.loss.smooth:
            ends = optimal_intercepts(problem, values, radius)
        else:
            ends = intercept_range(problem, terms_of(problem, FLOAT), values)
        located, doubt, spread = _located(problem, kept, values, radius, ends)
        doubt += np.abs(located - scores) + problem.loss.smooth * spread if math.isfinite(spread) else np.inf
        if (tied := trial.held[_ties(problem, trial, scores, doubt)]).size:
            # What rounding alone can have made of a 0 counts as 0.
            noise = 4 * rounding[tied] + problem.free_b * 1e-12
            if (
                (exact := _exactly(report)) is not None
                and exact.scores is not None
                and exact.exact is not None
            ):
                scores[tied], noise = exact.scores[tied], noise * 1e-40
                if exact.exact.objective is not None:
                    doubt[tied], noise = 0, 0 * noise
            scores[tied] *= np.abs(scores[tied]) > noise
    support, has_free = report.roles != "non_sv", bool((report.roles == "free").any())
    return Fit(
        report.verdict,
        report.reason,
        report.relative_gap,
        scores,
        doubt,
        spread,
        report.beta,
        support,
        has_free,
    )


def _exactly(report: Report) -> Report | None:
    problem = report.problem
    if not (
        problem.loss.quadratic_dual
        and np.count_nonzero(problem.weights) <= EXACT_ROWS
        and fits_exact(problem)
    ):
        return None
    exact = solve_within(problem, report.tol, Budget(), warm_start=report, exact=True)
    low, high = (0, 1) if exact.exact is None else exact.exact.enclosure
    return exact if high - low <= high / 10**40 else None
