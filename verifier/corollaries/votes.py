"""One against one: from bounds on each pair's score to bounds on how each class stands.

Scores have a column for each pair i < j, in the order (0, 1), (0, 2), … (1, 2), …, and a positive one speaks
for j. Each standing rises with the class's own scores, so its bounds are its values at the scores' bounds.
"""

from functools import lru_cache

import numpy as np

from dualgap.core.numbers import Array
from dualgap.verifier.corollaries.certainty import Bounds, outward

LARGEST_SCORE = 1e300  # a sum of them is still finite


def vote_counts(as_later: Array, as_earlier: Array, classes: int) -> Array:
    """Each class's votes, from the scores of the pairs in which it is the later class and the earlier one."""
    return _tally(as_later > 0, as_earlier <= 0, classes)


def ranks(as_later: Array, as_earlier: Array, classes: int) -> Array:
    """The votes, plus less than ⅓ for the summed scores: scikit-learn's "ovr" decision function."""
    sums = _tally(as_later, -as_earlier, classes)
    return vote_counts(as_later, as_earlier, classes) + sums / (3 * (np.abs(sums) + 1))


def coupled(as_later: Array, as_earlier: Array, classes: int) -> Array:
    """Each class's log probability, up to a constant, where the scores are log odds.

    pᵢ ∝ 1/(1 + Σⱼ odds of j against i), by Price, Knerr, Personnaz and Dreyfus (1994). It is exact where the
    pairs agree.
    """
    return -_tally(-as_later, as_earlier, classes, np.logaddexp)


@lru_cache(maxsize=4)  # it would be a fifth of the time that one row's prediction takes
def _pairs(classes: int) -> tuple[Array, ...]:
    return np.triu_indices(classes, 1)


def _tally(as_later: Array, as_earlier: Array, classes: int, add: np.ufunc = np.add) -> Array:
    earlier, later = _pairs(classes)
    sums = np.zeros((classes, len(as_later)))
    add.at(sums, later, as_later.T)
    add.at(sums, earlier, as_earlier.T)
    return sums.T


def wins_the_vote(winners: Array, bounds: Bounds, classes: int) -> Array:
    """Whether each row's winner has the most votes, or is the first that has, at any scores within bounds."""
    low, high = bounds
    counts = vote_counts(low, high, classes), vote_counts(high, low, classes)
    return _stays_ahead(winners, counts, first_wins_ties=True)


def ranks_first(winners: Array, bounds: Bounds, classes: int) -> Array:
    """The same for `ranks`."""
    low, high = np.clip(bounds, -LARGEST_SCORE, LARGEST_SCORE)
    low, high = outward(low, high, classes * np.hypot(low, high))
    return _stays_ahead(winners, outward(ranks(low, high, classes), ranks(high, low, classes), 1))


def is_likeliest(winners: Array, bounds: Bounds, classes: int) -> Array:
    """The same for `coupled`."""
    low, high = bounds
    least, most = coupled(low, high, classes), coupled(high, low, classes)
    return _stays_ahead(winners, outward(least, most, classes, classes * least))


def is_highest(winners: Array, bounds: Bounds, classes: int) -> Array:
    """The same where each class has a score of its own."""
    return _stays_ahead(winners, bounds)


def _stays_ahead(winners: Array, standings: Bounds, *, first_wins_ties: bool = False) -> Array:
    least, most = standings
    rows = np.arange(len(winners))
    own = least[rows, winners][:, None]
    is_behind = most < own
    if first_wins_ties:
        is_behind |= (most == own) & (np.arange(most.shape[1]) > winners[:, None])
    is_behind[rows, winners] = True
    return np.all(is_behind, axis=1)
