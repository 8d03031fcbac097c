"""A fitted model in the verifier's terms, whichever library it came from."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.models import Model
from dualgap.core.numbers import Array, Matrix
from dualgap.core.prediction import decision_function
from dualgap.core.problem import Problem
from dualgap.core.report import Report
from dualgap.fitted.libsvm_layout import block_pairs
from dualgap.fitted.voting import Rule, winners

MULTINOMIAL = Model("multinomial-logistic", "multinomial logistic regression", "classification", None)


class MismatchError(InputError):
    """The model does not go with the data or the options that it is audited with."""


def other_data(evidence: str, advice: str, *, proved: bool = True) -> MismatchError:
    """It is `proved` only by what a model records of its data; its numbers alone may have been edited."""
    verb = "was not trained" if proved else "was probably not trained"
    return MismatchError(f"the model {verb} on this data: {evidence}; {advice}")


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The training data, as the model's last step saw it. With a precomputed kernel, X is the Gram matrix."""

    X: Matrix
    y: Array  # for a classifier, each row's place in `classes`
    weights: Array
    classes: tuple[Any, ...] = ()
    row_numbers: Array | None = None  # in the file that the rows came from

    def name(self, row: int) -> str:
        return f"row {row} (from 0)" if self.row_numbers is None else f"row {self.row_numbers[row]}"

    def check_row_count(self, trained: int) -> None:
        if trained != len(self.y):
            evidence = f"it was fitted to {trained:,} rows, and X has {len(self.y):,}"
            raise other_data(evidence, "give the rows that it was fitted to")


@dataclass(frozen=True)
class TrainingRun:
    """What is known about the solver that trained the model."""

    method: str  # "smo", "gradient", "coordinate", "stochastic", "krylov", "direct" or "certified"
    tol: float  # for a file, which does not record it, the tool's default; if direct, the precision
    limit: int | None = None  # the iteration limit, where it was reached
    from_file: bool = False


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
    def is_joint(self) -> bool:
        """Whether it is of all classes at once, so that w and b have an entry for each."""
        return self.problem.model.name == MULTINOMIAL.name

    @property
    def unit(self) -> float:
        """The scores of `problem` over those that the library's solver worked with."""
        return self.problem.C if self.nu is not None and self.problem.model.task != "regression" else 1.0

    @property
    def threshold(self) -> float:
        """The score that parts the predictions. The one-class ν form puts its boundary on the margin."""
        return float(self.nu is not None and self.problem.model.task == "one-class")

    def hyperplane(self, point: Candidate | Report) -> tuple[Array | None, float | None]:
        """w and b, with a penalised intercept taken out of w."""
        if self.bias is None or point.w is None:
            return point.w, point.b
        return point.w[:-1], float(point.w[-1] * self.bias)


@dataclass(frozen=True)
class Cause:
    """A likely reason for a gap: a fixed `name`, what was measured, and what to do."""

    name: str
    evidence: str
    advice: str


@dataclass(frozen=True, eq=False)
class AuditedFit:
    """All that an audit needs of a model."""

    kind: str
    data: TrainingData
    parts: Sequence[Part]
    run: TrainingRun
    rebuild: Callable[["AuditedFit", Sequence[Report]], Any]  # the same kind of model, from the parts' optima
    order: Sequence[int] = ()  # the classes in the model's own order, which settles a tie
    rule: Rule | Literal["one-against-rest"] = "votes"
    notes: tuple[str, ...] = ()
    causes: tuple[Cause, ...] = ()  # those that only the reader can see

    @property
    def is_regression(self) -> bool:
        return self.parts[0].problem.model.task == "regression"

    def scores(self, part: Part, point: Candidate | Report, X: Matrix) -> Array:
        """A point's scores from the boundary, for rows in the form of `data.X`."""
        w, b = part.hyperplane(point)
        if w is not None:
            return X @ w.T + b - part.threshold
        coefficients = point.beta if point.coefficients is None else point.coefficients
        X = X[:, part.rows] if part.problem.takes_gram else X
        return decision_function(part.problem, None, coefficients, b, X) - part.threshold

    def all_scores(self, reports: Sequence[Report]) -> Array:
        """A column for each part's report, at every row of the data."""
        X = self.data.X
        return np.column_stack(
            [
                report.scores - part.threshold
                if report.scores is not None and len(part.rows) == X.shape[0]
                else self.scores(part, report, X)
                for part, report in zip(self.parts, reports, strict=True)
            ]
        )

    def decisions(self, scores: Array) -> Array:
        """A number for each row's predicted class, from one column of scores a part."""
        if scores.shape[1] == 1:
            return scores[:, 0] > 0
        if self.rule == "one-against-rest":
            return scores.argmax(axis=1)
        for_later_block = -scores * [sign for _, _, sign in block_pairs(self.order)]
        return winners(for_later_block, len(self.order), self.rule, zero_is_later=True)


@dataclass(frozen=True)
class KeptIfPicklable:
    """A function that holds a user's objects. If one is a lambda or the like, a pickle goes without it."""

    function: Callable[..., Any] | None

    def __call__(self, *arguments: Any) -> Any:
        if self.function is None:
            raise InputError(
                "this audit was unpickled without its model, which holds a lambda or something else that "
                "pickle refuses; audit the model again"
            )
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            pickle.dumps(self.function)
        except (pickle.PicklingError, AttributeError, TypeError):
            return KeptIfPicklable, (None,)
        return KeptIfPicklable, (self.function,)

    def __deepcopy__(self, memo: Any) -> "KeptIfPicklable":
        return self


def rough(value: float) -> str:
    """Two digits, and no exponent for an everyday size."""
    return f"{float(f'{value:.2g}'):g}"


def kernel_size(problem: Problem, beta: Array) -> float:
    """The most that the terms of a score Σβₙ·K(xₙ, x) can add up to, for a training row x."""
    lengths = np.sqrt(np.abs(problem.diagonal()))
    return float(lengths.max() * (lengths @ np.abs(beta)))
