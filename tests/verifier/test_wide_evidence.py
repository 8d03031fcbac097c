"""Decisions and figures on evidence whose intervals are so wide that the wrong end shows."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.verifier import certify, evidence
from dualgap.verifier.evidence import _rows_that_count, _trials, _upper_bound, work
from dualgap.verifier.kkt import gap_carriers, residuals
from dualgap.verifier.rounding.arithmetic import FLOAT, RATIONAL, Interval
from dualgap.verifier.verdict import _report, _wrong_intercept
from tests.examples import SIX_X, SIX_Y

SIX, BETA = dg.soft_svm(SIX_X, SIX_Y), np.array([0, -0.625, 1, -1, 0.625, 0])
OPTIMUM = Candidate(BETA, w=np.array([0.5]), b=-2.5)
PAIR, HALVES = dg.hard_svm([[1], [-1], [3]], [1, -1, 1]), np.array([0.5, -0.5, 0])


def span(low, high):
    return Interval(F(low), F(high))


def measured(problem=SIX, point=OPTIMUM, arithmetic=FLOAT, scores=(), **changes):
    found = next(_trials(problem, point, arithmetic, False, None, F(0)))
    return replace(found, scores=replace(found.scores, **dict(scores)), **changes)


def test_a_proof_takes_the_outer_ends():
    wide = measured(primal=span(9, 11), dual=span(10, 10.9))
    assert wide.proves(F(1, 10))
    assert not wide.proves(F(99, 1000))
    assert _upper_bound(wide) == 11


def test_a_refutation_takes_the_inner_ends():
    soft = measured(primal=span(10, 20), dual=span(0, 8))
    hard = measured(PAIR, Candidate(HALVES, b=0.0), scores={"norm": span(20, 40)}, dual=span(0, 8))
    halved = Candidate(HALVES, np.array([0.5]), b=0.0)
    short = measured(PAIR, halved, scores={"radius": np.full(3, 0.3)}, dual=span(0, 9))
    for wide in (soft, hard, short):
        assert wide.exceeds(F(19, 100))
        assert not wide.exceeds(F(21, 100))


def test_a_negative_optimum_is_measured_from_the_same_ends():
    near = measured(primal=span(-10.9, -10), dual=span(-11, -9))
    assert near.proves(F(1, 10))
    assert not near.proves(F(99, 1000))
    far = measured(primal=span(-8, 0), dual=span(-20, -10))
    assert far.exceeds(F(19, 100))
    assert not far.exceeds(F(21, 100))


def test_the_reported_figures_are_rounded_outward():
    wide = measured(primal=span(3, F(19, 3)), dual=span(F(1, 10), 2), scores={"norm": span(1, 4)})
    report = _report(SIX, wide, 1e-9, False)
    assert report.dual < F(1, 10) < F(19, 3) < report.primal
    assert (report.rounding, report.w_norm) == (pytest.approx((10 / 3 + 1.9) / 2), 2)


@pytest.mark.parametrize("primal", [span(3, 5), span(3, 3.05)])
def test_overlapping_intervals_show_nothing(primal):
    wide = measured(point=replace(OPTIMUM, b=-1.0), primal=primal, dual=span(3, 3.1))
    report = _report(SIX, wide, 1e-9, False)
    assert (report.verdict, report.faults) == ("undecided", ())
    assert "hides" in report.reason


def test_b_is_blamed_only_if_another_is_certainly_better():
    blurred = {"radius": np.full(6, 0.1)}  # four rows may each pay 0.1 more than 3.125
    assert not _wrong_intercept(measured(scores=blurred, primal=span(3.5, 9)), 1e-9)
    assert "3.525" in _wrong_intercept(measured(scores=blurred, primal=span(3.6, 9)), 1e-9)[0].message
    assert not _wrong_intercept(measured(scores=blurred, primal=span(3.6, 9)), 0.076 / 3.525)


def test_the_best_b_is_not_blamed_where_the_objective_is_negative():
    report = certify(dg.nu_svm([[1], [-1]], [1, -1], 0.5), Candidate(HALVES[:2], np.array([1.5]), b=0.0))
    assert (report.verdict, report.primal) == ("not-optimal", pytest.approx(1.5**2 / 2 - 1.5))
    assert "intercept" not in [fault.condition for fault in report.faults]


def test_an_exact_figure_needs_a_gap_of_zero_at_the_given_point():
    wide = measured(arithmetic=RATIONAL, primal=span(3.1, 3.2), dual=span(3, 3.15))
    exact = _report(SIX, wide, 0.5, False).exact
    assert (exact.enclosure, exact.objective) == ((3, 3.2), None)
    assert certify(SIX, OPTIMUM).exact is None
    nearly = certify(PAIR, Candidate(HALVES, np.array([1 - 1e-12]), b=0.0), exact=True).exact
    assert (nearly.enclosure, nearly.objective) == ((0.5, 0.5), None)


@pytest.mark.parametrize("rows", [[0, 1], [4, 5]])
def test_an_endless_range_of_b_has_no_exact_figure(rows):
    exact = certify(SIX.subset(rows), Candidate(np.zeros(2)), exact=True).exact
    assert (exact.objective, exact.b_range) == (0, None)


def test_a_point_with_one_long_fraction_is_noted():
    problem = dg.soft_svm([[0], [3]], [-1, 1])
    assert "rounded" in certify(problem, Candidate(np.array([F(-2, 9), F(2, 9)]), b=-1.0)).notes[0]


def test_a_broken_box_is_not_put_down_to_rounding():
    report = certify(SIX, Candidate(BETA + 1e-3 * np.eye(6)[0], b=-2.5))  # at x = 0, so w is unchanged
    assert report.verdict == "not-optimal"
    assert report.reason.endswith("outside its box by up to 0.001")


def test_the_coefficients_reported_are_the_primal_ones():
    problem = dg.soft_svm(SIX_X, SIX_Y, kernel=dg.Polynomial(1, 1, 0))
    assert certify(problem, Candidate(BETA, coefficients=2 * BETA)).coefficients.tolist() == list(2 * BETA)


def carriers(problem, wide, tol):
    return gap_carriers(problem, wide, wide.beta, residuals(problem, wide, wide.beta), tol)


@pytest.mark.parametrize(
    ("tol", "primal", "dual", "rows"),
    [
        (0.01, (0, 999), (0, 0), [(1,)]),
        (0.01, (0, 1001), (0, 0), []),
        (1e-9, (0, 11_000), (1100, 9000), [(1,)]),
        (1e-9, (0, 11_000), (900, 9000), []),
        (1e-9, (5, 5), (0, 0), [(1, 0)]),
    ],
)
def test_only_rows_that_carry_a_share_of_the_gap_are_named(tol, primal, dual, rows):
    problem = dg.ridge(np.zeros((4, 1)), [1, 2, 0.04, 0], C=1)  # at β = 0 each bracket is y²
    wide = measured(problem, Candidate(np.zeros(4)), primal=span(*primal), dual=span(*dual))
    assert [fault.rows for fault in carriers(problem, wide, tol)] == rows


def test_the_messages_give_the_worst_figures():
    assert "α(1 − ξ − yf) reaches 0.938" in certify(SIX, replace(OPTIMUM, b=-1.0)).faults[1].message
    assert "(C − α)ξ reaches 1.5" in certify(SIX, replace(OPTIMUM, beta=0 * BETA)).faults[0].message
    assert certify(PAIR, Candidate(HALVES, np.array([0.75]), b=0.0)).reason.endswith("up to 0.25")
    norms = {"norm": span(1, 9), "dual_norm": span(3, 9)}
    wide = measured(point=replace(OPTIMUM, beta=0 * BETA), scores=norms)
    assert "w is 2 away" in carriers(SIX, wide, 1e-9)[-1].message


def test_stationarity_is_in_the_units_of_w():
    problem = dg.soft_svm([[1, -3], [-1, 2]], [1, -1])  # Σβx = (1, −5/2)
    kkt = certify(problem, Candidate(np.array([0.5, -0.5]), np.array([0.5, -2.25]))).kkt
    assert (kkt.stationarity, kkt.primal_feasibility) == (0.5, 0)
    assert kkt.samples["stationarity"].tolist() == [1.25 / 4, 1 / 3]


def test_the_slack_of_a_row_that_does_not_count_is_free():
    problem = dg.soft_svm([*SIX_X, [-50]], [*SIX_Y, 1], sample_weight=[1] * 6 + [0])
    report = certify(problem, Candidate(np.append(BETA, 0), slack=np.array([0, 0, 1.5, 1.5, 0, 0, 0])))
    assert (report.verdict, report.kkt.primal_feasibility) == ("optimal", 0)


@pytest.mark.parametrize(
    ("share", "exact", "role"), [(0.98, False, "non_sv"), (1.02, False, "free"), (0.98, True, "free")]
)
@pytest.mark.parametrize(("depth", "step"), [(0.02, 0.01), (1, 0.02)])
def test_a_role_is_decided_by_a_short_step_in_the_problems_own_units(depth, step, share, exact, role):
    """The middle row is `depth` inside the tube. Half the targets' range is 4, and max |β| is 2."""
    problem = dg.svr([[1], [2], [3]], [0, 4, 8], C=10, epsilon=depth)
    point = Candidate(np.array([-2, share * step, 2]), np.array([4.0 - depth]), b=2.0 * depth - 4)
    assert certify(problem, point, exact=exact).roles[1] == role


def test_a_wrong_answer_keeps_the_roles_of_its_own_multipliers():
    report = dg.check(SIX, alpha=[0.5] * 6, w=[1], b=-5)
    assert (report.verdict, set(report.roles)) == ("not-optimal", {"free"})


def broken(problem, point, tol, condition="dual_feasibility"):
    faults = certify(problem, point, tol, exact=True).faults
    return [fault.rows for fault in faults if fault.condition == condition]


@pytest.mark.parametrize(
    ("beta", "tol", "rows"),
    [
        ([-4, 2, 2.03, 0], 0.01, []),
        ([-4, 2, 1.95, 0], 0.01, [()]),
        ([-4, 2, 2.03, -0.03], 0.01, []),
        ([-4, 2, 2.05, -0.05], 0.01, [(3,)]),
        ([-0.3 * 64, 0.1 * 64, 0.2 * 64, 0], 1e-30, []),  # float64 can do no better
        ([-100.1 - 1e-14, 100.1 + 1e-14, 0, 0], 1e-30, []),
    ],
)
def test_the_dual_constraints_are_relative_to_the_largest_multiplier(beta, tol, rows):
    problem = dg.soft_svm(np.zeros((4, 1)), [-1, 1, 1, 1], C=100.1)
    assert broken(problem, Candidate(np.array(beta)), tol) == rows


@pytest.mark.parametrize(("overlap", "rows"), [([5, -0.04], []), ([5, -0.06], [(1,)]), ([-5, -0.04], [(0,)])])
def test_both_svr_multipliers_set_the_scale(overlap, rows):
    problem = dg.svr([[0], [0]], [0, 0], C=100)
    assert broken(problem, Candidate(np.zeros(2), overlap=np.array(overlap)), 0.01) == rows


@pytest.mark.parametrize(
    ("targets", "xi", "tol", "rows"),
    [
        ([0, 4], [0.03, 4.07], 0.01, []),
        ([0, 4], [0.05, 4.09], 0.01, [(1, 0)]),
        ([-4, -4], [4.07, 4.09], 0.01, [(1,)]),
        ([0, F(1, 10)], [0, 0.1 + 2e-17], 1e-30, []),
    ],
)
def test_xi_is_relative_to_the_targets_and_to_itself(targets, xi, tol, rows):
    problem = dg.svr([[0], [0]], targets, epsilon=0)
    assert broken(problem, Candidate(np.zeros(2), b=0.0, slack=np.array(xi)), tol, "slack") == rows


@pytest.mark.parametrize(("xi", "blamed"), [(1.7, False), (1.8, True), (1.3, False), (1.2, True)])
def test_xi_is_blamed_only_past_the_radius_of_its_score(xi, blamed):
    point = replace(OPTIMUM, slack=np.array([0, 0, xi, 1.5, 0, 0]))
    report = _report(SIX, measured(point=point, scores={"radius": np.full(6, 0.25)}), 1e-9, False)
    assert (report.verdict == "not-optimal") == blamed


def test_the_work_is_what_the_stated_limits_count():
    X, point = np.eye(6, 3), Candidate(BETA, coefficients=np.eye(6)[0])
    assert work(dg.soft_svm(X, SIX_Y), point) == 50 * 6 * 43
    assert work(dg.soft_svm(X, SIX_Y, kernel="rbf"), point) == 6 * 5 * 43
    assert work(dg.soft_svm(X, SIX_Y, kernel=np.eye(6)), Candidate(BETA)) == 6 * 4 * 40


def test_past_the_limit_of_double_double_exact_arithmetic_is_next(monkeypatch):
    monkeypatch.setattr(evidence, "MAX_DOUBLE_DOUBLE_WORK", 0)
    problem = dg.soft_svm(np.add(SIX_X, 2**10), SIX_Y, kernel=dg.Polynomial(1, 1, 0))
    report = certify(problem, Candidate(BETA, b=-2.5 - 2**9))
    assert (report.verdict, report.arithmetic) == ("optimal", "exact")


def test_without_a_kernel_double_double_has_no_limit(monkeypatch):
    monkeypatch.setattr(evidence, "MAX_DOUBLE_DOUBLE_WORK", 0)
    report = certify(dg.soft_svm(np.add(SIX_X, 2**24), SIX_Y), replace(OPTIMUM, b=-2.5 - 2**23))
    assert (report.verdict, report.arithmetic) == ("optimal", "double-double")


@pytest.mark.parametrize("problem", [dg.soft_svm(SIX_X, SIX_Y, kernel="rbf"), dg.logistic(SIX_X, SIX_Y)])
def test_what_is_irrational_is_never_called_exact(problem):
    assert (
        certify(problem, OPTIMUM if problem.is_linear else Candidate(BETA), exact=True).arithmetic != "exact"
    )


def test_the_better_of_two_unproved_points_is_reported():
    poor = Candidate(np.array([0, -0.5, 1, -1, 0.5, 0]), np.array([0.4]))  # P is 3.28, and 3.125 stretched
    assert certify(SIX, poor, own=True).primal == pytest.approx(3.125)


@pytest.mark.parametrize("offset", [-1000, 0, 1000])
def test_a_stretch_clears_the_margin_in_float64_and_covers_its_own_rounding(offset):
    problem = dg.hard_svm(np.add([[1], [4]], offset), [-1, 1])
    point = Candidate(np.array([-2, 2]) / 9, np.array([0.6]))
    *_, plain, stretched = _trials(problem, point, FLOAT, True, None, F(0))
    assert 2 / 9 < stretched.primal.high < 2 / 9 * (1 + 1e-10)
    # The new w is rounded (4u), and so is each product of a score with the factor (u).
    floor = 10 / 9 * (plain.scores.radius + 5 * FLOAT.u * 0.6 * np.abs(problem.X[:, 0]))
    assert ((floor <= stretched.scores.radius) & (stretched.scores.radius < 2 * floor)).all()
    assert _rows_that_count(stretched) is None


def test_a_second_pass_takes_the_rows_that_may_pay():
    wide = measured(scores={"radius": np.array([0, 0.01, 0, 0, 0, 0])})
    assert _rows_that_count(wide)[1].tolist() == [False, True, True, True, True, False]
    wider = measured(scores={"radius": np.array([0, 0.4, 0, 0, 0, 0])})  # the other two clear it by 1.5
    assert _rows_that_count(wider)[1].all()
    rough = measured(scores={"radius": np.array([0.4, 0, 0, 0, 0, 0]), "rough": np.arange(6) == 0})
    assert _rows_that_count(rough)[1].tolist() == [False, True, True, True, True, False]


@pytest.mark.parametrize("b", [-1e-12, 1e-12])
def test_either_class_may_need_the_stretch(b):
    assert certify(PAIR, Candidate(HALVES, np.ones(1), b=b)).verdict == "optimal"


def test_our_own_b_is_a_fraction_only_if_beta_is():
    problem = dg.soft_svm([[1], [4]], [-1, 1])
    beta = np.array([F(-2, 9), F(2, 9)])
    assert certify(problem, Candidate(beta, b=7.0), own=True).point.b == F(-5, 3)
    rounded = certify(problem, Candidate(beta.astype(float)), own=True, exact=True)
    assert (rounded.verdict, rounded.notes) == ("optimal", ())


def test_empty_columns_are_put_back():
    X = sparse.csr_array(([1.0, -1], ([0, 1], [5, 5])), shape=(2, 200_000))
    point = Candidate(np.array([0.5, -0.5]), X[[0]].toarray()[0])
    report = certify(dg.soft_svm(X, [1, -1]), point, exact=True)
    assert np.flatnonzero(report.point.w).tolist() == np.flatnonzero(report.w).tolist() == [5]
    assert (report.exact.objective, report.exact.w) == (0.5, None)


def test_a_point_that_needs_no_stretch_is_reported_unstretched():
    problem = dg.soft_svm([[1], [-1]], [1, -1], C=1e7)  # float64 can prove only the stretched one
    assert certify(problem, Candidate(HALVES[:2], np.ones(1)), own=True).w.tolist() == [1]


def test_an_intercept_that_is_wrong_only_as_a_float_gets_wider_arithmetic():
    problem = dg.svr([[1], [2], [3]], [2**40 + n + F(1, 3) for n in range(3)], epsilon=0.5)
    assert certify(problem, Candidate(np.array([-0.25, 0, 0.25]))).verdict == "optimal"


def test_a_gap_that_may_be_twice_tol_gets_wider_arithmetic():
    problem = dg.soft_svm(np.add(SIX_X, 2**18), SIX_Y)  # float64's allowance is about 0.6·tol
    report = certify(problem, replace(OPTIMUM, b=F(-5, 2) - 2**17 + F(2.1 * 3.125e-9)))
    assert report.verdict == "not-optimal"
