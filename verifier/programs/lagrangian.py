"""Multipliers with the shapes and signs of cvxpy's `dual_value`, and the Lagrangian that they make."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.core.elementary import BITS, precision
from dualgap.core.numbers import Array
from dualgap.verifier.programs import tree
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import Atom
from dualgap.verifier.programs.atoms.cones import Nonpositive
from dualgap.verifier.programs.atoms.piecewise_linear import Maximum
from dualgap.verifier.programs.bounds import Multipliers
from dualgap.verifier.programs.flattening import Block, Program
from dualgap.verifier.programs.naming import is_written
from dualgap.verifier.programs.reals import ONE, ZERO, rationals, vector, zeros
from dualgap.verifier.programs.violations import floats, inward, least_step


def dual_shapes(constraint: tree.Constraint) -> list[tree.Shape]:
    """One for each argument of the constraint. In a power cone's tree, z stands again with the other sign."""
    return [arg.shape for arg in constraint.cone.args[:3]]


def by_constraint(program: Program, multipliers: Multipliers) -> dict[Any, Any]:
    """With the shape and sign of cvxpy's `dual_value`: for a cone of several arguments, a list."""
    found, blocks = {}, {block.node: block for block in multipliers}
    for constraint in filter(is_written, program.statement.constraints):
        cone = constraint.cone
        slopes = zeros(sum(arg.size for arg in cone.args))
        if cone in blocks:
            signs = constraint.orientation * cone.signs.astype(int)
            np.add.at(slopes, cone.groups, rationals(multipliers[blocks[cone]]) * signs)
        ends = np.cumsum([arg.size for arg in cone.args])
        parts = [
            part.reshape(arg.shape) for part, arg in zip(np.split(slopes, ends), cone.args, strict=False)
        ]
        if cone.name == "PowCone3D":
            parts[2:] = [np.asarray(parts[2] - parts[3])]
        found[constraint.source] = parts if parts[1:] else parts[0]
    return found


def by_block(program: Program, duals: Mapping[Any, list[Array]]) -> dict[Block, Array]:
    """The way back, for the constraints that `duals` has: the rationals of each argument."""
    found = {}
    for block in program.blocks:
        if block.owner is None or not block.atom.is_constraint:
            continue
        constraint, cone = program.statement.constraints[block.owner], block.node
        if (parts := duals.get(constraint.source)) is None:
            continue
        entries, is_used = [part.ravel() for part in parts], np.ones(block.shape[0], bool)
        if cone.name == "PowCone3D":  # of its two cones, the one that suits the sign takes all
            entries.append(-entries[2])
            is_used = np.concatenate([entries[2] >= 0, entries[2] < 0])
        slopes = np.concatenate(entries)[cone.groups] * (constraint.orientation * cone.signs.astype(int))
        found[block] = np.where(is_used[:, None], slopes, ZERO)
    return found


@precision(BITS)
def outside_dual_cone(block: Block, slopes: Array) -> Array:
    """For each group, the step that takes a constraint's multipliers to where they are allowed."""
    atom, (count, size) = block.atom, block.shape
    direction = inward(atom, size)
    if size == 1:
        return np.maximum(floats(slopes) * direction, 0).ravel()
    if atom.on_matrices:
        matrices = floats(slopes).reshape(count, int(direction.sum()), -1)
        return np.maximum(np.linalg.eigvalsh(matrices + matrices.swapaxes(1, 2))[:, -1] / 2, 0)
    steps = (least_step(lambda s: atom.conjugate(s, ZERO), s, -direction.astype(object)) for s in slopes)
    return floats(vector(steps))


def lagrangian(program: Program, multipliers: Multipliers) -> Program:
    """Constraints with multipliers move into the objective. An inequality's counts as at least 0."""
    slopes = zeros(program.width)
    program.objective.add_adjoint(vector([ONE]), slopes)
    for block, given in multipliers.items():
        own = rationals(given).ravel()
        block.argument.add_adjoint(np.where(own * block.atom.monotone < 0, ZERO, own), slopes)
    objective = Affine.of(1, np.zeros(program.width, int), np.arange(program.width), slopes)
    return replace(
        program, objective=objective, blocks=tuple(b for b in program.blocks if b not in multipliers)
    )


def new_block(name: str, atom: Atom, argument: Affine, count: int, columns: Any = ()) -> Block:
    """A block of `count` groups that the user did not write."""
    groups = tree.numbering((count, argument.size // count))
    return Block(tree.applied(name, atom, (count,), [], groups), argument, np.array(columns, int), None)


def offsets_from(program: Program, centre: Array) -> Affine:
    """x − centre."""
    return Affine.unknowns(np.arange(1, 1 + program.free)) - Affine.constant(centre)


def with_tolls(program: Program, centre: Array, tolls: Array) -> Program:
    """With Σ tolls·|x − centre| in the objective, so that a slope of up to its toll gains nothing."""
    offsets, count = offsets_from(program, centre), program.free
    columns = program.width + np.arange(count)
    rows = Affine.stack([offsets, -offsets])[np.arange(2 * count).reshape(2, count).T]
    return replace(
        program,
        objective=program.objective + Affine.of(1, np.zeros(count, int), columns, tolls),
        blocks=(*program.blocks, new_block("distance", Maximum(), rows, count, columns)),
        width=program.width + count,
    )


def within_box(program: Program, centre: Array, radii: Array) -> Program:
    offsets, radius = offsets_from(program, centre), Affine.constant(radii)
    rows = Affine.stack([offsets - radius, -offsets - radius])
    return replace(program, blocks=(*program.blocks, new_block("box", Nonpositive(), rows, rows.size)))
