"""Formulas as plain text or as LaTeX. Arrays of data get letters, which a legend explains."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

from dualgap.derive.affine import ONE, Affine, Sparse, Symbols, Unknown, is_diagonal, value_of

_SPELLED = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi psi omega"
)
GREEK = dict(zip(_SPELLED.split(), "αβγδεζηθκλμνξπρστφψω", strict=True))
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
# Formulas are built as text. These are the signs that LaTeX spells otherwise.
LATEX = str.maketrans(
    {"−": "-", "ᵀ": r"^\top ", "²": "^2", "½": r"\tfrac12 ", "·": r"\,", "∘": r"\circ ", "∂": r"\partial "}
    | {"≤": r"\le ", "≥": r"\ge ", "⇒": r"\quad\Rightarrow\quad ", "×": r"\times ", "‖": r"\Vert "}
    | {"𝟏": r"\mathbf{1}", "⁻": "^{-", "¹": "1}"}
)
SHOWN_ENTRIES = 24  # larger arrays are given by their shape

Signed = tuple[bool, str]  # whether a term is negative, and its magnitude


def unused_names(letters: Sequence[str], taken: set[str]) -> Iterator[str]:
    """The letters, then the first one with subscripts. Each name handed out joins `taken`."""
    for number in count(-len(letters)):
        name = letters[number] if number < 0 else f"{letters[0]}_{number + 2}"
        if name not in taken:
            taken.add(name)
            yield name


def joined(terms: Iterable[Signed]) -> str:
    text = "".join((" − " if negative else " + ") + body for negative, body in terms)
    return "0" if not text else text[3:] if text[1] == "+" else "−" + text[3:]


def _fingerprint(matrix: Sparse) -> tuple[Any, float]:
    """A key that the multiples of a matrix share, and the first entry."""
    matrix = matrix.tocsr().sorted_indices()
    first = matrix.data[0]
    mantissas, exponents = np.frexp(matrix.data / first)
    parts = (matrix.indptr.astype(int), matrix.indices.astype(int), mantissas.round(12), exponents)
    return (matrix.shape, *(part.tobytes() for part in parts)), first


class Notation:
    def __init__(self, latex: bool, taken: set[str], data: Sequence[tuple[str, Sparse]]) -> None:
        self.latex = latex
        self.written: dict[Any, tuple[str, Sparse]] = {}
        for name, matrix in sorted(data, key=lambda datum: not datum[0]):
            if matrix.nnz and np.isfinite(matrix.data).all():
                array = matrix.T.tocsr() if matrix.shape[0] == 1 else matrix
                self.written.setdefault(_fingerprint(array)[0], (name, array))
        taken = taken | {name for name, _ in data}
        self.letters = [unused_names(letters, taken) for letters in ("acdeghpq", "ABDEFGMPQ")]
        self.arrays: dict[Any, tuple[str, Sparse]] = {}
        self.scalars: dict[str, float] = {}

    def formula(self, text: str) -> str:
        return text.translate(LATEX) if self.latex else text

    def name(self, name: str) -> str:
        """xi_2 as ξ₂, and xi_up as ξ_up. Whatever else a name holds stays text."""
        parts = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+)|_([A-Za-z]+))?", name)
        stem, digits, word = parts.groups("") if parts else (name, "", "")
        stem = {"lam": "lambda", "eps": "epsilon"}.get(stem, stem)
        if not self.latex:
            return GREEK.get(stem, stem) + digits.translate(SUBSCRIPTS) + (word and f"_{word}")
        stem = next((spelled for spelled, letter in GREEK.items() if letter == stem), stem)
        if stem in GREEK:
            stem = "\\" + stem
        elif not re.fullmatch("[A-Za-z]", stem):
            stem = r"\mathrm{" + re.sub(r"[\W_]", r"\\_", stem) + "}"
        subscript = digits or (word and rf"\mathrm{{{word}}}")
        return f"{{{stem}_{{{subscript}}}}}" if subscript else f"{{{stem}}}"

    def number(self, value: float) -> str:
        text = f"{value:.6g}"
        if self.latex and "e" in text:
            mantissa, exponent = text.split("e")
            return rf"{mantissa}\cdot 10^{{{int(exponent)}}}"
        return re.sub("^-", "−", text)

    def scaled(self, value: float, symbols: Symbols, body: str) -> Signed:
        """value × body, with the Parameters that the value holds shown by name."""
        value /= value_of(symbols)
        self.scalars |= {name: number for name, number, _ in symbols}
        size, ratio = abs(value), Fraction(abs(value)).limit_denominator(12)
        above, below = ([self.name(n) for n, _, power in symbols for _ in range(s * power)] for s in (1, -1))
        simple = abs(ratio - size) <= 1e-12 * size
        if simple and (below or ratio.denominator not in (5, 10)):
            top, bottom = self.number(ratio.numerator), str(ratio.denominator)
        else:
            top, bottom = self.number(size), "1"
        top = "·".join([top] * (top != "1") + above) or "1"
        below = [bottom] * (bottom != "1") + below
        if not below:
            factor = "" if top == "1" and body else top
        elif (top, below) == ("1", ["2"]):
            factor = "½"
        elif self.latex:
            factor = rf"\tfrac{{{top}}}{{{'·'.join(below)}}}"
        else:
            factor = f"{top}/{below[0]}" if len(below) == 1 else f"{top}/({'·'.join(below)})"
            factor = f"({factor})" if body else factor
        return value < 0, factor + ("·" if body and factor not in ("", "½") else "") + body

    def array(self, matrix: Sparse, symbols: Symbols) -> tuple[float, str]:
        """The matrix as a multiple of a named array or of its transpose."""
        views = [(_fingerprint(matrix), ""), (_fingerprint(matrix.T), "ᵀ")]
        known = [view for table in (self.arrays, self.written) for view in views if view[0][0] in table]
        (key, first), mark = known[0] if known else views[matrix.shape[0] == 1]
        if key not in self.arrays:
            name, array = self.written.get(key) or ("", (matrix.T if mark else matrix) / value_of(symbols))
            if key not in self.written and array.data.max() < 0:
                array = -array
            self.arrays[key] = name or next(self.letters[array.shape[1] > 1]), array
        name, array = self.arrays[key]
        return first / _fingerprint(array)[1], self.name(name) + mark

    def factored(self, unknown: Unknown, symbols: Symbols, matrix: Sparse) -> tuple[float, str]:
        """matrix @ unknown, as a number times a formula."""
        (rows, columns), first = matrix.shape, matrix.data[0]
        x = "" if unknown is ONE else self.name(unknown.name)
        uniform = np.abs(matrix.data - first).max() <= 1e-13 * abs(first)
        if uniform and (is_diagonal(matrix) or (columns == 1 and matrix.nnz == rows)):
            return first, x
        if uniform and rows == 1 and matrix.nnz in (1, columns):
            return first, f"{x}[{matrix.indices[0]}]" if matrix.nnz == 1 else "𝟏ᵀ" + x
        if is_diagonal(matrix):
            scale, name = self.array(Affine.constant(matrix.diagonal()).terms[0][2], symbols)
            return scale, f"{name}∘{x}"
        scale, name = self.array(matrix, symbols)
        return scale, name + ("·" if x and not name.endswith("ᵀ") else "") + x

    def terms(self, value: Affine) -> list[Signed]:
        terms = []
        for unknown, symbols, matrix in sorted(value.terms, key=lambda term: term[0] is not ONE):
            scale, body = self.factored(unknown, symbols, matrix)
            terms.append(self.scaled(scale, symbols, body))
        return terms

    def affine(self, value: Affine) -> str:
        terms = self.terms(value)
        return joined(terms[::-1] if len(terms) == 2 and terms[0][0] and not terms[1][0] else terms)

    def up_to_sign(self, value: Affine) -> str:
        """`value` or its negative, whichever starts without a minus."""
        terms = self.terms(value)
        return joined((negative != terms[0][0], body) for negative, body in terms)

    def legend(self) -> list[str]:
        lines = [f"{self.name(name)} = {self.number(value)}" for name, value in self.scalars.items()]
        for name, array in self.arrays.values():
            lines.append(self.name(name) + self._entries(array))
        return lines

    def _entries(self, array: Sparse) -> str:
        rows, columns = array.shape
        if rows * columns > SHOWN_ENTRIES:
            shape = f"{rows}" if columns == 1 else f"{rows} × {columns}"
            first = ", ".join(map(self.number, array.tocsr()[:1, :3].toarray().ravel()))
            if self.latex:
                return rf" = ({first}, \dots) \in \mathbb{{R}}^{{{shape}}}"
            return f" = ({first}, …), of size {shape}"
        cells = [[self.number(entry + 0.0) for entry in row] for row in array.toarray()]
        if columns == 1:
            return f" = ({', '.join(row[0] for row in cells)})"
        if self.latex:
            return r" = \begin{pmatrix}" + r" \\ ".join(map(" & ".join, cells)) + r"\end{pmatrix}"
        return f" = [{'; '.join(map(' '.join, cells))}]"
