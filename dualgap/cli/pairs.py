"""The result for several classes: one report for each pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dualgap.core.numbers import Array
from dualgap.core.report import Report, Verdict, jsonable
from dualgap.fitted.pairs import pairs
from dualgap.fitted.reports import Reports
from dualgap.io.data.dataset import Dataset
from dualgap.render.text import Section, as_html, as_text, number
from dualgap.verifier import upper_text

_PER_PAIR = ("b", "b_range", "beta", "w", "support", "exact")
_SHOWN = 50


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """A file's fit, one against one, as the command shows it: in the file's rows and labels."""

    data: Dataset
    parts: Sequence[tuple[Array, Report]]  # each report with its samples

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

    def _sections(self) -> list[Section]:
        reports, labels = self.reports, self.data.layout.labels
        names = [(labels[low], labels[high]) for low, high in pairs(len(labels))]
        named = [(*pair, report) for pair, report in zip(names, reports, strict=True)]
        unproved = [pair for pair in named if pair[2].verdict not in (None, "optimal")]
        shown = named if len(named) <= _SHOWN else (unproved or named)[:_SHOWN]
        table = [["−1", "+1", "rows", "verdict", "objective", "relative gap", "b", "free", "bounded"]]
        table += [[low, high, *_cells(report)] for low, high, report in shown]
        rest = len(named) - len(shown)
        lines = [f"… and {rest} more pairs, which --json lists"] if rest else []
        lines += [f"{low!r} against {high!r}: {report.reason}" for low, high, report in unproved[:5]]
        notes = dict.fromkeys(f"note: {note}" for report in reports for note in report.notes)
        settings = str(reports[0].problem).rpartition(", ")[0]  # without that pair's shape
        answer = Section([f"{self.verdict or 'no verdict'}: {self.reason}", settings])
        return [answer, Section(table=table), Section([*lines, *list(notes)[:5]])]

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())


def _cells(report: Report) -> list[str]:
    objective, gap = upper_text(report.primal), upper_text(report.relative_gap, 2)
    counts = ["", ""] if report.support is None else [str(report.support.free), str(report.support.bounded)]
    verdict = report.verdict or "none"
    return [str(report.problem.n_samples), verdict, objective, gap, number(report.b, 6), *counts]


def result_of(data: Dataset, parts: Sequence[tuple[Array, Report]]) -> Report | Pairs:
    return parts[0][1] if len(parts) == 1 else Pairs(data, parts)
