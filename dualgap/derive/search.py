"""The search for a counterexample: try instances, confirm a disagreement, shrink it and report it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.derive.calling import UserFunction
from dualgap.derive.cases import Cases, Scope, in_task
from dualgap.derive.coverage import methods, not_tried, tried
from dualgap.derive.datasets import FAMILIES
from dualgap.derive.diagnosis import Finding
from dualgap.derive.instance import KERNEL_QUANTITIES, Instance
from dualgap.derive.result import DerivationReport
from dualgap.derive.shrinking import simpler
from dualgap.derive.snippet import snippet
from dualgap.derive.solving import PROOF, SCREEN, SOLVERS, Backend, Unsettled

SHRINK_TRIALS = 200
MAX_UNSETTLED = 12  # data sets that cannot be settled, before the search gives up
ALWAYS_PROVED = 24  # of our data sets; a later one is proved unless its solved values leave no room for it
_TOO_SMALL = "; one that is near 1e-12, or the rounding of its terms, cannot be, so try other sizes"


class Comparison(ABC):
    """Two things that should agree on every instance."""

    check: str  # the public function, and the arguments with which it repeats this comparison
    arguments: dict[str, Any]
    labels: tuple[str, str]
    scope: Scope
    quantities: set[str]  # those that either side depends on
    asked: set[str]  # those that any of the user's functions takes

    @abstractmethod
    def trial(self, data: Instance, solver: Backend) -> Finding | None:
        """Build both sides and compare them; None if this instance can show nothing."""

    def explained(self, finding: Finding, data: Instance, cases: Cases) -> Finding:
        """The finding with the best diagnosis that further instances allow."""
        return finding

    def differences(self, data: Instance) -> Sequence[str]:
        """What is wrong, in words, given the counterexample as it was found."""
        return ()

    def settle(self, data: Instance, *, screened: bool = True) -> Finding | None:
        """A proof; or agreement by any solver, or the same disagreement by two. Else raise Unsettled."""
        if screened:
            with suppress(Unsettled):
                if (finding := self.trial(data, SCREEN)) is None or finding.diagnosis is None:
                    return finding
        findings: list[tuple[str, Finding]] = []
        failures: dict[str, Unsettled] = {}
        for solver in (PROOF, *SOLVERS):
            try:
                finding = self.trial(data, solver)
            except Unsettled as error:
                failures.setdefault(solver.name, error)
                continue
            if finding is not None and PROOF.name in failures:
                finding = replace(finding, obstacle=str(failures[PROOF.name]))
            if finding is None or finding.is_conclusive:
                return finding
            for name, earlier in findings:
                if name != solver.name and finding.confirms(earlier):
                    return earlier
            findings.append((solver.name, finding))
        if not findings:
            raise failures[SOLVERS[0].name]
        name, finding = findings[0]
        raise Unsettled(f"{name} suggests a fault that no second solver confirms ({finding.reason})")

    def attempt(self, data: Instance) -> Finding | None:
        """`settle` for an instance of our making, which the functions may rightly refuse."""
        try:
            return self.settle(data)
        except (Unsettled, InputError):
            return None


def scope_of(task: str | None, sides: Sequence[UserFunction], is_regression: bool, cases: Cases) -> Scope:
    """For two functions of the user's."""
    if task is not None and task not in FAMILIES:
        raise InputError(f"task must be {' or '.join(map(repr, FAMILIES))}, not {task!r}")
    if (
        task is None
        and not is_regression
        and cases.given is None
        and all(_counts_classes(f, cases) for f in sides)
    ):
        task = "multiclass"
    return Scope(
        task or ("regression" if is_regression else "classification"),
        kernels=all(side.quantities & KERNEL_QUANTITIES for side in sides),
        weights=all("sample_weight" in side.quantities for side in sides),
    )


def _counts_classes(function: UserFunction, cases: Cases) -> bool:
    """Whether its problem grows with the number of classes, on the same rows."""
    values = {name: own[0] for name, own in cases.values.items()} | {"X": np.vander(np.arange(6.0), 2)}
    mapped = dict.fromkeys(function.unknown, 1.0)
    try:
        two, four = (function.problem(Instance(values | {"y": np.arange(6) % k}), mapped) for k in (2, 4))
    except Unsettled:
        return False
    return sum(v.size for v in four.variables()) > sum(v.size for v in two.variables())


def search(comparison: Comparison, cases: Cases) -> DerivationReport:
    agreed: list[tuple[Instance, Finding]] = []
    unsettled: list[tuple[Instance, str]] = []
    skipped = 0
    for count, data in enumerate(cases.instances(comparison.scope)):
        try:
            finding = comparison.settle(data, screened=cases.given is None and count >= ALWAYS_PROVED)
        except Unsettled as error:
            unsettled.append((data, str(error)))
            if len(unsettled) >= MAX_UNSETTLED + len(agreed):
                break
            continue
        if finding is None:
            skipped += 1
        elif finding.diagnosis:
            report = _refuted(comparison, cases, data, finding)
            return replace(report, examples=len(agreed), proofs=_proved(agreed))
        else:
            agreed.append((data, finding))
    findings, instances = [finding for _, finding in agreed], [data for data, _ in agreed]
    notes = {topic: note for finding in reversed(findings) for topic, note in finding.notes.items()}
    supplied = cases.values if cases.are_users else cases.extras
    unused = [f"no function asks for {name!r}" for name in supplied if name not in comparison.asked]
    report = replace(
        _unrefuted(comparison, findings, unsettled, cases.are_users), notes=(*notes.values(), *unused)
    )
    if not agreed:
        return report
    return replace(
        report,
        proofs=_proved(agreed),
        tried=(*tried(instances, comparison.quantities, comparison.scope), *methods(findings)),
        not_tried=tuple(not_tried(instances, comparison.scope, skipped)),
    )


def _proved(agreed: Sequence[tuple[Instance, Finding]]) -> int:
    return sum(finding.bounds is not None for _, finding in agreed)


def _refuted(comparison: Comparison, cases: Cases, first: Instance, finding: Finding) -> DerivationReport:
    data = first
    if cases.given is None or cases.are_users:
        data, finding = _shrunk(comparison, first, finding, cases)
    finding = comparison.explained(finding, data, cases)
    differences = () if finding.diagnosis == "recovery" else tuple(comparison.differences(first))
    named = f"; against the derived dual, {' and '.join(differences)}" if differences else ""
    notes = [note for topic, note in finding.notes.items() if topic == "assumed"]
    if finding.obstacle:
        notes.append(f"two solvers agree on this, but it is not proved: {finding.obstacle}")
    report = DerivationReport(
        "refuted",
        finding.reason + named,
        diagnosis=finding.diagnosis,
        expected=finding.expected,
        found=finding.found,
        notes=tuple(notes),
        differences=differences,
        bounds=finding.bounds,
    )
    return _with_data(report, comparison, data)


def _unrefuted(
    comparison: Comparison,
    agreements: Sequence[Finding],
    unsettled: Sequence[tuple[Instance, str]],
    are_users: bool,
) -> DerivationReport:
    agreed = len(agreements)
    if unsettled:
        data, cause = unsettled[0]
        reason = f"{cause}; {len(unsettled)} of {len(unsettled) + agreed} data sets could not be settled"
        return _with_data(DerivationReport("inconclusive", reason, agreed), comparison, data)
    compared = sum(math.isfinite(finding.expected) for finding in agreements)
    if not compared:
        cause = ": both sides were always infeasible or unbounded" if agreed else _TOO_SMALL * are_users
        reason = f"no data set had an optimum that could be compared{cause}"
        return DerivationReport("inconclusive", reason, _is_vacuous=bool(agreed))
    sets = "the one data set" if agreed == 1 else f"all {agreed} data sets"
    if compared < agreed:
        sets += f", {compared} of them with an optimum"
    reason = f"the two agree on {sets}; that is evidence, not a proof"
    return DerivationReport("no-counterexample", reason, agreed)


def _shrunk(
    comparison: Comparison, first: Instance, finding: Finding, cases: Cases
) -> tuple[Instance, Finding]:
    used = comparison.asked | ({"C"} if "lam" in comparison.asked else set())
    fixed = {*cases.values, *(() if first.is_users else {"C", "epsilon"} - used)}
    data, trials, task = first, SHRINK_TRIALS, comparison.scope.task
    while trials:
        for candidate in islice(simpler(data, first, task, fixed), trials):
            trials -= 1
            smaller = comparison.attempt(in_task(candidate, task))
            if smaller and smaller.diagnosis and (not first.is_users or _is_alike(smaller, finding)):
                data, finding = candidate, smaller
                break
        else:
            break
    return data, finding


def _is_alike(smaller: Finding, finding: Finding) -> bool:
    """Another kind of fault may only mean that a step left the instances that the user has in mind."""
    return smaller.diagnosis == finding.diagnosis and (smaller.bounds is not None or finding.bounds is None)


def _with_data(report: DerivationReport, comparison: Comparison, data: Instance) -> DerivationReport:
    quantities = comparison.quantities
    hidden = {"C", "lam", *({"epsilon"} - quantities)}
    if data.is_linear or not quantities & KERNEL_QUANTITIES:
        hidden.add("kernel")
    names = ["X", "y", *(["lam"] if "lam" in quantities else quantities & {"C"})]
    names = list(data.given) if data.is_users else names + [name for name in data.given if name not in hidden]
    shown = {name: data[name] for name in names}
    arguments = comparison.arguments | (
        {"task": "multiclass"} if comparison.scope.task == "multiclass" else {}
    )
    code = snippet(comparison.check, arguments, shown, data.is_users)
    return replace(report, data=shown, snippet=code, _labels=comparison.labels)
