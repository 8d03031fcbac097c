"""A plan is a list of stages. `run` climbs it, and the verifier judges whatever a stage proposes."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Stop, Verdict
from dualgap.solvers.budget import Budget
from dualgap.verifier import OutOfTime, certify, certify_ray, certify_unsummed, cut_short_when, undecided
from dualgap.verifier.rounding.pieces import check_time

AnyReport = TypeVar("AnyReport", bound=Any)
SHORT_PROOF = 0.1  # seconds that a proof may take, however late it is
VALUE_SECONDS = 2e-9  # about what the wide bounds take, where a row counts as 80 values more


class Route:
    """One solve so far: its steps, and the best of the verifier's reports.

    `start` is a point to begin from, and `gram` the kernel matrix if the caller has it. Only solvers see
    those two, so a wrong one costs time and never changes what is proved.
    """

    def __init__(
        self,
        problem: Problem,
        tol: float,
        budget: Budget | None = None,
        *,
        exact: bool = False,
        start: Report | None = None,
        gram: Array | None = None,
    ) -> None:
        self.problem, self.tol, self.budget = problem, tol, budget or Budget()
        self.working = problem.weighted_rows()  # what the solvers see
        self.kept = problem.weights > 0
        self.start = start
        self.gram = gram if gram is None or self.working is problem else gram[self.kept][:, self.kept]
        self.exact = exact  # whether an exact proof was asked for
        self.settled_exactly = False
        self.steps: list[Step] = []
        self.notes: list[str] = []
        self.best: Report | None = None
        self._clock = time.perf_counter()

    @property
    def settled(self) -> bool:
        return self.best is not None and _is_final(self.best)

    @property
    def beta(self) -> Array | None:
        """The best dual point so far, on the rows that the solvers see."""
        return None if self.best is None or self.best.beta is None else self.best.beta[self.kept]

    def judge(self, step: str, candidate: Candidate, *, own: bool = True, exact: bool = False) -> None:
        """Have a candidate for `working` verified."""
        whole = candidate if self.working is self.problem else candidate.padded(self.kept)
        self.judge_whole(step, whole, own=own, exact=exact)

    def judge_whole(self, step: str, candidate: Candidate, *, own: bool = True, exact: bool = False) -> None:
        """The same for `problem`. If time runs out before there is any bound, wide ones are given."""
        started = time.perf_counter()
        spare = VALUE_SECONDS * (self.problem.X.size + 80 * self.problem.n_samples)

        def is_overdue() -> bool:
            return self.budget.is_overdue(spare) and time.perf_counter() - started + spare > SHORT_PROOF

        try:
            with cut_short_when(is_overdue):
                check_time()
                report = certify(self.problem, candidate, self.tol, own=own, exact=exact)
        except OutOfTime:
            if self.best is None and (wide := certify_unsummed(self.problem, candidate, self.tol)):
                return self.consider(step, wide)
            self.notes.append(f"no time was left to verify the point from {step}, so it was dropped")
            if self.best is not None:
                return None
            step, report = "w = 0", certify(self.problem, Candidate(), self.tol, own=True)
        return self.consider(step, report)

    def judge_ray(self, step: str, alpha: Array) -> None:
        padded = Candidate(beta=alpha).padded(self.kept).beta
        assert padded is not None
        if (report := certify_ray(self.problem, padded, self.tol)) is not None:
            self.consider(step, report)

    def consider(self, step: str, report: Report) -> None:
        self.record(Step.of(step, report))
        self.keep_if_better(report)

    def keep_if_better(self, report: Report) -> None:
        if self.best is None or _rank(report) <= _rank(self.best):
            self.best = report

    def record(self, step: Step) -> None:
        now = time.perf_counter()
        self.steps.append(replace(step, seconds=now - self._clock))
        self._clock = now


def is_unsettled(route: Route) -> bool:
    return not route.settled


@dataclass(frozen=True)
class Stage:
    """A way to candidates, and when it is worth trying. Both take the route of a model, or of a program."""

    attempt: Callable[[Any], None]
    when: Callable[[Any], bool] = is_unsettled


Plan = Sequence[Stage]


def climb(plan: Plan, route: Any) -> None:
    for stage in plan:
        if stage.when(route):
            stage.attempt(route)


def run(plan: Plan, route: Route) -> Report:
    """The best report that the plan's stages reach, with the way there."""
    climb(plan, route)
    best = route.best or undecided(route.problem, "no solver returned a point", route.tol)
    report = best._with(
        route=tuple(route.steps),
        notes=(*best.notes, *route.notes),
        exact=best.exact if route.exact else None,
    )
    return report if route.settled else with_stop(report, route.budget)


def with_stop(report: AnyReport, budget: Budget) -> AnyReport:
    """An unfinished report, which says what stopped it if the budget did."""
    if budget.remaining() > 0:
        return report
    if budget.interrupted:
        stop, words = Stop.INTERRUPT, "interrupted"
    elif budget.iterations >= budget.max_iter:
        stop, words = Stop.MAX_ITER, f"stopped at max_iter={budget.max_iter}"
    else:
        stop, words = Stop.MAX_TIME, f"stopped at the time limit of {budget.seconds:g} s"
    amend: Any = Report._with if isinstance(report, Report) else replace
    return amend(report, stopped_by=stop, reason=f"{words}: {report.reason}")


def _is_final(report: Report) -> bool:
    return report.verdict in (Verdict.OPTIMAL, Verdict.INFEASIBLE, Verdict.UNBOUNDED)


def _rank(report: Report) -> tuple[bool, bool, float]:
    return not _is_final(report), report.exact is None, math.inf if report.gap is None else abs(report.gap)
