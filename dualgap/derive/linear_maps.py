"""Linear maps in symbols. A chain of them, outermost first, is kept in a normal form, so equal chains are ==.

Arrays are flattened row by row. A factor is a symbol or a call of algebra.py.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array
from dualgap.verifier.programs.tree import Shape, numbering

Sparse: TypeAlias = Any
Powers: TypeAlias = frozenset[tuple[Any, int]]  # a product of factors, each with its exponent
NO_POWERS: Powers = frozenset()


def product(first: Powers, second: Powers) -> Powers:
    if not (first and second):
        return first or second
    exponents = Counter(dict(first))
    exponents.update(dict(second))
    reduced = ((factor, power % 2 if factor.is_signs else power) for factor, power in exponents.items())
    return frozenset((factor, power) for factor, power in reduced if power)


def reciprocal(powers: Powers) -> Powers:
    return frozenset((factor, power if factor.is_signs else -power) for factor, power in powers)


def in_order(powers: Powers) -> list[tuple[Any, int]]:
    return sorted(powers, key=lambda pair: pair[0].serial)


@dataclass(frozen=True)
class LinearMap:
    source: Shape
    shape: Shape

    @property
    def adjoint(self) -> "LinearMap":
        return replace(self, source=self.shape, shape=self.source)

    @property
    def factors(self) -> list[Any]:
        return []


class Spread(LinearMap):
    """A number at every entry."""

    @property
    def adjoint(self) -> LinearMap:
        return Total(self.shape, self.source)


class Total(LinearMap):
    """The sum of all entries."""

    @property
    def adjoint(self) -> LinearMap:
        return Spread(self.shape, self.source)


class Transpose(LinearMap):
    """Of a matrix."""


@dataclass(frozen=True)
class Scale(LinearMap):
    """The product entry by entry with arrays of the same shape."""

    powers: Powers

    @property
    def factors(self) -> list[Any]:
        return [factor for factor, _ in self.powers]


@dataclass(frozen=True)
class MatrixProduct(LinearMap):
    """A·x, or x·A. A vector stands only on the right, as a column."""

    factor: Any
    on_left: bool
    transposed: bool = False

    @property
    def adjoint(self) -> "MatrixProduct":
        transposed = not self.transposed and not self.factor.is_symmetric
        return MatrixProduct(self.shape, self.source, self.factor, self.on_left, transposed)

    @property
    def factors(self) -> list[Any]:
        return [self.factor]


@dataclass(frozen=True, eq=False)
class Moves(LinearMap):
    """Any other indexing, stacking or summing, by its matrix."""

    matrix: Sparse

    @property
    def adjoint(self) -> LinearMap:
        return Moves(self.shape, self.source, self.matrix.T.tocsr())

    @cached_property
    def key(self) -> tuple[Any, ...]:
        matrix = self.matrix.sorted_indices()
        parts = matrix.indptr.astype(int), matrix.indices.astype(int), matrix.data
        return self.source, self.shape, *(part.tobytes() for part in parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Moves) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def picks(self) -> Array | None:
        """For each entry, the one that it is a copy of, if that is all that happens."""
        is_copy = (np.diff(self.matrix.indptr) == 1).all() and (self.matrix.data == 1).all()
        return self.matrix.indices if is_copy else None

    @cached_property
    def kind(self) -> str:
        """What a person would call it; "" where that is nothing. "rows" sums each row."""
        if self.picks is not None and np.array_equal(self.picks, np.arange(math.prod(self.source))):
            return "reshape"
        return _picking_kind(self) or _ADJOINT_KINDS.get(_picking_kind(self.adjoint), "")


_ADJOINT_KINDS = {"diagonal": "Diag", "as rows": "columns", "as columns": "rows", "index": "place"}
_ADJOINT_KINDS |= {"trace": "identity"}


def _picking_kind(moves: Any) -> str:
    source, shape, picks = moves.source, moves.shape, moves.picks
    if len(source) == 2 and source[0] == source[1]:
        diagonal = np.arange(source[0]) * (source[0] + 1)
        if len(shape) <= 1 and np.array_equal(np.sort(moves.matrix.indices), diagonal):
            if not shape and (moves.matrix.data == 1).all():
                return "trace"
            if picks is not None and np.array_equal(picks, diagonal):
                return "diagonal"
    if picks is None:
        return ""
    if len(shape) == 2 and len(source) == 1:
        for kind, line in zip(("as columns", "as rows"), np.indices(shape), strict=True):
            if np.array_equal(picks, line.ravel()) and line.max() + 1 == source[0]:
                return kind
    return "index" if len(np.unique(picks)) == len(picks) else ""


def gathering(source: Shape, shape: Shape, targets: Any, sources: Any) -> Moves:
    """Each k adds entry sources[k] to entry targets[k]."""
    size = math.prod(shape), math.prod(source)
    return Moves(source, shape, sparse.csr_array((np.ones(len(targets)), (targets, sources)), size))


def picking(source: Shape, picks: Array) -> Moves:
    return gathering(source, picks.shape, np.arange(picks.size), picks.ravel())


def moving_matrix(own: LinearMap) -> Sparse:
    """Of a map that has no factors."""
    if isinstance(own, Moves):
        return own.matrix
    if isinstance(own, Transpose):
        return picking(own.source, numbering(own.source).T).matrix
    return sparse.csr_array(np.ones((math.prod(own.shape), math.prod(own.source))))


Chain: TypeAlias = tuple[LinearMap, ...]


def composed(outer: LinearMap, chain: Chain, on_symmetric: bool = False) -> tuple[float, Chain]:
    """`outer` after `chain`, as a number times a chain. `on_symmetric` says what the chain is applied to."""
    inner = chain[0] if chain else None
    if isinstance(outer, Transpose):
        return _transposed(outer, chain, on_symmetric)
    if isinstance(outer, Scale):
        if isinstance(inner, Scale):
            outer, chain = replace(outer, powers=product(outer.powers, inner.powers)), chain[1:]
        return 1, (outer, *chain) if outer.powers else chain
    if isinstance(outer, MatrixProduct):
        return _multiplied(outer, chain)
    if isinstance(outer, Total) and isinstance(inner, Spread) and math.prod(outer.source) == 1:
        return 1, chain[1:]  # a longer 𝟏ᵀ𝟏 stays, since its value would be a number of this one problem
    if isinstance(outer, Spread) and isinstance(inner, Total) and math.prod(inner.source) == 1:
        is_same = inner.source == outer.shape
        return 1, chain[1:] if is_same else (outer, *chain)
    if inner and not inner.factors and Moves in (type(outer), type(inner)):
        if isinstance(outer, Spread) and math.prod(outer.shape) > 1:
            return 1, (outer, *chain)
        outer = Moves(inner.source, outer.shape, moving_matrix(outer) @ moving_matrix(inner))
        return composed(outer, chain[1:], on_symmetric)
    return _recognised(outer, chain, on_symmetric) if isinstance(outer, Moves) else (1, (outer, *chain))


def _recognised(moves: Moves, chain: Chain, on_symmetric: bool) -> tuple[float, Chain]:
    source, shape, matrix = moves.source, moves.shape, moves.matrix
    if not matrix.nnz:
        return 0, ()
    if source == shape and moves.kind == "reshape":
        return 1, chain
    if matrix.nnz == math.prod(matrix.shape) and np.ptp(matrix.data) == 0:
        simple = (Spread((), shape),) * bool(shape) + (Total(source, ()),) * bool(source)
        return matrix.data[0], simple + chain
    picks = moves.picks if len(source) == 2 and shape == source[::-1] else None
    if picks is not None and np.array_equal(picks, numbering(source).T.ravel()):
        return _transposed(Transpose(source, shape), chain, on_symmetric)
    return 1, (moves, *chain)


def _multiplied(outer: MatrixProduct, chain: Chain) -> tuple[float, Chain]:
    inner = chain[0] if chain else None
    if isinstance(inner, Moves) and inner.kind == "identity" and len(outer.factor.shape) == 2:
        shape = outer.factor.shape
        itself = Scale(shape, shape, frozenset({(outer.factor, 1)})), Spread((), shape), *chain[1:]
        return _transposed(Transpose(shape, outer.shape), itself, False) if outer.transposed else (1, itself)
    is_on_right = not outer.on_left and len(outer.shape) == len(outer.source) == 2
    if is_on_right and isinstance(inner, MatrixProduct) and inner.on_left:  # A·(x·B), whichever came first
        between = inner.source[0], outer.shape[1]
        right = replace(outer, source=inner.source, shape=between)
        return 1, (replace(inner, source=between, shape=outer.shape), right, *chain[1:])
    return 1, (outer, *chain)


def _transposed(outer: Transpose, chain: Chain, on_symmetric: bool) -> tuple[float, Chain]:
    """Moved inwards as far as it goes, so that a symmetric matrix equals its transpose."""
    if not chain:
        return 1, () if on_symmetric else (outer,)
    inner, rest = chain[0], chain[1:]
    if isinstance(inner, Transpose):
        return 1, rest
    if isinstance(inner, Spread):
        return 1, (Spread((), outer.shape), *rest)
    if isinstance(inner, Moves):
        return composed(Moves(inner.source, outer.shape, moving_matrix(outer) @ inner.matrix), rest)
    mirrored: LinearMap
    if isinstance(inner, Scale) and all(factor.is_symmetric for factor in inner.factors):
        mirrored = inner
    elif isinstance(inner, MatrixProduct) and len(inner.factor.shape) == 2:
        mirrored = replace(inner.adjoint, source=inner.source[::-1], shape=outer.shape)
        mirrored = replace(mirrored, on_left=not inner.on_left)
    else:
        return 1, (outer, *chain)
    number, rest = _transposed(Transpose(inner.source, inner.source[::-1]), rest, on_symmetric)
    return number, composed(mirrored, rest)[1]
