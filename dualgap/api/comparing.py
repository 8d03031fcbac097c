"""Each cvxpy solver's own answer to each side of a problem, judged against the certified optimum."""

import os
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import cvxpy as cp
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.externals.loky import TimeoutError as TooLate
from tqdm import tqdm

from dualgap.api import programs
from dualgap.api.answers import solve_a_copy, solvers_answer
from dualgap.api.cvxpy_stages import Side, solve_side
from dualgap.api.forms import dual, primal_side
from dualgap.api.plans import reference
from dualgap.api.verifying import verify
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.solvers.backends import Claim, installed_solver
from dualgap.solvers.budget import Budget
from dualgap.solvers.conditioning import Conditioned
from dualgap.verifier.blame import judge_side
from dualgap.verifier.programs.report import ProgramReport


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
    if not problem.model.has_dual:
        raise InputError(
            f"{problem.model.name} has no dual to compare solvers on; choose a model such as soft-svm"
        )
    sides = primal_side(problem, form), Side(dual)
    names = _installed(solvers)
    best = reference(problem, min(tol, 1e-9))
    if best.verdict == Verdict.UNDECIDED:
        best = verify(problem, tol=min(tol, 1e-9), check_lambda=False)
    runs = []
    with closing(Worker()) as worker:
        for solver, side in tqdm(list(product(names, sides)), unit="run", leave=False, disable=not progress):
            claim, found = worker.call(
                seconds, solve_side, Conditioned(problem.weighted_rows()), side, solver
            )
            run = Run(solver, side.name, claim.status, claim.value, claim.seconds)
            runs.append(judged(run, found and found.padded(problem.weights > 0), best, tol))
    return best, runs


def compare_program(
    given: Any,
    solvers: Sequence[str] | None = None,
    *,
    tol: float | None = None,
    atol: float = 0.0,
    seconds: float = 10.0,
    exact: bool = False,
    progress: bool = False,
) -> tuple[ProgramReport, list[Run]]:
    """The same for a cvxpy problem, whose only side is the problem itself. Each answer is `check`ed."""
    names, subject = _installed(solvers), programs.Subject.of(given)
    problem, statement, tol = subject.problem, subject.form.program.statement, tol or programs.CHECK_TOL
    optimum = programs.optimum_for(subject, tol, atol, Budget(), exact)
    runs = []
    with closing(Worker()) as worker:
        for solver in tqdm(names, unit="run", leave=False, disable=not progress):
            claim, left = worker.call(seconds, solve_a_copy, problem.objective, problem.constraints, solver)
            run = Run(solver, "primal", claim.status, claim.value, claim.seconds)
            if claim.value is not None or claim.status in cp.settings.INF_OR_UNB:
                answer = solvers_answer(problem, statement, solver, claim, left)
                report = programs.judged(optimum, answer, Budget())
                fault = report.reason if report.verdict == Verdict.NOT_OPTIMAL else None
                gap = None if answer.values is None else report.relative_gap
                run = replace(run, found=report.verdict, relative_gap=gap, fault=fault)
            runs.append(run)
    return optimum.report, runs


def _installed(solvers: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(map(installed_solver, solvers or cp.installed_solvers())))


def judged(run: Run, found: Candidate | None, best: Report, tol: float) -> Run:
    claims_no_optimum = run.claimed in cp.settings.INF_OR_UNB
    finding, gap, fault = judge_side(best, run.side, found, claims_no_optimum, tol)
    return replace(run, found=finding, relative_gap=gap, fault=fault)


class Worker:
    """Another process, so that a solver which prints, crashes or never returns spoils nothing."""

    def __init__(self) -> None:
        self._pool: Any = None

    def call(self, seconds: float, function: Any, *arguments: Any) -> tuple[Claim, Any]:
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
            self.close()
            return claim, None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _prepare() -> None:
    """Compiled solvers write to the descriptors themselves, past sys.stdout."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    cp.installed_solvers()
