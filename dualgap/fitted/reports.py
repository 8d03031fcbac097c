"""The reports of a fit that is made of several problems, and what is left of them in a slim model."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Verdict
from dualgap.fitted.pairs import PairProblems
from dualgap.verifier import certify, joint_bounds, joint_verdict, upper_text
from dualgap.verifier.small_fits import reason_of

_BY_SAMPLE = ("scores", "slack", "roles", "kkt")


class _Later:
    """A field of a `PairReport` that `make` gives, unless the report holds a value."""

    def __init__(self, make: Any = None) -> None:
        self.make = make

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, report: Any, owner: type) -> Any:
        if report is None:
            return self
        return getattr(report._in_full, self.name) if self.make is None else self.make(report)


def _later(make: Any = None) -> Any:
    return _Later(make)


def _rounding(report: "PairReport") -> float | None:
    """What the gap has beyond the point's own."""
    full = report._in_full
    if report.gap is None or full.gap is None or full.rounding is None:
        return None
    return max(0.0, report.gap - full.gap + full.rounding)


class PairReport(Report):
    """A pair's report that holds its verdict, its bounds and its point, but no rows.

    Its problem is cut from the rows that all pairs share, and the verifier finds its evidence for each
    sample when that is first asked for.
    """

    _source: PairProblems
    _place: int
    problem = _later(lambda report: report._source[report._place][1])
    reason = _later(reason_of)
    point = _later(lambda report: Candidate(report.beta, b=report.b))
    route = _later(lambda report: (Step.of("all pairs in one pass", report),))
    rounding = _later(_rounding)
    scores, slack, roles, kkt, w_norm = _later(), _later(), _later(), _later(), _later()

    @classmethod
    def of(cls, source: PairProblems, place: int, findings: dict[str, Any]) -> Self:
        report = object.__new__(cls)
        vars(report).update(findings, _source=source, _place=place)
        return report

    @classmethod
    def in_place_of(cls, source: PairProblems, place: int, report: Report) -> Self:
        """An ordinary report without its rows. One that is not `optimal` keeps all its evidence."""
        left_out = ("problem", *_BY_SAMPLE) if report.verdict == Verdict.OPTIMAL else ("problem",)
        kept = [part.name for part in fields(report) if part.name not in left_out]
        return cls.of(source, place, {name: getattr(report, name) for name in kept})

    def _with(self, **changes: Any) -> Self:
        return (
            self.of(self._source, self._place, vars(self) | changes)
            if "_source" in vars(self)
            else replace(self, **changes)
        )

    @cached_property
    def _in_full(self) -> Report:
        assert self.point is not None
        return certify(self.problem, self.point, self.tol)

    def __getstate__(self) -> dict[str, Any]:
        can_redo = "_source" in vars(self) and self.verdict == Verdict.OPTIMAL
        left_out = ("_in_full", *_BY_SAMPLE) if can_redo else ()
        return {name: value for name, value in vars(self).items() if name not in left_out}


class Reports(tuple[Report, ...]):
    """One report for each pair of classes, in the order (0, 1), (0, 2), … (1, 2), …, or for each target."""

    @property
    def verdict(self) -> Verdict | None:
        """`optimal` only if each report is."""
        return joint_verdict(report.verdict for report in self)

    @property
    def primal(self) -> float | None:
        """An upper bound on the sum of the optima."""
        return joint_bounds(self)[1]

    @property
    def dual(self) -> float | None:
        """A lower bound on the sum of the optima."""
        return joint_bounds(self)[0]

    @property
    def relative_gap(self) -> float | None:
        """The largest of the reports'."""
        gaps = [report.relative_gap for report in self if report.relative_gap is not None]
        return max(gaps) if len(gaps) == len(self) else None

    @property
    def kkt(self) -> dict[str, float] | None:
        """The worst residual of each KKT condition."""
        known = [report.kkt for report in self if report.kkt is not None]
        return {name: max(kkt[name] for kkt in known) for name in known[0]} if known else None

    @property
    def reason(self) -> str:
        if self.verdict is None:
            return f"the {len(self)} problems have no dual to check"
        others = [report for report in self if report.verdict != Verdict.OPTIMAL]
        if not others:
            gap = upper_text(self.relative_gap or 0.0, 1)
            return f"each of the {len(self)} problems, to a relative gap of {gap}"
        worst = next(report for report in others if report.verdict == self.verdict)
        place = self.index(worst)
        name = part_name(worst.problem, place) if isinstance(worst, Report) else f"class {place}"
        return f"{len(others)} of the {len(self)} problems are not proved optimal; {name}: {worst.reason}"

    def __repr__(self) -> str:
        return f"{self.verdict or 'no verdict'}: {self.reason}"


def part_name(problem: Problem, place: int) -> str:
    """What one problem of several is called: by its two classes, or by its place among the targets."""
    return " against ".join(map(repr, problem.classes)) if problem.classes else f"target {place}"


@dataclass(frozen=True, repr=False)
class SlimCertificate:
    """What was proved of a fit, without the evidence. The bounds are on the sum of its problems' optima."""

    verdict: Verdict
    reason: str
    primal: float | None
    dual: float | None
    relative_gap: float | None

    @classmethod
    def of(cls, certificate: Any) -> Self:
        return cls(*(getattr(certificate, part.name) for part in fields(cls)))

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return self.dual, self.primal

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"
