import math

from dualgap.verifier.apart import scaled_bounds, side_of


def test_intervals_are_apart_only_past_the_margin_and_the_allowance():
    assert [side_of((1, 1), (end, end)) for end in (1 - 2e-8, 1 - 9e-9, 1 + 9e-9, 1 + 2e-8)] == [-1, 0, 0, 1]
    assert side_of((1, 2), (1.5, 9)) == side_of((1, 2), (0, 1)) == 0
    assert [side_of((1, 1), (end, end), below=0.6) for end in (0.3, 0.5, 1.5)] == [-1, 0, 1]
    assert [side_of((1, 1), (end, end), above=0.6) for end in (0.5, 1.5, 1.7)] == [-1, 0, 1]
    assert scaled_bounds((0.1, 1), -3) == (-3, -0.3)  # 3·0.1 is a little above the float 0.3


def test_the_margin_is_of_the_largest_end_in_size():
    assert side_of((-100, -1), (-1 + 9e-7, 0)) == side_of((1, 100), (0, 1 - 9e-7)) == 0
    assert side_of((-100, -1), (-1 + 2e-6, 0)) == 1


def test_scaled_bounds_round_outward():
    assert scaled_bounds((0.1, 0.1), 3) == (0.3, math.nextafter(0.3, 1))
    assert scaled_bounds((math.inf, math.inf), -2) == (-math.inf, -math.inf)
