"""The models without a dual: how each is stated, and the way to its solver."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from dualgap.api.finishing import tolerance
from dualgap.core.errors import InputError, LimitError
from dualgap.core.numbers import Number
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report
from dualgap.solvers.budget import Budget

VARIANTS = ("plain", "smoothed", "out-of-fold")
MAX_COUNTED_ROWS, MAX_COUNTED_KERNEL_ROWS, MAX_COUNTED_FEATURES = 40, 24, 5_000  # of mistake-count


def platt(
    X: Any,
    y: Any,
    C: Number | None = None,
    *,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
    variant: str = "plain",
    seed: int = 0,
) -> Problem:
    """Platt's probabilistic SVM: the soft-margin SVM, then the probability θ(A·score + B).

    `variant` is "plain" (targets of 1 and 0), "smoothed" (targets pulled inward by one row a class), or
    "out-of-fold" (smoothed targets, on scores from five folds drawn with `seed`).

    The report has no verdict. It adds `A`, `B`, `probability` (of +1, for the training rows),
    `predict_proba(X)`, `svm` (the first level's full report), `sigmoid` (the second level's evidence),
    and the two naive ideas as `naive_probability` and `naive_logistic`.
    """
    options = {"variant": variant, "seed": seed}
    return _checked(
        make_problem("platt", X, y, C=C, lam=lam, kernel=kernel, sample_weight=sample_weight, options=options)
    )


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
    return _checked(
        make_problem("mistake-count", X, y, C=C, lam=lam, kernel=kernel, sample_weight=sample_weight)
    )


def pla(
    X: Any,
    y: Any,
    *,
    kernel: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    max_updates: int | None = None,
) -> Problem:
    """The perceptron learning algorithm, going round the rows in an order drawn with `seed`.

    It stops when no mistake is left, or after `max_updates` (by default 1,000 to 100,000: fewer for more
    data). A weight matters only where it is 0. The report has no verdict. It adds `updates`, `mistakes`
    and `halted`, and its `alpha` counts each row's corrections.
    """
    options = {"seed": seed, "max_updates": max_updates}
    return _checked(make_problem("pla", X, y, kernel=kernel, sample_weight=sample_weight, options=options))


def pocket(
    X: Any,
    y: Any,
    *,
    kernel: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    max_updates: int | None = None,
) -> Problem:
    """The pocket algorithm: correct mistakes drawn with `seed`, and keep the w whose mistakes weigh least.

    `max_updates` is by default 1,000 to 10,000: fewer for more data. The report is like that of `pla`.
    """
    options = {"seed": seed, "max_updates": max_updates}
    return _checked(make_problem("pocket", X, y, kernel=kernel, sample_weight=sample_weight, options=options))


def variant_of(problem: Problem) -> str:
    given = problem.options.get("variant", VARIANTS[0])
    if (name := str(given).strip().lower().replace("_", "-")) not in VARIANTS:
        raise InputError(f"platt has no variant {given!r}; choose one of {', '.join(VARIANTS)}")
    return name


def whole_option(problem: Problem, name: str, default: int = 0) -> int:
    if (value := problem.options.get(name)) is None:
        return default
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 0:
        raise InputError(f"{name} must be a whole number of 0 or more, not {value!r}")
    return int(value)


def _checked(problem: Problem) -> Problem:
    variant_of(problem)
    for name in ("seed", "max_updates"):
        whole_option(problem, name)
    N, d = int((problem.weights > 0).sum()), problem.n_features
    most = MAX_COUNTED_ROWS if problem.is_linear else MAX_COUNTED_KERNEL_ROWS
    if problem.model.name == "mistake-count" and (most < N or d > MAX_COUNTED_FEATURES):
        raise LimitError(
            f"mistake-count is NP-hard, and {N:,} × {d:,} is past its limit of {MAX_COUNTED_ROWS} rows "
            f"({MAX_COUNTED_KERNEL_ROWS} with a kernel) and {MAX_COUNTED_FEATURES:,} features; "
            "use fewer rows, or soft-svm or pocket"
        )
    return problem


@dataclass(frozen=True)
class Request:
    """What `verify` or `solve` was asked for."""

    tol: float = 1e-9
    budget: Budget = field(default_factory=Budget)
    exact: bool = False
    solver: str | None = None
    form: str | None = None
    verify: Callable[..., Report] | None = None  # given by `verify`, to solve an SVM through cvxpy


def solve_without_dual(problem: Problem, **settings: Any) -> Report:
    """A report whose verdict is None. `settings` are the fields of `Request`."""
    request = Request(**settings)
    tolerance(request.tol)
    name = _checked(problem).model.name
    if name == "platt":
        from dualgap.api.two_level import solve_platt

        return solve_platt(problem, request)
    if name == "mistake-count":
        from dualgap.api.giving_up import solve_mistake_count

        return solve_mistake_count(problem, request)
    from dualgap.api.perceptrons import solve_perceptron

    return solve_perceptron(problem, request)
