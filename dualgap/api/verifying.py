"""Primal against dual: each solved apart through cvxpy, then compared by the verifier."""

from dataclasses import replace
from typing import Any

import numpy as np

from dualgap.api import forms
from dualgap.api.finishing import Route, check_exact_size, check_problem, try_exact, try_ray, try_trivial
from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.core.report import LambdaCheck, Report, Step, Verdict
from dualgap.solvers import smooth
from dualgap.solvers.backends import LADDER_SETTINGS, Claim, installed_solver, run
from dualgap.solvers.conditioning import Conditioned, conditioned
from dualgap.solvers.polish import multipliers_from_scores, polish
from dualgap.solvers.threads import threads_for
from dualgap.verifier import certify

LAMBDA_TOL = 1e-6  # the λ form is left unpolished, so that it owes nothing to the C form


def verify(
    problem: Problem,
    *,
    solver: str | None = None,
    tol: float = 1e-9,
    exact: bool = False,
    form: str | None = None,
    check_lambda: bool = True,
) -> Report:
    """Solve the primal and the dual apart through cvxpy, and let the verifier compare them.

    By default OSQP, Clarabel and exact pivoting are tried in turn, with a polish, until the relative gap is
    within `tol`. With a `solver`'s name, that solver's own answer is judged, unrepaired. `form` picks the
    primal form, `exact` asks for a proof in fractions or balls, and `check_lambda` also solves the λ form.
    """
    check_problem(problem)
    if problem.model.loss is None:
        from dualgap.api.other_models import solve_without_dual

        return solve_without_dual(problem, tol=tol, exact=exact, solver=solver, form=form, verify=verify)
    form = forms.form_named(problem.model, form)
    forms.check_size(problem, form)
    if exact:
        check_exact_size(problem)
    route = Route(problem, tol)
    if solver is None:
        try_trivial(route)
        climb(route, form)
        try_exact(route, wanted=exact)
    else:
        _judge_solver(route, installed_solver(solver), form, exact)
    report = route.report()
    if check_lambda and report.verdict == Verdict.OPTIMAL and "lambda" in forms.form_names(problem.model):
        report = replace(report, lambda_check=lambda_check(report))
    return report


def climb(route: Route, form: str | None = None) -> None:
    """The floating-point rungs: OSQP on the problem as it is, then Clarabel on it centred and scaled."""
    problem = route.working
    form = forms.form_named(problem.model, form)
    is_qp = problem.loss.quadratic_dual and form != "norm-bound"
    for solver in ("OSQP", "CLARABEL") if is_qp else ("CLARABEL",):
        if route.settled or route.budget.spent():
            return
        scaled = Conditioned(problem) if solver == "OSQP" else conditioned(problem)
        primal, dual = (
            _solve_side(route, scaled, side, solver, **LADDER_SETTINGS[solver]) for side in (form, None)
        )
        if primal is None:
            try_ray(route)
        if route.settled:
            return
        if primal is not None and dual is not None:
            route.judge(f"{solver}'s two answers as they are", _joined(primal, dual))
        with threads_for(problem):
            _polish_sides(route, primal, dual)
        if solver == "OSQP" and primal is not None:
            try_ray(route)


def solve_side(
    scaled: Conditioned, form: str | None, solver: str, **settings: Any
) -> tuple[Claim, Candidate | None]:
    """One solver on one primal form, or on the dual where `form` is None. The value is in the C form."""
    with np.errstate(all="ignore"):
        try:
            formulation = forms.dual(scaled.problem) if form is None else forms.primal(scaled.problem, form)
        except (OverflowError, FloatingPointError):
            return Claim("overflows", None, 0.0), None
        claim = run(formulation.cvxpy, solver, **settings)
        if claim.value is None:
            return claim, None
        found = scaled.restore(formulation.recover())
    parts = (found.beta, found.w, found.coefficients, found.b)
    if not all(part is None or np.isfinite(part).all() for part in parts):
        return replace(claim, value=None), None
    value = None if form == "norm-bound" else claim.value * formulation.scale * scaled.objective_scale
    return replace(claim, value=value), found


def _solve_side(
    route: Route, scaled: Conditioned, form: str | None, solver: str, **settings: Any
) -> Candidate | None:
    claim, found = solve_side(scaled, form, solver, **settings)
    name = f"{solver} on the " + ("dual" if form is None else f"primal ({form})")
    values = {"dual" if form is None else "primal": claim.value}
    route.record(replace(Step(name, claim.status), **values))  # type: ignore[arg-type]
    return found


def _joined(primal: Candidate, dual: Candidate) -> Candidate:
    """The primal point of one candidate with the dual point of another."""
    expansion = primal.beta if primal.coefficients is None and primal.w is None else primal.coefficients
    return Candidate(dual.beta, primal.w, expansion, primal.b, dual.overlap)


def _polish_sides(route: Route, primal: Candidate | None, dual: Candidate | None) -> None:
    problem = route.working
    method = "Newton's method" if problem.loss.smooth else "active-set polish"
    polished = [None if side is None else _polished(route, side) for side in (primal, dual)]
    if polished[0] is not None and polished[1] is not None:
        # A polished point is preferred even to a raw one with a smaller gap: its active set is exact.
        raw, route.best = route.best, None if route.settled else route.best
        route.judge(f"{method} of each", _joined(polished[0], polished[1]))
        if not route.settled and raw is not None and raw.verdict == Verdict.OPTIMAL:
            route.best = raw
    for name, side in zip(("primal", "dual"), polished, strict=True):
        if side is not None and not route.settled:
            route.judge(f"{method} of the {name}, for both bounds", side)
    if problem.loss.smooth and not route.settled:
        for step, candidate in smooth.candidates(problem, route.tol, route.budget, None):
            if route.judge(step, candidate).verdict == Verdict.OPTIMAL:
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
        steps = smooth.candidates(problem, route.tol**2, route.budget, side)
        return next((found for _, found in steps), None)
    return polish(problem, side.beta, route.budget)


def _judge_solver(route: Route, solver: str, form: str, exact: bool) -> None:
    primal, dual = (_solve_side(route, Conditioned(route.working), side, solver) for side in (form, None))
    if primal is not None and dual is not None:
        route.judge(f"{solver}'s two answers as they are", _joined(primal, dual), own=False, exact=exact)
    route.shows_exact = exact
    try_ray(route)
    if route.best is None:
        said = " and ".join(
            f"{step.claimed!r} on the {side}"
            for step, side in zip(route.steps, ("primal", "dual"), strict=False)
        )
        reason = f"{solver} left no pair of points to judge: it said {said}"
        route.best = Report(problem=route.problem, verdict=Verdict.UNDECIDED, reason=reason, tol=route.tol)


def lambda_check(report: Report) -> LambdaCheck:
    """Solve the λ form apart; its minimiser and N/(2λ) times its value must be the certified C form's."""
    problem = report.problem.weighted_rows()
    kept, N = report.problem.weights > 0, problem.n_samples
    claim, found = solve_side(conditioned(problem), "lambda", "CLARABEL", **LADDER_SETTINGS["CLARABEL"])
    judged = None if found is None else certify(problem, found, 0.5)
    if judged is None or claim.value is None or judged.primal is None or report.primal is None:
        return LambdaCheck(None, problem.lam, None, None, None)
    if judged.w is not None and report.w is not None:
        distance = float(np.linalg.norm(judged.w - report.w))
        blur = 0.0
    else:
        assert judged.coefficients is not None and report.coefficients is not None
        difference, K = judged.coefficients - report.coefficients[kept], problem.gram()
        distance = float(np.sqrt(abs(difference @ K @ difference)))
        blur = N * 2.0**-52 * float(np.abs(K).max()) * float(np.abs(judged.coefficients).sum())
    # What rounding the scores can do to an objective, so that a factor's error is not taken for a refutation.
    blur = (blur + 2.0**-50 * (abs(judged.b or 0) + float(np.abs(problem.y).max()))) * float(
        problem.costs.sum()
    )
    allowed = LAMBDA_TOL * report.primal
    if max(abs(claim.value - report.primal), judged.primal - report.primal) <= (allowed or blur):
        holds: bool | None = True
    else:  # a poor solve proves nothing; two values for one point do
        holds = False if abs(claim.value - judged.primal) > 1e-3 * judged.primal + 10 * blur else None
    objective = claim.value * 2 * problem.lam / N
    return LambdaCheck(holds, problem.lam, objective, claim.value, distance / (report.w_norm or 1.0))
