"""Double-double arithmetic and the error-free transformations, against fractions."""

import operator
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.core.losses import Tube
from dualgap.core.numbers import fraction, fractions
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT, terms_of
from dualgap.verifier.rounding.double_double import added, double_double
from dualgap.verifier.rounding.error_free import halved, rounded_sum, row_sums, two_product, two_sum
from dualgap.verifier.rounding.products import (
    Sparsity,
    accurate_dot,
    blocked_dots,
    dot_with_error,
    split_rows,
    tail_share,
)
from tests.verifier.test_enclosures import exactly

U, rng = F(FLOAT.u), np.random.default_rng(0)
A, B = rng.normal(size=(2, 200)) * 10.0 ** rng.integers(-20, 20, (2, 200))
X, Y = (added(hi, hi * rng.normal(size=200) * 1e-16) for hi in (A, np.append(B[:100], -A[100:])))


def test_sums_and_products_lose_nothing():
    assert (sum(map(fractions, two_sum(A, B))) == fractions(A) + fractions(B)).all()
    assert (sum(map(fractions, two_product(A, B))) == fractions(A) * fractions(B)).all()
    assert all((np.frexp(half)[0] * 2**26 % 1 == 0).all() for half in halved(A))


@pytest.mark.parametrize(
    ("operation", "roundings"),
    [(operator.add, 3), (operator.sub, 3), (operator.mul, 7), (operator.truediv, 17), (lambda x, y: x**2, 7)],
)
def test_each_operation_is_within_its_bound(operation, roundings):
    found, truth = operation(X, Y), operation(exactly(X), exactly(Y))
    assert (abs(exactly(found) - truth) <= roundings * U * U * abs(truth)).all()
    assert (found.hi + found.lo == found.hi).all()
    assert roundings * U * U <= DOUBLE_DOUBLE.u


@pytest.mark.parametrize("size", [1e-305, 1e305])
def test_a_quotient_of_extreme_numbers(size):
    truth = F(size) / F(3 * size)
    assert abs(fraction(double_double(size) / (3 * size)) - truth) <= 17 * U * U * truth


def test_order_and_selection_see_the_low_part():
    x = added(np.array([1.0, -1, 1, 1]), np.array([1e-20, 1e-20, -1e-20, 0]))
    truth = exactly(x)
    assert np.argsort(x).tolist() == [1, 2, 3, 0]
    assert exactly(np.sort(x)).tolist() == sorted(truth)
    assert (x > 1).tolist() == [True, False, False, False]
    assert exactly(abs(x)).tolist() == abs(truth).tolist()
    assert exactly(np.maximum(x, 1)).tolist() == np.maximum(truth, 1).tolist()
    assert [fraction(each) for each in (x.max(), x.min(), np.ptp(x))] == [truth[0], truth[1], 2]
    assert (fraction(x.sum()), fraction(x @ np.array([1.0, 1, 0, 0]))) == (truth.sum(), 2 * F(1e-20))
    assert x[0] - 1 and not x[3] - 1


def test_the_functions_take_the_low_part_into_account():
    x = added(0.5, 1e-17)
    for function, slope in [(np.exp, np.exp(0.5)), (np.log, 2), (np.log1p, 2 / 3)]:
        assert float(function(x) - function(0.5)) == pytest.approx(slope * 1e-17, rel=1e-9, abs=0)


def test_an_open_box_stays_open():
    with np.errstate(all="ignore"):
        assert (double_double(np.inf) * 2 - 1) == np.inf
        assert np.isnan(float(double_double(np.inf) - np.inf))


@pytest.mark.parametrize(
    "misuse",
    [
        np.asarray,
        np.sqrt,
        np.cumsum,
        np.add.reduce,
        lambda x: x**3,
        lambda x: x.astype(int),
        lambda x: x[None] @ x,
    ],
)
def test_nothing_falls_back_to_float64_unnoticed(misuse):
    with pytest.raises(TypeError):
        misuse(X)


def test_large_integers_are_kept_and_tiny_fractions_are_refused():
    assert exactly(double_double(np.array([1, -(2**60) - 1]))).tolist() == [1, -(2**60) - 1]
    assert exactly(double_double(np.array([0, F(-1, 4)]))).tolist() == [0, F(-1, 4)]
    with pytest.raises(OverflowError):
        double_double(np.array([1, F(1, 3 * 10**290)]))
    with pytest.raises(OverflowError):
        terms_of(dg.svr([[0], [0]], [0, 0], C=1e-150, sample_weight=[1, 1e-150]), DOUBLE_DOUBLE)


@pytest.mark.parametrize(("arithmetic", "fall"), [(FLOAT, 1e-110), (DOUBLE_DOUBLE, 1e-90)])
def test_an_end_of_the_box_that_underflows_is_zero(arithmetic, fall, monkeypatch):
    problem = dg.svr([[0]], [0], C=1e-200)
    monkeypatch.setattr(dg.Problem, "loss_in", lambda problem, number: Tube(fall=fall))
    terms = terms_of(problem, arithmetic)
    assert (float(terms.low[0]), float(terms.high[0])) == (-1e-200, 0)


def test_only_exp_and_log_keep_the_roundoff_of_float64():
    logistic, hinge = (model([[0], [1]], [1, -1]) for model in (dg.logistic, dg.soft_svm))
    assert terms_of(logistic, DOUBLE_DOUBLE).loss_u == U > 2**40 * terms_of(hinge, DOUBLE_DOUBLE).loss_u


CONTAINERS = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_array])


@CONTAINERS
def test_row_sums_survive_cancellation(container):
    terms = np.vstack(
        [np.append(A, -A * (1 + 2.0**-40)), np.zeros(400), np.full(400, 0.1), np.full(400, 5e-324)]
    )
    error = abs(sum(map(fractions, row_sums(container(terms)))) - fractions(terms).sum(axis=1))
    assert (error <= 8 * 400**2 * U * U * fractions(abs(terms)).sum(axis=1)).all()


@CONTAINERS
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_split_product_is_accurate_however_its_factors_are_scaled(container, scale):
    rng = np.random.default_rng(1)
    matrix = scale * rng.uniform(0.5, 1, (5, 200)) / A * 10.0 ** np.array([[-9], [0], [9], [0], [0]])
    matrix[3, 3:] = matrix[4] = 0
    low = matrix * 1e-16 * rng.uniform(-1, 1, matrix.shape) if container is np.asarray else None
    found, error = dot_with_error(container(matrix), container(abs(matrix)), low, X)
    truth = (fractions(matrix) + (0 if low is None else fractions(low))) @ exactly(X)
    assert (abs(exactly(found) - truth) <= fractions(error)).all()
    assert (error <= 2.0**-63 * abs(matrix) @ abs(A) + 1e-250).all()
    assert (error >= 204 * FLOAT.u * 2.0**-21 * abs(matrix) @ abs(A) + FLOAT.tiny).all()


def test_a_product_with_zero_is_exactly_zero():
    found, error = dot_with_error(np.ones((1, 3)), np.ones((1, 3)), None, double_double(np.zeros(3)))
    assert (float(found[0]), error[0]) == (0, 0)
    assert float(accurate_dot(np.array([[1e16, -1, -1e16]]), np.ones(3))[0]) == -1


def test_split_rows_have_exact_products_and_short_tails():
    Z = np.random.default_rng(2).normal(size=(6, 100)) * 10.0 ** np.arange(6)[:, None]
    lengths = np.linalg.norm(Z, axis=1)
    head, tail = split_rows(Z, 0, lengths)
    assert (fractions(head) + fractions(tail) == fractions(Z)).all()
    assert (fractions(head @ head.T) == fractions(head) @ fractions(head).T).all()
    assert (abs(tail) <= 2.0**-25 * lengths[:, None]).all()
    assert tail_share(100) == 2 * 2.0**-25 * 10


@pytest.mark.parametrize("exponents", [(0, 1), (-80, 80), (-1074, -1000), (-1000, 1000)])
def test_a_long_sum_is_rounded_once_whatever_cancels(exponents):
    rng = np.random.default_rng(0)
    terms = np.ldexp(rng.normal(size=3000), rng.integers(*exponents, 3000))
    for values in (terms, np.abs(terms), rng.permutation([*terms, 2.0**-200, *-terms])):
        assert rounded_sum(values) == -rounded_sum(-values) == float(sum(map(F, values)))


def test_a_long_dot_product_is_made_of_short_runs():
    """Each run of 64 features is exact here, and one of 128 would lose a part of the ones."""
    A = np.repeat([[2.0**53] * 64 + [1.0] * 64], 32, axis=0) * np.repeat([1 / 64, 1], 64)
    assert (
        blocked_dots(A, np.ones((64, 128)), Sparsity.of(A))(slice(0, 32), np.arange(64)) == 2**53 + 64
    ).all()


@pytest.mark.parametrize("width", [50, 5000])
def test_a_block_of_sparse_rows_may_end_early(width):
    A = sparse.random_array((1120, width), density=5 / width, rng=0).tocsr()
    block = blocked_dots(A, A, Sparsity.of(A))(slice(1024, 1056), np.arange(6))
    np.testing.assert_allclose(block, (A[1024:1056] @ A[:6].T).toarray())


def test_the_zeros_of_dense_rows_may_be_skipped_at_any_width():
    A = np.eye(32, 5000)
    assert (blocked_dots(A, A, Sparsity.of(A))(slice(0, 32), np.arange(32)) == np.eye(32)).all()


def test_the_grid_of_a_long_sum_suits_its_terms_and_not_their_total():
    assert rounded_sum(np.pad([2.0**60, 1, -(2.0**60), 0, 0, 0, 0, 1024], (0, 1000))) == 1025
