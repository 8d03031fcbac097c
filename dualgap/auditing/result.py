"""The report of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.auditing.causes import find_causes
from dualgap.auditing.fit import Cause, Fit, Part
from dualgap.auditing.judging import Judged, distance, excess, findings, judge, share, total, values_of
from dualgap.core.errors import InputError
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import Array
from dualgap.core.prediction import decision_function
from dualgap.core.report import Report, Verdict, jsonable
from dualgap.core.summary import Section, number
from dualgap.io.data.training import joint_verdict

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
    _fit: Fit

    @cached_property
    def repaired(self) -> Any:
        """A fitted copy of the model, pipeline included, that holds the optimum of the same problem."""
        optima = [report.optimum for _, report in self.parts]
        if any(optimum.beta is None or optimum.b is None for optimum in optima):
            raise InputError("no optimum was found, so there is no repaired model; scale the data or lower C")
        return self._fit.rebuild(optima)

    def decision_function(self, X: Any) -> Array:
        raise InputError("an audit does not predict; use the model itself, or `repaired`")

    def to_frame(self) -> "pandas.DataFrame":
        """One row a sample, and with several parts one for each part that it is in."""
        import pandas

        frames = [report.to_frame().set_axis(rows) for rows, report in self.parts]
        names = [part.name for part in self._fit.parts]
        return frames[0] if len(frames) == 1 else pandas.concat(frames, keys=names)

    def to_dict(self) -> dict[str, Any]:
        fit, several = self._fit, len(self.parts) > 1
        repaired = []
        for part, (_, report) in zip(fit.parts, self.parts, strict=True):
            w, b = part.hyperplane(report.optimum)
            repaired.append({"primal": report.optimum.primal, "b": b, "w": w, "beta": report.optimum.beta})
        names = ("changed_predictions", "largest_shift", "harmless", "causes")
        found = {name: getattr(self, name) for name in names} | {"audited": fit.kind, "repaired": repaired}
        found |= {"n_samples": len(fit.data.weights), "n_features": fit.data.X.shape[1]}
        parts = [
            report.to_dict() | {"name": part.name, "rows": rows.tolist()}
            for part, (rows, report) in zip(fit.parts, self.parts, strict=True)
            if several
        ]
        return super().to_dict() | jsonable(found | {"classes": fit.data.classes or None}) | {"parts": parts}

    def _sections(self) -> list[Section]:
        verdict = (
            f"{self.verdict}, but harmless" if self.harmless and self.verdict != "optimal" else self.verdict
        )
        low, high = self.optimal_value
        optimum = number(low) if high - low <= 1e-8 * low else f"between {number(low)} and {number(high)}"
        answer = [f"{verdict}: {self.reason}", f"objective {number(self.objective[1])}, optimum {optimum}"]
        sections = [Section([*answer, self._subject()]), Section(self._advice())]
        if len(self.parts) > 1:
            pairs = list(zip(self._fit.parts, (report for _, report in self.parts), strict=True))
            table = [["", "verdict", "objective", "optimum", "above it by"]]
            for part, report in sorted(pairs, key=lambda pair: -pair[1].suboptimality[1])[:SHOWN]:
                figures = number(report.primal), number(report.dual), distance(report.suboptimality)
                table.append([part.name, str(report.verdict), *figures])
            more = [f"the worst {SHOWN} of {len(pairs)} parts:"] if len(pairs) > SHOWN else []
            sections.append(Section(more, table))
        return [*sections, Section([line for note in self.notes for line in _wrapped(f"note: {note}")])]

    def _subject(self) -> str:
        problem, fit = self.problem, self._fit
        names = problem.model.parameters if len(self.parts) == 1 or fit.parts[0].nu is None else ()
        settings = "".join(f", {name} = {getattr(problem, name):g}" for name in names)
        shape = "{} × {}".format(*fit.data.X.shape)
        binary = problem.classes and len(self.parts) == 1
        labels = f"; +1 is {problem.classes[1]!r}" if problem.classes and binary else ""
        return f"{fit.kind}: {problem.model.name}, {problem.kernel}{settings}, {shape}{labels}"

    def _advice(self) -> list[str]:
        lines = []
        calm = self.harmless or self.verdict == Verdict.OPTIMAL
        for cause in self.causes:
            text = f"{cause.name.replace('-', ' ')}: {cause.evidence}"
            is_minor = calm and cause.name not in ("penalised-intercept", "other-data", "other-c")
            lines += _wrapped(text, "  ") + ([] if is_minor else _wrapped(f"→ {cause.advice}", "    "))
        if lines:
            lines.insert(0, "Worth knowing:" if self.verdict == Verdict.OPTIMAL else "Likely causes:")
        if self.verdict == Verdict.OPTIMAL:
            return lines
        where = "`.repaired` is" if self._fit.solver.tool is None else "--save FILE writes"
        return [*lines, f"{'Nothing needs to be done. ' * calm}{where} this model at its optimum."]


def _wrapped(text: str, indent: str = "") -> list[str]:
    return wrap(text, 100, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False)


def audit_fit(fit: Fit, tol: float) -> Audit:
    reports = [judge(part, tol) for part in fit.parts]
    with np.errstate(over="ignore", invalid="ignore"):  # a damaged model may hold any number
        causes = find_causes(fit, reports)
    objectives, optima = [r.objective for r in reports], [r.optimal_value for r in reports]
    suboptimality = excess(objectives, optima)
    changed, shift = _changes(fit, reports)
    N, verdict = len(fit.data.weights), joint_verdict(report.verdict for report in reports)
    worst = max(report.suboptimality[1] for report in reports)
    harmless = worst <= HARMLESS and changed <= (max(1, N // 100) if worst <= HARMLESS / 10 else N // 1000)
    values = values_of(reports[0])
    if len(reports) == 1:
        values["w"], values["b"] = fit.parts[0].hyperplane(reports[0])
    else:
        empty = Report(problem=reports[0].problem, verdict=None, reason="", tol=tol)
        values |= values_of(empty) | {"rounding": sum(report.rounding or 0 for report in reports)}
    reason = (
        f"the objective is {distance(suboptimality)} above the optimum, which {_effect(fit, changed, shift)}"
    )
    if broken := [f for report in reports for f in report.faults if f.condition == "primal_feasibility"]:
        reason = (
            f"it breaks the hard margin ({broken[0].message}); the optimum {_effect(fit, changed, shift)}"
        )
    elif verdict == Verdict.UNDECIDED:
        reason += f"; the bounds do not settle whether it is within {tol:g}"
    elif verdict == Verdict.NOT_OPTIMAL and suboptimality[0] <= tol:
        reason += f"; one part is {share(worst)} above its own"
    if any(cause.name == "other-data" for cause in causes):
        loose = "" if fit.solver.tool is None else ", unless -e was raised"
        reason, harmless = f"{reason}; but the model was probably not trained on this data{loose}", False
    objective, optimal_value = total(objectives), total(optima)
    notes = (*fit.notes, *_conventions(fit.parts[0]), *(note for report in reports for note in report.notes))
    values |= findings(objective, optimal_value, tol) | {"verdict": verdict, "reason": reason}
    values |= {
        "at_fault": "primal" if verdict == Verdict.NOT_OPTIMAL else None,
        "notes": tuple(dict.fromkeys(notes)),
    }
    return Audit(
        **values,
        changed_predictions=changed,
        largest_shift=shift,
        harmless=harmless,
        causes=causes,
        parts=tuple((part.rows, report) for part, report in zip(fit.parts, reports, strict=True)),
        _fit=fit,
    )


def _effect(fit: Fit, changed: int, shift: float) -> str:
    if fit.parts[0].problem.model.task == "regression" and not changed:
        return f"moves no prediction by more than {shift:.2g}" if shift else "moves no prediction"
    count = f"changes {f'{changed:,}' if changed else 'none'} of {len(fit.data.weights):,} predictions"
    return count + (f", by up to {shift:.3g}" if fit.parts[0].problem.model.task == "regression" else "")


def _conventions(part: Part) -> list[str]:
    if part.bias is not None:
        return [f"the objective penalises b, as the weight of a constant feature of {part.bias:g}"]
    if part.nu is None:
        return []
    hidden = "ε" if part.problem.model.task == "regression" else "C"
    return [f"the objective is in the C form, at the {hidden} that this model and ν = {part.nu:.6g} imply"]


def _changes(fit: Fit, reports: Sequence[Judged]) -> tuple[int, float]:
    """At how many rows the optimum predicts otherwise, and the most that it moves a score."""
    pairs = list(zip(fit.parts, reports, strict=True))
    own = np.column_stack([_scores(fit, part, report) for part, report in pairs])
    best = np.column_stack(
        [_scores(fit, part, r if r.optimum.scores is None else r.optimum) for part, r in pairs]
    )
    shifts = np.abs(best - own)
    if fit.parts[0].problem.model.task == "regression":
        spreads = [part.problem.y.std() or np.abs(part.problem.y).max() or 1 for part in fit.parts]
        changed = (shifts > MOVED * np.array(spreads)).any(axis=1)
    else:
        best = np.where(np.abs(best) <= TIE, own, best)
        changed = fit.decide(own) != fit.decide(best) if fit.decide else (own > 0) != (best > 0)
    return int(changed.sum()), float(shifts.max())


def _scores(fit: Fit, part: Part, report: Report) -> Array:
    """At every row of the data, from the boundary."""
    X = fit.data.X
    if len(part.rows) == X.shape[0] and report.scores is not None:
        return report.scores - part.threshold
    X = X[:, part.rows] if isinstance(part.problem.kernel, Precomputed) else X
    return decision_function(part.problem, report.w, report.coefficients, report.b, X)
