"""The conditions for an optimum, drawn: the staircase, the range of b, the closing gap, and β."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dualgap.api.plans import reference
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.render.plots import canvas
from dualgap.render.plots.canvas import BLUE, GREY, INK, ORANGE, PALE
from dualgap.render.plots.iterates import trace
from dualgap.verifier import proved_value, upper_text


def staircase(report: Report, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """Each α against its margin yf, on the curve that complementary slackness allows.

    For the soft SVM that is a staircase: α = C inside the margin, anything on it, and 0 outside. The
    samples off the curve are ringed. Regression shows β against the residual y − f, and a smooth
    loss has a smooth curve. With sample weights, each multiplier is divided by its weight.
    """
    canvas.needs(report, "staircase", "beta", "scores")
    assert report.beta is not None and report.scores is not None
    problem, regression = report.problem, report.problem.model.task == "regression"
    loss, ax = problem.loss, canvas.one_axes(ax)
    weights = np.where((problem.weights > 0) & (not loss.hard), problem.weights, 1)
    if regression:
        x, y = problem.y - report.scores, report.beta / weights
    else:
        x, y = problem.y * report.scores, problem.y * report.beta / weights
    left, right = canvas.padded(np.append(x, [-problem.epsilon, problem.epsilon] if regression else [0, 1]))
    if regression:  # the residual of a target of 0 is −f
        scores, up = _allowed(problem, 0, -right, -left, y.max())
        across, up = -scores[::-1], up[::-1]
    else:
        across, up = _allowed(problem, 1, left, right, y.max())
    ax.plot(across, up, color=GREY, linewidth=1.4, zorder=1, label="allowed at an optimum")
    keys = canvas.samples(ax, report, x, y)
    blamed = _off_curve(x, y, across, up) & (problem.weights > 0) & (report.verdict != "optimal")
    blamed[[row for fault in report.faults for row in fault.rows]] = True
    canvas.ringed(ax, x[blamed], y[blamed], "off the curve")
    ax.set_xlim(left, right)
    title = ""
    if not (loss.smooth or loss.hard) and 0 < np.abs(y).max() < np.abs(up[up != 0]).min() / 5:
        ax.set_ylim(canvas.padded(np.append(y, 0), 0.15))
        title = f"the step at C = {problem.C:g} is out of view"
    name = ("β" if regression else "α") + (" / weight" if np.any(weights != 1) else "")
    canvas.label(ax, "residual y − f" if regression else "margin y·f", name, title)
    if legend:
        canvas.add_legend(ax, keys)
    return ax


def _allowed(problem: Problem, target: int, left: float, right: float, largest: float) -> tuple[Array, Array]:
    """The graph of β ∈ −C ∂ℓ(target, f), for f from `left` to `right`. An endless step clears `largest`."""
    loss, y = problem.loss, np.array(float(target))
    if loss.smooth:
        scores = np.linspace(left, right, 400)
        return scores, -problem.C * loss.derivative(np.full(400, y), scores)
    (below, above), (low, high) = loss.kinks(y), loss.domain(y, np.array(problem.C))
    corners: list[Any] = (
        [(left, high), (below, high)] if np.isfinite(high) else [(below, 1.15 * largest or 1)]
    )
    corners += [(below, 0), (above, 0), (above, low)] if np.isfinite(above) else [(below, 0)]
    scores, beta = np.array([*corners, (right, low)], dtype=float).T
    return scores, beta


def _off_curve(x: Array, y: Array, across: Array, up: Array) -> Array:
    """Which points are further from a falling or rising curve than a hundredth of the picture."""
    near_x, near_y = np.ptp(across) / 100, np.ptp(np.append(y, 0)) / 100
    ends = [np.interp(x + step, across, up) for step in (-near_x, near_x)]
    return (y < np.minimum(*ends) - near_y) | (y > np.maximum(*ends) + near_y)


def objective_over_b(report: Report, ax: Axes | None = None) -> Axes:
    """The primal objective as b moves and w stays. It is flat over `report.b_range`.

    At an optimum it touches the dual bound there. The range is a single point where a support vector is free.
    """
    canvas.needs(report, "objective_over_b", "scores", "b_range", "w_norm", "dual")
    problem, b, norm = report.problem, report.b, report.w_norm
    assert report.scores is not None and report.b_range and b is not None and norm is not None
    if not problem.free_b:
        raise InputError(f"{problem.model.name} fixes b at {problem.model.intercept}, so b cannot move")
    loss, raw, (low, high) = problem.loss, report.scores - b, report.b_range
    if loss.hard and report.primal is None:
        raise InputError("the hard margin's objective is infinite here: this point breaks a constraint")
    if not np.isfinite([low, high]).all():
        raise InputError("only one class has weight, so the range of b has no end")

    def objective(intercepts: Any) -> Array:
        losses = [0 if loss.hard else problem.costs @ loss.value(problem.y, raw + at) for at in intercepts]
        return norm**2 / 2 + np.array(losses)

    unit = 1.0 if problem.model.task != "regression" else float(np.std(problem.y - raw)) or 1.0
    padding, unique = max(high - low, unit / 2, low - b, b - high), high - low <= 1e-9 * unit
    left, right = min(low, b) - padding, max(high, b) + padding
    grid = np.array([low, high]) if loss.hard else np.union1d(np.linspace(left, right, 301), [low, high])
    ax = canvas.one_axes(ax)
    ax.plot(grid, objective(grid), color=BLUE, linewidth=1.8, label="primal objective")
    ax.axhline(report.dual or 0, color=ORANGE, linestyle="--", label="dual bound")
    if loss.hard:
        for ends, name in (((left, low), "a constraint breaks"), ((high, right), None)):
            ax.axvspan(*ends, facecolor="none", edgecolor=GREY, hatch="//", linewidth=0, label=name)
    if not unique:
        ax.axvspan(low, high, color=PALE, linewidth=0, zorder=0, label="range of b")
    ax.plot([b], objective([b]), "D", color=INK, label=f"b = {b + 0.0:.6g}")
    ax.set_xlim(left, right)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    if loss.hard:
        ax.set_ylim(0, norm**2 or 1)
    title = (
        f"least at b = {low + 0.0:.6g} alone" if unique else f"flat from {low + 0.0:.6g} to {high + 0.0:.6g}"
    )
    canvas.label(ax, "intercept b", "objective, with w held still", title)
    canvas.add_legend(ax, columns=2)
    return ax


def closing_in(problem: Problem | Report, ax: Axes | None = None, *, log: bool = False) -> Axes:
    """The verified primal and dual bounds after each step of a solver, closing in on the optimum.

    The problem is solved afresh, by an interior-point method, or for a smooth loss by Newton's method or
    conjugate gradients, and the verifier bounds the best pair of points after each step. With `log`, the
    axis is each bound's relative distance from the optimum, so that the last digits show too. A report
    that is not optimal has its own objective drawn as well. The limit is 1,500 rows with a kernel.
    """
    given = problem if isinstance(problem, Report) else None
    problem = problem.problem if isinstance(problem, Report) else problem
    method, primal, dual = trace(problem)
    ax, steps, gap = canvas.one_axes(ax), np.arange(len(primal)), primal[-1] - dual[-1]
    optimum = (primal[-1] + dual[-1]) / 2
    title = f"{proved_value(dual[-1], primal[-1])}, to a relative gap of"
    if gap > 1e-7 * primal[-1]:  # the midpoint would be a poor stand-in
        optimum, title = reference(problem).primal or optimum, "stopped short, at a relative gap of"
    unit = optimum or 1.0

    def shown(values: Any) -> Any:
        return (values - optimum) / unit if log else values

    ax.fill_between(
        steps, shown(dual), shown(primal), color=PALE, linewidth=0, label="the optimum is in here"
    )
    ax.plot(steps, shown(primal), "v-", color=BLUE, markersize=5, label="primal bound")
    ax.plot(
        steps, shown(dual), "^--", color=ORANGE, markerfacecolor="white", markersize=5, label="dual bound"
    )
    top = 3 * optimum
    if given is not None and given.verdict != "optimal" and given.primal is not None:
        ax.axhline(shown(given.primal), color=INK, linestyle="-.", linewidth=1, label="the given answer")
        top = max(top, 1.15 * given.primal)
    if log:
        floor = int(np.clip(3 * np.floor(np.log10(max(gap / unit, 1e-12)) / 3), -12, -3))
        ax.set_yscale("symlog", linthresh=10.0**floor, linscale=1.5)
        powers = 10.0 ** np.arange(floor + 3, np.log10(max(1, np.nanmax(shown(primal)))) + 1, 3)
        ax.set_yticks([*-powers[powers <= 1], 0, *powers], minor=False)
        ax.set_yticks([], minor=True)
        ax.yaxis.set_major_formatter(FuncFormatter(_signed_power))
    elif np.nanmax(primal) > top > 0:
        ax.set_ylim(-0.04 * top, top)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    title += f" {upper_text(gap / (primal[-1] or 1), 1)}"
    canvas.label(ax, f"step of {method}", "(bound − optimum) / optimum" if log else "objective", title)
    canvas.add_legend(ax, columns=2)
    return ax


def _signed_power(value: float, _: Any) -> str:
    if not value:
        return "0"
    power = round(np.log10(abs(value)))
    return (f"{np.sign(value):+.0f}" + (f"e{power}" if power else "")).replace("-", "−")


def sparsity(reports: Report | Sequence[Report], ax: Axes | None = None) -> Axes:
    """Each report's abs(β) from largest to smallest: a sparse β falls to 0, and a dense one never does."""
    reports = list(reports) if isinstance(reports, Sequence) else [reports]
    if not reports:
        raise InputError("sparsity needs at least one report")
    for report in reports:
        canvas.needs(report, "sparsity", "beta")
    ax, smallest = canvas.one_axes(ax), 1e-2
    styles = [("-", BLUE), ("--", ORANGE), ("-.", INK), (":", GREY)]
    for place, report in enumerate(reports):
        sizes = np.sort(np.abs(report.beta))[::-1]  # type: ignore[arg-type]
        sizes, (line, colour) = sizes / (sizes[0] or 1), styles[place % len(styles)]
        smallest = min(smallest, sizes[sizes > 0].min(initial=1))
        name = f"{report.problem.model.name}: {np.count_nonzero(sizes):,} of {len(sizes):,} are not 0"
        ranks = np.arange(len(sizes) + 1)
        ax.plot(ranks, [*sizes, sizes[-1]], line, drawstyle="steps-post", color=colour, label=name)
    ax.set_yscale("symlog", linthresh=10 ** max(-8, np.floor(np.log10(smallest))), linscale=0.6)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.set_ylim(top=1.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    canvas.label(ax, "samples, from the largest |β| to the smallest", "|β| / largest |β|")
    canvas.add_legend(ax, columns=1)
    return ax
