"""The result of a search over a grid."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, NullFormatter

from dualgap.core.errors import InputError
from dualgap.core.kernels import KERNEL_PARAMETERS
from dualgap.core.models import PARAMETERS
from dualgap.core.numbers import Array
from dualgap.render.plots import canvas
from dualgap.render.plots.canvas import BLUE, GREY, INK, ORANGE

MOST_NAMED = 6  # curves beside the best; past that they are all grey
MOST_WRITTEN = 12  # cells along a side; past that a colour bar gives the values


def selection_grid(selection: Any, axes: Any = None) -> Array:
    """The validation error beside #SV/N, over the grid that `select` searched. Returns the two axes.

    Columns are the first parameter that varies, and rows the others. Darker is larger. The best cell is
    framed in both, a cell with an uncertified fit has a "?", and one without a model a dash.

    For a range of C it draws each cell's curve, and beside that the best one around its best interval.
    """
    if not hasattr(selection, "cells"):
        raise InputError(f"selection_grid needs the result of select, not {type(selection).__name__}")
    if selection.curves:
        return _curves(selection, canvas.many_axes(axes, 1, 2, (4.8, 3.8))[0])
    names, cells = selection._varied(), selection.cells
    values = [tuple(float(cell.parameters[name]) for name in names) for cell in cells]
    columns, rows = sorted({value[:1] for value in values}), sorted({value[1:] for value in values})
    places = [(rows.index(value[1:]), columns.index(value[:1])) for value in values]
    pair = canvas.many_axes(axes, 1, 2, (4.8, float(np.clip(1.4 + 0.5 * len(rows), 2, 7))))[0]
    figure, name = ("score", selection.scoring) if selection.scoring else ("error", selection.metric)
    titles = {figure: f"{name}, {selection.method}", "support_fraction": "#SV / N"}
    for ax, (field, title) in zip(pair, titles.items(), strict=True):
        grid, uncertified = np.full((len(rows), len(columns)), np.nan), set()
        for place, cell in zip(places, cells, strict=True):
            grid[place] = np.nan if getattr(cell, field) is None else getattr(cell, field)
            uncertified |= {place} if cell.uncertified else set()
        _shade(ax, grid, uncertified)
        if selection.best is not None:
            row, column = places[cells.index(selection.best)]
            for colour, width in (("white", 5), (INK, 2.2)):
                frame = Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, edgecolor=colour, lw=width)
                ax.add_patch(frame).set(clip_on=False, zorder=4, label="best")
        for axis, settings in ((ax.xaxis, columns), (ax.yaxis, rows)):
            ticks = range(0, len(settings), -(-len(settings) // (8 if axis is ax.xaxis else 16)))
            axis.set_ticks(ticks, [", ".join(f"{value:.3g}" for value in settings[tick]) for tick in ticks])
        symbols = [_symbol(name) for name in names]
        canvas.label(ax, "".join(symbols[:1]), ", ".join(symbols[1:]), title)
        ax.spines[:].set_visible(False)
    return pair


def _curves(selection: Any, pair: Array) -> Array:
    names = [name for name in selection._varied() if name not in ("C", "lam")]
    cells = sorted(
        zip(selection.cells, selection.curves, strict=True), key=lambda own: [own[0][name] for name in names]
    )
    (whole, near), shades = pair, colormaps["YlOrBr"](np.linspace(0.35, 0.95, len(cells)))
    for (cell, curve), shade in zip(cells, shades, strict=True):
        is_best, is_named = cell is selection.best, len(cells) <= MOST_NAMED + 1
        name = ", ".join(f"{_symbol(name)} = {float(cell[name]):.3g}" for name in names)
        style = {"color": BLUE, "zorder": 3} if is_best else {"color": shade if is_named else GREY, "lw": 0.9}
        whole.plot(*curve._line(), label=name if is_best or is_named else "", **style)
    for ax, title in zip(pair, (selection.method, "around the best"), strict=True):
        ax.set_xscale("log")
        canvas.label(ax, "C", selection.scoring or selection.metric, title)
    if (curve := selection.curve) is None or curve.best is None:
        return pair
    (C, values), (low, high), chosen = curve._line(), curve.best, float(selection.best["C"])
    near.axvspan(low, high, color=BLUE, alpha=0.15, lw=0, label="best interval" * (low < high))
    low, high = max(C[0], low / 3), min(C[-1], high * 3)
    shown = slice(max(0, np.searchsorted(C, low) - 1), np.searchsorted(C, high, "right") + 1)
    near.plot(C[shown], values[shown], color=BLUE)
    if stretches := [(start, end - start) for start, end in curve.unsettled or curve.unproved]:
        place = {
            "transform": near.get_xaxis_transform(),
            "label": "unsettled" if curve.unsettled else "unproved",
        }
        near.broken_barh(stretches, (0, 0.03), color=ORANGE, lw=0.5, **place)
    near.set_xlim(low, high)
    near.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)) if high < 100 * low else LogLocator())
    near.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    for ax in pair:
        ax.plot(chosen, curve.at(np.clip(chosen, C[0], C[-1])), "o", color=INK, zorder=4, label="chosen C")
        canvas.add_legend(ax)
    return pair


def _symbol(name: str) -> str:
    return "λ" if name == "lam" else (PARAMETERS | KERNEL_PARAMETERS)[name].symbol


def _shade(ax: Axes, grid: Array, uncertified: set[tuple[int, int]]) -> None:
    known = grid[np.isfinite(grid)]
    scale = Normalize(*((known.min(), known.max()) if len(known) else (0, 1)))
    edges = (np.arange(count + 1) - 0.5 for count in grid.shape[::-1])
    mesh = ax.pcolormesh(*edges, grid, cmap=colormaps["Blues"], norm=scale)
    is_written = max(grid.shape) <= MOST_WRITTEN
    if not is_written:
        ax.figure.colorbar(mesh, ax=ax)
    for (row, column), value in np.ndenumerate(grid):
        text = "–" if np.isnan(value) else f"{value:.3g}" * is_written
        if text := text + "?" * ((row, column) in uncertified):
            colour = "white" if np.isfinite(value) and scale(value) > 0.6 else INK
            size = "small" if grid.shape[1] <= 7 else "xx-small"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size, zorder=5)
