"""A quadratic form's matrix P: that it is semidefinite, its inverse, and its factor F with P = FFᵀ."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.derive.algebra import Call, Expression
from dualgap.derive.building import Builder, matrix_of
from dualgap.derive.linear_maps import MatrixProduct
from dualgap.derive.symbols import Datum
from dualgap.verifier.programs.atoms.quadratic import QUAD_FORM
from dualgap.verifier.programs.formula import Function
from dualgap.verifier.programs.tree import refuse

MAX_FORM_ROWS = 5_000  # a quad_form that is not diagonal is factored as a dense matrix
WELL_CONDITIONED = 1e-6  # a matrix is inverted only if its eigenvalues' ratio is above this
ROUNDING = 1e-10  # an eigenvalue may be negative by this share of the largest


@dataclass(frozen=True, eq=False)
class FormMatrix:
    """`inverse` is None unless P is safe to invert, and cannot change."""

    P: Expression
    root: Datum
    inverse: Datum | None

    def solved(self, image: Expression) -> Expression | None:
        """An m with P·m = `image`, if P is invertible or each term of the image begins with it."""
        product = MatrixProduct(image.shape, image.shape, self.P.as_factor(), on_left=True)
        if all(term.maps[:1] == (product,) for term in image.terms):
            return image.inside()
        return None if self.inverse is None else Expression.of(self.inverse) @ image

    def simplified(self, factor: Any) -> Expression | None:
        """(P⁻¹g)ᵀP(P⁻¹g) as gᵀP⁻¹g."""
        if not (isinstance(factor, Call) and factor.function == QUAD_FORM and factor.args[1] == self.P):
            return None
        m = factor.args[0]
        if not all(term.maps and term.maps[0].factors == [self.inverse] for term in m.terms):
            return None
        return Expression.of(QUAD_FORM.of_all(m.inside(), self.inverse or self.P))


def form_matrix(P: Expression) -> FormMatrix:
    """Refuses a matrix that is not semidefinite, whatever a wrapper says."""
    P = P if P.is_symmetric or not _is_lopsided(P) else (P + P.T) / 2
    F, inverse = _decomposed(matrix_of(P.as_factor()))
    if P.is_kept:
        built = Builder().expression(P)
        following = cp.CallbackParam(lambda: _square_root(built.value), P.shape, name="F")
        return FormMatrix(P, Datum(P.shape, values=following.value, kept=following, square=P), None)
    formula = Expression.of(Call(Function("", "{0:tight}⁻¹"), (P,), P.shape))
    inverted = None if inverse is None else Datum(P.shape, values=inverse, formula=formula)
    return FormMatrix(P, Datum(F.shape, values=F, square=P), inverted)


def _is_lopsided(P: Expression) -> bool:
    values = matrix_of(P.as_factor())
    return P.is_kept or abs(values - values.T).max() > 1e-14 * abs(values).max()


def _square_root(matrix: Matrix) -> Array:
    """A factor that is square whatever the rank."""
    F = dense(_decomposed(matrix)[0])
    return np.pad(F, ((0, 0), (0, len(F) - F.shape[1])))


def _decomposed(matrix: Matrix) -> tuple[Matrix, Matrix | None]:
    """F with FFᵀ = matrix, and the inverse if that is safe."""
    size, diagonal = matrix.shape[0], matrix.diagonal()
    if (matrix != 0).sum() == np.count_nonzero(diagonal):
        if diagonal.min() >= -ROUNDING * diagonal.max():
            inverse = sparse.diags_array(1 / diagonal, format="csr") if diagonal.min() > 0 else None
            return sparse.diags_array(np.sqrt(diagonal.clip(0)), format="csr"), inverse
    elif size > MAX_FORM_ROWS:
        raise LimitError(
            f"a quad_form of {size:,} rows is past dualize's limit of {MAX_FORM_ROWS:,}; "
            "write it as sum_squares of a factor"
        )
    else:
        # With a unit diagonal, variables in very different units are not mistaken for a loss of rank.
        # That scaling can also blow up rounding noise, and then the matrix is taken as it is.
        for scale in (np.sqrt(np.where(diagonal > 0, diagonal, 1)), np.ones(size)):
            values, vectors = np.linalg.eigh(dense(matrix) / scale / scale[:, None])
            if values[0] >= -ROUNDING * values[-1]:
                return _from_eigenvalues(values, vectors, scale[:, None])
    refuse("this quad_form", "its matrix has eigenvalues of both signs, so it is not convex")


def _from_eigenvalues(values: Array, vectors: Array, scale: Array) -> tuple[Array, Array | None]:
    kept = values > 4 * len(values) * np.finfo(float).eps * values[-1]
    F = scale * vectors[:, kept] * np.sqrt(values[kept])
    if values[0] <= WELL_CONDITIONED * values[-1]:
        return F, None
    root = vectors / np.sqrt(values) / scale
    return F, root @ root.T
