"""The fastest route to a proof: specialised solvers propose, and the verifier decides."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.losses import Squared
from dualgap.core.numbers import Array, parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Verdict
from dualgap.solvers.budget import Budget
from dualgap.verifier import certify

PROGRESS_DELAY = 1.0  # seconds before a bar appears by itself
QUICK = 0.1  # seconds in which Ctrl-C still raises, so that it can end a loop of small solves


def solve(
    problem: Problem,
    *,
    tol: float = 1e-9,
    max_time: float | None = None,
    warm_start: Report | None = None,
    exact: bool = False,
    progress: bool | None = None,
    memory: int = 2**30,
) -> Report:
    """Solve a problem by the fastest route, and prove the answer.

    The verdict is `optimal`, `infeasible` or, with the cause and the best bounds found, `undecided`.
    Ctrl-C acts as `max_time` does; a second one raises `KeyboardInterrupt`.

    Args:
        problem: What to solve, from `soft_svm`, `svr` and the like.
        tol: The relative gap to prove.
        max_time: Seconds after which the best point so far is verified and returned.
        warm_start: The report on a problem with the same rows, perhaps with another C, ε or kernel.
        exact: Go on to an exact optimum, in `report.exact`. This is for small problems.
        progress: Whether to show the current gap on standard error. By default long work on a terminal does.
        memory: The bytes that the solver may spend on kernel values, beside the data.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"solve needs a problem, such as soft_svm(X, y), not {type(problem).__name__}")
    tol = float(parameter("tol", tol))
    unlimited = max_time is None or max_time == math.inf
    seconds = math.inf if unlimited else float(parameter("max_time", max_time, sign="non-negative"))
    budget = Budget(seconds, int(parameter("memory", memory)))
    if problem.model.loss is None:
        from dualgap.api.other_models import solve_without_dual

        return solve_without_dual(problem)
    with _progress_bar(budget, tol, progress), interruptible(budget):
        return solve_within(problem, tol, budget, warm_start=warm_start, exact=exact)


def solve_within(
    problem: Problem,
    tol: float,
    budget: Budget,
    *,
    warm_start: Report | None = None,
    exact: bool = False,
    gram: Array | None = None,
) -> Report:
    """`solve` for callers that make many fits: they own the budget, and may have `problem.gram()` at hand.

    Only the solvers see `gram`, so a wrong one costs time and never changes what is proved.
    """
    kept, working = problem.weights > 0, problem.weighted_rows()
    if gram is not None and working is not problem:
        gram = gram[np.ix_(kept, kept)]
    start = None if warm_start is None else _start(problem, warm_start, kept)
    best: Report | None = None
    route: list[Step] = []
    clock = time.perf_counter()
    proposals: Any = _candidates(working, tol, budget, start, gram)
    with closing(proposals):
        for name, candidate in proposals:
            budget.progress("verifying", math.nan)
            report = certify(
                problem, candidate if working is problem else candidate.padded(kept), tol, own=True
            )
            began, clock = clock, time.perf_counter()
            found = str(report.verdict)
            route.append(
                Step(name, None, found, report.relative_gap, clock - began, report.primal, report.dual)
            )
            best = report if best is None else min(report, best, key=_rank)
            if report.verdict == Verdict.OPTIMAL or budget.spent():
                break
    if best is None:
        best = certify(problem, Candidate(), tol, own=True)
    best = replace(best, route=tuple(route))
    if best.verdict == Verdict.UNDECIDED and budget.spent():
        cause = "interrupted" if budget.interrupted else f"stopped at the time limit of {budget.seconds:g} s"
        best = replace(best, reason=f"{cause}: {best.reason}")
    return best


def _rank(report: Report) -> tuple[bool, float, float]:
    gap = math.inf if report.relative_gap is None else abs(report.relative_gap)
    return report.verdict == Verdict.UNDECIDED, gap, math.inf if report.dual is None else -report.dual


def _candidates(
    problem: Problem, tol: float, budget: Budget, start: Candidate | None, gram: Array | None
) -> Iterator[tuple[str, Candidate]]:
    """The solvers that suit a problem, in the order in which they are tried."""
    loss = problem.loss
    if problem.model.task == "classification" and problem.free_b and np.ptp(problem.y) == 0:
        yield "one class", Candidate(beta=np.zeros(problem.n_samples))
        return
    if problem.is_linear:
        from dualgap.solvers import linear

        yield from linear.candidates(problem, tol, budget, start)
    elif isinstance(loss, Squared) or not loss.quadratic_dual:
        from dualgap.solvers import smooth

        yield from smooth.candidates(problem, tol, budget, start, gram=gram)
    else:
        from dualgap.solvers.fast import decomposition

        yield from decomposition.candidates(problem, tol, budget, start, gram)


def _start(problem: Problem, earlier: Report, kept: Array) -> Candidate | None:
    """An earlier answer as a starting point. Multipliers that C holds down grow with it."""
    if not isinstance(earlier, Report):
        raise InputError(f"warm_start must be the report of an earlier solve, not {type(earlier).__name__}")
    if earlier.problem.n_samples != problem.n_samples:
        raise InputError(
            f"warm_start is for {earlier.problem.n_samples} rows, but the problem has {problem.n_samples}; "
            "leave it out"
        )
    if earlier.beta is None:
        return None
    beta, before, now = earlier.beta[kept], earlier.problem.costs[kept], problem.costs[kept]
    if not problem.loss.smooth and not problem.loss.hard and (np.abs(beta) == before).any():
        beta = np.divide(beta, before, out=np.zeros(len(beta)), where=before > 0) * now
    w = earlier.w if earlier.problem.n_features == problem.n_features else None
    coefficients = None if earlier.coefficients is None else earlier.coefficients[kept]
    return Candidate(beta=beta, w=w, coefficients=coefficients, b=earlier.b)


@contextmanager
def interruptible(budget: Budget) -> Iterator[None]:
    """Let the first Ctrl-C spend the budget. A program's own handler is left in charge."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def interrupt(number: int, frame: Any) -> None:
        if budget.interrupted or time.perf_counter() - budget.started < QUICK:
            raise KeyboardInterrupt
        budget.interrupted = True

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def _progress_bar(budget: Budget, tol: float, wanted: bool | None) -> Iterator[None]:
    """A bar that fills as the gap falls, digit by digit, from 1 to tol."""
    if not (wanted or (wanted is None and sys.stderr is not None and sys.stderr.isatty())):
        yield
        return
    digits = max(1.0, -math.log10(tol))

    @cache
    def bar() -> Any:
        from tqdm import tqdm

        layout = "{desc} |{bar}| {elapsed}{postfix}"
        return tqdm(total=digits, desc="solving", bar_format=layout, leave=False, miniters=0)

    def show(phase: str, gap: float) -> None:
        if not wanted and time.perf_counter() - budget.started < PROGRESS_DELAY:
            return
        if math.isfinite(gap):
            bar().set_postfix_str(f"gap {gap:.1e}, to reach {tol:g}", refresh=False)
            bar().update(min(digits, max(0.0, -math.log10(max(gap, tol)))) - bar().n)
        if bar().desc != phase:
            bar().set_description_str(phase)

    budget.on_progress = show
    try:
        yield
    finally:
        if bar.cache_info().currsize:
            bar().close()
