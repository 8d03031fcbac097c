"""The stages that need no cvxpy, and the conditions under which a plan tries a stage."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.errors import LimitError
from dualgap.core.problem import Problem
from dualgap.solvers.methods import Method, methods_for
from dualgap.solvers.plan import Route
from dualgap.solvers.polish import polish
from dualgap.solvers.threads import threads_for
from dualgap.solvers.warm_start import starting_point
from dualgap.verifier import certify, proof_timer

MAX_EXACT_ROWS = 2_000  # with a kernel
MAX_EXACT_VALUES = 2_000_000  # N × (d + 40)
SETTLING = 0.05  # seconds below which two clocks cannot be compared
TIMED_VALUES, TIMED_SHARE = 10**7, 32  # from so many values + 40N, a linear proof is timed on 1 row in 32
RETRY_ROWS = 20_000  # with a kernel, past this a second pass of the verifier needs a real gap to close


def fits_exact(problem: Problem) -> bool:
    N, d = problem.X.shape
    return N * (d + 40) <= MAX_EXACT_VALUES and (problem.is_linear or N <= MAX_EXACT_ROWS)


def check_exact_size(problem: Problem) -> None:
    """Call it before solving, where `exact` was asked for."""
    if not fits_exact(problem):
        raise LimitError(
            f"{problem.n_samples:,} × {problem.n_features:,} is past the limit of an exact proof: "
            f"N·(d + 40) ≤ {MAX_EXACT_VALUES:,}, and with a kernel N ≤ {MAX_EXACT_ROWS:,}. "
            "Without it the bounds are still rigorous"
        )


def is_open(route: Route) -> bool:
    """Whether there is something left to prove, and time to prove it."""
    return not route.settled and not route.budget.spent()


def can_improve(route: Route) -> bool:
    """Whether a better float64 point could help."""
    return is_open(route) and not _only_rounding_is_left(route)


def needs_exact(route: Route) -> bool:
    return not route.settled or (route.exact and not route.settled_exactly)


def _only_rounding_is_left(route: Route) -> bool:
    best = route.best
    return bool(best and best.gap is not None and best.rounding and best.gap <= 1.01 * best.rounding)


def origin(route: Route) -> None:
    """w = 0 and β = 0 are always at hand, and give true bounds."""
    route.judge("w = 0", Candidate(np.zeros(route.working.n_samples)))


def closed_form(route: Route) -> None:
    """w = 0 costs nothing if one score is between the kinks of every row, as where one class is left."""
    problem = route.working
    below, above = problem.loss.kinks(problem.y)
    b = below.max() if problem.free_b else problem.model.intercept
    if problem.loss.quadratic_dual and below.max() <= b <= above.min():
        route.judge("closed form: w = 0", Candidate(np.zeros(problem.n_samples)))


def active_set(route: Route) -> None:
    """For a small QP, the polish alone is quicker than loading the compiled solvers."""
    if found := polish(route.working, np.zeros(route.working.n_samples), route.budget):
        route.judge("active-set method", found)


def best_method(route: Route) -> None:
    _follow(route, methods_for(route.working, route.gram)[0], starting_point(route.problem, route.start))


def other_methods(route: Route) -> None:
    """Each goes on from the best point so far."""
    for method in methods_for(route.working, route.gram)[1:]:
        if can_improve(route):
            _follow(route, method, starting_point(route.problem, route.best))


def _follow(route: Route, method: Method, start: Candidate | None) -> None:
    is_costly = not route.problem.is_linear and route.problem.n_samples > RETRY_ROWS
    _reserve_for_proof(route)
    with threads_for(route.working):
        for step, candidate in method(route.working, route.tol, route.budget, start):
            route.budget.progress("verifying", math.nan)
            route.judge(step, candidate)
            if not (can_improve(route) if is_costly else is_open(route)):
                return


def _reserve_for_proof(route: Route) -> None:
    """A solver whose support grows reserves more as it goes. Ridge and logistic fits use every row."""
    problem, budget = route.problem, route.budget
    if budget.seconds == math.inf:
        return
    wall, processor = time.perf_counter(), time.process_time()
    if (on_one_core := _linear_timer(problem) if problem.is_linear else proof_timer(problem)) is None:
        return

    def seconds(support: int) -> float:
        """With the share of the cores that the solve has had so far, which is small on a busy machine."""
        cores = (time.process_time() - processor + SETTLING) / (time.perf_counter() - wall + SETTLING)
        return on_one_core(support) / cores

    budget.proof_seconds, has_dense_beta = seconds, problem.loss.two_sided or not problem.loss.quadratic_dual
    budget.reserve(route.working.n_samples if problem.loss.smooth and has_dense_beta else 0)


def _linear_timer(problem: Problem) -> Callable[[int], float] | None:
    """`proof_timer` for the linear kernel, whose proof reads every row whatever the support."""
    if problem.X.size + 40 * problem.n_samples < TIMED_VALUES:
        return None
    sample = problem.subset(slice(None, None, TIMED_SHARE))
    started = time.thread_time()
    certify(sample, Candidate(sample.y * sample.costs / 2), own=True)
    seconds = TIMED_SHARE * (time.thread_time() - started)
    return lambda support: seconds


def dual_ray(route: Route) -> None:
    """Where the loss is a constraint: look for a proof that it cannot be met."""
    if route.settled or not route.problem.is_hard:
        return
    from dualgap.solvers.rays import ray_candidates  # loads scipy.optimize

    for step, alpha in ray_candidates(route.working, route.beta, route.budget):
        route.judge_ray(f"dual ray: {step}", alpha)
        if route.settled:
            return


def exact_arithmetic(route: Route, pivot: Callable[..., Any] | None = None) -> None:
    """Pivot in fractions. Failing that, and if an exact proof was asked for, enclose the optimum."""
    problem, best = route.working, route.best
    if not fits_exact(problem) or (best and best.ray):
        return
    if route.budget.spent():
        if route.exact:
            route.notes.append("the solve was stopped, so the exact optimum may not have been reached")
        return
    from dualgap.solvers import exact  # loads FLINT

    route.budget.progress("exact arithmetic", math.nan)
    is_qp = pivot is not None or problem.loss.quadratic_dual
    found = (pivot or exact.pivot)(problem, route.beta, route.budget) if is_qp else None
    if isinstance(found, exact.Unbounded):
        route.judge_ray("dual ray: exact pivoting", found.alpha)
    elif found is not None:
        route.judge("exact pivoting", found, exact=True)
    elif route.exact and best is not None and best.point is not None:
        route.judge_whole("exact check", best.point, exact=True)
        if is_qp:
            route.notes.append(
                f"exact pivoting stops at the time limit, past {exact.MAX_FREE} free multipliers or after "
                f"{exact.MAX_SECONDS} s, so the optimum is enclosed and not given as a fraction"
            )
    route.settled_exactly = route.settled
