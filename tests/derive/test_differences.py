import cvxpy as cp
import pytest

import dualgap as dg
from tests.derive.correct_duals import soft_unit_box
from tests.derive.gallery import lasso, lasso_dual, regression
from tests.derive.wrong_duals import CLASSIC, SUBTLE, soft

NAMED = {
    "no equality": ["the equality yᵀα = 0 is missing"],
    "no upper bound": ["the bound α ≤ C is missing"],
    "no lower bound": ["the bound α ≥ 0 is missing"],
    "C/N as the bound": ["the bound α ≤ C/N should be α ≤ C"],
    "no half": ["the quadratic term is twice too large"],
    "Q without the labels": ["the quadratic term lacks the labels: it has K in place of Q"],
    "the equality as ≤": ["the equality yᵀα = 0 is written as an inequality"],
    "the equality as ≥": ["the equality yᵀα = 0 is written as an inequality"],
    "b regularised": [
        "the quadratic term has K + 1 in place of K, as when b is regularised by a padded 1",
        "the equality yᵀα = 0 is missing",
    ],
    "C = 1/λ": ["the bound α ≤ 1/λ should be α ≤ 1/(2λ)"],
    "I/C": ["the quadratic term adds 1/C to the diagonal, where it should add 1/(2C)"],
    "the box kept": ["the bound α ≤ C does not belong"],
    "ε's sign": ["ε has the wrong sign"],
    "ε on one side": ["ε is missing from the linear term in down"],
    "one-class's linear term": ["the linear term is half of what it should be"],
    "half an entropy": ["one of the entr terms is missing"],
    "X for K": ["the quadratic term has XXᵀ in place of K"],
    "ε capped": [],
}


@pytest.mark.parametrize("name", NAMED)
def test_the_difference_is_named(name):
    model, dual, _ = (CLASSIC | SUBTLE)[name]
    report = dg.check_dual(dual, model)
    assert list(report.differences) == NAMED[name]
    assert all(words in report.reason for words in NAMED[name])


def test_a_constraint_that_follows_from_the_others_is_no_difference():
    def dual(X, y, C, N):
        problem = soft(X, y, C, half=1)
        return cp.Problem(
            problem.objective, [*problem.constraints, cp.sum(problem.var_dict["alpha"]) <= N * C]
        )

    assert dg.check_dual(dual).differences == ("the quadratic term is twice too large",)


def test_nothing_is_named_in_a_dual_in_other_variables():
    report = dg.check_dual(lambda Q, y, C, N: soft_unit_box(2 * Q, y, C, N))
    assert (report.verdict, report.differences) == ("refuted", ())


def test_against_a_primal_it_is_compared_with_the_derived_dual():
    report = dg.check_dual(lambda X, y: soft(X, y, None), lambda X, y, C: dg.primal(dg.soft_svm(X, y, C)))
    assert report.differences == ("the bound α ≤ C is missing",)


@pytest.mark.parametrize(("factor", "words"), [(2, "twice too large"), (0.5, "half of what it should be")])
def test_a_loose_or_tight_inequality_is_not_called_missing_or_extra(factor, words):
    report = dg.check_dual(lambda X, y, lam: lasso_dual(X, y, factor * lam), lasso, instances=regression)
    assert report.differences == (f"the constant side of an inequality in u is {words}",)
