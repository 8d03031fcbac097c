"""`verify`: a model's primal against its dual, each solved apart through cvxpy; or a user's own problem."""

import math
from dataclasses import replace
from typing import Any, overload

from dualgap.api import nu_plans
from dualgap.api.arguments import (
    Request,
    absolute_tolerance,
    check_problem,
    is_program,
    refuse_options,
    time_limit,
    tolerance,
)
from dualgap.api.cvxpy_stages import solve_side
from dualgap.api.forms import primal_side
from dualgap.api.other_models import PLANS
from dualgap.api.plans import solver_plan, verify_plan
from dualgap.api.programs import verify_program
from dualgap.core.problem import Problem
from dualgap.core.report import LambdaCheck, Report, Verdict
from dualgap.formulations.lookup import form_names
from dualgap.solvers.backends import TUNED_SETTINGS, installed_solver
from dualgap.solvers.budget import Budget
from dualgap.solvers.conditioning import conditioned
from dualgap.solvers.plan import Route, run
from dualgap.solvers.stages import check_exact_size
from dualgap.verifier.lambda_check import judge_lambda_form
from dualgap.verifier.programs.report import ProgramReport


@overload
def verify(
    problem: Problem,
    *,
    solver: str | None = None,
    tol: float | None = None,
    exact: bool = False,
    form: str | None = None,
    check_lambda: bool = True,
    max_time: float | None = None,
) -> Report: ...
@overload
def verify(
    problem: Any,
    *,
    solver: str | None = None,
    tol: float | None = None,
    exact: bool = False,
    atol: float = 0.0,
    max_time: float | None = None,
) -> ProgramReport: ...
def verify(
    problem: Any,
    *,
    solver: str | None = None,
    tol: float | None = None,
    exact: bool = False,
    form: str | None = None,
    check_lambda: bool = True,
    atol: float = 0.0,
    max_time: float | None = None,
) -> Report | ProgramReport:
    """Solve one of dualgap's models, or your own cvxpy problem, and prove the answer.

    A model's primal and dual are solved apart through cvxpy, and then compared. A cvxpy problem is proved
    as it was written, and is left unchanged. `optimal` means high − low ≤ max(`atol`, `tol`·abs(optimum)).

    Args:
        problem: A model, such as `soft_svm(X, y)`, which gives a `Report`. Or a `cvxpy.Problem`, or what
            `primal`, `dual` or `dualize` returns, which gives a `ProgramReport`.
        solver: An installed cvxpy solver, whose own answer is then judged, unrepaired.
        tol: The relative gap to prove: by default 1e-9, and 1e-7 for a cvxpy problem that is no LP or QP.
        exact: Go on to a proof in fractions or balls, in `report.exact`.
        form: For a model, which primal form to solve.
        check_lambda: For a model, whether to solve the λ form too.
        atol: For a cvxpy problem, an absolute gap that is enough. An optimum of 0 may need one.
        max_time: Seconds after which whatever is proved so far is returned. A solver's first factorisation
            is not cut short, so for a large model use `solve`, which keeps its limit closely.
    """
    tol, atol = None if tol is None else tolerance(tol), absolute_tolerance(atol)
    budget = Budget(time_limit(max_time))
    if is_program(problem):
        refuse_options("a cvxpy problem", form=form)
        return verify_program(problem, solver, tol, atol, budget, exact)
    check_problem(problem)
    refuse_options("a model, whose gap is relative", atol=atol or None)
    request = Request(tol or Request.tol, budget, exact, solver, form, verify)
    if problem.model.plan in PLANS:
        return PLANS[problem.model.plan](problem, request)
    primal = primal_side(problem, form)
    if exact:
        check_exact_size(problem)
    if solver is not None:
        plan = solver_plan(primal, installed_solver(solver))
    else:
        plan = nu_plans.verify_plan(primal) if problem.model.c_form else verify_plan(primal)
    report = run(plan, Route(problem, request.tol, budget, exact=exact))
    if check_lambda and report.verdict == Verdict.OPTIMAL and "lambda" in form_names(problem.model):
        report = replace(report, lambda_check=lambda_check(report, budget.remaining()))
    return report


def lambda_check(optimum: Report, seconds: float = math.inf) -> LambdaCheck:
    """Solve the λ form apart, and have it compared with the certified C form."""
    problem = optimum.problem.weighted_rows()
    side = primal_side(problem, "lambda")
    settings = TUNED_SETTINGS["CLARABEL"] | {"seconds": seconds}
    claim, found = solve_side(conditioned(problem), side, "CLARABEL", **settings)
    return judge_lambda_form(optimum, found, claim.value)
