"""The Gram matrix as the solver sees it: square blocks, and weighted sums of rows."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from dualgap.core.kernels import Gaussian, Polynomial
from dualgap.core.numbers import Array, dense, squared_norms
from dualgap.core.problem import Problem
from dualgap.solvers.fast import tiles
from dualgap.solvers.fast.lanes import LANE_BYTES
from dualgap.solvers.fast.team import Team

RowSums = Callable[[Array, Array], Array]  # (rows, weights) ↦ weights @ K[rows, some fixed columns]

DENSE_SHARE = 0.2  # sparse data fuller than this is faster as an array, and not much larger
CACHED_FEATURES = 128  # with fewer, computing a kernel value is as quick as fetching it
FUNCTION_WORK = 16  # the kernel's function, in multiply-adds


class Gram(Protocol):
    diagonal: Array
    precision: float  # the relative rounding of one value

    def block(self, rows: Array) -> Array:
        """K[rows, rows] in the first columns of a new array, which may be wider."""

    def sums(self, columns: Array) -> RowSums:
        """Weighted sums of rows, on these columns."""

    def has_room(self) -> bool:
        """Whether whole rows are kept, so that leaving columns out would save nothing."""


class StoredGram:
    """A matrix that is already in memory."""

    precision = 2.0**-53

    def __init__(self, matrix: Array, team: Team) -> None:
        self.matrix, self.team = np.ascontiguousarray(matrix, dtype=np.float64).view(), team
        self.matrix.setflags(write=False)  # one compiled signature serves every caller
        self.diagonal = np.diag(self.matrix)

    def block(self, rows: Array) -> Array:
        if len(rows) == len(self.matrix):  # rows come sorted
            return self.matrix.copy()
        return self.matrix[np.ix_(rows, rows)]

    def sums(self, columns: Array) -> RowSums:
        return lambda rows, weights: _stored_sums(self.matrix, rows, weights, self.team)[columns]

    def has_room(self) -> bool:
        return True


class ComputedGram:
    """Kernel values from the data, in float32 or float64. Up to `memory` bytes of costly rows are kept."""

    def __init__(self, problem: Problem, dtype: Any, team: Team, memory: int = 0) -> None:
        self.dtype, self.team = np.dtype(dtype), team
        self.width = LANE_BYTES // self.dtype.itemsize
        X, form, scale, constant, degree = _normal_form(problem, self.dtype)
        norms = squared_norms(X)
        largest = float(norms.max())
        self.precision = float(np.finfo(dtype).epsneg) * (
            max(1, largest / 4) if form == tiles.EXPANDED else 1
        )
        halves = -scale / 2 * norms if form == tiles.EXPANDED else np.zeros(len(norms))
        self.diagonal = (scale * norms + constant) ** degree if form == tiles.POWER else np.ones(len(norms))
        # Float32 must hold the values, and tell rows apart that are a kernel's width from each other.
        if form == tiles.DIFFERENCES:
            self.suits_float32 = bool(np.ptp(X, axis=0).max() < 1e4)
        else:
            self.suits_float32 = bool(
                1e-15 < self.diagonal.max() < 1e15 and (form == tiles.POWER or largest < 1e3)
            )
        real = self.dtype.type
        self.function = (form, real(scale), real(constant), degree, halves.astype(dtype))
        self.is_sparse = sparse.issparse(X)
        if self.is_sparse:
            used, features = np.unique(X.indices, return_inverse=True)
            panel_rows = 1 + min(len(used), int(np.sort(np.diff(X.indptr))[-self.width :].sum()))
            parts = X.indptr.astype(np.uintp), features.astype(np.uint32), X.data.astype(dtype)
            self.X: Any = (*parts, len(used), panel_rows)
        else:
            self.X = np.ascontiguousarray(X, dtype=dtype).view()
            self.X.setflags(write=False)
        self.work = FUNCTION_WORK + (4 * X.nnz / X.shape[0] if self.is_sparse else X.shape[1])
        self.memory = memory if self.work >= FUNCTION_WORK + CACHED_FEATURES else 0
        self.cached_rows = 0

    def block(self, rows: Array) -> Array:
        columns = _Columns(self, rows)
        block = aligned((len(rows), len(columns.indices)), self.dtype)
        columns.compute(rows, np.zeros(len(rows)), np.arange(len(rows)), block)
        return block

    def sums(self, columns: Array) -> RowSums:
        if len(columns) < len(self.diagonal):
            return _Columns(self, columns).compute
        return self._cached_sums if self.memory else self._whole.compute

    def has_room(self) -> bool:
        return self.memory > 0 and self.cached_rows < len(self._cache[1])

    @cached_property
    def _whole(self) -> "_Columns":
        return _Columns(self, np.arange(len(self.diagonal)))

    @cached_property
    def _cache(self) -> tuple[Array, Array]:
        """Each row's slot, and the slots. Pages that are never written cost nothing."""
        N, length = len(self.diagonal), len(self._whole.indices)
        capacity = min(N, self.memory // (length * self.dtype.itemsize))
        return np.full(N, -1), aligned((capacity, length), self.dtype)

    def _cached_sums(self, rows: Array, weights: Array) -> Array:
        """Rows are never evicted: they are asked for in cycles, where the oldest is the next one needed."""
        slots, cache = self._cache
        known = slots[rows] >= 0
        missing = rows[~known]
        admitted = missing[: len(cache) - self.cached_rows]
        slots[admitted] = self.cached_rows + np.arange(len(admitted))
        self.cached_rows += len(admitted)
        sums = self._whole.compute(missing, weights[~known], slots[missing], cache)
        return sums + _stored_sums(cache, slots[rows[known]], weights[known], self.team)[: len(sums)]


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


def _normal_form(problem: Problem, dtype: np.dtype[Any]) -> tuple[Any, int, float, float, int]:
    """The data, moved and scaled so that few digits cancel, and the form, scale, constant and degree."""
    X, kernel = problem.X, problem.kernel
    if sparse.issparse(X) and DENSE_SHARE * math.prod(X.shape) <= X.nnz:
        X = dense(X)
    if problem.is_linear:
        centred = problem.free_b and not sparse.issparse(X)  # Σβ = 0 hides a shift of the data
        return X - X.mean(axis=0) if centred else X, tiles.POWER, 1.0, 0.0, 1
    assert isinstance(kernel, Polynomial | Gaussian) and kernel.gamma is not None
    gamma = float(kernel.gamma)
    unit = 2.0 ** round(math.log2(gamma) / 2)  # a power of two scales without rounding
    gamma = gamma / unit / unit
    if isinstance(kernel, Polynomial):
        return X * unit, tiles.POWER, gamma, float(kernel.coef0), int(kernel.degree)
    if sparse.issparse(X) and math.prod(X.shape) <= 2**24 and squared_norms(X * unit).max() > 32:
        X = dense(X)
    gamma *= math.log2(math.e)
    if sparse.issparse(X):
        return X * unit, tiles.EXPANDED, 2 * gamma, 0.0, 1
    centred = X - X.mean(axis=0)
    centred *= unit
    if squared_norms(centred).max() <= 32:
        return centred, tiles.EXPANDED, 2 * gamma, 0.0, 1
    return X * unit if dtype == np.float64 else centred, tiles.DIFFERENCES, -gamma, 0.0, 1
