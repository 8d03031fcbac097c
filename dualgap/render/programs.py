"""A report on a cvxpy problem in words, as a table of entries and as plain values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.report import jsonable
from dualgap.render.reports import closing_sections, short_fraction
from dualgap.render.text import Section, listing, number
from dualgap.verifier import lower_text, upper_text
from dualgap.verifier.programs.kkt import CONDITIONS
from dualgap.verifier.programs.naming import Part, entry_name, written
from dualgap.verifier.programs.report import ProgramReport

MOST_LINES = 8  # of variables, faults or residuals


def sections(report: ProgramReport) -> list[Section]:
    """The answer first, then what fails, the bounds, the residuals and the route."""
    found = [Section(_answer(report))]
    if report.faults:
        title = "What fails" if report.conflict is None else "In conflict"
        lines = _first([f"  {fault.message}" for fault in report.faults], "report.faults")
        found.append(Section([f"{title} (entries count from 0):", *lines]))
    if report.bounds != (None, None):
        low, high = report.bounds
        below = "not proved" if low is None else f"≥ {lower_text(low, 15)}"
        above = "not proved" if high is None else f"≤ {upper_text(high, 15)}"
        found.append(Section(table=[["", "lower bound", "upper bound"], ["optimum", below, above]]))
    return [*found, *_residuals(report), *closing_sections(report.route, report.notes)]


def entries(report: ProgramReport) -> dict[str, Array]:
    """Columns with one row for each entry of each part, worst first. A cone's multiplier is no one number."""
    columns: dict[str, list[Any]] = {name: [] for name in ("kind", "name", "entry", "value", "multiplier")}
    columns |= {name: [] for name in (*CONDITIONS, *["direction"] * (report.direction is not None))}
    for part, residuals in _parts(report).items():
        own: dict[str, Any] = dict(residuals)
        if part.kind == "variable":
            own |= {
                "value": report.values[part.source],
                "direction": (report.direction or {}).get(part.source),
            }
        elif part.kind == "constraint":
            own["multiplier"] = report.multipliers.get(part.source)
        arrays = {
            name: value for name, value in own.items() if not (value is None or isinstance(value, list))
        }
        shape = np.shape(next(iter(arrays.values()), 0))
        arrays = {name: value for name, value in arrays.items() if np.shape(value) == shape}
        size = int(np.prod(shape))
        arrays |= {"kind": [part.kind] * size, "name": [part.name] * size}
        arrays["entry"] = [entry_name(place, shape) for place in range(size)]
        for name, column in columns.items():
            column.append(np.ravel(arrays.get(name, np.full(size, np.nan))))
    joined = {name: np.concatenate(column or [[]]) for name, column in columns.items()}
    worst = np.fmax.reduce([joined[name] for name in CONDITIONS])
    return {name: column[np.argsort(-worst, kind="stable")] for name, column in joined.items()}


def plain(report: ProgramReport) -> dict[str, Any]:
    keys = _keys(report)

    def named(table: Mapping[Any, Any] | None) -> dict[str, Any] | None:
        return None if table is None else {keys[source]: value for source, value in table.items()}

    names = "verdict reason stopped_by bounds primal dual gap relative_gap tol atol at_fault faults violation"
    content = {name: getattr(report, name) for name in [*names.split(), "route", "notes"]}
    content |= {name: named(getattr(report, name)) for name in ("values", "multipliers", "direction")}
    kkt, exact = report.kkt, report.exact
    content["sense"] = report.problem.objective.NAME
    content["conflict"] = None if report.conflict is None else [keys[source] for source in report.conflict]
    content["kkt"] = kkt and dict(kkt)
    content["residuals"] = kkt and {"variables": named(kkt.variables), "constraints": named(kkt.constraints)}
    content["exact"] = exact and vars(exact) | {
        "values": named(exact.values),
        "multipliers": named(exact.multipliers),
    }
    return jsonable(content)


def statement(report: ProgramReport, most: int, longest: int) -> list[tuple[str, str]]:
    """The objective and the first constraints, each after its name."""
    objective, constraints = report.problem.objective, list(report._names.items())
    rows = [(name, written(constraint, longest)) for constraint, name in constraints[:most]]
    more = [("…", f"and {len(constraints) - most:,} more")] * (len(constraints) > most)
    return [(objective.NAME, written(objective.expr, longest)), *rows, *more]


def summary(problem: Any) -> str:
    variables = sum(variable.size for variable in problem.variables())
    constraints = len(problem.constraints)
    counts = (
        f"{variables:,} unknown{'s' * (variables != 1)}, {constraints:,} constraint{'s' * (constraints != 1)}"
    )
    return f"{problem.objective.NAME} {written(problem.objective.expr)}; {counts}"


def _keys(report: ProgramReport) -> dict[Any, str]:
    """A name for each variable and constraint. A second one of the same name gets a number."""
    keys = {}
    for names in ({x: x.name() for x in report.problem.variables()}, report._names):
        taken, seen = set(names.values()), Counter[str]()
        for source, name in names.items():
            seen[name] += 1
            while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            keys[source] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return keys


def _parts(report: ProgramReport) -> Mapping[Part, Mapping[str, Array]]:
    if report.kkt is not None:
        return report.kkt._parts
    variables = (Part("variable", x.name(), x) for x in report.values)
    constraints = (Part("constraint", report._names[c], c) for c in report.multipliers)
    return {part: {} for part in (*variables, *constraints)}


def _first(lines: list[str], source: str) -> list[str]:
    more = len(lines) - MOST_LINES
    return lines if more <= 1 else [*lines[:MOST_LINES], f"  … and {more:,} more, in {source}"]


def _assignments(table: Mapping[Any, Any], show: Any, source: str, lead: str = "") -> list[str]:
    lines = []
    for variable, value in table.items():
        text = listing(np.ravel(value), show)
        lines.append(f"{lead}{variable.name()} = {f'({text})' if np.ndim(value) else text}")
    return _first(lines, source)


def _answer(report: ProgramReport) -> list[str]:
    lines, exact = [f"{report.verdict}: {report.reason}"], report.exact
    lines += _assignments(report.values, lambda value: number(value, 6), "report.values")
    lines += _assignments(
        report.direction or {}, lambda value: number(value, 6), "report.direction", "along "
    )
    lines.append(summary(report.problem))
    if exact is not None and exact.objective is not None:
        lines.append(f"exact optimum: {short_fraction(exact.objective)}, with a gap of exactly 0")
        lines += _assignments(exact.values, short_fraction, "report.exact.values", "at ")
    elif exact is not None:
        low, high = exact.enclosure
        lines.append(f"rigorous enclosure: {lower_text(low, 40)} ≤ optimum ≤ {upper_text(high, 40)}")
    return lines


def _residuals(report: ProgramReport) -> list[Section]:
    if (kkt := report.kkt) is None:
        return []
    worst = [["KKT condition", "worst residual", "at"]]
    for condition, largest in kkt.items():
        places = (
            f"{part.name}{_entry(table[condition])}"
            for part, table in kkt._parts.items()
            if largest and condition in table and table[condition].max() == largest
        )
        worst.append([condition.replace("_", " "), _size(largest), next(places, "")])
    rows = [
        [part.name, *(_size(table[name].max()) if name in table else "" for name in CONDITIONS)]
        for part, table in list(kkt._parts.items())[:MOST_LINES]
    ]
    if len(kkt._parts) > MOST_LINES:
        rows.append([f"… {len(kkt._parts) - MOST_LINES:,} more", "", "", "", ""])
    return [
        Section(table=worst),
        Section(table=[["worst first", "primal", "dual", "stationarity", "slackness"], *rows]),
    ]


def _size(residual: float) -> str:
    return "unknown" if np.isnan(residual) else number(residual, 2)


def _entry(values: Array) -> str:
    return f", entry {entry_name(int(values.argmax()), values.shape)}" if values.shape else ""
