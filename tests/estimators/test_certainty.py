"""`predict_certain` on loose fits, against optima that are exact or all but exact."""

from itertools import combinations, product

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import dualgap as dg
from dualgap.estimators import LSSVC, SVC, SVR, KernelLogisticRegression, KernelRidge, PlattSVC, pairwise
from dualgap.estimators.parameters import Effort
from tests.verifier.corollaries.test_certainty import spoiled


@pytest.fixture
def loosely(monkeypatch):
    """The solvers overshoot any tolerance on small data, so their answers are spoiled on purpose."""

    def fit(model, X, y, size):
        random, solve = np.random.default_rng(0), Effort.solve
        with monkeypatch.context() as patch:
            patch.setattr(Effort, "solve", lambda *given: (spoiled(solve(*given)[0], size, random), 1))
            patch.setattr(pairwise, "solve_together", lambda *given: {})
            return clone(model).fit(X, y)

    return fit


def blobs(classes, N=45):
    random, y = np.random.default_rng(classes), np.arange(N) % classes
    X = random.normal(size=(N, 2)) + 2 * np.eye(3)[y, :2]
    return X, y, random.uniform(-2, 4, size=(3000, 2))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "size"),
    [
        (SVC(gamma=0.5), 1e-2),
        (SVC(kernel="linear", break_ties=True), 1e-2),
        (SVC(kernel=rbf_kernel), 1e-2),
        (LSSVC(), 1e-2),
        (KernelLogisticRegression(), 5e-2),
        (KernelLogisticRegression(fit_intercept=True), 5e-2),
    ],
)
def test_a_loose_fit_is_right_wherever_it_is_certain(loosely, model, size, classes):
    X, y, new = blobs(classes)
    loose, tight = loosely(model, X, y, size), clone(model).fit(X, y)
    certain, wrong = loose.predict_certain(new), loose.predict(new) != tight.predict(new)
    assert wrong.any() and certain.any()
    assert not (certain & wrong).any()
    assert tight.predict_certain(new).mean() > 0.97


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("variant", ["plain", "smoothed", "out-of-fold"])
@pytest.mark.filterwarnings("ignore:.*separate the classes")
def test_platts_bounds_allow_for_the_sigmoid_moving_too(loosely, variant, classes):
    (X, y, new), model = blobs(classes, 90), PlattSVC(variant=variant, random_state=0, C=3)
    tight = clone(model).fit(X, y)
    assert tight.predict_certain(new).mean() > 0.9
    for size in (1e-10, 1e-8, 1e-1):
        loose = loosely(model, X, y, size)
        low, high = loose._logit_bounds(new, None)
        assert ((low <= tight._logits(new)) & (tight._logits(new) <= high)).all()
        assert not (loose.predict_certain(new) & (loose.predict(new) != tight.predict(new))).any()
    assert (loose.predict(new) != tight.predict(new)).any()


def test_rows_between_the_ends_of_the_range_of_b_are_not_certain():
    model = SVC(kernel="linear", C=0.125).fit([[-1], [1]], [0, 1])  # w = ¼, and b is any in [−¾, ¾]
    np.testing.assert_allclose(model.intercept_range_, [[-0.75, 0.75]])
    new = [[-3.1], [-2.9], [0], [2.9], [3], [3.1]]
    assert model.predict_certain(new).tolist() == [True, False, False, False, False, True]
    assert model.predict([[0]]) == [0]


def test_votes_are_certain_exactly_where_no_choice_of_intercepts_changes_them():
    X, y = np.array([[0, 0], [2, 0], [0, 3], [3, 4]]), np.arange(4)
    model = SVC(kernel="linear", C=1 / 64, decision_function_shape="ovo").fit(X, y)
    new = np.random.default_rng(0).uniform(-90, 90, size=(500, 2))
    outcomes = []
    for b in product(*model.intercept_range_):
        votes = np.zeros((len(new), 4))
        for (i, j), score in zip(combinations(range(4), 2), (new @ model.coef_.T + b).T, strict=True):
            votes[np.arange(len(new)), np.where(score > 0, i, j)] += 1
        outcomes.append(votes.argmax(axis=1))
    settled = np.ptp(outcomes, axis=0) == 0
    assert 0.2 < settled.mean() < 0.9
    assert (model.predict_certain(new) == settled).all()


@pytest.mark.parametrize("model", [SVR(), KernelRidge(kernel="rbf")])
def test_regression(loosely, model):
    X, y, new = blobs(3)
    loose, tight = loosely(model, X, y, 1e-2), clone(model).fit(X, y)
    moved = np.abs(loose.predict(new) - tight.predict(new))
    assert not (loose.predict_certain(new, atol=np.median(moved)) & (moved > np.median(moved))).any()
    assert loose.predict_certain(new, atol=2).all() and tight.predict_certain(new).all()


def test_a_precomputed_kernel_needs_the_diagonal():
    X, y, new = blobs(3)
    model, K = SVC(kernel="precomputed").fit(rbf_kernel(X), y), rbf_kernel(new, X)
    with pytest.raises(dg.InputError, match="diagonal"):
        model.predict_certain(K)
    assert model.predict_certain(K, diagonal=np.ones(len(K))).mean() > 0.99
    assert not model.predict_certain(K, diagonal=np.full(len(K), 1e30)).any()
