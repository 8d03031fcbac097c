"""Every floating-point score and norm is held against its exact value, on data made to cancel."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from flint import arb, ctx, fmpq
from scipy import sparse

import dualgap as dg
from benchmarks.oracle import Oracle, dot, exact
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fraction, fractions
from dualgap.verifier import scores as scoring
from dualgap.verifier.exact_scores import exact_scores
from dualgap.verifier.rounding import sums
from dualgap.verifier.rounding.arithmetic import (
    DOUBLE_DOUBLE,
    FLOAT,
    RATIONAL,
    Interval,
    round_down,
    round_up,
)
from dualgap.verifier.scores import kernel_scores, linear_scores

floating = pytest.mark.parametrize("arithmetic", [FLOAT, DOUBLE_DOUBLE], ids=["float64", "double-double"])
rng = np.random.default_rng(0)
PLAIN, SIDES = rng.normal(size=(12, 3)), np.resize([[1], [-1]], (12, 1))
WIDE_ROWS = sparse.random_array((12, 5500), density=0.004, rng=rng).tocsr()
WIDE_ROWS = sparse.hstack([WIDE_ROWS, PLAIN]).tocsr()
FEW_VALUES = np.hstack([WIDE_ROWS[:, -900:].toarray(), PLAIN[:, :1] + 1e5])
THIRDS = fractions(np.round(100 * PLAIN)) / 300
CASES = {
    "linear": (PLAIN, None),
    "linear, offset": (PLAIN + 1e6, None),
    "linear, sparse": (WIDE_ROWS, None),
    "linear, fractions": (THIRDS, None),
    "linear, underflow": (PLAIN * 1e-170, None),
    "polynomial": (PLAIN, dg.Polynomial(3, 0.3, 0.7)),
    "polynomial, high degree": (PLAIN + 30, dg.Polynomial(40, Fraction(1, 2701), 0)),
    "polynomial, underflow": (PLAIN * 1e-100, dg.Polynomial(2, 1, 0)),
    "polynomial, sparse": (WIDE_ROWS, dg.Polynomial(2, 1, 1)),
    "polynomial, few values": (FEW_VALUES, dg.Polynomial(2, 1, 1)),
    "gaussian, few values": (FEW_VALUES, dg.Gaussian(0.3)),
    "gaussian": (PLAIN, dg.Gaussian(0.3)),
    "gaussian, flat": (PLAIN, dg.Gaussian(1e-9)),
    "gaussian, offset": (PLAIN + 1e7, dg.Gaussian(0.3)),
    "gaussian, two clusters": (PLAIN + 40 * SIDES, dg.Gaussian(0.3)),
    "gaussian, far clusters": (PLAIN + 1e7 * SIDES, dg.Gaussian(30)),
    "gaussian, many features": (rng.normal(size=(12, 150)), dg.Gaussian(0.01)),
    "gaussian, sparse": (WIDE_ROWS, dg.Gaussian(Fraction(1, 30))),
    "gaussian, fractions": (THIRDS + 20, dg.Gaussian(0.3)),
    "polynomial, fractions": (THIRDS, dg.Polynomial(3, Fraction(1, 3), Fraction(1, 7))),
    "polynomial, first degree": (PLAIN + 1e3, dg.Polynomial(1, 0.3, 0)),
    "linear, mixed scales": (PLAIN * [1e9, 1, 1e-9], None),
    "precomputed": (PLAIN, PLAIN @ PLAIN.T),
    "precomputed, fractions": (PLAIN, THIRDS @ THIRDS.T),
}


@pytest.fixture(params=CASES)
def case(request):
    return built(request.param)


@cache
def built(name):
    X, kernel = CASES[name]
    problem = dg.svr(X, np.zeros(12), kernel=kernel)
    coefficients, beta = np.random.default_rng(1).normal(size=(2, 12)) * 1000
    coefficients[:2] = beta[1:3] = 0
    return problem, coefficients - (coefficients != 0) * coefficients.sum() / 10, beta, Oracle(problem)


def computed(problem, arithmetic, coefficients, beta, w=None):
    vectors = arithmetic.array(coefficients), arithmetic.array(beta)
    with np.errstate(all="ignore"):
        if problem.is_linear:
            return linear_scores(problem, arithmetic, None if w is None else arithmetic.array(w), *vectors)
        return kernel_scores(problem, arithmetic, *vectors)


def exactly(values):
    """Numbers of any arithmetic, as fractions."""
    return fractions(values.hi) + fractions(values.lo) if hasattr(values, "lo") else fractions(values)


def assert_encloses(scores, f, norm):
    assert (abs(exactly(scores.primal) - f) <= fractions(scores.radius)).all()
    assert scores.norm.low <= norm <= scores.norm.high


@floating
def test_the_exact_scores_lie_within_the_radius(case, arithmetic):
    problem, coefficients, beta, oracle = case
    scores = computed(problem, arithmetic, coefficients, beta)
    assert_encloses(scores, *oracle.scores(Candidate(coefficients=coefficients, b=0)))
    f, norm = oracle.scores(Candidate(beta, b=0))
    assert scores.dual_norm.low <= norm <= scores.dual_norm.high
    np.testing.assert_allclose(scores.dual.astype(float), np.array(f, float), rtol=1e-8, atol=1e-300)
    assert scores.max_length**2 >= max(oracle.K[n][n] for n in range(12))
    # A bound that is far too wide is sound, and useless.
    size = 12_000 * float(max(oracle.K[n][n] for n in range(12)))
    assert scores.radius.max() <= 1e5 * max(arithmetic.u, 2.0**-64) * size + 1e-160
    assert scores.norm.high - scores.norm.low <= 1e10 * FLOAT.u * size + 1e-160


def test_a_blur_covers_the_worst_change_of_the_coefficients(case):
    problem, coefficients, beta, oracle = case
    blurred = computed(problem, FLOAT, coefficients, 0 * beta).perturbed(2 * FLOAT.u)
    f, _ = oracle.scores(Candidate(coefficients=coefficients, b=0))
    for direction in (oracle.K[5], f):
        signs = [(value > 0) - (value < 0) for value in direction]
        changed = fractions(coefficients) + abs(fractions(coefficients)) * signs / 2**52
        assert_encloses(blurred, *oracle.scores(Candidate(coefficients=changed, b=0)))


@floating
@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("linear")])
def test_a_given_w(name, arithmetic):
    problem, _, _, oracle = built(name)
    w = np.zeros(problem.n_features)
    w[-3:] = np.array([0.1, 0.2, -0.3]) * (1e-150 if "underflow" in name else 1)
    scores = computed(problem, arithmetic, np.zeros(12), np.zeros(12), w)
    assert_encloses(scores, *oracle.scores(Candidate(w=w, b=0)))


def test_rationals_and_balls_agree_with_the_oracle(case):
    problem, coefficients, beta, oracle = case
    scores = exact_scores(problem, None, fractions(coefficients), fractions(beta))
    assert_encloses(scores, *oracle.scores(Candidate(coefficients=coefficients, b=0)))
    assert scores.dual_norm.low <= oracle.scores(Candidate(beta, b=0))[1] <= scores.dual_norm.high
    assert scores.radius.max() <= (1e-70 if problem.kernel.name == "gaussian" else 0)


@cache
def long_sum():
    """Enough support vectors for several blocks and for the split exponent; a few rows are checked."""
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1100, 2)) + 6 * np.resize([[1], [-1]], (1100, 1))
    beta = rng.choice([-1e3, 1e3], 1100) * (np.arange(1100) > 4)
    problem = dg.svr(X, 1e3 * beta, C=1e9, kernel=dg.Gaussian(0.7))
    rows, points = [0, 5, 64, 700, 1099], [[arb(value) for value in row] for row in X.tolist()]
    with ctx.workprec(200):
        K = [
            [(-0.7 * sum((a - b) * (a - b) for a, b in zip(points[n], p, strict=True))).exp() for p in points]
            for n in rows
        ]
    truth = [dot([Fraction(str(entry.mid().fmpq())) for entry in row], exact(beta)) for row in K]
    return problem, beta, rows, truth


@pytest.mark.parametrize("threads", [1, 2])
def test_long_sums_with_and_without_the_split_exponent(monkeypatch, threads):
    problem, beta, rows, truth = long_sum()
    monkeypatch.setattr(sums, "blas_threads", lambda: threads)
    monkeypatch.setattr(sums, "THREADS_ABOVE", 0)
    fine = kernel_scores(problem, FLOAT, beta, beta)
    monkeypatch.setattr(scoring, "FINE_ABOVE", np.inf)
    coarse = kernel_scores(problem, FLOAT, beta, beta)
    for scores in (fine, coarse):
        assert (abs(fractions(scores.primal[rows]) - truth) <= fractions(scores.radius[rows])).all()
    assert (fine.radius[5:] < coarse.radius[5:] / 3).all()


def test_a_second_pass_keeps_the_rows_that_it_skips():
    problem, beta = dg.svr(PLAIN, np.zeros(12), kernel="rbf"), np.arange(12.0) * (np.arange(12) > 5)
    coarse, wide = kernel_scores(problem, FLOAT, beta, beta), DOUBLE_DOUBLE
    fine = kernel_scores(problem, wide, wide.array(beta), wide.array(beta), (coarse, np.arange(12) == 0))
    assert_encloses(fine, *Oracle(problem).scores(Candidate(beta, b=0)))
    assert np.flatnonzero(fine.radius == coarse.radius).tolist() == [1, 2, 3, 4, 5]


def test_an_exponent_that_cannot_be_bounded_is_not_used():
    problem = dg.svr(THIRDS + 10**9, np.zeros(12), kernel="rbf")
    with pytest.raises(OverflowError):
        kernel_scores(problem, FLOAT, np.ones(12), np.ones(12))


@floating
def test_the_library_functions_are_within_four_ulps_of_float64(arithmetic):
    """The one assumption of the error analysis that IEEE 754 does not make true."""
    values = arithmetic.array(np.random.default_rng(3).random(300) ** 8)
    for function, true, x in [
        (np.exp, arb.exp, -700 * values),
        (np.log, arb.log, values),
        (np.log1p, arb.log1p, values),
    ]:
        with ctx.workprec(200):
            for argument, result in zip(x, function(x), strict=True):
                error = (
                    arb(fmpq(*result.as_integer_ratio())) / true(arb(fmpq(*argument.as_integer_ratio()))) - 1
                )
                assert abs(error) < 8 * FLOAT.u


@pytest.mark.parametrize("arithmetic", [FLOAT, DOUBLE_DOUBLE, RATIONAL])
@pytest.mark.parametrize(
    "terms", [[1e30, 0.1, 0.7, -1e30], [1, 1e-40, -1e-60], [Fraction(1, 3), Fraction(-1, 7)]]
)
def test_a_total_survives_cancellation(arithmetic, terms):
    values = arithmetic.array(np.array(terms))
    assert (
        abs(exactly(values) - fractions(np.array(terms))) <= 2 * fraction(arithmetic.u) * abs(exactly(values))
    ).all()
    total, truth = arithmetic.total(values), exactly(values).sum()
    assert total.low <= truth <= total.high
    assert total.high - total.low <= 2.0**-51 * truth + 2.0**-98 * max(terms)


@floating
def test_an_infinite_total_is_an_overflow(arithmetic):
    with pytest.raises(OverflowError):
        arithmetic.total(arithmetic.array(np.array([np.inf, -np.inf])))


def test_intervals_and_rounding_go_outward():
    third = Fraction(1, 3)
    assert round_down(third) < third < round_up(third) == np.nextafter(round_down(third), 1)
    assert round_down(Fraction(1, 2)) == round_up(Fraction(1, 2)) == 0.5
    assert Interval(1, 2) * -3 + Interval(0, 1).widened(1) == Interval(-7, -1)
    assert (Interval(-7, 1).size, Interval(-1, 7).size) == (7, 7)
