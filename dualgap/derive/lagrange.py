"""The Lagrange dual of a standard form: stationarity in each variable, then elimination of multipliers."""

from dataclasses import dataclass, field

import numpy as np

from dualgap.derive.affine import ONE, Affine, Unknown, picking, reciprocal
from dualgap.derive.standard_form import Constraint, StandardForm


@dataclass(frozen=True)
class Elimination:
    """The stationarity in `variable`, solved for a multiplier."""

    variable: Unknown
    constraint: Constraint
    value: Affine


@dataclass
class Dual:
    """Maximise `linear` − Σ ½ gᵀH⁻¹g over the `slopes` g of the curved variables; the other slopes are 0."""

    form: StandardForm
    stationarity: dict[Unknown, Affine]  # each variable's coefficient in the Lagrangian, before elimination
    linear: Affine
    slopes: dict[Unknown, Affine]
    multipliers: dict[Unknown, Affine]  # each in terms of those that are left
    eliminations: list[Elimination] = field(default_factory=list)

    @property
    def equations(self) -> list[Affine]:
        return [g for x, g in self.slopes.items() if x not in self.form.curvatures and g.terms]

    @property
    def nonnegative(self) -> list[Affine]:
        values = [self.multipliers[c.multiplier] for c in self.form.constraints if not c.equality]
        return [value for value in values if value.terms]

    @property
    def remaining(self) -> list[Unknown]:
        return [unknown for unknown, value in self.multipliers.items() if unknown in value.unknowns]


def lagrange_dual(form: StandardForm) -> Dual:
    # L = Σ ½ xᵀHx + Σ xᵀ(slope of x) + (slope of the constant 1), each slope affine in the multipliers.
    terms: dict[Unknown, list] = {unknown: [] for unknown in (*form.unknowns, ONE)}
    for multiplier, value in [(ONE, form.linear), *((c.multiplier, c.value) for c in form.constraints)]:
        for unknown, symbols, matrix in value.terms:
            terms[unknown].append((multiplier, symbols, matrix.T))
    slopes = {unknown: Affine(unknown.size, own) for unknown, own in terms.items()}
    linear = slopes.pop(ONE)
    multipliers = {c.multiplier: Affine.of(c.multiplier) for c in form.constraints}
    dual = Dual(form, dict(slopes), linear, slopes, multipliers)
    # Only helpers are eliminated: the multipliers of the user's main constraints stay the dual's variables.
    helpers = {c.multiplier: c for c in form.constraints if c.is_bound or c.added}
    order = {multiplier: place for place, multiplier in enumerate(helpers)}
    for variable in reversed(form.unknowns):
        if variable not in form.curvatures:
            candidates = [unknown for unknown in slopes[variable].unknowns if unknown in helpers]
            for multiplier in sorted(candidates, key=order.__getitem__, reverse=True):
                _eliminate(dual, variable, helpers[multiplier])
    return dual


def _eliminate(dual: Dual, variable: Unknown, constraint: Constraint) -> None:
    """Solve for the multiplier, if each of its entries stands in an equation of its own."""
    equation, multiplier = dual.slopes[variable], constraint.multiplier
    if multiplier not in equation.unknowns or len(equation.unknowns) == 1:
        return
    matrix, symbols = equation.coefficient(multiplier)
    columns = matrix.tocsc()
    rows = columns.indices
    if not (
        np.all(np.diff(columns.indptr) == 1) and len(np.unique(rows)) == len(rows) and columns.data.all()
    ):
        return
    rest = equation.without(multiplier)
    value = rest.mapped(picking(rows, equation.size, -1 / columns.data), reciprocal(symbols))
    dual.slopes[variable] = rest.rows(np.setdiff1d(np.arange(equation.size), rows))
    dual.linear = dual.linear.substituted(multiplier, value)
    for table in (dual.slopes, dual.multipliers):
        for key, expression in table.items():
            table[key] = expression.substituted(multiplier, value)
    dual.eliminations.append(Elimination(variable, constraint, value))


def sides(value: Affine) -> tuple[Affine, Affine, bool]:
    """`value` ≥ 0 as (unknowns, constant, flipped): unknowns ≥ constant, or ≤ if flipped, as in α ≤ C."""
    unknowns, constant = value.without(ONE), value.without(*value.unknowns)
    flipped = bool(unknowns.terms) and all(matrix.data.max() <= 0 for _, _, matrix in unknowns.terms)
    return (-unknowns, constant, True) if flipped else (unknowns, -constant, False)
