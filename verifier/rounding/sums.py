"""Matrix products in blocks, added up in short runs.

A sum of k products, in any order, is off by at most k·u·Σ|terms| to first order (Higham, Accuracy and
Stability of Numerical Algorithms, §3.1); MARGIN covers the higher orders. Short runs keep k small.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info

from dualgap.core.numbers import Array, Matrix
from dualgap.verifier.rounding.arithmetic import EXTENDED, FLOAT, Arithmetic

MARGIN = 1.02
BLOCK_ROWS, BLOCK_COLUMNS = 64, 1024
SUM_RUN, DOT_RUN = 32, 64  # the longest runs of support vectors and of features that BLAS may add up
THREADS_ABOVE = 2**21  # kernel values
FEW_VALUES = 1 / 6  # the share of entries other than 0 below which skipping the zeros beats the BLAS
WIDE = EXTENDED or FLOAT  # for the few long sums that remain

# block(across, rows) gives K̂ for a slice of the support, and an envelope E ≥ |K̂|,
# with |K − K̂| ≤ (errorₘ + errorₙ)·E.
Block = Callable[[slice, Array], tuple[Array, Array]]


def longest_row(X: Matrix) -> int:
    return int(np.diff(X.indptr).max()) if sparse.issparse(X) else X.shape[1]


def has_few_values(X: Array) -> bool:
    """Whether to skip a dense matrix's zeros. What is left of each row is then a single run."""
    counts = np.count_nonzero(X, axis=1)
    return bool(len(X) and counts.max() <= DOT_RUN and counts.sum() <= FEW_VALUES * X.size)


def blocked_dots(A: Matrix, B: Matrix) -> Callable[[slice, Array], Array]:
    """Blocks of A·Bᵀ, added up in runs of DOT_RUN features.

    Each product is cut so small that BLAS leaves it on the calling thread.
    """
    if sparse.issparse(A):
        transposed = {
            left: A[left : left + BLOCK_COLUMNS].T.tocsr() for left in range(0, A.shape[0], BLOCK_COLUMNS)
        }
        return lambda across, rows: (B[rows] @ transposed[across.start]).toarray(order="F").T
    if has_few_values(A):
        packed = {
            left: sparse.csr_array(A[left : left + BLOCK_COLUMNS]) for left in range(0, len(A), BLOCK_COLUMNS)
        }
        return lambda across, rows: packed[across.start] @ np.ascontiguousarray(B[rows].T)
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


def dot_depth(X: Matrix) -> int:
    """The roundings behind one term of `blocked_dots`, with 10 for gamma, the data and their centring."""
    if sparse.issparse(X):
        return 10 + longest_row(X)
    values = int(np.count_nonzero(X, axis=1).max(initial=0))  # adding a 0 rounds nothing
    return 10 + min(values, DOT_RUN + X.shape[1] // DOT_RUN)


def blas_threads() -> int:
    """As many threads as the BLAS uses, so that OMP_NUM_THREADS, threadpoolctl and joblib are obeyed."""
    counts = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
    return max(counts, default=os.cpu_count() or 1)  # not the least: SCS brings a BLAS of one thread


def products(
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

    threads = blas_threads() if len(rows) * len(columns) > THREADS_ABOVE else 1
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(add_up, range(0, len(rows), BLOCK_ROWS)))
    depth = (run + 3 + 4) * arithmetic.u + (BLOCK_COLUMNS // run + len(columns) // BLOCK_COLUMNS + 1) * WIDE.u
    magnitude, weighted = envelopes
    underflow = arithmetic.tiny * (2 * vectors[2].sum() + len(columns))
    radius = MARGIN * ((depth + error[rows]) * magnitude + weighted) + underflow
    return np.array([*sums, radius, MARGIN * magnitude], dtype=arithmetic.dtype)
