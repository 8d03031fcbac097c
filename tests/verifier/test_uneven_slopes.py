"""The intercept and the KKT conditions of a loss whose two slopes differ."""

from fractions import Fraction

import pytest

import dualgap as dg


@pytest.mark.parametrize("route", [dg.verify, dg.solve])
@pytest.mark.parametrize(
    ("tau", "weights", "b_range", "optimum"),
    [
        (Fraction(2, 3), None, (2, 3), 1),
        (2 / 3, None, (2, 2), 1),  # the float is just below two thirds
        (0.5, [2, 1, 1], (1, 2), 1.5),
        (0.5, [0.2, 0.1, 0.1], (1, 2), 0.15),
        (0.5, [0.1, 0.1, 0.1], (2, 2), 0.1),
        (Fraction(1, 10), None, (1, 1), 0.3),
        (0.25, [0.1, 0.1, 0.2], (1, 2), 0.125),
    ],
)
def test_without_features_b_is_a_quantile(route, tau, weights, b_range, optimum):
    report = route(dg.quantile([[0]] * 3, [1, 2, 3], tau=tau, sample_weight=weights))
    assert (report.verdict, report.b_range) == ("optimal", b_range)
    assert report.primal == pytest.approx(optimum, rel=1e-9)


def test_the_slopes_are_tau_and_one_less_tau():
    """β = (−0.1, 0.1) is at the lower end of its box, and D = 3·0.1 − 0.1²/2."""
    report = dg.solve(dg.quantile([[0], [1]], [0, 3], tau=Fraction(9, 10)))
    assert report.verdict == "optimal"
    assert report.dual <= Fraction(295, 1000) <= report.primal


def test_a_tau_that_rounds_to_one_keeps_its_other_slope():
    small = Fraction(1, 10**20)
    report = dg.solve(dg.quantile([[0], [0]], [0, 1], tau=1 - small))
    assert report.verdict == "optimal"
    assert report.dual <= small <= report.primal


@pytest.mark.parametrize(("tau", "sign"), [(Fraction(1, 10**6), 1), (1 - Fraction(1, 10**6), -1)])
def test_a_multiplier_past_the_short_end_of_its_box_is_named(tau, sign):
    """The miss is a millionth of that end, and far less of the other multipliers."""
    end = 1e-6 * (1 + 1e-6)
    problem = dg.quantile([[0]] * 3, [0, sign, sign], tau=tau, sample_weight=[1, 1, 10**5])
    report = dg.check(problem, beta=[-sign * (0.1 + end), sign * end, sign * 0.1])
    assert report.verdict != "optimal"
    assert [fault.rows for fault in report.faults if fault.condition == "dual_feasibility"] == [(1,)]
