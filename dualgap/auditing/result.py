"""The report of an audit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.auditing.causes import find_causes
from dualgap.auditing.fit import AuditedFit, Cause, Part
from dualgap.auditing.judging import judge
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.report import Report, Verdict, jsonable
from dualgap.render.text import Section
from dualgap.verifier import proved_value
from dualgap.verifier.corollaries.distance import Judged, excess_text, summed, values_of

if TYPE_CHECKING:
    import pandas

HARMLESS = 1e-2  # of the objective
MOVED = 0.05  # a regression's prediction has changed if it moves by this much of the targets' spread
TIE = 1e-7  # a score this close to the boundary predicts nothing
SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Judged):
    """What `audit` found. It is a `Report` whose `primal` is the model's own objective, as it was fitted.

    Attributes:
        suboptimality: Proved bounds (low, high) on (objective − optimum)/optimum.
        changed_predictions: At how many of the given rows the optimum predicts otherwise. In regression,
            by more than 5% of the targets' standard deviation.
        largest_shift: The most that the optimum changes a score.
        harmless: Whether the model is within 1% of the optimum, which changes next to no prediction.
        causes: The likely causes, each with a `name`, its `evidence` and `advice`.
        parts: (rows, report) for each pair of classes, class or target. `primal` and `dual` are their sums.
    """

    changed_predictions: int
    largest_shift: float
    harmless: bool
    causes: tuple[Cause, ...]
    parts: tuple[tuple[Array, Judged], ...]
    _fit: AuditedFit

    @cached_property
    def repaired(self) -> Any:
        """A fitted copy of the model, pipeline included, that holds the optimum of the same problem."""
        if (optima := optima_of([report for _, report in self.parts])) is None:
            raise InputError("no optimum was found, so there is no repaired model; scale the data or lower C")
        return self._fit.rebuild(self._fit, optima)

    def __getstate__(self) -> dict[str, Any]:
        return values_of(self)  # without the repaired model, which can be made again

    def decision_function(self, X: Any) -> Array:
        raise InputError("an audit does not predict; use the model itself, or `repaired`")

    def to_frame(self) -> "pandas.DataFrame":
        """One row a sample, and with several parts one for each part that it is in."""
        import pandas

        frames = [report.to_frame().set_axis(rows) for rows, report in self.parts]
        names = [part.name for part in self._fit.parts]
        return frames[0] if len(frames) == 1 else pandas.concat(frames, keys=names)

    def to_dict(self) -> dict[str, Any]:
        fit, repaired, parts = self._fit, [], []
        for part, report in self._judged_parts():
            w, b = part.hyperplane(report.optimum)
            repaired.append({"primal": report.optimum.primal, "b": b, "w": w, "beta": report.optimum.beta})
            if len(self.parts) > 1:
                parts.append(report.to_dict() | {"name": part.name, "rows": part.rows.tolist()})
        names = ("changed_predictions", "largest_shift", "harmless", "causes")
        found = {name: getattr(self, name) for name in names} | {"audited": fit.kind, "repaired": repaired}
        found |= {"n_samples": len(fit.data.y), "n_features": fit.data.X.shape[1]}
        return super().to_dict() | jsonable(found | {"classes": fit.data.classes or None}) | {"parts": parts}

    def _judged_parts(self) -> list[tuple[Part, Judged]]:
        return [(part, report) for part, (_, report) in zip(self._fit.parts, self.parts, strict=True)]

    def _part_names(self) -> list[tuple[str, bool]]:
        """For the page: each part's name, and whether its last feature is a constant that stands for b."""
        return [(part.name, part.bias is not None) for part in self._fit.parts]

    def _sections(self) -> list[Section]:
        but = ", but harmless" if self.harmless and self.verdict != Verdict.OPTIMAL else ""
        figures = "objective {}, optimum {}".format(*_figures(self))
        sections = [
            Section([f"{self.verdict}{but}: {self.reason}", figures, self._subject()]),
            Section(self._advice()),
        ]
        if (count := len(self.parts)) > 1:
            worst_first = sorted(self._judged_parts(), key=lambda pair: -pair[1].suboptimality[1])
            table = [["", "verdict", "objective", "optimum", "above it by"]] + [
                [part.name, str(report.verdict), *_figures(report), excess_text(*report.suboptimality)]
                for part, report in worst_first[:SHOWN]
            ]
            sections.append(Section([f"the worst {SHOWN} of {count} parts:"] if count > SHOWN else [], table))
        return [*sections, Section([line for note in self.notes for line in _wrapped(f"note: {note}")])]

    def _subject(self) -> str:
        problem, fit, is_single = self.problem, self._fit, len(self.parts) == 1
        shared = problem.parameters if is_single or fit.parts[0].nu is None else {}
        settings = "".join(f", {name} = {float(value):g}" for name, value in shared.items())
        shape = "{} × {}".format(*fit.data.X.shape)
        labels = f"; +1 is {problem.classes[1]!r}" if problem.classes and is_single else ""
        return f"{fit.kind}: {problem.model.name}, {problem.kernel}{settings}, {shape}{labels}"

    def _advice(self) -> list[str]:
        lines, is_optimal = [], self.verdict == Verdict.OPTIMAL
        if self.causes:
            lines.append("Worth knowing:" if is_optimal else "Likely causes:")
        for cause in self.causes:
            lines += _wrapped(f"{cause.name.replace('-', ' ')}: {cause.evidence}", "  ")
            if not (self.harmless or is_optimal) or cause.name in ("penalised-intercept", "other-c"):
                lines += _wrapped(f"→ {cause.advice}", "    ")
        if not is_optimal:
            where = "--save FILE writes" if self._fit.run.from_file else "`.repaired` is"
            lines.append(f"{'Nothing needs to be done. ' * self.harmless}{where} this model at its optimum.")
        return lines


def _figures(report: Judged) -> tuple[str, str]:
    objective = "infinite" if report.objective[0] == math.inf else proved_value(*report.objective)
    return objective, proved_value(*report.optimal_value)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return wrap(text, 100, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False)


def optima_of(reports: Sequence[Judged]) -> list[Report] | None:
    optima = [report.optimum for report in reports]
    has_point = (each.b is not None and (each.beta is not None or np.ndim(each.b)) for each in optima)
    return optima if all(has_point) else None


def audit_fit(
    fit: AuditedFit, tol: float, changed_by: Callable[[Sequence[Report]], Array] | None = None
) -> Audit:
    """`changed_by` marks the rows that the optima predict otherwise, if the scores alone do not tell."""
    reports = [judge(part, tol) for part in fit.parts]
    with np.errstate(over="ignore", invalid="ignore"):  # a damaged model may hold any number
        causes = find_causes(fit, reports)
    is_changed, shift = _changes(fit, reports)
    if changed_by is not None and (optima := optima_of(reports)) is not None:
        is_changed = changed_by(optima)
    return summed_up(fit, reports, causes, is_changed, shift)


def summed_up(
    fit: AuditedFit, reports: Sequence[Judged], causes: tuple[Cause, ...], is_changed: Array, shift: float
) -> Audit:
    changed, N = int(is_changed.sum()), len(is_changed)
    whole, worst = summed(reports), max(report.suboptimality[1] for report in reports)
    harmless = worst <= HARMLESS and changed <= (max(1, N // 100) if worst <= HARMLESS / 10 else N // 1000)
    reason = _reason(whole, reports, _effect(fit, changed, shift))
    if any(cause.name == "other-data" for cause in causes):
        loose = ", unless -e was raised" if fit.run.from_file else ""
        reason, harmless = f"{reason}; but the model was probably not trained on this data{loose}", False
    w, b = fit.parts[0].hyperplane(whole)
    notes = (*fit.notes, *_form(fit.parts[0]), *(note for report in reports for note in report.notes))
    whole = replace(whole, reason=reason, w=w, b=b, notes=tuple(dict.fromkeys(notes)))
    return Audit(
        **values_of(whole),
        changed_predictions=changed,
        largest_shift=shift,
        harmless=harmless,
        causes=causes,
        parts=tuple((part.rows, report) for part, report in zip(fit.parts, reports, strict=True)),
        _fit=fit,
    )


def _reason(whole: Judged, reports: Sequence[Judged], effect: str) -> str:
    for fault in (fault for report in reports for fault in report.faults):
        if fault.condition == "primal_feasibility":
            return f"it breaks the hard margin ({fault.message}); the optimum {effect}"
    reason = f"the objective is {excess_text(*whole.suboptimality)} above the optimum, which {effect}"
    if whole.verdict == Verdict.UNDECIDED:
        return f"{reason}; the bounds do not settle whether it is within {whole.tol:g}"
    if whole.verdict == Verdict.NOT_OPTIMAL and whole.suboptimality[0] <= whole.tol:
        worst = max(report.suboptimality for report in reports)
        return f"{reason}; one part is {excess_text(*worst)} above its own"
    return reason


def _effect(fit: AuditedFit, changed: int, shift: float) -> str:
    if fit.is_regression and not changed:
        return f"moves no prediction by more than {shift:.2g}" if shift else "moves no prediction"
    count = f"changes {f'{changed:,}' if changed else 'none'} of {len(fit.data.y):,} predictions"
    return f"{count}, by up to {shift:.3g}" if fit.is_regression else count


def _form(part: Part) -> tuple[str, ...]:
    """A note on the form of the objective, where it is not the usual one."""
    if part.bias is not None:
        return (f"the objective penalises b, as the weight of a constant feature of {part.bias:g}",)
    if part.nu is None:
        return ()
    hidden = "ε" if part.problem.model.task == "regression" else "C"
    return (f"the objective is in the C form, at the {hidden} that this model and ν = {part.nu:.6g} imply",)


def spread(targets: Array) -> float:
    return float(targets.std() or np.abs(targets).max() or 1)


def _changes(fit: AuditedFit, reports: Sequence[Judged]) -> tuple[Array, float]:
    """The rows at which the optimum predicts otherwise, and the most that it moves a score."""
    own = fit.all_scores(reports)
    best = fit.all_scores([report if report.optimum.b is None else report.optimum for report in reports])
    shifts = np.abs(best - own)
    if fit.is_regression:
        spreads = [spread(part.problem.y) for part in fit.parts]
        is_changed = (shifts > MOVED * np.array(spreads)).any(axis=1)
    else:
        is_changed = fit.decisions(own) != fit.decisions(np.where(np.abs(best) <= TIE, own, best))
    return is_changed, float(shifts.max())
