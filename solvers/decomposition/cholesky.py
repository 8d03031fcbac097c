"""Cholesky's method on one thread.

LAPACK's threads meet hundreds of times in one factorisation, and spin while they wait. With one core busy
that takes thirty times as long, so LAPACK is kept for blocks that are tiny or huge.
"""

import math

import numpy as np
from scipy.linalg import lapack

from dualgap.core.numbers import Array
from dualgap.solvers.compiled import compiled
from dualgap.solvers.compiled.lanes import LANE_BYTES, load, store

OWN_ROWS = range(128, 3000)


def factorise(R: Array) -> bool:
    """Replace a matrix's upper triangle by its Cholesky factor. False if it is not positive definite."""
    if len(R) in OWN_ROWS:
        return _by_panels(R, np.zeros((len(R) + 3, LANE_BYTES // 8)))
    return lapack.dpotrf(R.T, lower=True, overwrite_a=True, clean=False)[1] == 0


@compiled
def _by_panels(R: Array, panel: Array) -> bool:
    """One panel of columns after another, and within it four rows at a time."""
    for left in range(0, len(R), panel.shape[1]):
        right = min(left + panel.shape[1], len(R))
        for a in range(right):
            for n in range(left, right):
                panel[a, n - left] = R[a, n] if n >= a else 0.0
        for top in range(0, right, 4):
            i1, i2, i3 = min(top + 1, right - 1), min(top + 2, right - 1), min(top + 3, right - 1)
            s0, s1 = load(panel, top, 0), load(panel, top + 1, 0)
            s2, s3 = load(panel, top + 2, 0), load(panel, top + 3, 0)
            for k in range(top):
                z = load(panel, k, 0)
                s0, s1, s2, s3 = s0 - z * R[k, top], s1 - z * R[k, i1], s2 - z * R[k, i2], s3 - z * R[k, i3]
            store(panel, top, 0, s0)
            store(panel, top + 1, 0, s1)
            store(panel, top + 2, 0, s2)
            store(panel, top + 3, 0, s3)
            for a in range(top, i3 + 1):
                for k in range(top, a):
                    store(panel, a, 0, load(panel, a, 0) - load(panel, k, 0) * R[k, a])
                if a >= left and not panel[a, a - left] > 0:
                    return False
                pivot = math.sqrt(panel[a, a - left]) if a >= left else R[a, a]
                store(panel, a, 0, load(panel, a, 0) * (1 / pivot))
                for n in range(max(a, left), right):
                    R[a, n] = panel[a, n - left]
    return True
