"""`check_dual`: a hand-derived dual against one of the models, or against the user's own primal."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.api import forms, solving
from dualgap.core.errors import InputError
from dualgap.core.kernels import Linear
from dualgap.core.models import PARAMETERS, WITH_DUAL, Model, model_named
from dualgap.core.problem import Problem, make_problem
from dualgap.derive import recovery
from dualgap.derive.calling import UserFunction
from dualgap.derive.cases import Cases, Scope, in_task
from dualgap.derive.datasets import Dataset, in_general_position
from dualgap.derive.diagnosis import Finding, compared, is_swamped, side_by_side, with_pattern
from dualgap.derive.differences import differences
from dualgap.derive.dualization import dualize
from dualgap.derive.instance import KERNEL_QUANTITIES, Instance
from dualgap.derive.result import DerivationReport
from dualgap.derive.search import Comparison, scope_of, search
from dualgap.derive.solving import (
    NEGLIGIBLE,
    SOLVERS,
    Backend,
    OptimalValue,
    Unsettled,
    can_double,
    point_of,
    sense,
    solve,
    unit_of,
)
from dualgap.verifier.apart import ROUNDING

JITTER = 1e-6  # people add up to this times I to K, to get it past cvxpy; that is no fault of the derivation
MAX_OPTIMUM = 1e4  # a hard margin's optimum beyond this is too ill-conditioned to compare


def check_dual(
    dual: Callable[..., Any],
    against: str | Callable[..., Any] = "soft-svm",
    *,
    recover: Callable[..., Any] | None = None,
    data: Dataset | Mapping[str, Any] | None = None,
    instances: Any = None,
    parameters: Mapping[str, Sequence[Any]] | None = None,
    task: str | None = None,
    seed: int = 0,
    examples: int = 100,
) -> DerivationReport:
    """Look for a data set on which a hand-derived dual misses the primal's optimum.

    Args:
        dual: A function that returns a `cvxpy.Problem`: a maximum, or the minimum of its negative.
            It may ask for any of `X`, `y`, `C`, `lam`, `epsilon`, `K`, `Q`, `kernel`, `N`, `d`,
            `n_classes` and `sample_weight`, for the model's other parameters, and for what instances hold.
        against: A convex model's name, or your own primal, written in the same way.
        recover: A function that returns w or β, or a dict of `w`, `b` and other variables of the primal.
            It may name the data, the dual's variables and `problem`.
        data: Test on this one data set alone: a dict of `X`, `y` and the parameters, or a `Dataset`.
        instances: Test on your own: a function from a `numpy.random.Generator` to a dict of arguments, a
            hypothesis strategy for such dicts, or a list of them.
        parameters: The values to try for `C`, `epsilon` or any further parameter. With `data` or
            `instances`, every combination is tried on each.
        task: For your own primal, whether y holds ±1 (`"classification"`), 0, 1, 2, … (`"multiclass"`) or
            real numbers (`"regression"`). By default it is regression if the primal asks for `epsilon`, and
            multiclass if both problems grow with the number of classes.
        seed: The seed of the random data sets.
        examples: How many random data sets follow the fixed ones, or how many instances are drawn.

    Raises:
        InputError: An unknown model, or a function that asks for something unknown.
    """
    cases = Cases.of(data, instances, parameters, seed, examples, named_models(against))
    return search(dual_comparison(dual, against, recover, task, cases), cases)


def dual_comparison(dual: Any, against: Any, recover: Any, task: str | None, cases: Cases) -> Comparison:
    comparison: _DualComparison
    function = UserFunction(dual, "the dual", cases.extras)
    if isinstance(against, str):
        comparison = _AgainstModel(function, convex_model(against))
    else:
        comparison = _AgainstPrimal(function, UserFunction(against, "the primal", cases.extras), task, cases)
    if recover is not None:
        comparison.recover = UserFunction(recover, "recover", cases.extras, strict=False)
        comparison.asked |= comparison.recover.quantities
    comparison.arguments = {"dual": dual, "against": against, "recover": recover, "task": task}
    return comparison


def convex_model(name: str) -> Model:
    if not (model := model_named(name)).has_dual:
        raise InputError(f"{model.name} has no dual; choose one of {', '.join(WITH_DUAL)}")
    return model


def named_models(*sides: Any) -> list[Model]:
    return [convex_model(side) for side in sides if isinstance(side, str)]


def model_problem(model: Model, data: Instance) -> Problem:
    if not {"X", "y"} <= data.known.keys():
        raise InputError(f"against {model.name}, an instance must hold X and y; for others, give a primal")
    settings = {name: data[name] for name in (*model.parameters, "kernel")}
    return make_problem(
        model, data["X"], data["y"], sample_weight=data.known.get("sample_weight"), **settings
    )


class _DualComparison(Comparison):
    check = "check_dual"
    labels = ("the primal's optimum", "the dual's value")
    recover: UserFunction | None = None

    def __init__(self, dual: UserFunction, needed: set[str]) -> None:
        if "epsilon" not in needed:
            dual.leave_default("eps", "epsilon")
        self.dual, self.needed, self.quantities = dual, needed, dual.quantities | needed
        self.asked = set(self.quantities)

    def derived(self, data: Instance) -> cp.Problem:
        """The dual that is known to be right."""
        raise NotImplementedError

    def judged(
        self, finding: Finding, dual: cp.Problem, direction: int, solver: Backend, jitter: float
    ) -> Finding:
        """The two values compared. `jitter` is the most that adding JITTER·I to K can cost."""
        if not np.isfinite(finding.found):
            return compared(finding, direction, solver, 0, 0)
        if (
            direction * finding.expected == np.inf
            and direction * finding.found > MAX_OPTIMUM
            and can_double(dual)
        ):
            return Finding(finding.expected, finding.expected)  # only rounding or a jitter ended its ray
        rounding = NEGLIGIBLE + (
            ROUNDING * finding.terms if finding.bounds else NEGLIGIBLE * np.abs(point_of(dual)).sum()
        )
        # A jitter in the primal's scores, or in an inverse of K, moves the value the other way.
        beyond = rounding + min(jitter, SOLVERS[0].tolerance(finding.found))
        return compared(finding, direction, solver, jitter + beyond, beyond)

    def explained(self, finding: Finding, data: Instance, cases: Cases) -> Finding:
        if finding.diagnosis in ("too-high", "too-low"):
            finding = self._with_pattern(finding, data, cases)
        if data.is_users:
            return finding
        asked = {"C" if name == "lam" else name for name in self.dual.quantities}
        hints = [f"it does not ask for {name}" for name in PARAMETERS if name in self.needed - asked]
        linear = None if data.is_linear else self.attempt(data.changed({"kernel": Linear()}))
        if linear and not linear.diagnosis:
            hints.append(
                "with the linear kernel it agrees here, so see whether it uses X where it should use K"
            )
        return replace(finding, reason="; ".join([finding.reason, *hints]))

    def _with_pattern(self, finding: Finding, data: Instance, cases: Cases) -> Finding:
        if not data.is_users:
            extras = {name: [data[name]] for name in cases.extras if name in data.given}
            cases = Cases(None, extras, cases.seed, 0)
        others = []
        for other in islice(cases.instances(self.scope), 0, 20, 2):
            if (seen := self.attempt(other)) and 1e-3 < abs(seen.expected) < np.inf:
                if seen.diagnosis not in ("too-high", "too-low"):
                    return finding
                others.append((other, seen))
        return with_pattern(finding, others)

    def differences(self, data: Instance) -> Sequence[str]:
        if not data.is_users:
            data = in_task(in_general_position(data, self.scope.task), self.scope.task)
        try:
            return differences(self.dual.problem(data), self.derived(data), data, self.quantities)
        except (Unsettled, InputError):
            return ()


class _AgainstModel(_DualComparison):
    def __init__(self, dual: UserFunction, model: Model) -> None:
        super().__init__(dual, set(model.parameters))
        takes_weights = "sample_weight" in dual.quantities
        self.model, self.scope = (
            model,
            Scope(model.task, bool(dual.quantities & KERNEL_QUANTITIES), takes_weights),
        )
        self.reference = lru_cache(1)(lambda data: solving.solve(model_problem(model, data), progress=False))

    def derived(self, data: Instance) -> cp.Problem:
        return forms.dual(model_problem(self.model, data)).cvxpy

    def trial(self, data: Instance, solver: Backend) -> Finding | None:
        reference: Any = self.reference(data)
        if reference.verdict == "infeasible":
            optimum, jitter = OptimalValue(np.inf, True, (np.inf, np.inf)), 0.0
        elif reference.verdict != "optimal" or (reference.problem.is_hard and reference.primal > MAX_OPTIMUM):
            return None
        else:
            optimum = OptimalValue(reference.primal, True, (reference.dual, reference.primal))
            jitter = 0.0 if data.is_users else JITTER * float(reference.beta @ reference.beta) / 2
        data = data.changed({"y": reference.problem.y})
        problem = self.dual.problem(data)
        outcome = solve(problem, solver)
        # A function of λ may be the dual of the C form, or of the λ form with that form's smaller objective.
        scales = [1.0, *([data["N"] * reference.problem.C] if "lam" in self.dual.quantities else [])]
        pairs = (side_by_side(optimum, outcome, -sense(problem) * scale) for scale in scales)
        findings = [self.judged(pair, problem, 1, solver, jitter) for pair in pairs]
        if not (agreeing := [finding for finding in findings if finding.diagnosis is None]):
            return findings[0]
        if optimum.value == np.inf:
            return agreeing[0]
        nearest = min(agreeing, key=lambda finding: abs(finding.found - finding.expected))
        if data.is_users and is_swamped(nearest, unit_of(problem)):
            return None
        if self.recover is None:
            return nearest
        return recovery.against_model(
            self.recover.at_solution(data, self.dual, problem), nearest, data, reference
        )


class _AgainstPrimal(_DualComparison):
    def __init__(self, dual: UserFunction, primal: UserFunction, task: str | None, cases: Cases) -> None:
        if "epsilon" not in dual.quantities:
            primal.leave_default("eps")
        super().__init__(dual, set(primal.asked.values()))
        self.primal, self.scope = primal, scope_of(task, (primal, dual), "epsilon" in self.needed, cases)
        self.quantities |= primal.quantities
        self.asked |= primal.quantities

    def derived(self, data: Instance) -> cp.Problem:
        return dualize(self.primal.problem(data)).cvxpy

    def trial(self, data: Instance, solver: Backend) -> Finding | None:
        primal, problem = self.primal.problem(data), self.dual.problem(data)
        direction, jitter = sense(primal), 0.0
        optimum = solve(primal, solver)
        finding = side_by_side(optimum, solve(problem, solver), -direction * sense(problem))
        if np.isfinite(finding.found) and not data.is_users:
            jitter = min(JITTER * np.square(point_of(problem)).sum(), 5e-3 * abs(finding.found))
        finding = self.judged(finding, problem, direction, solver, jitter)
        if data.is_users and is_swamped(finding, unit_of(primal, problem)):
            return None
        if finding.diagnosis or self.recover is None or not np.isfinite(finding.found):
            return finding
        result = self.recover.at_solution(data, self.dual, problem)
        return recovery.against_primal(result, finding, data, primal, optimum, solver)
