"""The lectures' figures that set several models side by side, and their losses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dualgap.api import problems
from dualgap.api.plans import reference
from dualgap.core import losses
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Polynomial
from dualgap.core.numbers import Array, parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.render.plots import canvas
from dualgap.render.plots.canvas import BLUE, GREY, INK, ORANGE
from dualgap.render.plots.models import boundary, tube

PANEL = (3.3, 3.3)


def overfitting_panels(X: Any, y: Any, axes: Any = None, *, C: float = 1) -> Array:
    """A soft-margin line beside a hard-margin boundary of the fourth order. Returns the two axes."""
    line = problems.soft_svm(X, y, C)
    quartic = problems.hard_svm(X, y, kernel=Polynomial(degree=4, gamma=1, coef0=1))
    return _panels([[(f"a line, C = {line.C:g}", line), ("fourth order, hard margin", quartic)]], axes)[0]


def cost_panels(
    X: Any, y: Any, axes: Any = None, *, C: Sequence[float] = (1, 10, 100), kernel: Any = None
) -> Array:
    """The soft SVM at each C, by default with a Gaussian kernel. Returns one axes for each."""
    kernel = Gaussian() if kernel is None else kernel
    row = [problems.soft_svm(X, y, cost, kernel=kernel) for cost in _values("C", C)]
    return _panels([[(f"C = {problem.C:g}", problem) for problem in row]], axes)[0]


def grid_panels(
    X: Any,
    y: Any,
    axes: Any = None,
    *,
    C: Sequence[float] = (1, 10, 100),
    gamma: Sequence[float] = (10, 1, 0.1),
) -> Array:
    """The Gaussian soft SVM with a row for each γ and a column for each C. Returns that grid of axes."""
    cells = [
        [
            (f"C = {float(cost):g}, γ = {float(g):g}", problems.soft_svm(X, y, cost, kernel=Gaussian(g)))
            for cost in _values("C", C)
        ]
        for g in _values("gamma", gamma)
    ]
    return _panels(cells, axes, (2.7, 2.7))


def ridge_panels(X: Any, y: Any, axes: Any = None, *, lam: float = 0.1, kernel: Any = None) -> Array:
    """Linear ridge regression beside kernel ridge regression (Gaussian by default). Returns the two axes."""
    kernel = Gaussian() if kernel is None else kernel
    linear, curved = problems.ridge(X, y, lam=lam), problems.kernel_ridge(X, y, lam=lam, kernel=kernel)
    return _panels([[("linear ridge", linear), ("kernel ridge", curved)]], axes, (4.0, 3.2))[0]


def _values(name: str, values: Any) -> list[Any]:
    if np.ndim(values) != 1 or not len(values):
        raise InputError(f"{name} must be a list with a value for each panel, not {values!r}")
    for value in values:
        parameter(name, value)
    return list(values)


def _panels(cells: list[list[tuple[str, Problem]]], axes: Any, size: tuple[float, float] = PANEL) -> Array:
    grid = canvas.many_axes(axes, len(cells), len(cells[0]), size)
    for (row, column), ax in np.ndenumerate(grid):
        name, problem = cells[row][column]
        report = reference(problem)
        (tube if problem.model.task == "regression" else boundary)(report, ax, legend=False)
        across = ax.get_xlabel() if row == len(cells) - 1 else ""
        for written in list(ax.texts):  # a panel is too small for the values of ξ
            written.remove()
        canvas.label(ax, across, "" if column else ax.get_ylabel(), f"{name}\n{_outcome(report)}")
    return grid


def _outcome(report: Report) -> str:
    problem = report.problem
    if report.verdict != "optimal" or report.scores is None or report.support is None:
        return str(report.verdict)
    if problem.model.task == "regression":
        return f"mean squared error {np.mean((problem.y - report.scores) ** 2):.3g}"
    wrong = np.sum(problem.y * report.scores <= 0)
    return f"{report.support.free + report.support.bounded} SVs, {wrong} misclassified"


def classification_losses(ax: Axes | None = None) -> Axes:
    """The 0/1 error and two convex bounds on it, the hinge and the cross-entropy in base 2, against yf."""
    ax, margin = canvas.one_axes(ax), np.linspace(-3, 3, 241)
    ax.plot([-3, 0, 0, 3], [1, 1, 0, 0], color=GREY, linewidth=3, label="0/1")
    y = np.ones(len(margin))
    ax.plot(margin, losses.Hinge().value(y, margin), "--", color=BLUE, label="hinge")
    scaled = losses.Logistic().value(y, margin) / np.log(2)
    ax.plot(margin, scaled, "-.", color=ORANGE, label="scaled cross-entropy")
    canvas.label(ax, "margin y·f", "loss")
    canvas.add_legend(ax)
    return ax


def regression_losses(ax: Axes | None = None, *, epsilon: float = 0.5) -> Axes:
    """The tube loss and the squared loss against the residual y − f."""
    epsilon = float(parameter("epsilon", epsilon, sign="non-negative"))
    end = max(2.0, 2 * epsilon)
    ax, residual = canvas.one_axes(ax), np.union1d(np.linspace(-end, end, 201), [-epsilon, epsilon])
    tube_loss = losses.Tube(epsilon).value(residual, 0 * residual)
    ax.plot(residual, tube_loss, color=INK, label=f"tube, ε = {epsilon:g}")
    ax.plot(residual, losses.Squared().value(residual, 0 * residual), "--", color=ORANGE, label="squared")
    canvas.label(ax, "residual y − f", "loss")
    canvas.add_legend(ax)
    return ax
