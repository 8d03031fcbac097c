"""Puts a page together: the verdict, the mathematics, the evidence, the pictures and the samples."""

import base64
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from typing import Any

import numpy as np
from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from dualgap import __version__
from dualgap.api.arguments import refuse_options
from dualgap.api.paths.result import Path
from dualgap.core.errors import InputError
from dualgap.core.files import check_writable, write_atomically
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.render import programs
from dualgap.render.page.figures import Picture, grid_picture, report_pictures
from dualgap.render.page.mathematics import Typeset, statement
from dualgap.render.page.samples import MAX_ROWS, Table, sample_table, sortable, table
from dualgap.render.page.slider import slider
from dualgap.render.reports import report_sections
from dualgap.render.text import Section
from dualgap.verifier import lower_text, upper_text
from dualgap.verifier.programs.report import ProgramReport

MAX_PARTS = 10  # problems shown in detail, where a result has several
TERMINAL_WIDTH = 100
MAX_CONSTRAINTS, LONGEST_FORMULA = 40, 300  # of a cvxpy problem; the second in characters


@dataclass(frozen=True)
class _Member:
    """One report of a result, with the names of its columns and where its samples came from."""

    title: str
    report: Report
    features: Sequence[str] | None = None
    places: tuple[str, Array | None] = ("", None)


@dataclass(frozen=True)
class _Part:
    """One problem in detail."""

    title: str
    report: Report
    statement: Typeset
    answer: Section
    evidence: list[Section]
    pictures: list[Picture]
    samples: Table


def write_page(
    result: Any,
    path: str | os.PathLike[str],
    *,
    source: str | None = None,
    feature_names: Sequence[str] | None = None,
    target_name: str | None = None,
    rows: Sequence[int] | Array | None = None,
    labels: Mapping[Any, str] | None = None,
) -> None:
    """Write a result as one HTML page that works offline. An older file is replaced in one step.

    The page has the verdict, the primal beside the dual, the evidence, the pictures that apply, and a
    sortable table of the samples: all of them up to 2,000, and past that the most telling. For a cvxpy
    problem it has the problem as written, and the entries of its variables and constraints. For a path it
    has a slider that moves C.

    Args:
        result: What `verify`, `solve`, `check`, `audit`, `select` or `path` returned.
        path: The file to write.
        source: A few words on where the data came from.
        feature_names: One name for each column of X.
        target_name: The name of y.
        rows: Each sample's row in its file, for the table.
        labels: How a class is to be spelled, such as "007" for 7.
    """
    if not hasattr(result, "_sections"):
        kind = type(result).__name__
        raise InputError(
            f"write_page needs a result of verify, solve, check, audit, select or path, not a {kind}"
        )
    if isinstance(result, ProgramReport):
        refuse_options(
            "a cvxpy problem", feature_names=feature_names, target_name=target_name, rows=rows, labels=labels
        )
    check_writable(path)
    answer, *findings = result._sections()
    features = None if feature_names is None else [str(name) for name in feature_names]
    places = None if rows is None else np.asarray(rows)
    members = _members(result, features, places)
    shown = sorted(members, key=lambda member: member.report.verdict in (None, "optimal"))[:MAX_PARTS]
    parts = [_part(member, target_name, labels or {}, len(shown)) for member in shown]
    is_single = isinstance(result, Report) and len(parts) == 1
    search = None
    if hasattr(result, "cells"):
        printed = findings.pop(next(place for place, section in enumerate(findings) if section.table)).table
        cells = sortable(printed, [cell is result.best for cell in result.cells], "◆ marks the best cell.")
        search = {"grid": grid_picture(result), "cells": cells}
    moving = None
    if isinstance(result, Path):
        _check_lengths(result.problem, features, places)
        moving = slider(result, features, target_name, _spelled(result.problem, labels or {}), places)
    page = _render(
        slider=moving,
        program=_program(result) if isinstance(result, ProgramReport) else None,
        search=search,
        tone="harmless" if getattr(result, "harmless", False) else getattr(result, "verdict", None),
        answer=answer,
        findings=[_unwrapped(part) for part in findings if not (is_single and part in parts[0].evidence)],
        source=source,
        parts=parts,
        is_single=is_single,
        left_out=len(members) - len(shown),
    )
    write_atomically(path, page.encode(errors="backslashreplace"))


def _program(report: ProgramReport) -> dict[str, Any]:
    """A cvxpy problem as it was written, and its entries. A column that is empty is left out."""
    columns = programs.entries(report)
    count = len(columns["name"])
    kept = [
        (name.replace("_", " "), values[:MAX_ROWS])
        for name, values in columns.items()
        if values.dtype.kind != "f" or not np.isnan(values).all()
    ]
    caption = f"The first {MAX_ROWS:,} of {count:,} entries; report.to_frame() has them all." * (
        count > MAX_ROWS
    )
    entries = table(kept, [False] * count, f"{caption} The largest residuals come first.") if count else None
    return {"statement": programs.statement(report, MAX_CONSTRAINTS, LONGEST_FORMULA), "entries": entries}


def _members(result: Any, features: list[str] | None, rows: Array | None) -> list[_Member]:
    """The reports in a result."""
    if hasattr(result, "cases"):  # `verify` without a file
        return [_Member(f"{case.data}: {case.report.problem}", case.report) for case in result.cases]
    if hasattr(result, "cells"):  # a search: its best cell, fitted on all rows
        reports = result.reports if result.best else ()
        return [member for report in reports for member in _members(report, features, rows)]
    if hasattr(result, "parts"):  # several classes, or an audit
        places = [place for place, (_, report) in enumerate(result.parts) if not np.ndim(report.b)]
        return [_member_of(result, place, features, rows) for place in places]  # none that is multinomial
    if not isinstance(result, Report):
        return []
    _check_lengths(result.problem, features, rows)
    return [_Member("", result, features, ("file row", rows))]


def _check_lengths(problem: Problem, features: list[str] | None, rows: Array | None) -> None:
    for name, given, wanted in (
        ("feature_names", features, problem.n_features),
        ("rows", rows, problem.n_samples),
    ):
        if given is not None and len(given) != wanted:
            raise InputError(f"{name} has {len(given)} entries, but the problem needs {wanted}")


def _member_of(result: Any, place: int, features: list[str] | None, rows: Array | None) -> _Member:
    own, report = result.parts[place]
    title = ""
    if hasattr(result, "_part_names"):
        title, has_constant = result._part_names()[place]
        if features is not None and has_constant:
            features = [*features, "constant"]
    if features is not None and len(features) != report.problem.n_features:
        features = None  # a pipeline has made other columns of them
    if rows is None:
        return _Member(title, report, features, ("row of X", own if len(result.parts) > 1 else None))
    if len(rows) <= own.max():
        raise InputError(f"rows has {len(rows)} entries, but the data has at least {own.max() + 1} samples")
    return _Member(title, report, features, ("file row", rows[own]))


def _spelled(problem: Problem, labels: Mapping[Any, str]) -> list[Any]:
    return [labels.get(label, label) for label in problem.classes or ()]


def _part(member: _Member, target: str | None, labels: Mapping[Any, str], count: int) -> _Part:
    report = member.report
    classes = _spelled(report.problem, labels)
    title = member.title or " against ".join(map(str, classes)) or str(report.problem)
    pictures = islice(report_pictures(report, member.features, target), None if count == 1 else 2)
    answer, *evidence = report._sections()
    if count == 1:  # what a subclass adds goes under the verdict
        usual = [*report_sections(report), *report_sections(getattr(report, "svm", report))]
        evidence = [section for section in evidence if section in usual]
    samples = sample_table(report, MAX_ROWS // count, member.features, target, classes, member.places)
    return _Part(title, report, statement(report.problem), answer, evidence, list(pictures), samples)


def _unwrapped(section: Section) -> Section:
    """Lines that were folded for a terminal, with a hanging indent, are joined again for the browser."""
    lines: list[str] = []
    for before, line in zip(["", *section.lines], section.lines, strict=False):
        words = line.split()
        is_full = bool(words) and len(before) + 1 + len(words[0]) > TERMINAL_WIDTH and words[0] != "→"
        if lines and is_full and _indent(line) == _indent(lines[-1]) + 2:
            lines[-1] += " " + line.strip()
        else:
            lines.append(line)
    return Section(lines, section.table)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _asset(name: str) -> str:
    return files("dualgap.render.page").joinpath(name).read_text(encoding="utf-8")


def _render(**content: Any) -> str:
    style, script = _asset("page.css"), _asset("sort.js")
    if content["slider"] and content["slider"]["frames"]:
        style, script = style + _asset("slider.css"), script + _asset("slider.js")
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"lower_text": lower_text, "upper_text": upper_text}
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assets = {"style": Markup(style), "script": Markup(script), "digest": digest, "version": __version__}
    return environment.get_template("page.html").render(content | assets)
