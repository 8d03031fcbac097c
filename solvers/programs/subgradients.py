"""The Lagrangian's slope at somebody's point: gradients where atoms are smooth, and elsewhere the best fit.

The fit is one proximal step. Where x⁺ minimises L + ρ/2·‖x − x₀‖², ρ(x₀ − x⁺) is a subgradient of L at x⁺,
and as ρ grows it tends to the shortest one at x₀. Multipliers that were not given are fitted with it.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.programs.conic import conic_form
from dualgap.solvers.programs.interior_point import interior_point
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atoms import exponential, powers, quadratic
from dualgap.verifier.programs.atoms.cones import Zero
from dualgap.verifier.programs.bounds import Multipliers
from dualgap.verifier.programs.flattening import Block, Program
from dualgap.verifier.programs.lagrangian import lagrangian, new_block, offsets_from
from dualgap.verifier.programs.reals import rationals
from dualgap.verifier.programs.violations import Measured, floats, in_floats, inward

NEAR = 1e-4  # of the point's size: the length of the step, and so how near a kink counts as on it
EDGE = 1e-7  # of the point's size: an argument so near the edge of its domain may be held there
ACCURACY = 1e-12

# From an atom, its groups u as rows and its values g as a column. An atom that is not here is fitted.
GRADIENTS: dict[type, Callable[[Any, Array, Array], Array]] = {
    quadratic.Squares: lambda atom, u, g: 2 * u,
    quadratic.QuadraticForm: lambda atom, u, g: 2 * u @ in_floats(atom.matrix, atom.matrix.size),
    quadratic.Huber: lambda atom, u, g: 2 * np.clip(u, -float(atom.M), float(atom.M)),
    quadratic.SquaresOverLinear: lambda atom, u, g: np.hstack([2 * u[:, :-1], -g]) / u[:, -1:],
    exponential.Exponential: lambda atom, u, g: g,
    exponential.NegativeLogarithm: lambda atom, u, g: -1 / u,
    exponential.NegativeEntropy: lambda atom, u, g: np.log(u) + 1,
    exponential.RelativeEntropy: lambda atom, u, g: np.hstack([g / u[:, :1] + 1, -u[:, :1] / u[:, 1:]]),
    exponential.LogSumExp: lambda atom, u, g: softmax(u, axis=1),
    powers.Power: lambda atom, u, g: float(atom.p) * np.sign(u) * np.abs(u) ** float(atom.p - 1),
    powers.Root: lambda atom, u, g: float(atom.p) * g / u,
    powers.InversePower: lambda atom, u, g: float(atom.p) * g / u,
    powers.GeometricMean: lambda atom, u, g: floats(atom.weights) * g / u,
    powers.Norm: lambda atom, u, g: np.sign(u) * (np.abs(u) / g) ** float(atom.p - 1),
}


@np.errstate(all="ignore")
def lagrangian_slopes(
    measured: Measured, given: Multipliers, budget: Budget
) -> tuple[dict[Block, Array], Array]:
    """The multipliers of every constraint, and the slope in each unknown: NaN where no fit was found."""
    program, z = measured.program, floats(measured.z)
    size = max(np.abs(floats(measured.point)).max(initial=0), measured.scales.min())
    gradients = {
        block: _gradient(block, measured, z, size) for block in measured.groups if block not in given
    }
    smooth = {block: gradient for block, gradient in gradients.items() if gradient is not None}
    slopes = {block: floats(values) for block, values in given.items()}
    rest = {block: np.zeros(block.shape) for block in gradients if block not in smooth}
    gradient = _chained(measured, slopes | rest, smooth)
    if rest and program.free:
        fitted = _fitted(measured, given, smooth, size, np.abs(gradient).max(), budget)
        rest = rest if fitted is None else {block: fitted[block] for block in rest}
        gradient = _chained(measured, slopes | rest, smooth) * (np.nan if fitted is None else 1)
    return slopes | rest, gradient


def _gradient(block: Block, measured: Measured, z: Array, size: float) -> Array | None:
    atom = block.atom
    if type(atom) not in GRADIENTS:
        return None
    u, values = floats(measured.groups[block]), z[block.columns][:, None]
    on_edge = (u[:, list(atom.signs(u.shape[1])[0])] <= EDGE * size).any()
    if on_edge or (isinstance(atom, powers.Norm) and values.min() <= NEAR * size):
        return None
    gradient = GRADIENTS[type(atom)](atom, u, values)
    return gradient if np.isfinite(gradient).all() else None


def _chained(measured: Measured, slopes: Mapping[Block, Array], smooth: Mapping[Block, Array]) -> Array:
    """The chain rule, from the objective down to the variables."""
    program = measured.program
    total = in_floats(program.objective, program.width).toarray().ravel()
    for block in reversed(list(measured.groups)):
        own = smooth[block] * total[block.columns][:, None] if block in smooth else slopes[block]
        total += own.ravel() @ in_floats(block.argument, program.width)
    return total


def _fitted(
    measured: Measured,
    given: Multipliers,
    smooth: Mapping[Block, Array],
    size: float,
    steepness: float,
    budget: Budget,
) -> dict[Block, Array] | None:
    if not (np.isfinite(floats(measured.z)).all() and np.isfinite(steepness)):
        return None
    program, centre = lagrangian(measured.program, given), floats(measured.point)
    missed = {miss.place: floats(miss.amounts).reshape(-1, 1) for miss in measured.misses}
    stand_ins = {
        block: _tangent(block, measured, smooth[block]) if block in smooth else _met(block, measured, missed)
        for block in program.blocks
    }
    program, found = replace(program, blocks=tuple(stand_ins.values())), None
    steepness = steepness or 1.0
    rho = steepness / size
    for _ in range(2):  # a first step shows how steep L is, and a second one is then kept short
        form = conic_form(_with_proximal_term(program, centre, rho))
        hint = interior_point(form, budget, ACCURACY, size=steepness * size * NEAR)
        if hint is None or not hint.is_answer or budget.remaining() <= 0:
            break
        slopes = form.multipliers(rationals(hint.z), rationals(hint.y))
        found = {block: floats(slopes[new]) for block, new in stand_ins.items() if new in slopes}
        if (step := np.abs(form.point(hint.z) - centre).max()) <= NEAR * size:
            break
        rho *= step / (NEAR * size)
    return found


def _tangent(block: Block, measured: Measured, gradient: Array) -> Block:
    """The equations that hold a smooth atom's values on its tangents."""
    count, entries = block.shape
    offsets = floats(measured.z[block.columns]) - (gradient * floats(measured.groups[block])).sum(axis=1)
    rows = np.arange(count * entries)
    argument = block.argument.combined(count, rows // entries, rows, gradient.ravel())
    return new_block(
        "tangent", Zero(), argument + Affine.constant(offsets) - Affine.unknowns(block.columns), count
    )


def _met(block: Block, measured: Measured, missed: Mapping[Any, Array]) -> Block:
    """A constraint moved so that the point meets it: else the step toward it would count as a slope."""
    if not block.atom.is_constraint:
        return block
    direction = inward(block.atom, block.shape[1])
    shift = np.nan_to_num(missed[block]) * direction if direction.any() else -floats(measured.groups[block])
    return replace(block, argument=block.argument + Affine.constant(shift.ravel()))


def _with_proximal_term(program: Program, centre: Array, rho: float) -> Program:
    column = np.array([program.width])
    squares = new_block("step", quadratic.Squares(), offsets_from(program, centre), 1, column)
    objective = program.objective + Affine.unknowns(column) * (rho / 2)
    return replace(program, objective=objective, blocks=(*program.blocks, squares), width=program.width + 1)
