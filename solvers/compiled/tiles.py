"""The compiled kernel: a matrix product, the kernel's function and a weighted sum, one tile at a time.

The columns of K are packed into panels, each as wide as one set of lanes. A tile is one panel against
TILE_ROWS rows, and stays in the first-level cache. No index is checked here.
"""

import math
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.compiled import compiled
from dualgap.solvers.compiled.lanes import exp2, load, store, zeros

TILE_ROWS = 48  # a multiple of the six rows that are taken at once
POWER, EXPANDED, DIFFERENCES = range(3)  # (s·xᵀx′ + c)^degree;  2^(s·xᵀx′ + h + h′);  2^(s·‖x − x′‖²)


def aligned(shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
    """An empty array that starts on a cache line; a load that straddles two costs double."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw.data, -raw.ctypes.data % 64)


@compiled
def pack(X: Array, columns: Array, panels: Array) -> None:
    """Write the rows `columns` of X into panels, transposed."""
    d, width = X.shape[1], panels.shape[1]
    for start in range(0, len(columns), width):
        panel = panels[start // width * d :]
        for first in range(0, d, 16):  # a cache line of each row at a time
            for lane in range(width):
                row = X[columns[start + lane]]
                for k in range(np.uintp(first), np.uintp(min(first + 16, d))):
                    panel[k, lane] = row[k]


@compiled
def _dense_tile(X: Array, rows: Array, start: int, panels: Array, top: int, kind: int, tile: Array) -> None:
    last = len(rows) - 1
    for t in range(0, min(TILE_ROWS, len(rows) - start), 6):
        at = start + t
        i0, i1, i2 = rows[at], rows[min(at + 1, last)], rows[min(at + 2, last)]
        i3, i4, i5 = rows[min(at + 3, last)], rows[min(at + 4, last)], rows[min(at + 5, last)]
        s0 = s1 = s2 = s3 = s4 = s5 = zeros(tile)
        if kind == DIFFERENCES:
            for k in range(X.shape[1]):
                z = load(panels, top + k, 0)
                e0, e1, e2 = z - X[i0, k], z - X[i1, k], z - X[i2, k]
                s0, s1, s2 = s0 + e0 * e0, s1 + e1 * e1, s2 + e2 * e2
            for k in range(X.shape[1]):
                z = load(panels, top + k, 0)
                e3, e4, e5 = z - X[i3, k], z - X[i4, k], z - X[i5, k]
                s3, s4, s5 = s3 + e3 * e3, s4 + e4 * e4, s5 + e5 * e5
        else:
            for k in range(X.shape[1]):
                z = load(panels, top + k, 0)
                s0, s1, s2 = s0 + z * X[i0, k], s1 + z * X[i1, k], s2 + z * X[i2, k]
                s3, s4, s5 = s3 + z * X[i3, k], s4 + z * X[i4, k], s5 + z * X[i5, k]
        store(tile, t, 0, s0)
        store(tile, t + 1, 0, s1)
        store(tile, t + 2, 0, s2)
        store(tile, t + 3, 0, s3)
        store(tile, t + 4, 0, s4)
        store(tile, t + 5, 0, s5)


@compiled
def _use_tile(tile: Array, start: int, left: int, function: Any, job: Any) -> None:
    """Turn products into kernel values; add them to the sums, and keep the rows that have a slot."""
    kind, scale, constant, degree, halves = function
    rows, weights, slots, kept, column_halves, sums = job
    total, half = zeros(tile), load(column_halves, 0, left)
    for t in range(min(TILE_ROWS, len(rows) - start)):
        value = load(tile, t, 0) * scale
        if kind == POWER:
            base = value = value + constant
            for _ in range(degree - 1):
                value = value * base
        else:
            value = exp2(value + half + halves[rows[start + t]])
        total = total + value * weights[start + t]
        if slots[start + t] >= 0:
            store(kept, slots[start + t], left, value)
    store(tile, 0, 0, total)
    for lane in range(tile.shape[1]):
        sums[np.uintp(left + lane)] += tile[0, lane]


@compiled
def dense_products(
    X: Array, panels: Array, function: Any, job: Any, tile: Array, left: int, right: int
) -> None:
    """Do a job on the columns from `left` to `right`, which are multiples of the panels' width."""
    rows, width = job[0], tile.shape[1]
    for column in range(left, right, width):
        for start in range(0, len(rows), TILE_ROWS):
            _dense_tile(X, rows, start, panels, column // width * X.shape[1], function[0], tile)
            _use_tile(tile, start, column, function, job)


@compiled
def sparse_products(
    X: Any, columns: Array, function: Any, job: Any, tile: Array, left: int, right: int
) -> None:
    """The same for CSR rows. A panel holds only the features that its own columns use, after a row of 0."""
    starts, features, values, n_features, panel_rows = X
    rows, width = job[0], tile.shape[1]
    place = np.zeros(n_features, np.uint32)
    panel = np.zeros((panel_rows, width), tile.dtype)
    for column in range(left, right, width):
        used = 0
        for lane in range(width):
            n = columns[column + lane]
            for k in range(starts[n], starts[n + 1]):
                if place[features[k]] == 0:
                    used += 1
                    place[features[k]] = used
                    store(panel, used, 0, zeros(tile))
                panel[place[features[k]], lane] = values[k]
        for start in range(0, len(rows), TILE_ROWS):
            for t in range(min(TILE_ROWS, len(rows) - start)):
                n, total = rows[start + t], zeros(tile)
                for k in range(starts[n], starts[n + 1]):
                    total = total + load(panel, place[features[k]], 0) * values[k]
                store(tile, t, 0, total)
            _use_tile(tile, start, column, function, job)
        for lane in range(width):
            n = columns[column + lane]
            for k in range(starts[n], starts[n + 1]):
                place[features[k]] = 0


@compiled
def add_rows(matrix: Array, rows: Array, weights: Array, sums: Array, left: int, right: int) -> None:
    """sums += weights @ matrix[rows], on the columns from `left` to `right`.

    Four rows are taken at a time, since writing `sums` costs as much as reading one.
    """
    in_fours = len(rows) - len(rows) % 4
    for k in range(0, in_fours, 4):
        i0, i1, i2, i3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for n in range(np.uintp(left), np.uintp(right)):
            sums[n] += w0 * matrix[i0, n] + w1 * matrix[i1, n] + w2 * matrix[i2, n] + w3 * matrix[i3, n]
    for k in range(in_fours, len(rows)):
        i0, w0 = rows[k], weights[k]
        for n in range(np.uintp(left), np.uintp(right)):
            sums[n] += w0 * matrix[i0, n]


@compiled
def fetch_rows(matrix: Array, rows: Array, columns: Array, block: Array) -> None:
    """block = matrix[rows][:, columns], except where a row is −1."""
    for k in range(len(rows)):
        if rows[k] >= 0:
            for n in range(len(columns)):
                block[k, n] = matrix[rows[k], np.uintp(columns[n])]
