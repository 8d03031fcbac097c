"""Judges Platt's (A, B). That fit has no ½‖w‖² and so no dual here; its Newton decrement is the proof.

Let ν be the decrement, and R the longest of the vectors (sₙ, 1) in the norm of the inverse Hessian. The
logistic loss has |ℓ‴| ≤ ℓ″, so a step of Hessian length r keeps at least e^(−Rr) of the curvature.
Integrating twice: if Rν < 1, a minimiser exists and the loss is at most ν² above it.
"""

import math

import numpy as np

from dualgap.core.elementary import sigmoid, softplus
from dualgap.core.numbers import Array
from dualgap.verifier.rounding.probe import arithmetic_fault

_ROUNDING = 64 * 2.0**-53  # a few operations on each term, and a pairwise sum
_TIE = 1e-12  # scores that tie in exact arithmetic differ by their rounding, which a huge A would fit


def cross_entropy(logits: Array, targets: Array, weights: Array) -> float:
    """The weighted mean of −t ln θ(u) − (1 − t) ln θ(−u)."""
    losses = targets * softplus(-logits) + (1 - targets) * softplus(logits)
    return float((losses * weights).sum() / weights.sum())


def separated(scores: Array, targets: Array) -> bool:
    """Whether the loss falls for ever: the scores differ, and the classes do not overlap."""
    up, down = scores[targets > 0], scores[targets < 1]
    overlap = min(down.max() - up.min(), up.max() - down.min())
    return bool(np.ptp(scores) > 0 and overlap <= _TIE * np.ptp(scores))


def is_minimum(loss: float, excess: float | None, tol: float) -> bool:
    """Whether the loss is proved to be within a relative `tol` of its minimum."""
    return excess is not None and excess <= tol * (loss - excess)


def decrement(
    scores: Array, targets: Array, weights: Array, A: float, B: float
) -> tuple[float, float | None]:
    """ν, and how far the loss can be above its minimum; None where ν is too large to prove anything."""
    shares, logits = weights / weights.sum(), A * scores + B
    p, q = sigmoid(logits), sigmoid(-logits)
    residuals, curvatures = (1 - targets) * p - targets * q, shares * p * q
    if not curvatures.sum() > 0:
        return math.inf, None
    # The basis in which the Hessian is the identity. Equal scores leave only B to be fitted.
    basis = [np.full(len(scores), 1 / math.sqrt(curvatures.sum()))]
    if np.ptp(scores) > 0:
        centred = scores - scores[curvatures.argmax()]
        centred = centred / np.abs(centred).max()
        centred = centred - np.average(centred, weights=curvatures)
        if not (spread := np.sum(curvatures * centred**2)) > 0:
            return math.inf, None
        basis.append(centred / math.sqrt(spread))
    nu = math.hypot(*(np.sum(shares * residuals * column) for column in basis))
    lengths, size = np.linalg.norm(basis, axis=0), np.abs(A * scores) + abs(B)
    errors = _ROUNDING * ((1 - targets) * p + targets * q + p * q * size)
    safe = nu + float(np.sum(shares * errors * lengths))
    # At Rν ≤ ½ the true bound is 0.62ν², which leaves room for the rounding of the Hessian.
    proved = safe * lengths.max() <= 0.5 and _ROUNDING * size.max() < 0.01
    return nu, safe**2 if proved and not arithmetic_fault() else None
