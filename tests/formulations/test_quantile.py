"""Quantile regression, against exact values and scikit-learn."""

from fractions import Fraction

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import dualgap as dg
from tests.examples import random_data

X, y = random_data("quantile", 0, N=40)
routes = pytest.mark.parametrize("route", [dg.verify, dg.solve])


@routes
def test_two_points_by_hand(route):
    """Σβ = 0 leaves β = (−t, t) with t ≤ min(τ, 1 − τ), and D = t − t²/2 is largest at that end."""
    report = route(dg.quantile([[0], [1]], [0, 1], tau=Fraction(4, 5)), exact=True)
    assert report.exact.beta == (Fraction(-1, 5), Fraction(1, 5))
    assert report.exact.objective == Fraction(9, 50)
    assert report.exact.b_range == (Fraction(4, 5), Fraction(4, 5))
    assert report.roles.tolist() == ["bounded", "free"]


@routes
@pytest.mark.parametrize("tau", [0.03, 0.31, 0.9])
def test_a_large_C_gives_scikit_learns_unregularised_fit(route, tau):
    report = route(dg.quantile(X, y, C=1e4, tau=tau))
    peer = QuantileRegressor(quantile=tau, alpha=0).fit(X, y)
    assert report.verdict == "optimal"
    np.testing.assert_allclose(report.predict(X), peer.predict(X), atol=1e-6)


@routes
@pytest.mark.parametrize("kernel", ["linear", "polynomial", "gaussian"])
@pytest.mark.parametrize("tau", [0.1, 0.8])
def test_the_objective_and_the_share_below_the_fit(route, kernel, tau):
    report = route(dg.quantile(X, y, C=2, tau=tau, kernel=kernel))
    losses = len(y) * mean_pinball_loss(y, report.scores, alpha=tau)
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx(report.w_norm**2 / 2 + 2 * losses, rel=1e-9)
    assert np.mean(y < report.scores - 1e-7) <= tau <= np.mean(y < report.scores + 1e-7)
    assert max(report.kkt.values()) < 1e-7


def test_the_median_is_svr_without_a_tube():
    median, svr = dg.solve(dg.quantile(X, y, C=2)), dg.solve(dg.svr(X, y, C=1, epsilon=0))
    assert median.primal == pytest.approx(svr.primal, rel=2e-9)


def test_check_takes_the_optimum_of_its_own_tau_only():
    best = dg.solve(dg.quantile(X, y, tau=0.8))
    assert dg.check(best.problem, w=best.w).verdict == "optimal"
    assert dg.check(best.problem, alpha=best.alpha).verdict == "optimal"
    other = best.problem.with_parameters(tau=0.2)
    assert dg.check(other, w=best.w, b=best.b).verdict == "not-optimal"
    assert dg.check(other, beta=best.beta).verdict == "not-optimal"


@pytest.mark.parametrize("tau", [0, 1, -0.1, 50, np.nan, "0.5"])
def test_tau_is_strictly_between_zero_and_one(tau):
    with pytest.raises(dg.InputError, match="tau must be"):
        dg.quantile(X, y, tau=tau)


def test_a_box_that_would_underflow_is_refused():
    with pytest.raises(dg.LimitError, match="slope"):
        dg.quantile(X, y, C=1e-200, tau=1e-200)
