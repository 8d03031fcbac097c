"""Finds a model's forms by name, and says which problems are too big for them. It loads no cvxpy itself."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from dualgap.core.errors import InputError, LimitError
from dualgap.core.models import Model
from dualgap.core.problem import Problem

if TYPE_CHECKING:
    from dualgap.formulations.formulation import Formulation

Builder = Callable[..., "Formulation"]

MAX_KERNEL_ROWS = 3_000
MAX_LINEAR_ROWS = 50_000
MAX_LINEAR_VALUES = 5_000_000


def _module(model: Model) -> ModuleType:
    name = f"dualgap.formulations.{model.module}"
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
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


def primal_builder(model: Model, form: str | None = None) -> Builder:
    return _module(model).FORMS[form_named(model, form)]


def dual_builder(model: Model) -> Builder:
    if not model.has_dual:
        raise InputError(f"{model.name} has no dual")
    return _module(model).dual


def size_refusal(problem: Problem, form: str | None = None) -> str | None:
    """Why the problem is too big for cvxpy, or None."""
    N, d = problem.X.shape
    if not problem.is_linear or "representer" in (form or ""):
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
