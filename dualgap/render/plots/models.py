"""A trained model among its samples: the boundary and margin, and the tube."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from scipy.spatial import KDTree

from dualgap.core.elementary import sigmoid
from dualgap.core.errors import InputError
from dualgap.core.losses import Logistic
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.render.plots import canvas
from dualgap.render.plots.canvas import BLUE, GREY, INK, ORANGE, PALE

KERNEL_VALUES = 6e7  # spent on the grid of one picture
MAX_WRITTEN = 60  # values of ξ in one picture; more would cover each other and the samples
PROBABILITIES = (0.1, 0.25, 0.75, 0.9)  # each has a line, beside the boundary's 0.5
SHADES = LinearSegmentedColormap.from_list("probability", ["#f6cfb0", "white", "#b5d2ec"])


def boundary(
    report: Report, ax: Axes | None = None, *, feature_names: Sequence[str] | None = None, legend: bool = True
) -> Axes:
    """A classifier's boundary and margin, with each violation ξ as a line from its sample to the margin.

    Free support vectors are squares, bounded ones triangles and other samples dots; +1 is filled and −1
    hollow. Two features are drawn as they are, and a ξ whose curved margin is far off is a number. With any
    other number the vertical axis is the score, so that the boundary, the margin and each ξ are still exact.
    Logistic regression shows its probabilities instead.
    An `infeasible` report shows its conflict.
    """
    canvas.needs(report, "boundary")
    problem = report.problem
    if problem.model.task == "regression":
        raise InputError(f"boundary is for classifiers; for {problem.model.name}, use tube")
    if report.conflict is not None:
        ax = canvas.one_axes(ax)
        keys = _conflict(ax, report, feature_names)
    else:
        canvas.needs(report, "boundary", "scores")
        ax = canvas.one_axes(ax)
        view = _plane if problem.n_features == 2 and not problem.takes_gram else _side_view
        keys = view(ax, report, feature_names)
    if legend:
        canvas.add_legend(ax, keys)
    return ax


def _has_margin(problem: Problem) -> bool:
    """Whether a sample costs nothing from some yf on."""
    if problem.model.loss is None:
        return problem.model.has_objective
    return not problem.loss.value(np.ones(2), np.array([1.0, 2.0])).any()


def _margin(report: Report) -> float:
    """That yf. The one-class ν form has its ρ in b, so its margin is its boundary."""
    return {"soft-svm": getattr(report, "rho", 1), "one-class": 0}.get(report.problem.model.c_form or "", 1)


def _violations(report: Report) -> Array:
    """The samples whose ξ is large enough to be more than rounding."""
    problem = report.problem
    assert report.scores is not None
    pays_slack = _has_margin(problem) and problem.model.plan != "mistake-count"
    is_short = problem.y * report.scores < _margin(report) - 1e-7
    return np.flatnonzero(pays_slack & is_short & (problem.weights > 0))


def margin_levels(problem: Problem, margin: float = 1) -> list[float]:
    if not _has_margin(problem) or margin < 1e-7:
        return []
    return [margin] if problem.model.task == "one-class" else [-margin, margin]


def _line_keys(levels: Sequence[float] = ()) -> list[Any]:
    margin = [canvas.key("margin", line="--", linewidth=1)] if levels else []
    return [canvas.key("boundary", line="-", linewidth=1.8), *margin]


def _plane(ax: Axes, report: Report, names: Sequence[str] | None) -> list[Any]:
    problem, X = report.problem, dense(report.problem.X)
    xlim, ylim = canvas.padded(X[:, 0], 0.12), canvas.padded(X[:, 1], 0.12)
    terms = 1 if report.coefficients is None else int(np.count_nonzero(report.coefficients)) or 1
    count = int(np.clip(np.sqrt(KERNEL_VALUES / terms), 40, 160))
    across, up = np.meshgrid(np.linspace(*xlim, count), np.linspace(*ylim, count))
    f = report.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    levels, margins, layer = margin_levels(problem, _margin(report)), {}, 2 if len(X) < 300 else 6
    shading: list[Any] = [Patch(facecolor=PALE, label="predicted +1")]
    if problem.model.loss is Logistic:
        shading = _probabilities(ax, problem, across, up, sigmoid(f))
    elif f.max() > 1e-7:
        ax.contourf(across, up, f, [0, f.max() + 1], colors=[PALE])
    for level in (0, *levels):
        if f.min() + 1e-7 < level < f.max() - 1e-7:
            style: dict[str, Any] = (
                {"linewidths": 1, "linestyles": "--"} if level else {"linewidths": 1.8, "linestyles": "-"}
            )
            margins[level] = np.concatenate(
                ax.contour(across, up, f, [level], colors=INK, zorder=layer, **style).allsegs[0]
            )
    if _plane_slack(ax, report, X, margins):
        shading.append(canvas.key("a number is its sample's ξ"))
    keys = canvas.samples(ax, report, X[:, 0], X[:, 1])
    ax.set(xlim=xlim, ylim=ylim)
    if 0.4 < np.ptp(xlim) / np.ptp(ylim) < 2.5:
        ax.set_aspect("equal")
    title = "" if 0 in margins else "no boundary in view: every score has the same sign"
    canvas.label(ax, canvas.feature_label(names, 0, 2), canvas.feature_label(names, 1, 2), title)
    return [*keys, *_line_keys(levels), *shading]


def _probability_name(problem: Problem) -> str:
    return f"probability of {canvas.class_name(problem, 1)}"


def _probabilities(ax: Axes, problem: Problem, across: Array, up: Array, probability: Array) -> list[Any]:
    """Shades, and lines that carry their numbers. Returns the legend's entry."""
    ax.contourf(across, up, probability, [0, *sorted([0.5, *PROBABILITIES]), 1], cmap=SHADES, zorder=0)
    if levels := [level for level in PROBABILITIES if probability.min() < level < probability.max()]:
        lines = ax.contour(across, up, probability, levels, colors=GREY, linewidths=0.7)
        for text in ax.clabel(lines, fmt="%g", fontsize="small"):
            text.set(**canvas.ON_TOP)
    return [canvas.key(_probability_name(problem), line="-", colour=GREY, linewidth=0.7)]


def _plane_slack(ax: Axes, report: Report, X: Array, margins: dict[float, Array]) -> bool:
    """Each ξ runs to the nearest point of its margin. Where a curved margin is far off, it is written.

    Returns whether any was written.
    """
    assert report.scores is not None
    rows, y, margin = _violations(report), report.problem.y, _margin(report)
    feet = np.full((len(rows), 2), np.nan)
    if report.w is not None and np.ptp(report.scores) > 1e-9:
        feet = X[rows] + np.outer(margin * y[rows] - report.scores[rows], report.w / (report.w @ report.w))
    else:
        for level, line in margins.items():
            own = margin * y[rows] == level
            feet[own] = line[KDTree(line).query(X[rows][own])[1]]
        feet[np.hypot(*((feet - X[rows]) / (np.ptp(X, axis=0) + 1e-300)).T) > 0.3] = np.nan
    found = np.isfinite(feet[:, 0])
    canvas.segments(ax, X[rows[found]].T, feet[found].T, "ξ")
    written = rows[~found] if np.sum(~found) <= MAX_WRITTEN else ()
    for n in written:
        text = f"{margin - y[n] * report.scores[n]:.2g}"
        ax.annotate(text, X[n], (4, 4), textcoords="offset points", fontsize="x-small", **canvas.ON_TOP)
    return bool(len(written))


def spread(problem: Problem, names: Sequence[str] | None) -> tuple[Array, str]:
    """One number a sample, to lay the samples out along: the feature, or the data's longest direction."""
    X = problem.X
    if problem.takes_gram:
        return np.arange(problem.n_samples, dtype=float), "sample"
    if problem.n_features == 1:
        return dense(X)[:, 0], canvas.feature_label(names, 0, 1)
    along = np.random.default_rng(0).normal(size=problem.n_samples)
    for _ in range(30):  # the power method keeps a sparse X sparse
        direction = X.T @ ((along - along.mean()) / (np.ptp(along) or 1))
        direction /= np.abs(direction).max() or 1
        along = X @ (direction / (np.linalg.norm(direction) or 1))
    return along - along.mean(), f"first principal component of the {problem.n_features:,} features"


def _curve(report: Report, x: Array) -> tuple[Array, Array]:
    grid = np.linspace(*canvas.padded(x, 0.04), 400)
    return grid, report.decision_function(grid[:, None])


def _side_view(ax: Axes, report: Report, names: Sequence[str] | None) -> list[Any]:
    problem, f = report.problem, report.scores
    assert f is not None
    x, name = spread(problem, names)
    if problem.model.loss is Logistic:
        return _side_probabilities(ax, report, x, name)
    levels, rows = margin_levels(problem, _margin(report)), _violations(report)
    low, high = canvas.padded(np.append(f, [0, *levels]))
    ax.axhspan(0, high, color=PALE, linewidth=0, zorder=0)
    for level in (0, *levels):
        ax.axhline(
            level, color=INK, linestyle="--" if level else "-", linewidth=1 if level else 1.8, zorder=4
        )
    if problem.n_features == 1 and not problem.takes_gram:
        ax.plot(*_curve(report, x), color=GREY, linestyle=":", label="score")
    canvas.segments(ax, (x[rows], f[rows]), (x[rows], _margin(report) * problem.y[rows]), "ξ")
    keys = canvas.samples(ax, report, x, f)
    ax.set_ylim(low, high)
    canvas.label(ax, name, "score f")
    return keys + _line_keys(levels)


def _side_probabilities(ax: Axes, report: Report, x: Array, name: str) -> list[Any]:
    problem = report.problem
    assert report.scores is not None
    ax.axhspan(0.5, 1, color=PALE, linewidth=0, zorder=0)
    ax.axhline(0.5, color=INK, linewidth=1.8, zorder=4)
    if problem.n_features == 1 and not problem.takes_gram:
        grid, scores = _curve(report, x)
        ax.plot(grid, sigmoid(scores), color=GREY, linestyle=":", label="probability")
    keys = canvas.samples(ax, report, x, sigmoid(report.scores))
    ax.set_ylim(-0.04, 1.04)
    canvas.label(ax, name, _probability_name(problem))
    return keys + _line_keys()


def _conflict(ax: Axes, report: Report, names: Sequence[str] | None) -> list[Any]:
    problem, rows = report.problem, list(report.conflict or ())
    if problem.n_features == 2 and not problem.takes_gram:
        x, y = dense(problem.X).T
        across, up = (canvas.feature_label(names, place, 2) for place in (0, 1))
    else:
        (x, across), y, up = spread(problem, names), problem.y, "class"
        ax.set(yticks=[-1, 1], ylim=(-2, 2))
    keys = canvas.samples(ax, report, x, y)
    canvas.ringed(ax, x[rows], y[rows], "in conflict")
    canvas.label(ax, across, up, "no boundary separates the ringed samples")
    return keys


def tube(
    report: Report,
    ax: Axes | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    target_name: str | None = None,
    legend: bool = True,
) -> Axes:
    """A regression with its tube: ξ^∧ is a solid line from a target above it, ξ^∨ a dotted one from below.

    A model without a tube shows its residuals. One feature is drawn as it is; with more, the
    residual y − f is drawn against the score f. The shapes are those of `boundary`.
    """
    canvas.needs(report, "tube", "scores")
    problem, f = report.problem, report.scores
    assert f is not None
    if problem.model.task != "regression":
        raise InputError(f"tube is for regression; for {problem.model.name}, use boundary")
    epsilon = getattr(report, "epsilon", problem.epsilon)  # that of ν-SVR is part of the answer
    ax, target = canvas.one_axes(ax), canvas.plain(target_name or "y")
    if problem.n_features == 1 and not problem.takes_gram:
        x, across = spread(problem, feature_names)
        y, centre, (grid, middle) = problem.y, f, _curve(report, x)
    else:
        x, y, centre, grid, middle = f, problem.y - f, 0 * f, np.array(canvas.padded(f, 0.04)), np.zeros(2)
        across, target = "score f", f"{target} − f"
    has_tube = problem.model.has_tube
    lines: list[Any] = [canvas.key("fit", line="-", linewidth=1.8)]
    ax.plot(grid, middle, color=INK, linewidth=1.8, zorder=2.5 if len(x) < 300 else 6)
    if has_tube:
        ax.fill_between(grid, middle - epsilon, middle + epsilon, color=PALE, linewidth=0)
        for wall in (middle - epsilon, middle + epsilon):
            ax.plot(grid, wall, color=INK, linestyle="--", linewidth=0.8)
        lines.append(Patch(facecolor=PALE, edgecolor=INK, linestyle="--", label=f"tube, ε = {epsilon:g}"))
    beyond = (np.abs(y - centre) > epsilon + 1e-7 * np.ptp(problem.y)) & (problem.weights > 0)
    sides = [(1, r"$\xi^{\wedge}$, above", "-", ORANGE), (-1, r"$\xi^{\vee}$, below", (0, (1.5, 1)), BLUE)]
    for side, name, line, colour in sides if has_tube else [(0, "residual", "-", ORANGE)]:
        rows = beyond & (side * (y - centre) >= 0)
        canvas.segments(ax, (x[rows], y[rows]), (x[rows], centre[rows] + side * epsilon), name, line, colour)
    keys = canvas.samples(ax, report, x, y)
    canvas.label(ax, across, target)
    if legend:
        canvas.add_legend(ax, keys + lines)
    return ax
