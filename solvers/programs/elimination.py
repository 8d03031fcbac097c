"""A point that meets linear equations exactly, near one that meets them to rounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import nmod_mat
from scipy import sparse
from scipy.linalg import qr

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.programs.sparse_lu import (
    CANCELLED,
    DENSE_FILL,
    MAX_DENSE_ROWS,
    Elimination,
    Entries,
    square_part,
)
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.reals import ONE, rationals, vector

DENSE_FIRST_ROWS = 200
PREFERRED = 1e3  # a leeway above this says that an unknown is to be moved before any other
PRIME = 2**61 - 1


def solved_near(equations: Affine, v: Array, leeway: Array, budget: Budget) -> Array:
    """`v` with as few entries moved as there are equations, chosen by their `leeway`. v[0] is 1.

    Equations that contradict the others are left unmet. Raises Halt if too many are coupled.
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
        move(*_coupled_step(equations[coupled].merged(), matrix[coupled], residuals[coupled], leeway, budget))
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


def _coupled_step(
    equations: Affine, matrix: sparse.csr_array, residuals: Array, leeway: Array, budget: Budget
) -> tuple[Array, Array]:
    """Which unknowns to move, and by how much."""
    matrix = (sparse.diags_array(1 / abs(matrix).max(axis=1).toarray().ravel()) @ matrix).tocsc()
    rows = places = np.zeros(0, int)
    if equations.size > DENSE_FIRST_ROWS and matrix.nnz < equations.size**2 / 4:
        rows, places = square_part(matrix, budget)
    if len(rows) < equations.size <= MAX_DENSE_ROWS:
        rows, places = _exact_square_part(equations, matrix, leeway)
    elif not len(rows):
        raise Halt
    columns: list[Entries] = [{} for _ in places]
    for i, j, value in _entries(equations[rows], places):
        columns[j][i] = value
    try:
        steps = Elimination(columns, budget, DENSE_FILL).solve(dict(enumerate(-residuals[rows])))
    except ZeroDivisionError:
        raise Halt from None
    return places[list(steps)], vector(steps.values())


def _exact_square_part(equations: Affine, matrix: sparse.csc_array, leeway: Array) -> tuple[Array, Array]:
    """Floats put the columns in order of merit, and arithmetic modulo a prime finds their exact rank."""
    height, sizes = equations.size, abs(matrix).sum(axis=0)
    count = min(np.count_nonzero(sizes), max(4 * height, 10**7 // height))
    places = np.argsort(-sizes, kind="stable")[:count]
    triangle, order = qr(matrix[:, places].toarray(), mode="r", pivoting=True)
    places = places[order[: 4 * height + 16]]
    if np.abs(triangle.diagonal()).min() < CANCELLED:  # a long step is coming: take it where it costs least
        places = places[np.argsort(leeway[places] < PREFERRED, kind="stable")]
    residues = nmod_mat(height, len(places), PRIME)
    for i, j, value in _entries(equations, places):
        residues[i, j] = value
    return _independent_columns(residues.transpose()), places[_independent_columns(residues)]


def _entries(equations: Affine, places: Array) -> Iterator[tuple[int, int, Any]]:
    """The coefficients of the unknowns `places`, which are numbered from 0."""
    numbers = np.full(max(equations.columns.max(), places.max()) + 1, -1)
    numbers[places] = np.arange(len(places))
    kept = numbers[equations.columns] >= 0
    rows, columns = equations.rows[kept].tolist(), numbers[equations.columns[kept]].tolist()
    return zip(rows, columns, rationals(equations.values[kept]), strict=True)


def _independent_columns(matrix: nmod_mat) -> Array:
    """The earliest that span the rest."""
    (reduced, rank), found, column = matrix.rref(), [], 0
    for row in range(rank):
        while reduced[row, column] == 0:
            column += 1
        found.append(column)
    return np.array(found, int)
