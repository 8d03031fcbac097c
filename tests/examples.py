"""Small problems that many tests share."""

from fractions import Fraction

import numpy as np

from dualgap.core.kernels import kernel_from_dict
from dualgap.core.models import MODELS, PARAMETERS
from dualgap.core.problem import make_problem

SIX_X, SIX_Y = [[0], [3], [4], [6], [7], [10]], [-1, -1, 1, -1, 1, 1]


def problem_of(case, number=Fraction):
    """The problem of one entry of a file of cases."""
    kernel = kernel_from_dict(case["kernel"])
    parameters = {name.replace("lambda", "lam"): number(value) for name, value in case["params"].items()}
    return make_problem(case["model"], case["X"], case["y"], kernel=kernel, **parameters)


def random_data(model, seed, N=24, d=3):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(N, d)), np.resize([1.0, -1.0], N)
    if MODELS[model].task == "regression":
        return X, X @ rng.normal(size=d) + rng.normal(size=N) + 1
    X[:, 0] = y * (np.abs(X[:, 0]) + 0.3) if model == "hard-svm" else X[:, 0] + 0.7 * y + 0.5
    if MODELS[model].c_form is not None:  # far enough apart, and from the origin, for ν to leave a margin
        X[:, 0] += 3 if MODELS[model].task == "one-class" else y / 2
    return X, y


def random_problem(model, seed, kernel=None, C=1.5, N=24, **settings):
    typical = {name: C if name == "C" else PARAMETERS[name].examples[0] for name in MODELS[model].parameters}
    return make_problem(model, *random_data(model, seed, N), kernel=kernel, **typical | settings)
