"""A report in words and small tables, as text for a terminal and as HTML for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.core.numbers import Array, fraction_text

if TYPE_CHECKING:
    from dualgap.core.report import Report

SHOWN = 8  # entries of a vector, and rows of a list


@dataclass(frozen=True)
class Section:
    """Lines of text, then a table whose first row is its header."""

    lines: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()


def as_text(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        widths = [max(map(len, column)) for column in zip(*section.table, strict=True)]
        rows = ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in section.table]
        blocks.append("\n".join([*section.lines, *rows]))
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


def number(value: float | None, digits: int = 9) -> str:
    return "none" if value is None else f"{value + 0.0:.{digits}g}"


def listing(values: Sequence[Any] | Array, show: Any = str, most: int = SHOWN) -> str:
    more = f", … ({len(values)} in all)" if len(values) > most else ""
    return ", ".join(show(value) for value in values[:most]) + more


def short_fraction(value: Fraction) -> str:
    """The fraction, or its decimal where that would fill the line; the JSON always has it whole."""
    text = fraction_text(value)
    return text if len(text) <= 40 else f"≈{float(value):.12g}"


def report_sections(report: "Report") -> list[Section]:
    """The answer first, then primal beside dual, the residuals, the faults and the route."""
    sections = [Section(_answer(report)), *_evidence(report)]
    if report.faults:
        lines = [
            f"  {fault.message}" + (f"; samples {listing(fault.rows)}" if fault.rows else "")
            for fault in report.faults
        ]
        sections.append(Section(["What fails (samples count from 0):", *lines]))
    if report.route:
        rows = [
            [
                step.step,
                step.claimed or "",
                step.found or "",
                "" if step.relative_gap is None else number(step.relative_gap, 2),
                "" if step.seconds is None else f"{step.seconds:.3f}",
            ]
            for step in report.route
        ]
        sections.append(Section(table=[["route", "claimed", "found", "relative gap", "seconds"], *rows]))
    return [*sections, Section([f"note: {note}" for note in report.notes])]


def _answer(report: "Report") -> list[str]:
    problem, parts = report.problem, []
    lines = [f"{report.verdict or 'no verdict'}: {report.reason}"]
    if report.b is not None:
        parts.append(
            f"b = {report.b + 0.0:.6f}" if 1e-3 < abs(report.b) < 1e9 else f"b = {number(report.b, 6)}"
        )
        parts[0] += _intercept_remark(report)
    if (support := report.support) is not None:
        parts.append(f"{support.non_sv} non-SV, {support.free} free, {support.bounded} bounded")
    if parts:
        lines.append("     ".join(parts))
    labels = f"; +1 is {problem.classes[1]!r}, −1 is {problem.classes[0]!r}" if problem.classes else ""
    return [*lines, f"{problem}{labels}", *_exact_lines(report)]


def _intercept_remark(report: "Report") -> str:
    if not report.problem.free_b:
        return " (fixed)"
    if report.b_range is None:
        return ""
    low, high = report.b_range
    scale = max(abs(low), abs(high), float(np.abs(report.problem.y).max()))
    unique = high - low <= 1e-9 * scale
    if report.verdict == "optimal":
        return " (unique)" if unique else f" (any b from {number(low)} to {number(high)} is optimal)"
    return f" (the best for this w is {number(low)}{'' if unique else ' to ' + number(high)})"


def _exact_lines(report: "Report") -> list[str]:
    if report.ray is not None and report.conflict is not None:
        weights = listing([report.ray[n] for n in report.conflict], short_fraction)
        return [f"samples in conflict (from 0): {listing(report.conflict, most=40)}", f"their α: {weights}"]
    exact = report.exact
    if exact is None:
        return []
    if exact.objective is None:
        from decimal import ROUND_CEILING, ROUND_FLOOR, Context

        low, high = (
            Context(prec=40, rounding=way).divide(end.numerator, end.denominator)
            for end, way in zip(exact.enclosure, (ROUND_FLOOR, ROUND_CEILING), strict=True)
        )
        return [f"rigorous enclosure: {low} ≤ optimum ≤ {high}"]
    lines = [f"exact optimum: {short_fraction(exact.objective)}, with a gap of exactly 0"]
    multipliers = ("β", exact.beta) if exact.alpha is None else ("α", exact.alpha)
    for name, values in (multipliers, ("w", exact.w)):
        if values is not None:
            lines.append(f"{name} = ({listing(values, short_fraction, most=12)})")
    if exact.b_range is not None:
        low_b, high_b = map(short_fraction, exact.b_range)
        lines.append(f"b = {low_b}" if low_b == high_b else f"b from {low_b} to {high_b}")
    return lines


def _evidence(report: "Report") -> list[Section]:
    if report.kkt is None or report.beta is None or report.slack is None:
        return []
    problem, kkt = report.problem, report.kkt
    sides = [
        ["", "primal (minimum)", "dual (maximum)"],
        ["bound", f"≤ {number(report.primal, 15)}", f"≥ {number(report.dual, 15)}"],
        ["point", f"‖w‖ = {number(report.w_norm, 6)}", f"Σ|β| = {number(np.abs(report.beta).sum(), 6)}"],
        ["", f"Σξ = {number(report.slack.sum(), 6)}", f"Σβ = {number(report.beta.sum(), 2)}"],
    ]
    gap = f"  gap {number(report.gap, 2)}, of which {number(report.rounding, 2)} allows for rounding"
    lines = [f"{gap} ({report.arithmetic})"]
    if report.w is not None:
        lines.append(f"  w = ({listing(report.w, lambda value: number(value, 6))})")
    if (check := report.lambda_check) is not None:
        outcome = {True: "holds", False: "FAILS", None: "undecided"}[check.holds]
        lines.append(
            f"  C = 1/(2λ) {outcome}: at λ = {problem.lam:g}, N/(2λ) × the λ form's optimum is "
            f"{number(check.scaled_objective)}; the minimisers differ by {number(check.distance, 2)}"
        )
    residuals = [["KKT condition", "worst residual", "at sample"]]
    for name, values in [*kkt.samples.items(), *((f"  {key}", item) for key, item in kkt.pairs.items())]:
        sizes = np.abs(values)
        worst = kkt.get(name, sizes.max())
        where = str(sizes.argmax()) if worst and sizes.max() == worst else ""
        residuals.append([name.replace("_", " "), number(worst, 2), where])
    return [Section(table=sides), Section(lines), Section(table=residuals)]
