"""K times some vectors, block by block, with a bound on the error. K is never held whole.

A sum of k products, in any order, is within γₖ·Σ|terms| (Higham, Accuracy and Stability of Numerical
Algorithms, §3.1). Either short runs keep k small, or splitting keeps the terms that round small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.verifier.rounding.arithmetic import DOUBLE_DOUBLE, FLOAT, FLOAT32_U
from dualgap.verifier.rounding.double_double import DoubleDouble, added
from dualgap.verifier.rounding.error_free import power_above, row_sums, two_sum
from dualgap.verifier.rounding.pieces import blas_threads, check_time, in_pieces
from dualgap.verifier.rounding.products import BLOCK_COLUMNS, BLOCK_ROWS, SUM_RUN, SplitVectors

# Bounds are derived to first order, with every relative error below FIRST_ORDER. A factor of MARGIN covers
# the higher orders, as in γₖ ≤ 1.002·ku and eᵗ − 1 ≤ 1.002·t, and the roundings of the bound itself.
MARGIN, FIRST_ORDER = 1.02, 1e-3
THREADS_ABOVE = 2**21  # kernel values
PIECE_ROWS = 4 * BLOCK_ROWS
ROUGH_FLOOR = 2.0**-80  # the absolute error that an entry in float32 may have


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

    def in_time(self, across: slice, rows: Array) -> Block:
        check_time()
        return self.block(across, rows)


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


def _threads_for(rows: Array, vectors: Any) -> int:
    """With more than two vectors, the BLAS threads the products itself."""
    return blas_threads() if len(vectors) <= 2 and len(rows) * vectors.shape[1] > THREADS_ABOVE else 1


def _slices(start: int, stop: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def _share_strips(add_up: Callable[[list[slice]], None], rows: Array, columns: int, threads: int) -> None:
    """Each call loops over several strips of rows. A block then outlives the making of the next, and the
    allocator does not hand its pages back in between, which can double the time."""
    height = BLOCK_ROWS * max(1, BLOCK_COLUMNS // max(columns, 1))  # few columns make tall blocks
    pieces = _slices(0, len(rows), 2 * PIECE_ROWS)
    list(in_pieces(add_up, [_slices(piece.start, piece.stop, height) for piece in pieces], threads))


def _column_blocks(blocks: Blocks) -> list[slice]:
    return _slices(0, len(blocks.columns), BLOCK_COLUMNS)


def _entry_errors(blocks: Blocks, rows: Array, sizes: Array, magnitude: Array, weighted: Array) -> Array:
    """Σₘ |vₘ|·((errorₘ + errorₙ)·envelope + tiny), and a tiny for each product that may underflow."""
    underflow = FLOAT.tiny * (2 * sizes.sum(axis=-1, keepdims=True) + len(blocks.columns))
    return blocks.error[rows] * magnitude + weighted + underflow


class _Runs:
    """Vectors for products with blocks in float64. They share one radius and one magnitude."""

    def __init__(self, blocks: Blocks, vectors: Array, run: int) -> None:
        self.blocks, self.run, self.size = blocks, run, np.abs(vectors).max(axis=0)
        self.weights = np.array([self.size, self.size * blocks.error[blocks.columns]])
        self.runs = _in_runs(vectors, run)

    def partial_sums(self, across: slice, K: Array) -> Array:
        """Each is a run, or the sum of four: three more roundings save most of the work of `row_sums`."""
        these = self.runs[across.start // self.run : across.stop // self.run]
        partial = these @ K.reshape(len(these), self.run, -1)
        return partial if len(partial) % 4 else partial.reshape(4, -1, *partial.shape[1:]).sum(axis=0)

    def bounded(self, rows: Array, sums: Array, envelopes: Array, joins: int) -> Sums:
        # Two to convert a coefficient, a run, those that join runs, and `row_sums`: 1 + 8n²u for n terms.
        depth = 2 + self.run + joins + 1 + 8 * (len(self.runs) + 1) ** 2 * FLOAT.u
        radius = depth * FLOAT.u * envelopes[0] + _entry_errors(self.blocks, rows, self.size, *envelopes)
        return Sums(sums, MARGIN * radius, MARGIN * envelopes[0])


def _in_runs(vectors: Array, run: int) -> Array:
    return np.ascontiguousarray(vectors.reshape(len(vectors), vectors.shape[1] // run, run).swapaxes(0, 1))


def _total(partials: list[Array]) -> Array:
    terms = np.concatenate(partials)
    return np.add(*row_sums(terms.reshape(len(terms), -1).T)).reshape(terms.shape[1:])


def summed_in_runs(blocks: Blocks, rows: Array, vectors: Array, run: int = SUM_RUN) -> Sums:
    """In float64, for any rows."""
    runs, slices = _Runs(blocks, vectors, run), _column_blocks(blocks)
    sums, envelopes = np.zeros((len(vectors), len(rows))), np.zeros((2, len(rows)))

    def add_up(strips: list[slice]) -> None:
        for down in strips:
            strip, partials = rows[down], [sums[None, :, down]]
            for across in slices:
                K, envelope, _ = blocks.in_time(across, strip)
                partials.append(runs.partial_sums(across, K))
                envelopes[:, down] += runs.weights[:, across] @ envelope
            sums[:, down] = _total(partials)

    _share_strips(add_up, rows, len(blocks.columns), _threads_for(rows, vectors))
    return runs.bounded(rows, sums, envelopes, joins=3)


def summed_plainly(blocks: Blocks, rows: Array, vectors: Array) -> Sums:
    """As one long run. It is the quickest way for many vectors, and the roughest."""
    runs = _Runs(blocks, vectors, SUM_RUN)
    sums, envelopes = np.zeros((len(vectors), len(rows))), np.zeros((2, len(rows)))

    def add_up(strips: list[slice]) -> None:
        for down in strips:
            for across in _column_blocks(blocks):
                K, envelope, _ = blocks.in_time(across, rows[down])
                sums[:, down] += vectors[:, across] @ K
                envelopes[:, down] += runs.weights[:, across] @ envelope

    _share_strips(add_up, rows, len(blocks.columns), _threads_for(rows, vectors))
    return runs.bounded(rows, sums, envelopes, joins=len(blocks.columns))


def summed_by_symmetry(blocks: Blocks, vectors: Array) -> Sums:
    """In float64, for the rows `blocks.columns`. An entry off the diagonal serves its row and its column."""
    runs, rows, m = _Runs(blocks, vectors, SUM_RUN), blocks.columns, len(vectors)

    def add_up(piece: slice) -> tuple[Array, Array, Array]:
        """What the piece's strips give to their own rows, and to the rows before them."""
        own, mirrored, envelopes = (np.zeros((piece.stop, count)) for count in (m, m, 2))
        for down in _slices(piece.start, piece.stop, BLOCK_ROWS):
            strip, partials = rows[down], []
            these = runs.runs[down.start // SUM_RUN : down.stop // SUM_RUN].swapaxes(1, 2).copy()
            weights = runs.weights[:, down].T.copy()
            for across in _slices(0, down.stop, BLOCK_COLUMNS):
                K, envelope, _ = blocks.in_time(across, strip)
                partials.append(runs.partial_sums(across, K))
                envelopes[down] += (runs.weights[:, across] @ envelope).T
                before = slice(across.start, min(across.stop, down.start))
                count = before.stop - before.start
                for run in K[:count].reshape(count, len(these), SUM_RUN).swapaxes(0, 1) @ these:
                    mirrored[before] += run
                envelopes[before] += envelope[:count] @ weights
            own[down] = _total(partials).T
        return own.T, mirrored.T, envelopes.T

    sums, carries, envelopes = (np.zeros((count, len(rows))) for count in (m, m, 2))
    pieces = _slices(0, len(rows), PIECE_ROWS)[::-1]  # the longest first, so that the threads end together
    for *parts, more in in_pieces(add_up, pieces, _threads_for(rows, vectors)):
        reached = np.s_[:, : more.shape[1]]
        envelopes[reached] += more
        for part in parts:
            sums[reached], carry = two_sum(sums[reached], part)
            carries[reached] += carry
    # A piece joins its mirrored runs one by one. The carries are of second order, like those of `row_sums`.
    return runs.bounded(rows, sums + carries, envelopes, joins=PIECE_ROWS // SUM_RUN - 1)


def summed_roughly(blocks: Blocks, rows: Array, vectors: Array) -> Sums:
    """From blocks in float32 that are their own envelopes, at most 2, and also off by ROUGH_FLOOR.

    Only the first vector gets a radius. The second is summed as a difference, for the KKT residuals.
    """
    size = np.abs(vectors[0])
    factors = np.array([vectors[0], vectors[1] - vectors[0], size, size * blocks.error[blocks.columns]])
    scales = power_above(np.abs(factors).max(axis=1, keepdims=True))
    runs, sums = _in_runs((factors / scales).astype(np.float32), SUM_RUN), np.zeros((4, len(rows)))
    slices = _column_blocks(blocks)

    def add_up(piece: slice) -> None:
        for down in _slices(piece.start, piece.stop, 2 * BLOCK_ROWS):
            strip = rows[down]
            for across in slices:
                these = runs[across.start // SUM_RUN : across.stop // SUM_RUN]
                K = blocks.in_time(across, strip).values.reshape(len(these), SUM_RUN, -1)
                sums[:, down] += (these @ K).sum(axis=0, dtype=np.float64)

    list(in_pieces(add_up, _slices(0, len(rows), 2 * PIECE_ROWS), _threads_for(rows, vectors)))
    first, difference, magnitude, weighted = sums * scales
    # A scaled factor is below 1, so twice the floor also covers what underflows in float32.
    floor = 2 * ROUGH_FLOOR * len(size) * scales[0] + FLOAT.tiny * len(size)
    # One rounding to convert a coefficient, a run, and one for all that is done in float64.
    radius = ((1 + SUM_RUN + 1) * FLOAT32_U + blocks.error[rows]) * magnitude + weighted + floor
    return Sums(np.array([first, first + difference]), MARGIN * radius, MARGIN * (magnitude + floor))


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
                block = blocks.in_time(across, rows[down])
                product = split.times(*block)
                sums[:, down], carry = two_sum(sums[:, down], product.exact)
                rests[:, down] += product.rest + carry
                tails[:, down] += product.tails + np.abs(carry)
                envelopes[:, down] += weights @ block.envelope

        _share_strips(add_up, rows, 2 * len(blocks.columns), threads)

    for across in (slices := _column_blocks(blocks)):
        add_columns(across)
    # A term of `rests` meets k + 4 roundings in its product, one with the carry, and one for each block.
    depth = min(len(blocks.columns), BLOCK_COLUMNS) + 4 + 1 + len(slices)
    magnitude, weighted = envelopes[:m], envelopes[m:]
    radius = depth * FLOAT.u * tails + 2 * DOUBLE_DOUBLE.u * magnitude  # the last converts a coefficient
    radius += _entry_errors(blocks, rows, sizes, magnitude, weighted)
    return Sums(added(sums, rests), MARGIN * radius, MARGIN * magnitude)
