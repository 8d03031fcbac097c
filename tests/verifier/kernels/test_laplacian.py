"""The Laplacian kernel's allowances. Its entries are held to them with the other kernels'."""

import itertools

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from benchmarks.oracle import Oracle
from dualgap.core.kernels import manhattan_distances
from dualgap.core.numbers import fractions
from tests.verifier.kernels.test_blocks import COLUMNS, PLAIN, ROWS, SQUARE, U, roundings, values


def test_the_roundings_of_a_distance():
    found = values(SQUARE[:6] * [[2**30], [1], [1], [1], [1], [1]], dg.Laplacian(4))  # the grid is 2⁻¹⁷
    assert roundings(found.float_blocks(COLUMNS)) == pytest.approx(7 / 2 + 4)
    assert roundings(found.double_double_blocks(COLUMNS), 13 * U / 2**14) == pytest.approx(6 * 4 * 4 / 2**17)
    flat = values(0 * SQUARE[:6], dg.Laplacian(2.0**-20)).double_double_blocks(COLUMNS)
    assert roundings(flat, 13 * U / 2**14) * 2.0**47 == pytest.approx(4 * 70, rel=1e-3)
    assert values(sparse.eye_array(6, 20_000), dg.Laplacian(1)).terms == 2


def test_what_float64_rounds_off_the_rows_is_allowed_for():
    X = np.array([[2**60 - 1], [2**60], [2**61]])
    assert values(X, dg.Laplacian(1e-4)).float_blocks(COLUMNS % 3).error == pytest.approx([1e-4, 0, 0])
    with pytest.raises(OverflowError):
        values(X, dg.Laplacian(1)).float_blocks(COLUMNS % 3)
    with pytest.raises(OverflowError):
        values(X, dg.Laplacian(1e9)).double_double_blocks(COLUMNS % 3)


@pytest.mark.parametrize("d", [5, 300])
@pytest.mark.parametrize("kinds", list(itertools.product([np.array, sparse.csr_array], repeat=2)))
def test_a_distance_is_a_sum_of_its_terms_so_nothing_cancels(kinds, d):
    rng = np.random.default_rng(d)
    X = rng.integers(-9, 10, (7, d)) * (rng.random((7, d)) < 0.4) / 1024
    X[:, 0] = 2.0**60
    truth = np.abs(X[:, None] - X).sum(axis=2)  # exact, in whole units of 2⁻¹⁰
    for rows, others in ((slice(2), slice(7)), (slice(7), slice(2))):
        found = manhattan_distances(kinds[0](X[rows]), kinds[1](X[others]))
        assert found.tolist() == truth[rows, others].tolist()


@pytest.mark.parametrize(
    "X",
    [np.hstack([PLAIN, -PLAIN]), [[1.0, 0], [1, 2.0**-52], [1, 3 * 2.0**-52]] * 2],
    ids=["rows that add up to 0", "rows that differ only below the grid"],
)
def test_the_accurate_entries_are_within_their_allowance(X):
    found = values(X, dg.Laplacian(0.25))
    blocks = found.double_double_blocks(ROWS)
    K, envelope, low = blocks.block(slice(0, 6), ROWS)
    error = abs(fractions(K) + fractions(low) - np.array(Oracle(found.problem).K))
    assert (error <= (blocks.error[:, None] + blocks.error) * envelope).all()
