"""What the fits of a validation prove: intervals for held-out scores, and the verdict on a search."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier.batch import prove_many
from dualgap.verifier.corollaries.certainty import (
    Bounds,
    optimal_intercepts,
    outward,
    rounding_error,
    score_enclosure,
)
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.outcomes import joint_verdict
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.sums import MARGIN

NEAR_ZERO = 1e-7  # a held-out score this small may be a tie
NARROW = 10**40  # an enclosure of the optimum this many times narrower than its size can settle a tie


@dataclass(frozen=True, eq=False)
class ProvedFit:
    """The exact optimum, with the midpoint b, scores each row within `radius` of `scores`."""

    verdict: Verdict | None
    reason: str = ""
    relative_gap: float | None = 0.0
    scores: Array | None = None  # None where there is no model
    radius: Array | float = 0.0
    b_radius: float = 0.0  # how far an optimal b can be from the midpoint
    rounding: Array | None = None  # the part of `radius` that is the scores' own rounding
    beta: Array | None = None
    support: Array | None = None
    has_free: bool = False
    point: Candidate | None = None  # the primal point that was proved, to score other rows with

    def bounds(self, rows: Array) -> Bounds:
        assert self.scores is not None
        scores, radius = self.scores[rows], np.broadcast_to(self.radius, self.scores.shape)[rows]
        return outward(scores - radius, scores + radius, radius)


def lone_class(problem: Problem, counts: Array) -> ProvedFit | None:
    """A fold that is left with one class predicts that class."""
    y = problem.y[(problem.weights > 0) & (counts > 0)]
    if problem.model.task == "regression" or (len(y) and y.min() < y.max()):
        return None
    return ProvedFit(Verdict.OPTIMAL, scores=np.full(problem.n_samples, y[0] if len(y) else -1.0))


def proved_together(
    problem: Problem, beta: Array, C: Array, weights: Array, tol: float
) -> Iterator[ProvedFit | None]:
    """For each row of `beta` and `weights`, with its C: its fit, or None if one pass does not prove it."""
    try:
        batch = prove_many(problem, beta, C, weights)
    except (OverflowError, ValueError):
        yield from [None] * len(beta)
        return
    lengths = MARGIN * np.sqrt(np.abs(problem.diagonal()))
    for k, is_proved in enumerate(batch.proves(tol)):
        if not is_proved:
            yield None
            continue
        radius = batch.radius[k] + math.sqrt(2 * batch.gap[k]) * lengths
        scores, radius, b_radius = _with_intercept(
            problem, weights[k], batch.values[k], radius, batch.b_range[k]
        )
        (low, high), support = problem.loss.domain(problem.y, C[k] * weights[k]), beta[k] != 0
        yield ProvedFit(
            Verdict.OPTIMAL,
            relative_gap=float(batch.gap[k] / batch.dual[k]),
            scores=scores,
            radius=radius,
            b_radius=b_radius,
            beta=beta[k],
            support=support,
            has_free=problem.loss.smooth or bool((support & (low < beta[k]) & (beta[k] < high)).any()),
            point=Candidate(coefficients=batch.beta[k], b=middle(*batch.b_range[k])),
        )


def proved_alone(report: Report) -> ProvedFit:
    if report.scores is None or report.roles is None:
        return ProvedFit(report.verdict, report.reason, None)
    problem = report.problem
    fit = ProvedFit(
        report.verdict,
        report.reason,
        report.relative_gap,
        report.scores,
        radius=np.inf,
        beta=report.beta,
        support=report.roles != "non_sv",
        has_free=bool((report.roles == "free").any()),
        point=Candidate(w=report.w, coefficients=report.coefficients, b=report.b),
    )
    if (found := score_enclosure(report)) is None or report.gap is None or report.gap < 0:
        return fit
    values, rounding, lengths = found
    radius = rounding + math.sqrt(2 * report.gap) * lengths
    has_own_range = problem.model.c_form is not None or problem.loss.smooth
    if has_own_range:
        ends = optimal_intercepts(problem, values, radius)
    else:
        ends = intercept_range(problem, terms_of(problem, FLOAT), values)
    scores, radius, b_radius = _with_intercept(problem, problem.weights, values, radius, ends)
    if not math.isfinite(b_radius):
        return fit
    radius += np.abs(scores - report.scores) + (b_radius if has_own_range else 0)
    return replace(fit, radius=radius, b_radius=b_radius, rounding=rounding)


def _with_intercept(
    problem: Problem, weights: Array, values: Array, radius: Array, b_range: Sequence[float]
) -> tuple[Array, Array, float]:
    """Scores, their radius, and that of b. Each end of its range moves no more than the scores do."""
    b = middle(*b_range)
    radius = radius + rounding_error(32, values, b, problem.y)
    b_error = radius[weights > 0].max() if problem.free_b else 0
    return values + b, radius + b_error, float(b_range[1] - b_range[0]) / 2


def possible_ties(problem: Problem, fit: ProvedFit, held: Array) -> Array:
    """Those of the rows `held` whose score may be exactly 0."""
    if problem.model.task != "classification" or fit.scores is None or np.ndim(fit.radius) == 0:
        return held[:0]
    return held[np.abs(fit.scores[held]) <= np.minimum(np.asarray(fit.radius)[held], NEAR_ZERO)]


def with_ties_settled(problem: Problem, fit: ProvedFit, tied: Array, exact: Report | None) -> ProvedFit:
    """What rounding alone can have made of a 0 counts as 0. An `exact` solve may tell better."""
    assert fit.scores is not None
    assert fit.rounding is not None
    scores, radius = fit.scores.copy(), np.array(fit.radius)
    noise = 4 * fit.rounding[tied] + (1e-12 if problem.free_b else 0)
    if exact is not None and exact.exact is not None and exact.scores is not None:
        low, high = exact.exact.enclosure
        if exact.exact.objective is not None:
            scores[tied], radius[tied] = exact.scores[tied], rounding_error(1, exact.scores[tied])
            return replace(fit, scores=scores, radius=radius)
        if high - low <= abs(high) / NARROW:
            scores[tied], noise = exact.scores[tied], noise / NARROW
    scores[tied] *= np.abs(scores[tied]) > noise
    return replace(fit, scores=scores, radius=radius + np.abs(scores - fit.scores))


def cell_verdict(failures: Iterable[str]) -> Verdict:
    """From the verdicts of those of its fits that are not optimal."""
    return joint_verdict(failures) or Verdict.OPTIMAL


def search_verdict(uncertified: int, has_model: bool) -> Verdict:
    """A fit is certified if it is proved optimal or infeasible."""
    if uncertified:
        return Verdict.UNDECIDED
    return Verdict.OPTIMAL if has_model else Verdict.INFEASIBLE
