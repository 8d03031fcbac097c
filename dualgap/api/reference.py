"""The certified optimum that somebody else's answer is compared with."""

import numpy as np

from dualgap.api.finishing import Route, try_ray, try_trivial
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.solvers.polish import polish

SMALL = 300  # rows and features up to which the polish alone is quicker than loading the compiled solvers


def reference(problem: Problem, tol: float = 1e-9) -> Report:
    if max(problem.n_samples, problem.n_features) <= SMALL and problem.loss.quadratic_dual:
        route = Route(problem, tol)
        try_trivial(route)
        if not route.settled and (found := polish(route.working, np.zeros(route.working.n_samples))):
            route.judge("active-set method", found)
        try_ray(route)
        if route.settled:
            return route.report()
    from dualgap.api.solving import solve

    return solve(problem, tol=tol)
