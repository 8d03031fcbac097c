"""Products with constant matrices in symbols, and the matrix of a linear map in numbers."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from dualgap.core.numbers import dense
from dualgap.derive.algebra import Expression, Term
from dualgap.derive.building import matrix_of
from dualgap.derive.linear_maps import (
    LinearMap,
    MatrixProduct,
    Moves,
    Scale,
    Sparse,
    Transpose,
    moving_matrix,
)
from dualgap.derive.symbols import Datum
from dualgap.verifier.programs import tree


def matrix_product(left: Expression, right: Expression, shape: tree.Shape) -> Expression:
    if len(left.shape) == len(right.shape) == 1:
        return (left * right).summed()
    on_left = left.is_constant and not (right.is_constant and _is_ones(right))
    matrix, x = (left, right) if on_left else (right, left)
    if len(matrix.shape) == 1 and on_left:  # vᵀM is Mᵀv
        x, on_left = x.T, False
    elif len(x.shape) == 1 and not on_left:
        matrix, on_left = matrix.T, True
    if len(matrix.terms) != 1:
        return x.mapped(MatrixProduct(x.shape, shape, matrix.as_factor(), on_left))
    ((term, number),) = matrix.terms.items()
    matrix = Expression(matrix.shape, [(Term(maps=term.maps), Fraction(1))])
    return _plain_product(matrix, x, on_left, shape).times(number, term.scalars)


def _is_ones(matrix: Expression) -> bool:
    return matrix == Expression.of(1, matrix.shape)


def _plain_product(matrix: Expression, x: Expression, on_left: bool, shape: tree.Shape) -> Expression:
    """The product with one constant term. diag(y)X is taken apart, so that y and X keep their names."""
    (term,) = matrix.terms
    outer, *rest = term.maps
    inner = Expression(outer.source, [(Term(maps=tuple(rest)), Fraction(1))])
    if isinstance(outer, Moves) and outer.kind == "identity":
        return inner * x
    if _is_ones(matrix) and (1 in matrix.shape or len(matrix.shape) == 1):
        whole = MatrixProduct(x.shape, shape, Datum(matrix.shape, values=np.ones(matrix.shape)), on_left)
        return x.mapped(Moves(x.shape, shape, map_matrix(whole)))
    if isinstance(outer, Transpose):
        return x.mapped(MatrixProduct(x.shape, shape, inner.as_factor(), on_left, transposed=True))
    if len(x.shape) == 1:
        if isinstance(outer, Moves) and outer.kind == "Diag":
            return inner * x
        if isinstance(outer, MatrixProduct) and outer.on_left:
            image = matrix_product(inner, x, inner.shape[:1])
            return image.mapped(replace(outer, source=image.shape, shape=shape))
        if isinstance(outer, Scale) and _repeats_a_column(rest[0]):
            rows = Expression(rest[0].source, [(Term(maps=tuple(rest[1:])), Fraction(1))])
            return rows * (Expression.of(1, matrix.shape).mapped(outer) @ x)
    return x.mapped(MatrixProduct(x.shape, shape, matrix.as_factor(), on_left))


def _repeats_a_column(own: LinearMap) -> bool:
    kind = "reshape" if own.shape[1] == 1 else "as columns"
    return isinstance(own, Moves) and own.source == own.shape[:1] and own.kind == kind


def map_matrix(own: LinearMap) -> Sparse:
    if isinstance(own, Scale):
        entries = np.prod([dense(matrix_of(factor)) ** power for factor, power in own.powers], axis=0)
        return sparse.diags_array(entries.ravel(), format="csr")
    if not isinstance(own, MatrixProduct):
        return moving_matrix(own)
    values = matrix_of(own.factor)
    matrix = sparse.csr_array(values if values.ndim == 2 else values[:, None])
    matrix = matrix.T if own.transposed == own.on_left else matrix
    identity = sparse.eye_array(int(np.prod(own.source)) // matrix.shape[1])
    return sparse.kron(*((matrix, identity) if own.on_left else (identity, matrix)), format="csr")
