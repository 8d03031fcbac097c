"""K times some vectors, block by block, with a bound on the error. K is never held whole.

A sum of k products, in any order, is within γₖ·Σ|terms| (Higham, Accuracy and Stability of Numerical
Algorithms, §3.1). Either short runs keep k small, or splitting keeps the terms that round small.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_info

from dualgap.core.numbers import Array
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT
from dualgap.verifier.rounding.double_double import DoubleDouble, added
from dualgap.verifier.rounding.error_free import row_sums, two_sum
from dualgap.verifier.rounding.products import BLOCK_COLUMNS, BLOCK_ROWS, SUM_RUN, SplitVectors

# Bounds are derived to first order, with every relative error below FIRST_ORDER. A factor of MARGIN covers
# the higher orders, as in γₖ ≤ 1.002·ku and eᵗ − 1 ≤ 1.002·t, and the roundings of the bound itself.
MARGIN, FIRST_ORDER = 1.02, 1e-3
THREADS_ABOVE = 2**21  # kernel values


class Block(NamedTuple):
    """Entries of K, as `values` + `low`, where |low| ≤ u·|values| ≤ u·`envelope`."""

    values: Array
    envelope: Array
    low: Array | None = None


@dataclass(frozen=True)
class Blocks:
    """`block(across, rows)` is K[columns[across], rows], within (errorₘ + errorₙ)·envelope + tiny."""

    block: Callable[[slice, Array], Block]
    error: Array  # for each row of the problem
    columns: Array


class Sums(NamedTuple):
    """vK for each vector v, within `radius`; and `magnitude` ≥ |v||K|."""

    values: Any
    radius: Array
    magnitude: Array


def support_of(vectors: Array) -> tuple[Array, Array]:
    """The columns that any vector uses, repeated to fill whole runs; and a mask that is 0 on the repeats."""
    support = np.flatnonzero(vectors.any(axis=0))
    columns = np.concatenate([support, support[:1].repeat(-len(support) % SUM_RUN)])
    return columns, np.arange(len(columns)) < len(support)


def blas_threads() -> int:
    """As many threads as the BLAS uses, so that OMP_NUM_THREADS, threadpoolctl and joblib are obeyed."""
    counts = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
    return max(counts, default=os.cpu_count() or 1)  # not the least: SCS brings a BLAS of one thread


def _threads_for(rows: Array, vectors: Any) -> int:
    """With more than two vectors, the BLAS threads the products itself."""
    return blas_threads() if len(vectors) <= 2 and len(rows) * vectors.shape[1] > THREADS_ABOVE else 1


def _share_strips(add_up: Callable[[list[slice]], None], rows: Array, threads: int) -> None:
    """Each call loops over several strips of rows. A block then outlives the making of the next, and the
    allocator does not hand its pages back in between, which can double the time."""
    strips = [slice(top, top + BLOCK_ROWS) for top in range(0, len(rows), BLOCK_ROWS)]
    calls = 1 if threads == 1 else 8 * threads
    shares = [strips[first::calls] for first in range(calls)]
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(np.errstate(all="ignore")(add_up), shares))


def _column_blocks(blocks: Blocks) -> list[slice]:
    return [slice(left, left + BLOCK_COLUMNS) for left in range(0, len(blocks.columns), BLOCK_COLUMNS)]


def _entry_errors(blocks: Blocks, rows: Array, sizes: Array, magnitude: Array, weighted: Array) -> Array:
    """Σₘ |vₘ|·((errorₘ + errorₙ)·envelope + tiny), and a tiny for each product that may underflow."""
    underflow = FLOAT.tiny * (2 * sizes.sum(axis=-1, keepdims=True) + len(blocks.columns))
    return blocks.error[rows] * magnitude + weighted + underflow


def summed_in_runs(blocks: Blocks, rows: Array, vectors: Array, run: int = SUM_RUN) -> Sums:
    """In float64. The vectors share one radius and one magnitude."""
    size, m = np.abs(vectors).max(axis=0), len(vectors)
    weights = np.array([size, size * blocks.error[blocks.columns]])
    runs = np.ascontiguousarray(vectors.reshape(m, len(size) // run, run).swapaxes(0, 1))
    sums, envelopes = np.zeros((m, len(rows))), np.zeros((2, len(rows)))

    def add_up(strips: list[slice]) -> None:
        for down in strips:
            partials = [sums[None, :, down]]
            for across in _column_blocks(blocks):
                K, envelope, _ = blocks.block(across, rows[down])
                these = runs[across.start // run : across.stop // run]
                partial = these @ K.reshape(len(these), run, -1)
                if len(partial) % 4 == 0:  # three more roundings save most of the work of `row_sums`
                    partial = partial.reshape(4, -1, *partial.shape[1:]).sum(axis=0)
                partials.append(partial)
                envelopes[:, down] += weights[:, across] @ envelope
            terms = np.concatenate(partials)
            sums[:, down] = np.add(*row_sums(terms.reshape(len(terms), -1).T)).reshape(m, -1)

    _share_strips(add_up, rows, _threads_for(rows, vectors))
    # Two to convert a coefficient, a run, three to join four runs, and `row_sums`: 1 + 8n²u for n terms.
    depth = 2 + run + 3 + 1 + 8 * (len(runs) + 1) ** 2 * FLOAT.u
    radius = depth * FLOAT.u * envelopes[0] + _entry_errors(blocks, rows, size, *envelopes)
    return Sums(sums, MARGIN * radius, MARGIN * envelopes[0])


def summed_by_splitting(blocks: Blocks, rows: Array, vectors: DoubleDouble, by_columns: bool = True) -> Sums:
    """In double-double. Each vector has its own radius and magnitude."""
    sizes, m = np.abs(vectors.hi), len(vectors)
    sums, rests, tails = np.zeros((3, m, len(rows)))
    envelopes, threads = np.zeros((2 * m, len(rows))), _threads_for(rows, vectors)

    def add_columns(across: slice) -> None:
        split = SplitVectors(vectors[:, across], len(blocks.columns[across]), by_columns)
        weights = np.vstack([sizes[:, across], sizes[:, across] * blocks.error[blocks.columns[across]]])

        def add_up(strips: list[slice]) -> None:
            for down in strips:
                block = blocks.block(across, rows[down])
                product = split.times(*block)
                sums[:, down], carry = two_sum(sums[:, down], product.exact)
                rests[:, down] += product.rest + carry
                tails[:, down] += product.tails + np.abs(carry)
                envelopes[:, down] += weights @ block.envelope

        _share_strips(add_up, rows, threads)

    for across in (slices := _column_blocks(blocks)):
        add_columns(across)
    # A term of `rests` meets k + 4 roundings in its product, one with the carry, and one for each block.
    depth = min(len(blocks.columns), BLOCK_COLUMNS) + 4 + 1 + len(slices)
    magnitude, weighted = envelopes[:m], envelopes[m:]
    radius = depth * FLOAT.u * tails + 2 * DOUBLE_DOUBLE.u * magnitude  # the last converts a coefficient
    radius += _entry_errors(blocks, rows, sizes, magnitude, weighted)
    return Sums(added(sums, rests), MARGIN * radius, MARGIN * magnitude)
