"""The last resort where C·K is so large that no float64 coefficients give good enough scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dualgap.core.numbers import fractions
from dualgap.core.problem import Problem
from dualgap.solvers.newton.spaces import FeatureSpace
from dualgap.solvers.newton.steps import loss_response
from dualgap.solvers.newton.task import Best, Task
from dualgap.verifier import certify
from dualgap.verifier.evidence import MAX_EXACT_WORK, work


def sharpened(
    problem: Problem, task: Task[FeatureSpace], best: Best, tol: float
) -> Iterator[tuple[str, Best]]:
    """Newton steps in float64 that add up in fractions, each from the verifier's exact scores."""
    trial = best.candidate(problem)
    if work(problem, trial) > MAX_EXACT_WORK:
        return
    response = loss_response(replace(task, y=problem.y), task.C)
    w, record, idle = fractions(best.w), np.inf, 0
    for _ in range(12):
        task.space.budget.check()
        report = certify(problem, replace(trial, coefficients=w), tol, own=True)
        if report.scores is None or report.relative_gap is None or trial.beta is None:
            return
        if report.relative_gap < record:
            if record < np.inf or report.relative_gap <= tol:
                best.w, best.beta = w, trial.beta
                yield "Newton in fractions", best
            record, idle = report.relative_gap, 0
        elif (idle := idle + 1) == 2:
            return
        (stationary, h), rounded = response(report.scores), w.astype(float)
        step = task.space.system(h)(rounded, rounded, stationary - rounded)
        if not np.isfinite(step.w).all():
            return
        w = w + fractions(step.w)
        trial = replace(trial, beta=task.qp.feasible(np.where(h > 0, rounded + step.w, stationary)))
