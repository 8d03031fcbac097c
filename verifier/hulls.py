"""A quick lower bound on a hard margin's ½‖w‖², for a search that needs thousands of them.

If a point of the positives' convex hull is δ from a point of the negatives', then ‖w‖·δ ≥ 2.
"""

import numpy as np

from dualgap.core.elementary import BITS, midpoint, precision
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.base import as_fractions
from dualgap.verifier.rounding.probe import arithmetic_fault

_U = 2.0**-53


def squared_distances(problem: Problem) -> Array:
    """‖zₙ − zₘ‖², each rounded once; where the kernel is irrational, also within 2⁻²⁰⁰."""
    N, rows = problem.n_samples, np.arange(problem.n_samples)
    with precision(BITS):
        entries = values_of(problem).exact(rows, rows).entries()
        values = as_fractions(entries) if problem.kernel.rational else np.array(list(map(midpoint, entries)))
    K = values.reshape(N, N)
    return np.abs(K.diagonal()[:, None] + K.diagonal() - 2 * K).astype(float)


def margin_cost(distances: Array, up: Array, down: Array) -> float:
    """At most ½‖w‖² of any hard margin on the rows that `up` (positives) and `down` (negatives) weigh."""
    if arithmetic_fault() or not (up.min() >= 0 and down.min() >= 0 and up.sum() > 0 and down.sum() > 0):
        return 0.0
    up, down = up / up.sum(), down / down.sum()
    across, within = up @ distances @ down, (up @ distances @ up + down @ distances @ down) / 2
    # Both are sums of terms that are not negative, so each has a small relative error.
    squared = across - within + 8 * (len(up) + 2) * _U * (across + within) + 2.0**-198
    return float(2 / squared * (1 - 4 * _U)) if squared > 0 else 0.0
