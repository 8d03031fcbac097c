"""The correspondence between ν and C."""

import numpy as np

from dualgap.claims.cases import Case, certified, optimum_of
from dualgap.claims.claim import Claim
from dualgap.claims.duality import CLEARLY
from dualgap.claims.outcomes import TOL, Inapplicable, Undecided, at_most
from dualgap.core.nu import nu_form
from dualgap.fitted.nu_forms import has_margin, in_c_form, within_rounding
from dualgap.verifier import certify


def nu_is_c(case: Case, per_sample: bool = False) -> None:
    """From the case's C to its ν, and back. With `per_sample`, the way back is C = 1/(Nρ)."""
    tried = [_there_and_back(case, name, per_sample) for name in case.models("soft-svm", "one-class", "svr")]
    if not any(tried):
        raise Inapplicable("w = 0, so no ν has a margin")


def _there_and_back(case: Case, name: str, per_sample: bool) -> bool:
    given = case.optimum(name)
    problem, weights = given.problem, given.problem.weights
    if given.w_norm**2 <= TOL * given.value:
        return False
    nu = min(float(np.abs(given.beta).sum() / problem.costs.sum()), 1.0)
    report = certified(within_rounding(nu_form(problem, nu), TOL))
    if report.primal is None or report.roles is None or not has_margin(report):
        raise Undecided(f"no margin was found in the ν form of {name}: {report.reason}")
    best = optimum_of(report)

    # From C to ν: the C form's optimum is the ν form's, in the other's scale.
    if problem.model.has_tube:
        expected = given.value + nu * problem.costs.sum() * problem.epsilon
    else:
        expected = -((given.w_norm / problem.C) ** 2) / 2
    miss, what = abs(best.value / expected - 1), f"the ν form of {name} at ν = {nu:.3g}"
    at_most(miss, TOL, f"{what} has another optimum", CLEARLY)

    # And back. The C form is strongly convex in w, so a w that reaches its optimum is its minimiser.
    again, point = in_c_form(report)
    if per_sample:
        again = again.with_parameters(C=again.exact.C / again.n_samples)
    reached, least = optimum_of(certify(again, point, 0.5)).value, optimum_of(certified(again)).value
    at_most(reached - least, TOL * least, f"{what} does not solve it at C = {again.C:.3g}", CLEARLY * least)

    bounded, used = (weights @ rows / weights.sum() for rows in (best.roles == "bounded", best.beta != 0))
    at_most(bounded - nu, TOL, f"{what} has more bounded samples than ν", CLEARLY)
    if getattr(report, "epsilon", None) != 0:
        at_most(nu - used, TOL, f"{what} has fewer support vectors than ν", CLEARLY)
    return True


CLAIMS = (
    Claim(
        20,
        "nu-is-c",
        "The soft SVM's optimum at C, divided by C, is the ν-SVM's at ν = Σα/(CN). The ν-SVM's, divided by "
        "ρ, is the soft SVM's at C = 1/ρ. One class has C = 2/ρ, and ν-SVR is SVR at its own ε. In each, "
        "#bounded/N ≤ ν ≤ #SV/N.",
        ("w ≠ 0, so that ρ > 0", "in ν-SVR, ν ≤ #SV/N needs ε > 0"),
        "C = 1/(Nρ).",
        nu_is_c,
        {"per_sample": True},
    ),
)
