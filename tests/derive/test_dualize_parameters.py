"""Duals of nested expressions, and duals that follow their Parameters."""

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.core.errors import InputError
from tests.derive.random_problems import RandomProblem

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:cvxpy", "ignore::UserWarning:tests")


def value(problem):
    return problem.solve(solver="CLARABEL")


def proved(problem):
    """cvxpy 1.9 solves some of these primals to wrong values, so the optimum is taken from a proof."""
    low, high = dg.verify(problem).bounds
    assert high - low < 1e-5
    return high


@pytest.mark.parametrize("seed", range(30))
def test_strong_duality_on_random_nested_expressions(seed):
    random = RandomProblem(seed)
    derived, following = dg.dualize(random.cvxpy), dg.dualize(random.cvxpy, keep_parameters=True).cvxpy
    optimum = proved(random.cvxpy)
    assert value(derived.cvxpy) == pytest.approx(optimum, rel=1e-5, abs=1e-5)
    assert derived.latex.isascii() and not derived.cvxpy.parameters()
    for parameter in random.parameters:
        parameter.value = parameter.value * 1.0625
    assert value(following) == pytest.approx(proved(random.cvxpy), rel=1e-5, abs=1e-5)
    assert value(derived.cvxpy) == pytest.approx(optimum, rel=1e-5, abs=1e-5)


def with_parameters():
    x, c, a = cp.Variable(3), cp.Parameter(nonneg=True, value=1), cp.Parameter(3, value=[1, -1, 1])
    P = cp.Parameter((3, 3), PSD=True, name="P", value=np.diag([1.0, 2, 1]))
    near, later = cp.sum_squares(x - [3, 1, -2]), {c: 2.5, a: np.array([0, 2, -3]), P: np.ones((3, 3))}
    return later, {
        "a function of it": [near + cp.sqrt(c) * cp.norm1(x) + cp.exp(a) @ cp.square(x)],
        "a denominator": [cp.quad_over_lin(x - 1, c) + a @ x],
        "huber's threshold": [near + cp.sum(cp.huber(x, c))],
        "signs at first": [near, cp.multiply(a, cp.multiply(a, x)) <= 1],
        "a factor that becomes 0": [cp.sum_squares(cp.multiply(a, x)) + cp.norm1(x - 1)],
        "a matrix": [near + cp.quad_form(x, P)],
        "a matrix in a constraint": [near, cp.quad_form(x, P) <= 1],
        "a loop": [near, *(a[n] * x[n] + x[n - 1] <= c for n in range(3))],
        "a bound": [near, x >= a, x <= 2 * c],
    }


@pytest.mark.parametrize("name", with_parameters()[1])
def test_the_dual_follows_kept_parameters(name):
    later, problems = with_parameters()
    objective, *constraints = problems[name]
    primal = cp.Problem(cp.Minimize(objective), constraints)
    fixed, following = (dg.dualize(primal, keep_parameters=keep) for keep in (False, True))
    before = value(primal)
    assert value(following.cvxpy) == pytest.approx(before, rel=1e-6) and following.latex.isascii()
    for parameter, changed in later.items():
        parameter.value = changed
    assert abs(value(primal) - before) > 0.01
    assert value(following.cvxpy) == pytest.approx(primal.value, rel=1e-6)
    assert value(fixed.cvxpy) == pytest.approx(before, rel=1e-6)


@pytest.mark.parametrize("atom", [cp.square, cp.exp, cp.logistic, lambda x: x**4])
def test_a_kept_weight_in_a_constraint_may_become_zero(atom):
    x, weight = cp.Variable(), cp.Parameter(nonneg=True, value=1)
    primal = cp.Problem(cp.Minimize(-x), [weight * atom(x) <= 1, x <= 3])
    following = dg.dualize(primal, keep_parameters=True).cvxpy
    weight.value = 0
    assert value(following) == pytest.approx(-3, abs=1e-3)


def test_a_parameter_that_shapes_the_dual_cannot_be_kept():
    x = cp.Variable(2)
    W, high = cp.Parameter(2, name="W", value=[1, 2]), cp.Parameter(2, value=[1, np.inf])
    for name, objective, *constraints in [
        ("Parameter W", cp.dotsort(x, W), x >= 1),
        ("infinite bound", -x[0], x <= high),
    ]:
        primal = cp.Problem(cp.Minimize(objective), constraints)
        assert value(dg.dualize(primal).cvxpy) == pytest.approx(value(primal))
        with pytest.raises(InputError, match=name):
            dg.dualize(primal, keep_parameters=True)
