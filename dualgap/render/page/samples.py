"""The table with one row a sample. Past a cap it keeps the rows that say most about the verdict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.core.wording import number

MAX_ROWS = 2_000  # on the whole page
MAX_FEATURES = 8  # with more, no feature is shown


@dataclass(frozen=True)
class Table:
    """Each cell is its text, and the number that it sorts by where the text is rounded."""

    header: list[tuple[str, bool]]  # the name, and whether the column holds numbers
    rows: list[list[tuple[str, str | None]]]
    flagged: list[bool]
    caption: str


def table(columns: Sequence[tuple[str, Any]], flagged: Any, caption: str) -> Table:
    arrays = [(name, np.asarray(values)) for name, values in columns]
    cells = [[_cell(value) for value in values.tolist()] for _, values in arrays]
    header = [(name, values.dtype.kind in "iuf") for name, values in arrays]
    return Table(header, [list(row) for row in zip(*cells, strict=True)], list(flagged), caption)


def _cell(value: Any) -> tuple[str, str | None]:
    if not isinstance(value, float):
        return str(value), None
    text = "" if np.isnan(value) else number(value, 6)
    return text, None if text and float(text) == value else repr(value).replace("inf", "Infinity")


def sortable(printed: Sequence[Sequence[str]], flagged: Any, caption: str) -> Table:
    """A table that was made for a terminal, header first. A column that holds a number sorts by number."""
    names, *body = zip(*(column for column in zip(*printed, strict=True) if column[0]), strict=True)
    values = [[_value(text) for text in row] for row in body]
    is_number = [any(value != "NaN" for value in column) for column in zip(*values, strict=True)]
    rows: Any = [list(zip(*pair, strict=True)) for pair in zip(body, values, strict=True)]
    return Table(list(zip(names, is_number, strict=True)), rows, list(flagged), caption)


def _value(text: str) -> str:
    found = re.match(r"-?\d[\d.e+-]*", text)
    return found[0] if found else "NaN"


def telling_rows(report: Report, most: int) -> Array:
    """The samples that the verdict names; then, in turn, those of largest loss and nearest the margin."""
    problem, N = report.problem, report.problem.n_samples
    rank = np.arange(N, dtype=float)
    if report.scores is not None:
        f, y = report.scores, problem.y
        outward = np.abs(y - f) - problem.epsilon if problem.model.task == "regression" else 1 - y * f
        if problem.model.c_form is not None and report.slack is not None:  # its margin is not 1
            outward = np.where(report.slack > 0, report.slack, outward - outward.max())
        nearness = np.abs(outward)
        if report.roles is not None and not (problem.model.loss and problem.loss.smooth):
            nearness[report.roles == "free"] = -1
        rank = np.minimum(_ranks(-outward), _ranks(nearness))
    for rows in _named(report):
        rank[rows] = np.minimum(rank[rows], np.arange(len(rows)) - N)
    order = np.argsort(rank, kind="stable")
    return np.sort(order[problem.weights[order] > 0][:most])


def _ranks(values: Array) -> Array:
    return np.argsort(np.argsort(values, kind="stable")).astype(float)


def _named(report: Report) -> list[list[int]]:
    """Lists of rows, each with its worst first."""
    return [list(report.conflict or ()), *(list(fault.rows) for fault in report.faults)]


def given_columns(
    problem: Problem, target_name: str | None, classes: Sequence[Any], places: tuple[str, Array | None]
) -> list[tuple[str, Any]]:
    """Of all rows. A column that has nothing to say holds None."""
    columns: list[tuple[str, Any]] = [("sample", np.arange(problem.n_samples)), places]
    if classes:
        columns.append((target_name or "label", np.array(classes)[(problem.y > 0).astype(int)]))
    elif problem.model.task == "regression":
        columns.append((target_name or "y", problem.y))
    columns.append(("weight", None if np.isin(problem.weights, (0, 1)).all() else problem.weights))
    return columns


def feature_columns(problem: Problem, rows: Array, names: Sequence[str] | None) -> list[tuple[str, Any]]:
    if problem.n_features > MAX_FEATURES or problem.takes_gram:
        return []
    names = names or [f"x{place + 1}" for place in range(problem.n_features)]
    return list(zip(names, dense(problem.X[rows]).T, strict=True))


def sample_table(
    report: Report,
    most: int,
    feature_names: Sequence[str] | None,
    target_name: str | None,
    classes: Sequence[Any],
    places: tuple[str, Array | None],
) -> Table:
    problem, N = report.problem, report.problem.n_samples
    rows, is_regression = telling_rows(report, most), problem.model.task == "regression"
    is_named = np.isin(np.arange(N), [row for named in _named(report) for row in named])
    rows = rows[np.argsort(~is_named[rows], kind="stable")]
    columns = given_columns(problem, target_name, classes, places)
    if (f := report.scores) is not None:
        columns += [("score f", f), ("y − f", problem.y - f) if is_regression else ("y·f", problem.y * f)]
    columns += [
        ("β", report.beta) if is_regression else ("α", report.alpha),
        ("ξ", report.slack),
        ("role", None if report.roles is None else np.char.replace(report.roles, "non_sv", "non-SV")),
        ("slackness residual", report.kkt and report.kkt.samples["complementary_slackness"]),
        ("probability of +1", getattr(report, "probability", None)),
        ("ray α", None if report.ray is None else np.array(report.ray, dtype=float)),
    ]
    columns = [(name, values[rows]) for name, values in columns if values is not None]
    columns += feature_columns(problem, rows, feature_names)
    flagged = is_named[rows]
    used = np.count_nonzero(problem.weights)
    which = f"{used:,} samples" + " whose weight is not 0" * bool(used < N)
    caption = f"All {which}."
    if len(rows) < used:
        caption = (
            f"{len(rows):,} of the {which}: any that the verdict names, then those of largest loss "
            "and those nearest the margin. --samples FILE, or report.to_frame(), gives them all."
        )
    return table(
        columns, flagged, caption + " ◆ marks a sample that the verdict names." * bool(flagged.any())
    )
