"""The verifier's findings, as one immutable value."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.nu import boundary_width
from dualgap.core.numbers import Array, fraction_text
from dualgap.core.prediction import decision_function, predictions
from dualgap.core.problem import Problem

if TYPE_CHECKING:
    import pandas

ROLES = ("non_sv", "free", "bounded")
_DEFERRED = ("scores", "slack", "roles", "kkt")
Value = TypeVar("Value")


class _Word(StrEnum):
    """Each member compares equal to its string, and shows as it."""

    def __repr__(self) -> str:
        return repr(self.value)


class Verdict(_Word):
    """What was proved. Each compares equal to its string."""

    OPTIMAL = "optimal"
    NOT_OPTIMAL = "not-optimal"
    UNDECIDED = "undecided"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"


class Stop(_Word):
    """What cut a solve short."""

    MAX_TIME = "max_time"
    MAX_ITER = "max_iter"
    INTERRUPT = "interrupt"


class _Record(Mapping[str, Any]):
    """A dataclass whose printed fields can also be read by key, as in the JSON."""

    def __iter__(self) -> Iterator[str]:
        return (part.name for part in fields(self) if part.repr)  # type: ignore[arg-type]

    def __getitem__(self, key: str) -> Any:
        if key not in list(self):
            raise KeyError(key)
        return getattr(self, key)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(frozen=True, eq=False)
class Residuals(_Record):
    """The worst residual of each KKT condition."""

    primal_feasibility: float
    dual_feasibility: float
    stationarity: float
    complementary_slackness: float


@dataclass(frozen=True, eq=False)
class KKT(Residuals):
    """A model's residuals. `samples` has them by row, and `pairs` each product apart."""

    samples: Mapping[str, Array] = field(repr=False)
    pairs: Mapping[str, Array] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Support(_Record):
    """How many samples have each role."""

    non_sv: int
    free: int
    bounded: int


@dataclass(frozen=True)
class Fault:
    """A condition that fails, and the rows (from 0) where it fails most."""

    condition: str
    message: str
    rows: tuple[int, ...] = ()


@dataclass(frozen=True)
class Step:
    """One step of a route: what a solver claimed, and what the verifier found."""

    step: str
    claimed: str | None = None
    found: str | None = None
    relative_gap: float | None = None
    seconds: float | None = None
    primal: float | None = None
    dual: float | None = None

    @classmethod
    def of(cls, step: str, report: "Report") -> "Step":
        return cls(step, None, report.verdict, report.relative_gap, None, report.primal, report.dual)


@dataclass(frozen=True)
class LambdaCheck:
    """The λ form, solved apart, against the C form at C = 1/(2λ)."""

    holds: bool | None  # None where a solve was too poor to tell
    lam: float
    objective: float | None  # the λ form's own value
    scaled_objective: float | None  # times N/(2λ)
    distance: float | None  # between the two minimisers, over ‖w‖


@dataclass(frozen=True, eq=False)
class ExactOptimum:
    """An optimum with a gap of exactly 0, or where it is irrational a rigorous enclosure."""

    enclosure: tuple[Fraction, Fraction]
    objective: Fraction | None = None
    b_range: tuple[Fraction, Fraction] | None = None
    beta: tuple[Fraction, ...] | None = None
    alpha: tuple[Fraction, ...] | None = None
    w: tuple[Fraction, ...] | None = None
    slack: tuple[Fraction, ...] | None = None


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """Proved ranges (low, high) for the slopes of the optimal value. At a kink, both slopes are inside."""

    C: tuple[float, float]
    epsilon: tuple[float, float] | None
    weights: Array  # a row (low, high) for each sample


class Shown:
    """A report that shows its `_sections` in a terminal, a notebook or a document."""

    def _sections(self) -> list[Any]:
        return _renderer().sections(self)

    def __repr__(self) -> str:
        return _renderer().as_text(self._sections())

    def _repr_html_(self) -> str:
        return _renderer().as_html(self._sections())

    @property
    def latex(self) -> str:
        """The report as LaTeX, which needs no package."""
        return _renderer().as_latex(self._sections())


class _Deferred(Generic[Value]):
    """A field that may be given a function in place of its value. The first reading calls it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, report: Any, owner: type) -> Value | None:
        value = None if report is None else vars(report).get(self.name)
        if callable(value):
            with np.errstate(all="ignore"):
                value = vars(report)[self.name] = value()
        return value

    def __set__(self, report: Any, value: Value | Callable[[], Value] | None) -> None:
        vars(report)[self.name] = value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Shown):
    """A verdict with its evidence. An attribute is None where it does not apply; rows count from 0.

    Attributes:
        problem: What was judged.
        verdict: A `Verdict`, or None for a model without a dual. `reason` says why.
        stopped_by: "max_time", "max_iter" or "interrupt", where one of them cut the solve short of a proof.
        primal: An upper bound on the optimum of the C form, rounding included.
        dual: A lower bound on it.
        rounding: The part of the gap that allows for rounding in the `arithmetic` that decided.
        b: The intercept. `b_range` holds the lowest and the highest optimal one.
        beta: The dual point, as signed coefficients.
        w: The primal point for the linear kernel. With another, Σ `coefficients` z. `w_norm` is its length.
        scores: Each sample's f, with b. `slack` has its ξ, and `roles` its "non_sv", "free" or "bounded".
            On a large problem with a kernel, the first look at `scores` computes those that no proof needed.
        kkt: The four worst residuals by name; `kkt.samples` has them by row, and `kkt.pairs` each product.
        faults: What fails, each with its `condition`, `message` and `rows`.
        at_fault: "primal", "dual" or "both", where that is known.
        ray: For `infeasible`, the α along which the dual grows for ever.
        lambda_check: From `verify`: `holds`, `lam`, `objective`, `scaled_objective` and `distance`.
        exact: The `enclosure`, and if rational `objective`, `b_range`, `beta`, `alpha`, `w` and `slack`.
        route: Each with its `step`, `claimed`, `found`, `primal`, `dual`, `relative_gap` and `seconds`.
        notes: Remarks for the reader.
        point: The very point that the bounds are for. It may hold fractions.
    """

    problem: Problem
    verdict: Verdict | None
    reason: str
    tol: float = 1e-9
    stopped_by: Stop | None = None
    primal: float | None = None
    dual: float | None = None
    rounding: float | None = None
    arithmetic: str | None = None
    b: float | None = None
    b_range: tuple[float, float] | None = None
    beta: Array | None = None
    w: Array | None = None
    coefficients: Array | None = None
    w_norm: float | None = None
    scores: _Deferred[Array] = _Deferred()
    slack: _Deferred[Array] = _Deferred()
    roles: _Deferred[Array] = _Deferred()
    kkt: _Deferred[KKT] = _Deferred()
    faults: tuple[Fault, ...] = ()
    at_fault: str | None = None
    ray: tuple[Fraction, ...] | None = None
    lambda_check: LambdaCheck | None = None
    exact: ExactOptimum | None = None
    route: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    point: Candidate | None = None

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """(low, high) around the optimum, with None for an end that is not proved."""
        return self.dual, self.primal

    @property
    def gap(self) -> float | None:
        """primal − dual; 0 for an exact optimum, which the two floats only round."""
        if self.exact is not None and self.exact.objective is not None:
            return 0.0
        return None if self.primal is None or self.dual is None else self.primal - self.dual

    @property
    def relative_gap(self) -> float | None:
        if self.gap is None or self.primal is None:
            return None
        return self.gap / abs(self.primal) if self.primal else (0.0 if self.gap == 0 else None)

    @property
    def alpha(self) -> Array | None:
        """α = yβ. For SVR the two rows α^∨ and α^∧; for ridge regression β itself."""
        if self.beta is None or self.problem.model.task != "regression":
            return None if self.beta is None else self.problem.y * self.beta + 0.0
        if self.problem.model.has_tube:
            return np.maximum([-self.beta, self.beta], 0) + 0.0
        return self.beta

    @property
    def support(self) -> Support | None:
        return None if self.roles is None else Support(*(int(np.sum(self.roles == role)) for role in ROLES))

    @property
    def conflict(self) -> tuple[int, ...] | None:
        """For `infeasible`: rows (from 0) that no boundary can all satisfy."""
        return None if self.ray is None else tuple(n for n, alpha in enumerate(self.ray) if alpha)

    @cached_property
    def sensitivity(self) -> Sensitivity | None:
        """Proved ranges (low, high) for the optimum's slope in `C`, `epsilon` and each of the `weights`.

        At a kink the range holds both slopes. It is computed when first read, with two warm solves for ε.
        None for a hard margin, a ν form, and a report without both bounds.
        """
        from dualgap.api.sensitivity import sensitivity_of  # points upward, since it solves

        return sensitivity_of(self)

    def decision_function(self, X: Any) -> Array:
        """The scores wᵀz + b of new rows."""
        return decision_function(self.problem, self.w, self.coefficients, self.b, X)

    def predict(self, X: Any) -> Array:
        """Labels as they were given, or values for regression. A score of exactly 0 predicts −1.

        Only for `nu-one-class` is a row on the boundary inside.
        """
        scores = self.decision_function(X)
        if self.problem.model.name == "nu-one-class":
            scores = scores + boundary_width(self.b)
        return predictions(self.problem, scores)

    def to_frame(self) -> "pandas.DataFrame":
        """One row a sample: its target, score, multiplier, slack, role and residuals."""
        import pandas

        columns = {"y": self.problem.y, "score": self.scores, "beta": self.beta}
        if self.problem.model.task != "regression":
            columns["alpha"] = self.alpha
        columns |= {"slack": self.slack, "role": self.roles}
        columns["ray"] = None if self.ray is None else np.array(self.ray, dtype=float)
        if self.kkt is not None:
            columns |= {**self.kkt.samples, **self.kkt.pairs}
        return pandas.DataFrame({name: values for name, values in columns.items() if values is not None})

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: plain values only, with None for what is missing or not finite."""
        problem = self.problem
        names = "verdict reason stopped_by bounds primal dual gap relative_gap rounding tol arithmetic"
        names += " b b_range beta w support kkt faults at_fault ray conflict lambda_check exact route notes"
        return jsonable(
            {name: getattr(self, name) for name in names.split()}
            | {"model": problem.model.name, "kernel": problem.kernel.to_dict()}
            | {name: float(value) for name, value in problem.parameters.items()}
            | {"n_samples": problem.n_samples, "n_features": problem.n_features, "classes": problem.classes}
        )

    def _with(self, **changes: Any) -> Self:
        """`dataclasses.replace`, but what nobody has asked for yet stays uncomputed."""
        kept: dict[str, Any] = {name: vars(self).get(name) for name in _DEFERRED}
        return replace(self, **kept | changes)

    def _rough_scores(self) -> Array | None:
        """The scores as far as they are at hand: those that no proof needed may have come from float32."""
        scores = vars(self).get("scores")
        return getattr(scores, "rough", None) if callable(scores) else scores

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {name: getattr(self, name) for name in _DEFERRED}


def _renderer() -> Any:
    """This import points upward: Python and notebooks ask a value itself how it is shown."""
    from dualgap.render import reports

    return reports


def jsonable(value: Any) -> Any:
    """Plain JSON values: fractions become strings, and what is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        return jsonable(asdict(value))
    if isinstance(value, Fraction):
        return fraction_text(value)
    return value if value is None or isinstance(value, int) else str(value)
