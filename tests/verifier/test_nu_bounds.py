"""The two objectives of a ν form on scores given by hand, with each allowance made large enough to show."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fractions
from dualgap.verifier import evidence
from dualgap.verifier.nu import bounds
from dualgap.verifier.nu.bounds import Objectives, nu_trials, with_sum
from dualgap.verifier.rounding.arithmetic import FLOAT, RATIONAL, Interval
from tests.verifier.test_allowances import half_width
from tests.verifier.test_bounds import given_scores
from tests.verifier.test_nu import ALPHA, LONE, SIX, TUBE
from tests.verifier.test_wide_evidence import span

U, BETA = F(FLOAT.u), SIX.y * ALPHA
in_floats_and_exactly = pytest.mark.parametrize("arithmetic", [FLOAT, RATIONAL], ids=lambda each: each.name)


def tube(y, nu=0.5, **options):
    return Objectives.of(dg.nu_svr(np.zeros((len(y), 1)), y, nu=nu, **options), FLOAT)


def margin(y, nu):
    return Objectives.of(dg.nu_svm(np.zeros((len(y), 1)), y, nu), FLOAT)


def first_trial(problem, candidate, arithmetic=FLOAT, own=False):
    return next(nu_trials(problem, candidate, arithmetic, own, None, F(1, 8)))


@in_floats_and_exactly
@pytest.mark.parametrize(
    ("problem", "products", "b_range", "b", "t_range"),
    [
        (SIX, 2 * SIX.X.ravel(), (-13, -7), -10, (-10, -4)),
        (SIX.with_parameters(nu=1), 2 * SIX.X.ravel(), (-np.inf, np.inf), -10, (-np.inf, -10)),
        (LONE, [2, 4, 10], (-4, -4), -3, (-3, -3)),
        (TUBE, [-2, 1], (0.5, 0.5), 0, (2, 3)),
        (TUBE.with_parameters(nu=1), [-2, 1], (-2, 3), 0, (0, 2)),
    ],
)
def test_every_best_b_and_every_best_width(arithmetic, problem, products, b_range, b, t_range):
    objectives, products = Objectives.of(problem, arithmetic), arithmetic.array(np.array(products))
    assert (objectives.b_range(products), objectives.t_range(products, b)) == (b_range, t_range)


def test_a_running_sum_of_costs_rounds_once_a_row_and_five_times_in_a_cost():
    assert 105 * U <= tube(np.zeros(100))._sum_error < 300 * U


@pytest.mark.parametrize(("norm", "halves"), [(span(2, 4), (1, 2)), (span(-4, -2), (0, 0))])
def test_the_primal_covers_every_score_and_its_low_end_every_width(norm, halves):
    """The rows miss by 1, 2 and 7, each to within 1/4. With M = 3 and costs of 2, the second is ε."""
    objectives = tube([-1, 3, 9, 99], C=2, sample_weight=[1, 1, 1, 0])
    value = objectives.primal(given_scores([-1, 0, 1, 0], 0.25, norm), F(1), F(3))
    low, high = halves[0] + 3 * 1.75 + 2 * 5, halves[1] + 3 * 3 + 2 * 4.25
    assert value.low <= low and high <= value.high and (value.low, value.high) == pytest.approx((low, high))


def test_the_primal_of_one_class_is_for_the_given_b():
    value = Objectives.of(LONE, FLOAT).primal(given_scores([2, 4, 10], 0.25), F(-5), F(-5))
    assert value.low <= -4 and value.high >= -3 and (value.low, value.high) == pytest.approx((-4, -3))
    value = Objectives.of(LONE, FLOAT).primal(given_scores([0, 0, 0]), F(-1), F(-1))
    assert value.low <= F(3, 2) - 100 * U  # three losses of 1, and each rounds


@pytest.mark.parametrize("large", range(4))
def test_every_part_of_a_shortfall_can_round(large):
    g, b, y, radius = 10**6 * np.eye(4)[large]
    paid = tube([-y]).primal(given_scores([-g], radius), F(-b), F(10**6)).high
    assert 6 <= (paid - 10**6 // 2) / (U * 10**6) < 13


def test_a_width_that_the_costs_rounding_hides_is_charged():
    """M is a hair above the first row's cost, so the best ε is 0, where the second row would pay nothing."""
    low = tube([0, 1], (1 + 19 * U) / 2).primal(given_scores([0, 0]), F(0), F(0)).low
    assert 1 - 100 * U < low <= 1


def test_the_charge_for_a_range_of_widths_grows_with_the_costs():
    low = tube([0, 1], (1 + 19 * U) / 2, C=2**20).primal(given_scores([0, 0]), F(0), F(0)).low
    assert 1 - 100 * U < low / 2**20 <= 1


def test_only_the_widths_that_may_be_best_are_charged():
    low = tube([10**6, 10**6 + 1]).primal(given_scores([0, 0]), F(0), F(0)).low
    assert 1 - 20 * U < low / (10**6 + 1) <= 1
    low = margin([1, -1], 1).primal(given_scores([3, -1]), F(0), F(0)).low  # any ρ from 3 on gives −4
    assert -4 - 1e-12 < low <= -4


def test_a_loss_rounds_and_may_underflow():
    assert 8 <= half_width(tube([0, 0], C=3)._paid(np.array([5.0, -1]), F(1))) / (12 * U) < 50
    assert tube([0, 0], C=1e-200)._paid(np.array([1e-200, -1]), F(0)).high >= F(1e-200) ** 2
    assert tube([0, 0])._paid(np.array([1.0, -1]), F(2)) == Interval(2, 2)


@pytest.mark.parametrize("t", [F(1, 3), F(1, 10)])
def test_a_width_that_is_no_float(t):
    value = tube([0, 0], C=8)._paid(np.full(2, float(t)), t)
    assert value.low <= 8 * t + 16 * max(F(float(t)) - t, 0) <= value.high
    assert half_width(value) < 32 * U


@in_floats_and_exactly
@pytest.mark.parametrize(
    ("problem", "given", "repaired"),
    [
        (LONE, [3, 0.25, -1], [1, 0.5, 0]),
        (TUBE, [-9, 1.5], [-1, 1]),
        (TUBE, [-0.25, 0.5], [-0.25, 0.25]),
        (SIX, 2 * SIX.y, SIX.y * F(2, 3)),
    ],
)
def test_the_repair(arithmetic, problem, given, repaired):
    beta, distance = Objectives.of(problem, arithmetic).feasible(arithmetic.array(np.array(given)))
    assert beta.astype(float) == pytest.approx(np.array(repaired, float))
    assert 0 <= distance <= 100 * arithmetic.u


@pytest.mark.parametrize(("size", "miss"), [(0, 4), (0.5, 1), (1, 2)])
def test_the_distance_is_what_the_sums_miss_and_twice_the_rounding_of_the_box(monkeypatch, size, miss):
    monkeypatch.setattr(bounds, "with_sum", lambda arithmetic, alpha, cap, mass: alpha)
    _, distance = Objectives.of(SIX, FLOAT).feasible(size * SIX.y)
    assert 16 <= (distance - miss) / (U * (4 + miss)) < 20


@pytest.mark.parametrize(
    ("alpha", "mass", "moved"),
    [
        ([4, 1, 2, 0], F(11, 2), [4, F(1, 2), 1, 0]),  # the free ones go first, each by its room
        ([4, 3, 2, 0], F(21, 2), [4, F(7, 2), 3, 0]),
        ([4, 2, 0, 0], 3, [2, 1, 0, 0]),
        ([4, 2, 0, 0], 11, [4, 3, 2, 2]),
        ([4, 4, 4, 4], 17, [4, 4, 4, 4]),
        ([4, 4, 4, 2], 17, [4, 4, 4, 4]),
    ],
)
@in_floats_and_exactly
def test_multipliers_are_moved_onto_their_sum(arithmetic, alpha, mass, moved):
    alpha, cap = arithmetic.array(np.array([alpha, [4] * 4]))
    assert with_sum(arithmetic, alpha, cap, F(mass)).tolist() == moved


def test_a_miss_within_rounding_moves_nothing():
    alpha, cap = np.array([1024.0, 2**-20]), np.array([1024.0, 1])
    for miss, stays in ((3, True), (5, False)):
        mass = sum(fractions(alpha)) * (1 + miss * U)
        assert np.array_equal(with_sum(FLOAT, alpha, cap, mass), alpha) == stays


def test_the_dual_is_charged_for_the_move_to_a_feasible_point():
    """Σβz moves by at most 3, from a length of at most 4. The gains are 8 and −2, and move by 4 a unit."""
    scores, beta = given_scores([0, 0, 0], norm=span(4, 16), max_length=6), np.array([-2.0, -1, 0])
    value = Objectives.of(LONE, FLOAT).dual(scores, -beta, F(1, 2))
    assert value.low <= -(7**2) / 2 and (value.low, value.high) == pytest.approx((-24.5, -2 + 16.5))
    value = tube([-4, 2, 99], sample_weight=[1, 1, 0]).dual(scores, beta, F(1, 2))
    assert (value.low, value.high) == pytest.approx((-24.5 + 6 - 4, 14.5 + 6 + 4))
    assert tube([1]).dual(given_scores([0], norm=span(-4, -2)), np.zeros(1), F(0)) == Interval(0, 0)


def test_the_gains_round_and_may_underflow():
    scores = given_scores([0, 0])
    assert 3 <= half_width(tube([4, 4]).dual(scores, np.array([1.0, -1]), F(0))) / (8 * U) < 50
    assert tube([1e-200, 0]).dual(scores, np.array([-1e-200, 1e-200]), F(0)).low <= -(F(1e-200) ** 2)


@in_floats_and_exactly
def test_the_primal_point_is_the_one_given_and_the_dual_is_repaired(arithmetic):
    """At w = 1 and b = 0 both rows miss by 3."""
    beta = np.array([-2.0, 2])
    for point in (Candidate(beta, np.ones(1), b=0), Candidate(beta, coefficients=beta / 4, b=0)):
        found = first_trial(TUBE, point, arithmetic)
        assert (found.primal.high, found.dual.low, found.terms.loss.epsilon) == pytest.approx((6.5, 6, 3))
    assert found.primal_at(found.scores, 1).low == pytest.approx(8.5)
    assert first_trial(TUBE, Candidate(beta, b=0), arithmetic).primal.high == pytest.approx(8)


def test_the_loss_holds_the_margin_unless_b_does():
    assert first_trial(SIX, Candidate(BETA)).terms.loss.rho == 7
    assert first_trial(LONE, Candidate(np.array([1, 0.5, 0]))).terms.loss.rho == 0


def test_a_supplied_matrix_is_charged_for_what_it_may_lack_of_being_semidefinite(monkeypatch):
    asked = []
    monkeypatch.setattr(evidence, "indefiniteness", lambda kernel, enough, exact: asked.append(enough) or 1.0)
    problem = dg.nu_svr(None, TUBE.y, C=2, nu=0.5, kernel=TUBE.X @ TUBE.X.T)
    found = first_trial(problem, Candidate(np.array([-1.0, 1])))
    assert (found.primal.high, found.dual.low, found.charge) == pytest.approx((6 + 2.04, 6 - 2.04, 4.08))
    assert asked == pytest.approx([6 / 8 / (4 * 4.08)])


def test_the_best_b_is_tried_as_a_float_and_then_as_it_is():
    def tried(candidate, b, arithmetic=RATIONAL, own=True):
        return bounds._intercepts(candidate, (b, b), arithmetic, own)

    third, given = F(1, 3), Candidate(BETA, b=5.0)
    assert tried(given, third, own=False) == [5]
    assert tried(given, third) == tried(Candidate(BETA), third, own=False) == [1 / 3, third]
    assert tried(given, F(1, 2)) == [0.5]
    exact = replace(given, beta=fractions(BETA))
    assert tried(exact, third) == [third] and tried(exact, third, FLOAT) == [1 / 3, third]
