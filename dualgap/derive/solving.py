"""Solving a user's problem with one solver after another, quietly."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.core.numbers import dense
from dualgap.solvers.silence import silence


class Unsettled(Exception):
    """Why a data set could not be settled."""


@dataclass(frozen=True)
class Backend:
    name: str
    options: dict[str, Any]


_TIGHT = {"eps_abs": 1e-9, "eps_rel": 1e-9}
_CLARABEL = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}
SOLVERS = (
    Backend("CLARABEL", _CLARABEL),
    Backend(
        "OSQP", _TIGHT | {"eps_prim_inf": 1e-9, "eps_dual_inf": 1e-9, "max_iter": 50_000, "polishing": False}
    ),
    Backend("SCS", _TIGHT | {"eps_infeas": 1e-10, "max_iters": 20_000}),
    Backend("CLARABEL", {"equilibrate_enable": False, "max_step_fraction": 0.9}),
)


@dataclass(frozen=True)
class OptimalValue:
    """An optimal value, infinite as in cvxpy where the problem is infeasible or unbounded."""

    value: float
    accurate: bool


def sense(problem: cp.Problem) -> int:
    """+1 for a minimum, −1 for a maximum."""
    return 1 if isinstance(problem.objective, cp.Minimize) else -1


def solve(problem: cp.Problem, solver: Backend) -> OptimalValue:
    # These are the steps of problem.solve(), less its warnings, which only a global filter could silence.
    try:
        data, chain, inverse = problem.get_problem_data(solver.name, ignore_dpp=True, solver_opts={})
        with silence():
            answer = chain.solve_via_data(problem, data, solver_opts=dict(solver.options))
        solution = chain.invert(answer, inverse)
        if solution.status.removesuffix("_inaccurate") not in (cp.OPTIMAL, cp.INFEASIBLE, cp.UNBOUNDED):
            raise cp.SolverError(f"its status is {solution.status}")
        with np.errstate(all="ignore"):
            problem.unpack(solution)
    except Exception as error:  # solvers and cvxpy raise many kinds on a problem that they cannot take
        raise Unsettled(f"{solver.name} failed: {error}") from error
    # Not problem.value: an entropy is −∞ a rounding error outside its domain.
    value = float(solution.opt_val)
    if np.isnan(value) or np.isfinite(value) != solution.status.startswith(cp.OPTIMAL):
        raise Unsettled(f"{solver.name} failed: it returned the value {value}")
    return OptimalValue(value, not solution.status.endswith("_inaccurate"))


def convex(problem: cp.Problem, owner: str) -> cp.Problem:
    """The problem, with psd_wrap on each singular quad_form, which cvxpy's own test may reject."""
    if cp.QuadForm in problem.atoms():
        objective = type(problem.objective)(_psd_wrapped(problem.objective.expr))
        problem = cp.Problem(objective, problem.constraints)
    if not problem.is_dcp():
        part = next(part for part in (problem.objective, *problem.constraints) if not part.is_dcp())
        what = "its objective" if part is problem.objective else "a constraint"
        hint = "check the signs, and write αᵀQα with cp.quad_form or cp.sum_squares"
        raise Unsettled(f"{owner} returned a problem in which {what} is not convex by cvxpy's rules: {hint}")
    return problem


def _psd_wrapped(node: Any) -> Any:
    if isinstance(node, cp.QuadForm) and node.args[1].value is not None:
        matrix = dense(node.args[1].value)
        if np.isfinite(matrix).all():
            values = np.linalg.eigvalsh(matrix)
            noise = 1e-12 * np.abs(values).max()
            if not noise:
                return cp.Constant(0)
            for sign in (1, -1):
                if (sign * values).min() >= -noise:
                    return sign * cp.quad_form(node.args[0], cp.psd_wrap(sign * matrix))
            return cp.quad_form(node.args[0], matrix)  # without any false promise of psd_wrap
    arguments = [_psd_wrapped(argument) for argument in node.args]
    return node if all(a is b for a, b in zip(arguments, node.args, strict=True)) else node.copy(arguments)


def pinned(problem: cp.Problem, variable: cp.Variable, value: Any, radius: float) -> cp.Problem:
    """The problem with a variable held near a value. The optimum stays just if a minimiser is there."""
    centre = np.reshape(value, variable.shape)
    return cp.Problem(
        problem.objective, [*problem.constraints, variable >= centre - radius, variable <= centre + radius]
    )


def can_double(problem: cp.Problem) -> bool:
    """Whether twice the point that was found is feasible too, as it is along a ray."""
    variables = problem.variables()
    size = max(np.abs(variable.value).max() for variable in variables)
    try:
        for variable in variables:
            variable.value = 2 * variable.value
    except ValueError:  # past the variable's own bounds
        return False
    return all(np.max(constraint.violation()) <= 1e-4 * size for constraint in problem.constraints)
