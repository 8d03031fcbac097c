"""Puts a page together: the verdict, the mathematics, the evidence, the pictures and the samples."""

import base64
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from dualgap import __version__
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.report import Report
from dualgap.core.summary import Section, number, report_sections
from dualgap.data.writing import check_writable, write_atomically
from dualgap.report.figures import Picture, report_pictures
from dualgap.report.mathematics import Statement, statement
from dualgap.report.samples import MAX_ROWS, Table, sample_table

MAX_PARTS = 10  # problems shown in detail, where a result has several


@dataclass(frozen=True)
class _Names:
    features: Sequence[str] | None
    target: str | None


@dataclass(frozen=True)
class _Part:
    """One problem in detail."""

    title: str
    report: Report
    statement: Statement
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
) -> None:
    """Write a result as one HTML page that works offline. An older file is replaced in one step.

    The page has the verdict, the primal beside the dual, the evidence, the pictures that apply, and a
    sortable table of the samples: all of them up to 2,000, and past that the most telling.

    Args:
        result: What `verify`, `solve`, `check`, `audit` or `select` returned.
        path: The file to write.
        source: A few words on where the data came from.
        feature_names: One name for each column of X.
        target_name: The name of y.
        rows: Each sample's row in its file, for the table.
    """
    if not hasattr(result, "_sections"):
        kind = type(result).__name__
        raise InputError(f"write_page needs a result of verify, solve, check, audit or select, not a {kind}")
    check_writable(path)
    names = _Names(None if feature_names is None else [str(name) for name in feature_names], target_name)
    answer, *findings = result._sections()
    members = _members(result, None if rows is None else np.asarray(rows))
    shown = sorted(members, key=lambda member: member[1].verdict in (None, "optimal"))[:MAX_PARTS]
    parts = [_part(*member, names, len(shown)) for member in shown]
    if isinstance(result, Report):
        findings = [section for section in findings if section not in parts[0].evidence]
    page = _render(
        verdict=getattr(result, "verdict", None),
        answer=answer,
        findings=findings,
        source=source,
        parts=parts,
        is_single=isinstance(result, Report),
        left_out=len(members) - len(shown),
    )
    write_atomically(path, page.encode(errors="backslashreplace"))


def _members(result: Any, rows: Array | None) -> list[tuple[str, Report, Array | None]]:
    """The reports in a result, each with a title and its samples' rows in the file."""
    if isinstance(result, Report):
        return [("", result, rows)]
    if hasattr(result, "cases"):  # `verify` without a file
        return [(f"{case.data}: {case.report.problem}", case.report, None) for case in result.cases]
    return [
        (
            " against ".join(map(str, report.problem.classes or ())),
            report,
            None if rows is None else rows[own],
        )
        for own, report in getattr(result, "parts", ())
    ]


def _part(title: str, report: Report, rows: Array | None, names: _Names, count: int) -> _Part:
    problem = report.problem
    for name, given, wanted in (
        ("feature_names", names.features, problem.n_features),
        ("rows", rows, problem.n_samples),
    ):
        if given is not None and len(given) != wanted:
            raise InputError(f"{name} has {len(given)} entries, but the problem needs {wanted}")
    pictures = islice(report_pictures(report, names.features, names.target), None if count <= 3 else 2)
    answer, *evidence = report._sections()
    if count == 1:  # what a subclass adds goes under the verdict
        evidence = [section for section in evidence if section in report_sections(report)]
    samples = sample_table(report, MAX_ROWS // count, names.features, names.target, rows)
    return _Part(title, report, statement(problem), answer, evidence, list(pictures), samples)


def _render(**content: Any) -> str:
    template, style, script = (
        files("dualgap.report").joinpath(name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "sort.js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = number
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assets = {"style": Markup(style), "script": Markup(script), "digest": digest, "version": __version__}
    return environment.from_string(template).render(content | assets)
