"""The likely causes of a gap. A trait of the data is named only beside a way in which it does harm."""

from collections.abc import Sequence

import numpy as np

from dualgap.api.plans import reference
from dualgap.auditing.fit import AuditedFit, Cause, Part, rough
from dualgap.auditing.linear import with_free_intercept
from dualgap.auditing.stationarity import primal_cause
from dualgap.auditing.stopping import smo_cause
from dualgap.core.kernels import is_built_in
from dualgap.core.numbers import dense, squared_norms
from dualgap.core.report import Verdict
from dualgap.verifier.corollaries.distance import Judged, percent

UNEVEN = 100  # the ratio of two features' ranges from which they count as unscaled
FAR = 10  # the distance of the rows from the origin, in their own spreads, that counts as an offset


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
    assert report.scores is not None
    features = _conditioning(part, fit.run.from_file)
    cause: Cause | None
    if fit.run.method == "smo":
        cause = smo_cause(part, report.scores, fit.run, fit.data)
        harmed = cause.name in ("single-precision", "iteration-limit")
    else:
        cause = primal_cause(part, report, fit.run, bool(features))
        if cause is None:
            return []
        # On well-scaled data a small gradient means a small gap.
        too_far = cause.name == "loose-tolerance" and report.suboptimality[0] > min(fit.run.tol, 1e-3)
        harmed = fit.run.method != "certified" and (too_far or cause.name == "iteration-limit")
    return [*(features if harmed else []), cause, *_idle_cost(part, report, cause)]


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
    free = [reference(with_free_intercept(part.problem), 1e-6) for part in fit.parts]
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
