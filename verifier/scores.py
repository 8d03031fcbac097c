"""wᵀzₙ and ‖w‖² in floating point, with worst-case bounds on their rounding errors.

A sum of k products, in any order, is off by at most k·u·Σ|terms| to first order (Higham, Accuracy and
Stability of Numerical Algorithms, §3.1); MARGIN covers the higher orders. Long sums are cut into short
ones to keep k small. exp is taken to be within 4 ulps, which is 8u. K is never held whole.
"""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info

from dualgap.core.kernels import Gaussian, Polynomial, Precomputed
from dualgap.core.numbers import Array, Matrix, dense, fraction, squared_norms
from dualgap.core.problem import Problem
from dualgap.verifier.arithmetic import EXTENDED, FLOAT, Arithmetic, Interval

MARGIN = 1.02
BLOCK_ROWS, BLOCK_COLUMNS = 64, 1024
SUM_RUN, DOT_RUN = 32, 64  # the longest runs of support vectors and of features that BLAS may add up
FINE_RUN, FINE_ABOVE = 4, 8e-10  # a shorter run, for a second pass where rounding takes this much of the gap
WIDE = EXTENDED or FLOAT  # for the few long sums that remain

# block(across, rows) gives K̂ for a slice of the support, and an envelope E ≥ |K̂|,
# with |K − K̂| ≤ (errorₘ + errorₙ)·E.
Block = Callable[[slice, Array], tuple[Array, Array]]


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
    rows, support = np.arange(len(beta)), np.flatnonzero(size)
    padding = -len(support) % SUM_RUN
    columns = np.concatenate([support, support[:1].repeat(padding)])
    vectors = np.zeros((3, len(columns)), arithmetic.dtype)
    vectors[:, : len(support)] = coefficients[support], beta[support], size[support]
    found = np.empty((4, len(beta)), arithmetic.dtype)
    if earlier is not None:
        coarse, rows = earlier[0], np.flatnonzero(earlier[1] | (size > 0))
        found[:] = coarse.primal, coarse.dual, coarse.radius, coarse.magnitude
    block, error, reach = _blocks(problem, arithmetic, columns)
    found[:, rows] = _products(block, error, rows, columns, vectors, SUM_RUN, arithmetic)
    primal, dual, radius, magnitude = found

    X, value = problem.X, beta @ (problem.y - dual / 2) - problem.epsilon * size.sum()
    may_split = isinstance(problem.kernel, Gaussian) and problem.exact.X is None and arithmetic is not WIDE
    is_long = len(support) > 256 and len(support) * X.shape[1] <= 2**23  # else long double is the next step
    if may_split and is_long and (problem.costs + size)[support] @ radius[support] > FINE_ABOVE * value > 0:
        block, error = _split_gaussian(dense(X[columns]), problem.kernel)
        places = np.arange(len(columns))
        if error.max() < 1e-3:
            fine = _products(block, error, places[: len(support)], places, vectors, FINE_RUN, arithmetic)
            found[:, support] = np.where(fine[2] < radius[support], fine, found[:, support])

    def squared_norm(weights: Array, scores: Array) -> Interval:
        doubt = MARGIN * np.abs(weights) * (radius + 4 * u * np.abs(scores)) + arithmetic.tiny
        return arithmetic.total((weights * scores)[support]).widened(arithmetic.total(doubt[support]).high)

    norms = squared_norm(coefficients, primal), squared_norm(beta, dual)
    return Scores(primal, radius, norms[0], dual, norms[1], reach, magnitude, fraction(size @ magnitude))


def blas_threads() -> int:
    """As many threads as the BLAS uses, so that OMP_NUM_THREADS, threadpoolctl and joblib are obeyed."""
    counts = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
    return min(counts, default=os.cpu_count() or 1)


def _products(
    block: Block, error: Array, rows: Array, columns: Array, vectors: Array, run: int, arithmetic: Arithmetic
) -> Array:
    """K̂ times the first two vectors, added up in short runs; their radius; and E times the third."""
    sizes = np.array([vectors[2], vectors[2] * error[columns]])
    runs = np.ascontiguousarray(vectors[:2].reshape(2, len(columns) // run, run).swapaxes(0, 1))
    sums, envelopes = np.zeros((2, len(rows)), WIDE.dtype), np.zeros((2, len(rows)), sizes.dtype)

    @np.errstate(all="ignore")
    def add_up(top: int) -> None:
        down = slice(top, top + BLOCK_ROWS)
        for left in range(0, len(columns), BLOCK_COLUMNS):
            across = slice(left, left + BLOCK_COLUMNS)
            K, envelope = block(across, rows[down])
            these = runs[left // run : (left + BLOCK_COLUMNS) // run]
            partial = these @ K.reshape(len(these), run, -1)
            if len(partial) % 4 == 0:  # long double is slow, so three more roundings are spent first
                partial = partial.reshape(4, -1, *partial.shape[1:]).sum(axis=0)
            sums[:, down] += partial.sum(axis=0, dtype=WIDE.dtype)
            envelopes[:, down] += sizes[:, across] @ envelope

    threads = blas_threads() if len(rows) * len(columns) > 2**21 else 1
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(add_up, range(0, len(rows), BLOCK_ROWS)))
    depth = (run + 3 + 4) * arithmetic.u + (BLOCK_COLUMNS // run + len(columns) // BLOCK_COLUMNS + 1) * WIDE.u
    magnitude, weighted = envelopes
    underflow = arithmetic.tiny * (2 * vectors[2].sum() + len(columns))
    radius = MARGIN * ((depth + error[rows]) * magnitude + weighted) + underflow
    return np.array([*sums, radius, MARGIN * magnitude], dtype=arithmetic.dtype)


def _blocks(problem: Problem, arithmetic: Arithmetic, columns: Array) -> tuple[Block, Array, Fraction]:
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


def _dots(A: Matrix, B: Matrix) -> Callable[[slice, Array], Array]:
    """Blocks of A·Bᵀ, added up in runs of DOT_RUN features.

    Each product is cut so small that BLAS leaves it on the calling thread.
    """
    if sparse.issparse(A):
        transposed = {
            left: A[left : left + BLOCK_COLUMNS].T.tocsr() for left in range(0, A.shape[0], BLOCK_COLUMNS)
        }
        return lambda across, rows: (B[rows] @ transposed[across.start]).toarray(order="F").T
    starts = range(0, A.shape[1], DOT_RUN)
    parts = [np.ascontiguousarray(A[:, start : start + DOT_RUN]) for start in starts]

    def dots(across: slice, rows: Array) -> Array:
        # Rows that start on a cache line are read nearly twice as fast.
        room = np.empty(B.shape[1] * len(rows) + 8, B.dtype)
        right = room[-room.ctypes.data % 64 // room.itemsize :][: len(room) - 8].reshape(-1, len(rows))
        right[:] = B[rows].T
        runs = (
            part[across].reshape(-1, SUM_RUN, part.shape[1]) @ right[start : start + DOT_RUN]
            for start, part in zip(starts, parts, strict=True)
        )
        product = next(runs)
        for run in runs:
            product += run
        return product.reshape(-1, len(rows))

    return dots


def _dot_depth(X: Matrix) -> int:
    """The roundings behind one term of `_dots`, with 10 for gamma, the data and their centring."""
    return 10 + (_longest_row(X) if sparse.issparse(X) else min(X.shape[1], DOT_RUN) + X.shape[1] // DOT_RUN)


def _polynomial(
    X: Matrix, columns: Array, kernel: Polynomial, arithmetic: Arithmetic
) -> tuple[Block, Array, Fraction]:
    gamma, coef0 = (arithmetic.number(fraction(value)) for value in (kernel.gamma, kernel.coef0))
    scaled = X * gamma
    # By Cauchy–Schwarz every term of K is within ρₘρₙ. The last summand outweighs any underflow.
    base = abs(coef0) + (scaled * X).sum(axis=1) + 2**20 * np.sqrt(arithmetic.tiny)
    rho, dots = np.sqrt(base) ** kernel.degree, _dots(scaled[columns], X)

    def block(across: slice, rows: Array) -> tuple[Array, Array]:
        K = inner = dots(across, rows) + coef0
        for _ in range(kernel.degree - 1):
            K = K * inner
        return K, np.outer(rho[columns[across]], rho[rows])

    error = kernel.degree * (_dot_depth(X) + 2) * arithmetic.u / 2
    return block, np.full(len(rho), error), fraction(MARGIN * rho.max() + arithmetic.tiny)


def _exponential(first: tuple[Matrix, Matrix], second: tuple[Matrix, Matrix]) -> Block:
    """exp(A·Bᵀ + A′·B′ᵀ)."""
    first_dots, second_dots = _dots(*first), _dots(*second)

    def block(across: slice, rows: Array) -> tuple[Array, Array]:
        K = first_dots(across, rows)
        K += second_dots(across, rows)
        np.exp(K, out=K)
        return K, K

    return block


def _with_halves(left: Array, right: Array, halves: Array) -> tuple[Array, Array]:
    """Factors whose product is left·rightᵀ − halvesₘ − halvesₙ."""
    ones = np.ones_like(halves)
    return np.column_stack([left, -halves, ones]), np.column_stack([right, ones, -halves])


def _gaussian(
    X: Matrix, columns: Array, gamma: Any, arithmetic: Arithmetic, problem: Problem
) -> tuple[Block, Array]:
    u, (N, d) = arithmetic.u, X.shape
    # Differences of rounded fractions could cancel, and centring a sparse matrix would fill it.
    may_subtract = problem.exact.X is None and not sparse.issparse(X)
    Z = X - X.mean(axis=0) if may_subtract else X
    step = 1 + 2**18 // (1 + _longest_row(X))
    pieces = (Z[top : top + step] for top in range(0, N, step))
    squares = np.concatenate([(z * (2 * gamma) * z).sum(axis=1, dtype=WIDE.dtype) for z in pieces])
    halves = (squares / 2).astype(X.dtype)  # γ‖z‖²
    error = (((_dot_depth(X) + 12) * u + _longest_row(X) * WIDE.u) * halves + 4 * u).astype(X.dtype)

    def by_differences(across: slice, rows: Array) -> tuple[Array, Array]:
        exponent = np.minimum(gamma * _squared_distances(X[columns[across]], X[rows]), 20_000)
        K = np.exp(-exponent)
        return K, K * (1 + exponent)

    if may_subtract and not error.max() <= 1e5 * u:
        return by_differences, np.full(len(error), (d + 8) * u)
    if not error.max() < 1e-3:
        raise OverflowError  # the first-order bound would not hold
    left, right = _with_halves(*np.empty((2, N, 0), X.dtype), halves)
    return _exponential((Z[columns] * (2 * gamma), Z), (left[columns], right)), error


def _split_gaussian(X: Array, kernel: Any) -> tuple[Block, Array]:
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
    tails = _dot_depth(small[0]) * FLOAT.u * 2.0**-23 * math.sqrt(d) * longest**2
    error = (2 * FLOAT.u + (d + 24) * WIDE.u) * halves + tails + 4 * FLOAT.u
    return _exponential(_with_halves(head, head, half_head), small), error.astype(float)


def _squared_distances(A: Array, B: Array) -> Array:
    if A.dtype == np.float64:
        from scipy.spatial.distance import cdist

        return cdist(A, B, "sqeuclidean")
    return np.array([squared_norms(B - row) for row in A])
