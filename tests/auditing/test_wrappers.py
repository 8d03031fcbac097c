"""Pipelines and other wrappers: the audit is of the rows that the model saw, or it names the step."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.svm import SVC

import dualgap as dg
from dualgap import estimators
from tests.auditing.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore")
SEEN = {}


class RecordingSVC(SVC):
    def fit(self, X, y):
        SEEN.update(X=np.asarray(X), y=y)
        return super().fit(X, y)


class RecordingLogistic(LogisticRegression):
    def fit(self, X, y):
        SEEN.update(X=np.asarray(X), y=y)
        return super().fit(X, y)


each_last = pytest.mark.parametrize("last", [RecordingSVC(), RecordingLogistic(tol=1e-12)], ids=["svc", "lr"])


def table(rows=90, columns=30):
    """Positive features, of which the first two are categories."""
    random = np.random.default_rng(0)
    X = np.abs(random.normal(size=(rows, columns)))
    X[:, :2] = random.integers(0, 6, (rows, 2))
    return X, 1 * (X[:, 0] % 2 + X[:, 2] + random.normal(size=rows) > 1.6)


def encoder(seed=0):
    if "deprecated" in str(TargetEncoder().get_params().get("shuffle", "deprecated")):
        return TargetEncoder(cv=KFold(3, shuffle=True, random_state=seed))
    return TargetEncoder(cv=3, random_state=seed)


def on_categories(step):
    return make_column_transformer((step, [0, 1]), remainder=StandardScaler())


def assert_audits_what_was_seen(model, last, X, y):
    before, state = pickle.dumps(model), np.random.get_state()[1:3]
    report = dg.audit(model, X, y)
    assert pickle.dumps(model) == before
    np.testing.assert_equal(np.random.get_state()[1:3], state)
    direct = dg.audit(last, SEEN["X"], SEEN["y"])
    np.testing.assert_allclose(report.problem.X, SEEN["X"], atol=1e-9)
    assert report.verdict == direct.verdict and report.harmless
    assert report.primal == pytest.approx(direct.primal, rel=1e-9)
    assert dg.audit(report.repaired, X, y).verdict == "optimal"
    return report


def assert_names(step, model, X, y):
    with pytest.raises(dg.InputError, match=step) as refusal:
        dg.audit(model, X, y)
    assert "not trained" not in str(refusal.value) and "othing is shown against" in str(refusal.value)


@each_last
@pytest.mark.parametrize(
    "step",
    [
        PCA(5, svd_solver="randomized", iterated_power=1),
        PCA(5, svd_solver="randomized", iterated_power=1, whiten=True).set_output(transform="pandas"),
        NMF(4, random_state=0, max_iter=30),
        on_categories(encoder()),
        make_union(make_pipeline(on_categories(encoder()), PCA(3)), NMF(2, random_state=0), n_jobs=1),
        make_column_transformer((PCA(2, svd_solver="randomized", iterated_power=0), slice(2, 30))),
    ],
    ids=["pca", "whitened-frame", "nmf", "encoder", "union", "pca-of-columns"],
)
def test_rows_that_transform_does_not_give_are_rebuilt(step, last):
    X, y = table()
    model = clone(make_pipeline(step, last)).fit(X, y)
    assert np.abs(np.asarray(model[:-1].transform(X)) - SEEN["X"]).max() > 1e-4
    assert "rebuilt through the step" in assert_audits_what_was_seen(model, model[-1], X, y).notes[0]


def test_pca_as_it_is_by_default_on_600_by_100():
    X, y = table(600, 100)
    model = make_pipeline(PCA(20), RecordingSVC()).fit(X, y)
    assert_audits_what_was_seen(model, model[-1], X, y)


def test_a_pipeline_in_a_search_is_rebuilt_too():
    X, y = table()
    steps = make_pipeline(on_categories(encoder()), RecordingLogistic(tol=1e-12))
    search = GridSearchCV(steps, {"recordinglogistic__C": [1, 2]}, cv=2).fit(X, y)
    assert_audits_what_was_seen(search, search.best_estimator_[-1], X, y)


def jitter(X):
    return X + np.random.default_rng().normal(size=X.shape)


@pytest.mark.parametrize("last", [SVC(), LogisticRegression(tol=1e-12), KernelRidge(), estimators.SVC()])
@pytest.mark.parametrize(
    ("step", "name"),
    [
        (on_categories(TargetEncoder()), r"'columntransformer__targetencoder' \(TargetEncoder\)"),
        (on_categories(encoder(np.random.RandomState(0))), "TargetEncoder"),
        (NMF(4, init="random", max_iter=30), "NMF"),
        (FunctionTransformer(jitter), "FunctionTransformer"),
    ],
)
def test_a_step_that_cannot_be_repeated_is_named(step, name, last):
    X, y = table()
    assert_names(name, clone(make_pipeline(step, last)).fit(X, y), X, y)


class Shifter(TransformerMixin, BaseEstimator):
    """In training it shifts the rows by a parameter of fit, which the audit is not given."""

    def fit_transform(self, X, y, shift):
        self.is_fitted_ = True
        return X + shift

    def fit(self, X, y):
        raise NotImplementedError

    def transform(self, X):
        return X


@pytest.mark.parametrize("last", [SVC(), LogisticRegression(tol=1e-12)])
def test_a_step_that_cannot_be_fitted_again_is_named_only_if_the_model_does_not_match(last):
    X, y = blobs()
    model = clone(make_pipeline(Shifter(), last))
    assert dg.audit(model.fit(X, y, shifter__shift=0), X, y).harmless
    assert_names("Shifter", model.fit(X, y, shifter__shift=0.2), X, y)


def test_steps_that_transform_as_they_trained_still_show_other_data():
    X, y = blobs()
    model = make_pipeline(StandardScaler(copy=False), PCA(2), SVC()).fit(X.copy(), y)
    assert dg.audit(model, X, y).notes == () and (blobs()[0] == X).all()
    with pytest.raises(dg.InputError, match="was not trained on this data"):
        dg.audit(model, X + 1, y)
    with pytest.raises(dg.InputError, match="cannot transform X in the step 'standardscaler'"):
        dg.audit(model, X[:, :2], y)


def test_text_and_frames_of_mixed_types():
    X, y = blobs()
    words = [f"word{int(a)} other{int(b)}" for a, b in X[:, :2]]
    frame = pd.DataFrame({"text": words, "size": X[:, 2]})
    columns = make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough")
    model = make_pipeline(FunctionTransformer(), "passthrough", columns, SVC()).fit(frame, y)
    assert dg.audit(model, frame, y).harmless


def test_steps_that_pass_on_generators_or_are_frozen():
    X, y = blobs()
    words = [f"word{int(a)} other{int(b)}" for a, b in X[:, :2]]
    lower = FunctionTransformer(lambda texts: (text.lower() for text in texts))
    assert dg.audit(make_pipeline(lower, TfidfVectorizer(), SVC()).fit(words, y), iter(words), y).harmless
    X, y = table()
    frozen = FrozenEstimator(on_categories(TargetEncoder()).fit(X, y))
    assert dg.audit(make_pipeline(frozen, SVC()).fit(X, y), X, y).notes == ()


@each_last
def test_resamplers(last):
    imblearn = pytest.importorskip("imblearn")
    X, y = table()
    over, under = imblearn.over_sampling, imblearn.under_sampling
    for sampler in (over.SMOTE(random_state=0), over.RandomOverSampler(), under.RandomUnderSampler()):
        model = clone(imblearn.pipeline.make_pipeline(StandardScaler(), sampler, PCA(3), last)).fit(X, y)
        assert len(SEEN["y"]) != len(y)
        assert_audits_what_was_seen(model, model[-1], X, y)
    assert_names("SMOTE", imblearn.pipeline.make_pipeline(over.SMOTE(), clone(last)).fit(X, y), X, y)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: TunedThresholdClassifierCV(model, cv=2),
        lambda model: TunedThresholdClassifierCV(model, cv="prefit", refit=False),
        lambda model: FixedThresholdClassifier(model, threshold=0.6, pos_label=0),
        lambda model: FixedThresholdClassifier(FrozenEstimator(model), threshold=0.6),
        FrozenEstimator,
    ],
)
@pytest.mark.parametrize("last", [SVC(tol=0.9), LogisticRegression(max_iter=1)])
def test_a_threshold_leaves_the_objective_and_moves_the_predictions(wrap, last):
    X, y = blobs()
    inner = clone(make_pipeline(StandardScaler(), last)).fit(X, y)
    model = wrap(inner).fit(X, y)
    report = dg.audit(model, X, y)
    assert report.verdict == "not-optimal" and report.primal == pytest.approx(dg.audit(inner, X, y).primal)
    assert report.changed_predictions == np.sum(model.predict(X) != report.repaired.predict(X))
    assert type(report.repaired) is type(model) and dg.audit(report.repaired, X, y).verdict == "optimal"


def test_a_fixed_threshold_around_a_fitted_model_needs_no_fit():
    X, y = blobs()
    assert dg.audit(FixedThresholdClassifier(SVC().fit(X, y)), X, y).harmless


def test_a_threshold_that_was_tuned_on_a_held_out_split():
    X, y = blobs()
    model = TunedThresholdClassifierCV(SVC(), cv=0.25, refit=False, random_state=0).fit(X, y)
    report = dg.audit(model, X, y)
    assert report.harmless and report.problem.n_samples == 45
    assert_names("TunedThresholdClassifierCV", model.set_params(random_state=None).fit(X, y), X, y)
