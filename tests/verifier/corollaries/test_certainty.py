"""Bounds on scores from a loose fit, against exact optima."""

from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.verifier import certify
from dualgap.verifier.corollaries.certainty import may_be_constant, score_bounds


def spoiled(report, size, random):
    beta = report.beta * (1 - size * random.random(len(report.beta)))
    return certify(report.problem, Candidate(beta), 0.9, own=True)


@pytest.mark.parametrize("seed", range(24))
def test_bounds_hold_every_exact_optimum(seed):
    random = np.random.default_rng(seed)
    X, new = random.integers(-3, 4, size=(8, 2)), random.integers(-6, 7, size=(20, 2))
    kernel = dg.Polynomial(2, 1, 1) if seed % 2 else dg.Linear()
    state = (dg.soft_svm, dg.svr, dg.squared_hinge)[seed % 3]
    problem = state(X, [-1, 1] * 4, Fraction(1, 10 ** (seed % 4)), kernel=kernel)
    optimum = dg.solve(problem, exact=True)
    scores = kernel(new, X).astype(int).astype(object) @ np.array(optimum.exact.beta)
    for size in (0, 1e-6, 1e-2, 0.5):
        low, high = score_bounds(spoiled(optimum, size, random), new.astype(float))
        assert (low <= scores + optimum.exact.b_range[0]).all()
        assert (high >= scores + optimum.exact.b_range[1]).all()
        assert size or (high - low).max() < optimum.b_range[1] - optimum.b_range[0] + 1e-2


def test_scores_are_constant_only_where_w_may_be_zero():
    assert may_be_constant(dg.solve(dg.soft_svm([[0], [1], [2]], [1, -1, 1])))
    assert not may_be_constant(dg.solve(dg.soft_svm([[0], [1]], [-1, 1])))
    assert not may_be_constant(dg.solve(dg.soft_svm([[0], [1]], [-1, 1], C=1e-7), exact=True))
