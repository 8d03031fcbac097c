"""Each allowance against the textbook's worst case: k roundings move a sum by up to k·u·Σ|terms|.

Real data never comes near the worst case, so an allowance that is too small shows only in this way.
"""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from benchmarks.oracle import Oracle
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fraction, fractions
from dualgap.core.problem import make_problem
from dualgap.verifier.bounds import dual_value, primal_value, score_radius, underflow
from dualgap.verifier.exact_scores import exact_scores
from dualgap.verifier.hulls import margin_cost, squared_distances
from dualgap.verifier.kernels import values_of
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT, terms_of
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.products import Sparsity, SplitVectors, longest_row
from dualgap.verifier.rounding.sums import Block, Blocks, summed_by_splitting, summed_in_runs
from dualgap.verifier.scores import kernel_scores, linear_scores
from tests.verifier.test_bounds import given_scores
from tests.verifier.test_enclosures import assert_encloses

U, COLUMNS = FLOAT.u, np.resize([0, 1, 2], 32)


def half_width(interval):
    return (interval.high - interval.low) / 2


def on(X, kernel=None):
    return dg.svr(X, np.zeros(np.shape(X)[0]), kernel=kernel)


@pytest.mark.parametrize("arithmetic", [FLOAT, DOUBLE_DOUBLE])
@pytest.mark.parametrize("terms", [[-1, -1e-17], [-1e30, -1e-30, 1e30], [-1, -1e-40]])
def test_a_negative_total(arithmetic, terms):
    total = arithmetic.total(arithmetic.array(np.array(terms)))
    assert total.low <= sum(map(F, terms)) <= total.high


def kernel_blocks(problem):
    blocks = values_of(problem).float_blocks(COLUMNS)
    return blocks.block, blocks.error


@pytest.mark.parametrize("large", range(5))
def test_every_part_of_a_residual_can_round(large):
    g, b, y, epsilon, radius = 1e6 * np.eye(5)[large]
    terms = terms_of(dg.svr([[0]], [-y], epsilon=epsilon), FLOAT)
    assert score_radius(terms, given_scores([-g], radius), -b)[0] - radius >= 6 * U * 1e6


@pytest.mark.parametrize(
    ("problem", "g"),
    [
        (dg.svr([[0], [0]], [1e-100, 0], C=1e-300, epsilon=1e-200), [0, 0]),
        (dg.ridge([[0], [0]], [0, 0]), [1e-200, 1e-200]),
    ],
)
def test_a_loss_that_underflows_is_not_zero(problem, g):
    assert primal_value(terms_of(problem, FLOAT), given_scores(g), 0.0).high > 0


@pytest.mark.parametrize("model", ["soft-svm", "squared-hinge"])
def test_no_loss_is_exactly_zero(model):
    terms = terms_of(make_problem(model, [[0], [0]], [1, -1]), FLOAT)
    assert primal_value(terms, given_scores([2, -2]), 0.0).high == 0


def test_every_row_may_underflow_at_the_largest_cost():
    terms = terms_of(dg.ridge(np.zeros((9, 1)), np.zeros(9), C=1, sample_weight=[1] + [1e9] * 8), FLOAT)
    assert underflow(terms) >= F(8 * 10**9, 2**1022)


@pytest.mark.parametrize(
    ("problem", "beta", "floor"),
    [
        (dg.svr([[0]], [-1], epsilon=1), [-1.0], 8 * U),  # yβ and ε|β| cancel, and each rounds four times
        (dg.ridge([[0]], [0], C=0.25), [1.0], 9 * U),  # β²/(4C), with six roundings in C
        (dg.ridge([[0], [0]], [0, 0]), [1e-200, 0], F(1, 10**400)),
    ],
)
def test_the_gains_round(problem, beta, floor):
    terms, scores = terms_of(problem, FLOAT), given_scores(np.zeros(len(beta)))
    assert half_width(dual_value(terms, scores, np.array(beta), 0, None)) >= floor


def test_the_imbalance_of_small_multipliers_is_charged():
    terms = terms_of(dg.svr([[0], [0]], [100, 100], epsilon=0), FLOAT)  # the optimum is 0
    assert dual_value(terms, given_scores([0, 0]), np.array([1e-3, -9e-4]), None, None).low <= 0


def test_an_imbalance_never_takes_back_the_allowance_for_underflow():
    terms = terms_of(dg.svr([[0], [0]], [0, 0], C=1e300, epsilon=0), FLOAT)  # the optimum is 0
    assert dual_value(terms, given_scores([0, 0]), np.array([1.0, 0]), None, None).low <= 0


def test_the_scores_of_a_given_w():
    X, w = np.array([[1.0, -2, 3]]), np.array([-4.0, -5, 1])
    scores = linear_scores(on(X), FLOAT, w, np.zeros(1), np.zeros(1))
    assert scores.radius[0] >= (3 + 2 + 2) * U * 17  # the sum, and X and w as fractions
    assert half_width(scores.norm) >= (2 + 2 + 1) * U * 42
    assert 42 <= scores.norm_magnitude < 44
    assert scores.dual_norm.high == 0


def test_a_w_that_cancels_to_zero():
    beta = np.array([1.0, -1])
    scores, error = linear_scores(on([[1], [1]]), FLOAT, None, beta, beta), (2 + 2 + 2) * U * 2
    assert scores.norm.high >= error**2
    assert scores.norm_magnitude >= 2 * error


@pytest.mark.parametrize(
    ("X", "w"),
    [
        ([[1e-200, 0], [1e150, 0]], None),
        (sparse.csr_array([[1e-200, 0], [0, 0]]), None),
        ([[0.3, 0], [0, 0]], np.array([5e-324, 0])),
    ],
)
def test_a_w_that_underflows(X, w):
    problem, beta = on(X), np.array([1e-200, 0])
    scores = linear_scores(problem, FLOAT, w, beta, beta)
    assert_encloses(scores, *Oracle(problem).scores(Candidate(beta, w, b=0)))


@pytest.mark.parametrize(
    ("X", "kernel", "beta"),
    [
        ([[1], [2]], dg.Gaussian(1), [1e-200, 0]),
        ([[1e-90], [3e30]], dg.Polynomial(5, 1, 0), [1.0, 0]),  # one row's bound underflows, and K does not
    ],
)
def test_a_kernel_sum_that_underflows(X, kernel, beta):
    problem, beta = on(X, kernel), np.array(beta)
    scores = kernel_scores(problem, FLOAT, beta, beta)
    assert_encloses(scores, *Oracle(problem).scores(Candidate(beta, b=0)))


def test_a_ball_too_small_to_write_is_not_zero():
    beta = fractions(np.array([1, 0]))
    scores = exact_scores(on([[0], [1000]], dg.Gaussian(1)), None, beta, beta)
    assert scores.primal[1] + scores.radius[1] > 0


def test_balls_get_more_digits_for_large_multipliers():
    beta = fractions(np.array([-1e100, 1]))
    assert exact_scores(on([[0], [1]], dg.Gaussian(1)), None, beta, beta).radius.max() < 1e-70


def test_a_norm_adds_the_rounding_of_its_own_products():
    beta = np.array([-1.0, -2])
    scores = kernel_scores(on(np.eye(2), np.eye(2)), FLOAT, beta, beta)
    assert half_width(scores.norm) >= -beta @ (scores.radius - 3 * U * beta)


def constant_blocks(value, count, error=0.0):
    def block(across, rows):
        K = np.full((min(count, 1024), 1), float(value))
        return Block(K, np.abs(K))

    return Blocks(block, np.full(1, error), np.zeros(count, int)), np.zeros(1, int)


@pytest.mark.parametrize("count", [1024, 2**16, 2**24])
def test_a_sum_in_runs(count):
    _, radius, magnitude = summed_in_runs(*constant_blocks(1, count), np.full((1, count), -1.0))
    # A run, three to join four runs, two for a fraction and one to store it; then the tails of the last sum.
    floor = (32 + 3 + 2 + 1 + 4 * (count / 128) ** 2 * U) * U * count
    assert 1.02 * floor <= radius < 1.03 * floor
    assert count <= magnitude < 1.1 * count


@pytest.mark.parametrize("count", [32, 1024, 2**16])
def test_a_sum_by_splitting(count):
    vectors, k = double_double(np.full((1, count), -0.99)), min(count, 1024)
    _, radius, magnitude = summed_by_splitting(*constant_blocks(-1, count), vectors)
    bits = {32: 22, 1024: 19}[k]
    floor = (k + 5 + np.ceil(count / 1024)) * U * (2.0**-bits + k * 2.0 ** (bits - 51)) * count
    assert 1.02 * floor < radius < 1.021 * floor
    assert 0.99 * count <= magnitude < 1.1 * count


def test_a_row_that_no_vector_uses_adds_nothing_to_a_split_products_allowance():
    split = SplitVectors(double_double(np.array([[0.7, 0]])), 2)
    plain, huge = (split.times(A, A).tails for A in (np.array([[1.0], [0]]), np.array([[1], [1e305]])))
    assert 0 < plain == huge


@pytest.mark.parametrize("summed", [summed_in_runs, summed_by_splitting])
@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_each_entry_and_each_product_may_underflow(summed, size):
    vectors = (FLOAT if summed is summed_in_runs else DOUBLE_DOUBLE).array(np.full((1, 32), size))
    assert summed(*constant_blocks(0, 32), vectors).radius >= 32 * FLOAT.tiny * max(size, 1)
    assert summed(*constant_blocks(3, 32, 1e-6), vectors).radius >= 32 * 3 * size * 2e-6


def test_the_depth_of_a_dot_product():
    assert longest_row(sparse.csr_array(np.tri(5, 3))) == 3
    assert longest_row(sparse.csc_array(np.tri(5, 3))) == 3
    assert 64 + 99 <= Sparsity.of(np.ones((1, 6400))).depth < 200
    assert Sparsity.of(np.tri(5, 6400)).depth == 5
    assert Sparsity.of(np.tri(5, 6400)).widened(2, 3) == Sparsity(13, 9, 12803, False)


@pytest.mark.parametrize(("values", "d", "is_skipped"), [(64, 640, True), (65, 6400, False), (20, 80, False)])
def test_zeros_are_skipped_only_where_each_row_is_then_one_run(values, d, is_skipped):
    assert Sparsity.of(np.tri(values, d)[[0, -1, -1, -1]]).skips_zeros == is_skipped


def test_a_column_with_an_offset_is_centred_among_columns_of_zeros():
    X = np.column_stack([np.eye(20), np.full(20, 50.0)])
    block, error = kernel_blocks(on(X, dg.Gaussian(1)))
    assert error == pytest.approx((4 + 20 + 1) * U, rel=0.01, abs=0)
    assert block(slice(0, 32), np.arange(2))[0][0] == pytest.approx([1, np.exp(-2)])


def test_a_polynomial_rounds_in_every_factor():
    X = np.array([[1.0, 2], [-3, 1], [0, 0]])
    block, error = kernel_blocks(replace(on(X), kernel=dg.Polynomial(5, 1, -2)))
    floor = 5 * (2 + 4 + 2 + 3) * U / 2  # the sum; two rows and γ as fractions; scaling, coef0 and the power
    assert floor <= error.min() <= error.max() < 2 * floor
    assert (block(slice(0, 32), np.arange(3))[1][:3] >= (2 + np.abs(X @ X.T)) ** 5 * (1 - 1e-14)).all()


@pytest.mark.parametrize("offset", [0, 10])
def test_a_gaussian_rounds_in_its_exponent_and_in_exp(offset):
    _, error = kernel_blocks(on(np.add([[-3], [0], [3]], offset), dg.Gaussian(1)))
    floor = (4 + 12 * np.array([9, 0, 9])) * U
    assert ((floor <= error) & (error < 3 * floor)).all()


def test_halves_that_are_folded_into_the_product_share_its_roundings():
    X, d = np.resize([[1.0], [-1]], (1002, 1)) * np.ones(30), 30
    block, error = kernel_blocks(on(X, dg.Gaussian(0.125)))
    floor = (4 + (2 * (d + 2) + 12) * d / 8) * U
    assert floor <= error.min() <= error.max() < 1.25 * floor
    assert block(slice(0, 32), np.arange(2))[0][0] == pytest.approx([1, np.exp(-d / 2)])
    block, _ = kernel_blocks(on(sparse.eye_array(1002, 100), dg.Gaussian(1)))
    assert block(slice(0, 32), np.array([0, 1, 999]))[0][0] == pytest.approx(np.exp([0, -2, -1]))


def test_one_far_row_is_enough_to_give_up_the_expanded_exponent():
    X = np.array([[-1e6], [0], [1e6]])
    _, error = kernel_blocks(on(X, dg.Gaussian(1)))
    assert 4 * U <= error.min() <= error.max() < 20 * U
    with pytest.raises(OverflowError):
        kernel_blocks(on(fractions(1e3 * X) / 3, dg.Gaussian(1)))


@pytest.mark.parametrize("spread", [0, 1, 4000])
def test_the_split_exponent(spread):
    rng, d = np.random.default_rng(0), 16
    half = min(spread, 0.25) * rng.normal(size=(2, d)) + spread * rng.normal(size=d)
    X = 1e4 + np.vstack([half, -half, np.zeros(d)])
    finer = values_of(on(X, dg.Gaussian(0.5))).finer_blocks(np.resize(range(5), 32), np.arange(5))
    K, error = finer.block(slice(0, 32), np.arange(5)).values[:5], finer.error
    assert (
        abs(fractions(K) - Oracle(on(X, dg.Gaussian(0.5))).K) <= K * (error[:, None] + error) + 1e-300
    ).all()
    halves = ((X - 1e4) ** 2).sum(axis=1) / 2
    tails = (2 * d + 2) * U * 2.0**-25 * np.sqrt(d) * 2 * halves.max()
    # Between neighbours the exponent is small, so nothing of the size of u·‖z‖² may be lost.
    lost = 2 * tails + 20 * U
    assert K[:2, :2] == pytest.approx(np.exp(-((X[:2, None] - X[:2]) ** 2).sum(axis=2) / 2), rel=lost, abs=0)
    floor = 4 * U + 2 * U * halves + tails
    assert ((floor <= error) & (error <= 1.1 * floor + 8 * tails)).all()


def test_a_long_polynomial_sum_is_not_taken_for_a_gaussian_one():
    X, beta = np.arange(300.0)[:, None] / 64, np.ones(300)
    scores = kernel_scores(dg.svr(X, 1e4 * beta, C=1e12, kernel=dg.Polynomial(1, 1, 0)), FLOAT, beta, beta)
    assert scores.primal.tolist() == (X[:, 0] * X.sum()).tolist()


def test_hulls_that_touch_may_be_apart_by_their_rounding():
    distances = squared_distances(dg.hard_svm([[0], [2], [1]], [1, 1, -1]))  # across and within are both 1
    cost = margin_cost(distances, np.array([1.0, 1, 0]), np.array([0, 0, 1.0]))
    assert 0 < fraction(cost) <= 2 / ((4 * 3 + 3) * U * 2)
