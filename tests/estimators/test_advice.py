"""Each refusal or warning of the estimators that gives advice, and the same call with the advice followed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import dualgap as dg
from dualgap.estimators import SVC, SVR, KernelRidge, LinearSVC, PlattSVC

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
X, Y = (part[::3] for part in load_iris(return_X_y=True))
LINE, SIDES = np.array([[1.0], [2], [4], [5]]) / 7, [0, 0, 1, 1]
K = LINE @ LINE.T
WRONG = K - 0.05 * np.eye(4) + np.triu(np.full((4, 4), 0.01))
FAR = X + 1e7


class Squares(dg.Linear):
    def __call__(self, A, B):
        return (A @ B.T) ** 2


def clipped(matrix):
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return (vectors * np.maximum(values, 0)) @ vectors.T


def precomputed(matrix):
    return SVC(kernel="precomputed", C=10).fit(matrix, SIDES)


ADVICE = {
    "set its negative eigenvalues to 0": (lambda: precomputed(WRONG), lambda: precomputed(clipped(WRONG))),
    "compute it in float64 and keep all digits": (lambda: precomputed(K.round(6)), lambda: precomputed(K)),
    "pass diagonal=": (
        lambda: precomputed(K).predict_certain(K),
        lambda: precomputed(K).predict_certain(K, diagonal=K.diagonal()),
    ),
    "use rbf, poly or linear": (
        lambda: SVC(kernel="sigmoid").fit(X, Y),
        lambda: [SVC(kernel=name).fit(X, Y) for name in ("rbf", "poly", "linear")],
    ),
    "centre and rescale X": (lambda: SVC().fit(X * 1e-160, Y), lambda: SVC().fit(scale(X), Y)),
    "a weight of 0 leaves a row out": (
        lambda: SVR().fit(X, Y, Y - 1),
        lambda: SVR().fit(X, Y, (Y - 1).clip(0)),
    ),
    "use a finite C or a larger epsilon": (
        lambda: SVR(kernel="linear", C=np.inf).fit(X, Y),
        lambda: [SVR(kernel="linear", C=C, epsilon=size).fit(X, Y) for C, size in ((10, 0.1), (np.inf, 0.9))],
    ),
    "use the whole model": (
        lambda: SVC().fit(X, Y).slim().predict_certain(X),
        lambda: SVC().fit(X, Y).predict_certain(X),
    ),
    "which slim.. left out": (
        lambda: dg.audit(SVC().fit(X, Y).slim(), X, Y),
        lambda: dg.audit(SVC().fit(X, Y), X, Y),
    ),
    "use slim.. or dg.save, or fit an SVC": (
        lambda: PlattSVC().fit(X, Y).to_sklearn(),
        lambda: [
            PlattSVC().fit(X, Y).slim(),
            dg.save(PlattSVC().fit(X, Y), "m"),
            SVC().fit(X, Y).to_sklearn(),
        ],
    ),
    "centre and scale the features, and fit again": (
        lambda: SVC(kernel="linear").fit(FAR, Y).to_sklearn(),
        lambda: SVC(kernel="linear").fit(scale(FAR), Y).to_sklearn(),
    ),
    "give a function of two rows": (
        lambda: KernelRidge(kernel=Squares()).fit(X, Y).to_sklearn(),
        lambda: KernelRidge(kernel=lambda a, b: (a @ b) ** 2).fit(X, Y).to_sklearn(),
    ),
    "use dual='auto'": (
        lambda: LinearSVC(loss="hinge", dual=False).fit(X, Y),
        lambda: LinearSVC(loss="hinge", dual="auto").fit(X, Y),
    ),
    "use loss='squared_hinge'": (
        lambda: LinearSVC("l1", "hinge").fit(X, Y),
        lambda: LinearSVC("l1", "squared_hinge").fit(X, Y),
    ),
    "needs penalty='l2' and multi_class='ovr'": (
        lambda: LinearSVC("l1").fit(X, Y).predict_certain(X),
        lambda: LinearSVC("l2").fit(X, Y).predict_certain(X),
    ),
    "break_ties must be False": (
        lambda: SVC(break_ties=True, decision_function_shape="ovo").fit(X, Y).predict(X),
        lambda: SVC(break_ties=False, decision_function_shape="ovo").fit(X, Y).predict(X),
    ),
    "is not fitted": (lambda: dg.save(SVC(), "m"), lambda: dg.save(SVC().fit(X, Y), "m")),
}


@pytest.mark.parametrize("advice", ADVICE)
def test_the_advice_works(advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused, advised = ADVICE[advice]
    with pytest.raises((dg.InputError, dg.LimitError, ConvergenceWarning), match=advice):
        refused()
    advised()


def test_a_finite_C_gives_a_model_where_the_hard_margin_has_none():
    with pytest.warns(ConvergenceWarning, match="infeasible"):
        model = SVC(C=np.inf, kernel="linear").fit([[0], [1], [2]], [0, 1, 0])
    for method in (model.slim, model.to_sklearn, lambda: model.predict([[0]])):
        with pytest.raises(dg.InputError, match="use a finite C"):
            method()
    assert model.set_params(C=1).fit([[0], [1], [2]], [0, 1, 0]).slim().predict([[0]]) == [0]


@pytest.mark.parametrize("size", [1, 1e-6, 1e6])
def test_an_infinite_C_keeps_every_target_in_the_tube(size):
    model = SVR(kernel="linear", C=np.inf, epsilon=0.1 * size).fit([[0], [1], [2]], size * np.arange(3))
    assert_allclose([*model.coef_[0], *model.intercept_], [0.9 * size, 0.1 * size])
    assert model.certificate_.verdict == "optimal" and "C = inf was solved as" in model.certificate_.notes[-1]
    curved = SVR(C=np.inf, gamma=2, epsilon=0.1 * size).fit(X, size * Y)
    assert np.abs(curved.predict(X) - size * Y).max() == pytest.approx(0.1 * size)


@pytest.mark.parametrize(
    ("matrix", "repair"),
    [
        (K.round(6), r"\de-0[67] was added to its diagonal"),
        ((LINE.astype(np.float32) @ LINE.astype(np.float32).T).astype(float), r"\de-0[89] was added"),
        (K + 1e-10 * np.eye(4, k=1), "differed from its transpose by 1e-10"),
    ],
)
@pytest.mark.parametrize("model", [SVC(C=10), SVR(C=10), KernelRidge(0.1)], ids=str)
def test_a_matrix_that_rounding_spoiled_is_repaired_aloud(model, matrix, repair):
    with pytest.warns(ConvergenceWarning, match=repair):
        model.set_params(kernel="precomputed").fit(matrix, SIDES)
    assert model.certificate_.verdict == "optimal" and "repaired matrix" in model.certificate_.notes[-1]
    assert (model.predict(matrix) > 0.5).tolist() == SIDES


def test_the_repair_serves_several_classes_and_callables():
    with pytest.warns(ConvergenceWarning, match="was added to its diagonal"):
        model = SVC(kernel=lambda A, B: (A @ B.T / 7).round(6)).fit(X, Y)
    assert_allclose(
        model.decision_function(X),
        SVC(kernel="linear").fit(X / 7**0.5, Y).decision_function(X / 7**0.5),
        atol=1e-3,
    )
