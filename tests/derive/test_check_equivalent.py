from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from tests.derive.gallery import nu_svm, two_classes

FOUR = {"X": [[0, 1], [1, 1], [3, 0], [2, 2]], "y": [-1, 1, 1, -1], "lam": 2}


def c_form(X, y, C):
    w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y), nonneg=True)
    return cp.Problem(
        cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [(X.T * y).T @ w + y * b >= 1 - xi]
    )


def lambda_form(X, y, lam, N):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable()
    return cp.Problem(
        cp.Minimize((lam * cp.sum_squares(w) + cp.sum(cp.pos(1 - (X.T * y).T @ w - y * b))) / N)
    )


def test_c_is_one_over_two_lambda():
    report = dg.check_equivalent(
        "soft-svm",
        lambda_form,
        lambda lam: {"C": 1 / (2 * lam)},
        scale=lambda N, lam: N / (2 * lam),
        examples=15,
    )
    assert report.verdict == "no-counterexample"
    assert dg.check_equivalent(lambda_form, c_form, {"C": lambda lam: 1 / (2 * lam)}, data=FOUR)


@pytest.mark.parametrize(
    ("first", "mapping", "scale", "diagnosis"),
    [
        (c_form, lambda lam: {"C": 1 / lam}, None, "minimiser"),
        ("soft-svm", {"C": lambda lam: 0.505 / lam}, None, "minimiser"),
        ("soft-svm", lambda C, N: {"lam": N / (2 * C)}, None, "minimiser"),
        ("soft-svm", None, lambda lam: 1 / (2 * lam), "too-low"),
        ("squared-hinge", None, None, "minimiser"),
    ],
)
def test_a_wrong_map_or_scale_is_refuted(first, mapping, scale, diagnosis):
    report = dg.check_equivalent(first, lambda_form, mapping, scale=scale)
    assert (report.verdict, report.diagnosis) == ("refuted", diagnosis)
    assert report.n_samples <= 4
    namespace = {}
    exec(report.snippet, namespace)
    assert namespace["result"].diagnosis == diagnosis


def test_one_may_be_infeasible():
    report = dg.check_equivalent("hard-svm", "soft-svm", data={"X": [[1], [1]], "y": [1, -1]})
    assert report.diagnosis == "infeasible"


def test_minimisers_need_not_be_unique():
    def deviations(X, y, stretch=1):
        w = cp.Variable(X.shape[1], name="w")
        return cp.Problem(cp.Minimize(cp.norm1(y - X @ w)), [w >= 0, w[0] <= 9 * stretch])

    data = {"X": [[1, 1], [1, 1]], "y": [1, 5]}
    assert dg.check_equivalent(deviations, lambda X, y: deviations(X, y, 100), data=data)
    assert not dg.check_equivalent(deviations, lambda X, y: deviations(X, y, 0.01), data=data)


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (lambda_form, {"mapping": lambda lam: 1 / lam}, "must return a dict"),
        (lambda_form, {"mapping": lambda lam: {"R": lam}}, "neither primal asks"),
        (lambda X, y, R: None, {}, "asks for 'R'"),
        (
            lambda_form,
            {"mapping": lambda slope: {"lam": slope}, "data": FOUR | {"X": [[0] * 3, [1] * 3] * 2}},
            "slope",
        ),
        (lambda_form, {"variable": "theta"}, "name='theta'"),
    ],
)
def test_bad_input_is_refused(second, options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.check_equivalent(c_form, second, **options)


def norm_bound(X, y, R):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable()
    return cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))), [cp.sum_squares(w) <= R])


def test_a_map_may_use_the_first_solution():
    check = partial(dg.check_equivalent, "soft-svm", norm_bound, examples=5)
    report = check(lambda w: {"R": w @ w})
    assert report, report
    assert check({"R": lambda w: np.linalg.norm(w)}).diagnosis == "minimiser"
    unnamed = dg.check_equivalent(
        c_form, norm_bound, lambda w: {"R": w @ w}, instances=two_classes, examples=3
    )
    assert unnamed, unnamed


def test_nu_gives_c_and_a_longer_w():
    check = partial(dg.check_equivalent, nu_svm, "soft-svm", parameters={"nu": [0.3, 0.6]}, examples=5)
    report = check(lambda w, rho, N: {"C": 1 / (N * rho), "w": w / rho})
    assert report and "nothing to compare" in report.not_tried[0], report
    assert check(lambda w, rho: {"C": 1 / rho, "w": w / rho}).diagnosis == "minimiser"


def test_with_instances_a_scale_that_is_a_millionth_off_is_refuted():
    check = partial(dg.check_equivalent, c_form, lambda_form, instances=two_classes, examples=3)
    assert check(scale=lambda N, C: N * C).proofs == 3
    assert check(scale=lambda N, C: N * C * (1 + 1e-6)).diagnosis == "too-high"
