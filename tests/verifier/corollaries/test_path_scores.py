"""Held-out scores and signs along a path, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from dualgap.api.paths.tracing import Tracer
from dualgap.core.knots import Knots
from dualgap.core.numbers import fractions
from dualgap.solvers.budget import Budget
from dualgap.verifier.corollaries import path_scores
from dualgap.verifier.corollaries.path import Segments
from dualgap.verifier.corollaries.path_scores import PROVED, Lines, held_out_lines, sign_bounds, signs_along
from dualgap.verifier.corollaries.path_sums import prove_segments
from dualgap.verifier.intercept import intercept_range
from dualgap.verifier.rounding.arithmetic import FLOAT, RATIONAL, terms_of
from dualgap.verifier.rounding.sums import MARGIN


def interpolated(knots, values, C):
    """The segment that holds C, and the exact values there."""
    k = min(np.searchsorted(knots, C, "right"), len(knots) - 1) - 1
    low, high = fractions(knots[k : k + 2])
    start, end = fractions(values[k : k + 2])
    return k, start + (Fraction(C) - low) / (high - low) * (end - start)


def excess(parts, C, scores):
    """The largest distance of these scores from the lines, in radii."""
    lines = next(part for part in parts if part.C[0] <= C <= part.C[-1])
    k, middle = interpolated(lines.C, lines.scores, C)
    return max(abs(scores - middle) / fractions(lines.radius[k]))


def optimal_scores(problem, C):
    exact = dg.solve(problem.with_parameters(C=C), exact=True).exact
    X = fractions(problem.X)
    return X @ (np.array(exact.beta) @ X) + sum(exact.b_range) / 2


def with_midpoint(problem, values):
    return values + sum(intercept_range(problem, terms_of(problem, RATIONAL), values)) / 2


def stated(C, values, radius=0.0, gap=0.0):
    knots = Knots(np.array(C), None, None, None)
    return Segments(None, knots, values, radius, None, None, np.full((len(C) - 1, 3), gap))


@pytest.mark.parametrize("seed", range(4))
def test_the_lines_hold_the_exact_optimum_on_degenerate_data(seed):
    random = np.random.default_rng(seed)
    X, weights = random.integers(-2, 3, (14, 2)), np.arange(14) < 10
    make, y = (dg.svr, random.integers(0, 4, 14)) if seed % 2 else (dg.soft_svm, np.arange(14) % 2)
    problem, rows = make(X, y, sample_weight=weights), np.arange(14)
    stream = Tracer(problem, 1e-9, Budget()).segments(0.01, 10)
    parts = [part for segments in stream for part in held_out_lines(problem, segments, rows)]
    assert max(part.radius.max() for part in parts) < 1e-3
    for C in np.geomspace(0.01, 10, 9):
        assert excess(parts, C, optimal_scores(problem, C)) <= 1


def test_a_bend_of_b_between_two_knots_is_followed():
    # Every β is at its bound, so one segment is proved, while the two rows below swap places at C = 1/12.
    problem = dg.svr(
        [[1], [-1], [3], [3], [5]], [-9, -10, 9, 10, 0], epsilon=0, sample_weight=[1, 1, 1, 1, 0]
    )
    C = np.array([0.01, 0.3])
    segments = prove_segments(problem, Knots.of(problem, C, C[:, None] * [-1, -1, 1, 1, 0]), 1e-9)
    assert segments.proves(1e-9).all()
    parts = list(held_out_lines(problem, segments, np.array([4])))
    assert [part.C[0] for part in parts] == [0.01, *(part.C[-1] for part in parts[:-1])]
    assert parts[-1].C[-1] == 0.3
    assert max(part.radius.max() for part in parts) < 1e-4
    assert sum(len(part.radius) for part in parts) < 60
    chord = Lines(C, np.array([parts[0].scores[0], parts[-1].scores[-1]]), np.array([[1e-4]]))
    for point in (0.02, 1 / 12, 0.0834, 0.2):
        scores = optimal_scores(problem, point)[4:]
        assert excess(parts, point, scores) <= 1 < excess([chord], point, scores)


@pytest.mark.parametrize("seed", range(12))
def test_any_scores_within_the_radius_are_held(seed):
    """Random lines bend everywhere. Their errors are at the ends of what is allowed, or are only rounding."""
    random, N = np.random.default_rng(seed), 7
    weights = [[1] * 6, [1, 2, 3, 3, 2, 1], [Fraction(k, 10) for k in (1, 2, 3, 3, 2, 1)]][seed % 3]
    y = random.normal(size=N) * (1, 1e6, 1e-6)[seed // 4]
    problem = dg.svr(np.zeros((N, 1)), y, epsilon=0.1, sample_weight=[*weights, 0])
    C, values = np.array([1, 2, 2, 3.5, 4]), random.normal(size=(5, N)) - 1e3 * (seed % 4 == 2)
    radius = random.random((5, N)) ** 4 * 0.2 * (seed % 2)
    values[2], radius[2] = values[1], radius[1]
    parts = list(held_out_lines(problem, stated(C, values, radius), np.arange(N)))
    for point in random.uniform(1, 4, 30):
        sides = np.append(np.full(N - 1, side := random.choice([-1, 1])), -side)
        moved = interpolated(C, values, point)[1] + sides * interpolated(C, radius, point)[1]
        assert excess(parts, point, with_midpoint(problem, moved)) <= 1


@pytest.mark.parametrize("side", [1, -1])
def test_a_b_that_can_move_one_way_only(side):
    """b is the median of 0, 10·side and a number that is within 1 of 0."""
    problem = dg.svr(np.zeros((4, 1)), [0, 0, 10 * side, 0], epsilon=0, sample_weight=[1, 1, 1, 0])
    segments = stated([1.0, 2.0], np.zeros((2, 4)), np.array([1, 0, 0, 0]))
    (lines,) = held_out_lines(problem, segments, np.array([3]))
    assert 1 <= lines.radius[0, 0] < MARGIN**3


def test_each_segment_allows_for_the_rounding_of_its_own_scores_and_b():
    """At the first knot the scores are −1000 and b is −2000. Later b and the held-out score are 0."""
    problem = dg.svr(np.zeros((2, 1)), [-3000, 0], epsilon=0, sample_weight=[1, 0])
    values = np.array([[-1000.0, -1000], [-3000, 0], [-3000, 0]])
    (lines,) = held_out_lines(problem, stated([1.0, 2, 3], values), np.array([1]))
    held, trained = np.array([[5000, 0], [5000 + 3000 + 3000, 3000 + 3000 + 3000]])
    assert lines.radius[:, 0] / (32 * FLOAT.u * MARGIN) == pytest.approx(held + trained, rel=0.02)


@pytest.mark.parametrize("side", [1, -1])
def test_a_bend_is_cut_up_only_so_often_and_a_step_of_length_0_never(monkeypatch, side):
    """b is the median of 0, 10·side and a line, which crosses 0 in the last two segments."""
    monkeypatch.setattr(path_scores, "DEPTH", 1)
    problem = dg.svr(np.zeros((3, 1)), [0, 0, 10 * side], epsilon=0)
    values = np.outer([0, -1, 2, -1], [side, 0, 0]).astype(float)
    parts = list(held_out_lines(problem, stated([0.5, 1, 1, 9], values), np.array([1])))
    assert [part.C.tolist() for part in parts] == [[0.5, 1, 1], list(range(1, 10))]
    for point in (0.75, 6.1, 19 / 3, 6.9):
        scores = with_midpoint(problem, interpolated(np.array([0.5, 1, 1, 9]), values, point)[1])
        assert excess(parts, point, scores[1:2]) <= 1


def test_a_range_of_b_that_rounded_weights_would_hide():
    weights = [Fraction(1, 10), Fraction(2, 10), Fraction(3, 10), 0]
    problem = dg.svr(np.zeros((4, 1)), [0, 1, 5, 0], epsilon=0, sample_weight=weights)
    (lines,) = held_out_lines(problem, stated([1.0, 2.0], np.zeros((2, 4))), np.array([3]))
    assert lines.scores.tolist() == [[3], [3]]


def test_a_gap_moves_the_scores_and_b_as_far_as_w_can_move():
    # A gap of 8 lets w move by 4. b then follows the two training rows, and the third goes the other way.
    problem = dg.svr([[-3], [-3], [6]], [0, 0, 0], epsilon=0, sample_weight=[1, 1, 0])
    (lines,) = held_out_lines(problem, stated([1.0, 2.0], np.zeros((2, 3)), gap=8), np.array([2]))
    assert 4 * 9 <= lines.radius[0, 0] < 4 * 9 * MARGIN**4


@pytest.mark.parametrize("seed", range(6))
def test_a_proved_sign_holds_on_all_of_its_stretch(seed):
    random, C = np.random.default_rng(seed), np.array([1, 1, 1.7, 3, 3, 3 + 1e-15, 4, 9])
    scores = random.normal(size=(8, 40)) * (random.random((8, 40)) < 0.9)
    scores[1], scores[4] = scores[0], scores[3]
    lines = Lines(C, scores, random.random((7, 40)) * (0, 1e-6, 0.3)[seed % 3])
    rows, starts, signs = signs_along(lines)
    assert (np.diff(rows) >= 0).all()
    for row in range(40):
        edges, own = np.append(starts[rows == row], 9), signs[rows == row]
        assert edges[0] == 1 and (np.diff(edges) > 0).all()
        for k in np.flatnonzero(np.diff(C)):
            radius = Fraction(lines.radius[k, row])
            for low, high, sign in zip(
                edges[:-1].clip(C[k]), edges[1:].clip(None, C[k + 1]), own, strict=True
            ):
                if low < high:
                    ends = [interpolated(C[k : k + 2], scores[k : k + 2], end)[1][row] for end in (low, high)]
                    if abs(sign) == PROVED:
                        assert min(np.sign(sign) * end for end in ends) > radius
                    elif seed % 3 and high - low > 1e-9:  # and no more is left open than must be
                        assert max(map(abs, ends)) < 1.1 * radius
                        assert sign * sum(ends) > -1e-10


def test_a_score_that_rounding_alone_keeps_from_its_radius_is_not_proved():
    lines = Lines(np.array([1.0, 2.0]), np.array([[1 + 2**-52, 0, 1e-13]] * 2), np.array([[1, 0, 1e-9]]))
    assert signs_along(lines)[2].tolist() == [1, -1, -1]
    assert signs_along(lines._replace(radius=lines.radius * np.nan))[2].tolist() == [-1] * 3


def test_a_sign_that_stays_clear_is_given_once():
    _, starts, signs = signs_along(Lines(np.arange(1.0, 5), np.ones((4, 1)), np.zeros((3, 1))))
    assert (starts.tolist(), signs.tolist()) == ([1], [PROVED])


def test_only_a_proved_sign_binds_a_vote():
    low, high = sign_bounds(np.array([-PROVED, -1, 1, PROVED]))
    assert (low > 0).tolist() == [False, False, False, True]
    assert (high > 0).tolist() == [False, True, True, True]
