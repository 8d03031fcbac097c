"""Solves each part's problem, and has the verifier judge the model's point against that optimum.

Pickles of the first release look for `Judged` in this module.
"""

from dualgap.api.plans import reference
from dualgap.auditing.fit import Part
from dualgap.auditing.nu import nu_optimum
from dualgap.core.errors import InputError
from dualgap.core.report import Verdict
from dualgap.verifier import certify
from dualgap.verifier.corollaries.distance import Judged, against_nu_optimum, against_optimum


def judge(part: Part, tol: float) -> Judged:
    problem, point, tight = part.problem, part.point, min(tol / 10, 1e-9)
    own = None if point.beta is None else certify(problem, point, min(tol, 1e-9))
    solved = own if own is not None and own.verdict == Verdict.OPTIMAL else reference(problem, tight)
    judged = against_optimum(problem, point, solved, tol, own)
    if part.nu is None:
        return judged
    optimum = nu_optimum(solved, part.nu, tight, step=min(max(10 * judged.suboptimality[1], 1e-8), 1e-3))
    if optimum is None or optimum.point is None:
        raise InputError(
            f"ν = {part.nu:g} leaves no margin that could be found on this data: the optimum is w = 0 "
            "or next to it, so the model's scores are noise. Raise ν, or use a richer kernel"
        )
    return against_nu_optimum(judged, optimum, part.nu)
