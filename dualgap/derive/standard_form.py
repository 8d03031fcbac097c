"""The primal in the shape that the lecture starts from: each square on a variable of its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array
from dualgap.derive.affine import ONE, Affine, Sparse, Symbols, Unknown, diagonal, is_diagonal, product
from dualgap.derive.notation import GREEK, unused_names
from dualgap.derive.reading import Condition, Reading, Square, atom_name, has_name, refuse

MAX_FORM_ROWS = 5_000  # a quad_form that is not diagonal is factored as a dense matrix
WELL_CONDITIONED = 1e-6  # a matrix is inverted only if its eigenvalues' ratio is above this


@dataclass(frozen=True)
class Curvature:
    """The term ½ xᵀHx with H positive definite, and a `root` R with RᵀR = H⁻¹."""

    hessian: Sparse
    root: Sparse
    symbols: Symbols = ()


@dataclass(frozen=True, eq=False)
class Constraint:
    """`value` ≤ 0, or = 0, and its multiplier."""

    value: Affine
    equality: bool
    multiplier: Unknown
    added: bool  # by the reading, not by the user

    @property
    def is_bound(self) -> bool:
        """Whether each row limits a single entry of one variable, as ξ ≥ 0 does."""
        if self.equality or len(self.value.unknowns) != 1:
            return False
        return bool(np.diff(self.value.coefficient(*self.value.unknowns)[0].indptr).max() == 1)


@dataclass
class StandardForm:
    """Minimise Σ ½ xᵀHx + `linear`, subject to `constraints`."""

    reading: Reading
    linear: Affine
    curvatures: dict[Unknown, Curvature] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    residuals: dict[Unknown, Affine] = field(default_factory=dict)
    multipliers: dict[Any, Affine] = field(default_factory=dict)  # of the user's constraints

    @property
    def unknowns(self) -> list[Unknown]:
        return [*self.reading.variables.values(), *self.reading.epigraphs, *self.residuals]


def standard_form(reading: Reading) -> StandardForm:
    _require_finite(reading.objective, *(square.value for square in reading.squares.values()))
    form = StandardForm(reading, reading.objective.without(*reading.squares))
    for placeholder, square in reading.squares.items():
        weights, symbols = reading.objective.coefficient(placeholder)
        if weights.nnz:
            _add_square(form, square, weights.toarray().ravel(), symbols)
    definitions = [Condition(value - Affine.of(name), True) for name, value in form.residuals.items()]
    for block in _blocks(reading.conditions + definitions):
        _add_constraint(form, block)
    _name(form)
    return form


def _require_finite(*values: Affine) -> None:
    if not all(np.isfinite(matrix.data).all() for value in values for _, _, matrix in value.terms):
        refuse("NaN or infinity in the problem's data", "only an inequality's bound may be infinite")


def _add_square(form: StandardForm, square: Square, weights: Array, symbols: Symbols) -> None:
    """Put the square on its variable if that can then be solved for, else on a new r = its argument."""
    value, matrix = square.value, square.form
    unknown = next(iter(value.unknowns), ONE)
    inner, inner_symbols = value.coefficient(unknown)
    alone = len(value.terms) == len(value.unknowns) == 1 and is_diagonal(inner)
    alone = alone and unknown not in form.curvatures
    outer_symbols = product(symbols, product(inner_symbols, inner_symbols))
    if matrix is not None and matrix.count_nonzero() == np.count_nonzero(matrix.diagonal()):
        weights, matrix = weights * matrix.diagonal(), None
        _require_finite(Affine.constant(weights))
        if weights.min() < -1e-10 * np.abs(weights).max():
            _refuse_indefinite(square)
    if matrix is not None:
        weight = weights.item()
        factor, invertible = _factor(square, np.sign(weight) * matrix)
        if alone and invertible:
            root = np.linalg.inv(factor) / inner.diagonal() / np.sqrt(2 * abs(weight))
            hessian = inner @ matrix @ inner * (2 * weight)
            form.curvatures[unknown] = Curvature(hessian, sparse.csr_array(root), outer_symbols)
            return
        value, weights = value.mapped(sparse.csr_array(factor.T)), np.full(factor.shape[1], abs(weight))
    elif alone and weights.min() > 0:
        form.curvatures[unknown] = _diagonal_curvature(weights * inner.diagonal() ** 2, outer_symbols)
        return
    if len(kept := np.flatnonzero(weights > 0)):
        residual = Unknown(len(kept))
        form.residuals[residual] = value.rows(kept)
        form.curvatures[residual] = _diagonal_curvature(weights[kept], symbols)


def _diagonal_curvature(weights: Array, symbols: Symbols) -> Curvature:
    return Curvature(diagonal(2 * weights), diagonal((2 * weights) ** -0.5), symbols)


def _refuse_indefinite(square: Square) -> None:
    refuse(
        f"this {atom_name(square.atom)}",
        "its matrix has an eigenvalue of the wrong sign, so it is not convex",
    )


def _factor(square: Square, matrix: Sparse) -> tuple[Array, bool]:
    """F of full column rank with FFᵀ = matrix, and whether it is safe to invert."""
    size = matrix.shape[0]
    if size > MAX_FORM_ROWS:
        raise LimitError(
            f"a quad_form of {size:,} rows is past dualize's limit of {MAX_FORM_ROWS:,}; "
            "write it as sum_squares of a factor"
        )
    _require_finite(Affine.constant(matrix.data))
    full = (matrix + matrix.T).toarray() / 2
    # With a unit diagonal, variables in very different units are not mistaken for a loss of rank.
    # That scaling can also blow up rounding noise, and then the matrix is taken as it is.
    for scale in (np.sqrt(np.where(full.diagonal() > 0, full.diagonal(), 1)), np.ones(size)):
        values, vectors = np.linalg.eigh(full / scale / scale[:, None])
        if values[0] >= -1e-10 * values[-1]:
            break
    else:
        _refuse_indefinite(square)
    kept = values > 4 * size * np.finfo(float).eps * values[-1]
    factor = scale[:, None] * vectors[:, kept] * np.sqrt(values[kept])
    return factor, bool(values[0] > WELL_CONDITIONED * values[-1])


def _blocks(conditions: Sequence[Condition]) -> list[list[Condition]]:
    """Constraints written in a loop, one a sample, are gathered to share a vector of multipliers."""
    blocks = defaultdict(list)
    for condition in conditions:
        variables = [] if condition.source is None else condition.source.variables()
        if condition.value.size == 1 and any(variable.size > 1 for variable in variables):
            signs = [np.sign(m.data).tolist() for own, _, m in condition.value.terms if own is not ONE]
            bound = signs[0][0] if len(variables) == len(signs) == len(signs[0]) == 1 else 0
            key: Any = frozenset(variable.id for variable in variables), condition.equality, bound
        else:
            key = condition
        blocks[key].append(condition)
    return list(blocks.values())


def _add_constraint(form: StandardForm, block: Sequence[Condition]) -> None:
    value, equality = Affine.stack([condition.value for condition in block]), block[0].equality
    binding = np.full(value.size, True) if equality else value.offset() != -np.inf
    multiplier = Unknown(int(binding.sum()))
    if multiplier.size:
        value = value.rows(np.flatnonzero(binding))
        _require_finite(value)
        form.constraints.append(Constraint(value, equality, multiplier, block[0].source is None))
    positions = np.where(binding, np.cumsum(binding) - 1, -1)
    for condition, own in zip(block, np.split(positions, len(block)), strict=True):
        if condition.source is not None:
            form.multipliers[condition.source] = Affine.of(multiplier).rows(own)


def _name(form: StandardForm) -> None:
    reading = form.reading
    taken = {name for name, _ in reading.data}
    for value in (reading.objective, *(constraint.value for constraint in form.constraints)):
        taken |= {name for _, symbols, _ in value.terms for name, _, _ in symbols}
    for variable, unknown in reading.variables.items():
        if has_name(variable):
            unknown.name = next(unused_names([variable.name()], taken))
    taken |= {spelled for spelled, letter in GREEK.items() if letter in taken}
    # The main constraints come first, so that the margin's multiplier is α and that of ξ ≥ 0 is β.
    form.constraints.sort(key=lambda constraint: (constraint.is_bound, constraint.added))
    for letters, unknowns in (
        ("x u v z", reading.variables.values()),
        ("t s", reading.epigraphs),
        ("r", form.residuals),
        ("alpha beta gamma delta eta", [c.multiplier for c in form.constraints if not c.equality]),
        ("nu mu", [c.multiplier for c in form.constraints if c.equality]),
    ):
        names = unused_names(letters.split(), taken)
        for unknown in unknowns:
            unknown.name = unknown.name or next(names)
