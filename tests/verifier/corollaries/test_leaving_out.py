"""Which rows the full fit settles, at the edge of each rule, and what a validation's fits prove."""

from dataclasses import replace

import numpy as np
import pytest

import dualgap as dg
from dualgap.verifier.corollaries import validation
from dualgap.verifier.corollaries.leaving_out import settled_rows, support_bounds_the_error
from dualgap.verifier.corollaries.validation import ProvedFit


def is_settled(state, margin, radius=0.0, b_radius=0.0, **settings):
    """For a row of each class at this margin, and of length 2."""
    problem = state([[2], [-2]], [1, -1], **settings)
    fit = ProvedFit(None, scores=margin * problem.y, radius=np.full(2, radius), b_radius=b_radius)
    first, second = settled_rows(problem, fit)
    assert first == second
    return first


@pytest.mark.parametrize(
    ("margin", "radius", "b_radius", "expected"),
    [
        (1.5, 0.2, 0.2, True),
        (1, 0, 0, False),
        (1.5, 0.5, 0, False),
        (1.5, 0, 0.5, False),
        (1.5, 0.3, 0.3, False),
        (0.5, 0, 0, False),
        (0, 0, 0, False),
        (-0.5, 0.4, 9, True),
        (-0.5, 0.5, 0, False),
        (5, np.inf, 0, False),
    ],
)
def test_the_hinge_settles_rows_past_the_margin_and_mistakes(margin, radius, b_radius, expected):
    assert is_settled(dg.soft_svm, margin, radius, b_radius, C=0.01) == expected


def test_least_squares_settles_no_mistake():
    assert not is_settled(dg.lssvm, -5)


@pytest.mark.parametrize(("C", "expected"), [(0.8, True), (0.93, False)])
def test_without_b_a_row_is_settled_beyond_its_own_effect(C, expected):
    # At the least margin, 1, the row moves its score by at most 4C/(1 + e), which is 1 at C = 0.9296.
    assert is_settled(dg.kernel_logistic, 1.5, 0.5, C=C, kernel=dg.Linear()) == expected


def test_a_row_of_no_weight_is_settled():
    problem = dg.svr([[0], [1]], [0, 1], sample_weight=[0, 1])
    assert settled_rows(problem, ProvedFit(None, scores=np.full(2, 9.0))).tolist() == [True, False]


def test_the_count_of_support_vectors_needs_b_to_be_held():
    free_b, no_b = dg.soft_svm([[0], [1]], [0, 1]), dg.lssvm([[0], [1]], [0, 1])
    assert support_bounds_the_error(free_b, ProvedFit(None, has_free=True))
    assert support_bounds_the_error(no_b, ProvedFit(None))
    assert not support_bounds_the_error(free_b, ProvedFit(None))


@pytest.mark.parametrize("state", [dg.soft_svm, dg.squared_hinge, dg.svr, dg.lssvm])
@pytest.mark.parametrize("C", [1 / 64, 2])
def test_a_loose_fit_encloses_the_exact_scores(state, C):
    X = np.random.default_rng(0).integers(-3, 4, (10, 2))
    problem = state(X, [-1, 1] * 5, C=C, kernel=dg.Polynomial(2, 1, 1))
    optimum = dg.solve(problem, exact=True)
    beta = 0.999 * optimum.beta
    alone = validation.proved_alone(dg.check(problem, beta=beta, tol=0.5))
    both = np.array([beta, -beta])
    together, wrong = validation.proved_together(problem, both, np.full(2, C), np.ones((2, 10)), 0.5)
    assert wrong is None and together.verdict == "optimal"
    for fit in (alone, together):
        low, high = fit.bounds(np.arange(10))
        assert ((low <= optimum.scores) & (optimum.scores <= high)).all()
        assert np.isfinite(high - low).all()


def test_a_report_without_a_gap_encloses_nothing():
    report = dg.solve(dg.soft_svm([[0], [1]], [0, 1]))
    assert validation.proved_alone(replace(report, dual=None)).radius == np.inf


def test_the_verdict_on_a_search():
    assert validation.cell_verdict([]) == "optimal"
    assert validation.cell_verdict(["undecided"]) == "undecided"
    found = [validation.search_verdict(*given) for given in ((0, True), (1, True), (0, False), (1, False))]
    assert found == ["optimal", "undecided", "infeasible", "undecided"]
