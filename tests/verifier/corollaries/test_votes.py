"""Certain winners, against every corner of the bounds."""

from itertools import combinations, product

import numpy as np
import pytest

from dualgap.verifier.corollaries import votes


def by_hand(scores, classes=4):
    """Each class's votes, rank and log probability."""
    count, total, odds = np.zeros(classes), np.zeros(classes), np.ones(classes)
    for (i, j), score in zip(combinations(range(classes), 2), scores, strict=True):
        count[j if score > 0 else i] += 1
        total[[i, j]] += -score, score
        odds[[i, j]] += np.exp(score), np.exp(-score)
    return count, count + total / (3 * (np.abs(total) + 1)), -np.log(odds)


RULES = [
    (0, votes.vote_counts, votes.wins_the_vote),
    (1, votes.ranks, votes.ranks_first),
    (2, votes.coupled, votes.is_likeliest),
]


@pytest.mark.parametrize(("place", "standings", "is_certain"), RULES)
def test_a_certain_winner_wins_at_every_corner(place, standings, is_certain):
    random = np.random.default_rng(0)
    scores, radius = random.integers(-3, 4, (60, 6)) / 2, random.choice([0, 0, 0.25, 1], (60, 6))
    found = standings(scores, scores, 4)
    assert found == pytest.approx(np.array([by_hand(row)[place] for row in scores]))
    winners = found.argmax(axis=1)
    certain = is_certain(winners, (scores - radius, scores + radius), 4)
    assert 10 < certain.sum() < 50
    for n in np.flatnonzero(certain):
        corners = product(*({s - r, s + r} for s, r in zip(scores[n], radius[n], strict=True)))
        assert {by_hand(corner)[place].argmax() for corner in corners} == {winners[n]}


def test_only_the_first_of_a_tied_vote_is_certain():
    scores = np.array([[1.0, -1, 1]] * 3)
    assert votes.wins_the_vote(np.arange(3), (scores, scores), 3).tolist() == [True, False, False]


@pytest.mark.parametrize("is_certain", [votes.ranks_first, votes.is_likeliest])
@pytest.mark.parametrize(("lead", "expected"), [(0, False), (4e-15, False), (1e-9, True)])
def test_a_lead_within_rounding_is_not_certain(is_certain, lead, expected):
    scores = np.array([[1.0, -1 - lead, 1]])
    assert is_certain(np.array([0]), (scores, scores), 3).tolist() == [expected]


def test_endless_bounds_leave_the_other_pairs_to_decide():
    low, high = np.array([[-2.0, -2, -np.inf]]), np.array([[-1.0, -1, np.inf]])
    assert votes.wins_the_vote(np.array([0]), (low, high), 3).all()
    assert votes.ranks_first(np.array([0]), (low, high), 3).all()


def test_the_rounding_of_large_scores_counts():
    cancelling = np.array([[1e15 + 6, -1e15, 1e15 + 6]])  # the summed scores are −6, 0 and 6
    assert not votes.ranks_first(np.array([2]), (cancelling, cancelling), 3).any()
    circle = np.array([[1e15, -1e15 - 4, 1e15 + 4]])
    assert not votes.is_likeliest(np.array([0]), (circle, circle), 3).any()


def test_a_class_with_its_own_score_must_stay_the_highest():
    low = np.array([[2.0, 0, -1], [1, 0, -1]])
    assert votes.is_highest(np.zeros(2, int), (low, low + 1), 3).tolist() == [True, False]
