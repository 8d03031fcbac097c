"""The verifier's tree of a problem, as expressions in symbols. Each atom's value is an unknown of its own."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.elementwise.elementwise import Elementwise
from scipy import sparse

from dualgap.core.numbers import Matrix, dense
from dualgap.derive.algebra import Call, Expression
from dualgap.derive.building import value_of
from dualgap.derive.linear_maps import (
    gathering,
)
from dualgap.derive.matrices import matrix_product
from dualgap.derive.symbols import Datum, Unknown
from dualgap.verifier.programs import tree
from dualgap.verifier.programs.atoms.powers import Norm
from dualgap.verifier.programs.atoms.quadratic import Squares, WrittenForm
from dualgap.verifier.programs.formula import Function
from dualgap.verifier.programs.reading import given_name
from dualgap.verifier.programs.tree import Node, refuse


def without_proof(source: Any, read: Callable[[Any], Node]) -> Node | None:
    """What a derivation reads more freely than a proof may: any constant, and a quad_form's matrix."""
    if source.variables():
        if type(source) is not cp.QuadForm or source.args[1].variables():
            return None
        x, P = map(read, source.args)
        is_concave = source.args[1].value.diagonal().sum() < 0
        atom = WrittenForm(tree.negated(P) if is_concave else P)
        form = tree.applied("quad_form", atom, source.shape, [x], tree.grouped(x.shape, None))
        return tree.negated(form) if is_concave else form
    has_symbols = source.parameters() or any(map(given_name, source.constants()))
    if isinstance(source, Promote) or (has_symbols and isinstance(source, AffAtom)):
        return None
    is_printed = has_symbols and isinstance(source, Elementwise)
    with np.errstate(all="ignore"):
        values = source.value if sparse.issparse(source.value) else np.reshape(source.value, source.shape)
    return tree.Constant(source.shape, tuple(map(read, source.args if is_printed else ())), values)


@dataclass(frozen=True, eq=False)
class Use:
    """An atom where it stands: the unknown for its `value`, and its arguments."""

    node: tree.Applied
    value: Unknown
    args: tuple[Expression, ...]


class Translator:
    def __init__(self, keep_parameters: bool) -> None:
        self.keep_parameters = keep_parameters
        self.variables: dict[tree.Variable, Unknown] = {}
        self.uses: list[Use] = []  # each atom before its users
        self.data: dict[Any, Datum] = {}
        self.seen: dict[Node, Expression] = {}

    def expression(self, node: Node) -> Expression:
        if node not in self.seen:
            self.seen[node] = self._expression(node)
        return self.seen[node]

    def _expression(self, node: Node) -> Expression:
        if isinstance(node, tree.Variable):
            is_symmetric = len(node.shape) == 2 and node.source.is_symmetric()
            self.variables[node] = Unknown(node.shape, given_name(node.source), is_symmetric)
            return Expression.of(self.variables[node])
        if isinstance(node, tree.Constant):
            return self._constant(node)
        if isinstance(node, tree.Applied):
            node = node.plain or node
            if isinstance(node.atom, Norm | Squares) and node.size == 1 and _is_reshaped(node.args[0]):
                node = replace(node, args=node.args[0].args)  # the order of the entries does not matter
            args = tuple(self.expression(arg) for arg in node.args)
            self.uses.append(Use(node, Unknown(node.shape), args))
            return Expression.of(self.uses[-1].value)
        args = tuple(self.expression(arg) for arg in node.args)
        if isinstance(node, tree.Gathered):
            return _gathered(node, args)
        assert isinstance(node, tree.Operation)
        if node.operator == "add":
            return Expression.sum(node.shape, args)
        if node.operator in ("negate", "transpose"):
            return -args[0] if node.operator == "negate" else args[0].T
        if not args[1].is_constant and (node.operator == "divide" or not args[0].is_constant):
            refuse("a product or quotient of variables", "write any xᵀPx as cp.quad_form")
        if node.operator == "divide" and not value_of(args[1]).all():
            refuse("a division by zero", "every entry of a divisor must differ from 0")
        if node.operator == "matmul":
            return matrix_product(args[0], args[1], node.shape)
        return args[0] * args[1] if node.operator == "multiply" else args[0] / args[1]

    def _constant(self, node: tree.Constant) -> Expression:
        source = node.source
        name = given_name(source) if isinstance(source, cp.Constant | cp.Parameter) else ""
        kept = source if self.keep_parameters and source is not None and source.parameters() else None
        if not sparse.issparse(node.values) and node.values.dtype == object:
            return Expression.of(node.values.item())
        values = sparse.csr_array(node.values) if sparse.issparse(node.values) else node.values
        values = dense(values) if len(node.shape) < 2 else values
        if not (name or node.args or kept is not None):
            return self.array(values)
        formula = None
        if node.args:
            args = tuple(self.expression(arg) for arg in node.args)
            formula = Expression.of(Call(_as_printed(source), args, node.shape))
        key = (name, formula, _fingerprint(values)) if kept is None else id(source)
        datum = Datum(node.shape, name, values=values, kept=kept, formula=formula)
        return Expression.of(self.data.setdefault(key, datum))

    def array(self, values: Matrix) -> Expression:
        """Numbers without a name. An array has one symbol, however often it is negated or transposed."""
        if not sparse.issparse(values) and (values == values.flat[0]).all() and np.isfinite(values.flat[0]):
            return Expression.of(float(values.flat[0]), values.shape)
        if _is_multiple_of_identity(values):
            diagonal = np.arange(values.shape[0]) * (values.shape[0] + 1)
            identity = gathering((), values.shape, diagonal, diagonal * 0)
            return Expression.of(float(values[0, 0])).mapped(identity)
        for is_transposed in (False, True)[: 1 + (values.ndim == 2)]:
            for sign in (1, -1):
                if known := self.data.get(_fingerprint(sign * (values.T if is_transposed else values))):
                    return (Expression.of(known).T if is_transposed else Expression.of(known)) * sign
        return Expression.of(self.data.setdefault(_fingerprint(values), Datum(values.shape, values=values)))


def _is_reshaped(node: Node) -> bool:
    return isinstance(node, tree.Gathered) and node.name == "reshape"


def _is_multiple_of_identity(values: Matrix) -> bool:
    if values.ndim != 2 or not values.shape[0] == values.shape[1] == (values != 0).sum():
        return False
    return 0 < abs(values[0, 0]) < np.inf and bool((values.diagonal() == values[0, 0]).all())


def _fingerprint(values: Matrix) -> tuple[Any, ...]:
    parts = [values + 0.0] if not sparse.issparse(values) else sparse.find(values)
    return values.shape, *(hashlib.sha256(np.ascontiguousarray(part).data).digest() for part in parts)


def _as_printed(source: Any) -> Function:
    """An atom that goes entry by entry, applied to constants."""
    if (p := getattr(source, "p", None)) is not None:
        return Function("", "sqrt({0})" if p.value == 0.5 else f"{{0:tight}}^[{float(p.value):g}]")
    name = type(source).__name__.removesuffix("Atom").replace("_", "").lower()
    places = ", ".join(f"{{{place}}}" for place in range(len(source.args)))
    return Function("", f"{'ln' if name == 'log' else name}({places})")


def _gathered(node: tree.Gathered, args: tuple[Expression, ...]) -> Expression:
    starts = np.cumsum([0] + [arg.size for arg in args])
    order = np.argsort(node.sources, kind="stable")
    owned = np.split(order, np.searchsorted(node.sources[order], starts[1:-1]))
    return Expression.sum(
        node.shape,
        (
            arg.mapped(gathering(arg.shape, node.shape, node.targets[own], node.sources[own] - start))
            for arg, start, own in zip(args, starts, owned, strict=False)
        ),
    )
