"""The follower proposes knots, and the verifier judges. A segment that it refuses is solved and halved."""

import math
from collections.abc import Generator, Iterator
from fractions import Fraction
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from dualgap.api.arguments import check_problem, time_limit, tolerance
from dualgap.api.paths.result import Path, Piece
from dualgap.api.plans import solve_within
from dualgap.api.progress import watched
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError, LimitError
from dualgap.core.knots import Knots
from dualgap.core.models import MODELS, Model
from dualgap.core.numbers import Number, parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.plan import with_stop
from dualgap.solvers.threads import threads_for
from dualgap.verifier import OutOfTime, cut_short_when
from dualgap.verifier.corollaries.path import (
    Knot,
    Segments,
    path_verdict,
    prove_knot,
    prove_segment,
)
from dualgap.verifier.corollaries.path_sums import prove_segments
from dualgap.verifier.rounding.arithmetic import in_float64

MAX_ROWS = 20_000  # there are about as many breakpoints as rows, and each costs a pass over the rows
MAX_SOLVES = 2_000
KNOTS, VALUES = 128, 2**22  # proved in one pass: at most so many knots, and so many numbers in an array
ADVICE = "centre and scale the data, lower C, or raise tol"
FIRST_STRIDE = 1e-3  # of C: how far a fresh solve goes ahead once the follower has been wrong twice


def path(
    problem: Problem,
    *,
    C: tuple[Number, Number] | None = None,
    lam: tuple[Number, Number] | None = None,
    tol: float = 1e-9,
    max_time: float | None = None,
    progress: bool | None = None,
) -> Path:
    """Solve a problem for every C in a range, and prove all of it.

    The model's loss must be piecewise linear: `soft_svm`, `svr`, `quantile` or `one_class`, with any kernel
    and weights, and at most 20,000 rows. The problem's own C is not used.

    Args:
        problem: What to solve.
        C: The range, as (low, high).
        lam: Or the range of λ = 1/(2C), as (low, high).
        tol: The relative gap to prove at every C.
        max_time: Seconds after which the part that is proved so far is returned. Ctrl-C does the same.
        progress: Whether to show a bar on standard error. By default long work on a terminal does.
    """
    check_problem(problem)
    low, high = range_of_C(C, lam)
    check_path(problem, low, high)
    tol = tolerance(tol)
    with watched(Budget(time_limit(max_time)), tol, progress) as budget:
        tracer = Tracer(problem, tol, budget)
        pieces = [Piece.of(segments) for segments in tracer.segments(low, high)]
    knots, gaps = [piece.C for piece in pieces], [piece.relative_gap for piece in pieces]
    found = path_verdict(low, high, knots, gaps, tol, tracer.obstacle)
    result = Path(problem, low, high, tol, *found, notes=tuple(tracer.notes), _pieces=tuple(pieces))
    return with_stop(result, budget) if found.unproved else result


def range_of_C(C: Any, lam: Any = None) -> tuple[float, float]:
    """The floats around a range of C, or of λ."""
    if (C is None) == (lam is None):
        raise InputError("give a range of C or of λ, and not both: C=(0.01, 100), for example")
    name, given = ("C", C) if lam is None else ("lam", lam)
    if not isinstance(given, tuple | list | np.ndarray) or np.shape(np.array(given, dtype=object)) != (2,):
        raise InputError(f"{name} must be a range, such as (0.01, 100), not {given!r}")
    low, high = (parameter(name, end) for end in given)
    if not low < high:
        raise InputError(
            f"the range of {name} must be (low, high) with low below high, not {given[0]} to {given[1]}"
        )
    if lam is not None:
        low, high = Fraction(1, 2) / high, Fraction(1, 2) / low
    low, high = in_float64(low, high)
    return float(low), float(high)


def has_path(model: Model) -> bool:
    return model.loss is not None and not model.loss.smooth and not model.loss.hard


WITH_A_PATH = tuple(name for name, model in MODELS.items() if has_path(model))


def check_path(problem: Problem, low: float, high: float) -> None:
    if not has_path(problem.model):
        raise InputError(
            f"the optimum of {problem.model.name} is not piecewise linear in C, so it has no path; "
            f"these have one: {', '.join(WITH_A_PATH)}"
        )
    if problem.n_samples > MAX_ROWS:
        raise LimitError(
            f"{problem.n_samples:,} rows are past a path's limit of {MAX_ROWS:,}; use a grid of C"
        )
    for C in (low, high):
        problem.with_parameters(C=C)  # refuses costs that float64 cannot hold


class Tracer:
    """The proved segments of one problem. Where there are none, `obstacle` says why."""

    def __init__(self, problem: Problem, tol: float, budget: Budget) -> None:
        self.problem, self.tol, self.budget = problem, tol, budget
        self.obstacle, self.solves = "the path was not followed that far", 0
        self.notes: dict[str, None] = {}
        self._last: Report | None = None

    def segments(self, low: float, high: float) -> Iterator[Segments]:
        """In rising order of C. They are not kept, so their scores take little memory."""
        proposals = self._traced(low, high)
        while True:
            try:
                with (
                    threads_for(self.problem),
                    cut_short_when(self.budget.is_overdue),
                    np.errstate(all="ignore"),
                ):
                    segments = next(proposals)
            except (StopIteration, Halt, OutOfTime):
                return
            self.notes |= dict.fromkeys(segments.assumptions)
            self.budget.progress(f"C = {segments.C[-1]:.3g} of {high:.3g}", math.nan)
            yield segments

    def _traced(self, low: float, high: float) -> Iterator[Segments]:
        from dualgap.solvers.path_following import Follower  # loads numba

        problem, kept = self.problem, self.problem.weights > 0
        follower = Follower(problem.weighted_rows(), self.budget)
        most = max(1, min(KNOTS, VALUES // max(problem.X.shape if problem.is_linear else kept.shape)))
        C, report, count, stride = low, self._solve(low), most, 0.0
        while high > C and report.beta is not None:
            follower.start(C, report.beta[kept])
            while not (wrong := (yield from self._judged(follower.knots(high, count).padded(kept)))):
                if high == follower.C:
                    return
                count, stride = min(most, 4 * count), stride / 16
            # The follower's next C may be right even if its β is not. If it keeps failing, go ever further.
            C, before = min(high, max(wrong[1], wrong[0] * (1 + stride))), self.solves
            start = self._knot(report if wrong[0] == report.problem.C else self._solve(wrong[0]))
            report = self._solve(C)
            is_right = yield from self._halved(start, self._knot(report))
            is_right &= wrong[0] < C and self.solves <= before + 2
            count, stride = 2, stride / 2 if is_right else max(FIRST_STRIDE, 4 * stride)

    def _judged(self, knots: Knots) -> Generator[Segments, None, tuple[float, float] | None]:
        """Yields the segments up to the first that no arithmetic proves, and returns the ends of that one."""
        problem, tol, C, last = self.problem, self.tol, knots.C, 0
        if len(C) == 1:
            return C[0], C[0]
        together = prove_segments(problem, knots, tol)
        for is_proved, run in groupby([False] * (len(C) - 1) if together is None else together.proves(tol)):
            first, last = last, last + len(list(run))
            if is_proved and together is not None:
                yield together.part(first, last)
                continue
            points = zip(C[first : last + 1], knots.part(first, last).whole(problem), strict=True)
            alone = (prove_knot(problem, own, Candidate(beta), tol) for own, beta in points)
            for k, (start, end) in enumerate(pairwise(alone), first):
                self.budget.check()
                if not (start and end and (one := prove_segment(problem, start, end)).proves(tol)):
                    return C[k], C[k + 1]
                yield one
        return None

    def _halved(self, start: Knot | None, end: Knot | None) -> Generator[Segments, None, bool]:
        """Whether all between two solved knots could be proved."""
        if start is None or end is None:
            return False
        if (whole := prove_segment(self.problem, start, end)).proves(self.tol):
            yield whole
            return True
        if not start.C < (C := math.sqrt(start.C) * math.sqrt(end.C)) < end.C:
            self.obstacle = f"rounding hides the gap near C = {C:.9g}; {ADVICE}"
            return False
        middle = self._knot(self._solve(C))
        return (yield from self._halved(start, middle)) & (yield from self._halved(middle, end))

    def _solve(self, C: float) -> Report:
        self.budget.check()
        if self.solves == MAX_SOLVES:
            self.obstacle = (
                f"float64 cannot follow the path, and {MAX_SOLVES:,} solves did not mend it; {ADVICE}"
            )
            raise Halt
        problem, self.solves = self.problem.with_parameters(C=C), self.solves + 1
        self._last = solve_within(problem, self.tol / 4, self.budget, warm_start=self._last)
        return self._last

    def _knot(self, report: Report) -> Knot | None:
        C = report.problem.C
        knot = None if report.point is None else prove_knot(self.problem, C, report.point, self.tol)
        if knot is None:
            self.obstacle = f"at C = {C:.9g}, {report.reason}"
        return knot
