"""Ridge, the cross-validated and the multinomial models, and wrappers that hold several estimators."""

import json
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import dualgap as dg
from tests.auditing.support import blobs, causes, counts, curve

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")

X, CODES = blobs(3)
LABELS, AMOUNTS = np.array(["a", "b", "c"])[CODES], curve()[1]
TWO = np.column_stack([AMOUNTS, X[:, 2] ** 2])


def assert_whole(report, tmp_path):
    json.dumps(report.to_dict(), allow_nan=False)
    assert all(str(part) and str(part.optimum) for _, part in report.parts)
    assert len(report.to_frame()) == sum(len(rows) for rows, _ in report.parts)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    if len(report.parts) == 1:
        dg.write_page(report, tmp_path / "page.html")


@pytest.mark.parametrize(
    ("model", "y", "parts"),
    [
        (CalibratedClassifierCV(SVC(tol=0.1), cv=2), LABELS, 6),
        (
            CalibratedClassifierCV(make_pipeline(StandardScaler(), LinearSVC(tol=0.1)), ensemble=False),
            CODES > 0,
            1,
        ),
        (CalibratedClassifierCV(LogisticRegression(tol=0.01), method="temperature", cv=2), LABELS, 2),
        (CalibratedClassifierCV(FrozenEstimator(SVC(tol=0.1).fit(X, LABELS)), ensemble=True), LABELS, 3),
        (make_pipeline(StandardScaler(), OneVsRestClassifier(SVC(tol=0.1))), LABELS, 3),
        (OneVsRestClassifier(SVC(tol=0.1)), np.column_stack([TWO > 1, np.ones(60, bool)]), 2),
        (MultiOutputRegressor(SVR(tol=0.1)), TWO, 2),
        (
            TransformedTargetRegressor(MultiOutputRegressor(SVR(tol=0.1)), transformer=StandardScaler()),
            TWO,
            2,
        ),
        (
            TransformedTargetRegressor(Ridge(solver="lsqr", tol=0.2), func=np.log, inverse_func=np.exp),
            np.exp(AMOUNTS),
            1,
        ),
    ],
)
def test_each_member_is_audited_on_what_it_saw(model, y, parts, tmp_path):
    before = model.fit(X, y).predict(X)
    report = dg.audit(model, X, y)
    assert (report.verdict, len(report.parts), causes(report)) == ("not-optimal", parts, ["loose-tolerance"])
    assert dg.audit(report.repaired, X, y).verdict == "optimal"
    np.testing.assert_array_equal(model.predict(X), before)
    after = report.repaired.predict(X)
    moved = np.abs(after - before) > 0.05 * y.std(axis=0) if y.dtype == float else after != before
    assert report.changed_predictions == moved.reshape(60, -1).any(axis=1).sum()
    assert_whole(report, tmp_path)


def test_one_bad_member_spoils_the_whole():
    model = MultiOutputRegressor(Ridge()).fit(X, TWO, sample_weight=counts())
    assert dg.audit(model, X, TWO, counts()).verdict == "optimal"
    model.estimators_[1].coef_ *= 1.1
    report = dg.audit(model, X, TWO, counts())
    assert [part.verdict for _, part in report.parts] == ["optimal", "not-optimal"]
    assert not report.harmless and "target 1" in str(report)


@pytest.mark.parametrize(
    ("model", "y", "given", "message"),
    [
        (CalibratedClassifierCV(SVC(), cv=KFold(3, shuffle=True)), LABELS, LABELS, "drawn at random"),
        (MultiOutputRegressor(Ridge()), TWO, AMOUNTS, "give the y of fit"),
        (OneVsRestClassifier(SVC()), LABELS, LABELS[::-1], "not trained"),
        (Ridge(positive=True), AMOUNTS, AMOUNTS, "positive=True"),
        (Ridge(), TWO, AMOUNTS, "2 targets"),
        (LogisticRegressionCV(cv=2, refit=False), LABELS, LABELS, "refit=True"),
        (LogisticRegressionCV(cv=2, l1_ratios=[0.5], solver="saga"), LABELS, LABELS, "L1"),
    ],
)
def test_refusals(model, y, given, message):
    with pytest.raises(dg.InputError, match=message):
        dg.audit(model.fit(X, y), X, given)


@pytest.mark.parametrize(
    "model", [Ridge([2, 30]), Ridge(fit_intercept=False), RidgeCV(alpha_per_target=True)]
)
def test_ridge_has_its_own_objective(model):
    report = dg.audit(model.fit(X, TWO, counts() + 1), X, TWO, counts() + 1)
    alpha = model.alpha_ if hasattr(model, "alpha_") else np.array(model.alpha)
    errors = (counts() + 1) @ (model.predict(X) - TWO) ** 2
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx((errors / (2 * alpha) + (model.coef_**2).sum(axis=1) / 2).sum())


def test_ridge_with_another_alpha_or_on_sparse_rows():
    with pytest.raises(dg.InputError, match="wrong alpha"):
        dg.audit(Ridge().fit(X, AMOUNTS).set_params(alpha=30), X, AMOUNTS)
    rows = sparse.random(60, 200, density=0.1, random_state=0, format="csr") * 30
    assert causes(dg.audit(Ridge(tol=1e-2).fit(rows, AMOUNTS), rows, AMOUNTS)) == ["loose-tolerance"]


@pytest.mark.parametrize("y", [LABELS, CODES > 0])
def test_logistic_regression_at_the_cost_that_validation_chose(y):
    model = LogisticRegressionCV(cv=2, tol=1e-12, solver="newton-cg", class_weight="balanced").fit(X, y)
    assert dg.audit(model, X, y).verdict == "optimal"


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)])
@pytest.mark.parametrize("settings", [{}, {"fit_intercept": False, "class_weight": {"a": 3}}])
def test_multinomial_bounds_hold_the_objectives_of_a_loose_and_a_tight_fit(rows, settings, tmp_path):
    loose = LogisticRegression(tol=1e-2, **settings).fit(rows, LABELS, counts())
    tight = clone(loose).set_params(tol=1e-12).fit(rows, LABELS, counts())
    costs = counts() * np.where(CODES == 0, 3 if settings else 1, 1)
    own, best = (
        log_loss(LABELS, model.predict_proba(rows), sample_weight=costs, normalize=False)
        + (model.coef_**2).sum() / 2
        for model in (loose, tight)
    )
    report = dg.audit(loose, rows, LABELS, counts())
    assert (report.verdict, causes(report)) == ("not-optimal", ["loose-tolerance"])
    assert (report.primal, report.dual) == pytest.approx((own, best), rel=1e-10)
    assert report.changed_predictions == np.sum(loose.predict(rows) != tight.predict(rows))
    assert dg.audit(report.repaired, rows, LABELS, counts()).verdict == "optimal"
    assert "not trained on this data" in dg.audit(tight, rows * 3, LABELS, counts()).reason
    assert_whole(report, tmp_path)


def test_multinomial_on_unscaled_features():
    X, y = load_wine(return_X_y=True)
    report = dg.audit(LogisticRegression().fit(X, y), X, y)
    assert causes(report) == ["unscaled-features", "iteration-limit"]
    assert dg.audit(report.repaired, X, y).verdict == "optimal"
