"""`verify` for a user's own cvxpy problem."""

from dataclasses import replace
from typing import Any

from dualgap.api.arguments import tolerance
from dualgap.api.progress import watched
from dualgap.core.numbers import parameter
from dualgap.solvers.budget import Budget
from dualgap.solvers.plan import climb, with_stop
from dualgap.solvers.programs.conic import conic_form
from dualgap.solvers.programs.stages import PLAN, ProgramRoute
from dualgap.verifier.programs.flattening import flatten
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reading import read
from dualgap.verifier.programs.report import ProgramReport, program_report

POLYHEDRAL_TOL, CONIC_TOL = 1e-9, 1e-7


def verify_program(
    problem: Any, tol: float | None, atol: float, budget: Budget, exact: bool
) -> ProgramReport:
    atol = float(parameter("atol", atol, sign="non-negative"))
    form = conic_form(flatten(read(problem)))
    tol = (POLYHEDRAL_TOL if form.is_polyhedral else CONIC_TOL) if tol is None else tolerance(tol)
    route = ProgramRoute(Proof(form.program, tol, atol), budget, form, exact=exact)
    with watched(budget, tol):
        climb(PLAN, route)
    report = replace(program_report(problem, route.proof, route.obstacles, exact), route=tuple(route.steps))
    return report if route.proof.is_settled else with_stop(report, budget)
