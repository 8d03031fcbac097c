"""The fastest route to a proof: specialised solvers propose, and the verifier decides."""

from dualgap.api.arguments import Request, check_problem, check_warm_start, time_limit, tolerance
from dualgap.api.other_models import PLANS
from dualgap.api.plans import solve_within
from dualgap.api.progress import watched
from dualgap.core.numbers import parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers.budget import Budget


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
    Ctrl-C acts as `max_time` does, and `stopped_by` tells the two apart; a second one raises
    `KeyboardInterrupt`.

    Args:
        problem: What to solve, from `soft_svm`, `svr` and the like.
        tol: The relative gap to prove.
        max_time: Seconds after which the best point so far is verified and returned.
        warm_start: The report on a similar problem: with another C, ε or kernel, or with rows that were since
            added, removed, reordered, relabelled or reweighted.
        exact: Go on to an exact optimum, in `report.exact`. This is for small problems.
        progress: Whether to show the current gap on standard error. By default long work on a terminal does.
        memory: The bytes that the solver may spend on kernel values, beside the data.
    """
    check_problem(problem)
    tol = tolerance(tol)
    budget = Budget(time_limit(max_time), int(parameter("memory", memory)))
    with watched(budget, tol, progress):
        if problem.model.plan in PLANS:
            return PLANS[problem.model.plan](problem, Request(tol, budget, exact))
        check_warm_start(warm_start)
        return solve_within(problem, tol, budget, warm_start=warm_start, exact=exact)
