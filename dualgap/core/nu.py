"""What ν means: the multipliers add up to that share of their upper bounds, ‖β‖₁ = ν ΣCₙ.

A ν form is a C form with that one more constraint in its dual. The constraint's multiplier is a variable of
the primal: the margin ρ, or half the tube's width ε. The multipliers are grouped by their sign, and
with Σβ = 0 each group holds an equal part of ‖β‖₁.
"""

import sys
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.models import MODELS, PARAMETERS
from dualgap.core.numbers import Array, Number, fractions
from dualgap.core.problem import Problem


def boundary_width(b: Any) -> Any:
    """How far below 0 a score of the one-class form still counts as on the boundary, and so as inside.

    The free support vectors lie on it, so without this, rounding would decide their side.
    """
    return 1e-11 * abs(b) + sys.float_info.min


def c_form(problem: Problem) -> Problem:
    """The same data and box of β, in the model that has no constraint on ‖β‖₁. Its ε is 0."""
    assert problem.model.c_form is not None
    return replace(problem, model=MODELS[problem.model.c_form], exact=replace(problem.exact, settings={}))


def nu_form(problem: Problem, nu: Number) -> Problem:
    """The inverse of `c_form`. Only regression keeps its C."""
    [model] = (model for model in MODELS.values() if model.c_form == problem.model.name)
    C = problem.exact.C if "C" in model.parameters else Fraction(1)
    exact = replace(problem.exact, C=C, settings={"nu": PARAMETERS["nu"].exact(nu)})
    return replace(problem, model=model, exact=exact)


def total_weight(problem: Problem, rows: Array | slice = slice(None)) -> Fraction:
    """Σsₙ, exactly."""
    weights = problem.weights if problem.exact.weights is None else problem.exact.weights
    distinct, counts = np.unique(weights[rows], return_counts=True)
    return Fraction(fractions(distinct) @ counts.astype(object))


def multiplier_sum(problem: Problem) -> Fraction:
    """ν ΣCₙ, exactly."""
    return problem.parameters["nu"] * problem.exact.C * total_weight(problem)


def largest_nu(problem: Problem) -> Fraction:
    """Each class holds half of Σα, and the lighter one can hold no more than its weight."""
    if problem.model.task != "classification":
        return Fraction(1)
    positive, negative = total_weight(problem, problem.y > 0), total_weight(problem, problem.y < 0)
    return 2 * min(positive, negative) / (positive + negative)


def signs_of(problem: Problem) -> tuple[int, ...]:
    """The signs that β takes: one for each group."""
    return (1, -1) if problem.is_balanced else (1,)
