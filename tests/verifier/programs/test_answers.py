"""`check` on a cvxpy problem. Each expected value is worked out by hand."""

import math
import pickle
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.verifier.programs.naming import written

x, y, t = cp.Variable(2, name="x"), cp.Variable(name="y"), cp.Variable(name="t")
LIMIT, SIGNS, LOOSE = x[0] + x[1] <= 1, x >= 0, x[0] <= 5
# The optimum is 8 at (1, 0), where the gradient (−4, 4) gives the multipliers 4, (0, 8) and 0.
NEAREST = cp.Problem(cp.Minimize(cp.sum_squares(x - [3, -2])), [LIMIT, SIGNS, LOOSE])
FARTHEST = cp.Problem(cp.Maximize(-cp.sum_squares(x - [3, -2])), NEAREST.constraints)
RIGHT = {LIMIT: 4, SIGNS: [0, 8], LOOSE: 0}


def feasibility(constraints, values, **options):
    return dg.check(cp.Problem(cp.Minimize(1), constraints), values=values, **options)


@pytest.mark.parametrize(("problem", "sign"), [(NEAREST, 1), (FARTHEST, -1)])
class TestTheObjective:
    def test_the_optimum_passes(self, problem, sign):
        report = dg.check(problem, values={x: [1, 0]})
        assert (report.verdict, report.faults, report.at_fault) == ("optimal", (), None)
        assert report.bounds == (8 * sign, 8 * sign) and report.primal == 8 * sign
        assert (report.gap, report.relative_gap, report.tol) == (0, 0, 1e-6)
        assert report.reason == f"the optimum is {8 * sign}, and this point attains it"
        assert report.multipliers[SIGNS] == pytest.approx([0, 8])

    def test_it_says_how_far_off_it_is(self, problem, sign):
        report = dg.check(problem, values={x: [0.5, 0]})
        assert (report.verdict, report.at_fault, report.primal) == ("not-optimal", "primal", 10.25 * sign)
        assert (report.gap, report.relative_gap) == (2.25, 2.25 / 8)
        side = "above" if sign > 0 else "below"
        assert (
            report.reason == f"its objective, {10.25 * sign}, is 2.25 {side} the optimum, which is {8 * sign}"
        )
        assert report.values[x].tolist() == [0.5, 0]

    @pytest.mark.parametrize(("step", "verdict"), [(1.9e-6, "optimal"), (2.1e-6, "not-optimal")])
    @pytest.mark.parametrize("way", [1, -1])
    def test_the_edge_of_the_tolerance_on_both_sides(self, problem, sign, step, verdict, way):
        report = dg.check(problem, values={x: [1 + way * step, 0]})  # off by 4·step, of 8e-6 allowed
        assert report.verdict == verdict
        assert report.gap == pytest.approx(4 * step, rel=1e-4)
        if verdict == "optimal":
            assert report.reason.endswith("within a relative 1e-06 of it")
        else:
            assert f"is 8.{39 if way > 0 else 4}e-06 {'below' if way * sign > 0 else 'above'}" in str(report)

    def test_atol(self, problem, sign):
        passed = dg.check(problem, values={x: [0.5, 0]}, atol=2.25)
        assert passed.verdict == "optimal" and passed.reason.endswith("within 3 of it")
        assert dg.check(problem, values={x: [0.5, 0]}, atol=2.24).verdict == "not-optimal"


def test_around_zero_it_suggests_atol():
    problem = cp.Problem(cp.Minimize(y), [y >= 0])
    report = dg.check(problem, values={y: 1e-12})
    assert report.verdict == "not-optimal" and "atol" in report.reason and report.relative_gap is None
    assert dg.check(problem, values={y: 1e-12}, atol=1e-9).verdict == "optimal"
    assert "atol" not in dg.check(problem, values={y: 1}, atol=1e-9).reason


def test_between_the_bounds_of_an_irrational_optimum_nothing_is_claimed():
    problem = cp.Problem(cp.Minimize(cp.exp(y) - 2 * y))
    assert dg.check(problem, values={y: math.log(2)}).verdict == "optimal"
    assert dg.check(problem, values={y: math.log(2)}, tol=1e-40).verdict == "undecided"


def test_without_time_only_a_broken_constraint_is_proved():
    report = dg.check(NEAREST, values={x: [1, 0]}, max_time=0)
    assert (report.verdict, report.stopped_by) == ("undecided", "max_time")
    assert "not finished; its objective is 8, and the optimum is unknown" in report.reason
    assert dg.check(NEAREST, values={x: [2, 0]}, max_time=0).verdict == "not-optimal"


def test_an_objective_that_overflows():
    report = dg.check(cp.Problem(cp.Minimize(cp.exp(y) - y)), values={y: 1e4})
    assert (report.verdict, report.primal) == ("not-optimal", None) and "overflows" in report.reason


X, S = cp.Variable((2, 2), name="X", PSD=True), cp.Variable((2, 2), name="S", symmetric=True)
D, M = cp.Variable((2, 2), name="D", diag=True), cp.Variable((2, 2), name="M")
p, q = cp.Variable(name="p", nonneg=True), cp.Variable(name="q", bounds=[1, 2])
# The constraints, a point as a function of its error, an error that passes and one that does not.
EDGES = {
    "a row's terms": ([x[0] - x[1] <= 1], lambda e: {x: [1001 + e, 1000]}, 1.9e-3, 2.1e-3),
    "negative terms": ([x[0] - x[1] <= 1], lambda e: {x: [-999 + e, -1000]}, 1.9e-3, 2.1e-3),
    "an equality from below": ([y == 1], lambda e: {y: 1 - e}, 1.9e-6, 2.1e-6),
    "a bound at zero": ([y >= 0, y <= 1], lambda e: {y: -e}, 0.9e-6, 1.1e-6),
    "a scaled bound at zero": ([1e3 * y >= 0, y <= 1], lambda e: {y: -e}, 0.9e-6, 1.1e-6),
    "no constant at all": ([y >= 0], lambda e: {y: -e}, 0.9e-6, 1.1e-6),
    "tiny numbers": ([y >= 0, 2 * y <= 2e-9], lambda e: {y: -e}, 0.9e-15, 1.1e-15),
    "tiny numbers elsewhere": ([y >= 0, t == 1e-9], lambda e: {y: -e, t: 1e-9}, 0.9e-15, 1.1e-15),
    "a linked variable": ([y >= 0, y + t <= 1e-9], lambda e: {y: -e, t: -0.5}, 0.4e-6, 0.6e-6),
    "a huge variable": ([y >= 0, y + t >= 1e9], lambda e: {y: -e, t: 2e9}, 0.9e-6, 1.1e-6),
    "a small row": ([y >= 1e-9, y + t >= 1], lambda e: {y: 1e-9 - e, t: 2}, 1.9e-15, 2.1e-15),
    "small rows apart": ([x[0] <= x[1], x[0] <= 1e-9, t == 1], lambda e: {x: [e, 0], t: 1}, 0.9e-15, 1.1e-15),
    "an irrational bound": ([y >= 1e-9 * cp.exp(1), y <= 1], lambda e: {y: 1e-9 * math.e - e}, 5e-15, 6e-15),
    "an atom": ([cp.square(y) <= 4], lambda e: {y: 2 + e}, 1.9e-6, 2.1e-6),
    "nonneg": ([p <= 1], lambda e: {p: -e}, 0.9e-6, 1.1e-6),
    "bounds": ([q <= 5], lambda e: {q: 2 + e}, 3.9e-6, 4.1e-6),
    "symmetry": ([S <= 5], lambda e: {S: [[1, -2], [-2 + e, 1]]}, 3.9e-6, 4.1e-6),
    "symmetry at zero": ([S <= 5], lambda e: {S: [[1, 0], [e, 1]]}, 0.9e-6, 1.1e-6),
    "diag": ([D <= 5], lambda e: {D: [[1, e], [0, 1]]}, 0.9e-6, 1.1e-6),
    "PSD": ([X <= 1e9], lambda e: {X: [[1e8, 0], [0, -e]]}, 0.9e-6, 1.1e-6),
    "PSD off the diagonal": ([M >> 0], lambda e: {M: [[4, 9 + 2 * e], [3, 9]]}, 5.9e-6, 6.1e-6),
    "a second-order cone": ([cp.SOC(y, x)], lambda e: {y: 5 - e, x: [3, 4]}, 4.9e-6, 5.1e-6),
    "an exponential cone": ([cp.ExpCone(y, 1, t)], lambda e: {y: -50, t: -e}, 0.9e-6, 1.1e-6),
    "a power cone": ([cp.PowCone3D(x[0], x[1], y, 0.5)], lambda e: {x: [2, 8], y: -4 - e}, 7e-6, 9e-6),
    "a domain": ([cp.entr(y) >= -1], lambda e: {y: -e}, 0.9e-6, 1.1e-6),
    "one entry of a domain": ([cp.rel_entr(y, t) <= 1], lambda e: {y: -e, t: -1e-9}, 0.9e-6, 1.1e-6),
    "a diagonal without terms": ([cp.bmat([[0, y], [y, 4]]) >> 0], lambda e: {y: e}, 1.9e-3, 2.1e-3),
    "lambda_max": ([cp.lambda_max(M) <= 9], lambda e: {M: [[1, 2], [2 + e, 1]]}, 3.9e-6, 4.1e-6),
    "lambda_max with uneven terms": (
        [cp.lambda_max(M - np.array([[0, 0], [1000, 0]])) <= 9],
        lambda e: {M: [[1, e], [1000, 1]]},
        1.9e-6,
        2.1e-6,
    ),
    "a logarithm as the scale": ([y >= 0, y <= 1e-9 * cp.log(3)], lambda e: {y: -e}, 1e-15, 1.2e-15),
    "diag of two scales": ([D[0, 0] <= 5, D[1, 1] <= 1e-9], lambda e: {D: [[1, e], [0, 0]]}, 0.9e-6, 1.1e-6),
    "a cone's constant 0": ([cp.PowCone3D(0, y, t, 0.5)], lambda e: {y: 1, t: e}, 0.9e-3, 1.1e-3),
}


@pytest.mark.parametrize(("constraints", "point", "small", "large"), EDGES.values(), ids=EDGES)
def test_each_entry_is_held_to_its_own_terms(constraints, point, small, large):
    assert feasibility(constraints, point(0)).verdict == "optimal"
    assert feasibility(constraints, point(small)).verdict == "optimal"
    report = feasibility(constraints, point(large))
    assert report.verdict == "not-optimal"
    assert {fault.condition for fault in report.faults} == {"primal_feasibility"}


@pytest.mark.parametrize(
    ("constraints", "values", "reason"),
    [
        ([p <= 1], {p: -2}, "it misses the attribute nonneg of p, by 2 (1 of its terms)"),
        ([S <= 5], {S: [[1, 1], [3, 1]]}, "it misses the symmetry of S at entries (0, 1), (1, 0), by 2 (0.5"),
        ([D <= 5], {D: [[1, 0], [3, 1]]}, "it misses the attribute diag of D at entry (1, 0), by 3 (1 of"),
        (
            [X <= 5],
            {X: [[1, 3], [3, 1]]},
            "it misses the attribute PSD of X, by 2 (2 times the size of its terms)",
        ),
        ([x <= 1], {x: [2, 3]}, "it misses constraints[0] (x <= 1.0) at entries 1, 0, by 2 (0.5 of"),
        ([y <= 1, t <= 1], {y: 2, t: 3}, "constraints[1] (t <= 1.0), by 2 (0.5 of its terms); 2 conditions"),
        ([cp.sqrt(y) >= -1], {y: -3}, "it misses the domain of sqrt in constraints[0], by 3 (1 of"),
        ([cp.log(x) >= -99], {x: [1, 0]}, "it lies outside the domain of log in constraints[0] at entry 1"),
        ([cp.ExpCone(y, 1, t)], {y: -500, t: -2}, "by 2 (1 of its terms)"),
    ],
)
def test_what_is_missed_is_named(constraints, values, reason):
    assert reason in feasibility(constraints, values).reason


def test_a_point_a_hair_outside_a_domain_is_clipped():
    problem = cp.Problem(cp.Maximize(cp.sum(cp.entr(x)) + 1), [x[0] == 1, x[1] <= 0])
    report = dg.check(problem, values={x: [1, -1e-12]})
    assert (report.verdict, report.primal, report.kkt.primal_feasibility) == ("optimal", 1, 1e-12)
    assert "the domain of entr in the objective" in set(report.to_frame()["name"])


def test_a_constraint_that_cannot_be_evaluated_is_undecided():
    report = feasibility([cp.maximum(cp.exp(x), 0) <= t], {x: [1e6, 0], t: 1})
    assert report.verdict == "undecided" and "constraints[0]" in report.reason


@pytest.mark.parametrize(
    "constraint",
    [cp.rel_entr(y, cp.log(t) - cp.log(2)) <= 1, cp.bmat([[t, y], [y, cp.exp(1)]]) >> 0],
    ids=["a domain", "a matrix"],
)
def test_a_feasible_point_is_not_blamed_for_one_irrational_entry(constraint):
    assert feasibility([constraint], {y: 0, t: 2}, max_time=0).verdict == "undecided"


@pytest.mark.parametrize("problem", [NEAREST, FARTHEST])
class TestMultipliers:
    @pytest.mark.parametrize("given", [RIGHT, {LIMIT: 4}, {SIGNS: [-1e-9, 8 + 1e-7]}, {"constraints[2]": 0}])
    def test_right_ones_pass(self, problem, given):
        report = dg.check(problem, values={x: [1, 0]}, multipliers=given)
        assert report.verdict == "optimal" and max(report.kkt.values()) < 1e-6

    @pytest.mark.parametrize(
        ("change", "condition", "words"),
        [
            ({LIMIT: -4}, "dual_feasibility", "is negative, by 4"),
            ({SIGNS: [-1e-4, 8]}, "dual_feasibility", "is negative at entry 0, by 0.0001"),
            ({LIMIT: 4.5}, "stationarity", "7.875, and the optimum is"),
            ({LIMIT: 4.02}, "stationarity", "the optimum is not stationary"),
            ({LIMIT: 5, SIGNS: [1, 9]}, "complementary_slackness", "at entry 0 has both slack and a mul"),
            ({LIMIT: 3, SIGNS: [0, 7], LOOSE: 1}, "complementary_slackness", "constraints[2] (x[0] <= 5.0)"),
        ],
    )
    def test_wrong_ones_are_at_fault(self, problem, change, condition, words):
        report = dg.check(problem, values={x: [1, 0]}, multipliers=RIGHT | change)
        assert (report.verdict, report.at_fault) == ("not-optimal", "dual")
        assert [fault.condition for fault in report.faults] == [condition] and words in report.reason
        assert report.kkt[condition] == max(report.kkt.values()) or condition == "dual_feasibility"

    def test_each_side_is_blamed_apart(self, problem):
        assert dg.check(problem, values={x: [0, 0]}, multipliers=RIGHT).at_fault == "primal"
        report = dg.check(problem, values={x: [0, 0]}, multipliers=RIGHT | {LIMIT: 1})
        assert report.at_fault == "both" and report.reason.startswith("its objective")
        assert [fault.condition for fault in report.faults] == ["gap", "stationarity"]
        assert ("rises to -" if problem is FARTHEST else "falls to ") in report.faults[1].message


CONES = {  # the objective, the cone, the optimal point, its multipliers, and ones outside the dual cone by 1
    "second-order": (y - x @ [0.3, 0.4], cp.SOC(y, x), {y: 0, x: [0, 0]}, [1, [-0.3, -0.4]], [4, [3, 4]]),
    "semidefinite": (cp.trace(S), S >> np.eye(2), {S: np.eye(2)}, np.eye(2), [[1, 1], [3, 1]]),
    "exponential": (t - y, cp.ExpCone(y, 1, t), {y: 0, t: 1}, [-1, -1, 1], [-1, 900, -1]),
    "power": (cp.sum(x), cp.PowCone3D(x[0], x[1], 1, 0.5), {x: [1, 1]}, [1, 1, -2], [0, 0, -1]),
    "mirrored power": (cp.sum(x), cp.PowCone3D(x[0], x[1], -1, 0.5), {x: [1, 1]}, [1, 1, 2], [0, 0, 1]),
}


@pytest.mark.parametrize(("objective", "cone", "point", "right", "wrong"), CONES.values(), ids=CONES)
def test_the_multipliers_of_cones(objective, cone, point, right, wrong):
    problem = cp.Problem(cp.Minimize(objective + 1), [cone])
    report = dg.check(problem, values=point, multipliers={cone: right})
    assert report.verdict == "optimal" and max(report.kkt.values()) < 1e-6
    for own, given in zip(report.multipliers[cone], right, strict=True):
        assert np.allclose(own, given)
    found = dg.verify(problem).multipliers[cone]
    assert all(np.allclose(own, given, atol=1e-3) for own, given in zip(found, right, strict=True))
    report = dg.check(problem, values=point, multipliers={cone: wrong})
    assert report.at_fault == "dual" and "is outside the dual cone" in report.reason
    assert report.kkt.dual_feasibility == pytest.approx(1, rel=1e-4)


def test_an_lp_with_multipliers_in_floats():
    third = 3 * y >= 1
    problem = cp.Problem(cp.Minimize(y), [third])
    assert dg.check(problem, values={y: Fraction(1, 3)}, multipliers={third: 1 / 3}).verdict == "optimal"
    for rounded in (0.333, 0.334):
        report = dg.check(problem, values={y: 1 / 3}, multipliers={third: rounded})
        assert report.at_fault == "dual"
        assert any("right to the digits typed" in note for note in report.notes) == (rounded == 0.333)


def test_the_multiplier_of_a_constraint_with_an_atom():
    ball = cp.norm(x) <= 5
    problem = cp.Problem(cp.Maximize(x @ [3, 4]), [ball])
    assert dg.check(problem, values={x: [3, 4]}, multipliers={ball: 5}).verdict == "optimal"
    assert dg.check(problem, values={x: [3, 4]}, multipliers={ball: 4.9}).at_fault == "dual"


def test_a_point_that_is_right_to_the_digits_typed():
    problem = cp.Problem(cp.Minimize(y), [3 * y >= 2])
    assert "right to the digits typed" in dg.check(problem, values={y: 0.667}).notes[0]
    assert dg.check(problem, values={y: 0.669}).notes == ()


class TestResiduals:
    def test_in_the_users_shapes_worst_first(self):
        given = {LIMIT: 3, SIGNS: [-0.5, 7], LOOSE: 0}
        kkt = dg.check(NEAREST, values={x: [2, -0.25]}, multipliers=given).kkt
        assert dict(kkt) == {
            "primal_feasibility": 0.75,
            "dual_feasibility": 0.5,
            "stationarity": 1.5,
            "complementary_slackness": 2.25,
        }
        assert kkt.variables[x]["stationarity"].tolist() == [1.5, 0.5]  # (−2, 3.5) + 3 − (−0.5, 7)
        assert list(kkt.variables[x]) == ["stationarity"]
        assert [id(constraint) for constraint in kkt.constraints] == [id(LIMIT), id(SIGNS), id(LOOSE)]
        assert {name: values.tolist() for name, values in kkt.constraints[SIGNS].items()} == {
            "primal_feasibility": [0, 0.25],
            "dual_feasibility": [0.5, 0],
            "complementary_slackness": [1, 1.75],
        }

    @pytest.mark.parametrize(
        "objective",
        [
            cp.quad_form(x, np.array([[2.0, 1], [1, 3]])),
            cp.sum(cp.huber(x - [0.2, 4])),
            cp.quad_over_lin(x[0], x[1]) + x[1],
            cp.sum(cp.exp(x) - cp.log(x) - cp.entr(x)),
            cp.kl_div(x[0], x[1]),
            cp.log_sum_exp(cp.square(x)) + cp.logistic(x[0]),
            cp.sum((x - 1) ** 4 + x**1.5 - cp.sqrt(x) + cp.inv_pos(x)),
            cp.norm(x - 1, 3) - cp.geo_mean(x, [1, 3]) + cp.sum_squares(x),
        ],
    )
    def test_smooth_atoms_have_their_gradients(self, objective):
        x.value = np.array([0.7, 1.9])
        expected, x.value = np.abs(objective.grad[x].toarray().ravel()), None
        report = dg.check(cp.Problem(cp.Minimize(objective)), values={x: [0.7, 1.9]}, max_time=0)
        assert report.kkt.variables[x]["stationarity"] == pytest.approx(expected, rel=1e-9)

    @pytest.mark.parametrize(
        ("point", "expected"), [([2, 0], [0, 0]), ([0, 0], [4, 0]), ([2, 1], [0, 2.5]), ([2, 1e-9], [0, 0])]
    )
    def test_at_a_kink_the_best_subgradient(self, point, expected):
        lasso = cp.Problem(cp.Minimize(cp.sum_squares(x - [2.5, 0.25]) + cp.norm1(x)))
        found = dg.check(lasso, values={x: point}).kkt.variables[x]["stationarity"]
        assert found == pytest.approx(expected, abs=1e-4)

    def test_attributes_count_for_their_variable(self):
        problem = cp.Problem(cp.Minimize(cp.sum_squares(S - 1) + cp.sum_squares(D - 1) + p))
        kkt = dg.check(problem, values={S: [[1, 2], [4, 1]], D: np.eye(2) * [1, 3], p: -0.5}).kkt
        assert kkt.variables[S]["stationarity"] == pytest.approx(np.array([[0, 4], [4, 0]]))
        assert kkt.variables[D]["stationarity"] == pytest.approx(np.array([[0, 0], [0, 4]]))
        assert kkt.variables[S]["primal_feasibility"].tolist() == [[0, 2], [2, 0]]
        assert kkt.variables[p]["primal_feasibility"] == 0.5 and not kkt.constraints

    def test_a_matrix_multiplier_and_a_negative_product(self):
        cone = S >> 0
        problem = cp.Problem(cp.Minimize(cp.trace(S)), [cone, y <= 5])
        given = {cone: [[1, 0], [0, -2]], "constraints[1]": 3}
        report = dg.check(problem, values={S: np.zeros((2, 2)), y: 1}, multipliers=given)
        assert (report.kkt.dual_feasibility, report.kkt.complementary_slackness) == (2, 12)

    def test_a_constraint_ranks_by_its_worst_entry(self):
        mild, uneven = y <= 0, x <= 0
        kkt = feasibility([mild, uneven], {y: 1, x: [0, 5]}).kkt
        assert [id(constraint) for constraint in kkt.constraints] == [id(uneven), id(mild)]

    def test_verify_has_them_too_and_a_pickle_keeps_them(self):
        report = dg.verify(NEAREST)
        assert set(report.kkt.values()) == set(pickle.loads(pickle.dumps(report)).kkt.values()) == {0}


class TestWhatASolveLeft:
    def solved(self):
        z, limit = cp.Variable(name="z"), cp.Parameter(value=1.0)
        problem = cp.Problem(cp.Minimize(cp.square(z - 3 * limit)), [z <= 1])
        problem.solve(solver="CLARABEL")
        return problem, z, limit

    def test_the_solvers_multipliers_only_feed_the_residuals(self):
        problem, z, _ = self.solved()
        problem.constraints[0].save_dual_value(-7.0)
        report = dg.check(problem)
        assert report.verdict == "optimal" and report.values[z] == z.value
        assert report.kkt.dual_feasibility == 7 and "CLARABEL's multipliers" in report.notes[0]
        assert (report.route[-1].claimed, report.route[-1].found) == ("optimal", "optimal")

    def test_stale_values_are_judged_as_they_are(self):
        problem, z, limit = self.solved()
        limit.value = 0.25
        report = dg.check(problem)
        assert report.verdict == "not-optimal" and "have changed since" in report.notes[0]
        report = dg.check(cp.Problem(cp.Maximize(z), problem.constraints))
        assert report.verdict == "optimal" and "no solve of this problem" in report.notes[0]

    @pytest.mark.parametrize(
        ("low", "cost", "verdict", "words"),
        [
            (2, 0, "infeasible", "(CLARABEL said 'infeasible', which is right)"),
            (
                0,
                0,
                "not-optimal",
                "CLARABEL said 'infeasible', but a feasible point exists; the optimum is 0",
            ),
            (0, 1, "unbounded", "(CLARABEL said 'infeasible', which is wrong)"),
        ],
    )
    def test_a_claim_of_infeasibility(self, low, cost, verdict, words):
        z, (a, c) = cp.Variable(2), (cp.Parameter(value=2.0), cp.Parameter(value=0.0))
        problem = cp.Problem(cp.Minimize(c * z[1]), [z[0] >= a, z[0] <= 1])
        problem.solve(solver="CLARABEL")
        a.value, c.value = low, cost
        report = dg.check(problem)
        assert report.verdict == verdict and words in report.reason
        assert dg.check(problem, max_time=0).verdict == "undecided"

    def test_a_claim_of_unboundedness(self):
        z, cost = cp.Variable(), cp.Parameter(value=1.0)
        problem = cp.Problem(cp.Minimize(cost * z), [z <= 1])
        problem.solve(solver="CLARABEL")
        assert dg.check(problem).verdict == "unbounded"
        cost.value = -1.0
        report = dg.check(problem)
        assert report.verdict == "not-optimal" and "but the objective has a bound" in report.reason

    def test_an_unsolved_problem(self):
        with pytest.raises(dg.InputError, match="has not been solved"):
            dg.check(cp.Problem(cp.Minimize(cp.square(cp.Variable()))))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"values": {}}, "no value for x"),
        ({"values": [1, 0]}, "must be a dict"),
        ({"values": {x: 1}}, r"shape \(2,\), not \(\)"),
        ({"values": {x: [1, np.nan]}}, "the value of x"),
        ({"values": {x: ["a", "b"]}}, "real numbers"),
        ({"values": {x: [1, 0], y: 1}}, "'y', which is not a variable"),
        ({"values": {x: [1, 0], "x": [1, 0]}}, "ambiguous"),
        ({"values": {x: [1, 0]}, "multipliers": {x >= 0: [0, 8]}}, "keep the very objects"),
        ({"values": {x: [1, 0]}, "multipliers": {SIGNS: 0}}, r"constraints\[1\] must have the shape"),
        ({"values": {x: [1, 0]}, "multipliers": {SIGNS: None}}, "is None"),
        ({"alpha": [1, 0]}, "alpha does not apply"),
        ({"tol": 2}, "below 1"),
        ({"atol": -1}, "atol must be non-negative"),
        ({"max_time": "long"}, "max_time must be a number"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(dg.InputError, match=message):
        dg.check(NEAREST, **given)


class TestConflicts:
    def test_constraints_rows_and_attributes_are_named(self):
        z = cp.Variable(3, name="z", nonneg=True)
        constraints = [z <= 9, (z[0] + z[2] <= -3).set_label("budget")]
        report = dg.verify(cp.Problem(cp.Minimize(0), constraints))
        assert report.reason == (
            "budget and the attribute nonneg of z cannot hold together; "
            "every point misses one of them by at least 1"
        )
        assert [(fault.message, fault.rows) for fault in report.faults] == [
            ("budget (z[0] + z[2] <= -3.0)", (0,)),
            ("the attribute nonneg of z at entries 0, 2", (0, 2)),
        ]
        assert [id(constraint) for constraint in report.conflict] == [id(constraints[1])]
        assert dg.check(report.problem, values={z: [0, 0, 0]}).verdict == "infeasible"

    @pytest.mark.parametrize(
        ("objective", "constraints", "start"),
        [
            (0, [cp.abs(y) <= -2], "constraints[0] cannot hold; every point misses it by at least 2"),
            (-cp.log(y), [y <= -1], "the domain of log in the objective and constraints[0] cannot hold"),
            (0, [cp.sqrt(y) >= 2, y <= 1], "constraints[0] and constraints[1] cannot hold together"),
            (0, [y <= 0, y >= x[0], x[0] >= x[1], x[1] >= t, t >= 1], "constraints[2] and 2 more cannot"),
        ],
    )
    def test_the_reason(self, objective, constraints, start):
        assert start in dg.verify(cp.Problem(cp.Minimize(objective), constraints)).reason


@pytest.mark.parametrize(("goal", "way"), [(cp.Minimize(-y), "falls"), (cp.Maximize(y), "rises")])
def test_unbounded(goal, way):
    report = dg.verify(cp.Problem(goal, [y >= 0]))
    assert f"the objective {way} without end" in report.reason and report.direction[y] > 0


def test_the_lagrangians_box_is_around_the_optimum():
    floor = y >= -10
    problem = cp.Problem(cp.Minimize(y), [floor])
    assert dg.check(problem, values={y: -10}, multipliers={floor: 1}).verdict == "optimal"
    report = dg.check(problem, values={y: 500}, multipliers={floor: 0.5})
    assert "falls to -15.5" in report.faults[1].message  # y/2 − 5 at y = −10 − 11


def test_the_worst_sign_comes_first():
    report = dg.check(NEAREST, values={x: [1, 0]}, multipliers={SIGNS: [-1, -2]})
    assert report.faults[0].rows == (1, 0) and report.reason.endswith("by 2")


def test_an_objective_that_overflows_below():
    problem = cp.Problem(cp.Minimize(1e150 * (1e150 * y)), [y >= 0])
    assert dg.check(problem, values={y: -1e150}, max_time=0).primal is None


def test_a_symmetric_variable_that_is_given_unsymmetric_fails():
    S = cp.Variable((3, 3), symmetric=True)
    skewed = np.ones((3, 3))
    skewed[0, 2] = 1.001
    assert feasibility([S >= 0], {S: skewed}).verdict == "not-optimal"
    assert feasibility([S >= 0], {S: np.ones((3, 3))}).verdict == "optimal"


def test_a_negative_constant_sets_the_scale_as_a_positive_one_does():
    for sign in (1, -1):
        linked = [y >= 0, sign * (y + t) <= 1e-9]
        assert feasibility(linked, {y: -1e-12, t: 0}).verdict == "not-optimal"
        assert feasibility(linked, {y: -1e-17, t: 0}).verdict == "optimal"


def test_each_matrix_of_a_stack_is_made_symmetric_apart():
    V = cp.Variable((2, 2, 2))
    given = np.array([[[1, 2], [2, 1]], [[0, 1], [1, 0]]])
    problem = cp.Problem(cp.Minimize(cp.sum(cp.lambda_max(V))), [given == V])
    assert dg.check(problem, values={V: given}).verdict == "optimal"


@pytest.mark.parametrize("side", [1, -1])
def test_lambda_max_of_an_unsymmetric_matrix_is_outside_its_domain(side):
    V = cp.Variable((2, 2))
    given = np.array([[1, side], [-side, 1]])
    assert feasibility([cp.lambda_max(V) <= 5], {V: given}).verdict == "not-optimal"


def test_a_cone_with_a_constant_zero_is_not_excused_by_a_large_entry():
    cone = cp.ExpCone(y, cp.Constant(0.0), t)  # y ≤ 0 and t ≥ 0
    assert feasibility([cone], {y: -1, t: 1e9}).verdict == "optimal"
    assert feasibility([cone], {y: 1, t: 1e9}).verdict == "not-optimal"


def test_a_long_expression_keeps_its_two_ends():
    assert written("abcdefghijklmnopqrstuvwxyz", 12) == "abcdef … wxyz"
