"""The stages that solve the primal and the dual apart, through cvxpy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.report import Step
from dualgap.formulations import lookup
from dualgap.solvers import newton
from dualgap.solvers.backends import TUNED_SETTINGS, Claim, run
from dualgap.solvers.conditioning import Conditioned, conditioned
from dualgap.solvers.plan import Route
from dualgap.solvers.polish import multipliers_from_scores, polish
from dualgap.solvers.stages import dual_ray
from dualgap.solvers.threads import threads_for
from dualgap.verifier import certify, undecided
from dualgap.verifier.blame import joined


@dataclass(frozen=True)
class Side:
    """A primal form, or the dual where `form` is None, and the function that states it for a problem."""

    build: lookup.Builder
    form: str | None = None

    @property
    def name(self) -> str:
        return "dual" if self.form is None else "primal"

    @property
    def is_norm_bound(self) -> bool:
        """That form is no QP, and shares only its minimiser with the C form."""
        return self.form == "norm-bound"


def solve_side(
    scaled: Conditioned, side: Side, solver: str, **settings: Any
) -> tuple[Claim, Candidate | None]:
    """One solver on one side. The value claimed is in the C form."""
    with np.errstate(all="ignore"):
        try:
            formulation = side.build(scaled.problem)
        except (OverflowError, FloatingPointError):
            return Claim("overflows", None, 0.0), None
        claim = run(formulation.cvxpy, solver, **settings)
        if claim.value is None:
            return claim, None
        found = scaled.restore(formulation.recover())
    parts = (found.beta, found.w, found.coefficients, found.b)
    if not all(part is None or np.isfinite(part).all() for part in parts):
        return replace(claim, value=None), None
    value = None if side.is_norm_bound else claim.value * formulation.scale * scaled.objective_scale
    return replace(claim, value=value), found


def osqp(route: Route, primal: Side | None = None) -> None:
    """For a QP: OSQP on the problem as it is, and a polish. It can mistake inseparable data for solved."""
    if route.problem.loss.quadratic_dual and not (primal and primal.is_norm_bound):
        _solve_and_polish(route, Conditioned(route.working), primal, "OSQP")


def clarabel(route: Route, primal: Side | None = None) -> None:
    """Clarabel on the problem centred and scaled, and a polish."""
    _solve_and_polish(route, conditioned(route.working), primal, "CLARABEL")


def named_solver(route: Route, primal: Side, solver: str) -> None:
    """A solver's own answer, at its default settings and unrepaired."""
    first, second = solve_sides(route, Conditioned(route.working), primal, solver)
    if first is not None and second is not None:
        route.judge(
            f"{solver}'s two answers as they are", joined(first, second), own=False, exact=route.exact
        )
        return
    on_primal, on_dual = (step.claimed for step in route.steps)
    said = f"{on_primal!r} on the primal and {on_dual!r} on the dual"
    route.best = undecided(
        route.problem, f"{solver} left no pair of points to judge: it said {said}", route.tol
    )


def solve_sides(
    route: Route, scaled: Conditioned, primal: Side | None, solver: str, **settings: Any
) -> list[Candidate | None]:
    model, answers = route.problem.model, []
    primal = primal or Side(lookup.primal_builder(model), lookup.form_named(model, None))
    for side in (primal, Side(lookup.dual_builder(model))):
        claim, found = solve_side(scaled, side, solver, seconds=route.budget.remaining(), **settings)
        if side is primal:
            route.record(Step(f"{solver} on the primal ({side.form})", claim.status, primal=claim.value))
        else:
            route.record(Step(f"{solver} on the dual", claim.status, dual=claim.value))
        answers.append(found)
    return answers


def _solve_and_polish(route: Route, scaled: Conditioned, side: Side | None, solver: str) -> None:
    route.budget.progress(solver, np.nan)
    primal, dual = solve_sides(route, scaled, side, solver, **TUNED_SETTINGS[solver])
    if primal is None:
        dual_ray(route)
    if route.settled:
        return
    if primal is not None and dual is not None:
        route.judge(f"{solver}'s two answers as they are", joined(primal, dual))
    with threads_for(route.working):
        _polish_sides(route, primal, dual)
    if primal is not None and solver == "OSQP":
        dual_ray(route)


def _polish_sides(route: Route, primal: Candidate | None, dual: Candidate | None) -> None:
    problem = route.working
    method = "Newton's method" if problem.loss.smooth else "active-set polish"
    polished = [None if side is None else _polished(route, side) for side in (primal, dual)]
    if polished[0] is not None and polished[1] is not None:
        # A polished point is preferred even to a raw one with a smaller gap: its active set is exact.
        raw = route.best if route.settled else None
        route.best = None if raw else route.best
        route.judge(f"{method} of each", joined(polished[0], polished[1]))
        if raw and not route.settled:
            route.best = raw
    for name, side in zip(("primal", "dual"), polished, strict=True):
        if side is not None and not route.settled:
            route.judge(f"{method} of the {name}, for both bounds", side)
    if problem.loss.smooth and not route.settled:
        for step, candidate in newton.candidates(problem, route.tol, route.budget):
            route.judge(step, candidate)
            if route.settled:
                break


def _polished(route: Route, side: Candidate) -> Candidate | None:
    problem = route.working
    if side.beta is None:
        scores = certify(problem, side, 0.5).scores
        if scores is None:
            return None
        side = replace(side, beta=multipliers_from_scores(problem, scores))
    assert side.beta is not None
    if problem.loss.smooth:
        # A smooth loss's gap is the square of its residuals, so a gap of tol would leave those large.
        steps = newton.candidates(problem, route.tol**2, route.budget, side)
        return next((found for _, found in steps), None)
    return polish(problem, side.beta, route.budget)
