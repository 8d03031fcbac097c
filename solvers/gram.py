"""The Gram matrix as every method sees it: blocks, sums of rows, products, and a low-rank factor."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import lapack

from dualgap.core.numbers import Array, frozen
from dualgap.core.problem import Problem
from dualgap.solvers.threads import Team

if TYPE_CHECKING:
    from dualgap.solvers.compiled.tiled_kernel import Panels, TiledKernel

RowSums = Callable[[Array, Array], Array]  # (rows, weights) ↦ weights @ K[rows, some fixed columns]

SIDE = 512  # of the squares in which a kernel's own function is called
IDLE_ROWS = 160  # a cached row is idle once it has missed a round for every so many rows in the cache
PIVOTS = 96  # drawn at a time for the low-rank factor


class Gram:
    """K of a problem: a `matrix` at hand, or else values computed on demand, of which `memory` bytes stay.

    `block` and `sums` serve the methods that ask for rows. They load numba, run on the `team`, and take their
    values from `tiled` if there is one. Long work raises `Halt` once the team's budget is spent.
    """

    def __init__(
        self,
        problem: Problem,
        matrix: Array | None = None,
        memory: int = 0,
        *,
        team: Team | None = None,
        tiled: "TiledKernel | None" = None,
    ) -> None:
        self.problem, self.team, self.tiled = problem, team or Team(), tiled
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
        self._cache: _RowCache | None = None
        self._squares: dict[tuple[int, int], Array] = {}

    def entries(self, rows: Array, columns: Array) -> Array:
        """A new copy of K[rows, columns], for rows and columns in rising order."""
        if self.matrix is not None:
            is_whole = len(rows) == len(columns) == self.size
            return self.matrix.copy() if is_whole else self.matrix[np.ix_(rows, columns)]
        entries = np.empty((len(rows), len(columns)))
        for top in range(0, len(rows), SIDE):
            self.team.budget.check()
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
                    self.team.budget.check()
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
        m, width = len(rows), self.tiled.width if self.tiled else 1
        if self._cache is None:
            return self._computed_block(rows)
        block, slots, kept = (
            tiles.aligned((m, m + -m % width), self.dtype),
            self._cache.slots[rows],
            self._cache.rows,
        )

        def fetch(top: int, bottom: int) -> None:
            tiles.fetch_rows(frozen(kept.view()), slots[top:bottom], rows, block[top:bottom])

        self.team.share(fetch, m, 1, 200 * block.size)
        if len(missing := np.flatnonzero(slots < 0)):
            block[missing, :m] = block[:, missing].T
            block[np.ix_(missing, missing)] = self._computed_block(rows[missing])[:, : len(missing)]
        return block

    def _computed_block(self, rows: Array) -> Array:
        """Where values are dear, one triangle is computed and mirrored."""
        from dualgap.solvers.compiled import tiles

        m, columns = len(rows), self._columns(rows)
        block = tiles.aligned((m, len(columns.indices)), self.dtype)
        height = m if self.tiled and self.tiled.is_cheap else SIDE // 2
        for top in range(0, m, height):
            places = np.arange(top, bottom := min(top + height, m))
            columns.compute(rows[places], np.zeros(len(places)), places, block, top)
            block[bottom:, top:bottom] = block[top:bottom, bottom:m].T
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
        return columns == self.size and self.memory > 0 and not (self._cache and self._cache.is_full())

    def not_kept(self) -> Array:
        """The rows that a cache in use does not hold."""
        return np.arange(0) if self._cache is None else np.flatnonzero(self._cache.slots < 0)

    def forget(self) -> None:
        """Give back the memory of the rows that were kept."""
        self._cache = None
        vars(self).pop("_all_columns", None)

    def _columns(self, columns: Array) -> "Panels | _KernelColumns":
        if self.tiled:
            return self.tiled.columns(columns, self.team)
        return _KernelColumns(self.problem, columns, self.team)

    @cached_property
    def _all_columns(self) -> "Panels | _KernelColumns":
        return self._columns(np.arange(self.size))

    def _cached_sums(self, rows: Array, weights: Array) -> Array:
        if self._cache is None:
            self._cache = _RowCache(self.size, len(self._all_columns.indices), self.dtype, self.memory)
        known = self._cache.admit(rows)
        slots, kept = self._cache.slots[rows], self._cache.rows
        computed = self._all_columns.compute(rows[~known], weights[~known], slots[~known], kept)
        return computed + self._added(frozen(kept.view()), slots[known], weights[known])[: self.size]

    def _added(self, matrix: Array, rows: Array, weights: Array) -> Array:
        from dualgap.solvers.compiled import tiles

        sums = np.zeros(matrix.shape[1])

        def task(left: int, right: int) -> None:
            tiles.add_rows(matrix, rows, weights, sums, left, right)

        self.team.share(task, len(sums), 1024, 32 * len(rows) * len(sums))
        return sums


class _RowCache:
    """Rows of K. They are asked for in cycles, so only one that has dropped out of the cycle is replaced."""

    def __init__(self, size: int, length: int, dtype: np.dtype[Any], memory: int) -> None:
        from dualgap.solvers.compiled import tiles

        capacity = min(size, memory // (length * dtype.itemsize))
        self.rows = tiles.aligned((capacity, length), dtype)  # pages that are never written cost nothing
        self.slots, self.last_used = np.full(size, -1), np.zeros(size, dtype=int)
        self.count = self.round = 0

    def is_full(self) -> bool:
        return self.count == len(self.rows)

    def admit(self, rows: Array) -> Array:
        """Which of these rows are here. The others get slots, as far as there are any."""
        self.round += 1
        self.last_used[rows], known = self.round, self.slots[rows] >= 0
        missing, long_ago = rows[~known], self.round - max(8, self.count // IDLE_ROWS)
        idle = np.flatnonzero((self.slots >= 0) & (self.last_used < long_ago))[: len(missing)]
        vacant = np.append(self.slots[idle], np.arange(self.count, len(self.rows)))[: len(missing)]
        self.slots[idle], self.slots[missing[: len(vacant)]] = -1, vacant
        self.count += len(vacant) - len(idle)
        return known


class _KernelColumns:
    """Some columns of K by the kernel's own function, which is all that a kernel needs to have."""

    def __init__(self, problem: Problem, columns: Array, team: Team) -> None:
        self.problem, self.indices, self.team = problem, columns, team

    def compute(
        self,
        rows: Array,
        weights: Array,
        slots: Array | None = None,
        kept: Array | None = None,
        first: int = 0,
    ) -> Array:
        """As `Panels.compute`."""
        sums = np.zeros(len(self.indices))

        def task(start: int, stop: int) -> None:
            for left in range(first + start, first + stop, SIDE):
                for top in range(0, len(rows), SIDE):
                    self.team.check_time()
                    down, across = slice(top, top + SIDE), slice(left, left + SIDE)
                    square = self.problem.gram(rows[down], self.indices[across])
                    sums[across] += weights[down] @ square
                    if slots is not None and kept is not None:
                        has_slot = slots[down] >= 0
                        kept[slots[down][has_slot], across] = square[has_slot]

        self.team.share(task, len(sums) - first, SIDE, 300 * len(rows) * (len(sums) - first))
        return sums
