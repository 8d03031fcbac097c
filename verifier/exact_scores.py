"""wᵀzₙ and ‖w‖² in rationals, or for the Gaussian kernel in balls."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.core.elementary import BITS, midpoint, precision
from dualgap.core.kernels import Gaussian, Polynomial, Precomputed
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.verifier.rounding.arithmetic import BALL, RATIONAL, Interval
from dualgap.verifier.scores import Scores


def rational(value: Any) -> Any:
    from flint import fmpq

    return fmpq(*(value.item() if isinstance(value, np.generic) else value).as_integer_ratio())


def rational_matrix(values: Array) -> Any:
    from flint import fmpq_mat

    return fmpq_mat(*values.shape, [rational(value) for value in values.ravel().tolist()])


def as_fractions(values: Iterable[Any]) -> Array:
    return np.array([Fraction(int(value.p), int(value.q)) for value in values], dtype=object)


def exact_features(problem: Problem, rows: Any = slice(None)) -> Any:
    return rational_matrix(dense(problem.X[rows]) if problem.exact.X is None else problem.exact.X[rows])


def exact_gram(problem: Problem, rows: Array, columns: Array) -> Any:
    """A block of K: a flint matrix of rationals, or for the Gaussian of balls at the current precision."""
    from flint import arb, arb_mat, fmpq_mat

    kernel = problem.kernel
    if isinstance(kernel, Precomputed):
        return rational_matrix(
            (kernel.matrix if kernel.exact is None else kernel.exact)[np.ix_(rows, columns)]
        )
    A, B = exact_features(problem, rows), exact_features(problem, columns)
    dots = A * B.transpose()
    if isinstance(kernel, Polynomial):
        gamma, coef0, degree = rational(kernel.gamma), rational(kernel.coef0), int(kernel.degree)
        return fmpq_mat(len(rows), len(columns), [(coef0 + gamma * dot) ** degree for dot in dots.entries()])
    if isinstance(kernel, Gaussian):
        gamma = rational(kernel.gamma)
        left, right = ([gamma * sum(x * x for x in row) for row in part.tolist()] for part in (A, B))
        entries = [
            arb(twice - a - b).exp()
            for a, row in zip(left, (dots * (2 * gamma)).tolist(), strict=True)
            for b, twice in zip(right, row, strict=True)
        ]
        return arb_mat(len(rows), len(columns), entries)
    return dots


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
    # Nothing is rounded here, so Σβ is exactly 0 and neither reach nor the magnitudes are needed.
    return Scores(primal, radius, norm, dual, dual_norm, Fraction(0), 0 * radius, Fraction(0), w, dual_w)


def _kernel_products(problem: Problem, vectors: Array) -> Array:
    """The two products with K, and a radius that holds for both."""
    from flint import arb_mat

    N, support = vectors.shape[1], np.flatnonzero((vectors != 0).any(axis=0))
    found = np.full((3, N), Fraction(0))
    if not len(support):
        return found
    weights = rational_matrix(vectors[:, support])
    bits = BITS + int(np.abs(vectors).max()).bit_length()
    for rows in np.array_split(np.arange(N), N // 128 + 1):
        with precision(bits):
            K = exact_gram(problem, support, rows)
            if not isinstance(K, arb_mat):
                found[:2, rows] = as_fractions((weights * K).entries()).reshape(2, -1)
                continue
            for n, *balls in zip(rows, *(arb_mat(weights) * K).tolist(), strict=True):
                found[:2, n] = [midpoint(ball) for ball in balls]
                found[2, n] = max(midpoint(ball.rad()) for ball in balls) + BALL.tiny
    return found
