"""Blocks of K in floating point, each with a bound on its error. exp is taken to be within 4 ulps, or 8u."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.kernels import Gaussian, Polynomial, Precomputed
from dualgap.core.numbers import Array, Matrix, fraction, squared_norms
from dualgap.core.problem import Problem
from dualgap.verifier.rounding.arithmetic import FLOAT, Arithmetic
from dualgap.verifier.rounding.sums import (
    MARGIN,
    WIDE,
    Block,
    blocked_dots,
    dot_depth,
    has_few_values,
    longest_row,
)


def features(problem: Problem, arithmetic: Arithmetic) -> Matrix:
    if problem.exact.X is not None:
        return arithmetic.array(problem.exact.X)
    return problem.X.astype(arithmetic.dtype, copy=False)


def kernel_blocks(problem: Problem, arithmetic: Arithmetic, columns: Array) -> tuple[Block, Array, Fraction]:
    """The kernel's blocks, each row's share of their relative error, and a bound on ‖zₙ‖."""
    kernel = problem.kernel
    if isinstance(kernel, Precomputed):
        matrix = kernel.matrix if kernel.exact is None else kernel.exact

        def block(across: slice, rows: Array) -> tuple[Array, Array]:
            K = arithmetic.array(matrix[np.ix_(columns[across], rows)])
            return K, np.abs(K)

        reach = MARGIN * np.sqrt(np.abs(problem.diagonal()).max())
        return block, np.full(len(matrix), arithmetic.u), fraction(reach)
    X = features(problem, arithmetic)
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= min(2**25, max(2**16, 50 * X.nnz)):
        X = X.toarray()
    if isinstance(kernel, Polynomial):
        return _polynomial(X, columns, kernel, arithmetic)
    assert isinstance(kernel, Gaussian)
    gamma = arithmetic.number(fraction(kernel.gamma))
    return *_gaussian(X, columns, gamma, arithmetic, problem), Fraction(1)


def _polynomial(
    X: Matrix, columns: Array, kernel: Polynomial, arithmetic: Arithmetic
) -> tuple[Block, Array, Fraction]:
    gamma, coef0 = (arithmetic.number(fraction(value)) for value in (kernel.gamma, kernel.coef0))
    scaled = X * gamma
    # By Cauchy–Schwarz every term of K is within ρₘρₙ. The last summand outweighs any underflow.
    base = abs(coef0) + (scaled * X).sum(axis=1) + 2**20 * np.sqrt(arithmetic.tiny)
    rho, dots = np.sqrt(base) ** kernel.degree + arithmetic.tiny, blocked_dots(scaled[columns], X)

    def block(across: slice, rows: Array) -> tuple[Array, Array]:
        K = inner = dots(across, rows) + coef0
        for _ in range(kernel.degree - 1):
            K = K * inner
        return K, np.outer(rho[columns[across]], rho[rows])

    error = kernel.degree * (dot_depth(X) + 2) * arithmetic.u / 2
    return block, np.full(len(rho), error), fraction(MARGIN * rho.max())


def _exponential(*factors: tuple[Matrix, Matrix]) -> Block:
    """exp(A·Bᵀ + A′·B′ᵀ + …)."""
    first, *others = (blocked_dots(*pair) for pair in factors)

    def block(across: slice, rows: Array) -> tuple[Array, Array]:
        K = first(across, rows)
        for dots in others:
            K += dots(across, rows)
        np.exp(K, out=K)
        return K, K

    return block


def _with_halves(left: Array, right: Array, halves: Array) -> tuple[Array, Array]:
    """Factors whose product is left·rightᵀ − halvesₘ − halvesₙ."""
    ones = np.ones_like(halves)
    return np.column_stack([left, -halves, ones]), np.column_stack([right, ones, -halves])


def _centred(X: Array) -> Array:
    """Any centre gives the same distances. Columns that are mostly 0 gain little, so they may stay so."""
    centre = X.mean(axis=0)
    return X - (centre * (2 * np.count_nonzero(X, axis=0) > len(X)) if has_few_values(X) else centre)


def _gaussian(
    X: Matrix, columns: Array, gamma: Any, arithmetic: Arithmetic, problem: Problem
) -> tuple[Block, Array]:
    u, (N, d) = arithmetic.u, X.shape
    # Differences of rounded fractions could cancel, and centring a sparse matrix would fill it.
    may_subtract = problem.exact.X is None and not sparse.issparse(X)
    Z = _centred(X) if may_subtract else X
    depth, step = dot_depth(Z), 1 + 2**18 // (1 + longest_row(X))
    pieces = (Z[top : top + step] for top in range(0, N, step))
    squares = np.concatenate([(z * (2 * gamma) * z).sum(axis=1, dtype=WIDE.dtype) for z in pieces])
    halves = (squares / 2).astype(X.dtype)  # γ‖z‖²
    error = (((depth + 12) * u + longest_row(X) * WIDE.u) * halves + 4 * u).astype(X.dtype)

    def by_differences(across: slice, rows: Array) -> tuple[Array, Array]:
        exponent = np.minimum(gamma * _squared_distances(X[columns[across]], X[rows]), 20_000)
        K = np.exp(-exponent)
        return K, K * (1 + exponent)

    if may_subtract and not error.max() <= 1e5 * u:
        return by_differences, np.full(len(error), (d + 8) * u)
    if not error.max() < 1e-3:
        raise OverflowError  # the first-order bound would not hold
    if d <= 126 and N > 1000 and not sparse.issparse(X):
        # One product is quicker than two. The halves then share its roundings, and add two to the rest.
        left, right = _with_halves(Z * (2 * gamma), Z, halves)
        return _exponential((left[columns], right)), error + (depth - 6) * u * halves
    nothing = np.empty((N, 0), X.dtype)
    left, right = _with_halves(nothing, nothing, halves)
    return _exponential((Z[columns] * (2 * gamma), Z), (left[columns], right)), error


def split_gaussian(X: Array, kernel: Any) -> tuple[Block, Array]:
    """K among the rows of X, with an exponent that is rounded about once (Ozaki's error-free splitting).

    With z = √(2γ)·(x − centre) in long double, the exponent is zᵀz′ − ½‖z‖² − ½‖z′‖². The heads of z lie on a
    grid so coarse that their products and sums are exact in float64. What the tails add is 2⁻²³√d of the
    largest ‖z‖² at most, so that its rounding hardly counts.
    """
    d, Z = X.shape[1], X.astype(WIDE.dtype) - X.mean(axis=0)
    Z *= np.sqrt(2 * WIDE.number(fraction(kernel.gamma)))
    halves = squared_norms(Z) / 2
    longest = math.sqrt(2 * halves.max()) + 2.0**-100
    grid = 2.0 ** (math.frexp(longest)[1] - 25)
    head, half_head = (
        np.rint(part.astype(float) / unit) * unit for part, unit in ((Z, grid), (halves, grid**2))
    )
    tail, half_tail = (Z - head).astype(float), (halves - half_head).astype(float)
    small = _with_halves(np.hstack([head, tail]), np.hstack([tail, Z.astype(float)]), half_tail)
    tails = dot_depth(small[0]) * FLOAT.u * 2.0**-23 * math.sqrt(d) * longest**2
    error = (2 * FLOAT.u + (d + 24) * WIDE.u) * halves + tails + 4 * FLOAT.u
    return _exponential(_with_halves(head, head, half_head), small), error.astype(float)


def _squared_distances(A: Array, B: Array) -> Array:
    if A.dtype == np.float64:
        from scipy.spatial.distance import cdist

        return cdist(A, B, "sqeuclidean")
    return np.array([squared_norms(B - row) for row in A])
