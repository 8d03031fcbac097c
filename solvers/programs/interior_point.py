"""Clarabel on a conic form. Whatever its status, its last iterate is a hint."""

import math
from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.programs.conic import ConeRun, ConicForm

INFEASIBLE, UNBOUNDED = "PrimalInfeasible", "DualInfeasible"


@dataclass(frozen=True, eq=False)
class Hint:
    """z with its leading 1, and y. For `INFEASIBLE` y is a ray, and for `UNBOUNDED` z a direction."""

    status: str
    z: Array
    y: Array
    value: float

    def suggests(self, status: str) -> bool:
        return self.status.endswith(status)


def interior_point(form: ConicForm, budget: Budget, accuracy: float, unit: float = 1.0) -> Hint | None:
    """`unit` is the size of the objective, below which Clarabel would take `accuracy` as absolute."""
    try:
        rows, gradient = (
            form.rows.rounded(form.width).tocsc(),
            form.gradient.rounded(form.width)[1:].tocsc() / unit,
        )
    except OverflowError:
        return None
    scales = np.concatenate([np.zeros(0), *map(_row_scales, form.cones)])
    rows = (sparse.diags_array(scales) @ rows).tocsc()
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.presolve_enable = settings.chordal_decomposition_enable = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = accuracy
    settings.tol_infeas_abs = settings.tol_infeas_rel = 1e-10
    settings.max_iter = 300
    cones = [cone for run in form.cones for cone in _cones(run)]
    P, c = sparse.triu(gradient[:, 1:], format="csc"), gradient[:, [0]].toarray().ravel()
    try:
        solver = clarabel.DefaultSolver(P, c, -rows[:, 1:], rows[:, [0]].toarray().ravel(), cones, settings)
        solver.set_termination_callback(lambda info: budget.remaining() <= 0)
        solution = solver.solve()
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException:  # a panic in Rust is outside Exception
        return None
    z, y = np.append(1.0, solution.x), np.array(solution.z) * scales * unit
    if not (np.abs(np.append(z, y)) < 1e150).all():
        return None
    return Hint(str(solution.status), z, y, solution.obj_val * unit)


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
