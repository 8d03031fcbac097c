"""Sequential minimal optimisation on a block that is in memory, with second-order choice of the pair.

Each search for a maximum is a maximum of integers that hold a float in their high bits and an index in
their low bits, because that vectorises and an argmax does not.
"""

from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.compiled import compiled

INDEX = 0xFFFF  # so a block has at most 65,536 rows


@compiled
def _ranked(value: float, index: int) -> int:
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~INDEX) | index  # type: ignore[return-value]


@compiled
def offsets(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What to add to a residual to get the slopes to the right and to the left of β."""
    right = -np.inf if beta >= upper else -epsilon if beta >= 0 else epsilon
    left = np.inf if beta <= lower else -epsilon if beta > 0 else epsilon
    return right, left


@compiled
def _stop(beta: float, bound: float) -> float:
    """Where β must halt on its way to a bound: ‖β‖₁ has a kink at 0."""
    return 0.0 if (beta < 0 < bound) or (bound < 0 < beta) else bound


@compiled
def smo(K: Array, point: Any, goal: float, precision: float, steps: int) -> bool:
    """Improve β and its residual in place. True if the violation fell to `goal` within `steps` steps."""
    beta, residual, lower, upper, epsilon, balanced = point
    m = len(beta)
    right, left, diagonal = np.empty(m), np.empty(m), np.empty(m)
    for n in range(m):
        right[n], left[n] = offsets(beta[n], lower[n], upper[n], epsilon)
        diagonal[n] = K[n, n]
    i = j = 0
    move_i = move_j = top = 0.0
    for step in range(steps + 1):
        # Ranks are taken from near the last maximum, so that the bits lost to the index do not matter.
        highest = lowest = _ranked(-np.inf, 0)
        for n in range(m):
            value = residual[n] - move_i * K[i, n] - move_j * K[j, n]
            residual[n] = value
            highest = max(highest, _ranked(value - top + right[n], n))
            lowest = max(lowest, _ranked(top - value - left[n], n))
        i, j = highest & INDEX, lowest & INDEX
        top, bottom = residual[i] + right[i], residual[j] + left[j]
        violation = top - bottom if balanced else max(top, -bottom)
        if not violation > goal or step == steps:
            break
        if balanced:
            flat, scale = precision * diagonal[i] + 1e-300, 1 / (diagonal[i] + diagonal[j] + 1e-300)
            best, unit = _ranked(0.0, j), 1 / violation
            for n in range(m):
                slope = np.float32(max(top - residual[n] - left[n], 0.0) * unit)
                curve = np.float32(max((diagonal[i] + diagonal[n] - 2 * K[i, n]) * scale, precision))
                best = max(best, _ranked(slope * slope / curve, n))
            if top > residual[best & INDEX] + left[best & INDEX]:
                j = best & INDEX
            stop_i, stop_j = _stop(beta[i], upper[i]), _stop(beta[j], lower[j])
            curvature = max(diagonal[i] + diagonal[j] - 2 * K[i, j], flat)
            move_i = min((top - residual[j] - left[j]) / curvature, stop_i - beta[i], beta[j] - stop_j)
            move_j = -move_i
            beta[i] = stop_i if move_i >= stop_i - beta[i] else beta[i] + move_i
            beta[j] = stop_j if move_i >= beta[j] - stop_j else beta[j] + move_j
        else:
            i, slope, bound = (i, top, upper[i]) if top >= -bottom else (j, bottom, lower[j])
            j, top, stop_i = i, 0.0, _stop(beta[i], bound)
            move_i = slope / (diagonal[i] + 1e-300)
            if abs(move_i) >= abs(stop_i - beta[i]):
                move_i, beta[i] = stop_i - beta[i], stop_i
            else:
                beta[i] += move_i
        for n in (i, j):
            right[n], left[n] = offsets(beta[n], lower[n], upper[n], epsilon)
    return not violation > goal
