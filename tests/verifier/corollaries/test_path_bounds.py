"""The bounds of a path's segments on numbers given by hand, with each allowance made large enough to show."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.knots import Knots
from dualgap.core.numbers import fractions
from dualgap.verifier import batch
from dualgap.verifier.corollaries import path, path_sums
from dualgap.verifier.corollaries.path import Knot, Segments, path_verdict, prove_knot, prove_segment
from dualgap.verifier.corollaries.path_sums import _rows_that_count, _Scores, prove_segments
from dualgap.verifier.kernels.linear import LinearValues
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.sums import Sums
from tests.verifier.test_bounds import given_scores
from tests.verifier.test_wide_evidence import measured, span

U, FLOOR = 1 / 64, 1 / 4  # what `coarse` makes of them
PAIR = dg.soft_svm([[-1], [1]], [-1, 1])
TUBE = dg.svr(np.zeros((4, 1)), [-10, 20, -30, 0], epsilon=2, sample_weight=[2, 3, 1, 1])


@pytest.fixture
def coarse(monkeypatch):
    monkeypatch.setattr(path_sums, "FLOAT", replace(FLOAT, u=U))
    monkeypatch.setattr(path_sums, "FLOOR", FLOOR)


def knots_of(C, signs, rows, beta):
    return Knots(np.array(C, float), np.array(signs), np.array(rows, int), np.array(beta, float))


def stated(C, dual, gaps):
    values = np.arange(len(C))
    knots = knots_of(C, [], [], np.zeros((len(C), 0)))
    return Segments(PAIR, knots, values, 0, values, np.array(dual, float), np.array(gaps, float))


def test_each_sum_is_divided_by_its_own_lower_bound_and_rounded_up():
    for gaps, exact in (([1, 0, 0], F(1, 3)), ([0, 1, 0], F(1, 6)), ([0, 0, 1], F(1, 9))):
        found = stated([1, 2], [3, 9], [gaps])
        assert exact <= found.relative_gap[0] <= exact * (1 + F(1, 10**14)) and found.gap == 1
    assert stated([1, 2], [3, 9], [[0, np.nan, 0]]).gap == np.inf
    assert not stated([2, 1], [3, 9], [[0, 0, 0]]).proves(1)


def test_a_part_has_both_of_its_end_knots():
    part = stated([1, 2, 3, 4], [5, 6, 7, 8], np.outer([1, 2, 3], [1, 1, 1])).part(1, 2)
    assert np.array([part.C, part.values, part.b, part.dual]).tolist() == [[2, 3], [1, 2], [1, 2], [6, 7]]
    assert part.gap.tolist() == [2]


def test_a_knot_is_measured_until_a_quarter_of_tol_is_left(monkeypatch):
    asked = []
    monkeypatch.setattr(path, "gather", lambda problem, candidate, tol, **_: asked.append(tol))
    assert prove_knot(PAIR, 1, Candidate(np.zeros(2)), 0.5) is None
    assert asked == [F(1, 8)]


def given_knot(C, beta, values, radius, u=0.0, norm=(0, 0), primal=(0, 0), dual=(0, 0), **changes):
    found = measured(TUBE, Candidate(np.zeros(4)))
    own = {
        "terms": replace(found.terms, arithmetic=replace(FLOAT, u=u)),
        "scores": given_scores(values, radius, span(*norm)),
        "beta": np.array(beta, float),
    }
    return Knot(C, replace(found, primal=span(*primal), dual=span(*dual), **own, **changes))


@pytest.mark.parametrize(("norm", "loss"), [((1, 4), 10), ((-9, -4), 11)])
def test_the_cross_sum_takes_the_outer_end_of_every_interval(norm, loss):
    """The gaps are 7 and 3, and the second loss is 6. Δβ is (−1, −1, 3) and the scores move by (−5, 1, −1).

    Each move is known to within 3/4. Σβ is −2 and −1, and Σ|β| is 4 and 7.
    """
    start = given_knot(2, [-3, 1, 0, 0], [1, 2, 0, 50], 1 / 2, U, norm, (0, 22), (15, 99))
    end = given_knot(5, [-4, 0, 3, 0], [-4, 3, -1, 0], 1 / 4, U, (2, 6), (0, 33), (30, 99))
    product = 1 - 5 * 0.75 - (3 + 9 * U * 11) * 5.75
    for problem, imbalances in ((TUBE, 0), (dg.one_class(TUBE.X), 3 * 5.75)):
        found, cross = prove_segment(problem, start, end), 7 + 3 + 3 * (loss - 6) - product - imbalances
        assert found.gaps[0] == pytest.approx([7, cross / 2, 3]) and found.gaps[0, 1] >= cross / 2
        assert found.dual.tolist() == [15, 30]
        assert found.error == pytest.approx([1.02 / 2] * 4)


def test_a_segment_is_rounded_outward_and_names_the_larger_delta():
    third = {"primal": (0, F(13, 30)), "dual": (F(1, 10), 1)}
    start = given_knot(1, [0] * 4, [-8, 0, 0, 0], 0.0, **third, indefiniteness=0.5)
    found = prove_segment(TUBE, start, given_knot(1, [0] * 4, [0] * 4, 0.0, **third))
    assert (fractions(found.gaps) >= F(1, 3)).all() and (fractions(found.dual) <= F(1, 10)).all()
    assert found.error[0] >= 8 * FLOAT.u and found.error[1] >= FLOAT.tiny
    assert "at least -0.5," in found.assumptions[0]


def test_the_low_part_of_a_double_double_counts():
    exact = np.array([1 + F(1, 2**70)])
    assert path._exactly(double_double(exact)) == exact


def test_the_verdict_counts_the_stretches_without_a_proof():
    def verdict(*pieces):
        return path_verdict(1, 9, np.array(pieces), np.zeros((len(pieces), 1)), 0, "a cause")

    assert verdict([1, 2]).reason == "nothing is proved for C from 2 to 9: a cause"
    assert "from 1 to 2 and on 2 more stretches:" in verdict([2, 3], [4, 5]).reason
    assert verdict([1, 9], [12, 10]).verdict == "optimal"
    assert path_verdict(1, 1, [], [], 0, "a cause").verdict == "undecided"


def scores_of(values, radius=0.0, norm=0.0, distance=0.0):
    values = np.array(values, float)
    radii, norm = np.broadcast_to(radius, values.shape), np.broadcast_to(norm, len(values))
    return _Scores(values, radii[0], lambda rows: (values[:, rows], radii[:, rows]), norm, distance)


def judged(monkeypatch, problem, knots, scores, tol=1e-9, longest=3.0):
    monkeypatch.setattr(LinearValues, "max_length", longest)
    monkeypatch.setattr(path_sums, "_through_w", lambda *_: scores)
    return prove_segments(problem, knots, tol)


def calls_of(monkeypatch, name, *answers):
    """The arguments of each call. The last answer is repeated."""
    calls = []

    def answer(*arguments):
        calls.append(arguments)
        return answers[min(len(calls), len(answers)) - 1]

    monkeypatch.setattr(path_sums, name, answer)
    return calls


@pytest.mark.parametrize("sizes", [[7, 5, 6, 1000], [5, 7, 6, 1000]])
def test_what_the_lower_bound_and_the_gap_are_charged(monkeypatch, coarse, sizes):
    """β is (−4, 3, −1, 0) and then (−8, 5, −2, 0). The first row is held, and the last has no share in Σβ."""
    monkeypatch.setattr(path_sums, "FLOAT", replace(FLOAT, u=(u := 1 / 1024)))
    deltas, costs = calls_of(monkeypatch, "indefiniteness", 1 / 8), calls_of(monkeypatch, "imbalance_cost", 3)
    calls_of(monkeypatch, "_rows_that_count", (np.array(sizes, float), np.arange(3)))
    sums, norm = calls_of(monkeypatch, "_four_sums", np.ones((1, 3))), np.array([16, -4])
    knots = knots_of([2, 4], [-1, 0, 0, 0], [1, 2], [[3, -1], [5, -2]])
    found = judged(monkeypatch, TUBE, knots, scores_of(np.zeros((2, 4)), norm=norm, distance=3), tol=4)
    mass, gains, gain_sizes, squares, total = np.array([[8, 15], [114, 210], [146, 270], [26, 93], [2, 5]])
    dual = gains - norm / 2 - (4 + 22) * 2 * u * (gain_sizes + abs(norm))
    squares, imbalance = 1.02 * squares + FLOOR, total + 13 * u * mass
    assert deltas[0][1] == pytest.approx(min(dual / squares) / 4)
    for asked, length in zip(costs, (np.sqrt(abs(norm) + squares / 4), 0), strict=True):
        expected = imbalance, mass + FLOOR, gain_sizes, length, 3.5
        assert np.hstack(asked) == pytest.approx(np.hstack(expected))
    assert found.dual == pytest.approx(dual - squares / 8 - 1.02 * 3)
    ((terms, beta, _, charge),) = sums
    assert terms.C.tolist() == [[4, 6, 2], [8, 12, 4]] and beta.tolist() == [[-4, 3, -1], [-8, 5, -2]]
    assert charge == pytest.approx(squares / 4 + 9 * u * gain_sizes + 2 * 3 + 7 * imbalance + 3**2)


def test_a_fixed_intercept_adds_to_the_gains_and_to_their_rounding(monkeypatch):
    monkeypatch.setattr(path_sums, "FLOAT", replace(FLOAT, u=1e-3))
    knots, scores = knots_of([2, 4], [1], [], [[], []]), scores_of(np.zeros((2, 1)))
    found = judged(monkeypatch, dg.one_class([[0]]), knots, scores)
    assert found.dual == pytest.approx(np.array([4, 8]) * (1 - 23 * 2e-3)) and found.b.tolist() == [-1, -1]


@pytest.mark.parametrize(
    "unsafe",
    [
        {},
        {"longest": 2e3},
        {"longest": 5e-4},
        {"C": 50, "weights": [50, 1]},
        {"C": 5e-4, "weights": [4e3, 4e3]},
        {"C": 2e3, "weights": [1e-3, 1e-3]},
        {"y": 600},
        {"y": 4e-4},
    ],
    ids=str,
)
def test_each_size_outside_the_safe_range_gives_no_bound(monkeypatch, unsafe):
    monkeypatch.setattr(batch, "SAFE", 1e3)
    longest, C, weights, y = ({"longest": 3, "C": 1, "weights": [1, 1], "y": 1} | unsafe).values()
    problem = dg.svr([[0], [0]], [-y, y], epsilon=0, sample_weight=weights)
    knots = knots_of([C, C], [0, 0], [0, 1], [[-1, 1]] * 2)
    found = judged(monkeypatch, problem, knots, scores_of([[-y, y]] * 2), longest=longest)
    assert (found.dual[0] == -np.inf) == (found.gap[0] == np.inf) == bool(unsafe)


@pytest.mark.parametrize(("problem", "b"), [(PAIR, 1.25 * 4), (dg.one_class([[1], [1]]), -1)])
@pytest.mark.parametrize(("tol", "clearance"), [(2, 3), (3, 2)])
def test_a_stretch_is_charged_for_moving_w(monkeypatch, coarse, problem, b, tol, clearance):
    """The factor is 5/4, ‖Σβz‖ is 4, and w is within 2 of Σβz."""
    monkeypatch.setattr(path_sums, "CLEARANCE", clearance)
    calls_of(monkeypatch, "_rows_that_count", (np.full(2, 20.0), np.arange(2)))
    sums = calls_of(monkeypatch, "_four_sums", np.array([[0, 0, 0], [np.inf] * 3]), np.zeros((2, 3)))
    monkeypatch.setattr(path_sums, "imbalance_cost", lambda *_: 0)
    monkeypatch.setattr(path_sums, "HELD_ROUNDINGS", 0)
    knots = knots_of([100] * 3, [0, 0], [0, 1], [50 * problem.y] * 3)
    found = judged(monkeypatch, problem, knots, scores_of([[-5, -3]] * 3, 0.5, 16, 2), tol)
    (*_, plain), (*_, ends, stretched) = sums
    assert ends.f[0] == pytest.approx(1.25 * np.array([-5, -3]) + b)
    assert ends.r[0] == pytest.approx(1.02 * (0.5 + U * np.array([5, 3])))
    assert stretched - plain == pytest.approx([(4 / 4 + 1.25 * 2) ** 2 - 2**2] * 3)
    assert found.proves(tol).all() and found.error == pytest.approx([1.02 * (0.5 + 20 / 4)] * 2)


def test_no_stretch_is_tried_where_all_is_proved(monkeypatch):
    sums = calls_of(monkeypatch, "_four_sums", np.zeros((1, 3)))
    assert prove_segments(PAIR, knots_of([0.1, 0.2], [-1, 1], [], [[], []]), 1e-9).proves(0)
    assert len(sums) == 1


def test_each_of_the_four_sums_has_its_rounding_and_the_charge_of_its_multipliers(monkeypatch):
    """One row with y = 1. C is 2 and 4, α is 1 and 3, f is 1/2 and −1, and a residual's size is 5 and 10."""
    monkeypatch.setattr(path_sums, "FLOAT", replace(FLOAT, u=1 / batch.BRACKET_ROUNDINGS / 100))
    C, beta, f, size, charge = np.array([[2, 1, 0.5, 5, 10], [4, 3, -1, 10, 20]])[[0, 1, 1]].T[..., None]
    terms = replace(terms_of(dg.one_class([[0]]), FLOAT), C=C)
    ends = batch.ScoreEnds(f, 0 * f, 1 - f, 1 - f, size)
    gaps = path_sums._four_sums(terms, beta, ends, charge[:, 0])
    G00, G01, G10, G11 = np.array([0.5, 2, 0.5, 2]) + np.array([7, 15, 20, 41]) / 100 + [10, 10, 20, 20]
    assert gaps == pytest.approx(1.02 * np.array([[G00, (G01 + G10) / 2, G11], [G11] * 3]))


@np.errstate(invalid="ignore")
def test_b_is_pinned_by_the_free_rows_or_else_is_the_middle_of_its_range():
    """The kinks less the scores are −9 and 15. Both rows are free, then one, and then none."""
    problem, values = dg.svr([[0], [0]], [-10, 20], epsilon=2), np.array([[1.0, 3]] * 3)
    knots = knots_of([2, 2, 2], [0, 0], [0, 1], [[-1, 1], [-2, 1], [-2, 2]])
    assert path_sums._intercepts(problem, terms_of(problem, FLOAT), knots, values).tolist() == [3, 15, 3]


def rows_that_count(problem, rates, values, b, radius=0.0):
    knots, scores = knots_of([], [], [], []), scores_of(values, radius)
    return _rows_that_count(terms_of(problem, FLOAT), knots, np.array(rates), scores, np.array(b, float))


def test_a_size_holds_every_part_of_a_residual_at_every_knot():
    problem = dg.svr([[0], [0]], [-100, 100], epsilon=1000)
    size, _ = rows_that_count(problem, [0, 0], [[-6, 5], [1, 7]], [-3, 1], radius=0.5)
    assert size.tolist() == [9 + 6 + 1100.5, 8 + 6 + 1100.5]


@pytest.mark.parametrize(("rate", "kink", "side"), [(1, 8, -1), (0, 8, 1), (0, 12, -1), (-1, 12, 1)])
def test_a_held_row_must_clear_its_kink_by_its_radius_and_a_share_of_its_size(rate, kink, side):
    """The size is 20.5 or 24.5 or a little more. The last row has no weight, and is on the wrong side."""
    problem = dg.svr(np.zeros((4, 1)), [10] * 4, epsilon=2, sample_weight=[1, 1, 1, 0])
    values = kink + side * np.array([[0.5 + 3e-5, 0.5 + 1e-5, -1, -1], [1, 1, 1, -1]])
    assert rows_that_count(problem, [rate] * 4, values, [0, 0], radius=0.5)[1].tolist() == [1, 2]


def test_the_allowances_of_scores_through_w(coarse):
    """w is (−3, 4) and then (−6, 8), from terms whose sizes add up to (9, 12) and (18, 24)."""
    problem = dg.svr([[3, -4], [-3, 4], [1, -2]], [0, 0, 0])
    found = path_sums._through_w(problem, knots_of([2, 4], None, [1], [[-1], [-2]]), np.array([-1.0, 0, 0]))
    assert found.values.tolist() == [[-25, 25, -11], [-50, 50, -22]]
    distance = 1.02 * (2 + 13) * U * np.array([15, 30]) + FLOOR**0.5
    assert found.distance == pytest.approx(distance)
    assert found.norm == pytest.approx((np.array([5, 10]) * (1 + 10 * U) + distance) ** 2)
    radius = 1.02 * 4 * U * abs(found.values) + FLOOR
    assert found.radius == pytest.approx(radius[1])
    assert np.array(found.finer([2])) == pytest.approx(np.array([found.values, radius])[..., 2:])


def test_the_allowances_of_scores_with_a_kernel(monkeypatch, coarse):
    """The first row is held at −3C, and the second moves."""
    pull = Sums(np.array([[-5.0, 2]]), np.array([0.5, 0.25]), np.array([6.0, 3]))
    rest = Sums(np.array([[1.0, -7], [3, -9]]), np.array([0.125, 1]), np.array([4.0, 10]))
    calls_of(monkeypatch, "summed_plainly", pull, rest)
    fine = iter([(np.array([[2.0]]), 0.1), (np.array([[-7.0], [-9]]), 0.2)])
    monkeypatch.setattr(batch, "with_kernel", lambda *_: next(fine))
    problem, knots = dg.svr(None, [0, 0], kernel=np.eye(2)), knots_of([2, 4], None, [1], [[-2], [-5]])
    found = path_sums._with_kernel(problem, knots, np.array([-3.0, 0]))
    assert found.values.tolist() == [[-9, -3], [-17, -1]]
    radius = 1.02 * (4 * (pull.radius + 11 * U * pull.magnitude) + rest.radius + U * rest.magnitude) + FLOOR
    assert found.radius == pytest.approx(radius)
    errors = radius + 13 * U * np.array([28, 22])
    assert found.norm == pytest.approx([60, 209] + 1.02 * np.array([[6, 2], [12, 5]]) @ errors)
    values, radius = found.finer([1])
    assert values.tolist() == [[-3], [-1]]
    assert radius[:, 0] == pytest.approx(1.02 * (knots.C * (0.1 + 33 * U) + 0.2 + U * np.array([3, 1])))


@pytest.mark.parametrize("kernel", [None, dg.Polynomial(1, 1, 0)])
@pytest.mark.parametrize("seed", range(5))
def test_scores_and_norms_hold_where_the_terms_cancel_and_no_number_is_a_float(kernel, seed):
    random, C = np.random.default_rng(seed), np.array([0.3, 0.7])
    X, weights = 10**5 + fractions(random.integers(-99, 99, (8, 3))) / 7, np.array([F(1, 3)] * 8)
    problem = dg.quantile(X, np.zeros(8), tau=F(3, 10), kernel=kernel, sample_weight=weights)
    signs = np.array([1, 1, -1, 1, -1, 0, 0, 0])
    rates = weights * np.where(signs > 0, F(3, 10), F(7, 10) * signs)
    knots = knots_of(C, signs, [6, 7], np.outer(C, [0.07, 0.29 / 3]))
    beta = np.outer(fractions(C), rates)
    beta[:, 6:] = fractions(knots.beta)
    scores = path_sums._through_w if kernel is None else path_sums._with_kernel
    found, w = scores(problem, knots, path_sums.bounds_at(problem, 1.0, signs)), beta @ X
    assert ((w * w).sum(axis=1) <= found.norm).all()
    moved = np.reshape(found.distance, (-1, 1)) * np.linalg.norm(problem.X, axis=1)  # w is rounded
    for values, radius in (found[:2], found.finer(np.arange(8))):
        assert (abs(w @ X.T - fractions(values)) <= radius + moved).all()


@pytest.mark.parametrize("rows", [[0, 0, 1, 1], [-2, -1, 0, 1], [0, 1, 0, 1]])
def test_a_row_that_is_listed_twice_proves_nothing(rows):
    """Each copy is inside the box, and their sum is not. Its D would be ½, where the optimum is ⅜."""
    assert prove_segments(PAIR, knots_of([0.25, 0.3], [0, 0], rows, [PAIR.y[rows] / 4] * 2), 1e-9) is None
