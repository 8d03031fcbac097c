"""`verify` and `check` for a user's own cvxpy problem."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dualgap.api.answers import Answer, given_answer, solve_a_copy, solvers_answer
from dualgap.api.progress import watched
from dualgap.core.report import Step, Verdict
from dualgap.formulations.formulation import Formulation
from dualgap.solvers.backends import installed_solver
from dualgap.solvers.budget import Budget
from dualgap.solvers.plan import Stage, with_stop
from dualgap.solvers.programs.conic import ConicForm, conic_form
from dualgap.solvers.programs.stages import (
    PLAN,
    ProgramRoute,
    has_answer,
    is_open,
    repair_answer,
    solve_in_floats,
)
from dualgap.solvers.programs.subgradients import lagrangian_slopes
from dualgap.verifier.programs.bounds import Multipliers
from dualgap.verifier.programs.flattening import flatten
from dualgap.verifier.programs.judging import judge_claim, judge_point
from dualgap.verifier.programs.kkt import ProgramKKT, kkt
from dualgap.verifier.programs.lagrangian import by_block
from dualgap.verifier.programs.multipliers import judge_multipliers, lagrangian_trial
from dualgap.verifier.programs.naming import constraint_names
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reading import cvxpy_problem, read
from dualgap.verifier.programs.reasons import cause
from dualgap.verifier.programs.report import ProgramReport, by_variable, converted, program_report
from dualgap.verifier.programs.violations import Measured, floats, measure
from dualgap.verifier.typed import rounding_note

POLYHEDRAL_TOL, CONIC_TOL = 1e-9, 1e-7
CHECK_TOL = 1e-6
FINER = 10  # the optimum is proved at least this much closer than an answer has to be
# A Lagrangian is flat in many directions, which makes pivoting slow, and needs only a few digits.
TRIAL_PLAN = (Stage(solve_in_floats, when=is_open), Stage(repair_answer, when=has_answer), *PLAN)


@dataclass(frozen=True, eq=False)
class Subject:
    """The user's problem, the names of its constraints, and its conic form."""

    problem: Any
    names: Mapping[Any, str]
    form: ConicForm

    @staticmethod
    def of(given: Any) -> "Subject":
        problem = cvxpy_problem(given)
        form = conic_form(flatten(read(problem)))
        named = given.constraints if isinstance(given, Formulation) else {}
        return Subject(problem, constraint_names(problem, named), form)

    @property
    def default_tol(self) -> float:
        return POLYHEDRAL_TOL if self.form.is_polyhedral else CONIC_TOL


@dataclass(frozen=True, eq=False)
class ProgramOptimum:
    """The report that answers are held against, and why its bounds are no closer."""

    report: ProgramReport
    cause: str


def verify_program(
    given: Any, solver: str | None, tol: float | None, atol: float, budget: Budget, exact: bool
) -> ProgramReport:
    solver = None if solver is None else installed_solver(solver)
    subject = Subject.of(given)
    problem, tol = subject.problem, tol or subject.default_tol
    if solver is None:
        with watched(budget, tol):
            return _finished(_proved(subject, tol, atol, budget, exact).report, budget)
    claim, left = solve_a_copy(problem.objective, problem.constraints, solver, budget.remaining())
    answer = solvers_answer(problem, subject.form.program.statement, solver, claim, left)
    return _checked(subject, answer, tol, atol, budget, exact)


def check_program(
    given: Any, values: Any, multipliers: Any, tol: float | None, atol: float, budget: Budget, exact: bool
) -> ProgramReport:
    subject = Subject.of(given)
    answer = given_answer(subject.problem, subject.form.program.statement, subject.names, values, multipliers)
    return _checked(subject, answer, tol or CHECK_TOL, atol, budget, exact)


def optimum_for(
    subject: Subject, tol: float, atol: float, budget: Budget, exact: bool = False
) -> ProgramOptimum:
    """The optimum, closely enough to judge answers at these tolerances."""
    found = _proved(subject, min(subject.default_tol, tol / FINER), atol / FINER, budget, exact)
    return replace(found, report=replace(found.report, tol=tol, atol=atol))


def judged(optimum: ProgramOptimum, answer: Answer, budget: Budget) -> ProgramReport:
    best, claim = optimum.report, answer.claim
    if answer.values is None:
        assert claim is not None
        report = judge_claim(best, answer.solver, claim.status)
    elif best.verdict in (Verdict.INFEASIBLE, Verdict.UNBOUNDED):
        report = best if claim is None else judge_claim(best, answer.solver, claim.status)
    else:
        report = _judged_point(optimum, answer, answer.values, budget)
    name = "the given answer" if claim is None else f"{answer.solver}'s answer as it is"
    status, seconds = (None, None) if claim is None else (claim.status, claim.seconds)
    step = Step(name, status, report.verdict, report.relative_gap, seconds)
    return replace(report, route=(*report.route, step), notes=(*answer.notes, *report.notes))


def _checked(
    subject: Subject, answer: Answer, tol: float, atol: float, budget: Budget, exact: bool
) -> ProgramReport:
    with watched(budget, tol):
        return _finished(judged(optimum_for(subject, tol, atol, budget, exact), answer, budget), budget)


def _proved(subject: Subject, tol: float, atol: float, budget: Budget, exact: bool) -> ProgramOptimum:
    route = ProgramRoute(Proof(subject.form.program, tol, atol), budget, subject.form, exact=exact)
    route.follow(PLAN)
    proof, obstacles = route.proof, route.obstacles | ({} if budget.remaining() else {"time": ""})
    report = program_report(subject.problem, proof, obstacles, subject.names, exact)
    has_both_sides = proof.point is not None and proof.multipliers is not None
    residuals = partial(_own_residuals, proof, subject.names, budget.seconds) if has_both_sides else None
    return ProgramOptimum(
        replace(report, route=tuple(route.steps), _residuals=residuals), cause(proof, obstacles)
    )


def _finished(report: ProgramReport, budget: Budget) -> ProgramReport:
    return with_stop(report, budget) if report.verdict == Verdict.UNDECIDED else report


def _judged_point(
    optimum: ProgramOptimum, answer: Answer, point: Mapping[Any, Any], budget: Budget
) -> ProgramReport:
    best, proof = optimum.report, optimum.report._proof
    measured, given = measure(proof.program, point), by_block(proof.program, answer.duals)
    report, notes = judge_point(best, measured, optimum.cause), []
    if answer.duals_are_given:
        trial = lagrangian_trial(report, measured, given)
        route = ProgramRoute(trial, budget, conic_form(trial.program))
        route.follow(TRIAL_PLAN)
        report = judge_multipliers(report, measured, given, route.proof)
    elif given:
        notes.append(f"the residuals use {answer.solver}'s multipliers; the verdict is on its point alone")
    values = converted(point, floats)
    duals = converted({c: parts if parts[1:] else parts[0] for c, parts in answer.duals.items()}, floats)
    if report.at_fault is not None and answer.claim is None and best.verdict == Verdict.OPTIMAL:
        pairs = [(value, best.values[x]) for x, value in values.items()] * (report.at_fault != "dual")
        if report.at_fault != "primal":
            pairs += [
                (duals[c], own) for c, own in best.multipliers.items() if len(answer.duals.get(c, ())) == 1
            ]
        notes += filter(None, [rounding_note(pairs)])
    return replace(
        report,
        values=values,
        multipliers={**best.multipliers, **duals},
        notes=(*report.notes, *notes),
        _residuals=partial(
            _residuals, measured, given or _of_constraints(proof), best._names, budget.seconds
        ),
    )


def _of_constraints(proof: Proof) -> Multipliers:
    return {block: slopes for block, slopes in (proof.multipliers or {}).items() if block.atom.is_constraint}


def _own_residuals(proof: Proof, names: Mapping[Any, str], seconds: float) -> ProgramKKT:
    assert proof.point is not None
    measured = measure(proof.program, by_variable(proof.program, proof.point))
    return _residuals(measured, _of_constraints(proof), names, seconds)


def _residuals(
    measured: Measured, multipliers: Multipliers, names: Mapping[Any, str], seconds: float
) -> ProgramKKT:
    return kkt(measured, *lagrangian_slopes(measured, multipliers, Budget(seconds)), names)
