"""A user's problem proved, or solved by one solver after another, quietly."""

from dataclasses import dataclass, field, replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution
from scipy import sparse

from dualgap.api.verifying import verify
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, dense
from dualgap.solvers.silence import silence
from dualgap.verifier.apart import APART, Enclosure
from dualgap.verifier.programs.sensitivity import TermSizes, term_sizes

RELATIVE = 1e-5  # solved values closer than this agree; the solvers are asked for 1e-9 or better
NEGLIGIBLE = 1e-12  # what rounding in a problem's own data may add to an optimum of 0
PROOF_SECONDS = 10


class Unsettled(Exception):
    """Why a data set could not be settled."""


@dataclass(frozen=True)
class Backend:
    name: str
    options: dict[str, Any]
    relative: float = RELATIVE  # with `absolute`: how far its values may be apart, and still agree
    absolute: float = 1e-7

    def tolerance(self, value: float) -> float:
        return self.relative * abs(value) + self.absolute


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
PROOF = Backend("verify", {"max_time": PROOF_SECONDS, "atol": NEGLIGIBLE})
# Values that agree as closely as this would not be proved apart either.
SCREEN = replace(SOLVERS[0], relative=float(APART) / 2, absolute=1e-10)


@dataclass(frozen=True)
class OptimalValue:
    """An optimal value, infinite as in cvxpy where the problem is infeasible or unbounded."""

    value: float
    accurate: bool
    bounds: Enclosure | None = None  # where it is proved
    assumes: bool = False  # that a matrix within rounding of a semidefinite one is semidefinite
    terms: TermSizes = field(default_factory=TermSizes)  # where it is proved


def sense(problem: cp.Problem) -> int:
    """+1 for a minimum, −1 for a maximum."""
    return 1 if isinstance(problem.objective, cp.Minimize) else -1


def solve(problem: cp.Problem, solver: Backend) -> OptimalValue:
    """The solution is left in the problem's variables."""
    if solver is PROOF:
        return _proved(problem)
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


def _proved(problem: cp.Problem, exact: bool = False) -> OptimalValue:
    try:
        report: Any = verify(problem, exact=exact, **PROOF.options)
    except InputError as refusal:
        raise Unsettled(f"verify refuses it ({refusal})") from refusal
    if report.stopped_by == "interrupt":
        raise KeyboardInterrupt
    if report.verdict in ("infeasible", "unbounded"):
        value = sense(problem) * (np.inf if report.verdict == "infeasible" else -np.inf)
        return OptimalValue(value, True, (value, value))
    if report.verdict != "optimal":
        raise Unsettled(f"verify leaves it undecided ({report.reason})")
    terms = term_sizes(report._proof)
    if report.gap > APART * (terms.constant + terms.varying) and not exact and problem.is_qp():
        return _proved(problem, exact=True)  # atol, or a large constant, ended the proof too soon
    point = {variable.id: np.asarray(value) for variable, value in report.values.items()}
    multipliers = {c.id: value for c, value in report.multipliers.items() if not isinstance(value, list)}
    with np.errstate(all="ignore"):
        problem.unpack(Solution(cp.OPTIMAL, report.primal, point, multipliers, {}))
    return OptimalValue(report.primal, True, report._proof.float_bounds, "assuming" in report.reason, terms)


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


def unit_of(*problems: cp.Problem) -> float:
    """What counts as small in these problems: the least of their numbers and of the inverses, at most 1."""
    leaves = (leaf for problem in problems for leaf in (*problem.constants(), *problem.parameters()))
    values = (leaf.value.data if sparse.issparse(leaf.value) else leaf.value for leaf in leaves)
    sizes = np.abs(np.concatenate([[1.0], *map(np.ravel, values)]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(min(sizes.min(), 1 / sizes.max()))


def point_of(problem: cp.Problem) -> Array:
    """All the variables' values, end to end."""
    return np.concatenate([[], *(np.ravel(dense(variable.value)) for variable in problem.variables())])


def can_double(problem: cp.Problem) -> bool:
    """Whether twice the point that was found is feasible too, as it is along a ray."""
    variables = problem.variables()
    size = np.abs(point_of(problem)).max()
    try:
        for variable in variables:
            variable.value = 2 * variable.value
    except ValueError:  # past the variable's own bounds
        return False
    return all(np.max(constraint.violation()) <= 1e-4 * size for constraint in problem.constraints)
