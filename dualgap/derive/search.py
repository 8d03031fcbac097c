"""The search for a counterexample: try data sets, confirm a disagreement, shrink it and report it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.kernels import Linear
from dualgap.derive.calling import KERNEL_QUANTITIES, QUANTITIES
from dualgap.derive.datasets import Dataset, as_dataset, bank, random_datasets, simpler
from dualgap.derive.result import DerivationReport
from dualgap.derive.snippet import snippet
from dualgap.derive.solving import SOLVERS, Solver, Trouble

SHRINK_TRIALS = 200
PATIENCE = 12  # data sets that cannot be settled, before the search gives up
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

    def confirms(self, other: "Finding") -> bool:
        """Whether both show the same discrepancy, to a tenth of its size."""
        if self.diagnosis != other.diagnosis or not (self.accurate and other.accurate):
            return False
        first, second = (f.found - f.expected if f.excess is None else f.excess for f in (self, other))
        if np.isinf(first).any() or np.isinf(second).any():
            return bool(np.array_equal(first, second))
        return bool(np.linalg.norm(first - second) <= np.linalg.norm(first) / 10)


Trial: TypeAlias = Callable[[Solver], Finding]


class Comparison(ABC):
    """Two things that should agree on every data set."""

    check: str  # the public function, and the arguments with which it repeats this comparison
    arguments: dict[str, Any]
    labels: tuple[str, str]
    task: str
    quantities: set[str]  # those that either side depends on
    kernels: bool  # whether both sides can take a kernel that is not linear

    @abstractmethod
    def trial(self, data: Dataset) -> Trial | None:
        """Build both sides; None if this data set can show nothing."""

    def explained(self, finding: Finding, data: Dataset) -> Finding:
        """The finding with the best diagnosis that further data sets allow."""
        return finding

    def settle(self, data: Dataset) -> Finding | None:
        """Agreement by any solver, or the same disagreement by two different ones. Else it raises Trouble."""
        if (trial := self.trial(data)) is None:
            return None
        findings: list[tuple[str, Finding]] = []
        failures = []
        for solver in SOLVERS:
            try:
                finding = trial(solver)
            except Trouble as trouble:
                failures.append(trouble)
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
        raise Trouble(f"{name} suggests a fault that no second solver confirms ({finding.reason})")

    def refutation(self, data: Dataset) -> Finding | None:
        try:
            finding = self.settle(data)
        except Trouble:
            return None
        return finding if finding and finding.diagnosis else None


def task_of(task: str | None, quantities: set[str]) -> str:
    if task is None:
        return "regression" if "epsilon" in quantities else "classification"
    if task not in TASKS:
        raise InputError(f"task must be {' or '.join(map(repr, TASKS))}, not {task!r}")
    return task


def parameter_values(parameters: Mapping[str, Any] | None) -> dict[str, list[Any]]:
    values = {name: list(own) if np.iterable(own) else [own] for name, own in (parameters or {}).items()}
    for name, own in values.items():
        if not own or (name in QUANTITIES and name not in ("C", "lam", "epsilon")):
            raise InputError(
                f"parameters[{name!r}] must list values of a parameter, such as {{'tau': [0.1, 0.5]}}"
            )
    return values


def extra_names(parameters: Mapping[str, Any], data: Dataset | None) -> list[str]:
    return [name for name in parameters if name not in QUANTITIES] if data is None else list(data.extras)


def datasets(
    comparison: Comparison,
    parameters: Mapping[str, Sequence[Any]],
    seed: int,
    examples: int,
    fixed: bool = True,
) -> Iterator[Dataset]:
    """The fixed bank, then random data sets, with the user's values for any `parameters`."""
    for name, value in (("seed", seed), ("examples", examples)):
        if not isinstance(value, Integral) or value < 0:
            raise InputError(f"{name} must be a whole number of at least 0, not {value!r}")
    rng = np.random.default_rng(seed)
    first = (data for data in bank(comparison.task) if comparison.kernels or data.is_linear) if fixed else ()
    for data in chain(first, islice(random_datasets(comparison.task, seed), examples)):
        chosen = {name: values[int(rng.integers(len(values)))] for name, values in parameters.items()}
        own = {"X": data.X, "y": data.y, "epsilon": data.epsilon} | ({} if "lam" in chosen else {"C": data.C})
        yield as_dataset(own | chosen | {"kernel": data.kernel if comparison.kernels else Linear()})


def run(
    comparison: Comparison,
    data: Dataset | None,
    parameters: Mapping[str, Sequence[Any]],
    seed: int,
    examples: int,
) -> DerivationReport:
    if data is None:
        return search(comparison, datasets(comparison, parameters, seed, examples), held=parameters.keys())
    if not (data.is_linear or comparison.kernels):
        raise InputError("data has a kernel that is not linear, so every function must ask for K")
    return search(comparison, [data], shrink=False)


def search(
    comparison: Comparison, cases: Iterable[Dataset], held: Iterable[str] = (), shrink: bool = True
) -> DerivationReport:
    agreed, troubles = 0, []
    for data in cases:
        try:
            finding = comparison.settle(data)
        except Trouble as trouble:
            troubles.append((data, str(trouble)))
            if len(troubles) >= PATIENCE + agreed:
                break
            continue
        if finding and finding.diagnosis:
            if shrink:
                data, finding = _shrunk(comparison, data, finding, held)
            finding = comparison.explained(finding, data)
            report = DerivationReport("refuted", finding.reason, agreed, finding.diagnosis)
            return _with_data(
                replace(report, expected=finding.expected, found=finding.found), comparison, data
            )
        agreed += finding is not None
    if troubles:
        data, cause = troubles[0]
        reason = f"{cause}; {len(troubles)} of {len(troubles) + agreed} data sets could not be settled"
        return _with_data(DerivationReport("inconclusive", reason, agreed), comparison, data)
    if not agreed:
        return DerivationReport("inconclusive", "no data set had an optimum that could be compared")
    sets = "the one data set" if agreed == 1 else f"all {agreed} data sets"
    return DerivationReport(
        "no-counterexample", f"the two agree on {sets}; that is evidence, not a proof", agreed
    )


def _shrunk(
    comparison: Comparison, data: Dataset, finding: Finding, held: Iterable[str]
) -> tuple[Dataset, Finding]:
    unused = {"epsilon"} - comparison.quantities | (set() if {"C", "lam"} & comparison.quantities else {"C"})
    fixed, trials = {*held, *unused} & {"C", "lam", "epsilon"}, SHRINK_TRIALS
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
