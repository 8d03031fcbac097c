"""Functions of a matrix's eigenvalues or singular values. A group holds the matrix row by row."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq

from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array
from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import Atom, Cone, Group, NewUnknowns
from dualgap.verifier.programs.atoms.table import reads
from dualgap.verifier.programs.eigenvalues import (
    identity,
    integer_product,
    is_semidefinite,
    smallest_eigenvalue,
    unit_scaled,
)
from dualgap.verifier.programs.formula import (
    Condition,
    Conjugacy,
    Function,
    Operands,
    at_most,
    equal,
)
from dualgap.verifier.programs.reals import (
    ZERO,
    Real,
    between,
    dot,
    is_rational,
    rationals,
    require,
    sqrt,
    total,
    upper,
    vector,
)
from dualgap.verifier.programs.tree import Node

MAX_SIDE = 150  # of a semidefinite cone: an interior-point step takes its sixth power
SIGMA_MAX = Function("sigma_max", "σ_[max]({0})", is_even=True)
NUCLEAR_NORM = Function("normNuc", "‖{0}‖_[*]", is_even=True)


def as_matrix(u: Group, rows: int | None = None) -> Array:
    """Square, unless `rows` says otherwise."""
    require(all(map(is_rational, u)), "a matrix holds an irrational number")
    return vector(u).reshape(rows or math.isqrt(len(u)), -1)


def mirrored(u: Affine) -> Affine:
    side = math.isqrt(u.size)
    return u[tree.numbering((side, side)).T]


def each_matrix(name: str, atom: Atom, shape: tree.Shape, u: Node, side: int) -> tree.Applied:
    """The atom of each matrix in the last two axes of `u`. Its cone has `side` rows."""
    if side > MAX_SIDE:
        raise LimitError(f"{name} needs a semidefinite cone of {side:,} rows, past the limit of {MAX_SIDE}")
    return tree.applied(name, atom, shape, [u], tree.grouped(u.shape, (-2, -1) if len(u.shape) > 2 else None))


class LargestEigenvalue(Atom):
    """Of a matrix that must be symmetric."""

    on_matrices = True

    def value(self, u: Group) -> Real:
        matrix = as_matrix(u)
        require((matrix == matrix.T).all(), "the argument of lambda_max is not exactly symmetric")
        return -between(*smallest_eigenvalue(-matrix))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        slopes = as_matrix(s)
        is_inside = slopes.trace() == t and is_semidefinite(slopes + slopes.T)
        require(is_inside, "the slopes of lambda_max are outside their domain")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        side = math.isqrt(u.size)
        yield Cone.single("semidefinite", _on_diagonal(t, side) - u)
        yield Cone("zero", (u - mirrored(u))[np.triu(np.ones((side, side), bool), 1).ravel()])

    def in_symbols(self, of: Operands) -> Conjugacy:
        domain = [Condition("⪰", (of.s[0],)), equal(of.each(Function("trace", "tr({0})"), of.s[0]), of.t)]
        return Conjugacy(of.each(Function("lambda_max", "λ_[max]({0})"), of.u[0]), domain=domain)


@dataclass(frozen=True)
class LargestSingularValue(Atom):
    rows: int
    on_matrices = True

    def value(self, u: Group) -> Real:
        low, high = smallest_eigenvalue(-_gram(as_matrix(u, self.rows)))
        return between(sqrt(-high), sqrt(-low))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(NuclearNorm(self.rows).value(s) <= t, "the slopes of sigma_max are outside their domain")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield _bordered(_on_diagonal(t, self.rows), u, _on_diagonal(t, u.size // self.rows))

    def in_symbols(self, of: Operands) -> Conjugacy:
        return Conjugacy(of.each(SIGMA_MAX, of.u[0]), domain=[at_most(of.each(NUCLEAR_NORM, of.s[0]), of.t)])


@dataclass(frozen=True)
class NuclearNorm(Atom):
    """The sum of the singular values."""

    rows: int
    on_matrices = True

    def value(self, u: Group) -> Real:
        """With A = Σ aᵢbᵢᵀ + E, at most Σ‖aᵢ‖‖bᵢ‖ + √rank·‖E‖; and at least ⟨A, W⟩/‖W‖₂ for any W."""
        matrix = as_matrix(u, self.rows)
        rounded, scale = unit_scaled(matrix)
        left, values, right = np.linalg.svd(rounded, full_matrices=False)
        a, b = rationals(left * values), rationals(right)
        error = (matrix / scale - a @ b).ravel()
        parts = total(
            sqrt(dot(first, first) * dot(second, second)) for first, second in zip(a.T, b, strict=True)
        )
        polar = integer_product(left, right).ravel()
        least = dot(u, polar) / upper(LargestSingularValue(self.rows).value(polar.tolist()))
        return between(least, scale * (parts + sqrt(len(values) * dot(error, error))))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        gram = _gram(as_matrix(s, self.rows))
        require(
            is_semidefinite(t * t * identity(len(gram)) - gram),
            "the slopes of normNuc are outside their domain",
        )
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        sides = self.rows, u.size // self.rows
        first, second = (new(side * (side + 1) // 2)[tree.symmetric_entries((side, side))] for side in sides)
        yield _bordered(first, u, second)
        yield Cone("zero", t * 2 - first[:: sides[0] + 1].total() - second[:: sides[1] + 1].total())

    def in_symbols(self, of: Operands) -> Conjugacy:
        return Conjugacy(of.each(NUCLEAR_NORM, of.u[0]), domain=[at_most(of.each(SIGMA_MAX, of.s[0]), of.t)])


def _gram(matrix: Array) -> Array:
    """The smaller of AAᵀ and AᵀA."""
    return matrix @ matrix.T if matrix.shape[0] <= matrix.shape[1] else matrix.T @ matrix


def _on_diagonal(t: Affine, side: int) -> Affine:
    return t.combined(side * side, np.arange(side) * (side + 1), np.zeros(side, int))


def _bordered(first: Affine, u: Affine, second: Affine) -> Cone:
    """[first, u; uᵀ, second] is semidefinite."""
    m, n = math.isqrt(first.size), math.isqrt(second.size)
    border = tree.numbering((m, n)) + m * m
    places = np.block([[tree.numbering((m, m)), border], [border.T, tree.numbering((n, n)) + m * m + m * n]])
    return Cone.single("semidefinite", Affine.stack([first, u, second])[places])


@reads("lambda_max")
def _lambda_max(source: Any, u: Node) -> Node:
    return each_matrix("lambda_max", LargestEigenvalue(), source.shape, u, u.shape[-1])


@reads("sigma_max")
def _sigma_max(source: Any, u: Node) -> Node:
    return each_matrix("sigma_max", LargestSingularValue(u.shape[-2]), source.shape, u, sum(u.shape[-2:]))


@reads("normNuc")
def _nuclear_norm(source: Any, u: Node) -> Node:
    return each_matrix("normNuc", NuclearNorm(u.shape[-2]), source.shape, u, sum(u.shape[-2:]))
