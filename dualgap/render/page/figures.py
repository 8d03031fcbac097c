"""The pictures that apply to a result, each as an SVG image inside the page."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from dualgap.api.paths.result import Path
from dualgap.core.errors import InputError
from dualgap.core.report import Report
from dualgap.render.plots.iterates import step_work
from dualgap.render.plots.models import boundary, tube
from dualgap.render.plots.optimality import closing_in, objective_over_b, sparsity, staircase
from dualgap.render.plots.path import path_curves
from dualgap.render.plots.probabilities import calibration, platt_sigmoid
from dualgap.render.plots.selection import selection_grid

MAX_TRACE_WORK = 1_000**3  # the page should not take much longer than the fit

# matplotlib's settings belong to the process, so pages take turns to draw.
_DRAWING = threading.Lock()
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "dualgap"}  # text stays text; the same bytes each time


@dataclass(frozen=True)
class Picture:
    """An image with its caption, or without `source` the reason why there is none."""

    title: str
    caption: str
    source: str | None = None
    is_wide: bool = False


def picture(title: str, caption: str, draw: Callable[[Any], Any], panels: int = 1, rows: int = 1) -> Picture:
    svg = io.BytesIO()
    with _DRAWING, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5.2 * panels, 0.8 + 3.6 * rows), layout="constrained")
        try:
            draw(figure.subplots(rows, panels))
        except InputError as error:
            return Picture(title, f"not drawn: {error}")
        figure.savefig(
            svg, format="svg", dpi=160, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return Picture(title, caption, source, panels > 1)


def grid_picture(selection: Any) -> Picture:
    if selection.curves:
        caption = "The validation at every C. Where it is unsettled, the proof leaves some prediction open."
        return picture("The range", caption, partial(selection_grid, selection), panels=2)
    caption = "The best cell is framed. Few support vectors are a sign of safety, and no way to choose."
    return picture("The grid", caption, partial(selection_grid, selection), panels=2)


def path_picture(path: Path) -> Picture:
    caption = "A bounded sample's multiplier follows the diagonal. The margin never widens as C grows."
    return picture("Against C", caption, partial(path_curves, path), panels=2, rows=2)


def report_pictures(
    report: Report, feature_names: Sequence[str] | None, target_name: str | None
) -> Iterator[Picture]:
    """The most telling first. Each is drawn only when it is asked for."""
    problem = report.problem
    if report.conflict is not None:
        caption = "Weighted by the ray α, the ringed samples of the two classes have the same centre in Z."
        yield picture("The conflict", caption, partial(boundary, report, feature_names=feature_names))
    if report.scores is None:
        return
    if problem.model.plan == "platt":
        caption = "A stretches the score into log-odds, and B moves the boundary."
        yield picture("Platt's sigmoid", caption, partial(platt_sigmoid, report))
        caption = "The training rows flatter a model; judge it on rows that it has not seen."
        yield picture("Calibration", caption, partial(calibration, report))
        yield from report_pictures(report.svm, feature_names, target_name)  # type: ignore[attr-defined]
        return
    if problem.model.task == "regression":
        caption = "A line from a sample shows the part of its error that it pays for."
        draw = partial(tube, report, feature_names=feature_names, target_name=target_name)
        yield picture("The fit", caption, draw)
    else:
        caption = "The solid line is where the score is 0."
        if problem.n_features != 2:
            caption += " The height is the score, so each sample's side is exact."
        yield picture("The boundary", caption, partial(boundary, report, feature_names=feature_names))
    if report.beta is None or problem.model.loss is None:
        return
    caption = "At an optimum every sample lies on the grey curve."
    if hasattr(report, "optimum"):
        caption += " The multipliers are the model's own, or the optimum's where the model keeps none."
    yield picture("Complementary slackness", caption, partial(staircase, report))
    title = "Primal and dual closing in"
    if step_work(problem) <= MAX_TRACE_WORK:
        caption = "The same problem solved again for this picture, with both bounds verified at each step."
        yield picture(title, caption, partial(closing_in, report, log=True))
    else:
        yield Picture(title, "not drawn: it solves the problem again, so it is for small problems only")
    if problem.free_b and not problem.loss.hard:
        caption = "Every b at which the objective touches the dual bound is optimal."
        yield picture("The intercept", caption, partial(objective_over_b, report))
    else:
        caption = "Only the samples whose β is not 0 are part of the model."
        yield picture("The coefficients", caption, partial(sparsity, report))
