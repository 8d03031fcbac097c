"""The Gram matrix, against distances and products that numpy and scipy compute."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import dualgap as dg
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.cholesky import factorise
from dualgap.solvers.compiled import tiles
from dualgap.solvers.compiled.tiled_kernel import TiledKernel, kernel_form
from dualgap.solvers.gram import Gram
from dualgap.solvers.threads import Team

N = 211  # no multiple of a panel or of a tile


def rows_of(d, share=1.0, N=N):
    rng = np.random.default_rng(d)
    return rng.normal(size=(N, d)) * (rng.random((N, d)) < share)


CASES = {
    "near the origin": (rows_of(7), dg.Gaussian(0.1), tiles.EXPANDED),
    "far from the origin": (rows_of(7) + 1e6, dg.Gaussian(0.1), tiles.EXPANDED),
    "narrow": (rows_of(2) + 1e6, dg.Gaussian(30), tiles.DIFFERENCES),
    "past float32's range": (rows_of(3) * 1e60, dg.Gaussian(3e-121), tiles.EXPANDED),
    "below float32's range": (rows_of(3) * 1e-60, dg.Gaussian(3e119), tiles.EXPANDED),
    "mostly zeros": (rows_of(40, 0.05), dg.Gaussian(0.3), tiles.EXPANDED),
    "sparse and wide": (sparse.csr_array(rows_of(20_000, 0.001)), dg.Gaussian(0.02), tiles.EXPANDED),
    "polynomial": (rows_of(5), dg.Polynomial(3, 0.5, 2), tiles.POWER),
    "sparse polynomial": (sparse.csr_array(rows_of(40, 0.05)), dg.Polynomial(2, 1, 0), tiles.POWER),
    "linear": (rows_of(5) + 1, dg.Linear(), tiles.POWER),
}


def tiled_gram(problem, dtype, **keywords):
    return Gram(problem, tiled=TiledKernel(kernel_form(problem), dtype), **keywords)


def true_gram(X, kernel):
    X = X.toarray() if sparse.issparse(X) else X
    if isinstance(kernel, dg.Gaussian):
        return np.exp(-kernel.gamma * cdist(X, X, "sqeuclidean"))
    return X @ X.T if kernel == dg.Linear() else (kernel.coef0 + kernel.gamma * X @ X.T) ** kernel.degree


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 5e-6), (np.float64, 1e-14)])
def test_blocks_and_sums_are_the_kernels(name, dtype, error):
    X, kernel, kind = CASES[name]
    K, problem = true_gram(X, kernel), dg.one_class(X, kernel=kernel)
    assert (kernel_form(problem).kind, kernel_form(problem).suits_float32) == (kind, True)
    gram, error = tiled_gram(problem, dtype), error * np.abs(K).max()
    rows, columns, weights = np.arange(1, N, 3), np.arange(0, N, 2), np.cos(np.arange(70))
    np.testing.assert_allclose(gram.diagonal, np.diag(K), rtol=1e-14)
    np.testing.assert_allclose(gram.block(rows)[:, :70], K[np.ix_(rows, rows)], rtol=0, atol=error)
    sums = gram.sums(columns)(rows, 1e200 * weights) / 1e200
    np.testing.assert_allclose(sums, weights @ K[np.ix_(rows, columns)], rtol=0, atol=10 * error)


@pytest.mark.parametrize(
    ("X", "kernel"), [(rows_of(2) * 1e6, dg.Polynomial(5, 1, 1)), (rows_of(2) * 1e7, dg.Gaussian(1))]
)
def test_float32_is_refused_where_it_would_overflow_or_merge_rows(X, kernel):
    assert not kernel_form(dg.one_class(X, kernel=kernel)).suits_float32


@pytest.mark.parametrize("is_tiled", [True, False])
def test_the_cache_keeps_to_its_memory_and_changes_no_sum(is_tiled):
    X, kernel = rows_of(150), dg.Gaussian(0.005)
    K, memory = true_gram(X, kernel), 50_000
    problem = dg.one_class(X, kernel=kernel)
    gram = tiled_gram(problem, np.float32, memory=memory) if is_tiled else Gram(problem, memory=memory)
    sums, rng = gram.sums(np.arange(N)), np.random.default_rng(0)
    assert gram.keeps_rows(N)
    for _ in range(6):
        rows, weights = rng.permutation(N)[:40], rng.normal(size=40)
        np.testing.assert_allclose(sums(rows, weights), weights @ K[rows], rtol=0, atol=1e-5)
        np.testing.assert_allclose(gram.block(rows)[:, :40], K[np.ix_(rows, rows)], rtol=0, atol=1e-6)
    assert memory / 2 < gram._cache.count * N * gram.dtype.itemsize <= memory
    assert not gram.keeps_rows(N)


def test_any_number_of_threads_gives_the_same_bits():
    X = rows_of(30, N=1500)
    problem, rows, found = dg.one_class(X, kernel=dg.Gaussian(0.03)), np.arange(1500), []
    for threads in (1, 3):
        with threadpool_limits(threads), Team() as team:
            grams = (
                tiled_gram(problem, np.float32, team=team),
                Gram(problem, team=team),
                Gram(problem, np.outer(rows, rows), team=team),
            )
            found.append([gram.sums(rows)(rows, X[:, 0]) for gram in grams])
            assert team.size == threads
    np.testing.assert_array_equal(*found)


def test_the_kernels_own_function_gives_every_view_of_the_matrix():
    X, kernel = rows_of(3, N=700), dg.Gaussian(0.2)  # more rows than one square has
    K, gram = true_gram(X, kernel), Gram(dg.one_class(X, kernel=kernel), memory=2**20)
    rows, columns, v = np.arange(100, 700), np.arange(650), np.cos(np.arange(700))
    np.testing.assert_allclose(gram.entries(rows, columns), K[100:, :650], rtol=0, atol=1e-14)
    np.testing.assert_allclose(gram.block(rows), K[100:, 100:], rtol=0, atol=1e-14)
    np.testing.assert_allclose(gram.sums(columns)(rows, v[rows]), v[rows] @ K[100:, :650], rtol=0, atol=1e-12)
    for _ in range(2):  # the second time, some squares have been kept
        np.testing.assert_allclose(gram.product(v), K @ v, rtol=0, atol=1e-12)
    *_, (L, rest) = gram.factors(50, 0)
    assert L.shape == (700, 50)
    np.testing.assert_allclose(rest, np.diag(K - L @ L.T), rtol=0, atol=1e-12)
    assert np.linalg.eigvalsh(K - L @ L.T)[0] > -1e-10


@pytest.mark.parametrize("size", [5, 128, 163, N, 1601])
def test_cholesky_is_numpys_and_refuses_an_indefinite_matrix(size):
    K = true_gram(rows_of(7, N=size), dg.Gaussian(0.3))
    R = K + np.tril(np.full_like(K, np.nan), -1)
    assert factorise(R, Budget())
    np.testing.assert_allclose(np.triu(R), np.linalg.cholesky(K).T, atol=1e-12)
    K[-1, -1] = 0
    assert not factorise(K, Budget())


def test_long_work_halts_once_the_budget_is_spent():
    X = rows_of(30, N=1601)
    problem, rows = dg.one_class(X, kernel=dg.Gaussian(0.03)), np.arange(1601)
    with pytest.raises(Halt):
        factorise(np.eye(1601), Budget(0))
    with Team(Budget(0)) as team, pytest.raises(Halt):
        tiled_gram(problem, np.float32, team=team).sums(rows)(rows, X[:, 0])


def test_idle_rows_give_up_their_place_in_the_cache():
    X, kernel = rows_of(150, N=600), dg.Gaussian(0.005)
    K, gram = true_gram(X, kernel), tiled_gram(dg.one_class(X, kernel=kernel), np.float64, memory=2**30)
    sums = gram.sums(np.arange(600))
    for first in [*range(0, 600, 10), 0]:
        rows = np.arange(first, first + 10)
        np.testing.assert_allclose(sums(rows, X[rows, 0]), X[rows, 0] @ K[rows], rtol=0, atol=1e-13)
    assert gram._cache.count <= 100
    np.testing.assert_allclose(gram.block(np.arange(600))[:, :600], K, rtol=0, atol=1e-14)
