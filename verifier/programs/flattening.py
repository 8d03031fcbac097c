"""A tree multiplied out, exactly: each atom of an affine map of the variables and of earlier atoms."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from dualgap.core.elementary import BITS, precision
from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array
from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import MAX_COLUMNS, Affine, check_coefficients
from dualgap.verifier.programs.atom import Atom
from dualgap.verifier.programs.reals import ONE, NotProved, is_rational, rationals, vector
from dualgap.verifier.programs.tree import Node, refuse

INFINITY = MAX_COLUMNS  # the column of an infinite constant, until its inequality is found to be open
LARGEST_COEFFICIENT = 10**300
MAX_ENTRIES = 10**11  # of one array, however sparse


@dataclass(frozen=True, eq=False)
class Block:
    """One atom or constraint, on `count` groups. `argument` has them one after the other.

    An atom's values are the unknowns `columns`. One that `is_constant` is an irrational number.
    `owner` numbers the constraint in which it first stands, and is None in the objective.
    """

    node: tree.Applied
    argument: Affine
    columns: Array
    owner: int | None
    is_constant: bool = False

    @property
    def atom(self) -> Atom:
        return self.node.atom

    @property
    def shape(self) -> tuple[int, int]:
        count, entries = self.node.groups.shape
        return count, entries


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise `objective`(z). z holds 1, the variables' free entries and the atoms' values.

    `blocks` has each atom before its users, and `variables` each variable's columns, with −1 for a fixed 0.
    """

    statement: tree.Statement
    objective: Affine
    blocks: tuple[Block, ...]
    variables: dict[tree.Variable, Array]
    free: int  # the free entries are the columns 1 to `free`
    width: int

    def feasibility(self, constraints: Collection[int] | None = None) -> "Program":
        """Some of the constraints, or all, with the objective 0. The domains of its atoms still count."""
        needed, blocks = np.zeros(self.width, bool), []
        for block in reversed(self.blocks):
            is_condition = block.atom.is_constraint or any(block.atom.signs(block.shape[1]))
            is_kept = block.owner is None or constraints is None or block.owner in constraints
            if (is_condition and is_kept) or needed[block.columns].any():
                needed[block.argument.columns] = True
                blocks.append(block)
        return replace(self, objective=Affine.constant(np.zeros(1)), blocks=tuple(reversed(blocks)))


def flatten(statement: tree.Statement) -> Program:
    """A maximum becomes the minimum of the negative."""
    flattener = _Flattener(statement.variables)
    free = flattener.width - 1
    with precision(BITS):
        objective = _finite(flattener.affine(statement.objective))
        for flattener.owner, constraint in enumerate(statement.constraints):
            flattener.constrain(constraint.cone)
    objective = -objective if statement.maximise else objective
    return Program(statement, objective, tuple(flattener.blocks), flattener.variables, free, flattener.width)


def exact_constant(node: Node, role: str) -> Affine:
    """The value of a tree without variables. `role` says what it is, for the refusal of any other."""
    with precision(BITS):
        return _rational_constant(_Flattener(()).affine(node), role)


def exact_values(node: Node, role: str) -> Array:
    return exact_constant(node, role).at(vector([ONE]))


class _Flattener:
    def __init__(self, variables: Sequence[tree.Variable]) -> None:
        self.width = 1
        self.owner: int | None = None
        self.blocks: list[Block] = []
        self.seen: dict[Node, Affine] = {}
        self.constant_columns = {0}
        self.variables: dict[tree.Variable, Array] = {}
        for variable in variables:
            columns = np.append(self._columns(int(variable.entries.max()) + 1), -1)
            self.variables[variable] = columns[variable.entries]

    def constrain(self, cone: tree.Applied) -> None:
        argument = self._argument(cone)
        if cone.atom.monotone > 0:  # "≤ 0" holds by itself in a row with −∞
            argument = _without_open_rows(argument)
        self.blocks.append(Block(cone, _finite(argument), np.zeros(0, int), self.owner))

    def affine(self, node: Node) -> Affine:
        if node not in self.seen:
            if node.size > MAX_ENTRIES:
                raise LimitError(f"an array of {node.size:,} entries is past the limit of {MAX_ENTRIES:,}")
            self.seen[node] = self._affine(node)
        return self.seen[node]

    def _affine(self, node: Node) -> Affine:
        if isinstance(node, tree.Variable):
            if node not in self.variables:
                refuse(f"the variable {node.name} here", "a constant is needed")
            return Affine.unknowns(self.variables[node].ravel())
        if isinstance(node, tree.Constant):
            return _constant(node)
        if isinstance(node, tree.Applied):
            return self._atom(node)
        args = [self.affine(arg) for arg in node.args]
        if isinstance(node, tree.Gathered):
            return Affine.stack(args).combined(node.size, node.targets, node.sources)
        assert isinstance(node, tree.Operation)
        return _operation(node, args)

    def _argument(self, node: tree.Applied) -> Affine:
        entries = Affine.stack([self.affine(arg) for arg in node.args])
        size, signs = node.groups.size, np.tile(node.signs, len(node.groups))
        return entries.combined(size, np.arange(size), node.groups.ravel(), signs)

    def _atom(self, node: tree.Applied) -> Affine:
        argument = _finite(self._argument(node))
        if argument.is_constant:
            try:
                groups = argument.at(vector([ONE])).reshape(node.groups.shape)
                values = vector(node.atom.value(group) for group in groups.tolist())
            except NotProved as failure:
                refuse(f"{node.name} of this constant", str(failure))
            if all(map(is_rational, values)):
                return Affine.constant(values)
        columns = self._columns(node.size)
        is_constant = all(column in self.constant_columns for column in argument.columns)
        if is_constant:
            self.constant_columns.update(columns.tolist())
        self.blocks.append(Block(node, argument, columns, self.owner, is_constant))
        return Affine.unknowns(columns)

    def _columns(self, count: int) -> Array:
        self.width += count
        if self.width > MAX_COLUMNS:
            raise LimitError(f"the variables and atoms have more entries than the limit of {MAX_COLUMNS:,}")
        return np.arange(self.width - count, self.width)


def _constant(node: tree.Constant) -> Affine:
    if sparse.issparse(node.values):
        entries = node.values.tocoo()
        rows, values = np.ravel_multi_index(entries.coords, node.shape), entries.data
    else:
        rows, values = np.arange(node.size), node.values.ravel()
    if values.dtype == object:
        return Affine.constant(values)
    is_infinite = np.isinf(values)
    return Affine.of(node.size, rows, is_infinite * INFINITY, np.where(is_infinite, np.sign(values), values))


def _finite(value: Affine) -> Affine:
    if (value.columns == INFINITY).any():
        refuse("infinity in the problem's data", "only an inequality's open bound may be infinite")
    if value.values.dtype == object and np.abs(value.values).max(initial=0) > LARGEST_COEFFICIENT:
        raise LimitError("a product of the problem's constants is past the limit of 1e300; rescale them")
    return value


def _without_open_rows(argument: Affine) -> Affine:
    """Each reads −1 ≤ 0, which has slack, so that its multiplier must be 0."""
    is_infinite = argument.columns == INFINITY
    if not is_infinite.any() or (argument.values[is_infinite] > 0).any():
        return argument
    is_open = np.isin(np.arange(argument.size), argument.rows[is_infinite])
    kept = np.flatnonzero(~is_open)
    return argument.combined(argument.size, kept, kept) - Affine.constant(is_open * 1.0)


def _rational_constant(value: Affine, role: str) -> Affine:
    if not _finite(value).is_constant:
        refuse(
            f"{role} that is not a rational constant",
            "write any xᵀPx as cp.quad_form, and give a constant such as cp.sqrt(2) by its .value",
        )
    return value.merged()


def _operation(node: tree.Operation, args: Sequence[Affine]) -> Affine:
    if node.operator == "add":
        return Affine.sum(args)
    if node.operator == "negate":
        return -args[0]
    if node.operator == "transpose":
        rows, columns = np.divmod(args[0].rows, node.shape[0])
        return Affine.of(node.size, columns * node.shape[1] + rows, args[0].columns, args[0].values)
    if node.operator == "divide":
        divisor = _rational_constant(args[1], "a divisor")
        if len(divisor.rows) < node.size:
            refuse("a division by zero", "every entry of a divisor must differ from 0")
        values = divisor.values
        inverses = values if (np.abs(values) == 1).all() else 1 / rationals(values)
        return args[0].combined(node.size, divisor.rows, divisor.rows, inverses)
    side = 0 if args[0].is_constant else 1
    factor, other = _rational_constant(args[side], "a product with a factor"), args[1 - side]
    if node.operator == "multiply":
        return other.combined(node.size, factor.rows, factor.rows, factor.values)
    return _matrix_product(node, factor, other, side)


def _matrix_product(node: tree.Operation, factor: Affine, other: Affine, side: int) -> Affine:
    """(height × inner) @ (inner × length), of which the constant `factor` is on the left if `side` is 0."""
    inner = node.args[0].shape[-1]
    height, length = node.args[0].size // inner, node.args[1].size // inner
    copies = height if side else length
    check_coefficients(len(factor.rows) * copies)
    each = np.arange(copies)
    if side == 0:
        i, k = np.divmod(factor.rows[:, None], inner)
        targets, sources = i * length + each, k * length + each
    else:
        k, j = np.divmod(factor.rows[:, None], length)
        targets, sources = each * length + j, each * inner + k
    return other.combined(node.size, targets.ravel(), sources.ravel(), np.repeat(factor.values, copies))
