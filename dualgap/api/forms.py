"""A problem's primal and dual, as cvxpy problems."""

from functools import partial

from dualgap.api.arguments import check_problem
from dualgap.api.cvxpy_stages import Side
from dualgap.api.plans import reference
from dualgap.api.platt import second_level
from dualgap.core.errors import InputError
from dualgap.core.numbers import Number, parameter
from dualgap.core.problem import Problem
from dualgap.formulations.formulation import Formulation
from dualgap.formulations.lookup import check_size, dual_builder, form_named, primal_builder


def primal(problem: Problem, form: str | None = None, *, R: Number | None = None) -> Formulation:
    """The primal problem in one of its forms; `.cvxpy` is the plain cvxpy problem.

    `R` is the bound on wᵀw of the form "norm-bound". By default it is ‖w*‖² at the problem's C, where
    that form shares its minimiser with the others. Rows of weight 0 are left out.
    """
    check_problem(problem)
    form = form_named(problem.model, form)
    check_size(problem, form)
    build = primal_builder(problem.model, form)
    if R is not None and form != "norm-bound":
        raise InputError('R belongs to the form "norm-bound"')
    if form == "sigmoid":  # Platt's second level is stated on the scores of its first
        return build(*second_level(problem))
    if form != "norm-bound":
        return build(problem.weighted_rows())
    if R is None:
        return build(problem.weighted_rows(), (reference(problem).w_norm or 0.0) ** 2)
    return build(problem.weighted_rows(), float(parameter("R", R, sign="non-negative")))


def dual(problem: Problem) -> Formulation:
    """The dual problem, as a maximum whose value is the primal's; `.cvxpy` is the plain cvxpy problem."""
    check_problem(problem)
    build = dual_builder(problem.model)
    check_size(problem)
    return build(problem.weighted_rows())


def primal_side(problem: Problem, form: str | None) -> Side:
    """The form of that name, to be stated for the problem or for a rescaling of it."""
    form = form_named(problem.model, form)
    check_size(problem, form)
    return Side(partial(primal, form=form), form)
