"""A start for the problems on which decomposition crawls: a large C with a kernel of low numerical rank.

There K ≈ GGᵀ for a narrow G, and the interior-point method for the linear kernel does not mind C.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from dualgap.core.kernels import Gaussian, Linear
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers import linear
from dualgap.solvers.budget import Budget

MAX_RANK = 1500
PIVOTS = 96  # drawn at a time


def low_rank_start(problem: Problem, scale: float, budget: Budget) -> Array | None:
    """The optimal β for a factor of K that is good enough for this C; None if no narrow factor is."""
    N = problem.n_samples
    accuracy = scale / (problem.costs.max() * math.sqrt(N))
    G = factor(problem, accuracy, min(MAX_RANK, N, budget.memory // (32 * N)), budget)
    if G is None:
        return None
    narrow = replace(problem, X=G, kernel=Linear(), exact=replace(problem.exact, X=None))
    return next((found.beta for _, found in linear.candidates(narrow, 1e-9, budget)), None)


def factor(problem: Problem, accuracy: float, max_rank: int, budget: Budget) -> Array | None:
    """G with the mean of diag(K − GGᵀ) within `accuracy`, by Cholesky's method with randomly drawn pivots."""
    N, random = problem.n_samples, np.random.default_rng(0)
    left = np.array(problem.diagonal())
    whole = float(left.mean())
    if not 0 < whole < math.inf:
        return None
    accuracy = min(max(accuracy, 1e-14 * whole), 1e-4 * whole)
    rows, rank = np.empty((max_rank + PIVOTS, N)), 0
    while left.mean() > accuracy:
        # A Gaussian's eigenvalues fall ever more slowly, so a slow start shows that the rank is too high.
        is_behind = left.mean() > whole * (accuracy / whole) ** (rank / MAX_RANK)
        if rank >= max_rank or budget.spent() or (is_behind and isinstance(problem.kernel, Gaussian)):
            return None
        drawn = np.unique(random.choice(N, PIVOTS, p=left / left.sum()))
        block = problem.gram(drawn) - rows[:rank, drawn].T @ rows[:rank]
        square = block[:, drawn]
        least = max(1e-3 * np.diag(square).max(), accuracy / 10)
        L, order, count, _ = lapack.dpstrf(square, tol=least, lower=True)
        if count == 0:
            break
        new = solve_triangular(L[:count, :count], block[order[:count] - 1], lower=True, check_finite=False)
        rows[rank : rank + count], rank = new, rank + count
        left = np.maximum(left - np.einsum("ij,ij->j", new, new), 0)
    return np.ascontiguousarray(rows[:rank].T) if rank else None
