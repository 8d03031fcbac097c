"""What the estimators add to scikit-learn's, and what they refuse."""

import pickle

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import cross_val_score

import dualgap as dg
from dualgap.estimators import LSSVC, SVC, SVR, KernelLogisticRegression, KernelRidge, PlattSVC

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
X, Y = load_iris(return_X_y=True)
ALL = [SVC, SVR, KernelRidge, KernelLogisticRegression, LSSVC, PlattSVC]


def scores(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("drop_a_class", [False, True])
def test_a_weight_repeats_a_row_and_zero_drops_it(kind, drop_a_class):
    counts = np.random.default_rng(0).integers(0, 3, len(Y)) * ((Y != 0) | (not drop_a_class))
    weighted = kind(kernel="rbf", gamma=0.5).fit(X, Y, counts)
    repeated = kind(kernel="rbf", gamma=0.5).fit(X.repeat(counts, axis=0), Y.repeat(counts))
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-7)
    if kind is not KernelRidge:
        assert counts[weighted.support_].all()
        assert_array_equal(X[weighted.support_], weighted.support_vectors_)


def test_an_infinite_C_is_the_hard_margin():
    model = SVC(C=np.inf, kernel="linear").fit([[0, 0], [2, 2], [2, 0], [3, 0]], [-1, -1, 1, 1])
    assert_allclose([*model.coef_[0], *model.intercept_], [1, -1, -1])
    assert model.certificate_.problem.model.name == "hard-svm"


@pytest.mark.parametrize("kind", [SVC, PlattSVC])
def test_inseparable_data_warns_and_leaves_no_model(kind):
    with pytest.warns(ConvergenceWarning, match="infeasible.*1 against 2"):
        model = kind(C=np.inf, kernel="linear").fit(X, Y)
    assert [report.verdict for report in model.certificate_] == ["optimal", "optimal", "infeasible"]
    with pytest.raises(dg.InputError, match="finite C"):
        model.predict(X)


def test_max_iter_warns_and_a_warm_start_goes_on():
    random = np.random.default_rng(0)
    rows, y = random.normal(size=(900, 4)), random.integers(2, size=900)
    with pytest.warns(ConvergenceWarning, match="undecided.*max_iter=2"):
        model = SVC(C=10, max_iter=2, warm_start=True).fit(rows, y)
    assert (model.fit_status_, model.n_iter_[0]) == (1, 2)
    cold = SVC(C=10).fit(rows, y)
    assert not (model.predict_certain(rows) & (model.predict(rows) != cold.predict(rows))).any()
    model.set_params(max_iter=-1).fit(rows, y)
    assert_allclose(model.decision_function(rows), cold.decision_function(rows), atol=1e-7)
    assert model.fit(rows, y).n_iter_ < cold.n_iter_
    assert model.fit(X, Y).certificate_.verdict == "optimal"


@pytest.mark.parametrize(("tol", "gap"), [(1e-3, 1e-9), (1e-6, 1e-9), (0.1, 1e-3), (1e-300, 1e-12)])
def test_tol(tol, gap):
    assert SVC(tol=tol, C=100).fit(X[50:], Y[50:]).certificate_.tol == pytest.approx(gap, rel=1e-9, abs=0)


def test_unscaled_data_reaches_the_optimum():
    model = SVC(kernel="linear").fit(*load_breast_cancer(return_X_y=True))
    assert model.certificate_.primal == pytest.approx(48.8757257145, rel=1e-9)


def test_platt_predicts_its_likeliest_class_where_the_svm_would_not():
    random = np.random.default_rng(1)
    y = (np.arange(200) < 30).astype(int)
    rows = random.normal(size=(200, 2)) + y[:, None]
    model = PlattSVC(C=0.1).fit(rows, y)
    assert_array_equal(model.predict(rows), model.predict_proba(rows).argmax(axis=1))
    assert (model.predict(rows) != SVC(C=0.1).fit(rows, y).predict(rows)).any()


def test_platt_says_that_the_plain_fit_has_no_minimiser():
    with pytest.warns(ConvergenceWarning, match="no minimiser"):
        PlattSVC(variant="plain").fit(X[:100], Y[:100])


def test_alpha_of_zero_interpolates_without_a_proof():
    with pytest.warns(ConvergenceWarning, match="alpha = 0"):
        model = KernelRidge(0, kernel="rbf", gamma=5).fit(X[::10], Y[::10])
    assert_allclose(model.predict(X[::10]), Y[::10], atol=1e-9)
    assert not model.predict_certain(X).any()


def shared_letters(left, right):
    return np.array([[len(set(a) & set(b)) for b in right] for a in left])


def test_a_callable_kernel_may_take_text():
    model = SVC(kernel=shared_letters, C=10).fit(["aab", "abc", "xyz", "xxy"], [0, 0, 1, 1])
    assert model.predict(["cab", "zyx"]).tolist() == [0, 1]
    assert model.predict_certain(["cab", "zyx"]).all()


def test_a_gram_matrix_in_float32_is_mended_aloud():
    with pytest.warns(ConvergenceWarning, match="float32"):
        model = SVC(kernel="precomputed").fit((X @ X.T).astype(np.float32), Y)
    assert_array_equal(model.predict(X @ X.T), SVC(kernel="linear").fit(X, Y).predict(X))


def test_a_precomputed_kernel_is_split_by_cross_validation():
    assert_array_equal(
        cross_val_score(SVC(kernel="precomputed"), X @ X.T, Y), cross_val_score(SVC(kernel="linear"), X, Y)
    )


def test_frames_and_pickles():
    frame = pandas.DataFrame(X, columns=list("abcd"))
    model = pickle.loads(pickle.dumps(SVC().fit(frame, pandas.Series(Y).map(dict(enumerate("xyz"))))))
    assert model.certificate_.verdict == "optimal" and model.certificate_[2].problem.classes == ("y", "z")
    assert model.predict(frame[:1]) == ["x"] and model.predict_certain(frame).all()
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel="sigmoid"), "not positive semidefinite"),
        (SVC(kernel=lambda A, B: -A @ B.T), "not positive semidefinite"),
        (SVC(kernel=lambda A, B: A), "returned the shape"),
        (SVC(kernel="precomputed"), "square"),
        (SVC(kernel="gaussian"), "kernel must be"),
        (SVC(C=0), "C must be positive"),
        (SVC(C=None), "C must be a number"),
        (SVC(gamma="1"), "gamma must be"),
        (SVC(gamma=-1), "gamma must be"),
        (SVC(degree=2.5), "degree must be"),
        (SVC(tol=0), "tol must be"),
        (SVC(max_iter=-2), "max_iter must be"),
        (SVC(break_ties="no"), "break_ties must be"),
        (SVC(class_weight="even"), "class_weight must be"),
        (SVC(class_weight={0: -1}), "not negative"),
        (SVC(class_weight={0: 0, 1: 0}), "only 1 class"),
        (SVR(C=np.nan), "C must be finite"),
        (PlattSVC(variant="isotonic"), "variant must be"),
        (KernelRidge([1, 2]), "2 values"),
        (KernelRidge(-1), "alpha must be"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(dg.InputError, match=message):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)
