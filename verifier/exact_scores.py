"""wᵀzₙ and ‖w‖² in rationals or, where the kernel is irrational, in balls."""

from fractions import Fraction

import numpy as np

from dualgap.core.elementary import BITS, midpoint, precision
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.verifier.kernels import values_of
from dualgap.verifier.kernels.base import as_fractions, exact_features, rational_matrix
from dualgap.verifier.rounding.arithmetic import BALL, RATIONAL, Interval
from dualgap.verifier.rounding.pieces import check_time
from dualgap.verifier.scores import Scores


def exact_scores(problem: Problem, w: Array | None, coefficients: Array, beta: Array) -> Scores:
    N = len(beta)
    radius, dual_w = np.full(N, Fraction(0)), None
    if problem.is_linear:
        X = exact_features(problem)
        combined = rational_matrix(np.array([coefficients, beta])) * X
        implied, dual_w = as_fractions(combined.entries()).reshape(2, -1)
        w = implied if w is None else w
        primal, dual = as_fractions(
            (rational_matrix(np.array([w, dual_w])) * X.transpose()).entries()
        ).reshape(2, N)
        norm, dual_norm = RATIONAL.total(w * w), RATIONAL.total(dual_w * dual_w)
    else:
        primal, dual, radius = _kernel_products(problem, np.array([coefficients, beta]))

        def squared_norm(weights: Array, scores: Array) -> Interval:
            return RATIONAL.total(weights * scores).widened(np.abs(weights) @ radius)

        norm, dual_norm = squared_norm(coefficients, primal), squared_norm(beta, dual)
    # Nothing is rounded here, so Σβ is exactly 0 and neither max_length nor the magnitudes are needed.
    return Scores(primal, radius, norm, dual, dual_norm, Fraction(0), 0 * radius, Fraction(0), w, dual_w)


def _kernel_products(problem: Problem, vectors: Array) -> Array:
    """The two products with K, and a radius that holds for both."""
    from flint import arb_mat

    N, support = vectors.shape[1], np.flatnonzero((vectors != 0).any(axis=0))
    found = np.full((3, N), Fraction(0))
    if not len(support):
        return found
    values, weights = values_of(problem), rational_matrix(vectors[:, support])
    bits = BITS + int(np.abs(vectors).max()).bit_length()
    height = min(128, max(2**14 // len(support), problem.n_features, 8))  # a strip converts the support
    for rows in np.array_split(np.arange(N), N // height + 1):
        check_time()
        with precision(bits):
            K = values.exact(support, rows)
            if values.kernel.rational:
                found[:2, rows] = as_fractions((weights * K).entries()).reshape(2, -1)
                continue
            for n, *balls in zip(rows, *(arb_mat(weights) * K).tolist(), strict=True):
                found[:2, n] = [midpoint(ball) for ball in balls]
                found[2, n] = max(midpoint(ball.rad()) for ball in balls) + BALL.tiny
    return found
