"""Solves each part's problem, and has the verifier judge the model's point against that optimum.

A ν form is a C form whose C, or for regression whose ε, is an unknown. A model of it is judged in
the C form that it implies, against the optimum of the ν form.
Pickles of the first release look for `Judged` in this module.
"""

from dualgap.api.plans import SMALL, reference
from dualgap.api.solving import solve
from dualgap.auditing.fit import Part
from dualgap.auditing.multinomial import judge_jointly
from dualgap.core.errors import InputError
from dualgap.core.nu import nu_form
from dualgap.core.report import Report, Verdict
from dualgap.fitted.nu_forms import c_form_report, has_margin, within_rounding
from dualgap.verifier import certify
from dualgap.verifier.corollaries.distance import Judged, against_nu_optimum, against_optimum

PRINTED = 1e-6  # the relative error of a ν that was read off a model's multipliers


def judge(part: Part, tol: float) -> Judged:
    if part.is_joint:
        return judge_jointly(part, tol)
    problem, point, tight = part.problem, part.point, min(tol / 10, 1e-9)
    own = None if point.beta is None else certify(problem, point, min(tol, 1e-9))
    solved = own if own is not None and own.verdict == Verdict.OPTIMAL else reference(problem, tight)
    judged = against_optimum(problem, point, solved, tol, own)
    if part.nu is None:
        return judged
    solved = _nu_optimum(solved, part.nu, tight)
    return against_nu_optimum(judged, solved, c_form_report(solved))


def _nu_optimum(near: Report, nu: float, tol: float) -> Report:
    """The report on the ν form, from that on the C form which the model implies."""
    problem = within_rounding(nu_form(near.problem, min(nu, 1)), PRINTED)
    if problem.n_samples <= SMALL:
        optimum = reference(problem, tol)
    else:
        optimum = solve(problem, tol=tol, warm_start=near)
    if optimum.verdict == Verdict.UNBOUNDED:
        raise InputError(f"{optimum.reason}; give the ν, the rows and the sample weights of training")
    if optimum.point is None or not has_margin(optimum):
        raise InputError(
            f"ν = {nu:g} leaves no margin that could be found on this data: the optimum is w = 0 "
            "or next to it, so the model's scores are noise. Raise ν, or use a richer kernel"
        )
    return optimum
