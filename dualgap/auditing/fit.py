"""A fitted model in the verifier's terms, whichever library it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.models import Model
from dualgap.core.numbers import Array, Matrix
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report


@dataclass(frozen=True, eq=False)
class Data:
    """The training data, as the model's last step saw it. With a precomputed kernel, X is the Gram matrix."""

    X: Matrix
    y: Array  # for a classifier, each row's place in `classes`
    weights: Array
    classes: tuple[Any, ...] = ()
    row_numbers: Array | None = None  # in the file that the rows came from

    def name(self, row: int) -> str:
        return f"row {row} (from 0)" if self.row_numbers is None else f"row {self.row_numbers[row]}"


@dataclass(frozen=True)
class Solver:
    """What is known about the training run."""

    method: Literal["smo", "gradient", "coordinate", "stochastic", "direct", "certified"]
    tol: float  # for a file, which does not record it, the tool's default; if direct, the precision
    tool: str | None = None  # the command that wrote the file; None for an estimator
    limit: int | None = None  # the iteration limit, where it was reached


@dataclass(frozen=True, eq=False)
class Part:
    """One problem and the model's answer to it: the only one, or that of one pair, class or target."""

    rows: Array
    problem: Problem
    point: Candidate
    name: str = ""
    nu: float | None = None  # for a ν form, whose C or ε in `problem` was read off the model
    bias: float | None = None  # the constant column that stands for a penalised intercept

    @property
    def unit(self) -> float:
        """The scores of `problem` over those that the library's solver worked with."""
        return self.problem.C if self.nu is not None and self.problem.model.task != "regression" else 1.0

    @property
    def threshold(self) -> float:
        """The score that parts the predictions. The one-class ν form puts its boundary on the margin."""
        return float(self.nu is not None and self.problem.model.task == "one-class")

    def hyperplane(self, report: Report) -> tuple[Array | None, float | None]:
        """A report's w and b, with a penalised intercept taken out of w."""
        if self.bias is None or report.w is None:
            return report.w, report.b
        return report.w[:-1], float(report.w[-1] * self.bias)


@dataclass(frozen=True)
class Cause:
    """A likely reason for a gap: a fixed `name`, what was measured, and what to do."""

    name: str
    evidence: str
    advice: str


@dataclass(frozen=True, eq=False)
class Fit:
    """All that an audit needs of a model."""

    kind: str
    data: Data
    parts: Sequence[Part]
    solver: Solver
    rebuild: Callable[[Sequence[Report]], Any]  # the same kind of model, from each part's optimum
    decide: Callable[[Array], Array] | None = None  # several classes: from one column of scores a part
    notes: tuple[str, ...] = ()
    causes: tuple[Cause, ...] = ()  # those that only the reader can see


def two_class_problem(
    model: str | Model, X: Matrix, positive: Array, classes: tuple[Any, Any], **settings: Any
) -> Problem:
    """`positive` marks the rows that are +1, and `classes` names −1 and +1."""
    return replace(make_problem(model, X, np.where(positive, 1, -1), **settings), classes=classes)
