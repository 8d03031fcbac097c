"""Each model against scikit-learn at a tight tolerance."""

import numpy as np
import pytest
from sklearn import kernel_ridge, linear_model, svm
from sklearn.metrics.pairwise import rbf_kernel

import dualgap as dg
from tests.examples import random_data

X, LABELS = random_data("soft-svm", 0, N=60)
TARGETS = random_data("svr", 0, N=60)[1]
RBF, TIGHT = dg.Gaussian(0.5), {"tol": 1e-12}


def scores(peer, X):
    return peer.decision_function(X) if hasattr(peer, "decision_function") else peer.predict(X)


@pytest.mark.parametrize(
    ("problem", "peer"),
    [
        (dg.soft_svm(X, LABELS, C=2, kernel=RBF), svm.SVC(C=2, gamma=0.5, **TIGHT)),
        (dg.hard_svm(X, LABELS, kernel=dg.Gaussian(3)), svm.SVC(C=1e6, gamma=3, **TIGHT)),
        (dg.svr(X, TARGETS, C=2, epsilon=0.3, kernel=RBF), svm.SVR(C=2, epsilon=0.3, gamma=0.5, **TIGHT)),
        (
            dg.logistic(X, LABELS, C=2),
            linear_model.LogisticRegression(C=2, solver="newton-cholesky", **TIGHT),
        ),
        (dg.ridge(X, TARGETS, lam=3), linear_model.Ridge(alpha=3, fit_intercept=False)),
        (
            dg.kernel_ridge(X, TARGETS, lam=3, kernel=RBF),
            kernel_ridge.KernelRidge(3, kernel="rbf", gamma=0.5),
        ),
        (dg.lssvm(X, LABELS, lam=3), linear_model.RidgeClassifier(alpha=3, fit_intercept=False)),
        # A huge intercept_scaling makes LinearSVC's penalty on b vanish.
        (dg.squared_hinge(X, LABELS, C=2), svm.LinearSVC(C=2, intercept_scaling=1e3, dual=False, **TIGHT)),
    ],
    ids=lambda value: value.model.name if isinstance(value, dg.Problem) else "",
)
def test_the_scores_agree(problem, peer):
    np.testing.assert_allclose(dg.verify(problem).scores, scores(peer.fit(X, problem.y), X), atol=2e-5)


def test_kernel_logistic_is_logistic_regression_on_a_factor_of_K():
    Z = np.linalg.cholesky(rbf_kernel(X, gamma=0.5))
    peer = linear_model.LogisticRegression(C=2, fit_intercept=False, solver="newton-cholesky", **TIGHT)
    report = dg.verify(dg.kernel_logistic(X, LABELS, C=2, kernel=RBF))
    np.testing.assert_allclose(report.scores, peer.fit(Z, LABELS).decision_function(Z), atol=1e-8)


def test_one_class_is_the_nu_form_rescaled():
    peer = svm.OneClassSVM(nu=0.3, gamma=0.5, **TIGHT).fit(X)
    rho = peer.offset_[0]
    report = dg.verify(dg.one_class(X, C=2 / rho, kernel=RBF))
    np.testing.assert_allclose(report.scores - 1, 2 / rho * peer.decision_function(X), atol=2e-5)
