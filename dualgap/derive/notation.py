"""Expressions and conditions as formulas, in plain text or for LaTeX."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from dualgap.derive.algebra import BRACKETS, Call, Expression, Factor, Term
from dualgap.derive.building import as_float
from dualgap.derive.legend import Legend
from dualgap.derive.linear_maps import (
    Chain,
    MatrixProduct,
    Moves,
    Powers,
    Scale,
    Spread,
    Total,
    Transpose,
    in_order,
)
from dualgap.derive.symbols import Datum
from dualgap.derive.typesetting import name_in, pattern_in
from dualgap.verifier.programs.atoms.perspectives import SQUARE, SUM_SQUARES
from dualgap.verifier.programs.formula import Condition

SUM, PRODUCT, POWER, TIGHT = range(4)  # how tightly a formula binds


class Printed(str):
    """A formula that brackets itself where a format asks for a "product", a "factor" or a "tight" one."""

    binding: int

    def __new__(cls, text: str, binding: int = TIGHT) -> "Printed":
        printed = super().__new__(cls, text)
        printed.binding = binding
        return printed

    def __format__(self, place: str) -> str:
        needed = {"": SUM, "product": PRODUCT, "factor": POWER, "tight": TIGHT}[place]
        return "(" + self + ")" if self.binding < needed else self[:]


Signed = tuple[bool, Printed]  # whether a term is negative, and its magnitude
ONE = Printed("1")


def joined(terms: Sequence[Signed]) -> Printed:
    if len(terms) <= 1 and not any(negative for negative, _ in terms):
        return terms[0][1] if terms else Printed("0")
    text = "".join(f" − {body:product}" if negative else f" + {body}" for negative, body in terms)
    return Printed(text[3:] if text[1] == "+" else "−" + text[3:], SUM)


def _spelled_out(factor: Factor) -> Expression | None:
    if isinstance(factor, Call) and factor.function.definition:
        return Expression.of(factor.function.definition(*factor.args))
    return None


class Notation:
    def __init__(self, latex: bool, taken: set[tuple[str, str]]) -> None:
        self.latex, self.legend = latex, Legend(latex, taken)

    def __call__(self, value: Any, as_ordered: bool = False) -> Printed:
        """Unless the terms stay `as_ordered`, one without a minus leads."""
        terms = self.terms(Expression.of(value).rewritten(_spelled_out))
        leader = 0 if as_ordered else next((place for place, term in enumerate(terms) if not term[0]), 0)
        return joined(terms[leader : leader + 1] + terms[:leader] + terms[leader + 1 :])

    def pattern(self, pattern: str, *args: Printed) -> Printed:
        binding = PRODUCT if "·" in pattern else POWER if pattern[-1] in "²¹ᵀ" or "^" in pattern else TIGHT
        return Printed(pattern_in(self.latex, pattern).format(*args), binding)

    def condition(self, condition: Condition, strict: bool = False) -> str:
        sides = [Expression.of(side) for side in condition.sides]
        if condition.relation == "⪰":
            return f"{self(sides[0] if sides[0].is_symmetric else sides[0] + sides[0].T)} ⪰ 0"
        if condition.relation == "power":
            first, second = (f"{float(own):.6g}" for own in (condition.exponent, 1 - condition.exponent))
            return self.pattern(f"|{{2}}| ≤ {{0:tight}}^[{first}]∘{{1:tight}}^[{second}]", *map(self, sides))
        left, right = sides
        if condition.relation == "=":
            return f"{self(left)} = {self(right)}"
        if len(left.unknowns) < len(right.unknowns) and _is_linear(left):
            return f"{self(right)} {'>' if strict else '≥'} {self(left)}"
        return f"{self(left)} {'<' if strict else '≤'} {self(right)}"

    def conditions(self, conditions: Iterable[Condition], strict: bool = False) -> list[str]:
        """A lower and an upper bound on the same thing share a line, as in 0 ≤ α ≤ C."""
        pending, lines = dict.fromkeys(conditions), {}
        upper = {own.sides[0]: own for own in pending if own.relation == "≤" and own.sides[0].unknowns}
        for own in list(pending):
            above = upper.get(own.sides[1]) if own.relation == "≤" and own in pending else None
            if above in pending and above not in lines:
                del pending[above]
                lines[own] = (" < " if strict else " ≤ ").join(map(self, (*own.sides, above.sides[1])))
        return [lines.get(own) or self.condition(own, strict) for own in pending]

    def inner(self, multiplier: Expression, value: Expression) -> str:
        if len(value.shape) > 1:
            return f"⟨{self(multiplier)}, {self.operand(value)}⟩"
        return f"{self(multiplier):tight}{'ᵀ' if value.size > 1 else '·'}({self(value)})"

    def terms(self, value: Expression) -> list[Signed]:
        """Terms that begin alike are written with one bracket, as in y∘(X·w + b)."""
        groups: dict[Any, list[tuple[Term, Fraction]]] = defaultdict(list)
        for term, number in value.terms.items():
            is_shared = term.base is not None and term.maps and not isinstance(term.maps[0], Spread)
            depth = 2 if [type(own) for own in term.maps[:2]] == [Total, Scale] else 1
            is_norm = isinstance(term.base, Call) and len(term.maps) == 1
            groups[
                (term.scalars, abs(number), term.maps[:depth]) if is_shared and not is_norm else term
            ].append((term, number))
        signed = []
        for members in groups.values():
            (first, number), is_negative = members[0], all(own < 0 for _, own in members)
            size = abs(number) * (-1 if is_negative else 1)
            plain = Expression(value.shape, [(Term(maps=t.maps, base=t.base), n / size) for t, n in members])
            body = self._mapped(plain, first.maps) if first.maps else self.factor(first.base)
            place = 0 if first.symbols and not plain.is_constant else 1 if is_negative else -1
            signed.append((place, (is_negative, self._scaled(abs(number), first.scalars, body))))
        return [term for _, term in sorted(signed, key=lambda pair: pair[0])]

    def factor(self, factor: Factor | None) -> Printed:
        if factor is None:
            return ONE
        if isinstance(factor, Datum):
            return self(factor.formula) if factor.formula else Printed(self.legend.name_of(factor))
        if not isinstance(factor, Call):
            return Printed(name_in(self.latex, factor.name))
        if factor.function == BRACKETS:
            return self(factor.args[0])
        first, *others = factor.args
        if factor.function == SUM_SQUARES and first.size == 1:
            return self.pattern(SQUARE.pattern, self(first))
        argument = self(first) if first.shape == factor.shape else self.operand(first)
        if factor.axis is not None:
            argument = Printed(f"{argument:tight}[{'i, :' if factor.axis else ':, j'}]")
        return self.pattern(factor.function.pattern, argument, *map(self, others))

    def operand(self, value: Expression) -> Printed:
        """Where the shape matters, a number at every entry is written with 𝟏."""
        if value.size == 1 or not value.terms or (entry := value.common_entry()) is None:
            return self(value)
        ones = Printed("𝟏") if len(value.shape) == 1 else Printed("𝟏𝟏ᵀ", PRODUCT)
        return ones if self(entry) == "1" else Printed(f"{self(entry):product}·{ones}", PRODUCT)

    def _powers(self, powers: Powers, sign: int) -> list[Printed]:
        """The factors above the fraction's line, or with a `sign` of −1 those below it."""
        pairs = [(self.factor(factor), power * sign) for factor, power in in_order(powers)]
        raised = {1: None, 2: "{0:tight}²"}
        return [
            self.pattern(pattern, base) if (pattern := raised.get(power, f"{{0:tight}}^[{power}]")) else base
            for base, power in pairs
            if power > 0
        ]

    def _scaled(self, number: Fraction, scalars: Powers, body: Printed) -> Printed:
        above, below = self._powers(scalars, 1), self._powers(scalars, -1)
        size, ratio = as_float(number), number.limit_denominator(12)
        is_simple = abs(ratio - number) <= 1e-12 * size and (below or ratio.denominator not in (5, 10))
        top, bottom = (ratio.numerator, ratio.denominator) if is_simple else (size, 1)
        above = [Printed(self.legend.number(top))] * (top != 1) + above
        below = [Printed(str(bottom))] * (bottom != 1) + below
        if body == ONE or not (above or below):
            return body if not (above or below) else self._fraction(above, below)
        if not above and below == ["2"]:
            return Printed(f"½{body:product}", PRODUCT)
        if not above and body.binding >= POWER and not self.latex:
            return self._fraction([body], below)
        factor = self._fraction(above, below)
        if body.startswith("1/") and body.binding == PRODUCT and not below:
            return Printed(f"{factor:product}{body[1:]}", PRODUCT)
        return Printed(f"{factor:{'factor' if below else 'product'}}·{body:product}", PRODUCT)

    def _fraction(self, above: Sequence[Printed], below: Sequence[Printed]) -> Printed:
        top, bottom = _product(above, "·"), _product(below, "·")
        if not below:
            return top
        if self.latex and len(top + bottom) < 60:
            return Printed(rf"\tfrac{{{top}}}{{{bottom}}}", POWER)
        return Printed(f"{top:product}/{bottom:factor}", PRODUCT)

    def _mapped(self, value: Expression, maps: Chain) -> Printed:
        own, inner = maps[0], value.inside()
        if isinstance(own, Spread):
            return self(inner)
        if isinstance(own, Total):
            return self._total(inner)
        if isinstance(own, Transpose):
            return self.pattern("{0:tight}ᵀ", self(inner))
        if isinstance(own, Scale):
            above, below, rest = self._powers(own.powers, 1), self._powers(own.powers, -1), self(inner)
            top = _product(above, "∘")
            if rest != ONE:
                sign = "∘" if inner.common_entry() is None else "·"
                top = (
                    _product([*above, rest], sign)
                    if len(above) < 2
                    else Printed(f"{top}{sign}{rest:factor}", PRODUCT)
                )
            return Printed(f"{top:product}/{_product(below, '∘'):factor}", PRODUCT) if below else top
        if isinstance(own, MatrixProduct):
            matrix, x = self.factor(own.factor), self.operand(inner)
            matrix = self.pattern("{0:tight}ᵀ", matrix) if own.transposed else matrix
            return _beside(matrix, x) if own.on_left else _beside(x, matrix)
        assert isinstance(own, Moves)
        return self._moved(own, inner)

    def _total(self, value: Expression) -> Printed:
        base, first = value.bare, next(iter(value.terms))
        if isinstance(base, Call) and base.function.summed and value.size > 1:
            return self.pattern(base.function.summed.pattern, self.operand(base.args[0]))
        if value.size == 1:
            return self(value)
        left, outer = self.operand(Expression.of(1, value.shape)), first.maps[:1]
        if outer and isinstance(outer[0], Scale) and all(term.maps[:1] == outer for term in value.terms):
            lead = next((factor for factor, power in in_order(outer[0].powers) if power > 0), None)
            rest = value.scaled(frozenset({(lead, -1)}), value.shape) if lead else value
            if lead and rest != Expression.of(1, value.shape):
                left, value = self.factor(lead), rest
        if len(value.shape) > 1:
            return (
                self.pattern("sum({0})", self(value))
                if left == "𝟏𝟏ᵀ"
                else Printed(f"⟨{left}, {self.operand(value)}⟩")
            )
        return _beside(self.pattern("{0:tight}ᵀ", left), self.operand(value))

    def _moved(self, moves: Moves, value: Expression) -> Printed:
        x = self.operand(value)
        if moves.kind == "reshape":
            if all(sum(length > 1 for length in shape) <= 1 for shape in (moves.source, moves.shape)):
                return x
            return self.pattern("vec({0})" if len(moves.shape) == 1 else "reshape({0})", x)
        if moves.kind == "identity":
            return Printed("I") if x == ONE else Printed(f"{x:product}·I", PRODUCT)
        if moves.kind in _MOVES:
            return self.pattern(_MOVES[moves.kind], x)
        if moves.kind == "index":
            return Printed(f"{x:tight}[{self.legend.index_of(moves)}]")
        if moves.kind == "place":
            return self.pattern(
                "place[{1}]({0})", x, Printed(self.legend.index_of(moves.adjoint, placed=True))
            )
        matrix, is_transposed = self.legend.matrix_of(moves)
        name = self.pattern("{0:tight}ᵀ", self.factor(matrix)) if is_transposed else self.factor(matrix)
        if not moves.source:
            image = name if x == ONE else Printed(f"{name}·{x:factor}", PRODUCT)
        else:
            image = _beside(name, self.pattern("vec({0})", x) if len(moves.source) > 1 else x)
        return (
            self.pattern("reshape({0})", image)
            if max(moves.shape, default=1) < math.prod(moves.shape)
            else image
        )


_MOVES = {
    "diagonal": "diag({0})",
    "Diag": "Diag({0})",
    "trace": "tr({0})",
    "rows": "{0:factor}·𝟏",
    "columns": "{0:tight}ᵀ·𝟏",
    "as columns": "{0:factor}·𝟏ᵀ",
    "as rows": "𝟏·{0:tight}ᵀ",
}


def _is_linear(value: Expression) -> bool:
    return not any(isinstance(term.base, Call) for term in value.terms)


def _product(factors: Sequence[Printed], sign: str) -> Printed:
    if len(factors) <= 1:
        return factors[0] if factors else ONE
    return Printed(sign.join(f"{factor:factor}" for factor in factors), PRODUCT)


def _beside(left: Printed, right: Printed) -> Printed:
    """A product of matrices or vectors."""
    return Printed(f"{left:factor}{'' if left.endswith('ᵀ') else '·'}{right:factor}", PRODUCT)
