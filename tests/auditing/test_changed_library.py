"""What is judged is what predicts: a changed scikit-learn or a subclass gives a message, and no verdict."""

import numpy as np
import pytest
import sklearn.utils
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.svm import SVC, SVR, OneClassSVM

import dualgap as dg
from tests.auditing.support import blobs

X, y = blobs()


@pytest.mark.parametrize("name", ["_dual_coef_", "_intercept_", "_gamma"])
def test_a_private_name_that_has_gone(name):
    model = SVC().fit(X, y)
    delattr(model, name)
    with pytest.raises(dg.InputError, match=f"scikit-learn {sklearn.__version__} has no {name} "):
        dg.audit(model, X, y)


def test_a_repair_does_not_write_to_a_name_that_has_gone():
    model = SVC().fit(X, y)
    report = dg.audit(model, X, y)
    del model._n_support
    with pytest.raises(dg.InputError, match="has no _n_support"):
        report.repaired  # noqa: B018


def test_a_private_function_that_has_gone(monkeypatch):
    model = TunedThresholdClassifierCV(SVC(), cv=0.25, refit=False, random_state=0).fit(X, y)
    monkeypatch.delattr(sklearn.utils, "_safe_indexing")
    with pytest.raises(dg.InputError, match="has no _safe_indexing"):
        dg.audit(model, X, y)


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM, LogisticRegression, KernelRidge])
@pytest.mark.parametrize("change", [lambda f, X: -f(X), lambda f, X: f(X) + 1e-3, lambda f, X: f(1.01 * X)])
def test_attributes_that_mean_something_else(monkeypatch, kind, change):
    model = kind().fit(X, y)
    name = "decision_function" if hasattr(model, "decision_function") else "predict"
    scores = getattr(model, name)
    monkeypatch.setattr(kind, name, lambda self, X: change(scores, X))
    with pytest.raises(dg.InputError, match="does not score as its fitted attributes say"):
        dg.audit(model, X, y)


def test_a_subclass_is_audited_only_if_it_scores_as_its_parent():
    class Renamed(SVC):
        pass

    class OnSquares(SVC):
        def decision_function(self, X):
            return super().decision_function(np.square(X))

    assert dg.audit(Renamed().fit(X, y), X, y).harmless
    with pytest.raises(dg.InputError, match="this OnSquares does not score"):
        dg.audit(OnSquares().fit(X, y), X, y)


@pytest.mark.filterwarnings("ignore")
def test_the_library_s_own_rounding_is_not_taken_for_a_change():
    assert dg.audit(KernelRidge(kernel="rbf").fit(X + 1e6, y), X + 1e6, y).suboptimality[1] < 1e-2
    short = X.astype(np.float32)
    for model in (SVC(), LogisticRegression(), KernelRidge(kernel="laplacian")):
        assert dg.audit(model.fit(short, y), short, y).harmless
