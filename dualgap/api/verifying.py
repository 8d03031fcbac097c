"""Primal against dual: each solved apart through cvxpy, then compared by the verifier."""

import math
from dataclasses import replace
from typing import Any

from dualgap.api.arguments import Request, check_problem, tolerance
from dualgap.api.cvxpy_stages import solve_side
from dualgap.api.forms import primal_side
from dualgap.api.other_models import PLANS
from dualgap.api.plans import solver_plan, verify_plan
from dualgap.api.programs import verify_program
from dualgap.core.report import LambdaCheck, Report, Verdict
from dualgap.formulations.lookup import form_names
from dualgap.solvers.backends import TUNED_SETTINGS, installed_solver
from dualgap.solvers.budget import Budget
from dualgap.solvers.conditioning import conditioned
from dualgap.solvers.plan import Route, run
from dualgap.solvers.stages import check_exact_size
from dualgap.verifier.lambda_check import judge_lambda_form
from dualgap.verifier.programs.reading import cvxpy_problem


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
) -> Any:
    """Solve the primal and the dual apart through cvxpy, and let the verifier compare them.

    By default OSQP, Clarabel and exact pivoting are tried in turn, with a polish, until the relative gap is
    within `tol`. With a `solver`'s name, that solver's own answer is judged, unrepaired. `form` picks the
    primal form, `exact` asks for a proof in fractions or balls, and `check_lambda` also solves the λ form.
    """
    if (program := cvxpy_problem(problem)) is not None:
        return verify_program(program, tol, atol, Budget(math.inf if max_time is None else max_time), exact)
    check_problem(problem)
    tol = tolerance(1e-9 if tol is None else tol)
    if problem.model.plan in PLANS:
        request = Request(tol, exact=exact, solver=solver, form=form, verify=verify)
        return PLANS[problem.model.plan](problem, request)
    primal = primal_side(problem, form)
    if exact:
        check_exact_size(problem)
    plan = verify_plan(primal) if solver is None else solver_plan(primal, installed_solver(solver))
    report = run(plan, Route(problem, tol, exact=exact))
    if check_lambda and report.verdict == Verdict.OPTIMAL and "lambda" in form_names(problem.model):
        report = replace(report, lambda_check=lambda_check(report))
    return report


def lambda_check(optimum: Report) -> LambdaCheck:
    """Solve the λ form apart, and have it compared with the certified C form."""
    problem = optimum.problem.weighted_rows()
    side = primal_side(problem, "lambda")
    claim, found = solve_side(conditioned(problem), side, "CLARABEL", **TUNED_SETTINGS["CLARABEL"])
    return judge_lambda_form(optimum, found, claim.value)
