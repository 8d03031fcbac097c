"""cvxpy's affine atoms, applied to `Affine` arguments."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression, multiply
from scipy import sparse

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense
from dualgap.derive.affine import ONE, Affine, Sparse, diagonal, picking, reciprocal

# These only move entries about, so applying one to the entries' numbers reveals its matrix.
REARRANGING = {
    *("index", "special_index", "reshape", "transpose", "Promote", "broadcast_to"),
    *("Hstack", "Vstack", "Concatenate", "diag_vec", "diag_mat", "upper_tri"),
}


def numbering(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def broadcast(value: Affine, shape: tuple[int, ...], target: tuple[int, ...]) -> Affine:
    return value.rows(np.broadcast_to(numbering(shape), target).ravel())


def groups(atom: Any) -> Array:
    """For each entry of the argument of a sum, a maximum or a norm, the entry of the result that it joins."""
    shape = atom.args[0].shape
    kept = np.broadcast_to(False, shape).any(axis=atom.axis if shape else None, keepdims=True).shape
    return np.broadcast_to(numbering(kept), shape).ravel()


def summed(atom: Any, value: Affine) -> Affine:
    return value.mapped(picking(groups(atom), atom.size).T)


def constant_matrix(expression: Any) -> Sparse:
    """A constant vector (as a row) or matrix, kept sparse if it is."""
    value = expression.value
    return sparse.csr_array(value if np.ndim(value) == 2 else dense(value).reshape(1, -1), dtype=float)


def matrix_product(atom: Any, side: int, value: Affine) -> Affine:
    """A product of matrices or vectors, of which argument `side` is `value` and the other is constant."""
    matrix, shape = constant_matrix(atom.args[1 - side]), atom.args[side].shape
    if side == 0 and atom.args[1].ndim == 2:
        matrix = matrix.T
    if len(shape) == 2:
        identity = sparse.eye_array(shape[1] if side else shape[0])
        matrix = sparse.kron(*((matrix, identity) if side else (identity, matrix)), format="csr")
    return value.mapped(matrix)


def is_matrix_product(atom: Any) -> bool:
    return type(atom) is MulExpression and all(argument.ndim in (1, 2) for argument in atom.args)


def apply(atom: Any, arguments: Sequence[Affine]) -> Affine:
    """Any affine atom but a product of matrices."""
    kind = type(atom).__name__
    if kind == "NegExpression":
        return -arguments[0]
    if kind == "Sum":
        return summed(atom, arguments[0])
    if kind.endswith("_wrap"):
        return arguments[0]
    if kind in REARRANGING:
        starts = np.cumsum([1] + [argument.size for argument in atom.args])
        numbers = [numbering(arg.shape) + float(start) for arg, start in zip(atom.args, starts, strict=False)]
        return Affine.stack(arguments).rows(_evaluate(atom, numbers).astype(int) - 1)
    if kind != "AddExpression" and not isinstance(atom, multiply | DivExpression):
        return _probed(atom, arguments)
    parts = [broadcast(part, arg.shape, atom.shape) for part, arg in zip(arguments, atom.args, strict=True)]
    if kind == "AddExpression":
        return Affine.total(atom.size, parts)
    if isinstance(atom, DivExpression):
        if not (divisor := parts[1].offset()).all():
            raise InputError(f"dualize met a division by zero in {atom}")
        return parts[0].mapped(diagonal(1 / divisor), reciprocal(parts[1].coefficient(ONE)[1]))
    factor, value = parts if atom.args[0].is_constant() else parts[::-1]
    scaled = [
        value.mapped(diagonal(column.toarray().ravel()), symbols) for _, symbols, column in factor.terms
    ]
    return Affine.total(atom.size, scaled)


def _evaluate(atom: Any, values: Sequence[Array]) -> Array:
    return np.asarray(dense(atom.numeric(values))).ravel()


def _probed(atom: Any, arguments: Sequence[Affine]) -> Affine:
    """A rarer atom (trace, cumsum, kron, convolve), linear in one argument: apply it to each unit vector."""
    (side,) = (place for place, argument in enumerate(atom.args) if not argument.is_constant())
    values = [dense(arg.value) if arg.is_constant() else np.zeros(arg.shape) for arg in atom.args]
    columns = []
    for position in range(arguments[side].size):
        values[side].flat[position] = 1
        columns.append(sparse.csr_array(_evaluate(atom, values)[None]))
        values[side].flat[position] = 0
    return arguments[side].mapped(sparse.vstack(columns).T)
