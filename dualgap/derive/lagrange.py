"""The Lagrange dual of a standard form: stationarity in each variable, then elimination of multipliers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dualgap.derive.algebra import Call, Expression
from dualgap.derive.building import is_positive, value_of
from dualgap.derive.equations import solved_for, substituted, without_redundant
from dualgap.derive.linear_maps import MatrixProduct
from dualgap.derive.standard_form import Conjugated, StandardForm
from dualgap.derive.symbols import Unknown, name_parts, unused_names
from dualgap.verifier.programs.atoms.perspectives import QUAD_OVER_LIN
from dualgap.verifier.programs.atoms.quadratic import Squares, WrittenForm
from dualgap.verifier.programs.formula import Condition, at_most, equal
from dualgap.verifier.programs.reading import given_name


@dataclass
class Dual:
    """Maximise `objective` subject to `conditions`.

    `own` has the slopes of the atoms that stand on variables, in the multipliers. `eliminated` has what was
    solved for next, as it was found. `values` has both, in the unknowns that are left.
    """

    form: StandardForm
    objective: Expression = field(default_factory=lambda: Expression(()))
    conditions: list[Condition] = field(default_factory=list)
    own: dict[Unknown, Expression] = field(default_factory=dict)
    eliminated: dict[Unknown, Expression] = field(default_factory=dict)
    values: dict[Unknown, Expression] = field(default_factory=dict)
    taken: set[tuple[str, str]] = field(default_factory=set)  # the names in use

    def settle(self, unknown: Unknown, value: Expression) -> None:
        for known, old in self.values.items():
            if unknown in old.symbols:
                self.values[known] = old.substituted({unknown: value})
        self.values[unknown] = value

    def simplified(self, value: object, values: dict[Unknown, Expression]) -> Expression:
        result = Expression.of(value).substituted(values)
        for matrix in dict.fromkeys(self.form.forms.values()):
            result = result.rewritten(matrix.simplified)
        return result

    def minimiser(
        self, atom: Conjugated, values: dict[Unknown, Expression]
    ) -> tuple[Unknown, Expression] | None:
        """The atom's variable where the Lagrangian is least, if the atom's conjugate says."""
        if atom.conjugacy.maximiser is None or not any(atom.variables):
            return None
        x, u = next(pair for pair in zip(atom.variables, atom.operands.u, strict=True) if pair[0])
        solution = x and solved_for(x, Expression.of(u) - atom.conjugacy.maximiser)
        return (x, solution[0].substituted(values)) if x and solution else None

    def is_determined(self, atom: Conjugated) -> bool:
        """Whether `minimiser` is the primal's solution, whatever the multipliers turn out to be."""
        is_smooth = atom.conjugacy.gradient is not None
        return is_smooth and is_positive(Expression.of(atom.operands.t)) and not self.is_singular(atom)

    def is_singular(self, atom: Conjugated) -> bool:
        """Whether it is a quadratic form whose slope P·m leaves m open."""
        return isinstance(atom.atom, WrittenForm) and _point_of(atom) not in self.own


def lagrange_dual(form: StandardForm) -> Dual:
    dual = Dual(form)
    equations = []
    for x in form.variables.values():
        if x in form.own_slopes:
            multiplier, own = form.own_slopes[x]
            solution = solved_for(multiplier, own + form.slopes[x])
            assert solution  # the atom was left on the variable only because this can be solved
            dual.settle(multiplier, solution[0].substituted(dual.values))
        else:
            equations.append(form.slopes[x])
    for atom in form.atoms:
        if isinstance(atom.atom, WrittenForm):
            image = Expression.of(atom.operands.s[0]).substituted(dual.values)
            if (m := form.forms[Expression.of(atom.operands.data[0])].solved(image)) is not None:
                dual.settle(_point_of(atom), m)
    dual.own = dict(dual.values)

    conditions = [condition for coupling in form.couplings for condition in coupling.domain]
    for atom in form.atoms:
        for condition in domain_of(atom, dual):
            if condition.relation == "=" and isinstance(atom.atom, WrittenForm):
                equations.append(Expression.of(condition.sides[0]) - condition.sides[1])
            else:
                conditions.append(condition)
    # Only helpers are eliminated: the multipliers of the user's main constraints stay the dual's variables.
    helpers = [own.terms[0][0] for own in form.couplings if own.is_bound or own.defines]
    left = [_eliminate(dual, equation, helpers) for equation in reversed(equations)]
    conditions = [*(equal(equation, 0) for equation in reversed(left)), *conditions]
    dual.conditions = without_redundant(substituted(own, dual.values) for own in conditions)
    conjugates = (-Expression.of(atom.conjugacy.conjugate).summed() for atom in form.atoms)
    dual.objective = dual.simplified(Expression.sum((), [form.slopes[None], *conjugates]), dual.values)
    dual.objective = dual.objective.rewritten(partial(_with_fixed_weight, dual.conditions))
    constant = dual.objective.where(lambda term: term.base is None)
    if not constant.is_kept and not np.isfinite(value_of(constant)):  # a fixed slope is outside its domain
        dual.objective -= constant
        dual.conditions.append(at_most(Expression.of(1), Expression(())))
    _name(dual)
    return dual


def _with_fixed_weight(conditions: Sequence[Condition], factor: object) -> Expression | None:
    """‖2g‖²/t as 4‖g‖²/t, and with t replaced where a constraint of the dual fixes it, as 𝟏ᵀα = 1 does."""
    if not (isinstance(factor, Call) and factor.function == QUAD_OVER_LIN):
        return None
    g, t = factor.args
    for left, right in (own.sides for own in conditions if own.relation == "="):
        if left == t and is_positive(right):
            t = right
    size = sizes.pop() if len(sizes := set(map(abs, g.terms.values()))) == 1 else 1
    return Expression.of(QUAD_OVER_LIN.of_all(g / size, t)) * size**2 if g.terms else Expression(())


def _point_of(atom: Conjugated) -> Unknown:
    """The m of a quadratic form's slope P·m."""
    return Expression.of(atom.conjugacy.maximiser).unknowns[-1]


def domain_of(atom: Conjugated, dual: Dual) -> list[Condition]:
    """Where the Lagrangian is bounded below in the atom's variables."""
    if isinstance(atom.atom, WrittenForm) and _point_of(atom) in dual.own:
        return []
    t, domain = Expression.of(atom.operands.t), list(atom.conjugacy.domain)
    # A domain that keeps a norm or a sum of shares under the weight already gives the weight its sign.
    is_under = (own.relation != "⪰" and t == Expression.of(own.sides[-1]) for own in domain)
    return domain if t.is_constant or any(is_under) else [*domain, at_most(0, t)]


def _eliminate(dual: Dual, equation: Expression, helpers: Sequence[Unknown]) -> Expression:
    """Solve for the last helpers that can be solved for; what is left of the equation."""
    equation = equation.substituted(dual.values)
    present = set(equation.unknowns)
    if _is_represented(dual, equation):
        equation = equation.inside()
    for helper in (helper for helper in reversed(helpers) if helper in present):
        if len(equation.unknowns) > 1 and (solution := solved_for(helper, equation)):
            dual.eliminated[helper], equation = solution
            dual.settle(helper, solution[0])
    return equation


def _is_represented(dual: Dual, equation: Expression) -> bool:
    """Whether it is Z·(ν − Zᵀg) = 0, where ν is the slope of ‖Zᵀβ‖². The shortest such ν is Zᵀg itself."""
    Z = equation.outermost
    if not isinstance(Z, MatrixProduct):
        return False
    slope = equation.inside().where(lambda term: term.maps[:1] != (Z.adjoint,)).up_to_sign()
    rows = (own.terms[0][1] for own in dual.form.couplings if own.defines and own.terms[0][0] is slope.bare)
    squares = (atom.operands for atom in dual.form.atoms if isinstance(atom.atom, Squares))
    is_norm = any(own.s[0] == slope and own.t.is_constant and not own.t.shape for own in squares)
    return is_norm and any(len(row.terms) == 2 and len(row.unknowns) == 2 for row in rows)


def _name(dual: Dual) -> None:
    form, taken = dual.form, dual.taken
    named = [*(x for node, x in form.variables.items() if given_name(node.source)), *form.data]
    for symbol in named:
        symbol.name = symbol.name and next(unused_names([symbol.name], taken))

    def hand_out(letters: str, unknowns: Iterable[Unknown]) -> None:
        names = unused_names(letters.split(), taken)
        for unknown in unknowns:
            unknown.name = unknown.name or next(names)

    hand_out("x u v z", form.variables.values())
    hand_out("r", (own.defines for own in form.couplings if own.defines))
    _name_by_slack(dual)
    # The main constraints come first, so that the margin's multiplier is α and that of ξ ≥ 0 is β.
    couplings = sorted(form.couplings, key=lambda own: (own.is_bound, own.terms[0][0].size == 1))
    multipliers = [multiplier for own in couplings for multiplier, _ in own.terms]
    multipliers.sort(key=lambda multiplier: multiplier in dual.eliminated)
    domains = [own for coupling in form.couplings for own in coupling.domain]
    domains += [own for atom in form.atoms for own in atom.conjugacy.domain]
    signed = {
        own.sides[1].bare
        for own in without_redundant(substituted(own, {}) for own in domains)
        if own.relation == "≤" and not own.sides[0].terms
    }
    hand_out("Z S Lambda", (own for own in multipliers if own.is_symmetric))
    hand_out("alpha beta gamma delta eta", (own for own in multipliers if own in signed))
    hand_out("nu mu", multipliers)
    sides = [side for own in domains for side in own.sides] + [
        atom.conjugacy.conjugate for atom in form.atoms
    ]
    hand_out("v m", (own for side in sides for own in Expression.of(side).unknowns if own not in dual.own))


def _name_by_slack(dual: Dual) -> None:
    """The multipliers that go with ξ_up and ξ_down are α_up and α_down, and γ_up and γ_down."""
    for letter, is_bound in (("alpha", False), ("gamma", True)):
        suffixes = {}
        for own in dual.form.couplings:
            multiplier, value = own.terms[0]
            found = {name_parts(x.name)[1] for x in value.unknowns} - {""}
            if own.condition.relation == "≤" and own.is_bound == is_bound and len(found) == 1:
                suffixes[multiplier] = found.pop()
        if len(set(suffixes.values())) == len(suffixes) > 1:
            for multiplier, suffix in suffixes.items():
                multiplier.name = next(unused_names([f"{letter}_{suffix}"], dual.taken))
