"""Evidence made by hand: what is right proves its bound, and what is wrong proves nothing."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

from dualgap.verifier.programs.flattening import flatten
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reading import read
from dualgap.verifier.programs.reals import NotProved, as_fraction
from dualgap.verifier.programs.reasons import conflict_faults
from dualgap.verifier.programs.report import program_report

s, t, u = cp.Variable(), cp.Variable(), cp.Variable(2)


def proof_for(objective, *constraints, tol=1e-9, atol=0.0):
    return Proof(flatten(read(cp.Problem(objective, constraints))), tol, atol)


def by_block(proof, *values):
    """One entry for each atom and constraint, in the order of reading."""
    pairs = zip(proof.program.blocks, values, strict=True)
    return {block: np.reshape(value, block.shape) for block, value in pairs if value is not None}


def given(proof, *values):
    return proof.with_multipliers(by_block(proof, *values))


def test_a_point_and_multipliers_bound_a_minimum():
    proof = proof_for(cp.Minimize(cp.square(s) + 5), s >= 3)
    assert (proof.verdict, proof.bounds, proof.relative_gap, proof.is_settled) == (
        "undecided",
        (None, None),
        None,
        False,
    )
    assert proof.with_point(np.array([4])).bounds == (None, 21)
    assert given(proof, 2, 2).bounds == (10, None)
    both = given(proof, 2, 2).with_point(np.array([4]))
    assert (both.verdict, both.sides, both.relative_gap) == ("undecided", (21, 10), pytest.approx(1.1))
    best = given(both, 6, 6).with_point(np.array([3]))
    assert (best.verdict, best.bounds, best.relative_gap, best.is_settled) == ("optimal", (14, 14), 0, True)
    assert given(best, 2, 2).with_point(np.array([4])).bounds == (14, 14)


def test_a_maximum_has_its_sides_the_other_way():
    proof = given(proof_for(cp.Maximize(1 - cp.square(s) / 3), s >= 2), 1, 1).with_point(np.array([4]))
    assert proof.bounds == (Fraction(-13, 3), Fraction(-1, 4))
    assert proof.sides == proof.float_bounds == (-4.333333333333334, -0.25)
    assert proof.verdict == "undecided"


def test_floats_are_rounded_outward():
    proof = given(proof_for(cp.Minimize(s), 3 * s >= 1), Fraction(1, 3)).with_point(
        np.array([Fraction(1, 3)])
    )
    low, high = proof.float_bounds
    assert Fraction(low) < Fraction(1, 3) < Fraction(high)


@pytest.mark.parametrize(
    ("bound", "point", "options", "verdict"),
    [
        (100, 101, {"tol": 0.0101}, "optimal"),
        (100, 101, {"tol": 0.00999}, "undecided"),
        (-101, -100, {"tol": 0.0101}, "optimal"),
        (-101, -100, {"tol": 0.00999}, "undecided"),
        (-1, 1, {"tol": 0.99}, "undecided"),
        (0, 1e-300, {}, "undecided"),
        (0, 0, {}, "optimal"),
        (0, 0.5, {"atol": 0.5}, "optimal"),
        (0, 0.5, {"atol": 0.49}, "undecided"),
    ],
)
def test_the_tolerance(bound, point, options, verdict):
    proof = given(proof_for(cp.Minimize(s), s >= bound, **options), 1).with_point(np.array([point]))
    assert proof.verdict == verdict
    assert (proof.relative_gap is None) == (bound <= 0 <= point != bound)


@pytest.mark.parametrize("values", [(2, 3), (-2, -2), (2, None), (2, 2 + Fraction(1, 10**99))])
def test_wrong_multipliers_prove_nothing(values):
    with pytest.raises(NotProved):
        given(proof_for(cp.Minimize(cp.square(s)), s >= 3), *values)


def test_a_slope_in_any_variable_is_noticed():
    for objective in (u[0], u[1]):
        with pytest.raises(NotProved, match="slope in a variable"):
            given(proof_for(cp.Minimize(objective)))


def test_an_atom_cannot_take_a_negative_weight():
    proof = proof_for(cp.Minimize(cp.sum_squares(cp.hstack([cp.square(s), cp.square(t)]))))
    with pytest.raises(NotProved, match="wrong sign"):
        given(proof, 0, 0, [1, -1])
    proof = proof_for(cp.Minimize(cp.sum_squares(cp.square(u))))
    with pytest.raises(NotProved, match="wrong sign"):
        given(proof, [0, 0], [1, -1])


@pytest.mark.parametrize("point", [[3 - Fraction(1, 10**99), 1], [3, 1 + Fraction(1, 10**99)]])
def test_an_infeasible_point_proves_nothing(point):
    with pytest.raises(NotProved):
        proof_for(cp.Minimize(s), s >= 3, t == 1).with_point(np.array(point))


def test_a_bound_past_float64_is_turned_down():
    proof = proof_for(cp.Minimize(s - cp.log(t)), s <= 0)
    with pytest.raises(NotProved, match="overflows"):
        proof.with_point(np.array([-(10**400), 1]))
    with pytest.raises(NotProved, match="overflows"):
        given(proof_for(cp.Minimize(cp.square(s)), s == 0), 10**200, -(10**200))


def test_an_irrational_constant_is_enclosed():
    proof = proof_for(cp.Minimize(s - cp.exp(cp.exp(1)) + cp.exp(s)), s >= 0)
    low, high = given(proof, None, None, 1, 2).with_point(np.array([0])).bounds
    assert low < high and float(low) == float(high) == pytest.approx(1 - np.e**np.e)


def test_a_ray_says_which_constraints_conflict_and_by_how_much():
    proof = proof_for(cp.Minimize(cp.square(s)), s >= 3, t >= 0, 2 * s == 0)
    ray = proof.with_ray(by_block(proof, None, 2, 0, 1))
    assert (ray.verdict, ray.conflict, ray.violation, ray.bounds) == ("infeasible", [0, 2], 2, (None, None))
    assert given(ray, 0, 0, 0, 0).bounds == (None, None)
    for wrong in ([0, 0, 0], [2, 0, -1], [2, 1, 1]):
        with pytest.raises(NotProved):
            proof.with_ray(by_block(proof, None, *wrong))
    feasible = proof_for(cp.Minimize(0), s >= 3, s <= 3)
    with pytest.raises(NotProved, match="no contradiction"):
        feasible.with_ray(by_block(feasible, 1, 1))


def test_the_violation_counts_every_multiplier_by_its_size():
    proof = proof_for(cp.Minimize(0), s == 1, s == 0)
    assert proof.with_ray(by_block(proof, -3, 3)).violation == 0.5
    proof = proof_for(cp.Minimize(0), 3 * s >= 1, cp.abs(s) <= 0)
    assert proof.with_ray(by_block(proof, 1, [3, 0], 3)).violation == 0.25


def test_the_smaller_conflict_is_kept():
    proof = proof_for(cp.Minimize(0), s >= 3, s <= 0, s <= 1)
    small, large = by_block(proof, 1, 1, 0), by_block(proof, 2, 1, 1)
    assert (
        proof.with_ray(small).with_ray(large).conflict
        == proof.with_ray(large).with_ray(small).conflict
        == [0, 1]
    )


def test_an_atoms_domain_can_be_part_of_a_conflict():
    proof = proof_for(cp.Minimize(0), t >= 0, cp.log(s) >= t, s <= -1)
    assert proof.with_ray(by_block(proof, 0, -1, 0, 1)).conflict == [1, 2]
    proof = proof_for(cp.Maximize(cp.log(s) + cp.log(-1 - s)))
    ray = proof.with_ray(by_block(proof, -1, -1))
    assert (ray.verdict, ray.conflict, ray.violation) == ("infeasible", [], None)


def test_some_constraints_are_kept_with_their_atoms():
    proof = proof_for(cp.Minimize(cp.exp(s) - cp.log(t)), cp.abs(s) <= 1, cp.square(t) <= 1, t >= 0)
    names = [block.node.name for block in proof.program.feasibility([1]).blocks]
    assert names == ["log", "square", "inequality"]


@pytest.mark.parametrize(
    ("objective", "constraints", "right", "wrong"),
    [
        (u[0], [u[1] >= 0], [-1, 1], [[-1, -1], [0, 1], [1, 0]]),
        (u[0], [cp.sum(u) == 0], [-1, 1], [[-1, 0]]),
        (cp.square(u[0]) + u[1], [], [0, -1], [[1e-9, -1]]),
        (cp.max(u), [], [-1, -2], [[-1, 0]]),
        (cp.exp(u[0]) + u[1], [], [-1, -1], [[1, -9]]),
        (-u[1], [cp.abs(u[0]) <= u[1]], [1, 1], [[-2, 1]]),
        (cp.quad_form(u, np.ones((2, 2))) + u[0], [], [-1, 1], [[-1, 2]]),
        (cp.quad_form(u, np.diag([0, 1])) + u[0], [], [-1, 0], [[-1, 2]]),
        (cp.inv_pos(cp.minimum(u[0], u[0] + 1)) + u[1], [], [1, -1], [[-1, -1]]),
        (cp.sum_squares(cp.pos(u[0]) + 1) + u[1], [], [0, -1], [[1, -1]]),
    ],
    ids=str,
)
def test_directions(objective, constraints, right, wrong):
    proof = proof_for(cp.Minimize(objective), *constraints)
    for direction in wrong:
        with pytest.raises(NotProved):
            proof.with_direction(np.array(direction))
    assert proof.with_direction(np.array(right)).verdict == "undecided"  # it may still be infeasible
    unbounded = proof.with_direction(np.array(right)).with_point(np.array([0, 0] if constraints else [1, 1]))
    assert (unbounded.verdict, unbounded.bounds) == ("unbounded", (None, None))


def test_a_direction_does_not_lean_on_a_false_sign():
    """exp(max u) − 1 falls along the direction, so its square grows; its rate of 0 is only an upper bound."""
    wrap = cp.atoms.affine.wraps.nonneg_wrap
    falling = cp.square(wrap(cp.exp(cp.max(u)) - 1))
    proof = proof_for(cp.Minimize(u[0]), falling <= 0.01)
    with pytest.raises(NotProved, match="monotone"):
        proof.with_direction(np.array([-1, -1]))


HAIR = 2.0**-52
NEARLY = cp.psd_wrap(np.array([[1, 1 + HAIR], [1 + HAIR, 1]]))  # (1, −1) has the eigenvalue −HAIR


@pytest.mark.parametrize(
    ("constraints", "farthest"),
    [
        ([u <= 1000, u >= -1000], 1000),
        ([u <= 1000, u <= 2000, u >= -1000, u >= -3000], 1000),
        ([u <= 10, 2 * u >= -2000], 1000),
        ([u[0] <= 1000, u[0] >= -1000, cp.sum(u) == 0], 1000),
        ([u >= -1000, 4 * cp.sum(u) <= 0], 1000),
        ([u <= 1000, -cp.sum(u) <= 0], 1000),
        ([cp.sum(cp.entr(1000 + u) * 0 + cp.entr(1000 - u) * 0) >= -1], 1000),
    ],
    ids=str,
)
def test_a_form_that_is_indefinite_by_rounding_is_charged_for_it(constraints, farthest):
    proof = proof_for(cp.Minimize(cp.quad_form(u, NEARLY)), *constraints)
    proof = given(proof, *[None] * len(proof.program.blocks))
    shift = float(proof.program.blocks[0].atom.shift()[0])
    assert HAIR <= shift < 8 * HAIR and proof.low.charged and not proof.low.assumed
    assert float(proof.bounds[0]) == pytest.approx(-2 * shift * farthest**2, rel=1e-12, abs=0)


def test_the_charge_is_for_the_distance_from_the_tangent_point():
    proof = proof_for(cp.Minimize(3 * cp.quad_form(2 * u - 1, NEARLY)), u >= 2, u <= 7)
    shift = as_fraction(proof.program.blocks[0].atom.shift()[0])
    v, hair = np.array([20, -20]), Fraction(HAIR)
    slope = 3 * 2 * 2 * 20 * hair * np.array([-1, 1])
    low = given(proof, v, [0, slope[1]], [-slope[0], 0]).bounds[0]
    tangent = 3 * 2 * 400 * hair + slope[0] * 7 + slope[1] * 2
    assert low == tangent - 3 * shift * (17**2 + 33**2)


@pytest.mark.parametrize("constraints", [[], [u >= 0], [u <= 0], [cp.sum(u) == 0]], ids=str)
def test_without_a_range_the_form_is_assumed_to_be_convex(constraints):
    proof = proof_for(cp.Minimize(cp.quad_form(u, NEARLY)), *constraints)
    assert given(proof, *[None] * len(proof.program.blocks)).low.assumed


def test_an_assumption_that_a_point_refutes_gives_no_lower_bound():
    proof = given(proof_for(cp.Minimize(cp.quad_form(u, NEARLY) + 1), tol=0.5), None).with_point(
        np.array([1, -1])
    )
    assert (proof.verdict, proof.bounds[0], proof.relative_gap) == ("undecided", None, None)


def test_a_far_tangent_gains_nothing_from_an_assumption():
    proof = proof_for(cp.Minimize(cp.quad_form(u, NEARLY)), u == 0)
    free = proof_for(cp.Minimize(cp.quad_form(u, NEARLY)), cp.norm(u) <= 0)
    slope = 2 * Fraction(HAIR) * 10**9
    assert given(proof, [10**9, -(10**9)], [slope, -slope]).bounds[0] <= 0
    assert given(free, [10**9, -(10**9)], [slope, -slope], 2 * slope).bounds[0] <= 0


def test_a_ray_cannot_rest_on_an_assumption():
    proof = proof_for(cp.Minimize(0), cp.quad_form(u, NEARLY) <= -1)
    with pytest.raises(NotProved):
        proof.with_ray(by_block(proof, None, 1))
    proof = proof_for(cp.Minimize(0), cp.quad_form(u, NEARLY) <= -1, u >= 0, u <= 1, cp.abs(s) <= 1)
    ray = proof.with_ray(by_block(proof, None, 1, None, None, None, None))
    assert ray.conflict[:3] == [0, 1, 2] and ray.violation is None


def test_one_entry_of_a_constraint_is_enough_to_put_it_in_conflict():
    proof = proof_for(cp.Minimize(0), u >= 1, u <= 0)
    assert proof.with_ray(by_block(proof, [1, 0], [1, 0])).conflict == [0, 1]


def test_one_form_without_a_range_is_an_assumption():
    v = cp.Variable(2)
    proof = proof_for(cp.Minimize(cp.quad_form(u, NEARLY) + cp.quad_form(v, NEARLY)), u >= 0, u <= 1)
    assert given(proof, None, None, None, None).low.assumed


def test_only_the_rows_of_a_form_that_need_a_shift_need_a_range():
    v = cp.Variable(3)
    matrix = np.array([[1, 1 + HAIR, 0], [1 + HAIR, 1, 0], [0, 0, 1]])
    proof = proof_for(cp.Minimize(cp.quad_form(v, cp.psd_wrap(matrix))), v[:2] >= -1, v[:2] <= 1)
    low = given(proof, None, None, None).low
    assert low.charged and not low.assumed


def test_an_assumed_range_is_as_wide_as_the_tangent_point_is_far():
    proof = proof_for(cp.Minimize(cp.quad_form(u, NEARLY)), cp.norm(u) <= 0)
    shift, hair = as_fraction(proof.program.blocks[0].atom.shift()[0]), Fraction(HAIR)
    low = given(proof, [3, -3], [6 * hair, -6 * hair], 12 * hair).bounds[0]
    assert low == 18 * hair - shift * 2 * 6**2


def test_an_atom_moves_if_any_of_its_arguments_does():
    """Each inner maximum has the rate 0, though it does change, so the square may grow."""
    wrap = cp.atoms.affine.wraps.nonneg_wrap
    for inner in (cp.maximum(u[0], u[1]), cp.exp(cp.exp(u[0]))):
        proof = proof_for(cp.Minimize(cp.sum(u)), cp.square(wrap(inner - 3)) <= 1)
        with pytest.raises(NotProved, match="monotone"):
            proof.with_direction(np.array([-1, 0]))


def test_a_gap_is_rounded_up_and_a_violation_down():
    proof = given(proof_for(cp.Minimize(s), s >= 3), 1).with_point(np.array([4]))
    assert Fraction(proof.relative_gap) > Fraction(1, 3)
    proof = proof_for(cp.Minimize(0), s >= 1, 2 * s <= 1)
    assert Fraction(proof.with_ray(by_block(proof, 2, 1)).violation) < Fraction(1, 3)


def in_conflict(constraints, *values):
    proof, names = proof_for(cp.Minimize(0), *constraints), dict(zip(constraints, "ab", strict=True))
    faults = conflict_faults(proof.with_ray(by_block(proof, *values)), names)
    return [(fault.message.split(" (")[0], fault.rows) for fault in faults]


def test_the_entries_of_a_conflict_are_ordered_by_the_size_of_their_multipliers():
    assert in_conflict([u == 1, u <= 0], [-1, -2], [1, 2]) == [("a", (1, 0)), ("b", (1, 0))]
    assert in_conflict([cp.SOC(s, u), s <= -1], [-1, 0, 0], 1) == [("a", (0,)), ("b", (0,))]


def test_a_domain_is_named_in_a_conflict_only_where_an_entry_has_no_weight():
    constraints = [cp.sqrt(u) >= 2, u <= -1]
    assert [name for name, _ in in_conflict(constraints, [-1, 0], [1, 0], [1, 0])] == ["a", "b"]
    assert in_conflict(constraints, [-1, -1], [1, 0], [1, 1])[0][0].startswith("the domain of sqrt in a")


def test_a_report_has_an_exact_solution_only_on_request_and_with_both_bounds():
    def report(proof, exact=True):
        return program_report(None, proof, {}, {}, exact)

    empty = proof_for(cp.Minimize(s), s >= 3)
    low, high = given(empty, 1), empty.with_point(np.array([4]))
    wide, tight = given(high, 1), low.with_point(np.array([3]))
    assert [report(low).exact, report(high).exact, report(tight, exact=False).exact] == [None] * 3
    assert (report(wide).exact.enclosure, report(wide).exact.objective, report(wide).gap) == ((3, 4), None, 1)
    assert (report(tight).exact.objective, report(tight).gap) == (3, 0)
