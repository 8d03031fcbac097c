"""From a solution of the dual back to the primal's variables, by stationarity and complementary slackness."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dualgap.derive.algebra import Expression
from dualgap.derive.equations import solved_for, substituted, without_redundant
from dualgap.derive.lagrange import Dual, domain_of
from dualgap.derive.linear_maps import MatrixProduct, Scale, Spread
from dualgap.derive.standard_form import Coupling
from dualgap.derive.symbols import Unknown
from dualgap.verifier.programs.formula import Condition, at_most


@dataclass(frozen=True)
class Recovery:
    """`unknown` is `value` at each entry where the inequalities `where` are strict."""

    unknown: Unknown
    value: Expression
    where: Sequence[Condition] = ()


def recoveries(dual: Dual) -> Iterator[Recovery]:
    """Formulas for the user's variables. Each may use those before it."""
    form, known, settled = dual.form, _known_entries(dual), set()
    minorants = _minorants(dual)
    for x in form.variables.values():
        if x in known and x in form.own_slopes:
            yield known[x]
            settled |= set() if any(side.size > 1 for own in known[x].where for side in own.sides) else {x}
    # A single number, such as b, comes from any one row, and then it gives the slacks.
    for x in sorted(set(form.variables.values()) - settled, key=lambda own: (own.size, own.serial)):
        others = {unknown: own for unknown, own in known.items() if unknown not in {x, *settled}}
        found = [_from_row(dual, x, coupling, others, settled, minorants) for coupling in form.couplings]
        yield from (own for own in found if own)
        if x.size == 1 and any(found):
            settled.add(x)


def _known_entries(dual: Dual) -> dict[Unknown, Recovery]:
    """What an atom or a bound says of its own variable."""
    known = {}
    for atom in dual.form.atoms:
        is_smooth = atom.conjugacy.gradient is not None
        is_known = (is_smooth or atom.operands.t.is_constant) and not dual.is_singular(atom)
        if is_known and (found := dual.minimiser(atom, dual.values)):
            where = [at_most(0, atom.operands.t), *(() if is_smooth else domain_of(atom, dual))]
            known[found[0]] = Recovery(*found, _in_the_dual(dual, where))
    for coupling in dual.form.couplings:
        if coupling.is_bound and coupling.condition.relation == "≤":
            ((_, value),) = coupling.terms
            x = value.unknowns[0]
            if x.shape == value.shape and (solution := solved_for(x, value)):
                known.setdefault(x, Recovery(x, solution[0], _in_the_dual(dual, coupling.domain)))
    return known


def _minorants(dual: Dual) -> dict[Unknown, Expression]:
    """An atom such as |u| under a positive multiplier t equals (s/t)∘u."""
    minorants = {}
    for atom in dual.form.atoms:
        s, t = (Expression.of(own).substituted(dual.values) for own in (atom.operands.s[0], atom.operands.t))
        is_entrywise = len(atom.args) == 1 and atom.args[0].shape == atom.value.shape == t.shape
        if is_entrywise and t.bare and s.bare and not Expression.of(atom.conjugacy.conjugate).terms:
            minorants[atom.value] = atom.args[0].scaled(frozenset({(s.bare, 1), (t.bare, -1)}), t.shape)
    return minorants


def _in_the_dual(dual: Dual, conditions: Sequence[Condition]) -> list[Condition]:
    return without_redundant(substituted(own, dual.values) for own in conditions if own.relation == "≤")


def _from_row(
    dual: Dual,
    x: Unknown,
    coupling: Coupling,
    known: dict[Unknown, Recovery],
    settled: set[Unknown],
    minorants: dict[Unknown, Expression],
) -> Recovery | None:
    """x from a constraint that holds with equality, in which the rest is known entry by entry."""
    (_, row), *others = coupling.terms
    row = row.substituted(minorants)
    if others or coupling.condition.relation not in "≤=" or x not in row.unknowns:
        return None
    if (r := known.get(coupling.defines)) and not r.where:  # type: ignore[arg-type]
        image = row.substituted({r.unknown: r.value})  # Zᵀβ = Zᵀg holds at β = g
        if isinstance(image.outermost, MatrixProduct) and len(row.unknowns) == 2:
            return (solution := solved_for(x, image.inside())) and Recovery(x, solution[0])
    where, values = list(coupling.domain), {}
    for term in row.terms:
        if term.base is not None and term.base not in settled:
            if not all(isinstance(own, Scale | Spread) for own in term.maps):
                return None
            if term.base is not x:
                if (own := known.get(term.base)) is None:  # type: ignore[arg-type]
                    return None
                where += own.where
                values[own.unknown] = own.value
    # As an array, a single number has an entry for each row, and any of them serves.
    each = Unknown(row.shape)
    solution = solved_for(each, _with_array(row, x, each).substituted(values))
    return Recovery(x, solution[0], _in_the_dual(dual, where)) if solution else None


def _with_array(row: Expression, x: Unknown, each: Unknown) -> Expression:
    own = row.where(lambda term: term.base is x)
    return row - own + own.substituted({x: Expression.of(1, x.shape)}) * Expression.of(each)
