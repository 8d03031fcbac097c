"""No false claim passes: spoiled certificates, and forgeries made by hand."""

import math
import random
import re
from contextlib import suppress
from fractions import Fraction as F

import pytest

from dualgap.verifier import recheck
from tests.verifier.recheck.support import (
    BOUNDED,
    FIXTURES,
    bounds,
    by_hand,
    certificate,
    machine,
    places,
    program,
    read,
    status,
)


def spoil(value, rng):
    """Change one fraction somewhere in it."""
    found = [(h, key) for h, key in places(value) if re.fullmatch(r"-?\d+(/\d+)?", str(h[key]))]
    holder, key = rng.choice([(h, key) for h, key in found if isinstance(h[key], str)])
    old, step = F(holder[key]), F(rng.choice([-1, 1]), 10 ** rng.choice([0, 3, 12]))
    holder[key] = str(rng.choice([old + step, old * (1 + step), -old, F(0)]))


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.stem)
def test_stored_certificates_still_hold(path):
    last_words = {"infeasible": "no point is feasible", "unbounded": "the problem is feasible and unbounded"}
    expected = last_words.get(path.stem.split("-")[-1], "the optimum is")
    assert recheck.Certificate(path.read_bytes()).check().startswith(expected)


@pytest.mark.parametrize("name", BOUNDED)
def test_a_bound_past_the_optimum_is_rejected(name):
    low, high = bounds(certificate(name))
    hair = F(1, 10**80)
    assert status(certificate(name) | {"bounds": [str(low - 1), str(high + 1)]}) == 0
    assert status(certificate(name) | {"bounds": [str(high + hair), None]}) == 1
    assert status(certificate(name) | {"bounds": [None, str(low - hair)]}) == 1
    for part in ("point", "multipliers"):
        assert status(certificate(name) | {part: None}) == 1
    for claim in ("infeasible", "unbounded"):
        assert status(certificate(name) | {"claim": claim, "bounds": [None, None]}) != 0


@pytest.mark.parametrize("name", BOUNDED)
def test_spoiled_evidence_never_proves_a_bound_past_the_optimum(name):
    rng, (low, high) = random.Random(name), bounds(certificate(name))
    for part in ["point", "multipliers"] * 6:
        spoil((content := certificate(name))[part], rng)
        with suppress(recheck.NotProved):
            least, most = read(content).proved_bounds()
            assert least <= high and low <= most


@pytest.mark.parametrize("name", BOUNDED)
def test_the_claim_fails_for_other_data(name):
    content, other = certificate(name), certificate(name, seed=1)
    (low, high), (other_low, other_high) = bounds(content), bounds(other)
    assert high < other_low or other_high < low
    assert status(content | {"problem": other["problem"]}) != 0


@pytest.mark.parametrize("seed", range(40))
def test_a_spoiled_problem_passes_only_if_the_claim_is_still_true(seed):
    """The least of c·x + d with a·x + b ≤ 0, for a < 0 < c, is d − c·b/a."""
    row, objective = {"1": "3", "x": "-2"}, {"1": "1", "x": "4"}
    problem = program(objective, ("Nonpositive", "c", row))
    content = by_hand(problem, bounds=["7", "7"], point={"x": "3/2"}, multipliers={"c": ["2"]})
    assert status(content) == 0
    spoil(problem, random.Random(seed))
    (b, a), (d, c) = map(F, row.values()), map(F, objective.values())
    assert status(content) == (0 if a < 0 < c and d - c * b / a == 7 else 1)


X, MINUS_X = {"x": "1"}, {"x": "-1"}
ABS = ("Maximum", "t", X, MINUS_X)


def test_an_atom_with_a_negative_weight_gives_no_bound():
    square = ("Squares", "t", X)
    for kind, sign, ends in (("minimise", "-1", ["0", None]), ("maximise", "1", [None, "0"])):
        problem = program({"t": sign}, square, kind=kind)
        assert status(by_hand(problem, bounds=ends, multipliers={})) == 1
        assert status(by_hand(problem, bounds=ends[::-1], point={"x": "0"})) == 0


def test_an_irrational_constant_may_have_either_sign():
    problem = program({"e": "-1"}, ("Exponential", "e", {"1": "1"}))
    evidence = {"point": {"x": "0"}, "multipliers": {}}
    assert read(by_hand(problem, bounds=["-3", "-2"], **evidence)).proved_bounds() == pytest.approx(
        [-math.e] * 2
    )
    assert status(by_hand(problem, bounds=["-3", None], multipliers={"e": ["1"]})) == 2


@pytest.mark.parametrize(
    ("bound", "ray", "expected"), [("1", "1", 0), ("0", "1", 1), ("-1", "-1", 1), ("1", "0", 1)]
)
def test_a_ray_must_end_in_a_contradiction(bound, ray, expected):
    problem = program({"1": "5"}, ("Nonpositive", "a", X), ("Nonpositive", "b", {"1": bound, "x": "-1"}))
    assert status(by_hand(problem, "infeasible", multipliers={"a": [ray], "b": [ray]})) == expected
    assert status(by_hand(problem, "infeasible")) == 1


def form(*triples, shifts=()):
    return {"name": "QuadraticForm", "matrix": list(triples), "shifts": list(shifts)}


@pytest.mark.parametrize(
    ("objective", "blocks", "expected"),
    [
        (MINUS_X, [], 0),
        (X, [], 1),
        ({"1": "-1"}, [], 1),
        (MINUS_X, [("Nonpositive", "c", X | {"1": "-1"})], 1),
        (MINUS_X, [("Nonpositive", "c", MINUS_X | {"1": "1"})], 1),
        ({"x": "-2", "t": "1"}, [ABS], 0),
        ({"x": "-1", "t": "1"}, [ABS], 1),
        ({"t": "-1"}, [("Maximum", "t", X, {"1": "5"})], 1),
        (MINUS_X, [ABS, ("Nonpositive", "c", {"t": "1", "x": "-1"})], 0),
        (MINUS_X, [ABS, ("Zero", "c", {"t": "1", "x": "-1"})], 1),
        (MINUS_X, [("Exponential", "e", MINUS_X), ("Nonpositive", "c", {"1": "1/2", "e": "-1"})], 1),
        (
            MINUS_X,
            [
                ("Exponential", "e", MINUS_X),
                ("Maximum", "m", {"e": "1"}),
                ("Zero", "c", {"1": "1", "m": "-1"}),
            ],
            1,
        ),
        (MINUS_X, [("Squares", "s", {"1": "1"}), ("Zero", "c", {"s": "1", "1": "-1"})], 0),
        ({"x": "-1", "q": "1"}, [(form([0, 0, "1"], [0, 1, "-1"], [1, 1, "1"]), "q", X, X)], 0),
        ({"x": "-1", "q": "1"}, [(form([0, 0, "1"]), "q", X, X)], 1),
    ],
)
def test_a_direction_must_stay_feasible_and_improve(objective, blocks, expected):
    content = by_hand(program(objective, *blocks), "unbounded", point={"x": "0"}, direction={"x": "1"})
    assert status(content) == expected
    assert status(content | {"point": None}) == 1


def test_the_direction_counts_for_every_argument():
    blocks = [("Maximum", "m", X), ("Maximum", "t", {"m": "1"}, {"m": "-1"})]
    content = by_hand(
        program({"x": "-9", "t": "1"}, *blocks), "unbounded", point={"x": "0"}, direction={"x": "1"}
    )
    assert status(content) == 1
    content["problem"] = program(MINUS_X, ("Maximum", "m", MINUS_X, {}), ("Zero", "c", {"m": "1"}))
    assert status(content) == 1


@pytest.mark.parametrize(
    ("rows", "shift", "v", "least"),
    [
        ([{"x": "2", "1": "-6"}, {"x": "-1", "1": "-1"}], "1", "0", -18),
        ([{"x": "1", "1": "-1"}, {"x": "-3", "1": "-9"}], "-1", "0", -18),
        ([{"x": "1", "1": "-5"}, {"x": "1", "1": "-3"}, {"x": "1", "1": "-4"}, MINUS_X], "1", "1", -6),
        ([{"x": "1", "1": "-3"}, MINUS_X], "2", "2", -8),
        ([{"x": "1", "1": "-3"}, {"x": "-1", "1": "1"}], "1", "3", 10),
        ([{"x": "1", "y": "2", "1": "-5"}, {"y": "-1", "1": "1"}, MINUS_X], "1", "0", -18),
        (
            [{"x": "1", "y": "1", "1": "-5"}, {"x": "1", "1": "-9"}, {"y": "-1", "1": "2"}, MINUS_X],
            "1",
            "0",
            -18,
        ),
        ([{"x": "1", "y": "2", "1": "-5"}, MINUS_X], "1", "0", None),
        ([{"x": "1", "1": "-3"}], "1", "0", None),
        ([{"x": "1", "1": "-3"}, MINUS_X], "1/2", "0", None),
    ],
)
def test_a_shift_is_checked_and_charged(rows, shift, v, least):
    """−2x² + 4vx lies above 2v² − 2·shift·(x − v)² on the range of x, if the shift is at least 1."""
    blocks = [("Nonpositive", f"c{n}", row) for n, row in enumerate(rows)]
    objective, concave = {"q": "2", "x": str(4 * F(v))}, (form([0, 0, "-1"], shifts=[shift]), "q", X)
    content = by_hand(program(objective, concave, *blocks, variables="xy"), bounds=["-99", None])
    content["multipliers"] = {"q": [v]}
    if least is None:
        assert status(content) == 1
    else:
        assert read(content).proved_bounds() == (least, None)


def test_an_equality_bounds_both_sides():
    blocks = (form([0, 0, "-1"], shifts=["1"]), "q", X), ("Zero", "c", {"x": "1", "1": "-3"})
    content = by_hand(program({"q": "1"}, *blocks), bounds=["-9", None], multipliers={})
    assert read(content).proved_bounds() == (-9, None)


def test_a_form_of_weight_zero_takes_no_slope():
    problem = program(X, (form([0, 0, "1"]), "q", X, X))
    assert status(by_hand(problem, bounds=["0", None], multipliers={"q": ["-1", "0"]})) == 1


SIZED = {"name": "Tube", "epsilon": "1/4"}


@pytest.mark.parametrize(
    ("loss", "primal", "dual", "outside"),
    [
        ("Hinge", F(9, 8) + F(1, 2), F(3, 8), "3"),
        ("SquaredHinge", F(9, 8) + F(1, 8), F(3, 8) - F(1, 64), "-1"),
        (
            "Logistic",
            9 / 8 + 2 * math.log1p(math.exp(-0.75)) + 2 * math.log1p(math.exp(-2.25)),
            1.3820806,
            "3",
        ),
        (SIZED, F(9, 8) + 2, F(1, 4), "-3"),
        ({"name": "Squared", "epsilon": "0"}, F(9, 8) + F(26, 8), F(3, 8) - F(1, 64), None),
        ({"name": "Pinball", "tau": "1/4"}, F(9, 8) + F(3, 8) + F(15, 8), F(3, 8), "1"),
    ],
)
def test_objectives_worked_by_hand(loss, primal, dual, outside):
    """At w = 3/2 and b = 3/4 the scores are −3/4 and 9/4. β is ∓1/4, and C is 2."""
    content = by_hand(machine(loss, C=["2", "2"]), bounds=["0", "9"], multipliers=["-1/4", "1/4"])
    for point in ({"w": {"x0": "3/2"}}, {"coefficients": ["-1/2", "1"]}):
        assert read(content | {"point": point | {"b": "3/4"}}).proved_bounds() == pytest.approx(
            (dual, primal)
        )
    if outside:
        assert status(content | {"bounds": ["-999", None], "multipliers": [str(-F(outside)), outside]}) == 1


@pytest.mark.parametrize(
    ("kernel", "square"),
    [
        ({"name": "polynomial", "degree": "3", "gamma": "2", "coef0": "3"}, 13**3 + 23**3 - 2 * 9**3),
        ({"name": "gaussian", "gamma": "1/4"}, 2 - 2 * math.exp(-9 / 4)),
        ({"name": "laplacian", "gamma": "1/4"}, 2 - 2 * math.exp(-5 / 4)),
    ],
)
def test_kernels_worked_by_hand(kernel, square):
    problem = machine(kernel=kernel, X=[{"a": "1", "b": "2"}, {"a": "3", "c": "-1"}])
    content = by_hand(problem, bounds=["0", None], multipliers=["-1", "1"])
    assert read(content).proved_bounds()[0] == pytest.approx(2 - square / 2)


INDEFINITE = {"name": "polynomial", "degree": "1", "gamma": "1", "coef0": "-1"}
ONE_POINT = [{"x0": "1"}, {"x0": "1"}]


@pytest.mark.parametrize(
    ("problem", "parts", "expected"),
    [
        (machine(), {"multipliers": ["0", "1"]}, 1),
        (machine(b="1"), {"multipliers": ["0", "1"], "bounds": ["-1/2", None]}, 0),
        (machine(b="2"), {"multipliers": ["0", "1/2"], "bounds": ["-1/2", None]}, 1),
        (machine(b="1"), {"point": {"w": {}, "b": "0"}}, 1),
        (machine("HardMargin"), {"point": {"w": {"x0": "999/1000"}, "b": "0"}}, 1),
        (machine("HardMargin", C=["0", "1"]), {"point": {"w": {}, "b": "1"}, "multipliers": ["0", "0"]}, 0),
        (machine("HardMargin", C=["0", "1"]), {}, 1),
        (machine("HardMargin"), {"multipliers": ["1", "-1"]}, 1),
        (machine("HardMargin"), {"claim": "infeasible", "bounds": [None, None]}, 1),
        (machine("HardMargin", X=ONE_POINT), {"claim": "infeasible", "bounds": [None, None]}, 0),
        (machine(X=ONE_POINT), {"claim": "infeasible", "bounds": [None, None]}, 1),
        (machine(), {"claim": "unbounded", "bounds": [None, None], "point": {"w": {}, "b": "0"}}, 1),
        (machine(kernel=INDEFINITE), {}, 1),
        (machine(kernel="precomputed", X=[{"0": "1", "1": "2"}, {"0": "2", "1": "1"}]), {}, 1),
        (machine(kernel="precomputed", X=[{"0": "1"}, {"0": "1", "1": "1"}]), {}, 1),
        (machine(kernel="precomputed", X=[{"0": "1"}, {"1": "1"}]), {"bounds": ["3/4", None]}, 0),
        (machine(kernel="precomputed", X=[{}, {}]), {"point": {"w": {}, "b": "0"}}, 2),
        (machine(kernel={"name": "gaussian", "gamma": "-1"}), {}, 2),
        (machine(kernel=INDEFINITE | {"degree": "1/2"}), {}, 2),
        (machine(SIZED | {"epsilon": "-1"}), {}, 2),
        (machine({"name": "Pinball", "tau": "2"}), {}, 2),
        (machine(C=["1", "-1"]), {}, 2),
        (machine(y=["-1", "2"]), {}, 2),
    ],
)
def test_a_kernel_machine_is_taken_on_no_trust(problem, parts, expected):
    assert status(by_hand(problem, bounds=["-99", None], multipliers=["-1/2", "1/2"]) | parts) == expected
