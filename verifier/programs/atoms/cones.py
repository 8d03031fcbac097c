"""Constraints, as atoms that are 0 on a cone and +∞ off it. Their conjugates are 0 on the polar cone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import fmpq

from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import Atom, Cone, Group, NewUnknowns
from dualgap.verifier.programs.atoms.exponential import RelativeEntropy
from dualgap.verifier.programs.atoms.powers import GeometricMean, Norm
from dualgap.verifier.programs.atoms.spectral import as_matrix, each_matrix
from dualgap.verifier.programs.atoms.table import reads
from dualgap.verifier.programs.eigenvalues import is_semidefinite
from dualgap.verifier.programs.formula import (
    Condition,
    Conjugacy,
    Operands,
    at_most,
    equal,
)
from dualgap.verifier.programs.reals import ZERO, Real, rational, require
from dualgap.verifier.programs.tree import Constraint, Node, refuse


class Nonpositive(Atom):
    """u ≤ 0."""

    monotone, is_constraint = 1, True

    def value(self, u: Group) -> Real:
        require(u[0] <= 0, "an inequality is not met")
        return ZERO

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(s[0] >= 0, "the multiplier of an inequality is negative")
        return ZERO

    def signs(self, count: int) -> tuple[Sequence[int], Sequence[int]]:
        return (), [0]

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone("nonnegative", -u)

    def in_symbols(self, of: Operands) -> Conjugacy:
        return Conjugacy(at_most(of.u[0], 0), domain=[at_most(0, of.s[0])])


class Zero(Atom):
    """u = 0."""

    is_constraint = True

    def value(self, u: Group) -> Real:
        require(u[0] == 0, "an equality is not met exactly")
        return ZERO

    def conjugate(self, s: Group, t: fmpq) -> Real:
        return ZERO

    def signs(self, count: int) -> tuple[Sequence[int], Sequence[int]]:
        return [0], [0]

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone("zero", -u)

    def in_symbols(self, of: Operands) -> Conjugacy:
        return Conjugacy(equal(of.u[0], 0))


class Semidefinite(Atom):
    """The symmetric part of the matrix u is positive semidefinite, as cvxpy defines it."""

    is_constraint = on_matrices = True

    def value(self, u: Group) -> Real:
        matrix = as_matrix(u)
        require(is_semidefinite(matrix + matrix.T), "a matrix is not proved to be semidefinite")
        return ZERO

    def conjugate(self, s: Group, t: fmpq) -> Real:
        slopes = as_matrix(s)
        is_inside = (slopes == slopes.T).all() and is_semidefinite(-slopes)
        require(is_inside, "the multiplier of a semidefinite constraint is not proved to be semidefinite")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.single("semidefinite", u)

    def in_symbols(self, of: Operands) -> Conjugacy:
        return Conjugacy(Condition("⪰", (of.u[0],)), domain=[Condition("⪰", (-of.s[0],))])


@dataclass(frozen=True)
class Epigraph(Atom):
    """g(x) ≤ r for u = (r, x), where g(λx) = λ·g(x)."""

    g: Atom
    is_constraint = True

    def value(self, u: Group) -> Real:
        require(self.g.value(u[1:]) <= u[0], "a point is not proved to be inside its cone")
        return ZERO

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(s[0] <= 0, "the multiplier of a cone is outside the dual cone")
        return self.g.conjugate(s[1:], -s[0])

    def signs(self, count: int) -> tuple[Sequence[int], Sequence[int]]:
        return [1 + place for place in self.g.signs(count - 1)[0]], ()

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        return self.g.cones(u[1:], u[0], new)

    def in_symbols(self, of: Operands) -> Conjugacy:
        inner = replace(of, u=of.u[1:], s=of.s[1:], t=-of.s[0])
        # With the slopes as its arguments, g finds none of them constant, and leaves no slope out.
        domain = self.g.in_symbols(replace(inner, u=inner.s)).domain
        return Conjugacy(at_most(self.g.in_symbols(inner).written, of.u[0]), domain=domain)


@dataclass(frozen=True)
class PowerCone(Atom):
    """x^α·y^(1−α) ≥ |z|, as derivations write it."""

    alpha: fmpq
    is_constraint = True

    def in_symbols(self, of: Operands) -> Conjugacy:
        (x, y, z), alpha = of.s, self.alpha
        polar = Condition("power", (-x / alpha, -y / (1 - alpha), -z), alpha)
        return Conjugacy(Condition("power", tuple(of.u), alpha), domain=[polar])


def at_most_zero(source: Any, u: Node) -> Constraint:
    return Constraint(source, tree.at_each_entry("inequality", Nonpositive(), u))


@reads("NonNeg")
def at_least_zero(source: Any, u: Node) -> Constraint:
    return Constraint(source, tree.at_each_entry("inequality", Nonpositive(), u, signs=-1), -1)


@reads("Zero")
def _zero(source: Any, u: Node) -> Constraint:
    return Constraint(source, tree.at_each_entry("equality", Zero(), u))


@reads("Inequality", "NonPos")
def _inequality(source: Any, *sides: Node) -> Constraint:
    return at_most_zero(source, difference(*sides) if sides[1:] else sides[0])


@reads("Equality")
def _equality(source: Any, left: Node, right: Node) -> Constraint:
    return _zero(source, difference(left, right))


def difference(left: Node, right: Node) -> Node:
    return tree.entrywise("add", left, tree.negated(right))


@reads("PSD")
def semidefinite(source: Any, u: Node) -> Constraint:
    return Constraint(source, each_matrix("PSD", Semidefinite(), u.shape[:-2], u, u.shape[-1]), -1)


@reads("SOC")
def _second_order(source: Any, t: Node, X: Node) -> Constraint:
    if not X.size:
        refuse("a SOC of an empty expression", "write t >= 0 for a cone that has only its t")
    groups = np.column_stack([np.arange(t.size), t.size + tree.grouped(X.shape, source.axis)])
    return Constraint(source, tree.applied("SOC", Epigraph(Norm(fmpq(2))), t.shape, [t, X], groups), -1)


@reads("ExpCone")
def _exponential(source: Any, x: Node, y: Node, z: Node) -> Constraint:
    """y·exp(x/y) ≤ z is y·ln(y/z) ≤ −x."""
    cone = tree.at_each_entry("ExpCone", Epigraph(RelativeEntropy()), x, y, z, signs=[-1, 1, 1])
    return Constraint(source, cone, -1)


@reads("PowCone3D")
def _power_cone(source: Any, x: Node, y: Node, z: Node) -> Constraint:
    """x^α·y^(1−α) ≥ |z| is two cones, −x^α·y^(1−α) ≤ ±z."""
    alpha, *others = np.unique(source.alpha.value)
    if others:
        refuse("a PowCone3D with several exponents", "write one constraint for each exponent")
    atom = Epigraph(GeometricMean((rational(alpha), 1 - rational(alpha))))
    xs, ys, zs, negatives = tree.numbering((4, x.size))
    groups = np.vstack([np.column_stack([bounds, xs, ys]) for bounds in (zs, negatives)])
    cone = tree.applied("PowCone3D", atom, (2, *x.shape), [x, y, z, tree.negated(z)], groups)
    plain = tree.at_each_entry("PowCone3D", PowerCone(rational(alpha)), x, y, z)
    return Constraint(source, replace(cone, plain=plain), -1)
