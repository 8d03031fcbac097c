"""Warm starts across changed rows: the match, the start that it gives, and that a wrong one is harmless."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap import estimators
from dualgap.core.models import WITH_DUAL
from dualgap.estimators.parameters import Effort
from dualgap.solvers import matching, stages
from dualgap.solvers.matching import match_rows
from dualgap.solvers.warm_start import starting_point
from tests.examples import random_data, random_problem

GAUSSIAN = dg.Gaussian(0.5)


def places(new, old, y=None, old_y=None):
    problems = (dg.svr(X, np.zeros(np.shape(X)[0]) if t is None else t) for X, t in ((new, y), (old, old_y)))
    return match_rows(*problems).places.tolist()


def assert_same_optimum(warm, problem):
    cold = dg.solve(problem)
    assert warm.verdict == cold.verdict == "optimal"
    assert max(warm.dual, cold.dual) <= min(warm.primal, cold.primal)


@pytest.mark.parametrize("new_form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("old_form", [np.array, sparse.csc_matrix])
def test_rows_are_found_by_content_in_any_form(new_form, old_form):
    old = [[1.0, 0], [0, 1], [0, 0], [-1, 0], [2, 1]]
    new = [[2.0, 1], [1, 2], [-0.0, 0], [1, -0.0], [0, -1], [0, 1]]
    assert places(new_form(new), old_form(old)) == [4, -1, 2, 0, -1, 1]


def test_all_rows_of_zeros_and_ones_are_told_apart():
    X = (np.arange(2**13)[:, None] >> np.arange(13)) & 1
    order = np.random.default_rng(0).permutation(len(X))[1:]
    assert places(X[order], X) == order.tolist()


def test_repeated_rows_pair_off_once_and_equal_targets_go_first():
    old, old_y = [[1], [1], [1], [2]], [7, 8, 8, 9]
    assert places([[1], [1], [1], [1], [2]], old, [5, 8, 8, 8, 0], old_y) == [0, 1, 2, -1, 3]


def test_scaled_rows_match_by_position_only_if_there_are_as_many():
    X = np.arange(1.0, 9).reshape(4, 2)
    assert places(X / 10, X) == [0, 1, 2, 3]
    assert places(X[:3] / 10, X) == [-1, -1, -1]


def test_a_gram_matrix_matches_at_its_end_or_by_the_rows_given_with_it():
    X, y = random_data("soft-svm", 0, 6)
    whole = dg.soft_svm(GAUSSIAN(X, X), y, kernel="precomputed")
    assert match_rows(whole, whole.subset(range(4))).places.tolist() == [0, 1, 2, 3, -1, -1]
    assert match_rows(whole.subset(range(4)), whole).places.tolist() == [0, 1, 2, 3]
    assert match_rows(whole.subset(range(1, 6)), whole).places.tolist() == [-1] * 5
    for kernel in (GAUSSIAN(X, X), lambda A, B: GAUSSIAN(A, B)):
        named = dg.soft_svm(X, y, kernel=kernel)
        assert match_rows(named.subset([5, 0, 2]), named).places.tolist() == [5, 0, 2]


@pytest.mark.parametrize("model", WITH_DUAL)
@pytest.mark.parametrize("kernel", [dg.Linear(), GAUSSIAN], ids=str)
def test_every_model_reaches_its_optimum_from_other_rows(model, kernel):
    pool = random_problem(model, 3, kernel, N=30, sample_weight=np.arange(30) % 7 != 0)
    after = pool.subset([*range(29, 3, -1), 9, 9, 12])
    assert_same_optimum(dg.solve(after, warm_start=dg.solve(pool.subset(range(25)))), after)


@pytest.fixture(scope="module")
def changed():
    """A report large enough to leave scores rough, and its rows after a change of every kind."""
    X, y = random_data("soft-svm", 0, 1503)
    earlier = dg.solve(dg.soft_svm(X[:1500], y[:1500], kernel=GAUSSIAN))
    bounded = np.flatnonzero(earlier.roles == "bounded")
    y[bounded[0]], weights = -y[bounded[0]], 1 + (np.arange(1503) == bounded[1])
    rows = np.random.default_rng(0).permutation([*np.delete(np.arange(1503), bounded[2:5]), bounded[5]])
    return earlier, dg.soft_svm(X[rows], y[rows], kernel=GAUSSIAN, sample_weight=weights[rows])


def test_the_start_has_its_scores_without_a_pass_over_the_kernel(changed):
    earlier, problem = changed
    assert callable(vars(earlier)["scores"])
    start = starting_point(problem, earlier)
    np.testing.assert_allclose(start.products, problem.gram() @ start.beta, atol=1e-3)
    assert np.abs(start.beta).max() == 2
    assert starting_point(replace(problem, kernel=dg.Gaussian(0.6)), earlier).products is None
    assert starting_point(problem.with_parameters(C=2), earlier).products is None


def test_a_refit_is_proved_at_the_first_try(changed):
    earlier, problem = changed
    warm = dg.solve(problem, warm_start=earlier)
    assert [step.step for step in warm.route] == ["decomposition"]
    assert_same_optimum(warm, problem)


def test_wrong_scores_cost_only_time(changed):
    earlier, problem = changed
    assert_same_optimum(dg.solve(problem, warm_start=earlier._with(scores=earlier.scores[::-1])), problem)


def test_hashes_that_all_collide_cost_only_time(changed, monkeypatch):
    earlier, problem = changed
    monkeypatch.setattr(matching, "_hashes", lambda X: np.zeros(X.shape[0], dtype=np.uint64))
    assert_same_optimum(dg.solve(problem, warm_start=earlier), problem)


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "KernelRidge"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_estimator_starts_from_its_fit_to_other_rows(name, form, monkeypatch):
    (X, y), rows, seen = random_data("nu-svm", 1, 40), np.arange(39, 2, -1), []
    kind = getattr(estimators, name)
    model = kind(kernel="rbf", warm_start=True).fit(form(X), y)
    earlier, solve = model.certificate_, Effort.solve
    monkeypatch.setattr(Effort, "solve", lambda *given: seen.append(given[2]) or solve(*given))
    monkeypatch.setattr(
        stages, "starting_point", lambda *given: seen.append(given[1]) or starting_point(*given)
    )
    warm = model.fit(form(X[rows]), y[rows]).certificate_
    assert seen and all(start is earlier for start in seen)
    assert_same_optimum(warm, kind(kernel="rbf").fit(form(X[rows]), y[rows]).certificate_.problem)


@pytest.mark.parametrize(("before", "after"), [("abc", "bcd"), ("abc", "bc"), ("bc", "abc")])
def test_each_pair_starts_from_the_same_two_classes(before, after, monkeypatch):
    X, y, starts = random_data("svr", 0, 40)[0], np.resize(list("abcd"), 40), {}
    model, solve = estimators.SVC(warm_start=True, max_iter=10**6), Effort.solve
    model.fit(X[np.isin(y, list(before))], y[np.isin(y, list(before))])

    def watched(effort, problem, start, gram):
        starts[problem.classes] = start and start.problem.classes
        return solve(effort, problem, start, gram)

    monkeypatch.setattr(Effort, "solve", watched)
    assert model.fit(X[np.isin(y, list(after))], y[np.isin(y, list(after))]).certificate_.verdict == "optimal"
    assert {pair: start for pair, start in starts.items() if start} == {("b", "c"): ("b", "c")}
