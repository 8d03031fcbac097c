"""cvxpy's affine atoms."""

from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array
from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import check_coefficients
from dualgap.verifier.programs.atoms.table import reads
from dualgap.verifier.programs.tree import Gathered, Node, Operation, numbering


@reads("AddExpression")
def _add(source: Any, *args: Node) -> Node:
    return tree.entrywise("add", *args)


@reads("NegExpression")
def _negate(source: Any, u: Node) -> Node:
    return tree.negated(u)


@reads("multiply")
def _multiply(source: Any, left: Node, right: Node) -> Node:
    return tree.entrywise("multiply", left, right)


@reads("DivExpression")
def _divide(source: Any, left: Node, right: Node) -> Node:
    return tree.entrywise("divide", left, right)


@reads("psd_wrap", "nsd_wrap", "symmetric_wrap", "skew_symmetric_wrap", "hermitian_wrap")
@reads("nonneg_wrap", "nonpos_wrap", "real", "conj")
def _same(source: Any, u: Node) -> Node:
    """What a wrapper asserts is not believed."""
    return u


@reads("Promote", "broadcast_to")
def _broadcast(source: Any, u: Node) -> Node:
    return tree.broadcast(u, source.shape)


@reads("index", "special_index", "reshape", "Hstack", "Vstack", "Concatenate")
@reads("diag_vec", "diag_mat", "upper_tri")
def _rearrange(source: Any, *args: Node) -> Node:
    """These only move entries about, so applying one to the entries' numbers reveals where each goes."""
    check_coefficients(source.size)
    starts = np.cumsum([1] + [arg.size for arg in args])
    moved = source.numeric(
        [numbering(arg.shape) + float(start) for arg, start in zip(args, starts, strict=False)]
    )
    moved = moved.toarray() if sparse.issparse(moved) else np.asarray(moved)
    return tree.picked(type(source).__name__, args, moved.astype(np.int64).reshape(source.shape) - 1)


@reads("transpose")
def _transpose(source: Any, u: Node) -> Node:
    if len(u.shape) == 2 and (source.axes is None or source.axes[0] % 2):
        return Operation(source.shape, (u,), "transpose")
    return _rearrange(source, u)


@reads("Sum")
def _sum(source: Any, u: Node) -> Node:
    return tree.summed(u, tree.grouped(u.shape, source.axis), source.shape)


@reads("Trace", "trace")
def _trace(source: Any, u: Node) -> Node:
    diagonals = np.diagonal(numbering(u.shape), axis1=-2, axis2=-1)
    return tree.summed(u, diagonals.reshape(source.size, -1), source.shape)


@reads("cumsum")
def _cumsum(source: Any, u: Node) -> Node:
    lines = tree.grouped(u.shape, source.axis)
    check_coefficients(lines.size * lines.shape[1] // 2)
    later, earlier = np.tril_indices(lines.shape[1])
    return Gathered(source.shape, (u,), "cumsum", lines[:, later].ravel(), lines[:, earlier].ravel())


@reads("MulExpression")
def _matmul(source: Any, left: Node, right: Node) -> Node:
    if not left.shape or not right.shape:
        return tree.entrywise("multiply", left, right)
    if len(left.shape) <= 2 and len(right.shape) <= 2:
        return Operation(source.shape, (left, right), "matmul")
    first, second = np.atleast_2d(numbering(left.shape)), numbering(right.shape)
    second = second[:, None] if second.ndim == 1 else second
    pairs = np.broadcast_arrays(first[..., :, None, :], second.swapaxes(-1, -2)[..., None, :, :])
    products = _products(left, right, *pairs)
    return tree.summed(products, tree.grouped(products.shape, -1), source.shape)


@reads("kron")
def _kron(source: Any, left: Node, right: Node) -> Node:
    check_coefficients(source.size)
    first, second = numbering(left.shape), numbering(right.shape)
    return _products(left, right, np.kron(first, np.ones_like(second)), np.kron(np.ones_like(first), second))


@reads("conv", "convolve")
def _convolve(source: Any, left: Node, right: Node) -> Node:
    first, second = np.divmod(numbering((left.size * right.size,)), right.size)
    products = _products(left, right, first, second)
    return Gathered(source.shape, (products,), "convolve", first + second, np.arange(len(first)))


def _products(left: Node, right: Node, first: Array, second: Array) -> Node:
    check_coefficients(first.size)
    return tree.entrywise(
        "multiply", tree.picked("index", [left], first), tree.picked("index", [right], second)
    )
