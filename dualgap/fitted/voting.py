"""From a column of scores for each pair of classes to each row's class."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.verifier.corollaries import votes
from dualgap.verifier.corollaries.certainty import Bounds

# "votes":              the most votes. The command, saved models (Platt's too), `select` and `SVC`.
# "votes-then-scores":  a tie in votes goes by the summed scores. `SVC(break_ties=True)`.
# "coupling":           the highest probability. `PlattSVC` and `KernelLogisticRegression`.
# "one-against-rest":   the highest score, where there is one a class and not one a pair. `LinearSVC`.
Rule = Literal["votes", "votes-then-scores", "coupling", "one-against-rest"]


class _Count(NamedTuple):
    standings: Callable[[Array, Array, int], Array]
    is_certain: Callable[[Array, Bounds, int], Array]


_RULES: dict[Rule, _Count] = {
    "votes": _Count(votes.vote_counts, votes.wins_the_vote),
    "votes-then-scores": _Count(votes.ranks, votes.ranks_first),
    "coupling": _Count(votes.coupled, votes.is_likeliest),
    "one-against-rest": _Count(lambda scores, *_: scores, votes.is_highest),
}


def standings(scores: Array, classes: int, rule: Rule) -> Array:
    """A column for each class; the highest wins."""
    return _RULES[rule].standings(scores, scores, classes)


def winners(scores: Array, classes: int, rule: Rule = "votes", *, zero_is_later: bool = False) -> Array:
    """Each row's place among the classes; of several that stand equal, the first.

    A positive score speaks for the later class of its pair. So does a score of exactly 0 with
    `zero_is_later`, as in LIBSVM.
    """
    if zero_is_later:
        scores = np.where(scores == 0, np.finfo(float).tiny, scores)
    return standings(scores, classes, rule).argmax(axis=1)


def certain_winners(scores: Array, bounds: Bounds, classes: int, rule: Rule = "votes") -> Array:
    """True for each row whose winner is the same at any scores within the bounds."""
    return _RULES[rule].is_certain(winners(scores, classes, rule), bounds, classes)


def log_probabilities(logits: Array, classes: int) -> Array:
    """A column for each class, from each pair's log odds of its later class."""
    coupled = standings(logits, classes, "coupling")
    return coupled - np.logaddexp.reduce(coupled, axis=1, keepdims=True)
