"""A report in words and small tables."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

import numpy as np

from dualgap.core.numbers import fraction_text
from dualgap.core.report import Report
from dualgap.render.text import Section, as_html, as_text, listing, number

__all__ = ["as_html", "as_text", "report_sections"]  # what `Report` shows itself with


def short_fraction(value: Fraction) -> str:
    """The fraction, or its decimal where that would fill the line; the JSON always has it whole."""
    text = fraction_text(value)
    return text if len(text) <= 40 else f"≈{float(value):.12g}"


def report_sections(report: Report) -> list[Section]:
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


def _answer(report: Report) -> list[str]:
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


def _intercept_remark(report: Report) -> str:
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


def _exact_lines(report: Report) -> list[str]:
    if report.ray is not None and report.conflict is not None:
        weights = listing([report.ray[n] for n in report.conflict], short_fraction)
        return [f"samples in conflict (from 0): {listing(report.conflict, most=40)}", f"their α: {weights}"]
    exact = report.exact
    if exact is None:
        return []
    if exact.objective is None:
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


def _evidence(report: Report) -> list[Section]:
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
