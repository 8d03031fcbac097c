"""Platt's sigmoid, and how well a model's probabilities match what happens."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dualgap.core.elementary import sigmoid
from dualgap.core.errors import InputError
from dualgap.core.losses import Logistic
from dualgap.core.numbers import Array
from dualgap.core.report import Report
from dualgap.render.plots import canvas
from dualgap.render.plots.canvas import BLUE, GREY, INK, ORANGE


def platt_sigmoid(report: Report, ax: Axes | None = None) -> Axes:
    """Platt's θ(A·score + B) beside the unfitted θ(score), with the samples of +1 on top and of −1 below."""
    canvas.needs(report, "platt_sigmoid", "scores")
    if report.problem.model.plan != "platt":
        raise InputError(f"platt_sigmoid needs a report on a platt problem, not {report.problem.model.name}")
    fitted: Any = report
    ax, grid = canvas.one_axes(ax), np.linspace(*canvas.padded(np.append(fitted.scores, [-1, 1])), 400)
    name = f"θ(A·score + B): A = {fitted.A:.3g}, B = {round(fitted.B, 9) + 0.0:.3g}"
    ax.plot(grid, sigmoid(fitted.A * grid + fitted.B), color=INK, linewidth=1.8, label=name)
    ax.plot(grid, sigmoid(grid), "--", color=GREY, label="θ(score)")
    if fitted.A and grid[0] < (even := -fitted.B / fitted.A) < grid[-1]:
        ax.plot([even], [0.5], "D", color=INK, label=f"even odds at {round(even, 9) + 0.0:.3g}")
    ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    keys = canvas.samples(ax, report, fitted.scores, (report.problem.y + 1) / 2)
    canvas.label(ax, "the SVM's score", "probability of +1")
    canvas.add_legend(ax, keys, columns=2)
    return ax


def calibration(
    report: Report, ax: Axes | None = None, *, X: Any = None, y: Any = None, bins: int = 10
) -> Axes:
    """The share of +1 against the predicted probability, in bins of equal count; on the diagonal is right.

    It is for Platt's model, drawn beside θ(score), and for logistic regression. Give held-out `X` and `y`
    for a fair picture: without them it uses the training rows.
    """
    canvas.needs(report, "calibration", "scores")
    problem = report.problem
    is_platt = problem.model.plan == "platt"
    if not is_platt and problem.model.loss is not Logistic:
        raise InputError(
            f"{problem.model.name} gives no probabilities; calibration is for platt and logistic"
        )
    if not isinstance(bins, Integral) or bins < 1:
        raise InputError(f"bins must be a whole number of at least 1, not {bins!r}")
    scores, positive, weights = _outcomes(report, X, y)
    ax = canvas.one_axes(ax)
    ax.plot([0, 1], [0, 1], ":", color=GREY, label="calibrated")
    curves = [(problem.model.name, scores, "s-", BLUE, BLUE)]
    if is_platt:
        logits = report.A * scores + report.B
        curves = [("Platt", logits, "s-", BLUE, BLUE), ("θ(score)", scores, "o--", ORANGE, "white")]
    for name, logits, style, colour, face in curves:
        # Equal scores share a bin, or the order of the rows would show as a trend.
        place = np.searchsorted(np.sort(logits), logits) * min(bins, len(logits)) // len(logits)
        mass, predicted, seen = (
            np.bincount(place, weights * part) for part in (1, sigmoid(logits), positive)
        )
        used = mass > 0
        ax.plot(
            predicted[used] / mass[used], seen[used] / mass[used], style, color=colour, mfc=face, label=name
        )
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    title = f"on {len(scores):,} {'training' if X is None else 'given'} rows"
    canvas.label(ax, "predicted probability of +1", "share of +1", title)
    canvas.add_legend(ax)
    return ax


def _outcomes(report: Report, X: Any, y: Any) -> tuple[Array, Array, Array]:
    """Each row's score, whether it is +1, and its weight."""
    problem = report.problem
    assert report.scores is not None and problem.classes is not None
    if (X is None) != (y is None):
        raise InputError("give both X and y, or neither")
    if X is None:
        kept = problem.weights > 0
        return report.scores[kept], problem.y[kept] > 0, problem.weights[kept]
    scores, labels = report.decision_function(X), np.ravel(y).tolist()
    if len(labels) != len(scores):
        raise InputError(f"the lengths differ: X has {len(scores)} rows, but y has {len(labels)} values")
    if unknown := set(labels) - set(problem.classes):
        raise InputError(f"y holds {unknown.pop()!r}, but the model's labels are {problem.classes}")
    return scores, np.array([label == problem.classes[1] for label in labels]), np.ones(len(scores))
