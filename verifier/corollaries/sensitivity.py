"""What gaps prove about the slopes of the optimal value V. Each range holds the slope on either side.

V is a minimum over (w, b), so its slopes are those of P at the optima, of which w is unique and b may not be.
No multiplier is used: α need not be unique.

1. In C the slope is Σ sₙℓₙ = (V − ½‖w‖²)/C at every optimum, so there is no kink.
2. In a weight sₙ the two slopes are the least and the greatest C·ℓₙ over the optimal b.
3. V is convex in ε, so both slopes lie between those of a chord to the left and a chord to the right.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from dualgap.core.numbers import Array, fraction, frozen
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Sensitivity
from dualgap.verifier.bounds import LOSS_ROUNDINGS, RESIDUAL_ROUNDINGS, length_of
from dualgap.verifier.corollaries.certainty import rounding_error, score_bounds, scores_again
from dualgap.verifier.rounding.arithmetic import FLOAT, Interval, round_down, round_up

Range = tuple[float, float]


def sensitivity(report: Report, solve: Callable[[Problem], Report]) -> Sensitivity | None:
    """`solve` gives the verifier's report on a problem with another ε. It need not be `optimal`."""
    model, value = report.problem.model, _optimal_value(report)
    if model.loss is None or model.loss.hard or value is None:
        return None
    if (scores := scores_again(report, report.problem)) is None:
        return None
    # The report's numbers may be the proved point's, rounded.
    norm = scores.perturbed(4 * FLOAT.u).norm
    return Sensitivity(
        C=slope_in_cost(value, norm, report.problem.exact.C),
        epsilon=_slope_in_epsilon(report, value, solve) if "epsilon" in model.parameters else None,
        weights=slopes_in_weights(report.problem, *score_bounds(report)),
    )


def _optimal_value(report: Report) -> Interval | None:
    low, high = report.bounds
    if low is None or high is None or not np.isfinite([low, high]).all():
        return None
    return Interval(fraction(low), fraction(high))


def slope_in_cost(value: Interval, norm: Interval, C: Fraction) -> Range:
    """From V, and ‖w‖² at a point whose P is at most `value.high`. So ‖w − w*‖² is at most twice the gap."""
    gap = value.high - value.low
    norm = norm.widened(gap)  # the shift of a nearly semidefinite matrix adds no more than this
    cross = length_of(norm) * length_of(Interval(2 * gap, 2 * gap))
    low, high = value.low - norm.high / 2 - cross - gap, value.high - max(norm.low / 2 - cross, Fraction(0))
    return max(round_down(low / C), 0.0), round_up(high / C)


@np.errstate(over="ignore")
def slopes_in_weights(problem: Problem, low: Array, high: Array) -> Array:
    """A row for each sample: the least and the greatest C·ℓ at a score between `low` and `high`."""
    loss, y, C = problem.loss, problem.y, problem.C
    low = low - rounding_error(RESIDUAL_ROUNDINGS, low, y, loss.epsilon)
    high = high + rounding_error(RESIDUAL_ROUNDINGS, high, y, loss.epsilon)
    best = np.clip(y if loss.two_sided else y * np.inf, low, high)
    least, most = C * loss.value(y, best), C * np.maximum(loss.value(y, low), loss.value(y, high))
    below, above = loss.kinks(y)
    is_zero = loss.quadratic_dual & (below <= low) & (high <= above)
    share, underflow = 2 * LOSS_ROUNDINGS * FLOAT.u, (1 + C) * FLOAT.tiny
    ends = (
        np.maximum(least * (1 - share) - underflow, 0),
        np.where(is_zero, 0, most * (1 + share) + underflow),
    )
    return frozen(np.column_stack(ends))


def _slope_in_epsilon(report: Report, value: Interval, solve: Callable[[Problem], Report]) -> Range:
    """V never rises with ε. At ε = 0 there is no chord to the left, so the range has no lower end."""
    problem, epsilon, step = report.problem, report.problem.exact.epsilon, _step(report, value)

    def chord(change: Fraction, otherwise: float) -> float:
        """Its slope, bounded from the side that faces away from the slopes at ε."""
        other = _optimal_value(solve(problem.with_parameters(epsilon=epsilon + change))) if change else None
        if other is None:
            return otherwise
        slope = (other.high - value.low) / change
        return round_up(slope) if change > 0 else round_down(slope)

    return chord(-min(step, epsilon), -math.inf), min(chord(step, 0.0), 0.0)


def _step(report: Report, value: Interval) -> Fraction:
    """Any step is sound. With this one the gaps and the curvature widen the range about equally."""
    assert report.beta is not None
    mass = float(np.abs(report.beta).sum())
    scale = float(value.high) / mass if mass else report.problem.epsilon
    return fraction(math.sqrt(report.tol) * scale)
