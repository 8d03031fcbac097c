"""The same parameters, attributes and answers as scikit-learn at a tight tolerance."""

import inspect
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config, kernel_ridge, linear_model, svm
from sklearn.datasets import load_svmlight_files
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import MinMaxScaler

from dualgap.core.numbers import dense
from dualgap.estimators import LSSVC, SVC, SVR, KernelLogisticRegression, KernelRidge, PlattSVC
from tests.shared import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
random = np.random.default_rng(5)
X, NEW = random.normal(size=(70, 3)), random.normal(size=(200, 3))
VALUES = X[:, 0] - X[:, 1] ** 2 / 2 + 0.6 * random.normal(size=70)
WEIGHTS = random.uniform(0.5, 2, size=70)
KERNELS = [
    {},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"},
    {"kernel": "poly"},
    {"kernel": laplacian_kernel},
    {"kernel": "precomputed"},
]


def labels(count):
    """Text that sorts otherwise as numbers, so that the order is scikit-learn's."""
    return np.array(["9", "10", "-1", "2"])[np.argsort(np.argsort(VALUES)) * count // len(VALUES)]


def inputs(settings, form=np.asarray):
    if settings.get("kernel") == "precomputed":
        return rbf_kernel(X), rbf_kernel(NEW, X)
    return form(X), form(NEW)


def assert_same_attributes(ours, theirs):
    names = [name for name in dir(theirs) if name.endswith("_") and not name.startswith(("_", "prob"))]
    for name in names:
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if not hasattr(theirs, name):
            continue
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert (type(mine), np.shape(mine)) == (type(other), np.shape(other)), name
        assert getattr(mine, "dtype", None) == getattr(other, "dtype", None), name
        if name == "classes_":
            assert_array_equal(mine, other)
        elif name != "n_iter_":  # LIBSVM's float32 cache limits the agreement
            assert_allclose(
                dense(mine), dense(other), atol=1e-3 if name == "dual_coef_" else 1e-4, err_msg=name
            )


@pytest.mark.parametrize(
    ("ours", "theirs"), [(SVC, svm.SVC), (SVR, svm.SVR), (KernelRidge, kernel_ridge.KernelRidge)]
)
def test_the_signature_is_scikit_learns_and_warm_start(ours, theirs):
    mine, other = (
        [(p.name, p.kind, p.default) for p in inspect.signature(c).parameters.values()]
        for c in (ours, theirs)
    )
    assert mine[:-1] == other
    assert mine[-1][0] == "warm_start"


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("settings", KERNELS)
def test_svc(settings, form, count):
    (train, new), y = inputs(settings, form), labels(count)
    settings = settings | {"C": 2, "class_weight": "balanced"}
    ours = SVC(**settings).fit(train, y, WEIGHTS)
    theirs = svm.SVC(tol=1e-10, **settings).fit(train, y, WEIGHTS)
    assert ours.certificate_.verdict == "optimal" and ours.certificate_.relative_gap <= 1e-9
    assert_same_attributes(ours, theirs)
    for shape, ties in (("ovo", False), ("ovr", False), ("ovr", True)):
        for model in (ours, theirs):
            model.set_params(decision_function_shape=shape, break_ties=ties)
        assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=2e-4)
        assert_array_equal(ours.predict(new), theirs.predict(new))
    low, high = ours.intercept_range_.T
    assert ((low <= ours.intercept_) & (ours.intercept_ <= high)).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("settings", [*KERNELS, {"epsilon": 0}, {"gamma": 0.0, "epsilon": 50}])
def test_svr(settings, form):
    train, new = inputs(settings, form)
    ours, theirs = SVR(**settings), svm.SVR(tol=1e-10, **settings)
    assert_allclose(*(m.fit(train, VALUES, WEIGHTS).predict(new) for m in (ours, theirs)), atol=2e-4)
    assert_same_attributes(ours, theirs)


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="needs scikit-learn 1.9")
def test_sparse_attributes_follow_the_configuration():
    with config_context(sparse_interface="sparray"):
        assert isinstance(SVC().fit(sparse.csr_matrix(X), labels(2)).dual_coef_, sparse.csr_array)


@pytest.mark.parametrize("y", [VALUES, VALUES[:, None], np.column_stack([VALUES, X[:, 2]])])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": 0},
        {"kernel": "polynomial", "degree": 2.0, "gamma": 0.3},
        {"kernel": "laplacian", "gamma": 0.5},
        {"kernel": "cosine"},
        {"kernel": "precomputed"},
        {"kernel": Matern()},
        {"kernel": lambda a, b, shift: a @ b + shift, "kernel_params": {"shift": 2}},
    ],
)
def test_kernel_ridge(settings, y):
    train, new = inputs(settings)
    alpha = [0.1, 3] if y.size > len(y) else 0.5
    ours, theirs = (
        kind(alpha, **settings).fit(train, y, WEIGHTS) for kind in (KernelRidge, kernel_ridge.KernelRidge)
    )
    assert ours.certificate_.verdict == "optimal"
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-9, strict=True)
    assert_allclose(ours.predict(new[:20]), theirs.predict(new[:20]), atol=1e-9, strict=True)
    assert_array_equal(ours.X_fit_, theirs.X_fit_)


def test_lssvc_is_kernel_ridge_on_signs():
    y = np.sign(VALUES)
    expected = kernel_ridge.KernelRidge(1 / 6, kernel="rbf", gamma=0.5).fit(X, y).predict(NEW)
    assert_allclose(LSSVC(C=3, gamma=0.5).fit(X, y).decision_function(NEW), expected, atol=1e-9)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_linear_kernel_logistic_regression_is_logistic_regression(fit_intercept):
    settings = {"C": 2, "fit_intercept": fit_intercept, "class_weight": {1: 3}}
    y = (VALUES > 0).astype(int)
    ours = KernelLogisticRegression(kernel="linear", **settings).fit(X, y)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **settings).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=1e-7)


def test_the_plain_sigmoid_is_logistic_regression_on_the_scores():
    y = labels(2)
    machine = svm.SVC(tol=1e-10).fit(X, y)
    second = linear_model.LogisticRegression(C=1e12, tol=1e-10).fit(machine.decision_function(X)[:, None], y)
    ours = PlattSVC(variant="plain").fit(X, y)
    assert_allclose([ours.A_, ours.B_], [second.coef_[0], second.intercept_], atol=1e-4)
    assert_allclose(
        ours.predict_proba(NEW), second.predict_proba(machine.decision_function(NEW)[:, None]), atol=1e-4
    )


@pytest.mark.parametrize("count", [2, 3])
def test_probability_is_close_to_libsvms_whose_folds_differ(count):
    rows = np.random.default_rng(0).normal(size=(450, 2)) + 1.5 * np.eye(3)[np.arange(450) % count, :2]
    y = np.arange(450) % count
    ours = SVC(probability=True, random_state=0).fit(rows, y)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        theirs = svm.SVC(probability=True, random_state=0).fit(rows, y)
        assert_allclose([ours.probA_, ours.probB_], [theirs.probA_, theirs.probB_], atol=0.2)
    assert np.abs(ours.predict_proba(rows) - theirs.predict_proba(rows)).mean() < 0.025
    assert not hasattr(SVC(), "predict_proba")


@needs_shared
@pytest.mark.parametrize(
    ("name", "settings", "scale", "objective", "correct"),
    [
        ("a1a", {"gamma": 1 / 119}, False, 673.0314114, 25875),
        ("svmguide1", {"gamma": "auto"}, False, 1061.528967, 2677),
        ("svmguide1", {"gamma": 2, "C": 2}, True, 595.5956593, 3875),
    ],
)
def test_published_accuracies(name, settings, scale, objective, correct):
    train, y, test, truth = load_svmlight_files([SHARED / "data" / name, SHARED / "data" / f"{name}.t"])
    if scale:
        scaler = MinMaxScaler((-1, 1)).fit(train.toarray())
        train, test = scaler.transform(train.toarray()), scaler.transform(test.toarray())
    model = SVC(**settings).fit(train, y)
    assert model.certificate_.primal == pytest.approx(objective, rel=2e-9)
    assert np.sum(model.predict(test) == truth) == correct
