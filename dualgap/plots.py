"""Pictures of models and of their proofs, on matplotlib.

Each function draws on the axes that it is given and returns them. Without axes it opens a pyplot figure;
with them it never touches pyplot. Shape, fill and line style carry the meaning, and colour only repeats it.
A picture that does not apply to a report raises `InputError`.
"""

from dualgap.render.plots.models import boundary, tube
from dualgap.render.plots.optimality import closing_in, objective_over_b, sparsity, staircase
from dualgap.render.plots.panels import (
    classification_losses,
    cost_panels,
    grid_panels,
    overfitting_panels,
    regression_losses,
    ridge_panels,
)
from dualgap.render.plots.path import path_curves
from dualgap.render.plots.probabilities import calibration, platt_sigmoid
from dualgap.render.plots.selection import selection_grid

__all__ = [
    "boundary",
    "calibration",
    "classification_losses",
    "closing_in",
    "cost_panels",
    "grid_panels",
    "objective_over_b",
    "overfitting_panels",
    "path_curves",
    "platt_sigmoid",
    "regression_losses",
    "ridge_panels",
    "selection_grid",
    "sparsity",
    "staircase",
    "tube",
]
