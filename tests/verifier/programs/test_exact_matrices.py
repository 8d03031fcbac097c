"""Sparse affine maps and eigenvalues, against dense arithmetic in fractions."""

import numpy as np
import pytest
from flint import arb, fmpq, fmpq_mat

import dualgap as dg
from dualgap.core.elementary import precision
from dualgap.verifier.programs import affine, eigenvalues
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.eigenvalues import is_semidefinite, semidefinite_shift, smallest_eigenvalue
from dualgap.verifier.programs.reals import rationals, vector, zeros


def drawn(rng, size, width, count):
    """A map in which positions repeat, and the same as a dense matrix."""
    rows, columns = rng.integers(size, size=count), rng.integers(width, size=count)
    values = rng.normal(size=count) * 10.0 ** rng.integers(-300, 100, count)
    matrix = zeros((size, width))
    np.add.at(matrix, (rows, columns), rationals(values))
    return Affine.of(size, rows, columns, values), matrix


def dense(value, width):
    matrix = zeros((value.size, width))
    np.add.at(matrix, (value.rows, value.columns), rationals(value.values))
    return matrix


@pytest.mark.parametrize("count", [20, 150])
@pytest.mark.parametrize("many", [0, 10**6], ids=["kept as floats", "merged"])
@pytest.mark.parametrize("denominators", [lambda n: 3 * 2**n, lambda n: 2**61 + n], ids=["alike", "unlike"])
def test_products_are_exact(monkeypatch, count, many, denominators):
    monkeypatch.setattr(affine, "MANY", many)
    monkeypatch.setattr(affine, "CHUNK", 64)
    rng = np.random.default_rng(count)
    value, matrix = drawn(rng, 30, 40, count)
    z = vector(fmpq(int(rng.integers(-99, 99)), denominators(n)) for n in range(40))
    assert (value.at(z) == matrix @ z).all()
    sums = z.copy()
    value.add_adjoint(z[:30], sums)
    assert (sums == z + z[:30] @ matrix).all()
    with precision(2000):
        blurred = z.copy()
        blurred[::3] = [arb(entry) for entry in z[::3]]
        assert all(
            arb(found).overlaps(arb(truth))
            for found, truth in zip(value.at(blurred), matrix @ z, strict=True)
        )


@pytest.mark.parametrize("many", [0, 10**6], ids=["kept as floats", "merged"])
def test_the_algebra_is_exact(monkeypatch, many):
    monkeypatch.setattr(affine, "MANY", many)
    rng = np.random.default_rng(0)
    (a, A), (b, B), (c, C) = drawn(rng, 9, 8, 25), drawn(rng, 9, 8, 25), drawn(rng, 8, 8, 20)
    signs = Affine.of(9, np.arange(9), np.arange(9) % 8, np.resize([1.0, -1, 0.1], 9))
    for found, truth in [
        (a - b * 0.1, A - B * rationals(np.array(0.1))),
        (a + b[2], A + B[2]),
        (Affine.stack([a, b * 3, c]), np.vstack([A, 3 * B, C])),
        (a.composed(c), A @ C),
        (signs.composed(c), dense(signs, 8) @ C),
        (a[[3, 3, 0]], A[[3, 3, 0]]),
        (a.total(), A.sum(axis=0)[None]),
        (a.transposed(8).transposed(9), A),
    ]:
        assert (dense(found, 8) == truth).all()
        merged = found.merged()
        assert (dense(merged, 8) == truth).all() and len(merged.values) == np.count_nonzero(truth)
    assert not len((a - a).values)


@pytest.mark.parametrize("scale", [fmpq(1, 10**400), fmpq(1), fmpq(10**400)])
def test_the_smallest_eigenvalue_is_enclosed(scale):
    rng = np.random.default_rng(0)
    for _ in range(8):
        v, values = rationals(rng.integers(1, 9, 5)), rationals(rng.integers(-50, 50, 5)) * scale / 7
        reflection = eigenvalues.identity(5) - 2 * np.outer(v, v) / (v @ v)
        low, high = smallest_eigenvalue(reflection * values @ reflection)
        assert low <= values.min() <= high < low + scale / 10**12


def matrix_of(rows):
    return rationals(np.array(rows, dtype=object))


@pytest.mark.parametrize(
    ("rows", "truth"),
    [
        ([[0, 0], [0, 0]], True),
        ([[0, 0], [0, 2]], True),
        ([[1, 2], [2, 4]], True),
        ([[1, 2, 3], [2, 5, 7], [3, 7, 10]], True),
        ([[10**40, 10**20], [10**20, 2]], True),
        ([[1, 2], [2, 4 - fmpq(1, 10**40)]], False),
        ([[1, 1, 1], [1, 1, 1 + fmpq(1, 10**40)], [1, 1 + fmpq(1, 10**40), 2]], False),
        ([[0, 1e-30], [1e-30, 1]], False),
        ([[1, 0], [0, -1e-30]], False),
        ([[1, 2], [2, 1]], False),
    ],
)
def test_what_is_semidefinite(rows, truth):
    assert is_semidefinite(matrix_of(rows)) is truth


@pytest.mark.parametrize("seed", range(4))
def test_a_shift_is_enough_and_is_only_given_for_rounding(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(8, 2)) * 10.0 ** rng.integers(-9, 9, (8, 1))
    gram = rationals(X @ X.T)
    shift = semidefinite_shift(gram)
    assert (shift > 0).all() and (shift < gram.diagonal() / 10**13).all()
    shifted = gram + np.diag(shift)
    assert all(fmpq_mat(shifted[:n, :n].tolist()).det() > 0 for n in range(1, 9))
    assert semidefinite_shift(gram - np.diag(gram.diagonal() / 10**12)) is None


def test_elimination_stops_at_its_limit(monkeypatch):
    singular = matrix_of([[1, 2, 3], [2, 5, 7], [3, 7, 10]])
    monkeypatch.setattr(eigenvalues, "MAX_ELIMINATION_BITS", 100)
    assert not is_semidefinite(singular)
    assert is_semidefinite(singular + eigenvalues.identity(3))


def test_a_form_is_dense_only_where_it_is_coupled(monkeypatch):
    monkeypatch.setattr(eigenvalues, "MAX_COUPLED_ROWS", 2)
    form = Affine.of(4, np.array([0, 0, 3, 3, 1]), np.array([0, 3, 0, 3, 1]), np.array([1.0, 2, 2, 5, 7]))
    blocks = [(rows.tolist(), block.tolist()) for rows, block in eigenvalues.coupled_blocks(form)]
    assert blocks == [([0, 3], [[1, 2], [2, 5]]), ([1], [[7]])]
    monkeypatch.setattr(eigenvalues, "MAX_COUPLED_ROWS", 1)
    with pytest.raises(dg.LimitError, match="couples 2 rows"):
        list(eigenvalues.coupled_blocks(form))


def test_positions_that_differ_are_not_merged():
    value = Affine.of(3, np.array([1, 1, 2, 2]), np.array([1, 1, 0, 1]), np.array([0.1, 0.2, 1, 2]))
    assert (value.rows.tolist(), value.columns.tolist()) == ([1, 2, 2], [1, 0, 1])
    assert value.values[0] == rationals(np.array([0.1, 0.2])).sum()


def test_floats_are_kept_wherever_that_is_exact(monkeypatch):
    """A million coefficients as rationals would take ten times the memory."""
    monkeypatch.setattr(affine, "MANY", 5)
    rows = Affine.of(6, np.arange(6), np.arange(6), np.array([0.1, -1, 0.3, 0.4, -1, 0.6]))
    scaled = rows.combined(6, np.arange(6), np.arange(6), np.array([-1, 0.7, 1, 1, 0.2, -1]))
    one_repeat = scaled + Affine.of(6, np.array([0]), np.array([0]), np.array([0.3]))
    assert [part.values.dtype for part in (scaled, Affine.stack([rows, scaled]), one_repeat)] == [float] * 3


def test_a_matrix_of_very_different_entries():
    for entries in ([[-(10**400), 0], [0, 1]], [[10**400, 1], [1, 0]]):
        low, high = smallest_eigenvalue(matrix_of(entries))
        assert low <= min(entries[0][0], 0) and high < 10**390


def test_what_rounding_explains_does_not_depend_on_signs():
    v = rationals(np.resize([1, -1], 16))
    assert semidefinite_shift(np.outer(v, v) - eigenvalues.identity(16) / 2**46) is not None


def test_a_singular_matrix_with_unequal_pivots_and_an_empty_row():
    X = matrix_of([[3, 1], [0, 0], [5, 7], [1, 6], [9, 2]])
    gram = X @ X.T
    assert is_semidefinite(gram)
    gram[0, 0] -= fmpq(1, 10**40)
    assert not is_semidefinite(gram)


@pytest.mark.parametrize(("roundings", "is_explained"), [(31, True), (33, False)])
def test_rounding_explains_16_units_of_the_longest_row_even_in_a_small_matrix(roundings, is_explained):
    matrix = matrix_of([[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    matrix[0, 1] = matrix[1, 0] = 1 + fmpq(roundings, 2**52)  # the least eigenvalue is 1 less this
    assert (semidefinite_shift(matrix) is not None) is is_explained


def test_the_last_column_stays_in_its_row():
    value = Affine.of(2, np.array([1, 0]), np.array([0, affine.MAX_COLUMNS]), np.ones(2))
    assert value.rows.tolist() == [0, 1]
