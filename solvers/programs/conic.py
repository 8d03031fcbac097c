"""A program as cones on exact affine rows, with the way back from the cones' multipliers to the atoms'."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from dualgap.core.elementary import BITS, precision
from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array
from dualgap.verifier.programs.affine import MAX_COLUMNS, Affine
from dualgap.verifier.programs.atom import UNIT, Cone
from dualgap.verifier.programs.bounds import Multipliers, constants
from dualgap.verifier.programs.eigenvalues import coupled_blocks
from dualgap.verifier.programs.flattening import Block, Program
from dualgap.verifier.programs.reals import ONE, rationals, upper, vector, zeros

MAX_CENTRE = 300.0  # its exponential stays far inside float64
Recovery = Callable[[Array, Array], Array]  # from z and y to a block's multipliers


@dataclass(frozen=True, eq=False)
class ConeRun:
    """`count` cones of one kind on consecutive rows. A semidefinite one has its lower triangle."""

    kind: str
    count: int
    dimension: int = 1
    exponent: float | None = None
    centres: Array | None = None  # of exponential cones: about what x/y will be


@dataclass(frozen=True, eq=False)
class ConicForm:
    """Minimise ½zᵀPz + cᵀz subject to `rows`(z) = Gz + g in the `cones`, with z[0] = 1.

    `gradient` is Pz + c, and its entry 0 is empty. The multipliers y lie in the dual cones, and are
    stationary where Pz + c = Gᵀy. z starts with the program's own unknowns.
    """

    program: Program
    rows: Affine
    cones: tuple[ConeRun, ...]
    gradient: Affine
    recoveries: Mapping[Block, Recovery]

    @property
    def width(self) -> int:
        return self.gradient.size

    @cached_property
    def kinds(self) -> Array:
        """Each row's kind of cone."""
        counts = np.array([run.count * run.dimension for run in self.cones], int)
        return np.repeat(np.array([run.kind for run in self.cones], str), counts)

    @property
    def is_polyhedral(self) -> bool:
        """Whether this is an LP or a QP."""
        return all(run.kind in ("zero", "nonnegative") for run in self.cones)

    def point(self, z: Array) -> Array:
        return z[1 : 1 + self.program.free]

    def multipliers(self, z: Array, y: Array) -> Multipliers:
        return {block: recover(z, y) for block, recover in self.recoveries.items()}

    def stationarity(self) -> Affine:
        """Pz + c − Gᵀy, as a map of z followed by y."""
        linear = _linear_part(self.rows)
        return self.gradient - Affine.of(self.width, linear.columns, self.width + linear.rows, linear.values)

    def elastic(self) -> "ConicForm":
        """For an LP's rows: minimise a new last unknown s ≥ 0 by which every row may be missed.

        Each equality stands as it is, and after all the rows once more with the other sign.
        """
        s = Affine.unknowns(np.array([self.width]))
        rows = Affine.stack([self.rows, -self.rows[self.kinds == "zero"], Affine.constant(np.zeros(1))]) + s
        gradient = Affine.constant(np.append(np.zeros(self.width), 1))
        return replace(self, rows=rows, cones=(ConeRun("nonnegative", rows.size),), gradient=gradient)

    def without_objective(self) -> "ConicForm":
        return replace(self, gradient=Affine.constant(np.zeros(self.width)))

    def homogeneous(self) -> "ConicForm":
        """Minimise cᵀd with Gd in the cones and Pd = 0, as the last rows. It has the same multipliers."""
        curvature = _linear_part(self.gradient)
        rows = Affine.stack([_linear_part(self.rows), curvature])
        cones = (*self.cones, ConeRun("zero", curvature.size))
        return replace(
            self, rows=rows, cones=cones, gradient=_part(self.gradient, self.gradient.columns == 0)
        )


def conic_form(program: Program, near: Array | None = None) -> ConicForm:
    """`near` is a rough solution in floats, by which cones of squares and exponentials are balanced."""
    builder = _Builder(program, near)
    for block in program.blocks:
        builder.add(block)
    if max(builder.width, builder.height) > MAX_COLUMNS:
        raise LimitError(f"the problem's cones have more entries than the limit of {MAX_COLUMNS:,}")
    slope = _linear_part(program.objective)
    parts = [Affine.of(builder.width, slope.columns, 0 * slope.columns, slope.values)]
    parts += [replace(curvature, size=builder.width) for curvature in builder.curvatures]
    rows = Affine.stack([Affine.constant(np.zeros(0)), *builder.rows])
    cones = tuple(builder.cones if near is None else _centred(builder.cones, rows, near))
    return ConicForm(program, rows, cones, Affine.sum(parts), builder.recoveries)


def _centred(cones: Iterable[ConeRun], rows: Affine, near: Array) -> Iterator[ConeRun]:
    width, start = max(len(near), rows.columns.max(initial=0) + 1), 0
    entries = rows.rounded(width) @ np.pad(near, (0, width - len(near)))
    for run in cones:
        own, start = entries[start:][: run.count * run.dimension], start + run.count * run.dimension
        if run.kind == "exponential":
            ratios = np.divide(own[::3], own[1::3], out=np.zeros(run.count), where=own[1::3] > 1e-300)
            run = replace(run, centres=np.clip(ratios, -MAX_CENTRE, MAX_CENTRE))
        yield run


def _part(value: Affine, kept: Array) -> Affine:
    return Affine(value.size, value.rows[kept], value.columns[kept], value.values[kept])


def _linear_part(value: Affine) -> Affine:
    return _part(value, value.columns != 0)


class _Group:
    """The unknowns of one group of a block: 1, the k entries, the atom's value, then the cones' own."""

    def __init__(self, k: int) -> None:
        self.k, self.width = k, 1
        self.u, self.t = self.new(k), self.new(1)

    def new(self, count: int) -> Affine:
        self.width += count
        return Affine.unknowns(np.arange(self.width - count, self.width))


class _Builder:
    def __init__(self, program: Program, near: Array | None) -> None:
        self.near, self.width, self.height = near, program.width, 0
        self.rows: list[Affine] = []
        self.cones: list[ConeRun] = []
        self.curvatures: list[Affine] = []
        self.recoveries: dict[Block, Recovery] = {}
        self.weights = zeros(program.width)
        program.objective.add_adjoint(vector([ONE]), self.weights)
        self.is_argument = np.zeros(program.width, bool)
        for block in program.blocks:
            self.is_argument[block.argument.columns] = True
        with precision(BITS):
            self.constants = vector(map(upper, constants(program)))

    def add(self, block: Block) -> None:
        if block.is_constant:
            self._append(Affine.unknowns(block.columns) - Affine.constant(self.constants[block.columns]))
            self.cones.append(ConeRun("zero", len(block.columns)))
            return
        count, k = block.shape
        group, cones, squares = _Group(k), [], None
        for cone in block.atom.cones(group.u, group.t, group.new):
            if cone.kind == "squares":
                squares = cone
            elif cone.entries.size:
                cones.append(_for_clarabel(cone))
        recovery = None
        if squares is not None:  # last, so that its rows and unknowns are easily found
            in_objective = not self.is_argument[block.columns].any()
            last, recovery = (self._as_curvature if in_objective else self._as_cone)(
                block, group, squares, cones
            )
            cones.append(last)
        extra = group.width - k - 2
        own = np.arange(self.width, self.width + count * extra)
        values = np.full(count, -1) if block.atom.is_constraint else block.columns
        inner = Affine.stack([UNIT, block.argument, Affine.unknowns(values), Affine.unknowns(own)])
        places = np.column_stack([np.zeros(count, int), *_consecutive(1, count, (k, 1, extra))])
        slopes = []
        for cone in cones:
            slopes.append(_slopes(cone.entries, count, k, self.height))
            self._append(_repeated(cone.entries, places).composed(inner))
            exponent = float(cone.parameter) if cone.kind == "power" else None
            self.cones.append(
                ConeRun(cone.kind, count * cone.entries.size // cone.dimension, cone.dimension, exponent)
            )
        self.width += count * extra
        slope = Affine.sum(slopes)
        self.recoveries[block] = recovery or (lambda z, y: slope.at(y).reshape(block.shape))

    def _append(self, rows: Affine) -> None:
        self.rows.append(rows)
        self.height += rows.size

    def _as_curvature(
        self, block: Block, group: _Group, squares: Cone, others: list[Cone]
    ) -> tuple[Cone, Any]:
        """Squares that only the objective holds go into P, on new unknowns r that equal their argument."""
        count, size, form = block.shape[0], squares.dimension - 1, squares.parameter
        r = group.new(size)
        extra = group.width - group.k - 2
        columns = self.width + np.arange(count * extra).reshape(count, extra)[:, -size:]
        matrix = Affine.unknowns(np.arange(size)) if form is None else form
        weights = 2 * self.weights[block.columns]
        if (weights == 1).all():
            values = np.tile(matrix.values, count)
        else:
            values = np.outer(weights, rationals(matrix.values)).ravel()
        rows, own = columns[:, matrix.rows].ravel(), columns[:, matrix.columns].ravel()
        self.curvatures.append(Affine.of(0, rows, own, values))
        cone = Cone("zero", Affine.stack([squares.entries[0], r - squares.entries[1:]]))
        return cone, None if form is None else (lambda z, y: z[columns])

    def _as_cone(self, block: Block, group: _Group, squares: Cone, others: list[Cone]) -> tuple[Cone, Any]:
        """‖u‖² ≤ t is ‖(t/σ − σ, 2u)‖ ≤ t/σ + σ, which is best conditioned where σ² is near t."""
        typical = 1.0 if self.near is None else np.abs(self.near[block.columns]).max()
        sigma = fmpq(2) ** (math.frexp(typical)[1] // 2)
        t, u, form = squares.entries[0] * (1 / sigma), squares.entries[1:], squares.parameter
        if form is None:
            return Cone.single("second-order", t + UNIT * sigma, t - UNIT * sigma, u * 2), None
        # With WQ as the factor of Q, the slope is exactly Q times a point, as the tangent needs.
        inverse, factor = _factors(form)
        cone = Cone.single("second-order", t + UNIT * sigma, t - UNIT * sigma, factor.composed(u) * 2)
        start = self.height + sum(other.entries.size for other in others)

        def tangent_point(z: Array, y: Array) -> Array:
            own, point = y[start : start + cone.dimension], zeros(form.size)
            if weight := (own[0] + own[1]) / sigma:
                inverse.add_adjoint(own[2:] / -weight, point)
            return point[None]

        return cone, tangent_point


def _consecutive(start: int, count: int, widths: Iterable[int]) -> Iterable[Array]:
    for width in widths:
        yield start + np.arange(count * width).reshape(count, width)
        start += count * width


def _repeated(entries: Affine, places: Array) -> Affine:
    """One group's rows for every group, with places[g, j] as group g's unknown j."""
    rows = np.arange(len(places))[:, None] * entries.size + entries.rows
    columns = places[:, entries.columns]
    return Affine(
        len(places) * entries.size, rows.ravel(), columns.ravel(), np.tile(entries.values, len(places))
    )


def _slopes(entries: Affine, count: int, k: int, first_row: int) -> Affine:
    """A cone's share of the atom's slopes, as a map of y: minus the transpose of its rows' terms in u."""
    in_u = _part(entries, (entries.columns >= 1) & (entries.columns <= k))
    transposed = Affine.of(k, in_u.columns - 1, in_u.rows, -in_u.values)
    return _repeated(transposed, first_row + np.arange(count * entries.size).reshape(count, -1))


def _for_clarabel(cone: Cone) -> Cone:
    if cone.kind == "semidefinite":
        side = math.isqrt(cone.dimension)
        i, j = np.tril_indices(side)
        return Cone.single(cone.kind, (cone.entries[i * side + j] + cone.entries[j * side + i]) * fmpq(1, 2))
    if cone.kind == "power" and cone.parameter == fmpq(1, 2):  # a symmetric cone is solved to more digits
        x, y, z = (cone.entries[place::3] for place in range(3))
        return Cone.triples("second-order", x + y, x - y, z * 2)
    return cone


def _factors(form: Affine) -> tuple[Affine, Affine]:
    """W = Λ^(−½)Uᵀ in floats from Q = UΛUᵀ, without the eigenvalues that are rounding; and WQ, exactly."""
    inverses, factors = [Affine.constant(np.zeros(1))], [Affine.constant(np.zeros(1))]
    for rows, block in coupled_blocks(form):
        rounded = block.astype(float)
        units = np.sqrt(rounded.diagonal())
        values, vectors = np.linalg.eigh(rounded / units / units[:, None])
        kept = values > len(rows) * 2.0**-51 * values[-1]
        inverse = rationals((vectors[:, kept] / np.sqrt(values[kept])).T / units)
        product = vector((fmpq_mat(inverse.tolist()) * fmpq_mat(block.tolist())).entries())
        places = np.repeat(np.arange(len(inverse)), len(rows)), np.tile(rows, len(inverse))
        inverses.append(Affine.of(len(inverse), *places, inverse.ravel()))
        factors.append(Affine.of(len(inverse), *places, product))
    return Affine.stack(inverses), Affine.stack(factors)
