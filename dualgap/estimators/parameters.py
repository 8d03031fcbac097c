"""scikit-learn's parameters, checked, and what they mean to a solver that ends in a proof."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from dualgap.api.plans import solve_within
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, parameter
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.fitted.sklearn_kernels import check_choice
from dualgap.solvers.budget import Budget

DEFAULT_TOL, DEFAULT_GAP = 1e-3, 1e-9
SMALLEST_GAP = 1e-12  # below it, a proof nearly always takes exact arithmetic
_SWITCHES = ("shrinking", "break_ties", "warm_start", "fit_intercept")


def check_switches(parameters: dict[str, Any]) -> None:
    for name in _SWITCHES:
        check_choice(name, parameters.get(name, False), (True, False))


@dataclass(frozen=True)
class Effort:
    """How hard each problem is solved."""

    tol: float = DEFAULT_TOL
    rounds: float = math.inf
    memory: int = Budget.memory

    @classmethod
    def of(cls, tol: Any, max_iter: Any, cache_size: Any = 1024) -> "Effort":
        if isinstance(max_iter, bool) or not isinstance(max_iter, Integral) or max_iter < -1:
            raise InputError(f"max_iter must be a whole number, or -1 for no limit, not {max_iter!r}")
        memory = math.ceil(parameter("cache_size", cache_size) * 2**20)
        return cls(float(parameter("tol", tol)), math.inf if max_iter == -1 else int(max_iter), memory)

    @property
    def gap(self) -> float:
        """The relative gap that must be proved: scikit-learn's default tol stands for dualgap's."""
        return DEFAULT_GAP if self.tol <= DEFAULT_TOL else min(self.tol, 0.9) ** 3

    @property
    def tightest_gap(self) -> float:
        """The gap that is tried for."""
        return min(self.gap, max(self.tol, SMALLEST_GAP))

    def solve(
        self, problem: Problem, start: Report | None = None, gram: Array | None = None
    ) -> tuple[Report, int]:
        """The report, and the rounds that it took."""
        budget = Budget(memory=self.memory, max_iter=self.rounds)
        report = solve_within(problem, self.gap, budget, warm_start=start, gram=gram)
        if report.verdict == Verdict.OPTIMAL and (report.relative_gap or 0) > self.tightest_gap:
            tighter = solve_within(problem, self.tightest_gap, budget, warm_start=report, gram=gram)
            report = tighter if tighter.verdict == Verdict.OPTIMAL else report
        return report, int(min(max(budget.iterations, 1), self.rounds))
