"""The model that counts mistakes: SCIP proposes the rows to give up, and a search goes on from there."""

import math
import time
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from dualgap.api.arguments import Request
from dualgap.api.plans import REFERENCE
from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import Linear
from dualgap.core.models import MODELS
from dualgap.core.numbers import Array, Number
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report, Step
from dualgap.formulations import lookup
from dualgap.solvers import backends
from dualgap.solvers.plan import Route, run, with_stop
from dualgap.solvers.subsets import SubsetSearch
from dualgap.verifier import upper_text
from dualgap.verifier.mistakes import mistake_report

MAX_ROWS, MAX_KERNEL_ROWS, MAX_FEATURES = 40, 24, 5_000
SCIP_SECONDS = 3.0  # after which the search takes over from its best set
MAX_SECONDS = 120.0  # unless the caller has a limit of its own


def mistake_count(
    X: Any,
    y: Any,
    C: Number | None = None,
    *,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
) -> Problem:
    """min ½‖w‖² + C·(samples given up), with yₙfₙ ≥ 1 for the others.

    The limit is 40 rows (24 with a kernel) and 5,000 features. The search stops after two minutes, or after
    `solve`'s `max_time`, and then says that its answer is not proved.

    The report has no verdict. It adds `objective`, `lower_bound`, `proved` (the two meet), `given_up`
    (rows from 0), `mistakes` (how many rows are misclassified) and `hard_margin` (the kept rows' report).
    """
    problem = make_problem("mistake-count", X, y, C=C, lam=lam, kernel=kernel, sample_weight=sample_weight)
    _check_size(problem)
    return problem


def _check_size(problem: Problem) -> None:
    N, d = np.count_nonzero(problem.weights), problem.n_features
    most = MAX_ROWS if problem.is_linear else MAX_KERNEL_ROWS
    if most < N or d > MAX_FEATURES:
        raise LimitError(
            f"mistake-count is NP-hard, and {N:,} × {d:,} is past its limit of {MAX_ROWS} rows "
            f"({MAX_KERNEL_ROWS} with a kernel) and {MAX_FEATURES:,} features; "
            "use fewer rows, or soft-svm or pocket"
        )


def solve_mistake_count(problem: Problem, request: Request) -> Report:
    _check_size(problem)
    lookup.form_named(problem.model, request.form)
    if str(request.solver or "SCIP").upper() != "SCIP":
        raise InputError(
            f"mistake-count needs the mixed-integer solver SCIP, not {request.solver}; leave it out"
        )
    budget, working, used = request.budget, problem.weighted_rows(), problem.weights > 0
    if budget.seconds == math.inf:
        budget.seconds = MAX_SECONDS
    tol = 0 if request.exact and problem.kernel.rational else request.tol
    search = SubsetSearch(working, partial(_hard_margin, working, request), tol, budget)
    proposal, started = _propose(working, search), time.perf_counter()
    search.run()
    seconds, tree = time.perf_counter() - started, search.tree
    kept = used.copy()
    kept[used] = tree.kept
    margin = search.hard_margin(kept) if working is problem else _hard_margin(problem, request, kept)
    report = mistake_report(problem, tree, margin, request.tol, request.exact)
    found = f"{upper_text(tree.upper)}, {'proved' if report.proved else 'not proved'}"
    gap = float(1 - tree.lower / tree.upper)
    step = Step(f"branch and bound, {search.nodes:,} nodes", None, found, gap, seconds)
    report = replace(report, route=(proposal, step))
    return report if report.proved else with_stop(report, budget)


def _hard_margin(problem: Problem, request: Request, kept: Array) -> Report:
    hard = replace(problem.with_parameters(C=1), model=MODELS["hard-svm"], options={})
    return run(REFERENCE, Route(hard.with_rows(kept), request.tol / 4, exact=request.exact))


def _propose(problem: Problem, search: SubsetSearch) -> Step:
    """SCIP's set, on the same problem in coordinates of size 1, valued by its certified hard margin."""
    name, length = "SCIP on the mixed-integer QP", float(np.abs(search.Z).max()) or 1.0
    C = problem.exact.C * Fraction(length) ** 2
    if not 1e-9 < C * Fraction(problem.weights.max()) < 1e12:
        return Step(name, "not run: the scale is beyond its tolerances")
    scaled = replace(problem, X=search.Z / length, kernel=Linear(), exact=replace(problem.exact, C=C, X=None))
    formulation = lookup.primal_builder(problem.model)(scaled)
    limits = {"limits/time": min(SCIP_SECONDS, search.budget.remaining() / 2), "misc/catchctrlc": False}
    claim = backends.run(formulation.cvxpy, "SCIP", scip_params=limits)
    if claim.value is None:
        return Step(name, claim.status, seconds=claim.seconds)
    value = search.offer(formulation.variables["given_up"].value < 0.5)
    found = "its kept rows cannot be separated" if value == math.inf else upper_text(value)
    return Step(name, f"{claim.status}, {claim.value / length**2:.9g}", found, seconds=claim.seconds)
