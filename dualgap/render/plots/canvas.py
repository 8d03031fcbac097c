"""What the pictures share: axes, colours, the samples' markers, and text that stays text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import offset_copy

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report

# Colour only ever repeats what a shape, a fill or a line style already says.
BLUE, ORANGE, INK, GREY, PALE = "#0b62a4", "#c8560a", "#1b1f24", "#6b737c", "#e8eff6"
SIZE = (5.6, 4.3)
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# For text among the samples: above them, with a white edge.
ON_TOP: dict[str, Any] = {
    "color": INK,
    "zorder": 7,
    "path_effects": [withStroke(linewidth=2.5, foreground="white")],
}
SHAPES = {"non_sv": "o", "free": "s", "bounded": "^"}
ROLE_NAMES = {"non_sv": "non-SV", "free": "free SV", "bounded": "bounded SV"}
MANY = 1_500  # past this many marks, a vector file holds them as one image


def one_axes(ax: Axes | None) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return many_axes(None if ax is None else [ax], 1, 1, SIZE)[0, 0]


def many_axes(axes: Any, rows: int, columns: int, size: tuple[float, float]) -> Array:
    """The given axes as a grid, or a new figure's, where each has this size."""
    if axes is None:
        import matplotlib.pyplot as plt

        inches = (columns * size[0], rows * size[1])
        axes = plt.subplots(rows, columns, figsize=inches, layout="constrained")[1]
    grid = np.array(axes, dtype=object)
    if grid.size != rows * columns or not all(isinstance(ax, Axes) for ax in grid.flat):
        raise InputError(f"this picture needs {rows * columns} axes, as from subplots({rows}, {columns})")
    return grid.reshape(rows, columns)


def needs(report: Any, picture: str, *parts: str) -> None:
    """Refuse anything but a report that holds these parts."""
    if not isinstance(report, Report):
        raise InputError(f"{picture} needs a report, as from solve or check, not {type(report).__name__}")
    if any(getattr(report, part) is None for part in parts):
        model = report.problem.model
        why = f"{model.name} has no dual" if not model.has_dual else f"this one is {report.verdict}"
        raise InputError(f"{picture} needs a report with {' and '.join(parts)}, and {why}")


def plain(text: Any, most: int = 40) -> str:
    """A user's name or label, on one short line."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return line if len(line) <= most else line[: most - 1] + "…"


def feature_label(names: Sequence[Any] | None, place: int, count: int) -> str:
    if names is None:
        return "x" if count == 1 else "x" + "₁₂"[place]
    if len(names) != count:
        raise InputError(f"feature_names has {len(names)} names, but the data has {count} features")
    return plain(list(names)[place])


def label(ax: Axes, x: str, y: str, title: str = "") -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.set_title(title, fontsize="medium", **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")


def key(name: str, marker: str = "", line: Any = "", colour: str = INK, **style: Any) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], label=name, marker=marker, linestyle=line, color=colour, **style)


def add_legend(ax: Axes, keys: Sequence[Any] = (), columns: int = 3) -> None:
    """Under the axes, where it covers no data."""
    below = offset_copy(ax.transAxes, ax.get_figure(), y=-32, units="points")  # type: ignore[arg-type]
    handles = [*keys, *ax.get_legend_handles_labels()[0]]
    legend = ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
        handletextpad=0.5,
    )
    for text in legend.get_texts()[: len(keys)]:  # these may hold a user's labels
        text.update(LITERAL)
    for line in legend.get_lines():
        line.set_linewidth(max(line.get_linewidth(), 1))


def has_roles(report: Report) -> bool:
    """Where the loss is 0 only at a point or nowhere, every row has a β, and its role tells nothing."""
    loss = report.problem.model.loss
    is_dense = loss is not None and loss.smooth and (loss.two_sided or not loss.quadratic_dual)
    return report.roles is not None and not is_dense


def class_name(problem: Problem, sign: int) -> str:
    """As "class yes (y = +1)", or as "y = +1" where the labels are ±1 already."""
    signed = f"y = {'+' if sign > 0 else '−'}1"
    if problem.classes is None or problem.classes == (-1, 1):
        return signed
    label = problem.classes[sign > 0]
    return f"class {plain(f'{label:g}' if isinstance(label, float) else label, 16)} ({signed})"


def samples(ax: Axes, report: Report, x: Array, y: Array) -> list[Line2D]:
    """Shape for the role; filled for +1 and hollow for −1. Returns the legend's entries."""
    problem, N = report.problem, len(x)
    roles = report.roles if has_roles(report) else np.full(N, "non_sv")
    two_classes, shown = problem.model.task == "classification", problem.weights > 0
    positive = problem.y > 0 if two_classes else np.full(N, True)
    inches = ax.bbox.width / ax.figure.dpi
    area = float(np.clip(min(4000 / N, 34) * min(1, inches / 3.6), 4, None))
    keys = []
    if two_classes:
        keys.append(key(class_name(problem, 1), "o", colour=BLUE))
        keys.append(key(class_name(problem, -1), "o", colour=ORANGE, mfc="white"))
    for layer, (role, shape) in enumerate(SHAPES.items()):
        for side, edge, face in ((positive, BLUE, BLUE), (~positive, ORANGE, "white")):
            if (rows := side & shown & (roles == role)).any():
                ax.scatter(
                    x[rows],
                    y[rows],
                    s=area * (0.55 if role == "non_sv" and has_roles(report) else 1.15),
                    marker=shape,
                    facecolors=face,
                    edgecolors=edge,
                    linewidths=min(1.2, 0.3 + area / 25),
                    zorder=3 + (role == "free") + layer / 10,
                    alpha=0.4 if N > MANY and role != "free" else 1,
                    rasterized=N > MANY,
                    gid=f"{role}{'+' if edge == BLUE else '-'}",
                )
        if has_roles(report) and (count := np.sum(shown & (roles == role))):
            keys.append(
                key(
                    f"{count:,} {ROLE_NAMES[role]}{'' if count == 1 else 's'}",
                    shape,
                    colour=GREY if two_classes else BLUE,
                )
            )
    return keys


def ringed(ax: Axes, x: Array, y: Array, name: str) -> None:
    """Rings round the samples that a verdict names."""
    if len(x):
        size, width = (150, 1.2) if len(x) <= 60 else (45, 0.5)
        style: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "linewidths": width}
        ax.scatter(
            x, y, s=size, zorder=5, label=f"{name}: {len(x):,} samples", rasterized=len(x) > MANY, **style
        )


def segments(ax: Axes, starts: Any, ends: Any, name: str, line: Any = "-", colour: str = GREY) -> None:
    """One line for each pair of points; `starts` and `ends` are (x, y)."""
    lines = np.stack([np.column_stack(starts), np.column_stack(ends)], axis=1)
    if count := len(lines):
        width = float(np.clip(9 / np.sqrt(count), 0.15, 1.3))
        collection = LineCollection(list(lines), colors=colour, linewidths=width, linestyles=line, zorder=2)
        collection.set(label=name, gid=name, rasterized=count > MANY)
        ax.add_collection(collection, autolim=False)


def padded(values: Array, share: float = 0.08) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    padding = share * (high - low) or 0.5 * max(1.0, abs(low))
    return low - padding, high + padding
