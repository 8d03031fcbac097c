"""Each atom's conjugate, held against the proved optimum of the primal."""

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.core.errors import InputError
from tests.derive.random_problems import RandomProblem

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:cvxpy", "ignore::UserWarning:tests")


def value(problem):
    return problem.solve(solver="CLARABEL")


def atoms():
    """Convex functions of a vector x and a matrix M, finite where their entries are near 1."""
    P, G = np.array([[2.0, 1, 0], [1, 2, 1], [0, 1, 2]]), np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]])
    return {
        "exp": lambda x, M: cp.exp(x),
        "log": lambda x, M: -cp.log(x),
        "log1p": lambda x, M: -cp.log1p(M),
        "entr": lambda x, M: -cp.entr(x),
        "rel_entr": lambda x, M: cp.rel_entr(x, M[0]),
        "rel_entr to a constant": lambda x, M: cp.rel_entr(x, np.array([1, 2, 0.5])),
        "rel_entr of a constant": lambda x, M: cp.rel_entr(np.array([1, 2, 0.5]), x),
        "kl_div": lambda x, M: cp.kl_div(x, M[1]),
        "logistic": lambda x, M: cp.logistic(M),
        "log_sum_exp": lambda x, M: cp.log_sum_exp(x),
        "log_sum_exp by rows": lambda x, M: cp.log_sum_exp(M, axis=1, keepdims=True),
        "square": lambda x, M: cp.square(x),
        "sum_squares": lambda x, M: cp.sum_squares(M),
        "sum_squares by columns": lambda x, M: cp.sum_squares(M, axis=0),
        "squared pos": lambda x, M: cp.square(cp.pos(x)),
        "huber": lambda x, M: cp.huber(x, 0.75),
        "quad_form": lambda x, M: cp.quad_form(x, P),
        "singular quad_form": lambda x, M: cp.quad_form(x - 2, G),
        "quad_over_lin": lambda x, M: cp.quad_over_lin(M, x[0]),
        "even power": lambda x, M: x**4,
        "odd power": lambda x, M: M**3,
        "sqrt": lambda x, M: -cp.sqrt(x),
        "root": lambda x, M: -(x**0.25),
        "inv_pos": lambda x, M: cp.inv_pos(x),
        "norm2": lambda x, M: cp.norm(x),
        "norm3": lambda x, M: cp.norm(x, 3),
        "norms of columns": lambda x, M: cp.norm(M, axis=0),
        "frobenius": lambda x, M: cp.norm(M, "fro"),
        "norm_inf of rows": lambda x, M: cp.norm_inf(M, axis=1),
        "geo_mean": lambda x, M: -cp.geo_mean(x, [1, 1, 2]),
        "maximum": lambda x, M: cp.maximum(x, M[0], 1.5),
        "minimum": lambda x, M: -cp.minimum(x, 0.75),
        "cummax": lambda x, M: cp.cummax(M, axis=1),
        "sum_largest": lambda x, M: cp.sum_largest(M, 2),
        "lambda_max": lambda x, M: cp.lambda_max(P + cp.diag(x)),
        "lambda_min of a plain matrix": lambda x, M: -cp.lambda_min(M[:, :2]),
        "sigma_max": lambda x, M: cp.sigma_max(M),
        "normNuc": lambda x, M: cp.normNuc(M),
    }


def with_atom(name, place):
    x, M = cp.Variable(3, name="x"), cp.Variable((2, 3), name="M")
    x.value, M.value = np.ones(3), np.ones((2, 3))
    atom = atoms()[name](x, M)
    near = cp.sum_squares(x - [2, -0.5, 0.25]) + cp.sum_squares(M - np.array([[3, 1, -1], [0.5, 2, 2]]))
    if place == "constraint":
        return cp.Problem(cp.Minimize(near), [atom <= np.round(8 * atom.value + 1) / 8])
    weights = np.resize([1, 0, 2.5] if place == "in part" else [1, 0.5, 2.5], atom.shape)
    return cp.Problem(cp.Minimize(near + cp.sum(cp.multiply(weights, atom))))


def assert_strong_duality(primal):
    """The dual is one that `verify` takes, and both proved intervals lie around one number."""
    derived = dg.dualize(primal)
    (low, high), (dual_low, dual_high) = (dg.verify(own).bounds for own in (primal, derived.cvxpy))
    assert dual_low == pytest.approx(high, rel=1e-6, abs=1e-6)
    assert dual_high == pytest.approx(low, rel=1e-6, abs=1e-6)
    assert derived.latex.isascii()
    return derived


@pytest.mark.parametrize("place", ["objective", "constraint"])
@pytest.mark.parametrize("name", atoms())
def test_each_atom_under_a_constant_and_under_a_multiplier(name, place):
    assert_strong_duality(with_atom(name, place))


@pytest.mark.parametrize("name", atoms())
def test_each_atom_with_a_weight_of_zero(name):
    primal = with_atom(name, "in part")
    if name == "inv_pos":  # else the infimum is at the open end of its domain, which no solver reaches
        primal = cp.Problem(primal.objective, [primal.var_dict["x"] >= 0.125])
    assert value(dg.dualize(primal).cvxpy) == pytest.approx(value(primal), rel=1e-5)


def cones():
    x, t, M, S = cp.Variable(2), cp.Variable(2), cp.Variable((2, 2)), cp.Variable((2, 2), symmetric=True)
    near = cp.sum_squares(x - [3, 1]) + cp.sum_squares(t + 1) + cp.sum_squares(M + np.array([[1, 2], [0, 1]]))
    return near + cp.sum_squares(S - np.array([[1, 3], [3, 1]])), {
        "SOC": cp.SOC(t[0] + 2, x),
        "SOC by columns": cp.SOC(t + 2, M, axis=0),
        "SOC by rows": cp.SOC(t + 2, M, axis=1),
        "ExpCone": cp.ExpCone(x, np.ones(2), t),
        "PowCone3D": cp.PowCone3D(t + 2, M[0] + 3, x, 0.25),
        "PSD": S >> 0,
        "PSD of a plain matrix": M >> 0,
        "Lyapunov": np.array([[1, 2], [0, 1]]) @ S + S @ np.array([[1, 0], [2, 1]]) << np.eye(2),
    }


@pytest.mark.parametrize("name", cones()[1])
def test_a_cones_multiplier_is_cvxpys(name):
    objective, constraints = cones()
    primal = cp.Problem(cp.Minimize(objective), [constraints[name]])
    derived = assert_strong_duality(primal)
    value(primal), value(derived.cvxpy)
    own, expected = derived.multipliers[constraints[name]], constraints[name].dual_value
    for part, wanted in zip(own, expected, strict=True) if isinstance(own, list) else [(own, expected)]:
        assert np.ravel(part.value) == pytest.approx(np.ravel(wanted), abs=2e-3)


@pytest.mark.parametrize("seed", range(40))
def test_strong_duality_on_random_nested_expressions(seed):
    random = RandomProblem(seed)
    derived, following = dg.dualize(random.cvxpy), dg.dualize(random.cvxpy, keep_parameters=True).cvxpy
    optimum = value(random.cvxpy)
    assert value(derived.cvxpy) == pytest.approx(optimum, rel=1e-5, abs=1e-5)
    assert derived.latex.isascii() and not derived.cvxpy.parameters()
    for parameter in random.parameters:
        parameter.value = parameter.value * 1.0625
    assert value(following) == pytest.approx(value(random.cvxpy), rel=1e-5, abs=1e-5)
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
