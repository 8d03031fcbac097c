"""PLA and pocket: algorithms with no objective to bound."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.api.other_models import Request, whole_option
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.kernels import Precomputed
from dualgap.core.numbers import frozen
from dualgap.core.prediction import decision_function
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step
from dualgap.core.summary import Section, listing, number
from dualgap.solvers.perceptron import Perceptron, pla, pocket

_WORK = 10**9  # an update scores every row, so by default larger data gets fewer updates
_ALGORITHMS = {"pla": (pla, 100_000), "pocket": (pocket, 10_000)}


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

    def _sections(self) -> list[Section]:
        answer, *rest = super()._sections()
        lines = (
            [] if self.w is None else [f"w = ({listing(self.w.tolist(), lambda value: number(value, 6))})"]
        )
        return [answer, Section(lines), *rest]


def solve_perceptron(problem: Problem, request: Request) -> PerceptronReport:
    name, working, used = problem.model.name, problem.weighted_rows(), problem.weights > 0
    for setting in ("solver", "form", "exact"):
        if getattr(request, setting):
            raise InputError(f"{name} is an algorithm, not an optimisation problem; leave out {setting}")
    algorithm, cap = _ALGORITHMS[name]
    most = whole_option(problem, "max_updates", min(cap, max(1_000, _WORK // max(working.X.size, 1))))
    started, walk = time.perf_counter(), Perceptron(working, request.budget.memory)
    with np.errstate(over="ignore", invalid="ignore"):
        beta, w, b = algorithm(walk, whole_option(problem, "seed"), most, request.budget)
        beta = np.asarray(Candidate(beta).padded(used).beta)
        coefficients = frozen(beta) if w is None else None
        if isinstance(problem.kernel, Precomputed):
            scores = problem.gram() @ beta + b
        else:
            scores = decision_function(problem, w, coefficients, b, problem.X)
    if not np.isfinite(scores).all():
        raise InputError(f"the scores of {name} overflow float64 on this data; scale it")
    mistakes = int(np.sum((problem.y * scores <= 0) & used))
    left = f"{mistakes:,} of {working.n_samples:,} rows wrong"
    if not mistakes:
        outcome = f"it halted after {walk.updates:,} updates, with no mistake left"
    elif name == "pocket":
        outcome = f"the best of its {walk.updates:,} updates gets {left}"
    else:
        outcome = (
            f"it did not halt in {walk.updates:,} updates, and gets {left}. "
            "The data may be inseparable: hard-svm tells, and pocket keeps the best w"
        )
    return PerceptronReport(
        problem=problem,
        verdict=None,
        reason=f"{name} has no dual; {outcome}",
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
