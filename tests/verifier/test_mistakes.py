"""Whatever a search does with the tree of branches, its bounds hold the optimum of mistake-count."""

import math
from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.models import MODELS
from dualgap.verifier import undecided
from dualgap.verifier.mistakes import BranchTree, mistake_report
from tests.examples import SIX_X, SIX_Y

PROBLEM = dg.mistake_count(SIX_X, SIX_Y, C=10, sample_weight=[1, 2, 1, 3, 1, 1])  # 12, without row 2


def hard(*rows, problem=PROBLEM):
    return replace(problem.with_parameters(C=1), model=MODELS["hard-svm"]).with_rows(np.isin(range(6), rows))


def margin(*rows, exact=True):
    return dg.solve(hard(*rows), exact=exact)


def tree_keeping(*rows):
    tree = BranchTree(PROBLEM)
    for row in rows:
        tree.split(row)
    return tree


def test_an_offer_pays_for_its_margin_and_for_the_rows_left_out():
    tree = BranchTree(PROBLEM)
    assert tree.upper == math.inf and not tree.kept.any()
    assert tree.offer(margin(0, 1, 4, 5)) == F(1, 8) + 40
    assert 12 < tree.offer(margin(0, 1, 3, 4, 5, exact=False)) < 12 + 1e-8
    assert tree.offer(margin(0, 1, 2, 4, 5)) == 32
    assert tree.offer(margin(2, 3, 4)) == tree.offer(undecided(hard(0, 5), "no point")) == math.inf
    assert 12 < tree.upper < 12 + 1e-8 and tree.kept.tolist() == [True, True, False, True, True, True]


def test_closing_a_branch_keeps_its_bound():
    tree = tree_keeping(3, 4)
    tree.bound_by_margin(undecided(hard(3, 4), "no point"))
    assert tree.branch.bound == 0
    tree.bound_by_margin(margin(3, 4, exact=False))
    assert 2 - 1e-8 < tree.branch.bound < 2
    tree.bound_by_margin(margin(3, 4))
    tree.bound_by_margin(margin(3))  # weaker evidence takes nothing away
    bounds = []
    for _ in range(3):
        bounds.append(tree.branch.bound)
        tree.close()
        assert tree.lower == 2
    assert bounds == [2, 10, 30]


def test_inseparable_rows_end_a_branch():
    tree = tree_keeping(2, 3, 4)
    tree.bound_by_margin(margin(2, 3, 4))
    assert (tree.branch.bound, tree.lower) == (math.inf, 10)


def test_points_of_the_hulls_bound_a_branch():
    tree = tree_keeping(1, 4)
    assert tree.bound_by_hulls(np.array([0, 1, 0, 0, -1, 0])) == 0
    assert tree.bound_by_hulls(np.array([0, 1, 0, 0, 3, 0])) == tree.branch.bound
    assert F(1, 8) - 1e-12 < tree.branch.bound < F(1, 8)


def test_evidence_that_does_not_belong_is_refused():
    tree = tree_keeping(3)
    other = replace(PROBLEM, X=2 * PROBLEM.X)
    for wrong, words in (
        (lambda: tree.bound_by_margin(margin(3, 4)), "may give up"),
        (lambda: tree.bound_by_hulls(np.array([0, 0, 0, 1, 1, 0])), "may give up"),
        (lambda: tree.split(3), "already decided"),
        (lambda: tree.offer(dg.solve(hard(3, 4, problem=other))), "same data"),
        (lambda: tree.offer(dg.solve(replace(hard(3, 4), model=MODELS["soft-svm"]))), "no hard margin"),
    ):
        with pytest.raises(ValueError, match=words):
            wrong()


@pytest.mark.parametrize(("tol", "proved"), [(0.16, False), (F(1, 6), True)])
def test_the_report_is_proved_only_where_the_bounds_meet(tol, proved):
    tree, best = tree_keeping(2, 3, 4), margin(0, 1, 3, 4, 5)
    tree.bound_by_margin(margin(2, 3, 4))
    tree.offer(best)
    report = mistake_report(PROBLEM, tree, best, tol, exact=True)
    assert (report.proved, report.lower_bound, report.primal) == (proved, 10, 12)
    assert (report.exact.enclosure, report.exact.objective) == ((10, 12), None)
    assert "between 10 and 12" in report.reason and ("is kept" in report.reason) != proved
    assert (report.given_up, report.mistakes) == ((2,), 1)


def test_a_row_on_the_boundary_is_a_mistake_and_one_of_no_weight_is_none():
    problem = dg.mistake_count(
        [[9], [-3], [3], [0], [0]], [0, 0, 1, 1, 0], C=1, sample_weight=[0, 9, 9, 1, 1]
    )
    report = dg.solve(problem.with_parameters(C=F(1, 20)), exact=True)
    assert (report.given_up, report.mistakes, report.exact.objective) == ((3, 4), 2, F(1, 18) + F(1, 10))
    assert report.lower_bound < report.exact.objective < report.primal
    assert report.to_dict()["hard_margin"]["verdict"] == "optimal"
    assert dg.solve(problem).exact is None
