import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import dualgap as dg
from dualgap.solvers.sigmoid import fit_sigmoid
from dualgap.verifier.second_level import cross_entropy, decrement
from tests.shared import SHARED, needs_shared

X6, Y6 = [[-2], [-1], [0], [1], [2], [3]], [-1, -1, 1, -1, 1, 1]


def noisy(seed=0, N=50):
    random = np.random.default_rng(seed)
    X = random.normal(size=(N, 3))
    return X, np.where(X[:, 0] + random.normal(size=N) > 0.4, 1, -1), random.integers(1, 4, N)


@needs_shared
@pytest.mark.parametrize("route", [dg.solve, dg.verify])
def test_the_lectures_cases(route):
    cases = json.loads((SHARED / "cases" / "lectures.json").read_text(encoding="utf-8"))
    cases = [case for case in cases if case["model"] == "platt"]
    assert len(cases) == 2
    for case in cases:
        found = route(dg.platt(case["X"], case["y"], C=int(case["params"]["C"]))).to_dict()
        assert found["verdict"] is None and found["svm"]["verdict"] == "optimal"
        assert found["sigmoid"]["certified"]
        for name, expected in case["expected"].items():
            assert found[name] == pytest.approx(np.array(expected, dtype=float), abs=case["tolerance"])


def test_plain_is_unpenalised_logistic_regression_on_the_scores():
    X, y, weights = noisy()
    report = dg.solve(dg.platt(X, y, sample_weight=weights, kernel=dg.Gaussian(0.1)))
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13)
    peer.fit(report.scores[:, None], y, sample_weight=weights)
    assert pytest.approx((peer.coef_[0, 0], peer.intercept_[0]), rel=1e-9) == (report.A, report.B)
    assert report.predict_proba(X) == pytest.approx(peer.predict_proba(report.scores[:, None]), abs=1e-9)
    assert (report.predict(X) == peer.predict(report.scores[:, None])).all()


@pytest.mark.filterwarnings("ignore:Since FrozenEstimator")
def test_smoothed_is_scikit_learns_calibration():
    X, y, weights = noisy(1)
    report = dg.solve(dg.platt(X, y, sample_weight=weights, variant="smoothed"))
    svc = SVC(kernel="linear", tol=1e-10).fit(X, y, sample_weight=weights)
    peer = CalibratedClassifierCV(FrozenEstimator(svc)).fit(X, y, sample_weight=weights)
    assert report.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-5)


def test_out_of_fold_is_scikit_learns_calibration_on_the_same_folds():
    X, y, _ = noisy(2)
    rows = np.random.default_rng(7).permutation(len(y))
    rows = rows[np.argsort(y[rows], kind="stable")]
    folds = [(np.setdiff1d(rows, rows[k::5]), rows[k::5]) for k in range(5)]
    peer = CalibratedClassifierCV(SVC(kernel="linear", tol=1e-10), cv=folds, ensemble=False).fit(X, y)
    report = dg.solve(dg.platt(X, y, variant="out-of-fold", seed=7))
    assert report.predict_proba(X) == pytest.approx(peer.predict_proba(X), abs=1e-5)
    assert dg.solve(dg.platt(X, y, variant="out-of-fold", seed=8)).A != report.A


def test_a_fold_may_be_left_with_one_class():
    report = dg.solve(dg.platt([[0], [1], [2]], ["a", "a", "b"], variant="out-of-fold"))
    assert report.sigmoid.certified() and not report.notes


@pytest.mark.parametrize("variant", ["plain", "smoothed", "out-of-fold"])
def test_the_cvxpy_second_level_agrees(variant):
    problem = dg.platt(*noisy(3, 20)[:2], variant=variant)
    level, report = dg.primal(problem), dg.solve(problem)
    assert level.cvxpy.solve("CLARABEL") == pytest.approx(report.sigmoid.loss, rel=1e-6)
    assert level.variables["A"].value == pytest.approx(report.A, rel=1e-3)


@pytest.mark.parametrize(
    ("x", "y"), [([-2, -1, 1, 2], [-1, -1, 1, 1]), ([-1, 0, 0, 1], [-1, -1, 1, 1])], ids=["apart", "touching"]
)
def test_separated_scores_have_no_plain_fit(x, y):
    X = np.array(x)[:, None]
    report = dg.solve(dg.platt(X, y))
    assert "no minimiser" in report.reason and report.to_dict()["sigmoid"]["separated"]
    assert dg.solve(dg.platt(X, y, variant="smoothed")).A == report.A


def test_a_useless_svm_gives_the_share_of_the_class():
    report = dg.solve(dg.platt([[0.1], [0.7], [0.3]], [-1, -1, 1]))
    assert report.A == 0 and report.probability == pytest.approx([1 / 3] * 3)
    assert "w is 0" in str(report)


def test_weights_count_as_rows():
    X, y, weights = noisy(4, 20)
    weights[:3] = 0
    one = dg.solve(dg.platt(X, y, sample_weight=weights, variant="smoothed"))
    other = dg.solve(dg.platt(X.repeat(weights, 0), y.repeat(weights), variant="smoothed"))
    assert one.probability == pytest.approx(other.predict_proba(X)[:, 1], abs=1e-7)


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e5), (-1, 0)])
def test_the_fit_does_not_depend_on_the_scores_units(scale, shift):
    X, y, _ = noisy(5)
    moved = fit_sigmoid(scale * X[:, 0] + shift, y)
    assert moved.certified()
    assert moved.A * scale == pytest.approx(fit_sigmoid(X[:, 0], y).A, rel=1e-8)


def test_a_tie_that_rounding_broke_is_still_a_tie():
    fit = fit_sigmoid(np.array([-1, -0.6, -0.6 + 1e-16, -0.6 + 2e-16, 1]), np.array([-1, 1, -1, 1, 1]))
    assert fit.separated and fit.certified() and fit.A < 10


def test_scores_that_barely_overlap_are_certified():
    assert fit_sigmoid(np.array([-1, 1e-9, -1e-9, 1, 50]), np.array([-1, -1, 1, 1, 1])).certified()


def test_the_decrement_bounds_the_excess_and_rejects_a_wrong_fit():
    X, y, weights = noisy(6)
    scores, targets, best = X[:, 0], (y > 0) * 1.0, fit_sigmoid(X[:, 0], y, weights)
    for step in np.random.default_rng(0).normal(size=(20, 2)) / 100:
        A, B = best.A + step[0], best.B + step[1]
        excess = cross_entropy(A * scores + B, targets, weights) - best.loss
        assert 1e-9 < excess <= decrement(scores, targets, weights, A, B)[1] <= 3 * excess
    assert decrement(scores, targets, weights, -best.A, best.B)[1] is None


def test_a_small_decrement_proves_nothing_on_separated_scores():
    nu, excess = decrement(np.array([-1.0, 1.0]), np.array([0.0, 1.0]), np.ones(2), 40.0, 0.0)
    assert nu < 1e-8 and excess is None


def test_the_naive_ideas_stand_beside_it():
    report = dg.solve(dg.platt(X6, Y6))
    assert report.naive_probability == pytest.approx(expit(np.ravel(X6) * 2 / 3 - 1 / 3))
    assert report.naive_logistic.verdict == "optimal"
    assert report.naive_logistic.w == pytest.approx([0.767], abs=1e-3)
    assert "naive: θ(score)" in str(report) and "first level, optimal" in report._repr_html_()
    assert list(report.to_frame()["probability"]) == list(report.probability)
    assert dg.solve(dg.platt(X6, Y6, kernel=dg.Gaussian(1))).naive_logistic is None


def test_a_poor_first_level_is_not_hidden():
    report = dg.solve(dg.platt(*noisy()[:2]), max_time=0)
    assert report.svm.verdict != "optimal" and f"its SVM is {report.svm.verdict}" in report.reason


def test_refusals():
    with pytest.raises(dg.InputError, match="choose one of plain, smoothed, out-of-fold"):
        dg.platt(X6, Y6, variant="isotonic")
    with pytest.raises(dg.InputError, match="seed must be a whole number"):
        dg.platt(X6, Y6, seed=-1)
    with pytest.raises(dg.InputError, match="no dual"):
        dg.dual(dg.platt(X6, Y6))
    with pytest.raises(dg.InputError, match="two classes"):
        fit_sigmoid(np.arange(2), np.array([-1, 1]), np.array([0, 1]))
