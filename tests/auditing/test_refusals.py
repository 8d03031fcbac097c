"""What cannot be audited gets a message that says why, and never a verdict that misleads."""

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM
from sklearn.tree import DecisionTreeClassifier

import dualgap as dg
from tests.auditing.support import blobs, causes, counts, curve

pytestmark = pytest.mark.filterwarnings("ignore")
X, y = blobs()
TARGETS = curve()[1]


def refused(message, *arguments):
    with pytest.raises(dg.InputError, match=message):
        dg.audit(*arguments)


@pytest.mark.parametrize(
    ("model", "classes", "message"),
    [
        (SVC(kernel="sigmoid"), 2, "sigmoid kernel is not positive semidefinite"),
        (KernelRidge(kernel="sigmoid"), 2, "sigmoid kernel"),
        (SVC(C=np.inf, kernel="linear", max_iter=5), 2, "hard margin has no optimum"),
        (SVC(kernel="poly", coef0=-2), 2, "not positive semidefinite"),
        (LinearSVC(penalty="l1"), 2, "L1"),
        (LogisticRegression(C=np.inf), 2, "no penalty"),
        (LinearSVC(multi_class="crammer_singer"), 3, "Crammer"),
        (DecisionTreeClassifier(), 2, "no convex problem"),
        (make_pipeline(StandardScaler(), Lasso()), 2, "Lasso is not covered"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=2, refit=False), 2, "refit=True"),
        (NuSVC(kernel="linear", nu=0.1), 2, "leaves no margin"),
    ],
)
def test_models_that_are_not_covered(model, classes, message):
    refused(message, model.fit(*blobs(classes)), *blobs(classes))


def test_a_class_without_weight():
    X, y = blobs(3)
    refused("one class had the weight 0", SVC().fit(X, y, sample_weight=y), X, y, y)


def test_what_is_not_a_fitted_model():
    for model in (SVC(), make_pipeline(StandardScaler(), SVC()), GridSearchCV(SVC(), {})):
        refused("not fitted", model, X, y)
    refused("not a file", "model.pkl", X, y)
    refused("not the class", SVC, X, y)
    refused("NoneType", None, X, y)


def test_other_data_for_a_model_with_support_vectors():
    model = SVC().fit(X, y)
    refused("fitted to 60 rows", model, X[:40], y[:40])
    refused("3 features", model, X[:, :2], y)
    refused("not rows of it", model, blobs(seed=1)[0], y)
    refused("scaling may differ", model, X / 10, y)
    refused("order of training", model, X[::-1], y[::-1])
    refused("another label", model, X, 1 - y)
    refused("its classes are 0, 1", model, X, y + 1)
    refused("y is needed", model, X)
    refused("lengths differ", model, X, y, np.ones(3))
    other, row = y.copy(), min(set(range(60)) - set(model.support_))
    other[row] = 1 - other[row]
    refused(f"row {row} .* misses the margin", model, X, other)
    frame = pd.DataFrame(X, columns=list("abc"))
    refused("these columns", SVC().fit(frame, y), frame[list("cba")], y)
    refused("kernel matrix", SVC(kernel="precomputed").fit(rbf_kernel(X), y), rbf_kernel(X / 3), y)


def test_a_kernel_that_is_only_conditionally_definite():
    model = KernelRidge(kernel="additive_chi2").fit(np.abs(X), y)
    refused("additive_chi2 kernel is not positive semidefinite", model, np.abs(X), y)


def test_too_many_rows_for_a_callable_are_refused_before_it_is_called():
    model = SVC(kernel=rbf_kernel).fit(X, y).set_params(kernel=pytest.fail)
    with pytest.raises(dg.LimitError, match="20,001 rows"):
        dg.audit(model, np.zeros((20_001, 3)), np.zeros(20_001))


def test_one_small_column_that_differs_is_noticed():
    rows = X * [1e6, 1, 0.1]
    refused("X_fit_", KernelRidge(kernel="rbf").fit(rows, y), rows * [1, 1, 2], y)


@pytest.mark.parametrize("model", [SVR(), NuSVR(), KernelRidge(kernel="rbf")])
def test_other_targets(model):
    refused("probably not trained on this data", model.fit(X, TARGETS), X, -TARGETS)


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.7), SVR(), NuSVR(), OneClassSVM(), KernelRidge()])
@pytest.mark.parametrize(
    "weights", [counts(), counts() + 1, 1 / (counts() + 1)], ids=["zeros", "heavy", "light"]
)
def test_forgotten_or_invented_weights(model, weights):
    targets = y if hasattr(model, "break_ties") else TARGETS
    refused("weight", model.fit(X, targets, sample_weight=weights), X, targets)
    if not isinstance(model, KernelRidge) or weights.all():
        refused("weight", model.fit(X, targets), X, targets, weights)


@pytest.mark.parametrize("C", [0.05, 20])
@pytest.mark.parametrize("model", [SVC(), SVR(), LinearSVC(), LogisticRegression()])
def test_a_wrong_C(model, C):
    refused(r"wrong C: .*C = (1|0\.99)\b", model.set_params(C=1).fit(X, y).set_params(C=C), X, y)


def test_other_wrong_parameters():
    refused("wrong alpha.* 1,", KernelRidge().fit(X, TARGETS).set_params(alpha=9), X, TARGETS)
    refused("epsilon = 0.1 ", SVR().fit(X, TARGETS).set_params(epsilon=0.3), X, TARGETS)
    refused("ν = 0.2", OneClassSVM().fit(X).set_params(nu=0.2), X)
    refused("X_fit_", KernelRidge().fit(X, TARGETS), X[::-1], TARGETS[::-1])


@pytest.mark.parametrize(
    "model", [LinearSVC(), LinearSVC(loss="hinge", max_iter=10**5), LogisticRegression()]
)
def test_a_linear_model_holds_no_rows_but_its_solver_would_not_have_stopped_here(model):
    model.fit(X, y)
    refused("probably not trained on this data", model, X, 1 - y)
    for other in [(X[:30], y[:30], None), (X, y, counts()), (scale(X), y, None)]:
        report = dg.audit(model, *other)
        assert "other-data" in causes(report) and not report.harmless
        assert "probably not trained on this data" in str(report).splitlines()[0]
    assert dg.audit(model, X[::-1], y[::-1], tol=1e-3).verdict == "optimal"
