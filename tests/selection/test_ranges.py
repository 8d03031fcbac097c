"""A range of C, against grids of single values inside it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import GroupKFold

import dualgap as dg
from dualgap.api.paths.tracing import Tracer
from dualgap.cli import main
from dualgap.selection.ranges.curve import Curve, Pieces
from tests.selection.refits import sample
from tests.selection.test_running import findings, runs, table  # noqa: F401
from tests.shared import SHARED, needs_shared

SPAN = dg.Range(0.01, 30)
FIXTURE = Path(__file__).with_name("version-2.checkpoint")
WEIGHTS = np.random.default_rng(0).integers(0, 4, 40) / 2


def degenerate(seed, N=24):
    """Balanced classes on a small lattice: rows repeat, scores tie, and b is often a range."""
    random = np.random.default_rng(seed)
    y = np.arange(N) % 2
    return random.integers(-2, 2, (N, 2)) + y[:, None] * [1.0, 0.0], y


def both(X, y, count=12, **settings):
    """The range, and a grid at random C and at the chosen one."""
    result = dg.select(X, y, C=SPAN, n_jobs=1, **settings)
    assert result.verdict == "optimal"
    costs = np.exp(np.random.default_rng(1).uniform(*np.log(SPAN), count))
    return result, dg.select(X, y, C=[*costs, result.best["C"]], n_jobs=1, **settings)


def figure(cell):
    return cell.error if cell.score is None else cell.score


def is_settled(curve, C):
    return not any(low <= C <= high for low, high in curve.unsettled)


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (sample(40), {"kernel": "rbf", "sample_weight": WEIGHTS}),
        (sample(40), {"class_weight": "balanced", "scale": True, "holdout": 15, "repeats": 3}),
        (sample(40), {"class_weight": {0: 3}, "scoring": "f1", "cv": 3}),
        (sample(40, 4), {"cv": GroupKFold(3), "groups": np.arange(40) // 4}),
        (sample(40, 3), {"scoring": "balanced_accuracy", "sample_weight": WEIGHTS, "cv": 2}),
        (sample(14), {"cv": "loo", "scoring": "matthews_corrcoef"}),
        ((sample(10)[0], np.array([0, 1] * 4 + [1, 2])), {"cv": "loo"}),  # one fold lacks a class
        (sample(20), {"cv": [([0, 0, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9], [10, 10, 11, 12, 13, 14, 15])]}),
        *((degenerate(seed), {"cv": 3}) for seed in range(3)),
        (degenerate(4), {"cv": 2, "kernel": "rbf"}),
    ],
)
def test_the_steps_are_a_grids_errors_wherever_they_are_settled(data, settings):
    result, grid = both(*data, **settings)
    settled = [cell for cell in grid.cells if is_settled(result.curve, cell["C"])]
    assert settled
    for cell in settled:
        assert result.curve.at(cell["C"]) == pytest.approx(figure(cell), rel=1e-13)
    assert figure(result.best) == figure(grid.best)
    low, high = result.curve.best
    assert 0.25 < np.log(result.best["C"] / low) / np.log(high / low) < 0.75


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "svr", "kernel": "rbf", "sample_weight": WEIGHTS},
        {"model": "quantile", "tau": 0.25},
        {"model": "svr", "scoring": "r2", "cv": "loo", "sample_weight": WEIGHTS * (np.arange(40) < 16)},
        {"model": "svr", "scoring": "neg_mean_squared_error", "scale": True},
        {"model": "svr", "scoring": "neg_root_mean_squared_error"},
        {"model": "quantile", "scoring": "neg_mean_absolute_error"},
        {"model": "svr", "scoring": "d2_absolute_error_score", "sample_weight": WEIGHTS},
    ],
)
def test_a_regression_has_its_true_minimum(settings):
    X, y = sample(40, 0)
    settings = {"cv": 3} | settings
    result, grid = both(X, y, 6, **settings)
    for cell in grid.cells:
        assert result.curve.at(cell["C"]) == pytest.approx(figure(cell), abs=1e-7)
    near = np.clip(result.best["C"] * np.array([0.99, 0.9999, 1.0001, 1.01]), *SPAN)
    sign = -1 if "scoring" in settings else 1
    for other in (grid, dg.select(X, y, C=near, **settings)):
        assert sign * figure(result.best) <= sign * figure(other.best) + 1e-11
    assert result.curve.unsettled is None


def test_a_minimum_between_two_knots_is_found():
    # The fit on the first two rows is f = 2C·x until C = 1/2, so the third row is met at C = 0.15.
    search = {"model": "svr", "epsilon": 0, "cv": [([0, 1], [2])], "C": dg.Range(0.01, 0.4)}
    result = dg.select([[-1], [1], [1]], [-1, 1, 0.3], **search)
    assert result.best["C"] == pytest.approx(0.15, rel=1e-9)
    assert result.curve.at(0.4) == pytest.approx(0.25)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
@pytest.mark.parametrize(("shift", "weights"), [(0, None), (1, WEIGHTS)])
def test_a_ranking_is_scored_as_scikit_learn_scores_it(scoring, shift, weights):
    X, y = sample(40)
    X[30:] = X[:10]  # ties, also between the classes
    search = {"kernel": "rbf", "cv": np.arange(40) % 2, "scoring": scoring, "sample_weight": weights}
    result, grid = both(X, y + shift, **search)
    for cell in grid.cells:
        assert result.curve.at(cell["C"]) == pytest.approx(cell.score, rel=1e-12)
    assert result.best.score == grid.best.score


@needs_shared
@pytest.mark.parametrize(
    ("name", "kernel"), [("heart_scale", "linear"), ("heart_scale", "rbf"), ("a1a", "linear")]
)
def test_no_grid_inside_a_range_does_better(name, kernel):
    X, y = load_svmlight_file(SHARED / "data" / name)
    search = {"X": X.toarray(), "y": y, "kernel": kernel, "cv": 3, "n_jobs": 1}
    result = dg.select(C=dg.Range(0.01, 10), **search)
    grid = dg.select(C=np.geomspace(0.01, 10, 13 if name == "a1a" else 61), **search)
    assert result.verdict == grid.verdict == "optimal"
    assert result.best.error == result.curve.at(result.best["C"]) <= grid.best.error
    assert is_settled(result.curve, result.best["C"])


def test_an_exact_tie_is_unsettled_and_goes_to_the_earlier_class():
    result = dg.select([[-1], [1], [0], [2]], [0, 1, 1, 1], C=SPAN, cv=[([0, 1], [2, 3])])
    assert result.curve.unsettled == (SPAN,)
    assert result.best.error == result.curve.at(1) == 0.5
    assert ", unsettled" in str(result)


def test_a_range_that_ties_leave_wholly_unsettled_still_has_the_grids_errors():
    result, grid = both(*degenerate(3), cv=3)
    assert not any(is_settled(result.curve, cell["C"]) for cell in grid.cells)
    assert [result.curve.at(cell["C"]) for cell in grid.cells] == [cell.error for cell in grid.cells]
    assert result.best.error == grid.best.error


@pytest.mark.parametrize(
    ("errors", "settled", "best"),
    [
        ([1, 2, 2, 1], [1, 1, 1, 1], (1, 2)),
        ([1, 2, 2, 1], [0, 1, 1, 1], (3, 4)),
        ([2, 0, 2, 1], [1, 0, 1, 1], (3, 4)),  # a sliver
        ([2, 2, 0, 1], [1, 1, 0, 1], (2 + 1e-9, 3)),
        ([np.nan, 2, 2, 3], [0, 1, 1, 1], (2, 3)),
    ],
)
def test_the_first_settled_interval_of_the_least_error_is_the_best(errors, settled, best):
    pieces = Pieces.steps(np.array([1, 2, 2 + 1e-9, 3, 4]), errors)
    assert Curve(pieces, np.array(settled, bool), False).best == best


@pytest.mark.parametrize("settings", [{}, {"model": "svr"}, {"scoring": "roc_auc"}])
def test_a_stretch_without_a_proof_has_no_value(monkeypatch, settings):
    X, y = sample(30)
    whole, segments = dg.select(X, y, C=SPAN, cv=2, **settings), Tracer.segments
    monkeypatch.setattr(Tracer, "segments", lambda *own: [*segments(own[0], 0.1, 1), *segments(own[0], 2, 9)])
    result = dg.select(X, y, C=SPAN, cv=2, **settings)
    assert result.verdict == "undecided"
    assert "nothing is proved for C from 0.01 to 0.1" in str(result)
    assert result.curve.unproved == ((0.01, 0.1), (1, 2), (9, 30))
    assert [result.curve.at(C) for C in (0.05, 1.5, 30)] == [None] * 3
    for C in (0.11, 0.99, 2.01, 8.9):
        assert result.curve.at(C) == pytest.approx(whole.curve.at(C))
    assert result.curve.at(result.best["C"]) == pytest.approx(figure(result.best))
    monkeypatch.setattr(Tracer, "segments", lambda *_: [])
    nothing = dg.select(X, y, C=SPAN, cv=2, **settings)
    assert (nothing.verdict, nothing.curve.best) == ("undecided", None)
    assert "–" in str(nothing)
    dg.plots.selection_grid(nothing)


X, Y = sample(40, 3)
SEARCH = {"kernel": "rbf", "gamma": [0.1, 1], "lam": dg.Range(0.05, 5), "cv": 3}


@pytest.fixture(scope="module")
def serial():
    return dg.select(X, Y, n_jobs=1, **SEARCH)


def test_other_parameters_keep_their_grids(serial, tmp_path):
    for cell, curve in zip(serial.cells, serial.curves, strict=True):
        alone = dg.select(X, Y, **SEARCH | {"gamma": cell["gamma"], "lam": None, "C": dg.Range(0.1, 10)})
        assert curve.best == pytest.approx(alone.curve.best)
        assert cell.error == alone.best.error == curve.to_frame()["at_low"].min()
    assert serial.best is min(serial.cells, key=lambda cell: (cell.error, cell["C"]))
    frame = serial.to_frame()
    assert ((frame["C_low"] < frame["C"]) & (frame["C"] < frame["C_high"])).all()
    dg.save(serial, tmp_path / "model")
    point = dg.select(X, Y, **SEARCH | {"gamma": serial.best["gamma"], "lam": serial.best["lam"]})
    np.testing.assert_array_equal(dg.load(tmp_path / "model").predict(-X), point.predict(-X))


def test_processes_give_the_serial_result(serial):
    result = dg.select(X, Y, n_jobs=2, **SEARCH)
    assert findings(result) == findings(serial)
    np.testing.assert_allclose(result.curve.to_frame().astype(float), serial.curve.to_frame().astype(float))


@pytest.mark.parametrize("limit", [4, 7])  # among the six paths, and among the fits that follow them
def test_an_interrupted_range_resumes(tmp_path, serial, runs, limit):  # noqa: F811
    path, runs.limit = tmp_path / "search", limit
    with pytest.raises(KeyboardInterrupt):
        dg.select(X, Y, checkpoint=path, **SEARCH)
    runs.limit = None
    for _ in range(2):
        assert dg.select(X, Y, checkpoint=path, **SEARCH).to_dict() == serial.to_dict()
        assert len(runs) == len(set(runs)) == 6 + 8
    for change in ({"lam": dg.Range(0.05, 4)}, {"lam": 5}, {"scoring": "f1_macro"}):
        with pytest.raises(dg.InputError, match="other settings"):
            dg.select(X, Y, checkpoint=path, **SEARCH | change)


def test_a_checkpoint_of_version_2_still_resumes(tmp_path, runs):  # noqa: F811
    search = {"X": [[0], [1], [2], [4], [5], [7]], "y": list("aababb"), "C": SPAN, "cv": [0, 1, 0, 1, 0, 1]}
    result = dg.select(**search, checkpoint=shutil.copy(FIXTURE, tmp_path))
    assert not runs
    assert findings(result) == findings(dg.select(**search))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "lssvm"}, "lssvm is not piecewise linear in C.*give a list"),
        ({"model": "nu-svr"}, "nu-svr is not piecewise linear"),
        ({"kernel": "rbf", "gamma": SPAN}, "not piecewise linear in gamma"),
        ({"C": dg.Range(2, 1)}, "low below high"),
        ({"C": dg.Range(0, 1)}, "C must be"),
        ({"lam": 1}, "not both"),
        ({"model": "svr", "scoring": "neg_max_error"}, "no formula for neg_max_error.*r2"),
        ({"scoring": "roc_auc", "cv": "loo"}, "use k folds"),
        ({"X": np.zeros((2300, 1)), "y": np.arange(2300) % 2, "cv": "loo"}, "limit of 5,000,000"),
        ({"X": np.zeros((20_002, 1)), "y": np.arange(20_002) % 2}, "limit of 20,000"),
    ],
)
def test_what_cannot_be_followed_is_refused(runs, change, message):  # noqa: F811
    with pytest.raises((dg.InputError, dg.LimitError), match=message):
        dg.select(**{"X": X, "y": Y > 0, "C": SPAN} | change)
    assert not runs


def test_a_curve_has_no_value_outside_its_range(serial):
    with pytest.raises(dg.InputError, match="outside the range"):
        serial.curve.at(11)


def test_the_command_takes_a_range(table, capsys):  # noqa: F811
    words = ["select", table, "--scale", "--folds", "3", "--range-C"]
    assert main([*words, "1/8:10", "--json", "--save", "m", "--html", "page.html"]) == 0
    printed = json.loads(capsys.readouterr().out)
    expected = dg.select(100 * X, np.array(list("abc"))[Y], C=dg.Range(0.125, 10), scale=True, cv=3)
    assert printed["range"] == [0.125, 10]
    assert printed["best"]["C"] == expected.best["C"]
    assert printed["curves"][0]["best"] == pytest.approx(expected.curve.best)
    np.testing.assert_array_equal(dg.load("m").predict(-100 * X), expected.predict(-100 * X))
    assert "The range" in Path("page.html").read_text(encoding="utf-8")
    for rest, message in [("1", "LOW:HIGH"), ("1:x", "'x'"), ("1:2 -C 1", "takes the place")]:
        assert main([*words, *rest.split()]) == 2
        assert message in capsys.readouterr().err


def test_a_ranking_on_which_the_curve_and_the_cell_disagree_is_named():
    X, y = np.c_[np.arange(8.0)], np.arange(8) > 3
    found = dg.select(X, y, C=SPAN, cv=2, scoring="roc_auc", n_jobs=1)
    assert found.best.score == 1 and "rounding ranks them" not in repr(found)
    tied = Curve(Pieces.steps(np.array([0.01, 30]), [0.5]), None, True)
    assert "the paths give 0.5 and the fits 1: " in repr(replace(found, curves=(tied,)))
