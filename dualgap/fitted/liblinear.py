"""The problems that LIBLINEAR solves, and scikit-learn's linear SVMs after it.

The intercept is the weight of a constant feature, so it is penalised. Each class stands against the rest.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.losses import Squared
from dualgap.core.models import MODELS, Model
from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem
from dualgap.fitted.pairs import Labels, pair_problem

_MODELS = {
    "hinge": MODELS["soft-svm"],
    "squared_hinge": MODELS["squared-hinge"],
    "logistic": MODELS["logistic"],
    "epsilon_insensitive": MODELS["svr"],
    "squared_epsilon_insensitive": Model(
        "squared-svr", "SVR with squared slack", "regression", Squared, None, ("C", "epsilon")
    ),
}


def model_of(loss: str, *, free_b: bool = False) -> Model:
    return _MODELS[loss] if free_b else replace(_MODELS[loss], intercept=0)


def with_constant(X: Matrix, value: float | None) -> Matrix:
    """X with a last column of this value, if there is one."""
    if value is None:
        return X
    column = np.full((X.shape[0], 1), value)
    return sparse.hstack([X, column], format="csr") if sparse.issparse(X) else np.hstack([X, column])


def against_the_rest(
    X: Matrix,
    labels: Labels,
    positives: Iterable[int],
    weights: Array,
    factors: Array | None,
    **settings: Any,
) -> Iterator[Problem]:
    """The problem in which each of `positives` is +1. All hold the same rows.

    Of two classes, both have their `factors` on C. Of more, only the one that stands against the rest has.
    """
    several, first = len(labels.classes) > 2, None
    for code in positives:
        positive = labels.codes == code
        own = (
            weights
            if factors is None
            else weights * np.where(positive | (not several), factors[labels.codes], 1)
        )
        names = "the rest" if several else labels.classes[1 - code], labels.classes[code]
        problem = pair_problem(X, Labels(names, 1 * positive), (0, 1), own, **settings)[1]
        first = first or problem
        yield replace(problem, X=first.X)
