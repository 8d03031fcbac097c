"""How far somebody's point is from meeting each constraint, against the size of that entry's own terms."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import arb, fmpq
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dualgap.core.elementary import BITS, precision
from dualgap.core.numbers import Array
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import Atom, Group
from dualgap.verifier.programs.atoms.cones import Epigraph, Semidefinite, Zero
from dualgap.verifier.programs.atoms.spectral import LargestEigenvalue, as_matrix
from dualgap.verifier.programs.bounds import constants
from dualgap.verifier.programs.eigenvalues import smallest_eigenvalue
from dualgap.verifier.programs.flattening import Block, Program
from dualgap.verifier.programs.reals import (
    ONE,
    ZERO,
    NotProved,
    Real,
    between,
    is_rational,
    rational,
    rationals,
    vector,
    zeros,
)
from dualgap.verifier.programs.tree import Variable

UNKNOWN = arb("nan")  # no comparison with it holds, so it proves nothing either way
FAR = fmpq(2) ** 2000  # shown as ∞
Shortfall = tuple[Real, Real]  # by how much a group misses, and that over the size of its terms


@dataclass(frozen=True, eq=False)
class Miss:
    """Of a constraint, an atom's domain or a variable's structure: `amounts`, and `ratios` to the terms."""

    place: Block | Variable
    amounts: Array
    ratios: Array


@dataclass(frozen=True, eq=False)
class Measured:
    """A point with the atoms' values in `z`, and each block's groups, after clipping to its domain.

    `scales` is the size, at most 1, that each unknown is taken to have where it is 0.
    """

    program: Program
    z: Array
    groups: Mapping[Block, Array]
    scales: Array
    objective: Real
    misses: tuple[Miss, ...]

    @property
    def point(self) -> Array:
        return self.z[1 : 1 + self.program.free]


@precision(BITS)
def floats(values: Any) -> Array:
    """Rationals and balls, with an infinity for what float64 cannot hold."""
    values = np.asarray(values)
    if values.dtype != object:
        return values.astype(float)
    return np.array([float(arb(value)) for value in values.ravel().tolist()]).reshape(values.shape)


def in_floats(rows: Affine, width: int) -> sparse.csr_array:
    return replace(rows, values=floats(rows.values)).rounded(width)


@precision(BITS)
def measure(program: Program, values: Mapping[Any, Array]) -> Measured:
    """`values` has the rationals of each of the user's variables. Entries that must agree are averaged."""
    z, counts = constants(program), np.zeros(program.width, int)
    is_constant = np.zeros(program.width, bool)
    is_constant[np.concatenate([[0], *(b.columns for b in program.blocks if b.is_constant)])] = True
    for variable, columns in program.variables.items():
        is_free = columns >= 0
        np.add.at(z, columns[is_free], values[variable.source][is_free])
        np.add.at(counts, columns[is_free], 1)
    z[counts > 1] /= counts[counts > 1].astype(object)
    scales, groups, misses = _scales(program, floats(z), is_constant), {}, []
    for variable, columns in program.variables.items():
        if (counts[columns] != 1).any() or columns.min() < 0:
            misses.append(_structure(variable, values[variable.source], columns, z, scales))
    for block in (block for block in program.blocks if not block.is_constant):
        atom, u = block.atom, block.argument.at(z).reshape(block.shape)
        if atom.is_constraint or _has_domain(block):
            sizes = _sizes(block.argument, z, scales, is_constant).reshape(block.shape)
        if atom.is_constraint:
            shortfalls = [_outside_cone(atom, *pair) for pair in zip(u, sizes, strict=True)]
        else:
            given, u = u, _clipped(atom, u)
            z[block.columns] = vector(_value(atom, group) for group in u.tolist())
            if not _has_domain(block):
                groups[block] = u
                continue
            shortfalls = list(map(_outside_domain, given, u, sizes, z[block.columns]))
        groups[block] = u
        misses.append(_miss(block, shortfalls, block.node.shape))
    return Measured(program, z, groups, scales, program.objective.at(z)[0], tuple(misses))


def inward(atom: Atom, count: int) -> Array:
    """A direction into a constraint's cone, which is 0 for an equality. Its negative leads into the polar."""
    direction = np.zeros(count, int)
    for sign, entries in zip((1, -1), atom.signs(count), strict=True):
        direction[list(entries)] += sign
    if isinstance(atom, Epigraph):
        direction[0] = 1
    return np.eye(math.isqrt(count), dtype=int).ravel() if atom.on_matrices else direction


def least_step(attempt: Callable[[Group], Any], start: Array, direction: Array) -> fmpq:
    """How far along `direction` the attempt stops raising NotProved, to about six digits."""

    def works(step: fmpq) -> bool:
        try:
            attempt((start + direction * step).tolist())
        except NotProved:
            return False
        return True

    if works(ZERO):
        return ZERO
    low, high = -200.0, 200.0  # powers of two
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (low, middle) if works(rational(2**middle)) else (middle, high)
    return rational(2**high)


def _scales(program: Program, z: Array, is_constant: Array) -> Array:
    """For unknowns that rows link: their largest value or constant term; without one, the whole problem's."""
    rows = Affine.stack([Affine.constant(np.zeros(1)), *(block.argument for block in program.blocks)])
    matrix = abs(in_floats(rows, program.width))
    linear = matrix @ sparse.diags_array(1.0 * ~is_constant)
    linear.eliminate_zeros()
    largest = linear.max(axis=1).toarray().ravel()
    offsets = np.divide(matrix @ np.abs(z * is_constant), largest, out=np.zeros(rows.size), where=largest > 0)
    count, labels = connected_components(sparse.block_array([[None, linear], [linear.T, None]]))
    of_rows, of_columns = np.split(labels, [rows.size])
    scales = np.zeros(count)
    np.maximum.at(scales, of_rows, offsets)
    np.maximum.at(scales, of_columns, np.abs(z) * (scales[of_columns] > 0))
    scales[scales == 0] = scales.max() or 1.0
    return np.minimum(scales[of_columns], 1.0)


def _sizes(rows: Affine, z: Array, scales: Array, is_constant: Array) -> Array:
    """Σ|aⱼzⱼ| + |b|. Without a b the terms vanish at a bound, so each aⱼ counts for at least aⱼ·scale."""
    rows = rows.merged()
    terms = replace(rows, values=np.abs(rows.values)).at(np.abs(z))
    floors = np.zeros(rows.size)
    np.maximum.at(floors, rows.rows, np.abs(floats(rows.values)) * scales[rows.columns])
    floors[rows.rows[is_constant[rows.columns]]] = 0
    return vector(map(max, terms, rationals(np.minimum(floors, 1e300))))


def _ratio(amount: Real, size: Real) -> Shortfall:
    return (ZERO, ZERO) if amount <= 0 else (amount, amount / size)


def _miss(place: Block | Variable, shortfalls: Iterable[Shortfall], shape: tuple[int, ...]) -> Miss:
    amounts, ratios = (vector(column).reshape(shape) for column in zip(*shortfalls, strict=True))
    return Miss(place, amounts, ratios)


def _structure(variable: Variable, given: Array, columns: Array, z: Array, scales: Array) -> Miss:
    held = np.where(columns < 0, zeros(columns.shape), z[columns])
    mirrored = np.where(columns < 0, held, 2 * held - given).ravel()
    floors = rationals(np.where(columns < 0, scales[columns[columns >= 0]].max(), scales[columns]))
    sizes = map(max, np.abs(given.ravel()) + np.abs(mirrored), floors.ravel())
    return _miss(variable, map(_ratio, np.abs(given.ravel() - mirrored), sizes), variable.shape)


def _has_domain(block: Block) -> bool:
    return any(block.atom.signs(block.shape[1])) or isinstance(block.atom, LargestEigenvalue)


def _clipped(atom: Atom, u: Array) -> Array:
    if isinstance(atom, LargestEigenvalue):
        side = math.isqrt(u.shape[1])
        return (u + u.reshape(-1, side, side).swapaxes(1, 2).reshape(u.shape)) / 2
    clipped, entries = u.copy(), list(atom.signs(u.shape[1])[0])
    clipped[:, entries] = np.where(u[:, entries] < 0, ZERO, u[:, entries])
    return clipped


def _value(atom: Atom, group: Group) -> Real:
    try:
        return atom.value(group)
    except NotProved:
        return UNKNOWN


def _outside_domain(given: Array, clipped: Array, sizes: Array, value: Real) -> Shortfall:
    if value is UNKNOWN and all(map(is_rational, clipped)):  # as ln 0 is: no tolerance makes it finite
        return FAR, FAR
    moves = (
        _ratio(abs(new - old), size)
        for old, new, size in zip(given, clipped, sizes, strict=True)
        if new != old
    )
    return max(moves, key=lambda shortfall: shortfall[1], default=(ZERO, ZERO))


def _outside_cone(atom: Atom, u: Array, sizes: Array) -> Shortfall:
    if isinstance(atom, Semidefinite):
        return _outside_semidefinite(u, sizes)
    if not isinstance(atom, Epigraph):
        return _ratio(abs(u[0]) if isinstance(atom, Zero) else u[0], sizes[0])
    direction = inward(atom, len(u))
    if not direction[1:].any():  # ‖x‖ ≤ r
        return _ratio(atom.g.value(u[1:].tolist()) - u[0], max(sizes))
    # An entry without terms is a constant 0, which may hold the point on the cone's edge.
    sizes = vector(size if size > 0 else min(max(sizes), ONE) for size in sizes)
    step = least_step(atom.value, u, direction * sizes)
    return step and least_step(atom.value, u, direction.astype(object)), step


def _outside_semidefinite(u: Array, sizes: Array) -> Shortfall:
    """The ratio is the share of its own terms that each diagonal entry must be raised by."""
    if not all(map(is_rational, u)):
        return UNKNOWN, UNKNOWN
    matrix, diagonal = as_matrix(u.tolist()), floats(sizes).reshape(math.isqrt(len(u)), -1).diagonal()
    if not matrix.any():
        return ZERO, ZERO
    matrix = (matrix + matrix.T) / 2
    units = rationals(np.sqrt(np.where(diagonal > 0, diagonal, min(floats(sizes).max(), 1.0))))
    low, high = smallest_eigenvalue(matrix / units / units[:, None])
    return max(-smallest_eigenvalue(matrix)[1], ZERO), between(max(-high, ZERO), max(-low, ZERO))
