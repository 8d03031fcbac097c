"""Squares, quadratic forms and the Huber function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from flint import fmpq

from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import Atom, Cone, Group, NewUnknowns
from dualgap.verifier.programs.atoms.perspectives import (
    QUAD_OVER_LIN,
    SQUARE,
    SUM_SQUARES,
    conjugate_of_squares,
    scaled_power,
)
from dualgap.verifier.programs.atoms.piecewise_linear import POS, under_positive_part
from dualgap.verifier.programs.atoms.table import along_axis, reads
from dualgap.verifier.programs.eigenvalues import coupled_blocks, semidefinite_shift
from dualgap.verifier.programs.flattening import exact_constant, exact_values
from dualgap.verifier.programs.formula import (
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
    lower,
    rationals,
    require,
    upper,
    vector,
    zeros,
)
from dualgap.verifier.programs.tree import Node, refuse

QUAD_FORM = Function("quad_form", "{0:tight}ᵀ{1:factor}·{0:tight}", is_even=True)


def size_bounds(u: Group) -> tuple[list[fmpq], list[fmpq]]:
    """The least and the most that each |uᵢ| can be."""
    ends = [(lower(value), upper(value)) for value in u]
    return [max(low, -high, ZERO) for low, high in ends], [max(-low, high) for low, high in ends]


class Squares(Atom):
    """Σuᵢ²."""

    def value(self, u: Group) -> Real:
        return between(*(dot(sizes, sizes) for sizes in size_bounds(u)))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(t > 0 or not any(s), "a square of weight 0 has a slope")
        return dot(s, s) / (4 * t) if t else ZERO

    def recession(self, d: Group) -> Real:
        require(not any(d), "a square grows along the direction")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.single("squares", t, u)

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        written = SQUARE(u) if u.shape == t.shape else of.each(SUM_SQUARES, u)
        return Conjugacy(written, conjugate_of_squares(of), (), u * 2, s / of.spread(t) / 2)


class PositiveSquares(Atom):
    """Σ max(0, uᵢ)², as derivations write it: one multiplier serves both atoms."""

    monotone = 1

    def in_symbols(self, of: Operands) -> Conjugacy:
        squares = Squares().in_symbols(replace(of, u=[POS(of.u[0])]))
        return replace(squares, domain=[at_most(0, of.s[0])], gradient=None)


def squared(node: tree.Applied) -> tree.Applied:
    """A node of `Squares`, with its plain form if it squares a positive part."""
    u = under_positive_part(node.args[0])
    return node if u is None else replace(node, plain=replace(node, atom=PositiveSquares(), args=(u,)))


class SquaresOverLinear(Atom):
    """Σxᵢ²/y for u = (x, y) with y > 0, and 0 at the origin."""

    def value(self, u: Group) -> Real:
        squares, y = Squares().value(u[:-1]), u[-1]
        require(y > 0 or (y == 0 and squares == 0), "the denominator of quad_over_lin is not positive")
        return squares / y if y > 0 else ZERO

    def conjugate(self, s: Group, t: fmpq) -> Real:
        is_inside = s[-1] <= 0 and dot(s[:-1], s[:-1]) + 4 * t * s[-1] <= 0
        require(is_inside, "the slopes of quad_over_lin are outside their domain")
        return ZERO

    def signs(self, count: int) -> tuple[Sequence[int], Sequence[int]]:
        return [count - 1], ()

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.single("second-order", t + u[-1], t - u[-1], u[:-1] * 2)

    def in_symbols(self, of: Operands) -> Conjugacy:
        (x, y), (s, r), t = of.u, of.s, of.t
        if t.shape:
            squares = of.total(scaled_power(s, of.spread(t), fmpq(2), is_even=True))
        else:
            squares = QUAD_OVER_LIN.of_all(s, t)
        return Conjugacy(of.total(SQUARE(x)) / y, domain=[at_most(squares / 4, -r)])


@dataclass(frozen=True)
class WrittenForm(Atom):
    """uᵀPu as derivations write it, for a semidefinite P. Its slope is P·m, so it needs no inverse."""

    P: Node

    def data(self) -> Sequence[Node]:
        return [self.P]

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        (P,), m = of.data, s.new()
        conjugate = QUAD_FORM.of_all(m, P) / t / 4
        return Conjugacy(QUAD_FORM.of_all(u, P), conjugate, [equal(P @ m, s)], P @ u * 2, m / t / 2)


@dataclass(frozen=True)
class QuadraticForm(Atom):
    """uᵀQu, where Q is symmetric and Q + diag(`shifts`) is semidefinite. Its multiplier is a point v.

    The minorant is the tangent at v, which needs no inverse of Q: uᵀQu = 2vᵀQu − vᵀQv + (u − v)ᵀQ(u − v).
    """

    matrix: Affine  # column j of Q is its column j
    shifts: tuple[fmpq, ...]
    written: Node = field(compare=False)  # the matrix as the user gave it

    def value(self, u: Group) -> Real:
        return dot(u, self.matrix.at(vector(u)))

    def minorant(self, multiplier: Group, t: fmpq) -> tuple[Group, Real]:
        image = t * self.matrix.at(vector(multiplier))
        return list(2 * image), dot(multiplier, image)

    def recession(self, d: Group) -> Real:
        require(not self.matrix.at(vector(d)).any(), "a quadratic form grows along the direction")
        return ZERO

    def shift(self) -> Group:
        return self.shifts

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.single("squares", t, u, parameter=self.matrix)


@dataclass(frozen=True)
class Huber(Atom):
    """u² where |u| ≤ M, else 2M|u| − M²."""

    M: fmpq
    written: Node | None = field(default=None, compare=False)  # M as the user gave it

    def value(self, u: Group) -> Real:
        M = self.M
        return between(*(size * size if size <= M else M * (2 * size - M) for (size,) in size_bounds(u)))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(abs(s[0]) <= 2 * self.M * t, "the slope of huber is outside its domain")
        return Squares().conjugate(s, t)

    def recession(self, d: Group) -> Real:
        return 2 * self.M * abs(d[0])

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        above, below = new(1), new(1)  # how far u is past ±M
        yield Cone("nonnegative", Affine.stack([above, below]))
        yield Cone.single("squares", t - (above + below) * (2 * self.M), u - above + below)

    def data(self) -> Sequence[Node]:
        return [self.written or tree.constant(float(self.M))]

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        (M,) = of.data
        written = Function("huber", "huber({0}, {1})", is_even=True)(u, M)
        domain = [at_most(-t * M * 2, s), at_most(s, t * M * 2)]
        return Conjugacy(written, conjugate_of_squares(of), domain, maximiser=s / t / 2)


@reads("quad_over_lin")
def _quad_over_lin(source: Any, x: Node, y: Node) -> Node:
    if source.args[1].variables():
        groups = tree.grouped(x.shape, source.axis)
        groups = np.column_stack([groups, np.full(len(groups), x.size)])
        return tree.applied("quad_over_lin", SquaresOverLinear(), source.shape, [x, y], groups)
    (divisor,) = exact_values(y, "a denominator of quad_over_lin")
    if not divisor > 0:
        refuse(f"quad_over_lin with the denominator {float(divisor):g}", "it must be positive")
    squares = squared(along_axis("sum_squares", Squares(), source, x))
    is_plain = isinstance(y, tree.Constant) and not y.name and not source.args[1].parameters()
    return squares if divisor == 1 and is_plain else tree.entrywise("divide", squares, tree.as_scalar(y))


@reads("QuadForm")
def _quad_form(source: Any, x: Node, P: Node) -> Node:
    entries = exact_constant(P, "a matrix of quad_form")
    rows, columns = np.divmod(entries.rows, x.size)
    matrix, mirror = (Affine.of(x.size, *pair, entries.values) for pair in ((rows, columns), (columns, rows)))
    if not all(map(np.array_equal, *((m.rows, m.columns, m.values) for m in (matrix, mirror)))):
        matrix = ((matrix + mirror) * fmpq(1, 2)).merged()
    is_concave = rationals(matrix.values[matrix.rows == matrix.columns]).sum() < 0
    matrix, shifts = -matrix if is_concave else matrix, zeros(x.size)
    for coupled, block in coupled_blocks(matrix):
        if (shift := semidefinite_shift(block)) is None:
            refuse("this quad_form", "its matrix has eigenvalues of both signs, so it is not convex")
        shifts[coupled] = shift
    atom = QuadraticForm(matrix, tuple(shifts) if shifts.any() else (), P)
    form = along_axis("quad_form", atom, source, x)
    return tree.negated(form) if is_concave else form


@reads("huber", "HuberAtom")
def _huber(source: Any, u: Node) -> Node:
    M = rationals(np.asarray(source.M.value)).item()
    if not M >= 0:
        refuse("huber with a negative M", "it must be at least 0")
    written = tree.Constant((), (), np.asarray(float(M)), source=source.M)
    return tree.at_each_entry("huber", Huber(M, written), u)
