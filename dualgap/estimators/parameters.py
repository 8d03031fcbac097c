"""scikit-learn's parameters, checked, and what they mean to a solver that ends in a proof."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array

from dualgap.api.solving import solve_within
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.solvers.budget import Budget

DEFAULT_TOL, DEFAULT_GAP = 1e-3, 1e-9
SMALLEST_GAP = 1e-12  # below it, a proof nearly always takes exact arithmetic
_SWITCHES = ("shrinking", "break_ties", "warm_start", "fit_intercept")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_switches(parameters: dict[str, Any]) -> None:
    for name in _SWITCHES:
        check_choice(name, parameters.get(name, False), (True, False))


def sample_weights(given: Any, N: int) -> Array:
    if given is None or isinstance(given, int | float | np.number):
        given = np.full(N, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (N,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {N} rows")
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is negative; a weight of 0 leaves a row out")
    if not weights.any():
        raise InputError("every sample weight is zero")
    return weights


@dataclass
class _Rounds(Budget):
    """Counts a solver's stretches of work, and is spent after `limit` of them."""

    limit: float = math.inf
    count: int = 0

    def remaining(self) -> float:
        return 0.0 if self.count >= self.limit else math.inf

    def spent(self) -> bool:
        self.count += 1
        return super().spent()


@dataclass(frozen=True)
class Effort:
    """How hard each problem is solved."""

    tol: float = DEFAULT_TOL
    rounds: float = math.inf
    memory: int = Budget.memory

    @classmethod
    def of(cls, tol: Any, max_iter: Any, cache_size: Any) -> "Effort":
        if isinstance(max_iter, bool) or not isinstance(max_iter, Integral) or max_iter < -1:
            raise InputError(f"max_iter must be a whole number, or -1 for no limit, not {max_iter!r}")
        memory = math.ceil(parameter("cache_size", cache_size) * 2**20)
        return cls(float(parameter("tol", tol)), math.inf if max_iter == -1 else int(max_iter), memory)

    @property
    def gap(self) -> float:
        """The relative gap that must be proved: scikit-learn's default tol stands for dualgap's."""
        return DEFAULT_GAP if self.tol <= DEFAULT_TOL else min(self.tol, 0.9) ** 3

    def solve(
        self, problem: Problem, start: Report | None = None, gram: Array | None = None
    ) -> tuple[Report, int]:
        """The report, and the rounds that it took."""
        budget = _Rounds(memory=self.memory, limit=self.rounds)
        if start is not None and start.problem.n_samples != problem.n_samples:
            start = None
        report = solve_within(problem, self.gap, budget, warm_start=start, gram=gram)
        wish = max(self.tol, SMALLEST_GAP)
        if report.verdict == Verdict.OPTIMAL and (report.relative_gap or 0) > wish:
            tighter = solve_within(problem, wish, budget, warm_start=report, gram=gram)
            report = tighter if tighter.verdict == Verdict.OPTIMAL else report
        reason = report.reason.replace("the time limit", f"max_iter={self.rounds}")
        return replace(report, reason=reason), int(min(max(budget.count, 1), self.rounds))
