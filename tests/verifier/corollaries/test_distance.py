"""A model's distance from the optimum, against values worked out by hand."""

import math
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.nu import nu_form
from dualgap.verifier import certify
from dualgap.verifier.corollaries.distance import (
    against_nu_optimum,
    against_optimum,
    excess_text,
    nu_bounds,
    suboptimality,
    summed,
)

INF = math.inf
# The optimum has w = 1, b = 0, α = (½, ½) and the objective ½. A larger w costs ½w².
X, Y = [[-1.0], [1.0]], [-1, 1]
SOFT, HARD = dg.soft_svm(X, Y, C=2), dg.hard_svm(X, Y)


def at(problem, *beta):
    return certify(problem, Candidate(np.array(beta, dtype=float)))


def judge(w, b=0.0, tol=1e-9, problem=SOFT, alpha=0.5):
    return against_optimum(problem, Candidate(w=np.array([w]), b=b), at(problem, -alpha, alpha), tol)


def holds(bounds, value, width=1e-12):
    return Fraction(bounds[0]) <= value <= Fraction(bounds[1]) and bounds[1] - bounds[0] <= width


@pytest.mark.parametrize(
    ("w", "b", "objective"), [(1.0, 0.0, "1/2"), (2.0, 0.0, "2"), (0.5, 0.0, "17/8"), (1.0, 0.25, "1")]
)
def test_the_bounds_hold_the_objective_the_optimum_and_their_ratio(w, b, objective):
    judged, objective = judge(w, b), Fraction(objective)
    assert holds(judged.objective, objective) and holds(judged.optimal_value, Fraction(1, 2))
    assert holds(judged.suboptimality, 2 * objective - 1, 1e-11)
    assert (judged.primal, judged.dual) == (judged.objective[1], judged.optimal_value[0])
    expected = ("optimal", None) if objective == Fraction(1, 2) else ("not-optimal", "primal")
    assert (judged.verdict, judged.at_fault) == expected and judged.route[-1].found == judged.verdict
    assert [fault.condition for fault in judged.faults] == ["intercept"] * bool(b)


def test_the_verdict_turns_at_tol():
    low, high = judge(2.0, tol=3).suboptimality
    tols = math.nextafter(low, 0), low, math.nextafter(high, 0), high
    verdicts = [judge(2.0, tol=tol).verdict for tol in tols]
    assert verdicts == ["not-optimal", "undecided", "undecided", "optimal"]
    assert judge(2.0, tol=low).at_fault is None


def test_a_poor_solve_neither_proves_nor_blames():
    judged = judge(1.0, alpha=0.25)  # its dual value is 3/8, and its own objective 17/8
    assert judged.verdict == "undecided" and judged.suboptimality == pytest.approx((0, 1 / 3))
    assert judged.optimal_value == pytest.approx((3 / 8, 1 / 2))
    nothing = dg.Report(problem=SOFT, verdict=None, reason="")
    judged = against_optimum(SOFT, Candidate(w=np.array([2.0]), b=0.0), nothing, 1e-9)
    assert (judged.verdict, judged.suboptimality, judged.dual) == ("undecided", (0, INF), 0)
    assert judged.to_dict()["suboptimality"] == [0, None]


def test_the_better_of_two_dual_bounds_is_used_and_never_a_negative_one():
    point, optimum = Candidate(w=np.array([1.0]), b=0.0), at(SOFT, -0.5, 0.5)
    for partial in (replace(optimum, point=None), replace(optimum, dual=None)):
        assert against_optimum(SOFT, point, partial, 1e-9).verdict == "optimal"
    assert judge(1.0, alpha=2.0).dual == 0  # D = −4


@pytest.mark.parametrize(
    ("point", "objective"),
    [
        (Candidate(np.array([-1.0, 1.0]), b=0.0), 2),
        (Candidate(np.array([-0.5, 0.5]), coefficients=np.array([0.0, 2.0]), b=0.0), 2),
        (Candidate(np.array([-0.5, 0.5]), w=np.array([2.0]), b=0.0), 2),
        (Candidate(np.array([0.0, 1.0]), b=0.0), 0.5),  # poor multipliers, and the optimal w
    ],
)
def test_only_the_primal_point_is_judged(point, objective):
    own = certify(SOFT, point, 0.5)
    judged = against_optimum(SOFT, point, at(SOFT, -0.5, 0.5), 1e-9, own)
    assert holds(judged.objective, Fraction(objective)) and judged.tol == 1e-9
    assert judged.kkt is own.kkt and judged.faults == ()
    assert against_optimum(SOFT, point, at(SOFT, -0.5, 0.5), 1e-9, replace(own, kkt=None)).kkt is not None


def test_a_hard_margin():
    assert judge(1.0, problem=HARD).verdict == "optimal"
    assert holds(judge(2.0, problem=HARD).suboptimality, 3, 1e-11)
    broken = judge(0.5, problem=HARD)
    assert (broken.verdict, broken.objective, broken.primal) == ("not-optimal", (INF, INF), None)


@pytest.mark.parametrize(
    ("change", "objective"),
    [
        ({"primal": None}, (0, INF)),
        ({"w_norm": None}, (0, INF)),
        ({"rounding": 9.0}, (0, pytest.approx(0.5))),
    ],
)
def test_an_objective_that_the_verifier_leaves_open(monkeypatch, change, objective):
    answer = replace(at(SOFT, -0.5, 0.5), **change)
    monkeypatch.setattr("dualgap.verifier.corollaries.distance.certify", lambda *_: answer)
    assert judge(1.0).objective == objective


@pytest.mark.parametrize(("problem", "verdict"), [(HARD, "undecided"), (SOFT, "optimal")])
def test_only_a_hard_margin_needs_the_verifier_s_own_verdict_too(monkeypatch, problem, verdict):
    answer = replace(at(problem, -0.5, 0.5), verdict="undecided")
    monkeypatch.setattr("dualgap.verifier.corollaries.distance.certify", lambda *_: answer)
    assert judge(1.0, problem=problem).verdict == verdict


def test_what_has_no_distance():
    inseparable = dg.hard_svm([[0.0], [0.0]], Y)
    with pytest.raises(dg.InputError, match="no optimum"):
        against_optimum(inseparable, Candidate(w=np.ones(1), b=0.0), dg.solve(inseparable), 1e-9)
    with pytest.raises(dg.InputError, match="overflows"):
        judge(1e200)


@pytest.mark.parametrize(
    ("objective", "optimum", "expected"),
    [
        ((3, 5), (1, 2), (0.5, 4)),
        ((1, 3), (1, 2), (0, 2)),
        ((0, 0), (0, 0), (0, 0)),
        ((1, 1), (0, 0), (INF, INF)),
        ((1, 1), (0, 0.5), (1, INF)),
        ((INF, INF), (1, 2), (INF, INF)),
        ((INF, INF), (1, INF), (INF, INF)),
        ((1, INF), (1, INF), (0, INF)),
        ((1e200, 1e200), (1e-200, 1e-200), (sys.float_info.max, INF)),
        ((4, 4), (3, 3), (1 / 3, math.nextafter(1 / 3, 1))),
    ],
)
def test_suboptimality(objective, optimum, expected):
    assert suboptimality(objective, optimum) == expected


def test_parts_add_up_and_each_must_be_optimal():
    good, bad = judge(1.0, tol=2), judge(2.0, tol=2)
    assert summed([bad]) is bad and summed([good, good]).verdict == "optimal"
    whole = summed([good, bad])
    assert holds(whole.objective, Fraction(5, 2)) and holds(whole.optimal_value, 1)
    assert whole.verdict == "not-optimal" and whole.suboptimality[1] < 2
    assert whole.rounding == good.rounding + bad.rounding and whole.w is None
    tiny = replace(good, objective=(2.0**-60, 2.0**-60), rounding=None)
    assert summed([replace(good, objective=(1.0, 1.0)), tiny]).objective == (1, math.nextafter(1, 2))
    assert summed([good, replace(good, objective=(0.0, INF))]).objective == (good.objective[0], INF)
    assert summed([good, judge(0.5, problem=HARD)]).objective == (INF, INF)


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (0, 0, "0%"),
        (0.02201, 0.02204, "2.2%"),
        (0.02199, 0.02304, "between 2.1% and 2.4%"),
        (0, 1.21e-12, "at most 1.3e-12"),
        (1e-4, 0.1, "between 0.01% and 11%"),
        (36, 36, "3,600%"),
        (1e6, 1e6, "1.0e+06"),
        (0.5, INF, "at least 50%"),
        (INF, INF, "infinitely far"),
    ],
)
def test_the_words_claim_no_more_than_the_bounds(low, high, text):
    assert excess_text(low, high) == text


# Each ν form's optimum in the terms of the C form `wanted`. W = 2 or 4.
# ν-SVC at ν = ½: α/C = ½ each, so w/C = 1, and the value is −½C² + νWC: 3/8 at C = ½.
# One class on x = 1, 3 at ν = ¼: α/C = (½, 0), and the value is −C²/8 + 2νWC: 15/8 at C = 3.
# ν-SVR on x = ∓1, y = ∓4 at ν = ¼, C = 2: β = ∓1, w = 2, ε = 2, and the value is 2 + 2(2 − ε): 5 at ε = ½.
ONE_CLASS = dg.one_class([[1.0], [3.0]], C=3)
TUBE = dg.svr(X, [-4, 4], C=2, epsilon=0.5, sample_weight=[2, 2])
NU_FORMS = {
    "classes": (SOFT.with_parameters(C=0.5), 0.5, Fraction(3, 8)),
    "one-class": (ONE_CLASS, 0.25, Fraction(15, 8)),
    "regression": (TUBE, 0.25, Fraction(5)),
}


@pytest.mark.parametrize(("wanted", "nu", "value"), NU_FORMS.values(), ids=NU_FORMS)
def test_the_bounds_on_a_nu_form_in_the_terms_of_a_C_form(wanted, nu, value):
    problem = nu_form(wanted, nu)
    optimal, rough = dg.solve(problem), at(problem, 0.125, 0.25)
    assert holds(nu_bounds(optimal, wanted), value, 1e-11)
    assert holds(nu_bounds(rough, wanted), value, INF) and min(nu_bounds(rough, wanted)) >= 0
    for missing in ("primal", "dual"):
        assert nu_bounds(replace(optimal, **{missing: None}), wanted) == (0, INF)


def test_the_optimum_of_its_own_C_form_may_still_miss_nu():
    own = judge(1.0)  # at C = 2 it has ν = ¼
    met = against_nu_optimum(own, dg.solve(nu_form(SOFT, 0.25)), own.optimum)
    assert met.verdict == "optimal" and met.optimal_value[1] <= own.optimal_value[1]
    solved, optimum = dg.solve(nu_form(SOFT, 3 / 8)), at(SOFT.with_parameters(C=4 / 3), -0.5, 0.5)
    missed = against_nu_optimum(own, solved, optimum)  # −½·(¾)²·4 + ¾·2
    assert missed.verdict == "not-optimal" and missed.optimal_value == pytest.approx((3 / 8, 3 / 8))
    far = against_nu_optimum(judge(2.0), solved, optimum)
    assert far.optimum is missed.optimum is optimum and holds(far.optimal_value, Fraction(1, 2))
    unsolved = against_nu_optimum(own, replace(solved, primal=None), optimum)
    assert (unsolved.verdict, unsolved.optimal_value) == ("undecided", (0, own.optimal_value[1]))
