"""A ν form as other libraries have it: with ν in floating point, and its answer in the scale of a C form."""

from dualgap.core.candidate import Candidate
from dualgap.core.nu import c_form, largest_nu
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.verifier import certify


def within_rounding(problem: Problem, rounding: float = 2.0**-50) -> Problem:
    """With the largest feasible ν in place of one that is above it only by a relative `rounding`."""
    largest = largest_nu(problem)
    is_rounded = 0 < problem.parameters["nu"] - largest <= rounding * largest
    return problem.with_parameters(nu=largest) if is_rounded else problem


def unit_of(report: Report) -> float:
    """The factor that takes a ν form's w and β to its C form's, whose margin is 1, or 2 for one class.

    It is 1 in regression, and where there is no margin to divide by.
    """
    rho = getattr(report, "rho", None)
    return (1 if report.problem.is_balanced else 2) / rho if rho and rho > 1e-150 else 1.0


def has_margin(report: Report) -> bool:
    """Whether ρ is positive, and the bounds show that the optimum's is."""
    return report.problem.model.has_tube or (report.primal is not None and report.primal < 0)


def in_c_form(report: Report) -> tuple[Problem, Candidate]:
    """The C form that has the same optimum, and the report's point in its scale."""
    assert report.b is not None and report.point is not None
    problem, unit = c_form(report.problem), unit_of(report)
    if problem.model.has_tube:
        return problem.with_parameters(epsilon=getattr(report, "epsilon", None)), report.point

    def scaled(values: Array | None) -> Array | None:
        return None if values is None else unit * values.astype(float)

    point, b = report.point, unit * report.b if problem.free_b else -1.0
    scaled_point = Candidate(scaled(point.beta), scaled(point.w), scaled(point.coefficients), b)
    return problem.with_parameters(C=unit), scaled_point


def c_form_report(report: Report) -> Report:
    """The verifier's report on `in_c_form`."""
    return certify(*in_c_form(report), report.tol, own=True)._with(route=report.route)
