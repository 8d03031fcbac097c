"""A problem's primal and dual, as cvxpy problems."""

from importlib import import_module
from types import ModuleType

from dualgap.api.finishing import check_problem
from dualgap.core.errors import InputError, LimitError
from dualgap.core.models import Model
from dualgap.core.numbers import Number, parameter
from dualgap.core.problem import Problem
from dualgap.formulations.formulation import Formulation

MAX_KERNEL_ROWS = 3_000
MAX_LINEAR_ROWS = 50_000
MAX_LINEAR_VALUES = 5_000_000


def _module(model: Model) -> ModuleType:
    try:
        return import_module(f"dualgap.formulations.{model.module}")
    except ModuleNotFoundError:
        raise InputError(f"{model.name} is an algorithm, not an optimisation problem") from None


def form_names(model: Model) -> tuple[str, ...]:
    """The model's primal forms; the first is the default."""
    return tuple(_module(model).FORMS)


def form_named(model: Model, form: str | None) -> str:
    names = form_names(model)
    name = names[0] if form is None else str(form).lower().replace("_", "-").replace("λ", "lambda")
    if name not in names:
        raise InputError(f"{model.name} has no form {form!r}; choose one of {', '.join(names)}")
    return name


def size_refusal(problem: Problem, form: str | None = None) -> str | None:
    """Why the problem is too big for cvxpy, or None."""
    N, d = problem.X.shape
    if not problem.is_linear or form == "representer":
        fits, limit = N <= MAX_KERNEL_ROWS, f"{MAX_KERNEL_ROWS:,} rows with a kernel matrix"
    else:
        fits = N <= MAX_LINEAR_ROWS and N * d <= MAX_LINEAR_VALUES
        limit = f"{MAX_LINEAR_ROWS:,} rows and {MAX_LINEAR_VALUES:,} values"
    if fits:
        return None
    return (
        f"{N:,} × {d:,} is too big for a dense cvxpy solve: the limit is {limit}. "
        "`dualgap fit` and dualgap.solve reach the same proof"
    )


def check_size(problem: Problem, form: str | None = None) -> None:
    if (refusal := size_refusal(problem, form)) is not None:
        raise LimitError(refusal)


def primal(problem: Problem, form: str | None = None, *, R: Number | None = None) -> Formulation:
    """The primal problem in one of its forms; `.cvxpy` is the plain cvxpy problem.

    `R` is the bound on wᵀw of the form "norm-bound". By default it is ‖w*‖² at the problem's C, where
    that form shares its minimiser with the others. Rows of weight 0 are left out.
    """
    check_problem(problem)
    form = form_named(problem.model, form)
    check_size(problem, form)
    build = _module(problem.model).FORMS[form]
    if R is not None and form != "norm-bound":
        raise InputError('R belongs to the form "norm-bound"')
    if form == "sigmoid":  # Platt's second level is stated on the scores of its first
        from dualgap.api.two_level import second_level

        return build(*second_level(problem))
    if form != "norm-bound":
        return build(problem.weighted_rows())
    if R is None:
        from dualgap.api.reference import reference

        return build(problem.weighted_rows(), (reference(problem).w_norm or 0.0) ** 2)
    return build(problem.weighted_rows(), float(parameter("R", R, sign="non-negative")))


def dual(problem: Problem) -> Formulation:
    """The dual problem, as a maximum whose value is the primal's; `.cvxpy` is the plain cvxpy problem."""
    check_problem(problem)
    if problem.model.loss is None:
        raise InputError(f"{problem.model.name} has no dual")
    check_size(problem)
    return _module(problem.model).dual(problem.weighted_rows())
