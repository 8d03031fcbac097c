"""A problem as it was written: a tree with exact constants. Arrays are flattened row by row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Matrix
from dualgap.verifier.programs.affine import check_coefficients
from dualgap.verifier.programs.atom import Atom

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Node:
    shape: Shape
    args: tuple["Node", ...]
    source: Any = field(default=None, kw_only=True)  # the cvxpy expression that it was read from, if any

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, eq=False)
class Variable(Node):
    """`entries` numbers the free entries: a symmetric pair shares a number, and a fixed 0 has −1."""

    name: str
    entries: Array


@dataclass(frozen=True, eq=False)
class Constant(Node):
    """A constant or a parameter, dense or sparse. `name` is empty unless the user gave one."""

    values: Matrix
    name: str = ""


@dataclass(frozen=True, eq=False)
class Operation(Node):
    """The arguments of an operation entry by entry have its shape; those of the others have 1 or 2 axes."""

    operator: Literal["add", "negate", "multiply", "divide", "matmul", "transpose"]


@dataclass(frozen=True, eq=False)
class Gathered(Node):
    """Indexing, stacking, summing and the like.

    Each k adds entry sources[k] of the arguments, laid end to end, to entry targets[k].
    """

    name: str
    targets: Array
    sources: Array


@dataclass(frozen=True, eq=False)
class Applied(Node):
    """Entry i is the atom of `signs` times the entries groups[i] of the arguments, laid end to end.

    `plain` is the same function as a person would write it, where that differs: |u| for max(u, −u). Only
    derivations read it, so its atom needs nothing but `in_symbols`.
    """

    name: str  # as the user knows it
    atom: Atom
    groups: Array
    signs: Array
    plain: "Applied | None" = None


@dataclass(frozen=True, eq=False)
class Constraint:
    """`source` is the user's constraint, or the variable whose attribute this is.

    cvxpy's multiplier is `orientation` times the slope in each argument of `cone`.
    """

    source: Any
    cone: Applied
    orientation: int = 1


@dataclass(frozen=True, eq=False)
class Statement:
    objective: Node
    maximise: bool
    constraints: tuple[Constraint, ...]
    variables: tuple[Variable, ...]


def refuse(what: str, why: str) -> NoReturn:
    raise InputError(f"dualgap cannot take {what}: {why}")


def numbering(shape: Shape) -> Array:
    check_coefficients(math.prod(shape))
    return np.arange(math.prod(shape)).reshape(shape)


def grouped(shape: Shape, axis: int | tuple[int, ...] | None) -> Array:
    """One row for each entry that a reduction along `axis` leaves, holding the entries that it joins."""
    axes = list(range(len(shape))) if axis is None or not shape else np.atleast_1d(axis).tolist()
    moved = np.moveaxis(numbering(shape), axes, range(-len(axes), 0))
    return moved.reshape(-1, math.prod(shape[own] for own in axes))


def constant(value: Any) -> Constant:
    return Constant(np.shape(value), (), np.asarray(value))


def picked(name: str, args: Sequence[Node], sources: Array) -> Gathered:
    """An array of the shape of `sources`, which names an entry of the arguments, or is negative for a 0."""
    targets = np.flatnonzero(sources >= 0)
    return Gathered(sources.shape, tuple(args), name, targets, sources.ravel()[targets])


def broadcast(node: Node, shape: Shape) -> Node:
    if node.shape == shape:
        return node
    check_coefficients(math.prod(shape))
    return picked("broadcast", [node], np.broadcast_to(numbering(node.shape), shape))


def summed(node: Node, groups: Array, shape: Shape) -> Gathered:
    return Gathered(shape, (node,), "sum", np.repeat(np.arange(len(groups)), groups.shape[1]), groups.ravel())


def entrywise(operator: Any, *args: Node) -> Operation:
    shape = np.broadcast_shapes(*(arg.shape for arg in args))
    return Operation(shape, tuple(broadcast(arg, shape) for arg in args), operator)


def negated(node: Node) -> Operation:
    return entrywise("negate", node)


def applied(
    name: str, atom: Atom, shape: Shape, args: Sequence[Node], groups: Array, signs: Any = 1
) -> Applied:
    return Applied(
        shape, tuple(args), name, atom, groups, np.broadcast_to(signs, groups.shape[1]).astype(float)
    )


def at_each_entry(name: str, atom: Atom, *args: Node, signs: Any = 1) -> Applied:
    """The atom of one entry from each argument, broadcast."""
    shape = np.broadcast_shapes(*(arg.shape for arg in args))
    groups = numbering((len(args), math.prod(shape))).T
    return applied(name, atom, shape, [broadcast(arg, shape) for arg in args], groups, signs)


def as_scalar(node: Node) -> Node:
    return node if node.shape == () else picked("reshape", [node], np.zeros((), int))


def symmetric_entries(shape: Shape) -> Array:
    """Numbers from 0 for the entries of symmetric matrices, which mirror images share."""
    numbers = numbering(shape)
    return np.unique(np.minimum(numbers, numbers.swapaxes(-1, -2)), return_inverse=True)[1].reshape(shape)
