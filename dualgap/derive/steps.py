"""A derivation written out in the lecture's steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dualgap.derive.affine import ONE, Affine, Unknown, diagonal, is_diagonal, reciprocal
from dualgap.derive.lagrange import Dual, sides
from dualgap.derive.notation import Notation, Signed, joined
from dualgap.derive.reading import has_name

Line = tuple[str, str, str]  # words, a formula, words


@dataclass(frozen=True)
class Step:
    """One step of a derivation: its `title`, and its lines as `text` and as `latex`."""

    title: str
    text: str
    latex: str


def written_steps(dual: Dual, maximise: bool) -> tuple[Step, ...]:
    plain, typeset = (_Writer(dual, maximise, latex).steps() for latex in (False, True))
    return tuple(Step(title, _text(lines), _latex(typeset[title])) for title, lines in plain.items() if lines)


def _text(lines: Sequence[Line]) -> str:
    width = max(len(words) for words, _, _ in lines)
    return "\n".join(
        f"{words:<{width + 2 * bool(width)}}{formula}" + (f"    ({remark})" if remark else "")
        for words, formula, remark in lines
    )


def _latex(lines: Sequence[Line]) -> str:
    def words(text: str) -> str:
        return r"\text{" + text.replace("_", " ") + "}" if text else ""

    rows = [
        rf"&{words(before)}\quad && {formula}" + (rf" \quad {words(f'({remark})')}" if remark else "")
        for before, formula, remark in lines
    ]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


class _Writer:
    def __init__(self, dual: Dual, maximise: bool, latex: bool) -> None:
        self.dual, self.form, self.maximise = dual, dual.form, maximise
        taken = {unknown.name for unknown in (*self.form.unknowns, *dual.multipliers)}
        for value in (self.form.reading.objective, *(c.value for c in self.form.constraints)):
            taken |= {name for _, symbols, _ in value.terms for name, _, _ in symbols}
        self.write = Notation(latex, taken, self.form.reading.data)

    def steps(self) -> dict[str, list[Line]]:
        steps = {
            "The primal": self.primal(),
            "The Lagrangian": self.lagrangian(),
            "Stationarity": self.stationarity(),
            "Elimination": self.elimination(),
            "The dual": self.result(),
        }
        steps["The data"] = [("", entry, "") for entry in self.write.legend()]
        return {
            title: [(before, self.write.formula(formula), after) for before, formula, after in lines]
            for title, lines in steps.items()
        }

    def name(self, unknown: Unknown) -> str:
        return self.write.name(unknown.name)

    def hessian(self, x: Unknown) -> tuple[float, str]:
        """H as a number times a named matrix; the name is empty for the identity."""
        curvature = self.form.curvatures[x]
        matrix = curvature.hessian
        if is_diagonal(matrix) and matrix.data.min() == matrix.data.max():
            return matrix.data[0], ""
        return self.write.array(matrix, curvature.symbols)

    def quadratic(self, x: Unknown, inner: str, inverse: bool = False) -> Signed:
        """½ innerᵀ H inner, or the same with H⁻¹."""
        (scale, matrix), symbols = self.hessian(x), self.form.curvatures[x].symbols
        if inverse:
            scale, symbols, matrix = 1 / scale, reciprocal(symbols), matrix and matrix + "⁻¹"
        wrapped = f"({inner})" if inverse else inner
        body = f"{wrapped}ᵀ{matrix}·{wrapped}" if matrix else f"‖{inner}‖²" if x.size > 1 else f"{wrapped}²"
        return self.write.scaled(scale / 2, symbols, body)

    def objective(self) -> list[Signed]:
        squares = [self.quadratic(x, self.name(x)) for x in self.form.curvatures]
        return squares + self.write.terms(self.form.linear)

    def primal(self) -> list[Line]:
        remark = "the negative of the objective that was to be maximised" if self.maximise else ""
        lines = [("minimise", joined(self.objective()), remark)]
        for place, constraint in enumerate(self.form.constraints):
            formula = f"{self.write.affine(constraint.value)} {'=' if constraint.equality else '≤'} 0"
            lines.append(("" if place else "subject to", formula, ""))
        reading, notes = self.form.reading, []
        for variable, x in reading.variables.items():
            remarks = [] if has_name(variable) else [f"the unnamed variable {variable.name()}"]
            remarks += [f"of shape {variable.shape}, read row by row"] * (variable.ndim > 1)
            notes += [(x, ", ".join(remarks))] * bool(remarks)
        notes += [(x, f"new: from the epigraph of {atom}") for x, atom in reading.epigraphs.items()]
        notes += [(x, "new: it names what is squared") for x in self.form.residuals]
        return lines + [("" if n else "with", self.name(x), note) for n, (x, note) in enumerate(notes)]

    def lagrangian(self) -> list[Line]:
        lines = [("", f"L = {joined(self.objective())}", "")]
        for constraint in self.form.constraints:
            product = self.name(constraint.multiplier) + ("ᵀ" if constraint.multiplier.size > 1 else "·")
            lines.append(("", f"  + {product}({self.write.affine(constraint.value)})", ""))
        for equality, remark in ((False, "one for each inequality"), (True, "free: one for each equality")):
            names = [self.name(c.multiplier) for c in self.form.constraints if c.equality == equality]
            if names:
                lines.append(("with", ", ".join(names) + ("" if equality else " ≥ 0"), remark))
        return lines

    def stationarity(self) -> list[Line]:
        lines = []
        for x, slope in self.dual.stationarity.items():
            name, terms, solved = self.name(x), self.write.terms(slope), ""
            if x in self.form.curvatures:
                (scale, matrix), symbols = self.hessian(x), self.form.curvatures[x].symbols
                terms.insert(0, self.write.scaled(scale, symbols, f"{matrix}·{name}" if matrix else name))
                solved = f"  ⇒  {name} = {self.minimiser(x, slope)}"
            lines.append(("", f"∂L/∂{name} = {joined(terms)} = 0{solved}", ""))
        return lines

    def minimiser(self, x: Unknown, slope: Affine) -> str:
        (scale, matrix), symbols = self.hessian(x), self.form.curvatures[x].symbols
        if not (matrix and slope.terms):
            return self.write.affine(slope.mapped(diagonal(np.full(x.size, -1 / scale)), reciprocal(symbols)))
        body = f"{matrix}⁻¹({self.write.affine(-slope)})"
        return joined([self.write.scaled(1 / scale, reciprocal(symbols), body)])

    def least(self, x: Unknown, slope: Affine) -> Signed:
        """The minimum over x of ½ xᵀHx + slopeᵀx."""
        negative, body = self.quadratic(x, self.write.up_to_sign(slope), inverse=True)
        return not negative, body

    def elimination(self) -> list[Line]:
        lines = []
        for x, slope in self.dual.stationarity.items():
            if x in self.form.curvatures and slope.terms:
                formula = f"{self.name(x)} = {self.minimiser(x, slope)}  ⇒  {joined([self.least(x, slope)])}"
                lines.append(("substitute", formula, "what its terms in L come to"))
        if flat := [self.name(x) for x in self.dual.stationarity if x not in self.form.curvatures]:
            lines.append(("drop", ", ".join(flat), "L is linear in each, with a slope that must be 0"))
        for step in self.dual.eliminations:
            formula = f"{self.name(step.constraint.multiplier)} = {self.write.affine(step.value)}"
            if not step.constraint.equality:
                formula += f" ≥ 0  ⇒  {self.inequality(step.value)}"
            lines.append(("eliminate", formula, ""))
        return lines

    def inequality(self, value: Affine) -> str:
        if len(own := value.without(ONE).terms) == 1:  # ½α ≤ ½C reads better as α ≤ C
            scale = abs(self.write.factored(*own[0])[0])
            value = value.mapped(diagonal(np.full(value.size, 1 / scale)), reciprocal(own[0][1]))
        unknowns, constant, flipped = sides(value)
        terms = self.write.terms(unknowns)
        if terms and all(negative for negative, _ in terms):
            unknowns, constant, flipped = -unknowns, -constant, not flipped
        return f"{self.write.affine(unknowns)} {'≤' if flipped else '≥'} {self.write.affine(constant)}"

    def result(self) -> list[Line]:
        terms = self.write.terms(self.dual.linear)
        for x in self.form.curvatures:
            if (slope := self.dual.slopes[x]).terms:
                terms.append(self.least(x, slope))
        objective = joined((negative != self.maximise, body) for negative, body in terms)
        remark = "negated back, so that its value is the primal's maximum" if self.maximise else ""
        formulas = [f"{self.write.up_to_sign(value)} = 0" for value in self.dual.equations]
        inequalities = dict.fromkeys(self.inequality(value) for value in self.dual.nonnegative)
        lower = dict(text.split(" ≥ ") for text in inequalities if " ≥ " in text)
        for text in list(inequalities):
            if " ≤ " in text and (middle := text.split(" ≤ ")[0]) in lower:
                low = lower.pop(middle)
                del inequalities[text], inequalities[f"{middle} ≥ {low}"]
                formulas.append(f"{low} ≤ {text}")
        constraints = [
            ("" if n else "subject to", text, "") for n, text in enumerate([*formulas, *inequalities])
        ]
        return [("minimise" if self.maximise else "maximise", objective, remark), *constraints]
