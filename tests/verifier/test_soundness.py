"""A short run of the soundness campaign, and proof that the campaign can fail."""

from dataclasses import replace
from fractions import Fraction

import pytest

import dualgap as dg
from benchmarks.oracle import Oracle
from benchmarks.processor import CAN_SET_MODES, long_double
from benchmarks.soundness import CONTAINERS, KINDS, crosses, false_claim, trial
from dualgap.core.models import CONVEX, NU_FORMS
from dualgap.verifier import evidence
from tests.examples import SIX_X, SIX_Y


@pytest.mark.parametrize("seed", range(len(CONVEX) * len(KINDS)))
def test_no_verdict_is_false(seed):
    assert [complaint for _, complaint in trial(seed) if complaint] == []


@pytest.mark.parametrize("seed", [*range(len(NU_FORMS) * len(KINDS)), 96])  # 96: an optimum of exactly 0
def test_no_verdict_on_a_nu_form_is_false(seed):
    assert [complaint for _, complaint in trial(seed, NU_FORMS) if complaint] == []


def test_the_campaign_leaves_rows_in_float32(monkeypatch):
    found, screened = [], evidence.screened_scores
    monkeypatch.setattr(
        evidence, "screened_scores", lambda *given: found.append(screened(*given)) or found[-1]
    )
    for model in range(len(CONVEX)):
        list(trial(len(CONVEX) * (len(KINDS) + KINDS.index("gaussian")) + model))
    assert any(scores.rough is not None for scores in found)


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


def test_the_campaign_notices_bounds_that_cross():
    report = dg.solve(dg.soft_svm(SIX_X, SIX_Y))
    assert not crosses(report, [report, replace(report, primal=None)])
    assert crosses(report, [report, replace(report, primal=3.1249999)])


@pytest.mark.parametrize("container", CONTAINERS)
def test_large_integers_stay_apart_in_every_container(container):
    report = dg.solve(dg.hard_svm(CONTAINERS[container]([[2**53, 1], [2**53 + 1, 1]]), [-1, 1]))
    assert report.verdict == "optimal"
    assert report.dual <= 2 <= report.primal


@pytest.mark.parametrize("kind", ["absent", *["53-bits"] * CAN_SET_MODES])
def test_long_double_changes_no_verdict(kind):
    native = [list(trial(seed)) for seed in (2, 11, 22)]
    with long_double(kind):
        assert [list(trial(seed)) for seed in (2, 11, 22)] == native
