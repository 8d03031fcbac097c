"""Terms of the bounds that real data leaves too small to see, each made large enough to show."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Precomputed
from dualgap.verifier import batch, certify, evidence
from dualgap.verifier.kernels import exponential, semidefinite
from dualgap.verifier.kernels.linear import LinearValues
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT, RATIONAL, terms_of
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.products import dot_with_error
from dualgap.verifier.rounding.sums import Block, Blocks, Sums, summed_by_splitting
from dualgap.verifier.scores import kernel_scores
from tests.verifier.kernels.test_blocks import COLUMNS, values
from tests.verifier.test_bounds import given_scores
from tests.verifier.test_many_fits import judged
from tests.verifier.test_wide_evidence import HALVES, PAIR, measured, span

U = FLOAT.u


def test_many_fits_with_a_fixed_intercept(monkeypatch):
    found = judged(monkeypatch, dg.one_class([[2]], C=1), [0.5], [2])
    assert found.dual == pytest.approx([0.5])  # 2β − ½·4β²


def test_the_sums_of_many_fits_round_once_a_row(monkeypatch):
    N = 10_000  # each row adds 1 to the optimum, and 5 to the size of the terms
    found = judged(monkeypatch, dg.ridge(np.zeros((N, 1)), np.full(N, -2), C=0.5), [-1] * N, [-1] * N)
    assert (N - found.dual[0]) / (5 * N * U) == pytest.approx(1.5 * (2 * N + 160), rel=0.01)
    assert (found.primal[0] - N) / (5 * N * U) == pytest.approx(1.5 * (2 * N + 160), rel=0.01)


def test_the_imbalance_of_many_fits_is_charged_for_the_shifted_matrix(monkeypatch):
    """Σβ = 2, the gains are −6 and 2, and with 2δ = 16, ‖Σβz‖² is at most 16·1.02·10."""
    asked = []
    monkeypatch.setattr(batch, "indefiniteness", lambda kernel, enough: 8)
    monkeypatch.setattr(batch, "imbalance_cost", lambda *sizes: asked.append(sizes) or 0)
    judged(monkeypatch, dg.svr([[0], [0]], [-2, -2], C=9, epsilon=0), [3, -1], [0, 0], longest=1.0)
    assert np.hstack(asked[-1]) == pytest.approx([2, 4, 8, np.sqrt(16 * 10.2), 5])


def test_gains_that_round_to_zero_still_count_in_an_imbalance(monkeypatch):
    asked = []
    monkeypatch.setattr(batch, "imbalance_cost", lambda *sizes: asked.append(sizes) or 0)
    judged(monkeypatch, dg.svr([[0]], [1 + F(1, 2**54)], epsilon=1), [1], [0])
    assert asked[0][2] >= 2.0**-54


def test_the_size_of_a_bracket_holds_the_radius_and_a_negative_gain():
    terms, one = terms_of(dg.svr([[0]], [-3], epsilon=0), FLOAT), np.ones((1, 1))
    ends = batch.score_ends(terms, -5 * one, 7 * one, np.array([2.0]))
    assert ends.size >= 5 + 7 + 2 + 3
    assert batch.brackets(one, one, -3 * one, ends)[2] == pytest.approx(7 + ends.size[0] + 3)


@pytest.mark.parametrize("low", [F(1, 2**60), F(-1, 2**60)])
def test_the_low_part_that_a_score_drops_goes_into_its_radius(monkeypatch, low):
    sums = Sums(double_double(np.array([[1 + low]])), np.zeros((1, 1)), np.ones((1, 1)))
    monkeypatch.setattr(batch, "summed_by_splitting", lambda *_, **__: sums)
    values, radius = batch.with_kernel(dg.svr(None, [0], kernel=[[1]]), np.ones((1, 1)))
    assert values == 1 and radius >= abs(low)


def test_many_fits_are_charged_for_b_times_the_imbalance_of_either_sign(monkeypatch):
    problem = dg.svr([[0], [0]], [-105, 95], C=2, epsilon=0)  # with these scores b = −5
    monkeypatch.setattr(batch, "imbalance_cost", lambda *sizes: 0)
    assert judged(monkeypatch, problem, [-1.5, 2], [0, 0]).gap == pytest.approx([1.02 * (50 + 2.5)])


def test_many_fits_ask_for_the_delta_that_the_most_delicate_one_needs(monkeypatch):
    asked = []
    monkeypatch.setattr(batch, "indefiniteness", lambda kernel, enough: asked.append(enough) or 0)
    problem, beta = dg.kernel_ridge(None, [4], C=0.5, kernel=[[1]]), np.array([[1.0], [2], [9]])
    batch.prove_many(problem, beta, np.full(3, 0.5), np.ones((3, 1)))  # D is 3, 4 and −45
    assert asked[0] / 1e-10 == pytest.approx(4 / (1.02 * 4))


def test_the_charge_for_an_indefinite_matrix(monkeypatch):
    asked = []
    monkeypatch.setattr(evidence, "indefiniteness", lambda kernel, enough, exact: asked.append(enough) or 4.0)
    vectors = np.array([3.0]), np.array([4.0])
    scores, _, charge = evidence.charged(PAIR, FLOAT, given_scores([0], max_length=1), vectors, F(102))
    assert (asked[0], charge, scores.max_length) == pytest.approx((1, 102, 5))
    assert evidence._sum_of_squares(FLOAT, np.array([1e-200])) >= F(1e-200) ** 2


def test_a_charge_is_named_from_half_the_allowed_gap_and_refutes_nothing():
    charged = measured(dual=span(-100, -10), indefiniteness=0.5, charge=F(1))
    assert charged.obstacle(F(21, 100)) is None
    assert "as low as -0.5," in charged.obstacle(F(19, 100))
    assert "at least -0.5," in evidence.assumptions(PAIR, charged.indefiniteness)[0]
    hard = measured(PAIR, Candidate(HALVES, b=0.0), scores={"norm": span(20, 40)}, dual=span(0, 8))
    assert hard.exceeds(F(15, 100)) and not replace(hard, charge=F(1)).exceeds(F(15, 100))


def test_the_factorisations_allow_for_a_negative_shift_and_for_a_matrix_of_zeros():
    assert semidefinite._after_cholesky(np.ones(2), -1.0, 2**52) == pytest.approx(1.02 * (-1 + 1.02 * 2))
    assert 0 < semidefinite._by_remainder(values(np.zeros((2, 1)), Precomputed(np.zeros((2, 2))))) < 1e-300


def test_the_table_is_looked_up_by_the_whole_exponent():
    K, _, low = exponential.accurate_exp(np.array([-2.0]), np.array([1.0]))
    exact = exponential.accurate_exp(np.array([-1.0]), np.zeros(1))
    assert (K, low) == (exact.values, exact.low)


def test_one_row_that_double_double_cannot_bound_is_enough():
    with pytest.raises(OverflowError):
        values(np.array([[2**100 + 2**46], [2**100], [2**100]]), dg.Gaussian(1)).double_double_blocks(
            COLUMNS % 3
        )


def test_double_double_products_allow_for_conversions_and_underflow(monkeypatch):
    one = double_double(np.ones(1))
    assert dot_with_error(np.zeros((1, 1)), np.zeros((1, 1)), None, one * 1e-300)[1] >= FLOAT.tiny
    monkeypatch.setattr("dualgap.verifier.kernels.linear.dot_with_error", lambda *arguments: (one, 0))
    linear = LinearValues(dg.svr([[3]], [0]))
    assert linear.combination(one).radius >= 4 * 3 * DOUBLE_DOUBLE.u
    assert linear.products_with_radius(one, np.zeros(1))[1] >= 2 * 3 * DOUBLE_DOUBLE.u


def test_blocks_of_very_different_sizes_carry_over_exactly():
    def block(across, rows):
        K = np.full((1024, 1), 2.0**-60 if across.start else 1.0)
        return Block(K, K)

    blocks = Blocks(block, np.zeros(1), np.zeros(2048, int))
    found = summed_by_splitting(blocks, np.zeros(1, int), double_double(np.ones((1, 2048)))).values
    assert (found.hi[0, 0], found.lo[0, 0]) == (1024, 2.0**-50)


def test_double_double_scores_take_the_larger_vector():
    small, large = double_double(np.array([1e-9])), double_double(np.array([1e9]))
    for pair in ((small, large), (large, small)):
        scores = kernel_scores(dg.svr(None, [0], kernel=[[1]]), DOUBLE_DOUBLE, *pair)
        assert scores.magnitude[0] >= 1e9 and scores.radius[0] >= 1e9 * 2.0**-75


def test_a_claimed_slack_picks_its_own_intercept():
    problem = dg.soft_svm([[0], [0]], [1, -1])  # every b from −1 to 1 is best
    report = certify(problem, Candidate(np.array([1.0, -1]), slack=np.array([0.5, 1.5])))
    assert (report.verdict, report.b) == ("optimal", 0.5)


def test_a_double_double_result_cannot_be_written_into_floats():
    with pytest.raises(TypeError):
        np.add(double_double(np.ones(1)), 1, out=np.zeros(1))


def test_multipliers_given_as_fractions_were_not_rounded():
    problem, beta = dg.soft_svm([[2**30 - 1], [2**30 + 1]], [-1, 1]), np.array([-0.5, 0.5])
    for given, explains in ((beta, True), (np.array([F(-1, 2), F(1, 2)]), False)):
        found = measured(problem, Candidate(given, b=1e-6 - 2**30), RATIONAL)
        assert evidence.rounded_multipliers_explain(problem, found, F(1e-9)) == explains
