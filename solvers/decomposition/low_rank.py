"""A start for the problems on which decomposition crawls: a large C with a kernel of low numerical rank.

There K ≈ GGᵀ for a narrow G, and the interior-point method for the linear kernel does not mind C.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from dualgap.core.kernels import Linear
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers import linear
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.gram import Gram
from dualgap.solvers.threads import Team

MAX_RANK = 1500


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
    """G with the mean of diag(K − GGᵀ) within `accuracy`; None if that takes `max_rank` columns."""
    gram = Gram(problem, team=Team(budget))
    whole = float(gram.diagonal.mean())
    if not 0 < whole < math.inf:
        return None
    accuracy = min(max(accuracy, 1e-14 * whole), 1e-4 * whole)
    with suppress(Halt):
        for G, rest in gram.factors(max_rank, accuracy / 10):
            if rest.mean() <= accuracy:
                break
            # The eigenvalues of a kernel of infinite rank fall ever more slowly, so a slow start is final.
            is_behind = rest.mean() > whole * (accuracy / whole) ** (G.shape[1] / MAX_RANK)
            if G.shape[1] == max_rank or (is_behind and problem.kernel.strictly_definite):
                return None
        return np.ascontiguousarray(G) if G.size else None
    return None
