"""The fastest route to a proof: specialised solvers propose, and the verifier decides."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from dualgap.api.finishing import (
    Route,
    check_exact_size,
    check_problem,
    tolerance,
    try_exact,
    try_ray,
    try_trivial,
)
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian
from dualgap.core.losses import SquaredHinge
from dualgap.core.numbers import Array, parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Stop
from dualgap.solvers import linear, smooth
from dualgap.solvers.budget import Budget
from dualgap.solvers.threads import threads_for

Solver = Callable[[Problem, float, Budget, Candidate | None], Iterator[tuple[str, Candidate]]]

EXACT_FIRST_ROWS = 100  # up to here exact pivoting is over before cvxpy has loaded
LADDER_ROWS = 1_000  # a cvxpy solve cannot be interrupted, so it must be short
RETRY_ROWS = 20_000  # with a kernel, past this a second pass of the verifier needs a real gap to close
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
    check_problem(problem)
    tol = tolerance(tol)
    unlimited = max_time is None or max_time == math.inf
    seconds = math.inf if unlimited else float(parameter("max_time", max_time, sign="non-negative"))
    budget = Budget(seconds, int(parameter("memory", memory)))
    with _progress_bar(budget, tol, progress), interruptible(budget):
        if problem.model.loss is None:
            from dualgap.api.other_models import solve_without_dual

            return solve_without_dual(problem, tol=tol, budget=budget, exact=exact)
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
    if exact:
        check_exact_size(problem)
    route = Route(problem, tol, budget)
    if gram is not None and route.working is not problem:
        gram = gram[np.ix_(route.kept, route.kept)]
    start = None if warm_start is None else _start(problem, warm_start, route.kept)
    try_trivial(route)
    if isinstance(problem.kernel, Gaussian):  # only equal rows can be inseparable, and they are quickly found
        try_ray(route)
    first, *others = _solvers(route.working, gram)
    _try_solver(route, first, start)
    try_ray(route)
    for solver in others:
        if _is_open(route) and not _only_rounding_is_left(route):
            _try_solver(
                route, solver, None if route.best is None else _start(problem, route.best, route.kept)
            )
    _try_small_rungs(route, exact)
    if route.best is None:
        route.judge("w = 0", Candidate(np.zeros(route.working.n_samples)))
    report = route.report()
    if route.settled or not budget.spent():
        return report
    cause = "interrupted" if budget.interrupted else "stopped at the time limit"
    stop = (
        Stop.INTERRUPT
        if budget.interrupted
        else Stop.MAX_TIME
        if budget.seconds < math.inf
        else Stop.MAX_ITER
    )
    return replace(report, reason=f"{cause}: {report.reason}", stopped_by=stop)


def _solvers(problem: Problem, gram: Array | None) -> list[Solver]:
    """The solvers that suit a problem, best first."""

    def decomposition(
        problem: Problem, tol: float, budget: Budget, start: Candidate | None
    ) -> Iterator[tuple[str, Candidate]]:
        from dualgap.solvers.fast.decomposition import candidates  # loads numba

        return candidates(problem, tol, budget, start, gram)

    loss, newton = problem.loss, partial(smooth.candidates, gram=gram)
    if problem.is_linear:
        return [linear.candidates] if loss.smooth else [linear.candidates, decomposition]
    if isinstance(loss, SquaredHinge):  # its β is sparse, which Newton's method cannot use
        return [decomposition, newton]
    return [newton if loss.smooth else decomposition]


def _try_solver(route: Route, solver: Solver, start: Candidate | None) -> None:
    if route.settled:
        return
    is_costly = not route.problem.is_linear and route.problem.n_samples > RETRY_ROWS
    with threads_for(route.working):
        for step, candidate in solver(route.working, route.tol, route.budget, start):
            route.budget.progress("verifying", math.nan)
            route.judge(step, candidate)
            if not _is_open(route) or (is_costly and _only_rounding_is_left(route)):
                return


def _try_small_rungs(route: Route, exact: bool) -> None:
    """The dense and the exact methods, for a small problem that is too badly scaled for the fast ones."""
    problem = route.working
    if _is_open(route) and problem.n_samples <= EXACT_FIRST_ROWS:
        try_exact(route, wanted=exact)
        if route.settled:
            return
    is_small = problem.n_samples <= LADDER_ROWS and (
        not problem.is_linear or problem.n_features <= LADDER_ROWS
    )
    if _is_open(route) and is_small and not _only_rounding_is_left(route):
        from dualgap.api.verifying import climb  # loads cvxpy

        route.budget.progress("general solvers", math.nan)
        climb(route)
    if (exact or not route.settled) and not route.budget.spent():
        route.budget.progress("exact arithmetic", math.nan)
        try_exact(route, wanted=exact)
    if exact and route.budget.spent():
        route.notes.append("the solve was stopped, so the exact optimum may not have been reached")


def _is_open(route: Route) -> bool:
    return not route.settled and not route.budget.spent()


def _only_rounding_is_left(route: Route) -> bool:
    """Whether the gap is the verifier's allowance for rounding, which no better float64 point would close."""
    best = route.best
    return bool(best and best.gap is not None and best.rounding and best.gap <= 1.01 * best.rounding)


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
