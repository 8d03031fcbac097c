"""A kernel's values by the compiled tiles, in float32 or float64."""

from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, frozen
from dualgap.solvers.compiled import tiles
from dualgap.solvers.compiled.kernel_forms import SPARSE_SHARE, KernelForm
from dualgap.solvers.compiled.lanes import LANE_BYTES
from dualgap.solvers.threads import Team

CHEAP_FEATURES = 128  # with fewer, computing a kernel value is as quick as fetching it
FUNCTION_WORK = 16  # the kernel's function, in multiply-adds


class TiledKernel:
    """The rows and the kernel's constants, laid out for the tiles."""

    def __init__(self, form: KernelForm, dtype: Any) -> None:
        self.dtype, self.diagonal = np.dtype(dtype), form.diagonal
        self.width = LANE_BYTES // self.dtype.itemsize
        self.precision = float(np.finfo(dtype).epsneg) * form.cancellation
        real, X = self.dtype.type, form.X
        self.halves = form.halves.astype(dtype)
        self.function = (form.kind, real(form.scale), real(form.constant), form.degree, self.halves)
        self.is_sparse = sparse.issparse(X)
        if self.is_sparse:
            panel_rows = 1 + min(X.shape[1], int(np.sort(np.diff(X.indptr))[-self.width :].sum()))
            parts = X.indptr.astype(np.uintp), X.indices.astype(np.uint32), X.data.astype(dtype)
            self.X: Any = (*parts, X.shape[1], panel_rows)
        else:
            loses_digits = form.kind == tiles.DIFFERENCES and self.dtype != X.dtype
            self.X = frozen(np.ascontiguousarray(X - X.mean(axis=0) if loses_digits else X, dtype).view())
        features = X.nnz / SPARSE_SHARE / X.shape[0] if self.is_sparse else X.shape[1]
        self.work, self.is_cheap = FUNCTION_WORK + features, features < CHEAP_FEATURES

    def columns(self, columns: Array, team: Team) -> "_Panels":
        return _Panels(self, columns, team)


class _Panels:
    """Some columns of K, padded to whole panels."""

    def __init__(self, kernel: TiledKernel, columns: Array, team: Team) -> None:
        self.kernel, self.team, self.count = kernel, team, len(columns)
        self.indices = np.concatenate([columns, np.zeros(-len(columns) % kernel.width, dtype=np.intp)])
        self.halves = kernel.halves[self.indices][None]
        self.panels = self.indices
        if not kernel.is_sparse:
            d, width = kernel.X.shape[1], kernel.width
            self.panels = tiles.aligned((len(self.indices) // width * d, width), kernel.dtype)

            def pack(left: int, right: int) -> None:
                tiles.pack(kernel.X, self.indices[left:right], self.panels[left // width * d :])

            team.share(pack, len(self.indices), width, 64 * self.panels.size)

    def compute(
        self, rows: Array, weights: Array, slots: Array | None = None, kept: Array | None = None
    ) -> Array:
        """weights @ K[rows, columns]. A row whose slot is not −1 is also written to that row of `kept`."""
        kernel, sums = self.kernel, np.zeros(len(self.indices))
        if slots is None:
            slots, kept = np.full(len(rows), -1), self.halves
        unit = float(np.abs(weights).max(initial=0)) or 1.0  # so that any C fits float32
        job = (rows, (weights / unit).astype(kernel.dtype), slots, kept, self.halves, sums)
        products = tiles.sparse_products if kernel.is_sparse else tiles.dense_products

        def task(left: int, right: int) -> None:
            tile = tiles.aligned((tiles.TILE_ROWS, kernel.width), kernel.dtype)
            products(kernel.X, self.panels, kernel.function, job, tile, left, right)

        if len(rows):
            self.team.share(task, len(sums), kernel.width, kernel.work * len(rows) * len(sums))
        return unit * sums[: self.count]
