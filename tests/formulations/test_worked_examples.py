"""The worked examples of lectures 4 to 6."""

from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.problem import make_problem
from dualgap.formulations.lookup import form_names

SIX = ([0, 3, 4, 6, 7, 10], [-1, -1, 1, -1, 1, 1])
TWO = ([1, -1], [1, -1])
AROUND_ZERO = ([-2, -1, 0, 1, 2, 3], [-1, -1, 1, -1, 1, 1])
LINE = ([1, 2, 3], [1, 2, 3])

EXACT = [
    (
        "soft-svm",
        SIX,
        {"C": F("1")},
        {
            "objective": "25/8",
            "w": "1/2",
            "b_range": "-5/2 -5/2",
            "alpha": "0 5/8 1 1 5/8 0",
            "xi": "0 0 3/2 3/2 0 0",
        },
    ),
    (
        "soft-svm",
        SIX,
        {"C": F("1/20")},
        {"objective": "1/5", "w": "1/5", "b_range": "-1 -1", "alpha": "1/100 1/20 1/20 1/20 1/20 1/100"},
    ),
    (
        "soft-svm",
        SIX,
        {"C": F("1/5")},
        {"objective": "18/25", "w": "2/5", "b_range": "-11/5 -9/5", "alpha": "0 1/5 1/5 1/5 1/5 0"},
    ),
    (
        "soft-svm",
        SIX,
        {"C": F("100")},
        {"objective": "2401/8", "w": "1/2", "b_range": "-5/2 -5/2", "alpha": "0 401/8 100 100 401/8 0"},
    ),
    ("soft-svm", ([0, 4, 6, 7, 10], [-1, 1, -1, 1, 1]), {"C": F("1")}, {"w": "2/7", "b_range": "-1 -1"}),
    ("soft-svm", ([0, 3, 6, 7, 10], [-1, -1, -1, 1, 1]), {"C": F("1")}, {"w": "1", "b_range": "-7 -6"}),
    ("soft-svm", ([0, 3, 4, 7, 10], [-1, -1, 1, 1, 1]), {"C": F("1")}, {"w": "1", "b_range": "-4 -3"}),
    (
        "soft-svm",
        ([0, 3, 4, 6, 10], [-1, -1, 1, -1, 1]),
        {"C": F("1")},
        {"w": "2/7", "b_range": "-13/7 -13/7"},
    ),
    ("soft-svm", TWO, {"C": F("1")}, {"objective": "1/2", "w": "1", "b_range": "0 0", "alpha": "1/2 1/2"}),
    (
        "soft-svm",
        TWO,
        {"C": F("1/4")},
        {"objective": "3/8", "w": "1/2", "b_range": "-1/2 1/2", "alpha": "1/4 1/4"},
    ),
    (
        "soft-svm",
        AROUND_ZERO,
        {"C": F("1")},
        {"objective": "26/9", "w": "2/3", "b_range": "-1/3 -1/3", "alpha": "0 5/9 1 1 5/9 0"},
    ),
    ("soft-svm", AROUND_ZERO, {"C": F("1/10")}, {"objective": "2/5", "w": "2/5", "b_range": "-1/5 -1/5"}),
    (
        "kernel-ridge",
        ([-1, 0, 1], [1, 0, 1]),
        {"lam": F("1"), "kernel": dg.Polynomial(2, 1, 1)},
        {"beta": "1/4 -1/4 1/4"},
    ),
    (
        "kernel-ridge",
        ([-1, 1], [-1, 1]),
        {"lam": F("1"), "kernel": dg.Polynomial(2, 1, 1)},
        {"beta": "-1/5 1/5"},
    ),
    ("kernel-ridge", LINE, {"lam": F("1")}, {"beta": "1/15 2/15 1/5"}),
    (
        "svr",
        LINE,
        {"C": F("1"), "epsilon": F("1/2")},
        {"objective": "1/8", "w": "1/2", "b_range": "1 1", "beta": "-1/4 0 1/4"},
    ),
    (
        "svr",
        LINE,
        {"C": F("1/10"), "epsilon": F("1/2")},
        {"objective": "2/25", "w": "1/5", "b_range": "13/10 19/10", "beta": "-1/10 0 1/10"},
    ),
    ("svr", LINE, {"C": F("1"), "epsilon": F("0")}, {"objective": "1/2", "w": "1", "b_range": "0 0"}),
]
TO_THREE_DECIMALS = [
    ("soft-svm", AROUND_ZERO, {"C": F("1"), "kernel": dg.Gaussian(1)}, {"alpha": "0.650 1 1 1 1 0.650"}),
    (
        "logistic",
        AROUND_ZERO,
        {"C": F("1")},
        {"w": "0.767", "b_range": "-0.384 -0.384", "alpha": "0.128 0.240 0.595 0.595 0.240 0.128"},
    ),
    (
        "kernel-logistic",
        AROUND_ZERO,
        {"lam": F("1/2"), "kernel": dg.Gaussian(1)},
        {"beta": "-0.374 -0.406 0.464 -0.464 0.406 0.374"},
    ),
    (
        "kernel-logistic",
        AROUND_ZERO,
        {"lam": F("1/20"), "kernel": dg.Gaussian(1)},
        {"beta": "-1.272 -1.912 2.682 -2.682 1.912 1.272"},
    ),
]


def build(model, data, settings):
    return make_problem(model, [[x] for x in data[0]], data[1], **settings)


def assert_close(report, expected, tolerance):
    assert report.verdict == "optimal"
    for name, text in expected.items():
        found = getattr(report, {"objective": "primal", "xi": "slack"}.get(name, name))
        np.testing.assert_allclose(found, [float(F(value)) for value in text.split()], rtol=0, atol=tolerance)


@pytest.mark.parametrize(("model", "data", "settings", "expected"), EXACT)
def test_every_form_and_the_fast_route_give_the_exact_figures(model, data, settings, expected):
    problem = build(model, data, settings)
    for form in form_names(problem.model):
        assert_close(dg.verify(problem, form=form, check_lambda=False), expected, 1e-9)
    assert_close(dg.solve(problem), expected, 1e-9)


@pytest.mark.parametrize(("model", "data", "settings", "expected"), EXACT)
def test_exact_proofs_give_the_fractions(model, data, settings, expected):
    exact = dg.verify(build(model, data, settings), exact=True, check_lambda=False).exact
    assert exact.enclosure[0] == exact.enclosure[1]
    for name, text in expected.items():
        found = getattr(exact, {"xi": "slack"}.get(name, name))
        assert np.ravel(found).tolist() == [F(value) for value in text.split()]


@pytest.mark.parametrize(("model", "data", "settings", "expected"), TO_THREE_DECIMALS)
def test_irrational_optima_are_enclosed(model, data, settings, expected):
    problem = build(model, data, settings)
    plain, proved = dg.verify(problem), dg.verify(problem, exact=True)
    assert_close(plain, expected, 1e-3)
    low, high = proved.exact.enclosure
    assert plain.dual < low < high < plain.primal
    assert high - low < 1e-20
    assert proved.exact.objective is None
    assert "rigorous enclosure" in str(proved)


def test_the_six_points_print_their_fractions():
    report = dg.verify(build("soft-svm", SIX, {}), exact=True)
    assert "25/8" in str(report)
    assert "α = (0, 5/8, 1, 1, 5/8, 0)" in str(report)
    assert report.to_dict()["exact"]["b_range"] == ["-5/2", "-5/2"]


@pytest.mark.parametrize("route", [dg.verify, dg.solve])
def test_the_six_points_have_no_hard_margin(route):
    report = route(build("hard-svm", SIX, {}))
    assert report.verdict == "infeasible"
    assert report.primal is None
    x, y = SIX
    assert min(report.ray) >= 0
    assert len(report.conflict) >= 3
    assert np.dot(report.ray, y) == 0 == np.dot(report.ray, np.multiply(x, y))


def test_the_lectures_own_ray_is_accepted():
    ray = [0, F(1, 2), 1, 1, F(1, 2), 0]
    assert dg.check(build("hard-svm", SIX, {}), alpha=ray).ray == tuple(ray)
