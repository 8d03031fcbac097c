"""A large cost does not excuse a wrong multiplier elsewhere. The right ones are the costs themselves."""

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg

x, y = cp.Variable(name="x"), cp.Variable(name="y")


def checked(cost, first=1, second=1, loose=0, floor=0, link=0):
    constraints = [x >= 1, y >= floor, x <= 3, x + y <= 9]
    multipliers = dict(zip(constraints, [first, second * cost, loose, link], strict=True))
    problem = cp.Problem(cp.Minimize(x + cost * y), constraints)
    return dg.check(problem, values={x: 1, y: floor}, multipliers=multipliers)


@pytest.mark.parametrize("floor", [0, 1])
class TestALargeCost:
    @pytest.mark.parametrize("wrong", [{"first": m} for m in (-1, 0, 2, 4)] + [{"loose": -1}, {"link": 1}])
    def test_excuses_no_other_multiplier(self, floor, wrong):
        assert checked(1e7, floor=floor, **wrong).at_fault == "dual"
        assert checked(1e13, floor=floor, **wrong).verdict == "undecided"

    @pytest.mark.parametrize("cost", [1e7, 1e13])
    def test_has_a_multiplier_that_is_right_to_tol(self, floor, cost):
        for factor in (1, 1 - 1.9e-6, 1 + 1.9e-6):  # the cost and the multiplier are its slope's two terms
            assert checked(cost, second=factor, floor=floor).verdict == "optimal"
        for factor in (1 - 2.1e-6, 1 + 2.1e-6):
            assert checked(cost, second=factor, floor=floor).at_fault == "dual"


@pytest.mark.parametrize(
    ("error", "verdict"), [(1e-4, "optimal"), (3e-4, "undecided"), (0.04, "undecided"), (0.2, "not-optimal")]
)
def test_the_two_margins_where_costs_are_far_apart(error, verdict):
    assert checked(1e7, first=1 + error).verdict == verdict
    assert checked(1e7, loose=-0.9 * error).verdict == verdict


@pytest.mark.parametrize("seed", range(3))
def test_a_solvers_multipliers_pass_among_uneven_costs(seed):
    rng, z = np.random.default_rng(seed), cp.Variable(20)
    rows = [rng.uniform(size=(8, 20)) @ z >= 1, z >= 0]
    problem = cp.Problem(cp.Minimize(np.logspace(-2, 1, 20) @ z + cp.norm(z)), rows)
    problem.solve(solver="CLARABEL")
    multipliers = {row: row.dual_value for row in rows}
    assert dg.check(problem, values={z: z.value}, multipliers=multipliers).verdict == "optimal"


def test_a_scalar_that_is_not_a_number():
    with pytest.raises(dg.InputError, match=r"^the value of x is NaN; give a finite number$"):
        dg.check(cp.Problem(cp.Minimize(x), [x >= 1]), values={x: np.nan})


def test_a_semidefinite_multiplier_is_judged_by_its_least_eigenvalue():
    S = cp.Variable((3, 3), symmetric=True)
    cone = S >> np.eye(3)
    problem = cp.Problem(cp.Minimize(cp.trace(S)), [cone])
    report = dg.check(problem, values={S: np.eye(3)}, multipliers={cone: np.diag([1, 1, -2])})
    assert report.reason.endswith("is outside the dual cone, by 2")


@pytest.mark.parametrize("cost", [1e7, -1e7])
@pytest.mark.parametrize("value", [5, -5])
def test_the_multiplier_of_an_equality_has_either_sign(cost, value):
    first, second = x >= 1, y == value
    problem = cp.Problem(cp.Minimize(x + cost * y), [first, second])
    for given, verdict in ((1, "optimal"), (2, "not-optimal")):
        multipliers = {first: given, second: -cost * (1 + 1e-6)}
        assert dg.check(problem, values={x: 1, y: value}, multipliers=multipliers).verdict == verdict
