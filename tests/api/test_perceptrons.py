import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Perceptron

import dualgap as dg

X6, Y6 = [[0], [3], [4], [6], [7], [10]], [-1, -1, 1, -1, 1, 1]


def separable(seed):
    X = np.random.default_rng(seed).integers(-9, 10, (40, 3))
    return X, np.where(X @ [1, -2, 1] > 2.5, 1, -1)


@pytest.mark.parametrize("seed", range(3))
def test_pla_is_scikit_learns_perceptron_in_the_same_order(seed):
    X, y = separable(seed)
    report, order = dg.solve(dg.pla(X, y, seed=seed)), np.random.default_rng(seed).permutation(len(y))
    peer = Perceptron(shuffle=False, tol=None, max_iter=5000).fit(X[order], y[order])
    assert report.verdict is None and report.halted and "no dual" in report.reason
    assert (list(report.w), report.b) == (list(peer.coef_[0]), peer.intercept_[0])
    assert report.alpha.sum() == report.updates and (report.beta @ X == report.w).all()


@pytest.mark.parametrize("model", [dg.pla, dg.pocket])
def test_every_way_to_give_the_linear_kernel_takes_the_same_walk(model):
    X, y = separable(3)
    scores = dg.solve(model(X, y, seed=1)).scores
    for given, kernel in ((sparse.csr_array(X), None), (X, dg.Polynomial(1, 1, 0)), (X @ X.T, "precomputed")):
        report = dg.verify(model(given, y, kernel=kernel, seed=1))
        assert (report.scores == scores).all() and (report.predict(given) == y).all()
    assert (dg.solve(model(X, y, seed=2)).scores != scores).any()


def test_on_inseparable_data_pla_says_so_and_pocket_finds_the_fewest_mistakes():
    report = dg.solve(dg.pla(X6, Y6, max_updates=500))
    assert not report.halted and report.updates == 500 and "did not halt" in str(report)
    assert dg.solve(dg.pocket(X6, Y6, max_updates=500)).to_dict()["mistakes"] == 1
    assert dg.solve(dg.pla(X6, Y6, kernel=dg.Gaussian(1))).halted


@pytest.mark.parametrize(("weights", "wrong"), [([1, 1, 5, 1, 1, 1], 3), ([1, 1, 1, 5, 1, 1], 2)])
def test_pocket_keeps_the_lightest_mistakes(weights, wrong):
    report = dg.solve(dg.pocket(X6, Y6, sample_weight=weights, max_updates=3000))
    assert list(np.flatnonzero(report.predict(X6) != Y6)) == [wrong]


def test_a_row_of_weight_zero_is_left_out():
    report = dg.solve(dg.pla(X6, Y6, sample_weight=[1, 1, 0, 1, 1, 1]))
    assert report.halted and report.alpha[2] == 0


def test_refusals():
    with pytest.raises(dg.InputError, match="leave out solver"):
        dg.verify(dg.pla(X6, Y6), solver="OSQP")
    with pytest.raises(dg.InputError, match="max_updates"):
        dg.pocket(X6, Y6, max_updates=1.5)
    with pytest.raises(dg.InputError, match="an algorithm"):
        dg.primal(dg.pocket(X6, Y6))
