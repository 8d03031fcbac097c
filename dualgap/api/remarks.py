"""What `check` says beside its verdict: that an answer was only rounded, and that α is not unique."""

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.report import Report, Verdict
from dualgap.core.wording import listing
from dualgap.verifier.ties import Ties, ties
from dualgap.verifier.typed import rounding_note

MAX_GAP = 1e-9  # a β that is further from optimal may have room to move that the optimal one lacks
NOTICEABLE = 1e-3  # of the largest |β|


def with_remarks(report: Report, given: Candidate, optimum: Report) -> Report:
    """`optimum` is our own report on the problem, or this one where it is proved closely enough."""
    if not is_tight(optimum):
        return report
    notes = [uniqueness_note(optimum)]
    if report.verdict != Verdict.OPTIMAL:
        notes.insert(0, rounding_note(_beside_optimal(given, optimum)))
    return report._with(notes=(*report.notes, *filter(None, notes)))


def is_tight(report: Report) -> bool:
    return report.verdict == Verdict.OPTIMAL and (report.relative_gap or 0) <= MAX_GAP


def _beside_optimal(given: Candidate, optimum: Report) -> list[tuple[Array, Array]]:
    """Each part that was given, and the optimal value nearest to it."""
    assert optimum.b_range is not None
    b = None if given.b is None else np.clip(float(given.b), *optimum.b_range)
    parts = [(given.w, optimum.w), (given.b, b), (given.slack, optimum.slack)]
    for beta in (given.beta, given.coefficients):
        if beta is not None:
            parts.append((beta, _nearest(optimum, ties(optimum), beta.astype(float))))
    if given.overlap is not None:
        parts.append((given.overlap, 0 * given.overlap))
    return [(own, best) for own, best in parts if own is not None and best is not None]


def uniqueness_note(optimum: Report) -> str | None:
    """None unless another optimal β is found."""
    if optimum.beta is None or (found := ties(optimum)) is None:
        return None
    size = np.abs(optimum.beta).max()
    # If β can move at all, it can move along a direction in general position, or against it.
    direction = np.random.default_rng(0).choice([-1, 1], len(found.rows)) * np.sqrt(found.rows + np.pi)
    ends = [_nearest(optimum, found, direction=sign * direction) for sign in (1, -1)]
    moved = np.flatnonzero(np.abs(ends[0] - ends[1]) > NOTICEABLE * size)
    if not len(moved):
        return None
    return f"α is not unique: at rows {listing(moved)} (from 0) other values give the same w and dual value"


def _nearest(
    optimum: Report, found: Ties | None, target: Array | None = None, direction: Array | None = None
) -> Array:
    """The optimal β whose largest distance from `target` is least, or that is furthest in a direction."""
    from scipy.optimize import linprog

    beta = np.array(optimum.beta)
    if found is None or not (size := np.abs(beta).max()):
        return beta
    rows, steps = found.rows, found.steps
    room = np.clip(np.concatenate([found.high - beta[rows], beta[rows] - found.low]) / size, 0, 1)
    offset = np.zeros(len(rows)) if target is None else (target - beta)[rows] / size
    both, ones = np.vstack([steps, -steps]), np.ones((2 * len(rows), 1))
    cost = np.append(np.zeros(steps.shape[1]), 1) if direction is None else np.append(direction @ steps, 0)
    limits = np.concatenate([room, offset, -offset])
    result = linprog(cost, np.block([[both, 0 * ones], [both, -ones]]), limits, bounds=(None, None))
    if result.success:
        beta[rows] += size * steps @ result.x[:-1]
    return beta
