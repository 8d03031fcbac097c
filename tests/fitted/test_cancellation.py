"""A proved optimum whose scores float64 cannot add up is not used to predict in silence."""

import warnings

import numpy as np
import pytest

import dualgap as dg
from dualgap.cli import main
from dualgap.estimators import SVR
from dualgap.fitted.predictor import Predictor

pytestmark = pytest.mark.filterwarnings("error")
YEARS, CUBIC = np.arange(2000.0, 2020)[:, None], dg.Polynomial(3, gamma=1, coef0=1)
Y = np.sin(np.arange(20) / 3)


def routes(X, folder):
    report = dg.solve(dg.svr(X, Y, kernel=CUBIC))
    assert report.verdict == "optimal"
    dg.save(report, folder / "model")
    selection = dg.select(X, Y, model="svr", kernel=CUBIC, C=[1], cv=2)
    return report, [report, dg.load(folder / "model"), SVR(kernel=CUBIC).fit(X, Y), selection]


def test_each_route_refuses_and_its_advice_works(tmp_path):
    for model in routes(YEARS, tmp_path)[1]:
        with pytest.raises(dg.InputError, match=r"cancel.*centre and scale the features"):
            model.predict(YEARS)
    report, models = routes(scaled := (YEARS - 2010) / 10, tmp_path)
    for model in models:
        np.testing.assert_allclose(model.predict(scaled), report.scores, atol=1e-6)


@pytest.mark.parametrize("takes_gram", [False, True])
def test_it_warns_before_it_refuses_and_a_large_score_bears_more(takes_gram):
    def scores(size, b=0.0):
        weights, intercepts, ones = np.array([[size], [-size]]), np.array([b]), np.ones((2, 1))
        if takes_gram:
            return Predictor(weights, intercepts, takes_gram=True).scores(ones.T)
        return Predictor(weights, intercepts, dg.Gaussian(1), ones).scores(ones[:1])

    assert scores(1e10) == 0 and scores(1e15, b=1e6) == 1e6
    with pytest.warns(RuntimeWarning, match="about 0.0002 of their size"):
        assert scores(1e12) == 0
    with pytest.raises(dg.InputError, match="cancel"):
        scores(1e15)


def test_the_command_warns_in_one_line(tmp_path, capsys):
    warnings.simplefilter("default")
    dg.save(dg.solve(dg.svr(YEARS - 1950, Y, kernel=CUBIC)), tmp_path / "model")
    (tmp_path / "rows").write_text("0 1:55\n0 1:60\n")
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "rows")]) == 0
    said = capsys.readouterr().err
    assert said.count("dualgap: warning: the terms of these scores cancel") == 1 and ".py" not in said
