"""The derived duals of dualgap's own models: proved equal to their primals, and written as on the slides."""

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.models import MODELS, WITH_DUAL
from dualgap.core.problem import make_problem
from dualgap.derive.building import Builder
from dualgap.derive.way_back import recoveries
from dualgap.formulations.lookup import form_names

FORMS = [(name, form) for name in (*WITH_DUAL, "platt") for form in form_names(MODELS[name])]
KERNELS = {"linear": dg.Linear(), "gaussian": dg.Gaussian(0.5)}


def problem_of(name, kernel="linear", N=9, seed=1, **more):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N, 2))
    y = X[:, 0] + rng.normal(size=N) * (name != "hard-svm")
    y = y if MODELS[name].task == "regression" else np.sign(y)
    has_C = "C" in MODELS[name].parameters
    return make_problem(name, X, y, kernel=KERNELS[kernel], C=2 + seed if has_C else None, **more)


def steps_of(problem, form=None):
    return {step.title: step.text for step in dg.dualize(dg.primal(problem, form)).steps}


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def assert_proved_equal(primal):
    reports = dg.verify(primal), dg.verify(dg.dualize(primal).cvxpy)
    assert [report.verdict for report in reports] == ["optimal", "optimal"]
    lows, highs = zip(*(report.bounds for report in reports), strict=True)
    assert max(lows) <= min(highs)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "form"), FORMS)
def test_strong_duality_is_proved_for_every_primal_form(name, form, kernel):
    weights = np.resize([1, 2, 0.5], 9) if kernel == "gaussian" and name != "hard-svm" else None
    assert_proved_equal(dg.primal(problem_of(name, kernel, sample_weight=weights), form).cvxpy)


@pytest.mark.parametrize("name", WITH_DUAL)
def test_strong_duality_is_proved_for_every_stated_dual(name):
    assert_proved_equal(dg.dual(problem_of(name)).cvxpy)


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_no_number_of_the_data_is_in_a_formula(name, form):
    first, second = (steps_of(problem_of(name, N=N, seed=seed), form) for N, seed in ((9, 1), (14, 5)))
    legend, other = first.pop("The data"), second.pop("The data")
    assert legend != other
    assert {line.split()[0] for line in lines(legend)} <= set("CλNνετRXyft")
    assert first == second


def test_the_soft_svm_as_in_lecture_4():
    steps = steps_of(problem_of("soft-svm"))
    assert list(steps) == [
        *("The primal", "The Lagrangian", "Stationarity", "Elimination", "The dual", "The data"),
        *("The kernel trick", "Complementary slackness", "The way back"),
    ]
    assert lines(steps["The dual"]) == ["maximise 𝟏ᵀα − ½‖Xᵀ(y∘α)‖²", "subject to yᵀα = 0", "0 ≤ α ≤ C"]
    assert lines(steps["The kernel trick"])[1:3] == ["with Q = Diag(y)·K·Diag(y)", "maximise 𝟏ᵀα − ½αᵀQ·α"]
    assert lines(steps["Complementary slackness"]) == ["α∘(1 − ξ − y∘(X·w + b)) = 0", "(C − α)∘ξ = 0"]
    way_back = ["w = Xᵀ(y∘α)", "b = y − X·w, where 0 < α < C (in any one row)"]
    assert lines(steps["The way back"])[:2] == way_back
    assert steps_of(problem_of("soft-svm"), "hinge")["The dual"] == steps["The dual"]


def test_svr_as_in_lecture_6():
    assert lines(steps_of(problem_of("svr", "gaussian"))["The kernel trick"])[1:] == [
        "maximise yᵀ(α^∧ − α^∨) − ε·𝟏ᵀ(α^∨ + α^∧) − ½(α^∧ − α^∨)ᵀK·(α^∧ − α^∨)",
        "subject to 𝟏ᵀ(α^∧ − α^∨) = 0",
        "0 ≤ α^∨ ≤ C",
        "0 ≤ α^∧ ≤ C",
    ]


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel_logistic_regression_has_the_entropy(kernel):
    steps = steps_of(problem_of("kernel-logistic", kernel))
    assert "maximise −½αᵀQ·α − αᵀln(α/C) − (C − α)ᵀln(1 − α/C)" in lines(steps["The kernel trick"])
    assert steps["The way back"] == "β = y∘α"


@pytest.mark.parametrize(("name", "form"), [pair for pair in FORMS if pair[0] != "platt"])
def test_the_way_back_gives_the_primal_solution(name, form):
    """Each formula is evaluated at the solved dual, in the rows where it claims to hold."""
    primal = dg.primal(problem_of(name, "gaussian" if "representer" in form else "linear", N=14), form).cvxpy
    derived, build = dg.dualize(primal), Builder()
    for problem in (primal, derived.cvxpy):
        problem.solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    solved = primal.var_dict | derived.cvxpy.var_dict

    def at_solution(value):
        build.built |= {own: solved[own.name] for own in value.unknowns}
        return build.expression(value).value

    checked = 0
    for recovery in recoveries(derived._dual):
        errors = np.abs(at_solution(recovery.value) - solved[recovery.unknown.name].value)
        holds = np.full(errors.shape, True)
        for condition in recovery.where:
            holds &= at_solution(condition.sides[1] - condition.sides[0]) > 1e-3
        assert (errors[holds] < 1e-3).all()
        checked += holds.sum()
    assert checked
