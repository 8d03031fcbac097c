import cvxpy as cp
import numpy as np
import pytest
from latex2mathml.converter import convert
from scipy import sparse

import dualgap as dg
from dualgap.core.errors import InputError, LimitError
from dualgap.core.models import CONVEX
from dualgap.core.problem import make_problem

SIX_X = np.array([[0.0], [3], [4], [6], [7], [10]])
SIX_Y = np.array([-1.0, -1, 1, -1, 1, 1])


def value(problem):
    return problem.solve(solver="CLARABEL")


def assert_strong_duality(problem):
    dual = dg.dualize(problem)
    twice = dg.dualize(dual)
    optimum = value(problem)
    assert np.isfinite(optimum)
    assert type(dual.cvxpy.objective) is not type(problem.objective)
    assert value(dual.cvxpy) == pytest.approx(optimum, rel=1e-6, abs=1e-6)
    assert value(twice.cvxpy) == pytest.approx(optimum, rel=1e-6, abs=1e-6)
    for variable, expression in dual.minimisers.items():
        assert expression.value == pytest.approx(variable.value, abs=2e-3)
    for step in dual.steps:
        assert step.latex.isascii()
        assert step.latex.count("{") == step.latex.count("}")
    return dual


def soft_svm(C, X=SIX_X, y=SIX_Y):
    w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(6, name="xi")
    constraints = [xi >= 0, cp.multiply(y, X @ w + b) >= 1 - xi]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), constraints)


def test_the_soft_svm_gives_the_lectures_dual():
    problem = soft_svm(1)
    dual = dg.dualize(problem)
    (alpha,) = dual.cvxpy.variables()
    assert (alpha.name(), alpha.shape) == ("alpha", (6,))
    assert sorted(constraint.size for constraint in dual.cvxpy.constraints) == [1, 6, 6]
    assert value(dual.cvxpy) == pytest.approx(25 / 8)
    assert alpha.value == pytest.approx([0, 5 / 8, 1, 1, 5 / 8, 0], abs=1e-6)
    assert dual.multipliers[problem.constraints[1]] is alpha
    assert dual.multipliers[problem.constraints[0]].value == pytest.approx(1 - alpha.value)
    assert dual.minimisers[problem.var_dict["w"]].value == pytest.approx([0.5], abs=1e-6)


def test_the_steps_read_like_the_lecture():
    C, y = cp.Parameter(name="C", value=1, nonneg=True), cp.Parameter(6, name="y", value=SIX_Y)
    dual = dg.dualize(soft_svm(C, np.c_[SIX_X, SIX_X**2], y))
    for line in (
        "L = ½‖w‖² + C·𝟏ᵀξ",
        "+ αᵀ(1 − ξ − y∘(A·w + b))",
        "∂L/∂w = w − Aᵀ(y∘α) = 0  ⇒  w = Aᵀ(y∘α)",
        "∂L/∂b = −yᵀα = 0",
        "∂L/∂ξ = C − α − β = 0",
        "β = C − α ≥ 0  ⇒  α ≤ C",
        "𝟏ᵀα − ½‖Aᵀ(y∘α)‖²",
        "0 ≤ α ≤ C",
        "A = [0 0; 3 9; 4 16; 6 36; 7 49; 10 100]",
    ):
        assert line in str(dual)
    assert r"0\le{\alpha}\le{C}" in dual.latex.replace(" ", "")
    assert dual._repr_markdown_().count("$$") == 2 * len(dual.steps)
    assert all("\\" not in convert(step.latex) for step in dual.steps)


def test_constraints_written_in_a_loop_give_the_same_dual():
    w, b, xi = cp.Variable(1), cp.Variable(), cp.Variable(6)
    constraints = [c for n in range(6) for c in (SIX_Y[n] * (SIX_X[n] @ w + b) >= 1 - xi[n], xi[n] >= 0)]
    dual = assert_strong_duality(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), constraints))
    assert [variable.shape for variable in dual.cvxpy.variables()] == [(6,)]
    assert dual.multipliers[constraints[2]].value == pytest.approx(5 / 8, abs=1e-6)


def test_atoms_written_in_a_loop_give_the_same_dual():
    w, b = cp.Variable(1), cp.Variable()
    errors = sum(cp.pos(1 - SIX_Y[n] * (SIX_X[n] @ w + b)) for n in range(6))
    dual = assert_strong_duality(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + errors)))
    (alpha,) = dual.cvxpy.variables()
    assert alpha.value == pytest.approx([0, 5 / 8, 1, 1, 5 / 8, 0], abs=1e-6)


def test_names_of_constants_are_kept_dense_or_sparse():
    x, B = cp.Variable(3, name="x"), cp.Constant(sparse.csr_array(np.triu(np.ones((3, 3)))), name="B_train")
    target, lam = cp.Constant([1, 2, 4], name="target"), cp.Parameter(name="lam", value=4, nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(target - B @ x) / 2 + cp.sqrt(lam) * cp.norm1(x)))
    dual = assert_strong_duality(problem)
    assert dual.steps[4].text == "maximise    targetᵀν − ½‖ν‖²\nsubject to  −sqrt(λ) ≤ B_trainᵀν ≤ sqrt(λ)"


def test_the_released_lasso_reads_as_before():
    w, lam = cp.Variable(2), cp.Parameter(name="lam", value=0.5, nonneg=True)
    residual = cp.Parameter(6, name="y", value=SIX_Y) - np.c_[SIX_X, SIX_X**2] @ w
    dual = dg.dualize(cp.Problem(cp.Minimize(cp.sum_squares(residual) / 2 + lam * cp.norm1(w))))
    assert dual.steps[4].text == "maximise    yᵀν − ½‖ν‖²\nsubject to  −λ ≤ Aᵀν ≤ λ"


def test_an_atom_whose_argument_cancels_is_a_constant():
    x = cp.Variable(3)
    assert_strong_duality(cp.Problem(cp.Minimize(cp.sum(cp.exp(x - x)) + cp.sum_squares(x - 1))))


def test_an_empty_constraint_has_an_empty_multiplier():
    x = cp.Variable(2)
    empty = x[:0] >= 1
    dual = dg.dualize(cp.Problem(cp.Minimize(cp.sum(x)), [empty, x >= 1]))
    assert value(dual.cvxpy) == pytest.approx(2)
    assert dual.multipliers[empty].shape == (0,)


def test_a_coefficient_outside_float64_is_refused():
    x = cp.Variable()
    for objective in (x, cp.square(x)):
        with pytest.raises(LimitError, match="rescale"):
            dg.dualize(cp.Problem(cp.Minimize(objective), [1e-200 * (1e-200 * x) >= 1e-300]))


def test_a_name_stays_text_in_latex():
    x = cp.Variable(2, name=r"}\input{secret}$<b>")
    latex = dg.dualize(cp.Problem(cp.Minimize(cp.sum_squares(x)), [x >= 1])).latex
    assert not any(part in latex for part in (r"\input", "$", "<"))


def random_program(seed):
    """Feasible at x0 and bounded by construction: the cost is a feasible dual point's."""
    rng = np.random.default_rng(seed)
    n, m, p = rng.integers(2, 7), rng.integers(1, 8), rng.integers(1, 3)
    A, E, x0 = rng.normal(size=(m, n)), rng.normal(size=(p, n)), rng.normal(size=n)
    F = rng.normal(size=(n, [0, 1, n - 1, n + 2][seed % 4]))
    cost = -A.T @ rng.random(m) - E.T @ rng.normal(size=p) + F @ rng.normal(size=F.shape[1])
    x = cp.Variable(n)
    objective = cost @ x + 3
    if F.size:
        objective += cp.quad_form(x, cp.psd_wrap(F @ F.T)) if seed % 3 else cp.sum_squares(F.T @ x - 1)
    constraints = [A @ x <= A @ x0 + rng.random(m), E @ x == E @ x0]
    return cp.Problem(cp.Maximize(-objective) if seed % 5 < 2 else cp.Minimize(objective), constraints)


@pytest.mark.parametrize("seed", range(24))
def test_random_lps_and_qps_with_their_multipliers(seed):
    problem = random_program(seed)
    dual = assert_strong_duality(problem)
    if seed % 4 == 3:  # strictly convex, so the multipliers are unique
        for constraint in problem.constraints:
            assert dual.multipliers[constraint].value == pytest.approx(constraint.dual_value, abs=1e-3)


def catalogue():
    rng = np.random.default_rng(0)
    A, y, B = rng.normal(size=(7, 3)), rng.normal(size=7), rng.normal(size=(2, 3))
    x, s, M, p = cp.Variable(3, name="x"), cp.Variable(name="s"), cp.Variable((2, 3)), cp.Variable(7)
    r, near, ridge = y - A @ x, cp.sum_squares(M - B), cp.sum_squares(x)
    lam = cp.Parameter(name="lam", value=0.7, nonneg=True)
    bounded = cp.Variable(3, bounds=[np.array([0.2, -np.inf, 0]), np.array([np.inf, -1, 0.1])])
    signed = cp.Variable(3, nonneg=True), cp.Variable((2, 3), nonpos=True), cp.Variable(3, bounds=[lam, None])
    S, D = cp.Variable((3, 3), symmetric=True), cp.Variable((3, 3), diag=True)
    T, cube = cp.Variable((2, 3, 2)), rng.normal(size=(2, 3, 2))
    low, high = cp.Minimize, cp.Maximize
    return {
        "lasso": (low(cp.sum_squares(r) / 2 + lam * cp.norm1(x)),),
        "elastic net": (low(cp.sum_squares(r) / lam + lam * ridge + (1 + lam) * cp.norm(x, 1)),),
        "quantile": (low(cp.sum(0.3 * cp.pos(r - s) + 0.7 * cp.neg(r - s))),),
        "enclosing ball": (high(p @ (A**2).sum(1) - cp.sum_squares(A.T @ p)), p >= 0, cp.sum(p) == 1),
        "ball's primal": (low(ridge + cp.max((A**2).sum(1) - 2 * A @ x)),),
        "transport": (low(cp.sum(cp.multiply(B, M))), M >= 0, M.sum(axis=0) == [1, 2, 3], M.sum(axis=1) <= 4),
        "chebyshev": (low(cp.norm_inf(r)),),
        "squared pos": (low(cp.sum_squares(cp.pos(r)) + cp.sum(cp.square(cp.abs(x) + 1))),),
        "nested": (low(cp.max(cp.maximum(cp.abs(r), cp.pos(s) + 1, 2 * s)) - cp.min(cp.minimum(x, s))),),
        "atoms in constraints": (high(y[:3] @ x), cp.norm1(x) <= 2, cp.minimum(x, 1) >= -cp.min(x) - 3),
        "axes": (low(near + cp.sum(cp.max(M, axis=0)) + cp.norm1(M, axis=1) @ [1, 2] + cp.norm(M, "inf")),),
        "keepdims": (low(near + cp.sum(cp.abs(M - 1) + cp.norm_inf(M, axis=1, keepdims=True))),),
        "matrix products": (low(cp.sum_squares(M @ A.T - 1) + cp.norm1(B.T @ M - 2) + y[:2] @ M @ y[:3]),),
        "rearranged": (
            low(near + cp.norm1(cp.hstack([M.T[::2, 1], cp.vec(M, order="F")[[4, 1]], s]) - y[:5])),
        ),
        "stacked": (low(near + ridge + cp.sum(cp.abs(cp.vstack([M, x]) + cp.diag(x) - A[:3]))),),
        "broadcast": (low(near + ridge), M + x >= 1, cp.multiply(B, x) <= 2, M / y[:3] <= 5),
        "rare linear": (
            low(near + cp.norm1(cp.cumsum(M, axis=1)) + cp.norm1(cp.kron(B, M)) + cp.trace(M[:, :2])),
        ),
        "three axes": (low(cp.sum_squares(T - cube) + cp.sum(cp.abs(cp.sum(T, axis=(0, 2))))),),
        "bounds": (low(cp.sum_squares(A @ bounded - y)),),
        "signs": (low(cp.sum_squares(signed[1] - B) + cp.norm1(signed[0] - y[:3]) + cp.sum(signed[2])),),
        "structure": (low(cp.sum_squares(S - A[:3]) + cp.sum_squares(D - A[3:6])),),
        "infinite bound": (high(cp.sum(x)), x <= np.array([1, np.inf, 2]), A @ x <= 9, s <= np.inf),
        "weights": (low(np.array([2, 0, 1]) @ cp.power(x, 2) + cp.sum(x) + cp.quad_over_lin(r, 4)),),
        "squared norm": (low(cp.norm(x) ** 2 + cp.square(cp.norm(r, 2)) + (2 * s) ** 2 + s),),
        "squares by axis": (low(cp.sum_squares(M - B, axis=0) @ [1, 2, 3]), M >= 0),
        "concave form": (high(cp.quad_form(x, -A.T @ A) + y[:3] @ x), cp.NonNeg(x - 0.1)),
        "sparse": (
            low(cp.quad_form(x, sparse.diags_array([1.0, 0, 2])) + cp.norm1(sparse.csr_array(A) @ x - y)),
        ),
        "units": (
            low(cp.quad_form(x, cp.psd_wrap(B.T @ B * np.outer(*[[1e3, 1, 1e-3]] * 2)))),
            x >= [0, 1, 2],
        ),
        "huber": (low(cp.sum(cp.huber(r, 0.3))),),
        "largest": (
            low(cp.sum_largest(cp.abs(r), 3) + cp.dotsort(x, [0, 1, 2]) + cp.sum(cp.cummax(x)) + ridge),
        ),
        "unconstrained": (low(ridge + cp.sum(x) + 5),),
        "one bound": (low(2 * s), s >= 1),
        "feasibility": (low(0), A @ x <= 1),
    }


@pytest.mark.parametrize("name", catalogue())
def test_problems_from_outside_the_lectures(name):
    objective, *constraints = catalogue()[name]
    dual = assert_strong_duality(cp.Problem(objective, constraints))
    assert all(dual.multipliers[constraint].shape == constraint.shape for constraint in constraints)


def test_a_matrix_constraints_multiplier_matches_cvxpy():
    objective, *constraints = catalogue()["squares by axis"]
    dual = assert_strong_duality(cp.Problem(objective, constraints))
    assert dual.multipliers[constraints[0]].value == pytest.approx(constraints[0].dual_value, abs=1e-4)


@pytest.mark.parametrize("kernel", [dg.Linear(), dg.Gaussian(0.5)], ids=str)
@pytest.mark.parametrize("model", [name for name in CONVEX if "logistic" not in name])
def test_every_handwritten_qp_dual_agrees_with_the_derived_one(model, kernel):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(9, 2))
    y = X[:, 0] + rng.normal(size=9) * (model != "hard-svm")
    y = y if model in ("svr", "ridge", "kernel-ridge") else np.sign(y)
    problem = make_problem(model, X, y, kernel=kernel, C=None if model == "hard-svm" else 3)
    handwritten = dg.dual(problem).cvxpy
    optimum = value(handwritten) * (1 if isinstance(handwritten.objective, cp.Maximize) else -1)
    assert value(dg.dualize(dg.primal(problem)).cvxpy) == pytest.approx(optimum, rel=1e-6)
    assert abs(value(dg.dualize(handwritten).cvxpy)) == pytest.approx(optimum, rel=1e-6)


def test_infeasible_and_unbounded_trade_places():
    x = cp.Variable(2)
    for objective, constraints, status in [
        (cp.sum_squares(x), [x >= 1, cp.sum(x) <= 0], "unbounded"),
        (cp.sum(x), [x[0] >= 0], "infeasible"),
        (cp.square(x[0]) + x[1], [], "infeasible"),
    ]:
        dual = dg.dualize(cp.Problem(cp.Minimize(objective), constraints)).cvxpy
        value(dual)
        assert dual.status == status


def test_a_problem_that_was_solved_before_is_taken_too():
    x = cp.Variable(4)
    problem = cp.Problem(cp.Minimize(cp.cvar(x, 0.5)), [x >= [1, 2, 3, 4]])
    assert value(problem) == pytest.approx(3.5)
    assert value(dg.dualize(problem).cvxpy) == pytest.approx(3.5)


def test_the_primal_is_left_as_it_was():
    problem = soft_svm(1)
    problem.var_dict["b"].value = 7.0
    value(dg.dualize(problem).cvxpy)
    assert {name: v.value for name, v in problem.var_dict.items()} == {"w": None, "xi": None, "b": 7.0}
    assert problem.status is None
    assert [constraint.dual_value for constraint in problem.constraints] == [None, None]


def refusals():
    x, indefinite = cp.Variable(2), np.array([[1.0, 2], [2, 1]])
    return [
        ("log_det", -cp.log_det(cp.diag(x))),
        ("pnorm with p = 0.5", -cp.pnorm(x, 0.5)),
        ("division by zero", cp.sum(x / np.array([1.0, 0]))),
        ("integer", cp.Variable(integer=True)),
        ("boolean", cp.Variable(boolean=True)),
        ("complex", cp.abs(cp.Variable(complex=True))),
        ("abs.*DCP", -cp.abs(x[0])),
        ("abs.*DCP", x[0], cp.abs(x) == 1),
        ("multiply", x[0] * x[1]),
        ("quad_form.*both signs", cp.quad_form(x, indefinite)),
        ("quad_form.*not convex", cp.quad_form(x, cp.psd_wrap(indefinite))),
        ("quad_form.*not convex", cp.quad_form(x, cp.psd_wrap(np.diag([1.0, -1])))),
        ("Parameter C", cp.Parameter(name="C") * x[0]),
        ("infinity", x[0], x == np.inf),
    ]


@pytest.mark.parametrize("case", refusals(), ids=lambda case: case[0])
def test_what_it_cannot_do_is_refused_by_name(case):
    name, objective, *constraints = case
    with pytest.raises(InputError, match=name):
        dg.dualize(cp.Problem(cp.Minimize(objective), constraints))


def test_other_refusals():
    with pytest.raises(InputError, match=r"dualgap\.primal"):
        dg.dualize(dg.soft_svm(SIX_X, SIX_Y))
    band = sparse.diags_array([1.0, 3, 1], offsets=[-1, 0, 1], shape=(5001, 5001), format="csr")
    with pytest.raises(LimitError, match="sum_squares"):
        dg.dualize(cp.Problem(cp.Minimize(cp.quad_form(cp.Variable(5001), cp.psd_wrap(band)))))
