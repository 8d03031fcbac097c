"""Whether a point is a minimiser of a problem, which may have many, and when two points count as one."""

from collections.abc import Sequence
from contextlib import suppress

import cvxpy as cp
import numpy as np

from dualgap.core.numbers import Array
from dualgap.derive.solving import PROOF, SCREEN, Backend, OptimalValue, Unsettled, sense, solve

Pin = tuple[cp.Variable, Array, float]  # a variable, held within a radius of a value
OF_VARYING_TERMS, OF_CONSTANT_TERMS = 1e-6, 1e-7


def loss_when_held(
    problem: cp.Problem, optimum: OptimalValue, pins: Sequence[Pin], solver: Backend, relative: float
) -> OptimalValue | None:
    """What the pins cost, or None if a minimiser lies within them.

    The objective may lose `relative` of the optimum, plus 1e-7. Where the loss can be proved, whichever
    solver found the pins, it must also be small beside the terms, so that no constant or unit hides it.
    """
    held, allowed = _pinned(problem, pins), relative * abs(optimum.value) + OF_CONSTANT_TERMS
    if solver is not SCREEN:
        with suppress(Unsettled):
            best = optimum if optimum.bounds else solve(problem, PROOF)
            return _proved_loss(best, solve(held, PROOF), sense(problem), allowed)
    outcome = solve(held, solver)
    loss = sense(problem) * (outcome.value - optimum.value)
    return OptimalValue(loss, outcome.accurate) if loss > allowed else None


def _proved_loss(best: OptimalValue, held: OptimalValue, sign: int, allowed: float) -> OptimalValue | None:
    assert best.bounds is not None and held.bounds is not None
    loss = min(sign * (end - other) for end in held.bounds for other in best.bounds)
    of_terms = OF_VARYING_TERMS * held.terms.varying + OF_CONSTANT_TERMS * min(best.terms.constant, 1)
    return OptimalValue(loss, True) if loss > min(allowed, of_terms) else None


def _pinned(problem: cp.Problem, pins: Sequence[Pin]) -> cp.Problem:
    constraints = list(problem.constraints)
    for variable, value, radius in pins:
        centre = np.reshape(value, variable.shape)
        constraints += [variable >= centre - radius, variable <= centre + radius]
    return cp.Problem(problem.objective, constraints)
