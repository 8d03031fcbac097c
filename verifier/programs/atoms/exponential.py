"""Exponentials, logarithms and entropies."""

from collections.abc import Iterator
from typing import Any

from flint import fmpq

from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import UNIT, Atom, Cone, Group, NewUnknowns, OnNonnegatives
from dualgap.verifier.programs.atoms.piecewise_linear import Maximum
from dualgap.verifier.programs.atoms.powers import Falling
from dualgap.verifier.programs.atoms.quadratic import Squares
from dualgap.verifier.programs.atoms.table import along_axis, reads
from dualgap.verifier.programs.reals import ZERO, Real, exp, log, relative_entropy, require, total, upper
from dualgap.verifier.programs.tree import Node


class Exponential(Atom):
    """eᵘ."""

    monotone = 1

    def value(self, u: Group) -> Real:
        return exp(u[0])

    def conjugate(self, s: Group, t: fmpq) -> Real:
        return relative_entropy(s[0], t) - s[0]

    def recession(self, d: Group) -> Real:
        require(d[0] <= 0, "an exponential grows along the direction")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.triples("exponential", u, UNIT, t)


class NegativeLogarithm(Falling):
    """−ln u."""

    def value(self, u: Group) -> Real:
        return -log(u[0])

    def conjugate(self, s: Group, t: fmpq) -> Real:
        return relative_entropy(t, -s[0]) - t

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.triples("exponential", -t, UNIT, u)


class NegativeEntropy(OnNonnegatives):
    """u ln u."""

    def value(self, u: Group) -> Real:
        return relative_entropy(u[0], fmpq(1))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(t > 0 or s[0] <= 0, "an entropy of weight 0 has a positive slope")
        return t * exp(s[0] / t - 1) if t else ZERO

    def recession(self, d: Group) -> Real:
        return Squares().recession(d)

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.triples("exponential", -t, u, UNIT)


class RelativeEntropy(OnNonnegatives):
    """x ln(x/y) for u = (x, y)."""

    def value(self, u: Group) -> Real:
        return relative_entropy(*u)

    def conjugate(self, s: Group, t: fmpq) -> Real:
        """For a fixed y the best x leaves y times the entropy's conjugate, and y is any number from 0 up."""
        require(
            NegativeEntropy().conjugate(s[:1], t) + s[1] <= 0,
            "the slopes of rel_entr are outside their domain",
        )
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.triples("exponential", -t, u[0], u[1])


class LogSumExp(Atom):
    """ln Σ exp uᵢ."""

    monotone = 1

    def value(self, u: Group) -> Real:
        largest = max(map(upper, u))
        return largest + log(total(exp(value - largest) for value in u))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(total(s) == t, "the slopes of log_sum_exp do not add up to its weight")
        return total(relative_entropy(slope, t) for slope in s)

    def recession(self, d: Group) -> Real:
        return Maximum().value(d)

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        shares = new(u.size)
        yield Cone.triples("exponential", u - t, UNIT, shares)
        yield Cone("nonnegative", UNIT - shares.total())


@reads("exp")
def _exp(source: Any, u: Node) -> Node:
    return tree.at_each_entry("exp", Exponential(), u)


@reads("log")
def _log(source: Any, u: Node) -> Node:
    return tree.negated(tree.at_each_entry("log", NegativeLogarithm(), u))


@reads("log1p")
def _log1p(source: Any, u: Node) -> Node:
    return _log(source, tree.entrywise("add", tree.constant(1.0), u))


@reads("entr")
def _entr(source: Any, u: Node) -> Node:
    return tree.negated(tree.at_each_entry("entr", NegativeEntropy(), u))


@reads("rel_entr")
def _rel_entr(source: Any, x: Node, y: Node) -> Node:
    return tree.at_each_entry("rel_entr", RelativeEntropy(), x, y)


@reads("kl_div")
def _kl_div(source: Any, x: Node, y: Node) -> Node:
    return tree.entrywise("add", _rel_entr(source, x, y), tree.negated(x), y)


@reads("log_sum_exp")
def _log_sum_exp(source: Any, u: Node) -> Node:
    return along_axis("log_sum_exp", LogSumExp(), source, u)


@reads("logistic")
def _logistic(source: Any, u: Node) -> Node:
    return tree.at_each_entry("logistic", LogSumExp(), u, tree.constant(0.0))
