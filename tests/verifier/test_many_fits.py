"""The proof of many fits at once: its scores against the oracle, and its bounds on scores given by hand."""

from dataclasses import replace
from fractions import Fraction as F
from functools import partial

import numpy as np
import pytest

import dualgap as dg
from benchmarks.oracle import Oracle
from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import fractions
from dualgap.verifier import batch
from dualgap.verifier.batch import Batch, _linear, prove_many, with_kernel
from dualgap.verifier.bounds import LOSS_ROUNDINGS
from dualgap.verifier.intercept import intercept_range, intercept_ranges
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.linear import LinearValues
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from tests.examples import SIX_X, SIX_Y
from tests.verifier.test_enclosures import CASES, built, long_sum

U, BETA, G = FLOAT.u, np.array([0, -0.625, 1, -1, 0.625, 0]), np.ravel(SIX_X) / 2


@pytest.mark.parametrize("name", CASES)
def test_the_exact_scores_lie_within_the_radius(name):
    problem, first, second, oracle = built(name)
    beta = np.array([first, second / 1e9])
    with np.errstate(all="ignore"):
        values, radius = (_linear if problem.is_linear else with_kernel)(problem, beta)
    largest = max(oracle.K[n][n] for n in range(12))
    for k, row in enumerate(beta):
        assert (abs(fractions(values[k]) - oracle.scores(Candidate(row, b=0))[0]) <= radius[k]).all()
        assert radius[k].max() <= 1e5 * U * np.abs(row).sum() * largest + 1e-150
    longest = values_of(problem).max_length
    assert largest <= F(longest) * abs(F(longest)) <= 1.1 * largest + 1e-150


def test_a_long_sum_of_a_split_gaussian(monkeypatch):
    problem, beta, rows, truth = long_sum()
    fine = with_kernel(problem, beta[None])
    monkeypatch.setattr(batch, "FINE_ABOVE", np.inf)
    coarse = with_kernel(problem, beta[None])
    for values, radius in (fine, coarse):
        assert (abs(fractions(values[0, rows]) - truth) <= radius[0, rows]).all()
    assert (fine[1] < coarse[1] / 3).all()


def test_the_radius_covers_the_textbook_worst_case():
    X, beta = np.array([[1.0, -2], [-3, 1], [1, 1]]), np.array([[-1.0, 2, -1]])
    floor = (3 + 2 + 4) * U * np.abs(beta) @ np.abs(X) @ np.abs(X).T
    assert (_linear(dg.svr(X, np.zeros(3)), beta)[1] >= floor).all()
    K, beta = np.diag([4.0, 1e-30]), np.array([[-8.0, -1e-30]])
    radius = with_kernel(dg.svr(None, np.zeros(2), kernel=K), beta)[1][0]
    # K as a fraction. The tails are relative to the largest multiplier, and to each column of K.
    assert 2 * U * 32 <= radius[0] < 3 * U * 32
    assert 37 * U * 2.0**-22 * 8e-30 <= radius[1] < U * 2.0**-15 * 8e-30


def judged(monkeypatch, problem, beta, values, radius=0.0, longest=10.0):
    given = np.array([values], float), np.full((1, len(beta)), radius)
    monkeypatch.setattr(LinearValues, "max_length", longest)
    monkeypatch.setattr(batch, "_linear", lambda problem, beta: given)
    return prove_many(problem, np.array([beta], float), np.array([problem.C]), problem.weights[None])


def test_each_bracket_is_taken_at_its_worse_end(monkeypatch):
    found = judged(monkeypatch, dg.soft_svm(SIX_X, SIX_Y), BETA, G, radius=0.25)
    gap = 1.02 * 2 * 0.625 * 0.25  # only a free row's bracket can be positive
    assert found.gap == pytest.approx([gap])
    # The gains, less the most that ½‖w‖² can be.
    assert found.dual == pytest.approx([3.25 - (1 / 4 + 1.02 * 3.25 * 0.25) / 2])
    assert found.b_range.tolist() == [[-2.5, -2.5]]


@pytest.mark.parametrize("sign", [1, -1])
def test_an_imbalance_is_charged_to_b_to_the_gains_and_to_the_norm(monkeypatch, sign):
    """b = ±5 and each row's slack is 98. Σβ = ±1/2, and βᵀKβ = 4."""
    problem = dg.svr([[0], [0]], sign * np.array([-87, 113]), C=2, epsilon=2)
    found = judged(monkeypatch, problem, sign * np.array([-1.5, 2]), sign * np.array([8, 8]))
    gains = 1.5 * 85 + 2 * 111
    cost = 1.02 * (gains / 3.5 + 5 * (2 + 5 / 2))
    assert found.gap == pytest.approx([1.02 * (0.5 * 98 + 0.5 * 5) + cost])
    assert found.dual == pytest.approx([gains - 2 - cost])


@pytest.mark.parametrize(
    ("problem", "beta", "optimum"),
    [
        (dg.soft_svm(SIX_X, SIX_Y), BETA, F(25, 8)),
        (dg.soft_svm([*SIX_X, [-50]], [*SIX_Y, 1], sample_weight=[1] * 6 + [0]), [*BETA, 1], F(25, 8)),
        (dg.soft_svm(SIX_X, SIX_Y, C=0.25, sample_weight=[4] * 6), BETA, F(25, 8)),
        (dg.svr([[1], [2], [3]], [-1, -2, -3], epsilon=0.5), [0.25, 0, -0.25], F(1, 8)),
        (dg.ridge([[1]], [-2], C=0.5), [-1], 1),
    ],
)
def test_the_optimum_is_proved_and_a_point_near_it_is_not(problem, beta, optimum):
    betas = np.outer([1, 0.999], beta)
    found = prove_many(problem, betas, np.full(2, problem.C), np.tile(problem.weights, (2, 1)))
    assert found.proves(1e-9).tolist() == [True, False]
    assert optimum * (1 - 1e-11) < found.dual[0] < optimum * (1 - 20 * U)
    assert found.dual[1] <= optimum
    b = found.b_range[1].mean()
    assert (
        Oracle(problem).primal(Candidate(betas[1] * (problem.weights > 0), b=b))[0] - optimum <= found.gap[1]
    )


@pytest.mark.parametrize(("y", "g", "epsilon"), [(-1e6, 0, 0), (0, -1e6, 0), (0, 0, 1e6)])
def test_every_part_of_a_residual_can_round(monkeypatch, y, g, epsilon):
    """Both rows are on the tube, and with C = 2¹⁰ the allowance of a score shows above that of the sums."""
    problem = dg.svr([[0], [0]], [y - epsilon - 1, y + epsilon + 1], C=2**10, epsilon=epsilon)
    found = judged(monkeypatch, problem, [-0.5, 0.5], [g - 1, g + 1])
    assert 6 <= found.gap[0] / (2 * 2**10 * U * 2e6) < 13
    blurred = judged(monkeypatch, problem, [-0.5, 0.5], [g - 1, g + 1], radius=1e-8)
    assert blurred.gap[0] >= found.gap[0] + 2 * 1023.5 * 1e-8


def test_every_term_of_the_sums_can_round(monkeypatch):
    """The loss is 1/2, |β|(|f| + |y|) is 3 and the gain is 3/2. The optimum is 1."""
    found = judged(monkeypatch, dg.ridge([[1]], [-2], C=0.5), [-1], [-1])
    allowance = 4 * LOSS_ROUNDINGS * U * 5
    assert found.gap[0] == pytest.approx(allowance, rel=0.05, abs=0)
    assert 1.5 * allowance < 1 - found.dual[0] < 1.6 * allowance
    assert 1.5 * allowance < found.primal[0] - 1 < 1.6 * allowance


def test_a_long_sum_of_equal_terms_does_not_drift():
    entry, beta = 1e9 / 7, np.full((1, 1024), 0.1)
    problem = replace(dg.svr(beta.T, beta[0]), kernel=Precomputed(np.full((1024, 1024), entry)))
    values, radius = with_kernel(problem, beta)
    assert abs(F(values[0, 0]) - 1024 * F(entry) * F(0.1)) <= radius[0, 0]


@pytest.mark.parametrize(
    ("y", "beta", "longest"),
    [(1e-70, 1e-70, 1), (1e70, 1e70, 1), (1, 1, 1e70), (1, 1, 1e-70), (1e-40, 1e-40, 1)],
)
def test_sizes_near_underflow_or_overflow_are_left_to_certify(monkeypatch, y, beta, longest):
    problem = dg.ridge([[1]], [2 * y], C=0.5)
    assert judged(monkeypatch, problem, [beta], [y], longest=longest).gap[0] == np.inf


@pytest.mark.parametrize("weight", [1, 1e70])
def test_one_cost_near_overflow_is_enough(monkeypatch, weight):
    """The second row lies well inside the tube, so its cost is in none of the sums."""
    problem = dg.svr([[0]] * 3, [-2, 0, 2], epsilon=1, sample_weight=[1, weight, 1])
    assert judged(monkeypatch, problem, [-0.5, 0, 0.5], [-1, 0, 1]).proves(1e-9) == (weight == 1)


def test_a_proof_needs_a_finite_bound_and_a_gap_that_is_not_negative():
    gap, dual = np.array([0.9, 1.1, -0.1, 1]), np.array([10, 10, 10, np.inf])
    assert Batch(gap, gap, gap, gap, dual, dual + gap, gap).proves(0.1).tolist() == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "model", [dg.soft_svm, dg.svr, partial(dg.quantile, tau=0.2), dg.ridge, dg.one_class]
)
@pytest.mark.parametrize("choices", [(0, 1), (0, 1, 3), (2, 7)])
def test_the_intercepts_of_many_fits_are_those_of_each(model, choices):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(12, 1)), np.resize([1.0, -1], 12), 1.0 * rng.choice(choices, (9, 12))
    scores = rng.normal(size=(9, 12))
    if 0 in choices:
        weights[:2] = y > 0, y < 0
    problem = model(X) if model is dg.one_class else model(X, y)
    fits = [replace(problem, weights=own) for own in weights]
    each = [
        list(intercept_range(fit, terms_of(fit, FLOAT), own)) for fit, own in zip(fits, scores, strict=True)
    ]
    assert intercept_ranges(problem, terms_of(problem, FLOAT), weights, scores).tolist() == each
