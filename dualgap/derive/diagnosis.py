"""What a wrong optimal value says about the derivation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dualgap.derive.datasets import Dataset
from dualgap.derive.search import Finding

RELATIVE = 1e-5  # values closer than this agree; the solvers are asked for 1e-9 or better
FACTORS: dict[str, Callable[[Dataset], float]] = {
    "": lambda data: 1,
    "·N": lambda data: data.n_samples,
    "/N": lambda data: 1 / data.n_samples,
    "·C": lambda data: data.C,
    "/C": lambda data: 1 / data.C,
    "·N·C": lambda data: data.n_samples * data.C,
    "/(N·C)": lambda data: 1 / (data.n_samples * data.C),
}


def tolerance(expected: float, relative: float = RELATIVE) -> float:
    return relative * abs(expected) + 1e-7


def compared(expected: float, found: float, sense: int, allowance: float = 0) -> Finding:
    """A dual's value against the optimum of a primal with this sense. It may be short by `allowance` more."""
    if expected == found:
        return Finding(expected, found)
    beyond, short = ("high", "low") if sense > 0 else ("low", "high")
    excess = sense * (found - expected)
    if np.isinf(expected):
        if excess < 0 and np.isinf(found):
            return Finding(expected, found)  # a primal and its dual can both be infeasible
        if excess < 0:
            why = "bounded, though the primal is infeasible: it has a constraint or a penalty too many"
            return Finding(expected, found, "bounded", why)
        why = f"too {beyond}: it is feasible though the primal is unbounded, so a constraint is missing"
        return Finding(expected, found, f"too-{beyond}", why)
    if np.isinf(found) and excess > 0:
        why = "unbounded, though the primal has an optimum: a constraint is missing, or a sign is wrong"
        return Finding(expected, found, "unbounded", why)
    if np.isinf(found):
        why = "infeasible, though the primal has an optimum: a constraint is wrong"
        return Finding(expected, found, "infeasible", why)
    if excess > tolerance(expected):
        why = "it breaks weak duality, so a constraint is missing or too loose, or a term is wrong"
        return Finding(expected, found, f"too-{beyond}", f"too {beyond}: {why}")
    if -excess > tolerance(expected) + allowance:
        why = "it cannot reach the optimum, so a constraint is too tight or extra, or a term is wrong"
        return Finding(expected, found, f"too-{short}", f"too {short}: {why}")
    return Finding(expected, found)


def with_pattern(finding: Finding, others: Sequence[tuple[Dataset, Finding]]) -> Finding:
    """Name a factor or an offset that explains every one of the values."""
    expected, found = np.array([(other.expected, other.found) for _, other in others]).reshape(-1, 2).T
    if len(expected) < 5 or not np.isfinite(found).all():
        return finding
    for name, factor in FACTORS.items():
        ratios = found / expected / [factor(data) for data, _ in others]
        if np.ptp(ratios) < 1e-4 * abs(ratio := float(np.median(ratios))):
            hint = "; a maximum must equal the optimum, and a minimum its negative" if ratio < 0 else ""
            why = f"off by a constant factor: its value is {ratio:.5g}{name} times the optimum{hint}"
            return replace(finding, diagnosis="constant-factor", reason=why)
    offsets = found - expected
    if np.ptp(offsets) < 1e-3 * abs(offset := float(np.median(offsets))):
        why = f"off by a constant: its value less the optimum is always {offset:.4g}"
        return replace(finding, diagnosis="constant-offset", reason=why)
    return finding
