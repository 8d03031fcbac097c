"""The two ends of every route: the trivial case, and the exact rungs that follow the solvers."""

import time
from dataclasses import replace

import numpy as np

from dualgap.api.arguments import check_problem, tolerance  # noqa: F401
from dualgap.core.candidate import Candidate
from dualgap.core.errors import LimitError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Verdict
from dualgap.solvers.budget import Budget
from dualgap.verifier import certify, certify_ray

MAX_EXACT_ROWS = 2_000  # with a kernel
MAX_EXACT_VALUES = 2_000_000  # N × (d + 40)


class Route:
    """Judges the candidates of one solve, records each step, and keeps the best report."""

    def __init__(self, problem: Problem, tol: float, budget: Budget | None = None) -> None:
        self.problem, self.tol, self.budget = problem, tolerance(tol), budget or Budget()
        self.working = problem.weighted_rows()  # what the solvers see
        self.kept = problem.weights > 0
        self.steps: list[Step] = []
        self.best: Report | None = None
        self.notes: list[str] = []
        self.shows_exact = False  # exact figures are reported only where they were asked for
        self._clock = time.perf_counter()

    @property
    def settled(self) -> bool:
        return self.best is not None and self.best.verdict in (Verdict.OPTIMAL, Verdict.INFEASIBLE)

    @property
    def beta(self) -> Array | None:
        """The best dual point so far, on the rows that the solvers see."""
        return None if self.best is None or self.best.beta is None else self.best.beta[self.kept]

    def record(self, step: Step) -> None:
        now = time.perf_counter()
        self.steps.append(step if step.seconds is not None else replace(step, seconds=now - self._clock))
        self._clock = now

    def judge(self, step: str, candidate: Candidate, *, own: bool = True, exact: bool = False) -> Report:
        """Verify a candidate for `working`."""
        whole = candidate if self.working is self.problem else candidate.padded(self.kept)
        report = certify(self.problem, whole, self.tol, own=own, exact=exact)
        self.consider(step, report)
        return report

    def judge_ray(self, step: str, alpha: Array) -> None:
        padded = Candidate(beta=alpha).padded(self.kept).beta
        assert padded is not None
        if (report := certify_ray(self.problem, padded, self.tol)) is not None:
            self.consider(step, report)

    def consider(self, step: str, report: Report) -> None:
        found = Step(step, None, report.verdict, report.relative_gap, None, report.primal, report.dual)
        self.record(found)
        if self.best is None or _rank(report) <= _rank(self.best):
            self.best = report

    def report(self) -> Report:
        best = self.best or Report(
            problem=self.problem, verdict=Verdict.UNDECIDED, reason="no solver returned a point", tol=self.tol
        )
        exact = best.exact if self.shows_exact else None
        return replace(best, route=tuple(self.steps), notes=(*best.notes, *self.notes), exact=exact)


def _rank(report: Report) -> tuple[bool, bool, float]:
    settled = report.verdict in (Verdict.OPTIMAL, Verdict.INFEASIBLE)
    return not settled, report.exact is None, np.inf if report.gap is None else abs(report.gap)


def fits_exact(problem: Problem) -> bool:
    N, d = problem.X.shape
    return N * (d + 40) <= MAX_EXACT_VALUES and (problem.is_linear or N <= MAX_EXACT_ROWS)


def check_exact_size(problem: Problem) -> None:
    """Call it before solving, where `exact` was asked for."""
    if not fits_exact(problem):
        raise LimitError(
            f"{problem.n_samples:,} × {problem.n_features:,} is past the limit of an exact proof: "
            f"N·(d + 40) ≤ {MAX_EXACT_VALUES:,}, and with a kernel N ≤ {MAX_EXACT_ROWS:,}. "
            "Without it the bounds are still rigorous"
        )


def try_trivial(route: Route) -> None:
    """w = 0 costs nothing if every target is inside one tube, or only one class is left."""
    problem = route.working
    spread = np.ptp(problem.y) if problem.free_b else 2 * np.abs(problem.y).max()
    if spread <= 2 * problem.epsilon and problem.loss.quadratic_dual:
        route.judge("closed form: w = 0", Candidate(np.zeros(problem.n_samples)))


def try_ray(route: Route) -> None:
    """For the hard margin: look for a proof that the data is inseparable."""
    if route.settled or not route.problem.loss.hard:
        return
    from dualgap.solvers.rays import ray_candidates

    for step, alpha in ray_candidates(route.working, route.beta, route.budget):
        route.judge_ray(f"dual ray: {step}", alpha)
        if route.settled:
            return


def try_exact(route: Route, wanted: bool = False) -> None:
    """The last rung, if the route is not settled; or, if an exact proof is `wanted`, that proof."""
    problem, best = route.working, route.best
    route.shows_exact |= wanted
    if (route.settled and not wanted) or not fits_exact(problem) or (best and best.ray):
        return
    from dualgap.solvers.exact import MAX_FREE, MAX_SECONDS, Unbounded, pivot

    found = pivot(problem, route.beta, route.budget) if problem.loss.quadratic_dual else None
    if isinstance(found, Unbounded):
        route.judge_ray("dual ray: exact pivoting", found.alpha)
    elif found is not None:
        route.judge("exact pivoting", found, exact=True)
    elif wanted and best is not None and best.point is not None:
        route.consider("exact check", certify(route.problem, best.point, route.tol, own=True, exact=True))
        if problem.loss.quadratic_dual:
            route.notes.append(
                f"exact pivoting stops past {MAX_FREE} free multipliers or {MAX_SECONDS} s, "
                "so the optimum is enclosed and not given as a fraction"
            )
