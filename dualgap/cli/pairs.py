"""The result for several classes: one report for each pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from dualgap.core.numbers import Array
from dualgap.core.report import Report, Verdict, jsonable
from dualgap.core.summary import Section, as_html, as_text, number
from dualgap.io.data.dataset import Dataset
from dualgap.io.data.training import joint_verdict
from dualgap.verifier.rounding.arithmetic import round_down, round_up

_PER_PAIR = ("b", "b_range", "beta", "w", "support", "exact")
_SHOWN = 50


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """One against one. The pairs share no variable, so their bounds add up to bounds on the whole."""

    data: Dataset
    parts: Sequence[tuple[Array, Report]]  # each report with its samples

    @property
    def reports(self) -> list[Report]:
        return [report for _, report in self.parts]

    @property
    def verdict(self) -> Verdict | None:
        return joint_verdict(report.verdict for report in self.reports)

    @property
    def reason(self) -> str:
        count = sum(report.verdict == self.verdict for report in self.reports)
        share = f"each of the {count}" if count == len(self.parts) else f"{count} of the {len(self.parts)}"
        outcome = "trained, with no dual to check" if self.verdict is None else self.verdict
        verb = "is" if count in (1, len(self.parts)) else "are"
        return f"{len(self.data.classes)} classes, one against one; {share} pairs {verb} {outcome}"

    def to_dict(self) -> dict[str, Any]:
        each = [
            report.to_dict() | {"rows": self.data.rows[samples].tolist()} for samples, report in self.parts
        ]
        primal, dual = (_total([pair[name] for pair in each], way) for name, way in _ROUNDED.items())
        gap = None if primal is None or dual is None else primal - dual
        kkts = [report.kkt for report in self.reports if report.kkt is not None]
        shared = ("model", "kernel", "tol", *self.reports[0].problem.model.parameters)
        return jsonable(
            {"verdict": self.verdict, "reason": self.reason, "primal": primal, "dual": dual, "gap": gap}
            | {"relative_gap": gap / primal if gap and primal else gap}
            | dict.fromkeys(_PER_PAIR)
            | {"kkt": {name: max(kkt[name] for kkt in kkts) for name in kkts[0]} if kkts else None}
            | {name: each[0][name] for name in shared}
            | {"n_samples": self.data.X.shape[0], "n_features": self.data.X.shape[1], "route": []}
            | {"classes": self.data.classes}
        ) | {"pairs": each}

    def _sections(self) -> list[Section]:
        problem, labels = self.reports[0].problem, self.data.layout.labels
        written = dict(zip(self.data.classes, labels, strict=True))
        settings = str(problem).rpartition(", ")[0]  # without that pair's shape
        doubtful = [report for report in self.reports if report.verdict not in (None, "optimal")]
        shown = self.reports if len(self.parts) <= _SHOWN else (doubtful or self.reports)[:_SHOWN]
        table = [["−1", "+1", "rows", "verdict", "objective", "relative gap", "b", "free", "bounded"]]
        for report in shown:
            counts = ["", ""] if report.support is None else [report.support.free, report.support.bounded]
            figures = [number(report.primal), number(report.relative_gap, 2), number(report.b, 6)]
            cells = [
                *map(written.get, report.problem.classes or ()),
                report.problem.n_samples,
                report.verdict or "none",
            ]
            table.append([str(cell) for cell in (*cells, *figures, *counts)])
        rest = len(self.parts) - len(shown)
        lines = [f"… and {rest} more pairs, which --json lists"] if rest else []
        for report in doubtful[:5]:
            lines.append(" against ".join(map(repr, report.problem.classes or ())) + f": {report.reason}")
        notes = dict.fromkeys(f"note: {note}" for report in self.reports for note in report.notes)
        answer = Section([f"{self.verdict or 'no verdict'}: {self.reason}", settings])
        return [answer, Section(table=table), Section([*lines, *list(notes)[:5]])]

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())


_ROUNDED = {"primal": round_up, "dual": round_down}


def _total(bounds: list[float | None], rounded: Any) -> float | None:
    return None if None in bounds else rounded(sum(Fraction(bound or 0) for bound in bounds))


def result_of(data: Dataset, parts: Sequence[tuple[Array, Report]]) -> Report | Pairs:
    return parts[0][1] if len(parts) == 1 else Pairs(data, parts)
