"""Arrays in symbols: sums of (number) × (scalars) × (chain of linear maps) applied to a base.

A base is an unknown, a call of a function of unknowns, or the number 1: the array y is y∘(1 at each entry).
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from dualgap.derive.linear_maps import (
    NO_POWERS,
    Chain,
    LinearMap,
    MatrixProduct,
    Moves,
    Powers,
    Scale,
    Spread,
    Total,
    Transpose,
    composed,
    in_order,
    picking,
    product,
    reciprocal,
)
from dualgap.derive.symbols import Datum, Symbol, Unknown
from dualgap.verifier.programs.formula import Function
from dualgap.verifier.programs.tree import Shape, numbering

BRACKETS = Function("", "{0}")  # makes a factor of any expression
_serials = count(10**12)  # after every symbol


@dataclass(frozen=True)
class Call:
    function: Function
    args: tuple["Expression", ...]
    shape: Shape
    axis: int | None = None
    serial: int = field(default_factory=lambda: next(_serials), compare=False)
    is_signs = False

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*(arg.symbols for arg in self.args))

    @cached_property
    def is_symmetric(self) -> bool:
        return self.function == BRACKETS and self.args[0].is_symmetric


Factor: TypeAlias = Datum | Unknown | Call


@dataclass(frozen=True)
class Term:
    scalars: Powers = NO_POWERS
    maps: Chain = ()
    base: Unknown | Call | None = None

    @cached_property
    def factors(self) -> list[Factor]:
        inner = [factor for own in self.maps for factor in own.factors]
        return [*(factor for factor, _ in self.scalars), *inner, *([self.base] if self.base else [])]

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*(factor.symbols for factor in self.factors))


class Expression:
    """Terms that cancel are dropped, and the others keep their order. It is the atoms' `Formula`."""

    def __init__(self, shape: Shape, terms: Iterable[tuple[Term, Fraction]] = ()) -> None:
        sums: dict[Term, Fraction] = {}
        for term, number in terms:
            sums[term] = sums[term] + number if term in sums else number
        self.shape, self.size = shape, math.prod(shape)
        self.terms = {term: number for term, number in sums.items() if number}

    @staticmethod
    def of(value: Any, shape: Shape = ()) -> "Expression":
        """A number, a factor or an expression. A single number is spread to `shape`."""
        if isinstance(value, Unknown | Call) and any(isinstance(own, Unknown) for own in value.symbols):
            value = Expression(value.shape, [(Term(base=value), Fraction(1))])
        elif isinstance(value, Datum | Call):
            value = Expression.of(1, value.shape).scaled(frozenset({(value, 1)}), value.shape)
        elif not isinstance(value, Expression):
            number = Fraction(int(value.p), int(value.q)) if hasattr(value, "q") else Fraction(value)
            value = Expression((), [(Term(), number)])
        return value.mapped(Spread((), shape)) if shape and not value.shape else value

    @staticmethod
    def sum(shape: Shape, parts: Iterable["Expression"]) -> "Expression":
        return Expression(shape, [pair for part in parts for pair in part.terms.items()])

    @cached_property
    def _key(self) -> tuple[Shape, frozenset[tuple[Term, Fraction]]]:
        return self.shape, frozenset(self.terms.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*(term.symbols for term in self.terms))

    @cached_property
    def unknowns(self) -> list[Unknown]:
        return sorted((own for own in self.symbols if isinstance(own, Unknown)), key=lambda own: own.serial)

    @property
    def is_constant(self) -> bool:
        return not self.unknowns

    @property
    def is_kept(self) -> bool:
        """Whether it holds a Parameter whose value may change."""
        return any(isinstance(own, Datum) and own.kept is not None for own in self.symbols)

    @property
    def is_symmetric(self) -> bool:
        return len(self.shape) == 2 and self.shape[0] == self.shape[1] and self == self.T

    @property
    def T(self) -> "Expression":
        """With the last two axes swapped."""
        if len(self.shape) > 2:
            return self.mapped(picking(self.shape, numbering(self.shape).swapaxes(-1, -2)))
        return self.mapped(Transpose(self.shape, self.shape[::-1]))

    @property
    def bare(self) -> Unknown | Call | None:
        """The base, if the expression is no more than that."""
        ((term, number),) = self.terms.items() if len(self.terms) == 1 else [(Term(), 0)]
        return term.base if number == 1 and not (term.maps or term.scalars) else None

    def where(self, is_wanted: Callable[[Term], bool]) -> "Expression":
        return Expression(self.shape, [pair for pair in self.terms.items() if is_wanted(pair[0])])

    def __add__(self, other: Any) -> "Expression":
        other = Expression.of(other, self.shape)
        return Expression.sum(other.shape, [Expression.of(self, other.shape), other])

    def __neg__(self) -> "Expression":
        return self.times(Fraction(-1))

    def __sub__(self, other: Any) -> "Expression":
        return self + -Expression.of(other)

    def __mul__(self, other: Any) -> "Expression":
        factor, value = sorted((self, Expression.of(other)), key=lambda side: side._rank_as_factor())
        return value._by(factor, inverse=False)

    def __truediv__(self, other: Any) -> "Expression":
        return self._by(Expression.of(other), inverse=True)

    def __rtruediv__(self, other: Any) -> "Expression":
        return Expression.of(other) / self

    def __matmul__(self, other: "Expression") -> "Expression":
        """A constant matrix times a vector."""
        return other.mapped(MatrixProduct(other.shape, self.shape[:1], self.as_factor(), on_left=True))

    def times(self, number: Fraction, scalars: Powers = NO_POWERS) -> "Expression":
        terms = self.terms.items()
        if scalars:
            return Expression(
                self.shape, [(replace(t, scalars=product(t.scalars, scalars)), n * number) for t, n in terms]
            )
        return Expression(self.shape, [(term, own * number) for term, own in terms])

    def scaled(self, powers: Powers, shape: Shape) -> "Expression":
        """Times factors of that shape."""
        return self.mapped(Scale(shape, shape, powers)) if shape else self.times(Fraction(1), powers)

    def mapped(self, *chain: LinearMap) -> "Expression":
        value = self
        for outer in reversed(chain):
            terms = []
            for term, number in value.terms.items():
                multiple, maps = composed(outer, term.maps, term.base is not None and term.base.is_symmetric)
                terms.append((Term(term.scalars, maps, term.base), number * Fraction(multiple)))
            value = Expression(outer.shape, terms)
        return value

    def picked(self, picks: Any) -> "Expression":
        return self.mapped(picking(self.shape, np.asarray(picks)))

    def reshaped(self, shape: Shape) -> "Expression":
        return self if shape == self.shape else self.picked(numbering(shape))

    def summed(self, axis: int | None = None) -> "Expression":
        if axis is not None:
            return self.mapped(_spreading(self.shape, axis).adjoint)
        return self.mapped(Total(self.shape, ())) if self.shape else self

    def spread(self, shape: Shape, axis: int | None = None) -> "Expression":
        if self.shape in ((), shape):
            return Expression.of(self, shape)
        return self.reshaped(shape) if axis is None else self.mapped(_spreading(shape, axis))

    def common_entry(self) -> "Expression | None":
        if not self.shape:
            return self
        if not all(term.maps and isinstance(term.maps[0], Spread) for term in self.terms):
            return None
        return self.inside() if self.terms else Expression(())

    @property
    def outermost(self) -> LinearMap | None:
        """The map that all terms begin with, if there is one."""
        first, *others = {term.maps[:1] for term in self.terms} or [()]
        return first[0] if first and not others else None

    def inside(self) -> "Expression":
        """What the outermost map is applied to, where all terms have the same one."""
        shape = next((term.maps[0].source for term in self.terms), self.shape)
        return Expression(shape, [(replace(term, maps=term.maps[1:]), n) for term, n in self.terms.items()])

    def new(self) -> "Expression":
        return Expression.of(Unknown(self.shape))

    def called(
        self, function: Function, others: Sequence[Any], shape: Shape, axis: int | None
    ) -> "Expression":
        if function.is_even and not self.terms and not others:
            return Expression(shape)
        first = self.up_to_sign() if function.is_even else self
        return Expression.of(Call(function, (first, *map(Expression.of, others)), shape, axis))

    def up_to_sign(self) -> "Expression":
        """It, or its negative if every unknown has a minus."""
        numbers = [number for term, number in self.terms.items() if term.base] or self.terms.values()
        return -self if all(number < 0 for number in numbers) else self

    def as_factor(self) -> Factor:
        for factor in (factor for term in self.terms for factor in term.factors):
            if factor.shape == self.shape and self == Expression.of(factor):
                return factor
        return Call(BRACKETS, (self,), self.shape)

    def _rank_as_factor(self) -> tuple[bool, bool, bool]:
        is_plain = len(self.terms) <= 1 and all(len(term.maps) <= 2 for term in self.terms)
        return not self.is_constant, self.common_entry() is None, self.is_constant and not is_plain

    def _by(self, other: "Expression", inverse: bool) -> "Expression":
        value = Expression.of(self, other.shape)
        if not other.terms and not inverse:
            return Expression(value.shape)
        other = entry if (entry := other.common_entry()) is not None else other
        number, scalars, powers = Fraction(1), NO_POWERS, NO_POWERS
        if len(other.terms) == 1:
            ((term, number),) = other.terms.items()
            scalars, maps = term.scalars, term.maps
            if maps and isinstance(maps[0], Scale):
                powers, maps = maps[0].powers, maps[1:]
            other = Expression(other.shape, [(Term(maps=maps, base=term.base), Fraction(1))])
        if other != Expression.of(1, other.shape):
            powers = product(powers, frozenset({(other.as_factor(), 1)}))
        if inverse:
            number, scalars, powers = 1 / number, reciprocal(scalars), reciprocal(powers)
        return value.times(number, scalars).scaled(powers, other.shape)

    def by_base(self) -> dict[Any, "Expression"]:
        terms = defaultdict(list)
        for term, number in self.terms.items():
            terms[term.base].append((term, number))
        return {base: Expression(self.shape, own) for base, own in terms.items()}

    def pulled_back(self, multiplier: "Expression") -> Iterable[tuple[Any, "Expression"]]:
        """The slope of multiplierᵀself in the base of each term."""
        for term, number in self.terms.items():
            adjoints = [own.adjoint for own in reversed(term.maps)]
            yield term.base, multiplier.mapped(*adjoints).times(number, term.scalars)

    def substituted(self, values: Mapping[Any, "Expression"]) -> "Expression":
        if not any(unknown in values for unknown in self.unknowns):
            return self
        return self.rewritten(values.get)

    def rewritten(self, rule: Callable[[Any], "Expression | None"]) -> "Expression":
        """With each factor for which `rule` gives an expression replaced, from the inside out."""

        def changed(factor: Factor) -> Expression | None:
            if isinstance(factor, Call):
                first, *others = args = tuple(arg.rewritten(rule) for arg in factor.args)
                if factor.function == BRACKETS:
                    return None if args == factor.args else first
                if args != factor.args:
                    new = first.called(factor.function, others, factor.shape, factor.axis)
                    return (rule(new.as_factor()) if new.terms else None) or new
            return rule(factor)

        return Expression.sum(self.shape, (self._rebuilt(*pair, changed) for pair in self.terms.items()))

    def _rebuilt(self, term: Term, number: Fraction, changed: Callable[[Factor], Any]) -> "Expression":
        new = {factor: value for factor in term.factors if (value := changed(factor)) is not None}
        if not new:
            return Expression(self.shape, [(term, number)])

        def times(value: Expression, powers: Powers) -> Expression:
            for factor, power in in_order(powers):
                for _ in range(abs(power)):
                    value = value._by(new.get(factor) or Expression.of(factor), inverse=power < 0)
            return value

        value = Expression.of(1 if term.base is None else new.get(term.base, term.base))
        for own in reversed(term.maps):
            value = times(value, own.powers) if isinstance(own, Scale) else value.mapped(own)
        return times(value, term.scalars).times(number)


def _spreading(shape: Shape, axis: int) -> Moves:
    """A vector, repeated along that axis of a matrix."""
    return picking((shape[1 - axis],), np.indices(shape)[1 - axis])
