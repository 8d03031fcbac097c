"""Folds of a problem's rows, for validation and for Platt's out-of-fold scores."""

import numpy as np

from dualgap.core.numbers import Array, frozen

Random = np.random.Generator | np.random.RandomState


def stratified_folds(weights: Array, strata: Array | None, count: int, random: Random) -> tuple[Array, ...]:
    """The rows of positive weight, shuffled into at most `count` folds. Each stratum spreads evenly."""
    rows = random.permutation(np.flatnonzero(weights))
    if strata is not None:
        rows = rows[np.argsort(strata[rows], kind="stable")]
    return tuple(frozen(np.sort(rows[fold::count])) for fold in range(min(count, len(rows))))


def counts_without(held: Array, N: int) -> Array:
    """How often each of N rows is trained on, where the rows `held` are held out."""
    return 1 - np.bincount(held, minlength=N)
