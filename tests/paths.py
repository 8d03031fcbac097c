"""Degenerate problems for paths, and a path's gaps in exact arithmetic."""

from fractions import Fraction

import numpy as np

import dualgap as dg
from dualgap.core.numbers import fractions
from dualgap.core.problem import make_problem

KERNELS = None, dg.Polynomial(2, 1, 1), "matrix", dg.Gaussian(0.5), dg.Laplacian(0.5)


def degenerate_problem(seed, sizes=(4, 8, 14, 30), kernels=KERNELS):
    """Rows on a small grid, so that they repeat, tie and depend on each other."""
    rng = np.random.default_rng(seed)
    N, model = int(rng.choice(sizes)), ("soft-svm", "svr", "soft-svm", "quantile", "one-class")[seed % 5]
    X = rng.integers(-2, 3, (N, rng.integers(1, 4))).astype(float)
    if rng.random() < 0.3:
        X[N // 2 :] = -X[: N - N // 2]
    y = None if model == "one-class" else rng.integers(-2, 3, N).astype(float)
    if model == "soft-svm":
        y = np.where(X[:, 0] + rng.choice([0, 1, 9]) * rng.normal(size=N) > 0, 1, -1)
        y[:2] = 1, -1
    kernel = kernels[rng.integers(len(kernels))]
    weights = [np.ones(N), rng.integers(0, 3, N), rng.integers(1, 4, N) / 10][rng.integers(3)]
    weights[:2] = 1
    settings = {"svr": {"epsilon": rng.choice([0, 0.5, 0.1])}, "quantile": {"tau": rng.choice([0.5, 0.1])}}
    kernel = X @ X.T + 1 if kernel == "matrix" else kernel
    return make_problem(model, X, y, kernel=kernel, sample_weight=weights, **settings.get(model, {}))


def exact_optimum(problem, C):
    """Bounds that are equal, or for an irrational kernel all but equal."""
    return dg.solve(problem.with_parameters(C=C), exact=True).exact.enclosure


def exact_objectives(problem, C, beta):
    """P at Σβz with the best b, and D. The entries of the problem's K must be floats."""
    K, y, beta, loss = (
        fractions(problem.gram()),
        fractions(problem.y),
        fractions(beta),
        problem.loss_in(Fraction),
    )
    values, costs, b = K @ beta, Fraction(C) * fractions(problem.weights), problem.model.intercept
    kinks = [k - s for side in loss.kinks(y) for k, s in zip(side, values, strict=True) if abs(k) < np.inf]
    losses = min(costs @ loss.value(y, values + own) for own in (kinks if b is None else [b]))
    return beta @ values / 2 + losses, sum(loss.gain(y, beta, costs)) - beta @ values / 2 - (b or 0) * sum(
        beta
    )
