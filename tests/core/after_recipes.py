"""Run by test_recipes.py, on a copy of dualgap that has the manual's biased SVM and overlap kernel.

The two together are a weighted, linear soft SVM on one-hot features, which gives every expected value.
"""

import json
from contextlib import redirect_stdout
from io import StringIO

import cvxpy as cp
import numpy as np
from pytest import approx

import dualgap as dg
from dualgap.cli import main

rng = np.random.default_rng(0)
X = rng.integers(3, size=(30, 4))
y = np.where((X[:, 0] == 1) ^ (rng.random(30) < 0.2), 1, -1)
one_hot, weights = np.eye(3)[X].reshape(30, -1), np.where(y > 0, 3, 1)
expected = dg.solve(dg.soft_svm(one_hot, y, C=0.25, sample_weight=weights), exact=True)
problem = dg.biased_svm(X, y, C=0.25, rho=3, kernel=dg.Overlap())


def proofs():
    for route in (dg.verify, dg.solve):
        for same in (problem, dg.biased_svm(one_hot, y, C=0.25, rho=3)):
            report = route(same)
            assert report.verdict == "optimal"
            assert report.primal == approx(expected.primal, rel=2e-9)
            assert report.b_range == approx(expected.b_range)
            assert max(report.kkt.values()) < 1e-7
        assert route(problem, exact=True).exact.objective == expected.exact.objective
    assert dg.check(problem, alpha=expected.alpha).verdict == "optimal"
    assert dg.check(problem.with_parameters(rho=1), alpha=expected.alpha).verdict == "not-optimal"
    assert dg.check(problem.with_parameters(rho=9), alpha=expected.alpha).verdict == "not-optimal"


def command_and_files():
    np.savetxt("data.csv", np.column_stack([X, y]), "%d", ",", header="a,b,c,d,y", comments="")
    flags = "--model biased-svm -C 1/4 --rho 3 --kernel overlap --json --html page.html --save fit.model"
    with redirect_stdout(StringIO()) as printed:
        assert main(["fit", "data.csv", *flags.split()]) == 0
    result = json.loads(printed.getvalue())
    assert (result["rho"], result["kernel"]) == (3, {"name": "overlap"})
    assert result["primal"] == approx(expected.primal, rel=2e-9)
    assert dg.load("fit.model").decision_function(X) == approx(expected.scores, abs=1e-6)
    assert main(["audit", "fit.model", "data.csv"]) == 0


def selection():
    found = dg.select(X, y, model="biased-svm", kernel="overlap", C=[0.25], rho=[3], cv=3)
    assert found.reports[0].primal == approx(expected.primal, rel=2e-9)


def dual(K, y, C, rho):
    alpha = cp.Variable(len(y))
    objective = cp.sum(alpha) - cp.quad_form(cp.multiply(y, alpha), cp.psd_wrap(K)) / 2
    return cp.Problem(
        cp.Maximize(objective), [y @ alpha == 0, alpha >= 0, alpha <= C * np.where(y > 0, rho, 1)]
    )


def derivation():
    assert dg.check_dual(dual, against="biased-svm").verdict == "no-counterexample"
    unbiased = dg.check_dual(lambda K, y, C, rho: dual(K, y, C, 1), against="biased-svm")
    assert unbiased.verdict == "refuted"


if __name__ == "__main__":
    for part in (proofs, command_and_files, selection, derivation):
        part()
