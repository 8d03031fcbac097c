"""PLA and pocket: algorithms with no objective to bound."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dualgap.api.arguments import Request, whole_option
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import frozen
from dualgap.core.prediction import decision_function
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report, Step
from dualgap.solvers import perceptron
from dualgap.solvers.plan import with_stop

_WORK = 10**9  # an update scores every row, so by default larger data gets fewer updates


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


def _checked(problem: Problem) -> Problem:
    for name in problem.model.options:
        whole_option(problem, name)
    return problem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PerceptronReport(Report):
    """`alpha` counts the corrections on each row that led to this w."""

    updates: int
    mistakes: int  # on the training rows; a score of exactly 0 is one

    @property
    def halted(self) -> bool:
        """Whether no mistake is left."""
        return not self.mistakes

    def to_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("updates", "mistakes", "halted")}
        return super().to_dict() | own | {"seed": whole_option(self.problem, "seed")}


def _solve(
    problem: Problem, request: Request, algorithm: Callable[..., Any], max_updates: int, unfinished: str
) -> Report:
    name, working, used = problem.model.name, problem.weighted_rows(), problem.weights > 0
    for setting in ("solver", "form", "exact"):
        if getattr(request, setting):
            raise InputError(f"{name} is an algorithm, not an optimisation problem; leave out {setting}")
    most = whole_option(problem, "max_updates", min(max_updates, max(1_000, _WORK // max(working.X.size, 1))))
    started, walk = time.perf_counter(), perceptron.Perceptron(working, request.budget.memory)
    with np.errstate(over="ignore", invalid="ignore"):
        beta, w, b = algorithm(walk, whole_option(problem, "seed"), most, request.budget)
        beta = np.asarray(Candidate(beta).padded(used).beta)
        coefficients, K = frozen(beta) if w is None else None, problem.kernel.stored
        scores = decision_function(problem, w, coefficients, b, problem.X) if K is None else K @ beta + b
    if not np.isfinite(scores).all():
        raise InputError(f"the scores of {name} overflow float64 on this data; scale it")
    mistakes = int(np.sum((problem.y * scores <= 0) & used))
    left = f"{mistakes:,} of {working.n_samples:,} rows wrong"
    outcome = unfinished if mistakes else "it halted after {updates:,} updates, with no mistake left"
    report = PerceptronReport(
        problem=problem,
        verdict=None,
        reason=f"{name} has no dual; {outcome.format(updates=walk.updates, left=left)}",
        tol=request.tol,
        b=b,
        beta=frozen(beta),
        w=None if w is None else frozen(w),
        coefficients=coefficients,
        scores=frozen(scores),
        route=(Step(problem.model.summary, None, left, None, time.perf_counter() - started),),
        updates=walk.updates,
        mistakes=mistakes,
    )
    return with_stop(report, request.budget) if mistakes and walk.updates < most else report


solve_pla = partial(
    _solve,
    algorithm=perceptron.pla,
    max_updates=100_000,
    unfinished="it did not halt in {updates:,} updates, and gets {left}. "
    "The data may be inseparable: hard-svm tells, and pocket keeps the best w",
)
solve_pocket = partial(
    _solve,
    algorithm=perceptron.pocket,
    max_updates=10_000,
    unfinished="the best of its {updates:,} updates gets {left}",
)
