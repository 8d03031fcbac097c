"""The plans for the models that have a dual. Each is a list of stages, which `solvers.plan.run` climbs."""

import math
from functools import partial

from dualgap.api import nu_plans
from dualgap.api.cvxpy_stages import Side, clarabel, named_solver, osqp
from dualgap.api.progress import watched
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers import stages
from dualgap.solvers.budget import Budget
from dualgap.solvers.plan import Plan, Route, Stage, run

SMALL = 300  # rows and features up to which the polish alone is quicker than loading the compiled solvers
EXACT_FIRST_ROWS = 100  # up to here exact pivoting is over before cvxpy has loaded
CVXPY_ROWS = 1_000  # a cvxpy solve cannot be interrupted, so it must be short


def _only_equal_rows_conflict(route: Route) -> bool:
    """Then a ray, if there is one, is quickly found."""
    return route.problem.kernel.strictly_definite


def _is_small_qp(route: Route) -> bool:
    return not route.settled and max(route.problem.X.shape) <= SMALL and route.problem.loss.quadratic_dual


def _exact_is_quick(route: Route) -> bool:
    return stages.is_open(route) and route.working.n_samples <= EXACT_FIRST_ROWS


def _cvxpy_is_quick(route: Route) -> bool:
    problem = route.working
    size = max(problem.X.shape) if problem.is_linear else problem.n_samples
    return size <= CVXPY_ROWS and stages.can_improve(route)


def _has_no_point(route: Route) -> bool:
    return route.best is None


_SOLVERS = (
    Stage(stages.dual_ray, when=_only_equal_rows_conflict),
    Stage(stages.best_method),
    Stage(stages.dual_ray),
    Stage(stages.other_methods),
    # The rest is for a small problem that is too badly scaled for the fast methods.
    Stage(stages.exact_arithmetic, when=_exact_is_quick),
    Stage(osqp, when=_cvxpy_is_quick),
    Stage(clarabel, when=_cvxpy_is_quick),
    Stage(stages.exact_arithmetic, when=stages.needs_exact),
    Stage(stages.origin, when=_has_no_point),
)
SOLVE = (Stage(stages.closed_form), *_SOLVERS)
REFERENCE = (
    Stage(stages.closed_form),
    Stage(stages.active_set, when=_is_small_qp),
    Stage(stages.dual_ray, when=_is_small_qp),
    *_SOLVERS,
)


def verify_plan(primal: Side | None = None) -> Plan:
    return (
        Stage(stages.closed_form),
        Stage(partial(osqp, primal=primal)),
        Stage(partial(clarabel, primal=primal)),
        Stage(stages.exact_arithmetic, when=stages.needs_exact),
    )


def solver_plan(primal: Side, solver: str) -> Plan:
    as_it_is = Stage(partial(named_solver, primal=primal, solver=solver))
    return nu_plans.CLOSED_FORM, as_it_is, Stage(stages.dual_ray)


def solve_within(
    problem: Problem,
    tol: float,
    budget: Budget,
    *,
    warm_start: Report | None = None,
    exact: bool = False,
    gram: Array | None = None,
) -> Report:
    """`solve` for callers that make many fits: they own the budget, and may have `problem.gram()` at hand."""
    if exact:
        stages.check_exact_size(problem)
    plan = nu_plans.SOLVE if problem.model.c_form else SOLVE
    return run(plan, Route(problem, tol, budget, exact=exact, start=warm_start, gram=gram))


def reference(
    problem: Problem, tol: float = 1e-9, *, exact: bool = False, seconds: float = math.inf
) -> Report:
    """The certified optimum that somebody else's answer is compared with."""
    with watched(Budget(seconds), tol) as budget:
        plan = nu_plans.REFERENCE if problem.model.c_form else REFERENCE
        return run(plan, Route(problem, tol, budget, exact=exact))
