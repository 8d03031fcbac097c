"""Verdicts that need no new evidence: that nothing was proved, and what several reports prove together."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier.rounding.arithmetic import round_down, round_up

_WORST_FIRST = (
    Verdict.INFEASIBLE,
    Verdict.UNBOUNDED,
    Verdict.NOT_OPTIMAL,
    Verdict.UNDECIDED,
    Verdict.OPTIMAL,
)


def undecided(problem: Problem, because: str, tol: float = 1e-9, **point: Any) -> Report:
    """A report with no bounds. `point` holds the fields of a model that can predict all the same."""
    return Report(problem=problem, verdict=Verdict.UNDECIDED, reason=because, tol=tol, **point)


def withdrawn(report: Report, because: str) -> Report:
    """The report as `undecided`, with its bounds and without its accusations."""
    return report._with(verdict=Verdict.UNDECIDED, reason=because, faults=(), at_fault=None)


def joint_verdict(verdicts: Iterable[str | None], *, confirmed: bool = True) -> Verdict | None:
    """The verdict on several problems as one: the worst of theirs, or None if none has any.

    It is at best `undecided` where some further check is not `confirmed`, or a part is missing.
    """
    found = set(verdicts) if confirmed else {*verdicts, Verdict.UNDECIDED}
    return next((verdict for verdict in _WORST_FIRST if verdict in found), None)


def joint_bounds(reports: Sequence[Report]) -> tuple[float | None, float | None]:
    """(low, high) around the sum of the optima. An end is None unless every report proves it."""
    lows = [Fraction(report.dual) for report in reports if report.dual is not None]
    highs = [Fraction(report.primal) for report in reports if report.primal is not None]
    low = round_down(sum(lows, Fraction(0))) if len(lows) == len(reports) else None
    high = round_up(sum(highs, Fraction(0))) if len(highs) == len(reports) else None
    return low, high
