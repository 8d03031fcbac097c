"""Proved statements about the eigenvalues of matrices of rationals. Floats only suggest the factors."""

from collections.abc import Iterator

import numpy as np
from flint import fmpq, fmpz_mat
from scipy.sparse.csgraph import connected_components

from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.reals import ONE, ZERO, dot, rational, rationals, vector, zeros

MAX_COUPLED_ROWS = 3_000  # of a quadratic form: rows that its nonzeros connect are held as a dense matrix
MAX_ELIMINATION_BITS = 2 * 10**8  # the work that exact elimination may spend on a singular matrix


def unit_scaled(matrix: Array) -> tuple[Array, fmpq]:
    """Floats of size about 1, and the power of two that takes them back to the matrix."""
    largest = np.abs(matrix).max()
    scale = fmpq(2) ** (largest.p.bit_length() - largest.q.bit_length())
    return (matrix / scale).astype(float), scale


def integer_product(left: Array, right: Array) -> Array:
    """The exact product of two float matrices, after their entries are rounded to multiples of 2⁻⁶⁰."""
    first, second = (
        fmpz_mat(*part.shape, list(map(int, np.ldexp(part, 60).ravel().tolist()))) for part in (left, right)
    )
    return (vector((first * second).entries()) * fmpq(1, 2**120)).reshape(len(left), -1)


def smallest_eigenvalue(matrix: Array) -> tuple[fmpq, fmpq]:
    """Bounds on it, for a symmetric matrix.

    With A = cI + FFᵀ + E exactly, it is at least c − ‖E‖∞. It is at most any Rayleigh quotient.
    """
    rounded, scale = unit_scaled(matrix)
    values, vectors = np.linalg.eigh(rounded)
    factor, least = vectors * np.sqrt(values - values[0]), rational(values[0])
    error = matrix / scale - integer_product(factor, factor.T)
    error[np.diag_indices(len(matrix))] -= least
    v = rationals(vectors[:, 0])
    return scale * (least - np.abs(error).sum(axis=1).max()), dot(v, matrix @ v) / dot(v, v)


def semidefinite_shift(matrix: Array) -> Array | None:
    """A δ ≥ 0 that makes a symmetric A + diag(δ) semidefinite, and is 0 if A is proved to be so.

    None if A is indefinite by more than rounding its entries explains, whatever the units of its rows.
    """
    shift, diagonal = zeros(len(matrix)), matrix.diagonal()
    rows = np.flatnonzero(diagonal > 0)
    if (matrix[diagonal <= 0] != 0).any():
        return None
    if len(rows) <= 1:
        return shift
    units = vector(fmpq(2) ** ((d.p.bit_length() - d.q.bit_length()) // 2) for d in diagonal[rows])
    scaled = matrix[np.ix_(rows, rows)] / units / units[:, None]
    low, high = smallest_eigenvalue(scaled)
    if low >= 0 or (high >= 0 and _survives_elimination(scaled)):
        return shift
    if high < -max(len(rows), 16) * fmpq(1, 2**52) * np.abs(scaled).sum(axis=1).max():
        return None
    shift[rows] = -low * units * units
    return shift


def is_semidefinite(matrix: Array) -> bool:
    """Whether a symmetric matrix is proved to be positive semidefinite."""
    return (shift := semidefinite_shift(matrix)) is not None and not shift.any()


def coupled_blocks(form: Affine) -> Iterator[tuple[Array, Array]]:
    """The dense diagonal blocks of the symmetric matrix `form`, each after the rows that it stands in."""
    pattern = Affine(form.size, form.rows, form.columns, np.ones(len(form.rows))).rounded(form.size)
    labels = connected_components(pattern, directed=False)[1][form.rows]
    order = np.argsort(labels, kind="stable")
    for entries in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else ():
        rows, places = np.unique(form.rows[entries], return_inverse=True)
        if len(rows) > MAX_COUPLED_ROWS:
            raise LimitError(
                f"a quad_form that couples {len(rows):,} rows is past the limit of {MAX_COUPLED_ROWS:,}; "
                "write it as sum_squares of a factor"
            )
        block = zeros((len(rows), len(rows)))
        block[places, np.searchsorted(rows, form.columns[entries])] = rationals(form.values[entries])
        yield rows, block


def _survives_elimination(matrix: Array) -> bool:
    """Exact symmetric elimination: no pivot is negative, and a pivot of 0 has a row of zeros."""
    left = {i: {j: value for j, value in enumerate(row) if value} for i, row in enumerate(matrix.tolist())}
    work = 0
    while left:
        k = min(left, key=lambda i: len(left[i]))
        row = left.pop(k)
        pivot = row.pop(k, ZERO)
        work += len(row) ** 2 * (64 + pivot.height_bits())
        if pivot < 0 or (pivot == 0 and row) or work > MAX_ELIMINATION_BITS:
            return False
        for i, value in row.items():
            other, ratio = left[i], value / pivot
            del other[k]
            for j, entry in row.items():
                if updated := other.pop(j, ZERO) - ratio * entry:
                    other[j] = updated
    return True


def identity(size: int) -> Array:
    matrix = zeros((size, size))
    np.fill_diagonal(matrix, ONE)
    return matrix
