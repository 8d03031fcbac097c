"""`save` of an estimator or a Selection, and version 2 of the file."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import dualgap as dg
from dualgap.cli import main
from dualgap.estimators import SVC, SVR, KernelRidge, LinearSVC, PlattSVC
from dualgap.io.stored.file import checksum

FIXTURE = Path(__file__).with_name("fixtures") / "version-2.json"
X = pandas.DataFrame(load_iris().data[::5], columns=list("abcd"))
Y = np.array(["ash", "Birch", "cedar"])[load_iris().target[::5]]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(kind=Y).to_csv("rows.csv", index=False)
    X[list("dcba")].to_csv("new.csv", index=False)


def version():
    return json.loads(Path("model").read_text())["version"]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_svc_is_saved_with_its_proof(kernel):
    dg.save(SVC(kernel=kernel).fit(X, Y), "model")
    assert version() == 1
    assert main(["audit", "model", "rows.csv", "--target", "kind"]) == 0
    X.assign(kind=Y[::-1]).to_csv("other.csv", index=False)
    assert main(["audit", "model", "other.csv", "--target", "kind"]) == 2


@pytest.mark.parametrize("model", [LinearSVC(), PlattSVC(), SVC(break_ties=True)], ids=str)
def test_another_classifier_is_saved_to_predict(model, capsys):
    dg.save(model.fit(X, Y), "model")
    assert version() == 2 and dg.load("model").feature_names == list("abcd")
    assert_array_equal(dg.load("model").predict(X[list("dcba")]), model.predict(X))
    assert main(["predict", "model", "new.csv"]) == 0
    assert capsys.readouterr().out.split() == model.predict(X).tolist()
    assert main(["predict", "model", "new.csv", "--scores"]) == 0
    assert ("ash against the rest" in capsys.readouterr().out) == isinstance(model, LinearSVC)
    assert main(["predict", "model", "new.csv", "--probabilities"]) == (
        0 if isinstance(model, PlattSVC) else 2
    )
    assert main(["audit", "model", "rows.csv"]) == 2
    assert "give the whole estimator to dg.audit" in capsys.readouterr().err
    assert dg.audit(model, X, Y).verdict == "optimal"


def test_the_command_prints_a_column_for_each_target(capsys):
    model = KernelRidge().fit(X, X[["a", "b"]] ** 2)
    dg.save(model, "model")
    assert main(["predict", "model", "new.csv"]) == 0
    header, *lines = capsys.readouterr().out.splitlines()
    assert header == "target 0,target 1"
    assert_allclose(np.loadtxt(lines, delimiter=","), model.predict(X))


@pytest.mark.parametrize(
    ("y", "settings"),
    [(Y, {"kernel": "gaussian", "gamma": 0.5, "scale": True}), (Y, {}), (X["a"] ** 2, {"model": "svr"})],
)
def test_a_selection_is_saved_as_its_best_cell(y, settings):
    found = dg.select(X.to_numpy(), y, C=[1, 10], **settings)
    dg.save(found, "model")
    predictions = dg.load("model").predict(X.to_numpy()), found.predict(X.to_numpy())
    (assert_array_equal if y is Y else assert_allclose)(*predictions)
    X.assign(y=y).to_csv("rows.csv", index=False)
    assert main(["audit", "model", "rows.csv"]) == 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sklearn.svm.SVC().fit(X, Y), "of dualgap.estimators"),
        (SVC, "of dualgap.estimators"),
        (SVR(kernel=lambda A, B: A @ B.T).fit(X.to_numpy(), X["a"]), "holds no code"),
    ],
)
def test_what_cannot_be_saved_leaves_no_file(model, message):
    with pytest.raises(dg.InputError, match=message):
        dg.save(model, "model")
    assert not Path("model").exists()


def test_version_2_opens():
    """It is `PlattSVC(gamma=1)` on x = 0, 1, 3, 4, 6, 7, with the labels a, a, b, b, c, c."""
    saved = dg.load(FIXTURE)
    assert (saved.verdict, saved.classes, saved.feature_names) == ("optimal", tuple("abc"), ["x"])
    assert saved.predict([[0.5], [3.5], [6.5]]).tolist() == list("abc")
    fresh = PlattSVC(gamma=1).fit([[0], [1], [3], [4], [6], [7]], list("aabbcc"))
    assert_allclose(saved.predict_proba([[2], [5]]), fresh.predict_proba([[2], [5]]), atol=1e-8)


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": 2},
        {"n_features": 0, "feature_names": None},
        {"classes": ["a", "b"]},
        {"classes": ["a", "a", "b"]},
        {"task": "regression"},
        {"task": "regression", "classes": []},
        {"rule": "lottery"},
        {"sigmoids": [[1.0, 0.0]]},
        {"intercepts": [0.0, 0.0]},
        {"vectors": None},
        {"weights": {"rows": 0, "float64": ""}},
        {"kernel": {"name": "linear"}},
        {"certificate": {"verdict": "perfect"}},
    ],
    ids=str,
)
def test_parts_that_do_not_fit_are_refused(change):
    whole = json.loads(FIXTURE.read_text())
    content = whole["content"] | change
    Path("model").write_text(json.dumps(whole | {"content": content, "sha256": checksum(content)}))
    with pytest.raises(dg.InputError, match="altered or damaged"):
        dg.load("model")
