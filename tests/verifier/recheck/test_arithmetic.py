"""The checker's real numbers and matrices, against FLINT's balls and against constructed spectra."""

import itertools
from fractions import Fraction as F

import numpy as np
import pytest
from flint import arb, fmpq

from dualgap.core.elementary import precision
from dualgap.verifier import recheck
from dualgap.verifier.recheck import between, eigenvalues, is_semidefinite, lower, upper

TINY = F(1, 10**70)


def ball(value):
    return arb(fmpq(*F(value).as_integer_ratio()))


def encloses(found, truth):
    """Strictly, and to 50 digits."""
    low, high = ball(lower(found)), ball(upper(found))
    return low < truth < high and high - low < abs(truth) * 1e-50


@pytest.mark.parametrize("x", [F(1, 3), F(7, 2), F(2), F(1000), F(1, 2**40)], ids=str)
def test_irrational_values_are_enclosed(x):
    with precision(1000):
        assert encloses(recheck.exp(x), ball(x).exp()) and encloses(recheck.exp(-x), ball(-x).exp())
        assert encloses(recheck.log(x), ball(x).log())
        assert encloses(recheck.relative_entropy(x, F(3)), ball(x) * (ball(x) / 3).log())
        for p in (F(1, 7), F(-5, 7), F(0.3)):
            assert encloses(recheck.power(x, p), ball(x) ** ball(p))
            assert encloses(recheck.power(recheck.exp(x / 1000), p), ball(x * p / 1000).exp())


@pytest.mark.parametrize("step", [F(1, 10**20), TINY, -TINY], ids=float)
def test_a_logarithm_near_0_keeps_its_digits(step):
    with precision(1000):
        found = recheck.log(1 + step)
        assert ball(lower(found)) < ball(1 + step).log() < ball(upper(found))
        assert upper(found) - lower(found) < abs(step) / 10**30


def test_rational_values_stay_exact():
    assert [recheck.exp(F(0)), recheck.log(F(1)), recheck.relative_entropy(F(0), F(0))] == [1, 0, 0]
    assert recheck.power(F(8, 27), F(-2, 3)) == F(9, 4) and recheck.power(F(1), F(0.3)) == 1
    assert recheck.power(F(7, 10**30) ** 11, F(1, 11)) == F(7, 10**30) and recheck.power(F(0), F(0.3)) == 0
    assert recheck.exp(F(1)) * F(0) == 0


def test_wide_intervals_keep_their_ends():
    def ends(value):
        return lower(value), upper(value)

    for first, second in itertools.product(
        [(F(-3), F(-2)), (F(-5), F(1)), (F(-1), F(4)), (F(2), F(7))], repeat=2
    ):
        a, b = between(*first), between(*second)
        products = [x * y for x in first for y in second]
        assert ends(a * b) == (min(products), max(products))
        assert ends(-a + b) == (second[0] - first[1], second[1] - first[0])
        assert ends(abs(a)) == (0 if first[0] < 0 < first[1] else min(map(abs, first)), max(map(abs, first)))
        assert ends(recheck.rising(max, [a, b])) == tuple(map(max, first, second))
        assert ends(recheck.dot([a, F(2), F(1, 2)], [F(1), b, F(3)])) == tuple(
            x + 2 * y + F(3, 2) for x, y in zip(first, second, strict=True)
        )
    assert ends(between(between(F(1), F(2)), between(F(3), F(4)))) == (1, 4)
    assert ends(recheck.power(between(F(4), F(25)), F(-1, 2))) == (F(1, 5), F(1, 2))
    assert ends(recheck.exp(between(F(0), F(1)))) == pytest.approx((1, np.e))
    low, high = ends(recheck.power(between(F(2), F(3)), F(1, 2)))
    assert low**2 < 2 and high**2 > 3


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("log", [F(0)]),
        ("log", [between(F(-1), F(1))]),
        ("power", [F(-1), F(2)]),
        ("power", [F(0), F(-1)]),
        ("relative_entropy", [F(0), F(-1)]),
        ("relative_entropy", [F(-1), F(1)]),
        ("relative_entropy", [F(1), F(0)]),
        ("as_matrix", [[F(1), between(F(1), F(2))], 1]),
        ("eigenvalues", [[[F(1), F(0), F(0)], [F(0), F(1), F(2)], [F(0), F(1), F(1)]]]),
    ],
)
def test_outside_a_domain_nothing_is_proved(function, arguments):
    with pytest.raises(recheck.NotProved):
        getattr(recheck, function)(*arguments)


def with_spectrum(spectrum, seed):
    """Turned by a rational reflection."""
    v = np.array([F(int(a)) for a in np.random.default_rng(seed).integers(1, 30, len(spectrum))])
    H = np.eye(len(v), dtype=int) - 2 * np.outer(v, v) / (v @ v)
    return (H * spectrum) @ H


@pytest.mark.parametrize("scale", [F(1), F(10) ** 90, TINY], ids=["one", "large", "small"])
@pytest.mark.parametrize("spectrum", [[-3, 1], [2, 2, 0, -1], [-9, -4, -4, 0, 0]], ids=str)
def test_eigenvalues_are_enclosed(spectrum, scale):
    found = sorted(eigenvalues((with_spectrum(spectrum, 0) * scale).tolist()), key=lower)
    for value, truth in zip(found, sorted(spectrum), strict=True):
        assert lower(value) < truth * scale < upper(value) < lower(value) + scale / 10**43


def test_eigenvalues_of_special_matrices():
    assert eigenvalues([[F(1, 3), F(0)], [F(0), F(-2)]]) == [F(1, 3), -2]
    found = eigenvalues([[F(0), F(-1), F(0)], [F(-1), F(0), F(0)], [F(0), F(0), F(0)]])
    assert sorted(map(lower, found)) == pytest.approx([-1, 0, 1])


@pytest.mark.parametrize("least", [F(1), F(1, 10**40), TINY, F(0), -TINY, F(-1, 10**59), F(-1)], ids=float)
def test_semidefiniteness_is_decided_exactly(least):
    for seed, size in itertools.product(range(4), (1, 2, 5)):
        units = np.array([F(10) ** (30 * seed * (i % 3 - 1)) for i in range(size)])
        matrix = with_spectrum([least, 1, 2, 3, 4][:size], seed) * np.outer(units, units)
        assert is_semidefinite(matrix.tolist()) == (least >= 0)


@pytest.mark.parametrize(
    ("matrix", "truth"),
    [
        ([[0, 0], [0, 1]], True),
        ([[0, 1], [1, 5]], False),
        ([[0, 1], [1, 0]], False),
        ([[1, 1], [0, 1]], False),
        ([[1, -1], [-1, 1]], True),
        ([[1, 0, 0], [0, 1, 99], [0, 99, 1]], False),
        ([[1, 1, 1], [1, 1, 2], [1, 2, 9]], False),
        ([[1, 1, 1], [1, 1, 1], [1, 1, 2]], True),
    ],
)
def test_zeros_and_asymmetry(matrix, truth):
    assert is_semidefinite([[F(a) for a in row] for row in matrix]) == truth


def test_a_definite_matrix_needs_no_exact_elimination(work_limit):
    """Its fractions would grow to many thousands of digits."""
    A, units = np.random.default_rng(0).normal(size=(30, 30)), 2.0 ** np.arange(-450, 450, 30)
    work_limit(20_000)
    assert is_semidefinite([[F(a) for a in row] for row in (A @ A.T * np.outer(units, units)).tolist()])


def test_long_powers_are_enclosed_and_not_multiplied_out(monkeypatch):
    monkeypatch.setattr(recheck, "MAX_BITS", 2000)
    for base, exponent in ((F(2), -100), (F(2**50 + 1), -60)):
        found = recheck.power(base, F(exponent))
        assert found.low < base**exponent < found.high


def test_sparse_and_thin_matrices_are_cheap(work_limit):
    arrow = [{0: F(1), i: F(1)} for i in range(200)]
    arrow[0] = dict.fromkeys(range(200), F(1)) | {0: F(200)}
    work_limit(15_000)
    assert is_semidefinite(arrow)
    assert recheck.gram([F(1)] * 200, 200) == recheck.gram([F(1)] * 200, 1) == [[200]]


def test_one_rotation_diagonalises_two_rows(work_limit):
    work_limit(120)
    assert sorted(map(lower, eigenvalues([[F(1), F(2)], [F(2), F(4)]]))) == pytest.approx([0, 5])


@pytest.mark.parametrize(
    ("limit", "job"),
    [
        (1_000, lambda: recheck.total([F(2**99_999), F(-(2**99_999))])),
        (40_000, lambda: is_semidefinite([[F(1 + (i == j)) for i in range(60)] for j in range(60)])),
        (20_000, lambda: eigenvalues([[F(1, 1 + i + j) for i in range(12)] for j in range(12)])),
    ],
    ids=["a sum that cancels", "elimination", "rotations"],
)
def test_work_that_leaves_no_long_result_is_counted(limit, job, work_limit):
    work_limit(limit)
    with pytest.raises(recheck.Unreadable):
        job()
