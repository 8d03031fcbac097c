"""A sparse linear problem without its empty columns, so that a large feature index costs no time."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem

MANY_COLUMNS = 100_000


@dataclass(frozen=True, eq=False)
class Narrowed:
    problem: Problem
    columns: Array
    width: int

    def narrow(self, candidate: Candidate) -> Candidate:
        return candidate if candidate.w is None else replace(candidate, w=candidate.w[self.columns])

    def widen(self, candidate: Candidate) -> Candidate:
        if candidate.w is None:
            return candidate
        w = np.zeros(self.width, candidate.w.dtype)
        w[self.columns] = candidate.w
        return replace(candidate, w=w)


def narrowed(problem: Problem, w: Array | None = None) -> Narrowed | None:
    """The problem on the columns that X or `w` uses; None unless that saves much."""
    X = problem.X
    if not (problem.is_linear and sparse.issparse(X) and X.shape[1] > max(MANY_COLUMNS, 2 * X.nnz)):
        return None
    columns = np.unique(np.concatenate([[0], X.indices, np.flatnonzero(() if w is None else w)]))
    if 2 * len(columns) > X.shape[1]:
        return None
    X = sparse.csr_array((X.data, np.searchsorted(columns, X.indices), X.indptr), (X.shape[0], len(columns)))
    return Narrowed(replace(problem, X=X), columns, problem.n_features)
