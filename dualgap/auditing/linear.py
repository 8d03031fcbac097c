"""Models that keep only w, as LIBLINEAR and scikit-learn's linear models do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import Data, Part, two_class_problem
from dualgap.core.candidate import Candidate
from dualgap.core.losses import Squared
from dualgap.core.models import MODELS, Model
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem, make_problem

SQUARED_TUBE = Model("squared-svr", "SVR with squared slack", "regression", Squared, None, ("C", "epsilon"))
LOSSES = {
    "hinge": MODELS["soft-svm"],
    "squared_hinge": MODELS["squared-hinge"],
    "logistic": MODELS["logistic"],
    "epsilon_insensitive": MODELS["svr"],
    "squared_epsilon_insensitive": SQUARED_TUBE,
}


@dataclass(frozen=True, eq=False)
class Hyperplanes:
    """One row of W and one intercept a machine, with the options of the training run."""

    loss: str
    W: Array
    intercepts: Array
    C: Any
    epsilon: Any = None
    free_b: bool = False
    bias: float | None = None  # the value of the constant feature, where the intercept is its weight
    class_weights: Array | None = None
    positives: Sequence[int] = ()  # the class that each machine scores as +1


def linear_parts(data: Data, planes: Hyperplanes) -> list[Part]:
    model = LOSSES[planes.loss] if planes.free_b else replace(LOSSES[planes.loss], intercept=0)
    X, rows = data.X, np.arange(len(data.y))
    if planes.bias is not None:
        column = np.full((len(rows), 1), planes.bias)
        X = sparse.hstack([X, column], format="csr") if sparse.issparse(X) else np.hstack([X, column])
    parts = []
    for n, (w, b) in enumerate(zip(planes.W, planes.intercepts.tolist(), strict=True)):
        point = (
            Candidate(w=w, b=b) if planes.bias is None else Candidate(w=np.append(w, b / planes.bias), b=0.0)
        )
        if model.task == "regression":
            options = {"C": planes.C, "epsilon": planes.epsilon, "sample_weight": data.weights}
            parts.append(Part(rows, make_problem(model, X, data.y, **options), point, bias=planes.bias))
            continue
        code = planes.positives[n]
        positive, weights = data.y == code, data.weights
        several = len(data.classes) > 2
        if planes.class_weights is not None:  # against the rest, LIBLINEAR weighs only the one class
            weights = weights * np.where(positive | (not several), planes.class_weights[data.y], 1.0)
        classes = "the rest" if several else data.classes[1 - code], data.classes[code]
        problem = two_class_problem(model, X, positive, classes, C=planes.C, sample_weight=weights)
        parts.append(Part(rows, problem, point, f"{classes[1]!r} against the rest", bias=planes.bias))
    return parts


def with_free_intercept(problem: Problem) -> Problem:
    """A problem that has a constant last column, with a free b in its place."""
    return replace(problem, model=replace(problem.model, intercept=None), X=problem.X[:, :-1])
