"""A report in words and small tables."""

from collections.abc import Sequence
from fractions import Fraction
from functools import singledispatch
from typing import Any

import numpy as np

from dualgap.api.paths.result import Path
from dualgap.api.perceptrons import PerceptronReport
from dualgap.api.platt import PlattReport
from dualgap.core.numbers import fraction_text
from dualgap.core.report import Report, Step
from dualgap.render.text import Section, as_html, as_latex, as_text, listing, number
from dualgap.verifier import lower_text, upper_text
from dualgap.verifier.mistakes import MistakeReport
from dualgap.verifier.nu.report import NuReport

__all__ = ["as_html", "as_latex", "as_text", "sections"]  # a report shows itself with these

SHOWN_CHANGES = 12
TIGHT_GAP = 1e-8  # up to here the best b for the reported w is shown as the optimum's


def short_fraction(value: Fraction) -> str:
    """The fraction, or its decimal where that would fill the line; the JSON always has it whole."""
    text = fraction_text(value)
    return text if len(text) <= 40 else f"≈{float(value):.12g}"


@singledispatch
def sections(report: Any) -> list[Section]:
    """What a report shows: the usual sections, and those that its model adds."""
    return report_sections(report)


@sections.register
def _perceptron(report: PerceptronReport) -> list[Section]:
    answer, *rest = report_sections(report)
    return [answer, Section(_w_lines(report)), *rest]


@sections.register
def _mistake_count(report: MistakeReport) -> list[Section]:
    answer, *rest = report_sections(report)
    lines = [
        f"given up (from 0): {listing(report.given_up, most=40) or 'none'}; misclassified: {report.mistakes}",
        f"the kept rows as a hard margin: {report.hard_margin.verdict}, ‖w‖ = {number(report.w_norm, 6)}",
    ]
    return [answer, Section([*lines, *_w_lines(report)]), *rest]


@sections.register
def _nu_form(report: NuReport) -> list[Section]:
    answer, *rest = report_sections(report)
    is_tube = report.problem.model.has_tube
    name, value = ("ε", report.epsilon) if is_tube else ("ρ", report.rho)
    if value is None or (ends := report.epsilon_range or report.rho_range) is None:
        return [answer, *rest]
    line = f"{name} = {number(value, 6)}"
    if ends[1] - ends[0] > 1e-9 * abs(value):
        line += f" (for this w and b, any {name} from {number(ends[0])} to {number(ends[1])} is as good)"
    elif is_tube and value == 0:
        line += ": the tube is closed, so this is least absolute deviations, and a larger ν changes nothing"
    return [Section([*answer.lines[:2], line, *answer.lines[2:]]), *rest]


@sections.register
def _platt(report: PlattReport) -> list[Section]:
    answer, *_, notes = report_sections(report)
    fit, losses = report.sigmoid, report.cross_entropies
    line = f"P(+1) = θ(A·score + B), with A = {number(fit.A, 6)} and B = {number(round(fit.B, 12), 6)}"
    second = (
        f"second level ({'smoothed' if fit.separated else report.variant}): loss {number(fit.loss)}, "
        f"Newton decrement {number(fit.decrement, 2)}"
    )
    if fit.excess is not None:
        second += f", so at most {upper_text(fit.excess, 2)} above the minimum"
    names = (
        "Platt: θ(A·score + B)",
        "naive: θ(score)",
        "naive: logistic regression started from the SVM",
    )
    shown = ("needs the linear kernel" if loss is None else number(loss, 6) for loss in losses.values())
    table = [("", "cross-entropy on the training rows"), *zip(names, shown, strict=True)]
    first, *evidence = report_sections(report.svm)
    return [
        Section([answer.lines[0], line, *answer.lines[1:]]),
        Section([second], table),
        notes,
        Section([f"first level, {first.lines[0]}", *first.lines[3:]]),
        *evidence,
    ]


@sections.register
def _path(path: Path) -> list[Section]:
    problem, count, changes = path.problem, len(path.breakpoints), path.changes
    settings = "".join(
        f", {name} = {float(value):g}" for name, value in problem.parameters.items() if name != "C"
    )
    answer = [
        f"{path.verdict}: {path.reason}",
        f"{problem.model.name}, {problem.kernel}{settings}, {problem.n_samples} × {problem.n_features}"
        f"     {count:,} breakpoint{'s' * (count != 1)}",
    ]
    knots = path._curves
    shown = np.unique(np.searchsorted(knots["C"], np.geomspace(path.low, path.high, 5) * (1 - 1e-12)))
    columns = {"C": "C", "objective": "objective", "‖w‖": "w_norm", "Σ loss": "loss", "b": "b"}
    columns |= {"free": "free", "bounded": "bounded"}
    rows = [[number(knots[name][k], 6) for name in columns.values()] for k in shown[shown < len(knots["C"])]]
    table = [
        (number(C), str(row), f"{before} to {after}") for C, row, before, after in changes[:SHOWN_CHANGES]
    ]
    part = f"The first {len(table)} of {len(changes):,} changes" if len(table) < len(changes) else "Changes"
    return [
        Section(answer),
        Section(table=[list(columns), *rows] if rows else ()),
        Section([f"{part} of role (rows count from 0):"], [("C", "row", "role"), *table])
        if table
        else Section(),
        *closing_sections((), path.notes),
    ]


def _w_lines(report: Report, indent: str = "") -> list[str]:
    return [] if report.w is None else [f"{indent}w = ({listing(report.w, lambda value: number(value, 6))})"]


def report_sections(report: Report) -> list[Section]:
    """The answer first, then primal beside dual, the residuals, the faults and the route."""
    usual = [Section(_answer(report)), *_evidence(report)]
    if report.faults:
        lines = [
            f"  {fault.message}" + (f"; samples {listing(fault.rows)}" if fault.rows else "")
            for fault in report.faults
        ]
        usual.append(Section(["What fails (samples count from 0):", *lines]))
    return [*usual, *closing_sections(report.route, report.notes)]


def closing_sections(route: Sequence[Step], notes: Sequence[str]) -> list[Section]:
    """The route, if there is one, and the notes."""
    rows = [
        [
            step.step,
            step.claimed or "",
            step.found or "",
            "" if step.relative_gap is None else upper_text(step.relative_gap, 2),
            "" if step.seconds is None else f"{step.seconds:.3f}",
        ]
        for step in route
    ]
    steps = Section(table=[["route", "claimed", "found", "relative gap", "seconds"], *rows])
    return [*[steps] * bool(route), Section([f"note: {note}" for note in notes])]


def _answer(report: Report) -> list[str]:
    problem, parts = report.problem, []
    lines = [f"{report.verdict or 'no verdict'}: {report.reason}"]
    if report.b is not None and not np.ndim(report.b):  # a multinomial model has one for each class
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
    unique = high - low <= 1e-9 * scale < np.inf
    if report.verdict == "optimal" and (report.relative_gap or 0) <= TIGHT_GAP:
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
        low, high = exact.enclosure
        return [f"rigorous enclosure: {lower_text(low, 40)} ≤ optimum ≤ {upper_text(high, 40)}"]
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
        ["bound", f"≤ {upper_text(report.primal, 15)}", f"≥ {lower_text(report.dual, 15)}"],
        ["point", f"‖w‖ = {number(report.w_norm, 6)}", f"Σ|β| = {number(np.abs(report.beta).sum(), 6)}"],
        ["", f"Σξ = {number(report.slack.sum(), 6)}", f"Σβ = {number(report.beta.sum(), 2)}"],
    ]
    gap = f"  gap {upper_text(report.gap, 2)}, of which {number(report.rounding, 2)} allows for rounding"
    lines = [f"{gap} ({report.arithmetic})", *_w_lines(report, "  ")]
    if (check := report.lambda_check) is not None:
        outcome = {True: "holds", False: "FAILS", None: "undecided"}[check.holds]
        lines.append(
            f"  C = 1/(2λ) {outcome}: at λ = {problem.lam:g}, N/(2λ) × the λ form's value is "
            f"{number(check.scaled_objective)}; the minimisers differ by {number(check.distance, 2)}"
        )
    residuals = [["KKT condition", "worst residual", "at sample"]]
    for name, values in [*kkt.samples.items(), *((f"  {key}", item) for key, item in kkt.pairs.items())]:
        sizes = np.abs(values)
        worst = kkt.get(name, sizes.max())
        where = str(sizes.argmax()) if worst and sizes.max() == worst else ""
        residuals.append([name.replace("_", " "), number(worst, 2), where])
    return [Section(table=sides), Section(lines), Section(table=residuals)]
