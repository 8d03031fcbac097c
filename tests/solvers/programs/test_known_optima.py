"""`dg.verify` on programs whose optimum is known apart from it."""

import json

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from benchmarks.program_cases import nested_program, public_program
from dualgap.core.models import CONVEX, MODELS
from dualgap.formulations.lookup import form_names
from tests.examples import random_problem
from tests.shared import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
x, t = cp.Variable(3), cp.Variable()
rng = np.random.default_rng(0)
A, y = rng.normal(size=(30, 3)), rng.normal(size=30)


@pytest.mark.parametrize("seed", range(30))
def test_a_nested_lp_or_qp_gets_its_exact_optimum(seed):
    problem, truth = nested_program(seed, polyhedral=True)
    assert dg.verify(problem, exact=True).exact.objective == truth


@pytest.mark.parametrize("seed", range(60))
def test_nested_atoms_are_bounded_truly_and_closely(seed):
    problem, truth = nested_program(seed, polyhedral=False)
    report = dg.verify(problem)
    assert report.verdict == "optimal"
    assert report.bounds[0] - 1e-13 * abs(truth) <= truth <= report.bounds[1] + 1e-13 * abs(truth)


FORMS = [(model, form) for model in CONVEX for form in (*form_names(MODELS[model]), None)]


@pytest.mark.parametrize("kernel", [dg.Linear(), dg.Gaussian(0.5)], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(("model", "form"), FORMS)
def test_two_independent_proofs_agree(model, form, kernel):
    """The C form's optimum from the model's verifier, and each formulation's as a plain program."""
    problem = random_problem(model, 0, kernel, C=2, N=16)  # then λ/N and 1/N are not rounded
    own = dg.solve(problem)
    formulation = dg.dual(problem) if form is None else dg.primal(problem, form)
    report = dg.verify(formulation.cvxpy)
    assert report.verdict == "optimal"
    low, high = (formulation.scale * end for end in report.bounds)
    allowed = 0 if problem.is_linear else 1e-12 * own.primal  # K and its factor are rounded
    if form == "norm-bound":  # R is ‖w‖² for a w that is itself only near the optimum
        low, high = (own.w_norm**2 / 2 + problem.C * end for end in report.bounds)
        allowed = 1e-12 * own.primal
    assert low - allowed <= own.primal and own.dual <= high + allowed


def public_cases():
    path = SHARED / "cases" / "programs" / "expected.json"
    cases = json.loads(path.read_text("utf-8")) if path.exists() else [{"file": "none"}]
    return [pytest.param(case, id=case["file"]) for case in cases if case["file"].split("-")[-1] not in SLOW]


SLOW = {
    f"{name}.npz" for name in ("QFORPLAN", "QSCSD6", "GOULDQP3", "QSCORPIO", "qual", "vol1")
}  # in the benchmark


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("case", public_cases())
def test_public_lps_and_qps(case):
    problem = public_program(SHARED / "cases" / "programs" / case["file"])
    if "VALUES" in case["file"]:
        with pytest.raises(dg.InputError, match="not convex"):
            dg.verify(problem)
        return
    report = dg.verify(problem)
    if "scorpion" in case["file"]:  # feasible only in the decimals of its file
        assert report.verdict == "infeasible" and report.violation < 1e-16
        return
    assert report.verdict == case["status"]
    if report.verdict == "optimal":
        assert report.bounds == pytest.approx([case["objective"]] * 2, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_matter(unit):
    distance = np.linalg.lstsq(A, y)[1][0] ** 0.5
    for objective, constraints, truth in [
        (cp.Minimize(unit * cp.norm(A @ x - y)), [], unit * distance),
        (cp.Minimize(cp.norm(A @ x - unit * y)), [], unit * distance),
        (cp.Minimize(cp.norm(unit * A @ x - y)), [], distance),
        (cp.Maximize(cp.sum(x)), [cp.sum_squares(x) <= unit**2], unit * 3**0.5),
        (cp.Maximize(unit * cp.sum(cp.entr(x))), [cp.sum(x) == 1], unit * np.log(3)),
    ]:
        report = dg.verify(cp.Problem(objective, constraints))
        assert report.verdict == "optimal"
        assert report.bounds == pytest.approx((truth, truth), rel=2e-7, abs=0)


@pytest.mark.parametrize("end", [-60, -25, 22, 30, 60])
def test_an_exponential_far_from_one(end):
    for objective, constraint, truth in [
        (cp.Minimize(cp.exp(t)), t >= end, np.exp(end)),
        (cp.Maximize(cp.log(t)), t <= np.exp(end), end),
    ]:
        report = dg.verify(cp.Problem(objective, [constraint]))
        assert report.verdict == "optimal"
        assert report.bounds == pytest.approx((truth, truth), rel=2e-7, abs=0)


def test_a_singular_form_in_a_constraint():
    report = dg.verify(
        cp.Problem(cp.Maximize(cp.sum(x) + x[0]), [cp.quad_form(x, np.ones((3, 3))) <= 4, x[0] <= 1])
    )
    assert report.verdict == "optimal" and report.bounds[0] <= 3 <= report.bounds[1]


def test_equations_too_many_for_a_dense_solve():
    """Least absolute deviations couples every row; its optimum on a constant is at the median."""
    targets, w = np.random.default_rng(1).normal(size=1201), cp.Variable(30)
    problem = cp.Problem(cp.Minimize(cp.norm1(np.ones((1201, 30)) @ w - targets) + cp.norm(w[1:])))
    truth = np.abs(targets - np.median(targets)).sum()
    assert dg.verify(problem).bounds == pytest.approx((truth, truth), rel=1e-7)


def conflicts():
    S, far = cp.Variable((2, 2), PSD=True), [t >= -5, x <= 100]
    return {
        "linear": ([x >= 1, cp.sum(x) <= 0], far),
        "by a hair": ([3 * t >= 1, t <= 1 / 3], far[1:]),
        "a ball": ([cp.norm(x) <= 1, x[0] >= 2], far),
        "an exponential": ([cp.exp(t) <= x[0], x[0] <= -1], far),
        "semidefinite": ([cp.diag(S) == 1, S[0, 1] == 2], far),
        "one among many": ([t >= 1, t <= 0], [x[0] + n * t >= -n for n in range(40)]),
    }


@pytest.mark.parametrize("name", conflicts())
def test_a_conflict_holds_only_what_it_needs(name):
    needed, others = conflicts()[name]
    report = dg.verify(cp.Problem(cp.Minimize(cp.square(t)), others + needed))
    assert report.verdict == "infeasible" and report.violation > 0
    assert [constraint.id for constraint in report.conflict] == [constraint.id for constraint in needed]


@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        (cp.sum(x), [x[0] >= 0]),
        (cp.square(x[0]) + x[1], [x[2] == 1 + x[0]]),
        (-t, [cp.norm(x) <= t]),
        (t, [cp.exp(t) <= x[0]]),
        (cp.max(x), [cp.sum(x) <= 1]),
        (t * 1e-18 + cp.abs(x[0]), []),
    ],
    ids=str,
)
def test_an_unbounded_problem_comes_with_a_point_and_a_direction(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    report, values = dg.verify(problem), []
    assert report.verdict == "unbounded"
    for step in (0, 1e3, 1e6):
        for variable in problem.variables():
            variable.value = report.values[variable] + step * report.direction[variable]
        assert all(np.max(constraint.violation()) <= 1e-9 * (1 + step) for constraint in constraints)
        values.append(objective.value)
    assert values[0] > values[1] > values[2]


@pytest.mark.parametrize(
    ("objective", "constraints", "truth"),
    [
        (cp.exp(t), [], 0),
        (t, [cp.square(t) <= 0], 0),
        (-cp.log(t), [], -np.inf),
        (0, [cp.exp(t) <= 0], np.inf),
    ],
    ids=["not attained", "no interior", "unbounded without a direction", "infeasible without a ray"],
)
def test_where_no_proof_exists_it_is_undecided(objective, constraints, truth):
    report = dg.verify(cp.Problem(cp.Minimize(objective), constraints))
    low, high = report.bounds
    assert report.verdict == "undecided"
    assert (low is None or low <= truth) and (high is None or truth <= high)


def test_an_optimum_of_zero():
    exact = A @ np.array([1.0, 0, 0])
    assert dg.verify(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - exact)))).bounds == (0, 0)
    assert dg.verify(cp.Problem(cp.Minimize(cp.exp(t))), atol=1e-9).verdict == "optimal"
    assert dg.verify(cp.Problem(cp.Minimize(1))).bounds == (1, 1)


def test_no_time_is_no_proof():
    report = dg.verify(cp.Problem(cp.Minimize(cp.norm(A @ x - y))), max_time=0)
    assert (report.verdict, report.stopped_by) == ("undecided", "max_time")
