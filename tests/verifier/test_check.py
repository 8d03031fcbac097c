"""`check` on the six points, with the known optimum: w = 1/2, b = −5/2, α = (0, 5/8, 1, 1, 5/8, 0)."""

from fractions import Fraction as F

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import dualgap as dg
from tests.examples import SIX_X, SIX_Y

SIX = dg.soft_svm(SIX_X, SIX_Y, C=1)
ALPHA = [0, 0.625, 1, 1, 0.625, 0]
LINE = dg.svr([[1], [2], [3]], [1, 2, 3], epsilon=0.5)  # w = 1/2, b = 1, β = (−1/4, 0, 1/4)
PAIR = dg.hard_svm([[1], [-1], [3]], [1, -1, 1])  # w = 1, b = 0, α = (1/2, 1/2, 0)


def conditions(report):
    return {fault.condition: fault.rows for fault in report.faults}


@pytest.mark.parametrize(
    "answer",
    [
        {"alpha": ALPHA},
        {"alpha": ALPHA, "b": -2.5},
        {"beta": np.multiply(ALPHA, SIX_Y)[None], "b": [-2.5]},
        {"w": [0.5]},
        {"w": [F(1, 2)], "b": F(-5, 2), "xi": [0, 0, 1.5, 1.5, 0, 0]},
        {"b": -2.5},
    ],
)
def test_the_optimum_is_accepted_however_it_is_given(answer):
    report = dg.check(SIX, **answer)
    assert report.verdict == "optimal"
    assert report.dual <= 25 / 8 <= report.primal
    assert report.b == pytest.approx(-2.5)
    assert report.roles.tolist() == ["non_sv", "free", "bounded", "bounded", "free", "non_sv"]
    assert not report.faults


def test_b_from_a_bounded_support_vector_is_named():
    report = dg.check(SIX, alpha=ALPHA, b=-1)  # margins 1, −1/2, 1, −2, 5/2, 4
    assert (report.verdict, report.at_fault) == ("not-optimal", "primal")
    assert report.primal == pytest.approx(1 / 8 + 1.5 + 3)
    assert report.b_range == (-2.5, -2.5)
    assert conditions(report) == {"intercept": (), "complementary_slackness": (4, 1)}
    assert report.kkt.pairs["α(1 − ξ − yf)"].tolist() == [0, 0, 0, 0, -0.625 * 1.5, 0]
    assert report.kkt.pairs["(C − α)ξ"].tolist() == [0, 0.375 * 1.5, 0, 0, 0, 0]
    assert report.kkt.complementary_slackness == 0.625 * 1.5
    assert "b = -2.5 would lower" in str(report)


@pytest.mark.parametrize(("change", "row"), [({2: 1.001, 3: 1.001}, 2), ({0: -0.001, 5: -0.001}, 0)])
def test_alpha_outside_its_box_is_not_optimal_though_its_clipped_copy_is(change, row):
    alpha = [change.get(n, value) for n, value in enumerate(ALPHA)]
    report = dg.check(SIX, alpha=alpha, w=[0.5], b=-2.5)
    assert report.relative_gap < 1e-12
    assert (report.verdict, report.at_fault) == ("not-optimal", "dual")
    assert set(conditions(report)["dual_feasibility"]) == set(change)
    assert report.kkt.samples["dual_feasibility"][row] == pytest.approx(0.001)


def test_a_broken_equality_is_named_and_the_bound_still_holds():
    report = dg.check(SIX, alpha=[0, 0.625, 1, 1, 0.625, 1], w=[0.5], b=-2.5)
    assert report.verdict == "not-optimal"
    assert report.kkt.dual_feasibility == pytest.approx(1)
    assert "Σyα is 1" in report.reason
    assert report.dual <= 25 / 8


def test_a_poor_alpha_says_nothing_against_a_good_w():
    report = dg.check(SIX, alpha=np.zeros(6), w=[0.5], b=-2.5)
    assert (report.verdict, report.at_fault) == ("not-optimal", "dual")
    assert report.kkt.stationarity == 0.5
    assert "0.5 away" in report.faults[-1].message


def test_both_sides_can_be_at_fault():
    assert dg.check(SIX, alpha=np.zeros(6), w=[1], b=-5).at_fault == "both"


@pytest.mark.parametrize(
    ("xi", "condition", "row"),
    [([0, 0, 1, 1.5, 0, 0], "primal_feasibility", 2), ([0, 0, 1.5, 1.5, 0, 0.1], "slack", 5)],
)
def test_a_claimed_slack_is_judged(xi, condition, row):
    report = dg.check(SIX, alpha=ALPHA, b=-2.5, xi=xi)
    assert report.verdict == "not-optimal"
    assert conditions(report) == {condition: (row,)}
    assert report.kkt.primal_feasibility == (0.5 if row == 2 else 0)


@pytest.mark.parametrize(
    ("b", "verdict"), [(-2.21, "not-optimal"), (-2.2, "optimal"), (-1.8, "optimal"), (-1.79, "not-optimal")]
)
def test_both_ends_of_a_range_of_b_are_optimal_and_no_more(b, verdict):
    assert dg.check(dg.soft_svm(SIX_X, SIX_Y, C=F(1, 5)), w=[0.4], b=b).verdict == verdict


def test_svr_takes_both_multipliers():
    assert dg.check(LINE, alpha=([0.25, 0, 0], [0, 0, 0.25]), b=1).verdict == "optimal"
    assert dg.check(LINE, alpha=([0, 0, 0.25], [0.25, 0, 0]), b=1).verdict == "not-optimal"
    overlapping = dg.check(LINE, alpha=([0.25, 0.1, 0], [0, 0.1, 0.25]), b=1)
    assert (overlapping.verdict, overlapping.at_fault) == ("not-optimal", "dual")
    assert overlapping.dual == pytest.approx(1 / 8 - 2 * 0.5 * 0.1)
    assert conditions(overlapping) == {"complementary_slackness": (1,)}


@pytest.mark.parametrize("shift", [-0.1, 0.9])
def test_svr_multipliers_must_each_be_in_the_box(shift):
    no_tube = dg.svr([[1], [2], [3]], [1, 2, 3], epsilon=0)
    report = dg.check(no_tube, alpha=np.add([[0.5, 0, 0], [0, 0, 0.5]], shift), b=0)
    assert report.verdict == "not-optimal"
    assert 0 in conditions(report)["dual_feasibility"]


@pytest.mark.parametrize("w", [0.5, 1 - 1e-7, -1])
def test_a_violated_hard_margin_is_shown_as_given(w):
    report = dg.check(PAIR, w=[w], b=0, alpha=[0.5, 0.5, 0])
    assert (report.verdict, report.at_fault) == ("not-optimal", "primal")
    assert report.w.tolist() == [w]
    assert report.kkt.primal_feasibility == pytest.approx(max(1 - w, 1 - 3 * w))
    assert {0, 1} <= set(conditions(report)["primal_feasibility"])
    assert report.primal is None or report.primal >= 0.5


def test_a_hard_margin_missed_by_rounding_is_accepted():
    assert dg.check(PAIR, w=[1 - 1e-15], b=0).verdict == "optimal"
    assert dg.check(PAIR, w=[1 + 1e-7], b=0).verdict == "not-optimal"


def test_any_answer_to_inseparable_data_is_told_so():
    assert dg.check(dg.hard_svm(SIX_X, SIX_Y), w=[1], b=-5).verdict == "infeasible"
    assert dg.check(dg.hard_svm(SIX_X, SIX_Y), alpha=ALPHA).verdict == "infeasible"


def test_fractions_give_a_gap_of_exactly_zero():
    problem = dg.soft_svm(SIX_X, SIX_Y, C=F(1, 20))
    report = dg.check(problem, alpha=[F(1, 100), *[F(1, 20)] * 4, F(1, 100)], b=-1)
    assert report.exact.objective == F(1, 5)


def test_digits_lost_in_w_from_alpha_are_not_held_against_alpha():
    X, y = load_breast_cancer(return_X_y=True)
    optimum = dg.verify(dg.soft_svm(X[:200:5, :4] * 1e3, y[:200:5], C=10), exact=True)
    alone = dg.check(optimum.problem, alpha=optimum.alpha, b=optimum.b)
    assert alone.verdict == "undecided"
    assert "give w as well" in alone.reason
    assert dg.check(optimum.problem, alpha=optimum.alpha, w=optimum.w, b=optimum.b).verdict == "optimal"


def test_a_small_objective_is_judged_relatively():
    problem = dg.soft_svm(SIX_X, SIX_Y, C=1e-12)
    assert dg.check(problem, alpha=np.zeros(6), w=[0], b=0).verdict == "not-optimal"
