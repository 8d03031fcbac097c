"""Wide sparse rows are never made dense, not even beside a column that is far from 0."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import dualgap as dg

RANDOM = np.random.default_rng(0)
WORDS = sparse.random_array((1000, 50_000), density=2e-4, rng=RANDOM, format="csr")
YEARS, LABELS = RANDOM.integers(1990, 2025, size=(1000, 1)), RANDOM.random(1000) < 0.5
SOME_UNKNOWN = YEARS * (np.arange(1000) % 7 > 0)[:, None]


def beside(column, rows=1000):
    return sparse.hstack([WORDS, column], "csr")[:rows]


@pytest.mark.parametrize("column", [YEARS, SOME_UNKNOWN, 1e6 * YEARS])
def test_the_gaussian_kernel_keeps_its_digits(column):
    X = beside(column, 60)
    expected = np.exp(-0.1 * cdist(X[:20].toarray(), X.toarray(), "sqeuclidean"))
    for rows in (X[:20], X[:20].toarray()):
        np.testing.assert_allclose(dg.Gaussian(0.1)(rows, X), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("make", "kernel", "column", "rows"),
    [
        (dg.soft_svm, dg.Gaussian(0.1), YEARS, 1000),
        (dg.soft_svm, dg.Gaussian(0.1), YEARS, 300),
        (dg.soft_svm, dg.Gaussian(0.1), SOME_UNKNOWN, 500),
        (dg.soft_svm, dg.Laplacian(0.1), YEARS, 300),
        (dg.soft_svm, dg.Linear(), YEARS, 1000),
        (dg.kernel_logistic, dg.Gaussian(0.1), YEARS, 300),
    ],
)
def test_a_column_of_years_changes_neither_the_optimum_nor_the_memory(make, kernel, column, rows):
    shifted = dg.solve(make(beside(column - 1990, rows), LABELS[:rows], C=10, kernel=kernel))
    tracemalloc.start()
    try:
        report = dg.solve(make(beside(column, rows), LABELS[:rows], C=10, kernel=kernel))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert report.verdict == shifted.verdict == "optimal"
    assert report.primal == pytest.approx(shifted.primal, rel=2e-9)
    assert peak < rows * 50_000 * 8 / 4
