"""What a point, multipliers or a direction prove about a program. Where that is nothing, NotProved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from flint import fmpq

from dualgap.core.elementary import BITS, precision
from dualgap.core.numbers import Array
from dualgap.verifier.programs.flattening import Block, Program
from dualgap.verifier.programs.reals import (
    ONE,
    ZERO,
    Real,
    dot,
    lower,
    rationals,
    require,
    total,
    upper,
    vector,
    zeros,
)

Multipliers = Mapping[Block, Array]  # rationals in each block's shape; a block that is left out has zeros
Range = tuple[fmpq | None, fmpq | None]


@dataclass(frozen=True)
class LowerBound:
    value: fmpq
    needs: frozenset[int | None]  # the constraints that it rests on; None is the domain of the objective
    charged: bool = False  # a quad_form is indefinite by a rounding error, and `value` allows for that
    assumed: bool = False  # the same, where nothing bounds its argument: it is taken to be semidefinite


def groups_at(block: Block, z: Array) -> list[list[Real]]:
    return block.argument.at(z).reshape(block.shape).tolist()


def evaluate(program: Program, point: Array) -> Array:
    """z at a point that meets every constraint exactly. `point` has the variables' free entries."""
    z = zeros(program.width)
    z[0], z[1 : 1 + program.free] = ONE, rationals(point)
    for block in program.blocks:
        values = vector(map(block.atom.value, groups_at(block, z)))
        if not block.atom.is_constraint:
            z[block.columns] = values
    return z


@precision(BITS)
def upper_bound(program: Program, point: Array) -> fmpq:
    return upper(program.objective.at(evaluate(program, point))[0])


@precision(BITS)
def lower_bound(program: Program, multipliers: Multipliers) -> LowerBound:
    """On the feasible set, objective ≥ slopesᵀz − conjugates. Each step replaces an atom by its minorant.

    Atoms are taken after all their users, so an atom's weight t is by then the slope in its own value.
    """
    slopes, conjugates, needs = zeros(program.width), [], set()
    program.objective.add_adjoint(vector([ONE]), slopes)
    shifted = []
    for block in reversed(program.blocks):
        if block.is_constant:
            continue
        given = rationals(multipliers[block]) if block in multipliers else zeros(block.shape)
        weights = zeros(block.shape[0]) if block.atom.is_constraint else slopes[block.columns]
        require(weights.min() >= 0, f"{block.node.name} has a weight of the wrong sign")
        own, values = zip(*map(block.atom.minorant, given.tolist(), weights), strict=True)
        own_slopes = np.array(own, dtype=object)
        block.argument.add_adjoint(own_slopes.ravel(), slopes)
        conjugates.append(total(values))
        if own_slopes[weights == 0].any():
            needs.add(block.owner)
        if block.atom.shift() and weights.any():
            shifted.append((block, given, weights))
    require(not slopes[1 : 1 + program.free].any(), "the multipliers leave a slope in a variable")
    value = dot(slopes, constants(program)) - total(conjugates)
    if not shifted:
        return LowerBound(lower(value), frozenset(needs))
    ranges = _ranges(program)
    charges = [_charge(*entry, ranges) for entry in shifted]
    needs |= {block.owner for block in program.blocks if any(block.atom.signs(block.shape[1]))}
    value -= total(charge for charge, _ in charges)
    return LowerBound(lower(value), frozenset(needs), True, not all(is_bounded for _, is_bounded in charges))


@precision(BITS)
def check_direction(program: Program, direction: Array) -> None:
    """That from any feasible point, every step along `direction` stays feasible and lowers the objective.

    d holds a rate for each unknown: z(λ) ≤ z + λd for an atom's value, and equality for a variable. So an
    atom that moves may stand only where a smaller value does no harm.
    """
    d, moves = zeros(program.width), np.zeros(program.width, bool)
    d[1 : 1 + program.free] = rationals(direction)
    for block in program.blocks:
        coefficients = block.argument.values[moves[block.argument.columns]]
        require((block.atom.monotone * coefficients > 0).all(), f"{block.node.name} is not monotone")
        groups = groups_at(block, d)
        rates = vector(upper(block.atom.recession(group)) for group in groups)
        if not block.atom.is_constraint:
            d[block.columns] = rates
            moves[block.columns] = [len(coefficients) > 0 or any(group) for group in groups]
    objective = program.objective
    require((objective.values[moves[objective.columns]] > 0).all(), "the objective is not monotone")
    require(objective.at(d)[0] < 0, "the objective does not fall along the direction")


def constants(program: Program) -> Array:
    """z with 1 and the atoms that are irrational constants, and 0 elsewhere."""
    z = zeros(program.width)
    z[0] = ONE
    for block in program.blocks:
        if block.is_constant:
            z[block.columns] = vector(map(block.atom.value, groups_at(block, z)))
    return z


def _charge(block: Block, points: Array, weights: Array, ranges: list[Range]) -> tuple[fmpq, bool]:
    """The most that t·Σ shift·(u − v)² can be on the feasible set, and whether every u has a known range.

    Without one, u is taken to be no larger than v, so that a far tangent gains nothing from the rounding.
    """
    charge, is_bounded, shifts = ZERO, True, block.atom.shift()
    for row, terms in enumerate(_rows(block)):
        group, entry = divmod(row, block.shape[1])
        if shifts[entry]:
            v = points[group, entry]
            low, negative_high = _least(terms, ranges), _least([(column, -a) for column, a in terms], ranges)
            if low is None or negative_high is None:
                is_bounded, low, negative_high = False, -abs(v), -abs(v)
            charge += weights[group] * shifts[entry] * max(abs(low - v), abs(negative_high + v)) ** 2
    return charge, is_bounded


def _rows(block: Block) -> Iterator[list[tuple[int, fmpq]]]:
    argument = block.argument.merged()
    terms = list(zip(argument.columns.tolist(), rationals(argument.values), strict=True))
    starts = np.searchsorted(argument.rows, np.arange(argument.size + 1)).tolist()
    return (terms[start:end] for start, end in pairwise(starts))


def _least(terms: list[tuple[int, fmpq]], ranges: list[Range]) -> fmpq | None:
    ends = [ranges[column][int(a < 0)] for column, a in terms]
    return None if None in ends else dot((a for _, a in terms), ends)


def _ranges(program: Program) -> list[Range]:
    """A range for each unknown, from two sweeps over the rows whose sign is known on the feasible set."""
    ranges: list[Range] = [(ONE, ONE), *[(None, None)] * (program.width - 1)]
    nonpositive = []
    for block in program.blocks:
        signs = [set(entries) for entries in block.atom.signs(block.shape[1])]
        for row, terms in enumerate(_rows(block) if any(signs) else ()):
            for sign, entries in zip((-1, 1), signs, strict=True):
                if row % block.shape[1] in entries:
                    nonpositive.append([(column, sign * a) for column, a in terms])
    for terms in sorted(nonpositive, key=len) * 2:
        _narrow(ranges, terms)
    return ranges


def _narrow(ranges: list[Range], terms: list[tuple[int, fmpq]]) -> None:
    """Σaz ≤ 0 bounds each term from above by minus the least that the others add up to."""
    ends = [_least([term], ranges) for term in terms]
    known, open_ends = total(end for end in ends if end is not None), ends.count(None)
    for (column, a), own in zip(terms, ends, strict=True):
        if column and open_ends == (own is None):
            end, (low, high) = ((own or ZERO) - known) / a, ranges[column]
            if a > 0:
                ranges[column] = low, end if high is None else min(high, end)
            else:
                ranges[column] = end if low is None else max(low, end), high
