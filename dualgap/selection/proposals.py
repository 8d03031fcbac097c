"""Multipliers for a run of similar problems. Nothing here is trusted: the verifier judges each."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
from scipy import linalg

from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.selection.fits import Trial
from dualgap.solvers.threads import Team
from dualgap.verifier.corollaries.validation import ProvedFit

GRAM_ROWS = 8_000  # up to here K may be held whole: 512 MB a worker


def is_least_squares(problem: Problem) -> bool:
    loss = problem.model.loss
    return loss is not None and loss.two_sided and loss.degree == 2 and not problem.loss.epsilon


def is_sparse_qp(problem: Problem) -> bool:
    loss = problem.model.loss
    return loss is not None and loss.quadratic_dual and not loss.hard and not is_least_squares(problem)


def shared_gram(problem: Problem) -> Array | None:
    """K, where Newton's method would otherwise compute it for each fit."""
    is_needed = (
        problem.model.c_form is None
        and problem.loss.smooth
        and not (problem.is_linear or is_sparse_qp(problem))
    )
    return problem.gram() if is_needed and problem.n_samples <= GRAM_ROWS and problem.weights.all() else None


def along_the_grid(problem: Problem, trials: Sequence[Trial], tol: float) -> Iterator[tuple[Trial, Array]]:
    """Trials come fold by fold, each with rising C. The first fold goes along C, and starts the others."""
    from dualgap.solvers.decomposition.neighbours import Neighbours, Point  # loads numba

    first: dict[Fraction, Point] = {}
    last: tuple[Trial, Point] | None = None
    with Team() as team:
        solver = Neighbours(problem, tol, team)
        for trial in trials:
            near, start = first.get(trial.C), None
            if last is not None and last[0].counts is trial.counts:
                low, high = problem.loss.domain(problem.y, float(last[0].C) * trial.counts * problem.weights)
                beta = solver.beta(last[1])
                is_held_down = ((beta != 0) & ((beta <= low) | (beta >= high))).any()
                if not (is_held_down or problem.loss.smooth):  # a larger C changes nothing
                    near = last[1]
                elif near is None:
                    near = last[1]
                    start = near if problem.loss.smooth else near.scaled(float(trial.C / last[0].C))
            last = trial, solver.solve(float(trial.C), trial.counts, near, start)
            first.setdefault(trial.C, last[1])
            yield trial, solver.beta(last[1])


def without_each(
    problem: Problem, full: ProvedFit, trials: Iterator[Trial], tol: float
) -> Iterator[tuple[Trial, Array]]:
    """From the optimum on all rows, a few pivots lead to that without one row."""
    from dualgap.solvers.decomposition.neighbours import Neighbours  # loads numba

    assert full.beta is not None and full.scores is not None
    with Team() as team:
        solver = Neighbours(problem, tol, team)
        near = solver.point(full.beta, full.scores)
        for trial in trials:
            yield trial, solver.beta(solver.solve(problem.C, trial.counts, near))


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
