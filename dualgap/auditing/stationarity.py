"""Why a solver of a model without a box of multipliers stopped where it did.

Such a model holds no trace of its data or its C. What can be tested is whether its solver would have stopped
here, and whether the model is the optimum of a neighbouring problem.
"""

import math

import numpy as np

from dualgap.api.reference import reference
from dualgap.auditing.fit import Cause, Part, Solver
from dualgap.auditing.judging import Judged, compare, rough, share
from dualgap.auditing.linear import with_free_intercept
from dualgap.auditing.stopping import EDITED, ROUNDING, limit_cause
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem

NOTICEABLE = 1e-5  # a smaller excess is not worth more solves
EXPLAINED = 20  # another problem explains a model that is this many times closer to its optimum
ROUGH = 1e-8


def primal_cause(part: Part, judged: Judged, solver: Solver, ill_conditioned: bool) -> Cause:
    """The reason for a gap; or an InputError, where the model was trained on another problem."""
    if solver.limit is not None:
        return limit_cause(solver)
    problem, recorded = part.problem, solver.tool is None
    if solver.method == "direct" and _solved_to_rounding(part, judged, solver.tol):
        evidence = (
            "it solves (λI + K)β = y as well as its precision allows, and that system is ill-conditioned"
        )
        return Cause("rounding", evidence, "raise alpha, scale the features, and give them as float64")
    rule = _stopping_rule(part, judged, solver)
    if rule is not None and recorded:
        return Cause("loose-tolerance", f"{rule}, and tol = {solver.tol:g} asks for no more", "lower tol")
    if judged.suboptimality[0] > NOTICEABLE and part.nu is None and not problem.loss.hard:
        _check_neighbours(part, judged, solver)
    # A coordinate method can stall above w = 0 on ill-conditioned data, and a file does not say if it did.
    may_stall = ill_conditioned and (
        solver.method == "stochastic" or (solver.method == "coordinate" and not recorded)
    )
    if judged.objective[0] > _objective_at_zero(problem) * 1.001 and not may_stall and not problem.loss.hard:
        raise InputError(
            f"the model was not trained on this data: its objective here is {judged.objective[0]:.6g}, worse than "
            f"the {_objective_at_zero(problem):.6g} of w = 0, and its solver would not have stopped there. "
            "Give the rows, scaling and targets that it was trained on"
        )
    if rule is not None and not recorded:
        return Cause(
            "loose-tolerance",
            f"{rule}, which the default -e of {solver.tol:g} accepts",
            "lower -e. The file does not record its data or options, so check those too",
        )
    if may_stall and not recorded:
        return Cause(
            "iteration-limit",
            "the model is too far off to have met the default -e, and a dual solver crawls on such features",
            "if training warned of its maximum number of iterations, use a primal solver (-s 0, 2 or 11)",
        )
    if solver.method == "stochastic" and (may_stall or judged.suboptimality[0] < 100 * solver.tol):
        evidence = f"this solver stops when a pass moves w by less than tol = {solver.tol:g}, near or not"
        return Cause("loose-tolerance", evidence, "lower tol, or use solver='newton-cholesky'")
    if judged.suboptimality[0] <= NOTICEABLE:
        return ROUNDING
    loose = "" if recorded else ", or a looser -e"
    return Cause(
        "other-data",
        "its solver would not have stopped here, so the model was probably trained on other rows, targets or "
        f"sample weights, or with other options{loose}, or was edited since",
        f"audit it on exactly what it was trained on; if this is that, {EDITED}",
    )


def _objective_at_zero(problem: Problem) -> float:
    start = np.full(problem.n_samples, float(problem.model.intercept or 0))
    return float(problem.costs @ problem.loss.value(problem.y, start))


def _solved_to_rounding(part: Part, judged: Judged, precision: float) -> bool:
    problem, beta = part.problem, part.point.beta
    assert beta is not None and judged.scores is not None
    lengths = np.sqrt(np.abs(problem.diagonal()))
    residuals = problem.weights * (problem.y - judged.scores) - problem.lam * beta
    size = lengths.max() * (lengths @ np.abs(beta)) + np.abs(problem.y).max()
    return bool(np.abs(residuals).max() <= 10 * precision * size * problem.weights.max())


def _gradient(problem: Problem, w: Array, scores: Array) -> Array:
    slopes = problem.costs * problem.loss.slope(problem.y, scores)
    return np.append(w + problem.X.T @ slopes, slopes.sum() * problem.free_b)


def _stopping_rule(part: Part, judged: Judged, solver: Solver) -> str | None:
    """What was measured, if it meets the solver's rule for stopping, generously read."""
    problem = part.problem
    if solver.method == "certified":
        close = judged.suboptimality[0] <= solver.tol
        return f"its relative gap is {judged.suboptimality[0]:.1g}" if close else None
    if solver.method == "coordinate":
        # Each row's condition holds to about tol, which bounds that row's part of the gap.
        per_row = (judged.objective[0] - judged.optimal_value[1]) / _objective_at_zero(problem)
        within = per_row <= (3 * solver.tol) ** (2 if problem.loss.smooth else 1)
        return f"the gap is {per_row:.1g} of the objective at w = 0" if within else None
    if solver.method == "direct" or judged.w is None or judged.scores is None:
        return None
    gradient = _gradient(problem, judged.w, judged.scores)
    start = np.linalg.norm(_gradient(problem, 0 * judged.w, 0 * judged.scores))
    # LIBLINEAR compares the gradient with that at w = 0, and the other solvers average it over the rows.
    if problem.free_b or part.bias is None:
        mean = np.abs(gradient).max() / problem.costs.sum()
        if mean <= 2 * solver.tol and solver.tool is None:
            return f"the gradient per row is {mean:.1g}"
    if np.linalg.norm(gradient) <= 2 * solver.tol * start:
        return f"the gradient is {np.linalg.norm(gradient) / start:.1g} of that at w = 0"
    return None


def _check_neighbours(part: Part, judged: Judged, solver: Solver) -> None:
    problem, point, in_file = part.problem, part.point, solver.tool is not None

    def explains(other: Problem, point: Candidate) -> str | None:
        found = compare(other, point, reference(other, ROUGH), ROUGH).suboptimality[1]
        close = found <= min(judged.suboptimality[0] / EXPLAINED, 1e-2 if in_file else 1e-4)
        return (
            f"it is within {share(found)} of that optimum, and {share(judged.suboptimality[0])}"
            if close
            else None
        )

    if (C := _implied_cost(judged)) is not None and (found := explains(problem.with_parameters(C=C), point)):
        name, value, given = (
            ("alpha", 1 / (2 * C), problem.lam) if solver.method == "direct" else ("C", C, problem.C)
        )
        advice = (
            "pass the -C of training"
            if in_file
            else "if it was not changed after fit, pass fit's sample_weight"
        )
        raise InputError(
            f"wrong {name}: the model was trained with {name} = {rough(value)} or so: {found} from the one for "
            f"{name} = {given:g}; {advice}"
        )
    if in_file and part.bias is not None and point.w is not None:
        free = Candidate(w=point.w[:-1], b=point.w[-1] * part.bias)
        if found := explains(with_free_intercept(problem), free):
            raise InputError(
                f"the model was trained with a free intercept (-R): {found} from the one with a penalised "
                "intercept; pass --free-intercept"
            )
    if solver.method == "direct" and point.beta is not None and judged.scores is not None:
        # Kernel ridge has β = sₙ(y − f)/λ, so each row shows its own weight.
        with np.errstate(divide="ignore", invalid="ignore"):
            shown = problem.lam * point.beta / (problem.y - judged.scores)
        if problem.n_samples >= 20 and (shown >= 0).all():
            ratios = shown[problem.weights > 0] / problem.weights[problem.weights > 0]
            if ratios.max() > 1.5 * ratios.min():
                raise InputError(
                    "the model was trained with other sample weights: its coefficients are its residuals times "
                    f"weights from {shown.min():.3g} to {shown.max():.3g}; pass the same sample_weight as to fit"
                )


def _implied_cost(judged: Judged) -> float | None:
    """The C whose optimum has the model's ‖w‖, which grows with C. None if it is near the given one, or far."""
    from scipy.optimize import brentq

    problem, norm = judged.problem, judged.w_norm or 0.0
    known = {0.0: (judged.optimum.w_norm or 0.0) - norm}

    def surplus(power: float) -> float:
        if power not in known:
            other = reference(problem.with_parameters(C=problem.C * 10.0**power), ROUGH)
            known[power] = (other.w_norm or 0.0) - norm
        return known[power]

    near, direction = 0.0, -math.copysign(1, known[0.0])
    for far in direction * np.array([1.0, 2.0, 4.0]):
        if surplus(far) * known[0.0] <= 0:
            power = brentq(surplus, near, far, xtol=2e-3, maxiter=10, disp=False)
            return problem.C * 10.0**power if abs(power) > 0.04 else None
        near = far
    return None
