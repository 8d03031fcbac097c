"""A derivation written out in the lecture's steps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dualgap.derive.algebra import Expression
from dualgap.derive.equations import substituted, without_redundant
from dualgap.derive.kernel_trick import KernelTrick
from dualgap.derive.lagrange import Dual, domain_of
from dualgap.derive.notation import Notation
from dualgap.derive.standard_form import Conjugated
from dualgap.derive.symbols import Unknown
from dualgap.derive.typesetting import Line, as_latex, as_plain_text
from dualgap.derive.way_back import recoveries
from dualgap.verifier.programs.formula import Condition
from dualgap.verifier.programs.reading import given_name


@dataclass(frozen=True)
class DerivationStep:
    """One step of a derivation: its `title`, and its lines as `text` and as `latex`."""

    title: str
    text: str
    latex: str


def written_steps(dual: Dual, maximise: bool) -> tuple[DerivationStep, ...]:
    plain, typeset = (_Writer(dual, maximise, latex).steps() for latex in (False, True))
    return tuple(
        DerivationStep(title, as_plain_text(lines), as_latex(typeset[title]))
        for title, lines in plain.items()
    )


def _headed(words: str, formulas: Iterable[str], remark: str = "") -> list[Line]:
    return [Line("", own) if place else Line(words, own, remark) for place, own in enumerate(formulas)]


class _Writer:
    def __init__(self, dual: Dual, maximise: bool, latex: bool) -> None:
        self.dual, self.form, self.maximise = dual, dual.form, maximise
        self.write = Notation(latex, dual.taken | {("L", "")})
        self.L = "ℒ" if ("L", "") in dual.taken else "L"
        self.atom_of = {x: atom for atom in self.form.atoms for x in atom.variables if x}
        self.new = [own.defines for own in self.form.couplings if own.defines]

    def steps(self) -> dict[str, list[Line]]:
        """The first six keep their places in every derivation. A later one is left out if it is empty."""
        steps = {
            "The primal": self.primal(),
            "The Lagrangian": self.lagrangian(),
            "Stationarity": list(self.stationarity()),
            "Elimination": list(self.elimination()),
            "The dual": self.result(self.dual.objective, self.dual.conditions),
        }
        later = {
            "The kernel trick": self.kernel_trick(),
            "Complementary slackness": list(self.slackness()),
            "The way back": list(self.way_back()),
        }
        steps["The data"] = list(self.write.legend.lines(self.write))
        first = {title: lines or [Line("", "", "none")] for title, lines in steps.items()}
        return first | {title: lines for title, lines in later.items() if lines}

    def spelled(self, value: Expression) -> Expression:
        """With the atoms written out."""
        return value.substituted(self.form.written)

    def primal(self) -> list[Line]:
        remark = "the negative of the objective that was to be maximised" if self.maximise else ""
        lines = [Line("minimise", self.write(self.spelled(self.form.objective), as_ordered=True), remark)]
        conditions = (substituted(own.condition, self.form.written) for own in self.form.couplings)
        lines += _headed("subject to", map(self.write.condition, conditions))
        notes: list[tuple[str, str]] = [
            (self.write(x), f"the unnamed variable {node.name}")
            for node, x in self.form.variables.items()
            if not given_name(node.source)
        ]
        if self.new:
            notes.append((", ".join(map(self.write, self.new)), "new: what an atom is applied to"))
        return lines + [Line("" if place else "with", *note) for place, note in enumerate(notes)]

    def lagrangian(self) -> list[Line]:
        lines = [Line("", f"{self.L} = {self.write(self.spelled(self.form.objective), as_ordered=True)}")]
        signed: list[str] = []
        free: list[str] = []
        cones: list[Condition] = []
        for coupling in self.form.couplings:
            for multiplier, value in coupling.terms:
                lines.append(
                    Line("", f"  + {self.write.inner(Expression.of(multiplier), self.spelled(value))}")
                )
            if coupling.domain and (len(coupling.terms) > 1 or coupling.condition.relation != "≤"):
                cones += without_redundant(substituted(own, {}) for own in coupling.domain)
            else:
                (signed if coupling.domain else free).append(self.write(coupling.terms[0][0]))
        if signed:
            lines.append(Line("with", f"{', '.join(signed)} ≥ 0", "one for each inequality"))
        if free:
            lines.append(Line("with", ", ".join(free), "free: one for each equality"))
        return lines + _headed("with", self.write.conditions(cones), "in the dual cone")

    def domain(self, atom: Conjugated) -> list[str]:
        conditions = (substituted(own, self.dual.own) for own in domain_of(atom, self.dual))
        return self.write.conditions(without_redundant(conditions))

    def stationarity(self) -> Iterator[Line]:
        bounded: set[Conjugated] = set()
        for x in (*self.form.variables.values(), *self.new):
            name, slope, atom = self.write(x), self.form.slopes[x], self.atom_of.get(x)
            if atom is None:
                yield Line("", f"∂{self.L}/∂{name} = {self.write(slope)} = 0")
            elif atom.conjugacy.gradient is not None and (found := self.dual.minimiser(atom, self.dual.own)):
                u = next(Expression.of(own) for own in atom.operands.u if not own.is_constant)
                ((_, own),) = u.pulled_back(
                    Expression.of(atom.operands.spread(atom.operands.t) * atom.conjugacy.gradient)
                )
                derivative = f"∂{self.L}/∂{name} = {self.write(own + slope)} = 0"
                yield Line("", f"{derivative}  ⇒  {name} = {self.write(found[1])}")
            elif atom not in bounded:
                bounded.add(atom)
                names = ", ".join(self.write(own) for own in atom.variables if own)
                for condition in self.domain(atom):
                    yield Line("", f"{self.over(atom)}{self.L} > −∞  ⇒  {condition}")
                if not self.domain(atom):
                    yield Line("", names, "the Lagrangian is bounded below in it")

    def over(self, atom: Conjugated) -> str:
        names = ", ".join(self.write(x) for x in atom.variables if x)
        return rf"\inf_{{{names}}}" if self.write.latex else f"inf over {names} of "

    def elimination(self) -> Iterator[Line]:
        for atom in self.form.atoms:
            least = self.dual.simplified(-Expression.of(atom.conjugacy.conjugate).summed(), self.dual.own)
            found = atom.conjugacy.gradient is not None and self.dual.minimiser(atom, self.dual.own)
            if found:
                formula = f"{self.write(found[0])} = {self.write(found[1])}  ⇒  {self.write(least)}"
                yield Line("substitute", formula, "what its terms in L come to")
            elif any(atom.variables):
                names = ", ".join(self.write(x) for x in atom.variables if x)
                yield Line("minimise", f"{names}  ⇒  {self.write(least)}", "its atom's conjugate, negated")
        if flat := [self.write(x) for x in self.form.variables.values() if x not in self.atom_of]:
            yield Line("drop", ", ".join(flat), "L is linear in each, with a slope that must be 0")
        domains = {own.terms[0][0]: own.domain for own in self.form.couplings}
        for multiplier, value in self.dual.eliminated.items():
            formula = f"{self.write(multiplier)} = {self.write(value)}"
            for condition in without_redundant(
                substituted(own, {multiplier: value}) for own in domains[multiplier]
            ):
                is_cone = condition.relation == "⪰"
                formula += " ⪰ 0" if is_cone else f" ≥ 0  ⇒  {self.write.condition(condition)}"
            yield Line("eliminate", formula)

    def result(self, objective: Expression, conditions: Sequence[Condition]) -> list[Line]:
        remark = "negated back, so that its value is the primal's maximum" if self.maximise else ""
        goal = self.write(-objective if self.maximise else objective)
        first = Line("minimise" if self.maximise else "maximise", goal, remark)
        return [first, *_headed("subject to", self.write.conditions(conditions))]

    def kernel_trick(self) -> list[Line]:
        trick = KernelTrick(self.write.legend.letter)
        objective = self.dual.objective.rewritten(trick)
        rest = [objective, *(side for own in self.dual.conditions for side in own.sides)]
        if objective == self.dual.objective or any(X in part.symbols for X in trick.grams for part in rest):
            return []
        name, lines = self.write.factor, []
        for X, K in trick.grams.items():
            remark = "the rows enter only by their inner products, which a kernel can give"
            lines.append(Line("with", f"{name(K)} = {name(X)}·{name(X)}ᵀ", remark))
        for (K, y), Q in trick.signed.items():
            signed = self.write.pattern("Diag({0})·{1:factor}·Diag({0})", name(y), name(K))
            lines.append(Line("with", f"{name(Q)} = {signed}"))
        return lines + self.result(objective, self.dual.conditions)

    def slackness(self) -> Iterator[Line]:
        values = self.dual.values
        for coupling in self.form.couplings:
            pairs = [(Expression.of(own).substituted(values), self.spelled(v)) for own, v in coupling.terms]
            if coupling.condition.relation == "≤" and len(pairs) == 1:
                ((multiplier, value),) = pairs
                slack = -value if coupling.is_bound and -value == value.up_to_sign() else value
                sign = "∘" if value.size > 1 else "·"
                yield Line("", f"{self.write(multiplier):factor}{sign}{self.write(slack):factor} = 0")
            elif coupling.domain:
                products = (self.write.inner(multiplier, -value) for multiplier, value in pairs)
                yield Line("", f"{' + '.join(products)} = 0")
        for atom in self.form.atoms:
            if not Expression.of(atom.conjugacy.conjugate).where(lambda term: bool(term.symbols)).terms:
                yield from self.tight_minorant(atom)

    def tight_minorant(self, atom: Conjugated) -> Iterator[Line]:
        """An atom with a kink equals the minorant that its slope picks."""
        of = atom.operands
        pairs = [(s, u) for s, u, x in zip(of.s, of.u, atom.variables, strict=True) if x or _is_used(s, atom)]
        minorant = Expression.sum(of.t.shape, (Expression.of(of.total(s * u)) for s, u in pairs))
        weighted = Expression.of(of.t * atom.conjugacy.written)
        if pairs and weighted.terms:
            left, right = (self.write(side.substituted(self.dual.values)) for side in (weighted, minorant))
            yield Line("", f"{left} = {right}")

    def way_back(self) -> Iterator[Line]:
        found: set[Unknown] = set()
        for recovery in recoveries(self.dual):
            found.add(recovery.unknown)
            formula = f"{self.write(recovery.unknown)} = {self.write(recovery.value)}"
            if where := self.write.conditions(recovery.where, strict=True):
                formula += (r", \quad\text{where } " if self.write.latex else ",  where ") + ", ".join(where)
            yield Line("", formula, "in any one row" if recovery.unknown.size < recovery.value.size else "")
        if others := [self.write(x) for x in self.form.variables.values() if x not in found]:
            remark = "from the dual's own multipliers, at the constraints that stationarity gave"
            yield Line("", ", ".join(others), remark)


def _is_used(slope: object, atom: Conjugated) -> bool:
    """Whether a constant argument has a multiplier of its own."""
    sides = [Expression.of(side) for own in atom.conjugacy.domain for side in own.sides]
    return any(Expression.of(slope).symbols <= side.symbols for side in sides)
