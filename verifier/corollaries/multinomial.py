"""Bounds for multinomial logistic regression, in which all classes are one problem.

With scores fₙ = Wxₙ + b and costs Cₙ, the objective is P = ½‖W‖² + ΣCₙ(ln Σₖ exp fₙₖ − fₙ,yₙ). For any
distribution q, ln Σₖ exp fₖ ≥ qᵀf + H(q). So with Aₙ = Cₙ(onehot(yₙ) − qₙ) and r = ΣAₙ,

    P ≥ ΣCₙH(qₙ) − ½‖AᵀX‖² − rᵀb.

Rounding keeps r from being 0, so the last term is bounded at the optimum. Let P̄ be any upper bound on it. The
rows of class j, whose costs add up to cⱼ, lose at least ΣCₙ(fₙₖ − fₙⱼ), and ‖wₖ − wⱼ‖ ≤ 2√P̄. Hence
bₖ − bⱼ ≤ P̄/cⱼ + 2√P̄·max‖xₙ‖. Since r adds up to 0, |rᵀb| is at most ½‖r‖₁ times that.

Products of matrices are in float64, with a bound on their rounding. All else is in ball arithmetic.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from flint import arb, ctx

from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix, squared_norms
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.verifier.corollaries.certainty import rounding_error
from dualgap.verifier.corollaries.distance import Judged, Range, from_bounds
from dualgap.verifier.rounding.arithmetic import FLOAT
from dualgap.verifier.rounding.sums import MARGIN

PRECISION = 128


def against_rival(problem: Problem, point: Candidate, rival: Candidate, Q: Array, tol: float) -> Judged:
    """A point against another that is near the optimum, whose probabilities Q are as for `optimum_bound`."""
    own, (_, upper) = (
        objective_bounds(problem, np.asarray(each.w), np.asarray(each.b)) for each in (point, rival)
    )
    bare = Report(problem=problem, verdict=None, reason="", tol=tol)
    optimum = replace(bare, primal=upper, dual=optimum_bound(problem, Q, upper), w=rival.w, b=rival.b)
    return from_bounds(replace(bare, w=point.w, b=point.b), own, optimum)


def objective_bounds(problem: Problem, W: Array, b: Array) -> Range:
    """Of P at W, which has a row for each class. The problem's y holds each sample's class, from 0."""
    products, errors = _product(problem.X, W.T)
    with ctx.workprec(PRECISION):
        total = _sum(arb(weight) ** 2 for weight in W.ravel().tolist()) / 2
        intercepts, rows = list(map(arb, b.tolist())), zip(products.tolist(), errors.tolist(), strict=True)
        for cost, label, (row, error) in zip(_costs(problem), _labels(problem), rows, strict=True):
            scores = [arb(*ball) + shift for *ball, shift in zip(row, error, intercepts, strict=True)]
            others = (score - scores[label] for k, score in enumerate(scores) if k != label)
            total += cost * _sum(score.exp() for score in others).log1p()
        return _ends(total)


def optimum_bound(problem: Problem, Q: Array, upper: float) -> float:
    """A lower bound on the optimum, given an upper one. A row of Q has probabilities for the wrong classes.

    What they leave is that of the right class, whose entry is not read.
    """
    classes, own = Q.shape[1], np.eye(Q.shape[1], dtype=bool)[_labels(problem)]
    Q = np.where(own, 0, np.clip(np.nan_to_num(Q), 0, 1))
    A = problem.costs[:, None] * (own * Q.sum(axis=1, keepdims=True) - Q)
    roundings = classes + 8  # in an entry of A: the sum, the product, and C times a weight
    V, errors = _product(problem.X.T, A, roundings)
    with ctx.workprec(PRECISION):
        costs, total, balance = _costs(problem), arb(0), [arb(0)] * classes
        for cost, label, row in zip(costs, _labels(problem), Q.tolist(), strict=True):
            if not (wrong := _sum(map(arb, row))) <= 1:
                return 0.0
            total += cost * (_sum(map(_entropy, map(arb, row))) + _entropy(1 - wrong))
            balance = [r + cost * (wrong if k == label else -row[k]) for k, r in enumerate(balance)]
        sizes = zip(np.abs(V).ravel().tolist(), errors.ravel().tolist(), strict=True)
        total -= _sum((arb(size) + error) ** 2 for size, error in sizes) / 2
        if problem.free_b:
            total -= _sum(map(abs, balance)) / 2 * _intercept_spread(problem, classes, upper)
        return _ends(total)[0]


def _intercept_spread(problem: Problem, classes: int, upper: float) -> float:
    """The most by which two optimal intercepts differ."""
    if not (least := np.bincount(_labels(problem), problem.costs, classes).min()) > FLOAT.tiny:
        raise InputError("a class has no weight, so its intercept has no optimum; leave that class out")
    return MARGIN * (upper / least + 2 * math.sqrt(upper * (squared_norms(problem.X).max() + FLOAT.tiny)))


def _product(X: Matrix, A: Array, roundings: int = 0) -> tuple[Array, Array]:
    """XA, and a bound on its error where each entry of A has been rounded so many times."""
    with np.errstate(over="ignore", invalid="ignore"):
        underflow = FLOAT.tiny * (roundings * (abs(X) @ np.ones(len(A)))[:, None] + len(A))
        return X @ A, MARGIN * (rounding_error(len(A) + roundings, abs(X) @ np.abs(A)) + underflow)


def _labels(problem: Problem) -> list[int]:
    return problem.y.astype(int).tolist()


def _costs(problem: Problem) -> list[arb]:
    C = arb(problem.exact.C.numerator) / problem.exact.C.denominator
    return [C * weight for weight in problem.weights.tolist()]


def _entropy(p: arb) -> arb:
    """−p ln p. Where p may be 0 this gives 0, which is a lower bound."""
    return -p * p.log() if p > 0 else arb(0)


def _sum(terms: Iterable[arb]) -> arb:
    return sum(terms, arb(0))


def _ends(value: arb) -> Range:
    """Of a value that is not negative."""
    if not value.is_finite():
        return 0.0, math.inf
    low, high = float(value.lower()), float(value.upper())
    return max(0.0, math.nextafter(low, -math.inf)), math.nextafter(high, math.inf)
