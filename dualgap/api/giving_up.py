"""The model that counts mistakes: SCIP proposes which rows to give up, and its word is checked."""

import math
import time
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dualgap.api import forms
from dualgap.api.other_models import Request
from dualgap.api.reference import reference
from dualgap.api.two_level import with_rows
from dualgap.api.verifying import verify
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Linear
from dualgap.core.models import MODELS
from dualgap.core.numbers import Array
from dualgap.core.problem import Exact, Problem
from dualgap.core.report import ExactOptimum, Report, Step, Verdict, jsonable
from dualgap.core.summary import Section, listing, number
from dualgap.solvers.backends import run
from dualgap.solvers.budget import Budget
from dualgap.solvers.subsets import Search
from dualgap.verifier.rounding.arithmetic import round_down, round_up

SCIP_SECONDS = 3.0  # after which the search takes over from its best set
MAX_SECONDS = 120.0  # unless the caller has a limit of its own


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MistakeReport(Report):
    """The optimum lies between `lower_bound` and `objective`, which is also `primal`."""

    objective: float
    lower_bound: float
    proved: bool  # whether the two are within tol
    given_up: tuple[int, ...]
    mistakes: int  # a row that is given up may lie inside the margin on its own side, and is then no mistake
    hard_margin: Report

    def to_dict(self) -> dict[str, Any]:
        names = ("objective", "lower_bound", "proved", "given_up", "mistakes")
        own = jsonable({name: getattr(self, name) for name in names})
        return super().to_dict() | own | {"hard_margin": self.hard_margin.to_dict()}

    def _sections(self) -> list[Section]:
        answer, *rest = super()._sections()
        lines = [
            f"given up (from 0): {listing(self.given_up, most=40) or 'none'}; misclassified: {self.mistakes}",
            f"the kept rows as a hard margin: {self.hard_margin.verdict}, ‖w‖ = {number(self.w_norm, 6)}",
        ]
        if self.w is not None:
            lines.append(f"w = ({listing(self.w.tolist(), lambda value: number(value, 6))})")
        return [answer, Section(lines), *rest]


def solve_mistake_count(problem: Problem, request: Request) -> MistakeReport:
    forms.form_named(problem.model, request.form)
    if str(request.solver or "SCIP").upper() != "SCIP":
        raise InputError(
            f"mistake-count needs the mixed-integer solver SCIP, not {request.solver}; leave it out"
        )
    budget, working, used = request.budget, problem.weighted_rows(), problem.weights > 0
    if budget.seconds == math.inf:
        budget.seconds = MAX_SECONDS
    rational = request.exact and not isinstance(problem.kernel, Gaussian)
    search = Search(
        working, lambda kept: _hard_margin(working, kept, request), 0 if rational else request.tol
    )
    route = [_propose(working, search, budget)]
    started = time.perf_counter()
    lower, upper = Fraction(search.run(budget)), Fraction(search.upper)
    gap, seconds = float((upper - lower) / upper), time.perf_counter() - started
    proved = lower >= (1 - Fraction(request.tol)) * upper
    found = f"{float(upper):.9g}, {'proved' if proved else 'not proved'}"
    route.append(Step(f"branch and bound, {search.nodes:,} nodes", None, found, gap, seconds))
    kept = used.copy()
    kept[used] = search.kept
    margin = search.certified(search.kept) if working is problem else _hard_margin(problem, kept, request)
    assert margin.scores is not None
    given_up = tuple(np.flatnonzero(used & ~kept).tolist())
    outcome = f"the optimum is {float(upper):.9g}"
    if not proved:
        cause = "interrupted" if budget.interrupted else f"stopped at the time limit of {budget.seconds:g} s"
        outcome = f"{cause if budget.spent() else 'rounding leaves it open'}: the optimum is between "
        outcome += f"{float(lower):.9g} and {float(upper):.9g}, and the best point found is kept"
    exact = ExactOptimum((lower, upper)) if request.exact else None
    if exact is not None and margin.exact is not None and lower == upper:
        exact = replace(margin.exact, enclosure=(lower, upper), objective=upper)
    return MistakeReport(
        problem=problem,
        verdict=None,
        reason=f"mistake-count is not convex, and has no dual; {outcome}, with {len(given_up)} given up",
        tol=request.tol,
        primal=round_up(upper),
        exact=exact,
        route=tuple(route),
        objective=float(upper),
        lower_bound=round_down(lower),
        proved=proved,
        given_up=given_up,
        mistakes=int(np.sum((problem.y * margin.scores <= 0) & used)),
        hard_margin=margin,
        **{name: getattr(margin, name) for name in ("b", "beta", "w", "coefficients", "w_norm", "scores")},
    )


def _hard_margin(problem: Problem, kept: Array, request: Request) -> Report:
    hard = replace(problem, model=MODELS["hard-svm"], exact=replace(problem.exact, C=Fraction(1)), options={})
    hard, tol = with_rows(hard, kept), request.tol / 4
    report = None if request.exact else reference(hard, tol)
    if report is None or report.verdict == Verdict.UNDECIDED:
        report = verify(hard, tol=tol, exact=request.exact)
    return report


def _propose(problem: Problem, search: Search, budget: Budget) -> Step:
    """SCIP's set, on the same problem in coordinates of size 1, valued by its certified hard margin."""
    name, length = "SCIP on the mixed-integer QP", float(np.abs(search.Z).max()) or 1.0
    C = problem.exact.C * Fraction(length) ** 2
    if not 1e-9 < C * Fraction(problem.weights.max()) < 1e12:
        return Step(name, "not run: the scale is beyond its tolerances")
    scaled = replace(problem, X=search.Z / length, kernel=Linear(), exact=Exact(C, Fraction(0)))
    formulation = forms.primal(scaled)
    limits = {"limits/time": min(SCIP_SECONDS, budget.remaining() / 2), "misc/catchctrlc": False}
    claim = run(formulation.cvxpy, "SCIP", scip_params=limits)
    if claim.value is None:
        return Step(name, claim.status, seconds=claim.seconds)
    value = search.offer(formulation.variables["given_up"].value < 0.5)
    found = "its kept rows cannot be separated" if value == math.inf else f"{float(value):.9g}"
    return Step(name, f"{claim.status}, {claim.value / length**2:.9g}", found, seconds=claim.seconds)
