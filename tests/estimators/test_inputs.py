"""What the estimators are given reaches the verifier unchanged, or is refused before it costs anything."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel

import dualgap as dg
from dualgap.estimators import LSSVC, SVC, SVR, KernelRidge, PlattSVC

FOUR, Y = np.array([[1.0], [2], [8], [9]]), [0, 0, 1, 1]
LARGE = np.array([[2**53], [2**53 + 1]])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("size", [1e160, 1e-160, 1e-170])
@pytest.mark.parametrize("model", [SVC(), SVC(kernel="poly"), SVR(), PlattSVC(), LSSVC()])
def test_a_gamma_that_leaves_float64_is_refused(model, size, container):
    with pytest.raises(dg.LimitError, match="rescale"):
        model.fit(container(FOUR * size), Y)


@pytest.mark.parametrize("model", [SVC(gamma=0), KernelRidge(kernel="cosine"), KernelRidge(kernel="chi2")])
def test_the_limit_on_values_holds_for_kernels_that_are_held_whole(model):
    with pytest.raises(dg.LimitError, match="rescale"):
        model.fit(FOUR * 1e160, Y)


@pytest.mark.parametrize("X", [FOUR * 1e150, FOUR * 1e-150, FOUR + 1e10, sparse.csr_array(FOUR + 1e10)])
def test_gamma_follows_the_scale_and_not_the_offset(X):
    model = SVC().fit(X, Y)
    assert model.predict(X).tolist() == Y
    assert model.certificate_.primal == pytest.approx(SVC(gamma=1 / 12.5).fit(FOUR, Y).certificate_.primal)


@pytest.mark.parametrize(
    "X",
    [
        LARGE,
        LARGE.tolist(),
        sparse.csr_matrix(LARGE),
        sparse.coo_array(LARGE),
        pandas.DataFrame({"id": LARGE[:, 0], "other": [0.5, 0.5]}),
    ],
)
def test_large_integers_are_not_rounded(X):
    model = SVC(kernel="linear", C=np.inf).fit(X, [0, 1])  # 1 apart, so w = 2
    assert (model.certificate_.verdict, model.certificate_.primal) == ("optimal", pytest.approx(2))
    assert dg.select(X, [0, 1], model="hard-svm", cv="loo").reports[0].primal == pytest.approx(2)
    with pytest.raises(dg.InputError, match="offset"):
        model.predict(X)


def test_targets_and_weights_are_not_rounded():
    report = SVR(kernel="linear", epsilon=0).fit([[0], [0]], LARGE[:, 0]).certificate_
    assert report.dual <= 1 <= report.primal
    weights = [Fraction(1, 3)] * 2  # equal rows of two classes each cost their weight
    problem = SVC(kernel="linear").fit([[0], [0]], [0, 1], weights).certificate_.problem
    assert dg.solve(problem, exact=True).exact.objective == Fraction(2, 3)


def test_a_repeated_bool_entry_is_one():
    X = sparse.csr_matrix((np.array([True, True]), [0, 0], [0, 0, 2]), shape=(2, 1))
    model = SVC(kernel="linear", C=np.inf).fit(X, [0, 1])
    assert model.certificate_.primal == pytest.approx(2)
    assert model.decision_function(X) == pytest.approx([-1, 1])


class Manhattan(dg.Gaussian):
    def __call__(self, A, B):
        return laplacian_kernel(A, B, gamma=0.25)


def test_a_subclass_of_a_kernel_counts_as_a_callable():
    X, y = np.array([[0.0], [3], [4], [6], [7], [10]]), [0, 0, 1, 0, 1, 1]
    assert SVC(kernel=Manhattan(1)).fit(X, y).certificate_.primal == pytest.approx(4.367287)
    assert dg.select(X, y, kernel=Manhattan(1), C=1, cv=2).reports[0].primal == pytest.approx(4.367287)
    expected = KernelRidge(kernel="laplacian", gamma=0.25).fit(X, y).predict(X + 1)
    assert KernelRidge(kernel=Manhattan(1)).fit(X, y).predict(X + 1) == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        KernelRidge(kernel="laplacian"),
        SVC(kernel=laplacian_kernel),
        SVR(kernel=Manhattan(1)),
        SVC(gamma=0),
        SVC(kernel="precomputed"),
    ],
)
def test_a_matrix_past_the_limit_is_refused_before_it_is_made(model):
    N = 20_001
    X = sparse.eye_array(N, format="csr") if model.kernel == "precomputed" else np.arange(N * 1.0)[:, None]
    tracemalloc.start()
    try:
        with pytest.raises(dg.LimitError, match="20,000"):
            model.fit(X, np.arange(N) % 2)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", [SVC(kernel="linear"), SVR(kernel="linear"), KernelRidge()], ids=str)
def test_a_frame_of_sparse_columns_keeps_its_integers(model):
    values, y = np.array([0, 3, 4, 6, 7, 10]) + 2**60, [0, 0, 1, 0, 1, 1]
    exact = model.fit(values[:, None], y).certificate_
    report = model.fit(pandas.DataFrame({"a": pandas.arrays.SparseArray(values)}), y).certificate_
    assert report.problem.exact.X.ravel().tolist() == values.tolist()
    assert report.primal == pytest.approx(3.125 if isinstance(model, SVC) else exact.primal)
