"""The likely causes of a gap. A trait of the data is named only beside a way in which it does harm."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from dualgap.api.plans import reference
from dualgap.auditing import multinomial
from dualgap.auditing.fit import (
    AuditedFit,
    Cause,
    Part,
    TrainingRun,
    kernel_size,
    other_data,
    rough,
)
from dualgap.auditing.neighbours import ROUGH, neighbour_cause
from dualgap.auditing.parts import with_free_intercept
from dualgap.auditing.stopping import EDITED, ROUNDING, limit_cause, smo_cause
from dualgap.core.candidate import Candidate
from dualgap.core.kernels import is_built_in
from dualgap.core.numbers import Array, dense, squared_norms
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier import certify
from dualgap.verifier.corollaries.distance import Judged, percent

UNEVEN = 100  # the ratio of two features' ranges from which they count as unscaled
FAR = 10  # the distance of the rows from the origin, in their own spreads, that counts as an offset
NOTICEABLE = 1e-5  # a smaller excess is not worth more solves
SLOW = 300  # passes, of the 1,000 that LIBLINEAR allows


def find_causes(fit: AuditedFit, reports: Sequence[Judged]) -> tuple[Cause, ...]:
    """Each cause once, from the worst part that shows it. Raises if the model is another problem's."""
    found = list(fit.causes)
    pairs = sorted(zip(fit.parts, reports, strict=True), key=lambda pair: -pair[1].suboptimality[0])
    faulty = [(part, report) for part, report in pairs if report.verdict == Verdict.NOT_OPTIMAL]
    if not fit.causes:
        # Testing a model that has no multipliers takes more solves, so there the worst part stands for all.
        for part, report in faulty if fit.run.method == "smo" else faulty[:1]:
            found += _causes(fit, part, report)
    found += _penalised_intercept(fit, reports)
    first: dict[str, Cause] = {}
    for cause in found:
        first.setdefault(cause.name, cause)
    return tuple(first.values())


def _causes(fit: AuditedFit, part: Part, report: Judged) -> list[Cause]:
    features = cache(partial(_conditioning, part, fit.run.from_file))  # it sorts the data by column
    cause: Cause | None
    if fit.run.method == "smo":
        assert report.scores is not None
        cause = smo_cause(part, np.asarray(report.scores), fit.run, fit.data)
        harmed = cause.name in ("single-precision", "iteration-limit")
    else:
        cause = _primal_cause(part, report, fit.run, features)
        if cause is None:
            return []
        # On well-scaled data a small gradient means a small gap.
        too_far = cause.name == "loose-tolerance" and report.suboptimality[0] > min(fit.run.tol, 1e-3)
        harmed = fit.run.method != "certified" and (too_far or cause.name == "iteration-limit")
    return [*(features() if harmed else []), cause, *_idle_cost(part, report, cause)]


def _idle_cost(part: Part, report: Judged, cause: Cause) -> list[Cause]:
    beta, problem = report.optimum.beta, part.problem
    if beta is None or problem.loss.smooth or "C" not in problem.parameters or part.nu is not None:
        return []
    if cause.name != "loose-tolerance" or report.suboptimality[0] < 0.01:
        return []
    if (np.abs(beta) * 100 > problem.costs).any():
        return []
    evidence = (
        f"no optimal multiplier is above {rough(np.abs(beta).max())}, so C = {problem.C:g} only magnifies "
        "the solver's small errors"
    )
    return [Cause("large-c", evidence, "a smaller C has the same optimum")]


def _conditioning(part: Part, in_file: bool) -> list[Cause]:
    """What makes this data hard for a kernel of inner products. One of distances stays within [0, 1]."""
    problem = part.problem.weighted_rows()
    if problem.kernel.stationary or not is_built_in(problem.kernel):
        return []
    X = problem.X if part.bias is None else problem.X[:, :-1]
    low, high = (np.ravel(dense(end)) for end in (X.min(axis=0), X.max(axis=0)))
    ranges, mean = (high - low)[high > low], np.ravel(X.mean(axis=0))
    if not len(ranges):
        return []
    tool = "with svm-scale" if in_file else "with StandardScaler in a Pipeline"
    causes, centre = [], float(np.linalg.norm(mean))
    variance = (
        squared_norms(X - mean).mean() if isinstance(X, np.ndarray) else squared_norms(X).mean() - centre**2
    )
    if centre > FAR * (spread := float(np.sqrt(max(variance, 0)))):
        evidence = f"the rows lie {rough(centre)} from the origin, but {rough(spread)} from their own mean"
        causes.append(Cause("offset", evidence, f"centre the features, {tool}"))
    if ranges.max() > UNEVEN * min(ranges.min(), 1):
        evidence = f"the features' ranges run from {ranges.min():.3g} to {ranges.max():.4g}"
        causes.append(Cause("unscaled-features", evidence, f"scale the features, {tool}"))
    return causes


def _penalised_intercept(fit: AuditedFit, reports: Sequence[Judged]) -> list[Cause]:
    """The penalty is part of the model's own problem, so it leaves no gap; it is named where it does harm."""
    if fit.parts[0].bias is None:
        return []
    penalised = [report.optimum for report in reports]
    problems = [with_free_intercept(part.problem) for part in fit.parts]
    if all(map(_is_near_free_optimum, problems, penalised)):
        return []
    free = [reference(problem, 1e-6) for problem in problems]
    if any(optimum.primal is None or optimum.scores is None for optimum in (*penalised, *free)):
        return []
    before, after = (sum(optimum.primal or 0 for optimum in optima) for optima in (penalised, free))
    if not after < 0.99 * before:
        return []
    saving = percent(1 - after / before)
    evidence = f"LIBLINEAR penalises b like a weight; with a free b the optimum is {saving} lower"
    if fit.data.classes:
        first, second = (fit.decisions(fit.all_scores(optima)) for optima in (penalised, free))
        if not (changed := int(np.sum(first != second))):
            return []
        evidence += f", and differs in {changed:,} of {len(first):,} predictions"
    option = "-B" if fit.run.from_file else "intercept_scaling"
    advice = f"centre the features or raise {option}; the repaired model keeps the penalty"
    return [Cause("penalised-intercept", evidence, advice)]


def _is_near_free_optimum(free: Problem, penalised: Report) -> bool:
    """The multipliers at hand bound the optimum with a free b too, which mostly spares a solve."""
    if penalised.beta is None or penalised.primal is None:
        return False
    return (certify(free, Candidate(penalised.beta), 1e-2).dual or 0) >= 0.99 * penalised.primal


def _primal_cause(
    part: Part, judged: Judged, run: TrainingRun, conditioning: Callable[[], list[Cause]]
) -> Cause | None:
    """The reason for a gap, if one shows; or a MismatchError, where the model belongs to another problem.

    A model without a box of multipliers holds no trace of its data or its C. What can be tested is whether
    its solver would have stopped here, and whether the model is the optimum of a neighbouring problem.
    """
    if run.limit is not None:
        return limit_cause(run)
    if run.method == "direct" and _solved_to_rounding(part, judged, run.tol):
        evidence = "it solves its linear system as well as its precision allows, but that is ill-conditioned"
        return Cause("rounding", evidence, "raise alpha, scale the features, and give them as float64")
    rule, excess = _stopping_rule(part, judged, run), judged.suboptimality[0]
    if rule is not None and not run.from_file:
        return Cause("loose-tolerance", f"{rule}, and tol = {run.tol:g} asks for no more", "lower tol")
    if run.method == "stochastic" and (excess < 100 * run.tol or conditioning()):
        evidence = f"this solver stops when a pass moves w by less than tol = {run.tol:g}, near or not"
        return Cause(
            "loose-tolerance",
            evidence,
            "lower tol, or use a solver that factorises, such as 'newton-cholesky'",
        )
    # A dual solver needs on the order of C‖x‖² passes, and a file does not say whether it was cut off.
    may_stall = run.method == "coordinate" and run.from_file
    may_stall = may_stall and bool(
        conditioning() or np.mean(part.problem.costs * part.problem.diagonal()) > SLOW
    )
    if excess > NOTICEABLE and part.nu is None and not part.is_joint and "C" in part.problem.parameters:
        if (hint := neighbour_cause(part, judged, run, rule is not None or may_stall)) is not None:
            return hint
        if not may_stall and rule is None:
            _check_better_than_nothing(judged)
    primal_solver = "if training warned of its maximum number of iterations, use -s 0, 2 or 11"
    if rule is not None:
        advice = (
            primal_solver if may_stall else "the file does not record its data or options, so check those"
        )
        evidence = f"{rule}, which the default -e of {run.tol:g} accepts"
        return Cause("loose-tolerance", evidence, f"lower -e; {advice}")
    if may_stall:
        evidence = "the model is too far off to have met the default -e, and C‖x‖² is large or uneven"
        return Cause("iteration-limit", evidence, primal_solver)
    if excess <= NOTICEABLE:
        return ROUNDING if excess <= 10 * ROUGH else None
    others = "with a loose tolerance (-e)" if run.from_file else "was edited since"
    return Cause(
        "other-data",
        "its solver would not have stopped here, so the model was probably trained on other rows, scaling, "
        f"targets or sample weights, or with other options, or {others}",
        f"audit it on exactly what it was trained on; if this is that, {EDITED}",
    )


def _check_better_than_nothing(judged: Judged) -> None:
    if judged.objective[0] > 1.001 * (nothing := _objective_at_zero(judged.problem)):
        raise other_data(
            f"its objective here is {judged.objective[0]:.6g}, worse than the {nothing:.6g} of w = 0, and "
            "its solver would not have stopped there",
            "give the rows, scaling and targets that it was trained on",
            proved=False,
        )


def _objective_at_zero(problem: Problem) -> float:
    start = np.full(problem.n_samples, float(problem.model.intercept or 0))
    return float(problem.costs @ problem.loss.value(problem.y, start))


def _solved_to_rounding(part: Part, judged: Judged, precision: float) -> bool:
    problem, beta = part.problem, part.point.beta
    if beta is None:
        return _relative_residual(judged) <= 100 * precision
    assert judged.scores is not None
    residuals = problem.weights * (problem.y - judged.scores) - problem.lam * beta
    size = kernel_size(problem, beta) + np.abs(problem.y).max()
    return bool(np.abs(residuals).max() <= 10 * precision * size * problem.weights.max())


def _relative_residual(judged: Judged) -> float:
    """Of ridge regression's normal equations, against ‖X‖·‖y‖, which its solvers' own rules stay below."""
    problem = judged.problem
    assert judged.w is not None and judged.scores is not None
    size = 2 * math.sqrt((problem.costs @ (problem.diagonal() + 1)) * (problem.costs @ problem.y**2))
    return float(np.linalg.norm(_gradient(problem, judged.w, np.asarray(judged.scores))) / (size or 1))


def _gradient(problem: Problem, w: Array, scores: Array) -> Array:
    slopes = problem.costs * problem.loss.derivative(problem.y, scores)
    return np.append(w + problem.X.T @ slopes, slopes.sum() * problem.free_b)


def _stopping_rule(part: Part, judged: Judged, run: TrainingRun) -> str | None:
    """What was measured, if it meets the solver's rule for stopping, generously read."""
    problem = part.problem
    if run.method == "certified":
        close = judged.suboptimality[0] <= run.tol
        return f"its relative gap is {judged.suboptimality[0]:.1g}" if close else None
    if run.method == "coordinate":
        return _coordinate_rule(part, judged, run.tol * (1 if run.from_file else 3))
    if run.method == "krylov":
        residual = _relative_residual(judged)
        return f"the relative residual is {residual:.1g}" if residual <= 2 * run.tol else None
    if run.method == "direct" or judged.w is None:
        return None
    rest: Any = judged.b if part.is_joint else judged.scores
    if rest is None:
        return None
    gradient_at = multinomial.gradient if part.is_joint else _gradient
    gradient = gradient_at(problem, judged.w, rest)
    start = np.linalg.norm(gradient_at(problem, 0 * judged.w, 0 * rest))
    # LIBLINEAR compares the gradient with that at w = 0, and the other solvers average it over the rows.
    if problem.free_b or part.bias is None:
        mean = np.abs(gradient).max() / problem.costs.sum()
        if mean <= 2 * run.tol and not run.from_file:
            return f"the gradient per row is {mean:.1g}"
    if np.linalg.norm(gradient) <= 2 * run.tol * start:
        return f"the gradient is {np.linalg.norm(gradient) / start:.1g} of that at w = 0"
    return None


def _coordinate_rule(part: Part, judged: Judged, tol: float) -> str | None:
    """A dual solver stops when each row's condition holds to about tol, which bounds that row's gap."""
    problem, gap = part.problem, judged.objective[0] - judged.optimal_value[1]
    nothing, tol = _objective_at_zero(problem), tol * part.unit
    if problem.loss.smooth or problem.model.task == "regression" or judged.scores is None:
        allowed = nothing * tol ** (2 if problem.loss.smooth else 1)
    else:  # only the rows that close to the margin add to the gap
        allowed = tol * problem.costs[np.abs(problem.y * judged.scores - 1) <= 2 * tol].sum()
    return f"the gap is {gap / nothing:.1g} of the objective at w = 0" if gap <= allowed else None
