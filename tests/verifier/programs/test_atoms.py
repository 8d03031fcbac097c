"""Each atom's value, conjugate and recession, by hand: on its domain, on the edge of it, and just outside."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq

from dualgap.core.elementary import precision
from dualgap.verifier.programs import reals
from dualgap.verifier.programs.atoms.cones import Epigraph, Nonpositive, Semidefinite, Zero
from dualgap.verifier.programs.atoms.exponential import (
    Exponential,
    LogSumExp,
    NegativeEntropy,
    NegativeLogarithm,
    RelativeEntropy,
)
from dualgap.verifier.programs.atoms.piecewise_linear import Maximum, SumLargest
from dualgap.verifier.programs.atoms.powers import GeometricMean, InversePower, Norm, Power, Root
from dualgap.verifier.programs.atoms.quadratic import Huber, Squares, SquaresOverLinear
from dualgap.verifier.programs.atoms.spectral import LargestEigenvalue, LargestSingularValue, NuclearNorm
from dualgap.verifier.programs.reals import NotProved, lower, rational, upper

NO, e, ln, HAIR = None, math.e, math.log, Fraction(1, 10**12)
q = rational
SOC, MEAN = Epigraph(Norm(q(2))), GeometricMean((fmpq(1, 3), fmpq(2, 3)))

# For each atom: values as (u, g), conjugates as (s, t, (t·g)*), and recessions as (d, rate).
TABLE = [
    (
        Maximum(),
        [([1, 3, -5], 3)],
        [([1, 2, 0], 3, 0), ([4, -1], 3, NO), ([1, 1], 3, NO), ([2, 2], 3, NO)],
        [([-1, -2], -1)],
    ),
    (
        SumLargest(q(2.5)),
        [([1, 5, 3, -2], 8.5), ([-4, -2, -6, -8], -9)],
        [([2, 2, 1, 0], 2, 0), ([3, 1, 1, 0], 2, NO), ([2, 2, 2, -1], 2, NO), ([2, 2, 0, 0], 2, NO)],
        [],
    ),
    (
        Squares(),
        [([3, -4], 25)],
        [([6, -8], 5, 5), ([0, 0], 0, 0), ([0, 1], 0, NO)],
        [([0, 0], 0), ([0, -1], NO)],
    ),
    (
        SquaresOverLinear(),
        [([3, -4, 5], 5), ([0, 0], 0), ([1, 0], NO), ([0, -1], NO), ([1, -1], NO)],
        [([6, -3], 3, 0), ([6, -3 + HAIR], 3, NO), ([0, 1], 0, NO), ([0, -1], 0, 0), ([1, -1], 0, NO)],
        [],
    ),
    (
        Huber(q(3)),
        [([-2], 4), ([-5], 21), ([4], 15)],
        [([-12], 2, 18), ([12 + HAIR], 2, NO), ([-13], 2, NO), ([0], 0, 0)],
        [([-2], 12)],
    ),
    (Power(q(4)), [([-2], 16)], [([-64], 2, 96), ([0], 0, 0), ([-1], 0, NO)], [([0], 0), ([-1], NO)]),
    (
        Power(q(3)),
        [([2], 8), ([0], 0), ([-HAIR], NO)],
        [([24], 2, 32), ([-5], 2, 0), ([-5], 0, 0), ([1], 0, NO)],
        [],
    ),
    (Power(q(1.5)), [([2], 2**1.5), ([-1], NO)], [([6], 2, 8)], []),
    (
        Root(q(0.25)),
        [([16], -2), ([0], 0), ([-HAIR], NO)],
        [([-1], 32, 48), ([0], 1, NO), ([1], 0, NO), ([-1], 0, 0)],
        [([1], 0), ([0], 0), ([-1], NO)],
    ),
    (
        InversePower(q(-2)),
        [([2], 0.25), ([0], NO), ([-1], NO)],
        [([-1], 4, -3), ([0], 1, 0), ([-1], 0, 0), ([HAIR], 0, NO)],
        [([1], 0), ([-1], NO)],
    ),
    (
        Norm(q(2)),
        [([3, -4], 5), ([1, 1], 2**0.5)],
        [([3, -4], 5, 0), ([3, -4], 5 - HAIR, NO), ([0, 0], 0, 0), ([0, 1], 0, NO)],
        [([3, 4], 5)],
    ),
    (Norm(q(3)), [([3, -4, 5], 6)], [([9, -16, 25], 36, 0), ([9, -16, 25], 36 - HAIR, NO)], []),
    (
        MEAN,
        [([8, 27], -18), ([0, 1], 0), ([-1, 1], NO)],
        [([-8, -54], 54 - HAIR, 0), ([-8, -54], 54 + HAIR, NO), ([1, -1], 0, NO), ([0, -1], 0, 0)],
        [],
    ),
    (
        Exponential(),
        [([0], 1), ([2], e**2)],
        [([6], 2, 6 * ln(3) - 6), ([0], 2, 0), ([0], 0, 0), ([1], 0, NO), ([-HAIR], 1, NO)],
        [([-1], 0), ([1], NO)],
    ),
    (
        NegativeLogarithm(),
        [([1], 0), ([3], -ln(3)), ([0], NO)],
        [([-6], 2, -2 - 2 * ln(3)), ([0], 1, NO), ([-1], 0, 0), ([1], 0, NO)],
        [([1], 0), ([-1], NO)],
    ),
    (
        NegativeEntropy(),
        [([0], 0), ([3], 3 * ln(3)), ([-HAIR], NO)],
        [([6], 2, 2 * e**2), ([-1], 0, 0), ([1], 0, NO)],
        [([0], 0), ([1], NO)],
    ),
    (
        RelativeEntropy(),
        [([6, 2], 6 * ln(3)), ([0, 0], 0), ([0, 1], 0), ([1, 0], NO), ([0, -1], NO), ([-1, -1], NO)],
        [([2, -2], 2, 0), ([2, -2 + HAIR], 2, NO), ([-1, -1], 0, 0), ([-1, 1], 0, NO), ([1, -1], 0, NO)],
        [],
    ),
    (
        LogSumExp(),
        [([1, 2], ln(e + e**2)), ([10**9, 0], 10**9)],
        [([1, 3], 4, ln(1 / 4) + 3 * ln(3 / 4)), ([0, 4], 4, 0), ([5, -1], 4, NO), ([1, 1], 4, NO)],
        [([-3, -2], -2)],
    ),
    (
        LargestEigenvalue(),
        [([1, 2, 2, -2], 2), ([100, 200, 200, -200], 200), ([1, 2, 3, 1], NO)],
        [([1, 3, 1, 4], 5, 0), ([1, 3, 1 + HAIR, 4], 5, NO), ([1, 0, 0, 4], 4, NO)],
        [],
    ),
    (
        LargestSingularValue(2),
        [([30, 0, 40, 0, 20, 0], 50)],
        [([3, 0, 4, 0, 2, 0], 7 + HAIR, 0), ([3, 0, 4, 0, 2, 0], 7 - HAIR, NO)],
        [],
    ),
    (
        NuclearNorm(2),
        [([30, 0, 40, 0, 20, 0], 70), ([0] * 4, 0)],
        [([3, 0, 4, 0, 2, 0], 5, 0), ([3, 0, 4, 0, 2, 0], 5 - HAIR, NO)],
        [],
    ),
    (NuclearNorm(3), [([3, 0, 0, 2, 4, 0], 7)], [([3, 0, 0, 2, 4, 0], 5, 0)], []),
    (
        Nonpositive(),
        [([0], 0), ([-1], 0), ([HAIR], NO)],
        [([0], 0, 0), ([1], 0, 0), ([-HAIR], 0, NO)],
        [([1], NO)],
    ),
    (Zero(), [([0], 0), ([HAIR], NO), ([-HAIR], NO)], [([-1], 0, 0)], []),
    (
        Semidefinite(),
        [([1, 3, 1, 4], 0), ([1, 3, 1 + HAIR, 4], NO)],
        [([-1, 2, 2, -4], 0, 0), ([-1, 2, 2, -4 + HAIR], 0, NO), ([-1, 1, 0, -4], 0, NO)],
        [],
    ),
    (
        SOC,
        [([5, 3, 4], 0), ([5 - HAIR, 3, 4], NO)],
        [([-5, 3, 4], 0, 0), ([-4, 3, 4], 0, NO), ([5, 0, 0], 0, NO)],
        [],
    ),
]
CASES = [
    pytest.param(atom, method, case[:-1], case[-1], id=f"{type(atom).__name__}-{method}-{case[:-1]}")
    for atom, *lists in TABLE
    for method, cases in zip(("value", "conjugate", "recession"), lists, strict=True)
    for case in cases
]


@pytest.fixture(autouse=True)
def bits():
    with precision(256):
        yield


@pytest.mark.parametrize(("atom", "method", "arguments", "truth"), CASES)
def test_by_hand(atom, method, arguments, truth):
    group, *weight = arguments
    given = [list(map(q, group)), *map(q, weight)]
    if truth is NO:
        with pytest.raises(NotProved):
            getattr(atom, method)(*given)
        return
    found = getattr(atom, method)(*given)
    assert [float(lower(found)), float(upper(found))] == pytest.approx([truth] * 2, rel=1e-13, abs=1e-13)
    if truth == round(truth):
        assert lower(found) <= round(truth) <= upper(found)


@pytest.mark.parametrize("row", TABLE, ids=lambda row: type(row[0]).__name__)
def test_what_an_atom_says_of_its_domain_and_its_slope_is_so(row):
    atom, rng, count = row[0], np.random.default_rng(0), len(row[1][0][0])
    nonnegative, nonpositive = atom.signs(count)
    for u in rng.integers(-2, 4, (60, count)).tolist():
        try:
            value = atom.value(list(map(q, u)))
        except NotProved:
            continue
        assert all(u[place] >= 0 for place in nonnegative) and all(u[place] <= 0 for place in nonpositive)
        moved = atom.value([q(entry - atom.monotone * int(rng.integers(3))) for entry in u])
        assert lower(moved) <= upper(value)


@pytest.mark.parametrize(
    ("atom", "count", "signs"),
    [
        (Power(q(3)), 1, ([0], [])),
        (Power(q(8)), 1, ([], [])),
        (SquaresOverLinear(), 3, ([2], [])),
        (Epigraph(MEAN), 3, ([1, 2], [])),
    ],
)
def test_the_signs_are_all_known(atom, count, signs):
    assert tuple(map(list, atom.signs(count))) == signs


WIDE = [
    Maximum(),
    SumLargest(q(1.5)),
    Squares(),
    Huber(q(1)),
    Power(q(4)),
    Norm(q(2)),
    Norm(q(3)),
    LogSumExp(),
]


@pytest.mark.parametrize("atom", WIDE, ids=lambda atom: type(atom).__name__)
@pytest.mark.parametrize("middle", [-3, 0.25, 3])
def test_a_value_holds_for_every_member_of_a_ball(atom, middle):
    others = [] if isinstance(atom, Huber | Power) else [q(-4), q(middle)]
    found = atom.value([arb(middle, 0.5), *others])
    for member in np.linspace(middle - 0.5, middle + 0.5, 5):
        assert arb(found).overlaps(arb(atom.value([q(member), *others])))


@pytest.mark.parametrize(
    "atom",
    [
        Nonpositive(),
        Zero(),
        NegativeLogarithm(),
        NegativeEntropy(),
        Power(q(3)),
        Root(q(0.5)),
        Semidefinite(),
    ],
)
def test_a_ball_that_leaves_the_domain_proves_nothing(atom):
    with pytest.raises(NotProved):
        atom.value([arb(0, 0.5)])


def test_a_matrix_with_one_ball_proves_nothing():
    with pytest.raises(NotProved):
        Semidefinite().value([q(1), q(0), q(0), arb(1, 2)])


@pytest.mark.parametrize("seed", range(5))
def test_the_enclosures_of_singular_values_hold_the_exact_ones(seed):
    """A rational rotation of a diagonal matrix, whose entries no float holds."""
    rng = np.random.default_rng(seed)
    values = [fmpq(int(n), 7) * 10**seed for n in rng.integers(1, 99, 2)]
    turn = np.array([[fmpq(3, 5), fmpq(4, 5)], [fmpq(-4, 5), fmpq(3, 5)]])
    u = list((turn * values @ turn.T).ravel())
    for atom, truth in (
        (NuclearNorm(2), sum(values)),
        (LargestSingularValue(2), max(values)),
        (LargestEigenvalue(), max(values)),
    ):
        found = atom.value(u)
        assert lower(found) <= truth <= upper(found) < lower(found) * (1 + q(1e-13))


@pytest.mark.parametrize("length", [0.5, 2])
def test_the_nuclear_norm_does_not_trust_singular_vectors_to_have_length_1(monkeypatch, length):
    factors = np.eye(2), np.array([1, 0.75]) / length, length * np.eye(2)  # of the matrix over 4
    monkeypatch.setattr(np.linalg, "svd", lambda *args, **options: factors)
    found = NuclearNorm(2).value(list(map(q, [4, 0, 0, 3])))
    assert lower(found) <= 7 <= upper(found) < q(7 + HAIR)


def test_the_ends_of_a_ball():
    assert lower(arb(3, 1)) <= 2 and 4 <= upper(arb(3, 1)) < q(4.001)
    assert 0 < upper(reals.exp(q(-(10**9)))) < fmpq(1, 2**8000)
    for value in (reals.exp(q(10**9)), -reals.exp(q(10**9)), arb("nan")):
        with pytest.raises(NotProved):
            upper(value)


def test_a_power_is_exact_where_it_is_rational():
    assert reals.power(fmpq(8, 27), fmpq(-2, 3)) == fmpq(9, 4)
    assert reals.power(q(1), q(0.1)) == 1 and reals.power(q(0), q(0.1)) == 0
    assert all(reals.is_rational(reals.power(q(base), q(0.1))) for base in (0, 1))
    assert not reals.is_rational(reals.power(q(2), q(2**40)))
    assert not reals.is_rational(reals.power(q(2), q(-(2**40))))
    assert not reals.is_rational(reals.between(q(1), q(2)))


def test_the_slopes_of_squares_over_linear_end_with_the_denominators():
    atom = SquaresOverLinear()
    assert atom.conjugate([q(-3), q(4), q(-5)], q(1.25)) == 0
    for slopes, t in (([0, -4, -1], 1), ([0, 0, 1], 0), ([0, -1, 0], 1)):
        with pytest.raises(NotProved):
            atom.conjugate(list(map(q, slopes)), q(t))


def test_log_sum_exp_takes_no_exponential_of_a_large_number():
    assert upper(LogSumExp().value([q(10**30), q(-(10**30))])) < 10**30 + 1
