"""Each cvxpy solver's own answer to each side of a problem, judged against the certified optimum."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import cvxpy as cp
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.externals.loky import TimeoutError as TooLate
from tqdm import tqdm

from dualgap.api import forms
from dualgap.api.reference import reference
from dualgap.api.verifying import solve_side, verify
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.solvers.backends import Claim, installed_solver
from dualgap.solvers.conditioning import Conditioned
from dualgap.verifier import certify


@dataclass(frozen=True)
class Run:
    """One solver on one side."""

    solver: str
    side: str
    claimed: str
    value: float | None  # the solver's own, in the C form
    seconds: float
    found: str | None = None  # None where it left nothing to judge
    relative_gap: float | None = None  # between this side and the optimum's other side
    fault: str | None = None  # a constraint that the answer breaks


def compare(
    problem: Problem,
    solvers: Sequence[str] | None = None,
    *,
    form: str | None = None,
    tol: float = 1e-9,
    seconds: float = 10.0,
    progress: bool = False,
) -> tuple[Report, list[Run]]:
    """The report on the optimum, and each run. `seconds` is the limit on one run."""
    if problem.model.loss is None:
        raise InputError(
            f"{problem.model.name} has no dual to compare solvers on; choose a model such as soft-svm"
        )
    form = forms.form_named(problem.model, form)
    forms.check_size(problem, form)
    names = list(dict.fromkeys(map(installed_solver, solvers or cp.installed_solvers())))
    best = reference(problem, min(tol, 1e-9))
    if best.verdict == Verdict.UNDECIDED:
        best = verify(problem, tol=min(tol, 1e-9), check_lambda=False)
    runs, worker, sides = [], Worker(), list(product(names, (form, None)))
    try:
        for solver, side in tqdm(sides, unit="run", leave=False, disable=not progress):
            claim, found = worker.call(
                seconds, solve_side, Conditioned(problem.weighted_rows()), side, solver
            )
            run = Run(solver, "primal" if side else "dual", claim.status, claim.value, claim.seconds)
            runs.append(judged(run, found and found.padded(problem.weights > 0), best, tol))
    finally:
        worker.stop()
    return best, runs


def judged(run: Run, found: Candidate | None, best: Report, tol: float) -> Run:
    """The other side is the optimum's, so whatever gap is left is this side's."""
    if best.verdict == Verdict.INFEASIBLE:
        said_something = found is not None or run.claimed.startswith(("infeasible", "unbounded"))
        truth = "infeasible" if run.side == "primal" else "unbounded"
        return replace(run, found=truth if said_something else None)
    if found is None:
        return replace(run, found="an optimum exists" if run.claimed in cp.settings.INF_OR_UNB else None)
    if best.verdict != Verdict.OPTIMAL or best.point is None:
        return replace(run, found=Verdict.UNDECIDED)
    point = best.point
    if run.side == "primal":
        pair = replace(found, beta=point.beta, overlap=None)
    else:
        is_implied = point.w is None and point.coefficients is None
        expansion = point.beta if is_implied else point.coefficients
        pair = replace(point, beta=found.beta, overlap=found.overlap, coefficients=expansion)
    report = certify(best.problem, pair, tol)
    broken = (fault.message for fault in report.faults if fault.condition.endswith("feasibility"))
    return replace(run, found=report.verdict, relative_gap=report.relative_gap, fault=next(broken, None))


class Worker:
    """Another process, so that a solver which prints, crashes or never returns spoils nothing."""

    def __init__(self) -> None:
        self._pool: Any = None

    def call(self, seconds: float, function: Any, *arguments: Any) -> tuple[Claim, Candidate | None]:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1)
            self._pool.submit(_prepare).result()  # imports are not the solver's time
        started = time.perf_counter()
        try:
            return self._pool.submit(function, *arguments).result(min(seconds, 1e6))
        except (TooLate, BrokenProcessPool) as error:
            claim = Claim(
                "timed out" if isinstance(error, TooLate) else "crashed", None, time.perf_counter() - started
            )
            self.stop()
            return claim, None

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _prepare() -> None:
    """Compiled solvers write to the descriptors themselves, past sys.stdout."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    cp.installed_solvers()
