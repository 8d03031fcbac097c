import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linprog

from dualgap import InputError, testing
from tests.derive.correct_duals import hard, soft_maximum, svr_signed


def no_point():
    w = cp.Variable()
    return cp.Problem(cp.Minimize(w), [w >= 1, w <= 0])


def is_separable(data):
    rows = -data.y[:, None] * np.c_[data.X, np.ones(len(data.y))]
    return linprog(np.zeros(rows.shape[1]), rows, -np.ones(len(rows)), bounds=(None, None)).success


@given(testing.separable(), testing.overlapping(), testing.duplicated(), testing.degenerate(6, 5))
def test_each_strategy_keeps_its_promise(separable, overlapping, duplicated, degenerate):
    assert all(set(data.y) == {-1, 1} for data in (separable, overlapping, duplicated, degenerate))
    assert is_separable(separable)
    assert not is_separable(overlapping)
    assert len(np.unique(duplicated.X, axis=0)) < len(duplicated.X)
    assert np.linalg.matrix_rank(degenerate.X - degenerate.X[0]) <= 1
    assert len(degenerate.X) <= 6


@given(testing.regression())
def test_a_strategy_feeds_the_assertion(data):
    testing.assert_dual(svr_signed, "svr", data=data)


@given(testing.overlapping())
def test_a_strategy_may_draw_data_with_no_optimum(data):
    testing.assert_dual(hard, "hard-svm", data=data)


def test_the_assertions_fail_with_the_report():
    with pytest.raises(AssertionError, match="refuted: too high"):
        testing.assert_dual(lambda X, y, C: soft_maximum(X, y, 2 * C))
    with pytest.raises(AssertionError, match="inconclusive"):
        testing.assert_dual(lambda X: None)
    with pytest.raises(AssertionError, match="no data set had an optimum"):
        testing.assert_dual(lambda: hard(np.ones((2, 2)), np.array([1, -1])), no_point, examples=0)
    with pytest.raises(AssertionError, match="minimisers differ"):
        testing.assert_equivalent("soft-svm", "squared-hinge")


def test_too_few_samples_are_refused():
    with pytest.raises(InputError, match="at least 2"):
        testing.separable(max_samples=1)
