"""The Cholesky factorisation. A large one goes panel by panel, so that a team shares it and can stop it."""

from contextlib import nullcontext
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.threads import Team, one_blas_thread

THREADED = 128  # the order from which LAPACK uses threads, which meet hundreds of times in one call
IN_ONE_CALL, PANEL = 1500, 256


def factorise(A: Array, budget: Budget) -> bool:
    """Replace the upper triangle of A, in C order, by R with RᵀR = A. False if A is not positive definite."""
    if len(A) <= IN_ONE_CALL:
        with one_blas_thread() if len(A) >= THREADED else nullcontext():
            failed = lapack.dpotrf(A.T, lower=True, overwrite_a=True, clean=False)[1]
        return not failed and bool(np.isfinite(A.trace()))
    with Team(budget) as team, team.has_the_cores():
        for top in range(0, len(A), PANEL):
            rows = slice(top, top + PANEL)
            above, corner, rest = A[:top, rows], A[rows, rows], A[: top + PANEL, top + PANEL :]
            R = corner - above.T @ above
            if not factorise(R, budget):
                return False
            corner[:] = R
            team.share(partial(_extend, R, above, rest), rest.shape[1], PANEL, PANEL * rest.size)
    return True


@np.errstate(all="ignore")
def _extend(R: Array, above: Array, rest: Array, first: int, last: int) -> None:
    """A panel's rows of the factor, right of its corner R. They are the last rows of `rest`."""
    top = len(above)
    for left in range(first, last, PANEL):
        part = rest[:, left : left + PANEL]
        remainder = part[top:] - above.T @ part[:top]
        part[top:] = blas.dtrsm(1, R.T, remainder.T, side=1, lower=True, trans_a=True, overwrite_b=True).T
