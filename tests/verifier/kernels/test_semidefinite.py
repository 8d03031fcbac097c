"""Matrices that are nearly semidefinite: what is proved about them, and that bounds on them never cross."""

import math
from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import fractions
from dualgap.verifier import certify
from dualgap.verifier.batch import prove_many
from dualgap.verifier.kernels import semidefinite, values_of
from dualgap.verifier.kernels.base import rational
from dualgap.verifier.kernels.semidefinite import indefiniteness
from dualgap.verifier.rounding.arithmetic import FLOAT
from tests.examples import SIX_X, SIX_Y

U, NEARLY = FLOAT.u, np.array([[1, 1 + 1e-15], [1 + 1e-15, 1]])
ROWS = np.random.default_rng(0).normal(size=(20, 3))


def values(kernel, X=None):
    return values_of(dg.svr(X, np.zeros(len(kernel if X is None else X)), kernel=kernel))


@pytest.mark.parametrize(
    ("X", "kernel"),
    [(None, NEARLY), ([[0], [1]], lambda A, B: NEARLY), ([[1], [1 + 2.0**-30]], dg.Polynomial(1, 1, -1e-15))],
)
@pytest.mark.parametrize("C", [1, 1e9, 1e15, 1e18])
def test_no_two_bounds_cross(X, kernel, C):
    problem = dg.soft_svm(X, [1, -1], C=C, kernel=kernel)
    reports = [dg.solve(problem), dg.solve(problem, exact=True)]
    for share in (1, 0.5, 1e-3):
        reports.append(dg.check(problem, alpha=[share * C] * 2))
        reports.append(certify(problem, Candidate(np.zeros(2), coefficients=share * C * np.array([-1.0, 1]))))
    assert max(report.dual for report in reports) <= min(report.primal for report in reports)
    assert all("assumed to be positive semidefinite" in report.notes[0] for report in reports)
    many = prove_many(problem, np.array([[C, -C]], float), np.array([C], float), np.ones((1, 2)))
    assert many.dual[0] <= min(report.primal for report in reports)


def test_a_charge_that_hides_the_gap_is_named():
    small, large = (dg.check(dg.soft_svm(None, [1, -1], C=C, kernel=NEARLY), alpha=[C, C]) for C in (1, 1e9))
    assert (small.verdict, large.verdict) == ("optimal", "undecided")
    assert "eigenvalue as low as" in large.reason


@pytest.mark.parametrize("exact", [False, True])
def test_each_bound_is_charged_for_its_own_point(exact, monkeypatch):
    monkeypatch.setattr("dualgap.verifier.evidence.indefiniteness", lambda *arguments: 0.25)
    problem = dg.ridge([[0], [0]], [1, -1], C=0.5)
    point = Candidate(np.array([0.5, -0.5]), coefficients=np.array([1.0, -1]))
    report = certify(replace(problem, kernel=Precomputed(np.eye(2))), point, exact=exact)
    assert (report.primal, report.dual) == pytest.approx((1 + 1.02 * 0.25 * 2, 0.5 - 1.02 * 0.25 * 0.5))


def test_many_fits_are_charged_too(monkeypatch):
    monkeypatch.setattr("dualgap.verifier.batch.indefiniteness", lambda *arguments: 0.25)
    problem, charge = dg.kernel_ridge(None, [1, -1], C=0.5, kernel=np.eye(2)), 1.02 * 0.25 * 0.5
    many = prove_many(problem, np.array([[0.5, -0.5]]), np.array([0.5]), np.ones((1, 2)))
    assert (many.gap[0], many.dual[0]) == pytest.approx((2 * charge, 0.5 - charge))
    assert many.primal[0] == pytest.approx(0.5 + charge)


@pytest.mark.parametrize("kernel", [np.outer(SIX_X, SIX_X), np.outer(SIX_X, SIX_X) + np.eye(6)])
def test_a_matrix_that_is_proved_semidefinite_costs_nothing(kernel):
    report = dg.solve(dg.soft_svm(None, SIX_Y, kernel=kernel), exact=True)
    assert (report.verdict, report.exact.objective is None) == ("optimal", False)
    assert "semidefinite" not in str(report.notes)


def test_a_report_says_that_a_matrix_was_made_symmetric():
    report = dg.solve(dg.soft_svm(None, [1, -1], kernel=np.array([[1, 1e-12], [0, 1]])))
    assert (report.verdict, len(report.notes)) == ("optimal", 1)
    assert "transpose by up to 1e-12" in report.notes[0]


def is_definite(found, delta):
    K = found.exact(*[np.arange(found.problem.n_samples)] * 2)
    for n in range(K.nrows()):
        K[n, n] += rational(delta)
    return min((-K).charpoly().coeffs()) > 0


@pytest.mark.parametrize(
    "found",
    [
        values(ROWS @ ROWS.T),
        values(ROWS @ ROWS.T * 1e-200),
        values(ROWS @ ROWS.T * 1e200),
        values(np.exp(-0.1 * (ROWS[:, :1] - ROWS[:, 0]) ** 2)),
        values(fractions(ROWS @ ROWS.T) / 3),
        values(dg.Polynomial(1, 1, -1e-15), ROWS),
    ],
)
def test_each_method_gives_a_true_bound_and_the_dearer_one_is_tight(found):
    cheap, tight = semidefinite._by_shift(found), semidefinite._by_remainder(found)
    assert cheap == math.inf or is_definite(found, cheap)
    assert is_definite(found, tight) and not is_definite(found, tight / 10)
    assert semidefinite._by_rationals(found) == math.inf
    assert (indefiniteness(found, math.inf), indefiniteness(found, 0)) == (cheap, tight)


def test_the_remainder_past_one_block():
    x = np.random.default_rng(1).integers(-(2**20), 2**20, (1100, 2)).astype(float)
    K = x @ x.T
    K[1050, 3] = K[3, 1050] = K[3, 1050] + 64  # so that the least eigenvalue is about −64
    assert 63 < semidefinite._by_remainder(values_of(unchecked(K))) < 200


def unchecked(K):
    return replace(dg.svr(np.zeros((len(K), 1)), np.zeros(len(K))), kernel=Precomputed(K))


def test_the_roundings_of_the_factorisations():
    after = semidefinite._after_cholesky
    assert after(np.array([3.0, -1]), U, 95) / U == pytest.approx(1.02 * (1 + 1.02 * 400))
    assert after(np.ones(2), -1e-3, 2) == 0
    assert after(np.ones(2), 2.0, 2**50) == pytest.approx(1.02 * (2 + 1.02 * 6 / 8))
    assert after(np.zeros(2), 0.0, 10) >= 100 * FLOAT.tiny
    T, error = semidefinite._remainder(values(4 * np.eye(4)))
    assert np.allclose(T, 4 * np.eye(4) * 2.0**-19, rtol=1e-5, atol=0)
    assert error / U == pytest.approx(1.02 * 6 * 2.0**-23 * 16, rel=1e-4)
    assert semidefinite._remainder(values(np.zeros((4, 4))))[1] >= 4 * FLOAT.tiny


def test_exact_arithmetic_is_for_small_ranks_and_is_asked_for_on_many_rows(monkeypatch):
    ones = values(np.ones((70, 70)))
    assert indefiniteness(ones, 0) > 0 == indefiniteness(ones, F(0), exact=True)
    monkeypatch.setattr(semidefinite, "MAX_EXACT_RANK", 1)
    assert semidefinite._by_rationals(values(np.eye(2))) == math.inf


def test_a_ray_must_cancel_against_every_row_of_a_matrix():
    K = np.array([[1, 1, 0], [1, 1, 1e-9], [0, 1e-9, 1]])
    assert not values(K).cancels(np.arange(2), np.array([F(1), F(-1)]))
    assert values(np.ones((3, 3))).cancels(np.arange(2), np.array([F(1), F(-1)]))


@pytest.mark.parametrize("C", [1, 30, 1000])
@pytest.mark.parametrize(("N", "d"), [(100, 2), (300, 13), (900, 5)])
def test_the_singular_matrix_of_a_linear_kernel_is_optimal_at_an_ordinary_C(N, d, C):
    rng = np.random.default_rng(N)
    X = rng.normal(size=(N, d))
    y = np.sign(X[:, 0] + rng.normal(size=N))
    report, linear = dg.solve(dg.soft_svm(None, y, C=C, kernel=X @ X.T)), dg.solve(dg.soft_svm(X, y, C=C))
    assert (report.verdict, report.primal) == ("optimal", pytest.approx(linear.primal, rel=2e-9))
    assert "assumed to be positive semidefinite" in report.notes[0]
