"""NuSVC, NuSVR and OneClassSVM against scikit-learn's own, and on their way out of dualgap."""

import pickle

import numpy as np
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import dualgap as dg
from dualgap import estimators
from dualgap.estimators import NuSVC, OneClassSVM

CASES = [("NuSVC", 2), ("NuSVC", 3), ("NuSVR", 0), ("OneClassSVM", 0)]
every_case = pytest.mark.parametrize(("name", "classes"), CASES)


def sample(classes, N=90):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(N, 3)) + 2, np.arange(N) % (classes or 1)
    X[:, 0] += 2.5 * y
    return X, y if classes else np.sin(X[:, 0]) + rng.normal(size=N) / 4, rng.uniform(0.5, 2, N)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@every_case
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_they_agree_with_scikit_learn(name, classes, kernel, is_weighted):
    X, y, weights = sample(classes)
    settings = {"kernel": kernel, "nu": 0.43, "degree": 2, "gamma": 0.2, "coef0": 1}
    ours, theirs = (
        getattr(module, name)(**settings, tol=1e-9).fit(X, y, weights if is_weighted else None)
        for module in (estimators, sklearn.svm)
    )
    assert ours.certificate_.verdict == "optimal"
    assert ours.support_.tolist() == theirs.support_.tolist()
    assert ours.n_support_.tolist() == theirs.n_support_.tolist()
    # LIBSVM caches the kernel in float32, which limits its own accuracy.
    np.testing.assert_allclose(scores(ours, X + 0.1), scores(theirs, X + 0.1), rtol=1e-4, atol=2e-4)
    for attribute in ("dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        expected = getattr(theirs, attribute)
        np.testing.assert_allclose(getattr(ours, attribute), expected, atol=2e-3 * np.abs(expected).max())


@every_case
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_they_ship_and_pass_their_audit(name, classes, kernel, tmp_path):
    X, y, _ = sample(classes)
    model = getattr(estimators, name)(kernel=kernel, nu=0.43).fit(X, y)
    plain, slim = model.to_sklearn(), pickle.loads(pickle.dumps(model.slim()))
    assert type(plain) is getattr(sklearn.svm, name)
    for other in (plain, slim):
        np.testing.assert_allclose(scores(other, X + 0.1), scores(model, X + 0.1), atol=1e-7)
    dg.save(model, tmp_path / "model")
    np.testing.assert_allclose(dg.load(tmp_path / "model").predict(X), model.predict(X), atol=1e-9)
    assert dg.audit(model, X, y).verdict == dg.audit(plain, X, y).verdict == "optimal"
    assert model.predict_certain(X + 0.1).mean() > 0.9
    from_sparse = getattr(estimators, name)(kernel=kernel, nu=0.43).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(scores(from_sparse, X), scores(model, X), atol=1e-6)


def test_nu_bounds_the_outliers_and_a_row_on_the_boundary_is_not_certain():
    X, *_ = sample(0)
    model = OneClassSVM(nu=0.2).fit(X)
    assert np.mean(model.predict(X) < 0) <= 0.2 <= len(model.support_) / len(X)
    free = model.certificate_.roles == "free"
    assert free.any() and not model.predict_certain(X[free]).any()
    np.testing.assert_allclose(model.score_samples(X[free]), model.offset_[0])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_row_on_the_boundary_is_inside_on_every_route(kernel, tmp_path):
    X, *_ = sample(0)
    model = OneClassSVM(nu=0.05, kernel=kernel).fit(X)
    report = model.certificate_
    dg.save(report, tmp_path / "report")
    dg.save(model, tmp_path / "model")
    expected = np.where(report.roles == "bounded", -1, 1)
    for route in (
        model,
        report,
        model.to_sklearn(),
        dg.load(tmp_path / "report"),
        dg.load(tmp_path / "model"),
    ):
        assert route.predict(X).tolist() == expected.tolist()


def test_the_largest_nu_is_fitted_and_a_larger_one_is_refused():
    X, y = np.arange(10.0)[:, None], [0] + [1] * 9
    model = NuSVC(nu=0.2).fit(X, y)  # as a float it is above 1/5
    assert model.certificate_.verdict == "optimal" and np.isfinite(model.decision_function(X)).all()
    with pytest.raises(ValueError, match=r"specified nu is infeasible .* Choose ν ≤ 1/5"):
        NuSVC(nu=0.21).fit(X, y)


def test_no_margin_and_an_ignored_class_weight_are_said():
    X, y = np.arange(4.0)[:, None], [0, 1, 0, 1]
    with pytest.warns(ConvergenceWarning, match="leaves no margin"):
        assert not NuSVC(nu=0.25, kernel="linear").fit(X, y).coef_.any()
    with pytest.warns(UserWarning, match="ignores class_weight"):
        weighted = NuSVC(class_weight={0: 5}).fit(X, y)
    assert np.array_equal(weighted.dual_coef_, NuSVC().fit(X, y).dual_coef_)


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_follow_the_scores(classes):
    X, y, _ = sample(classes)
    model = NuSVC(probability=True, random_state=0).fit(X, y)
    assert np.mean(model.predict_proba(X).argmax(axis=1) == model.predict(X)) > 0.9
    if classes == 2:
        same = estimators.SVC(C=1 / model.certificate_.rho, probability=True, random_state=0).fit(X, y)
        np.testing.assert_allclose(model.predict_proba(X), same.predict_proba(X), atol=1e-6)
