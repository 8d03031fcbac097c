"""What a report on a ν form says of Σα, and when it says that there is no margin."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.report import Verdict
from dualgap.verifier.nu.report import broken_sum, may_have_no_margin, sum_missed, with_nu
from dualgap.verifier.rounding.arithmetic import Interval
from tests.verifier.test_nu import ALPHA, LONE, SIX, TUBE
from tests.verifier.test_nu_bounds import BETA, U, first_trial


def test_a_sum_may_miss_by_tol_of_the_largest_multiplier_and_by_rounding():
    problem = dg.nu_svr(np.zeros((3, 1)), [0, 0, 0], C=32, nu=F(1, 3))  # ‖β‖₁ ≤ 32
    over = first_trial(problem, Candidate(np.array([-20.0, 8, 6])))
    assert not broken_sum(over, 0.101) and broken_sum(over, 0.099)
    for roundings, is_broken in ((8, False), (24, True)):
        rounded = first_trial(problem, Candidate(np.array([-16, 16 + 32 * roundings * float(U), 0])))
        assert bool(broken_sum(rounded, 0)) == is_broken


def test_an_overlap_counts_in_both_multipliers_of_its_row():
    point = Candidate(np.array([-1.0, 1]), overlap=np.array([0.25, 0]))
    assert sum_missed(first_trial(TUBE, point)) == 0.5


def test_a_missed_sum_is_in_the_residuals():
    kkt = dg.check(SIX.with_parameters(nu=0.5), alpha=ALPHA).kkt
    assert (kkt.dual_feasibility, kkt.stationarity) == (1, 1)


@pytest.mark.parametrize(("problem", "size"), [(SIX, 4**2 * np.var(SIX.X)), (LONE, 1.5**2 * 10)])
def test_a_margin_is_in_doubt_only_within_the_rounding_of_the_norm(problem, size):
    """The size is M² times the mean of ‖z‖², about the rows' centre if Σβ = 0."""
    report = dg.check(problem, beta=np.zeros(problem.n_samples))
    for share, is_in_doubt in ((0.99, True), (1.01, False)):
        near = replace(report, primal=0.0, dual=-share * 2.0**-43 * size)
        assert may_have_no_margin(near) == is_in_doubt


@pytest.mark.parametrize(
    ("verdict", "low", "words"),
    [
        (Verdict.OPTIMAL, 0, "the optimum is 0"),
        (Verdict.OPTIMAL, -1e-20, "as it was"),
        (Verdict.NOT_OPTIMAL, 0, "as it was"),
        (Verdict.UNDECIDED, -1e-20, "little or no margin"),
        (Verdict.UNDECIDED, -1, "as it was"),
    ],
)
def test_only_a_lower_bound_of_zero_proves_that_there_is_no_margin(verdict, low, words):
    evidence = replace(first_trial(SIX, Candidate(BETA)), dual=Interval(F(low), F(0)))
    report = dg.check(SIX, alpha=ALPHA)
    plain = dg.Report(**{name: getattr(report, name) for name in dg.Report.__dataclass_fields__})
    plain = replace(plain, verdict=verdict, reason="as it was", primal=0.0, dual=float(low))
    assert words in with_nu(plain, evidence).reason
