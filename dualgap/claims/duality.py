"""Claims about the problems themselves: their duals, their forms and their sizes."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.api import forms
from dualgap.claims.cases import Case, Optimum, certified, on_a_line, optimum_of
from dualgap.claims.claim import Claim
from dualgap.claims.outcomes import TOL, Refuted, Undecided, at_most, require
from dualgap.core.models import CONVEX, MODELS
from dualgap.core.numbers import Array, Number
from dualgap.core.problem import Problem
from dualgap.derive.dualization import dualize
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.lookup import form_names
from dualgap.formulations.space import space_of
from dualgap.solvers.backends import TUNED_SETTINGS, run
from dualgap.solvers.conditioning import conditioned
from dualgap.verifier import certify

WITH_C = tuple(name for name in CONVEX if "C" in MODELS[name].parameters)
CLEARLY = 1e-3  # a difference of this share of the objective is not a solver's inaccuracy


def solved(problem: Any, what: str) -> float:
    """Clarabel's value, which proves nothing until it is compared with a certified one."""
    for settings in (TUNED_SETTINGS["CLARABEL"], {}):
        if (value := run(problem, "CLARABEL", **settings).value) is not None:
            return value
    raise Undecided(f"Clarabel did not solve {what}")


def _well_scaled(case: Case, name: str) -> Optimum:
    """The optimum of the same problem, centred and scaled for cvxpy's sake."""
    return optimum_of(certified(conditioned(case.problem(name)).problem))


def _same_value(value: float, best: Optimum, problem: Any, what: str) -> None:
    """A minimisation's value against the optimum. Only a feasible point that is clearly lower refutes."""
    if abs(value - best.value) <= TOL * best.value:
        return
    feasible = all(np.max(constraint.violation()) < 1e-9 for constraint in problem.constraints)
    if feasible and value < best.value * (1 - CLEARLY) - 1e-7 * best.problem.costs.sum():
        raise Refuted(f"{what} reaches {value / best.value:.3g} times the optimum")
    raise Undecided(f"Clarabel's answer to {what} is too rough")


def _primal_value(problem: Problem, Z: Array, w: Array, b: float) -> float:
    return float(w @ w / 2 + problem.costs @ problem.loss.value(problem.y, Z @ w + b))


def _random_dual_point(problem: Problem, random: np.random.Generator) -> Array:
    signs = problem.y if problem.model.task == "classification" else random.choice([-1, 1], len(problem.y))
    beta = signs * problem.costs * random.random(len(signs))
    up, down = beta[beta > 0].sum(), -beta[beta < 0].sum()
    return beta * min(up, down) / np.where(beta > 0, up, down)


def duality(case: Case, box: Number = 1) -> None:
    """Dual points from the optimum to a random one, valued here and not by the verifier."""
    random = case.random()
    for name in case.models("soft-svm", "svr"):
        best = case.optimum(name)
        problem, y, Z = best.problem, best.problem.y, space_of(best.problem).Z
        Z = Z - Z.mean(axis=0)  # Σβ = 0, so this changes no value, and it saves digits
        for share in (1, 0.99, 0.5, 0):
            beta = share * case.optimum(name, box).beta + (1 - share) * _random_dual_point(problem, random)
            w = beta @ Z
            dual = y @ beta - problem.epsilon * np.abs(beta).sum() - w @ w / 2
            other = _primal_value(problem, Z, w * random.uniform(0, 2, len(w)), random.normal())
            size, allowed = np.abs(beta).sum(), TOL * best.value
            error = 1e-13 * size * (size * problem.diagonal().max() + np.abs(y).max())
            at_most(dual - min(best.value, other), allowed, f"{name}'s dual is above its primal", error)
            if share == 1:
                at_most(best.value - dual, allowed, f"{name}'s best dual is below its primal", error)
    for name in case.models(*WITH_C):
        best = case.optimum(name)
        at_most(best.report.gap, TOL * best.value, f"{name} has a duality gap")


def kkt(case: Case, partner: Callable[[Array, Array], Array] = lambda C, alpha: C - alpha) -> None:
    """`partner` is the multiplier of ξ ≥ 0. No product can exceed the gap, so none needs an allowance."""
    for best in case.machines():
        problem, f, allowed = best.problem, best.scores, TOL * best.value
        y, C, name = problem.y, problem.costs, problem.model.name
        sides = [(y * best.beta, 1 - y * f)]
        if name == "svr":
            sides = [(np.maximum(s * best.beta, 0), s * (y - f) - problem.epsilon) for s in (1, -1)]
        error = 1e-14 * C.max() * (np.abs(f).max() + abs(best.b))  # the scores are rounded to float64
        for alpha, violation in sides:
            xi = np.maximum(violation, 0)
            at_most(
                np.abs(alpha * (violation - xi)),
                allowed,
                f"α times its constraint's surplus is not 0 in {name}",
                error,
            )
            at_most(np.abs(partner(C, alpha) * xi), allowed, f"ξ times its partner is not 0 in {name}", error)
        if best.report.w is not None:
            X = problem.X - problem.X.mean(axis=0)
            apart = np.sum((best.report.w - best.beta @ X) ** 2)
            at_most(apart, allowed, f"w is not Σβz in {name}", np.sum((1e-14 * abs(best.beta) @ abs(X)) ** 2))
    for name in case.models("squared-hinge"):
        best = case.optimum(name)
        C, alpha = best.problem.costs, best.problem.y * best.beta
        at_most((alpha - 2 * C * best.slack) ** 2 / (4 * C), 1e-8 * best.value, "ξ is not α/(2C)")
    _one_side_of_the_tube(_well_scaled(case, "svr"))


def _one_side_of_the_tube(best: Optimum) -> None:
    """ξ^∨ξ^∧ = 0 and α^∨α^∧ = 0, on cvxpy problems in which both of each pair are free to be positive."""
    problem = best.problem
    if not best.value:
        return
    sides = (("xi", forms.primal(problem), problem.costs), ("alpha", forms.dual(problem), problem.epsilon))
    for name, formulation, price in sides:
        if abs(solved(formulation.cvxpy, "SVR") - best.value) > TOL * best.value:
            raise Undecided("Clarabel's answer to SVR is too rough")
        both = np.minimum(*(formulation.variables[f"{name}_{side}"].value for side in ("up", "down")))
        failure = f"{name} is positive on both sides of the tube"
        at_most(price * both, TOL * best.value, failure, CLEARLY * best.value)


def _at_its_point(formulation: Formulation, problem: Problem) -> Optimum:
    """The C form, evaluated at a solved formulation's w and b."""
    report = certify(problem, replace(formulation.recover(), beta=None), 0.5)
    if report.primal is None:
        raise Undecided("Clarabel's point is not finite")
    return optimum_of(report)


def _same_minimiser(formulation: Formulation, best: Optimum, what: str) -> None:
    """The C form is strongly convex in w, so a w that reaches its optimum is its minimiser."""
    if _at_its_point(formulation, best.problem).value > best.value * (1 + TOL):
        raise Undecided(f"Clarabel's answer to {what} is too rough")


def same_forms(case: Case, radius: float = 1) -> None:
    for name in case.models("soft-svm", "svr"):
        best = _well_scaled(case, name)
        for form in form_names(best.problem.model) if best.value else ():
            if form == "norm-bound":
                _norm_bound(best, radius * best.w_norm**2)
                continue
            what, formulation = f"the {form} form of {name}", forms.primal(best.problem, form)
            _same_value(solved(formulation.cvxpy, what) * formulation.scale, best, formulation.cvxpy, what)
            _same_minimiser(formulation, best, what)
            if slacks := [x.value for key, x in formulation.variables.items() if key.startswith("xi")]:
                wasted = best.problem.costs * np.abs(
                    sum(slacks) - _at_its_point(formulation, best.problem).slack
                )
                at_most(wasted, 2 * TOL * best.value, f"ξ is not the loss in {what}", CLEARLY * best.value)


def _norm_bound(best: Optimum, R: float) -> None:
    if TOL * best.value >= R:  # w = 0, and that is all that the bound allows
        return
    what, formulation = "the norm-bound form", forms.primal(best.problem, "norm-bound", R=R)
    solved(formulation.cvxpy, what)
    found = _at_its_point(formulation, best.problem)
    saved = best.problem.costs @ (best.slack - found.slack)
    require(found.w_norm**2 > R * (1 + TOL) or saved < CLEARLY * best.value, f"{what} has a better point")
    _same_minimiser(formulation, best, what)


def c_and_lambda(case: Case, times: Number = 1) -> None:
    """The λ form at λ = `times`/(2C)."""
    for name in case.models("soft-svm", "svr", "squared-hinge", "one-class", "logistic", "ridge"):
        best, what = _well_scaled(case, name), f"N/(2λ) times the λ form of {name}"
        if best.value:
            problem = best.problem.with_parameters(C=best.problem.exact.C / times)
            formulation = forms.primal(problem, "lambda")
            scale = problem.n_samples / (2 * problem.lam)
            unit = min(best.value, scale)  # Clarabel's absolute tolerances would hide a tiny optimum
            value = solved(cp.Problem(formulation.objective * (scale / unit)), what) * unit
            _same_value(value, best, formulation.cvxpy, what)
            _same_minimiser(formulation, best, what)


def qp_sizes(case: Case, equalities: int = 1) -> None:
    N, d = space_of(case.regression).Z.shape
    expected = {
        "hard-svm": ((d + 1, N), (N, N + equalities)),
        "soft-svm": ((d + 1 + N, 2 * N), (N, 2 * N + equalities)),
        "svr": ((d + 1 + 2 * N, 4 * N), (2 * N, 4 * N + equalities)),
    }
    for name in case.models(*expected):
        counted = forms.primal(case.problem(name)).size, forms.dual(case.problem(name)).size
        require(counted == expected[name], f"{name} has the sizes {counted}, not {expected[name]}")


def dual_of_the_dual(case: Case, per_sample: bool = False) -> None:
    for name in case.models("soft-svm", "svr"):
        best, what = _well_scaled(case, name), f"the dual of the dual of {name}"
        problem = best.problem
        if per_sample:
            problem = problem.with_parameters(C=problem.exact.C / problem.n_samples)
        # The handwritten dual, and then the one that is derived mechanically.
        for dual in (forms.dual(problem), dualize(forms.primal(problem))) if best.value else ():
            again = dualize(dual).cvxpy
            _same_value(solved(again, what), best, again, what)


CLAIMS = (
    Claim(
        1,
        "duality",
        "No feasible dual point has a value above any primal point's, and at the optimum the two are equal.",
        ("the dual point is feasible: in its box, with Σβ = 0 where b is free",),
        "The same, for multipliers up to 2C.",
        duality,
        {"box": 2},
    ),
    Claim(
        2,
        "kkt",
        "At the optimum αₙ(1 − ξₙ − yₙfₙ) = 0, (C − αₙ)ξₙ = 0 and w = Σ αₙyₙzₙ. SVR has both products on "
        "each side of its tube, ξ^∨ξ^∧ = 0 and α^∨α^∧ = 0. For the squared hinge, ξₙ = αₙ/(2C).",
        ("α^∨α^∧ = 0 needs ε > 0",),
        "αₙξₙ = 0, in place of (C − αₙ)ξₙ = 0.",
        kkt,
        {"partner": lambda C, alpha: alpha},
    ),
    Claim(
        3,
        "equivalent-forms",
        "The slack, hinge, λ and norm-bound forms of the soft SVM share a minimiser, at which ξₙ is the "
        "hinge loss. So do the forms of SVR.",
        ("the norm bound is R = ‖w*‖²",),
        "The same, with R = 4‖w*‖².",
        same_forms,
        {"radius": 4},
        lambda: on_a_line([0, 3, 4, 6, 7, 10], "--+-++", Fraction(1, 20)),
    ),
    Claim(
        4,
        "c-and-lambda",
        "For every loss, the λ form has the minimiser of the C form at C = 1/(2λ), and N/(2λ) times its "
        "objective is the C form's.",
        ("λ > 0",),
        "C = 1/λ.",
        c_and_lambda,
        {"times": 2},
    ),
    Claim(
        5,
        "qp-sizes",
        "In variables and constraints, primal then dual: the hard SVM has d+1 and N, then N and N+1; the "
        "soft SVM d+1+N and 2N, then N and 2N+1; SVR d+1+2N and 4N, then 2N and 4N+1.",
        ("d is the dimension of Z; with a kernel, the rank of K",),
        "Each dual has one constraint fewer: the equality is forgotten.",
        qp_sizes,
        {"equalities": 0},
    ),
    Claim(
        17,
        "dual-of-the-dual",
        "The Lagrange dual of the dual has the primal's optimal value.",
        ("the primal is a convex QP with an optimum",),
        "The same, for a dual whose upper bound is C/N.",
        dual_of_the_dual,
        {"per_sample": True},
    ),
)
