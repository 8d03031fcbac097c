"""Each atom's conjugate, held against the proved optimum of the primal."""

import inspect

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.derive.algebra import Expression
from dualgap.derive.building import Builder
from dualgap.verifier.programs.reading import given_name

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
        "abs": lambda x, M: cp.abs(x),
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


class Solved:
    """Evaluates the formulas of a derivation at the solutions of the primal and the dual."""

    def __init__(self, primal):
        derived, self.build = dg.dualize(primal), Builder()
        value(derived.cvxpy), value(primal)
        self.dual, self.known = derived._dual, primal.var_dict | derived.cvxpy.var_dict
        defined = {own.defines: own.condition.sides[1] for own in self.dual.form.couplings if own.defines}
        self.meanings = self.dual.values | self.dual.form.written | defined

    def __call__(self, formula):
        formula = Expression.of(formula)
        while any(own in self.meanings for own in formula.unknowns):
            formula = formula.substituted(self.meanings)
        self.build.built |= {own: self.known[own.name] for own in formula.unknowns}
        return self.build.expression(formula).value


@pytest.mark.parametrize("name", atoms())
def test_the_written_atom_its_gradient_and_its_maximiser(name):
    primal = with_atom(name, "objective")
    at = Solved(primal)
    assert at(at.dual.form.objective) == pytest.approx(primal.value, rel=1e-6)
    for atom in at.dual.form.atoms:
        of, conjugacy = atom.operands, atom.conjugacy
        u, s = next((u, s) for u, s in zip(of.u, of.s, strict=True) if not u.is_constant)
        if conjugacy.gradient is not None:
            assert at(of.spread(of.t) * conjugacy.gradient) == pytest.approx(at(s), rel=1e-2, abs=1e-3)
        if conjugacy.maximiser is not None and not at.dual.is_singular(atom):
            is_inside = np.full(u.shape, True)
            for left, right in (own.sides for own in conjugacy.domain if own.relation == "≤"):
                is_inside &= at(right) - at(left) > 1e-3
            assert at(conjugacy.maximiser)[is_inside] == pytest.approx(at(u)[is_inside], rel=1e-2, abs=1e-3)


def dual_text(objective, *constraints, step=4):
    text = dg.dualize(cp.Problem(cp.Minimize(objective), list(constraints))).steps[step].text
    return [" ".join(line.split()[1:] if line[0] != " " else line.split()) for line in text.splitlines()]


def test_what_a_person_would_write():
    x, y, t = cp.Variable(6, name="x"), cp.Constant(np.arange(6.0), name="y"), cp.Constant(2, name="t")
    zero, fit = cp.Constant(0, name="m"), cp.sum_squares(y - x) / 2
    for atom, written, dual in [
        (cp.sum_squares(cp.pos(x)), "‖max(0, x)‖²", ["yᵀν − ½‖ν‖² − ‖ν‖²/(4·t)", "to ν ≥ 0"]),
        (cp.norm(x, 3), "‖x‖₃", ["yᵀν − ½‖ν‖²", "to ‖ν‖_(3/2) ≤ t"]),
        (cp.norm(x, 1.01), "‖x‖_(1.01)", ["yᵀν − ½‖ν‖²", "to ‖ν‖₁₀₁ ≤ t"]),
        (cp.sum(cp.maximum(x, zero)), "𝟏ᵀmax(m, x)", None),
        (cp.sum(cp.square(cp.maximum(x, zero))), "‖r₂‖²", None),
        (-cp.geo_mean(x), "geomean(x)", None),
        (-cp.geo_mean(x, [1, 1, 1, 1, 2, 2]), "geomean_(1/8, 1/8, 1/8, 1/8, 1/4, …)(x)", None),
    ]:
        assert dual_text(fit + t * atom, step=0)[0].endswith(f"t·{written}")
        assert dual is None or dual_text(fit + t * atom) == dual


def test_a_singular_form_gives_no_way_back():
    x, G = cp.Variable(2, name="x"), np.ones((2, 2))
    derived = dg.dualize(cp.Problem(cp.Minimize(cp.quad_form(x, G)), [x[0] + 2 * x[1] >= 1, x[0] == x[1]]))
    assert not derived.minimisers and "=" not in derived.steps[-1].text


def test_only_a_name_that_was_given_counts():
    named = [cp.Constant(1, name="C"), cp.Constant(np.ones(2), name="y'"), cp.Parameter(name="p")]
    assert [given_name(leaf) for leaf in named] == ["C", "y'", "p"]
    assert [given_name(leaf) for leaf in (cp.Constant(np.inf), cp.Parameter(), cp.Variable())] == [""] * 3


x, Y, WEIGHT = cp.Variable(3, name="x"), cp.Constant(np.arange(3.0), name="y"), cp.Constant(2, name="t")
FORM = cp.quad_form(x, cp.Constant(np.eye(3) + 1, name="P"))
SQUARED_POS = "x = ν/(2·t),  where ν > 0"


@pytest.mark.parametrize(
    ("atom", "line"),
    [
        (cp.sum_squares(cp.pos(x)), SQUARED_POS),
        (cp.sum_squares(cp.maximum(0, x)), SQUARED_POS),
        (cp.sum_squares(cp.maximum(x, np.array([0, 1, 0]))), "r₂ = max(a, x)"),
        (cp.sum_squares(cp.maximum(x, 0, Y)), "r₂ = max(0, y, x)"),
        (cp.sum_squares(cp.maximum(cp.abs(x), np.array([0, -1, 0]))), "r₃ = max(a, r₂)"),
        (cp.sum(cp.maximum(x, 1)), "x = 1,  where 0 < ν < t"),
        (cp.norm1(x), "x = 0,  where −t < ν < t"),
        (cp.quad_over_lin(x, cp.Constant(1, name="k")), "(t/k)·‖x‖²"),
        (cp.sum(cp.huber(x, cp.Parameter(value=2, nonneg=True, name="M"))), "−2·t·M ≤ ν ≤ 2·t·M"),
        (FORM, "(1/(4·t))·νᵀP⁻¹·ν"),
        (FORM, "x = (1/(2·t))·P⁻¹·ν"),
    ],
)
def test_a_line_of_the_derivation(atom, line):
    steps = dg.dualize(cp.Problem(cp.Minimize(cp.sum_squares(Y - x) / 2 + WEIGHT * atom))).steps
    assert line in "\n".join(step.text for step in steps)


@pytest.mark.skipif("axis" not in inspect.signature(cp.geo_mean).parameters, reason="an older cvxpy")
def test_the_geometric_means_of_rows():
    M = cp.Variable((2, 3))
    near = cp.sum_squares(M - np.array([[3, 1, -1], [0.5, 2, 2]]))
    assert_strong_duality(cp.Problem(cp.Minimize(near - cp.sum(cp.geo_mean(M, [1, 1, 2], axis=1)))))
