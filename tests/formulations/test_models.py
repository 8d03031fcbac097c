"""What must hold for every convex model. A new model is tested by being listed."""

import json

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import dualgap as dg
from dualgap.api import verifying
from dualgap.core.kernels import KERNEL_PARAMETERS, KERNELS
from dualgap.core.models import CONVEX, MODELS, NU_FORMS, WITH_DUAL
from dualgap.core.problem import Problem, make_problem
from dualgap.formulations.lookup import form_names
from tests.examples import random_data, random_problem

every_model = pytest.mark.parametrize("model", WITH_DUAL)
with_C = pytest.mark.parametrize("model", [name for name in CONVEX if "C" in MODELS[name].parameters])
seeds, costs = st.integers(0, 10**6), st.sampled_from([0.03, 0.4, 1, 7, 60])
TYPICAL = {name: parameter.examples[0] for name, parameter in KERNEL_PARAMETERS.items()}
EVERY_KERNEL = [kind(**{name: TYPICAL[name] for name in kind.parameters}) for kind in KERNELS.values()]
kernels = st.sampled_from(EVERY_KERNEL)
few = settings(max_examples=5)


@every_model
@few
@given(seeds, kernels, costs)
def test_strong_duality_kkt_and_lambda(model, seed, kernel, C):
    report = dg.verify(random_problem(model, seed, kernel, C))
    assert report.verdict == "optimal"
    assert 0 <= report.relative_gap <= 1e-9
    assert max(report.kkt.values()) < 1e-7
    assert not any("exact" in step.step for step in report.route)
    if model not in ("hard-svm", *NU_FORMS):
        assert report.lambda_check.holds and report.lambda_check.distance < 1e-3


@pytest.mark.parametrize("seed", [1, 5, 7])
def test_a_smooth_loss_is_polished_past_the_gap_that_proves_it(seed):
    report = dg.verify(random_problem("logistic", seed, dg.Gaussian(0.4), 7))
    assert max(report.kkt.values()) < 1e-7


@every_model
@few
@given(seeds, kernels, costs)
def test_every_form_as_plain_cvxpy_has_the_same_optimum(model, seed, kernel, C):
    """No polish stands between the formulations and this comparison."""
    weights = np.random.default_rng(seed).uniform(0.5, 2, 24)
    problem = random_problem(model, seed, kernel, C, sample_weight=weights)
    optimum = dg.solve(problem)
    assert dg.dual(problem).cvxpy.solve(cp.CLARABEL) == pytest.approx(optimum.primal, rel=1e-5)
    for form in form_names(problem.model):
        formulation = dg.primal(problem, form)
        value = formulation.scale * formulation.cvxpy.solve(cp.CLARABEL)
        if form == "norm-bound":
            value = optimum.w_norm**2 / 2 + C * value
        else:
            found = formulation.recover()
            judged = dg.check(problem, w=found.w, coefficients=found.coefficients, b=found.b, tol=1e-5)
            assert judged.verdict == "optimal"
        assert value == pytest.approx(optimum.primal, rel=1e-5)


@with_C
def test_the_lambda_check_refutes_C_as_one_over_lambda(model, monkeypatch):
    report = dg.solve(random_problem(model, 0))
    monkeypatch.setattr(Problem, "lam", property(lambda problem: 1 / problem.C))
    assert verifying.lambda_check(report).holds is False


@every_model
@few
@given(seeds, kernels)
def test_each_spoiled_answer_is_noticed(model, seed, kernel):
    problem = random_problem(model, seed, kernel)
    best = dg.solve(problem)
    primal = {"w": best.w} if problem.is_linear else {"coefficients": best.coefficients}
    answer = {"beta": best.beta, "b": best.b, **primal}
    assert dg.check(problem, **answer).verdict == "optimal"

    moved = np.array(best.beta)
    moved[np.abs(moved).argmax()] *= 0.95
    spoiled = [
        ({"beta": moved}, "dual"),
        ({name: 1.01 * values + 0.01 for name, values in primal.items()}, "primal"),
    ]
    if problem.free_b:
        spoiled.append(({"b": best.b_range[1] + 0.01}, "primal"))
    for change, side in spoiled:
        report = dg.check(problem, **answer | change)
        assert (report.verdict, report.at_fault) == ("not-optimal", side)
        assert report.faults
        assert report.dual <= best.primal

    if problem.model.task != "one-class":
        y = np.array(problem.y)
        n = np.abs(best.beta * y).argmax()
        # A target must cross its score: on the same side, a piecewise linear loss keeps its optimum.
        y[n] = best.scores[n] - np.sign(best.beta[n]) if problem.model.task == "regression" else -y[n]
        flipped = make_problem(model, problem.X, y, kernel=kernel, **problem.parameters)
        assert dg.check(flipped, **answer).verdict in ("not-optimal", "infeasible")


@pytest.mark.parametrize("model", [name for name in WITH_DUAL if name != "hard-svm"])
@pytest.mark.parametrize("route", [dg.verify, dg.solve])
def test_a_weight_is_a_repeat_and_zero_is_absence(model, route):
    X, y = random_data(model, 1, N=12)
    weights = np.resize([0, 1, 2, 3, 1], 12)
    weighted = route(make_problem(model, X, y, kernel=dg.Gaussian(0.3), sample_weight=weights))
    repeated = route(make_problem(model, X.repeat(weights, 0), y.repeat(weights), kernel=dg.Gaussian(0.3)))
    assert weighted.verdict == "optimal"
    assert weighted.primal == pytest.approx(repeated.primal, rel=2e-9)
    assert not weighted.beta[weights == 0].any()
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-6)


@every_model
@pytest.mark.parametrize("kernel", EVERY_KERNEL, ids=str)
def test_every_kernel_is_solved_proved_exactly_and_saved(model, kernel, tmp_path):
    problem = random_problem(model, 6, kernel, N=10)
    fast, exact = dg.solve(problem), dg.solve(problem, exact=True)
    assert fast.verdict == exact.verdict == "optimal"
    low, high = exact.exact.enclosure
    assert fast.dual <= high and low <= fast.primal
    dg.save(fast, tmp_path / "model")
    np.testing.assert_allclose(
        dg.load(tmp_path / "model").decision_function(problem.X), fast.scores, atol=1e-9
    )


@every_model
def test_one_kernel_given_in_five_ways(model):
    X, y = random_data(model, 2)
    K = (1 + X @ X.T) ** 2
    expected = dg.verify(make_problem(model, X, y, kernel=dg.Polynomial(2, 1, 1)))
    for data, kernel, new in [
        (sparse.csr_matrix(X), dg.Polynomial(2, 1, 1), X),
        (X, K, K),
        (K, "precomputed", K),
        (X, lambda A, B: (1 + A @ B.T) ** 2, X),
    ]:
        report = dg.verify(make_problem(model, data, y, kernel=kernel), check_lambda=False)
        assert report.verdict == "optimal"
        assert report.primal == pytest.approx(expected.primal, rel=2e-9)
        np.testing.assert_allclose(report.decision_function(new), expected.scores, atol=1e-6)


@every_model
def test_a_report_has_the_documented_keys_and_views(model):
    report = dg.verify(random_problem(model, 3))
    result = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    keys = "verdict primal dual gap relative_gap b b_range beta w support kkt n_samples n_features route"
    assert set(keys.split()) <= set(result)
    assert sum(result["support"].values()) == len(result["beta"]) == len(report.to_frame()) == 24
    assert set(result["kkt"]) <= set(report.to_frame().columns)
    assert str(report).startswith("optimal: the optimum is")
    assert "<table>" in report._repr_html_()


@pytest.mark.parametrize(
    ("model", "form", "size"),
    [
        ("soft-svm", "slack", (3 + 1 + 24, 48)),
        ("svr", "two-slack", (3 + 1 + 48, 96)),
        ("hard-svm", "qp", (4, 24)),
    ],
)
def test_primal_sizes_are_the_lectures(model, form, size):
    assert dg.primal(random_problem(model, 0), form).size == size


def test_a_named_solver_is_judged_unrepaired():
    X, y = random_data("soft-svm", 4)
    problem = dg.soft_svm(X * 1e3, y, C=100)
    report = dg.verify(problem, solver="scs")
    assert report.verdict != "optimal"
    assert all("polish" not in step.step for step in report.route)
    assert report.dual <= dg.solve(problem).primal


def test_an_interior_point_answer_gets_the_roles_of_the_active_set():
    problem = random_problem("soft-svm", 5)
    raw = dg.verify(problem, solver="CLARABEL", tol=1e-6)
    assert raw.verdict == "optimal"
    assert raw.beta.all()
    assert raw.roles.tolist() == dg.verify(problem, exact=True).roles.tolist()
