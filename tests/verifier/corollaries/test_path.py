"""The proof of a path's segments: its bounds against exact arithmetic, and what it rejects."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.knots import Knots
from dualgap.core.numbers import fractions
from dualgap.verifier.corollaries.path import Knot, path_verdict, prove_knot, prove_segment
from dualgap.verifier.corollaries.path_sums import prove_segments
from dualgap.verifier.evidence import gather
from tests.examples import random_problem
from tests.paths import KERNELS, degenerate_problem, exact_objectives, exact_optimum

TOL = 1e-9
PAIR = dg.soft_svm([[-1], [1]], [-1, 1])


def in_float64(problem, C, beta, tol=TOL):
    return prove_segments(
        problem, Knots.of(problem, np.array(C, dtype=float), np.array(beta, dtype=float)), tol
    )


def one_by_one(problem, C, beta, exact=False):
    """Whatever the gaps at the two knots."""
    at = (problem.with_parameters(C=own) for own in C)
    found = (
        gather(own, Candidate(np.array(row)), Fraction(1), True, exact)
        for own, row in zip(at, beta, strict=True)
    )
    return prove_segment(problem, *map(Knot, C, found))


def exactly(problem, C, beta):
    return one_by_one(problem, C, beta, exact=True)


PROOFS = pytest.mark.parametrize("prove", [in_float64, one_by_one, exactly])


def optima(problem, C):
    return [dg.solve(problem.with_parameters(C=own)).beta for own in C]


@PROOFS
def test_the_four_sums_of_two_points(prove):
    """From C = ¼ to 1: α is ¼ and ½, yf is ½ and 1. So G₀₁ = 0 and G₁₀ = 2·(1·½ − ½·½)."""
    found = prove(PAIR, [0.25, 1], [[-0.25, 0.25], [-0.5, 0.5]])
    assert found.gaps[0] == pytest.approx([0, 0.25, 0], rel=0.03, abs=1e-9) and found.gaps[0, 1] >= 0.25
    assert found.dual == pytest.approx([0.375, 0.5]) and (found.dual <= [0.375, 0.5]).all()
    assert found.relative_gap == pytest.approx([0.25 / 0.4375], rel=0.03) and found.gap == found.gaps[0, 1]
    assert found.b == pytest.approx([0, 0])
    assert not found.proves(0.5) and found.proves(0.6)


@PROOFS
@pytest.mark.parametrize("seed", range(25))
def test_the_bounds_hold_inside_any_segment(prove, seed):
    """Its ends are optimal, or a little off, or far off."""
    problem, rng = degenerate_problem(seed, (4, 8), KERNELS[:3]), np.random.default_rng(seed)
    C = 2.0 ** (rng.integers(-6, 3) + np.array([0, rng.choice([0.01, 0.3, 3])]))
    beta = [own * (1 - rng.choice([0, 0, 1e-7, 0.2])) for own in optima(problem, C)]
    found = prove(problem, C, beta)
    beta, is_stretched = fractions(found.beta), not problem.loss.two_sided
    stored = (prove is not in_float64) * 1e-13 * C[1]  # that proof is for a β with more digits
    if prove is in_float64 or not is_stretched:
        rounded_w = problem.is_linear * 1e-14 * C[1]
        assert (
            np.abs(beta @ fractions(problem.gram()) - fractions(found.values))
            <= found.radius + stored + rounded_w
        ).all()
    for t in map(Fraction, (0, 0.25, 0.5, 1)):
        at = (1 - t) * Fraction(C[0]) + t * Fraction(C[1])
        optimum = exact_optimum(problem, at)[0]
        if optimum == 0 and prove is in_float64:
            assert found.gap == np.inf
            continue
        primal, dual = exact_objectives(problem, at, (1 - t) * beta[0] + t * beta[1])
        bound = found.gaps[0] @ [(1 - t) ** 2, 2 * t * (1 - t), t**2] + stored
        assert (1 - t) * Fraction(found.dual[0]) + t * Fraction(found.dual[1]) <= optimum
        assert (optimum if is_stretched else primal) - dual <= bound


@PROOFS
@pytest.mark.parametrize("model", ["soft-svm", "svr", "quantile", "one-class"])
@pytest.mark.parametrize("kernel", [None, dg.Gaussian(0.5)])
def test_a_breakpoint_that_is_removed_or_moved_is_rejected(prove, model, kernel):
    problem = random_problem(model, 3, kernel, N=10)
    if model == "one-class":
        problem = dg.one_class(problem.X + 2, kernel=kernel)
    path = dg.path(problem, C=(0.01, 30))
    ends = [0.01, *path.breakpoints, 30]
    assert len(ends) > 4

    def is_proved(C, beta):
        return all(prove(problem, C[k : k + 2], beta[k : k + 2]).proves(TOL) for k in range(len(C) - 1))

    for k in range(1, len(ends) - 1, 3):
        C = before, at, after = ends[k - 1 : k + 2]
        beta = [path.at(own).beta for own in C]
        assert is_proved(C, beta)
        assert not is_proved(C[::2], beta[::2])
        for moved in (0.7 * at + 0.3 * before, 0.7 * at + 0.3 * after):
            assert not is_proved([before, moved, after], beta)
            assert not is_proved([before, moved, after], [beta[0], path.at(moved).beta, beta[2]])


@pytest.mark.parametrize("kernel", [None, dg.Polynomial(1, 1, 0)])
@pytest.mark.parametrize("y", [1, -1])
def test_a_held_row_that_crosses_its_kink_counts(kernel, y):
    """No row moves in any of these, so the screening alone must notice."""
    pair = dg.soft_svm([[-1], [1]], [-y, y], kernel=kernel)
    assert in_float64(pair, [0.25, 0.5], np.outer([0.25, 0.5], [-y, y])).proves(TOL)
    assert not in_float64(pair, [0.25, 0.5001], np.outer([0.25, 0.5001], [-y, y])).proves(TOL)
    for x, is_right in ((10.1, True), (9.9, False)):
        problem = dg.soft_svm([[-1], [1], [x], [-x]], [-y, y, y, -y], kernel=kernel)
        assert in_float64(problem, [0.05, 0.5], np.outer([0.05, 0.5], [-y, y, 0, 0])).proves(TOL) == is_right


@pytest.mark.parametrize("kernel", [None, dg.Polynomial(1, 1, 0)])
def test_multipliers_that_are_not_feasible_prove_nothing(kernel):
    """Each row is on the side of its kink that its β asks for, but Σβ is not 0."""
    problem = dg.soft_svm([[-1], [1], [1]], [-1, 1, 1], kernel=kernel)
    C = np.array([0.01, 0.02])
    found = in_float64(problem, C, np.outer(C, [-1, 1, 1]))
    assert not found.proves(0.1) and (found.dual <= 2 * C - 2 * C**2).all()
    outside = in_float64(PAIR, [0.1, 0.2], [[-0.5, 0.5]] * 2)
    assert outside.beta.tolist() == [[-0.1, 0.1], [-0.2, 0.2]]
    assert not in_float64(PAIR, [0.2, 0.1], outside.beta[::-1]).proves(0.9)
    assert not in_float64(PAIR, [1, 2], [[np.nan, 0.5], [-0.5, 0.5]]).proves(0.1)


@pytest.mark.parametrize("kernel", [None, dg.Polynomial(1, 1, 0)])
def test_a_stretch_keeps_a_large_C_from_multiplying_rounding(kernel):
    problem = dg.soft_svm([[1], [4]], [-1, 1], kernel=kernel)
    found = in_float64(problem, [1e12, 1e13], [[-2 / 9, 2 / 9]] * 2)
    assert found.proves(TOL) and found.gap >= 4 / 9 * TOL / 8
    assert (found.radius >= np.abs(found.values) * TOL / 8).all()


def test_a_matrix_that_is_barely_indefinite_is_charged_and_named():
    K = np.array([[1, -1 - 2.0**-52], [-1 - 2.0**-52, 1]])
    problem = dg.soft_svm(None, [-1, 1], kernel=K)
    for prove in (in_float64, one_by_one):
        assert (
            "assumed to be positive semidefinite" in prove(problem, [1, 2], [[-0.5, 0.5]] * 2).assumptions[0]
        )
    assert "assumed" in dg.path(problem, C=(1, 2)).notes[0]


def test_sizes_that_could_overflow_give_no_bound():
    for C in (1e-200, 1e200):
        assert not in_float64(PAIR, [C, 2 * C], np.outer(np.minimum([C, 2 * C], 0.5), [-1, 1])).proves(0.5)
        assert dg.path(PAIR, C=(C, 2 * C)).verdict == "optimal"


def test_a_knot_needs_half_of_tol():
    """At C = 1 and α = 0.45 the gap is 0.11, and D = 0.495. A stretch would close it, but not for a tube."""
    problem = dg.svr([[-1], [1]], [-1, 1], epsilon=0)
    assert prove_knot(problem, 1, Candidate(np.array([-0.45, 0.45])), 0.45)
    assert not prove_knot(problem, 1, Candidate(np.array([-0.45, 0.45])), 0.44)


def test_an_optimum_of_zero_needs_a_gap_of_zero():
    problem = dg.svr([[0], [1]], [0, 0.1], epsilon=1)
    found = one_by_one(problem, [1, 2], np.zeros((2, 2)))
    assert found.proves(0) and not replace(found, gaps=found.gaps + 1e-300).proves(0.9)
    assert not replace(found, gaps=found.gaps + 1, dual=found.dual - 10).proves(0.9)


@pytest.mark.parametrize(
    ("pieces", "unproved"),
    [
        ([([1, 2, 3], [0, 1e-10]), ([3, 4], [1e-9])], ()),
        ([([1, 2, 3], [0, 2e-9]), ([3, 4], [0])], ((2, 3),)),
        ([([1, 2], [0]), ([2.5, 3], [0])], ((2, 2.5), (3, 4))),
        ([([1.5, 4], [0])], ((1, 1.5),)),
        ([([1, 4], [np.nan])], ((1, 4),)),
        ([([1, 3], [0]), ([1, 2], [0]), ([3, 4], [0])], ()),
        ([], ((1, 4),)),
    ],
)
def test_optimal_needs_proofs_that_cover_the_range(pieces, unproved):
    C, gaps = ([np.array(piece[part]) for piece in pieces] for part in (0, 1))
    found = path_verdict(1, 4, C, gaps, TOL, "a cause")
    assert found.unproved == unproved
    assert found.verdict == ("undecided" if unproved else "optimal")
    assert found.reason.endswith("a cause") == bool(unproved)
    assert ("1 more stretch:" in found.reason) == (len(unproved) == 2)
    assert unproved or found.relative_gap == max(np.concatenate(gaps))
