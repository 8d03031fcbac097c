"""An audit can be pickled, as other reports can."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM

import dualgap as dg
from dualgap import estimators
from tests.auditing.support import blobs


def round_trip(model, X, y):
    report = dg.audit(model.fit(X, y), X, y)
    repaired = report.repaired
    loaded = pickle.loads(pickle.dumps(report))
    assert str(loaded) == str(report) and loaded.to_dict() == report.to_dict()
    assert loaded.to_frame().equals(report.to_frame())
    assert type(copy.deepcopy(report).repaired) is type(model)
    return loaded, repaired


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        *[(model, 3) for model in (SVC(), NuSVC(nu=0.7), SVR(), NuSVR(), OneClassSVM(), LinearSVC())],
        *[(model, 3) for model in (KernelRidge(kernel="cosine"), estimators.SVC(), estimators.KernelRidge())],
        (LogisticRegression(), 2),
        (GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1]}, cv=2), 2),
        (TunedThresholdClassifierCV(SVC(), cv=2), 2),
    ],
    ids=str,
)
def test_a_pickled_audit_is_whole(model, classes):
    X, y = blobs(classes)
    loaded, repaired = round_trip(model, X, y)
    np.testing.assert_array_equal(loaded.repaired.predict(X), repaired.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel=lambda A, B: A @ B.T),
        KernelRidge(kernel=lambda a, b: a @ b),
        make_pipeline(FunctionTransformer(lambda X: 2 * X), SVC()),
    ],
)
def test_the_findings_outlive_a_model_that_cannot_be_pickled(model):
    loaded, _ = round_trip(model, *blobs())
    with pytest.raises(dg.InputError, match="unpickled without its model"):
        loaded.repaired  # noqa: B018
