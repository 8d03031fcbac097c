"""`LinearSVC` and `LinearSVR` against scikit-learn's, run to a tight tolerance."""

import inspect

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import dualgap as dg
from dualgap.estimators import LinearSVC, LinearSVR

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
X, Y = scale(load_iris().data), load_iris().target
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(Y))
TIGHT = {"tol": 1e-10, "max_iter": 10**6, "random_state": 0}


@pytest.mark.parametrize("kind", [LinearSVC, LinearSVR])
def test_the_parameters_are_scikit_learns(kind):
    ours, theirs = (
        inspect.signature(each).parameters for each in (kind, getattr(sklearn.svm, kind.__name__))
    )
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]


@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["three classes", "two"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "hinge", "class_weight": {1: 3}},
        {"fit_intercept": False, "C": 0.1},
        {"intercept_scaling": 5, "class_weight": "balanced"},
        {"penalty": "l1", "C": 0.02, "class_weight": {2: 2}},
    ],
    ids=str,
)
def test_the_classifier_is_scikit_learns(settings, rows):
    data = X[rows], Y[rows], WEIGHTS[rows]
    ours, theirs = LinearSVC(**settings).fit(*data), sklearn.svm.LinearSVC(**settings, **TIGHT).fit(*data)
    assert ours.certificate_.verdict == "optimal" and ours.certificate_.relative_gap <= 1e-9
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6, strict=True)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_crammer_and_singer_is_no_worse_than_liblinear_by_its_own_objective():
    settings = {"multi_class": "crammer_singer", "class_weight": {1: 2}, "C": 0.5}
    ours = LinearSVC(**settings).fit(X, Y, WEIGHTS)
    theirs = sklearn.svm.LinearSVC(**settings, **TIGHT).fit(X, Y, WEIGHTS)

    def objective(model):
        scores, own = model.decision_function(X), np.eye(3)[Y]
        losses = (1 - own + scores).max(axis=1) - (own * scores).sum(axis=1)
        return (np.sum(model.coef_**2) + np.sum(model.intercept_**2)) / 2 + WEIGHTS * (
            1 + (Y == 1)
        ) @ losses / 2

    assert ours.certificate_.primal == pytest.approx(objective(ours), rel=1e-9)
    assert ours.certificate_.dual <= objective(theirs) <= ours.certificate_.primal * (1 + 1e-4)
    ours, theirs = (model.fit(X[50:], Y[50:]) for model in (ours, theirs))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3, strict=True)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"epsilon": 20, "fit_intercept": False},
        {"loss": "squared_epsilon_insensitive", "epsilon": 3, "dual": True},
    ],
    ids=str,
)
def test_the_regressor_is_scikit_learns(settings):
    rows, y = load_diabetes(return_X_y=True)
    ours, theirs = LinearSVR(**settings).fit(rows, y), sklearn.svm.LinearSVR(**settings, **TIGHT).fit(rows, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6, strict=True)
    assert_allclose(ours.predict(rows), theirs.predict(rows), atol=1e-6, strict=True)
    assert ours.predict_certain(rows).all() and not ours.predict_certain(rows, atol=0).any()


@pytest.mark.parametrize("settings", [{}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}], ids=str)
def test_sparse_rows_and_sparse_coefficients_change_nothing(settings):
    plain, model = LinearSVC(**settings).fit(X, Y), LinearSVC(**settings).fit(sparse.csr_matrix(X), Y)
    assert sparse.issparse(model.sparsify().coef_)
    assert_allclose(model.decision_function(sparse.csr_array(X)), plain.decision_function(X), atol=1e-6)
    assert_allclose(model.densify().coef_, plain.coef_, atol=1e-6)


def test_a_loose_fit_warns_and_is_right_wherever_it_is_certain():
    rows = np.random.default_rng(0).normal(size=(2000, 4))
    tight = LinearSVC().fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        loose = LinearSVC(max_iter=3).fit(X, Y)
    wrong = loose.predict(rows) != tight.predict(rows)
    assert wrong.any() and not (wrong & loose.predict_certain(rows)).any()
    assert tight.predict_certain(rows).mean() > 0.99


def test_the_classes_share_their_rows_and_an_audit_confirms_the_fit():
    model = LinearSVC().fit(X, Y)
    assert len({id(report.problem.X) for report in model.certificate_}) == 1
    assert dg.audit(model, X, Y).verdict == "optimal"
    model.coef_ *= 1.1
    assert dg.audit(model, X, Y).verdict == "not-optimal"


def test_unscaled_data_on_which_liblinear_stops_short():
    assert LinearSVC(loss="hinge").fit(*load_breast_cancer(return_X_y=True)).certificate_.verdict == "optimal"
