"""`check_dual`: a hand-derived dual against one of the models, or against the user's own primal."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.api import solving
from dualgap.core.errors import InputError
from dualgap.core.kernels import Linear
from dualgap.core.models import CONVEX, PARAMETERS, Model, model_named
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report
from dualgap.core.wording import listing, number
from dualgap.derive.calling import KERNEL_QUANTITIES, UserFunction
from dualgap.derive.datasets import Dataset, bank
from dualgap.derive.diagnosis import compared, tolerance, with_pattern
from dualgap.derive.recovery import b_notes, recovered, w_radius
from dualgap.derive.result import DerivationReport
from dualgap.derive.search import Cases, Comparison, Finding, Trial, search, task_of
from dualgap.derive.solving import Backend, Unsettled, can_double, pinned, sense, solve

JITTER = 1e-6  # people add up to this times I to K, to get it past cvxpy; that is no fault of the derivation
MAX_OPTIMUM = 1e4  # a hard margin's optimum beyond this is too ill-conditioned to compare


def check_dual(
    dual: Callable[..., Any],
    against: str | Callable[..., Any] = "soft-svm",
    *,
    recover: Callable[..., Any] | None = None,
    data: Dataset | Mapping[str, Any] | None = None,
    parameters: Mapping[str, Sequence[Any]] | None = None,
    task: str | None = None,
    seed: int = 0,
    examples: int = 100,
) -> DerivationReport:
    """Look for a data set on which a hand-derived dual misses the primal's optimum.

    Args:
        dual: A function that returns a `cvxpy.Problem`: a maximum, or the minimum of its negative.
            It may ask for any of `X`, `y`, `C`, `lam`, `epsilon`, `K`, `Q`, `kernel`, `N` and `d`, and for
            the model's other parameters.
        against: A convex model's name, or your own primal, written in the same way.
        recover: A function that returns w or β. It may name the data, the dual's variables and `problem`.
        data: Test on this one data set alone: a dict of `X`, `y` and the parameters, or a `Dataset`.
        parameters: The values to try for `C`, `epsilon` or any further parameter. With `data`, every
            combination is tried on it.
        task: For your own primal, whether y holds ±1 (`"classification"`) or real numbers (`"regression"`).
            By default it is regression just if the primal asks for `epsilon`.
        seed: The seed of the random data sets.
        examples: How many random data sets follow the fixed ones.

    Raises:
        InputError: An unknown model, or a function that asks for something unknown.
    """
    cases = Cases.of(data, parameters, seed, examples, named_models(against))
    return search(dual_comparison(dual, against, recover, task, cases.extras), cases)


def dual_comparison(
    dual: Any, against: Any, recover: Any = None, task: str | None = None, extras: Collection[str] = ()
) -> Comparison:
    comparison: _DualComparison
    if isinstance(against, str):
        comparison = _AgainstModel(UserFunction(dual, "the dual", extras), convex_model(against))
    else:
        comparison = _AgainstPrimal(
            UserFunction(dual, "the dual", extras), UserFunction(against, "the primal", extras), task
        )
    if recover is not None:
        comparison.recover = UserFunction(recover, "recover", extras, strict=False)
        comparison.asked |= comparison.recover.quantities
    comparison.arguments = {"dual": dual, "against": against, "recover": recover, "task": task}
    return comparison


def convex_model(name: str) -> Model:
    if (model := model_named(name)).loss is None:
        raise InputError(f"{model.name} has no dual; choose one of {', '.join(CONVEX)}")
    return model


def named_models(*sides: Any) -> list[Model]:
    return [convex_model(side) for side in sides if isinstance(side, str)]


def model_problem(model: Model, data: Dataset) -> Problem:
    known = {"C": data.C, "epsilon": data.epsilon, **data.extras}
    settings = {name: known[name] for name in model.parameters}
    return make_problem(model, data.X, data.y, kernel=data.kernel, **settings)


def vector_text(values: Array) -> str:
    return f"({listing(values.round(6).tolist(), lambda value: number(value, 5))})"


def _best_reading(findings: Sequence[Finding]) -> Finding:
    """Where N = d, a vector may be w or β, and it is wrong only if it is wrong as both."""
    return min(findings, key=lambda finding: finding.diagnosis is not None)


class _DualComparison(Comparison):
    check = "check_dual"
    labels = ("the primal's optimum", "the dual's value")
    recover: UserFunction | None = None

    def __init__(self, dual: UserFunction, needed: set[str]) -> None:
        if "epsilon" not in needed:
            dual.leave_default("eps", "epsilon")
        self.dual, self.needed, self.quantities = dual, needed, dual.quantities | needed
        self.asked = set(self.quantities)

    def explained(self, finding: Finding, data: Dataset) -> Finding:
        if finding.diagnosis in ("too-high", "too-low"):
            others = []
            for other in islice(bank(self.task), 0, 20, 2):
                other = replace(other, extras=data.extras)
                try:
                    seen = self.settle(other)
                except Unsettled:
                    continue
                if seen and 1e-3 < abs(seen.expected) < np.inf:
                    others.append((other, seen))
            if all(seen.diagnosis in ("too-high", "too-low") for _, seen in others):
                finding = with_pattern(finding, others)
        asked = {"C" if name == "lam" else name for name in self.dual.quantities}
        hints = [f"it does not ask for {name}" for name in PARAMETERS if name in self.needed - asked]
        if not data.is_linear and not self.refutation(replace(data, kernel=Linear())):
            hints.append(
                "with the linear kernel it agrees here, so see whether it uses X where it should use K"
            )
        return replace(finding, reason="; ".join([finding.reason, *hints]))


class _AgainstModel(_DualComparison):
    def __init__(self, dual: UserFunction, model: Model) -> None:
        super().__init__(dual, set(model.parameters))
        self.model, self.task, self.kernels = model, model.task, bool(dual.quantities & KERNEL_QUANTITIES)

    def trial(self, data: Dataset) -> Trial | None:
        if self.task == "one-class":
            data = replace(data, y=np.ones(data.n_samples))
        reference = solving.solve(model_problem(self.model, data), progress=False)
        if reference.verdict == "infeasible":
            optimum, allowance = np.inf, 0.0
        elif reference.verdict != "optimal" or reference.primal is None or reference.beta is None:
            return None
        else:
            optimum, allowance = reference.primal, JITTER * float(reference.beta @ reference.beta) / 2
            if optimum > MAX_OPTIMUM and reference.problem.loss.hard:
                return None
        if self.task == "classification":
            data = replace(data, y=reference.problem.y)
        problem = self.dual.problem(data)
        # A function of λ may be the dual of the C form, or of the λ form with that form's smaller objective.
        scales = [1.0, *([2 * data.lam / data.n_samples] if "lam" in self.dual.quantities else [])]

        def trial(solver: Backend) -> Finding:
            outcome = solve(problem, solver)
            found = -sense(problem) * outcome.value
            if optimum == np.inf and MAX_OPTIMUM < found < np.inf and can_double(problem):
                return Finding(optimum, optimum)  # only rounding or a jitter stopped it on its ray
            findings = {s: compared(optimum, found / s, 1, allowance) for s in scales}
            scale = min(scales, key=lambda s: (findings[s].diagnosis is not None, abs(found / s - optimum)))
            finding = findings[scale]
            if finding.diagnosis is None and self.recover and optimum < np.inf:
                point = recovered(self.recover, self.dual, problem, data)
                finding = replace(finding, notes=point.notes | b_notes(point.b, finding, data, reference))
                readings = point.readings.items()
                finding = _best_reading([self.recovery(finding, *own, data, reference) for own in readings])
            elif finding.diagnosis:
                finding = findings[1.0]
            return replace(finding, accurate=outcome.accurate)

        return trial

    def recovery(
        self, finding: Finding, name: str, vector: Array, data: Dataset, reference: Report
    ) -> Finding:
        """Only w is unique, so a β is judged by its w = Σ βₙzₙ, through K."""
        if name == "w" and not data.is_linear:
            return finding
        beta = np.asarray(reference.beta)
        if data.is_linear:
            right, given, shown = data.X.T @ beta, vector if name == "w" else data.X.T @ vector, "w"
            distance = np.linalg.norm(given - right)
        else:
            right, given, shown = data.K @ beta, data.K @ vector, "Kβ"
            distance = np.sqrt(max(0, (vector - beta) @ (given - right)))
        if distance <= w_radius(finding, reference):
            return finding
        why = (
            f"the value is right, but recover gives {shown} = {vector_text(given)}, not {vector_text(right)}"
        )
        if np.allclose(given, -right, rtol=1e-2, atol=1e-3 * np.abs(right).max()):
            why += ": the sign is reversed, as when α^∨ and α^∧ are swapped"
        return replace(finding, diagnosis="recovery", reason=why, excess=given - right)


class _AgainstPrimal(_DualComparison):
    def __init__(self, dual: UserFunction, primal: UserFunction, task: str | None) -> None:
        if "epsilon" not in dual.quantities:
            primal.leave_default("eps")
        super().__init__(dual, set(primal.asked.values()))
        self.primal, self.task = primal, task_of(task, self.needed)
        self.quantities |= primal.quantities
        self.asked |= primal.quantities
        self.kernels = all(side.quantities & KERNEL_QUANTITIES for side in (dual, primal))

    def trial(self, data: Dataset) -> Trial:
        primal, problem = self.primal.problem(data), self.dual.problem(data)
        direction = sense(primal)

        def trial(solver: Backend) -> Finding:
            optimum, outcome = solve(primal, solver), solve(problem, solver)
            found = -direction * sense(problem) * outcome.value
            allowance = 0.0
            if np.isfinite(found):
                if (
                    direction * optimum.value == np.inf
                    and direction * found > MAX_OPTIMUM
                    and can_double(problem)
                ):
                    return Finding(optimum.value, optimum.value)
                size = sum(np.sum(np.square(variable.value)) for variable in problem.variables())
                allowance = min(JITTER * size, 5e-3 * abs(found))
            finding = compared(optimum.value, found, direction, allowance)
            if finding.diagnosis is None and self.recover and np.isfinite(found):
                point = recovered(self.recover, self.dual, problem, data)
                unchecked = {"b": "recover gives a b, which is checked only against a model"}
                finding = replace(finding, notes=point.notes | ({} if point.b is None else unchecked))
                readings = point.readings.items()
                finding = _best_reading(
                    [self.recovery(finding, *own, primal, data, solver) for own in readings]
                )
            return replace(finding, accurate=finding.accurate and optimum.accurate and outcome.accurate)

        return trial

    def recovery(
        self,
        finding: Finding,
        name: str,
        vector: Array,
        primal: cp.Problem,
        data: Dataset,
        solver: Backend,
    ) -> Finding:
        """The user's minimiser need not be unique, so ask whether the primal is still optimal at this one."""
        variable = weight_variable(primal, data, (name, "w", "beta"))
        if variable is None:
            return finding
        if (
            name == "beta"
            and variable.name() != "beta"
            and data.is_linear
            and variable.size == data.X.shape[1]
        ):
            vector = data.X.T @ vector
        if variable.size != len(vector):
            raise Unsettled(f"recover returned {len(vector)} numbers for the primal's {variable.name()}")
        radius = 1e-3 * np.abs(vector).max() + 1e-4 + 2 * np.sqrt(2 * abs(finding.found - finding.expected))
        held = solve(pinned(primal, variable, vector, radius), solver)
        if (loss := sense(primal) * (held.value - finding.expected)) <= tolerance(finding.expected):
            return finding
        why = (
            f"the value is right, but recover gives {vector_text(vector)}, which is no optimum of the primal"
        )
        return replace(finding, diagnosis="recovery", reason=why, excess=loss, accurate=held.accurate)


def weight_variable(problem: cp.Problem, data: Dataset, names: Sequence[str]) -> cp.Variable | None:
    """The variable with one of these names, or the only array, or the only one of d numbers.

    None where this data set's shape leaves it ambiguous.
    """
    for name in names:
        if name in problem.var_dict:
            return problem.var_dict[name]
    arrays = [variable for variable in problem.variables() if variable.ndim]
    fitting = arrays if len(arrays) == 1 else [v for v in arrays if v.size == data.X.shape[1]]
    N, d = data.X.shape
    if len(fitting) == 1 and (len(arrays) == 1 or d not in (1, N, 2 * N)):
        return fitting[0]
    if d in (1, N, 2 * N):
        return None
    raise Unsettled(
        f"it is unclear which variable to compare; create it as cp.Variable(..., name={names[0]!r})"
    )
