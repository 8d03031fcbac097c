"""A result on standard output, as text or JSON, and in the files that were asked for."""

import argparse
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

import dualgap as dg
from dualgap.cli import options
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError
from dualgap.core.files import check_writable, write_atomically
from dualgap.core.report import Report, Verdict, jsonable
from dualgap.fitted.reports import Reports
from dualgap.io.data import cells
from dualgap.io.data.dataset import Dataset, Parts
from dualgap.render.text import Section, as_text, listing, number
from dualgap.verifier import upper_text

OUTPUTS = (
    "save",
    "save_libsvm",
    "samples",
    "html",
    "plot",
    "checkpoint",
    "certificate",
)  # each names a file to write
INPUTS = ("file", "model_file")
_PER_PAIR = ("b", "b_range", "beta", "w", "support", "exact")
_SHOWN = 50


def check_outputs(args: argparse.Namespace, script: str | None = None) -> None:
    """Before any long work: each output can be written, and overwrites neither an input nor another."""
    taken = {os.path.realpath(path): "an input" for name in INPUTS if (path := getattr(args, name, None))}
    taken |= {} if script is None else {os.path.realpath(script): "an input"}
    for name in OUTPUTS:
        if (path := getattr(args, name, None)) is None:
            continue
        flag = options.flag(name)
        if path == "-":
            raise InputError(f"{flag} needs the name of a file: standard output is for the report")
        if (other := taken.setdefault(os.path.realpath(path), flag)) != flag:
            raise InputError(f"{flag} {path} would overwrite {other}; choose another name")
        check_writable(path)


def exit_status(verdict: str | None) -> int:
    return 0 if verdict in (None, "optimal") else 1


def print_json(content: Mapping[str, Any]) -> None:
    say(json.dumps(jsonable(content), allow_nan=False))


def show(args: argparse.Namespace, result: Any, data: Dataset, extra: Mapping[str, Any] | None = None) -> int:
    """Print a result (it has `to_dict()` and `str()`) with what was read, and return the exit status.

    `extra` is added to the JSON. Files are written even if nobody reads the output to its end.
    """
    lines = data.describe()
    conflict = getattr(result, "conflict", None)
    rows = {} if conflict is None else {"conflict_rows": data.rows[list(conflict)].tolist()}
    try:
        if args.json:
            print_json(result.to_dict() | {"data": data.to_dict() | rows} | dict(extra or {}))
        else:
            answer, _, evidence = str(result).partition("\n\n")
            places = [f"  rows of the file in conflict: {listing(part, most=40)}" for part in rows.values()]
            say("\n\n".join(filter(None, [answer, "\n".join(lines + places), evidence])))
    finally:
        if getattr(args, "samples", None) is not None:
            _write_samples(args.samples, result, data)
        if getattr(args, "html", None) is not None:
            dg.write_page(
                result,
                args.html,
                source="\n".join(lines),
                feature_names=data.layout.feature_names,
                target_name=data.layout.target_name,
                rows=data.rows,
                labels=dict(zip(data.classes or (), data.layout.labels or (), strict=True)),
            )
    return exit_status(getattr(result, "verdict", None))


def _write_samples(path: str, result: Any, data: Dataset) -> None:
    """CSV with one line a sample, and with several classes one for each pair that the sample is in."""
    import pandas

    frames, written = [], dict(zip(data.classes, data.layout.labels, strict=True))
    parts = getattr(result, "parts", None) or [(np.arange(len(data.rows)), result)]
    for samples, report in parts:
        frame = report.to_frame()
        if data.codes is not None:
            frame.insert(0, "label", [data.layout.labels[code] for code in data.codes[samples]])
        frame.insert(0, "row", data.rows[samples])
        if len(parts) > 1:
            negative, positive = report.problem.classes
            frame.insert(0, "positive", written.get(positive, str(positive)))
            frame.insert(0, "negative", written.get(negative, str(negative)))
        frames.append(frame)
    text = pandas.concat(frames).map(inert).to_csv(index=False, lineterminator="\r\n")
    write_atomically(path, text.encode(errors="backslashreplace"))


def inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay numbers."""
    if not isinstance(cell, str) or cells.number(cell, ".") is not None:
        return cell
    # Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@＝＋－＠])", r"\1'", cell)


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """A file's fit, one against one, as the command shows it: in the file's rows and labels."""

    data: Dataset
    parts: Parts

    @property
    def reports(self) -> Reports:
        return Reports(report for _, report in self.parts)

    @property
    def verdict(self) -> Verdict | None:
        return self.reports.verdict

    @property
    def reason(self) -> str:
        verdict = self.verdict
        count = sum(report.verdict == verdict for report in self.reports)
        share = f"each of the {count}" if count == len(self.parts) else f"{count} of the {len(self.parts)}"
        outcome = "trained, with no dual to check" if verdict is None else verdict
        verb = "is" if count in (1, len(self.parts)) else "are"
        return f"{len(self.data.classes)} classes, one against one; {share} pairs {verb} {outcome}"

    def to_dict(self) -> dict[str, Any]:
        each = [
            report.to_dict() | {"rows": self.data.rows[samples].tolist()} for samples, report in self.parts
        ]
        primal, dual = self.reports.primal, self.reports.dual
        gap = None if primal is None or dual is None else primal - dual
        shared = ("model", "kernel", "tol", *self.reports[0].problem.model.parameters)
        return jsonable(
            {"verdict": self.verdict, "reason": self.reason, "primal": primal, "dual": dual, "gap": gap}
            | {"relative_gap": gap / primal if gap and primal else gap}
            | dict.fromkeys(_PER_PAIR)
            | {"kkt": self.reports.kkt}
            | {name: each[0][name] for name in shared}
            | {"n_samples": self.data.X.shape[0], "n_features": self.data.X.shape[1], "route": []}
            | {"classes": self.data.classes}
        ) | {"pairs": each}

    def _part_names(self) -> list[tuple[str, bool]]:
        """For the page: each pair in the file's own spelling. None has a constant feature."""
        return [(" against ".join(pair), False) for pair in combinations(self.data.layout.labels, 2)]

    def _sections(self) -> list[Section]:
        reports, names = self.reports, combinations(self.data.layout.labels, 2)
        named = [(*pair, report) for pair, report in zip(names, reports, strict=True)]
        unproved = [pair for pair in named if pair[2].verdict not in (None, "optimal")]
        shown = named if len(named) <= _SHOWN else (unproved or named)[:_SHOWN]
        table = [["−1", "+1", "rows", "verdict", "objective", "relative gap", "b", "free", "bounded"]]
        table += [[low, high, *_table_row(report)] for low, high, report in shown]
        rest = len(named) - len(shown)
        lines = [f"… and {rest} more pairs, which --json lists"] if rest else []
        lines += [f"{low!r} against {high!r}: {report.reason}" for low, high, report in unproved[:5]]
        notes = dict.fromkeys(f"note: {note}" for report in reports for note in report.notes)
        settings = str(reports[0].problem).rpartition(", ")[0]  # without that pair's shape
        answer = Section([f"{self.verdict or 'no verdict'}: {self.reason}", settings])
        return [answer, Section(table=table), Section([*lines, *list(notes)[:5]])]

    def __repr__(self) -> str:
        return as_text(self._sections())


def _table_row(report: Report) -> list[str]:
    objective, gap = upper_text(report.primal), upper_text(report.relative_gap, 2)
    counts = ["", ""] if report.support is None else [str(report.support.free), str(report.support.bounded)]
    verdict = report.verdict or "none"
    return [str(report.problem.n_samples), verdict, objective, gap, number(report.b, 6), *counts]


def result_of(data: Dataset, parts: Parts) -> Report | Pairs:
    return parts[0][1] if len(parts) == 1 else Pairs(data, parts)
