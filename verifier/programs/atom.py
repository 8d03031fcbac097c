"""What an entry of the table of atoms says."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from flint import fmpq

from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.formula import (
    Conjugacy,
    Operands,
)
from dualgap.verifier.programs.reals import Real

Group: TypeAlias = Sequence[Real]
NewUnknowns: TypeAlias = Callable[[int], Affine]
UNIT = Affine.constant(np.ones(1))


@dataclass(frozen=True, eq=False)
class Cone:
    """`entries` lie in cones of one kind, `dimension` entries to a cone. Only solvers read this.

    "exponential" is y·exp(x/y) ≤ z, and "power" is x^α·y^(1−α) ≥ |z| with α the `parameter`. "squares" is
    (t, u) with t ≥ uᵀQu, where Q is the `parameter` or else I. "semidefinite" holds a whole matrix.
    """

    kind: Literal["zero", "nonnegative", "second-order", "squares", "exponential", "power", "semidefinite"]
    entries: Affine
    dimension: int = 1
    parameter: Any = None

    @staticmethod
    def single(kind: Any, *parts: Affine, parameter: Any = None) -> "Cone":
        entries = Affine.stack(parts)
        return Cone(kind, entries, entries.size, parameter)

    @staticmethod
    def triples(kind: Any, *parts: Affine, parameter: Any = None) -> "Cone":
        """One cone for each entry of the three parts, which are broadcast."""
        count = max(part.size for part in parts)
        entries = Affine.stack([part.repeated(count) for part in parts])
        return Cone(kind, entries[np.arange(3 * count).reshape(3, count).T], 3, parameter)


@dataclass(frozen=True)
class Atom:
    """A closed convex function g of a group of numbers; a concave atom is the negative of one.

    A method raises NotProved where its result is +∞, or cannot be shown to be finite.
    """

    monotone: ClassVar[int] = 0  # 1 if g never falls as an entry grows, and −1 if it never rises
    is_constraint: ClassVar[bool] = False  # g is 0 on a cone, and +∞ off it
    on_matrices: ClassVar[bool] = False  # a group is a matrix, row by row

    def value(self, u: Group) -> Real:
        raise NotImplementedError

    def conjugate(self, s: Group, t: fmpq) -> Real:
        """At least (t·g)*(s) = sup sᵀu − t·g(u) over the domain of g, for rational s and t ≥ 0."""
        raise NotImplementedError

    def minorant(self, multiplier: Group, t: fmpq) -> tuple[Group, Real]:
        """The slope s and a number c with t·g(u) ≥ sᵀu − c. For most atoms the multiplier is the slope."""
        return multiplier, self.conjugate(multiplier, t)

    def recession(self, d: Group) -> Real:
        """An r with g(u + λd) ≤ g(u) + λr for all u and λ ≥ 0. This one holds where g(λu) = λ·g(u)."""
        return self.value(d)

    def signs(self, count: int) -> tuple[Sequence[int], Sequence[int]]:
        """Which of the `count` entries are at least 0 all over the domain, and which at most 0."""
        return (), ()

    def shift(self) -> Group:
        """Where g is convex only to within rounding: its minorants may be too high by t·Σ shift·(u − v)²."""
        return ()

    def cones(self, u: Affine, t: Affine, new: NewUnknowns) -> Iterator[Cone]:
        """g(u) ≤ t, for solvers; a constraint has no t. No bound rests on this."""
        raise NotImplementedError

    def in_symbols(self, of: Operands) -> Conjugacy:
        """g, its conjugate and that conjugate's domain, for a derivation. No bound rests on this."""
        raise NotImplementedError

    def data(self) -> Sequence[Any]:
        """The trees of the constants that `in_symbols` needs beside the arguments."""
        return ()


class OnNonnegatives(Atom):
    """An atom that is defined only where no entry is negative."""

    def signs(self, count: int) -> tuple[Sequence[int], Sequence[int]]:
        return range(count), ()
