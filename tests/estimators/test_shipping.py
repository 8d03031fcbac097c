"""A fitted model on its way out: pickled whole, slim, as scikit-learn's own, as ONNX, and saved."""

import io
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import dualgap as dg
from dualgap.estimators import (
    LSSVC,
    SVC,
    SVR,
    KernelLogisticRegression,
    KernelRidge,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    PlattSVC,
)

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
X, Y = (part[::2] for part in load_iris(return_X_y=True))
NEW, TWO = load_iris().data[1::2], (Y == 1).astype(int)
WEIGHTS = np.arange(len(Y)) % 3
PLAIN = {
    "svc": (SVC(), Y),
    "two classes": (SVC(C=10), np.array(["no", "yes"])[TWO]),
    "linear": (SVC(kernel="linear"), Y),
    "poly": (SVC(kernel="poly", degree=2, coef0=1), Y),
    "kernel object": (SVC(kernel=dg.Gaussian()), Y),
    "least squares": (LSSVC(), Y),
    "platt": (PlattSVC(), TWO),
    "logistic": (KernelLogisticRegression(), TWO),
    "svr": (SVR(), Y),
    "ridge": (KernelRidge(kernel="rbf"), Y),
    "nu": (NuSVC(nu=0.3), Y),
    "nu svr": (NuSVR(), Y),
    "linear svc": (LinearSVC(), Y),
    "linear svr": (LinearSVR(), Y),
}
STORABLE = PLAIN | {
    "one class": (OneClassSVM(), Y),
    "ties": (SVC(break_ties=True), Y),
    "probability": (SVC(probability=True, random_state=0), Y),
    "laplacian": (SVC(kernel=dg.Laplacian(0.5)), Y),
    "no support vector": (SVR(epsilon=5), Y),
    "targets": (KernelRidge([1, 2]), np.column_stack([Y, TWO])),
    "l1": (LinearSVC(penalty="l1"), TWO),
}
ALL = STORABLE | {
    "callable": (SVC(kernel=laplacian_kernel), Y),
    "constant": (SVR(gamma=0), Y),
    "ridge by name": (KernelRidge(kernel="cosine"), Y),
}


def fitted(name, rows=X):
    model, y = ALL[name]
    return clone(model).fit(rows, y, WEIGHTS)


def assert_same_model(ours, other, rows=NEW):
    assert_array_equal(other.predict(rows).shape, ours.predict(rows).shape)
    if hasattr(ours, "classes_"):
        assert_array_equal(other.predict(rows), ours.predict(rows))
    scores = [getattr(model, "decision_function", model.predict)(rows) for model in (other, ours)]
    assert_allclose(*scores, atol=1e-8)


@pytest.mark.parametrize("name", ALL)
def test_a_slim_copy_predicts_the_same_and_keeps_the_verdict(name):
    model = fitted(name)
    slim, proved = pickle.loads(pickle.dumps(model.slim())), model.certificate_
    assert_same_model(model, slim)
    assert (slim.certificate_.verdict, slim.certificate_.bounds) == ("optimal", (proved.dual, proved.primal))
    assert model.certificate_ is proved
    if hasattr(model, "predict_proba"):
        assert_allclose(slim.predict_proba(NEW), model.predict_proba(NEW), atol=1e-9)
    stored = pickle.dumps(slim)
    assert X[0].tobytes() not in stored or name == "ridge by name"  # a row of weight 0
    assert_same_model(model, pickle.loads(pickle.dumps(slim.fit(X, ALL[name][1], WEIGHTS))))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("is_slim", [False, True])
def test_scikit_learns_own_model_predicts_the_same(name, form, is_slim):
    model = fitted(name, form(X))
    exported = (model.slim() if is_slim else model).to_sklearn()
    assert b"dualgap" not in pickle.dumps(exported)
    assert_same_model(model, exported, form(NEW))
    if hasattr(model, "predict_proba"):  # LIBSVM couples the pairs in another way, and stops early
        assert_allclose(exported.predict_proba(form(NEW)), model.predict_proba(NEW), atol=0.06)


@pytest.mark.parametrize("kind", [SVC, SVR, KernelRidge])
def test_a_precomputed_kernel_ships_too(kind):
    model = kind(kernel="precomputed").fit(rbf_kernel(X), Y, WEIGHTS)
    slim = pickle.dumps(model.slim())
    assert len(slim) < 8 * len(X) ** 2 / 5
    for other in (pickle.loads(slim), model.to_sklearn(), pickle.loads(slim).to_sklearn()):
        assert_same_model(model, other, rbf_kernel(NEW, X))


def test_unscaled_rows_ship_with_the_proved_w():
    rows, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear").fit(rows, y)
    assert_same_model(model, pickle.loads(pickle.dumps(model.slim())), rows)
    assert_allclose(model.to_sklearn().decision_function(rows), model.decision_function(rows), atol=1e-5)


def joblib_bytes(model):
    joblib.dump(model, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("dump", [pickle.dumps, joblib_bytes])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sizes_beside_scikit_learns(kernel, dump):
    digits, tiny = load_digits(return_X_y=True), np.random.default_rng(0).normal(size=(200, 10))
    for rows, y in ([part[:600] for part in digits], (tiny, np.arange(200) % 40), (X, TWO)):
        ours, theirs = (kind(kernel=kernel).fit(rows, y) for kind in (SVC, sklearn.svm.SVC))
        assert len(dump(ours.slim())) <= 1.5 * len(dump(theirs))


@pytest.mark.parametrize("model", [SVC(), LSSVC(), SVC(max_iter=100), PlattSVC()], ids=str)
def test_a_whole_model_holds_its_rows_once_and_its_support_vectors_once(model):
    rows, y = np.random.default_rng(0).normal(size=(60, 400)), np.arange(60) % 6
    model = clone(model).fit(rows, y)
    assert all(report.kkt and report.problem.n_samples == 20 for report in model.certificate_)
    stored = pickle.dumps(model)
    assert stored.count(rows[7].tobytes()) == 2
    rows[:] = 0
    assert all(dg.check(r.problem, beta=r.beta, tol=1e-6).verdict == "optimal" for r in model.certificate_)
    assert pickle.loads(stored).certificate_[3].kkt == model.certificate_[3].kkt


def test_the_private_attributes_that_converters_read():
    assert SVC().fit([[0], [1]], [0, 1])._gamma == 4
    for kind, y in ((SVC, Y), (SVC, TWO), (SVR, Y)):
        ours, theirs = kind().fit(X, y), getattr(sklearn.svm, kind.__name__)(tol=1e-9).fit(X, y)
        assert (ours._impl, ours._sparse) == (theirs._impl, theirs._sparse)
        for name in ("_gamma", "_dual_coef_", "_intercept_", "_n_support", "_probA", "_probB"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, err_msg=name)


@pytest.mark.parametrize("name", [name for name in PLAIN if name != "ridge"])  # which has no converter
def test_onnx_runs_the_exported_model(name):
    onnxruntime, skl2onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
    model, rows = fitted(name), NEW.astype(np.float32)
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(model.to_sklearn(), rows).SerializeToString())
    predictions = session.run(None, {"X": rows})[0].ravel()
    if hasattr(model, "classes_"):
        assert_array_equal(predictions, model.predict(rows))
    else:
        assert_allclose(predictions, model.predict(rows), atol=1e-4)


@pytest.mark.slow
def test_a_server_needs_no_dualgap():
    frame = pandas.DataFrame(X, columns=list("abcd"))
    model = SVC().fit(frame, Y)
    script = (
        "import pickle, sys; sys.modules['dualgap'] = None; model, rows = pickle.load(sys.stdin.buffer); "
        "print(model.predict(rows).tolist())"
    )
    given = pickle.dumps((model.to_sklearn(), frame))
    run = subprocess.run(
        [sys.executable, "-W", "error", "-c", script], input=given, capture_output=True, check=True
    )
    assert run.stdout.decode().strip() == str(model.predict(frame).tolist())


@pytest.mark.parametrize("name", [*STORABLE, "several likeliest"])
@pytest.mark.parametrize("is_slim", [False, True])
def test_a_saved_estimator_predicts_the_same(tmp_path, name, is_slim):
    model = fitted(name) if name in ALL else PlattSVC().fit(X, Y)
    dg.save(model.slim() if is_slim else model, tmp_path / "model")
    saved, rows = dg.load(tmp_path / "model"), np.random.default_rng(0).uniform(0, 8, (500, 4))
    assert saved.verdict == "optimal"
    if not is_regressor(model):
        rows = np.vstack([rows, X])
        assert_array_equal(saved.predict(rows), model.predict(rows))
    else:
        assert_allclose(saved.predict(rows), model.predict(rows), atol=1e-9, strict=True)
    if hasattr(model, "predict_proba"):
        assert_allclose(saved.predict_proba(rows), model.predict_proba(rows), atol=1e-9)
