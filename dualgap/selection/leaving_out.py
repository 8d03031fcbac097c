"""Leave-one-out that refits only the rows whose prediction the full fit does not settle.

1. A row whose loss is 0 around every optimum is no part of the problem there, so leaving it out changes no
   optimum. α = 0 is not enough: a row on the margin can be what ends the range of b.
2. Leaving a row out never lowers its loss, so a training mistake stays a mistake.
3. With no b, leaving a row out moves w by at most |βₙ|·‖zₙ‖, since the objective is 1-strongly convex.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from dualgap.core.losses import Squared
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.selection.fits import Fit, Trial, certify_proposals, lone_class, solve
from dualgap.selection.proposals import GRAM_ROWS, is_sparse_qp, ridge_without_each, shared_gram, without_each
from dualgap.selection.study import Study
from dualgap.verifier.rounding.sums import MARGIN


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


def settled(problem: Problem, full: Fit) -> Array:
    """The rows whose prediction is the full fit's, also when they are left out."""
    assert full.scores is not None
    loss, y, f, known = problem.loss, problem.y, full.scores, problem.weights == 0
    if isinstance(loss, Squared):
        return known
    with np.errstate(invalid="ignore"):
        reach = MARGIN * full.doubt + full.spread * (1 + 1e-9)
        if loss.quadratic_dual:
            known = known | (np.maximum(loss.slack(y, f - reach), loss.slack(y, f + reach)) == 0)
        if problem.model.task == "classification":
            known = known | (y * f + full.doubt < 0)
        if not problem.free_b:
            pull = problem.costs * np.abs(loss.slope(y, f - y * reach)) * problem.diagonal()
            known = known | (y * f - reach > MARGIN * pull)
    return known


def leave_out(
    problem: Problem, costs: Sequence[Fraction], rows: Sequence[int], tol: float
) -> Iterator[tuple[int, int | None, Fit, bool]]:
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
        known = np.ones(N, dtype=bool) if full.scores is None else settled(own, full)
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
            for row, fit in zip(open_rows, _refits(own, full, trials, tol, K), strict=True):
                yield place, row, fit, True


def _refits(
    problem: Problem, full: Fit, trials: Iterator[Trial], tol: float, K: Array | None
) -> Iterator[Fit]:
    beta = full.beta
    assert beta is not None
    is_thin = problem.is_linear and problem.n_samples * problem.n_features <= GRAM_ROWS**2
    if isinstance(problem.loss, Squared) and (is_thin or problem.n_samples <= GRAM_ROWS):
        return certify_proposals(problem, ridge_without_each(problem, beta, trials), tol)
    if is_sparse_qp(problem):
        return certify_proposals(problem, without_each(problem, full, trials, tol), tol)
    return (solve(problem, trial, tol, beta, K) for trial in trials)
