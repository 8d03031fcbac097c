"""The data that claims are tried on, and the certified optima that their checks share."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.api import nu_plans
from dualgap.api.arguments import check_problem
from dualgap.api.paths import tracing
from dualgap.api.paths.result import Path
from dualgap.api.plans import REFERENCE
from dualgap.claims.outcomes import Inapplicable, Undecided
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Polynomial
from dualgap.core.models import MODELS, PARAMETERS
from dualgap.core.numbers import Array, Number, dense
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report, Verdict
from dualgap.solvers.budget import Budget
from dualgap.solvers.plan import Route, run

TRIALS = 12
SOLVE_SECONDS = 4.0  # most solves take milliseconds; exact pivoting on badly scaled data can take minutes
MAX_ROWS, SUBSAMPLES = 60, 3  # of a user's data: leave-one-out solves once a row


@dataclass(frozen=True, eq=False)
class Optimum:
    """A certified report, with the parts that it is then sure to have."""

    report: Report
    problem: Problem
    value: float
    beta: Array
    scores: Array
    slack: Array
    roles: Array
    b: float
    b_range: tuple[float, float]
    w_norm: float


def certified(problem: Problem) -> Report:
    """`optimal` or `infeasible`; anything less ends the trial as undecided."""
    plan = nu_plans.REFERENCE if problem.model.c_form else REFERENCE
    report = run(plan, Route(problem, 1e-9, Budget(SOLVE_SECONDS)))
    if report.verdict == Verdict.UNDECIDED:
        raise Undecided(f"{problem.model.name} was not solved: {report.reason}")
    return report


def certified_path(problem: Problem, low: float, high: float) -> Path:
    """From `low` to `high` times the problem's C. An unproved stretch ends the trial as undecided."""
    _compile()
    path = tracing.path(
        problem, C=(low * problem.C, high * problem.C), max_time=4 * SOLVE_SECONDS, progress=False
    )
    if path.stopped_by == "interrupt":
        raise KeyboardInterrupt
    if path.verdict != Verdict.OPTIMAL:
        raise Undecided(f"the path of {problem.model.name} was not solved: {path.reason}")
    return path


@cache
def _compile() -> None:
    """The first path after installing compiles its loops, which must not count against a trial's time."""
    tracing.path(on_a_line([0, 1, 2, 3], "-+-+").problem(), C=(0.1, 10), progress=False)


def optimum_of(report: Report) -> Optimum:
    names = ("problem", "primal", "beta", "scores", "slack", "roles", "b", "b_range", "w_norm")
    return Optimum(report, *(getattr(report, name) for name in names))


@dataclass(frozen=True, eq=False)
class Case:
    """One data set. Labels of ±1 serve as regression targets too, where it has no others."""

    labelled: Problem | None
    regression: Problem
    seed: int = 0
    _optima: dict[tuple[str, Number], Optimum | Undecided] = field(default_factory=dict)

    def models(self, *names: str) -> list[str]:
        """Those of the models that this data suits."""
        return [name for name in names if self.labelled or MODELS[name].task != "classification"]

    def problem(self, name: str = "soft-svm", times: Number = 1) -> Problem:
        """A model on this data, at `times` the case's C."""
        model = MODELS[name]
        base = self.labelled if model.task == "classification" else self.regression
        if base is None:
            raise Inapplicable("it needs two classes, and this target is a regression's")
        own = [key for key in model.parameters if key != "C"]
        settings = {key: base.exact.settings.get(key, Fraction(PARAMETERS[key].examples[0])) for key in own}
        exact = replace(base.exact, C=base.exact.C * Fraction(times), settings=settings)
        if model.task == "one-class":
            base, exact = replace(base, y=np.ones(base.n_samples)), replace(exact, y=None)
        return replace(base, model=model, exact=exact)

    def optimum(self, name: str = "soft-svm", times: Number = 1) -> Optimum:
        if (name, times) not in self._optima:
            try:
                self._optima[name, times] = optimum_of(certified(self.problem(name, times)))
            except Undecided as ending:
                self._optima[name, times] = ending
        if isinstance(found := self._optima[name, times], Undecided):
            raise found
        return found

    def machines(self) -> list[Optimum]:
        """The soft SVM and SVR, as far as they suit."""
        return [self.optimum(name) for name in self.models("soft-svm", "svr")]

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def make_case(
    X: Any, y: Any, targets: Any = None, *, epsilon: Number = 0.1, seed: int = 0, **rest: Any
) -> Case:
    labelled = None if y is None else make_problem("soft-svm", X, y, **rest)
    regression = make_problem("svr", X, y if targets is None else targets, epsilon=epsilon, **rest)
    return Case(labelled, regression, seed)


def on_a_line(x: list[int], signs: str, C: Number = 1) -> Case:
    """A case small enough to check by hand."""
    return make_case([[value] for value in x], [1 if sign == "+" else -1 for sign in signs], C=C)


def cases_for(problem: Problem | None, seed: int, trials: int) -> list[Case]:
    for name, value, least in (("seed", seed, 0), ("trials", trials, 1)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}")
    random = np.random.default_rng(seed)
    if problem is None:
        return [_random_case(random, trial) for trial in range(trials)]
    check_problem(problem)
    if problem.model.task == "one-class":
        raise InputError("the claims need labels or targets; use a model such as soft-svm or svr")
    count = min(trials, SUBSAMPLES) if np.count_nonzero(problem.weights) > MAX_ROWS else 1
    return [_subsample(problem, random) for _ in range(count)]


def _random_case(random: np.random.Generator, trial: int) -> Case:
    """The kinds of data come in turn, so that even a few trials meet every hypothesis."""
    half, d = int(random.integers(4, 10)), int(random.integers(2, 5))
    y = random.permutation(np.repeat([-1, 1], [half, half + trial % 3 // 2]))
    X = random.normal(size=(len(y), d))
    X[:, 0] += y * (3 if trial % 4 == 2 else 0.7)  # far apart, or overlapping
    if trial % 3 == 1:  # ties, equal rows and samples exactly on the margin
        X = np.round(X)
    return make_case(
        X,
        y,
        X @ random.normal(size=d) + random.normal(size=len(y)) / 2,
        epsilon=float(random.uniform(0.05, 0.5)),
        seed=int(random.integers(2**32)),
        C=[1, 10, 3, 0.02, 0.3][trial % 5] * float(random.uniform(0.5, 2)),
        kernel=[None, Gaussian(0.5), None, Polynomial(2, 0.5, 1)][trial % 4],
        sample_weight=random.integers(1, 4, len(y)) if trial % 6 == 5 else None,
    )


def _subsample(problem: Problem, random: np.random.Generator) -> Case:
    rows = random.permutation(np.flatnonzero(problem.weights))
    has_labels = problem.model.task == "classification"
    if has_labels:  # one row of each class first, however rare it is
        firsts = np.unique(problem.y[rows], return_index=True)[1]
        rows = np.concatenate([rows[firsts], np.delete(rows, firsts)])
    part = problem.subset(np.sort(rows[:MAX_ROWS]))
    X = part.X
    if sparse.issparse(X):
        X = dense(X[:, np.union1d(X.indices, [0])])
    if X.shape[1] > 4 * MAX_ROWS:
        # A rotation into the rows' span keeps every inner product, and so most kernels.
        rotated, K = np.linalg.qr(X.T).R.T, part.gram()
        if np.abs(replace(part, X=rotated).gram() - K).max() <= 1e-9 * np.abs(K).max():
            X = rotated
    exact = replace(part.exact, X=part.exact.X if X is part.X else None)
    part = replace(part, X=X, exact=exact, classes=None, options={})
    return Case(part if has_labels else None, part, int(random.integers(2**32)))
