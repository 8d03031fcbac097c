"""Models that keep only w, as LIBLINEAR and scikit-learn's linear models do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import AuditedFit, Part, TrainingData
from dualgap.core.candidate import Candidate
from dualgap.core.losses import Squared
from dualgap.core.models import MODELS, Model
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report
from dualgap.fitted.pairs import Labels, pair_problem

SQUARED_TUBE = Model("squared-svr", "SVR with squared slack", "regression", Squared, None, ("C", "epsilon"))
LOSSES = {
    "hinge": MODELS["soft-svm"],
    "squared_hinge": MODELS["squared-hinge"],
    "logistic": MODELS["logistic"],
    "epsilon_insensitive": MODELS["svr"],
    "squared_epsilon_insensitive": SQUARED_TUBE,
}


@dataclass(frozen=True, eq=False)
class LinearOptions:
    """The options of training."""

    loss: str
    C: Any
    epsilon: Any
    free_b: bool
    bias: float | None  # the value of the constant feature, where the intercept is its weight
    class_weights: Array | None


def linear_parts(
    data: TrainingData, W: Array, intercepts: Array, positives: Sequence[int], options: LinearOptions
) -> list[Part]:
    """A part for each row of W. `positives` has the class that each scores as +1."""
    model = LOSSES[options.loss] if options.free_b else replace(LOSSES[options.loss], intercept=0)
    X, rows, bias = data.X, np.arange(len(data.y)), options.bias
    if bias is not None:
        column = np.full((len(rows), 1), bias)
        X = sparse.hstack([X, column], format="csr") if sparse.issparse(X) else np.hstack([X, column])
        W, intercepts = np.column_stack([W, intercepts / bias]), np.zeros(len(W))
    points = [Candidate(w=w, b=b) for w, b in zip(W, intercepts.tolist(), strict=True)]
    if model.task == "regression":
        settings = {"C": options.C, "epsilon": options.epsilon, "sample_weight": data.weights}
        return [Part(rows, make_problem(model, X, data.y, **settings), points[0], bias=bias)]
    parts, several = [], len(data.classes) > 2
    for code, point in zip(positives[: len(W)], points, strict=True):
        positive, weights = data.y == code, data.weights
        if options.class_weights is not None:  # against the rest, LIBLINEAR weighs only the one class
            weights = weights * np.where(positive | (not several), options.class_weights[data.y], 1.0)
        labels = Labels(("the rest" if several else data.classes[1 - code], data.classes[code]), 1 * positive)
        _, problem = pair_problem(X, labels, (0, 1), weights, model=model, C=options.C)
        parts.append(Part(rows, problem, point, f"{data.classes[code]!r} against the rest", bias=bias))
    return parts


def optimal_hyperplanes(fit: AuditedFit, optima: Sequence[Report]) -> tuple[Array, Array]:
    """W and the intercepts of the optima of `linear_parts`."""
    W, intercepts = zip(*map(Part.hyperplane, fit.parts, optima), strict=True)
    return np.array(W), np.array(intercepts)


def with_free_intercept(problem: Problem) -> Problem:
    """A problem that has a constant last column, with a free b in its place."""
    return replace(problem, model=replace(problem.model, intercept=None), X=problem.X[:, :-1])
