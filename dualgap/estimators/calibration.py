"""Probabilities: a sigmoid on each pair's scores, and the coupling of the pairs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from dualgap.api.two_level import FOLDS, with_rows
from dualgap.core.numbers import Array
from dualgap.core.report import Report, Verdict
from dualgap.estimators.parameters import Effort
from dualgap.solvers.sigmoid import Sigmoid, fit_sigmoid, targets_of
from dualgap.verifier.corollaries.certainty import Bounds, outward, score_bounds


@dataclass(frozen=True)
class Calibration:
    """One pair's sigmoid. That of an exact optimum has its A and B within `radius` of these."""

    sigmoid: Sigmoid
    radius: float
    doubts: tuple[str, ...]

    def logit_bounds(self, low: Array, high: Array) -> Bounds:
        size = np.maximum(np.abs(low), np.abs(high))
        with np.errstate(invalid="ignore"):
            ends = self.sigmoid.logits(np.array([low, high]))
            doubt = self.radius * np.hypot(size, 1)
            low, high = outward(
                ends.min(axis=0) - doubt, ends.max(axis=0) + doubt, abs(self.sigmoid.A) * size
            )
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def calibrate(svm: Report, counts: Array, variant: str, random: Any, effort: Effort) -> Calibration:
    """The sigmoid of one SVM, in which each row counts as `counts` says."""
    problem, kept = svm.problem, svm.problem.weights > 0
    assert svm.scores is not None
    scores, doubts = svm.scores, []
    low, high = score_bounds(svm, fixed_b=True)  # B takes up any other b
    says_nothing = low[kept].max() <= high[kept].min() and np.ptp(scores[kept]) < 1e-6
    if variant == "out-of-fold":
        order = random.permutation(np.flatnonzero(kept))
        order, scores = order[np.argsort(problem.y[order], kind="stable")], scores.copy()
        for fold in range(min(FOLDS, len(order))):
            held = order[fold::FOLDS]
            report, _ = effort.solve(with_rows(problem, kept & ~np.isin(np.arange(len(kept)), held)), svm)
            assert report.scores is not None
            scores[held], (low[held], high[held]) = (
                report.scores[held],
                np.array(score_bounds(report))[:, held],
            )
            if report.verdict != Verdict.OPTIMAL:
                doubts.append("an SVM behind the out-of-fold scores is not proved optimal")
    # Where w = 0 what is left of it is rounding, and a sigmoid would fit that with a huge A.
    scores, y, counts = scores[kept] * (not says_nothing), problem.y[kept], counts[kept]
    sigmoid = fit_sigmoid(scores, y, counts, smoothed=variant != "plain")
    if not sigmoid.certified(effort.gap):
        doubts.append("a sigmoid's A and B are not proved optimal")
    if sigmoid.separated:
        doubts.append("the scores separate the classes, so the plain fit has no minimiser; it was smoothed")
    is_stable = (
        not sigmoid.separated or low[kept & (problem.y > 0)].min() > high[kept & (problem.y < 0)].max()
    )
    errors = np.maximum(high[kept] - scores, scores - low[kept])
    radius = _radius(sigmoid, scores, errors, targets_of(y, counts, sigmoid.smoothed), counts / counts.sum())
    return Calibration(sigmoid, radius if is_stable and not says_nothing else math.inf, tuple(doubts))


def _radius(sigmoid: Sigmoid, scores: Array, errors: Array, targets: Array, shares: Array) -> float:
    """How far the best (A, B) can be from the sigmoid's, if each score is off by at most its error.

    While no logit moves by more than 1, each curvature keeps 1/e of its size. The loss is then strongly
    convex, and its minimiser is no farther away than the gradient's length over that convexity.
    """
    if not np.isfinite(errors).all():
        return math.inf
    logits, design = sigmoid.logits(scores), np.column_stack([scores, np.ones(len(scores))])
    lengths = np.hypot(np.abs(scores) + errors, 1)
    rounding = (len(scores) + 40) * 2.0**-52 * (shares @ (lengths * (1 + abs(sigmoid.B) + np.abs(logits))))
    gradient = np.linalg.norm((shares * (expit(logits) - targets)) @ design) + rounding
    gradient += shares @ (errors * (1 + abs(sigmoid.A) * lengths / 4))
    roots = np.sqrt(shares * expit(logits) * expit(-logits))
    largest, smallest = np.linalg.svd(roots[:, None] * design, compute_uv=False)
    smallest -= np.linalg.norm(roots * errors) + 1e-10 * largest
    radius = 3 * gradient / smallest**2 if smallest > 0 else math.inf
    return float(radius) if (abs(sigmoid.A) * errors + radius * lengths).max() <= 1 else math.inf


def standings(for_later: Array, for_earlier: Array, classes: int) -> Array:
    """Each class's log probability, up to a constant, from each pair's log odds of its later class.

    pᵢ ∝ 1/(1 + Σⱼ odds of j against i), by Price, Knerr, Personnaz and Dreyfus (1994). It is exact where the
    pairs agree, and it rises with each of the class's own odds, so bounds on the odds give bounds on it.
    """
    first, second = np.triu_indices(classes, 1)
    against = np.zeros((classes, len(for_later)))
    np.logaddexp.at(against, second, -for_later.T)
    np.logaddexp.at(against, first, for_earlier.T)
    return -against.T
