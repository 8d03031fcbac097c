"""The Lagrangian, in the shape that the lecture starts from: each atom on a variable of its own.

An atom g of weight t stands on a variable r = u, whose multiplier s is the atom's slope. The least of
t·g(r) − sᵀr is −(t·g)*(s), which the table of atoms states. If u is a variable already, it serves as r.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.derive.algebra import Expression
from dualgap.derive.building import value_of
from dualgap.derive.equations import is_invertible, is_single_entry_each
from dualgap.derive.linear_maps import MatrixProduct, gathering
from dualgap.derive.loops import compacted, join_atoms, stacked
from dualgap.derive.quadratic_forms import FormMatrix, form_matrix
from dualgap.derive.symbols import Datum, Unknown
from dualgap.derive.translation import Translator, Use
from dualgap.verifier.programs import tree
from dualgap.verifier.programs.atom import Atom
from dualgap.verifier.programs.atoms.cones import Nonpositive, Zero
from dualgap.verifier.programs.atoms.quadratic import Squares, WrittenForm
from dualgap.verifier.programs.formula import Condition, Conjugacy, Operands, at_most, equal
from dualgap.verifier.programs.tree import refuse


@dataclass(frozen=True, eq=False)
class Coupling:
    """A constraint, and the terms multiplierᵀvalue that it adds to the Lagrangian."""

    condition: Condition
    terms: tuple[tuple[Unknown, Expression], ...]
    domain: Sequence[Condition] = ()  # of its multipliers
    defines: Unknown | None = None  # the new variable, if it is r = u
    is_bound: bool = False  # on one variable entry by entry, as ξ ≥ 0 is, or as a whole, as X ⪰ 0 is


@dataclass(frozen=True, eq=False)
class Conjugated:
    """An atom, with `operands.u` in its `variables`: a new one or the user's, or None for a constant."""

    atom: Atom
    operands: Operands
    conjugacy: Conjugacy
    variables: tuple[Unknown | None, ...]
    value: Unknown  # what stands for it in the objective and the couplings
    args: Sequence[Expression]


@dataclass
class StandardForm:
    """`objective` and the couplings hold an unknown for each atom, which `written` spells out.

    `slopes` has each variable's coefficient in the Lagrangian, and `own_slopes` that of its atom's minorant.
    """

    objective: Expression
    variables: dict[tree.Variable, Unknown]
    data: list[Datum] = field(default_factory=list)
    couplings: list[Coupling] = field(default_factory=list)
    atoms: list[Conjugated] = field(default_factory=list)
    written: dict[Unknown, Expression] = field(default_factory=dict)
    slopes: dict[Unknown | None, Expression] = field(default_factory=dict)
    own_slopes: dict[Unknown, tuple[Unknown, Expression]] = field(default_factory=dict)
    forms: dict[Expression, FormMatrix] = field(default_factory=dict)
    multipliers: dict[Any, list[Expression]] = field(default_factory=dict)  # of the user's constraints


def standard_form(statement: tree.Statement, keep_parameters: bool) -> StandardForm:
    return _Assembly(statement, Translator(keep_parameters)).form


class _Assembly:
    def __init__(self, statement: tree.Statement, translator: Translator) -> None:
        self.translator = translator
        self.slopes: dict[Unknown | None, list[Expression]] = defaultdict(list)
        for node in (statement.objective, *(arg for own in statement.constraints for arg in own.cone.args)):
            translator.expression(node)
        join_atoms(translator)
        objective = _finite(compacted(translator, translator.expression(statement.objective)))
        form = self.form = StandardForm(-objective if statement.maximise else objective, translator.variables)
        self.add(Expression.of(1), form.objective)
        for block in self.blocks(statement.constraints):
            if isinstance(block[0].cone.atom, Nonpositive | Zero):
                self.linear_constraint(block)
            else:
                self.cone_constraint(*block)
        self.claims = self.claimed_variables()
        for use in reversed(translator.uses):
            self.conjugate(use, self.slope(use.value))
        for bound in (own for own in form.couplings if own.is_bound):  # last, as in C − α − β
            self.add(Expression.of(bound.terms[0][0]), _finite(bound.terms[0][1]))
        for node, x in form.variables.items():
            self.structure(node, x)
        form.atoms.reverse()
        form.couplings.sort(key=lambda own: (own.is_bound, -own.defines.serial if own.defines else -np.inf))
        form.slopes[None] = self.slope(None)
        form.data = list(translator.data.values())

    def add(self, multiplier: Expression, value: Expression) -> None:
        for base, slope in value.pulled_back(multiplier):
            self.slopes[base].append(slope)

    def slope(self, base: Unknown | None) -> Expression:
        shape = () if base is None else base.shape
        return compacted(self.translator, Expression.sum(shape, self.slopes[base]))

    def couple(self, coupling: Coupling) -> None:
        (_, value), *others = coupling.terms
        is_bound = coupling.condition.relation in "≤⪰" and not others and self.limits_one_variable(value)
        self.form.couplings.append(replace(coupling, is_bound=is_bound))
        for multiplier, value in coupling.terms:
            if not is_bound:
                self.add(Expression.of(multiplier), _finite(value))

    def compare(self, condition: Condition) -> Expression:
        """Add an equality or an inequality, and give its multiplier."""
        left, right = condition.sides
        multiplier = Unknown(left.shape)
        signs = [at_most(0, Expression.of(multiplier))] if condition.relation == "≤" else []
        self.couple(Coupling(condition, ((multiplier, left - right),), signs))
        return Expression.of(multiplier)

    def limits_one_variable(self, value: Expression) -> bool:
        return is_single_entry_each(value) and value.unknowns[0] in self.form.variables.values()

    def sides(self, cone: tree.Applied) -> list[Expression]:
        """The left and the right of an equality or an inequality."""
        (u,), read = cone.args, self.translator.expression
        if cone.signs[0] > 0 and getattr(u, "operator", "") == "add" and u.source is None:
            return [read(u.args[0]), -read(u.args[1])]
        return [read(u), Expression(u.shape)][:: int(cone.signs[0])]

    def blocks(self, constraints: Sequence[tree.Constraint]) -> list[list[tree.Constraint]]:
        """Constraints written in a loop, one a sample, are gathered to share a vector of multipliers."""
        blocks = defaultdict(list)
        for constraint in constraints:
            key: Any = constraint
            cone, variables = constraint.cone, constraint.source.variables()
            is_row = cone.size == 1 and isinstance(cone.atom, Nonpositive | Zero)
            if is_row and any(variable.size > 1 for variable in variables):
                left, right = self.sides(cone)
                numbers = [n for term, n in (left - right).terms.items() if term.base is not None]
                is_bound = isinstance(cone.atom, Nonpositive) and self.limits_one_variable(left - right)
                key = frozenset(own.id for own in variables), cone.atom, is_bound and numbers[0] > 0, is_bound
            blocks[key].append(constraint)
        return list(blocks.values())

    def linear_constraint(self, block: Sequence[tree.Constraint]) -> None:
        rows, is_equality = [self.sides(own.cone) for own in block], isinstance(block[0].cone.atom, Zero)
        if len(rows) == 1:
            left, right = (compacted(self.translator, side) for side in rows[0])
        else:
            left, right = (stacked(self.translator, side) for side in zip(*rows, strict=True))
        shape, binding = left.shape, np.arange(left.size)
        if not is_equality and not _is_finite(left - right):
            binding, left, right = self.without_open_rows(left, right)
        everywhere = Expression(shape)
        if len(binding):
            multiplier = self.compare((equal if is_equality else at_most)(left, right))
            everywhere = multiplier.mapped(gathering(left.shape, shape, binding, np.arange(len(binding))))
        for place, own in enumerate(block):
            entries = everywhere if len(block) == 1 else everywhere.picked(place)
            self.form.multipliers[own.source] = [entries.reshaped(own.cone.shape)]

    def without_open_rows(self, left: Expression, right: Expression) -> tuple[Any, Expression, Expression]:
        """A row with an infinite bound holds by itself."""
        bound = (right - left).where(lambda term: term.base is None)
        if bound.is_kept:
            refuse("an infinite bound with keep_parameters", "give the bound a finite value, or leave it out")
        values = value_of(bound).ravel()
        binding = np.flatnonzero(values != np.inf)
        if not len(binding):
            return binding, left, right
        return binding, (left - right + bound).picked(binding), self.translator.array(values[binding])

    def cone_constraint(self, constraint: tree.Constraint) -> None:
        cone = constraint.cone.plain or constraint.cone
        given = [compacted(self.translator, self.translator.expression(arg)) for arg in cone.args]
        shape, axis, args, signs = _laid_out(cone, given)
        is_symmetric = cone.atom.on_matrices
        multipliers = [Unknown(arg.shape, is_symmetric=is_symmetric) for arg in args]
        ways = [sign * constraint.orientation for sign in signs]
        s = [Expression.of(multiplier) * way for multiplier, way in zip(multipliers, ways, strict=True)]
        conjugacy = cone.atom.in_symbols(Operands(args, s, Expression(shape), axis=axis))
        assert isinstance(conjugacy.written, Condition)
        terms = tuple(zip(multipliers, (arg * way for arg, way in zip(args, ways, strict=True)), strict=True))
        self.couple(Coupling(conjugacy.written, terms, conjugacy.domain))
        self.form.multipliers[constraint.source] = [
            Expression.of(multiplier).reshaped(arg.shape)
            for multiplier, arg in zip(multipliers, given, strict=True)
        ]

    def claimed_variables(self) -> dict[Unknown, tuple[Use, int]]:
        """The atom that stays on each variable. Squares come first, since they determine it."""
        claims: dict[Unknown, tuple[Use, int]] = {}
        structured = {x for node, x in self.form.variables.items() if _is_structured(node)}
        free = set(self.form.variables.values()) - structured
        for squares_only in (True, False):
            for use in self.translator.uses:
                is_square = isinstance(use.node.atom, Squares | WrittenForm)
                for place, arg in enumerate(use.args if is_square == squares_only else ()):
                    x = arg.unknowns[0] if is_invertible(arg) else None
                    if x is not None and (x in free or (is_square and x in structured)):
                        claims.setdefault(x, (use, place))
        return claims

    def conjugate(self, use: Use, weight: Expression) -> None:
        node, given, rows = use.node, [_finite(arg) for arg in use.args], np.arange(use.node.size)
        data = [self.translator.expression(own) for own in node.atom.data()]
        if isinstance(node.atom, WrittenForm):
            node, given, data = self.quadratic_form(node, given[0], _finite(data[0]), weight)
        if weight.is_constant and not weight.is_kept and not node.atom.on_matrices:
            rows = np.flatnonzero(value_of(weight))
            self.keep_domain(node, given, np.delete(node.groups, rows, axis=0))
        if not len(rows):
            self.form.written[use.value] = Expression(node.shape)
            return
        if len(rows) < node.size:
            node, weight = replace(node, shape=rows.shape, groups=node.groups[rows]), weight.picked(rows)
        shape, axis, args, _ = _laid_out(node, given)
        way = node.atom.monotone or 1
        is_symmetric = node.atom.on_matrices and args[0].is_symmetric
        multipliers = [Unknown(arg.shape, is_symmetric=is_symmetric) for arg in args]
        variables = [self.variable_of(use, place, arg) for place, arg in enumerate(args)]
        pairs = zip(args, variables, strict=True)
        u = [arg if x is None or x in self.claims else Expression.of(x) for arg, x in pairs]
        s = [Expression.of(multiplier) * way for multiplier in multipliers]
        operands = Operands(u, s, weight.reshaped(shape), data, axis)
        conjugacy = node.atom.in_symbols(operands)
        self.form.atoms.append(Conjugated(node.atom, operands, conjugacy, tuple(variables), use.value, args))
        placing = gathering(shape, use.value.shape, rows, np.arange(len(rows)))
        self.form.written[use.value] = Expression.of(conjugacy.written).mapped(placing)
        for arg, x, multiplier, slope in zip(args, variables, multipliers, s, strict=True):
            if x is None:
                if _mentions(conjugacy, multiplier):
                    self.add(slope, arg)
            elif x in self.claims:
                ((_, own),) = arg.pulled_back(slope)
                self.form.own_slopes[x] = multiplier, own
            else:
                r = Expression.of(x)
                self.couple(Coupling(Condition("=", (r, arg)), ((multiplier, (arg - r) * way),), defines=x))
                self.form.slopes[x] = -slope

    def keep_domain(self, node: tree.Applied, args: Sequence[Expression], groups: Array) -> None:
        """Of an atom with the weight 0, all that is left is that its arguments may not be negative."""
        entries = groups[:, list(node.atom.signs(groups.shape[1])[0])]
        for arg, start in zip(args, np.cumsum([0] + [arg.size for arg in args]), strict=False):
            if len(own := np.unique(entries[(start <= entries) & (entries < start + arg.size)])):
                self.compare(at_most(Expression(own.shape), arg.picked(own - start)))

    def variable_of(self, use: Use, place: int, arg: Expression) -> Unknown | None:
        if arg.is_constant:
            return None
        x = arg.unknowns[0]
        is_claimed = self.claims.get(x) == (use, place) and is_invertible(arg)
        return x if is_claimed else Unknown(arg.shape, is_symmetric=arg.is_symmetric)

    def quadratic_form(self, node: tree.Applied, u: Expression, P: Expression, weight: Expression) -> Any:
        """Under a weight that is a multiplier, uᵀPu is ‖Fᵀu‖²: cvxpy cannot divide a form by a variable."""
        matrix = self.form.forms.get(P) or form_matrix(P)
        self.form.forms[P] = self.form.forms[matrix.P] = matrix
        u = u.reshaped((u.size,))
        if weight.is_constant and value_of(weight).all():
            return node, [u], [matrix.P]
        u = u.mapped(MatrixProduct(matrix.root.shape[1:], u.shape, matrix.root, on_left=True).adjoint)
        return (
            replace(node, atom=Squares(), groups=tree.grouped(u.shape, None), signs=np.ones(u.size)),
            [u],
            [],
        )

    def structure(self, node: tree.Variable, x: Unknown) -> None:
        """A variable with fewer free entries has fewer equations, unless a square is to determine it."""
        fixed, value = np.flatnonzero(node.entries < 0), Expression.of(x)
        if _is_structured(node) and x in self.form.own_slopes:
            x.is_symmetric = False
            gap = value.picked(fixed) if len(fixed) else value - value.T
            self.compare(equal(gap, 0))
        slope = self.slope(x)
        if _is_structured(node) and x not in self.form.own_slopes:
            slope = slope.picked(np.flatnonzero(node.entries >= 0)) if len(fixed) else (slope + slope.T) / 2
        self.form.slopes[x] = slope


def _is_structured(node: tree.Variable) -> bool:
    return node.entries.max() + 1 < node.size


def _is_finite(value: Expression) -> bool:
    return all(own.is_finite for own in value.symbols if isinstance(own, Datum))


def _finite(value: Expression) -> Expression:
    if not _is_finite(value):
        refuse("NaN or infinity in the problem's data", "only an inequality's open bound may be infinite")
    return value


def _mentions(conjugacy: Conjugacy, unknown: Unknown) -> bool:
    parts = [conjugacy.conjugate, *(side for condition in conjugacy.domain for side in condition.sides)]
    return any(unknown in Expression.of(part).symbols for part in parts)


def _laid_out(node: tree.Applied, args: Sequence[Expression]) -> tuple[tree.Shape, int | None, list, list]:
    """The shape of the groups and their axis, and the arguments in that layout with their signs."""
    count, starts = len(node.groups), np.cumsum([0] + [arg.size for arg in args])
    owners = np.searchsorted(starts, node.groups[0], side="right") - 1
    signs = [int(node.signs[owners == place][0]) for place in range(len(args))]
    args = [arg * sign for arg, sign in zip(args, signs, strict=True)]
    if node.atom.on_matrices:
        return args[0].shape[:-2], None, args, signs
    groups = [node.groups[:, owners == place] - starts[place] for place in range(len(args))]
    is_entrywise = all(own.shape[1] == 1 for own in groups)
    shape = node.shape if is_entrywise else () if count == 1 else (count,)
    if is_entrywise and len(args) == 1 and args[0].size == count:
        shape = args[0].shape
    axis, laid = None, []
    for arg, own in zip(args, groups, strict=True):
        if own.shape[1] == 1:
            laid.append(arg.picked(own.reshape(shape)))
        elif count == 1:
            is_whole = own.size == arg.size and node.name == "sum_squares"  # ‖W‖² needs no vec
            laid.append(arg if is_whole else arg.picked(own[0]))
        else:
            axis = 0 if len(arg.shape) == 2 and np.array_equal(own, tree.grouped(arg.shape, 0)) else 1
            laid.append(arg.picked(own) if axis else arg)
    return shape, axis, laid, signs
