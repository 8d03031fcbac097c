"""Where one verdict ends and the next begins, which arithmetic decides, and what a ray must be."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from benchmarks.oracle import Oracle
from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Precomputed
from dualgap.core.problem import make_problem
from dualgap.verifier import certify, certify_ray, evidence
from tests.examples import SIX_X, SIX_Y

SIX, BETA = dg.soft_svm(SIX_X, SIX_Y), np.array([0, -0.625, 1, -1, 0.625, 0])
OPTIMUM = Candidate(BETA, w=np.array([0.5]), b=-2.5)


@pytest.mark.parametrize(
    ("gap", "verdict", "words"),
    [
        (0.99, "optimal", "3.125"),
        (1.01, "undecided", "each side"),
        (1.99, "undecided", "each side"),
        (2.01, "not-optimal", "between"),
    ],
)
@pytest.mark.parametrize("scale", [1, 2.0**-20])
def test_the_thresholds(gap, verdict, words, scale):
    """Moving b by δ costs C·δ. Dividing X by √scale and C by 1/scale multiplies the objective by scale."""
    problem = dg.soft_svm(np.divide(SIX_X, scale**0.5), SIX_Y, C=scale)
    report = certify(problem, Candidate(BETA * scale, OPTIMUM.w * scale**0.5, b=-2.5 + gap * 3.125e-9))
    assert (report.verdict, report.arithmetic) == (verdict, "float64")
    assert words in report.reason or scale != 1
    assert report.relative_gap == pytest.approx(gap * 1e-9, rel=1e-3)
    assert bool(report.faults) == (verdict != "optimal")
    assert 0 < report.rounding < 1e-12 * scale


def test_our_own_answer_gets_the_best_b_and_is_never_called_wrong():
    assert certify(SIX, replace(OPTIMUM, b=7.0), own=True).b == -2.5
    poor = certify(SIX, replace(OPTIMUM, w=np.array([1.0])), own=True)
    assert (poor.verdict, poor.primal, poor.w_norm) == ("undecided", pytest.approx(4.5), pytest.approx(1))
    assert "best point found" in poor.reason
    assert certify(SIX, replace(OPTIMUM, beta=BETA * 1.5), own=True).verdict == "undecided"
    assert "no point that separates" in certify(dg.hard_svm(SIX_X, SIX_Y), OPTIMUM, own=True).reason


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_point_that_is_not_finite_is_undecided(value):
    report = certify(SIX, replace(OPTIMUM, w=np.array([value])))
    assert (report.verdict, report.primal) == ("undecided", None)


@pytest.mark.parametrize("kernel", [dg.Linear(), dg.Polynomial(1, 1, 0)])
@pytest.mark.parametrize(
    ("offsets", "arithmetic"),
    [((0, 0), "float64"), ((2**10, 2**10), "double-double"), ((2**50, 2**26), "exact")],
)
def test_wider_arithmetic_decides_what_rounding_hides(kernel, offsets, arithmetic, monkeypatch):
    offset = offsets[kernel.name != "linear"]
    problem = dg.soft_svm(np.add(SIX_X, offset), SIX_Y, kernel=kernel)
    point = Candidate(BETA, b=-2.5 - offset / 2)
    report = certify(problem, point)
    assert (report.verdict, report.arithmetic, report.notes) == ("optimal", arithmetic, ())
    assert report.dual <= 25 / 8 <= report.primal
    monkeypatch.setattr(evidence, "MAX_EXACT_WORK", 0)
    limited = certify(problem, point)
    assert limited.verdict == ("undecided" if arithmetic == "exact" else "optimal")
    assert arithmetic != "exact" or "rounding in double-double hides" in limited.reason
    assert certify(problem, point, exact=True).gap == 0


def test_a_gap_hidden_by_rounding_is_found():
    problem = dg.soft_svm(np.add(SIX_X, 2.0**45), SIX_Y)
    report = certify(problem, Candidate(BETA, OPTIMUM.w, b=F(-5, 2) - 2**44 + F(1, 10**7)))
    assert (report.verdict, report.arithmetic) == ("not-optimal", "double-double")


def test_an_intercept_that_float64_cannot_hold_is_kept_and_noted():
    problem = dg.svr([[1], [2], [3]], [2**60 + 1, 2**60 + 2, 2**60 + 3], epsilon=0.5)
    report = certify(problem, Candidate(np.array([-0.25, 0, 0.25])), own=True)
    assert (report.verdict, report.point.b) == ("optimal", 2**60 + 1)
    assert "rounded" in report.notes[0]


@pytest.mark.parametrize("model", ["soft-svm", "hard-svm", "one-class"])
@pytest.mark.parametrize("explicit_w", [True, False])
@pytest.mark.parametrize("exact", [True, False])
def test_a_stretched_point_clears_the_margin_and_is_the_one_reported(model, explicit_w, exact):
    X, beta, w = (
        ([[3], [5]], [2 / 9, 0], 2 / 3) if model == "one-class" else ([[4], [1]], [2 / 9, -2 / 9], 2 / 3)
    )
    problem = make_problem(model, X, [1, -1], C=None if model == "hard-svm" else 1e14)
    short = 1 - 1e-12
    report = certify(
        problem,
        Candidate(np.array(beta) * short, np.array([w * short]) if explicit_w else None),
        own=True,
        exact=exact,
    )
    value, violation = Oracle(problem).primal(report.point)
    assert (report.verdict, violation) == ("optimal", 0)
    assert F(2, 9) <= value <= report.primal
    assert report.slack.max() == 0
    assert report.w[0] == pytest.approx(2 / 3, rel=1e-13)


def test_a_users_point_is_not_stretched_past_a_large_C():
    problem = dg.soft_svm([[1], [-1]], [1, -1], C=1e12)
    assert (
        certify(problem, Candidate(np.array([0.5, -0.5]), np.array([1 - 1e-12]), b=0.0)).verdict
        == "not-optimal"
    )


@pytest.mark.parametrize(("miss", "verdict"), [(1e-10, "optimal"), (1.1e-9, "not-optimal")])
def test_constraints_are_met_to_tol(miss, verdict):
    pair, beta = dg.hard_svm([[1], [-1]], [1, -1]), np.array([0.5, -0.5])
    assert certify(pair, Candidate(beta, np.array([1 - miss]), b=0.0)).verdict == verdict
    assert certify(SIX, replace(OPTIMUM, beta=np.add(BETA, [0, 0, miss, -miss, 0, 0]))).verdict == verdict
    assert certify(SIX, replace(OPTIMUM, beta=np.add(BETA, [0, 0, 0, 0, miss, 0]))).verdict == verdict
    assert certify(SIX, replace(OPTIMUM, slack=np.array([2 * miss, 0, 1.5, 1.5, 0, 0]))).verdict == verdict


def test_a_row_of_weight_zero_has_no_multiplier_and_no_loss():
    problem = dg.soft_svm([*SIX_X, [-50]], [*SIX_Y, 1], sample_weight=[1] * 6 + [0])
    for extra, verdict in [(0, "optimal"), (1e-16, "optimal"), (1e-3, "not-optimal")]:
        report = certify(problem, replace(OPTIMUM, beta=np.append(BETA, extra)))
        assert (report.verdict, report.roles[-1]) == (verdict, "non_sv")
        assert report.kkt.complementary_slackness == 0


def test_an_indefinite_matrix_proves_nothing():
    indefinite = replace(dg.ridge([[0], [0]], [1, -1]), kernel=Precomputed(np.array([[1.0, 9], [9, 1]])))
    report = certify(indefinite, Candidate(np.array([2.0, -2.0]), coefficients=np.array([-0.125, 0.125])))
    assert report.verdict == "undecided"
    assert "eigenvalue as low as" in report.reason and report.dual < report.primal


def test_roles_of_an_interior_point_answer():
    nudged = BETA + 1e-7 * np.array([-1, 0, -1, 1, 0, 1])
    expected = ["non_sv", "free", "bounded", "bounded", "free", "non_sv"]
    assert certify(SIX, replace(OPTIMUM, beta=nudged)).roles.tolist() == expected
    line = dg.svr([[1], [2], [3]], [1e6, 2e6, 3e6], C=1e6, epsilon=0.5e6)
    interior = Candidate(np.array([-0.25e6, 0.1, 0.25e6]), np.array([0.5e6]), b=1e6)
    assert certify(line, interior).roles.tolist() == ["free", "non_sv", "free"]


def test_stationarity_with_a_kernel():
    problem = dg.soft_svm(SIX_X, SIX_Y, kernel=dg.Polynomial(1, 1, 0))
    report = certify(problem, Candidate(BETA, coefficients=2 * BETA, b=-5.0))
    assert report.kkt.samples["stationarity"].tolist() == [0, 1.5, 2, 3, 3.5, 5]
    assert report.faults[-1].message == "stationarity: w is 0.5 away from Σβz"


XOR = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, -1, -1]
BARELY_INDEFINITE = np.array([[1, 1, 0], [1, 1, 1e-9], [0, 1e-9, 1]])
TWINS = [[0], [0], [1], [1]], [1, -1, 1, -1]


@pytest.mark.parametrize(
    ("problem", "alpha", "is_ray"),
    [
        (dg.hard_svm(*XOR), [2, 2, 2, 2], True),
        (dg.hard_svm(*XOR), [0, 0, 0, 0], False),
        (dg.hard_svm(*XOR), [-1, -1, -1, -1], False),
        (dg.hard_svm(*XOR), [1, 1, 0, 0], False),
        (dg.hard_svm(*XOR), [1 + 2**-52, 1 - 2**-52, 1, 1], False),
        (dg.hard_svm(*XOR, sample_weight=[1, 0, 1, 1]), [1, 1, 1, 1], False),
        (dg.soft_svm(*XOR), [1, 1, 1, 1], False),
        (dg.hard_svm(*XOR, kernel=dg.Polynomial(1)), [1, 1, 1, 1], True),
        (dg.hard_svm(*XOR, kernel=dg.Polynomial(2)), [1, 1, 1, 1], False),
        (dg.hard_svm(*XOR, kernel=dg.Gaussian(1e-300)), [1, 1, 1, 1], False),
        (dg.hard_svm(*XOR, kernel=np.ones((4, 4))), [0, 1, 1, 0], True),
        (dg.hard_svm(*XOR, kernel=np.eye(4)), [1, 1, 1, 1], False),
        (dg.hard_svm([[0], [1], [2]], [1, 1, -1]), [-1, 2, 1], False),
        (dg.hard_svm([[0, 0], [0, 1]], [1, -1]), [1, 1], False),
        (dg.hard_svm(None, [1, -1, 1], kernel=BARELY_INDEFINITE), [1, 1, 0], False),
        (dg.hard_svm([[0], [0], [1], [2]], [1, -1, 1, -1], kernel="rbf"), [1, 1, 1, 1], False),
        (dg.hard_svm(*TWINS, kernel="rbf"), [1, 1, 0, 0], True),
        (dg.hard_svm(*TWINS, kernel="rbf"), [1, 0, 0, 1], False),
        (dg.hard_svm([[2**60], [2**60 + 1]], [1, -1], kernel="rbf"), [1, 1], False),
    ],
)
def test_only_an_exact_ray_proves_infeasibility(problem, alpha, is_ray):
    report = certify_ray(problem, np.array(alpha))
    assert (report is not None) == is_ray
    assert not is_ray or (report.verdict == "infeasible" and max(report.ray) == 1)
