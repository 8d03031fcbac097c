"""Folds of a problem's rows, for validation and for Platt's out-of-fold scores."""

from dataclasses import replace

import numpy as np

from dualgap.core.numbers import Array, frozen
from dualgap.core.problem import Problem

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


def reweighted(problem: Problem, counts: Array) -> Problem:
    """Each row taken `counts` times. At 0 it is left out of the fit, and still gets a score."""
    given = problem.exact.weights
    exact = problem.exact if given is None else replace(problem.exact, weights=given * counts.astype(int))
    return replace(problem, weights=frozen(problem.weights * counts), exact=exact)
