"""The terms in which an atom states its conjugate in symbols. No bound rests on this.

derive/ supplies the formulas, and turns what an atom makes of them into cvxpy, text and LaTeX.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol


class Formula(Protocol):
    """An array in symbols. `*` and `/` go entry by entry, and a number stands for an array of it."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def is_constant(self) -> bool: ...
    def __neg__(self) -> "Formula": ...
    def __add__(self, other: Any) -> "Formula": ...
    def __sub__(self, other: Any) -> "Formula": ...
    def __mul__(self, other: Any) -> "Formula": ...
    def __truediv__(self, other: Any) -> "Formula": ...
    def __rtruediv__(self, other: Any) -> "Formula": ...
    def __matmul__(self, other: Any) -> "Formula": ...
    def summed(self, axis: int | None = None) -> "Formula": ...
    def spread(self, shape: tuple[int, ...], axis: int | None = None) -> "Formula": ...

    def common_entry(self) -> "Formula | None":
        """The number that each entry is, if they are all the same one."""

    def new(self) -> "Formula":
        """A new variable of the same shape."""

    def called(
        self, function: "Function", others: Sequence[Any], shape: tuple[int, ...], axis: int | None
    ) -> "Formula": ...


@dataclass(frozen=True)
class Condition:
    """a ≤ b, or a = b; a ⪰ 0; or x^α·y^(1−α) ≥ |z| for the sides (x, y, z) and α the `exponent`."""

    relation: Literal["≤", "=", "⪰", "power"]
    sides: tuple[Any, ...]
    exponent: Any = None


def at_most(left: Any, right: Any) -> Condition:
    return Condition("≤", (left, right))


def equal(left: Any, right: Any) -> Condition:
    return Condition("=", (left, right))


@dataclass(frozen=True)
class Function:
    """cvxpy's function `name` with its keyword `options`. One that is only ever printed has no name.

    It is printed by `pattern`, in which {0} is an argument, {0:factor} and {0:tight} are one that may
    need brackets in a product or under a power, and ^[…] and _[…] are raised and lowered. Without a
    pattern it is printed as its `definition`.

    A perspective t·f(x/t) is its
    definition where t is a positive constant. For any other t, `epigraph` gives a variable that stands in
    for it, and the conditions on that variable.
    """

    name: str
    pattern: str = ""
    options: tuple[tuple[str, Any], ...] = ()
    is_even: bool = False
    is_perspective: bool = False
    summed: "Function | None" = None  # the sum of its entries, where that has a notation of its own
    definition: Callable[..., Formula] | None = field(default=None, compare=False)
    epigraph: Callable[..., tuple[Formula, Sequence[Condition]]] | None = field(default=None, compare=False)

    def __call__(self, first: Formula, *others: Any) -> Formula:
        """Entry by entry."""
        return first.called(self, others, first.shape, None)

    def of_all(self, first: Formula, *others: Any) -> Formula:
        """One number for the whole array."""
        return first.called(self, others, (), None)


@dataclass(frozen=True)
class Operands:
    """An atom's arguments u, the slopes s in them, its weight t, and its `Atom.data`.

    t has an entry for each group. An argument has the shape of t, or holds its groups along `axis`.
    """

    u: Sequence[Formula]
    s: Sequence[Formula]
    t: Formula
    data: Sequence[Formula] = ()
    axis: int | None = None

    def total(self, x: Formula) -> Formula:
        """The sum of each group."""
        return x if x.shape == self.t.shape else x.summed(self.axis)

    def spread(self, x: Formula) -> Formula:
        """Each group's number, at all its entries in the first argument."""
        return x.spread(self.u[0].shape, self.axis)

    def each(self, function: Function, x: Formula) -> Formula:
        """The function of each group."""
        return x.called(function, (), self.t.shape, self.axis)


@dataclass(frozen=True)
class Conjugacy:
    """The atom g(u) as it is written, and (t·g)*(s): the sum of the entries of `conjugate`, on `domain`.

    A constraint is written as a Condition. A constant argument's slope may be left out, if `conjugate`
    allows for the argument. `maximiser` is the first u that is not constant, where sᵀu − t·g(u) is greatest.
    That holds for every s if g has a `gradient`, and otherwise where the domain's inequalities are strict.
    """

    written: Formula | Condition
    conjugate: Formula | int = 0
    domain: Sequence[Condition] = ()
    gradient: Formula | None = None
    maximiser: Formula | None = None
