"""The Gram matrix as the solver sees it: square blocks, and weighted sums of rows."""

import math
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, frozen
from dualgap.solvers.compiled import tiles
from dualgap.solvers.compiled.lanes import LANE_BYTES
from dualgap.solvers.compiled.tiled_kernel import SPARSE_SHARE, NormalForm
from dualgap.solvers.threads import Team

RowSums = Callable[[Array, Array], Array]  # (rows, weights) ↦ weights @ K[rows, some fixed columns]

CACHED_FEATURES = 128  # with fewer, computing a kernel value is as quick as fetching it
FUNCTION_WORK = 16  # the kernel's function, in multiply-adds


class Gram(Protocol):
    diagonal: Array
    precision: float  # the relative rounding of one value

    def block(self, rows: Array) -> Array:
        """K[rows, rows] in the first columns of a new array, which may be wider."""

    def sums(self, columns: Array) -> RowSums:
        """Weighted sums of rows, on these columns."""

    def keeps_rows(self, columns: int) -> bool:
        """Whether rows of this length are kept, so that leaving columns out would save nothing."""


class StoredGram:
    """A matrix that is already in memory."""

    precision = 2.0**-53

    def __init__(self, matrix: Array, team: Team) -> None:
        self.matrix, self.team = _read_only(matrix, np.float64), team
        self.diagonal = np.diag(self.matrix)

    def block(self, rows: Array) -> Array:
        if len(rows) == len(self.matrix):  # rows come sorted
            return self.matrix.copy()
        return self.matrix[np.ix_(rows, rows)]

    def sums(self, columns: Array) -> RowSums:
        return lambda rows, weights: _stored_sums(self.matrix, rows, weights, self.team)[columns]

    def keeps_rows(self, columns: int) -> bool:
        return True


class ComputedGram:
    """Kernel values from the data, in float32 or float64. Up to `memory` bytes of costly rows are kept."""

    def __init__(self, kernel: NormalForm, dtype: Any, team: Team, memory: int = 0) -> None:
        self.dtype, self.team, self.diagonal = np.dtype(dtype), team, kernel.diagonal
        self.width = LANE_BYTES // self.dtype.itemsize
        self.precision = float(np.finfo(dtype).epsneg) * kernel.cancellation
        real, X = self.dtype.type, kernel.X
        halves = kernel.halves.astype(dtype)
        self.function = (kernel.form, real(kernel.scale), real(kernel.constant), kernel.degree, halves)
        self.is_sparse = sparse.issparse(X)
        if self.is_sparse:
            panel_rows = 1 + min(X.shape[1], int(np.sort(np.diff(X.indptr))[-self.width :].sum()))
            parts = X.indptr.astype(np.uintp), X.indices.astype(np.uint32), X.data.astype(dtype)
            self.X: Any = (*parts, X.shape[1], panel_rows)
        else:
            loses_digits = kernel.form == tiles.DIFFERENCES and self.dtype != X.dtype
            self.X = _read_only(X - X.mean(axis=0) if loses_digits else X, dtype)
        self.work = FUNCTION_WORK + (X.nnz / SPARSE_SHARE / X.shape[0] if self.is_sparse else X.shape[1])
        self.memory = memory if self.work >= FUNCTION_WORK + CACHED_FEATURES else 0
        self.cached_rows = 0

    def block(self, rows: Array) -> Array:
        columns = _Columns(self, rows)
        block = aligned((len(rows), len(columns.indices)), self.dtype)
        places = np.arange(len(rows))
        if self.cached_rows:
            slots, cache = self._cache
            tiles.fetch_rows(cache, slots[rows], columns.indices, block)
            places = places[slots[rows] < 0]
        columns.compute(rows[places], np.zeros(len(places)), places, block)
        return block

    def sums(self, columns: Array) -> RowSums:
        if len(columns) < len(self.diagonal):
            return _Columns(self, columns).compute
        return self._cached_sums if self.memory else self._uncached_sums

    def keeps_rows(self, columns: int) -> bool:
        return columns == len(self.diagonal) and self.memory > 0 and self.cached_rows < len(self._cache[1])

    @cached_property
    def _whole(self) -> "_Columns":
        # Without a cycle of references, the cache is freed as soon as the solve ends.
        return _Columns(weakref.proxy(self), np.arange(len(self.diagonal)))

    @cached_property
    def _cache(self) -> tuple[Array, Array]:
        """Each row's slot, and the slots. Pages that are never written cost nothing."""
        N, length = len(self.diagonal), len(self._whole.indices)
        capacity = min(N, self.memory // (length * self.dtype.itemsize))
        return np.full(N, -1), aligned((capacity, length), self.dtype)

    def _uncached_sums(self, rows: Array, weights: Array) -> Array:
        return self._whole.compute(rows, weights)

    def _cached_sums(self, rows: Array, weights: Array) -> Array:
        """Rows are never evicted: they are asked for in cycles, where the oldest is the next one needed."""
        slots, cache = self._cache
        known = slots[rows] >= 0
        missing = rows[~known]
        admitted = missing[: len(cache) - self.cached_rows]
        slots[admitted] = self.cached_rows + np.arange(len(admitted))
        self.cached_rows += len(admitted)
        sums = self._whole.compute(missing, weights[~known], slots[missing], cache)
        return (
            sums
            + _stored_sums(frozen(cache.view()), slots[rows[known]], weights[known], self.team)[: len(sums)]
        )


class _Columns:
    """Some columns of a computed Gram matrix, padded to whole panels."""

    def __init__(self, gram: ComputedGram, columns: Array) -> None:
        self.gram, self.count = gram, len(columns)
        self.indices = np.concatenate([columns, np.zeros(-len(columns) % gram.width, dtype=np.intp)])
        self.halves = gram.function[-1][self.indices][None]
        self.panels = self.indices
        if not gram.is_sparse:
            d, width = gram.X.shape[1], gram.width
            self.panels = aligned((len(self.indices) // width * d, width), gram.dtype)

            def pack(left: int, right: int) -> None:
                tiles.pack(gram.X, self.indices[left:right], self.panels[left // width * d :])

            gram.team.share(pack, len(self.indices), width, 64 * self.panels.size)

    def compute(
        self, rows: Array, weights: Array, slots: Array | None = None, kept: Array | None = None
    ) -> Array:
        """weights @ K[rows, columns]. A row whose slot is not −1 is also written to that row of `kept`."""
        gram, sums = self.gram, np.zeros(len(self.indices))
        if slots is None:
            slots, kept = np.full(len(rows), -1), self.halves
        unit = float(np.abs(weights).max(initial=0)) or 1.0  # so that any C fits float32
        job = (rows, (weights / unit).astype(gram.dtype), slots, kept, self.halves, sums)
        products = tiles.sparse_products if gram.is_sparse else tiles.dense_products

        def task(left: int, right: int) -> None:
            tile = aligned((tiles.TILE_ROWS, gram.width), gram.dtype)
            products(gram.X, self.panels, gram.function, job, tile, left, right)

        if len(rows):
            gram.team.share(task, len(sums), gram.width, gram.work * len(rows) * len(sums))
        return unit * sums[: self.count]


def aligned(shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
    """An empty array that starts on a cache line; a load that straddles two costs double."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw.data, -raw.ctypes.data % 64)


def _stored_sums(matrix: Array, rows: Array, weights: Array, team: Team) -> Array:
    sums = np.zeros(matrix.shape[1])

    def task(left: int, right: int) -> None:
        tiles.add_rows(matrix, rows, weights, sums, left, right)

    team.share(task, len(sums), 1024, 32 * len(rows) * len(sums))
    return sums


def _read_only(matrix: Array, dtype: Any) -> Array:
    """A view of one type, whatever was given, so that the loops are compiled once."""
    return frozen(np.ascontiguousarray(matrix, dtype=dtype).view())
