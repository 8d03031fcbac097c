"""Each hostile problem ends in a true verdict or a clear error: no hang, warning, NaN or invalid JSON."""

import json
from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from benchmarks.oracle import Oracle, exact
from dualgap.core.models import MODELS
from dualgap.core.problem import make_problem
from tests.examples import random_data

RBF = dg.Gaussian(1)
CASES = {
    "features of 1e-150": lambda X, y: (X * 1e-150, y, {}),
    "features of 1e150": lambda X, y: (X * 1e150, y, {}),
    "both in one row": lambda X, y: (X * [1e150, 1, 1e-150], y, {}),
    "Gaussian on 1e150": lambda X, y: (X * 1e150, y, {"kernel": RBF}),
    "polynomial underflow": lambda X, y: (X * 1e-150, y, {"kernel": dg.Polynomial(3, 1, 0)}),
    "polynomial near overflow": lambda X, y: (X * 1e49, y, {"kernel": dg.Polynomial(3, 1, 1)}),
    "C of 1e-12": lambda X, y: (X, y, {"C": 1e-12}),
    "C of 1e12": lambda X, y: (X, y, {"C": 1e12}),
    "C of 1e12, Gaussian": lambda X, y: (X, y, {"C": 1e12, "kernel": RBF}),
    "K is I": lambda X, y: (X, y, {"kernel": dg.Gaussian(1e300)}),
    "K is all ones": lambda X, y: (X, y, {"kernel": dg.Gaussian(1e-30)}),
    "all zero": lambda X, y: (0 * X, y, {}),
    "constant columns": lambda X, y: (X * [1, 0, 0] + 7, y, {}),
    "twins": lambda X, y: (X[[0, 0, 1, 1]], y[:4], {}),
    "two rows": lambda X, y: (X[:2], y[:2], {}),
    "wide": lambda X, y: (np.tile(X[:3], 100), y[:3], {}),
    "float32": lambda X, y: (X.astype(np.float32), y.astype(np.float32), {"kernel": RBF}),
    "small integers": lambda X, y: ((X * 40).astype(np.int8), y, {"kernel": dg.Polynomial(2)}),
    "read-only": lambda X, y: (np.broadcast_to(X, X.shape), np.broadcast_to(y, y.shape), {}),
}
LOSSES = ["hard-svm", "soft-svm", "svr", "squared-hinge", "one-class", "logistic", "kernel-ridge"]


def assert_true(report):
    json.dumps(report.to_dict(), allow_nan=False)
    assert "nan" not in str(report).lower().split()
    assert report.verdict != "not-optimal"
    oracle = Oracle(report.problem)
    if report.verdict == "infeasible":
        assert oracle.is_ray(report.ray)
    elif report.primal is not None:
        value, violation = oracle.primal(report.point)
        assert violation == 0
        assert Fraction(report.dual) <= value <= Fraction(report.primal)
    if report.verdict == "optimal":
        assert report.relative_gap <= 1e-9
        assert oracle.infeasibility(exact(report.point.beta)) < 2e-9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("route", [dg.verify, dg.solve])
@pytest.mark.parametrize("model", LOSSES)
@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_true(case, model, route):
    X, y, settings = CASES[case](*random_data(model, 0, N=8))
    if "C" not in MODELS[model].parameters:
        settings.pop("C", None)
    report = route(make_problem(model, X, y, **settings))
    assert_true(report)
    beyond_float64 = (model, case) == ("hard-svm", "polynomial underflow")
    assert report.verdict != "undecided" or beyond_float64 or model == "logistic"


@pytest.mark.parametrize("route", [dg.verify, dg.solve])
@pytest.mark.parametrize(("model", "optimum"), [("svr", 0), ("one-class", 0.5), ("ridge", 1)])
def test_one_row(model, optimum, route):
    report = route(make_problem(model, [[2]], [3]))
    assert report.verdict == "optimal"
    assert report.dual <= optimum <= report.primal
