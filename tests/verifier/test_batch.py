"""The proof of many fits at once, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.numbers import fractions
from dualgap.verifier import certify
from dualgap.verifier.batch import prove_many
from dualgap.verifier.exact_scores import exact_scores
from dualgap.verifier.intercept import middle
from tests.selection.refits import sample

KERNELS = [dg.Linear(), dg.Polynomial(2, 0.5, 1), dg.Gaussian(0.8)]


def judged(problem, betas):
    return prove_many(
        problem, np.array(betas), np.full(len(betas), problem.C), np.tile(problem.weights, (len(betas), 1))
    )


@pytest.mark.parametrize(("C", "offset"), [(0.01, 0), (10, 0), (1e5, 0), (1, 300)])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("state", [dg.soft_svm, dg.svr, dg.squared_hinge, dg.kernel_ridge])
def test_bounds_hold_in_exact_arithmetic(state, kernel, C, offset):
    (X, y), random = sample(10), np.random.default_rng(2)
    problem = state(X + offset, y, C, kernel=kernel, sample_weight=[0, 2, 0.3, *[1] * 7])
    optimum = dg.solve(problem, exact=True)
    low, high = optimum.exact.enclosure
    betas = [optimum.beta * (1 - size * random.random(10)) for size in (0, 1e-13, 1e-9, 1e-5, 0.5)]
    betas.append(optimum.beta * (1 - 1e-3 * (y > 0)))  # Σβ ≠ 0 can raise D above the optimum
    batch = judged(problem, betas)
    for k, beta in enumerate(betas):
        beta = np.clip(beta, *problem.loss.domain(problem.y, problem.costs))
        scores = exact_scores(problem, None, fractions(beta), fractions(beta)).primal
        assert (np.abs(scores - fractions(batch.values[k])) <= batch.radius[k]).all()
        primal = certify(problem, Candidate(beta, b=float(middle(*batch.b_range[k]))), exact=True).primal
        assert Fraction(primal) * (1 - Fraction(1, 2**52)) - high <= batch.gap[k] and batch.dual[k] <= low
    assert not batch.proves(1e-9)[4]
    assert batch.proves(1e-9)[0] or offset or C > 10


def test_what_is_not_finite_or_is_zero_is_not_proved():
    problem = dg.soft_svm(*sample(10), kernel=KERNELS[2])
    assert not judged(problem, [np.full(10, value) for value in (np.nan, np.inf, 0)]).proves(1e-3).any()
    assert not judged(problem, [np.zeros(10)]).proves(1e-3).any()
