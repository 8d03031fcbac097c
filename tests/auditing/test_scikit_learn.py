"""Each covered estimator: a tight fit is optimal, a spoiled one is caught, and its repair is the optimum."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

import dualgap as dg
from dualgap import estimators
from tests.auditing.support import blobs, causes, counts, curve

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TIGHT = {"tol": 1e-10, "max_iter": 200_000}
SEEDED = {"random_state": 0, **TIGHT}
CASES = [
    (SVC(**TIGHT), 2),
    (SVC(kernel="poly", degree=2, coef0=1, C=0.3, class_weight="balanced", **TIGHT), 3),
    (SVC(kernel="linear", class_weight={"b": 3}, break_ties=True, **TIGHT), 3),
    (NuSVC(nu=0.6, **TIGHT), 2),
    (NuSVC(nu=0.6, kernel="linear", class_weight={"b": 3}, **TIGHT), 3),
    (SVR(epsilon=0.2, **TIGHT), 0),
    (NuSVR(nu=0.4, **TIGHT), 0),
    (NuSVR(kernel="linear", C=2, **TIGHT), 0),
    (OneClassSVM(nu=0.3, **TIGHT), 0),
    (LinearSVC(intercept_scaling=3, class_weight="balanced", **SEEDED), 2),
    (LinearSVC(loss="hinge", class_weight={"b": 3}, **SEEDED), 3),
    (LinearSVC(fit_intercept=False, **SEEDED), 2),
    (LinearSVR(epsilon=0.1, **SEEDED), 0),
    (LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.3, **SEEDED), 0),
    (LogisticRegression(class_weight="balanced", **TIGHT), 2),
    (LogisticRegression(solver="liblinear", C=5, **SEEDED), 2),
    (LogisticRegression(solver="newton-cholesky", fit_intercept=False, **TIGHT), 2),
]
each_case = pytest.mark.parametrize(("model", "classes"), CASES, ids=lambda value: type(value).__name__)


def data(classes):
    X, y = blobs(classes) if classes else curve()
    return X, np.array(["b", "a", "c"])[y] if classes else y


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@each_case
@pytest.mark.parametrize("form", ["dense", "weighted", "sparse"])
def test_a_tight_fit_is_optimal(model, classes, form):
    X, y = data(classes)
    X, weights = sparse.csr_matrix(X) if form == "sparse" else X, None if form == "dense" else counts()
    report = dg.audit(clone(model).fit(X, y, sample_weight=weights), X, y, weights, tol=1e-5)
    assert report.verdict == "optimal" and report.harmless and report.changed_predictions == 0
    assert 0 <= report.suboptimality[0] <= report.suboptimality[1] <= 1e-5


def test_logistic_regression_with_the_parameters_of_scikit_learn_1_10():
    X, y = data(2)
    model = LogisticRegression(solver="newton-cholesky", **TIGHT).fit(X, y, np.full(len(y), 4))
    vars(model).pop("penalty", None)
    vars(model).update(dict.fromkeys(["C", "dual", "intercept_scaling"], "deprecated"), alpha=0.25)
    report = dg.audit(model, X, y)
    assert (report.verdict, report.problem.C) == ("optimal", 4)
    for change, message in [({"l1_ratio": 0.5}, "L1"), ({"alpha": 0}, "no penalty")]:
        vars(model).update(change)
        with pytest.raises(dg.InputError, match=message):
            dg.audit(model, X, y)


@each_case
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_fit_that_was_cut_short_is_caught_and_repaired(model, classes, form):
    (X, y), weights = data(classes), counts()
    X = form(X)
    tight = clone(model).fit(X, y, sample_weight=weights)
    spoiled = clone(model).set_params(max_iter=1).fit(X, y, sample_weight=weights)
    before = pickle.dumps(spoiled)
    report = dg.audit(spoiled, X, y, weights)
    assert report.verdict == "not-optimal" and report.suboptimality[0] > 1e-5
    assert "iteration-limit" in causes(report)
    repaired = report.repaired
    assert type(repaired) is type(spoiled) and pickle.dumps(spoiled) == before
    np.testing.assert_allclose(outputs(repaired, X), outputs(tight, X), atol=1e-4)
    assert dg.audit(repaired, X, y, weights).verdict == "optimal"
    if is_classifier(model):
        assert report.changed_predictions == np.sum(spoiled.predict(X) != repaired.predict(X))


def test_primal_is_the_objective_of_the_model_as_it_is():
    X, y = blobs(3)
    weights = counts()
    model = SVC(kernel="linear", C=2, tol=0.5, class_weight={0: 3}, decision_function_shape="ovo")
    scores = model.fit(X, y, sample_weight=weights).decision_function(X)
    objectives = []
    for w, f, (first, second) in zip(model.coef_, scores.T, [(0, 1), (0, 2), (1, 2)], strict=True):
        signs = (y == first) * 1 - (y == second)
        losses = np.abs(signs) * weights * np.where(y == 0, 3, 1) * np.maximum(0, 1 - signs * f)
        objectives.append(w @ w / 2 + 2 * losses.sum())
    report = dg.audit(model, X, y, weights)
    assert [part.primal for _, part in report.parts] == pytest.approx(objectives, rel=1e-10)
    assert report.primal == pytest.approx(sum(objectives), rel=1e-10)
    assert report.suboptimality == pytest.approx([report.primal / report.dual - 1] * 2, rel=1e-6)
    assert len(report.to_frame()) == 2 * len(y)


def test_a_penalised_intercept_is_part_of_the_objective_and_is_named_where_it_does_harm():
    X, y = blobs()
    model = LinearSVC(intercept_scaling=2, **SEEDED).fit(X + 5, y)
    report = dg.audit(model, X + 5, y, tol=1e-6)
    w, b = model.coef_[0], model.intercept_[0]
    losses = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X + 5)) ** 2
    assert report.primal == pytest.approx((w @ w + (b / 2) ** 2) / 2 + losses.sum(), rel=1e-10)
    assert report.b == b and (report.w == w).all() and report.verdict == "optimal"
    model = LinearSVC(**SEEDED)
    shifted = X * [1, 0, 1] + [9, 0, 0]
    assert causes(dg.audit(model.fit(shifted, y), shifted, y, tol=1e-6)) == ["penalised-intercept"]
    assert causes(dg.audit(LinearSVC(**SEEDED).fit(scale(X), y), scale(X), y, tol=1e-6)) == []


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian"])
def test_kernel_ridge(kernel):
    (X, y), weights = curve(), counts()
    y = np.column_stack([y, y**2])
    model = KernelRidge(alpha=[0.5, 2], kernel=kernel).fit(X, y, sample_weight=weights)
    assert dg.audit(model, X, y, weights).verdict == "optimal"
    spoiled = copy.deepcopy(model)
    spoiled.dual_coef_ *= 0.9
    report = dg.audit(spoiled, X, y, weights)
    assert report.verdict == "not-optimal" and report.changed_predictions > 0
    np.testing.assert_allclose(report.repaired.predict(X), model.predict(X), atol=1e-5)


def bump(a, b, width):
    return np.exp(-np.abs(a - b).sum() / width)


@pytest.mark.parametrize("kind", [KernelRidge, estimators.KernelRidge])
@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "chi2", "gamma": 0.5},
        {"kernel": "cosine"},
        {"kernel": "polynomial", "degree": 2.0, "coef0": 0},
        {"kernel": "rbf", "gamma": 0},
        {"kernel": "precomputed"},
        {"kernel": bump, "kernel_params": {"width": 2}},
        {"kernel": Matern()},
    ],
    ids=lambda settings: str(settings["kernel"])[:12],
)
def test_every_other_kernel_of_kernel_ridge(kind, settings):
    X, y = curve(rows=30)
    X = rbf_kernel(X) if settings["kernel"] == "precomputed" else np.abs(X)
    model = kind(alpha=2, **settings).fit(X, y)
    report = dg.audit(model, X, y)
    # With β = (y − f)/λ, the objective ½βᵀKβ + ‖y − f‖²/(2λ) is ½yᵀβ.
    assert report.verdict == "optimal" and report.primal == pytest.approx(y @ model.dual_coef_ / 2, rel=1e-9)


@pytest.mark.parametrize("settings", [{"gamma": 0.0}, {"kernel": "poly", "degree": 0}])
def test_a_constant_kernel(settings):
    X, y = blobs(rows=45)
    report = dg.audit(SVC(**settings).fit(X, y), X, y)
    assert report.dual == pytest.approx(2 * 22)  # w = 0, and each row of the smaller class costs 2
    assert dg.audit(report.repaired, X, y).verdict == "optimal"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_rounded_copy_of_the_rows_is_judged_with_the_model_s_own_vectors(form):
    X, y = blobs()
    model = SVC().fit(form(X), y)
    report = dg.audit(model, form(X.astype(np.float32)), y)
    assert abs(report.problem.X[model.support_] - model.support_vectors_).max() == 0
    assert "its own are used" in report.notes[0]


def test_only_proved_digits_are_printed():
    X, y = blobs()
    report = dg.audit(SVC().fit(X, y), X, y)
    optimum = str(report).splitlines()[1].partition("optimum ")[2]
    assert {f"{end:.{len(optimum) - 1}g}" for end in report.optimal_value} == {optimum}


def test_our_estimators_drop_a_class_without_weight():
    X, y = blobs(3)
    assert dg.audit(estimators.SVC().fit(X, y, sample_weight=y), X, y, y).verdict == "optimal"
    assert dg.audit(estimators.SVC(class_weight={1: 0}).fit(X, y), X, y).verdict == "optimal"


def test_precomputed_and_callable_kernels():
    X, y = blobs(3)
    named = dg.audit(SVC(gamma=0.5, max_iter=4).fit(X, y), X, y)
    K = rbf_kernel(X, gamma=0.5)
    for kernel, rows in [("precomputed", K), (lambda A, B: rbf_kernel(A, B, gamma=0.5), X)]:
        report = dg.audit(SVC(kernel=kernel, max_iter=4).fit(rows, y), rows, y)
        assert report.dual == pytest.approx(named.dual, rel=1e-8)
        assert (report.repaired.predict(rows) == named.repaired.predict(X)).all()


def test_what_the_verifier_assumed_of_a_kernel_matrix_is_said():
    X, y = blobs()
    K = X @ X.T  # of rank 3, so rounding leaves it only nearly semidefinite
    assumed = dg.solve(dg.soft_svm(K, y, kernel="precomputed")).notes
    assert assumed and dg.audit(SVC(kernel="precomputed").fit(K, y), K, y).notes == assumed


def test_zero_weights_with_a_precomputed_kernel_are_judged_as_the_model_predicts():
    (X, y), weights = blobs(), counts()
    K = rbf_kernel(X, gamma=0.5)
    right = SVC(gamma=0.5, **TIGHT).fit(X, y, sample_weight=weights).decision_function(X)
    model = SVC(kernel="precomputed", **TIGHT).fit(K, y, sample_weight=weights)
    if np.allclose(model.decision_function(K), right, atol=1e-4):
        pytest.skip("this scikit-learn numbers support_ among all rows")
    report = dg.audit(model, K, y, weights)
    assert (report.verdict, causes(report)) == ("not-optimal", ["shifted-support"])
    np.testing.assert_allclose(report.repaired.decision_function(K), right, atol=1e-4)
    assert dg.audit(report.repaired, K, y, weights).verdict == "optimal"


def test_a_pipeline_inside_a_search_is_repaired_whole():
    X, y = blobs()
    frame = pd.DataFrame(X * [1, 10, 100], columns=list("abc"))
    steps = make_pipeline(StandardScaler(), make_pipeline(PCA(2), SVC(tol=0.9)))
    search = GridSearchCV(steps, {"pipeline__svc__C": [2, 3]}, cv=2).fit(frame, y)
    before = search.decision_function(frame)
    report = dg.audit(search, frame, y)
    assert (report.verdict, causes(report)) == ("not-optimal", ["loose-tolerance"])
    assert isinstance(report.repaired, GridSearchCV) and (search.decision_function(frame) == before).all()
    tight = clone(search.best_estimator_).set_params(pipeline__svc__tol=1e-10).fit(frame, y)
    np.testing.assert_allclose(
        report.repaired.decision_function(frame), tight.decision_function(frame), atol=1e-5
    )
    assert dg.audit(report.repaired, frame, y).verdict == "optimal"


def test_poor_multipliers_say_nothing_against_a_good_model():
    X, y = blobs()
    model = dg.audit(SVC().fit(X, y), X, y).repaired
    place = {row: n for n, row in enumerate(model.support_)}
    first, twin = next((place[n], place[n + 48]) for n in range(12) if n in place and n + 48 in place)
    for coefficients in (model.dual_coef_, model._dual_coef_):  # far outside the box, and w is as it was
        coefficients[0, [first, twin]] += 5 * np.sign(coefficients[0, first]) * np.array([1, -1])
    assert dg.audit(model, X, y).verdict == "optimal"


def test_the_optimum_for_a_neighbouring_nu_is_not_optimal():
    X, y = curve()

    def objective(model, nu):
        sizes, beta = np.abs(y - model.predict(X)), model.dual_coef_[0]
        norm = beta @ rbf_kernel(model.support_vectors_, gamma=0.5) @ beta
        return norm / 2 + min(nu * len(y) * e + np.maximum(sizes - e, 0).sum() for e in sizes)

    model, best = (dg.audit(NuSVR(nu=nu, gamma=0.5).fit(X, y), X, y).repaired for nu in (0.4, 0.41))
    assert dg.audit(model, X, y).verdict == "optimal"
    report = dg.audit(model.set_params(nu=0.41), X, y)
    assert report.verdict == "not-optimal"
    assert report.gap == pytest.approx(objective(model, 0.41) - objective(best, 0.41), rel=1e-4)


@pytest.mark.parametrize("names", [["intercept_"], ["_intercept_"], ["intercept_", "_intercept_"]])
def test_a_moved_intercept_is_caught(names):
    X, y = curve()
    model = SVR(**TIGHT).fit(X, y)
    for name in names:
        setattr(model, name, getattr(model, name) + 0.25)
    report = dg.audit(model, X, y)
    assert (report.verdict, causes(report)) == ("not-optimal", ["intercept"])
    assert "0.25" in report.causes[0].evidence


@pytest.mark.parametrize(
    "change", [lambda beta: 0.8 * beta, lambda beta: 1.2 * beta, lambda beta: beta + 0.01]
)
def test_edited_coefficients_are_caught(change):
    X, y = blobs()
    model = SVC().fit(X, y)
    model.dual_coef_ = change(model.dual_coef_)
    model._dual_coef_ = -model.dual_coef_
    report = dg.audit(model, X, y)
    assert (report.verdict, causes(report)) == ("not-optimal", ["edited"])


def findings():
    cancer, (wine, kind), (iris, species) = (
        load(return_X_y=True) for load in (load_breast_cancer, load_wine, load_iris)
    )
    cache = ["unscaled-features", "single-precision"]
    limit = ["unscaled-features", "iteration-limit"]
    return [
        (SVC(kernel="linear"), cancer, 48.8757257145, 0.005, cache),
        (SVC(kernel="linear", C=100), (wine, kind == 1), 13.9994, 0.5, cache),
        (SVC(kernel="linear"), (iris[50:] + 1e4, species[50:] == 1), 15.7599, 1, ["offset", cache[1]]),
        (LinearSVC(), cancer, None, 1e-4, ["unscaled-features", "loose-tolerance"]),
        (LinearSVC(loss="hinge", random_state=0), cancer, None, 0.1, limit),
        (LogisticRegression(), cancer, None, 0.01, limit),
    ]


@pytest.mark.parametrize(("model", "data", "optimum", "at_least", "named"), findings())
def test_default_fits_that_are_far_from_optimal(model, data, optimum, at_least, named):
    report = dg.audit(model.fit(*data), *data)
    assert report.verdict == "not-optimal" and report.suboptimality[0] > at_least
    assert causes(report)[:2] == named
    assert optimum is None or report.dual == pytest.approx(optimum, rel=1e-5)
    assert all(cause.advice[:20] in str(report) for cause in report.causes[:2]) or report.harmless
    assert dg.audit(report.repaired, *data).verdict == "optimal"


def test_a_small_gap_reads_as_harmless_and_blames_no_scaling():
    X, y = load_wine(return_X_y=True)
    report = dg.audit(SVC().fit(X, y), X, y)  # unscaled, which does a Gaussian kernel's solver no harm
    assert str(report).startswith("not-optimal, but harmless") and "Nothing needs to be done" in str(report)
    assert causes(report) == ["loose-tolerance"]
    found = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert found["suboptimality"] == list(report.suboptimality) and found["harmless"] is True
    assert (found["n_samples"], found["n_features"], len(found["parts"])) == (178, 13, 3)
    assert sum(part["primal"] for part in found["repaired"]) == pytest.approx(report.dual)


def test_a_margin_below_the_tolerance_and_an_ill_conditioned_system_are_not_taken_for_other_data():
    X, y = blobs()
    assert causes(dg.audit(NuSVC(nu=0.1, gamma=0.3, tol=0.01).fit(X, y), X, y)) == ["small-nu"]
    X, y = curve()
    X = (100 * X).astype(np.float32)
    assert causes(dg.audit(KernelRidge(alpha=3).fit(X, y), X, y)) == ["rounding"]


def test_a_needlessly_large_C_is_named_and_a_hard_margin_is_judged():
    X, y = load_iris(return_X_y=True)
    X, y = X[:100], y[:100]
    assert causes(dg.audit(SVC(C=1e7).fit(X, y), X, y)) == ["loose-tolerance", "large-c"]
    report = dg.audit(SVC(C=np.inf, tol=0.5).fit(X, y), X, y)
    assert report.verdict == "not-optimal" and "breaks the hard margin" in report.reason
    assert dg.audit(report.repaired, X, y).verdict == "optimal"


@pytest.mark.parametrize("name", [name for name in estimators.__all__ if not name.startswith("Linear")])
def test_our_own_estimators(name):
    model = getattr(estimators, name)(kernel="linear")
    (X, y), weights = data(3 * is_classifier(model)), counts()
    model.fit(X, y, sample_weight=weights)
    assert dg.audit(model, X, y, weights).verdict == "optimal"
    for other in [(X[::-1], y, weights), (X, y[::-1], weights), (X, y, None), (X[:30], y[:30], None)]:
        if name == "OneClassSVM" and other[0] is X and other[2] is weights:  # it has no targets
            continue
        with pytest.raises(dg.InputError, match="not trained on this data"):
            dg.audit(model, *other)
    model.dual_coef_ = 0.8 * model.dual_coef_
    report = dg.audit(model, X, y, weights)
    assert report.verdict == "not-optimal"
    assert dg.audit(report.repaired, X, y, weights).verdict == "optimal"
