"""What a search that found no counterexample tried, and what it did not."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from dualgap.core.kernels import is_built_in
from dualgap.derive.cases import Scope
from dualgap.derive.diagnosis import Finding
from dualgap.derive.instance import Instance
from dualgap.derive.solving import RELATIVE


def tried(instances: Sequence[Instance], quantities: Collection[str], scope: Scope) -> Iterator[str]:
    sizes = [name for name in ("N", "d") if "X" in instances[0].given]
    for name in dict.fromkeys([*sizes, *sorted({*quantities} - {"n_classes"})]):
        values = [data.get(name) for data in instances]
        if all(isinstance(value, int | float | np.number) for value in values):
            yield f"{name} {_span(values)}"
        elif not sizes and all(isinstance(value, np.ndarray) and value.ndim for value in values):
            yield f"the length of {name} {_span(map(len, values))}"
    if not instances[0].is_users and scope.task in ("classification", "multiclass"):
        yield f"the number of classes {_span(data['n_classes'] for data in instances)}"
    if any("sample_weight" in data.known for data in instances):
        yield "sample weights"
    if scope.kernels and sizes and not instances[0].given.keys() & {"K", "Q"}:
        kernels = (data["kernel"] for data in instances)
        names = (type(kernel).__name__ if is_built_in(kernel) else "your own" for kernel in kernels)
        yield f"kernels: {', '.join(dict.fromkeys(names))}"


def methods(findings: Sequence[Finding]) -> Iterator[str]:
    proved = sum(finding.bounds is not None for finding in findings)
    obstacles = [finding.obstacle for finding in findings if finding.obstacle]
    if proved:
        yield f"both optima proved on {proved}"
    if screened := len(findings) - proved - len(obstacles):
        yield f"{screened} solved, and too close to need a proof"
    if obstacles:
        yield f"{len(obstacles)} only solved, to a relative {RELATIVE:g}, since {obstacles[0]}"


def not_tried(instances: Sequence[Instance], scope: Scope, skipped: int) -> Iterator[str]:
    if skipped:
        yield f"{skipped} data sets that gave nothing to compare"
    if instances[0].is_users:
        yield "anything that your instances lack, such as other kernels or sizes"
        return
    if all(data.is_linear for data in instances):
        yield "kernels other than the linear" + ("" if scope.kernels else " (each function must ask for K)")
    else:
        yield "other kernels"
    if not any("sample_weight" in data.known for data in instances):
        yield "sample weights" + ("" if scope.weights else " (each must ask for sample_weight)")
    if scope.task == "classification":
        yield "more than two classes"


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return (
        f"= {ordered[0]:.5g}" if ordered[0] == ordered[-1] else f"from {ordered[0]:.5g} to {ordered[-1]:.5g}"
    )
