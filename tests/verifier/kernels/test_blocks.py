"""Each kernel's entries against the oracle's, and each allowance against its count of roundings."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from flint import arb, ctx
from scipy import sparse

import dualgap as dg
from benchmarks.oracle import Oracle
from dualgap.core.elementary import midpoint, precision
from dualgap.core.kernels import KERNELS
from dualgap.core.numbers import fractions
from dualgap.verifier.kernels import exponential, values_of
from dualgap.verifier.kernels.base import scaled_rows
from dualgap.verifier.rounding.arithmetic import FLOAT
from tests.examples import SIX_X, SIX_Y

U, ROWS, COLUMNS = FLOAT.u, np.arange(6), np.resize(range(6), 32)
PLAIN, SIDES = np.random.default_rng(0).normal(size=(6, 3)), np.resize([[1], [-1]], (6, 1))
THIRDS = fractions(np.round(100 * PLAIN)) / 300
DATA = {
    "plain": PLAIN,
    "offset": PLAIN + 1e7,
    "wide apart": 6 * PLAIN,
    "two clusters": PLAIN + 30 * SIDES,
    "far clusters": PLAIN + 1e7 * SIDES,
    "tiny": PLAIN * 1e-160,
    "fractions": THIRDS,
    "fractions with an offset": THIRDS + 1000,
    "fractions in far clusters": THIRDS + 1000 * SIDES,
    "sparse": sparse.hstack([sparse.random_array((6, 12_000), density=3e-4, rng=0), PLAIN]).tocsr(),
    "sparse beside years": sparse.hstack([sparse.eye_array(6, 12_000), 2000.0 + ROWS[:, None]]).tocsr(),
}
KINDS = [kind(gamma=F(3, 10)) for kind in KERNELS.values() if "gamma" in kind.parameters]


def values(X, kernel):
    return values_of(replace(dg.svr(X, np.zeros(np.shape(X)[0])), kernel=kernel))


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("kernel", [*KINDS, dg.Polynomial(5, 0.1, F(-1, 3))], ids=str)
def test_every_entry_is_within_its_allowance(kernel, name):
    found = values(DATA[name], kernel)
    truth = np.array(Oracle(found.problem).K)
    with np.errstate(all="ignore"):
        accurate = found.double_double_blocks(COLUMNS)
        for blocks in filter(
            None, [found.float_blocks(COLUMNS), found.finer_blocks(COLUMNS, ROWS), accurate]
        ):
            K, envelope, low = (
                part if part is None else part[:6] for part in blocks.block(slice(0, 32), ROWS)
            )
            error = abs(fractions(K) + (0 if low is None else fractions(low)) - truth)
            assert (error <= (blocks.error[:, None] + blocks.error) * envelope + FLOAT.tiny).all()
            assert (np.abs(K) <= envelope * (1 + 1e-12)).all()
    assert accurate.error.max() < (2.0**-48 if "years" in name else 2.0**-57)
    with precision(256):
        entries = np.array([midpoint(arb(entry)) for entry in found.exact(ROWS, ROWS[:4]).entries()])
    assert (abs(entries - truth[:, :4].ravel()) <= abs(entries) / 10**50 + F(1, 10**600)).all()


def test_the_accurate_exponential():
    rng = np.random.default_rng(1)
    large, small = -np.append(45 * rng.random(300), [0, 32, 69, 1e9]), 1e-9 * rng.normal(size=304)
    exponential._table.cache_clear()
    K, envelope, low = exponential.accurate_exp(large.copy(), small)
    with ctx.workprec(200):
        truth = [midpoint((arb(a) + arb(b)).exp()) for a, b in zip(large, small, strict=True)]
    error = abs(fractions(K) + fractions(low) - truth)
    assert (error <= 2 * exponential.ACCURATE_EXP_ERROR * envelope).all()
    assert (np.abs(low) <= U * np.abs(K)).all()


def test_an_error_in_the_exponent_widens_the_envelope():
    K, envelope, _ = exponential.decay(np.array([3, np.inf]))
    assert (K.tolist(), envelope.tolist()) == ([np.exp(-3), 0], [4 * np.exp(-3), 0])


def test_scaled_rows_keep_their_low_parts():
    hi, lo = scaled_rows(PLAIN, PLAIN * 1e-17, F(2, 3))
    truth = (fractions(PLAIN) + fractions(PLAIN * 1e-17)) ** 2 * F(2, 3)
    assert (abs((fractions(hi) + fractions(lo)) ** 2 - truth) <= 32 * U * U * truth).all()


def roundings(blocks, less=0.0):
    return (blocks.error - less) / U


def test_the_roundings_of_a_polynomial():
    found = values(np.ones((2, 3)), dg.Polynomial(5, 1, 1))
    assert roundings(found.float_blocks(COLUMNS % 2)).tolist() == [5 * (3 + 9) / 2] * 2
    assert roundings(found.double_double_blocks(COLUMNS % 2)).tolist() == [5 * (8 + 4 + 36) * 2.0**-24] * 2


SQUARE = np.resize([[1.0], [-1]], (1002, 1)) * np.ones(4)


def test_the_roundings_of_a_gaussian():
    """Here d = 4 and h = 3."""
    few, many, exp = values(SQUARE[:6], dg.Gaussian(0.75)), values(SQUARE, dg.Gaussian(0.75)), 4
    assert roundings(few.float_blocks(COLUMNS)) == pytest.approx(3 * (4 + 20) + exp)
    assert roundings(many.float_blocks(COLUMNS)) == pytest.approx(3 * (2 * 6 + 17) + exp)
    split = (10 + 4 + 5) * 2.0**-23 * 6
    assert roundings(few.finer_blocks(COLUMNS, ROWS), (6 + exp) * U) == pytest.approx(split, rel=0.05)
    assert roundings(few.double_double_blocks(COLUMNS), 13 * U / 2**14) == pytest.approx(split)


def test_the_roundings_of_a_gaussian_by_differences():
    far, gamma = values(1e6 * SQUARE[:6], dg.Gaussian(2)), 2.0**922
    assert roundings(far.float_blocks(COLUMNS)) == pytest.approx(9 / 2 + 4)
    assert values(1e4 * SQUARE[:6], dg.Gaussian(2)).finer_blocks(COLUMNS, ROWS) is not None
    assert values(1e6 * SQUARE[:6] * (ROWS[:, None] < 2), dg.Gaussian(2)).finer_blocks(COLUMNS, ROWS) is None
    steep = values(SQUARE[:6], dg.Gaussian(gamma)).double_double_blocks(COLUMNS)
    assert roundings(steep, 13 * U / 2**14) * 2.0**47 == pytest.approx(10 * 70 + 4, rel=1e-3)
    with pytest.raises(OverflowError), np.errstate(all="ignore"):
        values(SQUARE[:6], dg.Gaussian(1e305)).double_double_blocks(COLUMNS)


def test_what_float64_rounds_off_the_rows_is_allowed_for():
    X = np.array([[2**60 + 1], [2**60], [2**61]])
    blocks = values(X, dg.Gaussian(2.0**-13)).double_double_blocks(COLUMNS % 3)
    assert roundings(blocks, blocks.error[1]) == pytest.approx([24 / 64, 0, 0])
    with pytest.raises(OverflowError):
        values(X, dg.Gaussian(1)).double_double_blocks(COLUMNS % 3)


@pytest.mark.parametrize("parent", KERNELS.values())
def test_a_subclass_is_its_own_matrix_wherever_it_comes_from(parent):
    class Own(parent):
        def __call__(self, A, B):
            return np.exp(-0.25 * np.abs(A - B.T))

    best = dg.solve(dg.soft_svm(SIX_X, SIX_Y, kernel=Own()))
    unchecked = dg.check(replace(best.problem, kernel=Own()), beta=best.beta)
    for report in (best, unchecked):
        assert (report.verdict, round(report.primal, 6)) == ("optimal", 4.367287)
