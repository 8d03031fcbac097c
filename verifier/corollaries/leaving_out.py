"""What the fit on all rows proves about the fit that leaves one row out.

1. A row whose loss is 0 around every optimum is no part of the problem there, so leaving it out changes no
   optimum. α = 0 is not enough: a row on the margin can be what ends the range of b.
2. Leaving a row out never lowers its loss. Where that falls with the margin, a mistake stays a mistake.
3. With no b, leaving a row out moves w by at most |βₙ|·‖zₙ‖, since the objective is 1-strongly convex.
"""

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.verifier.corollaries.validation import ProvedFit
from dualgap.verifier.rounding.sums import MARGIN


def _radius_at_any_b(full: ProvedFit) -> Array | float:
    return MARGIN * full.radius + full.b_radius * (1 + 1e-9)


@np.errstate(invalid="ignore")
def inactive_rows(problem: Problem, full: ProvedFit) -> Array:
    """The mask of the rows without which the optima are the same, and so is every score."""
    assert full.scores is not None
    # In a ν form every row counts in νN, so leaving any out moves the optimum.
    if problem.model.c_form is not None or not problem.loss.quadratic_dual:
        return problem.weights == 0
    (below, above), radius = problem.loss.kinks(problem.y), _radius_at_any_b(full)
    return (problem.weights == 0) | ((below < full.scores - radius) & (full.scores + radius < above))


@np.errstate(invalid="ignore")
def settled_rows(problem: Problem, full: ProvedFit) -> Array:
    """The mask of the rows whose prediction is the full fit's, also when they are left out."""
    assert full.scores is not None
    settled = inactive_rows(problem, full)
    if problem.model.c_form is not None or problem.loss.two_sided:
        return settled
    loss, y, f, radius = problem.loss, problem.y, full.scores, _radius_at_any_b(full)
    settled |= y * f + full.radius < 0
    if not problem.free_b:
        slopes = (
            np.abs(loss.derivative(y, f - y * radius))
            if loss.smooth
            else np.where(y > 0, loss.fall, loss.rise)
        )
        settled |= y * f - radius > MARGIN * problem.costs * slopes * problem.diagonal()
    return settled


def support_bounds_the_error(problem: Problem, full: ProvedFit) -> bool:
    """Whether #SV/N bounds the leave-one-out error: b must not be able to move when a non-SV is left out."""
    return problem.model.c_form is None and (full.has_free or not problem.free_b)
