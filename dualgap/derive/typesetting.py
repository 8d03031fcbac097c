"""Lines of a derivation as plain text, and as LaTeX that fits the text width of an article."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dualgap.derive.symbols import GREEK, name_parts

TEXT_WIDTH = 345  # points, in LaTeX's article class
MARGINS = 35  # points: the space between the columns, and an allowance for the estimates below
LETTER = 5.0  # points, for a letter of running text
TALL = 12  # rows

_LOWERED = dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True)) | {"∞": "∞", "*": "*"}
_RAISED = {"up": ("∧", r"\wedge"), "down": ("∨", r"\vee")}
_GREEK_MACROS = {letter: f"\\{spelled} " for spelled, letter in GREEK.items()} | {"ε": r"\varepsilon "}
# Formulas are built as text. These are the signs that LaTeX spells otherwise.
_LATEX = str.maketrans(
    {"−": "-", "ᵀ": r"^\top ", "²": "^2", "½": r"\tfrac12 ", "·": r"\,", "∘": r"\circ ", "∂": r"\partial "}
    | {"≤": r"\le ", "≥": r"\ge ", "⇒": r"\quad\Rightarrow\quad ", "×": r"\times ", "‖": r"\Vert "}
    | {"𝟏": r"\mathbf{1}", "⁻": "^{-", "¹": "1}", "⪰": r"\succeq ", "⟨": r"\langle ", "⟩": r"\rangle "}
    | {"∞": r"\infty ", "…": r"\dots ", "ℒ": r"\mathcal{L}", "∈": r"\in "}
    | _GREEK_MACROS
)
_POINTS = dict.fromkeys("=≤≥<>⪰∈", 13.5) | dict.fromkeys("+−×…", 12.5) | {"⇒": 36.0, "∘": 9.5, "·": 1.7}
_POINTS |= dict.fromkeys("()[]⟨⟩|,.", 4.0) | dict.fromkeys("{}^_ ", 0.0) | dict.fromkeys("0123456789‖²/", 5.0)
_POINTS |= dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZm:", 9.0) | dict.fromkeys("MW", 11.0)


class Line(NamedTuple):
    words: str
    formula: str
    remark: str = ""


def name_in(latex: bool, name: str) -> str:
    """xi_2 as ξ₂, and xi_up as ξ^∧. Whatever else a name holds stays text."""
    stem, subscript = name_parts(name)
    if not latex:
        if subscript in _RAISED:
            return f"{stem}^{_RAISED[subscript][0]}"
        return stem + (_lowered(subscript) if subscript else "")
    if stem in _GREEK_MACROS:
        stem = _GREEK_MACROS[stem].strip()
    elif not re.fullmatch("[A-Za-z]", stem):
        letters = (own if own.isascii() and own.isalnum() else _GREEK_MACROS.get(own, r"\_") for own in stem)
        stem = rf"\mathrm{{{''.join(letters)}}}"
    if subscript in _RAISED:
        return f"{{{stem}^{{{_RAISED[subscript][1]}}}}}"
    subscript = rf"\mathrm{{{subscript}}}" if subscript[1:].isalpha() else subscript
    return f"{{{stem}_{{{subscript}}}}}" if subscript else f"{{{stem}}}"


def _lowered(text: str) -> str:
    if all(sign in _LOWERED for sign in text):
        return "".join(map(_LOWERED.__getitem__, text))
    return f"_{text}" if text.isalpha() else f"_({text})"


def pattern_in(latex: bool, pattern: str) -> str:
    """A function's pattern, ready for `format`."""
    if latex:
        upright = re.sub(r"(?<![:A-Za-z])[A-Za-z]{2,}", r"\\mathrm{{\g<0>}}", pattern)
        return re.sub(r"([_^])\[(.*?)\]", r"\1{{\2}}", upright)
    pattern = re.sub(r"_\[(.*?)\]", lambda found: _lowered(found[1]), pattern)
    return re.sub(
        r"\^\[(.*?)\]", lambda found: f"^{found[1]}" if found[1].isdigit() else f"^({found[1]})", pattern
    )


def as_plain_text(lines: Sequence[Line]) -> str:
    width = max(len(line.words) for line in lines)
    return "\n".join(
        f"{words:<{width + 2 * bool(width)}}{formula}" + (f"    ({remark})" if formula and remark else remark)
        for words, formula, remark in lines
    )


def as_latex(lines: Sequence[Line]) -> str:
    space = TEXT_WIDTH - MARGINS - LETTER * max(len(line.words) for line in lines)
    rows = []
    for words, formula, remark in lines:
        parts = list(_broken(formula, space))
        cells = [r"\quad " * bool(place) + part.translate(_LATEX) for place, part in enumerate(parts)]
        remark = f"({remark})" if formula and remark else remark
        if remark and len(parts) == 1 and points(formula) + LETTER * (len(remark) + 2) <= space:
            cells[0] += rf" \quad {_as_words(remark)}"
        else:
            indent = r"\quad " * bool(formula)
            cells += [indent + _as_words(part) for part in textwrap.wrap(remark, int(space / LETTER) - 2)]
        rows += [rf"&{_as_words('' if place else words)}\quad && {cell}" for place, cell in enumerate(cells)]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def displayed(latex: str) -> str:
    """What `as_latex` made, for a document. A tall one may be broken between pages."""
    if latex.count(r"\\") < TALL:
        return f"\\[\n{latex}\n\\]"
    rows = latex.removeprefix(r"\begin{aligned}").removesuffix(r"\end{aligned}")
    return r"{\allowdisplaybreaks\begin{alignat*}{2}" + rows + r"\end{alignat*}}"


def _as_words(text: str) -> str:
    return r"\text{" + text.replace("_", " ") + "}" if text else ""


def points(formula: str) -> float:
    """About how wide it is when typeset, and rather more than less."""
    if r"\begin" in formula:  # a matrix, which was chosen to fit
        return 0.0
    glyphs = re.sub(r"\\[A-Za-z]+|\\.", "x", re.sub(r"\\(mathrm|mathbb|tfrac|text)", "", formula))
    return sum(_POINTS.get(glyph, 6.0) for glyph in glyphs)


def _broken(formula: str, space: float) -> Iterator[str]:
    """In lines of at most `space` points, broken where the fewest brackets are open."""
    start, width, brackets, braces, breaks = 0, 0.0, 0, 0, []
    for piece in re.finditer(r".+?(?= [+−=≤≥<>⇒⪰∈] |(?<=,) |[·∘]|$)", formula):
        if piece.start() and not braces:
            breaks.append(
                (brackets + 2 * (piece[0][0] in "·∘") - (piece[0][1] in "⇒=≤≥"), -width, piece.start())
            )
        width += points(piece[0])
        brackets += sum(map(piece[0].count, "([⟨")) - sum(map(piece[0].count, ")]⟩"))
        braces += piece[0].count("{") - piece[0].count("}")
        while width > space and breaks and r"\begin" not in formula:
            _, before, place = min([own for own in breaks if -own[1] > space / 3] or breaks[-1:])
            yield formula[start:place]
            start, width = place, width + before + 10
            breaks = [(depth, own - before - 10, later) for depth, own, later in breaks if later > place]
    if formula:
        yield formula[start:]
