"""Multipliers for a run of similar problems. Nothing here is trusted: the verifier judges each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from dualgap.core.candidate import Candidate
from dualgap.core.losses import Squared
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.selection.fits import Trial
from dualgap.solvers.budget import Budget

GRAM_ROWS = 8_000  # up to here K may be held whole: 512 MB a worker


def is_sparse_qp(problem: Problem) -> bool:
    return problem.loss.quadratic_dual and not problem.loss.hard and not isinstance(problem.loss, Squared)


def along_the_grid(problem: Problem, trials: Sequence[Trial], tol: float) -> Iterator[tuple[Trial, Array]]:
    from dualgap.solvers.fast.decomposition import candidates

    last = None
    for trial in trials:
        own = trial.of(problem)
        kept = own.weights > 0
        start = (
            None
            if last is None or last[0].C >= trial.C
            else Candidate(beta=last[1][kept] * float(trial.C / last[0].C))
        )
        beta = np.zeros(len(kept))
        beta[kept] = next(candidates(own.weighted_rows(), tol, Budget(), start))[1].beta
        yield (last := (trial, beta))


def without_each(
    problem: Problem, K: Array, beta: Array, trials: Iterator[Trial], tol: float
) -> Iterator[tuple[Trial, Array]]:
    """From the full problem's β, a few pivots lead to that without one row."""
    from dualgap.solvers.fast.active_set import ActiveSet
    from dualgap.solvers.fast.qp import dual_qp

    with np.errstate(divide="ignore"):
        full = dual_qp(problem)
    full.lower, full.upper = (np.where(problem.weights > 0, end, 0) for end in (full.lower, full.upper))
    if full.ridge.any():
        K = K + np.diag(np.where(problem.weights > 0, full.ridge, 0))
    residual, scale = full.target - K @ beta, float(np.abs(full.target).mean()) or 1.0
    for trial in trials:
        qp = replace(full, lower=full.lower.copy(), upper=full.upper.copy(), beta=beta)
        qp.lower[trial.held] = qp.upper[trial.held] = 0
        qp.make_feasible()
        moved = np.flatnonzero(qp.beta != beta)
        qp.residual = residual - (qp.beta - beta)[moved] @ K[moved]
        ActiveSet(K, qp).run(tol * scale / 100, 1e14 * scale, 1000)
        yield trial, qp.beta


def ridge_without_each(
    problem: Problem, beta: Array, trials: Iterator[Trial]
) -> Iterator[tuple[Trial, Array]]:
    """The closed form: with H = (K + 1/(2C))⁻¹, leaving out row n turns β into β − βₙ·Hₙ/Hₙₙ."""
    roots = np.sqrt(2 * problem.costs)
    if problem.is_linear and problem.n_features < problem.n_samples:
        U, sigma, _ = linalg.svd(roots[:, None] * dense(problem.X), full_matrices=False)
        left, right, diagonal = -U * (sigma**2 / (1 + sigma**2)), U, 1.0
    else:
        sigma, U = linalg.eigh(problem.gram() * np.outer(roots, roots))
        left, right, diagonal = U / (1 + np.maximum(sigma, 0)), U, 0.0
    for trial in trials:
        n = trial.held[0]
        column = roots * (right @ left[n])
        column[n] += diagonal * roots[n]
        with np.errstate(all="ignore"):
            without = (beta - beta[n] / column[n] * column) * trial.counts
        yield trial, without
