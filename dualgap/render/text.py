"""Words and small tables, as text for a terminal, as HTML for a notebook and as LaTeX."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TextIO

from dualgap.core.wording import listing, number

__all__ = ["Section", "as_html", "as_latex", "as_text", "listing", "number", "printable"]

_SPELLED = {
    "−": "-", "×": "x", "≤": "<=", "≥": ">=", "…": "...", "‖": "||", "½": "1/2", "²": "^2", "ᵀ": "'",
    "ₙ": "_n", "∞": "inf", "·": "*", "≈": "~", "∧": "up", "∨": "down", "Σ": "sum ", "α": "alpha",
    "β": "beta", "γ": "gamma", "ε": "epsilon", "θ": "theta", "λ": "lambda", "ξ": "xi", "±": "+-",
    "ν": "nu", "τ": "tau", "ρ": "rho", "δ": "delta", "Δ": "Delta", "ℓ": "l", "′": "'", "√": "sqrt ",
    "μ": "mu", "η": "eta", "σ": "sigma", "Λ": "Lambda", "𝟏": "1", "∘": ".*", "∂": "d", "⇒": "=>", "⪰": ">>",
    "⟨": "<", "⟩": ">", "⁻": "^-", "¹": "1", "ℒ": "L", **{chr(ord("₀") + n): f"_{n}" for n in range(10)},
}  # fmt: skip
_IN_LATEX = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "<": "$<$", ">": "$>$",
    "|": "$|$", "[": "{[}", "*": "{*}", "≤": r"$\le$", "≥": r"$\ge$", "…": r"\dots{}", "\n": " ",
}  # fmt: skip


@dataclass(frozen=True)
class Section:
    """Lines of text, then a table whose first row is its header."""

    lines: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()


def printable(text: str, stream: TextIO | None = None) -> str:
    """The text with each sign spelled out that `stream`, by default standard output, cannot encode."""
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"
    spelled = {ord(sign): word for sign, word in _SPELLED.items() if not sign.encode(encoding, "ignore")}
    return text.translate(spelled).encode(encoding, "backslashreplace").decode(encoding)


def as_text(sections: Sequence[Section]) -> str:
    """Text that `print` can always write."""
    blocks = []
    for section in sections:
        table = [list(map(printable, row)) for row in section.table]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        rows = ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        blocks.append("\n".join([*map(printable, section.lines), *rows]))
    return "\n\n".join(block for block in blocks if block)


def as_html(sections: Sequence[Section]) -> str:
    parts = []
    for place, section in enumerate(sections):
        lines = [escape(line) for line in section.lines]
        if lines:
            lines[0] = f"<strong>{lines[0]}</strong>" if place == 0 else lines[0]
            parts.append(f"<p>{'<br>'.join(lines)}</p>")
        rows = [
            "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
            for tag, row in zip(["th"] + ["td"] * len(section.table), section.table, strict=False)
        ]
        if rows:
            parts.append("<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>")
    return '<div class="dualgap">' + "".join(parts) + "</div>"


def as_latex(sections: Sequence[Section]) -> str:
    """Paragraphs and tables. Whatever their words hold stays text."""
    spelled = {sign: word.translate(str.maketrans(_IN_LATEX)) for sign, word in _SPELLED.items()}
    escapes, blocks = str.maketrans(spelled | _IN_LATEX), []
    for place, section in enumerate(sections):
        lines = [line.strip().translate(escapes) for line in section.lines]
        if place == 0:
            lines[0] = rf"\textbf{{{lines[0]}}}"
        blocks += [rf"\noindent {line}\par" for line in lines if line]
        if rows := [" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in section.table]:
            start = rf"\noindent{{\footnotesize\begin{{tabular}}{{{'l' * len(section.table[0])}}}"
            blocks += [start, rows[0], r"\hline", *rows[1:], r"\end{tabular}}\par"]
        blocks += [r"\medskip"] * bool(lines or rows)
    return "\n".join([r"{\raggedright", *blocks, "}"])
