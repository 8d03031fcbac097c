import pytest

from dualgap.verifier.typed import rounding_note


@pytest.mark.parametrize(
    ("parts", "is_right"),
    [
        ([([0.333, 0.667, 0, 1], [1 / 3, 2 / 3, 1e-14, 1])], True),
        ([([0.333, 0.666], [1 / 3, 2 / 3])], True),
        ([([333.3, 0.003333], [1000 / 3, 1 / 300])], True),
        ([([0.6667], [2 / 3]), (-0.33, -1 / 3)], True),
        ([([0.334, 0.667], [1 / 3, 2 / 3])], False),
        ([([0.5, 0.667], [0.51, 2 / 3])], False),
        ([([0.667], [2 / 3]), (1, 1.3)], False),
        ([([0, 1], [0.4, 0.6])], False),
        ([([0.25], [0.25])], False),
        ([([1 / 3], [1 / 3 + 1e-17])], False),
        ([([float("nan")], [1])], False),
        ([([0.333, float("inf")], [1 / 3, 1])], False),
        ([([0.667], [2 / 3]), (1, 1)], True),
        ([([0.667, 0], [2 / 3, 0.3])], False),
        ([([-0.666], [-2 / 3])], True),
        ([([-0.334], [-1 / 3])], False),
        ([], False),
    ],
)
def test_only_a_rounded_optimum_is_right_to_its_digits(parts, is_right):
    assert (rounding_note(parts) is not None) == is_right
