"""The steps that leave an optimal β optimal, against those found by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.verifier.ties import ties

LINE = [[0, 1], [1, 1], [2, 1], [1, -1], [1, 9]]  # three rows of one class lie on the margin
TWICE = [[0, 1], [0, 1], [0, 3], [2, 1]]
AFFINE = dg.Polynomial(degree=1, gamma=1, coef0=1)


@pytest.mark.parametrize(
    ("problem", "rows", "step"),
    [
        (dg.soft_svm(LINE, [1, 1, 1, -1, 1], C=10), [0, 1, 2, 3], [1, -2, 1, 0]),
        (dg.soft_svm(LINE, [1, 1, 1, -1, 1], C=10, kernel=AFFINE), [0, 1, 2, 3], [1, -2, 1, 0]),
        (dg.soft_svm(TWICE, [1, 1, 1, -1], C=10, kernel=dg.Gaussian(1)), [0, 1, 2, 3], [1, -1, 0, 0]),
        (dg.svr([[0], [0], [1], [2]], [-300, -300, 0, 300], C=1e4, epsilon=50), [0, 1, 3], [1, -1, 0]),
    ],
    ids=["linear", "polynomial", "gaussian", "tube"],
)
def test_the_one_step_is_found(problem, rows, step):
    found = ties(dg.solve(problem))
    assert found.rows.tolist() == rows
    (ours,) = found.steps.T
    assert ours * np.sign(ours[0]) == pytest.approx(np.array(step) / np.abs(step).max())


def test_beside_a_tube_each_multiplier_keeps_its_sign():
    found = ties(dg.solve(dg.svr([[0], [0], [2]], [-3, -3, 3], C=10, epsilon=1)))
    assert (found.low.tolist(), found.high.tolist()) == ([-10, -10, 0], [0, 0, 10])


def test_a_step_across_the_tube_counts_its_width():
    """Rows on both edges of the tube, with w = 1 and b = 0."""
    X, y = [[0], [1], [2], [3]], [-1, 0, 3, 4]
    report = dg.solve(dg.svr(X, y, C=10, epsilon=1))
    assert report.w == pytest.approx([1])
    steps = ties(report).steps  # every step that keeps Σβ and w, since the gains are then the scores
    assert steps.shape == (4, 2)
    assert np.array([[1, 1, 1, 1], [0, 1, 2, 3]]) @ steps == pytest.approx(np.zeros((2, 2)))


@pytest.mark.parametrize(
    "problem",
    [
        dg.soft_svm(LINE, [1, 1, 1, -1, 1], C=10, kernel=dg.Gaussian(1)),
        dg.squared_hinge(TWICE, [1, 1, 1, -1]),
        dg.soft_svm([[0], [1], [5], [5]], [-1, 1, 1, 1], C=10),
    ],
    ids=["independent rows", "a smooth loss", "equal rows off the margin"],
)
def test_where_alpha_is_unique_there_is_none(problem):
    assert ties(dg.solve(problem)) is None


@pytest.mark.parametrize("kernel", [dg.Gaussian(1), dg.Polynomial(2, 1, 1)], ids=str)
def test_rows_in_line_do_not_tie_where_the_kernel_bends(kernel):
    """Only the first two are equal, though all share a feature. They count as on the margin."""
    problem = dg.soft_svm([[0, 1], [0, 1], [1, 1], [2, 1], [3, 1]], [1, 1, 1, 1, -1], kernel=kernel)
    (step,) = ties(replace(dg.solve(problem), scores=problem.y)).steps.T
    assert step.tolist() == [-1, 1, 0, 0, 0]


def test_nearness_to_a_kink_is_relative_to_the_largest_target():
    report = dg.solve(dg.svr([[0]] * 4, [-1000, -1000, -1000, 1], epsilon=0))
    scores = report.problem.y + np.array([0, 0.9, 1.1, 5])
    assert ties(replace(report, scores=scores)).rows.tolist() == [0, 1]


def test_a_smooth_loss_has_none_even_on_its_margin():
    report = dg.solve(dg.squared_hinge(TWICE, [1, 1, 1, -1]))
    assert ties(replace(report, scores=report.problem.y)) is None


def test_a_linear_kernel_finds_steps_among_sparse_rows_with_many_columns():
    X = sparse.csr_array(np.pad(LINE, [(0, 0), (0, 400)]))
    assert ties(dg.solve(dg.soft_svm(X, [1, 1, 1, -1, 1], C=10))).steps.shape == (4, 1)
