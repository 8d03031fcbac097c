import functools
import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.core.kernels import KERNELS
from dualgap.core.models import MODELS, PARAMETERS, WITH_DUAL
from dualgap.core.problem import make_problem
from tests.derive.correct_duals import STYLES, hard, soft_maximum, svr_two_multipliers
from tests.derive.wrong_duals import CLASSIC, SUBTLE, soft, swapped, unprovable

THREE = {"X": [[0], [1], [3]], "y": [-1, 1, 1], "C": 0.5}


def reproduced(report, **namespace):
    exec(report.snippet, namespace)
    return namespace["result"]


@pytest.mark.parametrize("name", CLASSIC | SUBTLE)
def test_a_wrong_dual_is_refuted_and_its_snippet_shows_it(name):
    model, dual, diagnoses = (CLASSIC | SUBTLE)[name]
    recover = (lambda up, down: up - down) if dual is swapped else None
    report = dg.check_dual(dual, against=model, recover=recover)
    assert report.verdict == "refuted"
    assert report.diagnosis in diagnoses.split()
    assert report.n_samples <= (11 if name == "ten samples at most" else 4)
    again = reproduced(report)
    assert (again.verdict, again.diagnosis) == ("refuted", report.diagnosis)
    assert (again.expected, again.found) == pytest.approx((report.expected, report.found))
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["verdict"] == "refuted"


def test_both_objectives_are_given():
    # Two points a unit apart: α = (a, a) gives 2a − a²/2, so 3/2 at a = C = 1, and 2 at a = 2 with no bound.
    report = dg.check_dual(lambda X, y: soft(X, y, None), data={"X": [[0], [1]], "y": [-1, 1], "C": 1})
    assert (report.expected, report.found) == pytest.approx((1.5, 2))
    assert all(part in str(report) for part in ("too high", "missing", "does not ask for C", "1.5"))
    assert not report


@pytest.mark.parametrize("style", range(len(STYLES)), ids=[f"{s[0].__name__} {s[1]}" for s in STYLES])
def test_no_false_alarm_on_a_correct_dual(style):
    dual, model, recover = STYLES[style]
    report = dg.check_dual(dual, model, recover=recover, seed=style, examples=10)
    assert report.verdict == "no-counterexample", report
    assert report.examples >= 30


@pytest.mark.parametrize("model", WITH_DUAL)
def test_every_model_passes_its_own_parameters(model):
    names = MODELS[model].parameters

    def dual(X, y, **given):
        return dg.dual(make_problem(model, X, y, **{name: given[name] for name in names}))

    assert dg.check_dual(dual, model, data=THREE)
    for name in names:
        first, other = PARAMETERS[name].examples[:2]
        fixed = functools.partial(lambda wrong, X, y, **given: dual(X, y, **given | wrong), {name: first})
        assert dg.check_dual(fixed, model, parameters={name: [other]}).verdict == "refuted"
        assert dg.check_equivalent(model, model, data=THREE, parameters={name: [first, other]}).examples == 2


@pytest.mark.parametrize("kind", KERNELS.values())
def test_every_kernel_can_be_given(kind):
    data = THREE | {"kernel": kind(), "C": 1 / 64}
    assert reproduced(dg.check_dual(hard, data=data)).verdict == "refuted"
    assert dg.check_dual(hard, "hard-svm", data=data)


def test_the_sign_follows_the_sense_so_a_primal_is_no_dual():
    report = dg.check_dual(lambda X, y, C: dg.primal(dg.soft_svm(X, y, C=C)))
    assert report.diagnosis == "constant-factor"
    assert "-1 times" in report.reason


def test_the_problem_may_come_first_in_a_tuple():
    assert dg.check_dual(lambda X, y, C: (soft(X, y, C), "its variables"), data=THREE)


def test_a_jitter_named_eps_is_left_alone():
    def dual(X, y, C, eps=1e-9):
        return soft(X, y, C + eps)

    assert dg.check_dual(dual, data=THREE)


@pytest.mark.parametrize(
    "recover",
    [
        lambda problem: problem.var_dict["up"].value - problem.var_dict["down"].value,
        lambda problem, X: X.T @ (problem.var_dict["up"] - problem.var_dict["down"]),
        lambda down, up: {"beta": up.value - down.value},
        lambda values, X: (X.T @ (values["up"] - values["down"]), 99.0),
    ],
)
def test_each_way_to_write_recover_tells_a_swap(recover):
    data = {"X": [[0], [1], [3]], "y": [0, 1, 4], "epsilon": 0.25}
    assert dg.check_dual(svr_two_multipliers, "svr", recover=recover, data=data)
    assert "sign is reversed" in dg.check_dual(swapped, "svr", recover=recover, data=data).reason


def test_with_as_many_samples_as_features_recover_may_mean_either():
    check = functools.partial(dg.check_dual, soft_maximum, data={"X": [[2, 0], [1, 3]], "y": [1, -1]})
    assert check(recover=lambda alpha, y: y * alpha)
    assert check(recover=lambda alpha, X, y: X.T @ (y * alpha))
    assert check(recover=lambda alpha: alpha).diagnosis == "recovery"


def non_convex(X):
    return cp.Problem(cp.Maximize(cp.sum_squares(cp.Variable(len(X)))))


@pytest.mark.parametrize(
    ("dual", "recover", "cause"),
    [
        (lambda X: X[99], None, "IndexError"),
        (lambda X: exit(3), None, "SystemExit"),
        (lambda X: 5, None, "must return a cvxpy.Problem"),
        (non_convex, None, "not convex"),
        (lambda: cp.Problem(cp.Minimize(cp.Variable(integer=True))), None, "CLARABEL failed"),
        (lambda X, y, C, N: soft(X, y, C) if N < 4 else 1 / 0, None, "ZeroDivisionError"),
        (soft_maximum, lambda a, b: a, "name='a'"),
        (soft_maximum, lambda alpha: None, "must return w"),
    ],
)
def test_a_failure_is_inconclusive_with_its_cause(dual, recover, cause):
    report = dg.check_dual(dual, recover=recover, examples=0)
    assert report.verdict == "inconclusive"
    assert cause in report.reason


@pytest.mark.parametrize(("liars", "verdict"), [(1, "no-counterexample"), (3, "inconclusive")])
def test_solvers_that_are_wrong_raise_no_alarm(liars, verdict):
    errors = dict(zip(["CLARABEL", "OSQP", "SCS"][:liars], [1, 2, 4], strict=False))

    class Misreported(cp.Problem):
        def get_problem_data(self, solver, **options):
            objective = cp.Maximize(self.objective.expr + errors.get(solver, 0))
            return cp.Problem(objective, self.constraints).get_problem_data(solver, **options)

    def dual(X, y, C, is_refused=True):
        problem = soft(X, y, C)
        return Misreported(
            problem.objective, [*problem.constraints, *unprovable()] if is_refused else problem.constraints
        )

    assert dg.check_dual(dual, data=THREE).verdict == verdict
    assert dg.check_dual(functools.partial(dual, is_refused=False), data=THREE).proofs == 1


def unbounded_minimum():
    return cp.Problem(cp.Minimize(cp.Variable(name="w")))


def infeasible(sense):
    w = cp.Variable(name="w")
    return cp.Problem(sense(w), [w >= 1, w <= 0])


@pytest.mark.parametrize(
    ("check", "first", "second", "data"),
    [
        (dg.check_dual, lambda: infeasible(cp.Maximize), unbounded_minimum, None),
        (dg.check_dual, lambda: infeasible(cp.Maximize), lambda: infeasible(cp.Minimize), None),
        (
            dg.check_dual,
            lambda: cp.Problem(cp.Maximize(cp.Variable())),
            lambda: infeasible(cp.Minimize),
            None,
        ),
        (dg.check_dual, hard, "hard-svm", {"X": [[1], [1]], "y": [1, -1]}),
        (dg.check_equivalent, unbounded_minimum, unbounded_minimum, None),
        (dg.check_equivalent, "hard-svm", "hard-svm", {"X": [[1], [1]], "y": [1, -1]}),
    ],
)
def test_where_no_optimum_was_compared_it_is_inconclusive(check, first, second, data):
    report = check(first, second, data=data, examples=0)
    assert (report.verdict, report.examples) == ("inconclusive", 0)
    assert "infeasible or unbounded" in report.reason


@pytest.mark.parametrize(
    ("way_back", "note"),
    [
        (lambda w: (w, 0.0), None),
        (lambda w: {"w": w, "b": -0.75}, None),
        (lambda w: (w, 0.8), "b = 0.8, outside b_range, on 2 samples where the optimal b is -0.75 to 0.75"),
        (lambda w: (w, -99), "b = -99"),
        (lambda w: (w, np.inf), "b = inf"),
        (lambda w: (w, "none"), "b = nan"),
        (lambda w: {"w": w, "bias": 0}, "'bias'"),
        (lambda w: {"w": w, "beta": [7, 7]}, "returns 'beta'"),
    ],
)
def test_a_wrong_b_or_an_unknown_key_gets_a_note(way_back, note):
    # Both α are C, so w = 1/4, and both samples stay inside the margin while |b| ≤ 3/4.
    data = {"X": [[-1], [1]], "y": [-1, 1], "C": 1 / 8}
    report = dg.check_dual(soft_maximum, recover=lambda alpha, X, y: way_back(X.T @ (y * alpha)), data=data)
    assert report.verdict == "no-counterexample"
    assert len(report.to_dict()["notes"]) == (note is not None)
    assert note is None or note in str(report)


def test_a_right_b_gets_no_note_and_a_wrong_one_gets_one():
    def way_back(problem, y, sign):
        return y * problem.var_dict["alpha"].value, sign * problem.constraints[0].dual_value

    def dual(Q, y, C):
        alpha = cp.Variable(len(y), name="alpha", bounds=[0, C])
        return cp.Problem(cp.Maximize(cp.sum(alpha) - cp.quad_form(alpha, Q) / 2), [y @ alpha == 0])

    report = dg.check_dual(dual, recover=functools.partial(way_back, sign=1), examples=20)
    assert report and "b_range" not in str(report)
    assert "b_range" in str(dg.check_dual(dual, recover=functools.partial(way_back, sign=-1), examples=0))


def test_parameters_are_tried_on_the_given_data():
    def capped(X, y, C, most=1):
        return soft(X, y, min(C, most))

    check = functools.partial(dg.check_dual, capped, data=THREE)
    assert check(parameters={"C": [0.25, 1], "most": [1, 2]}).examples == 4
    assert check(parameters={"C": [1, 4]}).data["C"] == 4
    assert check(parameters={"lam": [1 / 8]}).data["C"] == 4
    assert reproduced(check(parameters={"most": [1, 0.25]})).verdict == "refuted"
    assert check(parameters={"mots": [0.25]}).notes == ("no function asks for 'mots'",)
    assert not dg.check_equivalent("hard-svm", "soft-svm", data=THREE | {"C": 9}, parameters={"C": [9, 0.1]})


def quantile(X, y, C, tau):
    w = cp.Variable(X.shape[1])
    errors = cp.maximum(tau * (y - X @ w), (tau - 1) * (y - X @ w))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(errors)))


def quantile_dual(K, y, C, tau):
    beta = cp.Variable(len(y), bounds=[C * (tau - 1), C * tau])
    return cp.Problem(cp.Maximize(y @ beta - cp.quad_form(beta, K) / 2))


def test_against_a_primal_of_ones_own():
    check = functools.partial(
        dg.check_dual, against=quantile, parameters={"tau": [0.2, 0.9]}, task="regression", examples=5
    )
    assert "only against a model" in str(check(quantile_dual, recover=lambda beta: (beta, 1.0), examples=0))
    assert check(quantile_dual, recover=lambda beta: beta).verdict == "no-counterexample"
    mirrored = check(lambda K, y, C, tau: quantile_dual(K, y, C, 1 - tau))
    assert reproduced(mirrored).verdict == mirrored.verdict == "refuted"
    assert check(quantile_dual, recover=lambda beta, X: 1.1 * X.T @ beta).diagnosis == "recovery"


def test_against_a_primal_that_is_a_maximum():
    def primal(X, y, C):
        return soft(X, y, C)

    assert dg.check_dual(lambda X, y, C: dg.dualize(soft(X, y, C)), primal, data=THREE)
    assert (
        dg.check_dual(lambda X, y, C: dg.dualize(soft(X, y, C / 2)), primal, data=THREE).diagnosis
        == "too-low"
    )


def test_a_snippet_copies_closures_and_names_what_it_cannot_copy():
    factor = 2
    assert reproduced(dg.check_dual(lambda X, y, C: soft(X, y, C * factor))).verdict == "refuted"
    assert reproduced(dg.check_dual(functools.partial(soft, half=1))).verdict == "refuted"
    curved = THREE | {"kernel": dg.Gaussian(Fraction(1, 3))}
    assert reproduced(dg.check_dual(hard, data=curved)).data["kernel"] == curved["kernel"]
    total = cp.sum  # its __name__ is that of a class, which takes no list
    assert reproduced(dg.check_dual(lambda X, y, C: soft(X, y, total([C, C])))).verdict == "refuted"
    typed = {"soft": soft}
    exec("def mine(X, y): return soft(X, y, None)", typed)
    assert reproduced(dg.check_dual(typed["mine"]), mine=typed["mine"]).verdict == "refuted"


def test_it_is_repeatable_quiet_and_leaves_nothing_behind(tmp_path, monkeypatch, capfd):
    def careless(X, y, C):
        X *= 2
        return soft(X, y, C)

    monkeypatch.chdir(tmp_path)
    state = np.random.get_state()[1].copy()
    with warnings.catch_warnings(action="error"):
        serial = dg.check_dual(careless)
    with ThreadPoolExecutor(2) as pool:
        assert [str(report) for report in pool.map(dg.check_dual, [careless] * 2)] == [str(serial)] * 2
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize(
    ("dual", "options", "message"),
    [
        (soft_maximum, {"against": "svn"}, "unknown model"),
        (soft_maximum, {"against": "pla"}, "has no dual"),
        (lambda X, labels: None, {}, "asks for 'labels'"),
        (cp.Problem(cp.Minimize(0)), {}, "must be a function"),
        (soft_maximum, {"seed": -1}, "seed"),
        (soft_maximum, {"data": {"X": [[1]]}}, "dict of X, y"),
        (soft_maximum, {"data": THREE | {"kernel": dg.Gaussian(1)}}, "ask for K"),
        (soft_maximum, {"parameters": {"C": []}}, "must list values"),
    ],
)
def test_bad_input_is_refused(dual, options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.check_dual(dual, **options)


@pytest.mark.parametrize(("b", "is_right"), [(0.75, True), (None, True), (0.8, False), (-99, False)])
def test_a_b_in_a_dict_is_checked(b, is_right):
    data = {"X": [[-1], [1]], "y": [-1, 1], "C": 1 / 8}  # any |b| ≤ 3/4 is optimal
    for against in ("soft-svm", lambda X, y, C: dg.primal(dg.soft_svm(X, y, C))):
        for recover in (lambda: {"b": b}, lambda alpha, y: {"beta": y * alpha, "b": b}):
            report = dg.check_dual(soft_maximum, against, recover=recover, data=data)
            assert (bool(report), report.diagnosis) == (is_right, None if is_right else "recovery")


def test_a_beta_that_differs_from_ours_but_is_optimal_gets_a_note():
    twins = {"X": [[0], [3], [3]], "y": [-1, 1, 1]}  # the copies share α = 2/9
    ours = dg.solve(dg.soft_svm(**twins, C=1)).beta
    other = np.array([-2, *((0, 2) if ours[1] > ours[2] else (2, 0))]) / 9
    assert "α is not unique" in str(dg.check_dual(soft_maximum, recover=lambda: other, data=twins))
    assert not dg.check_dual(soft_maximum, recover=lambda: ours, data=twins).notes


def test_sample_weights_are_tried_where_the_dual_takes_them():
    def weighted(X, y, C, sample_weight, power=1):
        return soft(X, y, C * sample_weight**power)

    assert "sample weights" in dg.check_dual(weighted, examples=0).tried
    report = dg.check_dual(functools.partial(weighted, power=0))
    assert report.differences == ("the bound α ≤ C should be α ≤ C·sample_weight",)
    assert reproduced(report).verdict == "refuted"


def test_the_result_says_what_was_tried_and_what_was_not():
    linear, kernel = (dg.check_dual(STYLES[n][0], examples=2) for n in (0, 1))
    assert "kernels other than the linear" in linear.not_tried[0]
    assert "kernels: Linear, Gaussian, Polynomial" in kernel.tried
    assert all(
        words in str(kernel) for words in ("N from 2 to 120", "sample weights", "more than two classes")
    )
    assert f"both optima proved on {kernel.proofs}" in kernel.to_dict()["tried"]
