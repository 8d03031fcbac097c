"""Powers, p-norms and geometric means, at the exponents as written and not at fractions near them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import fmpq

from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import UNIT, Atom, Cone, Group, NewUnknowns, OnNonnegatives
from dualgap.verifier.programs.atoms.perspectives import exponent, raised, scaled_power
from dualgap.verifier.programs.atoms.quadratic import Squares, size_bounds, squared
from dualgap.verifier.programs.atoms.table import along_axis, reads
from dualgap.verifier.programs.formula import (
    Conjugacy,
    Function,
    Operands,
    at_most,
)
from dualgap.verifier.programs.reals import ZERO, Real, between, power, rational, require, total
from dualgap.verifier.programs.tree import Node, refuse


@dataclass(frozen=True)
class Power(Atom):
    """uᵖ with p > 1: for every u if p is 4, 8, 16, …, and else, as cvxpy defines it, for u ≥ 0 only."""

    p: fmpq

    @property
    def is_even(self) -> bool:
        return self.p.q == 1 and int(self.p.p).bit_count() == 1

    def value(self, u: Group) -> Real:
        require(self.is_even or u[0] >= 0, "the base of a power is negative")
        return between(*(power(size, self.p) for (size,) in size_bounds(u)))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        slope = abs(s[0]) if self.is_even else max(s[0], ZERO)
        require(t > 0 or slope == 0, "a power of weight 0 has a slope")
        return _stationary_value(slope, t, self.p) if slope else ZERO

    def recession(self, d: Group) -> Real:
        return Squares().recession(d)

    def signs(self, count: int) -> tuple[Sequence[int], Sequence[int]]:
        return () if self.is_even else [0], ()

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.triples("power", t, UNIT, u, parameter=1 / self.p)
        if not self.is_even:
            yield Cone("nonnegative", u)

    def in_symbols(self, of: Operands) -> Conjugacy:
        p = self.p
        conjugate = scaled_power(of.s[0] / p, of.t, p / (p - 1), self.is_even) * (p - 1)
        return Conjugacy(raised(of.u[0], p), conjugate)


class Falling(OnNonnegatives):
    """An atom that never rises, and whose slope tends to 0."""

    monotone = -1

    def recession(self, d: Group) -> Real:
        require(d[0] >= 0, "the direction leaves the domain of an atom")
        return ZERO


@dataclass(frozen=True)
class Root(Falling):
    """−uᵖ with 0 < p < 1."""

    p: fmpq

    def value(self, u: Group) -> Real:
        return -power(u[0], self.p)

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(s[0] <= 0, "the slope of a root has the wrong sign")
        return -_stationary_value(-s[0], t, self.p) if t else ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        root = new(1)
        yield Cone.triples("power", u, UNIT, root, parameter=self.p)
        yield Cone("nonnegative", t + root)

    def in_symbols(self, of: Operands) -> Conjugacy:
        return _falling_power(of, self.p, -1)


@dataclass(frozen=True)
class InversePower(Falling):
    """uᵖ with p < 0."""

    p: fmpq

    def value(self, u: Group) -> Real:
        return power(u[0], self.p)

    def conjugate(self, s: Group, t: fmpq) -> Real:
        require(s[0] <= 0, "the slope of an inverse power has the wrong sign")
        return _stationary_value(s[0], t, self.p) if t else ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        yield Cone.triples("power", t, u, UNIT, parameter=1 / (1 - self.p))

    def in_symbols(self, of: Operands) -> Conjugacy:
        return _falling_power(of, self.p, 1)


def _falling_power(of: Operands, p: fmpq, sign: int) -> Conjugacy:
    """sign·uᵖ in symbols, where that is convex and falls."""
    (u,), (s,), t = of.u, of.s, of.t
    x = s * sign / p
    conjugate = scaled_power(x, t, p / (p - 1)) * (p - 1) * sign
    gradient = raised(u, p - 1) * p * sign
    return Conjugacy(raised(u, p) * sign, conjugate, [at_most(s, 0)], gradient, raised(x / t, 1 / (p - 1)))


def _stationary_value(s: fmpq, t: fmpq, p: fmpq) -> Real:
    """s·u − t·uᵖ where its derivative is 0, at s = t·p·uᵖ⁻¹."""
    return t * (p - 1) * power(s / (t * p), p / (p - 1))


@dataclass(frozen=True)
class Norm(Atom):
    """‖u‖ₚ with 1 < p < ∞."""

    p: fmpq

    def value(self, u: Group) -> Real:
        return between(*(power(_sum_of_powers(sizes, self.p), 1 / self.p) for sizes in size_bounds(u)))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        is_inside = (
            _sum_of_powers([abs(slope) / t for slope in s], self.p / (self.p - 1)) <= 1 if t else not any(s)
        )
        require(is_inside, "the slopes of a norm are outside the ball of its dual norm")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        if self.p == 2:
            yield Cone.single("second-order", t, u)
            return
        shares = new(u.size)
        yield Cone.triples("power", shares, t, u, parameter=1 / self.p)
        yield Cone("zero", t - shares.total())

    def in_symbols(self, of: Operands) -> Conjugacy:
        dual_norm = of.each(_norm(self.p / (self.p - 1)), of.s[0])
        return Conjugacy(of.each(_norm(self.p), of.u[0]), domain=[at_most(dual_norm, of.t)])


def _norm(p: fmpq) -> Function:
    options = (("p", 2),) if p == 2 else (("p", float(p)), ("approx", False))
    return Function("pnorm", f"‖{{0}}‖_[{exponent(p)}]", options, is_even=True)


def _sum_of_powers(sizes: Group, p: fmpq) -> Real:
    return total(power(size, p) for size in sizes)


@dataclass(frozen=True)
class GeometricMean(OnNonnegatives):
    """−Π uᵢ^wᵢ, with positive `weights` that add up to 1."""

    weights: tuple[fmpq, ...]
    monotone = -1

    def value(self, u: Group) -> Real:
        return -math.prod(map(power, u, self.weights))

    def conjugate(self, s: Group, t: fmpq) -> Real:
        """By the inequality of the means, Σ(−sᵢ)uᵢ ≥ Π(−sᵢ/wᵢ)^wᵢ · Π uᵢ^wᵢ."""
        mean = -self.value([-slope / weight for slope, weight in zip(s, self.weights, strict=True)])
        require(mean >= t, "the slopes of geo_mean are outside their domain")
        return ZERO

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        means = [(u[place], weight) for place, weight in enumerate(self.weights)]
        if len(means) == 1:
            yield Cone("nonnegative", u)
        while len(means) > 1:
            (first, a), (second, b), *rest = means
            means = [*rest, (new(1), a + b)]
            yield Cone.triples("power", first, second, means[-1][0], parameter=a / (a + b))
        yield Cone("nonnegative", t + means[0][0])

    def data(self) -> Sequence[Node]:
        return [tree.constant(np.array(self.weights, dtype=float))]

    def in_symbols(self, of: Operands) -> Conjugacy:
        (u,), (s,), t = of.u, of.s, of.t
        weights = of.data[0].spread(u.shape, None if of.axis is None else 1 - of.axis)
        shares = [weight / min(self.weights) for weight in self.weights]
        listed = (
            ""
            if max(shares) == 1
            else f"_[{', '.join(map(exponent, self.weights[:5]))}{', …' * (len(shares) > 5)}]"
        )
        mean = Function(
            "geo_mean", f"geomean{listed}({{0}})", (("p", tuple(map(float, shares))), ("approx", False))
        )
        return Conjugacy(-of.each(mean, u), domain=[at_most(t, of.each(mean, -s / weights))])


@reads("Power", "PowerApprox")
def _power(source: Any, u: Node) -> Node:
    p = rational(np.asarray(source.p.value).item())
    name = {2: "square", fmpq(1, 2): "sqrt", -1: "inv_pos"}.get(p, "power")
    if p == 0 or p == 1:
        return u if p else tree.constant(np.ones(u.shape))
    if p == 2 and isinstance(u, tree.Applied) and u.atom == Norm(p):
        return squared(replace(u, name="sum_squares", atom=Squares()))
    if p == 2:
        return squared(tree.at_each_entry(name, Squares(), u))
    if p > 1:
        return tree.at_each_entry(name, Power(p), u)
    return (
        tree.negated(tree.at_each_entry(name, Root(p), u))
        if p > 0
        else tree.at_each_entry(name, InversePower(p), u)
    )


@reads("Pnorm", "PnormApprox")
def _pnorm(source: Any, u: Node) -> Node:
    p = rational(source.original_p)
    if p <= 1:
        refuse(f"pnorm with p = {float(p):g}", "it takes p ≥ 1")
    return along_axis("norm2" if p == 2 else "pnorm", Norm(p), source, u)


@reads("GeoMean", "GeoMeanApprox")
def _geo_mean(source: Any, u: Node) -> Node:
    weights = [rational(weight) for weight in source.p]
    groups = tree.grouped(u.shape, getattr(source, "axis", None))
    is_flat = sum(length > 1 for length in u.shape) <= 1 or isinstance(getattr(source, "axis", None), int)
    if len(weights) != groups.shape[1] or not (is_flat or len(set(weights)) == 1):
        refuse("geo_mean with these weights", "give a vector, without the entries of weight 0")
    atom = GeometricMean(tuple(weight / total(weights) for weight in weights))
    return tree.negated(along_axis("geo_mean", atom, source, u))
