"""Which row of an earlier problem each row is. A wrong match only spoils a start, so hashes are enough."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem

BLOCK = 2**15  # values that are hashed at a time, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class Match:
    """For each row, its place in the earlier problem, or −1 if it is new. No place is given twice."""

    places: Array
    by_content: bool = True  # else by position, so the features may differ

    def carried(self, values: Array) -> Array:
        """The earlier rows' values on these rows, with 0 for a new one."""
        return np.where(self.places < 0, 0, values[self.places])


def match_rows(problem: Problem, earlier: Problem) -> Match:
    """Equal features and targets match first, and then equal features.

    If there are as many rows and most find no match, they may have been scaled, so they match by position.
    """
    N, M = problem.n_samples, earlier.n_samples
    if _is_only_a_matrix(problem) or _is_only_a_matrix(earlier):
        return Match(_leading_rows(problem, earlier), by_content=False)
    if problem.X is earlier.X:
        return Match(np.arange(N))
    places, is_left = np.full(N, -1), np.ones(M, dtype=bool)
    features = _hashes(problem.X), _hashes(earlier.X)
    labelled = features[0] + _folded(problem.y), features[1] + _folded(earlier.y)
    for new, old in (labelled, features):
        rows, left = np.flatnonzero(places < 0), np.flatnonzero(is_left)
        found = _paired(new[rows], old[left])
        places[rows[found >= 0]] = taken = left[found[found >= 0]]
        is_left[taken] = False
    return Match(np.arange(N), by_content=False) if N == M < 2 * is_left.sum() else Match(places)


def _is_only_a_matrix(problem: Problem) -> bool:
    return problem.takes_gram and not abs(problem.X).max()


def _leading_rows(problem: Problem, earlier: Problem) -> Array:
    """Each row of a Gram matrix changes with the other rows, so only a change at the end is recognised."""
    N, M = problem.n_samples, earlier.n_samples
    rows, shared = np.arange(N), np.arange(min(N, M))
    if N != M and not np.allclose(problem.gram(shared[-1:], shared), earlier.gram(shared[-1:], shared)):
        return np.full(N, -1)
    return np.where(rows < M, rows, -1)


def _paired(new: Array, old: Array) -> Array:
    """The place in `old` of each key in `new`, or −1. Repeated keys pair off in their order."""
    first: dict[int, int] = {}
    following = [-1] * len(old)
    for place, key in zip(reversed(range(len(old))), old[::-1].tolist(), strict=True):
        following[place], first[key] = first.get(key, -1), place
    found = []
    for key in new.tolist():
        found.append(place := first.get(key, -1))
        if place >= 0:
            first[key] = following[place]
    return np.array(found, dtype=int)


def _hashes(X: Matrix) -> Array:
    """A sum modulo 2⁶⁴ to which a 0 adds nothing, so a row has the same hash sparse or dense."""
    if sparse.issparse(X):
        sums = np.zeros(X.nnz + 1, dtype=np.uint64)
        np.cumsum(_folded(X.data) * _factors(X.indices), out=sums[1:])
        return np.diff(sums[X.indptr])
    factors, step = _factors(np.arange(X.shape[1])), 1 + BLOCK // X.shape[1]
    return np.concatenate([_folded(X[top : top + step]) @ factors for top in range(0, len(X), step)])


def _folded(values: Array) -> Array:
    """The bits of floats. A round number has only high ones, which a product would push out."""
    bits = (values + 0.0).view(np.uint64)  # −0 becomes 0
    bits ^= bits >> 32
    return bits


def _factors(columns: Array) -> Array:
    """An odd number for each column, with no linear relation among them."""
    mixed = columns.astype(np.uint64) + 1
    for _ in range(3):
        mixed *= 0x9E3779B97F4A7C15
        mixed ^= mixed >> 29
    return mixed | 1
