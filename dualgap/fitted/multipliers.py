"""An optimum as coefficients of its rows, for formats that have no place for w."""

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array, dense
from dualgap.core.report import Report, Verdict
from dualgap.verifier import certify
from dualgap.verifier.rounding.double_double import added
from dualgap.verifier.rounding.products import accurate_dot

MAX_VALUES = 2**22  # of the support vectors, held dense in extended precision
STRETCH = 1e-10  # lifts the rows on the margin clear of it, so that C does not multiply their rounding
TRIALS = 4096


def multipliers(report: Report) -> tuple[Array, float]:
    """A report's model as coefficients of its rows, and b."""
    assert report.beta is not None and report.b is not None
    if report.coefficients is not None:
        return report.coefficients, report.b
    # A solver keeps w apart from β. On unscaled data Σβx is far from w unless β is right to the last bit.
    problem, tol = report.problem, max(report.tol, 1e-9)
    best = certify(problem, Candidate(report.beta), tol, own=True)
    for stretch in (0, STRETCH)[: 1 if problem.model.task == "regression" else 2]:
        if best.verdict != Verdict.OPTIMAL:
            trial = certify(
                problem, Candidate(report.beta, coefficients=_aligned(report, stretch)), tol, own=True
            )
            best = min(best, trial, key=lambda found: np.inf if found.primal is None else found.primal)
    if best.point is None or best.b is None:
        return report.beta, report.b
    point = best.point
    return np.asarray(point.beta if point.coefficients is None else point.coefficients, dtype=float), best.b


def _aligned(report: Report, stretch: float) -> Array:
    """(1 + stretch)·β, with its free entries refined until Σβx gives the scores of (1 + stretch)·w."""
    assert report.beta is not None and report.w is not None
    problem, beta = report.problem, (1 + stretch) * report.beta
    used = np.flatnonzero(beta)
    movable = np.isin(used, np.flatnonzero(report.roles == "free"))
    if not movable.any() or len(used) * problem.n_features > MAX_VALUES:
        return beta
    X, free = dense(problem.X[used]), used[movable]
    target = added(1.0, stretch) * report.w

    def shortfall() -> Array:
        return (target - accurate_dot(X.T, beta[used])).astype(float)

    scale = np.abs(X).max(axis=0) + (X == 0).all(axis=0)
    for _ in range(2):
        beta[free] += np.linalg.lstsq((X[movable] / scale).T, shortfall() / scale)[0]
    if len(free) > 300:
        return beta
    # What is left is the rounding of β. It acts mostly along one or two large features, so among a few
    # thousand other roundings some nearly cancel there.
    steps = np.random.default_rng(0).integers(-3, 4, (TRIALS, len(free))) * np.spacing(np.abs(beta[free]))
    steps[0] = 0
    centred = X[movable] - X[movable].mean(axis=0) * problem.free_b
    errors = centred @ shortfall() - steps @ (X[movable] @ centred.T)
    beta[free] += steps[np.abs(errors).max(axis=1).argmin()]
    return beta
