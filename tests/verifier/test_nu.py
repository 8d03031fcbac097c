"""The verdicts on the ν forms, against optima worked out by hand and against the oracle."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import dualgap as dg
from benchmarks.oracle import NuOracle, exact
from benchmarks.soundness import false_claim
from dualgap.cli import main
from dualgap.core.candidate import Candidate
from dualgap.core.models import NU_FORMS
from dualgap.verifier import certify
from dualgap.verifier.nu.bounds import Objectives
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT, RATIONAL
from tests.examples import SIX_X, SIX_Y, random_data, random_problem

# Each class holds Σα = 2, on its rows nearest the other: w = (4 + 7) − (6 + 3) = 2.
SIX = dg.nu_svm(SIX_X, SIX_Y, F(2, 3))
ALPHA = [0, 1, 1, 1, 1, 0]
# β = ∓1 uses all of CνN = 2, so w = 2. Both rows are free, so they lie on the tube: ε = 2.
TUBE = dg.nu_svr([[-1], [1]], [-4, 4], C=2, nu=0.5)
# Σα = 3/2 goes to x = 1 and half of x = 2, so w = 2 and ρ = 2w.
LONE = dg.nu_one_class([[1], [2], [5]], nu=0.5)
every_route = pytest.mark.parametrize("route", [dg.solve, dg.verify])


@every_route
@pytest.mark.parametrize(
    ("problem", "objective", "b", "width"),
    [(SIX, -2, -10, {"rho": 7}), (TUBE, 6, 0, {"epsilon": 2}), (LONE, -2, -4, {"rho": 4})],
)
def test_the_optimum_by_hand(route, problem, objective, b, width):
    for report in (route(problem), route(problem, exact=True)):
        assert report.verdict == "optimal" and report.dual <= objective <= report.primal
        assert (report.w[0], report.b) == pytest.approx((2, b))
        assert {name: report.to_dict()[name] for name in width} == pytest.approx(width)
    assert report.exact.objective == objective


def test_a_range_of_b_and_of_the_margin_or_the_tube_is_said():
    report = dg.solve(SIX)  # ρ − b is between 14 and 20, and ρ + b between −6 and 0
    assert (*report.b_range, *report.rho_range) == pytest.approx((-13, -7, 4, 10))
    assert "any ρ from 4 to 10" in str(report)
    report = dg.solve(dg.nu_svr(np.zeros((4, 1)), [-3, -1, 1, 3], nu=0.5))
    assert (report.epsilon, report.epsilon_range) == (2, (1, 3)) and "any ε from 1 to 3" in str(report)


@every_route
def test_a_closed_tube_is_said(route):
    report = route(TUBE.with_parameters(C=10))  # the line through both rows takes ‖β‖₁ = 4, of 10
    assert (report.verdict, report.epsilon) == ("optimal", pytest.approx(0, abs=1e-9))
    assert report.primal == pytest.approx(8) and "the tube is closed" in str(report)
    assert route(dg.nu_svr([[0], [1]], [3, 3])).primal == 0


@every_route
@pytest.mark.parametrize(
    "problem", [dg.nu_svm(SIX_X, SIX_Y, 0.25), dg.nu_one_class([[-1], [2], [3]], nu=0.25)]
)
def test_no_margin_is_proved_and_said(route, problem):
    report = route(problem)
    assert (report.verdict, report.primal, report.dual, report.rho) == ("optimal", 0, 0, 0)
    assert not report.w.any() and "leaves no margin" in report.reason


def test_past_the_exact_limit_no_margin_is_undecided_and_said():
    report = dg.solve(random_problem("nu-svm", 0, N=700, nu=0.01))
    assert report.verdict == "undecided" and "little or no margin" in report.reason
    assert -1e-12 < report.dual <= 0 <= report.primal < 1e-12


def test_an_infeasible_nu_is_unbounded_and_its_advice_works():
    X, y = np.arange(10.0)[:, None], [0] + [1] * 9
    problem = dg.nu_svm(X, y, 0.2)
    routes = dg.solve(problem, exact=True), dg.verify(problem), dg.verify(problem, solver="CLARABEL")
    for report in (*routes, dg.check(problem, alpha=np.ones(10)), dg.check(problem, w=[1])):
        assert report.verdict == "unbounded" and "as a float is a little more" in report.reason
        assert "Choose ν ≤ 1/5" in report.reason and report.primal is None
    assert dg.solve(dg.nu_svm(X, y, F(1, 5))).verdict == "optimal"
    assert dg.solve(dg.nu_svm(X, y, 0.9, sample_weight=[9] + [1] * 9)).verdict == "optimal"


@pytest.mark.parametrize("nu", [0, -1, 1.5, float("nan"), "half"])
def test_a_nu_outside_its_range_is_refused(nu):
    with pytest.raises(dg.InputError, match="nu must be"):
        dg.nu_svm(SIX_X, SIX_Y, nu)


def test_the_answer_to_another_nu_is_refused():
    assert dg.check(SIX, alpha=ALPHA).verdict == "optimal"
    for nu in (F(2, 3) + F(1, 10**8), F(2, 3) - F(1, 10**8)):
        report = dg.check(SIX.with_parameters(nu=nu), alpha=ALPHA)
        assert report.verdict == "not-optimal" and "Σα is off νN" in report.reason
    assert dg.check(TUBE, beta=[-1, 1]).verdict == "optimal"
    assert "is above CνN" in dg.check(TUBE.with_parameters(nu=0.4), beta=[-1, 1]).reason
    assert "is above CνN" in dg.check(TUBE, alpha=[[1.5, 0], [0.5, 1]]).reason
    assert dg.check(TUBE.with_parameters(nu=0.6), beta=[-1, 1]).verdict == "not-optimal"
    assert dg.check(LONE, alpha=[1, 0.5, 0], b=-4).verdict == "optimal"
    assert dg.check(LONE, alpha=[1, 0.5, 0], b=-4.001).at_fault == "primal"


@pytest.mark.parametrize("model", NU_FORMS)
@pytest.mark.parametrize("kernel", [None, dg.Gaussian(0.5)], ids=str)
def test_the_bounds_hold_at_any_point(model, kernel):
    problem, rng = (
        random_problem(model, 0, kernel, N=8, sample_weight=np.arange(8) / 3),
        np.random.default_rng(0),
    )
    oracle, best = NuOracle(problem), dg.solve(problem, exact=True)
    optimum = oracle.primal(best.point)[0]
    for size in (0, 1e-9, 1e-3, 1, 100):
        point = Candidate(best.beta + size * rng.normal(size=8), b=best.b + size)
        for tol in (0.5, 1e-20):  # which decides the arithmetic
            report = certify(problem, point, tol)
            value = oracle.primal(point)[0]
            assert report.dual <= optimum <= value + F(1, 10**60)
            assert report.primal - 2.1 * report.rounding - abs(value) / 10**15 <= value <= report.primal


@pytest.mark.parametrize("arithmetic", [FLOAT, DOUBLE_DOUBLE, RATIONAL], ids=lambda each: each.name)
def test_the_distance_covers_what_the_repair_leaves(arithmetic):
    problem = SIX.with_parameters(nu=F(1, 7))
    beta, distance = Objectives.of(problem, arithmetic).feasible(arithmetic.array(np.array(SIX_Y) / 3))
    sums = [arithmetic.total(np.maximum(sign * beta, 0)) for sign in (1, -1)]
    assert sum(abs(total.low - F(3, 7)) for total in sums) <= distance <= 1e-14


@pytest.mark.parametrize(
    "lie",
    [{"verdict": "not-optimal"}, {"verdict": "unbounded"}, {"dual": -1.9999999}, {"primal": -2.0000001}],
)
def test_the_campaign_notices_a_lie(lie):
    report, oracle = dg.check(SIX, alpha=ALPHA), NuOracle(SIX)
    optimum = oracle.dual(exact(report.beta)), oracle.primal(report.point)[0]
    assert optimum == (-2, -2) and false_claim(oracle, optimum, report.point, report) is None
    assert false_claim(oracle, optimum, report.point, replace(report, **lie))


def test_a_certificate_is_refused_and_its_advice_works(tmp_path):
    with pytest.raises(dg.InputError, match="cannot state nu-svm"):
        dg.write_certificate(dg.solve(SIX), tmp_path / "proof.json")
    report = dg.verify(dg.primal(SIX))
    dg.write_certificate(report, tmp_path / "proof.json")
    assert report.bounds == pytest.approx((-2, -2))


@pytest.mark.parametrize("model", NU_FORMS)
@pytest.mark.parametrize("kernel", [None, dg.Gaussian(0.5)], ids=str)
def test_a_larger_problem_is_solved_cold_warm_and_cut_short(model, kernel):
    problem = random_problem(model, 0, kernel, N=600)
    cold = dg.solve(problem)
    warm = dg.solve(problem, warm_start=dg.solve(problem.with_parameters(nu=0.5)))
    assert cold.verdict == warm.verdict == "optimal" and warm.primal == pytest.approx(cold.primal, rel=2e-9)
    assert cold.support.bounded <= 0.6 * 600 <= 600 - cold.support.non_sv
    stopped = dg.solve(problem, max_time=0)
    assert stopped.stopped_by == "max_time" and stopped.dual <= cold.primal and cold.dual <= stopped.primal


def test_the_search_leaves_no_trace_of_its_far_end():
    X, y = load_breast_cancer(return_X_y=True)
    report = dg.solve(dg.nu_svm(X, y, 0.1, kernel=dg.Gaussian(1e-6)))
    assert report.verdict == "optimal" and np.array_equal(report.beta == 0, report.roles == "non_sv")


def test_the_command_refuses_a_certificate_before_it_reads(capsys, tmp_path):
    assert main(["verify", "absent.csv", "--model", "nu-svr", "--certificate", str(tmp_path / "proof")]) == 2
    assert "cannot state nu-svr" in capsys.readouterr().err


@pytest.mark.parametrize("cv", [3, "loo"])
def test_select_validates_each_nu_and_passes_over_an_infeasible_one(cv):
    X, y = random_data("nu-svm", 1, N=15)
    result = dg.select(X, y, model="nu-svm", kernel=dg.Gaussian(0.5), nu=[0.3, 0.6, 1], cv=cv)
    assert [cell.verdict for cell in result.cells] == ["optimal", "optimal", "unbounded"]
    assert result.verdict == "optimal" and "unbounded" in str(result)
    assert "no strict bound" in str(result) and "†" not in str(result)
    if cv == "loo":
        fits = (
            dg.nu_svm(X, y, 0.6, kernel=dg.Gaussian(0.5), sample_weight=np.arange(15) != n) for n in range(15)
        )
        assert result.cells[1].mistakes == sum(
            dg.solve(fit).predict(X)[n] != y[n] for n, fit in enumerate(fits)
        )
