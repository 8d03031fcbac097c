"""A short run of the soundness campaign, and proof that the campaign can fail."""

from dataclasses import replace
from fractions import Fraction

import pytest

import dualgap as dg
from benchmarks.oracle import Oracle
from benchmarks.soundness import false_claim, trial
from tests.examples import SIX_X, SIX_Y


@pytest.mark.parametrize("seed", range(40))
def test_no_verdict_is_false(seed):
    assert [complaint for _, complaint in trial(seed) if complaint] == []


@pytest.mark.parametrize(
    ("b", "lie"),
    [
        (-2.5, {"verdict": "not-optimal"}),
        (-2.5, {"verdict": "infeasible"}),
        (-2.5, {"dual": 3.1250001}),
        (-2.5, {"primal": 3.1249999}),
        (-2.5000001, {"verdict": "optimal"}),
    ],
)
def test_the_campaign_notices_a_lie(b, lie):
    problem, optimum = dg.soft_svm(SIX_X, SIX_Y), (Fraction(25, 8),) * 2
    report = dg.check(problem, alpha=[0, 0.625, 1, 1, 0.625, 0], b=b)
    assert false_claim(Oracle(problem), optimum, report.point, report) is None
    assert false_claim(Oracle(problem), optimum, report.point, replace(report, **lie))
