"""Leave-one-out that refits only the rows whose prediction the full fit does not settle."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.selection.fits import Trial, certify_proposals, solve
from dualgap.selection.proposals import (
    GRAM_ROWS,
    is_least_squares,
    is_sparse_qp,
    ridge_without_each,
    shared_gram,
    without_each,
)
from dualgap.selection.study import Study
from dualgap.verifier.corollaries.leaving_out import settled_rows
from dualgap.verifier.corollaries.validation import ProvedFit, lone_class


def moves_the_scaler(study: Study) -> Array:
    """The rows that alone hold an end of a feature's range."""
    kept, moves = np.flatnonzero(study.problem.weights), np.zeros(study.problem.n_samples, dtype=bool)
    if study.scale:
        X, step = study.problem.X[kept], max(1, 2**22 // len(kept))
        for left in range(0, X.shape[1], step):
            block = dense(X[:, left : left + step])
            for at_end in (block == block.min(axis=0), block == block.max(axis=0)):
                moves[kept] |= at_end[:, at_end.sum(axis=0) == 1].any(axis=1)
    return moves


def leave_out(
    problem: Problem, costs: Sequence[Fraction], rows: Sequence[int], tol: float, needs_scores: bool
) -> Iterator[tuple[int, int | None, ProvedFit, bool]]:
    """For each place in `costs`: the full fit (its row is None), then the fit that scores each row left out.

    The last item says whether that fit was made for the purpose.
    """
    N, beta = problem.n_samples, None
    K, others = shared_gram(problem), np.array([n for n in rows if not problem.weights[n]], int)
    sizes = np.bincount(problem.y[problem.weights > 0] > 0, minlength=2)
    for place, C in enumerate(costs):
        full = solve(problem, Trial(np.ones(N, int), others, C), tol, beta, K)
        yield place, None, full, True
        own, beta, open_rows = problem.with_parameters(C=C), full.beta, []
        known = np.ones(N, dtype=bool) if full.scores is None else settled_rows(own, full)
        if (
            needs_scores and beta is not None
        ):  # without a support vector, only the sign of its score is settled
            known &= beta == 0
        for row in rows:
            is_last = problem.weights[row] and sizes[int(problem.y[row] > 0)] == 1
            if is_last and (lone := lone_class(problem, np.arange(N) != row)):
                yield place, row, lone, False
            elif known[row]:
                yield place, row, full, False
            else:
                open_rows.append(row)
        if open_rows and beta is not None:
            trials = (Trial(np.arange(N) != row, np.array([row]), C) for row in open_rows)
            for row, fit in zip(open_rows, refits(own, full, trials, tol, K), strict=True):
                yield place, row, fit, True


def refits(
    problem: Problem, full: ProvedFit, trials: Iterator[Trial], tol: float, K: Array | None
) -> Iterator[ProvedFit]:
    """The fits that each leave out their trial's one held row, by the quickest way from the full fit."""
    beta = full.beta
    assert beta is not None
    is_thin = problem.is_linear and problem.n_samples * problem.n_features <= GRAM_ROWS**2
    if is_least_squares(problem) and (is_thin or problem.n_samples <= GRAM_ROWS):
        return certify_proposals(problem, ridge_without_each(problem, beta, trials), tol)
    if is_sparse_qp(problem):
        return certify_proposals(problem, without_each(problem, full, trials, tol), tol)
    return (solve(problem, trial, tol, beta, K) for trial in trials)
