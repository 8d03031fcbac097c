"""A point that meets linear equations exactly, near one that meets them to rounding."""

import numpy as np
from flint import fmpq_mat, nmod_mat
from scipy import sparse
from scipy.linalg import qr

from dualgap.core.numbers import Array
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.reals import ONE, rationals, vector

MAX_DENSE_ROWS = 1_000  # equations that no substitution solves; their exact solve takes the cube of this
PRIME = 2**61 - 1


def solved_near(equations: Affine, v: Array, leeway: Array) -> Array | None:
    """`v` with as few entries moved as there are equations, chosen by their `leeway`. v[0] is 1.

    Equations that contradict the others are left unmet. None if too many are coupled.
    """
    v, residuals = v.copy(), equations.at(v)
    if not residuals.any():
        return v
    matrix, columns = equations.rounded(len(v)), equations.transposed(len(v))
    matrix = (matrix @ sparse.diags_array(np.append(0.0, leeway[1:]))).tocsr()
    matrix.eliminate_zeros()

    def move(places: Array, steps: Array) -> None:
        v[places] += steps
        columns[places].add_adjoint(steps, residuals)

    def substitute(rows: Array, places: Array) -> None:
        own = columns[places]
        on_row = own.columns == rows[own.rows]
        pivots = Affine.of(len(rows), own.rows[on_row], 0 * own.rows[on_row], own.values[on_row]).at(
            vector([ONE])
        )
        move(places[pivots != 0], -residuals[rows[pivots != 0]] / pivots[pivots != 0])

    alone = np.flatnonzero(np.diff(matrix.indptr) == 1)  # an equation in one unknown fixes it
    fixed, first = np.unique(matrix.indices[matrix.indptr[alone]], return_index=True)
    substitute(alone[first], fixed)
    matrix.data[np.isin(matrix.indices, fixed)] = 0
    matrix.eliminate_zeros()
    waves, coupled = _triangular_part(matrix)
    if residuals[coupled].any():
        if len(coupled) > MAX_DENSE_ROWS:
            return None
        move(*_dense_step(equations[coupled].merged(), matrix[coupled], residuals[coupled]))
    for wave in reversed(waves):
        substitute(*wave)
    return v


def _triangular_part(matrix: sparse.csr_array) -> tuple[list[tuple[Array, Array]], Array]:
    """Waves of rows, each with a column that no row of a later wave has; and the rows that are left."""
    sizes, waves = abs(matrix).T.tocsr(), []
    pattern, is_left = sizes.sign(), (np.diff(matrix.indptr) > 0).astype(float)
    while len(places := np.flatnonzero(pattern @ is_left == 1)):
        places = places[np.argsort(-(sizes[places] @ is_left), kind="stable")]
        rows, best = np.unique(
            (pattern[places] @ (is_left * np.arange(len(is_left)))).astype(int), return_index=True
        )
        waves.append((rows, places[best]))
        is_left[rows] = 0
    return waves, np.flatnonzero(is_left)


def _dense_step(equations: Affine, matrix: sparse.csr_array, residuals: Array) -> tuple[Array, Array]:
    """Floats put the columns in order of merit, and arithmetic modulo a prime finds their exact rank."""
    height = equations.size
    matrix = sparse.diags_array(1 / abs(matrix).max(axis=1).toarray().ravel()) @ matrix
    sizes = abs(matrix).sum(axis=0)
    places = np.argsort(-sizes, kind="stable")[
        : min(np.count_nonzero(sizes), max(4 * height, 10**7 // height))
    ]
    places = places[qr(matrix[:, places].toarray(), mode="r", pivoting=True)[1][: 4 * height + 16]]
    position = np.full(matrix.shape[1], -1)
    position[places] = np.arange(len(places))
    kept = position[equations.columns] >= 0
    entries = list(
        zip(
            equations.rows[kept].tolist(),
            position[equations.columns[kept]].tolist(),
            rationals(equations.values[kept]),
            strict=True,
        )
    )
    residues = nmod_mat(height, len(places), PRIME)
    for i, j, value in entries:
        residues[i, j] = value
    columns, rows = _independent_columns(residues), _independent_columns(residues.transpose())
    square = fmpq_mat(len(rows), len(columns))
    for i, j, value in entries:
        if i in rows and j in columns:
            square[rows[i], columns[j]] = value
    steps = square.solve(fmpq_mat(len(rows), 1, list(-residuals[list(rows)])))
    return places[list(columns)], vector(steps.entries())


def _independent_columns(matrix: nmod_mat) -> dict[int, int]:
    """The earliest that span the rest, each with its place among them."""
    (reduced, rank), found, column = matrix.rref(), {}, 0
    for row in range(rank):
        while reduced[row, column] == 0:
            column += 1
        found[column] = row
    return found
