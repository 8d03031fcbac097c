"""The optimum as C grows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from dualgap.api.paths.result import Path
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.render.plots import canvas
from dualgap.render.plots.canvas import BLUE, GREY, INK, ORANGE

MOST_ROWS = 30  # whose α is drawn; more lines could not be told apart
MOST_KNOTS, BETWEEN = 1_500, 600  # values of C: a line in C is a curve in log C, so knots alone will not do


def path_curves(path: Path, axes: Any = None) -> Array:
    """α, the objective, the margin 1/‖w‖ and the number of support vectors against C. Returns the 2 × 2 axes.

    Of more than 30 rows, α is drawn for 30: those that change their role, taken from all along the path.
    Nothing is drawn where the path is unproved, and those stretches are hatched.
    """
    if not isinstance(path, Path):
        raise InputError(f"path_curves needs the result of path, not {type(path).__name__}")
    grid, knots = canvas.many_axes(axes, 2, 2, (5.0, 3.7)), path._curves
    for ax in grid.flat:
        ax.set(xscale="log", xlim=(path.low, path.high))
        for place, (start, end) in enumerate(path.unproved):
            style: dict[str, Any] = {"facecolor": "#f0f0f0", "edgecolor": "#c4c8cc", "hatch": "//"}
            ax.axvspan(start, end, **style, label=None if place else "unproved", gid="unproved", zorder=0)
    keys: list[list[Any]] = [[], [], [], []]
    if len(knots["C"]):
        rows = _telling_rows(path)
        C = _values_of_C(path, rows)
        betas = (path._beta_at(value) for value in C.tolist())
        beta = np.array([np.full(len(rows), np.nan) if own is None else own[rows] for own in betas])
        squares, loss = np.where(np.isnan(beta[:, 0]), np.nan, between_knots(knots, C))
        keys[0] = _multipliers(grid[0, 0], path, C, rows, beta)
        _objective(grid[0, 1], C, squares, loss)
        _margin(grid[1, 0], path, C, squares, loss)
        _support(grid[1, 1], path)
    name = "β" if path.problem.model.task == "regression" else "α"
    for ax, own, up in zip(grid.flat, keys, (name, "objective", "margin 1/‖w‖", "rows"), strict=True):
        canvas.label(ax, "C", up, ax.get_title())
        if not ax.lines:
            ax.set_yticks([])
        if own or ax.get_legend_handles_labels()[0]:
            canvas.add_legend(ax, own, columns=4 if ax is not grid[0, 0] else 2)
    return grid


def _telling_rows(path: Path) -> Array:
    kept = np.flatnonzero(path.problem.weights)
    changing = np.array(list(dict.fromkeys(change.row for change in path.changes)), dtype=int)
    return np.append(_thinned(changing, MOST_ROWS), np.setdiff1d(kept, changing))[:MOST_ROWS]


def _thinned(values: Array, most: int) -> Array:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def _values_of_C(path: Path, rows: Array) -> Array:
    """Each corner of these rows' lines, and a value inside each unproved stretch, which breaks the lines."""
    drawn = set(rows.tolist())
    corners = [change.C for change in path.changes if change.row in drawn]
    gaps = [C for start, end in path.unproved for C in (start, start / 2 + end / 2, end)]
    spaced = np.geomspace(path.low, path.high, BETWEEN)
    return np.unique(np.concatenate([_thinned(path._curves["C"], MOST_KNOTS), spaced, corners, gaps]))


def between_knots(knots: dict[str, Array], C: Array) -> Array:
    """‖w‖² and the loss L. L is linear in C, and d‖w‖² = −2C·dL at an optimum, so ‖w‖² is linear in C²."""
    k = np.clip(np.searchsorted(knots["C"], C), 1, len(knots["C"]) - 1)
    start, end, squares = knots["C"][k - 1], knots["C"][k], knots["w_norm"] ** 2
    t = np.divide(C - start, end - start, out=np.zeros(len(C)), where=end > start)
    s = t * (C + start) / (end + start)
    return np.array([(1 - s) * squares[k - 1] + s * squares[k], np.interp(C, knots["C"], knots["loss"])])


def _multipliers(ax: Axes, path: Path, C: Array, rows: Array, beta: Array) -> list[Any]:
    problem = path.problem
    is_signed, count = problem.model.task == "regression", np.count_nonzero(problem.weights)
    is_negative = problem.y[rows] < 0 if problem.model.task == "classification" else np.full(len(rows), False)
    width = 1.3 if len(rows) <= 12 else 0.7
    for row, own, negative in zip(rows, beta.T, is_negative, strict=True):
        style: dict[str, Any] = {"color": ORANGE, "linestyle": "--"} if negative else {"color": BLUE}
        ax.plot(C, own if is_signed else np.abs(own), linewidth=width, gid=f"row {row}", **style)
    largest = np.nanmax(np.abs(beta))
    # A logarithmic scale shows every decade of C, and its linear part lets α reach 0.
    linear = 10 ** np.floor(np.log10(np.abs(beta[np.isfinite(beta[:, 0])][0]).max() or largest or 1))
    ax.set_yscale("symlog", linthresh=linear, linscale=0.6)
    top = 2 * max(largest, linear)
    ax.set_ylim(-top if is_signed else -0.2 * linear, top)
    ax.set_title(f"{len(rows)} of the {count:,} rows" if len(rows) < count else "each row")
    if problem.model.task != "classification":
        return []
    return [
        canvas.key(canvas.class_name(problem, sign), line=line, colour=colour)
        for sign, line, colour in ((1, "-", BLUE), (-1, "--", ORANGE))
    ]


def _objective(ax: Axes, C: Array, squares: Array, loss: Array) -> None:
    objective = squares / 2 + C * loss
    ax.plot(C, objective, color=INK, linewidth=1.8, label="optimum")
    ax.plot(C, squares / 2, "--", color=BLUE, linewidth=1, label="½‖w‖²")
    ax.plot(C, C * loss, ":", color=ORANGE, linewidth=1.3, label="C × loss")
    if (least := np.nanmin(objective)) > 0:  # either part may be 0, or only rounding
        ax.set(yscale="log", ylim=(least / 10, 2 * np.nanmax(objective)))


def _margin(ax: Axes, path: Path, C: Array, squares: Array, loss: Array) -> None:
    is_zero = squares <= 2 * (path.relative_gap or 0) * (squares / 2 + C * loss)  # ‖w − w*‖² ≤ 2·gap
    if (is_drawn := np.isfinite(squares) & ~is_zero).any():
        margin = np.where(is_drawn, squares, np.nan) ** -0.5
        ax.plot(C, margin, color=INK, linewidth=1.8, gid="margin")
        ax.set(yscale="log", ylim=(np.nanmin(margin) / 1.2, np.nanmax(margin) * 1.2))
        _plain_ticks(ax)
    if is_zero.any():
        ax.set_title("not drawn where w = 0, to within the gap")


def _plain_ticks(ax: Axes) -> None:
    """A margin often spans less than a decade, where powers of 10 give no tick to read."""
    low, high = ax.get_ylim()
    if high < 1000 * low:
        ax.yaxis.set_major_locator(MaxNLocator(5) if high < 5 * low else LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())


def _support(ax: Axes, path: Path) -> None:
    knots = path._curves
    breaks = np.searchsorted(knots["C"], [start for start, _ in path.unproved], "right")
    C = np.insert(knots["C"], breaks, np.nan)
    for name, counts, color, width, dashes in (
        ("all SVs", knots["free"] + knots["bounded"], INK, 1.8, "-"),
        ("bounded", knots["bounded"], GREY, 1, "--"),
        ("free", knots["free"], BLUE, 0.8, "-"),
    ):
        steps = np.insert(counts.astype(float), breaks, np.nan)
        ax.step(C, steps, where="post", label=name, color=color, linewidth=width, linestyle=dashes)
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set_title("support vectors")
