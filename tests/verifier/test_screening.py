"""The proof of a large kernel problem: the support by symmetry, and the other rows in float32."""

import copy
import pickle
import tracemalloc
from dataclasses import replace
from fractions import Fraction as F
from functools import cache

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from benchmarks.oracle import Oracle
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fractions
from dualgap.verifier import certify, scores, screening, verdict
from dualgap.verifier.kernels import gaussian
from dualgap.verifier.kernels.gaussian import GaussianValues
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT, terms_of
from dualgap.verifier.rounding.double_double import double_double
from dualgap.verifier.rounding.sums import ROUGH_FLOOR, Block, Blocks, summed_by_symmetry, summed_roughly
from tests.verifier.kernels.test_blocks import COLUMNS, DATA, PLAIN, ROWS, SQUARE, values

U, V = 2.0**-53, 2.0**-24


@pytest.fixture(autouse=True)
def every_problem_is_large(monkeypatch):
    monkeypatch.setattr(screening, "SCREEN_ABOVE", 0)


def blocks_of(K, error):
    def block(across, rows):
        return Block(K[across][:, rows], np.abs(K[across][:, rows]))

    return Blocks(block, error, np.arange(len(K)))


def exact_kernel(found):
    """Without the empty features, which would only slow the oracle."""
    X = found.problem.X
    return np.array(
        Oracle(
            replace(found.problem, X=X[:, np.unique(X.indices)]) if sparse.issparse(X) else found.problem
        ).K
    )


def whole_numbers(N, dtype):
    """A matrix and two vectors whose products are exact as integers, and round in floats."""
    rng = np.random.default_rng(N)
    K = rng.integers(2**20, size=(N, N)) * (rng.choice([-1, 1], (N, N)) if dtype is float else 1)
    K, vectors = K + K.T, rng.integers(-(2**31), 2**31, (2, N))
    return (K / 2**21).astype(dtype), vectors.astype(float), fractions(vectors @ K) / 2**21


@pytest.mark.parametrize("N", [32, 96, 1120])
def test_sums_by_symmetry_are_within_their_count_of_roundings(N):
    K, vectors, truth = whole_numbers(N, float)
    error = U * np.arange(N)
    sums, size = summed_by_symmetry(blocks_of(K, error), vectors), np.abs(vectors).max(axis=0)
    magnitude = size @ np.abs(K)
    assert (abs(fractions(sums.values) - truth) <= 4 * U * magnitude).all()
    np.testing.assert_allclose(sums.magnitude, 1.02 * magnitude)
    np.testing.assert_allclose(sums.radius, 1.02 * ((42 * U + error) * magnitude + size * error @ np.abs(K)))


def test_what_the_pieces_round_off_is_carried():
    vectors = np.zeros((1, 768))
    vectors[0, [0, 256, 512]] = -1, 1, 2.0**-60
    sums = summed_by_symmetry(blocks_of(np.ones((768, 768)), np.zeros(768)), vectors)
    assert (sums.values[0, :256] == 2.0**-60).all()


@pytest.mark.parametrize("scale", [1, 2.0**-200, 2.0**200])
def test_rough_sums_are_within_their_count_of_roundings(scale):
    K, vectors, truth = whole_numbers(1120, np.float32)
    error, rows, size = V * np.arange(1120), np.arange(0, 1120, 2), scale * np.abs(vectors[0])
    sums = summed_roughly(blocks_of(K, error), rows, scale * vectors)
    magnitude, weighted = (size @ K)[rows], (size * error @ K)[rows]
    assert (abs(fractions(sums.values) - truth[:, rows] * F(scale)) <= 34 * V * magnitude).all()
    np.testing.assert_allclose(sums.magnitude, 1.02 * magnitude, 1e-5)
    np.testing.assert_allclose(sums.radius, 1.02 * ((34 * V + error[rows]) * magnitude + weighted), 1e-5)


def test_coefficients_of_either_sign_are_scaled_into_float32():
    vectors = np.full((2, 32), -(2.0**200)) * (np.arange(32) < 1)
    sums = summed_roughly(blocks_of(np.ones((32, 32), np.float32), np.zeros(32)), ROWS, vectors)
    assert (sums.values == -(2.0**200)).all()


def test_size_is_the_number_of_kernel_values(monkeypatch):
    monkeypatch.setattr(screening, "SCREEN_ABOVE", 11)
    assert [screening.is_large(np.eye(2, N)) for N in (5, 6)] == [False, True]


def test_a_rough_sum_allows_for_entries_that_were_lost():
    nothing = blocks_of(np.zeros((32, 32), np.float32), np.zeros(32))
    for size, floor in ((3, 2 * ROUGH_FLOOR * 32 * 4), (2.0**-1060, 32 * FLOAT.tiny)):
        sums = summed_roughly(nothing, ROWS, np.full((2, 32), size))
        np.testing.assert_allclose([sums.radius, sums.magnitude], 1.02 * floor)


@pytest.mark.parametrize("name", [*DATA, "wide"])
def test_every_entry_in_float32_is_within_its_allowance(name):
    found = values(DATA.get(name, np.tile(PLAIN, 50) / 7), dg.Gaussian(F(3, 10)))
    blocks = found.rough_blocks(COLUMNS)
    assert (blocks is None) == ("clusters" in name or "fractions" in name)
    if blocks is not None:
        K = blocks.block(slice(0, 32), ROWS).values[:6]
        error = abs(fractions(K.astype(float)) - exact_kernel(found))
        assert (error <= (blocks.error[:, None] + blocks.error) * K + ROUGH_FLOOR).all()
        assert K.dtype == np.float32
        assert K.min() > 1e-30  # subnormal numbers are slow


def test_the_roundings_of_a_gaussian_in_float32(monkeypatch):
    """Here h = 3, and d is 4 or 256."""
    narrow, wide = (
        values(SQUARE[:6], dg.Gaussian(0.75)),
        values(np.tile(SQUARE[:6], 64) / 8, dg.Gaussian(0.75)),
    )
    assert narrow.rough_blocks(COLUMNS).error / V == pytest.approx(3 * (2 * 6 + 4) + 4.5)
    assert wide.rough_blocks(COLUMNS).error / V == pytest.approx(3 * (68 + 7) + 4.5)
    assert values(SQUARE[:6] * (ROWS[:, None] < 2), dg.Gaussian(200)).rough_blocks(COLUMNS) is None
    monkeypatch.setattr(gaussian, "has_true_float32", lambda: False)
    assert narrow.rough_blocks(COLUMNS) is None


RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
TARGET, KERNEL = X[:, 0] * X[:, 1] + 0.1 * RNG.normal(size=300), dg.Gaussian(0.5)
PROBLEMS = {
    "soft": dg.soft_svm(X, np.sign(TARGET), C=10, kernel=KERNEL),
    "stretched": dg.soft_svm(X, np.sign(X[:, 0] + 0.2), C=1e9, kernel=KERNEL),
    "no free row": dg.soft_svm(X, np.sign(X[:, 0] + 0.4), C=1e-3, kernel=KERNEL),
    "weights": dg.soft_svm(X, np.sign(TARGET), C=3, kernel=KERNEL, sample_weight=np.arange(300) % 3),
    "hard": dg.hard_svm(X, np.sign(X[:, 0]), kernel=dg.Gaussian(2)),
    "tube": dg.svr(X, TARGET, C=3, epsilon=0.3, kernel=KERNEL),
    "one class": dg.one_class(X, C=0.5, kernel=KERNEL),
}


@cache
def optimum(name):
    return dg.solve(PROBLEMS[name])


def screened(name, b=None):
    vectors = np.array([optimum(name).coefficients, optimum(name).beta])
    return screening.screened_scores(PROBLEMS[name], terms_of(PROBLEMS[name], FLOAT), vectors, b)


def truth_of(name):
    vectors = map(double_double, (optimum(name).coefficients, optimum(name).beta))
    return scores.kernel_scores(PROBLEMS[name], DOUBLE_DOUBLE, *vectors)


def test_a_second_pass_leaves_rough_only_the_rough_rows_that_it_skips():
    best, first = optimum("soft"), screened("soft")
    rough, again = np.flatnonzero(first.rough), np.zeros(len(first.rough), bool)
    again[rough[0]] = True
    vectors = map(double_double, (best.coefficients, best.beta))
    second = scores.kernel_scores(best.problem, DOUBLE_DOUBLE, *vectors, (first, again))
    assert np.flatnonzero(second.rough).tolist() == rough[1:].tolist()


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_report_is_that_of_the_full_proof(name, monkeypatch):
    found, truth, point = screened(name), truth_of(name), Candidate(optimum(name).beta)
    assert found.rough.any()
    assert (np.abs((truth.primal - found.primal).hi) <= found.radius).all()
    quick = certify(PROBLEMS[name], point, own=True)
    monkeypatch.setattr(screening, "SCREEN_ABOVE", np.inf)
    full = certify(PROBLEMS[name], point, own=True)
    assert (quick.verdict, quick.arithmetic, quick.support) == ("optimal", full.arithmetic, full.support)
    for field in ("primal", "dual", "b_range", "scores", "slack"):
        np.testing.assert_allclose(getattr(quick, field), getattr(full, field), 1e-10, 1e-10)
    for part, residuals in full.kkt.samples.items():
        np.testing.assert_allclose(quick.kkt.samples[part], residuals, atol=1e-10 * max(1, full.problem.C))


@pytest.mark.parametrize("shift", [0, -0.5, 0.5])
def test_just_the_rows_that_may_have_slack_are_computed_again(shift):
    best = optimum("soft")
    found, y = screened("soft", best.b + shift), best.problem.y
    margins = np.minimum(y * best.scores, y * (best.scores + shift))
    assert not found.rough[margins <= 1 + found.radius].any()
    assert found.rough[margins > 1.05].all()
    assert found.radius[~found.rough].max() < 1e-10


def test_float32_is_not_tried_where_it_could_settle_nothing(monkeypatch):
    beta = np.array([optimum("soft").beta] * 2)
    monkeypatch.setattr(screening, "summed_roughly", None)
    for problem, vectors in (
        (PROBLEMS["soft"], 1e6 * beta),
        (PROBLEMS["soft"], beta + (np.arange(300) > 9)),
        (PROBLEMS["tube"].with_parameters(epsilon=1e-9), beta),
        (replace(PROBLEMS["soft"], kernel=dg.Laplacian(1)), beta),
    ):
        assert screening.screened_scores(problem, terms_of(problem, FLOAT), vectors, None).rough is None


def test_double_double_leaves_the_settled_rows_alone():
    report = certify(PROBLEMS["soft"], Candidate(optimum("soft").beta, b=optimum("soft").b), 1e-13)
    assert report.arithmetic == "double-double"
    assert callable(vars(report)["scores"])
    np.testing.assert_allclose(report.scores - report.b, truth_of("soft").primal.hi, atol=1e-12)


def test_the_other_scores_are_computed_once_and_only_when_asked_for(monkeypatch):
    calls = []
    monkeypatch.setattr(verdict, "completed", lambda *given: calls.append(1) or screening.completed(*given))
    report = dg.solve(PROBLEMS["soft"])
    assert "optimal" in repr(report) + report.to_dict()["verdict"]
    assert not calls
    for other in (pickle.loads(pickle.dumps(report)), replace(report, notes=()), copy.deepcopy(report)):
        np.testing.assert_array_equal(vars(other)["scores"], report.scores)
    assert len(calls) == 1
    assert not report.scores.flags.writeable
    np.testing.assert_allclose(report.scores, report.decision_function(X), atol=1e-11)


def test_a_point_that_is_far_off_gets_no_fine_pass(monkeypatch):
    passes, problem, beta = [], PROBLEMS["soft"], optimum("soft").beta
    monkeypatch.setattr(scores, "LONG_SUPPORT", 0)
    monkeypatch.setattr(scores, "FINE_ABOVE", 1e-20)
    monkeypatch.setattr(GaussianValues, "finer_blocks", lambda *given: passes.append(1))
    assert certify(problem, Candidate(0.999 * beta)).verdict == "not-optimal"
    assert not passes
    assert certify(problem, Candidate(beta)).verdict == "optimal"
    assert passes


@pytest.mark.parametrize("kernel", [dg.Gaussian(0.1), dg.Laplacian(0.1), dg.Polynomial(2, 1e-6)], ids=str)
def test_sparse_rows_stay_sparse_beside_a_column_of_years(kernel):
    rng = np.random.default_rng(0)
    words, years = (
        sparse.random_array((1000, 50_000), density=2e-4, rng=0),
        rng.integers(1990, 2025, (1000, 1)),
    )
    problem = dg.soft_svm(sparse.hstack([words, years]), rng.choice([-1, 1], 1000), C=10, kernel=kernel)
    best = dg.solve(problem)
    tracemalloc.start()
    report = certify(problem, best.point, own=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (best.verdict, report.verdict) == ("optimal", "optimal")
    assert peak < 2**24  # dense rows would take 400 MB


def test_a_full_column_with_gaps_is_centred_too():
    rows = sparse.hstack([sparse.eye_array(6, 12_000), [[9], [0], [8], [7], [0], [9.5]]]).tocsr()
    found = values(rows, dg.Gaussian(0.1))
    truth = exact_kernel(found).astype(float)
    for blocks in (found.float_blocks(COLUMNS), found.double_double_blocks(COLUMNS)):
        np.testing.assert_allclose(blocks.block(slice(0, 32), ROWS).values[:6], truth, 1e-14)


def test_a_column_of_timestamps_goes_by_its_differences():
    times = 1.7e9 + np.array([[0], [1], [2], [1e7], [1e7 + 1], [-1.7e9]])
    found = values(sparse.hstack([2 * sparse.eye_array(6, 12_000), times]).tocsr(), dg.Gaussian(0.25))
    blocks = found.float_blocks(COLUMNS)
    K, envelope, _ = (part if part is None else part[:6] for part in blocks.block(slice(0, 32), ROWS))
    assert (abs(fractions(K) - exact_kernel(found)) <= 2 * blocks.error * envelope + FLOAT.tiny).all()
    assert envelope[0, 2] == pytest.approx(2 * np.exp(-3))
    assert blocks.error / U == pytest.approx((6 / 2 + 4) + (21 + 4) + 1 / 2)
    with pytest.raises(OverflowError):
        values(1e9 * sparse.eye_array(70, 12_000), dg.Gaussian(1)).float_blocks(COLUMNS)
