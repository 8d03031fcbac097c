"""Platt's second level: θ(A·score + B) by Newton's method."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.elementary import sigmoid
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.verifier.second_level import cross_entropy, decrement, is_minimum, separated

MAX_STEPS = 200


@dataclass(frozen=True)
class Sigmoid:
    """θ(A·score + B), the probability of +1, with the evidence that A and B are the best."""

    A: float
    B: float
    smoothed: bool  # whether the targets were smoothed
    separated: bool  # the plain fit was asked for and has no minimiser, so this is the smoothed one
    loss: float  # the mean cross-entropy against the targets
    decrement: float
    excess: float | None  # the loss is proved to be at most this far above its minimum

    def certified(self, tol: float = 1e-9) -> bool:
        return is_minimum(self.loss, self.excess, tol)

    def logits(self, scores: Array) -> Array:
        return self.A * scores + self.B

    def probability(self, scores: Array) -> Array:
        return sigmoid(self.logits(scores))


def targets_of(y: Array, weights: Array, smoothed: bool) -> Array:
    """1 and 0; or Platt's (N₊ + 1)/(N₊ + 2) and 1/(N₋ + 2), where a weight counts as that many rows."""
    if not smoothed:
        return (y > 0).astype(float)
    return np.where(y > 0, 1 - 1 / (weights[y > 0].sum() + 2), 1 / (weights[y < 0].sum() + 2))


def fit_sigmoid(scores: Array, y: Array, weights: Array | None = None, *, smoothed: bool = False) -> Sigmoid:
    """Fit A and B to scores and labels of ±1. Where all scores are equal, A is 0.

    On separated scores the plain fit has no minimiser; the smoothed one is returned, marked `separated`.
    """
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
    scores, y, weights = (np.asarray(part, dtype=float)[weights > 0] for part in (scores, y, weights))
    if not ((y > 0).any() and (y < 0).any()):
        raise InputError("a sigmoid needs two classes, but only one class has a positive weight")
    targets = targets_of(y, weights, smoothed)
    if not smoothed and separated(scores, targets):
        return replace(fit_sigmoid(scores, y, weights, smoothed=True), separated=True)
    A, B = _newton(scores, targets, weights / weights.sum())
    loss = cross_entropy(A * scores + B, targets, weights)
    return Sigmoid(A, B, smoothed, False, loss, *decrement(scores, targets, weights, A, B))


def _newton(scores: Array, targets: Array, shares: Array) -> tuple[float, float]:
    A, B = 0.0, math.log(shares @ targets) - math.log(shares @ (1 - targets))
    if (width := float(np.ptp(scores))) == 0:
        return A, B
    centre = float(np.median(scores))
    s, last, loss = (scores - centre) / width, math.inf, None
    for _ in range(MAX_STEPS):
        logits = A * s + B
        p, q = sigmoid(logits), sigmoid(-logits)
        slopes, curvatures = shares * ((1 - targets) * p - targets * q), shares * p * q
        with np.errstate(all="ignore"):
            mean = curvatures @ s / curvatures.sum()  # about it, the Hessian is diagonal
            dA = -(slopes @ (s - mean)) / (curvatures @ (s - mean) ** 2)
            dB = -slopes.sum() / curvatures.sum() - mean * dA
            change = dA * s + dB
        largest_change = float(np.abs(change).max())
        if not 0 < largest_change < math.inf or 1e-4 > largest_change > last / 2:
            break
        # A Newton step that moves no logit by more than ½ always descends, even where rounding hides it.
        length, slope = 1.0, slopes @ change
        while length * largest_change > 0.5:
            loss = cross_entropy(logits, targets, shares) if loss is None else loss
            if (
                trial := cross_entropy(logits + length * change, targets, shares)
            ) <= loss + length * slope / 4:
                loss = trial
                break
            length /= 2
        else:
            loss = None
        A, B, last = A + length * dA, B + length * dB, largest_change
    return float(A / width), float(B - A / width * centre)
