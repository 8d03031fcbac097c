"""A path at finitely many C, as the numbers that slider.js draws from."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.api.paths.result import Path
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.prediction import expansion
from dualgap.core.problem import Problem
from dualgap.render.plots import canvas
from dualgap.render.plots.models import margin_levels, spread
from dualgap.render.plots.path import between_knots
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of

MAX_ROWS = 1_000  # a browser rewrites the table at each move of the slider
MAX_BYTES = 3_750_000  # of the frames, which is 5 MB in the page
MAX_STOPS, STEPS = 201, 1_000  # of the slider, without and with every knot
PLANE, CURVE = 40, 200  # points along an axis at which a kernel's score is kept


@dataclass(frozen=True)
class Frames:
    """`rows` are the samples that are shown, and `across` names the horizontal axis of the `view`."""

    view: str
    across: str
    rows: Array
    has_every_knot: bool
    count: int
    data: dict[str, Any]


def frames_of(path: Path, feature_names: Any) -> Frames:
    problem, kept = path.problem, np.flatnonzero(path.problem.weights)
    rows = np.sort(np.random.default_rng(0).permutation(kept)[:MAX_ROWS])
    view, across, places, axes = _layout(problem, rows, feature_names)
    points = np.column_stack([along.ravel() for along in np.meshgrid(*axes)]) if axes else np.empty((0, 0))
    kind = "<f4" if view == "plane" else "<f8"  # near a boundary the scores are small, so float32 will do
    most = MAX_BYTES // (8 * (2 * len(rows) + 10) + np.dtype(kind).itemsize * len(points))
    knots = _every_knot(path, most) if len(rows) == len(kept) else None
    stops = max(2, min(most, MAX_STOPS))
    spaced = np.geomspace(path.low, path.high, stops) if knots is None else knots
    for tried in spaced, path._curves["C"][:1]:  # the proved part may lie between two stops
        if found := {C: beta for C in tried.tolist() if (beta := path._beta_at(C)) is not None}:
            break
    C, beta = np.array(list(found)), np.array(list(found.values()))

    values, terms = _values(problem, beta, None), terms_of(problem, FLOAT)
    b_range = np.array([intercept_range(problem, terms, own) for own in values], dtype=float)
    b = np.array([[middle(*ends)] for ends in b_range.tolist()])
    grid = np.clip(_values(problem, beta, points) + b, -1e38, 1e38) if axes else np.empty(0)
    squares, loss = between_knots(path._curves, C)
    below, above = problem.loss.kinks(problem.y)
    least, greatest = problem.loss.domain(problem.y, problem.weights)
    numbers = {
        "C": C,
        "beta": beta[:, rows],
        "scores": values[:, rows] + b,
        "intercepts": b_range,
        "totals": np.column_stack([squares, loss, beta.sum(axis=1)]),
        "counts": _counts(path, C) if len(rows) < len(kept) else [],
        "breakpoints": [] if knots is None else path.breakpoints,
        "places": places,
    }
    by_row = {"y": problem.y, "below": below, "above": above, "least": least, "greatest": greatest}
    numbers |= {name: own[rows] for name, own in by_row.items()}
    data = {
        "numbers": {name: _packed(own, "<f8") for name, own in numbers.items()},
        "grid": _packed(grid, kind),
        "axes": [[float(along[0]), float(along[-1]), len(along)] for along in axes],
        "samples": rows.tolist(),
        "view": view,
        "isRegression": problem.model.task == "regression",
        "levels": [] if problem.model.task == "regression" else margin_levels(problem),
        "epsilon": problem.epsilon,
        "slopes": [float(problem.loss.fall), float(problem.loss.rise)],
        "isFreeB": problem.free_b,
        "range": [path.low, path.high],
        "unproved": path.unproved,
        "hasEveryKnot": knots is not None,
        "steps": stops - 1 if knots is None else STEPS,
    }
    return Frames(view, across, rows, knots is not None, len(C), data)


def _layout(problem: Problem, rows: Array, names: Any) -> tuple[str, str, Array, list[Array]]:
    """The view, the name of its horizontal axis, the samples' fixed coordinates, and the axes of its grid."""
    is_regression, width = problem.model.task == "regression", problem.n_features
    if problem.takes_gram or width != (1 if is_regression else 2):
        along, name = spread(problem, names)
        return "side", name, along[rows], []
    X, count = dense(problem.X[rows]), 2 if problem.is_linear else CURVE if is_regression else PLANE
    axes = [np.linspace(*canvas.padded(column), count) for column in X.T]
    return "curve" if is_regression else "plane", canvas.feature_label(names, 0, width), X.T, axes


def _every_knot(path: Path, most: int) -> Array | None:
    """None if there are too many. Where β is not unique it can jump at a knot, so both sides are kept."""
    knots = path._curves["C"]
    if len(knots) > most:
        return None
    jumps = []
    for C, before in zip(knots.tolist(), np.nextafter(knots, 0).tolist(), strict=True):
        left, right = path._beta_at(before), path._beta_at(C)
        if (
            left is not None
            and right is not None
            and np.abs(left - right).max() > 1e-12 * np.abs(right).max()
        ):
            jumps.append(before)
    return np.union1d(knots, jumps) if len(knots) + len(jumps) <= most else None


def _values(problem: Problem, beta: Array, points: Matrix | None) -> Array:
    """wᵀz at the points, or at the samples, with a row for each β."""
    X = problem.X if points is None else points
    if problem.is_linear:
        return np.array([X @ (problem.X.T @ own) for own in beta])
    if points is None and problem.kernel.stored is not None:
        return beta @ problem.kernel.stored
    used = np.union1d(np.flatnonzero(beta.any(axis=0)), [0])
    return expansion(problem.kernel, X, problem.X[used], beta[:, used].T, 0).T


def _counts(path: Path, C: Array) -> Array:
    """How many of all the rows of positive weight have each role."""
    knots = path._curves
    free, bounded = (knots[role][np.searchsorted(knots["C"], C, "right") - 1] for role in ("free", "bounded"))
    return np.column_stack([np.count_nonzero(path.problem.weights) - free - bounded, free, bounded])


def _packed(values: Any, kind: str) -> str:
    return base64.b64encode(np.asarray(values, dtype=kind).tobytes()).decode()
