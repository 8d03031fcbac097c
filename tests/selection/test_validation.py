"""The errors of `select` against independent certified fits on the same folds."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.svm import SVC

import dualgap as dg
from dualgap.core.models import MODELS as ALL_MODELS
from dualgap.core.models import PARAMETERS
from dualgap.core.problem import make_problem
from dualgap.selection import tasks
from tests.selection.refits import assert_equals_refits, gaussian, linear, refitted, sample
from tests.shared import SHARED, needs_shared

MODELS = {
    "soft-svm": 2,
    "squared-hinge": 2,
    "logistic": 2,
    "kernel-logistic": 2,
    "lssvm": 2,
    "svr": 0,
    "kernel-ridge": 0,
}


@pytest.mark.parametrize("kernel", [gaussian, linear])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("cv", "N"), [(3, 45), ("loo", 16)])
def test_every_model(model, kernel, cv, N):
    X, y = sample(N, MODELS[model])
    weights = np.random.default_rng(1).choice([0, 0.7, 1, 2], N, p=[0.1, 0.3, 0.3, 0.3])
    grid = {"epsilon": [0.05, 0.6]} if model == "svr" else {}
    result = dg.select(
        X, y, model=model, kernel=kernel.__name__, C=[0.23, 9], cv=cv, sample_weight=weights, **grid
    )
    assert_equals_refits(result, model, X, y, kernel, weights)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("cv", "N"), [(4, 60), ("loo", 18)])
def test_several_classes_and_scaling_inside_each_fold(cv, N, scale):
    X, codes = sample(N, 3)
    X, y = X * [1, 3, 0.2] + 5, np.array(list("xyz"))[codes]
    result = dg.select(X, y, kernel="rbf", C=[1.1, 30], gamma=0.7, cv=cv, scale=scale)
    assert_equals_refits(result, "soft-svm", X, y, gaussian, scale=scale)
    rows = np.arange(N)
    expected, _ = refitted("soft-svm", X, y, rows, rows, dg.Gaussian(0.7), scale=scale, C=result.best["C"])
    np.testing.assert_array_equal(result.predict(X), expected)


@pytest.mark.parametrize(
    ("model", "d"), [("soft-svm", 3), ("soft-svm", 30), ("svr", 3), ("squared-hinge", 3)]
)
def test_working_sets_on_more_rows(model, d, monkeypatch):
    monkeypatch.setattr(
        "dualgap.selection.fits.solve", lambda *_: pytest.fail("the shared work was not enough")
    )
    X, y = sample(520, MODELS[model], d)
    result = dg.select(sparse.csr_array(X), y, model=model, kernel="rbf", C=[0.3, 3, 300], cv=3)
    assert_equals_refits(result, model, X, y, gaussian)


@pytest.mark.parametrize("seed", range(24))
def test_leave_one_out_on_small_integers_equals_exact_refits(seed):
    random = np.random.default_rng(seed)
    N, classes = random.integers(3, 9), 2 + (seed % 4 == 3)
    X, y = random.integers(-2, 3, size=(N, 1 + seed % 2)), random.permutation(np.arange(N) % classes)
    kernel = dg.Polynomial(2, 1, 1) if seed % 3 == 0 else dg.Linear()
    model = ("soft-svm", "squared-hinge", "soft-svm", "lssvm", "soft-svm")[seed % 5]
    result = dg.select(X, y, model=model, kernel=kernel, C=[Fraction(1, 10), 2], cv="loo")
    assert_equals_refits(result, model, X, y, lambda _: kernel, exact=True)


@pytest.mark.parametrize(
    ("x", "y", "support", "mistakes"),
    [([0, 0, 0], [1, 1, -1], 2, 3), ([0, 1, 2, 3, 4], [1, -1, 1, 1, -1], 4, 5)],
)
def test_without_a_free_support_vector_the_count_is_no_bound(x, y, support, mistakes):
    result = dg.select(np.array(x)[:, None], y, C=Fraction(1, 10), cv="loo")
    assert result.best.mistakes == mistakes
    # Where α is not unique, the solver may take one with more support vectors, some of them free.
    assert (result.best.n_support, result.best.is_bound) in [(support, False), (mistakes, True)]
    assert ("need not be a bound" in str(result)) != result.best.is_bound


def test_a_score_of_zero_by_symmetry_predicts_the_first_class():
    X = np.array([[-0.3], [-0.1], [0.0], [0.1], [0.3]])
    for y in ([0, 0, 1, 1, 1], [1, 1, 1, 0, 0]):
        result = dg.select(X, y, kernel="rbf", gamma=[3, 7], C=[1, 500], cv="loo")
        assert [(cell.predictions[2], cell.unsettled > 0) for cell in result.cells] == [(0, True)] * 4


def test_leave_one_out_refits_only_what_is_open(monkeypatch):
    monkeypatch.setattr(tasks, "MOST_LEFT_OUT", 32)
    X, y = sample(70)
    result, full = dg.select(X, y, C=3, cv="loo"), dg.solve(dg.soft_svm(X, y, C=3))
    assert result.best.refits == np.sum((full.beta != 0) & (full.predict(X) == y)) < 35
    assert result.best.is_bound and result.best.error <= result.best.support_fraction
    assert_equals_refits(result, "soft-svm", X, y, linear)


def test_the_hard_margin_has_no_error_where_it_is_infeasible():
    X, y = (
        np.array([[-3], [-2.5], [-2], [-0.5], [0], [0.4], [2], [2.5], [3]]),
        np.array([0, 0, 0, 1, 1, 1, 0, 0, 0]),
    )
    result = dg.select(X, y, model="hard-svm", kernel="poly", degree=[1, 2], cv="loo")
    assert [(cell.verdict, cell.error) for cell in result.cells] == [("infeasible", None), ("optimal", 0)]
    assert (result.verdict, result.best["degree"]) == ("optimal", 2) and "infeasible" in str(result)
    nothing = dg.select(X, y, model="hard-svm", cv=3)
    assert (nothing.verdict, nothing.best) == ("infeasible", None)


def test_an_uncertified_fit_is_shown():
    X, y = sample(30)
    result = dg.select(X, y, model="logistic", C=1, cv=2, tol=1e-200)
    assert (result.verdict, result.best.verdict, result.best.uncertified) == ("undecided", "undecided", 3)
    assert "3 of the 3 fits are not certified" in str(result) and "fold 1, 0 against 1: undecided" in str(
        result
    )


def test_a_wrong_proposal_changes_nothing(monkeypatch):
    X, y = sample(40)
    monkeypatch.setattr(
        tasks, "along_the_grid", lambda _, trials, __: ((t, (y - 0.5) * t.counts) for t in trials)
    )
    assert_equals_refits(dg.select(X, y, kernel="rbf", C=[1, 5], cv=2), "soft-svm", X, y, gaussian)


def test_folds_are_stratified_seeded_and_usable_by_scikit_learn():
    X, y = sample(63, 3)
    result = dg.select(X, y, kernel="rbf", C=[0.5, 8], gamma=[0.1, 1], seed=3)
    held = [rows for _, rows in result.folds]
    assert sorted(np.concatenate(held)) == list(range(63))
    assert np.ptp([np.bincount(y[rows]) for rows in held]) <= 1
    assert [
        dg.select(X, y, C=1, seed=seed).to_dict()["folds"] == result.to_dict()["folds"] for seed in (3, 4)
    ] == [True, False]
    peer = GridSearchCV(SVC(tol=1e-9), {"C": [0.5, 8], "gamma": [0.1, 1]}, cv=result.folds).fit(X, y)
    np.testing.assert_allclose([cell.error for cell in result.cells], 1 - peer.cv_results_["mean_test_score"])
    assert result.best.parameters == peer.best_params_


def test_the_users_own_folds():
    (X, y), groups = sample(30), np.arange(30) % 3
    bootstrap = [(np.array([0, 0, 1, 2, 2, 2, *range(9, 20)]), np.arange(20, 30))]
    one_class = [(np.flatnonzero(y == 1), np.flatnonzero(y == 0))]
    for cv in (TimeSeriesSplit(2), groups, iter(bootstrap), one_class):
        result = dg.select(X, y, kernel="rbf", C=2, cv=cv)
        assert_equals_refits(result, "soft-svm", X, y, gaussian)
    assert result.best.error == 1
    by_group = dg.select(X, y, C=2, cv=GroupKFold(3), groups=groups)
    assert all(len(set(groups[held])) == 1 for _, held in by_group.folds)


def test_a_repeated_hold_out_counts_wins_and_gives_ties_to_the_smallest():
    X, y = sample(50)
    result = dg.select(X, y, kernel="rbf", gamma=[10, 0.1, 1], holdout=8, repeats=12)
    assert [cell["gamma"] for cell in result.cells] == [0.1, 1, 10]
    assert_equals_refits(result, "soft-svm", X, y, gaussian)
    draws = np.transpose([cell.fold_errors for cell in result.cells]).tolist()
    assert (
        any(draw.count(min(draw)) > 1 for draw in draws)
        and len({tuple(held) for _, held in result.folds}) == 12
    )
    assert [cell.wins for cell in result.cells] == [
        sum(d.index(min(d)) == k for d in draws) for k in range(3)
    ]
    assert len(dg.select(X, y, C=1, holdout=0.2).folds[0][1]) == 10


@pytest.mark.parametrize("cv", [3, "loo"])
def test_precomputed_and_callable_kernels_and_lambda(cv):
    X, y = sample(24, 3)
    expected = dg.select(X, y, kernel="rbf", C=[1, 10], cv=cv)
    for data, kernel in ((rbf_kernel(X), "precomputed"), (X, rbf_kernel)):
        result = dg.select(data, y, kernel=kernel, lam=[Fraction(1, 2), Fraction(1, 20)], cv=cv)
        assert [(c["C"], c.error) for c in result.cells] == [(c["C"], c.error) for c in expected.cells]
        np.testing.assert_array_equal(result.predict(data), expected.predict(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"C": []}, "empty"),
        ({"C": [1, -1]}, "C must be positive"),
        ({"C": 1, "lam": 1}, "not both"),
        ({"gamma": [1]}, "linear kernel has no gamma"),
        ({"epsilon": [1]}, "no epsilon"),
        ({"kernel": "poly", "degree": [2.5]}, "whole number"),
        ({"model": "pla"}, "no dual"),
        ({"model": "one-class"}, "no labels"),
        ({"C": range(1, 10**9)}, "limit"),
        ({"holdout": 5, "repeats": 10**9}, "limit"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 13}, "13 folds"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": [0, 1]}, "fold of 2 rows"),
        ({"cv": [0] * 12}, "no row to train on"),
        ({"cv": [[0, 1], [2, 3]]}, "must be a pair"),
        ({"cv": [([0, 1], [12])]}, "from 0 to 11"),
        ({"cv": GroupKFold(2)}, "cannot split"),
        ({"cv": 3, "holdout": 2}, "one way"),
        ({"holdout": 12}, "below 12"),
        ({"repeats": 3}, "give holdout"),
        ({"groups": range(12)}, "splitter"),
        ({"n_jobs": 0}, "jobs"),
        ({"kernel": rbf_kernel, "scale": True}, "cannot be scaled"),
        ({"y": [1] * 12}, "one class"),
        ({"y": [0, 1]}, "lengths differ"),
        ({"y": np.arange(12) / 7}, "do not look like classes"),
    ],
)
def test_refusals(settings, message):
    X, y = sample(12)
    with pytest.raises(dg.InputError, match=message):
        dg.select(**{"X": X, "y": y} | settings)


@pytest.mark.parametrize(
    "model", [m for m in ALL_MODELS.values() if m.task == "regression"], ids=lambda m: m.name
)
def test_each_parameter_of_a_model_is_an_axis(model):
    X, y = sample(20, 0)
    grid = {name: PARAMETERS[name].examples[:2] for name in model.parameters}
    result = dg.select(X, y, model=model.name, cv=[(np.arange(15), np.arange(15, 20))], **grid)
    assert len(result.cells) == 2 ** len(grid)
    for cell in result.cells:
        report = dg.solve(make_problem(model, X[:15], y[:15], **cell.parameters))
        scores, loss = report.predict(X[15:]), report.problem.model.loss and report.problem.loss
        errors = loss.value(y[15:], scores) if model.metric else (y[15:] - scores) ** 2
        assert cell.error == pytest.approx(errors.mean())


def test_a_misspelt_keyword_and_rows_of_another_width_are_refused():
    with pytest.raises(TypeError, match="gama"):
        dg.select(*sample(12), gama=1)
    with pytest.raises(dg.InputError, match="1 columns"):
        dg.select(*sample(12), C=1, scale=True).predict([[0]])


@needs_shared
@pytest.mark.parametrize(
    ("digit", "against", "C", "objective"),
    [
        (0, None, 0.01, 19.97682161),
        (1, None, 0.01, 3.475844019),
        (8, None, 0.01, 10.84),
        (1, 5, 1, 21.6809026),
    ],
)
def test_usps(digit, against, C, objective):
    table = np.loadtxt(SHARED / "data" / "usps-features.train")
    table = table if against is None else table[np.isin(table[:, 0], (digit, against))]
    X, y, kernel = table[:, 1:], table[:, 0] == digit, dg.Polynomial(2, 1, 1)
    result = dg.select(X, y, kernel=kernel, C=C, cv=2, n_jobs=1)
    assert result.verdict == result.reports[0].verdict == "optimal"
    assert result.reports[0].primal == pytest.approx(objective, rel=2e-9)
    expected = [refitted("soft-svm", X, y, *fold, kernel, C=C)[0] for fold in result.folds]
    np.testing.assert_array_equal(result.best.predictions, np.concatenate(expected))
    assert digit != 8 or result.best.mistakes == 542  # w = 0, so every 8 is missed
