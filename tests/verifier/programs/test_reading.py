"""Our tree and cvxpy's must be the same function: for every atom and shape, at random points."""

import copy
import pickle
from fractions import Fraction
from itertools import islice
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.verifier.programs import affine, tree
from dualgap.verifier.programs.atoms import READERS
from dualgap.verifier.programs.bounds import upper_bound
from dualgap.verifier.programs.flattening import exact_values, flatten
from dualgap.verifier.programs.reading import read

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::DeprecationWarning", "ignore::RuntimeWarning"
)

rng = np.random.default_rng(0)
A, B, CUBE, c = (
    rng.normal(size=(4, 3)),
    rng.normal(size=(2, 3)),
    rng.normal(size=(2, 3, 2)),
    rng.normal(size=3),
)
s, x, M, T = cp.Variable(), cp.Variable(3), cp.Variable((2, 3)), cp.Variable((2, 3, 2))
S, D = cp.Variable((3, 3), symmetric=True), cp.Variable((3, 3), diag=True)
HOLES = cp.Variable((2, 3), sparsity=([1, 0], [0, 2]))
p, P = cp.Parameter(nonneg=True, value=0.7), cp.Parameter((2, 3), value=B)

AFFINE = """
x + 1; 2 - x; -M; M + x; s + M; x / 3; M / c; 0.1 * x; x * p; p * p * x / (1 + p); cp.multiply(B, M);
cp.multiply(c, s); cp.multiply(sparse.csr_array(B * (B > 0)), M); cp.multiply(M, c); A @ x; x @ A.T; c @ x;
x @ c; M @ A.T; B.T @ M; c[:2] @ M; M @ c; P @ x; P.T @ M; (P + 1) @ x; sparse.csc_array(A) @ x;
x @ sparse.coo_array(A.T); cp.Constant(sparse.csr_array(A)).T @ (A @ x); B @ T; T @ B; T @ c[:2]; c @ T;
CUBE @ M; x[1]; x[::-1]; x[[2, 0, 0]]; x[c < c[0]]; M[:, 1:]; M[[0, 1], [2, 1]]; M[B > B[0, 0]];
cp.sum(x[c > 9]) + s; T[1, :, 0]; T[..., None]; M.T; x.T; T.T; cp.transpose(T, (1, 0, 2));
cp.transpose(M, (0, 1)); cp.transpose(M, (1, 0)); cp.reshape(M, (3, 2), order='F');
cp.reshape(M, (3, 2), order='C'); cp.vec(T, order='F'); cp.hstack([x, s, c]); cp.hstack([M, B]);
cp.vstack([M, x, c]); cp.concatenate([T, CUBE], axis=1); cp.bmat([[S, M.T], [B, np.eye(2)]]);
cp.broadcast_to(x, (2, 3)); cp.diag(x); cp.diag(x, 1); cp.diag(S); cp.diag(S, -1);
cp.vec(cp.upper_tri(S), order='C'); cp.vec_to_upper_tri(x); cp.sum(s); cp.sum(M); cp.sum(M, axis=0);
cp.sum(M, axis=-1, keepdims=True); cp.sum(T, axis=(0, 2)); cp.mean(M, axis=1); cp.trace(S);
cp.trace(T[:, :2]); x / np.array([1, 3, -1]); cp.trace(B.T @ M); cp.cumsum(x); cp.cumsum(M, axis=1);
cp.cumsum(T, axis=0); cp.diff(x); cp.kron(B, M); cp.kron(M, A); cp.convolve(c[:2], x); cp.outer(c, x);
cp.vdot(B, M); S; D; HOLES; cp.psd_wrap(S); cp.real(x); cp.conj(x); x ** 1; x ** 0 + s; cp.abs(p - 1) * x;
cp.sqrt(p / p * 4) * x
"""
CONVEX = """
cp.abs(M - 1); cp.pos(x - 1); cp.neg(x - 1); cp.scalene(x - 1, 2, 3); cp.maximum(M, x, s); cp.max(M);
cp.max(M, axis=0); cp.max(T, axis=1, keepdims=True); cp.norm1(M - 1); cp.norm1(M - 1, axis=1);
cp.norm_inf(x - 2); cp.norm_inf(M - 1, axis=0); cp.norm(M - 1, 1); cp.norm(M - 1, 'inf'); cp.cummax(x);
cp.cummax(M, axis=1); cp.cummax(M, axis=0); cp.sum_largest(M, 2); cp.sum_largest(M, 2.5);
cp.sum_largest(x, 7); cp.cvar(x, 0.4); cp.dotsort(M, c); cp.dotsort(x, [1, 1, 3]); cp.tv(x); cp.ptp(x);
cp.square(M - 1); cp.sum_squares(M - B); cp.sum_squares(M, axis=0); cp.quad_over_lin(x, 3);
cp.quad_over_lin(x, np.array([3.0])); cp.huber(x - 9);
cp.quad_over_lin(M, p); cp.quad_over_lin(M - 1, s); cp.quad_form(x, A.T @ A);
cp.quad_form(x - 1, cp.psd_wrap(B.T @ B)); cp.quad_form(x, sparse.diags_array([1.0, 0, 2]));
cp.quad_form(x, cp.psd_wrap(A.T @ A + np.triu(np.ones((3, 3)), 1) / 9)); cp.huber(3 * x - 3);
cp.huber(M - 1, p); cp.norm(x - 1) ** 2; cp.norm(M, axis=1) ** 2; cp.norm(x - 1, 3) ** 2; cp.norm(x - 1);
cp.norm(M - 1, axis=0); cp.norm(M, 'fro'); cp.pnorm(x - 1, 1.5); cp.pnorm(M - 1, 3);
cp.mixed_norm(M - 1, 2, 1); (x - 1) ** 4; x ** 3; x ** 1.0004; cp.power(M, 2.5, approx=False);
cp.inv_pos(x); x ** -1.7; cp.exp(M); cp.logistic(x - 1); cp.log_sum_exp(M); cp.log_sum_exp(M, axis=1);
cp.rel_entr(M, x); cp.kl_div(x, s); cp.lambda_max(S); cp.lambda_max(cp.stack([S, D]));
x + cp.exp(np.array([1, 0, 0])) + cp.sqrt(np.array([4, 2, 9]));
x + cp.exp(np.array([0, 1, 0])); cp.sigma_max(M - 1); cp.sigma_max(M.T); cp.normNuc(M - 1);
cp.normNuc(M.T); cp.exp(cp.exp(s)); cp.norm(cp.exp(x)); cp.huber(cp.exp(x), 2); cp.max(cp.exp(x));
cp.sum_largest(cp.exp(x), 2); cp.square(cp.pos(cp.exp(x) - 3)); cp.inv_pos(cp.sqrt(x));
cp.log_sum_exp(cp.exp(x)); cp.exp(x) ** 1.5; x * 0 + cp.exp(p) - cp.log(cp.exp(p) + 1);
cp.quad_over_lin(cp.exp(x), cp.sqrt(s))
"""
CONCAVE = """
cp.minimum(M, x, 1); cp.min(M); cp.min(M, axis=1); cp.sum_smallest(M, 2); cp.quad_form(x, -A.T @ A);
cp.sqrt(M); x ** 0.3; cp.geo_mean(x); cp.geo_mean(x, [1, 2, 4]); cp.geo_mean(x[:1]); cp.log(M);
cp.log1p(x); cp.entr(M); cp.lambda_min(S); cp.sqrt(cp.log1p(x)); cp.geo_mean(cp.sqrt(x));
cp.geo_mean(M); cp.geo_mean(M[:1], [1, 2, 4]); cp.quad_form(cp.exp(x), -np.eye(3) - 1)
"""
CASES = [
    (text.strip(), sign)
    for texts, sign in ((AFFINE, 1), (CONVEX, 1), (CONCAVE, -1))
    for text in texts.replace("\n", " ").split(";")
]


def our_value(objective, variables):
    program = flatten(read(cp.Problem(cp.Minimize(objective))))
    point = np.zeros(program.free + 2)
    for variable, columns in program.variables.items():
        point[columns] = variables[variable.source]
    return float(upper_bound(program, point[1:-1]))


def at_random_points(text, sign):
    expression, draw = eval(text), np.random.default_rng(1)
    objective = sign * cp.sum(cp.multiply(draw.uniform(1, 2, expression.shape), expression))
    while True:
        values = {variable: draw.uniform(0.2, 2, variable.shape) for variable in (s, x, M, T, S, D, HOLES)}
        values[S], values[D] = values[S] + values[S].T, np.diag(values[D].diagonal())
        values[HOLES] *= [[0, 0, 1], [1, 0, 0]]
        for variable, value in values.items():
            variable.value = value
        yield objective, values


@pytest.mark.parametrize(("text", "sign"), CASES, ids=[text for text, _ in CASES])
def test_both_trees_have_the_same_value(text, sign):
    for objective, values in islice(at_random_points(text, sign), 2):
        assert our_value(objective, values) == pytest.approx(objective.value, rel=1e-11, abs=1e-12)


CURVED = CASES[AFFINE.count(";") + 1 :]


@pytest.mark.parametrize(("text", "sign"), CURVED, ids=[text for text, _ in CURVED])
def test_the_cones_that_solvers_get_lead_to_that_value(text, sign):
    objective, values = next(at_random_points(text, sign))
    pinned = [variable == values[variable] for variable in objective.variables()]
    report = optimum(cp.Minimize(objective), *pinned, tol=1e-6)
    assert report.verdict == "optimal" and len(report.route) <= 3
    assert report.bounds == pytest.approx([objective.value] * 2, rel=1e-6)


def test_the_cases_reach_the_whole_table():
    def kinds(expression):
        return {type(expression).__name__}.union(*map(kinds, expression.args))

    reached = {READERS[name] for text, _ in CASES for name in kinds(eval(text)) & READERS.keys()}
    constraints = ["Inequality", "Equality", "NonNeg", "Zero", "PSD", "SOC", "ExpCone", "PowCone3D"]
    assert set(READERS.values()) - reached == {READERS[name] for name in constraints}


def optimum(objective, *constraints, **options):
    return dg.verify(cp.Problem(objective, constraints), **options)


def test_a_third_is_not_rounded():
    assert optimum(cp.Minimize(s), s / 3 == 1, exact=True).exact.objective == 3
    assert optimum(cp.Minimize(s), 3 * s >= 1, exact=True).exact.objective == Fraction(1, 3)
    assert optimum(cp.Minimize(0.1 * (0.1 * s)), s >= 1, exact=True).exact.objective == Fraction(0.1) ** 2


def test_a_small_eigenvalue_is_not_dropped():
    u = cp.Variable(2)
    low, high = optimum(cp.Maximize(u[1]), cp.quad_form(u, np.diag([1, 2.0**-34])) <= 1, u[1] <= 1e6).bounds
    assert low <= 2**17 <= high < low * (1 + 1e-7)


@pytest.mark.parametrize(
    ("expression", "truth"),
    [
        (cp.power(s, 1.0004), 1000**1.0004),
        (cp.pnorm(cp.hstack([s, s]), 2.0004), 1000 * 2 ** (1 / 2.0004)),
        (-cp.geo_mean(cp.hstack([s, 1]), [1, 1.0004]), -(1000 ** (1 / 2.0004))),
    ],
    ids=str,
)
def test_an_exponent_is_not_moved_to_a_nearby_fraction(expression, truth):
    assert optimum(cp.Minimize(expression), s == 1000).bounds == pytest.approx((truth, truth), rel=1e-7)


def test_a_power_has_cvxpys_domain():
    assert optimum(cp.Minimize(s**3), s <= -1).verdict == "infeasible"
    assert optimum(cp.Minimize(s**6), s <= -1).verdict == "infeasible"
    assert optimum(cp.Minimize(s**4), s <= -2).bounds == pytest.approx((16, 16))


@pytest.mark.parametrize(
    ("attributes", "lowest", "highest"),
    [
        ({"nonneg": True}, 0, 20),
        ({"pos": True}, 0, 20),
        ({"nonpos": True}, -20, 0),
        ({"bounds": [-1, np.array([[1, 2], [3, np.inf]])]}, -4, 11),
        ({"bounds": [p * 0 + 1, None]}, 4, 20),
        ({"diag": True}, -10, 10),
        ({"sparsity": ([0], [1])}, -5, 5),
        ({"PSD": True}, 0, 20),
        ({"NSD": True}, -20, 0),
    ],
    ids=str,
)
def test_a_variables_attributes_are_constraints(attributes, lowest, highest):
    V = cp.Variable((2, 2), **attributes)
    for goal, truth in ((cp.Minimize, lowest), (cp.Maximize, highest)):
        report = optimum(goal(cp.sum(V) + 100), V <= 5, V >= -5)
        assert report.verdict == "optimal"
        assert report.bounds[0] <= truth + 100 <= report.bounds[1]


def cone_cases():
    t, V, e = cp.Variable(2), cp.Variable((2, 2)), np.e
    columns = np.array([[3.0, 5], [4, 12]])
    return {
        "NonNeg": (cp.sum(t), cp.NonNeg(t - [1, 2]), 3),
        "Zero": (cp.sum(t), cp.Zero(t - [1, 2]), 3),
        "SOC by column": (t @ [1, 2], cp.SOC(t, cp.Constant(columns)), 31),
        "SOC by row": (t @ [1, 2], cp.SOC(t, cp.Constant(columns.T), axis=1), 31),
        "SOC": (s, cp.SOC(s, cp.Constant([3, 4])), 5),
        "ExpCone": (cp.sum(t), cp.ExpCone(np.array([1, 4]), np.array([1, 2]), t), e + 2 * e**2),
        "PowCone3D": (cp.sum(t), cp.PowCone3D(t, np.ones(2), np.array([2, -3]), 0.25), 16 + 81),
        "PSD": (cp.trace(V) + cp.norm1(V[[0, 1], [1, 0]] - [1, 3]) * 9, V >> 0, 4),
    }


@pytest.mark.parametrize("name", cone_cases())
def test_each_cone_and_its_multiplier(name):
    objective, constraint, truth = cone_cases()[name]
    problem = cp.Problem(cp.Minimize(objective), [constraint])
    report = dg.verify(problem)
    assert report.verdict == "optimal"
    assert report.bounds == pytest.approx((truth, truth), rel=1e-7)
    problem.solve(solver="CLARABEL")
    ours, theirs = report.multipliers[constraint], constraint.dual_value
    for own, other in zip(ours, theirs, strict=True) if isinstance(theirs, list) else [(ours, theirs)]:
        assert np.ravel(own) == pytest.approx(np.ravel(other), rel=3e-3, abs=1e-3)


def test_an_infinite_bound_is_open():
    upper = np.array([1, np.inf, 2])
    for constraints in ([x <= upper], [x - upper <= 0], [-x >= -upper], [cp.NonNeg(upper - x)]):
        assert optimum(cp.Maximize(cp.sum(x)), *constraints, x <= 5).bounds == (8, 8)


def test_an_open_bound_has_no_multiplier():
    some, every = x <= np.array([1, np.inf, 2]), x <= 5
    problem, values = cp.Problem(cp.Maximize(cp.sum(x)), [some, every]), {x: [1, 5, 2]}
    for open_one, verdict in ((0, "optimal"), (1, "not-optimal")):
        multipliers = {some: [1, open_one, 1], every: [0, 1, 0]}
        assert dg.check(problem, values=values, multipliers=multipliers).verdict == verdict


def test_a_constraint_on_no_entries_is_left_out():
    assert optimum(cp.Minimize(s), s >= 1, x[c > 9] == 1, A[:0] @ x <= 0).bounds == (1, 1)


def test_a_gram_matrix_needs_no_wrapper():
    X, alpha = np.random.default_rng(3).normal(size=(30, 2)) * [1e4, 1], cp.Variable(30)
    for goal, sign in ((cp.Minimize, 1), (cp.Maximize, -1)):
        form = cp.quad_form(alpha, sign * X @ X.T)
        low, high = optimum(goal(form - sign * cp.sum(alpha)), alpha >= 0, alpha <= 1e-3, tol=1e-5).bounds
        assert low == pytest.approx(high, rel=1e-5)


def test_copies_of_a_variable_are_one_variable():
    assert optimum(cp.Minimize(s), copy.copy(s) >= 1, pickle.loads(pickle.dumps(s >= 2))).bounds == (2, 2)


def test_the_problem_is_left_as_it_was_and_the_report_as_it_was_made():
    u, bound = cp.Variable(), cp.Parameter(value=1.0)
    problem = cp.Problem(cp.Minimize(u), [u >= bound])
    u.value = 7.0
    report = dg.verify(problem)
    assert (u.value, problem.status, problem.value, problem.constraints[0].dual_value) == (
        7,
        None,
        None,
        None,
    )
    bound.value = 2.0
    assert (report.bounds, dg.verify(problem).bounds) == ((1, 1), (2, 2))


class exp(cp.exp):
    def numeric(self, values):
        return 2 ** values[0]


def refusals():
    indefinite, u = np.array([[1.0, 2], [2, 1]]), cp.Variable(2)
    return [
        ("integer variable", cp.Variable(integer=True)),
        ("boolean variable", cp.sum(cp.Variable(2, boolean=[(0,)]))),
        ("complex", cp.abs(cp.Variable(complex=True))),
        ("log_det.*not among the atoms that can be proved$", -cp.log_det(S)),
        ("matrix_frac", cp.matrix_frac(x, S)),
        ("tr_inv.*give its .value", s + cp.tr_inv(np.eye(2))),
        ("exp.*not among", exp(s)),
        ("pnorm with p = 0.5", -cp.pnorm(x, 0.5)),
        ("FiniteSet constraint", s, cp.FiniteSet(s, [1, 2])),
        ("several exponents", s, cp.PowCone3D(u, u, u, np.array([0.2, 0.3]))),
        ("abs as used in a minimum.*DCP", -cp.abs(s)),
        ("exp and abs as used in a constraint.*DCP", s, cp.exp(cp.abs(s)) == 1),
        ("quad_form.*DCP", -cp.quad_form(x, np.eye(3))),
        ("quad_form.*DCP", cp.quad_form(x, cp.psd_wrap(-np.eye(3)))),
        ("quad_form.*not convex", cp.quad_form(u, indefinite)),
        ("quad_form.*not convex", cp.quad_form(u, cp.psd_wrap(indefinite))),
        ("quad_form.*not convex", cp.quad_form(u, cp.psd_wrap(np.diag([1, -1e-30])))),
        (
            "quad_form.*not convex",
            cp.quad_form(u, cp.Parameter((2, 2), PSD=True, value=np.diag([1, -1e-12]))),
        ),
        ("quad_form.*not convex", cp.quad_form(u, cp.psd_wrap(np.array([[1e20, 2e10], [2e10, 1]])))),
        ("max of an empty", cp.max(x[c > 9])),
        ("SOC of an empty", s, cp.SOC(s, x[c > 9])),
        ("geo_mean with these weights", -cp.geo_mean(M, [1, 2, 3, 4, 5, 6])),
        ("Parameter C without a value", cp.Parameter(name="C") * s),
        ("infinity", s, s == np.inf),
        ("infinity", s, s >= np.inf),
        ("infinity", s, x >= np.array([0, -np.inf, np.inf])),
        ("infinity", s + np.inf),
        ("infinity", cp.abs(s + np.inf)),
        ("infinity", s * np.inf),
        ("NaN", s, s >= np.nan),
        ("1e\\+153", s * 1e200),
        ("1e\\+153", s * -1e200),
        ("product of the problem's constants", cp.sum(-1e150 * (1e150 * cp.multiply([1, 1, 1e150], x)))),
        ("division by zero", cp.sum(x / np.array([1, 0, 1]))),
        ("not a rational constant", cp.sqrt(cp.Constant(2)) * s),
        ("not a rational constant", s / cp.exp(1)),
        ("log of this constant", s + cp.log(cp.Constant(-1))),
        ("denominator 0", cp.quad_over_lin(x, 0)),
        ("semidefinite cone of 151 rows", cp.normNuc(cp.Variable((75, 76)))),
        ("sigma_max needs a semidefinite cone of 151", cp.sigma_max(cp.Variable((75, 76)))),
        ("lambda_max needs a semidefinite cone of 151", cp.sum(cp.lambda_max(cp.Variable((1, 1, 151, 151))))),
        ("PSD needs a semidefinite cone of 151", s, cp.Variable((1, 1, 151, 151)) >> 0),
        ("limit of 30,000,000", cp.sum(cp.cumsum(cp.Variable(10_000)))),
        ("limit of 30,000,000", cp.sum(cp.kron(np.ones((80, 80)), cp.Variable((80, 80))))),
        ("limit of 30,000,000", cp.sum(cp.cummax(cp.Variable(10_000)))),
        ("limit of 30,000,000", cp.sum(np.ones((4_000, 100)) @ cp.Variable((100, 100)))),
        ("limit of 30,000,000", cp.Variable((6_000, 6_000))[0, 0]),
    ]


@pytest.mark.parametrize("case", refusals(), ids=lambda case: case[0])
def test_anything_else_is_refused_by_name(case):
    name, objective, *constraints = case
    with pytest.raises(dg.InputError, match=name):
        optimum(cp.Minimize(objective), *constraints)


def test_a_false_assertion_of_a_sign_gives_no_false_bound():
    """cvxpy believes the wrapper, and takes (|s| − 1)² for convex."""
    wrapped = cp.atoms.affine.wraps.nonneg_wrap(cp.abs(s) - 1)
    low, high = optimum(cp.Minimize(cp.square(wrapped) + 1), cp.abs(s) <= 0.5).bounds
    assert low <= 1.25 <= high


def test_a_huge_sparse_matrix_stays_sparse():
    n = 60_000
    matrix = cp.Constant(sparse.coo_array(([2.0], ([5], [7])), shape=(n, n)))
    u = cp.Variable(n)
    for product in (matrix.T @ u, u @ matrix):
        program = flatten(read(cp.Problem(cp.Minimize(cp.sum(product)))))
        assert upper_bound(program, np.arange(n)) == 10


def test_a_form_that_is_not_symmetric_counts_by_its_symmetric_part():
    for skewed in ([[2.0, 3], [1, 4]], [[2.0, 4], [0, 4]]):
        u = cp.Variable(2)
        form = cp.quad_form(u, cp.psd_wrap(np.array(skewed)))
        assert optimum(cp.Minimize(form - 2 * u[0]), exact=True).exact.objective == -1


def test_a_concave_form_keeps_its_curvature_inside_another_atom():
    form = cp.quad_form(x, -np.eye(3) - 1)
    assert optimum(cp.Maximize(cp.minimum(form + 2, 5))).bounds == pytest.approx((2, 2))


def test_the_largest_eigenvalue_needs_a_symmetric_matrix():
    V = cp.Variable((2, 2))
    report = optimum(cp.Minimize(cp.lambda_max(V)), cp.diag(V) == 0, V[0, 1] == 3)
    assert report.verdict == "optimal" and report.bounds == pytest.approx((3, 3))


def test_a_stack_of_matrices_is_semidefinite_one_by_one():
    V = cp.Variable((3, 2, 2))
    report = optimum(
        cp.Minimize(cp.sum(V[:, 0, 1] + V[:, 1, 0])), V >> 0, V[:, 0, 0] == 1, V[:, 1, 1] == [1, 4, 9]
    )
    assert report.bounds == pytest.approx((-12, -12))


def test_geo_mean_with_a_weight_of_zero_is_read_rightly_or_refused():
    problem = cp.Problem(cp.Maximize(cp.geo_mean(x, [1, 0, 1])), [x == [1, 5, 4]])
    try:
        assert dg.verify(problem).bounds == pytest.approx((2, 2))
    except dg.InputError as refusal:
        assert "weight 0" in str(refusal)


def test_a_product_is_not_rounded_beside_an_exact_one():
    for scaled in (cp.multiply([1, 0.1, 1], x * 0.1), x * 0.1 / np.array([1, 3, 1])):
        found = optimum(cp.Minimize(scaled[1]), x >= 1, exact=True).exact.objective
        assert found in (Fraction(0.1) ** 2, Fraction(0.1) / 3)


def test_a_stack_of_matrices_times_a_matrix_on_either_side():
    V, square = cp.Variable((2, 2, 2)), np.array([[1.0, 2], [3, 5]])
    given = np.arange(8.0).reshape(2, 2, 2)
    for product, truth in (
        (V @ square, given @ square),
        (square @ V, square @ given),
        (given @ V[1], given @ given[1]),
    ):
        assert our_value(product[1, 0, 1], {V: given}) == truth[1, 0, 1]


def test_only_the_square_of_the_euclidean_norm_is_a_sum_of_squares():
    for expression, truth in ((cp.norm(x) ** 3, 27), (cp.norm(x, 3) ** 3, 17)):
        assert our_value(expression, {x: [1, 2, 2]}) == pytest.approx(truth)
    assert optimum(cp.Minimize(cp.norm(x - 1) ** 2), cp.sum(x) == 1, exact=True).exact.objective == Fraction(
        4, 3
    )


def test_a_constant_that_is_rational_only_in_part_is_no_factor():
    with pytest.raises(dg.InputError, match="not a rational constant"):
        optimum(cp.Minimize(cp.sqrt(cp.Constant([4, 2, 9])) @ x))


@pytest.mark.parametrize(
    "shapes", [((), (3,)), ((2, 3), ()), ((2, 3), (4, 3, 2)), ((3,), (4, 3, 2)), ((4, 2, 3), (3,))], ids=str
)
def test_a_product_whose_factors_cvxpy_has_not_broadcast(shapes):
    left, right = (np.random.default_rng(0).integers(1, 9, shape).astype(float) for shape in shapes)
    truth = left @ right if all(shapes) else left * right
    node = READERS["MulExpression"](SimpleNamespace(shape=truth.shape), *map(tree.constant, (left, right)))
    assert exact_values(node, "a product").astype(float).tolist() == truth.ravel().tolist()


def test_the_powers_0_and_1_take_a_negative_base():
    assert [our_value(s**power + s, {s: -3}) for power in (0, 1)] == [-2, -6]


def test_an_atom_has_the_name_that_the_user_knows():
    atoms = cp.inv_pos(s) + cp.norm(x) + cp.norm(x, 3)
    names = [block.node.name for block in flatten(read(cp.Problem(cp.Minimize(atoms)))).blocks]
    assert names == ["inv_pos", "norm2", "pnorm"]


def test_the_geometric_mean_of_one_entry_has_a_domain():
    report = optimum(cp.Minimize(x[0] + 1), cp.geo_mean(x[:1]) >= -1)
    assert report.verdict == "optimal" and report.bounds == pytest.approx((1, 1))


@pytest.mark.parametrize("offset", [-1, 0, 1])
def test_a_variables_id_is_not_taken_for_the_address_of_an_expression(offset):
    five = cp.Constant(5.0)
    u = cp.Variable(var_id=id(five) + offset)
    assert our_value(five + u, {u: 2}) == 7


def test_each_matrix_of_a_stack_has_its_own_mirror_images():
    assert tree.symmetric_entries((2, 2, 2)).tolist() == [[[0, 1], [1, 2]], [[3, 4], [4, 5]]]


def test_a_semidefinite_constraint_has_one_entry_for_each_matrix():
    (constraint,) = read(cp.Problem(cp.Minimize(0), [cp.Variable((3, 2, 2)) >> 0])).constraints
    assert constraint.cone.shape == (3,)


def test_a_divisor_of_1_is_left_out_only_where_it_cannot_change():
    for divisor, kind in ((1, tree.Applied), (cp.Parameter(pos=True, value=1), tree.Operation)):
        assert isinstance(read(cp.Problem(cp.Minimize(cp.quad_over_lin(x, divisor)))).objective, kind)


def test_the_sums_of_a_dotsort_count_together_against_the_limit(monkeypatch):
    monkeypatch.setattr(affine, "MAX_COEFFICIENTS", 50)
    with pytest.raises(dg.LimitError, match="limit of 50"):
        read(cp.Problem(cp.Minimize(cp.dotsort(cp.Variable(10), np.arange(10)))))


def test_a_stack_that_only_begins_with_0_makes_no_positive_part():
    floor = cp.concatenate([np.zeros(1), np.ones(2)])
    assert read(cp.Problem(cp.Minimize(cp.sum_squares(cp.maximum(x, floor))))).objective.plain is None
