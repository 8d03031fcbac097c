"""`Report.sensitivity`: the verifier's ranges, with the solves that it asks for."""

from functools import partial

from dualgap.api.plans import solve_within
from dualgap.core.report import Report, Sensitivity
from dualgap.solvers.budget import Budget
from dualgap.verifier.corollaries.sensitivity import sensitivity


def sensitivity_of(report: Report) -> Sensitivity | None:
    return sensitivity(report, partial(solve_within, tol=report.tol, budget=Budget(), warm_start=report))
