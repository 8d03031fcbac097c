"""Exponentials, logarithms and entropies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flint import fmpq

from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import UNIT, Atom, Cone, Group, NewUnknowns, OnNonnegatives
from dualgap.verifier.programs.atoms.piecewise_linear import Maximum
from dualgap.verifier.programs.atoms.powers import Falling
from dualgap.verifier.programs.atoms.quadratic import Squares
from dualgap.verifier.programs.atoms.table import along_axis, reads
from dualgap.verifier.programs.formula import (
    Condition,
    Conjugacy,
    Formula,
    Function,
    Operands,
    at_most,
    equal,
)
from dualgap.verifier.programs.reals import ZERO, Real, exp, log, relative_entropy, require, total, upper
from dualgap.verifier.programs.tree import Node

EXP, LOG = Function("exp", "exp({0})"), Function("log", "ln({0})")
REL_ENTR = Function("rel_entr", definition=lambda x, y: x * LOG(x / y))


def _above_entropy(x: Formula, y: Formula) -> tuple[Formula, list[Condition]]:
    z = x.new()
    return z, [at_most(REL_ENTR(x, y), z)]


def _entropy(of: Operands, x: Formula, y: Formula) -> Formula:
    """x ln(x/y). Under a multiplier both may be 0, where a solver's last digit would make it infinite."""
    return (REL_ENTR if of.t.is_constant else replace(REL_ENTR, name="", epigraph=_above_entropy))(x, y)


def _above_exponential(x: Formula, t: Formula) -> tuple[Formula, list[Condition]]:
    z = x.new()
    return z, [at_most(REL_ENTR(t, z), -x)]


SCALED_EXP = Function(
    "scaled_exp", is_perspective=True, definition=lambda x, t: t * EXP(x / t), epigraph=_above_exponential
)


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

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        return Conjugacy(EXP(u), _entropy(of, s, t) - s, [at_most(0, s)], EXP(u), LOG(s / t))


class NegativeLogarithm(Falling):
    """−ln u."""

    def value(self, u: Group) -> Real:
        return -log(u[0])

    def conjugate(self, s: Group, t: fmpq) -> Real:
        return relative_entropy(t, -s[0]) - t

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.triples("exponential", -t, UNIT, u)

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        return Conjugacy(-LOG(u), _entropy(of, t, -s) - t, [at_most(s, 0)], -1 / u, -t / s)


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

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        return Conjugacy(u * LOG(u), SCALED_EXP(s - t, t), (), LOG(u) + 1, EXP(s / t - 1))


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

    def in_symbols(self, of: Operands) -> Conjugacy:
        (x, y), (s, r), t = of.u, of.s, of.t
        if y.is_constant:
            return Conjugacy(REL_ENTR(x, y), y * SCALED_EXP(s - t, t), (), LOG(x / y) + 1, y * EXP(s / t - 1))
        return Conjugacy(REL_ENTR(x, y), domain=[at_most(REL_ENTR(t, -r), t - s)])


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

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        written = LOG(of.total(EXP(u)))
        return Conjugacy(written, _entropy(of, s, of.spread(t)), [at_most(0, s), equal(of.total(s), t)])


class Softplus(Atom):
    """ln(1 + eᵘ), as derivations write it. Its conjugate is the entropy of a coin, negated."""

    monotone = 1

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        return Conjugacy(
            Function("logistic", "ln(1 + exp({0}))")(u),
            _entropy(of, s, t) + _entropy(of, t - s, t),
            [at_most(0, s), at_most(s, t)],
            gradient=EXP(u) / (EXP(u) + 1),
            maximiser=LOG(s / (t - s)),
        )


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
    node = tree.at_each_entry("logistic", LogSumExp(), u, tree.constant(0.0))
    return replace(node, plain=tree.at_each_entry("logistic", Softplus(), u))
