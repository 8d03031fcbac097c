"""The search for a counterexample: try data sets, confirm a disagreement, shrink it and report it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.kernels import Linear
from dualgap.core.models import PARAMETERS, Model
from dualgap.derive.calling import KERNEL_QUANTITIES, QUANTITIES
from dualgap.derive.datasets import Dataset, as_dataset, bank, random_datasets, simpler, with_values
from dualgap.derive.result import DerivationReport
from dualgap.derive.snippet import snippet
from dualgap.derive.solving import SOLVERS, Backend, Unsettled

SHRINK_TRIALS = 200
MAX_UNSETTLED = 12  # data sets that cannot be settled, before the search gives up
SETTABLE = {"C", "lam", "epsilon"}  # the quantities that `parameters` may set
TASKS = ("classification", "regression")


@dataclass(frozen=True)
class Finding:
    """What one solver shows on one data set. Without a `diagnosis` the two sides agree."""

    expected: float
    found: float
    diagnosis: str | None = None
    reason: str = ""
    accurate: bool = True
    excess: Any = None  # the discrepancy, where it is not that of the two values
    notes: Mapping[str, str] = field(default_factory=dict)  # by topic, so that a search gives each once

    def confirms(self, other: "Finding") -> bool:
        """Whether both show the same discrepancy, to a tenth of its size."""
        if self.diagnosis != other.diagnosis or not (self.accurate and other.accurate):
            return False
        first, second = (f.found - f.expected if f.excess is None else f.excess for f in (self, other))
        if np.isinf(first).any() or np.isinf(second).any():
            return bool(np.array_equal(first, second))
        return bool(np.linalg.norm(first - second) <= np.linalg.norm(first) / 10)


Trial: TypeAlias = Callable[[Backend], Finding]


class Comparison(ABC):
    """Two things that should agree on every data set."""

    check: str  # the public function, and the arguments with which it repeats this comparison
    arguments: dict[str, Any]
    labels: tuple[str, str]
    task: str
    quantities: set[str]  # those that either side depends on
    asked: set[str]  # those that any of the user's functions takes
    kernels: bool  # whether both sides can take a kernel that is not linear

    @abstractmethod
    def trial(self, data: Dataset) -> Trial | None:
        """Build both sides; None if this data set can show nothing."""

    def explained(self, finding: Finding, data: Dataset) -> Finding:
        """The finding with the best diagnosis that further data sets allow."""
        return finding

    def settle(self, data: Dataset) -> Finding | None:
        """Agreement by any solver, or the same disagreement by two different ones. Else raise Unsettled."""
        if (trial := self.trial(data)) is None:
            return None
        findings: list[tuple[str, Finding]] = []
        failures = []
        for solver in SOLVERS:
            try:
                finding = trial(solver)
            except Unsettled as error:
                failures.append(error)
                continue
            if finding.diagnosis is None:
                return finding
            for name, earlier in findings:
                if name != solver.name and finding.confirms(earlier):
                    return earlier
            findings.append((solver.name, finding))
        if not findings:
            raise failures[0]
        name, finding = findings[0]
        raise Unsettled(f"{name} suggests a fault that no second solver confirms ({finding.reason})")

    def refutation(self, data: Dataset) -> Finding | None:
        try:
            finding = self.settle(data)
        except Unsettled:
            return None
        return finding if finding and finding.diagnosis else None


def task_of(task: str | None, quantities: set[str]) -> str:
    if task is None:
        return "regression" if "epsilon" in quantities else "classification"
    if task not in TASKS:
        raise InputError(f"task must be {' or '.join(map(repr, TASKS))}, not {task!r}")
    return task


@dataclass(frozen=True)
class Cases:
    """What to try: the user's one data set, or else ours, and the values of some parameters."""

    data: Dataset | None
    values: Mapping[str, Sequence[Any]]
    seed: int
    examples: int
    with_bank: bool = True

    @classmethod
    def of(
        cls,
        data: Any,
        parameters: Mapping[str, Any] | None,
        seed: int,
        examples: int,
        models: Iterable[Model],
    ) -> "Cases":
        """From the user's arguments. A parameter of a model that they leave open takes its usual values."""
        for name, count in (("seed", seed), ("examples", examples)):
            if not isinstance(count, Integral) or count < 0:
                raise InputError(f"{name} must be a whole number of at least 0, not {count!r}")
        values = {name: list(own) if np.iterable(own) else [own] for name, own in (parameters or {}).items()}
        for name, own in values.items():
            if not own or (name in QUANTITIES and name not in SETTABLE):
                example = "such as {'tau': [0.1, 0.5]}"
                raise InputError(f"parameters[{name!r}] must list values of a parameter, {example}")
        data = None if data is None else as_dataset(data)
        for name in (name for model in models for name in model.parameters if name not in QUANTITIES):
            if data is None:
                values.setdefault(name, list(PARAMETERS[name].examples))
            elif name not in data.extras:
                values.setdefault(name, [PARAMETERS[name].default])
        return cls(data, values, seed, examples)

    @property
    def extras(self) -> list[str]:
        """The names of the parameters that our data sets lack."""
        names = dict.fromkeys([*(self.data.extras if self.data else ()), *self.values])
        return [name for name in names if name not in QUANTITIES]

    def datasets(self, comparison: Comparison) -> Iterator[Dataset]:
        """The user's data with every combination of the values; or the bank, then random data sets."""
        if self.data is not None:
            if not (self.data.is_linear or comparison.kernels):
                raise InputError("data has a kernel that is not linear, so every function must ask for K")
            for chosen in product(*self.values.values()):
                yield with_values(self.data, dict(zip(self.values, chosen, strict=True)))
            return
        rng = np.random.default_rng(self.seed)
        fixed = bank(comparison.task) if self.with_bank else ()
        fixed = (data for data in fixed if comparison.kernels or data.is_linear)
        for data in chain(fixed, islice(random_datasets(comparison.task, self.seed), self.examples)):
            drawn = {name: own[int(rng.integers(len(own)))] for name, own in self.values.items()}
            yield with_values(data if comparison.kernels else replace(data, kernel=Linear()), drawn)


def search(comparison: Comparison, cases: Cases) -> DerivationReport:
    agreements: list[Finding] = []
    unsettled: list[tuple[Dataset, str]] = []
    for data in cases.datasets(comparison):
        try:
            finding = comparison.settle(data)
        except Unsettled as error:
            unsettled.append((data, str(error)))
            if len(unsettled) >= MAX_UNSETTLED + len(agreements):
                break
            continue
        if finding and finding.diagnosis:
            if cases.data is None:
                data, finding = _shrunk(comparison, data, finding, cases.values)
            return _refuted(comparison, data, finding, len(agreements))
        if finding:
            agreements.append(finding)
    report = _unrefuted(comparison, agreements, unsettled)
    notes = {topic: note for finding in reversed(agreements) for topic, note in finding.notes.items()}
    unused = [f"no function asks for {name!r}" for name in cases.extras if name not in comparison.asked]
    return replace(report, notes=(*notes.values(), *unused))


def _refuted(comparison: Comparison, data: Dataset, finding: Finding, agreed: int) -> DerivationReport:
    finding = comparison.explained(finding, data)
    report = DerivationReport("refuted", finding.reason, agreed, finding.diagnosis)
    return _with_data(replace(report, expected=finding.expected, found=finding.found), comparison, data)


def _unrefuted(
    comparison: Comparison, agreements: Sequence[Finding], unsettled: Sequence[tuple[Dataset, str]]
) -> DerivationReport:
    agreed = len(agreements)
    if unsettled:
        data, cause = unsettled[0]
        reason = f"{cause}; {len(unsettled)} of {len(unsettled) + agreed} data sets could not be settled"
        return _with_data(DerivationReport("inconclusive", reason, agreed), comparison, data)
    compared = sum(math.isfinite(finding.expected) for finding in agreements)
    if not compared:
        cause = ": both sides were always infeasible or unbounded" if agreed else ""
        reason = f"no data set had an optimum that could be compared{cause}"
        return DerivationReport("inconclusive", reason, _is_vacuous=bool(agreed))
    sets = "the one data set" if agreed == 1 else f"all {agreed} data sets"
    if compared < agreed:
        sets += f", {compared} of them with an optimum"
    reason = f"the two agree on {sets}; that is evidence, not a proof"
    return DerivationReport("no-counterexample", reason, agreed)


def _shrunk(
    comparison: Comparison, data: Dataset, finding: Finding, held: Iterable[str]
) -> tuple[Dataset, Finding]:
    unused = {"epsilon"} - comparison.quantities | (set() if {"C", "lam"} & comparison.quantities else {"C"})
    fixed, trials = {*held, *unused} & SETTABLE, SHRINK_TRIALS
    while trials:
        for candidate in simpler(data, comparison.task):
            if trials and all(getattr(candidate, name) == getattr(data, name) for name in fixed):
                trials -= 1
                if smaller := comparison.refutation(candidate):
                    data, finding = candidate, smaller
                    break
        else:
            break
    return data, finding


def _with_data(report: DerivationReport, comparison: Comparison, data: Dataset) -> DerivationReport:
    quantities = comparison.quantities
    names = ["X", "y", *(["lam"] if "lam" in quantities else quantities & {"C"}), *quantities & {"epsilon"}]
    if not data.is_linear and quantities & KERNEL_QUANTITIES:
        names.append("kernel")
    shown = {name: getattr(data, name) for name in names} | dict(data.extras)
    code = snippet(comparison.check, comparison.arguments, shown)
    return replace(report, data=shown, snippet=code, _labels=comparison.labels)
