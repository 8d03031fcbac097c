"""The numbers that lectures 4 to 6 work out by hand, beside their optima, and their computed quiz answers."""

import math
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import dualgap as dg
from dualgap.core.losses import Hinge, Logistic, Squared, Tube
from dualgap.solvers.sigmoid import Sigmoid
from dualgap.verifier.second_level import cross_entropy

Y = np.array([-1, -1, 1, -1, 1, 1])
X4, X5 = np.array([[0], [3], [4], [6], [7], [10]]), np.arange(-2, 4)[:, None]
LINE = [[1], [2], [3]], [1, 2, 3]
QUADRATIC = dg.Polynomial(degree=2, gamma=1, coef0=1)


def near(expected, digits=12):
    return pytest.approx(np.array(expected, dtype=float), abs=0.6 * 10.0**-digits)


def at(problem, w, b):
    """The report on one primal point."""
    return dg.check(problem, w=np.atleast_1d(w), b=b)


def exactly(problem):
    return dg.verify(problem, exact=True, check_lambda=False)


def errors(report):
    return int(np.sum(report.problem.y * report.scores <= 0))


# Lecture 4


@pytest.mark.parametrize(
    ("w", "b", "xi", "wrong", "at_1", "at_a_twentieth"),
    [
        (F(1, 2), F(-5, 2), [0, 0, 1.5, 1.5, 0, 0], 2, 3.125, 0.275),
        (1, -5, [0, 0, 2, 2, 0, 0], 2, 4.5, 0.7),
        (F(1, 5), -1, [0, 0.6, 1.2, 1.2, 0.6, 0], 2, 3.62, 0.2),
        (2, -7, [0, 0, 0, 6, 0, 0], 1, 8, 2.3),
    ],
    ids=["I", "II", "III", "IV"],
)
def test_the_four_candidates(w, b, xi, wrong, at_1, at_a_twentieth):
    for C, objective, least in ((1, at_1, 3.125), (F(1, 20), at_a_twentieth, 0.2)):
        report = at(dg.soft_svm(X4, Y, C), w, b)
        assert report.slack == near(xi) and errors(report) == wrong and report.primal == near(objective, 11)
        assert report.verdict == ("optimal" if objective == least else "not-optimal")


def test_a_large_c_does_not_favour_the_fewest_mistakes():
    problem = dg.soft_svm(X4, Y, 100)
    assert [at(problem, 0.5, -2.5).primal, at(problem, 2, -7).primal] == near([300.125, 602], 9)


@pytest.mark.parametrize("C", [1, F(15, 8), 2, 10])
def test_counting_mistakes_sets_an_eighth_and_2c_against_2_and_c(C):
    report = dg.solve(dg.mistake_count(X4, Y, C), exact=True)
    assert report.exact.objective == min(F(1, 8) + 2 * C, 2 + C)
    if F(15, 8) != C:  # where the two tie
        assert report.exact.w == ((F(1, 2),) if C == 1 else (2,))


def test_the_dual_falls_along_the_ray_until_c_stops_it():
    report = dg.check(dg.soft_svm(X4, Y, 4), alpha=[0, 2, 4, 4, 2, 0])
    assert report.w == near([0]) and report.dual == near(3 * 4, 10)


def test_the_kkt_table():
    report = exactly(dg.soft_svm(X4, Y, 1))
    assert Y * report.scores == near([2.5, 1, -0.5, -0.5, 1, 2.5])
    assert list(report.roles) == ["non_sv", "free", "bounded", "bounded", "free", "non_sv"]
    assert not any(products.any() for products in report.kkt.pairs.values())
    assert (Y - X4 @ report.w)[[1, 4, 2]] == near([-2.5, -2.5, -1])
    assert dg.check(report.problem, alpha=report.alpha, b=-1).verdict == "not-optimal"


@pytest.mark.parametrize(
    ("C", "half_width", "total", "free", "bounded"),
    [(F(1, 20), 5, F(18, 5), 2, 4), (F(1, 5), 2.5, F(16, 5), 0, 4), (1, 2, 3, 2, 2), (100, 2, 3, 2, 2)],
)
def test_the_table_over_c(C, half_width, total, free, bounded):
    report = exactly(dg.soft_svm(X4, Y, C))
    assert 1 / report.exact.w[0] == half_width and sum(report.exact.slack) == total
    assert (report.support.free, report.support.bounded, errors(report)) == (free, bounded, 2)


@pytest.mark.parametrize("C", [F(1, 4), F(7, 3), 10, 12])
def test_from_a_quarter_on_only_alpha_grows_and_its_bound_is_c(C):
    exact, a = exactly(dg.soft_svm(X4, Y, C)).exact, F(C) / 2 + F(1, 8)
    assert exact.alpha == (0, a, C, C, a, 0) and exact.w == (F(1, 2),)


def test_the_six_leave_one_out_errors():
    reports = [exactly(dg.soft_svm(np.delete(X4, n, 0), np.delete(Y, n))) for n in range(6)]
    assert [int(report.predict(X4)[n] != Y[n]) for n, report in enumerate(reports)] == [0, 0, 1, 1, 0, 0]
    scores = [
        [r.exact.w[0] * int(x) + b for b in r.exact.b_range] for r, x in zip(reports, X4[:, 0], strict=True)
    ]
    assert scores == [[-2.5] * 2, [F(-1, 7)] * 2, [-3, -2], [2, 3], [F(1, 7)] * 2, [2.5] * 2]
    assert reports[1].exact.alpha == (F(16, 49), 1, 1, F(16, 49), 0)


def test_the_violations_of_the_quizzes():
    assert at(dg.soft_svm([[-10], [0.4], [-5]], [1, 1, -1]), 1, 0).slack == near([11, 0.6, 0])
    report = at(dg.soft_svm([[3, 1], [2, 0.5], [1, 1], [0, 2]], [1, 1, 1, -1]), [1, -1], -1)
    assert report.slack == near([0, 0.5, 2, 0]) and errors(report) == 1


@pytest.mark.parametrize(("non_sv", "free", "bounded"), [(8874, 126, 1000), (3, 2, 3)])
def test_the_bounds_from_counts_of_support_vectors(non_sv, free, bounded):
    """Samples on axes of their own have α = min(C, 2/Kₙₙ); those further out on a used axis have 0."""
    lengths = np.concatenate([np.full(free, 2.0), np.full(bounded, 0.5), np.full(non_sv, 4.0)])
    columns = np.concatenate([np.arange(free + bounded), np.zeros(non_sv, dtype=int)])
    X = sparse.csr_array((lengths, (np.arange(len(lengths)), columns)))
    report = dg.check(dg.one_class(X), alpha=np.repeat([0.5, 1, 0], [free, bounded, non_sv]))
    support, N = report.support, len(lengths)
    assert report.verdict == "optimal"
    bounds = support.bounded / N, (support.free + support.bounded) / N
    assert bounds == ((0.1, 0.1126) if N == 10_000 else (3 / 8, 5 / 8))
    assert errors(report) / N == bounds[0]


# Lecture 5


@pytest.mark.parametrize(
    ("b", "w", "total", "at_1", "at_a_tenth"),
    [
        (0, 0, 6, 6, 0.6),
        (F(-1, 5), F(2, 5), 3.2, 3.28, 0.4),
        (F(-1, 3), F(2, 3), 8 / 3, 2.889, 0.489),
        (-0.5, 1, 3, 3.5, 0.8),
        (-1, 2, 4, 6, 2.4),
        (-1.5, 1, 3.5, 4, 0.85),
    ],
)
def test_the_unconstrained_forms_table(b, w, total, at_1, at_a_tenth):
    reports = [at(dg.soft_svm(X5, Y, C), w, b) for C in (1, F(1, 10))]
    assert reports[0].slack.sum() == near(total)
    assert [report.primal for report in reports] == near([at_1, at_a_tenth], 3)


def test_c_and_lambda():
    assert [dg.soft_svm(X5, Y, C).lam for C in (1, F(1, 10))] == [0.5, 5]
    assert dg.soft_svm(X5, Y, lam=0.125).C == 4


def test_three_errors_side_by_side():
    margins, ones = np.array([-3, -1, -1 / 3, 0, 0.5, 1, 5 / 3, 3]), np.ones(8)
    natural = Logistic().value(ones, margins)
    assert Hinge().value(ones, margins) == near([4, 2, 1.333, 1, 0.5, 0, 0, 0], 3)
    assert natural == near([3.049, 1.313, 0.874, 0.693, 0.474, 0.313, 0.173, 0.049], 3)
    assert natural / math.log(2) == near([4.398, 1.895, 1.260, 1, 0.684, 0.452, 0.250, 0.070], 3)
    below, above = Logistic().value(ones[:2], np.array([-0.541, -0.542]))
    assert below < 1 < above


def test_the_three_errors_at_the_svms_optimum():
    report = exactly(dg.soft_svm(X5, Y))
    assert errors(report) == 2 and report.exact.slack == (0, 0, F(4, 3), F(4, 3), 0, 0)
    assert Logistic().value(Y, report.scores).sum() / math.log(2) == near(3.924, 3)


def test_platts_six_points():
    report = dg.solve(dg.platt(X5, Y))
    assert near([1.821, 0], 3) == [report.A, report.B]
    assert report.naive_probability == near([0.159, 0.269, 0.417, 0.583, 0.731, 0.841], 3)
    assert report.probability == near([0.046, 0.139, 0.353, 0.647, 0.861, 0.954], 3)
    assert [report.cross_entropies[name] for name in ("naive_sigmoid", "platt")] == near([0.453, 0.413], 3)
    low, high = (cross_entropy(A * report.scores, (Y + 1) / 2, np.ones(6)) for A in (1 - 1e-6, 1 + 1e-6))
    assert (high - low) / 2e-6 == near(-0.113, 3)


def test_a_seventh_point_moves_platts_boundary_and_not_the_svms():
    report = dg.solve(dg.platt([*X5, [4]], [*Y, 1]))
    assert [*report.w, report.b] == near([2 / 3, -1 / 3]) and near([1.876, 0.016], 3) == [report.A, report.B]
    assert near(-0.0085, 4) == -report.B / report.A
    assert list(report.predict([[0.486], [0.488]])) == [-1, 1] and report.svm.predict([[0.488]]) == [-1]


def test_a_given_sigmoid_on_the_svms_scores():
    scores = dg.solve(dg.soft_svm(X5, Y)).decision_function([[1.25], [2]])
    assert Sigmoid(2, -1, False, False, 0, 0, None).probability(scores) == near([0.5, 0.731], 3)


def test_a_and_b_in_the_kernel_expansion():
    report = dg.solve(dg.platt([*X5, [4]], [*Y, 1], kernel=QUADRATIC))
    logits = report.problem.gram() @ (report.A * report.beta) + report.A * report.b + report.B
    assert report.predict_proba(report.problem.X)[:, 1] == near(expit(logits), 8)


@pytest.mark.parametrize(
    ("Z", "w", "inside", "scores", "saved"),
    [([[1, 1], [3, 3]], [2, 0], [1, 1], [2, 6], 2), ([[1, 2], [2, 4]], [3, 1], [1, 2], [5, 10], 5)],
)
def test_the_part_outside_the_span_only_costs(Z, w, inside, scores, saved):
    whole, part = (at(dg.ridge(Z, scores), point, 0) for point in (w, inside))
    assert whole.scores == near(scores) and part.scores == near(scores)
    assert 2 * (whole.primal - part.primal) == near(saved, 9) and whole.verdict == "not-optimal"


def test_kernel_logistic_regression_on_six_points():
    report = dg.solve(dg.kernel_logistic(X5, Y, lam=0.5, kernel=dg.Gaussian(1)))
    assert report.problem.gram()[0] == near([1, 0.368, 0.018, 0, 0, 0], 3)
    assert report.scores == near([-0.515, -0.381, 0.145, -0.145, 0.381, 0.515], 3)
    assert report.decision_function([[1.5]]) == near([0.042], 3)
    assert dg.primal(report.problem).size == (6, 0)  # a linear model of N coefficients
    weaker = dg.solve(report.problem.with_parameters(C=10))
    assert expit(weaker.scores) == near([0.127, 0.191, 0.732, 0.268, 0.809, 0.873], 3)


# Lecture 6


def test_kernel_ridge_on_three_points_and_the_same_in_z():
    x = np.array([-1, 0, 1])
    report = dg.solve(dg.kernel_ridge(x[:, None], [1, 0, 1], lam=1, kernel=QUADRATIC))
    assert report.problem.gram().tolist() == [[4, 1, 0], [1, 1, 1], [0, 1, 4]]
    assert report.predict([[-1], [0], [1], [3]]) == near([0.75, 0.25, 0.75, 1 / 4 + 9 / 2])
    Z = np.column_stack([np.ones(3), math.sqrt(2) * x, x**2])
    assert dg.solve(dg.ridge(Z, [1, 0, 1], lam=1)).w == near([0.25, 0, 0.5])


def test_two_more_ridge_lines():
    report = dg.solve(dg.kernel_ridge([[-1], [1]], [-1, 1], lam=1, kernel=QUADRATIC))
    assert report.predict([[1], [5]]) == near([0.8, 4])
    assert exactly(dg.kernel_ridge(*LINE, lam=1)).exact.w == (F(14, 15),)


def test_the_tube_against_the_square():
    misses = np.array([0.2, 0.5, 1, 3, 10])
    assert Tube(0.5).value(misses, 0 * misses) == near([0, 0, 0.5, 2.5, 9.5])
    assert Squared().value(misses, 0 * misses) == near([0.04, 0.25, 1, 9, 100])


@pytest.mark.parametrize(
    ("epsilon", "score", "y", "down", "up"),
    [(0.05, 1.234, 1.126, 0.058, 0), (0.2, 3, 3.5, 0, 0.3), (0.2, 3, 2.9, 0, 0)],
)
def test_the_two_violations_of_the_quizzes(epsilon, score, y, down, up):
    primal = dg.primal(dg.svr([[0]], [y], epsilon=epsilon))
    pinned = type(primal.cvxpy)(primal.objective, [*primal.cvxpy.constraints, primal.variables["b"] == score])
    pinned.solve("CLARABEL")
    assert [primal.variables[name].value[0] for name in ("xi_down", "xi_up")] == near([down, up], 6)


def test_svr_on_three_points():
    report = exactly(dg.svr(*LINE, epsilon=0.5))
    assert report.scores.tolist() == [1.5, 2, 2.5] and report.alpha.tolist() == [[0.25, 0, 0], [0, 0, 0.25]]
    assert sum(exactly(dg.svr(*LINE, F(1, 10), epsilon=0.5)).exact.slack) == F(3, 5)


def test_the_sizes_of_a_large_svr():
    def sizes(N, d):
        problem = dg.svr(np.ones((N, d)), np.arange(N))
        return np.array([*dg.primal(problem).size, dg.dual(problem).size[0]])

    base = sizes(2, 1)  # each count is affine in N and d
    large = base + (10_000 - 2) * (sizes(3, 1) - base) + (10**6 - 1) * (sizes(2, 2) - base)
    assert list(large) == [1_020_001, 40_000, 20_000]
