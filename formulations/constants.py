"""A problem's numbers as cvxpy constants with the lectures' names, which a derived dual then keeps."""

from typing import Any

import cvxpy as cp

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem


def named(value: Any, name: str) -> cp.Constant:
    return cp.Constant(value, name=name)


def targets(problem: Problem) -> cp.Constant:
    return named(problem.y, "y")


def sample_weights(weights: Array) -> cp.Constant:
    """s, which has no name where every sample counts once."""
    return cp.Constant(weights) if (weights == 1).all() else named(weights, "s")


def costs(problem: Problem) -> cp.Expression:
    """Cₙ = C·sₙ."""
    return named(problem.C, "C") * sample_weights(problem.weights)


def setting(problem: Problem, name: str) -> cp.Constant:
    """A parameter of the model's loss, such as epsilon."""
    return named(float(problem.parameters[name]), name)


def sample_count(problem: Problem) -> cp.Constant:
    """N, with each sample counted by its weight."""
    return named(float(problem.weights.sum()), "N")
