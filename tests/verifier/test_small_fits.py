"""Many small fits on one Gram matrix: its entries, their scores and their bounds against exact arithmetic."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from benchmarks.oracle import Oracle
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fractions
from dualgap.solvers.decomposition.many_small import solve_small
from dualgap.verifier import small_fits
from dualgap.verifier.intercept import intercept_range
from dualgap.verifier.kernels import values_of
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.small_fits import BoundedGram, SmallFits, bounded_gram, prove_small, reason_of
from tests.examples import SIX_X, SIX_Y

U, BETA = FLOAT.u, np.array([0, -0.625, 1, -1, 0.625, 0])
KERNELS = [dg.Linear(), dg.Polynomial(3, F(1, 3), 1), dg.Gaussian(0.3), dg.Laplacian(0.3)]


def drawn(kernel, C=3, N=14):
    """A problem, and three fits on eight of its rows; the second has weights, and the third is padded."""
    random = np.random.default_rng(N)
    problem = dg.soft_svm(random.normal(size=(N, 3)) + 1, np.arange(N) % 2, C=C, kernel=kernel)
    rows = np.array([random.permutation(N)[:8] for _ in range(3)])
    weights = np.array([np.ones(8), random.uniform(0.1, 2, 8), np.arange(8) < 6])
    return problem, SmallFits(rows, np.tile([1.0, -1], (3, 4)), weights)


def alone(problem, fits, k):
    X, y = problem.X[fits.rows[k]], fits.y[k]
    return dg.soft_svm(X, y, C=problem.C, kernel=problem.kernel, sample_weight=fits.weights[k])


def six(beta, tol=1e-9, weights=(1,) * 6, C=1):
    fits = SmallFits(np.arange(6)[None], np.array([SIX_Y], float), np.array([weights], float))
    return prove_small(bounded_gram(dg.soft_svm(SIX_X, SIX_Y, C=C)), fits, np.array([beta], float), tol)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_the_exact_entries_and_scores_lie_within_their_errors(kernel):
    problem, fits = drawn(kernel)
    gram, K = bounded_gram(problem), np.array(Oracle(problem).K, dtype=object)
    assert abs(fractions(gram.matrix) - K).max() <= gram.error <= 1e3 * U * gram.largest
    assert abs(gram.matrix).max() <= gram.largest <= 1.01 * abs(K).max()
    beta = np.random.default_rng(0).normal(size=(3, 8)) * fits.weights
    values, radius = small_fits._scores(gram, fits.rows, beta)
    for rows, own, found, allowed in zip(fits.rows, beta, values, radius, strict=True):
        assert abs(fractions(found) - K[np.ix_(rows, rows)] @ fractions(own)).max() <= allowed[0]
        assert allowed[0] == gram.radius(np.count_nonzero(own), abs(own).sum())


def test_the_errors_cover_the_textbook_worst_case():
    problem = dg.soft_svm([[1], [4]], [0, 1], kernel=dg.Polynomial(2, 1, 0))
    gram, each = bounded_gram(problem), values_of(problem).float_blocks(np.zeros(32, int)).error
    assert gram.error == pytest.approx(2 * each.max() * 256, rel=1e-9, abs=0)
    assert (
        bounded_gram(replace(problem, X=np.zeros((2, 1)), kernel=dg.Polynomial(9, 1, 0))).error >= FLOAT.tiny
    )
    given = BoundedGram(problem, gram.matrix, 8 * U, 4)
    assert given.radius(3, 5) == pytest.approx(1.02 * (8 + 3 * 4) * U * 5, rel=1e-9, abs=0)
    assert given.radius(3, 0) == pytest.approx(1.02 * 3 * FLOAT.tiny, rel=1e-9, abs=0)


def test_a_matrix_of_several_blocks_is_whole():
    X = np.random.default_rng(0).normal(size=(1100, 2))
    X[500] = 30
    gram = bounded_gram(dg.soft_svm(X, X[:, 0] > 0))
    np.testing.assert_allclose(gram.matrix, X @ X.T, atol=1e-12)
    assert gram.largest == pytest.approx(1800)
    spread = dg.soft_svm(X, X[:, 0] > 0, kernel=dg.Gaussian(1))
    assert (
        bounded_gram(spread).error
        >= 1.99 * values_of(spread).float_blocks(np.arange(1120) % 1100).error.max()
    )


@pytest.mark.parametrize("C", [0.01, 3, 1000])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("spoil", [0, 1e-4])
def test_the_bounds_hold_the_exact_optimum_and_the_points_own_value(kernel, C, spoil):
    problem, fits = drawn(kernel, C)
    gram = bounded_gram(problem)
    beta = solve_small(gram, fits) * (1 + spoil * np.random.default_rng(1).normal(size=(3, 8)))
    proofs = prove_small(gram, fits, beta, 10 if spoil else 1e-7)
    assert sum(map(bool, proofs.findings)) >= (1 if spoil else 3)
    for k, found in enumerate(proofs.findings):
        if found is not None:
            own = alone(problem, fits, k)
            low, high = dg.solve(own, exact=True).exact.enclosure
            assert found["dual"] <= low and high <= found["primal"] + F(1, 10**30)
            point = Candidate(proofs.beta[k], b=found["b"])
            assert Oracle(own).primal(point)[0] <= found["primal"]
            np.testing.assert_allclose(proofs.scores[k], own.gram() @ point.beta + point.b, atol=1e-8)


def test_the_optimum_is_proved_and_a_point_near_it_is_not():
    found = six(BETA).findings[0]
    assert F(25, 8) * (1 - 1e-11) < found["dual"] < F(25, 8) < found["primal"] < F(25, 8) * (1 + 1e-11)
    assert (found["verdict"], found["b"], found["b_range"]) == ("optimal", -2.5, (-2.5, -2.5))
    report = dg.Report(problem=None, reason="", **found)
    assert reason_of(report).startswith("the optimum is 3.125, to a relative gap of")
    for wrong in (0.999 * BETA, BETA + 1e-6 * np.eye(6)[4], np.full(6, np.nan), np.zeros(6)):
        assert six(wrong).findings == [None]


def test_the_verdict_needs_the_two_bounds_within_tol():
    found = six(BETA).findings[0]
    width = (found["primal"] - found["dual"]) / found["dual"]
    assert six(BETA, 1.03 * width).findings[0] and not six(BETA, 1.01 * width).findings[0]


def test_multipliers_are_cut_to_their_box():
    assert six(BETA * [1, 1, 9, 9, 1, 1], weights=(0.25,) * 6, C=4).beta.tolist() == [BETA.tolist()]
    assert six([-1, *BETA[1:]], weights=(0, 1, 1, 1, 1, 1)).findings[0] is not None


@pytest.mark.parametrize("unit", [1, 0.1, 2.0**53])
def test_the_range_of_b_is_that_of_one_fit_at_a_time(unit):
    random = np.random.default_rng(0)
    y, values = random.choice([-1.0, 1], (200, 9)), random.normal(size=(200, 9))
    weights = random.integers(0, 3, y.shape) * unit + (unit > 1) * random.integers(0, 2, y.shape)
    weights[::2, 0] = 1
    weights[1::4] = unit
    weights[0], weights[1] = y[0] > 0, y[1] < 0
    found = small_fits._intercept_ranges(SmallFits(y, y, weights), values)
    for signs, own, scores, ends in zip(y, weights, values, found, strict=True):
        if len(set(signs[own > 0])) < 2:
            assert np.isnan(ends).all()
        else:
            problem = dg.soft_svm(signs[:, None], signs, sample_weight=own)
            assert tuple(ends) == intercept_range(problem, terms_of(problem, FLOAT), scores)
