"""Maxima, absolute values and sums of the largest entries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import fmpq

from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine, check_coefficients
from dualgap.verifier.programs.atom import Atom, Cone, Group, NewUnknowns
from dualgap.verifier.programs.atoms.table import along_axis, reads
from dualgap.verifier.programs.flattening import exact_values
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
    lower,
    rational,
    require,
    total,
    upper,
    vector,
)
from dualgap.verifier.programs.tree import Node

NORM_1 = Function("norm1", "‖{0}‖_[1]", is_even=True)
ABS = Function("abs", "|{0}|", is_even=True, summed=NORM_1)
POS = Function("pos", "max(0, {0})")


class Maximum(Atom):
    """max uᵢ."""

    monotone = 1

    def value(self, u: Group) -> Real:
        return between(max(map(lower, u)), max(map(upper, u)))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(min(s) >= 0 and total(s) == t, "the slopes of a maximum are not shares of its weight")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone("nonnegative", t - u)

    def in_symbols(self, of: Operands) -> Conjugacy:
        if len(of.u) == 1:
            domain = [at_most(0, of.s[0]), equal(of.total(of.s[0]), of.t)]
            return Conjugacy(of.each(Function("max", "max({0})"), of.u[0]), domain=domain)
        pieces = sorted(zip(of.u, of.s, strict=True), key=lambda piece: not piece[0].is_constant)
        (first, *others), (share, *shares) = zip(*pieces, strict=True)
        places = ", ".join(f"{{{place}}}" for place in range(len(pieces)))
        written = Function("maximum", f"max({places})")(first, *others)
        rest, signs = of.t - sum(shares[1:], shares[0]), [at_most(0, s) for s in shares]
        if not first.is_constant:
            return Conjugacy(written, domain=[at_most(0, share), *signs, equal(share, rest)])
        kink = first if len(others) == 1 else None
        return Conjugacy(written, -(first * rest), [*signs, at_most(0, rest)], maximiser=kink)


class LargestSize(Atom):
    """max |uᵢ|, as derivations write it."""

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        if u.shape == t.shape:
            return Conjugacy(ABS(u), domain=[at_most(-t, s), at_most(s, t)], maximiser=u * 0)
        written = of.each(Function("norm_inf", "‖{0}‖_[∞]", is_even=True), u)
        return Conjugacy(written, domain=[at_most(of.each(NORM_1, s), t)])


@dataclass(frozen=True)
class SumLargest(Atom):
    """The sum of the `count` largest entries, of which the last may count in part."""

    count: fmpq
    monotone = 1

    def value(self, u: Group) -> Real:
        def of_ends(ends: Iterator[fmpq]) -> fmpq:
            descending = enumerate(sorted(ends, reverse=True))
            return total(min(self.count - place, 1) * end for place, end in descending if place < self.count)

        return between(of_ends(map(lower, u)), of_ends(map(upper, u)))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        is_inside = min(s) >= 0 and max(s) <= t and total(s) == self.count * t
        require(is_inside, "the slopes of sum_largest are outside their domain")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        threshold, excess = new(1), new(u.size)
        yield Cone("nonnegative", Affine.stack([excess, excess + threshold - u]))
        yield Cone("zero", t - threshold * self.count - excess.total())

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        k = float(self.count)
        written = of.each(Function("sum_largest", f"sumlargest_[{k:g}]({{0}})", (("k", k),)), u)
        domain = [at_most(0, s), at_most(s, of.spread(t)), equal(of.total(s), t * self.count)]
        return Conjugacy(written, domain=domain)


@reads("maximum")
def _maximum(source: Any, *args: Node) -> Node:
    return tree.at_each_entry("maximum", Maximum(), *args)


@reads("minimum")
def _minimum(source: Any, *args: Node) -> Node:
    return tree.negated(tree.at_each_entry("minimum", Maximum(), *args, signs=-1))


@reads("max")
def _max(source: Any, u: Node) -> Node:
    return along_axis("max", Maximum(), source, u)


@reads("min")
def _min(source: Any, u: Node) -> Node:
    return tree.negated(along_axis("min", Maximum(), source, u, -1))


@reads("abs")
def _abs(source: Any, u: Node) -> Node:
    return _largest_size("abs", u, u.shape, tree.numbering((u.size, 1)))


@reads("norm1")
def _norm1(source: Any, u: Node) -> Node:
    return tree.summed(_abs(source, u), tree.grouped(u.shape, source.axis), source.shape)


@reads("norm_inf")
def _norm_inf(source: Any, u: Node) -> Node:
    return _largest_size("norm_inf", u, source.shape, tree.grouped(u.shape, source.axis))


def _largest_size(name: str, u: Node, shape: tree.Shape, groups: Any) -> Node:
    signs = np.repeat([1, -1], groups.shape[1])
    largest = tree.applied(name, Maximum(), shape, [u], np.hstack([groups, groups]), signs)
    return replace(largest, plain=tree.applied(name, LargestSize(), shape, [u], groups))


def under_positive_part(node: Node) -> Node | None:
    """u, if `node` is max(u, 0) with a 0 that has no name and cannot change."""
    if not (isinstance(node, tree.Applied) and node.name == "maximum" and len(node.args) == 2):
        return None
    for u, other in (node.args, node.args[::-1]):
        zero = other.args[0] if isinstance(other, tree.Gathered) and other.name == "broadcast" else other
        if not isinstance(zero, tree.Constant) or zero.name or zero.source.parameters():
            continue
        if not abs(zero.values).max():
            return u
    return None


@reads("cummax")
def _cummax(source: Any, u: Node) -> Node:
    """Each entry is the maximum of its whole line, with itself standing in for the entries after it."""
    lines = tree.grouped(u.shape, source.axis)
    check_coefficients(lines.size * lines.shape[1])
    places, groups = np.arange(lines.shape[1]), np.empty((u.size, lines.shape[1]), int)
    groups[lines] = lines[:, np.minimum(places[:, None], places)]
    return tree.applied("cummax", Maximum(), source.shape, [u], groups)


@reads("sum_largest")
def _sum_largest(source: Any, u: Node) -> Node:
    count = min(rational(source.k), fmpq(u.size // source.size))
    return along_axis("sum_largest", SumLargest(count), source, u)


@reads("dotsort")
def _dotsort(source: Any, u: Node, weights: Node) -> Node:
    """By parts: the least weight times the sum, and each step between weights times a sum of the largest."""
    descending = sorted([*exact_values(weights, "a weight of dotsort"), *[ZERO] * (u.size - weights.size)])[
        ::-1
    ]
    everything = tree.numbering((1, u.size))
    terms: list[tuple[fmpq, Node]] = [(descending[-1], tree.summed(u, everything, ()))]
    for count in range(1, u.size):
        if step := descending[count - 1] - descending[count]:
            check_coefficients(len(terms) * u.size)
            terms.append((step, tree.applied("dotsort", SumLargest(fmpq(count)), (), [u], everything)))
    weighted = (tree.entrywise("multiply", tree.constant(vector([c]).reshape(())), term) for c, term in terms)
    return tree.entrywise("add", *weighted)
