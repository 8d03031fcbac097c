"""Sparse Gaussian elimination with Markowitz's order, in floats, balls or rationals."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpq_mat
from scipy import sparse
from scipy.linalg import qr

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget, Halt

Entries = dict[int, Any]  # a sparse vector, without its zeros
DENSE_FILL = 150  # the work of one step, past which a dense method finishes sooner
MAX_DENSE_ROWS = 1_000  # that sparse elimination may leave: their exact solve takes the cube of this
THRESHOLD = 0.05  # in floats, the least share of its row's and its column's largest that a pivot may be
CANCELLED = 1e-9  # in floats, what is left of a difference that is taken for 0


class Elimination:
    """Eliminates until a step would update more than `max_fill` entries. `rows` is what is left.

    A ball that holds 0 counts as 0.
    """

    def __init__(self, columns: Sequence[Entries], budget: Budget, max_fill: float = np.inf) -> None:
        self.rows: dict[int, Entries] = defaultdict(dict)
        self.columns = {j: set(column) for j, column in enumerate(columns)}
        self.steps: list[tuple[int, int, Any, Entries, Entries]] = []  # i, j, pivot, its row, the multiples
        for j, column in enumerate(columns):
            for i, value in column.items():
                self.rows[i][j] = value
        self._queue = [(len(row), True, i) for i, row in self.rows.items()]
        self._queue += [(len(column), False, j) for j, column in self.columns.items()]
        heapq.heapify(self._queue)
        while self._queue:
            count, is_row, k = heapq.heappop(self._queue)
            if count and count == len((self.rows if is_row else self.columns).get(k, ())):
                i, j = self._pivot(k, is_row)
                if (len(self.rows[i]) - 1) * (len(self.columns[j]) - 1) > max_fill:
                    break
                budget.check()
                self._eliminate(i, j)
                heapq.heappush(self._queue, (count, is_row, k))  # in case the pivot lay elsewhere

    def _pivot(self, k: int, is_row: bool) -> tuple[int, int]:
        if is_row:
            return k, min(self.rows[k], key=lambda j: len(self.columns[j]))
        return min(self.columns[k], key=lambda i: len(self.rows[i])), k

    def _is_kept(self, difference: Any, subtracted: Any) -> bool:
        return difference != 0

    def _eliminate(self, i: int, j: int) -> None:
        row = self.rows.pop(i)
        pivot, multiples = row.pop(j), {}
        for k in self.columns.pop(j) - {i}:
            other = self.rows[k]
            multiples[k] = multiple = other.pop(j) / pivot
            for column, value in row.items():
                subtracted = multiple * value
                if self._is_kept(difference := other.pop(column, 0) - subtracted, subtracted):
                    other[column] = difference
                    self.columns[column].add(k)
                else:
                    self.columns[column].discard(k)
            heapq.heappush(self._queue, (len(other), True, k))
        for column in row:
            self.columns[column].discard(i)
            heapq.heappush(self._queue, (len(self.columns[column]), False, column))
        self.steps.append((i, j, pivot, row, multiples))

    def solve(self, right: Entries) -> Entries:
        """For a square matrix. Raises ZeroDivisionError if it is singular."""
        right = dict(right)
        for i, _, _, _, multiples in self.steps:
            if multiples and (value := right.get(i, 0)) != 0:
                for k, multiple in multiples.items():
                    right[k] = right.get(k, 0) - multiple * value
        x = self._dense_solution(right) if self.columns else {}
        for i, j, pivot, row, _ in reversed(self.steps):
            value = right.get(i, 0)
            for column in row.keys() & x.keys():
                value -= row[column] * x[column]
            if value != 0:
                x[j] = value / pivot
        return x

    def _dense_solution(self, right: Entries) -> Entries:
        if len(self.rows) != len(self.columns) or not all(self.rows.values()):
            raise ZeroDivisionError
        matrix = fmpq_mat([[row.get(j, 0) for j in self.columns] for row in self.rows.values()])
        solution = matrix.solve(fmpq_mat([[right.get(i, 0)] for i in self.rows]))
        return {j: value for j, value in zip(self.columns, solution.entries(), strict=True) if value}


class _FloatElimination(Elimination):
    def _pivot(self, k: int, is_row: bool) -> tuple[int, int]:
        """Rook pivoting with a threshold, which reveals the rank."""
        i, j = super()._pivot(k, is_row)
        while True:
            sizes = {k: abs(self.rows[k][j]) for k in self.columns[j]}
            if sizes[i] < (least := THRESHOLD * max(sizes.values())):
                i = min((k for k, size in sizes.items() if size >= least), key=lambda k: len(self.rows[k]))
            row = self.rows[i]
            if abs(row[j]) >= (least := THRESHOLD * max(map(abs, row.values()))):
                return i, j
            j = min(
                (k for k, value in row.items() if abs(value) >= least), key=lambda k: len(self.columns[k])
            )

    def _is_kept(self, difference: Any, subtracted: Any) -> bool:
        return abs(difference) > CANCELLED * abs(subtracted) and abs(difference) > CANCELLED**1.5


def independent_columns(matrix: sparse.csc_array, budget: Budget) -> Array:
    """As many columns of a symmetric float matrix as are clearly independent."""
    if not matrix.nnz:
        return np.zeros(0, int)
    for _ in range(8):  # Ruiz's equilibration
        largest = abs(matrix).max(axis=0).toarray().ravel()
        scale = sparse.diags_array(np.where(largest > 0, largest, 1) ** -0.5)
        matrix = (scale @ matrix @ scale).tocsc()
    return np.sort(square_part(matrix, budget)[1])


def square_part(matrix: sparse.csc_array, budget: Budget) -> tuple[Array, Array]:
    """Rows and columns of a float matrix, with entries of size 1, that make a regular block of its rank."""
    parts = (np.split(part, matrix.indptr[1:-1]) for part in (matrix.indices, matrix.data))
    columns = [dict(zip(i.tolist(), values.tolist(), strict=True)) for i, values in zip(*parts, strict=True)]
    elimination = _FloatElimination(columns, budget, 10 * DENSE_FILL)
    found = [step[:2] for step in elimination.steps]
    if rows := [i for i, row in elimination.rows.items() if row]:
        rest = [j for j, column in elimination.columns.items() if column]
        if len(rows) > MAX_DENSE_ROWS or len(rows) * len(rest) > 20 * MAX_DENSE_ROWS**2:
            raise Halt
        block = np.array([[elimination.rows[i].get(j, 0.0) for j in rest] for i in rows])
        triangle, across = qr(block, mode="r", pivoting=True)
        across = across[: np.count_nonzero(np.abs(triangle.diagonal()) > CANCELLED)]
        down = qr(block[:, across].T, mode="r", pivoting=True)[1] if len(across) else ()
        found += [(rows[i], rest[j]) for i, j in zip(down, across, strict=False)]
    pivots = np.array(found, int).reshape(-1, 2)
    return pivots[:, 0], pivots[:, 1]
