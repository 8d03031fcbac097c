"""The plans for the ν forms. Each stage runs a method for the C form inside a search for ρ or ε."""

from collections import deque
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from dualgap.api.cvxpy_stages import Side, solve_sides
from dualgap.core.candidate import Candidate
from dualgap.core.nu import largest_nu
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers import stages
from dualgap.solvers.backends import TUNED_SETTINGS
from dualgap.solvers.conditioning import Conditioned
from dualgap.solvers.matching import match_rows
from dualgap.solvers.methods import methods_for
from dualgap.solvers.nu_search import Solver, search
from dualgap.solvers.plan import Plan, Route, Stage
from dualgap.solvers.polish import polish
from dualgap.solvers.threads import threads_for
from dualgap.verifier.blame import joined
from dualgap.verifier.nu.report import may_have_no_margin

SMALL = 100  # rows and features up to which the polish alone is quicker than loading the compiled solvers
POLISH_ROWS = 1_000
ZERO_ROWS = 600  # past this an optimum of 0, which is no use as a model, is proved exactly only on request
TIGHTER = 1e-3  # a C form's objective is larger than its ν form's, so the same gap is a smaller share of it


def _has_closed_form(route: Route) -> bool:
    """An infeasible ν is refuted at w = 0, and equal targets are fitted there."""
    problem = route.working
    if problem.model.c_form is None:
        return False
    if problem.model.has_tube:
        return not np.ptp(problem.y)
    return problem.parameters["nu"] > largest_nu(problem)


def _search(route: Route, solver: Solver, step: str, earlier: Report | None) -> None:
    start, width = None, None
    if earlier is not None and earlier.beta is not None:
        old, scale = earlier.problem, 1.0
        if old.model.c_form is not None:
            width = getattr(earlier, "rho", None) or getattr(earlier, "epsilon", None)
        elif route.problem.model.has_tube:
            width = old.epsilon
        else:  # a C form, whose margin is 1, or 2 for one class
            scale, width = 1 / old.C, (1 if old.free_b else 2) / old.C
        w = earlier.w if old.n_features == route.problem.n_features else None
        beta = match_rows(route.problem, old).carried(earlier.beta)
        start = Candidate(scale * beta[route.kept], None if w is None else scale * w)
    with threads_for(route.working):
        search(route, solver, step, start, width)


def _by_best_method(route: Route, *, is_thorough: bool = False) -> None:
    """At first each solve stops at the method's first point. A thorough one goes on to the second."""
    gram = None if is_thorough else route.gram

    def solver(problem: Problem, start: Candidate | None) -> Candidate | None:
        points = methods_for(problem, gram)[0](problem, TIGHTER * route.tol, route.budget, start)
        last = deque(islice(points, 1 + is_thorough), maxlen=1)
        return last[0][1] if last else None

    step = "the C form, refined" if is_thorough else "the C form"
    _search(route, solver, step, route.best or route.start)


def _by_polish(route: Route, earlier: Report | None = None, step: str = "active-set method") -> None:
    def solver(problem: Problem, start: Candidate | None) -> Candidate | None:
        beta = np.zeros(problem.n_samples) if start is None or start.beta is None else start.beta
        return polish(problem, beta, route.budget)

    _search(route, solver, step, earlier or route.best)


def _by_cvxpy(route: Route, primal: Side, solver: str) -> None:
    route.budget.progress(solver, np.nan)
    first, second = solve_sides(route, Conditioned(route.working), primal, solver, **TUNED_SETTINGS[solver])
    if first is not None and second is not None:
        route.judge(f"{solver}'s two answers as they are", joined(first, second))
    elif second is not None:
        route.judge(f"{solver}'s dual answer as it is", second)
    # A polished point is preferred even to a raw one that is proved: its active set is exact.
    raw, route.best = route.best, None
    _by_polish(route, raw, "active-set polish")
    if raw is not None and not route.settled:
        route.keep_if_better(raw)


def _exact_arithmetic(route: Route) -> None:
    from dualgap.solvers.nu_exact import pivot  # loads FLINT

    stages.exact_arithmetic(route, pivot)


def _needs_exact(route: Route) -> bool:
    if _may_be_zero(route) and route.working.n_samples > ZERO_ROWS and not route.exact:
        return False
    return stages.needs_exact(route) and route.problem.parameters["nu"] <= largest_nu(route.problem)


def _zero_w(route: Route) -> None:
    """Where ν leaves no margin, w = 0 is better than the rounded Σβz."""
    problem, beta = route.working, route.beta
    if problem.is_linear:
        point = Candidate(beta, w=np.zeros(problem.n_features))
    else:
        point = Candidate(beta, coefficients=np.zeros(problem.n_samples))
    route.judge("w = 0", point if beta is not None else replace(point, beta=np.zeros(problem.n_samples)))


def _may_be_zero(route: Route) -> bool:
    return route.best is not None and may_have_no_margin(route.best)


def _can_improve(route: Route) -> bool:
    """Whether a better float64 point could help: none does where the optimum may be 0."""
    return stages.can_improve(route) and not _may_be_zero(route)


def _is_small(route: Route) -> bool:
    return not route.settled and max(route.problem.X.shape) <= SMALL


def _polish_is_quick(route: Route) -> bool:
    return route.working.n_samples <= POLISH_ROWS and _can_improve(route)


def _has_no_good_point(route: Route) -> bool:
    best, is_tube = route.best, route.problem.model.has_tube
    return not route.settled and (best is None or best.primal is None or (best.primal > 0 and not is_tube))


CLOSED_FORM = Stage(stages.origin, when=_has_closed_form)
_LAST = (Stage(_exact_arithmetic, when=_needs_exact), Stage(_zero_w, when=_has_no_good_point))
_SOLVERS = (
    Stage(_by_best_method),
    Stage(partial(_by_best_method, is_thorough=True), when=_can_improve),
    Stage(_by_polish, when=_polish_is_quick),
    *_LAST,
)
SOLVE = (CLOSED_FORM, *_SOLVERS)
REFERENCE = (CLOSED_FORM, Stage(_by_polish, when=_is_small), *_SOLVERS)


def verify_plan(primal: Side) -> Plan:
    by_cvxpy = (Stage(partial(_by_cvxpy, primal=primal, solver=solver)) for solver in ("OSQP", "CLARABEL"))
    return CLOSED_FORM, *by_cvxpy, *_LAST
