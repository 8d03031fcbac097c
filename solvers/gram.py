"""The Gram matrix as every method sees it: blocks, sums of rows, products, and a low-rank factor."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from dualgap.core.numbers import Array, frozen
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.threads import Team

if TYPE_CHECKING:
    from dualgap.solvers.compiled.tiled_kernel import Panels, TiledKernel

RowSums = Callable[[Array, Array], Array]  # (rows, weights) ↦ weights @ K[rows, some fixed columns]

SIDE = 512  # of the squares in which a kernel's own function is called
PIVOTS = 96  # drawn at a time for the low-rank factor


class Gram:
    """K of a problem: a `matrix` at hand, or else values computed on demand, of which `memory` bytes stay.

    `block` and `sums` serve the methods that ask for rows. They load numba, run on the `team`, and take their
    values from `tiled` if there is one. The others raise `Halt` when the `budget` is spent.
    """

    def __init__(
        self,
        problem: Problem,
        matrix: Array | None = None,
        memory: int = 0,
        *,
        budget: Budget | None = None,
        team: Team | None = None,
        tiled: "TiledKernel | None" = None,
    ) -> None:
        self.problem, self.budget, self.team, self.tiled = problem, budget or Budget(), team or Team(), tiled
        self.size, self.matrix = problem.n_samples, problem.kernel.stored if matrix is None else matrix
        if self.matrix is not None:  # one type, whatever was given, so that the loops are compiled once
            by_rows = self.matrix.T if self.matrix.flags.f_contiguous else self.matrix  # K is symmetric
            self.matrix = frozen(np.ascontiguousarray(by_rows, dtype=float).view())
            self.diagonal = self.matrix.diagonal()
        else:
            self.diagonal = tiled.diagonal if tiled else problem.diagonal()
        self.dtype = tiled.dtype if tiled else np.dtype(float)
        self.precision = tiled.precision if tiled else 2.0**-53  # the relative rounding of one value
        self.memory = 0 if self.matrix is not None or (tiled and tiled.is_cheap) else memory
        self.cached_rows = 0
        self._squares: dict[tuple[int, int], Array] = {}

    def entries(self, rows: Array, columns: Array) -> Array:
        """A new copy of K[rows, columns], for rows and columns in rising order."""
        if self.matrix is not None:
            is_whole = len(rows) == len(columns) == self.size
            return self.matrix.copy() if is_whole else self.matrix[np.ix_(rows, columns)]
        entries = np.empty((len(rows), len(columns)))
        for top in range(0, len(rows), SIDE):
            self.budget.check()
            entries[top : top + SIDE] = self.problem.gram(rows[top : top + SIDE], columns)
        return entries

    def product(self, v: Array) -> Array:
        """Kv, from the squares of one triangle. Those that the memory cannot keep are computed each time."""
        if self.matrix is not None:
            return self.matrix @ v
        product = np.zeros(self.size)
        for top in range(0, self.size, SIDE):
            for left in range(0, top + 1, SIDE):
                rows, columns = slice(top, top + SIDE), slice(left, left + SIDE)
                if (square := self._squares.get((top, left))) is None:
                    self.budget.check()
                    square = self.problem.gram(rows, columns)
                    if square.nbytes <= self.memory:
                        self._squares[top, left], self.memory = square, self.memory - square.nbytes
                product[rows] += square @ v[columns]
                if left < top:
                    product[columns] += v[rows] @ square
        return product

    def factors(self, max_rank: int, negligible: float) -> Iterator[tuple[Array, Array]]:
        """Ever wider L, from no column on, with the diagonal of K − LLᵀ.

        It is Cholesky's method, with pivots drawn in proportion to that diagonal until they are `negligible`.
        """
        random, every = np.random.default_rng(0), np.arange(self.size)
        factor, rest, rank = np.empty((max_rank, self.size)), np.maximum(self.diagonal, 0), 0
        yield factor[:0].T, rest
        while rank < max_rank and 0 < rest.sum() < np.inf:
            drawn = np.unique(random.choice(self.size, min(PIVOTS, max_rank - rank), p=rest / rest.sum()))
            block = self.entries(drawn, every) - factor[:rank, drawn].T @ factor[:rank]
            square = block[:, drawn]
            least = max(1e-3 * square.diagonal().max(), negligible)
            L, order, count, _ = lapack.dpstrf(square, tol=least, lower=True)
            if not count:
                return
            new = np.linalg.solve(np.tril(L[:count, :count]), block[order[:count] - 1])
            factor[rank : rank + count], rank = new, rank + count
            rest = np.maximum(rest - np.einsum("ij,ij->j", new, new), 0)
            yield factor[:rank].T, rest

    def block(self, rows: Array) -> Array:
        """K[rows, rows] in the first columns of a new array, which may be wider."""
        from dualgap.solvers.compiled import tiles

        if self.matrix is not None:
            block = np.empty((len(rows), len(rows)))
            tiles.fetch_rows(self.matrix, rows, rows, block)
            return block
        columns, places = self._columns(rows), np.arange(len(rows))
        block = tiles.aligned((len(rows), len(columns.indices)), self.dtype)
        if self.cached_rows:
            slots, cache = self._cache
            tiles.fetch_rows(frozen(cache.view()), slots[rows], columns.indices, block)
            places = places[slots[rows] < 0]
        columns.compute(rows[places], np.zeros(len(places)), places, block)
        return block

    def sums(self, columns: Array) -> RowSums:
        """Weighted sums of rows, on these columns."""
        if (matrix := self.matrix) is not None:
            return lambda rows, weights: self._added(matrix, rows, weights)[columns]
        if len(columns) < self.size:
            return self._columns(columns).compute
        return self._cached_sums if self.memory else self._all_columns.compute

    def keeps_rows(self, columns: int) -> bool:
        """Whether rows of this length are kept, so that leaving columns out would save nothing."""
        if self.matrix is not None:
            return True
        return columns == self.size and self.memory > 0 and self.cached_rows < len(self._cache[1])

    def _columns(self, columns: Array) -> "Panels | _KernelColumns":
        if self.tiled:
            return self.tiled.columns(columns, self.team)
        return _KernelColumns(self.problem, columns, self.team)

    @cached_property
    def _all_columns(self) -> "Panels | _KernelColumns":
        return self._columns(np.arange(self.size))

    @cached_property
    def _cache(self) -> tuple[Array, Array]:
        """Each row's slot, and the slots. Pages that are never written cost nothing."""
        from dualgap.solvers.compiled import tiles

        length = len(self._all_columns.indices)
        capacity = min(self.size, self.memory // (length * self.dtype.itemsize))
        return np.full(self.size, -1), tiles.aligned((capacity, length), self.dtype)

    def _cached_sums(self, rows: Array, weights: Array) -> Array:
        """Rows are never evicted: they are asked for in cycles, where the oldest is the next one needed."""
        slots, cache = self._cache
        known = slots[rows] >= 0
        missing = rows[~known]
        admitted = missing[: len(cache) - self.cached_rows]
        slots[admitted] = self.cached_rows + np.arange(len(admitted))
        self.cached_rows += len(admitted)
        computed = self._all_columns.compute(missing, weights[~known], slots[missing], cache)
        return computed + self._added(frozen(cache.view()), slots[rows[known]], weights[known])[: self.size]

    def _added(self, matrix: Array, rows: Array, weights: Array) -> Array:
        from dualgap.solvers.compiled import tiles

        sums = np.zeros(matrix.shape[1])

        def task(left: int, right: int) -> None:
            tiles.add_rows(matrix, rows, weights, sums, left, right)

        self.team.share(task, len(sums), 1024, 32 * len(rows) * len(sums))
        return sums


class _KernelColumns:
    """Some columns of K by the kernel's own function, which is all that a kernel needs to have."""

    def __init__(self, problem: Problem, columns: Array, team: Team) -> None:
        self.problem, self.indices, self.team = problem, columns, team

    def compute(
        self, rows: Array, weights: Array, slots: Array | None = None, kept: Array | None = None
    ) -> Array:
        """weights @ K[rows, columns]. A row whose slot is not −1 is also written to that row of `kept`."""
        sums = np.zeros(len(self.indices))

        def task(first: int, last: int) -> None:
            for left in range(first, last, SIDE):
                for top in range(0, len(rows), SIDE):
                    down, across = slice(top, top + SIDE), slice(left, left + SIDE)
                    square = self.problem.gram(rows[down], self.indices[across])
                    sums[across] += weights[down] @ square
                    if slots is not None and kept is not None:
                        has_slot = slots[down] >= 0
                        kept[slots[down][has_slot], across] = square[has_slot]

        self.team.share(task, len(sums), SIDE, 100 * len(rows) * len(sums))
        return sums
