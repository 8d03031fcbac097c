"""Clarabel on a conic form. Whatever its status, its last iterate is a hint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.programs.conic import ConeRun, ConicForm

INFEASIBLE, UNBOUNDED = "PrimalInfeasible", "DualInfeasible"
BALANCING_SWEEPS = 40


@dataclass(frozen=True, eq=False)
class Hint:
    """z with its leading 1, and y. For `INFEASIBLE` y is a ray, and for `UNBOUNDED` z a direction."""

    status: str
    z: Array
    y: Array
    value: float

    def suggests(self, status: str) -> bool:
        return self.status.endswith(status)

    @property
    def is_answer(self) -> bool:
        return not (self.suggests(INFEASIBLE) or self.suggests(UNBOUNDED))


def interior_point(
    form: ConicForm, budget: Budget, accuracy: float, *, balanced: bool = False, size: float | None = None
) -> Hint | None:
    """Clarabel takes `accuracy` as absolute below 1, and rescales by 10⁴ at most.

    So it can be given the problem `balanced`, in units of its own data, and the objective over its `size`.
    """
    try:
        rows, gradient = form.rows.rounded(form.width), form.gradient.rounded(form.width)
    except OverflowError:
        return None
    centring = _centring(form.cones) if balanced else sparse.eye_array(form.rows.size)
    rows = (centring @ rows).tocsr()
    row_units, units = _balancing(rows, form.cones) if balanced else (1.0, np.ones(form.width))
    row_units = row_units * np.concatenate([np.zeros(0), *map(_row_scales, form.cones)])
    rows = (sparse.diags_array(row_units) @ rows @ sparse.diags_array(units)).tocsc()
    gradient = (sparse.diags_array(units) @ gradient @ sparse.diags_array(units))[1:].tocsc()
    size = size or (np.abs(gradient.data).max() if balanced and gradient.nnz else 1.0)
    solution = _clarabel(rows, gradient / size, form.cones, _settings(accuracy, balanced), budget)
    if solution is None:
        return None
    z, y = np.append(1.0, solution.x) * units, centring.T @ (np.array(solution.z) * row_units * size)
    if not (np.abs(np.append(z, y)) < 1e150).all():
        return None
    return Hint(str(solution.status), z, y, solution.obj_val * size)


def _settings(accuracy: float, is_retry: bool) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.presolve_enable = settings.chordal_decomposition_enable = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = accuracy
    settings.tol_infeas_abs = settings.tol_infeas_rel = 1e-10
    settings.max_iter = 300
    if is_retry:  # shorter steps stall less often in the cones that are not symmetric
        settings.max_step_fraction = 0.9
    return settings


def _clarabel(rows: Any, gradient: Any, runs: Sequence[ConeRun], settings: Any, budget: Budget) -> Any:
    P, c = sparse.triu(gradient[:, 1:], format="csc"), gradient[:, [0]].toarray().ravel()
    cones = [cone for run in runs for cone in _cones(run)]
    try:
        solver = clarabel.DefaultSolver(P, c, -rows[:, 1:], rows[:, [0]].toarray().ravel(), cones, settings)
        solver.set_termination_callback(lambda info: budget.remaining() <= 0)
        return solver.solve()
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException:  # a panic in Rust is outside Exception
        return None


def _centring(runs: Sequence[ConeRun]) -> sparse.csr_array:
    """(x, y, z) → (x − cy, y, z/eᶜ) maps an exponential cone onto itself, and brings x/y = c to 0."""
    diagonals, shears = [np.zeros(0)], [np.zeros(0)]
    for run in runs:
        diagonals.append(np.ones(run.count * run.dimension))
        shears.append(np.zeros(run.count * run.dimension))
        if run.centres is not None:
            diagonals[-1][2::3], shears[-1][::3] = np.exp(-run.centres), -run.centres
    diagonal, shear = np.concatenate(diagonals), np.concatenate(shears)
    places = np.flatnonzero(shear)
    shape = len(diagonal), len(diagonal)
    return sparse.diags_array(diagonal) + sparse.csr_array((shear[places], (places, places + 1)), shape)


def _balancing(rows: sparse.csr_array, runs: Sequence[ConeRun]) -> tuple[Array, Array]:
    """Curtis and Reid's scaling: the entries' logarithms come nearest to 0. A cone's rows share a unit."""
    dimensions = np.repeat([run.dimension for run in runs], [run.count for run in runs]).astype(int)
    cone_of = np.repeat(np.arange(len(dimensions)), dimensions)
    entries = rows.tocoo()
    entries.eliminate_zeros()
    cones, columns, logs = cone_of[entries.row], entries.col, np.log(np.abs(entries.data))

    def means(owners: Array, values: Array, count: int) -> Array:
        return np.bincount(owners, values, count) / np.maximum(np.bincount(owners, minlength=count), 1)

    by_column = np.zeros(rows.shape[1])
    for _ in range(BALANCING_SWEEPS):
        by_cone = -means(cones, logs + by_column[columns], len(dimensions))
        by_column = -means(columns, logs + by_cone[cones], rows.shape[1])
    return np.exp(by_cone + by_column[0])[cone_of], np.exp(by_column - by_column[0])


def _side(run: ConeRun) -> int:
    return math.isqrt(2 * run.dimension)


def _row_scales(run: ConeRun) -> Array:
    if run.kind != "semidefinite":
        return np.ones(run.count * run.dimension)
    i, j = np.tril_indices(_side(run))
    return np.tile(np.where(i == j, 1, math.sqrt(2)), run.count)


def _cones(run: ConeRun) -> list:
    if run.kind in ("zero", "nonnegative"):
        return [
            (clarabel.ZeroConeT if run.kind == "zero" else clarabel.NonnegativeConeT)(
                run.count * run.dimension
            )
        ]
    if run.kind == "second-order":
        return [clarabel.SecondOrderConeT(run.dimension)] * run.count
    if run.kind == "semidefinite":
        return [clarabel.PSDTriangleConeT(_side(run))] * run.count
    return [
        clarabel.ExponentialConeT() if run.kind == "exponential" else clarabel.PowerConeT(run.exponent)
    ] * run.count
