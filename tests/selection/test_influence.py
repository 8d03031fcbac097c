"""`dg.influence` against refits that share nothing with it."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

import dualgap as dg
from dualgap.core.models import WITH_DUAL
from dualgap.estimators import SVC
from dualgap.selection import influence as module
from dualgap.verifier.corollaries.validation import ProvedFit
from tests.examples import SIX_X, SIX_Y, random_data, random_problem
from tests.selection.refits import sample

NEW = np.random.default_rng(9).normal(size=(4, 3))


def by_refits(problem, scores):
    rows = np.arange(problem.n_samples)
    return np.array([scores(problem.subset(rows != n)) for n in rows]) - scores(problem)


def exact_scores(problem, X):
    optimum = dg.solve(problem, exact=True).exact
    K = problem.kernel(X, problem.X).astype(int).astype(object)
    return K @ np.array(optimum.beta) + sum(optimum.b_range) / 2


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("model", [dg.soft_svm, dg.svr, dg.quantile])
def test_small_degenerate_problems_against_exact_refits(model, seed):
    random = np.random.default_rng(seed)
    X, new = random.integers(-2, 3, size=(8, 2)), random.integers(-3, 4, size=(3, 2))
    y = np.resize([1, -1], 8) if model is dg.soft_svm else random.integers(-2, 3, size=8)
    weights = [
        None,
        random.integers(1, 3, size=8),
        [Fraction(k, 10) for k in random.integers(1, 4, 8).tolist()],
    ]
    kernel, C = [dg.Linear(), dg.Polynomial(2, 1, 1)][seed % 2], [Fraction(1, 16), 4][seed // 6]
    problem = model(X, y, C=C, kernel=kernel, sample_weight=weights[seed % 3])
    expected = by_refits(problem, lambda part: exact_scores(part, new.astype(float))).astype(float)
    np.testing.assert_allclose(dg.influence(dg.solve(problem), new), expected, atol=1e-7)


def test_a_row_with_no_multiplier_counts_where_it_ends_the_range_of_b():
    report = dg.solve(dg.soft_svm([[-1], [1], [6], [60]], [-1, 1, 1, 1], C=0.1))
    assert report.alpha.tolist() == [0.1, 0.1, 0, 0] and report.b_range == pytest.approx((-0.2, 0.8))
    assert report.scores[2] > 1.4  # well past the margin, but only at the midpoint
    with pytest.warns(RuntimeWarning, match="last row of its class.*: 0$"):
        changes = dg.influence(report, [[0]])[:, 0]
    assert np.isnan(changes[0]) and changes[2] == pytest.approx(-0.3) and changes[3] == 0


@pytest.mark.parametrize("model", WITH_DUAL)
@pytest.mark.parametrize("kernel", [dg.Linear(), dg.Gaussian(0.5)], ids=str)
def test_every_model_against_cold_solves(model, kernel):
    problem = random_problem(model, 2, kernel, N=12, sample_weight=[0, 2, *[1] * 10])
    expected = by_refits(problem, lambda part: dg.solve(part, tol=1e-12).decision_function(NEW))
    changes = dg.influence(dg.solve(problem, tol=1e-12), NEW)
    np.testing.assert_allclose(changes, expected, atol=1e-6)
    assert not changes[0].any() and np.abs(changes).max() > 1e-3


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_against_scikit_learn_with_gamma_held_and_only_support_vectors_refitted(form, monkeypatch):
    (X, y), refitted, without_each = sample(450), [], module._without_each
    monkeypatch.setattr(
        module, "_without_each", lambda *given: refitted.extend(given[2]) or without_each(*given)
    )
    monkeypatch.setattr(module, "BATCH_VALUES", 450 * 50)
    model = SVC(gamma="scale").fit(form(X), y)
    changes, peer = dg.influence(model.certificate_, form(NEW)), svm.SVC(gamma=1 / (3 * X.var()), tol=1e-10)
    now = peer.fit(X, y).decision_function(NEW)
    assert refitted == sorted(peer.support_) == np.flatnonzero(changes.any(axis=1)).tolist()
    for n in range(0, 450, 15):
        without = peer.fit(np.delete(X, n, axis=0), np.delete(y, n)).decision_function(NEW)
        np.testing.assert_allclose(changes[n], without - now, atol=2e-5)  # its kernel values are float32


def test_a_gram_matrix_and_one_pair_of_several_classes():
    (X, y), kernel = sample(30, classes=3), dg.Gaussian(0.5)
    pair, X, y = SVC(gamma=0.5).fit(X, y).certificate_[0], X[y < 2], y[y < 2]
    given = dg.solve(dg.soft_svm(kernel(X, X), y, kernel="precomputed"))
    expected = by_refits(pair.problem, lambda part: dg.solve(part).decision_function(NEW))
    np.testing.assert_allclose(dg.influence(pair, NEW), expected, atol=1e-7)
    np.testing.assert_allclose(dg.influence(given, kernel(NEW, X)), expected, atol=1e-7)


def test_another_optimal_b_is_no_rows_doing():
    problem = dg.soft_svm([[-1], [1], [60], [-60]], [-1, 1, 1, -1], C=Fraction(1, 8))
    judged = dg.check(problem, w=[0.25], b=0.5)
    assert (judged.verdict, judged.b) == ("optimal", 0.5)
    np.testing.assert_allclose(
        dg.influence(judged, [[2]]), dg.influence(dg.solve(problem), [[2]]), atol=1e-12
    )


def test_a_refit_that_is_not_proved_gives_no_number(monkeypatch):
    def spoiled(*given, refits=module.refits):
        fits = list(refits(*given))
        return [replace(fits[0], verdict="undecided", reason="stalled"), *fits[1:-1], ProvedFit("infeasible")]

    monkeypatch.setattr(module, "refits", spoiled)
    with pytest.warns(RuntimeWarning, match=r"not proved optimal \(undecided: stalled\).*0.*5"):
        changes = dg.influence(dg.solve(dg.ridge(SIX_X, SIX_Y)), [[1]])
    assert np.isnan(changes[:, 0]).tolist() == [True, False, False, False, False, True]


def test_a_nu_that_a_smaller_class_cannot_meet_gives_no_number():
    report = dg.solve(dg.nu_svm([[0], [1], [2], [7], [9]], [-1, -1, -1, 1, 1], nu=0.7))
    with pytest.warns(RuntimeWarning, match="infeasible"):
        assert np.isnan(dg.influence(report, [[1]])[:, 0]).tolist() == [False, False, False, True, True]


def test_the_only_row_gives_no_number():
    with pytest.warns(RuntimeWarning, match="last row"):
        assert np.isnan(dg.influence(dg.solve(dg.ridge([[1]], [2])), [[1]])).all()


def test_refusals(monkeypatch):
    X, y = random_data("soft-svm", 0)
    report = dg.solve(dg.soft_svm(X, y))
    for given, new, message in [
        (SVC().fit(X, y), NEW, "certificate_"),
        (dg.solve(dg.pocket(X, y)), NEW, "no dual"),
        (dg.solve(dg.hard_svm(SIX_X, SIX_Y)), [[1]], "this one is infeasible"),
        (report, [[1, 2]], "2 columns"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            dg.influence(given, new)
    monkeypatch.setattr(module, "MOST_ENTRIES", 95)
    with pytest.raises(dg.LimitError, match="24 × 4"):
        dg.influence(report, NEW)
