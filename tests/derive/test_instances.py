import json
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import strategies

import dualgap as dg
from dualgap import testing
from tests.derive import gallery
from tests.derive.correct_duals import soft_maximum, soft_minimum, svr_signed
from tests.derive.gallery import GALLERY, crammer_singer, crammer_singer_dual, lasso, lasso_dual
from tests.derive.test_check_dual import reproduced
from tests.derive.wrong_duals import soft, unprovable


@pytest.mark.parametrize(("primal", "dual", "make"), GALLERY, ids=[row[0].__name__ for row in GALLERY])
def test_the_right_dual_passes_and_the_wrong_one_is_proved_wrong(primal, dual, make):
    right = dg.check_dual(dual, primal, instances=make, examples=6)
    assert right and right.proofs == 6, right
    wrong = dg.check_dual(partial(dual, slip=True), primal, instances=make, examples=6)
    (low, high), (least, most) = wrong.bounds
    assert wrong.verdict == "refuted" and (high < least or most < low)
    assert wrong.n_samples <= (6 if primal is gallery.nu_svm else 4)  # α ≤ 1/N binds only where N > 2/ν
    assert json.loads(json.dumps(wrong.to_dict(), allow_nan=False))["data"].keys() == wrong.data.keys()
    # What was shrunk is still an instance of the problem.
    assert dg.check_dual(dual, primal, instances=[wrong.data])


def test_weston_watkins_is_refuted_against_crammer_singer_on_the_built_in_data():
    report = dg.check_dual(partial(crammer_singer_dual, slip=True), crammer_singer)
    assert len(set(report.data["y"])) == report.n_samples == 3
    assert reproduced(report).verdict == "refuted"


def test_recover_takes_a_matrix():
    check = partial(dg.check_dual, crammer_singer_dual, crammer_singer, examples=0)
    assert "the number of classes from 2 to 4" in check(recover=lambda A, X: X.T @ A, examples=4).tried
    assert check(recover=lambda A, X: {"W": A.T @ X}, instances=gallery.several_classes, examples=3)
    assert check(recover=lambda A, X: -X.T @ A).diagnosis == "recovery"


@pytest.mark.parametrize(
    "instances",
    [
        [{"X": [[1, 2], [3, 1], [0, 1]], "y": [1, -2, 3], "lam": 0.5}],
        strategies.integers(0, 99).map(lambda seed: gallery.regression(np.random.default_rng(seed))),
        testing.regression(),
        iter([gallery.regression(np.random.default_rng(0))]),
    ],
)
def test_each_kind_of_instances_is_shrunk_and_reproduced(instances):
    report = dg.check_dual(partial(lasso_dual, slip=True), lasso, instances=instances, examples=20)
    assert report.data["X"].shape == (1, 1)
    assert reproduced(report).verdict == "refuted"


def test_a_millionth_is_caught_with_instances_and_a_jitter_is_allowed_without():
    def jittered(K, y, C):
        return soft_minimum(K + 1e-6 * np.eye(len(y)), y, C)

    check = partial(dg.check_dual, instances=gallery.two_classes, examples=10)
    assert dg.check_dual(jittered, examples=10)
    assert check(jittered).diagnosis == "too-low"
    assert check(soft_maximum)
    report = check(lambda X, y, C: soft(X, y, C, half=0.5 * (1 + 1e-6)))
    assert report.differences == ("the quadratic term is 1.000001 times what it should be",)


def test_what_verify_refuses_is_solved_and_the_result_says_so():
    def dual(X, y, lam, slip):
        problem = lasso_dual(X, y, lam, slip)
        return cp.Problem(problem.objective, problem.constraints + unprovable())

    right, wrong = (
        dg.check_dual(partial(dual, slip=slip), lasso, instances=gallery.regression, examples=2)
        for slip in (0, 1)
    )
    assert right and right.proofs == 0 and "2 only solved" in str(right) and "complex" in str(right)
    assert (wrong.verdict, wrong.bounds) == ("refuted", None) and "not proved" in wrong.notes[0]


def test_a_problem_that_only_rounding_makes_infeasible_raises_no_alarm():
    # Three times the float 1/3 is less than 1.
    instance = {"X": [[0.0], [1.0], [3.0]], "C": 1 / 3}
    assert dg.check_dual(gallery.svdd_dual, gallery.svdd, instances=[instance])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"instances": []}, "no instance"),
        ({"instances": {"X": [[1]]}}, "list of dicts"),
        ({"instances": [5]}, "must be a dict"),
        ({"instances": lambda: {}}, "instances.rng. raised TypeError"),
        ({"instances": [{"X": [[1]]}]}, "asks for 'y'"),
        ({"instances": [{"A": 1}], "against": lambda A, C: None}, "asks for 'C'"),
        ({"instances": [{"A": [[1]]}], "against": "svr"}, "must hold X and y"),
        ({"instances": gallery.regression, "data": {"X": [[1]], "y": [1]}}, "not both"),
    ],
)
def test_bad_instances_are_refused(options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.check_dual(lasso_dual, **{"against": lasso} | options)


def test_an_instance_may_spell_a_parameter_in_any_accepted_way():
    instance = {"X": [[0], [1], [3]], "y": [0, 1, 4], "c": 0.25, "eps": 0.75}
    assert dg.check_dual(lambda X, y, c, eps: svr_signed(X, y, c, eps), "svr", instances=[instance])
    assert dg.check_dual(svr_signed, "svr", instances=[instance])


def test_keywords_get_just_what_the_instance_holds():
    def dual(**instance):
        return gallery.markowitz_dual(**instance)

    assert dg.check_dual(dual, gallery.markowitz, instances=gallery.market, examples=1)
