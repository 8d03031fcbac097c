"""Affine expressions as sums of (sparse matrix) × (vector of unknowns). Arrays are flattened row by row."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array

Sparse: TypeAlias = Any
# The named scalar Parameters in a coefficient, as (name, value, power). They serve only to print "C" for 10.
Symbols: TypeAlias = tuple[tuple[str, float, int], ...]


@dataclass(eq=False)
class Unknown:
    """A primal variable or a multiplier. It is named once all the names in use are known."""

    size: int
    name: str = ""


ONE = Unknown(1, "1")  # constant terms multiply this


def product(first: Symbols, second: Symbols) -> Symbols:
    powers: dict[tuple[str, float], int] = defaultdict(int)
    for name, value, power in (*first, *second):
        powers[name, value] += power
    return tuple(sorted((*key, power) for key, power in powers.items() if power))


def reciprocal(symbols: Symbols) -> Symbols:
    return tuple((name, value, -power) for name, value, power in symbols)


def value_of(symbols: Symbols) -> float:
    return math.prod(value**power for _, value, power in symbols)


def diagonal(values: Array) -> Sparse:
    return picking(np.arange(len(values)), len(values), values)


def picking(positions: Array, size: int, values: Array | None = None) -> Sparse:
    """The matrix whose row i picks entry `positions[i]` of a vector; a negative position gives 0."""
    kept = positions >= 0
    entries = np.ones(kept.sum()) if values is None else values[kept]
    starts = np.concatenate([[0], np.cumsum(kept)])
    return sparse.csr_array((entries, positions[kept], starts), shape=(len(positions), size))


def is_diagonal(matrix: Sparse) -> bool:
    """Whether the matrix is diagonal with no zero on its diagonal."""
    return matrix.shape == (matrix.nnz, matrix.nnz) and bool(matrix.diagonal().all())


class Affine:
    """A vector of `size` affine functions. Terms that cancel are dropped."""

    def __init__(self, size: int, terms: Iterable[tuple[Unknown, Symbols, Sparse]] = ()) -> None:
        sums: dict[tuple[Unknown, Symbols], Sparse] = {}
        for unknown, symbols, matrix in terms:
            key = unknown, symbols
            sums[key] = sums[key] + matrix if key in sums else matrix
        self.size = size
        self.terms = [(*key, matrix.tocsr()) for key, matrix in sums.items() if matrix.nnz]
        self.unknowns = dict.fromkeys(unknown for unknown, _, _ in self.terms if unknown is not ONE)

    @staticmethod
    def of(unknown: Unknown) -> "Affine":
        return Affine(unknown.size, [(unknown, (), diagonal(np.ones(unknown.size)))])

    @staticmethod
    def constant(values: Any, symbols: Symbols = ()) -> "Affine":
        column = np.asarray(values, dtype=float).reshape(-1, 1)
        return Affine(len(column), [(ONE, symbols, sparse.csr_array(column))])

    @staticmethod
    def total(size: int, parts: Iterable["Affine"]) -> "Affine":
        return Affine(size, [term for part in parts for term in part.terms])

    @staticmethod
    def stack(parts: Sequence["Affine"]) -> "Affine":
        if len(parts) == 1:
            return parts[0]
        entries, size = defaultdict(list), 0
        for part in parts:
            for unknown, symbols, matrix in part.terms:
                block = matrix.tocoo()
                entries[unknown, symbols].append((block.data, block.row + size, block.col))
            size += part.size
        terms = []
        for (unknown, symbols), blocks in entries.items():
            values, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
            terms.append(
                (unknown, symbols, sparse.csr_array((values, (rows, columns)), (size, unknown.size)))
            )
        return Affine(size, terms)

    def __add__(self, other: "Affine") -> "Affine":
        return Affine(self.size, self.terms + other.terms)

    def __neg__(self) -> "Affine":
        return Affine(self.size, [(unknown, symbols, -matrix) for unknown, symbols, matrix in self.terms])

    def __sub__(self, other: "Affine") -> "Affine":
        return self + -other

    def mapped(self, matrix: Sparse, symbols: Symbols = ()) -> "Affine":
        """matrix @ self."""
        terms = [(unknown, product(symbols, own), matrix @ inner) for unknown, own, inner in self.terms]
        return Affine(matrix.shape[0], terms)

    def rows(self, positions: Array) -> "Affine":
        if np.array_equal(positions, np.arange(self.size)):
            return self
        return self.mapped(picking(positions, self.size))

    def without(self, *unknowns: Unknown) -> "Affine":
        return Affine(self.size, [term for term in self.terms if term[0] not in unknowns])

    def coefficient(self, unknown: Unknown) -> tuple[Sparse, Symbols]:
        """The matrix that multiplies an unknown, and its symbols if it is a single term."""
        terms = [(matrix, symbols) for own, symbols, matrix in self.terms if own is unknown]
        if len(terms) == 1:
            return terms[0]
        return sum((matrix for matrix, _ in terms), sparse.csr_array((self.size, unknown.size))), ()

    def offset(self) -> Array:
        return self.coefficient(ONE)[0].toarray().ravel()

    def substituted(self, unknown: Unknown, value: "Affine") -> "Affine":
        if unknown not in self.unknowns:
            return self
        parts = [value.mapped(matrix, symbols) for own, symbols, matrix in self.terms if own is unknown]
        return Affine.total(self.size, [self.without(unknown), *parts])
