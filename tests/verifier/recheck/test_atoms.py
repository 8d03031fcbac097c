"""Each entry of the checker's table, against the function in floats and the inequalities that it states."""

import itertools
import math
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import special

from dualgap.verifier import recheck
from dualgap.verifier.recheck import lower, upper

INF = math.inf


def where(condition, value=lambda: 0.0):
    return value() if condition else INF


def square(u):
    return u.reshape(2, 2)


def ratio(u):
    return where(u[-1] > 0, lambda: u[:-1] @ u[:-1] / u[-1]) if u.any() else 0.0


def mean(u):
    return where(u.min() >= 0, lambda: -(u[0] ** 0.25) * u[1] ** 0.75)


def is_symmetric(u):
    return u[1] == u[2]


MEAN = {"name": "GeometricMean", "weights": ["1/4", "3/4"]}
ENTRIES = {  # the size, the function, and the entry unless the key gives its name and p
    "Nonpositive": (1, lambda u: where(u[0] <= 0)),
    "Zero": (1, lambda u: where(u[0] == 0)),
    "Semidefinite": (4, lambda u: where(np.linalg.eigvalsh(square(u) + square(u).T)[0] > -1e-12)),
    "Maximum": (3, np.max),
    "Squares": (2, lambda u: u @ u),
    "SquaresOverLinear": (3, ratio),
    "Exponential": (1, lambda u: np.exp(u[0])),
    "NegativeLogarithm": (1, lambda u: where(u[0] > 0, lambda: -np.log(u[0]))),
    "NegativeEntropy": (1, lambda u: -special.entr(u[0])),
    "RelativeEntropy": (2, lambda u: special.rel_entr(*u)),
    "LogSumExp": (2, special.logsumexp),
    "LargestEigenvalue": (4, lambda u: where(is_symmetric(u), lambda: np.linalg.eigvalsh(square(u))[1])),
    "SumLargest 3/2": (3, lambda u: np.sort(u) @ [0, 0.5, 1]),
    "Huber 3/4": (1, lambda u: 2 * special.huber(0.75, u[0])),
    "Power 4": (1, lambda u: u[0] ** 4),
    "Power 3": (1, lambda u: where(u[0] >= 0, lambda: u[0] ** 3)),
    "Power 4/3": (1, lambda u: where(u[0] >= 0, lambda: u[0] ** (4 / 3))),
    "Root 1/3": (1, lambda u: where(u[0] >= 0, lambda: -(u[0] ** (1 / 3)))),
    "InversePower -2": (1, lambda u: where(u[0] > 0, lambda: u[0] ** -2)),
    "Norm 3": (2, lambda u: np.linalg.norm(u, 3)),
    "LargestSingularValue 2": (4, lambda u: np.linalg.norm(square(u), 2)),
    "NuclearNorm 2": (4, lambda u: np.linalg.norm(square(u), "nuc")),
    "mean": (2, mean, MEAN),
    "cone": (
        3,
        lambda u: where(np.hypot(*u[1:]) <= u[0]),
        {"name": "Epigraph", "g": {"name": "Norm", "p": "2"}},
    ),
    "mean's cone": (3, lambda u: where(mean(u[1:]) <= u[0] - 1e-9), {"name": "Epigraph", "g": MEAN}),
}


def entry_of(text):
    return dict(zip(("name", "p"), text.split(), strict=False))


def atom_of(name):
    size, function, *entry = ENTRIES[name]
    return recheck.read_atom(size, entry[0] if entry else entry_of(name)), size, function


def grid(size, values=(-2, -0.5, 0, 0.25, 1, 3), most=150):
    points = np.array(list(itertools.product(values, repeat=size)), float)
    return np.random.default_rng(0).permutation(points)[:most]


def above(method, *arguments):
    """The result from above, or infinity."""
    exact = [[F(a) for a in part] if np.ndim(part) else F(part) for part in arguments]
    try:
        return float(upper(method(*exact)))
    except recheck.NotProved:
        return INF


def test_every_entry_is_tested():
    assert {*recheck.plain_atoms(1), *recheck.atoms_with_parameter(1, F(1))} <= {
        n.split()[0] for n in ENTRIES
    }


@pytest.mark.parametrize("name", ENTRIES)
def test_value_signs_and_monotony(name):
    atom, size, g = atom_of(name)
    for u in grid(size):
        if g(u) != g(u + 2e-9 * np.eye(size)[0]) and name == "mean's cone":
            continue  # on the boundary, where floats cannot tell
        assert above(atom.value, u) == pytest.approx(g(u), abs=1e-12)
        if g(u) < INF:
            assert all(sign * u[i] >= 0 for i, sign in atom.signs)
            assert all(g(u - atom.monotone * step) <= g(u) for step in np.eye(size))
    assert atom.is_constraint == all(g(u) in (0, INF) for u in grid(size))


@pytest.mark.parametrize("name", ENTRIES)
def test_whatever_slope_is_accepted_gives_a_minorant(name):
    atom, size, g = atom_of(name)
    points = grid(size, (-40, -2, -0.5, 0, 0.25, 1, 40), 3000)
    values = np.array([g(u) for u in points])
    points, values = points[values < INF], values[values < INF]
    for s, t in itertools.product(grid(size), [0] if atom.is_constraint else [0, 0.5, 2]):
        assert (points @ s - t * values).max() <= above(atom.conjugate, s, t) + 1e-9
    assert above(atom.conjugate, [0] * size, 0) == 0


@pytest.mark.parametrize(
    ("name", "s", "t", "conjugate", "outside"),
    [
        ("Nonpositive", [2], 0, 0, [-2]),
        ("Semidefinite", [-1, 2, 2, -4], 0, 0, [-1, 2, 1, -4]),
        ("Maximum", [0.5, 0, 1.5], 2, 0, [0.5, 0, 1]),
        ("Squares", [1, 3], 2, 1.25, None),
        ("SquaresOverLinear", [4, -4, -2], 4, 0, [4, -4, -1.99]),
        ("Exponential", [6], 2, 6 * math.log(3) - 6, [-1]),
        ("NegativeLogarithm", [-6], 2, -2 * math.log(3) - 2, [0]),
        ("NegativeEntropy", [6], 2, 2 * math.e**2, None),
        ("RelativeEntropy", [6, -14.78], 2, 0, [6, -14.77]),
        ("LogSumExp", [1, 1], 2, -2 * math.log(2), [3, -1]),
        ("LargestEigenvalue", [1, 3, 1, 4], 5, 0, [1, 3, 1.01, 4]),
        ("SumLargest 3/2", [2, 1, 0], 2, 0, [2.5, 0.5, 0]),
        ("SumLargest 3/2", [1, 1, 1], 2, 0, [2, 2, -1]),
        ("Huber 3/4", [-3], 2, 9 / 8, [-3.01]),
        ("Power 4", [-64], 2, 96, None),
        ("Power 3", [24], 2, 32, None),
        ("Power 3", [-24], 2, 0, None),
        ("Root 1/3", [-0.25], 3, 4, [0]),
        ("InversePower -2", [-0.5], 2, -1.5, [0.5]),
        ("Norm 3", [1, -4], 4.33, 0, [1, -4.01]),
        ("LargestSingularValue 2", [3, 0, 4, 5], 8.95, 0, [3, 0, 4, 5.01]),
        ("NuclearNorm 2", [3, 4, -4, 3], 5, 0, [3, 4, -4, 3.01]),
        ("mean", [-8, -0.75], 2.378, 0, [-8, -0.749]),
        ("cone", [-5, 3, -4], 0, 0, [-5, 3, -4.01]),
        ("cone", [-5, 0, 0], 0, 0, [5, 0, 0]),
    ],
)
def test_conjugates_worked_by_hand(name, s, t, conjugate, outside):
    atom = atom_of(name)[0]
    assert above(atom.conjugate, s, t) == pytest.approx(conjugate, abs=1e-12)
    assert outside is None or above(atom.conjugate, outside, t) == INF


@pytest.mark.parametrize("name", [name for name in ENTRIES if name != "mean's cone"])
def test_the_recession_is_the_rate_far_out(name):
    atom, size, g = atom_of(name)
    u = next(u for u in grid(size) if g(u) < INF)
    for d in grid(size, most=40):
        with np.errstate(over="ignore"):
            far, farther = ((g(u + k * d) - g(u)) / k for k in (2.0**30, 2.0**34))
        rate = above(atom.recession or atom.value, d)
        assert farther <= rate + 1e-6
        if not atom.is_constraint and far < INF and abs(farther - far) < 1e-4:
            assert rate == pytest.approx(farther, abs=1e-3)


def test_extreme_arguments_neither_overflow_nor_leave_a_domain():
    assert upper(atom_of("LogSumExp")[0].value([F(0), F(10**5)])) == pytest.approx(10**5)
    found = recheck.read_atom(1, entry_of("Norm 5000")).value([F(1, 1000)])
    assert lower(found) <= F(1, 1000) <= upper(found)


def test_matrices_need_not_be_square():
    u = [F(a) for a in (1, 2, 3, 4, 5, 7)]
    for rows in (1, 2, 3):
        found = recheck.read_atom(6, entry_of(f"NuclearNorm {rows}")).value(u)
        assert lower(found) == pytest.approx(np.linalg.norm(np.reshape(u, (rows, -1)).astype(float), "nuc"))


def test_an_enclosed_argument_counts_at_its_worst():
    wide, one = recheck.between(F(-2), F(1)), F(1)
    for name, u in {"Nonpositive": [wide], "Zero": [wide], "cone": [-wide + one, one, F(0)]}.items():
        with pytest.raises(recheck.NotProved):
            atom_of(name)[0].value(u)
    for name, u, ends in [("Squares", [wide, one], (1, 5)), ("Huber 3/4", [wide], (0, F(39, 16)))]:
        found = atom_of(name)[0].value(u)
        assert (lower(found), upper(found)) == ends


def form(*matrix, shifts=()):
    return {"name": "QuadraticForm", "matrix": list(matrix), "shifts": list(shifts)}


@pytest.mark.parametrize(
    ("size", "entry"),
    [
        *((2, entry_of(name)) for name, (size, *_) in ENTRIES.items() if size == 1),
        *((1, entry_of(text)) for text in ("Huber -1", "Power 1", "Root 0", "Root 1", "InversePower 0")),
        *((2, entry_of(text)) for text in ("Norm 1", "Norm", "Maximum 1", "SumLargest 3", "SumLargest -1")),
        *((3, entry_of(text)) for text in ("Semidefinite", "LargestEigenvalue", "RelativeEntropy")),
        *((3, entry_of(f"NuclearNorm {rows}")) for rows in ("0", "2", "-3", "3/2")),
        (1, entry_of("Power 2" + "0" * 2000)),
        (0, entry_of("Maximum")),
        (1, ["Maximum"]),
        (1, {"name": "Maximum", "convex": "yes"}),
        (2, MEAN | {"weights": ["1", "1"]}),
        (2, MEAN | {"weights": ["2", "-1"]}),
        (2, {"name": "Epigraph", "g": {"name": "Squares"}}),
        (2, form([1, 0, "1"])),
        (2, form([0, 2, "1"])),
        (2, form([0, "1", "1"])),
        (2, form([0, 1, "1"], [0, 1, "2"])),
        (2, form(shifts=["1"])),
    ],
)
def test_an_atom_that_the_rules_do_not_cover_is_refused(size, entry):
    with pytest.raises(recheck.Unreadable):
        recheck.read_atom(size, entry)
