"""Validation the slow way: a new problem and a new solve for each fold, sharing nothing with `select`."""

from itertools import combinations

import numpy as np

import dualgap as dg


def refitted(model, X, y, train, held, kernel, weights=None, *, scale=False, exact=False, **parameters):
    """The predictions for `held`, and the number of support vectors."""
    state, weights = getattr(dg, model.replace("-", "_")), np.ones(len(y)) if weights is None else weights
    train = train[weights[train] > 0]
    if scale:
        low, high = X[train].min(axis=0), X[train].max(axis=0)
        X = (X - (low + high) / 2) / np.where(high > low, (high - low) / 2, 1)

    def scores(rows):
        report = dg.solve(
            state(X[rows], y[rows], kernel=kernel, sample_weight=weights[rows], **parameters), exact=exact
        )
        assert report.verdict == "optimal"
        support.update(rows[report.roles != "non_sv"])
        if not exact:
            return report.decision_function(X[held])
        K = kernel(X[held], X[rows]).astype(int).astype(object)
        return K @ np.array(report.exact.beta) + sum(report.exact.b_range) / 2

    support, classes = set(), np.unique(y[train])
    if model in ("svr", "ridge", "kernel-ridge"):
        return scores(train), len(support)
    votes = np.zeros((len(held), len(classes)))
    for i, j in combinations(range(len(classes)), 2):
        votes[
            np.arange(len(held)), np.where(scores(train[np.isin(y[train], classes[[i, j]])]) > 0, j, i)
        ] += 1
    return classes[votes.argmax(axis=1)], len(support)


def assert_equals_refits(result, model, X, y, kernel, weights=None, **how):
    """Every cell's predictions, error and count of support vectors. `kernel` makes a cell's kernel."""
    assert result.verdict == "optimal"
    for cell in result.cells:
        own = {name: value for name, value in cell.parameters.items() if name in ("C", "epsilon")}
        found = [
            refitted(model, X, y, *fold, kernel(cell), weights, **how, **own)[0] for fold in result.folds
        ]
        errors = []
        for predictions, (_, held) in zip(found, result.folds, strict=True):
            losses = predictions != y[held] if result.metric == "error rate" else (predictions - y[held]) ** 2
            errors.append(np.average(losses, weights=None if weights is None else weights[held]))
        if result.metric == "error rate":
            np.testing.assert_array_equal(cell.predictions, np.concatenate(found))
        else:
            np.testing.assert_allclose(cell.predictions, np.concatenate(found), atol=1e-6)
        np.testing.assert_allclose(cell.fold_errors, errors, atol=1e-6)
        np.testing.assert_allclose(cell.error, np.mean(errors), atol=1e-7)
        if not how.get("exact"):  # on small integers the multipliers are seldom unique
            rows = np.arange(len(y))
            assert cell.n_support == refitted(model, X, y, rows, rows, kernel(cell), weights, **how, **own)[1]


def sample(N, classes=2, d=3, seed=0):
    """With 0 classes, a regression."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(N, d))
    values = X[:, 0] + X[:, 1] ** 2 / 2 + 0.5 * random.normal(size=N)
    return X, np.argsort(np.argsort(values)) * classes // N if classes else values


def gaussian(cell):
    return dg.Gaussian(cell["gamma"])


def linear(cell):
    return dg.Linear()
