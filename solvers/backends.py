"""Runs one cvxpy solver on one cvxpy problem, and notes what it claimed. cvxpy is loaded on first use."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dualgap.core.errors import InputError
from dualgap.solvers.silence import silence

if TYPE_CHECKING:
    import cvxpy

# OSQP only has to find the active set, for the polish; Clarabel is the accurate one.
TUNED_SETTINGS: dict[str, dict[str, Any]] = {
    "OSQP": {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iter": 2000, "polishing": False},
    "CLARABEL": {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-11, "tol_feas": 1e-11, "max_iter": 300},
}
SECONDS = 300.0  # for a solver that would otherwise run without end
_ENDLESS = ("HIGHS", "SCS", "SCIP")
_TIME_LIMITS = {
    "CLARABEL": "time_limit",
    "HIGHS": "time_limit",
    "OSQP": "time_limit",
    "SCS": "time_limit_secs",
}


@dataclass(frozen=True)
class Claim:
    """A solver's own word."""

    status: str
    value: float | None  # None where it left no point
    seconds: float


def installed_solver(name: str) -> str:
    import cvxpy as cp

    installed = cp.installed_solvers()
    if str(name).upper() not in installed:
        raise InputError(f"the solver {name!r} is not installed; choose one of {', '.join(installed)}")
    return name.upper()


def _time_limit(solver: str, seconds: float) -> dict[str, Any]:
    if seconds == math.inf and solver not in _ENDLESS:
        return {}
    seconds = SECONDS if seconds == math.inf else min(seconds, 1e9)
    if solver == "SCIP":
        return {"scip_params": {"limits/time": seconds}}
    return {_TIME_LIMITS[solver]: seconds} if solver in _TIME_LIMITS else {}


def run(problem: "cvxpy.Problem", solver: str, seconds: float = math.inf, **settings: Any) -> Claim:
    import cvxpy as cp

    if seconds <= 0:
        return Claim("timed out", None, 0.0)
    started = time.perf_counter()
    try:
        with silence(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # "may be inaccurate" is the verifier's to say
            problem.solve(solver=solver, **{**_time_limit(solver, seconds), **settings})
        solved = problem.status in cp.settings.SOLUTION_PRESENT
        status, value = problem.status, float(problem.value) if solved else None
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a solver in Rust panics with an exception outside Exception
        unsuited = isinstance(error, cp.SolverError) and "failed" not in str(error)
        status, value = "cannot take this problem" if unsuited else "failed", None
    return Claim(status, value, time.perf_counter() - started)
