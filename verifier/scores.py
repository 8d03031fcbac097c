"""wᵀzₙ and ‖w‖² in floating point, with worst-case bounds on their rounding errors.

A sum of k products, in any order, is off by at most k·u·Σ|terms| to first order (Higham, Accuracy and
Stability of Numerical Algorithms, §3.1); MARGIN covers the higher orders. Long sums are cut into short
ones to keep k small. exp is taken to be within 4 ulps, which is 8u. K is never held whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.kernels import Gaussian, Polynomial, Precomputed
from dualgap.core.numbers import Array, Matrix, dense, fraction, squared_norms
from dualgap.core.problem import Problem
from dualgap.verifier.arithmetic import EXTENDED, FLOAT, Arithmetic, Interval

MARGIN = 1.02
BLOCK_ROWS, BLOCK_COLUMNS = 512, 256
SUM_RUN, DOT_RUN = 32, 128  # the longest runs of support vectors and of features that BLAS may add up
WIDE = EXTENDED or FLOAT  # for the few long sums that remain

# block(columns, rows) gives K̂ and an envelope E ≥ |K̂|, with |K − K̂| ≤ (errorₘ + errorₙ)·E.
Block = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Scores:
    """The primal point's wᵀzₙ (within `radius`) and ‖w‖², and the same for the dual point's Σβz."""

    primal: Array
    radius: Array
    norm: Interval
    dual: Array
    dual_norm: Interval
    reach: Fraction  # at least max ‖zₙ‖
    magnitude: Array  # a relative change δ in each coefficient moves wᵀzₙ by at most δ·magnitudeₙ
    norm_magnitude: Fraction  # and ‖w‖² by at most 3δ·norm_magnitude
    w: Array | None = None
    dual_w: Array | None = None


def features(problem: Problem, arithmetic: Arithmetic) -> Matrix:
    if problem.exact.X is not None:
        return arithmetic.array(problem.exact.X)
    return problem.X.astype(arithmetic.dtype, copy=False)


def _longest_row(X: Matrix) -> int:
    return int(np.diff(X.indptr).max()) if sparse.issparse(X) else X.shape[1]


def linear_scores(
    problem: Problem, arithmetic: Arithmetic, w: Array | None, coefficients: Array, beta: Array
) -> Scores:
    """For the linear kernel, through w itself; without one, w is Σ coefficientsₙ xₙ."""
    X, u, tiny = features(problem, arithmetic), arithmetic.u, arithmetic.tiny
    sizes = abs(X)

    def combination(weights: Array) -> tuple[Array, Array, Array]:
        terms: Any = np.count_nonzero(weights)
        if sparse.issparse(X):
            terms = np.minimum(terms, np.bincount(X.indices, minlength=X.shape[1]))
        magnitude = sizes.T @ np.abs(weights)
        return X.T @ weights, MARGIN * ((terms + 4) * u * magnitude + terms * tiny), magnitude

    def squared_norm(v: Array, error: Array) -> Interval:
        doubt = MARGIN * (error * (2 * np.abs(v) + error) + u * v * v) + tiny * ((v != 0) | (error != 0))
        return arithmetic.total(v * v).widened(arithmetic.total(doubt).high)

    dual_w, dual_error, _ = combination(beta)
    w, error, magnitude = combination(coefficients) if w is None else (w, 2 * u * np.abs(w), np.abs(w))
    depth = _longest_row(X) + 2
    radius = MARGIN * (sizes @ (error + depth * u * np.abs(w))) + depth * tiny * bool(w.any() or error.any())
    return Scores(
        primal=X @ w,
        radius=radius,
        norm=squared_norm(w, error),
        dual=X @ dual_w,
        dual_norm=squared_norm(dual_w, dual_error),
        reach=fraction(MARGIN * np.sqrt(squared_norms(X).max() + depth * tiny)),
        magnitude=MARGIN * (sizes @ magnitude),
        norm_magnitude=fraction(MARGIN * (magnitude @ (np.abs(w) + error + magnitude * FLOAT.u))),
        w=w,
        dual_w=dual_w,
    )


def kernel_scores(
    problem: Problem,
    arithmetic: Arithmetic,
    coefficients: Array,
    beta: Array,
    earlier: tuple[Scores, Array] | None = None,
) -> Scores:
    """K·coefficients and Kβ. `earlier` holds coarser scores, and a mask of the rows to compute again."""
    u, size = arithmetic.u, np.maximum(np.abs(coefficients), np.abs(beta))
    block, error, reach = _blocks(problem, arithmetic)
    rows = np.arange(len(beta)) if earlier is None else np.flatnonzero(earlier[1] | (size > 0))
    support = np.flatnonzero(size)
    sums, (magnitude, weighted) = _products(
        block, rows, support, np.array([coefficients, beta]), np.array([size, size * error])
    )
    blocks = len(support) // BLOCK_COLUMNS + 1
    depth = (SUM_RUN + BLOCK_COLUMNS // SUM_RUN + 4) * u + blocks * WIDE.u
    underflow = arithmetic.tiny * (2 * size.sum() + len(support))
    found = [*sums, MARGIN * ((depth + error[rows]) * magnitude + weighted) + underflow, MARGIN * magnitude]
    if earlier is not None:
        coarse = earlier[0]
        merged = np.array(
            [coarse.primal, coarse.dual, coarse.radius, coarse.magnitude], dtype=arithmetic.dtype
        )
        merged[:, rows] = found
        found = list(merged)
    primal, dual, radius, magnitude = (part.astype(arithmetic.dtype) for part in found)

    def squared_norm(weights: Array, scores: Array) -> Interval:
        doubt = MARGIN * np.abs(weights) * (radius + 4 * u * np.abs(scores)) + arithmetic.tiny
        return arithmetic.total((weights * scores)[support]).widened(arithmetic.total(doubt[support]).high)

    norms = squared_norm(coefficients, primal), squared_norm(beta, dual)
    return Scores(primal, radius, norms[0], dual, norms[1], reach, magnitude, fraction(size @ magnitude))


def _products(block: Block, rows: Array, support: Array, vectors: Array, sizes: Array) -> tuple[Array, Array]:
    """K̂·vectors, added up in short runs, and E·sizes."""
    padding = -len(support) % SUM_RUN
    vectors, sizes = (np.pad(part[:, support], ((0, 0), (0, padding))) for part in (vectors, sizes))
    support = np.concatenate([support, support[:1].repeat(padding)])
    runs = np.ascontiguousarray(vectors.reshape(2, len(support) // SUM_RUN, SUM_RUN).swapaxes(0, 1))
    sums, envelopes = np.zeros((2, len(rows)), WIDE.dtype), np.zeros((2, len(rows)), sizes.dtype)
    for top in range(0, len(rows), BLOCK_ROWS):
        down = slice(top, top + BLOCK_ROWS)
        for left in range(0, len(support), BLOCK_COLUMNS):
            across = slice(left, left + BLOCK_COLUMNS)
            K, envelope = block(support[across], rows[down])
            these = runs[left // SUM_RUN : (left + BLOCK_COLUMNS) // SUM_RUN]
            sums[:, down] += (these @ K.reshape(len(these), SUM_RUN, -1)).sum(axis=0)
            envelopes[:, down] += sizes[:, across] @ envelope
    return sums, envelopes


def _blocks(problem: Problem, arithmetic: Arithmetic) -> tuple[Block, Array, Fraction]:
    """The kernel's blocks, each row's share of their relative error, and a bound on ‖zₙ‖."""
    kernel = problem.kernel
    if isinstance(kernel, Precomputed):
        matrix = kernel.matrix if kernel.exact is None else kernel.exact

        def block(columns: Array, rows: Array) -> tuple[Array, Array]:
            K = arithmetic.array(matrix[np.ix_(columns, rows)])
            return K, np.abs(K)

        reach = MARGIN * np.sqrt(np.abs(problem.diagonal()).max())
        return block, np.full(len(matrix), arithmetic.u), fraction(reach)
    X = features(problem, arithmetic)
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= min(2**25, max(2**16, 50 * X.nnz)):
        X = X.toarray()
    if isinstance(kernel, Polynomial):
        return _polynomial(X, kernel, arithmetic)
    assert isinstance(kernel, Gaussian)
    return *_gaussian(X, arithmetic.number(fraction(kernel.gamma)), arithmetic, problem), Fraction(1)


def _dots(A: Matrix, B: Matrix) -> Array:
    """A·Bᵀ, added up in runs of DOT_RUN features."""
    if sparse.issparse(A):
        return dense(A @ B.T)
    product = A[:, :DOT_RUN] @ B[:, :DOT_RUN].T
    for start in range(DOT_RUN, A.shape[1], DOT_RUN):
        product += A[:, start : start + DOT_RUN] @ B[:, start : start + DOT_RUN].T
    return product


def _dot_depth(X: Matrix) -> int:
    """The roundings behind one term of `_dots`, with 10 for gamma, the data and their centring."""
    return 10 + (_longest_row(X) if sparse.issparse(X) else min(X.shape[1], DOT_RUN) + X.shape[1] // DOT_RUN)


def _polynomial(X: Matrix, kernel: Polynomial, arithmetic: Arithmetic) -> tuple[Block, Array, Fraction]:
    gamma, coef0 = (arithmetic.number(fraction(value)) for value in (kernel.gamma, kernel.coef0))
    scaled = X * gamma
    # By Cauchy–Schwarz every term of K is within ρₘρₙ. The last summand outweighs any underflow.
    base = abs(coef0) + (scaled * X).sum(axis=1) + 2**20 * np.sqrt(arithmetic.tiny)
    rho = np.sqrt(base) ** kernel.degree

    def block(columns: Array, rows: Array) -> tuple[Array, Array]:
        K = inner = _dots(scaled[columns], X[rows]) + coef0
        for _ in range(kernel.degree - 1):
            K = K * inner
        return K, np.outer(rho[columns], rho[rows])

    error = kernel.degree * (_dot_depth(X) + 2) * arithmetic.u / 2
    return block, np.full(len(rho), error), fraction(MARGIN * rho.max() + arithmetic.tiny)


def _gaussian(X: Matrix, gamma: Any, arithmetic: Arithmetic, problem: Problem) -> tuple[Block, Array]:
    u, d = arithmetic.u, X.shape[1]
    # Differences of rounded fractions could cancel, and centring a sparse matrix would fill it.
    may_subtract = problem.exact.X is None and not sparse.issparse(X)
    Z = X - X.mean(axis=0) if may_subtract else X
    scaled = Z * (2 * gamma)
    halves = ((scaled * Z).sum(axis=1, dtype=WIDE.dtype) / 2).astype(X.dtype)  # γ‖z‖²
    error = (((_dot_depth(X) + 12) * u + _longest_row(X) * WIDE.u) * halves + 4 * u).astype(X.dtype)

    def by_products(columns: Array, rows: Array) -> tuple[Array, Array]:
        K = _dots(scaled[columns], Z[rows])
        K -= halves[columns, None]
        K -= halves[rows]
        np.exp(K, out=K)
        return K, K

    def by_differences(columns: Array, rows: Array) -> tuple[Array, Array]:
        exponent = np.minimum(gamma * _squared_distances(X[columns], X[rows]), 20_000)
        K = np.exp(-exponent)
        return K, K * (1 + exponent)

    if may_subtract and not error.max() <= 1e5 * u:
        return by_differences, np.full(len(error), (d + 8) * u)
    if not error.max() < 1e-3:
        raise OverflowError  # the first-order bound would not hold
    return by_products, error


def _squared_distances(A: Array, B: Array) -> Array:
    if A.dtype == np.float64:
        from scipy.spatial.distance import cdist

        return cdist(A, B, "sqeuclidean")
    return np.array([squared_norms(B - row) for row in A])
